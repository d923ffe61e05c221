"""Tell whether two values are the same, but for floating-point rounding."""

import math
from numbers import Real
from typing import Any

TOLERANCE = 1e-9


def agree(x: Any, y: Any, absolute: float = TOLERANCE) -> bool:
    """Floats may differ by a relative TOLERANCE, or by `absolute`. Other numbers must be equal."""
    if isinstance(x, Real) and isinstance(y, Real):
        is_rounded = isinstance(x, float) or isinstance(y, float)
        return x == y or (x != x and y != y) or (is_rounded and math.isclose(x, y, rel_tol=TOLERANCE, abs_tol=absolute))
    if hasattr(x, "tolist") and hasattr(y, "tolist"):
        return agree(x.tolist(), y.tolist(), absolute)
    if isinstance(x, tuple | list) and isinstance(y, tuple | list):
        return len(x) == len(y) and all(agree(one, other, absolute) for one, other in zip(x, y, strict=True))
    if isinstance(x, dict) and isinstance(y, dict):
        return x.keys() == y.keys() and all(agree(x[key], y[key], absolute) for key in x)
    if type(x) is type(y) and type(x).__eq__ is object.__eq__ and hasattr(x, "__dict__"):
        return agree(vars(x), vars(y), absolute)
    return bool(x == y)
