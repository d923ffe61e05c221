"""Read an expression into columns. It has Python's syntax, and is never run as Python."""

import ast
from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NoReturn, Protocol

import pyarrow as pa

from bsp.errors import UsageError
from bsp.outputs.arrays import scalar
from bsp.trees.columns import along, functions
from bsp.trees.columns.column import Column, Computed, constant
from bsp.trees.columns.functions import FUNCTIONS

LONGEST, DEEPEST = 100_000, 100
ARITHMETIC = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"}
ARITHMETIC |= {ast.FloorDiv: "floor_divide", ast.Mod: "mod"}
COMPARISONS = {ast.Eq: "equal", ast.NotEq: "not_equal", ast.Lt: "less", ast.LtE: "less_equal"}
COMPARISONS |= {ast.Gt: "greater", ast.GtE: "greater_equal"}
ALONG: dict[str, Callable[[Column], Column]] = {
    **{f"{way}_sum": partial(along.total, way) for way in ("up", "down")},
    **{f"{way}_{name}": partial(along.extreme, way, name=name) for way in ("up", "down") for name in ("min", "max")},
    "inherit": along.inherited,
    "parent": along.of_parent,
}
ORDERING = ("min", "max", "up_min", "up_max", "down_min", "down_max")


class Names(Protocol):
    def named(self, name: str) -> Column: ...

    def attribute(self, name: str) -> Column: ...

    def as_number(self, column: Column, is_ordered: bool) -> Column: ...


def _constant(value: Any) -> Column:
    return constant(pa.nulls(1)[0] if value is None else scalar(value))


class _Reading:
    def __init__(self, text: str, names: Names) -> None:
        self._text, self._names, self._depth = text, names, 0

    def fail(self, cause: str) -> NoReturn:
        raise UsageError(f"in the expression {self._text[:200]!r}, {cause}")

    def _literal(self, node: ast.expr) -> Any:
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            self.fail(f"{ast.unparse(node)} must be a constant")
        for each in value if isinstance(value, tuple | list | set) else [value]:
            if not isinstance(each, str | int | float | None) or (isinstance(each, int) and each.bit_length() > 63):
                self.fail(f"{ast.unparse(node)[:60]} is no text, and no number of 64 bits")
        return value

    def _operands(self, *nodes: ast.expr, is_ordered: bool = True) -> list[Column]:
        """Text could be joined or ordered too, so it is read as numbers only if all of it can be."""
        columns = list(map(self.column, nodes))
        numbers = [self._names.as_number(column, is_ordered) for column in columns]
        return columns if any(functions.is_text(each.type) for each in numbers) else numbers

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Column:
        is_none = isinstance(right, ast.Constant) and right.value is None
        if isinstance(operator, ast.In | ast.NotIn):
            if isinstance(right, ast.Tuple | ast.List | ast.Set):
                found = Computed(functions.among, self.column(left), settings=(tuple(self._literal(right)),))
            elif isinstance(left, ast.Constant):
                found = Computed(functions.on_text, self.column(right), settings=("match_substring", str(left.value)))
            else:
                found = Computed(functions.holds, self.column(right), self.column(left))
        elif is_none and isinstance(operator, ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
            found = Computed(functions.is_null, self.column(left))
        elif name := COMPARISONS.get(type(operator)):
            is_equality = isinstance(operator, ast.Eq | ast.NotEq)
            sides = map(self.column, (left, right)) if is_equality else self._operands(left, right)
            return Computed(functions.compared, *sides, settings=(name,))
        else:
            self.fail("`is` is only for None; use ==")
        return Computed(functions.negation, found) if isinstance(operator, ast.NotIn | ast.IsNot | ast.NotEq) else found

    def _arguments(self, node: ast.Call) -> tuple[str, list[ast.expr]]:
        """A method is a function of what stands before its dot."""
        if node.keywords or not isinstance(node.func, ast.Name | ast.Attribute):
            self.fail(f"{ast.unparse(node)} must be a function's name with plain arguments")
        if isinstance(node.func, ast.Name):
            return node.func.id, node.args
        return node.func.attr, [node.func.value, *node.args]

    def _call(self, name: str, arguments: list[ast.expr]) -> Column:
        if name in (*ALONG, "attribute"):
            if len(arguments) != 1:
                self.fail(f"{name}() takes one argument")
            if name not in ALONG:
                return self._names.attribute(str(self._literal(*arguments)))
            return ALONG[name](*(self._operands(*arguments) if name in ORDERING else map(self.column, arguments)))
        if name not in FUNCTIONS:
            known = ", ".join(sorted([*FUNCTIONS, *ALONG, "attribute", "split(...)[i]"]))
            self.fail(f"{name}() is unknown; the functions are {known}")
        function, least, most, own, forms = FUNCTIONS[name]
        constants = tuple(map(self._literal, arguments[most:])) if len(arguments) <= most + len(forms[-1]) else None
        if constants is None or len(arguments) < least or tuple(map(type, constants)) not in forms:
            more = "".join(", a whole number" if each is int else ", a text in quotes" for each in forms[-1])
            self.fail(f"{name}() takes {'one value' if most == 1 else 'two values or more'}{more}")
        columns = self._operands(*arguments) if name in ORDERING else map(self.column, arguments[:most])
        found = Computed(function, *columns, settings=own + constants)
        return found.choosing() if function is functions.coalesce else found

    def _item(self, whole: ast.expr, index: ast.expr) -> Column:
        bounds = [index.lower, index.upper, index.step] if isinstance(index, ast.Slice) else [index]
        first: Any
        first, *rest = numbers = [None if each is None else self._literal(each) for each in bounds]
        if not all(isinstance(each, int | None) for each in numbers) or (
            rest[1:] not in ([], [None]) or numbers == [None]
        ):
            self.fail("an index is a whole number, or two with a colon between")
        if isinstance(whole, ast.Call) and (call := self._arguments(whole))[0] == "split" and not rest:
            separators = list(map(self._literal, call[1][1:])) or [None]
            if len(call[1]) not in (1, 2) or separators == [""] or not isinstance(separators[0], str | None):
                self.fail("split() takes a value, and a text in quotes")
            return Computed(functions.piece, self.column(call[1][0]), settings=(separators[0], first))
        start, stop = (first or 0, rest[0]) if rest else (first, first + 1 or None)
        settings = "utf8_slice_codeunits", start, 1 << 40 if stop is None else stop
        return Computed(functions.on_text, self.column(whole), settings=settings)

    def _column(self, node: ast.expr) -> Column:
        match node:
            case ast.Constant():
                return _constant(self._literal(node))
            case ast.Name(name):
                return self._names.named(name)
            case ast.UnaryOp(ast.Not(), x):
                return Computed(functions.negation, self.column(x))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, x):
                factor = _constant(-1 if isinstance(sign, ast.USub) else 1)
                return Computed(functions.arithmetic, factor, self.column(x), settings=("multiply",))
            case ast.BinOp(x, ast.Add(), y):
                return Computed(functions.arithmetic, *self._operands(x, y, is_ordered=False), settings=("add",))
            case ast.BinOp(x, operator, y) if type(operator) in ARITHMETIC:
                return Computed(
                    functions.arithmetic, self.column(x), self.column(y), settings=(ARITHMETIC[type(operator)],)
                )
            case ast.BoolOp(operator, values):
                name = "and" if isinstance(operator, ast.And) else "or"
                return reduce(
                    lambda *two: Computed(functions.logic, *two, settings=(name,)).choosing(), map(self.column, values)
                )
            case ast.Compare(first, operators, others):
                steps = zip(pairwise([first, *others]), operators, strict=True)
                found = (self._comparison(left, operator, right) for (left, right), operator in steps)
                return reduce(partial(Computed, functions.logic, settings=("and",)), found)
            case ast.IfExp(condition, x, y):
                return Computed(functions.chosen, *map(self.column, (condition, x, y))).choosing(1)
            case ast.Call():
                return self._call(*self._arguments(node))
            case ast.Subscript(whole, index):
                return self._item(whole, index)
            case ast.JoinedStr(parts):
                return Computed(functions.joined, _constant(""), *map(self.column, parts))
            case ast.FormattedValue(x, -1, None):
                return self.column(x)
            case ast.FormattedValue(x, -1, ast.JoinedStr([ast.Constant(specification)])):
                return Computed(functions.formatted, self.column(x), settings=(specification,))
        advice = "; write `and`, `or`, `not` and `**`" * isinstance(node, ast.BinOp | ast.UnaryOp)
        advice += "; for a name with a dot, write attribute('a.b')" * isinstance(node, ast.Attribute)
        self.fail(f"{ast.unparse(node)[:60]} cannot be used{advice}")

    def column(self, node: ast.expr) -> Column:
        if (depth := self._depth + 1) > DEEPEST:
            self.fail(f"parts may be nested {DEEPEST} deep")
        self._depth = depth
        column, self._depth = self._column(node), depth - 1
        return column


def column_of(text: Any, names: Names) -> Column:
    if not isinstance(text, str) or len(text) > LONGEST:
        raise UsageError(f"an expression must be a string of at most {LONGEST:,} characters, not {str(text)[:60]!r}")
    reading = _Reading(text, names)
    try:
        return reading.column(ast.parse(f"({text}\n)" if text.strip() else "", mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError) as error:
        advice = "; name an attribute without @" * ("@" in text) or "; compare with ==" * (
            "=" in text.replace("==", "")
        )
        reading.fail(f"there is a fault of syntax ({getattr(error, 'msg', 'too deep')}){advice}")
    except pa.ArrowException as error:
        reading.fail(str(error).splitlines()[0])
