"""An answer as it is printed."""

import math
from collections.abc import Iterator
from typing import Any

ON_ONE_LINE = {code: repr(chr(code))[1:-1] for code in range(32)}


def is_whole(number: float) -> bool:
    """Past 64 bits, most of a float's digits would be invented."""
    return number.is_integer() and abs(number) < 2.0**63


def _flattened(answer: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
    for name, part in answer.items():
        inner = _flattened(part) if isinstance(part, dict) else [("", part)]
        for key, value in inner:
            yield f"{name}{'.' * isinstance(part, dict)}{key}".translate(ON_ONE_LINE), value


def spell(answer: Any) -> str:
    """Whole numbers have no point."""
    if isinstance(answer, bool):
        return str(answer).lower()
    if isinstance(answer, float) and (is_whole(answer) or math.isnan(answer)):
        return "NaN" if math.isnan(answer) else str(int(answer))
    if isinstance(answer, tuple):
        return f"({', '.join(map(spell, answer))})"
    if isinstance(answer, dict):
        return "\n".join(f"{name}\t{spell(part)}" for name, part in _flattened(answer))
    if hasattr(answer, "tolist"):
        answer = answer.tolist()
        return f"[{', '.join(map(spell, answer))}]" if isinstance(answer, list) else spell(answer)
    return str(answer)


EXACT_LIMIT = 2**53


def plain_number(value: float) -> int | float:
    """Return a whole number as an int, where float64 is sure of its digits."""
    return int(value) if abs(value) <= EXACT_LIMIT and value.is_integer() else value
