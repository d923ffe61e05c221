"""UTF-8, for kernels."""

from bsp.native.primitives import inline
from bsp.native.structs import Array
from bsp.text.causes import cause

BAD_BYTES = cause("these bytes are not valid UTF-8: {found}")


@inline
def put_character(text: Array, at: int, code: int) -> int:
    """Write a code point, and return the position after it."""
    length = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    for index in range(length - 1, 0, -1):
        text[at + index], code = 0x80 | code & 0x3F, code >> 6
    text[at] = code | (0xF00 >> length & 0xF0 if length > 1 else 0)
    return at + length


@inline
def utf8_length(data: Array, at: int, end: int) -> int:
    """Return the length of the character that starts with a byte above 127, or 0 if it is invalid."""
    lead, second = data[at], data[at + 1]
    length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    least = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    most = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    is_valid = (0xC2 <= lead <= 0xF4) & (least <= second <= most) & (at + length <= end)
    return (
        length
        if is_valid & ((length < 3) | (data[at + 2] >> 6 == 2)) & ((length < 4) | (data[at + 3] >> 6 == 2))
        else 0
    )


@inline
def hex_digit(byte: int) -> int:
    return byte - 48 if 48 <= byte <= 57 else (byte | 32) - 87 if 97 <= byte | 32 <= 102 else 16
