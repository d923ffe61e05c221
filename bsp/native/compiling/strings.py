"""Make numba's own strings from bytes, so that a user's function can treat them as it would any other."""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.cpython import unicode
from numba.extending import intrinsic

from bsp.native.compiling.struct_types import pointer_into

LATIN, UTF8_COPY = 1, -1


@intrinsic
def _ascii_view(typing_context: Any, data: Any, begin: Any, length: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        string = cgutils.create_struct_proxy(types.unicode_type)(context, builder)  # zeroed: it owns nothing
        string.data, string.length = pointer_into(context, builder, args[0], args[1], 0), args[2]
        string.kind = string.is_ascii = ir.IntType(32)(1)
        string.hash = string.hash.type(-1)
        return string._getvalue()

    return types.unicode_type(data, types.int64, types.int64), codegen


@njit
def _next_character(data: Any, at: int, how: int) -> tuple[int, int]:
    code = data[at]
    length = 1 if code < 128 or how == LATIN else 2 + (code >= 0xE0) + (code >= 0xF0)
    code &= 0xFF if length == 1 else 0x7F >> length
    for index in range(1, length):
        code = code << 6 | data[at + index] & 0x3F
    return code, at + length


@njit
def make_string(data: Any, begin: int, end: int, how: int) -> Any:
    at, count, widest = begin, 0, 0
    while at < end:
        code, at = _next_character(data, at, how)
        count, widest = count + 1, max(widest, code)
    if widest < 128 and how != UTF8_COPY:
        return _ascii_view(data, begin, count)
    string = unicode._empty_string(1 if widest < 256 else 2 if widest < 65536 else 4, count, widest < 128)
    for index in range(count):
        code, begin = _next_character(data, begin, how)
        unicode._set_code_point(string, index, code)
    return string


@njit
def code_point(text: str, index: int) -> Any:
    return types.int64(unicode._get_code_point(text, index))
