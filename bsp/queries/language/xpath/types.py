"""XPath's four types, its functions' signatures, and its rules for converting and comparing."""

import math
from typing import Any, NamedTuple

from bsp.queries.language.form import (
    COMPARISONS,
    HERE,
    MIRRORED,
    Call,
    Expression,
    Nodes,
    for_some,
    never_holds,
    to_number,
)

NODES, STRING, NUMBER, BOOLEAN = "nodes", "string", "number", "boolean"
NOT_A_NUMBER = (
    "XPath 1.0 compares it as a number, and this text is none; "
    "to compare text, such as dates, write `compare(PATH, {literal}) {comparison} 0`"
)


class Signature(NamedTuple):
    """A function that needs no argument takes the context node for its first."""

    result: str
    parameters: tuple[str, ...] = ()
    optional: int = 0  # how many of the last may be left out


SIGNATURES = {
    **dict.fromkeys(("position", "last"), Signature(NUMBER)),
    **dict.fromkeys(("true", "false"), Signature(BOOLEAN)),
    **dict.fromkeys(("count", "sum"), Signature(NUMBER, (NODES,))),
    **dict.fromkeys(("name", "local-name", "namespace-uri"), Signature(STRING, (NODES,), 1)),
    **dict.fromkeys(("string", "normalize-space"), Signature(STRING, (STRING,), 1)),
    **dict.fromkeys(("lower-case", "upper-case"), Signature(STRING, (STRING,))),
    **dict.fromkeys(("substring-before", "substring-after", "concat"), Signature(STRING, (STRING, STRING))),
    **dict.fromkeys(("contains", "starts-with", "ends-with", "member"), Signature(BOOLEAN, (STRING, STRING))),
    **dict.fromkeys(("floor", "ceiling", "round"), Signature(NUMBER, (NUMBER,))),
    **dict.fromkeys(("boolean", "not"), Signature(BOOLEAN, (BOOLEAN,))),
    "number": Signature(NUMBER, (NUMBER,), 1),
    "string-length": Signature(NUMBER, (STRING,), 1),
    "compare": Signature(NUMBER, (STRING, STRING)),
    "lang": Signature(BOOLEAN, (STRING,)),
    "matches": Signature(BOOLEAN, (STRING, STRING, STRING), 1),
    "replace": Signature(STRING, (STRING, STRING, STRING, STRING), 1),
    "substring": Signature(STRING, (STRING, NUMBER, NUMBER), 1),
    "translate": Signature(STRING, (STRING, STRING, STRING)),
    "string-join": Signature(STRING, (NODES, STRING)),
}
RESULTS = {
    **{name: signature.result for name, signature in SIGNATURES.items()},
    **dict.fromkeys(("and", "or", "exists", *COMPARISONS), BOOLEAN),
    **dict.fromkeys(("+", "-", "*", "div", "mod", "negative"), NUMBER),
    **dict.fromkeys(("text", "uri", "join", "local-part"), STRING),
}


def type_of(expression: Expression) -> str:
    if isinstance(expression, Call):
        return RESULTS[expression.function]
    return NODES if isinstance(expression, Nodes) else STRING if isinstance(expression, str) else NUMBER


def converted(expression: Any, type: str) -> Any:
    if type_of(expression) == type:
        return expression
    if isinstance(expression, Nodes):
        return converted(Call("exists" if type == BOOLEAN else "text", expression), type)
    return to_number(expression) if isinstance(expression, str) and type == NUMBER else Call(type, expression)


def compared(left: Any, comparison: str, right: Any, warnings: set[str]) -> Call:
    """Nodes are compared one by one, and it is enough that one of them, or one pair, passes."""
    if isinstance(left, str | float):
        left, comparison, right = right, MIRRORED[comparison], left
    types, is_equality = {type_of(left), type_of(right)}, comparison in ("=", "!=")
    if BOOLEAN in types:
        sides = (converted(side, BOOLEAN) if is_equality or isinstance(side, Nodes) else side for side in (left, right))
        return Call(comparison, *(converted(side, NUMBER) for side in sides))
    common = STRING if is_equality and NUMBER not in types else NUMBER
    if isinstance(right, str) and common == NUMBER and math.isnan(to_number(right)) and comparison != "!=":
        cause = NOT_A_NUMBER.format(literal=repr(right), comparison=comparison)
        warnings.add(never_holds(comparison, repr(right), cause))
    if isinstance(left, Nodes) and isinstance(right, str | float):
        return for_some(left.paths, Call(comparison, converted(Nodes(), common), converted(right, common)))

    def operand(side: Any) -> Any:
        is_many = isinstance(side, Nodes) and side.paths != HERE
        return Call("texts" if common == STRING else "numbers", side) if is_many else converted(side, common)

    return Call(comparison, operand(left), operand(right))
