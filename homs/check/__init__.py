"""Test the laws on which a parallel answer rests. It is a test and not a proof."""

import copy
import random
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

from homs.agreement import agree
from homs.algebra import Downward, Homomorphism
from homs.check.rounding import is_rounding
from homs.check.samples import Sampler


class LawError(ValueError):
    """A law fails, so the answer could depend on where the input is cut."""


class Untested(LawError):
    """The functions raised on every sample, so nothing is known of a law."""


ROUNDS = 600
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


class Trial:
    """One subject's laws, and how they have fared."""

    def __init__(self, subject: Homomorphism | Downward) -> None:
        if isinstance(subject, Downward):
            self._functions, laws = {"step": subject.step}, list(DOWNWARD_LAWS)
        else:
            context = vars(subject.context) if subject.context else {}
            self._functions = {"merge": subject.merge, "node": subject.node, **context}
            laws = [*LAWS, *(CONTEXT_LAWS if context else ())]
        self._laws = [(*law, compile(f"{law[1]}, {law[2]}", "<law>", "eval")) for law in laws]
        self._subject, self.held = subject, 0
        self.untested = {failure: f"{left} = {right}" for failure, left, right in reversed(laws)}
        self._raised: Exception | None = None

    def run(self, rounds: int, labels: Sequence[tuple[Any, str]] = ()) -> None:
        """Small trees come first, so a counterexample is small."""
        sampler = Sampler(self._subject, random.Random(0), labels)
        for round in range(rounds):
            try:
                values, origins = sampler.case(size=1 + 6 * round // rounds, turn=round)
            except Exception as error:  # the function is not meant for such a tree
                self._raised = error
            else:
                self._try(values, origins)

    def _try(self, values: dict[str, Any], origins: dict[str, str]) -> None:
        before = copy.deepcopy(values)
        for failure, left, right, code in self._laws:
            sides = partial(eval, code, self._functions)
            try:
                one, other = sides(values)
            except Exception as error:
                if failure != NOT_A_UNIT:
                    self._raised = error
                    continue
                one, other = error, values["x"]  # the fold merges every first child with the unit
            if not agree(one, other):
                named = {name: before[name] for name in sorted(before.keys() & set(code.co_names))}
                if isinstance(one, Exception) or not is_rounding(sides, named):
                    given = [f"  {name} = {value!r}{origins.get(name, '')}" for name, value in named.items()]
                    raise LawError(
                        "\n".join([f"{failure}:", f"  {left} = {one!r}", f"  {right} = {other!r}", "where", *given])
                    )
            self.held += 1
            self.untested.pop(failure, None)
        if not agree(before, values):
            raise LawError("a function changes its arguments; it must return a new value instead")

    def require_tested(self) -> None:
        if self.untested:
            what = f"{self.untested.popitem()[1]} was not tested" if self.held else "nothing was tested"
            raise Untested(f"{what}, because the functions raised on every sample tree: {self._raised!r}")


def check(subject: Homomorphism | Downward, /, *, rounds: int = ROUNDS) -> int:
    """Test the laws on the values of small random trees, and return how many instances held.

    Raise LawError, with a counterexample, at the first that fails; or if one could not be tested.
    """
    trial = Trial(subject)
    trial.run(rounds)
    trial.require_tested()
    return trial.held
