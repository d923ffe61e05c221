"""Read XPath into the common form."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bsp.queries.language.columns import ColumnReader
from bsp.queries.language.form import (
    ANCESTORS,
    ANY_NODE,
    AS_WRITTEN,
    DOWN,
    DOWNWARD,
    FALSE,
    HERE,
    POSITION,
    SIBLINGS,
    TRUE,
    Call,
    Column,
    Kind,
    Nodes,
    Path,
    Paths,
    Query,
    QueryError,
    Step,
    Test,
    conjuncts,
    for_some,
    is_positional,
    refuse,
)
from bsp.queries.language.xpath.grammar import parse
from bsp.queries.language.xpath.types import BOOLEAN, NODES, NUMBER, SIGNATURES, STRING, compared, converted, type_of

AXES = (*DOWNWARD, *SIBLINGS, *ANCESTORS, "parent", "attribute")
PATH_RULES = ("root", "relative", "absolute", "continued", "union", "filtered")
NODE_TYPE = re.compile(r"""([a-z-]+)\s*\(\s*('[^']*'|"[^"]*")?\s*\)""")
KINDS = {"text": Kind.TEXT, "comment": Kind.COMMENT, "processing-instruction": Kind.INSTRUCTION}
CONTENT = tuple(map(Test, (Kind.ELEMENT, *KINDS.values())))
ROOT_ELEMENT: Paths = ((Step("child", (Test(Kind.ELEMENT),)),),)
LANGUAGE = Step("child", (Test(Kind.ATTRIBUTE, AS_WRITTEN + "xml:lang"),))
NEAREST_LANGUAGE = Nodes(
    (
        (
            Step(
                "ancestor-or-self",
                (Test(Kind.ELEMENT),),
                (Call("exists", Nodes(((LANGUAGE,),))), Call("=", POSITION, 1.0)),
            ),
            LANGUAGE,
        ),
    )
)


def _bare_step(axis: str, test: Any) -> Step:
    own = "child" if axis == "attribute" else axis
    if test.type != "TYPE":
        return Step(
            own, (Test(Kind.ATTRIBUTE if axis == "attribute" else Kind.ELEMENT, test.removesuffix("*") or None),)
        )
    found = NODE_TYPE.fullmatch(test)
    if not found or (found[2] and found[1] != "processing-instruction"):
        raise QueryError(f"{test} is no test of a node's type")
    if axis == "attribute":
        return Step(own, (Test(Kind.ATTRIBUTE),) if found[1] == "node" else ())
    if found[1] == "node":
        return Step(own, CONTENT if axis in ("child", "descendant", *SIBLINGS) else ANY_NODE)
    target = (Call("=", Call("name", Nodes()), found[2][1:-1]),) if found[2] else ()
    return Step(own, (Test(KINDS[found[1]]),), target)


def _in_language(wanted: Any) -> Call:
    actual, wanted = (
        Call("lower-case", Call("concat", each, "-")) for each in (Call("text", NEAREST_LANGUAGE), wanted)
    )
    return Call("and", Call("exists", NEAREST_LANGUAGE), Call("starts-with", actual, wanted))


def _spelled(name: str, arguments: list[Any]) -> Any:
    """Return a call in the terms of the common form."""
    if name in (STRING, NUMBER, BOOLEAN):
        return arguments[0]
    if name in ("true", "false"):
        return TRUE if name == "true" else FALSE
    if name == "local-name":
        return Call("local-part", Call("name", *arguments))
    if name == "lang":
        return _in_language(*arguments)
    if name in ("member", "string-join") and not isinstance(arguments[1], str):
        raise refuse(f"{name}() with anything but a quoted string as its second argument")
    return Call({"namespace-uri": "uri", "string-join": "join"}.get(name, name), *arguments)


class Reader:
    """At the top, paths start from the document. Elsewhere they must be relative."""

    def __init__(self, is_top: bool, warnings: set[str]) -> None:
        self.is_top, self.warnings = is_top, warnings

    def _predicates(self, tree: Any) -> tuple[Any, ...]:
        """Split `a and b`, so that the tests of position come first, as one."""
        value = Reader(False, self.warnings).expression(tree.children[0])
        parts = conjuncts(Call("=", POSITION, value) if type_of(value) == NUMBER else converted(value, BOOLEAN))
        positional = [part for part in parts if is_positional(part)]
        first = [Call("and", *positional)] if len(positional) > 1 else positional
        return (*first, *(part for part in parts if not is_positional(part)))

    def _step(self, tree: Any) -> Path:
        if tree.data == "dots":
            return (Step("parent"),) if tree.children[0] == ".." else ()
        written, test, *predicates = tree.children
        axis = "attribute" if written == "@" else (written or "child").rstrip(": \t\r\n")
        if axis not in AXES:
            raise refuse(f"the {axis} axis")
        step = _bare_step(axis, test)
        step = replace(step, predicates=sum(map(self._predicates, predicates), step.predicates))
        return () if step == Step("self") else (step,)

    def _steps(self, tree: Any, slash: str = "/") -> Path:
        parts = [slash, *tree.children]
        return tuple(
            step
            for slash, part in zip(parts[::2], parts[1::2], strict=True)
            for step in (DOWN,) * (slash == "//") + self._step(part)
        )

    def paths(self, tree: Any) -> Paths:
        parts = tree.children
        if tree.data in ("root", "absolute") and not self.is_top:
            raise refuse("an absolute path in a predicate or a column", "start it with `.//` or `../`")
        if tree.data in ("root", "absolute", "relative"):
            return HERE if tree.data == "root" else (self._steps(*parts[::-1]),)
        if tree.data == "union":
            return self.paths(parts[0]) + self.paths(parts[1])
        if tree.data == "continued":
            return tuple(path + self._steps(parts[2], parts[1]) for path in self.paths(parts[0]))
        if tree.data != "filtered":
            raise QueryError(f"a {type_of(self.expression(tree))} stands where nodes are needed")
        paths, predicates = self.paths(parts[0]), self._predicates(parts[1])
        if is_positional(*predicates):
            return ((Step("group", predicates=predicates, paths=paths),),)
        return tuple((*path, Step("self", predicates=predicates)) for path in paths)

    def _nodes(self, paths: Paths) -> Nodes:
        """The root element has the document's string, and stands for it."""
        return Nodes(ROOT_ELEMENT if self.is_top and paths == HERE else paths)

    def _argument(self, tree: Any | None, type: str, function: str) -> Any:
        if function in ("name", "local-name", "namespace-uri"):
            paths = self.paths(tree) if tree else HERE
            return Nodes(() if self.is_top and paths == HERE else paths)
        if type == NODES or tree is None:
            return converted(self._nodes(self.paths(tree) if tree else HERE), type)
        return converted(self.expression(tree), type)

    def _call(self, name: str, trees: list[Any]) -> Any:
        if name not in SIGNATURES:
            raise refuse(f"the function {name}()")
        _, parameters, optional = SIGNATURES[name]
        parameters += (STRING,) * (len(trees) - len(parameters) if name == "concat" else 0)
        if not len(parameters) - optional <= len(trees) <= len(parameters):
            raise QueryError(f"{name}() cannot take {len(trees)} argument{'s' * (len(trees) != 1)}")
        if self.is_top and name in ("position", "last"):
            return 1.0
        arguments = [self._argument(tree, type, name) for tree, type in zip(trees or [None], parameters, strict=False)]
        if (
            name in ("matches", "member")
            and trees[0].data in PATH_RULES
            and all(isinstance(each, str) for each in arguments[1:])
        ):
            return for_some(self.expression(trees[0]).paths, Call(name, Call("text", Nodes()), *arguments[1:]))
        return _spelled(name, arguments)

    def expression(self, tree: Any) -> Any:
        kind, parts = tree.data, tree.children
        if kind in PATH_RULES:
            return self._nodes(self.paths(tree))
        if kind in ("string", "number"):
            return str(parts[0])[1:-1] if kind == "string" else float(parts[0])
        if kind == "variable":
            raise refuse("a variable")
        if kind == "call":
            return self._call(str(parts[0]), parts[1:])
        if kind == "negative":
            number = converted(self.expression(parts[0]), NUMBER)
            return -number if isinstance(number, float) and number and not math.isnan(number) else Call(kind, number)
        left, operator, right = self.expression(parts[0]), str(parts[1]), self.expression(parts[2])
        if kind == "comparison":
            return compared(left, operator, right, self.warnings)
        return Call(operator, *(converted(side, BOOLEAN if kind == "logic" else NUMBER) for side in (left, right)))

    def column(self, tree: Any) -> Column:
        match value := self.expression(tree):
            case Nodes(paths):
                return Column("string", paths)
            case Call("count" | "sum" as total, (Nodes(paths),)):
                return Column(total, paths)
            case Call("number", (Call("text", (Nodes(paths),)),)) if not self.is_top:
                return Column("number", paths)
            case Call("join", (Nodes(paths), separator)) if not self.is_top:
                return Column("join", paths, separator=separator)
            case Call("string-length"):
                kind = "length"
            case _:
                kind = {BOOLEAN: "boolean", STRING: "text", NUMBER: "float"}[type_of(value)]
        if is_positional(value):
            raise refuse("position() or last() within a column's expression", "position() may be a column by itself")
        return Column(kind, expression=value)


def read_xpath(expression: str, columns: Mapping[str, str], aggregate: str | None, where: str | None = None) -> Query:
    tree, warnings = parse(expression), set[str]()
    top, below = Reader(True, warnings), Reader(False, warnings)
    if tree.data not in PATH_RULES:
        if columns or aggregate or where is not None:
            raise QueryError(
                f"columns, conditions and aggregates need an expression that selects nodes, not {expression!r}"
            )
        return Query(None, {"value": top.column(tree)}, "xml", frozenset(warnings))
    paths = top.expression(tree).paths
    if where is not None:
        if is_positional(condition := converted(below.expression(parse(where)), BOOLEAN)):
            raise refuse("position() in --where", "put it in the query's last step")
        paths = tuple((*path, Step("self", predicates=(condition,))) for path in paths)
    if aggregate:
        return Query(None, {"value": Column(aggregate, paths)}, "xml", frozenset(warnings))
    reader = ColumnReader("xml", lambda text: below.column(parse(text)))
    named = {name: reader.read(text) for name, text in columns.items()}
    return Query(paths, named or {"value": Column("markup", HERE)}, "xml", frozenset(warnings))
