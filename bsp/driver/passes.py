"""Make the passes that a job asks for, and give one account of them all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from bsp.driver.report import Outcome
from bsp.driver.request import Request
from bsp.driver.scratch import require_seen
from bsp.driver.staging import Staging
from bsp.formats.registry import format_class
from bsp.formats.tags import first_mismatch
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source
from bsp.native.cache import clock, kernel
from bsp.steps.job import Job, Pass, Recipe
from bsp.steps.pairs import match
from bsp.steps.reduction import Reduction
from bsp.steps.repair import follow
from bsp.team.team import Team

T = TypeVar("T")


class Passes:
    """A `Course`. `make_pass` runs a request whose recipe is one pass, and keeps one meter for all."""

    def __init__(self, request: Request, team: Team, make_pass: Callable[[Request], Outcome]) -> None:
        self._request, self._team, self._make_pass = request, team, make_pass
        self._plan, self._purposes, self.paths = list[str](), list[str](), request.paths
        self._has_looked = bool(request.known_sources) and not request.stager
        self._is_looking = False

    @property
    def sources(self) -> Sequence[Source]:
        if not self._has_looked:
            sources = self.look(lambda: self._request.readable_sources(self._team))
            self._request, self._has_looked = replace(self._request, known_sources=sources), True
        return self._request.known_sources

    def look(self, step: Callable[[], T]) -> T:
        assert not self._is_looking, "the root alone is here, so the other ranks would miss this collective"
        self._is_looking = True
        try:
            return self._team.on_root(step)
        finally:
            self._is_looking = False

    def run(self, reading: Pass) -> Any:
        self._purposes.append(reading.purpose)
        self._last = self._make_pass(replace(self._request, recipe=reading, outputs=self._request.all_outputs))
        return self._last.answer

    def run_alone(self, purpose: str, step: Callable[[set[str]], T]) -> T:
        started, warnings = clock(), set(self._last.warnings)
        self._purposes.append(purpose)
        answer, self._last.warnings = self.look(lambda: step(warnings)), sorted(warnings)
        if seconds := self._last.measures.get("seconds"):
            total = seconds.pop("total") + (taken := clock() - started)
            seconds |= {"rows": seconds.get("rows", 0) + taken, "total": total}
        return answer

    def note(self, text: str) -> None:
        if self._team.rank == 0:
            self._request.note(text)

    def explain(self, text: str) -> None:
        self._plan.append(text)

    def outcome(self, is_spread: bool) -> Outcome:
        """Run the request's job, on one host or several. Collective."""
        if not (stager := self._request.stager):
            return self._outcome()
        with Staging(stager, self._request.format, self._request.destination.local_path, is_spread) as staging:
            self._request = replace(self._request, staging=staging)
            outcome = self._outcome()
        return replace(outcome, warnings=[*sorted(staging.warnings), *outcome.warnings])

    def _outcome(self) -> Outcome:
        job = self._request.recipe
        answer = job.run(self) if isinstance(job, Job) else self.run(Pass("fold the input", job))
        return replace(self._last, answer=answer, plan=self._plan, passes=self._purposes)


def sources_of(chunks: Sequence[Chunk]) -> list[Source]:
    return [chunk.source for chunk in chunks if chunk.is_first]


def prepare(recipe: Recipe, sources: Sequence[Source]) -> Reduction:
    """Make the reduction and load every kernel, so that no rank waits for a compiler in a superstep."""
    for source in sources:
        require_seen(source.table)
    reduction = recipe(sources)
    kernel(follow), kernel(match)
    for format in map(format_class, sorted({source.format for source in sources})):
        kernel(format.scan)
        if format.spell and reduction.wants.names:
            kernel(format.spell)
        if format.has_tags:
            kernel(first_mismatch)
    return reduction
