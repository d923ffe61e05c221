"""Split UTF-8 text files, never within a word or a line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bsp.driver.request import Inputs, paths_of
from bsp.errors import InputError
from bsp.formats.format import UTF8_MARK
from bsp.inputs.chunks import cut
from bsp.inputs.sources import Opened, Source, examine, open_source

BLOCK = 1 << 20
SPLIT = 1 << 28
SPACE, LINE_END = re.compile(rb"\s"), re.compile(rb"[\r\n]")


def _boundary(opened: Opened, at: int, separator: re.Pattern[bytes]) -> int:
    """Return the first offset from `at` on that follows a separator."""
    if at == 0:
        return 0
    for start in range(at - 1, opened.source.size, 1 << 12):
        if found := separator.search(opened.read(start, 1 << 12)):
            return start + found.end()
    return opened.source.size


class TextSplit(NamedTuple):
    """The words or lines of one file that start within a byte range."""

    file: int  # its place among the inputs
    source: Source
    begin: int
    end: int

    @property
    def path(self) -> str:
        return self.source.path

    def error(self, cause: str, offset: int) -> InputError:
        return InputError(self.path, cause, offset, self.source.line_at(offset))

    def _blocks(self, separator: re.Pattern[bytes]) -> Iterator[tuple[int, str]]:
        with open_source(self.source) as opened:
            at = _boundary(opened, self.begin, separator)
            while at < self.end:
                stop = _boundary(opened, min(at + BLOCK, self.end), separator)
                at += 3 * (at == 0 and opened.prefix(3) == UTF8_MARK)
                try:
                    text = opened.read(at, stop - at).decode()
                except UnicodeDecodeError as error:
                    raise self.error("this is not UTF-8 text; save the file as UTF-8", at + error.start) from None
                yield at, text
                at = stop

    def blocks(self) -> Iterator[tuple[int, str]]:
        """Yield `(byte offset, text)` for stretches of whole words."""
        return self._blocks(SPACE)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield `(byte offset, text)` for each line that is not blank, without the space around it."""
        for at, text in self._blocks(LINE_END):
            for line in text.encode().splitlines(keepends=True):
                if stripped := line.decode().strip():
                    yield at, stripped
                at += len(line)


def text_splits(inputs: Inputs, workers: int) -> list[TextSplit]:
    """Cut text files into equal splits, one for each worker or more."""
    sources = [examine(path) for path in paths_of(inputs)]
    if stream := next((source for source in sources if source.stream), None):
        raise InputError(stream.path, f"expected a plain file of UTF-8 text, found {stream.stream}")
    count = workers * (1 + sum(source.size for source in sources) // (workers * SPLIT))
    file, splits = -1, []
    for chunk in cut(sources, count, workers):
        file += chunk.is_first
        splits.append(TextSplit(file, chunk.source, chunk.begin, chunk.end))
    return splits
