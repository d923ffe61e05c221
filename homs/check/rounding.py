"""Tell whether rounding explains why the two sides of a law differ.

Where operands cancel, an honest result has no correct digits, and no tolerance relative to it
will do. A fixed tolerance would pass anything on small values. So ask the law itself.
"""

import contextlib
import copy
import math
from collections.abc import Callable
from random import Random
from typing import Any

from homs.agreement import TOLERANCE, agree, paired

#: Gives both sides of a law from the values that it names.
Sides = Callable[[dict[str, Any]], tuple[Any, Any]]
NUDGES = 4


def _changed(value: Any, change: Callable[[Any], Any], kinds: tuple[type, ...]) -> Any:
    """Copy a value, changing each finite number of the given kinds."""
    if isinstance(value, kinds) and not isinstance(value, bool):
        return change(value) if abs(value) < math.inf else value  # type: ignore[arg-type]
    if isinstance(value, tuple | list):
        parts = [_changed(part, change, kinds) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    value = copy.copy(value)
    if hasattr(value, "flat") and value.ndim:
        value.flat = _changed(value.ravel().tolist(), change, kinds)
    elif isinstance(members := value if isinstance(value, dict) else getattr(value, "__dict__", None), dict):
        for key in members:
            members[key] = _changed(members[key], change, kinds)
    return value


def _holds_in_fractions(sides: Sides, values: dict[str, Any], kinds: tuple[type, ...]) -> bool:
    from fractions import Fraction  # slow to import, and seldom needed

    return agree(*sides(_changed(values, Fraction, kinds)))


def _is_within_a_nudge(sides: Sides, values: dict[str, Any], kinds: tuple[type, ...]) -> bool:
    """Tell whether each part is off by less than it moves when the operands change by TOLERANCE."""
    one, other = sides(values)

    def moves(seed: int, size: float) -> list[float]:
        random = Random(seed)
        nudged = sides(_changed(values, lambda x: x * (1 + size * random.uniform(-1, 1)), kinds))[0]
        return [abs(x - y) if isinstance(x, int | float) else 0 for x, y in paired(one, nudged)]

    def smooth_moves(seed: int) -> list[float]:
        """A jump, as when a tie is broken, does not shrink with the nudge, and excuses nothing."""
        both = zip(moves(seed, TOLERANCE), moves(seed, TOLERANCE / 100), strict=True)
        return [move if 10 * lesser < move else 0 for move, lesser in both]

    slacks = map(max, *map(smooth_moves, range(NUDGES)))
    return all(agree(x, y, slack) for (x, y), slack in zip(paired(one, other), slacks, strict=True))


def is_rounding(sides: Sides, values: dict[str, Any]) -> bool:
    """An integer may be a quantity or an index, so try with integers and without."""
    for test in (_holds_in_fractions, _is_within_a_nudge):
        for kinds in ((float,), (float, int)):
            with contextlib.suppress(Exception):  # the functions may not take such numbers
                if test(sides, values, kinds):
                    return True
    return False
