"""The counts of mating pairs with which docs/algorithm.md explains those of the paper's Table 1."""

import re
from itertools import pairwise

import pytest
from support import in_process

import bsp

pytestmark = pytest.mark.more

CHUNKS = 3000
NEIGHBOURS = set(pairwise(range(1, CHUNKS + 1)))


def pairs_of(shape, tmp_path, capfd):
    """Return the two chunks of each pair. The paper's trees are a hundred times larger."""
    bsp.generate_tree(shape, 3_000_000, path := tmp_path / "tree.npy")
    done = in_process(capfd, path, "--chunks", CHUNKS, "--explain", "--quiet")
    return {(int(opener), int(closer)) for opener, closer in re.findall(r"chunks (\d+) and (\d+):", done.stderr)}


def test_a_chain(tmp_path, capfd):
    pairs = pairs_of("monadic", tmp_path, capfd)
    assert (len(pairs), len(pairs | NEIGHBOURS)) == (2999, 5997)


def test_a_shallow_tree(tmp_path, capfd):
    pairs = pairs_of("shallow", tmp_path, capfd)
    assert len(pairs) < len(pairs | NEIGHBOURS) == 3000
