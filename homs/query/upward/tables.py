"""Compile a query to tables.

Paths run backwards. A candidate for a path's last step climbs through its ancestors, and carries
the set of steps that it may need next, as bits. A path's steps take consecutive bits, last step
first, and end in one more bit for its context node. The paths in a step's conditions have lower
bits than the step, so one upward pass over the bits evaluates a node.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from homs.query.form import COMPARISONS, Kind, Path, Paths, Query, QueryError, Step, Test, is_positional, refuse, tidied
from homs.query.upward.conditions import Check, Condition, First, Gathered, Logic, Total, holds_of_nothing
from homs.query.upward.lowering import lowered
from homs.query.upward.positions import Position, as_position

POSITION_LIMIT = 1_000_000
CHECK_LIMIT, POSITION_BITS, HOLE_LIMIT = 56, 56, 4
WORD = 62  # steps that fit one word

# What a path gathers from each candidate. The first four combine as numbers, the next by document order.
COUNT, SUM, LEAST, GREATEST, FIRST_CHECK, FIRST_NUMBER, FIRST_STRING, FIRST_NAME, JOIN, ROWS = range(10)
GATHERED = {"count": COUNT, "sum": SUM, "min": LEAST, "max": GREATEST, "number": FIRST_NUMBER, "join": JOIN}
GATHERED |= {"string": FIRST_STRING, "node": FIRST_STRING, "name": FIRST_NAME, "markup": JOIN}
# What a step needs read from a node, above the bits of the checks.
NEEDS_NUMBER, NEEDS_STRING, NEEDS_NAME, NEEDS_MARKUP, NEEDS_ROW = (1 << CHECK_LIMIT + bit for bit in range(5))
NEEDED = {"count": 0, "string": NEEDS_STRING, "join": NEEDS_STRING, "name": NEEDS_NAME}
NEEDED |= {"node": NEEDS_MARKUP, "markup": NEEDS_MARKUP}
# A condition is a list of branches. Each asks one thing, and goes to another branch or to a verdict.
ASK_CHECK, ASK_TOTAL, ASK_FIRST = range(3)
HOLDS, FAILS = -1, -2
ORDERINGS = ((0, 1), (0, 0), (1, 0), (float("nan"), 0))  # a comparison is the set of these for which it holds
LESS, EQUAL, GREATER, UNORDERED = (1 << index for index in range(len(ORDERINGS)))


def outcomes(comparison: str) -> int:
    return sum(COMPARISONS[comparison](*pair) << index for index, pair in enumerate(ORDERINGS))


def bits_of(mask: int) -> Iterator[int]:
    return (bit for bit in range(mask.bit_length()) if mask >> bit & 1)


class PathRow(NamedTuple):
    """A path, or a union of them. The first three fields are masks."""

    steps: int
    lasts: int
    contexts: int
    gathers: int
    check: int  # the one that FIRST_CHECK gathers


class BranchRow(NamedTuple):
    asks: int
    asked: int  # a check or a path
    outcomes: int  # for ASK_TOTAL, of the comparison with `number`; for ASK_FIRST, the answer if there is no node
    if_so: int
    if_not: int
    number: float = 0


class PositionRow(NamedTuple):
    """A step that keeps siblings by their number, which lies in some bits of an entry's tag."""

    step: int
    shift: int
    bits: int
    settles: int  # from this number on, the verdicts repeat...
    period: int  # ...this often
    last_bit: int  # the tag's bit for "is the last so far", or 0 if that does not matter
    first_verdict: int  # each number has two: if it is not the last, and if it is


class ColumnRow(NamedTuple):
    path: int  # or -1 for a condition
    first_branch: int
    climbs: int


class Tables:
    """Lists are indexed by step unless they say otherwise, and masks have a bit for each step."""

    def __init__(self, query: Query, namespaces: Mapping[str, str]) -> None:
        self.query, self.namespaces = query, dict(namespaces)
        self._selects, self.gathered = lowered(query)
        self.tests: list[tuple[Test, ...]] = []
        self.first_branch: list[int] = []  # of its condition
        self.needs: list[int] = []
        self.implied: list[int] = []  # the steps that become possible at a node where it is
        self.path_of: list[int] = []
        self.axes = dict.fromkeys(("child", "descendant", "self", "descendant-or-self", "context"), 0)
        self.paths: list[PathRow] = []
        self.branches: list[BranchRow] = []
        self.checks: list[Check] = []
        self.positions: list[PositionRow] = []
        self.verdicts = bytearray()
        self.columns: list[ColumnRow] = []
        self.top = self.anywhere = self.predicated = 0  # contexts: above the documents, of ancestors, of conditions
        self.has_totals = False
        self.rows_path = -1
        self._compile()

    def _compile(self) -> None:
        selects, row_contexts, row_checks = self._selects, 0, 0
        for column in self.gathered.values():
            path, branch, contexts, checks = self._column(column, is_top=selects is None)
            self.columns.append(ColumnRow(path, branch, column.climbs))
            self.top |= contexts if selects is None else 0
            self.anywhere |= contexts if column.climbs else 0
            row_contexts |= 0 if column.climbs else contexts
            row_checks |= checks
        if selects is not None:
            self.rows_path = self._add_paths(_from_top(selects), ROWS, NEEDS_ROW | row_checks, implies=row_contexts)
            self.top |= self.paths[self.rows_path].contexts

    def _column(self, column: Gathered, is_top: bool) -> tuple[int, int, int, int]:
        """Return its path or -1, its first branch, its paths' contexts, and the checks of the node itself."""
        if column.kind not in (*GATHERED, "boolean"):
            raise refuse("such a column on a spanning node")
        if column.kind == "boolean":
            return -1, *self._condition(column.condition, HOLDS, FAILS, is_top)
        paths = _from_top(column.paths) if is_top else column.paths
        path = self._add_paths(paths, GATHERED[column.kind], NEEDED.get(column.kind, NEEDS_NUMBER))
        return path, HOLDS, self.paths[path][2], 0

    def _check(self, check: Check) -> int:
        if check not in self.checks:
            self.checks.append(check)
        if len(self.checks) > CHECK_LIMIT:
            raise refuse(f"a query with more than {CHECK_LIMIT} different tests of text")
        return self.checks.index(check)

    def _condition(self, condition: Condition, if_so: int, if_not: int, is_top: bool = False) -> tuple[int, int, int]:
        """Return the first branch, the contexts of the paths that it asks about, and the node's own checks."""
        if isinstance(condition, Logic):
            if condition.operator == "not":
                if_so, if_not = if_not, if_so
            is_all, contexts, needs = condition.operator != "or", 0, 0
            entry = if_so if is_all else if_not
            for operand in reversed(condition.operands):
                entry, more, checks = self._condition(operand, *((entry, if_not) if is_all else (if_so, entry)), is_top)
                contexts, needs = contexts | more, needs | checks
            return entry, contexts, needs
        if isinstance(condition, Check):
            check = self._check(condition)
            return self._branch(BranchRow(ASK_CHECK, check, 0, if_so, if_not)), 0, 1 << check
        paths = _from_top(condition.paths) if is_top else condition.paths
        if isinstance(condition, First):
            check = self._check(condition.check)
            path = self._add_paths(paths, FIRST_CHECK, 1 << check, check=check)
            entry = self._branch(BranchRow(ASK_FIRST, path, holds_of_nothing(condition), if_so, if_not))
        else:
            path = self._add_paths(paths, GATHERED[condition.of], NEEDS_NUMBER * (condition.of == "sum"))
            entry = self._branch(
                BranchRow(ASK_TOTAL, path, outcomes(condition.comparison), if_so, if_not, condition.number)
            )
        if not is_top:
            self.predicated |= self.paths[path].steps
            self.has_totals |= not isinstance(condition, Total) or condition != Total(condition.paths)
        return entry, self.paths[path].contexts, 0

    def _branch(self, branch: BranchRow) -> int:
        self.branches.append(branch)
        return len(self.branches) - 1

    def _add_paths(self, paths: Paths, gathered: int, needs: int = 0, check: int = 0, implies: int = 0) -> int:
        distinct = [list(_with_positions(path)) for path in dict.fromkeys(map(tidied, paths))]
        conditions = [
            [self._condition(Logic("and", step.predicates), HOLDS, FAILS) for step, _ in path] for path in distinct
        ]
        number, first, lasts, contexts = len(self.paths), len(self.tests), 0, 0
        for path, compiled in zip(distinct, conditions, strict=True):
            lasts |= 1 << len(self.tests)
            own_needs, implied = needs, implies
            for (step, position), (branch, asked, checks) in [*zip(path, compiled, strict=True)][::-1]:
                if position:
                    self._add_position(len(self.tests), position)
                bit = self._add_step(step, number, branch, own_needs | checks, implied | asked)
                own_needs, implied = 0, bit if step.axis in ("self", "descendant-or-self") else 0
            contexts |= self._add_step(Step("context"), number, HOLDS, 0, implied)
        self.paths.append(PathRow((1 << len(self.tests)) - (1 << first), lasts, contexts, gathered, check))
        return number

    def _add_step(self, step: Step, path: int, branch: int, needs: int, implied: int) -> int:
        index = len(self.tests)
        if index == WORD:
            raise refuse(f"a query of more than {WORD} steps, counting one more for each path,")
        self.tests.append(step.tests)
        self.first_branch.append(branch)
        self.needs.append(needs)
        self.implied.append(implied)
        self.path_of.append(path)
        self.axes[step.axis] |= 1 << index
        return 1 << index

    def _add_position(self, step: int, position: Position) -> None:
        keeps, settles, period = position
        if settles + period > POSITION_LIMIT + 2:
            raise refuse(f"a position, an index or a step above {POSITION_LIMIT:,}")
        shift, bits = sum(row.bits + 1 for row in self.positions), (settles + period - 1).bit_length()
        if shift + bits + 1 > POSITION_BITS:
            raise refuse("a query with so many large positions")
        verdicts = bytes(keeps(place, is_last) for place in range(settles + period) for is_last in (False, True))
        last_bit = (verdicts[::2] != verdicts[1::2]) << shift + bits
        self.positions.append(PositionRow(step, shift, bits, settles, period, last_bit, len(self.verdicts)))
        self.verdicts += verdicts

    def steps_of(self, kind: Kind, name: str | None = None) -> int:
        """Return the steps with a test of this kind and exactly this name."""
        return sum(1 << index for index, tests in enumerate(self.tests) if Test(kind, name) in tests)

    @property
    def reads_text(self) -> bool:
        return any(needs & ~NEEDS_ROW for needs in self.needs) or any(
            test.kind == Kind.TEXT for tests in self.tests for test in tests
        )

    @property
    def keeps_markup(self) -> bool:
        return any(needs & NEEDS_MARKUP for needs in self.needs)

    @property
    def persistent(self) -> int:
        """The steps that any ancestor may take, and not just the parent."""
        return (self.axes["descendant"] | self.axes["descendant-or-self"]) << 1

    @property
    def hole_steps(self) -> list[int] | None:
        """The steps of conditions that an element may hand up, or None if the query has no contexts."""
        climbing = self.axes["child"] | self.axes["descendant"]
        of_elements = sum(
            1 << index
            for index, tests in enumerate(self.tests)
            if any(t.kind not in (Kind.ATTRIBUTE, Kind.TEXT) for t in tests)
        )
        steps = list(bits_of(((climbing & of_elements) << 1 | self.persistent) & self.predicated))
        is_linear = not (self.has_totals or self.positions or self.query.selects is not None)
        return steps if is_linear and len(steps) <= HOLE_LIMIT else None


def _from_top(paths: Paths) -> Paths:
    """Start above the documents, so that several inputs are one forest."""
    return tuple((Step("child", (Test(Kind.DOCUMENT),)), *path) for path in paths)


def _with_positions(path: Path) -> Iterator[tuple[Step, Position | None]]:
    """A position counts the siblings that pass a step's conditions, so those after it get a step of their own."""
    for step in path:
        if step.axis == "parent":
            raise refuse("`..` that climbs out of a predicate's own predicate")
        before = tuple(takewhile(lambda predicate: not is_positional(predicate), step.predicates))
        position, *after = step.predicates[len(before) :] or [None]
        yield replace(step, predicates=before), position and as_position(position)
        if after:
            yield Step("self", predicates=tuple(after)), None


def lanes_of(query: Query, namespaces: Mapping[str, str]) -> list[Tables]:
    """A query's steps must fit one word, and a wide table's do not. So deal its columns into several queries."""
    try:
        return [Tables(query, namespaces)]
    except QueryError:
        if len(query.columns) == 1:
            raise
    items = list(query.columns.items())
    halves = items[: len(items) // 2], items[len(items) // 2 :]
    return [tables for half in halves for tables in lanes_of(replace(query, columns=dict(half)), namespaces)]
