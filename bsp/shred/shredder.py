"""Shred a chunk to rolls in a scratch file, and read them back.

A roll is some pages of tape, and then the trie of their paths. It ends when that is full, or the roll is long.
"""

import contextlib
import io
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bsp.base.files import writing
from bsp.base.spool import Spool
from bsp.errors import Error
from bsp.formats.names import HALF_PAIR
from bsp.formats.reader import Reader
from bsp.formats.scanner import FAILED, Scanner
from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.native.together import Together
from bsp.shred.graft import Trie
from bsp.shred.tape import count_page, is_out_of_paths, start_roll

ROLL_BYTES = 1 << 26
PLAIN_BYTES = 1 << 30  # that a process writes before it starts to compress its pages, which costs time
KERNELS = Together(count_page, start_roll)


class Page(NamedTuple):
    nodes: Array
    text: Array  # with padding
    places: Array


class Roll(NamedTuple):
    file: str | bytes  # its name, or itself if there is no scratch folder
    begin: int
    trie: int  # where that starts
    size: int  # of its pages, were they not compressed


def _write(file: BinaryIO, arrays: list[Array], number: int = 0, is_packed: bool = False) -> int:
    """Write three arrays and a number. Return the size of the arrays."""
    parts: list[Any] = [array.view(np.uint8) for array in arrays]
    sizes = [len(part) for part in parts]
    if is_packed:
        import pyarrow as pa

        parts = [pa.compress(part, "lz4_raw") for part in parts]
    file.writelines([np.array([*sizes, *map(len, parts), is_packed, number]).data, *parts])
    return sum(sizes)


def _read(file: BinaryIO) -> tuple[list[Array], int]:
    """Return arrays of bytes, the second with padding, and the number."""
    *sizes, is_packed, number = np.frombuffer(file.read(64).ljust(64, b"\1"), np.int64).tolist()
    arrays = []
    for size, stored, padding in zip(sizes[:3], sizes[3:], (0, LANES, 0), strict=True):
        if is_packed > 1 or file.readinto((array := np.empty(max(size, stored) + padding, np.uint8))[:stored]) < stored:  # type: ignore[attr-defined]
            raise Error(f"the temporary file {file.name} has been cut short")
        if is_packed:
            import pyarrow as pa

            array[:size] = np.frombuffer(pa.decompress(array[:stored], size, "lz4_raw"), np.uint8)
        arrays.append(array[: size + padding])
    return arrays, number


def trie_of(roll: Roll, file: BinaryIO) -> Trie:
    file.seek(roll.trie)
    (rows, names, examples), innermost = _read(file)
    return Trie(rows.view(np.int64), names, innermost, examples.view(np.int64))


def pages_of(roll: Roll, file: BinaryIO) -> Iterator[Page]:
    file.seek(roll.begin)
    while file.tell() < roll.trie:
        (nodes, text, places), _ = _read(file)
        yield Page(nodes.view(np.int32), text, places.view(np.int64))


def opened(roll: Roll, folder: str) -> BinaryIO:
    return io.BytesIO(roll.file) if isinstance(roll.file, bytes) else open(os.path.join(folder, roll.file), "rb")


def files_of(rolls: Sequence[Roll]) -> list[str]:
    return [roll.file for roll in rolls[:1] if isinstance(roll.file, str)]


class Shredder:
    """One serves all the chunks of a process in turn. Without values, it writes only the tries."""

    def __init__(self, format: str, keeps_values: bool = True, has_places: bool = False) -> None:
        self._module = module = import_module(f"bsp.shred.{format}")
        self._is_xml, self._written = format == "xml", 0
        self.relocate: Callable[[Array], Array] = np.asarray  # from the bytes that are read to those of the input
        turn = partial(Shredder._turn, weakref.proxy(self))
        self.tape = (module.XmlTape if self._is_xml else module.JsonTape)(keeps_values, has_places, turn)
        module.KERNELS.load()
        KERNELS.load()

    @contextlib.contextmanager
    def writing_to(self, folder: str) -> Iterator[list[Roll]]:
        """Yield the list of the rolls, which is whole after `end_roll`."""
        self._name, self._rolls = Spool.new(folder).file_name("tape") if folder else "", list[Roll]()
        with writing(folder), open(os.path.join(folder, self._name), "wb") if folder else io.BytesIO() as file:
            self._file: Any = file
            self._start_page()
            self._start_roll()
            yield self._rolls

    def _start_page(self) -> None:
        tape = self.tape
        tape.turned += tape.count
        tape.count = tape.start = tape.text.size = tape.state = 0

    def _start_roll(self) -> None:
        KERNELS[start_roll](self.tape)
        self.tape.paths.clear()
        self._begin, self._size = self._file.tell(), 0

    def end_page(self) -> None:
        tape = self.tape
        KERNELS[count_page](tape)
        if tape.keeps_values and tape.count:
            places = self.relocate(tape.places[: tape.count]) if tape.has_places else tape.places
            arrays = [tape.nodes[: tape.count], tape.text.items[: tape.start], places]
            size = _write(self._file, arrays, is_packed=self._written > PLAIN_BYTES)
            self._size, self._written = self._size + size, self._written + size
        unfinished = tape.text.items[tape.start : tape.text.size].copy()
        self._start_page()
        tape.text.assign(unfinished)

    def _turn(self) -> None:
        self.end_page()
        if self._size >= ROLL_BYTES or is_out_of_paths(self.tape):
            self.end_roll()

    def end_roll(self) -> None:
        self.end_page()
        tape, paths, trie = self.tape, self.tape.paths, self._file.tell()
        names, examples = (each.items[: each.size] for each in (paths.names, tape.examples))
        _write(self._file, [paths.rows[: paths.size], names, examples], tape.row)
        self._file.flush()
        self._rolls.append(Roll(self._name or self._file.getvalue(), self._begin, trie, self._size))
        if not self._name:
            self._file.seek(self._file.truncate(0))
        self._start_roll()

    @property
    def can_end_roll(self) -> bool:
        """Whether no string is half read, whose path would be forgotten."""
        return bool(self._is_xml or not self.tape.long_string)

    def begin(self, reader: Reader) -> None:
        """Get ready for a reader's events."""
        self.tape.misses = self.tape.state = 0
        if self._is_xml:
            self.tape.decoder = reader.new_decoder(self.tape.text)
            self.tape.section = self.tape.is_childless = self.tape.has_words = 0
        else:
            self.tape.long_string = 0

    def take_events(self, scanner: Scanner) -> bool:
        """Write a block that has been scanned. Return False at a fault in its text."""
        return bool(self._module.KERNELS[self._module.take_events](self.tape, scanner) == 0)

    def _scan_and_take(self, scan: Callable[[Scanner], int], scanner: Scanner) -> int:
        status = scan(scanner)
        return status if self.take_events(scanner) else FAILED

    def end(self, reader: Reader) -> None:
        if self._is_xml:
            self._module.KERNELS[self._module.end_chunk](self.tape, reader.scanner)
        elif self.tape.has_halves:
            reader.opened.warnings.add(HALF_PAIR)
            self.tape.has_halves = 0

    def blocks(self, reader: Reader) -> Iterator[Any]:
        """Shred a chunk. Gaps are followed unless each tag must be seen, for a check, for the DTD or for its place."""
        self.begin(reader)
        has_rules = self._is_xml and (reader.events.has_defaults or reader.scanner.dtd.has_structural_entities)  # type: ignore[attr-defined]
        if reader.opened.source.mode or has_rules or self.tape.has_places:
            reader.scan = partial(self._scan_and_take, reader.scan)
        else:
            reader.scan = partial(self._module.KERNELS[self._module.shred], self.tape)
        yield from reader.blocks()
        self.end(reader)
