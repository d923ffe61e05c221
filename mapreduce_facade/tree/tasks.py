"""The tree reduction's map and reduce functions. Each wraps one step of `bsp`."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from bsp.driver.request import Request, prepare, sources_of
from bsp.driver.scratch import enter
from bsp.inputs.chunks import Chunk, deal, sizes_of
from bsp.steps.hill import Fault, Hill, Start, accepted_hill, build_hill
from bsp.steps.mating import CLOSES, OPENS, Pair, by_chunk, collapse, conclude, halves
from bsp.steps.reduction import Reduction
from bsp.steps.repair import review
from bsp.steps.schedule import Schedule
from mapreduce_facade.tasks import grouped
from mapreduce_facade.workdir import Workdir

_reductions: dict[bytes, Reduction] = {}  # this process's, for the latest run


class Built(NamedTuple):
    number: int
    start: Start | None
    hill: Hill
    warnings: set[str]
    files: dict[str, int]  # the checksums of its scratch files in the workdir


class Routes(NamedTuple):
    """The schedule, indexed for the tasks of round two."""

    schedule: Schedule
    touching: dict[int, list[Pair]]
    owners: list[int]

    def partition(self, key: tuple[str, int], partitions: int) -> int:
        return self.owners[key[1]] if key[0] == "pair" else 0


@dataclass(frozen=True)
class TreeTasks:
    run: bytes
    request: Request
    chunks: list[Chunk]
    workers: int
    workdir: Workdir
    scratch: str

    def adopt(self, reduction: Reduction) -> None:
        enter(reduction, self.scratch)
        _reductions.clear()
        _reductions[self.run] = reduction

    def warm_up(self) -> None:
        if self.run not in _reductions:
            self.adopt(prepare(self.request.recipe, sources_of(self.chunks)))

    @property
    def reduction(self) -> Reduction:
        self.warm_up()
        return _reductions[self.run]

    def build(self, split: tuple[int, Start | None]) -> Built:
        number, start = split
        name = f"hill-{number}" + (f"-from-{hashlib.sha256(repr(start).encode()).hexdigest()[:16]}" if start else "")

        def compute() -> Built:
            hill = build_hill(self.reduction, self.chunks[number], start)
            files = self.reduction.files_of(hill.shape.note) if hill.shape.note and self.scratch else []
            return Built(number, start, hill, self.reduction.warnings, self.workdir.keep_files(self.scratch, files))

        def is_good(built: Built) -> bool:
            return built.hill.shape.fault is None and self.workdir.restore_files(self.scratch, built.files)

        return self.workdir.remember(name, compute, is_good)

    @staticmethod
    def if_current(starts: dict[int, Start], map: Callable[[Built], Iterator[Any]], built: Built) -> Iterator[Any]:
        """Skip a hill whose chunk has since been folded from a better start."""
        if starts.get(built.number) == built.start:
            yield from map(built)

    def shape(self, built: Built) -> Iterator[tuple[int, Any]]:
        yield 0, (built.number, built.hill.shape, built.warnings)

    def schedule(self, _: int, shapes: list[tuple[int, Any, set[str]]]) -> tuple[Any, set[str]]:
        self.reduction.warnings.update(*(warnings for _, _, warnings in shapes))
        refolds, accepted = review(self.reduction, self.chunks, [shape for _, shape, _ in sorted(shapes)])[:2]
        schedule = None if refolds else Schedule.of(accepted, self.request.algorithm, self.reduction, self.workers)
        return (refolds, schedule), self.reduction.warnings

    def routes(self, schedule: Schedule) -> Routes:
        holders = deal(sizes_of(self.chunks), self.workers)
        return Routes(schedule, by_chunk(schedule.pairs), schedule.owners(self.chunks, holders))

    def halves(self, routes: Routes, built: Built) -> Iterator[tuple[tuple[str, int], Any]]:
        hill = accepted_hill(self.reduction, built.hill, built.number, routes.schedule.shapes)
        yield ("middle", built.number), hill.middle
        for (pair, side), half in halves(hill, built.number, routes.touching.get(built.number, [])):
            yield ("pair", pair), (side, half)

    def collapse(self, routes: Routes, key: tuple[str, int], values: list[Any]) -> tuple[Any, set[str]]:
        if key[0] == "middle":
            return values[0], set()
        sides, composes = dict(values), routes.schedule.composes
        closer = self.chunks[routes.schedule.pairs[key[1]].closer]

        def compute() -> tuple[Any, set[str]]:
            return collapse(self.reduction, closer, sides[OPENS], sides[CLOSES], composes), self.reduction.warnings

        # Without composing, a piece is its halves again, and not worth keeping.
        workdir = self.workdir if composes else Workdir()
        return workdir.remember(f"pair-{key[1]}", compute, lambda result: not isinstance(result[0], Fault))

    def conclude(self, schedule: Schedule, reduced: dict[tuple[str, int], Any]) -> Any:
        middles = {number: middle for (kind, number), middle in reduced.items() if kind == "middle"}
        pieces = {number: piece for (kind, number), piece in reduced.items() if kind == "pair"}
        return conclude(self.reduction, self.chunks, schedule.shapes, schedule.pairs, middles, pieces)

    def whole_hill(self, built: Built) -> Iterator[tuple[int, Built]]:
        yield 0, built

    def merge_hills(self, _: int, hills: list[Built]) -> tuple[Any, set[str]]:
        """The one-round form: a single reducer does all that follows the folds."""
        (refolds, schedule), warnings = self.schedule(0, [next(self.shape(built))[1] for built in hills])
        if refolds:
            return (refolds, None), warnings
        routes = self.routes(schedule)
        groups = grouped(pair for built in hills for pair in self.halves(routes, built))
        pieces = {key: self.collapse(routes, key, values)[0] for key, values in groups.items()}
        return ({}, (schedule, self.conclude(schedule, pieces))), warnings

    def visit(self, method: Callable[..., Any], task: tuple[int, Any]) -> Iterator[tuple[int, Any]]:
        yield task[0], (method(self.reduction, task[1]), self.reduction.warnings)
