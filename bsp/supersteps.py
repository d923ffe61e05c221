"""The paper's algorithm as three BSP supersteps. Every function here is collective."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from bsp import scratch
from bsp.chunks import Chunk, holders_of, sizes_of
from bsp.errors import Error
from bsp.formats.sources import forget_pipes
from bsp.hill import Fault, Hill, Shape, accepted_hill, build_hill
from bsp.mating import CLOSES, OPENS, Pair, Piece, by_chunk, collapse, conclude, halves
from bsp.meter import Meter, combine
from bsp.plan import Outcome, Request, Schedule, prepare, sources_of
from bsp.progress import Progress
from bsp.reduction import Reduction, Slope
from bsp.repair import review
from bsp.team import Team

BATCH = 1 << 23  # nodes that a rank receives before it stops to collapse them


def run(request: Request, team: Team) -> Outcome:
    with ExitStack() as cleanup:
        cleanup.callback(forget_pipes)
        chunks = team.on_root(lambda: request.cut(team.size))
        reduction = team.on_each(lambda: prepare(request.recipe, sources_of(chunks)))
        if reduction.needs_scratch:
            is_spread = team.is_spread()
            folder = team.on_root(lambda: cleanup.enter_context(scratch.scratch_folder(reduction, is_spread)))
            team.on_each(lambda: scratch.enter(reduction, folder))
        return _supersteps(Rank(team, reduction, chunks), request)


def _supersteps(rank: "Rank", request: Request) -> Outcome:
    reduction, chunks = rank.reduction, rank.chunks

    rank.build_hills(request.shows_progress)
    shapes = rank.share_shapes()  # superstep 1
    schedule = Schedule.of(shapes, request.algorithm, reduction, rank.team.size)
    pairs = rank.exchange(schedule)  # superstep 2
    pieces = {
        pair.number: collapse(reduction, chunks[pair.closer], opens, closes, schedule.composes)
        for pair, opens, closes in pairs
    }
    middles, gathered = rank.gather(pieces)  # superstep 3
    answer = rank.finish(lambda: conclude(reduction, chunks, shapes, schedule.pairs, middles, gathered))
    return rank.outcome(answer, schedule)


class Rank:
    """One rank's hills, and how they move."""

    def __init__(self, team: Team, reduction: Reduction, chunks: list[Chunk]) -> None:
        self.team, self.reduction, self.chunks = team, reduction, chunks
        self.meter = Meter(lambda: team.bytes_sent)
        self.holders = holders_of(chunks, team.size)
        self.hills: dict[int, Hill] = {}
        self.refolds: list[int] = []
        self.visits = 0

    def build_hills(self, shows_progress: bool) -> None:
        mine = [chunk for chunk in self.chunks if self.holders[chunk.number] == self.team.rank]
        with Progress(sum(sizes_of(mine)), sum(sizes_of(self.chunks)), shows_progress and self.team.rank == 0) as bar:
            self.hills = {chunk.number: build_hill(self.reduction, chunk, None, bar.advance) for chunk in mine}
        self.meter.lap("hills")

    def share_shapes(self) -> list[Shape]:
        """One allgather of the shapes, and one more for each round of repair."""
        shapes = [Shape()] * len(self.chunks)
        fresh = list(self.hills)
        while True:
            for shared in self.team.allgather([(number, self.hills[number].shape) for number in fresh]):
                for number, shape in shared:
                    shapes[number] = shape
            refolds, accepted = review(self.chunks, shapes)
            if not refolds:
                break
            self.refolds.append(len(refolds))
            fresh = [number for number in refolds if number in self.hills]
            self.hills |= {number: build_hill(self.reduction, self.chunks[number], refolds[number]) for number in fresh}
        self.hills = {
            number: accepted_hill(self.reduction, hill, number, accepted) for number, hill in self.hills.items()
        }
        self.meter.lap("shapes")
        return accepted

    def _batches(self, schedule: Schedule) -> list[list[tuple[Pair, int]]]:
        batches: dict[int, list[tuple[Pair, int]]] = defaultdict(list)
        owned = [0] * self.team.size
        for pair, owner in zip(schedule.pairs, schedule.owners(self.chunks, self.holders), strict=True):
            batches[owned[owner] // BATCH].append((pair, owner))
            owned[owner] += min(pair.length, BATCH)
        return [batches[number] for number in sorted(batches)]

    def exchange(self, schedule: Schedule) -> Iterator[tuple[Pair, Slope, Slope]]:
        """Send each half to its pair's owner, point to point, and yield the pairs that we own."""
        touching = by_chunk(schedule.pairs)
        held = {
            key: half for number, hill in self.hills.items() for key, half in halves(hill, number, touching[number])
        }
        batches = self._batches(schedule)
        self.meter.lap("schedule")
        for batch in batches:
            parcels: dict[int, dict[tuple[int, int], Slope]] = defaultdict(dict)
            for pair, owner in batch:
                for key in held.keys() & {(pair.number, OPENS), (pair.number, CLOSES)}:
                    parcels[owner][key] = held[key]
            mine = [pair for pair, owner in batch if owner == self.team.rank]
            senders = {self.holders[chunk] for pair in mine for chunk in (pair.opener, pair.closer)}
            arrived = {
                key: half for parcel in self.team.exchange(parcels, senders).values() for key, half in parcel.items()
            }
            self.meter.lap("exchange")
            for pair in mine:
                yield pair, arrived.pop((pair.number, OPENS)), arrived.pop((pair.number, CLOSES))
            self.meter.lap("contexts")
        self.meter.lap("exchange")
        self.meter.lap("contexts")

    def gather(self, pieces: dict[int, Piece | Fault]) -> tuple[dict[int, Any], dict[int, Any]]:
        """One gather to the root of every middle and piece."""
        middles = {number: hill.middle for number, hill in self.hills.items()}
        for their_middles, their_pieces in self.team.gather((middles, pieces))[1:]:
            middles |= their_middles
            pieces |= their_pieces
        self.meter.lap("gather")
        return middles, pieces

    def finish(self, conclude: Callable[[], Any]) -> Any:
        """Finish on the root. A job that gives rows then goes back down, in one superstep for each visit."""
        team = self.team

        def serve(method: str, tasks: Sequence[Any]) -> list[Any]:
            self.visits += 1
            mine = team.on_each(lambda: list(map(getattr(self.reduction, method), tasks[team.rank :: team.size])))
            results = team.gather(mine)
            return [results[index % team.size][index // team.size] for index in range(len(tasks) if results else 0)]

        def lead() -> Any:
            try:
                answer = conclude()
                self.meter.lap("finish")
                return self.reduction.deliver(answer, lambda *order: serve(*team.broadcast(order)))
            finally:
                team.broadcast(None)

        while self.reduction.goes_down and team.rank and (order := team.broadcast(None)):
            with suppress(Error):  # the root has it too, and ends the job with it
                serve(*order)
        answer = team.on_root(lead if self.reduction.goes_down else conclude)
        self.meter.lap("rows" if self.reduction.goes_down else "finish")
        return answer

    def outcome(self, answer: Any, schedule: Schedule) -> Outcome:
        """Collect warnings and measures on the root."""
        gathered = self.team.gather((self.reduction.warnings, self.meter.reading()))
        warnings = sorted({warning for theirs, _ in gathered for warning in theirs})
        measures = combine([reading for _, reading in gathered]) if gathered else {}
        measures["supersteps"] = 3 + len(self.refolds) + self.visits
        return Outcome(self.reduction.name, answer, self.chunks, schedule, self.refolds, warnings, measures)
