"""What XPath and JSONPath are both read into."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

from homs.numerals import DECIMAL

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
NUMBER = re.compile(rf"[ \t\r\n]*-?{DECIMAL}[ \t\r\n]*")
AS_WRITTEN = "="  # before a name, whose prefix is then not looked up
POSITION_LIMIT = 1_000_000


class QueryError(ValueError):
    """A query that is malformed, or that cannot be evaluated bottom-up."""


def refuse(construct: str, advice: str = "") -> QueryError:
    return QueryError(f"{construct} is not supported{'; ' * bool(advice)}{advice}")


def syntax_error(text: str, at: int, problem: str = "") -> QueryError:
    problem = problem or (f"unexpected {text[at]!r}" if at < len(text) else "it ends too soon")
    shown = re.sub(r"\s", " ", text)
    return QueryError(f"syntax error at character {at + 1}: {problem}\n  {shown}\n  {' ' * at}^")


def to_number(text: str) -> float:
    return float(text) if NUMBER.fullmatch(text) else math.nan


class Kind(IntEnum):
    ELEMENT = 0  # or a member of a JSON object
    ATTRIBUTE = 1
    TEXT = 2
    DOCUMENT = 3
    ITEM = 4  # a JSON value without a key


class Test(NamedTuple):
    """A node test. None matches any name; `prefix:` and `:local` match one half of a name."""

    kind: Kind
    name: str | None = None


ANY_NODE = tuple(map(Test, Kind))


class Check(NamedTuple):
    """A test of a node's own string, or of its name."""

    operation: str  # compare, number, length, contains, starts-with, json, matches or member
    comparison: str = "="
    literal: Any = ""
    subject: str = "text"  # or name, or local-name
    collapses: bool = False

    @property
    def holds_when_empty(self) -> bool:
        if self.operation in ("contains", "starts-with"):
            return not self.literal
        value = {"compare": "", "number": math.nan, "length": 0}.get(self.operation)
        return value is not None and COMPARISONS[self.comparison](value, self.literal)


class Position(NamedTuple):
    """Which siblings a step keeps. From `settles` on, `keeps(position, is_last)` repeats with `period`."""

    keeps: Callable[[int, bool], bool]
    settles: int
    period: int = 1


@dataclass(frozen=True)
class Step:
    """The position counts the siblings that pass the tests and the conditions."""

    axis: str
    tests: tuple[Test, ...]
    conditions: tuple["Condition", ...] = ()
    position: Position | None = None
    site: int = -1  # its number in a plan
    excepts: tuple[Test, ...] = ()  # that a node must fail


Path: TypeAlias = tuple[Step, ...]
Paths: TypeAlias = tuple[Path, ...]  # a union


@dataclass(frozen=True)
class Total:
    """Compare the count or the sum of some nodes with a number."""

    paths: Paths
    of: str = "count"
    comparison: str = ">"
    number: float = 0


@dataclass(frozen=True)
class First:
    """Check the first of some nodes, or the empty string if there is none."""

    paths: Paths
    check: Check


@dataclass(frozen=True)
class Logic:
    operator: str  # and, or, or not
    operands: tuple["Condition", ...]


Condition: TypeAlias = Check | Total | First | Logic
TRUE, FALSE = Logic("and", ()), Logic("or", ())


@dataclass(frozen=True)
class Column:
    """One value, relative to a selected node or to its ancestor `climbs` levels up."""

    # count, sum, min, max, number, boolean; string, name, join; node for JSON text, and markup for XML;
    # list, map, struct; position, offset, parent-offset, file-name
    kind: str
    paths: Paths = ()
    condition: Condition = TRUE
    climbs: int = 0
    separator: str = ""
    afterwards: tuple[str, ...] = ()  # string functions to apply to the result
    fields: tuple[tuple[str, "Column"], ...] = ()  # a struct's; a list's item; a map's key and value
    holder: Paths = ()  # its first match is the context of a list, a map or a struct, which is null without one
    type: str = ""  # of its values, or the bracket of a JSON holder
    is_declared: bool = False  # whether the user gave that type, or the summary found it
    strangers: Paths | None = None  # if it comes from a sample: what its one match must not have

    def has(self, *kinds: str) -> bool:
        return self.kind in kinds or any(field.has(*kinds) for _, field in self.fields)

    @property
    def counts_positions(self) -> bool:
        return self.has("position")


@dataclass(frozen=True)
class Query:
    """A row of columns for each selected node, or one row for the whole input if `selects` is None."""

    selects: Paths | None
    columns: dict[str, Column]
    format: str = "xml"
    warnings: frozenset[str] = frozenset()
    guard: Column | None = None  # a struct of no fields, that says what the selected nodes must not have

    @property
    def counts_positions(self) -> bool:
        return any(column.counts_positions for column in self.columns.values())

    @property
    def needs_parents(self) -> bool:
        return any(column.has("position", "parent-offset") for column in self.columns.values())

    @property
    def selected_kinds(self) -> set[Kind]:
        lasts = (next((step for step in path[::-1] if step.tests != ANY_NODE), None) for path in self.selects or ())
        return {test.kind for last in lasts for test in (last.tests if last else (Test(Kind.ELEMENT),))}


def checks_in(part: Any) -> Iterator[Check]:
    """Yield the tests of text in a query, or in any part of one."""
    if isinstance(part, Check):
        yield part
    elif is_dataclass(part) or isinstance(part, tuple | dict):
        for each in part if isinstance(part, tuple) else (part if isinstance(part, dict) else vars(part)).values():
            yield from checks_in(each)


def never_holds(comparison: str, literal: str, cause: str) -> str:
    return f"the comparison `{comparison} {literal}` can never hold, because {cause}"


def holds_of_nothing(condition: Condition) -> bool:
    """Evaluate a condition where there is no context node."""
    if isinstance(condition, Total):
        return COMPARISONS[condition.comparison](0, condition.number)
    if isinstance(condition, Logic):
        results = [holds_of_nothing(operand) for operand in condition.operands]
        return {"and": all(results), "or": any(results), "not": not any(results)}[condition.operator]
    return (condition.check if isinstance(condition, First) else condition).holds_when_empty


def tidied(path: Path) -> Path:
    """Fold `//x` into one step, and a bare self step into the step before it."""
    steps: list[Step] = []
    for step in path:
        last = steps[-1] if steps else None
        if step.axis == "parent":
            raise refuse("`..` that climbs out of a predicate's own predicate")
        if last and step.axis == "self" and step.tests == ANY_NODE and not last.position:
            steps[-1] = replace(last, conditions=last.conditions + step.conditions)
        elif last == Step("descendant-or-self", ANY_NODE) and step.axis == "child" and not step.position:
            steps[-1] = replace(step, axis="descendant")
        else:
            steps.append(step)
    # With a move to come, `//` can only stand on a node that has children.
    inner = (Test(Kind.ELEMENT), Test(Kind.ITEM), Test(Kind.DOCUMENT))
    for index, step in enumerate(steps):
        moves_on = any(later.axis in ("child", "descendant") for later in steps[index + 1 :])
        if step.tests == ANY_NODE and step.axis != "self":
            steps[index] = replace(step, tests=inner) if moves_on or step.conditions else step
    return tuple(steps) or (Step("self", ANY_NODE),)
