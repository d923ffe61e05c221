"""Sizes as people write them."""

import re
from numbers import Integral
from typing import Any

from bsp.errors import UsageError

SIZE = re.compile(r"\s*([0-9]+(?:\.[0-9]+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def size_of(given: Any, what: str = "a sample") -> int | None:
    if isinstance(given, str) and (found := SIZE.fullmatch(given)):
        given = (
            round(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index((found[2] or " ").lower())) or given
        )
    if given is not None and not (isinstance(given, Integral) and int(given) > 0):
        raise UsageError(f"{what} is a number of bytes above 0, such as 50MB, not {given!r}")
    return None if given is None else int(given)
