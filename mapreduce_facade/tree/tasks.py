"""The tree reduction's map and reduce functions. Each wraps one step of `bsp`."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bsp.base.files import writing
from bsp.base.spool import Spool
from bsp.driver.passes import prepare, sources_of
from bsp.driver.request import Request
from bsp.driver.scratch import enter
from bsp.inputs.chunks import Chunk, deal, sizes_of
from bsp.native.structs import Array
from bsp.steps.hill import Hill, Start, accepted_hill, build_hill, flat_hill
from bsp.steps.mating import CLOSES, OPENS, collapse, conclude, halves
from bsp.steps.pairs import Pair, by_chunk
from bsp.steps.reduction import Reduction, Share
from bsp.steps.repair import review
from bsp.steps.schedule import Schedule
from bsp.steps.shapes import Fault, Shape, Shapes
from mapreduce_facade.tasks import grouped
from mapreduce_facade.workdir import Workdir

_reductions: dict[bytes, Reduction] = {}  # this process's, for the latest run


class Built(NamedTuple):
    number: int
    start: Start | None
    hill: Hill
    warnings: set[str]
    files: dict[str, int]  # the checksums of its scratch files in the workdir
    path: str = ""  # of the whole hill, if only its shape is kept here


class Routes(NamedTuple):
    """The schedule, indexed for the tasks of round two."""

    schedule: Schedule
    touching: dict[int, list[Pair]]
    owners: Array

    def partition(self, key: tuple[str, int], partitions: int) -> int:
        return int(self.owners[key[1]]) if key[0] == "pair" else 0


@dataclass(frozen=True)
class TreeTasks:
    run: bytes
    request: Request
    chunks: list[Chunk]
    workers: int
    workdir: Workdir
    scratch: str
    from_disk: bool = False  # whether hills wait there between rounds, as on Hadoop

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

        built = self.workdir.remember(name, compute, is_good)
        return self._put_on_disk(built) if self.from_disk else built

    def _put_on_disk(self, built: Built) -> Built:
        with writing(path := Spool.new(self.scratch).path("hill")), open(path, "wb") as file:
            pickle.dump(built.hill, file, 5)
            file.flush()
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # or it would come back from memory
        return built._replace(hill=flat_hill(self.reduction, Shape())._replace(shape=built.hill.shape), path=path)

    @staticmethod
    def if_current(starts: dict[int, Start], map: Callable[[Built], Iterator[Any]], built: Built) -> Iterator[Any]:
        """Skip a hill whose chunk has since been folded from a better start."""
        if starts.get(built.number) == built.start:
            yield from map(built)

    def shape(self, built: Built) -> Iterator[tuple[int, Any]]:
        yield 0, (built.number, built.hill.shape, built.warnings)

    def schedule(self, _: int, shapes: list[tuple[int, Any, set[str]]]) -> tuple[Any, set[str]]:
        self.reduction.warnings.update(*(warnings for _, _, warnings in shapes))
        refolds, accepted = review(self.reduction, self.chunks, Shapes.of([shape for _, shape, _ in sorted(shapes)]))[
            :2
        ]
        schedule = (
            None
            if refolds
            else Schedule.of(self.chunks, accepted, self.request.algorithm, self.reduction, self.workers)
        )
        return (refolds, schedule), self.reduction.warnings

    def routes(self, schedule: Schedule) -> Routes:
        holders = np.array(deal(sizes_of(self.chunks), self.workers))
        return Routes(schedule, by_chunk(schedule.pairs), schedule.owners(self.chunks, holders))

    def halves(self, routes: Routes, built: Built) -> Iterator[tuple[tuple[str, int], Any]]:
        hill = pickle.loads(Path(built.path).read_bytes()) if built.path else built.hill
        hill = accepted_hill(self.reduction, hill, built.number, routes.schedule.shapes)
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
        return conclude(self.reduction, self.chunks, schedule, self.reduction.pack(Share(middles, pieces, [])))

    def whole_hill(self, built: Built) -> Iterator[tuple[int, Built]]:
        yield 0, built

    def merge_hills(self, _: int, hills: list[Built]) -> tuple[Any, set[str]]:
        """The one-round form: a single reducer does all that follows the folds.

        A way down starts from what concluding leaves in the driver, so there the pieces are returned.
        """
        (refolds, schedule), warnings = self.schedule(0, [next(self.shape(built))[1] for built in hills])
        if refolds:
            return (refolds, None), warnings
        routes = self.routes(schedule)
        groups = grouped(pair for built in hills for pair in self.halves(routes, built))
        pieces = {key: self.collapse(routes, key, values)[0] for key, values in groups.items()}
        if self.reduction.goes_down:
            return ({}, (schedule, pieces)), warnings
        return ({}, (schedule, self.conclude(schedule, pieces))), self.reduction.telling(warnings)

    def visit(self, method: Callable[..., Any], task: tuple[int, Any]) -> Iterator[tuple[int, Any]]:
        yield task[0], (method(self.reduction, task[1]), self.reduction.warnings)
