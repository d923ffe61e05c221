"""What a format does to turn a chunk into tables of nodes."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from bsp.formats.format import Format
from bsp.formats.reader import Reader
from bsp.native.together import Together
from bsp.query.records.table import Guide, Table

#: What an open node tells its descendants: an element's name, or the symbol of a JSON key.
Label = bytes | int


class Ancestors(NamedTuple):
    """The nodes that are open where a chunk starts, from the root down."""

    labels: tuple[Label, ...] = ()
    bindings: Any = ()  # of XML's namespaces


class Projection:
    """One query, on inputs in one encoding. It projects one chunk at a time."""

    KERNELS: ClassVar[Together]
    guide: Guide
    reads_asides = False

    def guessed(self, names: Sequence[bytes], format: Format) -> Ancestors:
        """Return the likeliest ancestors whose events have these names."""
        raise NotImplementedError

    def symbols_of(self, ancestors: Ancestors) -> Sequence[int]:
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

    def opened(self, reader: Reader) -> tuple[Label, ...]:
        """Return the labels of the nodes that the chunk leaves open."""
        raise NotImplementedError

    def lineage(self, reader: Reader) -> Any:
        """Return the namespaces that it assumed and that it leaves open, if they matter."""
        return None

    def give_up(self) -> None:
        raise NotImplementedError
