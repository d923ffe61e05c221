"""Boil one of numba's long reports down to a line that points at the user's code."""

import linecache
import os
import re
import sysconfig
from collections.abc import Mapping
from typing import Any

from bsp.native.fingerprint import python_function
from bsp.native.shipped import PACKAGES, ROOT

PLACE = re.compile(r'File "([^"]+)", line (\d+)|During: .* at (.+) \((\d+)\)')
OURS = re.compile("a function returns|values must")
NOISE = re.compile(
    r"Failed in nopython|No implementation of|There are \d+ cand|- Of which|Overload|With argument|Rejected as"
)
LONGEST = 200


def _is_users(path: str) -> bool:
    import numba

    homes = [*(ROOT / package for package in PACKAGES), os.path.dirname(numba.__file__), sysconfig.get_path("stdlib")]
    is_elsewhere = not os.path.abspath(path).startswith(tuple(f"{home}{os.sep}" for home in homes))
    return is_elsewhere and bool(linecache.getline(path, 1))


def _cause(lines: list[str]) -> str:
    if ours := next((line for line in lines if OURS.match(line)), None):
        return ours
    cause = next((line for line in lines if not NOISE.match(line) and not PLACE.match(line)), "it failed")
    if found := re.match(r"Untyped global name '(\w+)'.*<class '([\w.]+)'>", cause):
        return f"it cannot read {found[1]}, which is a {found[2]}"
    return f"it has no {cause.removeprefix('>>> ')}" if cause.startswith(">>>") else cause


def why_not(error: Exception, functions: Mapping[str, Any]) -> str:
    """`functions` are the user's, by the names that our kernels call them."""
    report = re.sub(r"\x1b\[\d*m", "", str(error)) or repr(error)
    lines = [line.strip().removeprefix("TypingError: ") for line in report.splitlines() if line.strip()]
    places = [(found[1] or found[3], int(found[2] or found[4])) for found in PLACE.finditer(report)]
    if hasattr(location := getattr(error, "loc", None), "filename"):
        places.append((location.filename, location.line or 0))  # type: ignore[union-attr]
    called = [name for path, line in places for name in re.findall(r"(\w+)\(", linecache.getline(path, line))]
    codes = (function.__code__ for name in (*called, *functions) if (function := python_function(functions.get(name))))
    places += [(code.co_filename, code.co_firstlineno) for code in codes]
    cause = _cause(lines)[:LONGEST]
    for path, line in (place for place in places if _is_users(place[0])):
        return f"{os.path.basename(path)}:{line}: {cause}, in `{linecache.getline(path, line).strip()[:LONGEST]}`"
    return cause
