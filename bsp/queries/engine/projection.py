"""What a format does to turn a chunk into tables of nodes."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bsp.formats.format import Format
from bsp.formats.reader import Reader
from bsp.native.structs import Array
from bsp.native.together import Together
from bsp.queries.engine.table import Guide, Table


class Ancestors(NamedTuple):
    """The innermost nodes that are open where a chunk starts, from the top down."""

    moves: bytes  # as 32-bit integers, so that two starts can be compared
    bindings: Any  # of XML's namespaces

    @classmethod
    def of(cls, moves: Array, bindings: Any) -> "Ancestors":
        return cls(moves.astype(np.int32).tobytes(), bindings)

    @property
    def array(self) -> Array:
        return np.frombuffer(self.moves, np.int32)


class Projection:
    """One query, on inputs in one encoding. It projects one chunk at a time."""

    KERNELS: ClassVar[Together]
    TEXT_NEEDS: ClassVar[int]  # with which a node is read to its end by the chunk that it starts in
    guide: Guide
    reads_asides = False
    scanner_suffices = False  # for `opened`, of a chunk that was not projected

    @property
    def is_reading(self) -> bool:
        """Whether a node is open whose text is wanted."""
        raise NotImplementedError

    def guessed(self, names: Sequence[bytes], format: Format) -> tuple[Array, Any]:
        """Return the symbols and the bindings of the likeliest ancestors whose events have these names."""
        raise NotImplementedError

    def begin(self, table: Table, reader: Reader, ancestors: Ancestors) -> None:
        raise NotImplementedError

    def open_document(self) -> None:
        """Keep the document itself, which makes the whole input one record."""
        raise NotImplementedError

    def follow(self, reader: Reader) -> None:
        """Have a reader's scan fill the table."""
        raise NotImplementedError

    def end_chunk(self) -> None:
        """Close the nodes that end where a chunk does."""

    def close_document(self) -> None:
        raise NotImplementedError

    def opened(self, reader: Reader) -> Array:
        """Return the symbols of the nodes that the chunk leaves open."""
        raise NotImplementedError

    def lineage(self, reader: Reader) -> Any:
        """Return the namespaces that it assumed and that it leaves open, if they matter."""
        return None

    def give_up(self) -> None:
        raise NotImplementedError
