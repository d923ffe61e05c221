"""The suite of every engine, on real ranks."""

import pytest
from test_jobs import (  # noqa: F401
    test_a_task_that_keeps_failing_gives_its_own_error,
    test_an_iteration_reads_its_data_once,
    test_equal_keys_meet,
    test_repairs_and_errors_are_those_of_bsp,
    test_results_come_in_key_order_and_values_in_split_order,
    test_trees,
)

pytestmark = pytest.mark.mpi(min_size=2)


@pytest.fixture
def engine():
    return "mpi"


@pytest.fixture
def write(share):
    return share
