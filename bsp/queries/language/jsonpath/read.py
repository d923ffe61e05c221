"""Read JSONPath, as RFC 9535 defines it, into the form that XPath shares."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from bsp.queries.language.columns import ColumnReader
from bsp.queries.language.form import (
    BRANCH_LIMIT,
    DOWN,
    HERE,
    LAST,
    MIRRORED,
    POSITION,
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
    for_some,
    never_holds,
    refuse,
)
from bsp.queries.language.jsonpath.grammar import parse_column, parse_query
from bsp.queries.language.patterns import from_i_regexp

ANY_VALUE = (Test(Kind.ELEMENT), Test(Kind.ITEM))
LITERALS = ("string", "number", "constant")
TESTS = {"match": 2, "search": 2, "matches": 2, "member": 2}  # with their numbers of arguments
VALUES = {"length": 1, "count": 1, "value": 1}
COLUMNS = {"name": "name", "string-join": "join", **{total: total for total in ("count", "sum", "min", "max")}}


def _string(token: Any) -> str:
    quote, other = ('"', "'") if token[0] == '"' else ("'", '"')
    respelled = {f"\\{quote}": json.dumps(quote)[1:-1], f"\\{other}": "\\?", '"': '\\"'}
    try:
        text = json.loads('"' + re.sub(r'\\.|"', lambda found: respelled.get(found[0], found[0]), token[1:-1]) + '"')
        return text.encode().decode()
    except ValueError:
        raise QueryError(f"the string {token} holds a control character or a bad escape") from None


def _integer(token: Any, default: float = math.nan) -> float:
    if token is None:
        return default
    if not re.fullmatch(r"0|-?[1-9][0-9]{0,15}", token) or abs(int(token)) >= 2**53:
        raise QueryError(f"{token} is not an index: write a whole number below 2**53")
    return float(token)


def _is_placed(selector: Any) -> Call:
    if selector.data == "slice":
        start, stop, step = [*selector.children, None][:3]
        return Call("slice", POSITION, LAST, _integer(start), _integer(stop), _integer(step, 1.0))
    place = _integer(selector.children[0]) + 1
    return Call("=", POSITION, place if place > 0 else Call("+", LAST, place) if place else LAST)


def _steps(selectors: list[Any]) -> list[Step]:
    """Return child steps whose union the selectors are."""
    names = [Test(Kind.ELEMENT, _string(one.children[0])) for one in selectors if one.data == "name"]
    places = [_is_placed(one) for one in selectors if one.data in ("index", "slice")]
    filters = [_condition(one.children[0]) for one in selectors if one.data == "filter"]
    if any(one.data == "wildcard" for one in selectors):
        return [Step("child", ANY_VALUE)]
    return [
        *([Step("child", tuple(names))] if names else []),
        *([Step("child", (Test(Kind.ITEM),), (Call("or", *places),))] if places else []),
        *([Step("child", ANY_VALUE, (Call("or", *filters),))] if filters else []),
    ]


def _segment(segment: Any, repeats: bool) -> list[Path]:
    lead, *selectors = segment.children
    name = (lead or "").lstrip(".")
    steps = [step for one in selectors for step in _steps([one])] if repeats else _steps(selectors)
    descent = (DOWN,) if lead and lead.startswith("..") else ()
    return [
        (*descent, step) for step in steps or [Step("child", ANY_VALUE if name == "*" else (Test(Kind.ELEMENT, name),))]
    ]


def _paths(path: Any, start: Path, repeats: bool = False) -> Paths:
    choices = [_segment(segment, repeats) for segment in path.children[1:]]
    if math.prod(map(len, choices)) > BRANCH_LIMIT:
        raise refuse("so many brackets that mix names, indices and filters")
    return tuple(sum(segments, start) for segments in product(*choices))


def _relative(tree: Any, user: str, repeats: bool = False) -> Paths:
    if tree.data != "path":
        raise QueryError(f"{user} takes a path")
    lead = tree.children[0]
    # Above a line's value there is only the document, which is no value.
    start = (Step("root", ANY_VALUE),) if lead == "$" else (Step("parent", ANY_VALUE),) * lead.count("^")
    return _paths(tree, start, repeats)


def _singular(path: Any) -> Paths:
    for lead, *selectors in (segment.children for segment in path.children[1:]):
        if (lead or "").startswith(("..", ".*")) or [one.data for one in selectors] not in ([], ["name"], ["index"]):
            raise QueryError("only a path of single names and indices has one value; for any other, use value()")
    return _relative(path, "a value")


def _call(tree: Any, allowed: Mapping[str, int], place: str) -> tuple[str, list[Any]]:
    name, arguments = tree.children[0][:-1], tree.children[1:]
    if name not in allowed:
        raise QueryError(f"{name}() cannot be {place}") if name in TESTS | VALUES else refuse(f"the function {name}()")
    if len(arguments) != allowed[name]:
        raise QueryError(f"{name}() cannot take {len(arguments)} argument{'s' * (len(arguments) != 1)}")
    return name, arguments


def _value(tree: Any, reading: str = "json-first") -> Call:
    """`reading` says which kinds of value need their text."""
    if tree.data in LITERALS:
        [token] = tree.children
        return Call("json", json.dumps(_string(token)) if tree.data == "string" else str(token))
    if tree.data == "path":
        return Call(reading, Nodes(_singular(tree)))
    if tree.data != "call":
        raise QueryError("a condition stands where a value is needed")
    name, [argument] = _call(tree, VALUES, "compared, or used as a value")
    if name == "length":
        return Call("as-json", Call("length", _value(argument)))
    nodes = Nodes(_relative(argument, f"{name}()", repeats=True), repeats=True)
    return Call("as-json", Call(name, nodes)) if name == "count" else Call(name, nodes)


def _comparison(left: Any, comparison: str, right: Any) -> Call:
    if comparison == "!=":
        return Call("not", _comparison(left, "=", right))
    if left.data in LITERALS:
        left, comparison, right = right, MIRRORED[comparison], left
    if left.data != "path" or right.data not in LITERALS:
        return Call(comparison, _value(left), _value(right))
    # Members with the same key all count.
    itself = Call("json-string" if right.data == "string" else "json-number", Nodes())
    return for_some(_singular(left), Call(comparison, itself, _value(right)))


def _condition(tree: Any) -> Call:
    if tree.data == "comparison":
        left, comparison, right = tree.children
        return _comparison(left, "=" if comparison == "==" else str(comparison), right)
    if operator := {"any": "or", "all": "and", "group": "and", "negation": "not"}.get(tree.data):
        return Call(operator, *map(_condition, tree.children))
    if tree.data in LITERALS:
        raise QueryError(f"the literal {tree.children[0]} must be compared with something")
    if tree.data == "path":
        return Call("exists", Nodes(_relative(tree, "a test")))
    name, (subject, pattern) = _call(tree, TESTS, "a test by itself; compare it with something")
    if name in ("match", "search"):
        return Call(name, _value(subject, "json-string"), _value(pattern, "json-string"))
    if pattern.data != "string":
        raise QueryError(f"{name}() takes a path and a quoted string")
    test = Call(name, Call("json-string", Nodes()), _string(pattern.children[0]))
    return for_some(_relative(subject, f"{name}()"), test)


def _column(tree: Any) -> Column:
    """A column starts at the selected value, which `@` and `$` both name, and which may be left out."""
    if tree.data == "path":
        return Column("node", _relative(tree, "a column"))
    name, arguments = (tree.children[0][:-1], tree.children[1:]) if tree.data == "call" else ("", [])
    if name == "length":
        return Column("length", expression=_value(tree).arguments[0])
    if name not in COLUMNS:
        return Column("boolean", expression=_condition(tree))
    is_join = name == "string-join"
    if [argument.data for argument in arguments] != ["path", "string"][: 1 + is_join]:
        raise QueryError(f"{name}() takes a path" + " and a separator" * is_join)
    separator = _string(arguments[1].children[0]) if is_join else ""
    return Column(COLUMNS[name], _relative(arguments[0], name), separator=separator)


def _hopeless(tree: Any) -> Iterator[str]:
    for left, comparison, right in (found.children for found in tree.find_data("comparison")):
        for side in (side for side in (left, right) if side.data == "constant" and comparison in ("<", ">")):
            yield never_holds(comparison, side.children[0], "only numbers and strings have an order")
    for name, *_, pattern in (
        found.children for found in tree.find_data("call") if found.children[0] in ("match(", "search(")
    ):
        if pattern.data == "string" and from_i_regexp(_string(pattern.children[0])) is None:
            yield f"{name}) can never hold, because {pattern.children[0]} is no I-Regexp; try matches()"


def read_jsonpath(text: str, columns: Mapping[str, str], aggregate: str | None, where: str | None = None) -> Query:
    trees = [parse_query(text)]

    def parsed(column: str) -> Any:
        trees.append(parse_column(column))
        return trees[-1]

    paths = _paths(trees[0], (Step("child", (Test(Kind.ITEM),)),))
    if where is not None:
        kept = Step("self", predicates=(_condition(parsed(where)),))
        paths = tuple((*path, kept) for path in paths)
    reader = ColumnReader("json", lambda column: _column(parsed(column)))
    named = {name: reader.read(column) for name, column in columns.items()}
    warnings = frozenset(warning for tree in trees for warning in _hopeless(tree))
    if aggregate:
        return Query(None, {"value": Column(aggregate, paths)}, "json", warnings)
    return Query(paths, named or {"value": Column("node", HERE)}, "json", warnings)
