"""Mend an internal subset whose declarations lack their `>`, or lie among stray words."""

import re
from xml.parsers import expat

PART = re.compile(
    rb"""(?P<end>\]\s*(?:>|\Z))
    | (?P<sound>\s+ | %[^\s;<>]+; | <!--.*?(?:-->|\Z) | <\?.*?(?:\?>|\Z))
    | (?P<declaration><!(?:[^<>\]"']+ | "[^"]*"? | '[^']*'?)*)>?
    | (?P<stray>[^<\]"'%]+ | %)
    | .""",
    re.DOTALL | re.VERBOSE,
)
GIVES_VALUES = re.compile(rb"""<!ENTITY|["']""")


def _is_well_formed(declaration: bytes) -> bool:
    try:
        expat.ParserCreate("iso-8859-1").Parse(b"<!DOCTYPE a [%b]><a/>" % declaration, True)
    except expat.ExpatError:
        return False
    return True


def mended(head: bytes, start: int) -> bytes | None:
    """Mend the subset that begins at `start`. What gives an entity or a default is never dropped.

    Return None if that cannot be done, and raise EOFError if the head ends too soon to tell.
    """
    kept = [head[:start]]
    for part in PART.finditer(head, start):
        if part.end() == len(head):
            break
        if part["end"]:
            return b"".join(kept) + head[part.start() :]
        if part["declaration"]:
            closed = part["declaration"] + b">"
            kept += [closed] * bool(GIVES_VALUES.search(closed) or _is_well_formed(closed))
        elif part["sound"]:
            kept.append(part[0])
        elif not part["stray"]:
            return None
    raise EOFError
