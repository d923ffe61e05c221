"""What can be wrong with JSON."""

from bsp.text.causes import cause

KEY_LIMIT = 1 << 20


def _of_line(message: str) -> int:
    return cause(f"{message} (in JSON Lines, --lenient skips the line)")


NO_VALUE = _of_line("expected a JSON value, found {found}")
BAD_NUMBER = _of_line("{word} is not a JSON number")
CONTROL = _of_line("a string cannot hold {found}; escape it, or is a quote missing?")
BAD_ESCAPE = _of_line("expected one of JSON's escapes, found {found}; write a backslash as \\\\")
OPEN_STRING = _of_line("this string is never closed; is the input truncated?")
CUT_VALUE = _of_line("the input ends inside a value; is it truncated?")
UNCLOSED = _of_line("the input ends with {depth} of its nodes still open; is it truncated?")
IN_ARRAY = _of_line("an array is open here, so expected a value without a key, or ']'")
IN_OBJECT = _of_line("an object is open here, so expected a key in double quotes and its ':', or '}}'")
LONG_KEY = _of_line(f"this key is longer than the limit of {KEY_LIMIT >> 20} MiB")
KEY_OUTSIDE = _of_line("this key lies outside every object")
COMMA_OUTSIDE = _of_line("this ',' lies outside every array and object")
EXTRA_CLOSE = _of_line("this bracket closes nothing")
NO_COMMA = _of_line("expected ',' or a closing bracket, found {found}")
RUN_TOGETHER = _of_line("{found} follows a whole value, with nothing to part them")
COMMENT = _of_line("found a comment, {found}, which JSON does not allow; remove it")
TRAILING_COMMA = _of_line("a trailing comma comes before this bracket, which JSON does not allow; remove it")
FENCE = _of_line("found a Markdown fence, which is no part of JSON; remove it")

BAD_BYTES = cause("these bytes are not valid UTF-8: {found}; in a string, --lenient reads each as U+FFFD")

NOT_FINITE = cause("{word} is no number in RFC 8259, so --strict refuses it")
SEPARATOR = cause("a record separator is no part of RFC 8259 or JSON Lines, so --strict refuses it")
SAME_LINE = cause("{found} follows a whole value; with --strict each value needs its own line")
SECOND_VALUE = cause("{found} follows a value of several lines; with --strict that must be the only one")
BROKEN_LINE = cause("this line ends inside a value; with --strict each line of JSON Lines holds a whole one")
