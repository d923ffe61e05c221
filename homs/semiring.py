"""Dynamic programmes over a semiring, whose contexts are matrices and need no deriving."""

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from itertools import product
from math import exp, inf, log1p
from types import FunctionType
from typing import Any, NamedTuple

from homs.algebra import Context, Homomorphism, Node, own_value
from homs.extremes import adding, built, greater, lesser


class Semiring(NamedTuple):
    """`plus` chooses among alternatives, and `times` joins the parts of one."""

    plus: Callable[[Any, Any], Any]
    times: Callable[[Any, Any], Any]
    zero: Any
    one: Any


def _log_of_sum(x: float, y: float) -> float:
    if x != x or y != y:
        return x + y
    gap = abs(x - y)  # which is NaN for two zeros
    return max(x, y) + (log1p(exp(-gap)) if gap < 700 else 0)


MAX_PLUS = Semiring(greater, adding(-inf), -inf, 0)
MIN_PLUS = Semiring(lesser, adding(inf), inf, 0)
SUM_PRODUCT = Semiring(operator.add, operator.mul, 0, 1)
#: SUM_PRODUCT on natural logarithms, for products that are too small for a float.
LOG_SUM = Semiring(_log_of_sum, operator.add, -inf, 0)

Vector = list[str]


class _Writer:
    """Writes one function as straight-line code over tuples, which compiles to registers."""

    def __init__(self, table: dict[tuple[int, int], int], moves: list[tuple[int, int, str]], count: int) -> None:
        self._table, self._moves, self._states, self._lines = table, moves, range(count), list[str]()

    def let(self, expression: str) -> str:
        self._lines.append(f"    v{len(self._lines)} = {expression}\n")
        return f"v{len(self._lines) - 1}"

    def dot(self, pairs: Iterable[tuple[str, str]]) -> str:
        terms = [
            y if x == "one" else x if y == "one" else self.let(f"times({x}, {y})")
            for x, y in pairs
            if "zero" not in (x, y)
        ]
        return reduce(lambda x, y: self.let(f"plus({x}, {y})"), terms) if terms else "zero"

    def vector(self, name: str) -> Vector:
        return [f"{name}[{state}]" for state in self._states]

    def only(self, state: int) -> Vector:
        return ["one" if other == state else "zero" for other in self._states]

    def merge(self, x: Vector, y: Vector) -> Vector:
        return [self.dot((x[i], y[j]) for (i, j), to in self._table.items() if to == state) for state in self._states]

    def node(self, x: Vector) -> Vector:
        moves = [(below, to, weight if weight == "one" else self.let(weight)) for below, to, weight in self._moves]
        return [self.dot((x[below], weight) for below, to, weight in moves if to == state) for state in self._states]

    def apply(self, matrix: str, x: Vector) -> Vector:
        """A matrix is a tuple of columns: what each state of the hole becomes."""
        return [self.dot((f"{matrix}[{hole}][{state}]", x[hole]) for hole in self._states) for state in self._states]

    def define(self, signature: str, result: Sequence[Any], scope: dict[str, Any]) -> Any:
        def spelled(value: Any) -> str:
            return value if isinstance(value, str) else f"({', '.join(map(spelled, value))},)"

        exec(f"def {signature}:\n{''.join(self._lines)}    return {spelled(result)}", scope)
        self._lines = []
        code = scope.pop(signature.partition("(")[0]).__code__
        return built(
            lambda plus, times: FunctionType(code, scope | {"plus": plus, "times": times}),
            scope["plus"],
            scope["times"],
        )


def _sibling_table(
    states: Sequence[Hashable], siblings: Callable[[Any, Any], Any]
) -> tuple[dict[tuple[int, int], int], int]:
    """Return the allowed pairs and the unit state, having checked the laws on every triple."""

    def join(x: Any, y: Any) -> Any:
        return None if x is None or y is None else siblings(x, y)

    for x, y in product(states, repeat=2):
        if join(x, y) not in (None, *states):
            raise ValueError(f"siblings({x!r}, {y!r}) is {join(x, y)!r}, which is not a state")
    for x, y, z in product(states, repeat=3):
        if (left := join(join(x, y), z)) != (right := join(x, join(y, z))):
            raise ValueError(f"siblings is not associative: {x!r}, {y!r} and {z!r} give {left!r} or {right!r}")
    units = [index for index, unit in enumerate(states) if all(join(unit, x) == x == join(x, unit) for x in states)]
    if not units:
        raise ValueError("siblings has no unit: a state for no children, which leaves every other state as it is")
    pairs = product(enumerate(states), repeat=2)
    return {(i, j): states.index(join(x, y)) for (i, x), (j, y) in pairs if join(x, y) is not None}, units[0]


def programme(
    semiring: Semiring,
    *,
    states: Sequence[Hashable],
    siblings: Callable[[Any, Any], Any],
    moves: Iterable[tuple[Any, ...]],
    accept: Sequence[Hashable] | None = None,
    label: Callable[[Node], Any] = own_value,
    exact: bool = False,
) -> Homomorphism:
    """Build the homomorphism that weighs every way to give each node a state.

    `siblings(x, y)` is the state of two adjacent forests, or None if they may not meet. A move
    `(below, state, weight)` lets a node take `state` when its children together have `below`. The
    weight is a number or a function of the label, and may be left out. The answer is over the
    ways in which the roots together have a state in `accept`, which is all of them by default.
    """
    states, scope, compiled = list(states), {"__name__": __name__, **semiring._asdict()}, []
    if len(set(states)) < len(states) or None in states:
        raise ValueError("the states must differ, and none may be None")

    def index(state: Hashable) -> int:
        if state not in states:
            raise ValueError(f"{state!r} is not one of the states, {states}")
        return states.index(state)

    table, unit = _sibling_table(states, siblings)
    for number, (below, state, *weight) in enumerate(moves):
        scope[f"w{number}"] = weight[0] if weight else None
        compiled.append(
            (index(below), index(state), "one" if not weight else f"w{number}" + "(a)" * callable(weight[0]))
        )
    code, holes = _Writer(table, compiled, len(states)), range(len(states))
    x, y, before, after = map(code.vector, ("x", "y", "before", "after"))
    lift = code.define(
        "lift(a, before, after)",
        [code.node(code.merge(code.merge(before, code.only(hole)), after)) for hole in holes],
        scope,
    )
    compose = code.define(
        "compose(outer, inner)", [code.apply("outer", code.vector(f"inner[{hole}]")) for hole in holes], scope
    )
    return Homomorphism(
        label=label,
        leaf=code.define("leaf(a)", code.node(code.only(unit)), scope),
        node=code.define("node(a, x)", code.node(x), scope),
        merge=code.define("merge(x, y)", code.merge(x, y), scope),
        unit=tuple(semiring.one if state == unit else semiring.zero for state in holes),
        finish=code.define(
            "finish(x)",
            code.dot((x[index(state)], "one") for state in dict.fromkeys(states if accept is None else accept)),
            scope,
        ),
        context=Context(lift, compose, code.define("apply(context, x)", code.apply("context", x), scope)),
        exact=exact,
    )
