"""Passes that only count the paths: for a schema, to find the records, and to check a guess of them."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from bsp.errors import InputError
from bsp.formats.events import Wants
from bsp.formats.reader import Boundary, Reader
from bsp.formats.registry import format_class
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source, head_of
from bsp.native.cache import kernel
from bsp.shred.graft import Graft, graft_roll
from bsp.shred.shredder import Shredder, files_of
from bsp.shred.survey import Shredded, Survey, may_be_lines
from bsp.steps.noting import Noting
from bsp.steps.reduction import Folded, Forest


class Shredding(Noting):
    """Each chunk's note has its rolls, which the root grafts. Without scratch files, they travel in the notes."""

    needs_scratch = True

    def __init__(self, format: str, shredder: Shredder) -> None:
        super().__init__()
        self.format, self.shredder, self.wants = format, shredder, Wants(text=True)
        kernel(graft_roll)

    def shred(self, reader: Reader, chunk: Chunk, note: Shredded) -> None:
        for _ in self.shredder.blocks(reader):
            pass

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        with self.shredder.writing_to(self.scratch) as rolls:
            self.shred(reader, chunk, note := Shredded(rolls, may_be_lines(reader, chunk.is_first)))
            self.shredder.end_roll()
        return self.folded(reader, note)

    def files_of(self, note: Shredded) -> list[str]:
        return files_of(note.rolls)

    def surveyed(self, chunks: Sequence[Chunk], notes: Sequence[Any]) -> Survey:
        survey = Survey(Graft(self.format), self.scratch)
        for chunk, note in zip(chunks, notes, strict=True):
            survey.add(chunk.source, chunk.is_first, note or Shredded(()))
        return survey

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        self.survey = self.surveyed(chunks, notes)


class Census(Shredding):
    """`use` makes the answer from the survey, and from whether the whole input was read."""

    name = "schema"

    def __init__(self, format: str, use: Callable[[Survey, bool], Any]) -> None:
        super().__init__(format, Shredder(format, keeps_values=False))
        self._use = use

    def answer(self, forest: Forest) -> Any:
        return self._use(self.survey, self.has_read_all)


def survey_of_head(
    sources: Sequence[Source], format: str, size: int, opener: Callable[[Source], Any] = head_of
) -> tuple[Survey, bool]:
    """Count the paths in the first bytes, which a pipe will give again. Tell too whether those were all."""
    shredder, survey, has_read_all = Shredder(format, keeps_values=False), Survey(Graft(format), ""), True
    for source in sources:
        with opener(source) as opened, shredder.writing_to("") as rolls:
            its_format = format_class(format)(opened, Wants(text=True))
            start = Boundary(its_format.body, its_format.first_state)
            reader = Reader(opened, its_format, start, its_format.body + size, 0)
            note = Shredded(rolls, may_be_lines(reader, True))
            try:
                deque(shredder.blocks(reader), 0)
                size -= reader.boundary.offset - its_format.body
            except InputError:
                size = 0  # the rows may end before the fault, and will report it if they do not
            shredder.end_roll()
        survey.add(source, True, note)
        if not (has_read_all := size > 0):
            break
    return survey, has_read_all


def witness(reduction: Any, format: str, check: Callable[[Survey], None]) -> None:
    """Count the paths beside a reduction that reads in turn, and check them at its end if it has read everything."""
    shredder, survey, are_whole = Shredder(format, keeps_values=False), Survey(Graft(format), ""), []
    fold, begin_finish = reduction.fold, reduction.begin_finish

    def fold_and_count(reader: Reader, chunk: Chunk) -> Folded:
        with shredder.writing_to("") as rolls:
            note, reader.observer = (
                Shredded(rolls, may_be_lines(reader, chunk.is_first)),
                partial(shredder.take_events, reader.scanner),
            )
            shredder.begin(reader)
            folded: Folded = fold(reader, chunk)
            shredder.end_roll()
        survey.add(chunk.source, True, note)
        are_whole.append(reader.scanner.is_last and reader.scanner.position == reader.scanner.size)
        return folded

    def check_and_begin(*arguments: Any) -> None:
        begin_finish(*arguments)
        if all(are_whole) and not getattr(reduction, "has_enough", False):
            check(survey)

    reduction.fold, reduction.begin_finish = fold_and_count, check_and_begin
