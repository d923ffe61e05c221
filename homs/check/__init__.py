"""Test the laws on which a parallel answer rests. It is a test and not a proof."""

import copy
import random
from collections.abc import Iterator
from itertools import product
from typing import Any

from homs.agreement import agree
from homs.algebra import Downward, Homomorphism
from homs.check.samples import Sampler


class LawError(ValueError):
    """A law fails, so the answer could depend on where the input is cut."""


NOT_A_UNIT = "unit is not a unit of merge"
#: Each law is two expressions that must agree. x, y and z are forests, t is a tree, and a and b are labels.
LAWS = (
    (NOT_A_UNIT, "merge(unit, x)", "x"),
    (NOT_A_UNIT, "merge(x, unit)", "x"),
    ("merge is not associative", "merge(merge(x, y), z)", "merge(x, merge(y, z))"),
)
CONTEXT_LAWS = (
    *(
        (
            "lift and apply do not give the node's value",
            f"apply(lift(a, {left}, {right}), t)",
            f"node(a, merge(merge({left}, t), {right}))",
        )
        for left, right in product(("unit", "x"), ("unit", "y"))
    ),
    *(
        (
            "compose does not join two contexts",
            f"apply(compose({outer}, {inner}), t)",
            f"apply({outer}, apply({inner}, t))",
        )
        for outer, inner in [
            ("lift(a, unit, unit)", "lift(b, unit, unit)"),
            ("lift(a, x, unit)", "lift(b, unit, y)"),
            ("lift(a, unit, z)", "compose(lift(b, x, y), lift(c, y, unit))"),
        ]
    ),
)
DOWNWARD_LAWS = (("step is not associative", "step(step(a, b), c)", "step(a, step(b, c))"),)


def _cases(subject: Homomorphism | Downward, rounds: int) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    """Yield values, and the trees that they came from. Small ones come first, so a counterexample is small."""
    sampler = Sampler(subject, random.Random(0))
    for round in range(rounds):
        try:
            yield sampler.case(size=1 + 6 * round // rounds, turn=round)
        except Exception:
            continue  # the function is not meant for such a tree


def check(subject: Homomorphism | Downward, /, *, rounds: int = 600) -> int:
    """Test the laws on the values of small random trees, and return how many instances held.

    Raise LawError, with a counterexample, at the first that fails.
    """
    if isinstance(subject, Downward):
        functions, laws = {"step": subject.step}, list(DOWNWARD_LAWS)
    else:
        functions = {"merge": subject.merge, "node": subject.node, **(vars(subject.context) if subject.context else {})}
        laws = [*LAWS, *(CONTEXT_LAWS if subject.context else ())]
    compiled, held = [compile(f"{left}, {right}", "<law>", "eval") for _, left, right in laws], 0
    for values, origins in _cases(subject, rounds):
        before = copy.deepcopy(values)
        for (failure, left, right), code in zip(laws, compiled, strict=True):
            try:
                one, other = eval(code, functions, values)
            except Exception as error:
                if failure != NOT_A_UNIT:
                    continue
                one, other = error, values["x"]  # the fold merges every first child with the unit
            if not agree(one, other):
                given = [
                    f"  {name} = {before[name]!r}{origins.get(name, '')}"
                    for name in sorted(before.keys() & set(code.co_names))
                ]
                raise LawError(
                    "\n".join([f"{failure}:", f"  {left} = {one!r}", f"  {right} = {other!r}", "where", *given])
                )
            held += 1
        if not agree(before, values):
            raise LawError("a function changes its arguments; it must return a new value instead")
    return held
