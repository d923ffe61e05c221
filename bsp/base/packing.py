"""Compress what is written, as its name asks."""

import contextlib
import os
import sys
from typing import Any, BinaryIO

EXTENSIONS = (".gz", ".bgz", ".bz2", ".xz", ".zst", ".zstd")
WRITTEN = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd"}


def split_extension(path: str) -> tuple[str, str]:
    """Return a name without its compression's extension, and that extension, which may be empty."""
    stem, extension = os.path.splitext(path)
    return (stem, extension.lower()) if extension.lower() in EXTENSIONS else (path, "")


def zstd_library() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def packing(file: BinaryIO, path: str | None) -> contextlib.AbstractContextManager[Any]:
    """Write one stream, compressed as the name asks. Such streams, end to end, are an archive too."""
    kind = WRITTEN.get(split_extension(path or "")[1])
    if kind == "gzip":
        from isal import igzip

        return igzip.IGzipFile("", "wb", fileobj=file, mtime=0)
    if kind == "bzip2":
        import bz2

        return bz2.BZ2File(file, "wb")
    if kind == "xz":
        import lzma

        return lzma.LZMAFile(file, "wb")
    if kind == "zstd":
        return zstd_library().ZstdFile(file, "wb", options={zstd_library().CompressionParameter.checksum_flag: 1})
    return contextlib.nullcontext(file)
