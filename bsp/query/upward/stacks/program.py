"""A query's `Tables`, as its kernels see them: a few records of arrays and masks."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, get_type_hints

import numpy as np

from bsp.native.primitives import LANES
from bsp.native.structs import Array, Bytes, Floats, Ints, Struct
from homs.query.form import to_number
from homs.query.upward.tables import BranchRow, ColumnRow, PathRow, PositionRow, Tables, bits_of, outcomes

OPERATIONS = ("compare", "number", "length", "contains", "starts-with", "json")
COMPARE, COMPARE_NUMBER, COMPARE_LENGTH, CONTAINS, STARTS_WITH, IS_JSON = range(len(OPERATIONS))


def _ints(values: object) -> Array:
    return np.array(values, np.int64)


def _mask(flags: Iterable[bool]) -> int:
    return sum(flag << index for index, flag in enumerate(flags))


def _transposed(kind: Any, rows: Sequence[Any]) -> dict[str, Array]:
    """Return an array for each field of some named tuples."""
    return {name: np.array([getattr(row, name) for row in rows], dtype) for name, dtype in get_type_hints(kind).items()}


class Steps(Struct):
    """Arrays are indexed by step, and masks have a bit for each."""

    first_branch: Ints  # of its condition
    needs: Ints
    implied: Ints
    owners: Ints  # of a context: the steps whose conditions or columns start from it
    path: Ints
    child: int
    below: int  # those that may take any descendant
    upward: int  # those that lead from a node to its parent...
    in_place: int  # ...and to itself
    persistent: int
    contexts: int
    above_documents: int
    anywhere: int  # the contexts of columns that an ancestor of a row supplies

    def __init__(self, tables: Tables) -> None:
        super().__init__(above_documents=tables.top, anywhere=tables.anywhere, persistent=tables.persistent)
        self.first_branch, self.needs = _ints(tables.first_branch), _ints(tables.needs)
        self.implied, self.path = _ints(tables.implied), _ints(tables.path_of)
        axes = tables.axes
        self.child, self.contexts = axes["child"], axes["context"]
        self.below, self.upward = axes["descendant"] | axes["descendant-or-self"], axes["child"] | axes["descendant"]
        self.in_place = axes["self"] | axes["descendant-or-self"]
        self.owners = np.zeros_like(self.implied)
        for step, implied in enumerate(tables.implied):
            self.owners[list(bits_of(implied & self.contexts))] |= 1 << step


class Paths(Struct):
    """Each `PathRow`."""

    steps: Ints
    lasts: Ints
    contexts: Ints
    gathers: Ints
    check: Ints
    all_lasts: int
    of_rows: int  # the path that selects them, or -1

    def __init__(self, tables: Tables) -> None:
        super().__init__(**_transposed(PathRow, tables.paths), of_rows=tables.rows_path)
        self.all_lasts = sum(path.lasts for path in tables.paths)


class Conditions(Struct):
    """Each `BranchRow`."""

    asks: Ints
    asked: Ints
    outcomes: Ints
    if_so: Ints
    if_not: Ints
    number: Floats

    def __init__(self, tables: Tables) -> None:
        super().__init__(**_transposed(BranchRow, tables.branches))


class Positions(Struct):
    """Each `PositionRow`. Its index is its *slot*."""

    step: Ints
    shift: Ints
    bits: Ints
    settles: Ints
    period: Ints
    last_bit: Ints
    first_verdict: Ints
    verdicts: Bytes
    all_steps: int

    def __init__(self, tables: Tables) -> None:
        super().__init__(**_transposed(PositionRow, tables.positions), verdicts=np.array(tables.verdicts, np.uint8))
        self.all_steps = sum(1 << position.step for position in tables.positions)


class Columns(Struct):
    """Each `ColumnRow`."""

    path: Ints
    first_branch: Ints
    climbs: Ints
    most_climbs: int

    def __init__(self, tables: Tables) -> None:
        super().__init__(**_transposed(ColumnRow, tables.columns))
        self.most_climbs = max(column.climbs for column in tables.columns)


class Checks(Struct):
    """The tests of text. Arrays are indexed by check, and masks have a bit for each."""

    operation: Ints
    outcomes: Ints
    number: Floats
    literals: Bytes
    literal_bounds: Ints
    of_text: int
    of_name: int
    of_local_name: int
    collapsing: int
    counting: int
    searching: int

    def __init__(self, tables: Tables) -> None:
        checks = tables.checks
        super().__init__(
            operation=_ints([OPERATIONS.index(check.operation) for check in checks]),
            outcomes=_ints([outcomes(check.comparison) for check in checks]),
            number=np.array([to_number(c.literal) if isinstance(c.literal, str) else c.literal for c in checks], float),
            of_text=_mask(check.subject == "text" for check in checks),
            of_name=_mask(check.subject == "name" for check in checks),
            of_local_name=_mask(check.subject == "local-name" for check in checks),
            collapsing=_mask(check.collapses or check.operation == "number" for check in checks),
            counting=_mask(check.operation == "length" for check in checks),
            searching=_mask(check.operation == "contains" for check in checks),
        )
        literals = [c.literal.encode(errors="surrogatepass") if isinstance(c.literal, str) else b"" for c in checks]
        self.literals = np.frombuffer(b"".join(literals) + bytes(LANES), np.uint8)
        self.literal_bounds = np.cumsum(_ints([0, *map(len, literals)]))


class Program(NamedTuple):
    steps: Steps
    paths: Paths
    conditions: Conditions
    positions: Positions
    columns: Columns
    checks: Checks


def program_of(tables: Tables) -> Program:
    return Program(Steps(tables), Paths(tables), Conditions(tables), Positions(tables), Columns(tables), Checks(tables))
