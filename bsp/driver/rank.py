"""One rank's part in each superstep. Every method that talks to the team is collective."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from bsp.driver.meter import Meter, measures_of
from bsp.driver.progress import Progress
from bsp.driver.report import Outcome
from bsp.inputs.chunks import Chunk, Pace, holders_of, sizes_of, wave_width
from bsp.steps.hill import Fault, Hill, Shape, Start, accepted_hill, build_hill
from bsp.steps.mating import CLOSES, OPENS, Pair, Piece, by_chunk, halves
from bsp.steps.reduction import Reduction, Slope
from bsp.steps.repair import review
from bsp.steps.schedule import Schedule
from bsp.team.team import Team

BATCH = 1 << 23  # nodes that a rank receives before it stops to collapse them
SMALL_INPUT = 1 << 24, 1 << 20  # bytes of plain files, and of streams


class Rank:
    """One rank's hills, and how they move."""

    def __init__(self, team: Team, reduction: Reduction, chunks: list[Chunk]) -> None:
        self.team, self.reduction, self.chunks = team, reduction, chunks
        self.meter = Meter(lambda: team.bytes_sent)
        self.holders = holders_of(chunks, team.size, reduction.pace)
        self.hills: dict[int, Hill] = {}
        self.refolds: list[int] = []
        self.shapes: list[Shape] = []  # those that are confirmed
        self._onward: Start | None = None
        self.visits = self._waves = 0

    def waves(self, shows_progress: bool) -> Iterator[Sequence[Chunk]]:
        """Yield all the chunks at once, unless rows leave as the run goes. Stop at a fault, or at the last row."""
        reduction, team = self.reduction, self.team
        width, whole = wave_width(self.chunks, team.size, reduction.pace), sum(sizes_of(self.chunks))
        mine = [chunk for chunk in self.chunks if self.holders[chunk.number] == team.rank]
        with Progress(sum(sizes_of(mine)), whole, shows_progress and team.rank == 0) as self._bar:
            for first in range(0, len(self.chunks), width):
                yield self.chunks[first : first + width]
                if self.shapes[-1].fault:
                    return
                if reduction.pace != Pace.AT_ONCE and not team.on_root(partial(reduction.pour, self.shapes[first:])):
                    last, stop = self.chunks[len(self.shapes) - 1], self.shapes[-1].stop
                    self.chunks = [*self.chunks[: last.number], last._replace(end=stop.offset if stop else last.end)]
                    return

    def _advance(self, chunk: Chunk, count: int) -> None:
        self._bar.advance(count)
        if self.reduction.outlet:
            self.reduction.outlet.advance(count * self.team.size / SMALL_INPUT[bool(chunk.source.stream)])

    def build_hills(self, wave: Sequence[Chunk]) -> None:
        for chunk in wave:
            if self.holders[chunk.number] == self.team.rank:
                start = self._onward if chunk is wave[0] and not chunk.is_first else None
                self.hills[chunk.number] = build_hill(self.reduction, chunk, start, partial(self._advance, chunk))
        self.meter.lap("hills")

    def share_shapes(self, wave: Sequence[Chunk]) -> None:
        """One allgather of the shapes, and one more for each round of repair."""
        shapes = dict.fromkeys((chunk.number for chunk in wave), Shape())
        fresh = mine = [number for number in shapes if number in self.hills]
        while True:
            for shared in self.team.allgather({number: self.hills[number].shape for number in fresh}):
                shapes |= shared
            refolds, accepted, onward = review(self.reduction, wave, list(shapes.values()), self._onward)
            if not refolds:
                break
            self.refolds.append(len(refolds))
            fresh = [number for number in refolds if number in self.hills]
            self.hills |= {number: build_hill(self.reduction, self.chunks[number], refolds[number]) for number in fresh}
        self.shapes += accepted
        self.hills |= {
            number: accepted_hill(self.reduction, self.hills[number], number, self.shapes) for number in mine
        }
        self._onward, self._waves = onward, self._waves + 1
        self.meter.lap("shapes")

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

        def conclude_and_deliver() -> Any:
            answer = conclude()
            self.meter.lap("finish")
            return self.reduction.deliver(answer, lambda *order: self._visit(self.team.broadcast(order)))

        goes_down = self.reduction.goes_down
        answer = self.team.lead(conclude_and_deliver, self._visit) if goes_down else self.team.answer(conclude)
        self.meter.lap("rows" if goes_down else "finish")
        return answer

    def _visit(self, order: tuple[Any, ...]) -> list[Any]:
        """Share out the calls of one of the reduction's methods, and gather the results in order."""
        team, (method, tasks) = self.team, order
        self.visits += 1
        mine = team.on_each(lambda: [method(self.reduction, task) for task in tasks[team.rank :: team.size]])
        results = team.gather(mine)
        return [results[index % team.size][index // team.size] for index in range(len(tasks) if results else 0)]

    def outcome(self, answer: Any, schedule: Schedule) -> Outcome:
        """Collect warnings and measures on the root."""
        gathered = self.team.gather((self.reduction.warnings, self.meter.reading()))
        warnings = sorted({warning for theirs, _ in gathered for warning in theirs})
        measures = measures_of([reading for _, reading in gathered]) if gathered else {}
        measures["supersteps"] = 2 + self._waves + len(self.refolds) + self.visits
        return Outcome(self.reduction.name, answer, self.chunks, schedule, self.refolds, warnings, measures)
