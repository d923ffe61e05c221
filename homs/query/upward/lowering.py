"""Restate a query in the terms of `conditions.py`, or else raise QueryError."""

import json
from dataclasses import replace
from typing import Any, NamedTuple

from homs.query.form import (
    ANY_NODE,
    COMPARISONS,
    COMPUTED,
    DOWNWARD,
    HERE,
    Call,
    Column,
    Kind,
    Nodes,
    Paths,
    Query,
    Step,
    is_positional,
    refuse,
    tidied,
)
from homs.query.upward.conditions import Check, Condition, First, Gathered, Logic, Total
from homs.query.upward.parents import lifted, without_parents


class Text(NamedTuple):
    """The string or the name of the first of some nodes."""

    paths: Paths
    subject: str = "text"
    collapses: bool = False

    def checked(self, operation: str, comparison: str, literal: Any) -> Condition:
        if operation == "contains" and not literal:
            return Logic("and")
        check = Check(operation, comparison, literal, self.subject, self.collapses)
        return check if self.paths == HERE else First(self.paths, check)


def _step(step: Step) -> Step:
    """A test of position stays as it is."""
    positions = sum(map(is_positional, step.predicates))
    is_of_attributes = any(test.kind == Kind.ATTRIBUTE for test in step.tests)
    if step.axis not in (*DOWNWARD, "parent") or positions > (step.axis == "child" and not is_of_attributes):
        raise refuse("such a step")
    may_be_any = step.axis in ("self", "parent") and step.tests == ANY_NODE
    if not may_be_any and any(test.kind in (Kind.COMMENT, Kind.INSTRUCTION) for test in step.tests):
        raise refuse("such a test")
    return replace(
        step, predicates=tuple(each if is_positional(each) else _condition(each) for each in step.predicates)
    )


def _paths(paths: Paths, is_top: bool) -> Paths:
    return without_parents(tuple(path and tuple(map(_step, tidied(path))) for path in paths), is_top)


def _text(expression: Any, is_top: bool) -> Text:
    match expression:
        case Call("text" | "name" as subject, (Nodes(paths),)):
            return Text(_paths(paths, is_top), subject)
        case Call("local-part", (name,)):
            return _text(name, is_top)._replace(subject="local-name")
        case Call("normalize-space", (text,)):
            return _text(text, is_top)._replace(collapses=True)
    raise refuse("such a string")


def _comparison(left: Any, comparison: str, right: Any, is_top: bool) -> Condition:
    match left, right:
        case Call("json-string"), Call("json", (literal,)):
            return Check("compare", comparison, json.loads(literal))
        case Call("json-number"), Call("json", (literal,)):
            return Check("json", comparison, literal)
        case Call("count" | "sum" as total, (Nodes(paths),)), float():
            return Total(_paths(paths, is_top), total, comparison, right)
        case Call("number" | "string-length" as function, (text,)), float():
            return _text(text, is_top).checked("number" if function == "number" else "length", comparison, right)
        case _, str():
            return _text(left, is_top).checked("compare", comparison, right)
    raise refuse("such a comparison")


def _condition(expression: Any, is_top: bool = False) -> Condition:
    match expression:
        case Call("and" | "or" | "not" as operator, operands):
            return Logic(operator, tuple(_condition(operand, is_top) for operand in operands))
        case Call("exists", (Nodes(paths),)):
            return Total(_paths(paths, is_top))
        case Call("contains" | "starts-with" as function, (text, str(literal))):
            return _text(text, is_top).checked(function, "=", literal)
        case Call("boolean", (Call("count" | "sum" | "number" | "string-length") as number,)):  # neither 0 nor NaN
            return Logic("or", tuple(_comparison(number, comparison, 0.0, is_top) for comparison in "<>"))
        case Call("boolean", (text,)):
            return _text(text, is_top).checked("compare", "!=", "")
        case Call(comparison, (left, right)) if comparison in COMPARISONS:
            return _comparison(left, comparison, right, is_top)
    raise refuse("such a condition")


def _computed(column: Column, is_top: bool) -> Gathered:
    if column.kind == "boolean":
        return Gathered("boolean", condition=_condition(column.expression, is_top))
    match expression := column.expression:
        case Call("join", (Nodes(paths), separator)):
            return Gathered("join", _paths(paths, is_top), separator=separator)
        case Call("number", (Call("text", (Nodes(paths),)),)):
            return Gathered("number", _paths(paths, is_top))
        case Call("string-length", (inner,)):
            expression = inner
    text = _text(expression, is_top)
    steps = {"local-name": text.subject == "local-name", "normalize-space": text.collapses}
    afterwards = (
        "string",
        *(step for step, applies in steps.items() if applies),
        *["length"] * (column.kind == "length"),
    )
    return Gathered("string" if text.subject == "text" else "name", text.paths, afterwards=afterwards)


def _column(column: Column, is_top: bool) -> Gathered:
    """Leading parent steps become a count."""
    if column.type or column.fields:
        raise refuse("such a column")
    if column.kind in COMPUTED:
        lowered = _computed(column, is_top)
    else:
        lowered = Gathered(column.kind, _paths(column.paths, is_top), separator=column.separator)
    while True:
        above: Any = lifted(lowered.condition if lowered.kind == "boolean" else Total(lowered.paths))
        if above is None:
            return lowered
        moved: dict[str, Any] = {"condition": above} if lowered.kind == "boolean" else {"paths": above.paths}
        lowered = replace(lowered, climbs=lowered.climbs + 1, **moved)


def lowered(query: Query) -> tuple[Paths | None, dict[str, Gathered]]:
    """Return its selection and its columns."""
    columns = {name: _column(column, query.selects is None) for name, column in query.columns.items()}
    return None if query.selects is None else _paths(query.selects, True), columns
