"""Tell whether two values are the same, but for floating-point rounding."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

TOLERANCE = 1e-9


def paired(x: Any, y: Any) -> Iterator[tuple[Any, Any]]:
    """Take two values apart, as far as they have the same form."""
    if isinstance(x, Real) and isinstance(y, Real):
        yield x, y
    elif hasattr(x, "tolist") and hasattr(y, "tolist"):
        yield from paired(x.tolist(), y.tolist())
    elif isinstance(x, tuple | list) and isinstance(y, tuple | list) and len(x) == len(y):
        for one, other in zip(x, y, strict=True):
            yield from paired(one, other)
    elif isinstance(x, dict) and isinstance(y, dict) and x.keys() == y.keys():
        yield from paired(list(x.values()), [y[key] for key in x])
    elif type(x) is type(y) and type(x).__eq__ is object.__eq__ and hasattr(x, "__dict__"):
        yield from paired(vars(x), vars(y))
    else:
        yield x, y


def _is_close(x: Any, y: Any, absolute: float) -> bool:
    if isinstance(x, Real) and isinstance(y, Real):
        is_rounded = isinstance(x, float) or isinstance(y, float)
        return x == y or (x != x and y != y) or (is_rounded and math.isclose(x, y, rel_tol=TOLERANCE, abs_tol=absolute))
    is_misshapen = isinstance(x, tuple | list | dict) and isinstance(y, tuple | list | dict)
    return not is_misshapen and bool(x == y)


def agree(x: Any, y: Any, absolute: float = 0) -> bool:
    """Floats may differ by a relative TOLERANCE, or by `absolute`. Other numbers must be equal."""
    return all(_is_close(one, other, absolute) for one, other in paired(x, y))
