"""One rank's part in each superstep. Every method that talks to the team is collective."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import mul
from typing import Any

from bsp.driver import splitting
from bsp.driver.meter import Meter, measures_of
from bsp.driver.progress import Progress
from bsp.driver.report import Outcome
from bsp.errors import Again
from bsp.inputs.chunks import ENTERED, Chunk, Pace, chunks_of, holders_of, sizes_of, wave_width
from bsp.inputs.parts import UNKNOWN_END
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
        self.team, self.reduction, self._planned = team, reduction, chunks
        self.meter = Meter(lambda: team.bytes_sent)
        self.chunks: list[Chunk] = []  # those that have been taken up
        self.holders: list[int] = []
        self.hills: dict[int, Hill] = {}
        self.refolds: list[int] = []
        self.shapes: list[Shape] = []  # those that are confirmed
        self._onward: Start | None = None
        self.visits = self._waves = 0
        self._may_retry = False

    def _take_up(self, chunks: Sequence[Chunk], holders: Sequence[int]) -> list[Chunk]:
        wave = [chunk._replace(number=number) for number, chunk in enumerate(chunks, len(self.chunks))]
        self.chunks += wave
        self.holders += holders
        return wave

    def _split(self, whole: Chunk, count: int | None) -> Iterator[list[Chunk]]:
        """A dealt part that fails is dealt again, and in the end folded by the root, which can read on."""
        waves = (splitting.entered if whole.way == ENTERED else splitting.dealt)(
            whole, self.reduction, self.team, count
        )
        again = None
        with contextlib.closing(waves), contextlib.suppress(StopIteration):
            while True:
                parts = waves.send(again)
                wave = self._take_up(chunks_of(whole, parts), [holder for holder, *_ in parts])
                self._may_retry = whole.way != ENTERED and wave[-1].end != UNKNOWN_END
                yield wave
                self._may_retry, confirmed = False, len(self.shapes)
                again = self.chunks[confirmed].begin if confirmed < len(self.chunks) else None
                del self.chunks[confirmed:], self.holders[confirmed:]
                for *_, part in parts:
                    part.release()

    def _all_waves(self, count: int | None) -> Generator[list[Chunk], None, None]:
        pace, ranks = self.reduction.pace, self.team.size
        for way, group in groupby(self._planned, lambda chunk: chunk.way):
            chunks = list(group)
            holders, width = holders_of(chunks, ranks, pace), wave_width(chunks, ranks, pace)
            if way:
                yield from (wave for whole in chunks for wave in self._split(whole, count))
            for first in range(0, 0 if way else len(chunks), width):
                yield self._take_up(chunks[first : first + width], holders[first : first + width])

    def waves(self, shows_progress: bool, count: int | None) -> Iterator[Sequence[Chunk]]:
        """Yield all the chunks at once, unless a stream is split or rows leave as the run goes.

        Stop at a fault, or at the last row.
        """
        reduction, team, whole = self.reduction, self.team, sum(sizes_of(self._planned))
        holders = holders_of(self._planned, team.size, reduction.pace)
        shares = (
            1 / team.size if chunk.way else holder == 0 for chunk, holder in zip(self._planned, holders, strict=True)
        )
        mine = round(sum(map(mul, sizes_of(self._planned), shares)))
        with (
            Progress(mine, whole, shows_progress and team.rank == 0) as self._bar,
            contextlib.closing(self._all_waves(count)) as waves,
        ):
            for wave in waves:
                yield wave
                if self.shapes and self.shapes[-1].fault:
                    return
                confirmed = self.shapes[wave[0].number :]
                if reduction.pace != Pace.AT_ONCE and not team.on_root(partial(reduction.pour, confirmed)):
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
        if self._may_retry and accepted[-1].fault and not isinstance(accepted[-1].fault.error, Again):
            sound = len(accepted) - 1
            _, accepted, onward = review(self.reduction, wave[:sound], list(shapes.values())[:sound], self._onward)
            for number in (number for number in mine if number >= wave[sound].number):
                del self.hills[number]
            mine = [number for number in mine if number in self.hills]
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
        warnings = sorted(self.reduction.telling({warning for theirs, _ in gathered for warning in theirs}))
        measures = measures_of([reading for _, reading in gathered]) if gathered else {}
        measures["supersteps"] = 2 + self._waves + len(self.refolds) + self.visits
        return Outcome(self.reduction.name, answer, self.chunks, schedule, self.refolds, warnings, measures)
