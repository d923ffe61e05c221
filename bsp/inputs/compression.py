"""Decompress streams, each kind through its library."""

import contextlib
import os
import re
from collections.abc import Callable, Generator
from typing import Any, BinaryIO

from bsp.base.packing import zstd_library

PIECE = 1 << 18
SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
BZIP2_END = 0x177245385090
GZIP_CHECKSUM, GZIP_EXTRA, GZIP_NAME, GZIP_COMMENT = 2, 4, 8, 16  # flags of a header's optional fields
MOST_PADDING = 10240  # tar fills its last record of this size with zeros
TOO_MANY_ZEROS = (
    "the {} data {} {:,} zero bytes, which is more than padding explains; "
    "a download or a copy may have been cut short, so part of the input may be missing"
)

Pieces = Generator[bytes, None, None]


class Damaged(Exception):
    """The message says how an archive or its text is broken."""


def kind_of(head: bytes) -> str:
    return next((kind for kind, signature in SIGNATURES.items() if re.match(signature, head)), "")


def _decompressor(kind: str) -> tuple[Callable[[], Any], Any]:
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


def unpacked(kind: str, pieces: Pieces, warn: Callable[[str], None]) -> Pieces:
    """Decompress stream after stream. `bz2.open` and `lzma.open` would drop a damaged later one in silence."""
    make, failure = _decompressor(kind)
    stream, zeros = None, 0
    for data in pieces:
        while data:
            if not stream:
                rest = data.lstrip(b"\0")  # zeros may pad a stream
                zeros += len(data) - len(rest)
                if not rest:
                    break
                if zeros > MOST_PADDING:
                    warn(TOO_MANY_ZEROS.format(kind, "has a gap of", zeros))
                stream, zeros, data = make(), 0, _with_gzip_header(rest, pieces) if kind == "gzip" else rest
            try:
                yield stream.decompress(data, PIECE)
                while not (stream.eof or stream.needs_input):
                    yield stream.decompress(b"", PIECE)
            except failure as error:
                raise Damaged(f"the {kind} data is corrupt ({error})") from None
            stream, data = (None, stream.unused_data) if stream.eof else (stream, b"")
    if stream:
        raise Damaged(f"the {kind} data ends too soon; is the file truncated?")
    if zeros > MOST_PADDING:
        warn(TOO_MANY_ZEROS.format(kind, "ends in", zeros))


def _is_whole_bzip2(file: BinaryIO, blocks: list[int]) -> bool:
    """Check each stream's sum of its blocks' checksums, and that nothing lies between streams."""
    checksum, next_stream = 0, 0
    for bit in blocks:
        fields = int.from_bytes(os.pread(file.fileno(), 11, bit // 8).ljust(11, b"\0")) >> 8 - bit % 8
        magic, stored = fields >> 32 & (1 << 48) - 1, fields & 0xFFFFFFFF
        if not magic:
            continue  # the list ends with the end of the file
        if next_stream >= 0 and bit != 8 * (next_stream + len(b"BZh9")):
            return False
        if magic == BZIP2_END:
            checksum, next_stream = checksum ^ stored, (bit + 80 + 7) // 8
            if checksum:
                return False
        else:
            checksum, next_stream = (checksum << 1 & 0xFFFFFFFF | checksum >> 31) ^ stored, -1
    if next_stream < 0:
        return False
    rest = os.pread(file.fileno(), MOST_PADDING + 1, next_stream)
    return len(rest) <= MOST_PADDING and not rest.strip(b"\0")


def unpacked_by_threads(file: BinaryIO, threads: int, sequential: Pieces) -> Pieces:
    """Decompress a bzip2 file's blocks side by side.

    The library skips a block whose header is damaged, and words its errors poorly. So we check its
    list of blocks, and in any doubt `sequential` reads the same file to find the cause.
    """
    import indexed_bzip2

    done, resume = 0, file.tell()
    with contextlib.suppress(RuntimeError, ValueError), indexed_bzip2.open(file.name, threads) as archive:
        while piece := archive.read(PIECE):
            done += len(piece)
            file.seek(archive.tell_compressed() // 8)  # which is how progress is told
            yield piece
        if _is_whole_bzip2(file, sorted(archive.block_offsets())):
            return
    file.seek(resume)
    for piece in sequential:
        yield piece[done:]
        done = max(done - len(piece), 0)
