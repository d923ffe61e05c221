"""Find the ends of JSON's strings, numbers and literals."""

from bsp.formats.events import SECTION_END, TEXT, emit
from bsp.formats.json.escapes import BACKSLASH, QUOTE, code_unit
from bsp.formats.json.faults import (
    BAD_NUMBER,
    COMMENT,
    CONTROL,
    CUT_VALUE,
    FENCE,
    KEY_LIMIT,
    NO_VALUE,
    NOT_FINITE,
    OPEN_STRING,
    TRAILING_COMMA,
)
from bsp.formats.scanner import CUT_SHORT, Scanner, fail
from bsp.native.primitives import (
    all_but,
    byte_class,
    inline,
    is_below,
    matches,
    prefix_xor,
    trailing_zeros,
    word_at,
    wrapping_add,
)
from bsp.native.structs import Array
from bsp.text.numbers import LOWER_E, MINUS, PLUS, POINT, ZERO, is_digit, read_non_finite
from bsp.text.vectors import append_marks, finder, is_white

LONG = -4  # in place of a string's end: it is too long for a key, and is read piece by piece
MARGIN = 16  # room for the longest escape, or literal
TRUE, NULL, FALSE = (int.from_bytes(word, "little") for word in (b"true", b"null", b"false"))
EVEN_BITS = 0x5555555555555555
CONTROLS = bytes(range(32))
COMMA, SLASH, HASH, BACKTICK, BRACE = b",/#`}"
ANY_LAYOUT, ONE_VALUE, LINES = range(3)

is_quote, is_backslash, is_control = (byte_class(members, 64) for members in (b'"', b"\\", CONTROLS))
find_string_stop = finder(byte_class(b'"\\' + CONTROLS))
skip_digits = finder(byte_class(all_but(b"0123456789")))


class JsonScanner(Scanner):
    inside: int  # the bracket of the innermost container, if it is known
    mark: int  # the next string's place among the marks
    mark_count: int
    string_offset: int  # of a long string
    is_strict: int
    due_layout: int  # under --strict
    began_open: int  # whether the block starts just after an opening bracket


def refuse(scanner: JsonScanner, error: int, at: int, reached: int) -> int:
    """Fail, unless it may be the end of the window that we met."""
    if reached + MARGIN > scanner.size and not scanner.is_last:
        return CUT_SHORT
    return fail(scanner, error, at) if reached < scanner.size else fail(scanner, CUT_VALUE, scanner.size)


def stranger_at(scanner: JsonScanner, at: int) -> int:
    """Return the error that names what people often take for JSON, or 0."""
    data = scanner.events.window
    if data[at] | 32 != BRACE:
        return COMMENT if data[at] == SLASH or data[at] == HASH else FENCE if data[at] == BACKTICK else 0
    while at > scanner.position and is_white(data[at - 1]):
        at -= 1
    return TRAILING_COMMA if at > scanner.position and data[at - 1] == COMMA else 0


@inline
def escaped_bytes(backslashes: int, carry: int) -> tuple[int, int]:
    """Return the bytes of a block that a backslash escapes, and whether the next block's first is."""
    if not backslashes | carry:
        return 0, 0
    backslashes &= ~carry
    follows = backslashes << 1 | carry
    # Adding a run's start clears the run, which tells the runs that start on odd bits from the rest.
    total = wrapping_add(backslashes & ~EVEN_BITS & ~follows, backslashes)
    return (EVEN_BITS ^ total << 1) & follows, is_below(total, backslashes)


def find_string_end(data: Array, at: int) -> int:
    """Return the first control character or unescaped quote, from a place within a string that is not escaped."""
    carry = 0
    while True:
        escaped, carry = escaped_bytes(is_backslash(data, at), carry)
        hits = is_quote(data, at) & ~escaped | is_control(data, at)
        if hits:
            return at + trailing_zeros(hits)
        at += 64


def list_quotes(scanner: JsonScanner) -> None:
    """Mark, 64 bytes at a time, where each string of the block starts and where it stops."""
    data, marks = scanner.events.window, scanner.marks
    count = in_string = carry = 0
    for base in range(scanner.position, scanner.until, 64):
        escaped, carry = escaped_bytes(is_backslash(data, base), carry)
        quotes = is_quote(data, base) & ~escaped
        strings = prefix_xor(quotes) ^ in_string
        in_string = strings >> 63
        count = append_marks(marks, count, base, quotes | is_control(data, base) & strings)
    marks[count] = marks[count + 1] = scanner.size
    scanner.mark, scanner.mark_count = 0, count


def _skip_unlisted_string(scanner: JsonScanner, start: int) -> int:
    data, scanner.mark = scanner.events.window, scanner.mark_count
    at = find_string_end(data, start + 1)
    if at - start > KEY_LIMIT:
        return LONG
    if data[at] == QUOTE:
        return at + 1
    if at < scanner.size:
        return fail(scanner, CONTROL, at)
    return fail(scanner, OPEN_STRING, start) if scanner.is_last else CUT_SHORT


@inline
def skip_string(scanner: JsonScanner, start: int) -> int:
    end = scanner.marks[scanner.mark + 1]
    if scanner.events.window[end] != QUOTE:
        return _skip_unlisted_string(scanner, start)
    scanner.mark += 2
    return end + 1


def _whole_characters_end(data: Array, begin: int, limit: int) -> int:
    """Return a place near the limit that splits no character, escape or surrogate pair."""
    at = max(begin, limit - 2 * MARGIN)
    run = at
    while run > begin and data[run - 1] == BACKSLASH:
        run -= 32 if run - 32 >= begin and matches(data, run - 32, BACKSLASH) == 0xFFFFFFFF else 1
    at -= (at - run) & 1
    pause, is_plain = begin, True
    while at < limit:
        if data[at] == BACKSLASH:
            pause = pause if code_unit(data, at) >> 10 == 0xDC00 >> 10 else at
            is_plain = at < limit - MARGIN
        at += 1 + (data[at] == BACKSLASH)
    if is_plain:
        pause = max(limit, begin)
        while pause > max(limit - 3, begin) and data[pause] >> 6 == 2:
            pause -= 1
        pause = max(limit, begin) if data[pause] >> 6 == 2 and pause > begin else pause  # a stray byte is there
    return pause


def read_piece(scanner: JsonScanner) -> int:
    """Go on through a long string. Return its end, or else pause where no character or escape is split."""
    events = scanner.events
    data, limit = events.window, scanner.size - (0 if scanner.is_last else MARGIN)
    stop = find_string_end(data, scanner.position)
    if stop < limit:
        if data[stop] != QUOTE:
            return fail(scanner, CONTROL, stop)
        if scanner.wants_text:
            emit(events, SECTION_END, scanner.position, stop + 1, stop, stop)
        return stop + 1
    if scanner.is_last:
        return fail(scanner, OPEN_STRING, scanner.string_offset - events.origin)
    pause = _whole_characters_end(data, scanner.position, limit)
    if scanner.wants_text:
        emit(events, TEXT, scanner.position, pause, pause, pause)
    scanner.position = pause
    return CUT_SHORT


def _skip_non_finite(scanner: JsonScanner, start: int, error: int, reached: int) -> int:
    """Read what is neither a plain number nor a literal, or else fail with this error."""
    end = read_non_finite(scanner.events.window, start)[0]
    if end > start:
        return refuse(scanner, NOT_FINITE, start, start) if scanner.is_strict else end
    return refuse(scanner, stranger_at(scanner, start) or error, start, reached)


@inline
def skip_number(scanner: JsonScanner, start: int) -> int:
    data = scanner.events.window
    digits = start + (data[start] == MINUS)
    end = skip_digits(data, digits)
    is_good = (end > digits) & ((data[digits] != ZERO) | (end == digits + 1))
    if data[end] == POINT:
        digits, end = end + 1, skip_digits(data, end + 1)
        is_good &= end > digits
    if data[end] | 32 == LOWER_E:
        digits = end + 1 + (data[end + 1] == MINUS or data[end + 1] == PLUS)
        end = skip_digits(data, digits)
        is_good &= end > digits
    if not is_good:
        return _skip_non_finite(scanner, start, BAD_NUMBER, end)
    return end if end < scanner.size or scanner.is_last else CUT_SHORT


@inline
def skip_literal(scanner: JsonScanner, start: int) -> int:
    word = word_at(scanner.events.window, start)
    if word & 0xFFFFFFFF == TRUE or word & 0xFFFFFFFF == NULL:
        return start + 4
    return start + 5 if word & 0xFFFFFFFFFF == FALSE else _skip_non_finite(scanner, start, NO_VALUE, start)


def skip_word(scanner: JsonScanner, start: int) -> int:
    """Skip any scalar but a string."""
    first = scanner.events.window[start]
    return skip_number(scanner, start) if is_digit(first) or first == MINUS else skip_literal(scanner, start)
