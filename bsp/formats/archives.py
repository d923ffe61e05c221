"""Decompress a file as a stream, each kind through its library."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Generator
from typing import Any, BinaryIO

PIECE = 1 << 18
SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
EXTENSIONS = (".gz", ".bgz", ".bz2", ".xz", ".zst", ".zstd")
BZIP2_END = 0x177245385090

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
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    largest_window: Any = {zstd.DecompressionParameter.window_log_max: 31}  # as `zstd --long=31` writes
    return lambda: zstd.ZstdDecompressor(options=largest_window), zstd.ZstdError


def unpacked(kind: str, pieces: Pieces) -> Pieces:
    """Decompress stream after stream. `bz2.open` and `lzma.open` would drop a damaged later one in silence."""
    make, failure = _decompressor(kind)
    stream = None
    for data in pieces:
        while data := data if stream else data.lstrip(b"\0"):  # zeros may pad a stream
            stream = stream or make()
            try:
                yield stream.decompress(data, PIECE)
                while not (stream.eof or stream.needs_input):
                    yield stream.decompress(b"", PIECE)
            except failure as error:
                raise Damaged(f"the {kind} data is corrupt ({error})") from None
            stream, data = (None, stream.unused_data) if stream.eof else (stream, b"")
    if stream:
        raise Damaged(f"the {kind} data ends too soon; is the file truncated?")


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
    return next_stream >= 0 and not os.pread(file.fileno(), PIECE, next_stream).strip(b"\0")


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
