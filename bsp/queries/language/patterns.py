"""Spell the regular expressions of JSONPath and XPath as RE2 does."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from bsp.queries.language.form import QueryError

_ESCAPE = r"\\[-()*+.?\[\\\]^nrt{|}]"
_CATEGORY = r"\\[pP]\{(?:L[lmotu]?|M[cen]?|N[dlo]?|P[c-fios]?|Z[lps]?|S[ckmo]?|C[cfno]?)\}"
_MEMBER = rf"(?:[^-\[\\\]]|{_ESCAPE})"
_CLASS = rf"\[\^?+(?:-|{_MEMBER}(?:-{_MEMBER})?|{_CATEGORY})(?:{_MEMBER}(?:-{_MEMBER})?|{_CATEGORY})*-?\]"
_PIECE = rf"([^(*+?\[\\\]{{|}}]|{_ESCAPE}|{_CATEGORY}|{_CLASS})([*+?]|\{{[0-9]+(?:,[0-9]*)?\}})?|([(|])"
_OPENING_OR_LITERAL = r"(?s)(\((?!\?)|\(\?P?<\w+>)|\\Q.*?(?:\\E|\Z)|\\.|\[\^?+\]?+(?>\[:\^?\w+:\]|\\.|[^\]])*+\]"


@cache
def _piece() -> re.Pattern[str]:
    return re.compile(_PIECE)


def from_i_regexp(pattern: str) -> str | None:
    """Return None for what RFC 9485 does not allow. `^` and `$` are anchors, as in the compliance suite."""
    pieces = _piece().findall(pattern)
    depths = [0, *accumulate((other == "(") - (atom == ")") for atom, _, other in pieces)]
    if "".join(map("".join, pieces)) != pattern or min(depths) < 0 or depths[-1]:
        return None
    return "".join((r"[^\n\r]" if atom == "." else atom) + repeat + other for atom, repeat, other in pieces)


def with_flags(pattern: str, flags: str = "") -> str:
    if set(flags) - set("ims"):
        raise QueryError(f"a pattern's flags are i, m and s, not {flags!r}")
    return f"(?{flags}){pattern}" if flags else pattern


def _group_openings(pattern: str) -> list[tuple[int, int]]:
    return [found.span(1) for found in re.finditer(_OPENING_OR_LITERAL, pattern) if found[1]]


def _parts_of(replacement: str, groups: int) -> Iterator[str | int]:
    """Yield text as RE2 spells it, and the numbers of groups."""
    for part in re.findall(r"\\[\\$]?|\$[0-9]*|[^\\$]+", replacement):
        if part in ("\\", "$"):
            raise QueryError(
                f"in the replacement {replacement!r}, write a group as $1, and \\$ or \\\\ for those signs"
            )
        if part[0] != "$":
            yield "$" if part == "\\$" else part
            continue
        # A number takes as many digits as still name a group. One digit that names none stands for nothing.
        end = 2
        while end < len(part) and int(part[1 : end + 1]) <= max(groups, 9):
            end += 1
        if (number := int(part[1:end])) <= groups:
            yield number
        yield part[end:]


def as_rewrites(pattern: str, replacement: str) -> list[tuple[str, str]]:
    """Return patterns with the same matches, and their rewrites, which end to end make the replacement.

    RE2 can name only nine groups, so each pattern captures no more than its own rewrite needs.
    """
    openings = _group_openings(pattern)
    runs: list[list[str | int]] = [[]]
    for part in _parts_of(replacement, len(openings)):
        if len(_groups_among([*runs[-1], part])) > 9:
            runs.append([])
        runs[-1].append(part)
    return [_rewrite(pattern, openings, run) for run in runs]


def _groups_among(parts: list[str | int]) -> list[int]:
    return sorted({part for part in parts if isinstance(part, int) and part})


def _rewrite(pattern: str, openings: list[tuple[int, int]], parts: list[str | int]) -> tuple[str, str]:
    kept = [0, *_groups_among(parts)]
    for number, (begin, end) in reversed(list(enumerate(openings, 1))):
        if number not in kept:
            pattern = f"{pattern[:begin]}(?:{pattern[end:]}"
    return pattern, "".join(part if isinstance(part, str) else f"\\{kept.index(part)}" for part in parts)
