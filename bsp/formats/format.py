"""What a reader asks of a format."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bsp.formats.events import Wants
from bsp.formats.scanner import Scanner
from bsp.inputs.repairs import Repairs
from bsp.inputs.sources import Opened
from bsp.native.cache import kernel
from bsp.native.structs import Array

UTF8_MARK = b"\xef\xbb\xbf"
ReadInto = Callable[[memoryview, int], int]


class Tally(NamedTuple):
    """What was read of some phylogenies: their trees, and their branches with a length and without."""

    trees: int = 0
    measured: int = 0
    bare: int = 0


class Format:
    """One input in one format. Making it reads the prolog."""

    scan: ClassVar[Callable[..., int]]
    labels_at_close: ClassVar[bool] = False
    has_tags: ClassVar[bool] = False
    spell: ClassVar[Callable[..., int] | None] = None  # decodes a block's names, if it has any
    has_attributes: ClassVar[bool] = False
    has_text: ClassVar[bool] = True  # such as comments and strings, in which a guess may see nodes
    has_headings: ClassVar[bool] = False

    body = 0  # the offset of the first token
    first_state = 0
    usual_state = 0  # at a guessed start
    starts_deep: bool | None = None  # once someone has looked
    # If they are wanted: the comments and instructions of the first prolog, and of the latest interlude.
    first_asides: Sequence[tuple[int, bytes]] = ()
    asides: Sequence[tuple[int, bytes]] = ()
    appendix: Array = np.empty(0, np.uint8)  # what every window ends in

    def __init__(self, opened: Opened, wants: Wants) -> None:
        self.wants, self.encoding = wants, opened.encoding
        self.warnings: set[str] = set()  # about the prolog
        if opened.prefix(3) == UTF8_MARK:
            self.body = 3

    def new_scanner(self) -> Scanner:
        return Scanner()

    def new_scan(self, opened: Opened, offset: int, repairs: Repairs) -> Callable[[Any], int]:
        """Return what scans each block for a reader that starts at this offset."""
        return kernel(type(self).scan)

    def attach(self, scanner: Scanner, window: Array) -> None:
        scanner.events.window = window

    def guess(self, data: bytes, offset: int) -> int:
        """Return the index of the likeliest first token in `data[1:]`, or -1. `data[0]` is at `offset`."""
        raise NotImplementedError

    def supply(self, opened: Opened, start: int, end: int, repairs: Repairs) -> tuple[ReadInto, bool]:
        """Return what fills a chunk's window, and whether that runs dry by itself where the chunk ends."""
        return opened.read_into, False

    def after_block(self, opened: Opened, scanner: Any, status: int, repairs: Repairs) -> int:
        """Look at what a scan has just passed, and return its status."""
        return status

    def tally(self, scanner: Any) -> Tally:
        return Tally()

    def skip_interlude(self, opened: Opened, offset: int, state: int) -> tuple[int, int]:
        """Return the offset and the state at which the scan goes on."""
        raise NotImplementedError

    def spell_names(self, opened: Opened, scanner: Scanner, spellings: Any) -> int:
        """Decode a block's names. Return 0, or -1 - the place of an error."""
        spell = type(self).spell
        spellings.make_room(scanner.events)
        if spell is None:
            spellings.bounds[: scanner.events.count + 1] = 0
        return kernel(spell)(scanner.events, spellings) if spell else 0

    def new_decoder(self, warn: Callable[[str], None], text: Any = None) -> Any:
        """Return what decodes the values of attributes."""
        raise NotImplementedError

    def details(self, scanner: Scanner) -> dict[str, object]:
        """Return this format's own fields for the message of a scanner's error."""
        return {}

    @staticmethod
    def mismatch(opened: bytes, closed: bytes, opened_at: int) -> str:
        """Word the error for a close whose tag is not its open's."""
        raise NotImplementedError
