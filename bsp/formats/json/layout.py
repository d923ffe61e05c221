"""Tell from its name and its head whether an input is JSON Lines, which only --strict and --lenient need to know."""

import json
import re

from bsp.formats.json.scalars import ANY_LAYOUT, LINES, ONE_VALUE

HEAD = 1 << 16
SEVERAL = 4  # lines; a truncated one may swallow the next, and be found out at the start of the third
DECODER = json.JSONDecoder(parse_int=str)
BETWEEN = re.compile(r"[ \t\r\n\x1e]*")


def _start_after(text: str, at: int) -> int:
    found = BETWEEN.match(text, at)
    return found.end() if found else at


def layout_of(head: bytes, is_named_lines: bool) -> int:
    """Go by the name, or else by whether the first line holds a whole value."""
    line, feed, _ = head.lstrip(b" \t\r\n\x1e").partition(b"\n")
    if is_named_lines or not feed:
        return LINES if is_named_lines else ANY_LAYOUT
    try:
        DECODER.raw_decode(line.decode("latin-1"))
    except ValueError:
        return ONE_VALUE
    except RecursionError:
        return ANY_LAYOUT
    return LINES


def spreads_values(head: bytes) -> bool:
    """Tell whether a value takes several lines, before any fault. Then no line can be judged alone."""
    text, end = head.decode("latin-1"), 0
    while True:
        at = _start_after(text, end)
        try:
            end = DECODER.raw_decode(text, at)[1]
        except json.JSONDecodeError as error:
            return sum(bool(line.strip()) for line in text[at : error.pos].split("\n")) >= SEVERAL
        except RecursionError:
            return False
        if "\n" in text[at:end]:
            return True
