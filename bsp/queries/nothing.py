"""Notice that a query has matched nothing, and look in the head of the input for the step to blame."""

import contextlib
import math
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from bsp.errors import InputError
from bsp.formats.reader import BLOCK
from bsp.inputs.sources import InMemory, Opened, Source, head_of
from bsp.queries.question import Question
from bsp.steps.job import Course

HEAD_BYTES, HEAD_FILES = 16_000_000, 200


def _is_nothing(answer: Any) -> bool:
    answer = getattr(answer, "num_rows", answer)
    return answer in (None, 0, "") or (isinstance(answer, float) and math.isnan(answer))


class Inquest:
    """Made after the plan, which has read the first block of a pipe. That is kept, since the run will use it up."""

    def __init__(self, question: Question, course: Course) -> None:
        self._question, self._course, self._sources = question, course, course.sources
        self._pipe: Opened | None = None
        self._has_whole_pipe = False
        if not self._sources[0].is_rereadable:
            course.look(self._keep_pipe)

    def _keep_pipe(self) -> None:
        with contextlib.suppress(InputError), head_of(source := self._sources[0]) as opened:  # the run will report it
            head = opened.prefix(BLOCK)
            self._pipe, self._has_whole_pipe = InMemory(source, memoryview(head)), len(head) < BLOCK
            self._pipe.encoding = opened.encoding

    def hold(self, answer: Any) -> Any:
        """Warn of each table or value that is empty for want of a path, and return the answer. Collective."""
        question = self._question
        by_table = answer if isinstance(answer, dict) else getattr(answer, "by_table", None)
        names = [name for name in question.queries if _is_nothing((by_table or {}).get(name, answer))]
        if names and question.destination.limit != 0:
            from bsp.queries.misses import paths_of

            if names := [name for name in names if paths_of(question.queries[name])]:
                self._course.run_alone("look in the head for why nothing matched", partial(self._warn, names))
        return answer

    def _warn(self, names: Sequence[str], warnings: set[str]) -> None:
        from bsp.queries.misses import Tracer
        from bsp.shred.census import survey_of_head
        from bsp.shred.outline import Outline

        sources: list[Source] = list(takewhile(lambda source: source.is_rereadable, self._sources[:HEAD_FILES]))
        opener: Any = head_of if self._pipe is None else lambda _: contextlib.nullcontext(self._pipe)
        sources = [self._pipe.source] if self._pipe else sources
        survey, is_whole = survey_of_head(sources, self._question.query.format, HEAD_BYTES, opener)
        is_whole &= len(sources) == len(self._sources) and (self._has_whole_pipe or not self._pipe)
        if survey.graft.lost or not survey.graft.documents:
            return
        tracer = Tracer(Outline(survey.graft, is_literal=True), self._question.namespaces)
        scope = "" if is_whole else ", as far as the head of the input shows"
        for name in names:
            if cause := tracer.cause(self._question.queries[name]):
                table = f"in the table {name!r}, " * bool(name)
                warnings.add(f"{table}{cause[0]}{scope}; the nearest that exist: {cause[1]}")
