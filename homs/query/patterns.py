"""Spell the regular expressions of JSONPath and XPath as RE2 does."""

import re
from functools import cache
from itertools import accumulate

from homs.query.form import QueryError

_ESCAPE = r"\\[-()*+.?\[\\\]^nrt{|}]"
_CATEGORY = r"\\[pP]\{(?:L[lmotu]?|M[cen]?|N[dlo]?|P[c-fios]?|Z[lps]?|S[ckmo]?|C[cfno]?)\}"
_MEMBER = rf"(?:[^-\[\\\]]|{_ESCAPE})"
_CLASS = rf"\[\^?+(?:-|{_MEMBER}(?:-{_MEMBER})?|{_CATEGORY})(?:{_MEMBER}(?:-{_MEMBER})?|{_CATEGORY})*-?\]"
_PIECE = rf"([^(*+?\[\\\]{{|}}]|{_ESCAPE}|{_CATEGORY}|{_CLASS})([*+?]|\{{[0-9]+(?:,[0-9]*)?\}})?|([(|])"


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


def as_rewrite(replacement: str) -> str:
    """XPath writes a group as `$1`, and escapes `$` and the backslash."""

    def respelled(found: re.Match[str]) -> str:
        if len(found[0]) == 1:
            raise QueryError(
                f"in the replacement {replacement!r}, write a group as $1, and \\$ or \\\\ for those signs"
            )
        return "$" if found[0] == "\\$" else "\\" + found[0][1]

    return re.sub(r"\\[\\$]?|\$[0-9]?", respelled, replacement)
