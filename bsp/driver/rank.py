"""One rank's part in each superstep. Every method that talks to the team is collective."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from bsp.driver.meter import Meter, measures_of
from bsp.driver.progress import Progress
from bsp.driver.report import Outcome
from bsp.inputs.chunks import Chunk, holders_of, sizes_of
from bsp.steps.hill import Fault, Hill, Shape, accepted_hill, build_hill
from bsp.steps.mating import CLOSES, OPENS, Pair, Piece, by_chunk, halves
from bsp.steps.reduction import Reduction, Slope
from bsp.steps.repair import review
from bsp.steps.schedule import Schedule
from bsp.team.team import Team

BATCH = 1 << 23  # nodes that a rank receives before it stops to collapse them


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
            refolds, accepted = review(self.reduction, self.chunks, shapes)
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
        measures["supersteps"] = 3 + len(self.refolds) + self.visits
        return Outcome(self.reduction.name, answer, self.chunks, schedule, self.refolds, warnings, measures)
