"""Read JSONPath, as RFC 9535 defines it, into the form that XPath shares."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from homs.query.columns import ColumnReader
from homs.query.form import (
    ANY_NODE,
    MIRRORED,
    Check,
    Column,
    Condition,
    Kind,
    Logic,
    Path,
    Paths,
    Position,
    Query,
    QueryError,
    Step,
    Test,
    Total,
    never_holds,
    refuse,
    syntax_error,
)
from homs.query.parsing import parse_with

_FIRST = r"[^\x00-@\[-^`{-\x7f]"
_NAME = rf"{_FIRST}[^\x00-\/:-@\[-^`{{-\x7f]*"

# The whole language, so that what we cannot evaluate is refused by name. `^` and some functions are ours.
GRAMMAR = rf"""
?any: all ("||" all)*
?all: test ("&&" test)*
?test: operand | group | "!" (path | call | group) -> negation | operand /[=!]=|[<>]=?/ operand -> comparison
group: "(" any ")"
?operand: path | call | STRING -> string | NUMBER -> number | /true|false|null/ -> constant
call: FUNCTION (any ("," any)*)? ")"
path: /\$|@\^*|\^+/ segment*
segment: DOTTED | [DESCENT] "[" selector ("," selector)* "]"
?selector: STRING -> name | "*" -> wildcard | NUMBER -> index | "?" any -> filter
         | [NUMBER] ":" [NUMBER] [":" [NUMBER]] -> slice

DOTTED: /\.\.?(\*|{_NAME})/
DESCENT: /\.\.(?=\[)/
FUNCTION.2: /[a-z][-a-z0-9_]*\(/
NUMBER: /-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?/
STRING: /"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/
%ignore /[ \t\r\n]+/
"""
ANY_VALUE = (Test(Kind.ELEMENT), Test(Kind.ITEM))
ITSELF = Step("self", ANY_VALUE)
BEYOND_ANY_FILE = 1 << 42  # no array that we can read has this many items
BRANCH_LIMIT = 64
_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
TOKENS = re.compile(rf"(?s){_STRING}|[a-z][-a-z0-9_]*\(|-?[0-9][-+.0-9eE]*|{_NAME}|.")
LITERAL = re.compile("true|false|null")
TESTS = ("matches(", "member(")
TOTALS = ("count", "sum", "min", "max")


def _string(token: Any) -> str:
    quote, other = ('"', "'") if token[0] == '"' else ("'", '"')
    respelled = {f"\\{quote}": json.dumps(quote)[1:-1], f"\\{other}": "\\?", '"': '\\"'}
    try:
        text = json.loads('"' + re.sub(r'\\.|"', lambda found: respelled.get(found[0], found[0]), token[1:-1]) + '"')
        return text.encode().decode()
    except ValueError:
        raise QueryError(f"the string {token} holds a control character or a bad escape") from None


def _integer(token: Any, default: int) -> int:
    if token is None:
        return default
    if not re.fullmatch(r"0|-?[1-9][0-9]{0,15}", token) or abs(int(token)) >= 2**53:
        raise QueryError(f"{token} is not an index: write a whole number below 2**53")
    if int(token) < 0:
        raise refuse("a negative index, bound or step")
    return int(token)


def _items(selector: Any) -> range:
    if selector.data == "index":
        index = _integer(selector.children[0], 0)
        return range(index, min(index + 1, BEYOND_ANY_FILE))
    start, stop, step = map(_integer, [*selector.children, None][:3], (0, BEYOND_ANY_FILE, 1))
    return range(start, min(stop, BEYOND_ANY_FILE), step) if step else range(0)


def _position(ranges: list[range]) -> Position:
    endless = [items for items in ranges if len(items) > 1 and items.stop == BEYOND_ANY_FILE]
    settles = max((items[0 if items in endless else -1] + 2 for items in ranges if items), default=1)
    period = math.lcm(*(items.step for items in endless))
    return Position(lambda position, _: any(position - 1 in items for items in ranges), settles, period)


def _steps(selectors: list[Any]) -> list[Step]:
    """Return child steps whose union the selectors are."""
    names = [Test(Kind.ELEMENT, _string(one.children[0])) for one in selectors if one.data == "name"]
    ranges = [_items(one) for one in selectors if one.data in ("index", "slice")]
    filters = [_condition(one.children[0]) for one in selectors if one.data == "filter"]
    if any(one.data == "wildcard" for one in selectors):
        return [Step("child", ANY_VALUE)]
    return [
        *([Step("child", tuple(names))] if names else []),
        *([Step("child", (Test(Kind.ITEM),), position=_position(ranges))] if ranges else []),
        *([Step("child", ANY_VALUE, (Logic("or", tuple(filters)),))] if filters else []),
    ]


def _segment(segment: Any) -> list[Path]:
    lead, *selectors = segment.children
    name = (lead or "").lstrip(".")
    steps = (
        _steps(selectors) if selectors else [Step("child", ANY_VALUE if name == "*" else (Test(Kind.ELEMENT, name),))]
    )
    descent = (Step("descendant-or-self", ANY_NODE),) if lead and lead.startswith("..") else ()
    return [(*descent, step) for step in steps]


def _paths(path: Any, start: Step | None = None) -> Paths:
    choices = list(map(_segment, path.children[1:]))
    if math.prod(map(len, choices)) > BRANCH_LIMIT:
        raise refuse("so many brackets that mix names, indices and filters")
    paths = tuple(sum(segments, (start,) if start else ()) for segments in product(*choices))
    return paths if all(paths) else ((ITSELF,),)


def _relative(tree: Any) -> Paths:
    if tree.data == "call":
        raise refuse(f"the function {tree.children[0]})")
    if tree.data != "path":
        raise QueryError(f"the literal {tree.children[0]} must be compared with a path")
    if tree.children[0] != "@":
        raise refuse(f"`{tree.children[0]}` within a filter", "only `@` can be tested")
    return _paths(tree)


def _is_singular(path: Any) -> bool:
    return all(
        not (lead or "").startswith(("..", ".*")) and [one.data for one in selectors] in ([], ["name"], ["index"])
        for lead, *selectors in (segment.children for segment in path.children[1:])
    )


def _comparison(left: Any, comparison: str, right: Any) -> Condition:
    if left.data not in ("path", "call"):
        left, comparison, right = right, MIRRORED[comparison], left
    if right.data in ("path", "call") or left.data not in ("path", "call"):
        for side in (side for side in (left, right) if side.data in ("path", "call")):
            _relative(side)
        raise refuse("a comparison of two paths, or of two literals,")
    [*_, path] = _relative(left)
    if not _is_singular(left):
        raise QueryError("only a path of single names and indices can be compared")
    if comparison == "!=":
        return Logic("not", (_comparison(left, "=", right),))
    [literal] = right.children
    check = (
        Check("compare", comparison, _string(literal))
        if right.data == "string"
        else Check("json", comparison, str(literal))
    )
    return check if path == (ITSELF,) else Total(((*path, Step("self", ANY_NODE, (check,))),))


def _condition(tree: Any) -> Condition:
    if tree.data == "comparison":
        left, comparison, right = tree.children
        return _comparison(left, "=" if comparison == "==" else str(comparison), right)
    if operator := {"any": "or", "all": "and", "group": "and", "negation": "not"}.get(tree.data):
        return Logic(operator, tuple(map(_condition, tree.children)))
    if tree.data == "call" and tree.children[0] in TESTS:
        function, *arguments = tree.children
        if [argument.data for argument in arguments] != ["path", "string"]:
            raise QueryError(f"{function}) takes a path and a quoted string")
        test = Step("self", ANY_NODE, (Check(function[:-1], "=", _string(arguments[1].children[0])),))
        return Total(tuple((*path, test) for path in _relative(arguments[0])))
    return Total(_relative(tree))


def _with_starts(text: str) -> str:
    """Give each of a column's own paths its `@`. Those in its brackets belong to filters."""
    spelled, depth, wants_operand = list[str](), 0, True
    for token in TOKENS.findall(text):
        is_literal = len(spelled) and LITERAL.fullmatch(token)  # first, `true` is a key
        if wants_operand and not depth and not is_literal and not token.endswith("("):
            start = "@" if token in ".[" else "@." if re.match(rf"\*|{_FIRST}", token) else ""
            token = "@" if token == "$" else start + token
        spelled.append(token)
        depth += (token[-1] == "[") - (token == "]")
        wants_operand = wants_operand if token.isspace() else token[-1] in "(,=<>!&|"
    return "".join(spelled)


def _column(tree: Any) -> Column:
    """A column starts at the selected value, which `@` and `$` both name, and which may be left out."""
    function, *arguments = tree.children if tree.data == "call" and tree.children[0] not in TESTS else ("", tree)
    kind = {"": "node", "name(": "name", "string-join(": "join", **{f"{of}(": of for of in TOTALS}}.get(function)
    if kind is None:
        raise refuse(f"the function {function})")
    if not function and tree.data != "path":
        return Column("boolean", condition=_condition(tree))
    if [argument.data for argument in arguments] != ["path", "string"][: 1 + (kind == "join")]:
        raise QueryError(f"{function}) takes a path" + " and a separator" * (kind == "join"))
    separator = _string(arguments[1].children[0]) if kind == "join" else ""
    climbs = arguments[0].children[0].count("^")
    # Above a line's value there is only the document, which is no value.
    return Column(kind, _paths(arguments[0], ITSELF if climbs else None), climbs=climbs, separator=separator)


def _hopeless(tree: Any) -> Iterator[str]:
    for left, comparison, right in (found.children for found in tree.find_data("comparison")):
        for side in (side for side in (left, right) if side.data == "constant" and comparison in ("<", ">")):
            yield never_holds(comparison, side.children[0], "only numbers and strings have an order")


def read_jsonpath(text: str, columns: Mapping[str, str], aggregate: str | None, where: str | None = None) -> Query:
    if not text.startswith("$"):
        raise syntax_error(text, 0, "a query starts with '$'")
    if text != text.rstrip(" \t\r\n"):
        raise syntax_error(text, len(text) - 1, "a query cannot end in white space")
    trees = [parse_with(GRAMMAR, "path", text)]

    def parse_column(column: str) -> Any:
        trees.append(parse_with(GRAMMAR, "any", _with_starts(column.strip())))
        return trees[-1]

    paths = _paths(trees[0], Step("child", (Test(Kind.ITEM),)))
    if where is not None:
        kept = Step("self", ANY_NODE, (_condition(parse_column(where)),))
        paths = tuple((*path, kept) for path in paths)
    reader = ColumnReader("json", lambda column: _column(parse_column(column)))
    named = {name: reader.read(column) for name, column in columns.items()}
    warnings = frozenset(warning for tree in trees for warning in _hopeless(tree))
    if aggregate:
        return Query(None, {"value": Column(aggregate, paths)}, "json", warnings)
    return Query(paths, named or {"value": Column("node", ((ITSELF,),))}, "json", warnings)
