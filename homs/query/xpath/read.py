"""Read XPath into the common form."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from homs.query.columns import ColumnReader
from homs.query.form import (
    ANY_NODE,
    COMPARISONS,
    FALSE,
    MIRRORED,
    TRUE,
    Check,
    Column,
    Condition,
    First,
    Kind,
    Logic,
    Path,
    Paths,
    Query,
    QueryError,
    Step,
    Test,
    Total,
    never_holds,
    refuse,
    to_number,
)
from homs.query.xpath.grammar import parse
from homs.query.xpath.parents import DOWN, lifted, without_parents
from homs.query.xpath.positions import as_position, mentions_position

AXES = ("child", "descendant", "descendant-or-self", "self", "attribute", "parent")
STRING_FUNCTIONS = ("string", "normalize-space", "name", "local-name")
ARITIES = {
    **dict.fromkeys((*STRING_FUNCTIONS, "number", "string-length"), (0, 1)),
    **dict.fromkeys(("count", "sum", "boolean", "not"), (1,)),
    **dict.fromkeys(("contains", "starts-with", "string-join", "matches", "member"), (2,)),
    **dict.fromkeys(("true", "false", "position", "last"), (0,)),
}
PATH_RULES = ("root", "relative", "absolute", "continued", "union", "filtered")
HERE: Paths = ((),)
NOT_A_NUMBER = "XPath 1.0 compares it as a number, and this text is none; for a date, try starts-with()"


class Text(NamedTuple):
    """The string or the name of the first of some nodes."""

    paths: Paths
    subject: str = "text"
    collapses: bool = False

    def checked(self, operation: str, comparison: str, literal: Any) -> Condition:
        if operation == "contains" and not literal:
            return TRUE
        check = Check(operation, comparison, literal, self.subject, self.collapses)
        return check if self.paths == HERE else First(self.paths, check)


def _call(tree: Any) -> tuple[str, list[Any]]:
    """Return a call's name and arguments, or no name for anything else."""
    if tree.data != "call":
        return "", []
    name, *arguments = tree.children
    if name not in ARITIES:
        raise refuse(f"the function {name}()")
    if len(arguments) not in ARITIES[name]:
        raise QueryError(f"{name}() cannot take {len(arguments)} argument{'s' * (len(arguments) != 1)}")
    return str(name), arguments


def _literal(tree: Any) -> str | float | None:
    if tree.data == "negative" and isinstance(inner := _literal(tree.children[0]), float):
        return -inner
    if tree.data == "string":
        return str(tree.children[0])[1:-1]
    return float(tree.children[0]) if tree.data == "number" else None


def _string_argument(tree: Any, function: str) -> str:
    if not isinstance(literal := _literal(tree), str):
        raise refuse(f"{function}() with anything but a quoted string as its second argument")
    return literal


def _unusable(tree: Any, place: str) -> QueryError:
    names = {"arithmetic": "arithmetic", "negative": "arithmetic", "variable": "a variable"}
    if tree.data in names:
        return refuse(names[tree.data])
    name = _call(tree)[0]
    return refuse(f"{name + '()' if name else 'a literal' if _literal(tree) is not None else 'a condition'} {place}")


class Reader:
    """At the top, paths start from the document. Elsewhere they must be relative."""

    def __init__(self, is_top: bool, warnings: set[str]) -> None:
        self.is_top, self.warnings = is_top, warnings

    def _step(self, tree: Any) -> Path:
        if tree.data == "dots":
            return (Step("parent", ANY_NODE),) if tree.children[0] == ".." else ()
        written, name, *predicates = tree.children
        axis = "attribute" if written == "@" else (written or "child").rstrip(": \t\r\n")
        if axis not in AXES:
            raise refuse(f"the {axis} axis")
        test = "".join(name.split())
        if test == "node()" and axis in ("self", "parent", "descendant-or-self"):
            tests = ANY_NODE
        elif test == "text()":
            tests = () if axis == "attribute" else (Test(Kind.TEXT),)
        elif name.type == "TYPE":
            raise refuse(f"the test {test} on the {axis} axis", "use `*` or text()")
        else:
            tests = (Test(Kind.ATTRIBUTE if axis == "attribute" else Kind.ELEMENT, test.removesuffix("*") or None),)
        steps = [Step("child" if axis == "attribute" else axis, tests)]
        for predicate in predicates:
            for part in self._conjuncts(predicate.children[0]):
                if not mentions_position(part, is_whole=part is predicate.children[0]):
                    steps[-1] = replace(
                        steps[-1], conditions=(*steps[-1].conditions, Reader(False, self.warnings).condition(part))
                    )
                elif axis != "child" or len(steps) > 1:
                    raise refuse(
                        "a second position on one step" if len(steps) > 1 else f"a position on the {axis} axis"
                    )
                else:
                    steps = [replace(steps[0], position=as_position(part)), Step("self", ANY_NODE)]
        return tuple(step for step in steps if step != Step("self", ANY_NODE))

    @staticmethod
    def _conjuncts(tree: Any) -> list[Any]:
        """Split `a and b` so that the tests of position come first, as one."""
        parts = [tree]
        while ands := [part for part in parts if part.data == "logic" and part.children[1] == "and"]:
            at = parts.index(ands[0])
            parts[at : at + 1] = ands[0].children[::2]
        positional = [part for part in parts if mentions_position(part, is_whole=False)]
        if not positional or len(parts) == 1:
            return [tree]
        return [type(tree)("all", positional), *(part for part in parts if part not in positional)]

    def _steps(self, tree: Any, slash: str = "/") -> Path:
        parts = [slash, *tree.children]
        return tuple(
            step
            for slash, part in zip(parts[::2], parts[1::2], strict=True)
            for step in (DOWN,) * (slash == "//") + self._step(part)
        )

    def _raw_paths(self, tree: Any) -> Paths:
        parts = tree.children
        if tree.data in ("root", "absolute") and not self.is_top:
            raise refuse("an absolute path in a predicate or a column", "start it with `.//` or `../`")
        if tree.data in ("root", "absolute", "relative"):
            return HERE if tree.data == "root" else (self._steps(*parts[::-1]),)
        if tree.data == "union":
            return self._raw_paths(parts[0]) + self._raw_paths(parts[1])
        if tree.data == "continued":
            return tuple(path + self._steps(parts[2], parts[1]) for path in self._raw_paths(parts[0]))
        if tree.data != "filtered":
            raise _unusable(tree, "where nodes are needed")
        if mentions_position(parts[1].children[0], is_whole=True):
            raise refuse("a position after parentheses", "string(path) gives the first match")
        step = Step("self", ANY_NODE, (Reader(False, self.warnings).condition(parts[1].children[0]),))
        return tuple((*path, step) for path in self._raw_paths(parts[0]))

    def paths(self, tree: Any) -> Paths:
        paths = self._raw_paths(tree)
        for path in paths:
            for index, step in enumerate(path):
                following = next((later.axis for later in path[index + 1 :] if later.axis != "self"), "parent")
                if step.axis == "descendant-or-self" and step.tests == ANY_NODE and following == "parent":
                    following_tests = [later.tests for later in path[index + 1 : index + 2] if later.axis == "self"]
                    if following_tests in ([], [ANY_NODE]):
                        raise refuse("selecting nodes of every kind, as `//.` and `//..` do", "use `//*`")
        # The root element has the document's string, and stands for it.
        return without_parents((self._top_here(),) if paths == HERE else paths, self.is_top)

    def _top_here(self) -> Path:
        return (Step("child", (Test(Kind.ELEMENT),)),) if self.is_top else ()

    def text(self, tree: Any | None, function: str = "string") -> Text:
        name, arguments = _call(tree) if tree else ("", [])
        if function in ("name", "local-name"):
            if self.is_top and (tree is None or self._raw_paths(tree) == HERE):
                return Text((), function)
            return Text(self.paths(tree) if tree else HERE, function)
        if name in STRING_FUNCTIONS:
            text = self.text(arguments[0] if arguments else None, name)
        else:
            text = Text(self.paths(tree) if tree else (self._top_here(),))
        return text._replace(collapses=text.collapses or function == "normalize-space")

    def _any(self, tree: Any, check: Check) -> Condition:
        step, paths = Step("self", ANY_NODE, (check,)), self.paths(tree)
        return check if paths == HERE else Total(tuple((*path, step) for path in paths))

    def _comparison(self, left: Any, comparison: str, right: Any) -> Condition:
        if _literal(right) is None:
            left, comparison, right = right, MIRRORED[comparison], left
        if (literal := _literal(right)) is None:
            for side in (left, right):
                if side.data in ("arithmetic", "variable"):
                    raise _unusable(side, "")
            raise refuse("a comparison without a literal on one side, such as a join,")
        number = to_number(literal) if isinstance(literal, str) else literal
        is_textual = isinstance(literal, str) and comparison in ("=", "!=")
        check = ("compare", comparison, literal) if is_textual else ("number", comparison, number)
        name, arguments = _call(left)
        argument = arguments[0] if arguments else None
        is_numeric = not is_textual or name in ("count", "sum", "number", "string-length")
        if is_numeric and math.isnan(number) and comparison != "!=":
            self.warnings.add(never_holds(comparison, repr(literal), NOT_A_NUMBER))
        if left.data in PATH_RULES:
            return self._any(left, Check(*check))
        if name in ("count", "sum"):
            return Total(self.paths(argument), name, comparison, number)
        if name in ("number", "string-length"):
            return self.text(argument).checked("number" if name == "number" else "length", comparison, number)
        if name in STRING_FUNCTIONS:
            return self.text(left).checked(*check)
        if (other := _literal(left)) is None:
            raise _unusable(left, "in a comparison")
        if is_textual and isinstance(other, str):
            return TRUE if COMPARISONS[comparison](other, literal) else FALSE
        return TRUE if COMPARISONS[comparison](to_number(other) if isinstance(other, str) else other, number) else FALSE

    def condition(self, tree: Any) -> Condition:
        name, arguments = _call(tree)
        if tree.data == "logic":
            return Logic(str(tree.children[1]), tuple(map(self.condition, tree.children[::2])))
        if tree.data == "comparison":
            return self._comparison(tree.children[0], str(tree.children[1]), tree.children[2])
        if tree.data in PATH_RULES:
            return Total(self.paths(tree))
        if name in ("boolean", "not", "true", "false"):
            return Logic({"not": "not", "false": "or"}.get(name, "and"), tuple(map(self.condition, arguments)))
        if name in ("matches", "member"):
            literal = _string_argument(arguments[1], name)
            if arguments[0].data in PATH_RULES:
                return self._any(arguments[0], Check(name, "=", literal))
            return self.text(arguments[0]).checked(name, "=", literal)
        if name in ("contains", "starts-with"):
            return self.text(arguments[0]).checked(name, "=", _string_argument(arguments[1], name))
        if name in STRING_FUNCTIONS:
            return self.text(tree).checked("compare", "!=", "")
        if name in ("count", "sum", "number", "string-length"):  # neither 0 nor NaN
            zero = type(tree)("number", ["0"])
            return Logic("or", (self._comparison(tree, "<", zero), self._comparison(tree, ">", zero)))
        if (constant := _literal(tree)) is None:
            raise _unusable(tree, "in a condition")
        return TRUE if constant and not (isinstance(constant, float) and math.isnan(constant)) else FALSE

    def column(self, tree: Any) -> Column:
        name, arguments = _call(tree)
        argument = arguments[0] if arguments else None
        if name in ("count", "sum"):
            return Column(name, self.paths(argument))
        if name == "string-join":
            return Column("join", self.paths(argument), separator=_string_argument(arguments[1], name))
        if not (tree.data in PATH_RULES or name in (*STRING_FUNCTIONS, "number", "string-length")):
            if _literal(tree) is not None:
                raise refuse("a literal alone")
            return Column("boolean", condition=self.condition(tree))
        text = self.text(argument if name in ("number", "string-length") else tree)
        if name == "number":
            return Column("number", text.paths if text.subject == "text" else ())
        # A function makes a string of no nodes, where a bare path gives null.
        steps = {"string": name, "local-name": text.subject == "local-name", "normalize-space": text.collapses}
        afterwards = (*(step for step, applies in steps.items() if applies), *["length"] * (name == "string-length"))
        return Column("string" if text.subject == "text" else "name", text.paths, afterwards=afterwards)


def _climbing(column: Column) -> Column:
    """Turn leading parent steps into a count."""
    while True:
        probe = column.condition if column.kind == "boolean" else Total(column.paths)
        above: Any = lifted(probe)
        if above is None:
            return column
        moved: dict[str, Any] = {"condition": above} if column.kind == "boolean" else {"paths": above.paths}
        column = replace(column, climbs=column.climbs + 1, **moved)


def read_xpath(expression: str, columns: Mapping[str, str], aggregate: str | None, where: str | None = None) -> Query:
    tree, warnings = parse(expression), set[str]()
    top, below = Reader(True, warnings), Reader(False, warnings)
    if tree.data not in PATH_RULES and (columns or aggregate or where is not None):
        raise QueryError(
            f"columns, conditions and aggregates need an expression that selects nodes, not {expression!r}"
        )
    if where is not None:
        if mentions_position(condition := parse(where), is_whole=False):
            raise refuse("position() in --where", "put it in the query's last step")
        tree = type(tree)("filtered", [tree, type(tree)("predicate", [type(tree)("call", ["boolean", condition])])])
    if tree.data not in PATH_RULES or aggregate:
        value = Column(aggregate, top.paths(tree)) if aggregate else top.column(tree)
        return Query(None, {"value": value}, "xml", frozenset(warnings))
    paths = top.paths(tree)
    reader = ColumnReader("xml", lambda text: _climbing(below.column(parse(text))))
    named = {name: reader.read(text) for name, text in columns.items()}
    return Query(paths, named or {"value": Column("markup", HERE)}, "xml", frozenset(warnings))
