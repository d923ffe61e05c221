"""Decompress streams, each kind through its library."""

import re
from collections.abc import Callable
from typing import Any

from bsp.base.packing import zstd_library
from bsp.inputs.places import PIECE, Damaged, Pieces

SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
GZIP_CHECKSUM, GZIP_EXTRA, GZIP_NAME, GZIP_COMMENT = 2, 4, 8, 16  # flags of a header's optional fields
GZIP_THREADS = 8  # the fewest with which rapidgzip surely gains: it takes up to six times ISA-L's processor time
MOST_PADDING = 10240  # tar fills its last record of this size with zeros
TOO_MANY_ZEROS = (
    "the {} data {} {:,} zero bytes, which is more than padding explains; "
    "a download or a copy may have been cut short, so part of the input may be missing"
)
CORRUPT, TOO_SOON = "the {} data is corrupt ({})", "the {} data ends too soon; is the file truncated?"

Warn = Callable[[str], None]
#: Hears the bit at which a stream or a block starts, and tells whether to decode it.
GoesOn = Callable[[int], bool]


def kind_of(head: bytes) -> str:
    return next((kind for kind, signature in SIGNATURES.items() if re.match(signature, head)), "")


def decompressor(kind: str) -> tuple[Callable[[], Any], Any]:
    """Return a maker of decompressors, which all work as those of `bz2` do, and their error."""
    if kind == "gzip":
        from isal import igzip_lib  # twice as fast as zlib

        return lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), igzip_lib.error
    if kind == "bzip2":
        import bz2

        return bz2.BZ2Decompressor, OSError
    if kind == "xz":
        import lzma

        return lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ), lzma.LZMAError
    zstd = zstd_library()
    largest_window: Any = {zstd.DecompressionParameter.window_log_max: 31}  # as `zstd --long=31` writes
    return lambda: zstd.ZstdDecompressor(options=largest_window), zstd.ZstdError


def _ends_in_gzip_header(data: bytes) -> bool:
    if len(data) < 12 or not re.match(SIGNATURES["gzip"], data):
        return len(data) < 12
    flags, end = data[3], 10
    if flags & GZIP_EXTRA:
        end += 2 + int.from_bytes(data[10:12], "little")
    for field in (GZIP_NAME, GZIP_COMMENT):
        if flags & field and not (end := data.find(0, end) + 1):
            return True
    return end + 2 * bool(flags & GZIP_CHECKSUM) > len(data)


def _with_gzip_header(data: bytes, pieces: Pieces) -> bytes:
    """Read on to the header's end. ISA-L loses its place in one that comes in parts."""
    while _ends_in_gzip_header(data) and (more := next(pieces, b"")):
        data += more
    return data


def unpacked(kind: str, pieces: Pieces, warn: Warn, goes_on: GoesOn = lambda _: True, offset: int = 0) -> Pieces:
    """Decompress stream after stream. `bz2.open` and `lzma.open` would drop a damaged later one in silence."""
    make, failure = decompressor(kind)
    stream, zeros = None, 0
    for data in pieces:
        offset += len(data)
        while data:
            if not stream:
                rest = data.lstrip(b"\0")  # zeros may pad a stream
                zeros += len(data) - len(rest)
                if not rest:
                    break
                if zeros > MOST_PADDING:
                    warn(TOO_MANY_ZEROS.format(kind, "has a gap of", zeros))
                if not goes_on(8 * (offset - len(rest))):
                    return
                stream, zeros, data = make(), 0, _with_gzip_header(rest, pieces) if kind == "gzip" else rest
                offset += len(data) - len(rest)
            yield from decoded(kind, stream, data, failure)
            stream, data = (None, stream.unused_data) if stream.eof else (stream, b"")
    if stream:
        raise Damaged(TOO_SOON.format(kind))
    if zeros > MOST_PADDING:
        warn(TOO_MANY_ZEROS.format(kind, "ends in", zeros))


def decoded(kind: str, stream: Any, data: bytes, failure: Any) -> Pieces:
    try:
        yield stream.decompress(data, PIECE)
        while not (stream.eof or stream.needs_input):
            yield stream.decompress(b"", PIECE)
    except failure as error:
        raise Damaged(CORRUPT.format(kind, error)) from None
