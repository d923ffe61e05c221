"""A query's tables and its stacks, as its kernels see them."""

import numpy as np

from bsp.native.primitives import LANES
from bsp.native.structs import Array, Bytes, Floats, Ints, Struct
from bsp.query.upward.spool.pages import Pages
from homs.query.form import Kind, to_number
from homs.query.tables import Tables, bits_of, outcomes

# A label is what is known of an open node.
(
    STEPS,  # those that its name and its known ancestors allow
    INHERITED,  # those that its descendants may take
    START,  # where its children's entries begin
    KIND,
    NEEDS,
    PLACE,  # its chunk and offset, which sort in document order
    CHECKS,  # those that it passes
    NUMBER,
    STRING,  # an address, and then a length
    STRING_LENGTH,
    NAME,
    NAME_LENGTH,
    ROW,
    FAULT,  # the place and the cause of an error in its text
    FAULT_CAUSE,
    REMAINDER,  # what NUMBER lacks of an integer
    HEAD,  # the address of a copy's own start, its length, and how much of STRING it replaces
    HEAD_LENGTH,
    HEAD_SKIPS,
    LABEL,
) = range(20)

# A forest's value is a few entries. Each holds the candidates that need the same steps next.
MASK, TAG, ORDER, VALUE, EXTRA, ENTRY = range(6)
# A tag holds sibling numbers, or else these flags and a small number.
FROM_TEXT, FAULTY, COUNTER, ORPHAN, PROBE = (1 << bit for bit in range(56, 61))
SMALL_NUMBER = 0xFFFF

# A row, and the record of an ancestor, has a cell of (ORDER, VALUE, EXTRA) for each column.
LEADER, PARENT, CELLS, CELL = 0, 1, 2, 3
ABSENT = -1  # as an ORDER

OPERATIONS = ("compare", "number", "length", "contains", "starts-with", "json")
COMPARE, COMPARE_NUMBER, COMPARE_LENGTH, STARTS_WITH, IS_JSON = map(
    OPERATIONS.index, ("compare", "number", "length", "starts-with", "json")
)


def _ints(values: object) -> Array:
    return np.array(values, np.int64)


class Program(Struct):
    """`Tables`, as arrays."""

    program: Ints
    needs: Ints
    implied: Ints
    owners: Ints  # of a context: the steps whose conditions or columns start from it
    path_of: Ints
    child: int
    below: int  # steps that may take any descendant
    upward: int
    in_place: int
    contexts: int
    persistent: int
    lasts: int
    top: int
    anywhere: int
    positional: int
    path_steps: Ints
    path_lasts: Ints
    path_contexts: Ints
    path_gathers: Ints
    path_check: Ints
    rows_path: int
    asks: Ints
    asked: Ints
    branch_outcomes: Ints
    if_so: Ints
    if_not: Ints
    numbers: Floats
    position_step: Ints
    position_shift: Ints
    position_bits: Ints
    position_settles: Ints
    position_period: Ints
    position_verdicts: Ints
    position_last: Ints  # the tag bit for "is the last so far", or 0 if that does not matter
    verdicts: Bytes
    column_path: Ints
    column_program: Ints
    column_climbs: Ints
    climbs: int
    operation: Ints
    check_outcomes: Ints
    check_number: Floats
    literals: Bytes
    literal_bounds: Ints
    text_checks: int
    name_checks: int
    local_name_checks: int
    collapsed_checks: int
    counted_checks: int
    searching_checks: int

    def __init__(self, tables: Tables) -> None:
        super().__init__(top=tables.top, anywhere=tables.anywhere, persistent=tables.persistent)
        for name in ("program", "needs", "implied", "path_of"):
            setattr(self, name, _ints(getattr(tables, name)))
        axes = tables.axes
        self.child, self.contexts = axes["child"], axes["context"]
        self.below, self.upward = axes["descendant"] | axes["descendant-or-self"], axes["child"] | axes["descendant"]
        self.in_place = axes["self"] | axes["descendant-or-self"]
        self.owners = np.zeros_like(self.implied)
        for step, implied in enumerate(tables.implied):
            self.owners[list(bits_of(implied & self.contexts))] |= 1 << step
        self._by_column(tables.paths, "path_steps path_lasts path_contexts path_gathers path_check")
        self._by_column(tables.branches, "asks asked branch_outcomes if_so if_not")
        self._by_column(tables.columns, "column_path column_program column_climbs")
        self.lasts, self.rows_path, self.numbers = (
            int(self.path_lasts.sum()),
            tables.rows_path,
            np.array(tables.numbers, float),
        )
        self.climbs = int(self.column_climbs.max())
        self._set_positions(tables)
        self._set_checks(tables)

    def _by_column(self, rows: list, names: str) -> None:
        for index, name in enumerate(names.split()):
            setattr(self, name, _ints([row[index] for row in rows]))

    def _set_positions(self, tables: Tables) -> None:
        names = "position_step position_shift position_bits position_settles position_period position_verdicts"
        self._by_column(tables.positions, names)
        self.verdicts, lasts = np.array(tables.verdicts, np.uint8), []
        for step, shift, bits, settles, period, at in tables.positions:
            if_not_last, if_last = self.verdicts[at : at + 2 * (settles + period)].reshape(-1, 2).T
            lasts.append(bool((if_not_last != if_last).any()) << shift + bits)
            self.positional |= 1 << step
        self.position_last = _ints(lasts)

    def _set_checks(self, tables: Tables) -> None:
        checks = tables.checks
        literals = [c.literal.encode(errors="surrogatepass") if isinstance(c.literal, str) else b"" for c in checks]
        self.operation = _ints([OPERATIONS.index(check.operation) for check in checks])
        self.check_outcomes = _ints([outcomes(check.comparison) for check in checks])
        self.check_number = np.array(
            [to_number(c.literal) if isinstance(c.literal, str) else c.literal for c in checks], float
        )
        self.literals = np.frombuffer(b"".join(literals) + bytes(LANES), np.uint8)
        self.literal_bounds = np.cumsum(_ints([0, *map(len, literals)]))
        for index, check in enumerate(checks):
            fields = [check.subject.replace("-", "_")]
            fields += ["collapsed"] * (check.collapses or check.operation == "number")
            fields += ["counted"] * (check.operation == "length") + ["searching"] * (check.operation == "contains")
            for field in fields:
                setattr(self, f"{field}_checks", getattr(self, f"{field}_checks") | 1 << index)


class State(Struct):
    """The stacks of one fold or climb. Label 0 stands for whatever encloses the chunk."""

    program: Program
    pages: Pages
    entries: Ints
    top: int  # in words, as are all indices into `entries` and `labels`
    labels: Ints
    label: int
    closed: Ints  # how many entries lie before each unmatched close
    closes: int


ELEMENT, ATTRIBUTE, TEXT_NODE, DOCUMENT, ITEM = map(int, Kind)
