"""xz, block by block. The index at the end of each stream says where its blocks lie."""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bsp.inputs.compression import CORRUPT, MOST_PADDING, GoesOn, decoded, decompressor
from bsp.inputs.places import PIECE, Damaged, Pieces, Raw

EDGE = 12  # bytes of a stream's header, and of its footer


class Block(NamedTuple):
    begin: int
    end: int
    length: int  # when it is decoded
    header: bytes  # of its stream


def _numbers(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield number
            number = shift = 0


def _is_summed(data: bytes, checksum: bytes) -> bool:
    return zlib.crc32(data).to_bytes(4, "little") == checksum


def blocks_of(raw: Raw, end: int) -> list[Block]:
    """Return none if anything is amiss, so that a reader from the start can say what."""
    blocks: list[Block] = []
    while end > 0:
        tail = raw.read(max(end - EDGE, 0), min(EDGE, end))
        tail = raw.read(max(end - MOST_PADDING, 0), min(MOST_PADDING, end)) if tail.endswith(b"\0") else tail
        end -= len(tail) - len(tail := tail.rstrip(b"\0"))
        footer = tail[-EDGE:]
        if not footer.endswith(b"YZ") or not _is_summed(footer[4:10], footer[:4]):
            return []
        size = 4 * (int.from_bytes(footer[4:8], "little") + 1)
        index = raw.read(max(end := end - EDGE - size, 0), size)
        if end < EDGE or not _is_summed(index[:-4], index[-4:]):
            return []
        count, *numbers = _numbers(index[1:-4])
        spans = []
        for packed, length in reversed(list(zip(numbers[: 2 * count : 2], numbers[1::2], strict=False))):
            spans.append((end - packed - -packed % 4, end, length))
            end = spans[-1][0]
        header = raw.read(max(end := end - EDGE, 0), EDGE)
        if end < 0 or header[:8] != b"\xfd7zXZ\0" + footer[8:10] or not _is_summed(header[6:8], header[8:]):
            return []
        blocks += [Block(*span, header) for span in spans]
    return blocks[::-1]


def texts(raw: Raw, blocks: Sequence[Block], goes_on: GoesOn) -> Pieces:
    make, failure = decompressor("xz")
    for block in blocks:
        if not goes_on(8 * block.begin):
            return
        stream, length = make(), 0
        stream.decompress(block.header)
        for at in range(block.begin, block.end, PIECE):
            for piece in decoded("xz", stream, raw.read(at, min(PIECE, block.end - at)), failure):
                length += len(piece)
                yield piece
        if length != block.length:
            raise Damaged(CORRUPT.format("xz", "a block has the wrong length"))
