"""What XPath and JSONPath are both read into: paths of steps, and typed expressions over them."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias, TypeVar

from homs.numerals import DECIMAL

T = TypeVar("T")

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

# XPath's attribute axis is `child` here, with a test for attributes.
DOWNWARD = ("child", "descendant", "descendant-or-self", "self")
SIBLINGS, ANCESTORS = ("following-sibling", "preceding-sibling"), ("ancestor", "ancestor-or-self")


class QueryError(ValueError):
    """A query that is malformed, or that cannot be evaluated."""


def refuse(construct: str, advice: str = "") -> QueryError:
    return QueryError(f"{construct} is not supported{'; ' * bool(advice)}{advice}")


def syntax_error(text: str, at: int, problem: str = "") -> QueryError:
    problem = problem or (f"unexpected {text[at]!r}" if at < len(text) else "it ends too soon")
    shown = re.sub(r"\s", " ", text)
    return QueryError(f"syntax error at character {at + 1}: {problem}\n  {shown}\n  {' ' * at}^")


def never_holds(comparison: str, literal: str, cause: str) -> str:
    return f"the comparison `{comparison} {literal}` can never hold, because {cause}"


def to_number(text: str) -> float:
    return float(text) if NUMBER.fullmatch(text) else math.nan


class Kind(IntEnum):
    ELEMENT = 0  # or a member of a JSON object
    ATTRIBUTE = 1
    TEXT = 2
    DOCUMENT = 3
    ITEM = 4  # a JSON value without a key
    COMMENT = 5
    INSTRUCTION = 6


class Test(NamedTuple):
    """A node test. None matches any name; `prefix:` and `:local` match one half of a name."""

    kind: Kind
    name: str | None = None


ANY_NODE = tuple(map(Test, Kind))
LOCATED = Test(Kind.DOCUMENT, "")  # which a node passes if an earlier pass has selected it
INNER = (Test(Kind.ELEMENT), Test(Kind.ITEM), Test(Kind.DOCUMENT))  # the nodes that can have children


@dataclass(frozen=True)
class Step:
    """Besides XPath's axes there are `root`, to JSON's `$`, and `group`, to what `paths` select."""

    axis: str
    tests: tuple[Test, ...] = ANY_NODE
    predicates: tuple[Any, ...] = ()
    paths: "Paths" = ()
    site: int = -1  # its number in a plan


Path: TypeAlias = tuple[Step, ...]
Paths: TypeAlias = tuple[Path, ...]  # a union
HERE: Paths = ((),)
DOWN = Step("descendant-or-self")


@dataclass(frozen=True)
class Nodes:
    """What some paths select. Only the first argument of a function that reads nodes is of this type."""

    paths: Paths = HERE
    repeats: bool = False  # whether a node counts once for each way to it, as in JSONPath's functions


@dataclass(frozen=True, init=False)
class Call:
    """A function or an operator, whose arguments already have the types that it wants."""

    function: str
    arguments: tuple[Any, ...]

    def __init__(self, function: str, *arguments: Any) -> None:
        vars(self).update(function=function, arguments=arguments)


Expression: TypeAlias = Call | Nodes | str | float
TRUE, FALSE, POSITION, LAST = Call("and"), Call("or"), Call("position"), Call("last")
COPY = ""  # the name of the column whose copies are shredded, which no user can give
COMPUTED = ("boolean", "text", "length", "float")


@dataclass(frozen=True)
class Column:
    """One value, relative to a selected node."""

    # Of `paths`: count, sum, min, max, number, string, name, join, offset; node for JSON text, and markup for XML;
    # copy for either, to be shredded.
    # Of `expression`: those in COMPUTED. Besides: list, map, struct; position, parent-offset, file-name.
    kind: str
    paths: Paths = ()
    expression: Any = TRUE
    separator: str = ""
    fields: tuple[tuple[str, "Column"], ...] = ()  # a struct's; a list's item; a map's key and value
    type: str = ""  # of its values, if one is declared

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

    @property
    def counts_positions(self) -> bool:
        return any(column.counts_positions for column in self.columns.values())

    @property
    def needs_parents(self) -> bool:
        return any(column.has("position", "parent-offset") for column in self.columns.values())

    @property
    def selected_kinds(self) -> set[Kind]:
        return _kinds_of(self.selects or ())


def _kinds_of(paths: Paths) -> set[Kind]:
    kinds = set()
    for path in paths:
        last = next((step for step in path[::-1] if step.axis != "self" or step.tests != ANY_NODE), Step("parent"))
        climbs = last.axis in ("parent", "ancestor") and last.tests == ANY_NODE
        tests = (Test(Kind.ELEMENT), Test(Kind.DOCUMENT)) if climbs else last.tests
        kinds |= _kinds_of(last.paths) if last.paths else {test.kind for test in tests}
    return kinds


def found_in(part: Any, kind: type[T]) -> Iterator[T]:
    """Yield all the steps, or all the calls, in a query or in any part of one."""
    if isinstance(part, kind):
        yield part
    if is_dataclass(part) or type(part) in (tuple, dict):
        for each in part if isinstance(part, tuple) else (part if isinstance(part, dict) else vars(part)).values():
            yield from found_in(each, kind)


def mentions(expression: Any, *wanted: Call) -> bool:
    """The predicates of its paths have a context of their own, and do not count."""
    return isinstance(expression, Call) and (
        expression in wanted or any(mentions(argument, *wanted) for argument in expression.arguments)
    )


def is_positional(*predicates: Any) -> bool:
    return any(mentions(predicate, POSITION, LAST) for predicate in predicates)


def conjuncts(predicate: Any) -> list[Any]:
    if isinstance(predicate, Call) and predicate.function == "and":
        return [part for argument in predicate.arguments for part in conjuncts(argument)]
    return [predicate]


def for_some(paths: Paths, test: Call) -> Call:
    """Return the condition that one of some nodes passes a test of itself."""
    return (
        test
        if paths == HERE
        else Call("exists", Nodes(tuple((*path, Step("self", predicates=(test,))) for path in paths)))
    )


def _joined(last: Step, step: Step) -> Step | None:
    """Return one step that does the work of two, if there is one."""
    if is_positional(*step.predicates):
        return None
    if step.axis == "self" and all(Test(test.kind) in step.tests for test in last.tests):
        return replace(last, predicates=last.predicates + step.predicates)
    if last in (DOWN, replace(DOWN, tests=INNER)) and step.axis in ("child", "descendant"):
        return replace(step, axis="descendant")
    return replace(step, axis=DOWN.axis) if last == DOWN and step.axis in ("self", DOWN.axis) else None


def tidied(path: Path) -> Path:
    """Fold `//x` into one step, and a self step into the step before it."""
    steps: list[Step] = []
    for step in path:
        if steps and (joined := _joined(steps[-1], step)):
            steps[-1] = joined
            continue
        if steps and step.axis in ("child", "descendant") and replace(steps[-1], predicates=()) == DOWN:
            steps[-1] = steps[-1] if is_positional(*steps[-1].predicates) else replace(steps[-1], tests=INNER)
        steps.append(step)
    return tuple(steps) or (Step("self"),)


BRANCH_LIMIT = 64  # paths into which one query may be unfolded
