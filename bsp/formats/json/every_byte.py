"""What --strict and --lenient look for in all the bytes of a block, once the scanner has passed them."""

from bsp.formats.json.escapes import find_invalid, first_flaw, flaw_at
from bsp.formats.json.faults import BROKEN_LINE
from bsp.formats.json.scalars import LINES, JsonScanner
from bsp.formats.json.scan import AFTER_OPEN, IN_STRING, TOP, skip_white
from bsp.formats.scanner import FAILED, fail
from bsp.native.primitives import byte_class, trailing_zeros
from bsp.text.lists import IntList, append
from bsp.text.vectors import is_white

NEVER_VALID = 0xFF

is_line_feed = byte_class(b"\n", 64)
wants_more, goes_on = byte_class(b"[{,:", 1), byte_class(b"]},:", 1)


def _first_break_in_value(scanner: JsonScanner, end: int) -> int:
    """Within an array or an object, white space always touches a comma, a colon or the inner side of a bracket."""
    data, start, after = scanner.events.window, scanner.events.start, 0
    for base in range(start, end, 64):
        feeds = is_line_feed(data, base)
        while feeds:
            before = at = base + trailing_zeros(feeds)
            feeds &= ~(1 << at - base)
            if after <= at < end:
                while before > start and is_white(data[before - 1]):
                    before -= 1
                after = skip_white(data, at)
                if (wants_more(data, before - 1) if before > start else scanner.began_open) or goes_on(data, after):
                    return at
    return end


def check_strictly(scanner: JsonScanner, status: int) -> int:
    """Return the status. A fault that comes before the scanner's own takes its place."""
    events, end = scanner.events, scanner.position
    if status == FAILED:
        end = scanner.size if scanner.state == IN_STRING and scanner.error_at < end else max(scanner.error_at, end)
    flaw = first_flaw(events.window, events.start, end)
    at = _first_break_in_value(scanner, flaw) if scanner.due_layout == LINES else flaw
    scanner.began_open = scanner.state == AFTER_OPEN and scanner.inside != TOP
    if at == end:
        return status
    fail(scanner, BROKEN_LINE if at < flaw else flaw_at(events.window, at), at)
    while events.count and events.end[events.count - 1] > at:
        events.count -= 1
    return FAILED


def list_invalid_bytes(scanner: JsonScanner, places: IntList) -> int:
    """Each is overwritten with a byte that any decoder replaces by itself."""
    data, places.size = scanner.events.window, 0
    at = find_invalid(data, scanner.events.start, scanner.position)
    while at < scanner.position:
        append(places, scanner.events.origin + at)
        data[at] = NEVER_VALID
        at = find_invalid(data, at + 1, scanner.position)
    return 0
