"""Join Arrow streams of one schema into an IPC file without decoding them.

pyarrow writes the footer of as many empty batches, and we put the true blocks in place of theirs.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from bsp.outputs.joining import Framing, Part

MAGIC = b"ARROW1\0\0"
END_MARK = 8  # bytes
BLOCK = struct.Struct("<qi4xq")  # a message's offset, and the sizes of its metadata and its body


def _blocks(file: Any, distance: int = 0) -> Iterator[bytes]:
    """The file stands at a schema."""
    messages = pa.ipc.MessageReader.open_stream(file)
    next(messages)
    begin = file.tell()
    for message in messages:
        body = message.body.size if message.body else 0
        yield BLOCK.pack(begin + distance, file.tell() - begin - body, body)
        begin = file.tell()


class ArrowFraming(Framing):
    def __init__(self, schema: Any) -> None:
        super().__init__(MAGIC + schema.serialize().to_pybytes())
        self._schema = schema

    @staticmethod
    def body_of(path: str) -> tuple[int, int]:
        with pa.memory_map(path) as file:
            pa.ipc.read_message(file)
            return file.tell(), file.size() - END_MARK

    def entries(self, part: Part, at: int) -> list[bytes]:
        with pa.memory_map(part.path) as file:
            return list(_blocks(file, at - part.body[0]))

    def tail(self, parts: Sequence[Part], entries: Sequence[Any]) -> bytes:
        blocks, sink = [block for blocks in entries for block in blocks], pa.BufferOutputStream()
        empty = pa.RecordBatch.from_arrays([pa.nulls(0, type) for type in self._schema.types], schema=self._schema)
        with pa.ipc.new_file(sink, self._schema) as writer:
            for _ in blocks:
                writer.write_batch(empty)
        model = pa.BufferReader(sink.getvalue())
        model.seek(len(MAGIC))
        theirs = b"".join(_blocks(model))
        model.seek(model.tell() - END_MARK)
        before, found, after = model.read().partition(theirs) if theirs else (model.read(), theirs, b"")
        assert found == theirs
        return before + b"".join(blocks) + after
