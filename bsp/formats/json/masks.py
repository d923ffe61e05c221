"""Check a run of JSON 64 bytes at a time, and list only its brackets and the tokens that a job asks for.

This never words an error. If a run is faulty, or merely unusual, it is left to the token scanner.
"""

from collections.abc import Collection

import numpy as np

from bsp.formats.json.escapes import QUOTE
from bsp.formats.json.scalars import (
    FALSE,
    NULL,
    ONE_VALUE,
    TRUE,
    JsonScanner,
    escaped_bytes,
    is_backslash,
    is_control,
    is_quote,
    skip_word,
)
from bsp.formats.json.scan import AFTER_OPEN, AFTER_VALUE, ARRAY, OBJECT, TOP, UNKNOWN
from bsp.native.primitives import (
    LANES,
    byte_class,
    inline,
    is_below,
    leading_zeros,
    matches64,
    prefix_xor,
    shift_right,
    trailing_zeros,
    word_at,
    wrapping_add,
)
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct
from bsp.text.vectors import WHITE, append_marks, finder

RUN = 1 << 13  # bytes, few enough that every pass finds them and their masks in the first-level cache
LEVELS = 60  # of brackets, as the bits of one word; half of them may be open at the start
MOST_KEYS, LONGEST_KEY = 8, 60  # that the masks can pick out
EVERY_KEY = -1
TOP_BIT = -1 << 63

# Each mask is a row of `words`, with a word for each block of 64 bytes, and one to spare on either side.
# STRINGS run from each opening quote up to its closing one. TURNS are the brackets at which an object gives way to
# an array, or the reverse, and TOPS the closes that end a line's value. LETTERS need a closer look.
ROW = RUN // 64 + 8
(
    (BACKSLASHES, QUOTES, STRINGS, OPENS, CLOSES, COMMAS, COLONS, WHITES, LINE_ENDS, CONTROLS),
    (DIGITS, ZEROS, POINTS, SIGNS, SCALARS, TURNS, TOPS, OBJECTS, VALUE_ENDS, BEFORE_KEYS),
    (KEYS, ITEMS, LETTERS, WRONG, WORDS),
) = (range(first * ROW + 4, last * ROW + 4, ROW) for first, last in ((0, 10), (10, 20), (20, 25)))

is_open, is_close, is_comma, is_colon, is_white, is_line_end, is_digit, is_zero, is_point, is_minus = (
    byte_class(members, 64) for members in (b"[{", b"]}", b",", b":", WHITE, b"\r\n", b"0123456789", b"0", b".", b"-")
)
find_scalar_end = finder(byte_class(b',:[]{}"\0' + WHITE))
precedes_scalar, follows_scalar = byte_class(b",:[" + WHITE, 1), byte_class(b",]}" + WHITE, 1)


class Masks(Struct):
    wanted: Bytes  # the first byte and the length of each key to list
    wanted_count: int  # or EVERY_KEY
    lists_items: int  # whether to list the scalars in arrays
    words: Ints
    marks: Int32s  # first the brackets, and in the end all that is listed
    count: int
    kinds: int  # the open containers at the run's start, innermost last: a set bit for an object
    last: int  # the run's last comma or bracket
    final_kinds: int
    final_depth: int

    def __init__(self, keys: Collection[bytes] | None, lists_items: bool) -> None:
        """It lists these keys and some that look like them, or with None every key."""
        super().__init__(lists_items=lists_items, marks=np.empty(RUN + 2 * LANES, np.int32))
        looks = {((key + b'"')[0], len(key)) for key in keys or ()}
        is_few = keys is not None and len(looks) <= MOST_KEYS and all(len(key) <= LONGEST_KEY for key in keys)
        self.wanted = np.array(sorted(looks) if is_few else [], np.uint8).ravel()
        self.wanted_count, self.words = len(looks) if is_few else EVERY_KEY, np.zeros(WORDS, np.int64)


@inline
def _up_to(lane: int) -> int:
    return shift_right(-1, 63 - min(lane, 63))


def _classify(masks: Masks, data: Array, start: int, end: int) -> None:
    """Fill the masks of single bytes, and list the brackets."""
    words, count, in_string, carry = masks.words, 0, 0, 0
    for block in range(end - start + 63 >> 6):
        at = start + 64 * block
        backslashes, quotes, opens, closes = (
            is_backslash(data, at),
            is_quote(data, at),
            is_open(data, at),
            is_close(data, at),
        )
        commas, colons, whites = is_comma(data, at), is_colon(data, at), is_white(data, at)
        line_ends, controls, digits = is_line_end(data, at), is_control(data, at), is_digit(data, at)
        zeros, points, signs = is_zero(data, at), is_point(data, at), is_minus(data, at)
        words[COMMAS + block], words[COLONS + block], words[WHITES + block] = commas, colons, whites
        words[LINE_ENDS + block], words[CONTROLS + block], words[DIGITS + block] = line_ends, controls, digits
        words[ZEROS + block], words[POINTS + block], words[SIGNS + block] = zeros, points, signs
        escaped, carry = escaped_bytes(backslashes, carry)
        strings = prefix_xor(quotes & ~escaped) ^ in_string
        opens, closes, in_string = opens & ~strings, closes & ~strings, strings >> 63
        words[BACKSLASHES + block], words[QUOTES + block], words[STRINGS + block] = (
            backslashes,
            quotes & ~escaped,
            strings,
        )
        words[OPENS + block], words[CLOSES + block], words[TURNS + block], words[TOPS + block] = opens, closes, 0, 0
        count = append_marks(masks.marks, count, 64 * block, opens | closes)
    while count and masks.marks[count - 1] >= end - start:
        count -= 1
    masks.count = count


def _match_brackets(masks: Masks, data: Array, start: int, depth: int, has_lines: bool) -> int:
    """Follow the brackets until one is wrong, or out of our reach. Return how many were followed."""
    kinds, followed = masks.kinds, masks.count
    for index in range(masks.count):
        at = masks.marks[index]
        opens, is_object = data[start + at] >> 1 & 1, data[start + at] >> 5 & 1
        deeper = depth + 2 * opens - 1
        if is_below(LEVELS, deeper) | (kinds ^ is_object) & ~opens & 1:
            followed = index
            break
        now = kinds >> 1 ^ (kinds >> 1 ^ (kinds << 1 | is_object)) & -opens
        masks.words[TURNS + (at >> 6)] |= ((now ^ kinds) & 1) << (at & 63)
        if has_lines:
            masks.words[TOPS + (at >> 6)] |= int(deeper == 0) << (at & 63)
        kinds, depth = now, deeper
    masks.final_kinds, masks.final_depth = kinds, depth
    return followed


def _last_comma(masks: Masks, least: int, limit: int) -> int:
    for block in range(limit - 1 >> 6, max(least >> 6, 0) - 1, -1):
        commas = masks.words[COMMAS + block] & ~masks.words[STRINGS + block] & _up_to(limit - 1 - 64 * block)
        if commas:
            return max(64 * block + 63 - leading_zeros(commas), least)
    return least


def _set_scene(masks: Masks, scanner: JsonScanner, blocks: int) -> None:
    """Find what lies within objects, and fill the spare word before each mask with the scanner's state."""
    words, is_top, is_fresh = masks.words, int(scanner.inside == TOP), int(scanner.state == AFTER_OPEN)
    words[OPENS - 1], words[BEFORE_KEYS - 1] = TOP_BIT * is_fresh, TOP_BIT * (is_fresh & masks.kinds)
    words[TOPS - 1], words[VALUE_ENDS - 1] = TOP_BIT * is_top, TOP_BIT * (1 - is_fresh - is_top)
    objects = -(masks.kinds & 1)
    for block in range(blocks):
        objects = words[OBJECTS + block] = prefix_xor(words[TURNS + block]) ^ objects >> 63


# No block of the next two loops waits for another, so the compiler takes several at once.
def _leave_out_strings(words: Array, blocks: int) -> None:
    for block in range(blocks):
        outside, opens, closes = ~words[STRINGS + block], words[OPENS + block], words[CLOSES + block]
        commas, colons, whites = (
            words[COMMAS + block] & outside,
            words[COLONS + block] & outside,
            words[WHITES + block] & outside,
        )
        scalars = outside & ~(words[QUOTES + block] | opens | closes | commas | colons | whites)
        words[COMMAS + block], words[COLONS + block], words[WHITES + block] = commas, colons, whites
        words[SCALARS + block], words[BEFORE_KEYS + block] = scalars, (opens | commas) & words[OBJECTS + block]
        words[VALUE_ENDS + block] = words[QUOTES + block] & outside | scalars | closes & ~words[TOPS + block]
        words[DIGITS + block] &= outside
        words[POINTS + block] &= outside
        words[SIGNS + block] &= outside


@inline
def _moved(words: Array, at: int, by: int) -> int:
    return words[at] << by | shift_right(words[at - 1], 64 - by)


@inline
def _carried(marks: int, skipped: int) -> int:
    return shift_right(marks, 63) | is_below(wrapping_add(marks << 1, skipped), skipped)


@inline
def _after(words: Array, marks: int, skipped: int) -> int:
    """Move each mark one byte on, and then through a run of `skipped`, which must not fill a block."""
    return (
        wrapping_add(words[marks] << 1 | _carried(words[marks - 1], words[skipped - 1]), words[skipped])
        & ~words[skipped]
    )


@inline
def _odd_in_numbers(words: Array, block: int) -> int:
    """Return the bytes of scalars that a plain decimal number would not have."""
    digits, points, signs = words[DIGITS + block], words[POINTS + block], words[SIGNS + block]
    odd = words[SCALARS + block] & ~(digits | points | signs) | signs & _moved(words, SCALARS + block, 1)
    is_later = _moved(words, DIGITS + block, 2) | _moved(words, POINTS + block, 2)
    odd |= digits & _moved(words, ZEROS + block, 1) & ~is_later
    return odd | points & (_after(words, POINTS + block, DIGITS + block) | ~_moved(words, DIGITS + block, 1))


def _check_neighbours(words: Array, blocks: int) -> None:
    """Check what follows each kind of token."""
    for block in range(blocks):
        strings, quotes, opens, whites = (
            words[STRINGS + block],
            words[QUOTES + block],
            words[OPENS + block],
            WHITES + block,
        )
        values = quotes & strings | words[SCALARS + block] & ~_moved(words, SCALARS + block, 1) | opens
        wrong = words[CONTROLS + block] & strings | -int(words[whites] == -1) | -int(words[DIGITS + block] == -1)
        wrong |= (_after(words, COMMAS + block, whites) | _after(words, COLONS + block, whites)) & ~values
        wrong |= _after(words, OPENS + block, whites) & (words[COMMAS + block] | words[COLONS + block])
        wrong |= _after(words, VALUE_ENDS + block, whites) & values
        wrong |= (_moved(words, SIGNS + block, 1) | _moved(words, POINTS + block, 1)) & ~words[DIGITS + block]
        keys = _after(words, BEFORE_KEYS + block, whites) & ~words[CLOSES + block]
        # A line's value is followed by the next, but not on the same line.
        line_ends, tops = words[LINE_ENDS + block], words[TOPS + block]
        blanks = words[whites] & ~line_ends
        carry = _carried(words[TOPS + block - 1], words[whites - 1] & ~words[LINE_ENDS + block - 1])
        wrong |= (
            _after(words, TOPS + block, whites) & ~opens
            | wrapping_add(tops << 1 | carry, blanks) & ~blanks & ~line_ends
        )
        words[WRONG + block], words[KEYS + block] = wrong | keys & ~quotes, keys
        odd = _odd_in_numbers(words, block)
        words[LETTERS + block], words[ITEMS + block] = odd & ~(odd << 1), values & ~words[OBJECTS + block]


def _is_whole_scalar(scanner: JsonScanner, at: int) -> bool:
    data = scanner.events.window
    while at > scanner.position and not precedes_scalar(data, at - 1):
        at -= 1
    return skip_word(scanner, at) == find_scalar_end(data, at)


@inline
def _is_literal(data: Array, at: int) -> bool:
    word = word_at(data, at)
    is_false = word & 0xFFFFFFFFFF == FALSE
    is_spelled = is_false | (word & 0xFFFFFFFF == TRUE) | (word & 0xFFFFFFFF == NULL)
    return is_spelled & (follows_scalar(data, at + 4 + is_false) != 0)


@inline
def _wanted_keys(masks: Masks, data: Array, at: int, block: int) -> int:
    """An escape may hide any key."""
    wanted = masks.wanted_count >> 63 | -int(
        masks.words[BACKSLASHES + block] | masks.words[BACKSLASHES + block + 1] != 0
    )
    index = 2 * masks.wanted_count
    while index > 0:
        index -= 2
        wanted |= matches64(data, at + 1, masks.wanted[index]) & matches64(
            data, at + 1 + masks.wanted[index + 1], QUOTE
        )
    return wanted


def _check_tokens(masks: Masks, scanner: JsonScanner) -> bool:
    """Check the grammar up to `last`, and list the marks."""
    words, data, blocks = masks.words, scanner.events.window, (masks.last >> 6) + 1
    _set_scene(masks, scanner, blocks)
    _leave_out_strings(words, blocks)
    _check_neighbours(words, blocks)
    for row in (OPENS, CLOSES, COMMAS, COLONS, KEYS, ITEMS, LETTERS, WRONG):
        words[row + blocks - 1] &= _up_to(masks.last & 63)
    count = wrong = past_key = 0
    for block in range(blocks):
        at, keys, brackets = (
            scanner.position + 64 * block,
            words[KEYS + block],
            words[OPENS + block] | words[CLOSES + block],
        )
        others = ~(brackets | words[COMMAS + block] | words[COLONS + block])
        total = wrapping_add(keys << 1 | past_key, others)  # a key's next delimiter is its colon
        wrong |= words[WRONG + block] | total & ~others ^ words[COLONS + block]
        past_key, letters = shift_right(keys, 63) | is_below(total, others), words[LETTERS + block]
        while letters:
            letter = at + trailing_zeros(letters)
            is_plain = letter > 0 and _is_literal(data, letter) & (precedes_scalar(data, letter - 1) != 0)
            if not (is_plain or _is_whole_scalar(scanner, letter)):
                return False
            letters &= wrapping_add(letters, -1)
        listed = brackets | keys & _wanted_keys(masks, data, at, block) | words[ITEMS + block] & -masks.lists_items
        count = append_marks(masks.marks, count, at, listed)
    masks.count = count
    return not wrong


def check_run(masks: Masks, scanner: JsonScanner) -> bool:
    """If some bytes from the scanner's position are sound, list their marks and move the scanner past them."""
    data, start, tags = scanner.events.window, scanner.position, scanner.open_tags
    end = min(scanner.until, scanner.stop, start + RUN)
    is_settled = scanner.state == AFTER_VALUE or (scanner.state == AFTER_OPEN and scanner.inside != TOP)
    if end <= start or scanner.inside == UNKNOWN or not is_settled:
        return False
    reach = scanner.opens
    if scanner.due_layout == ONE_VALUE and (tags.text[0] if reach else scanner.inside) == TOP:
        if not reach:
            return False
        reach -= 1  # the token scanner must see what follows the value
    depth, kinds = min(reach, LEVELS // 2), 0
    floor = scanner.opens - depth
    outermost = tags.text[floor] if depth else scanner.inside
    for level in range(floor, scanner.opens):
        kinds = kinds << 1 | int(tags.text[level] == OBJECT)
    masks.kinds = kinds << 1 | int(scanner.inside == OBJECT)
    _classify(masks, data, start, end)
    followed = _match_brackets(masks, data, start, depth, outermost == TOP)
    bracket = masks.marks[followed - 1] if followed else -1
    masks.last = _last_comma(masks, bracket, masks.marks[followed] if followed < masks.count else end - start)
    if masks.last <= 0 or not _check_tokens(masks, scanner):
        return False
    scanner.position = start + masks.last + (masks.last == bracket)
    scanner.state = AFTER_OPEN if masks.last == bracket and data[start + bracket] & 2 else AFTER_VALUE
    scanner.opens, scanner.inside = floor + masks.final_depth, outermost
    for level in range(floor, scanner.opens):
        tags.text[level], tags.bounds[level + 1], tags.offsets[level] = scanner.inside, level + 1, 0
        scanner.inside = OBJECT if masks.final_kinds >> scanner.opens - 1 - level & 1 else ARRAY
    return True
