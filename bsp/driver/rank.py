"""One rank's part in each superstep. Every method that talks to the team is collective."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from operator import mul
from typing import Any

import numpy as np

from bsp.driver import scratch, splitting
from bsp.driver.meter import Meter, measures_of
from bsp.driver.progress import Progress
from bsp.driver.report import Outcome
from bsp.errors import Misguessed
from bsp.inputs.chunks import ENTERED, Chunk, Pace, chunks_of, holders_of, sizes_of, wave_width
from bsp.inputs.parts import UNKNOWN_END
from bsp.native.structs import Array
from bsp.steps.hill import Hill, Start, accepted_hill, build_hill
from bsp.steps.mating import CLOSES, OPENS, halves
from bsp.steps.pairs import Pair, by_chunk
from bsp.steps.reduction import Piece, Reduction, Share, Slope
from bsp.steps.repair import review
from bsp.steps.schedule import Schedule
from bsp.steps.shapes import Fault, Shapes, pack
from bsp.team.team import Team

BATCH = 1 << 23  # nodes that a rank receives before it stops to collapse them
SMALL_INPUT = 1 << 24, 1 << 20  # bytes of plain files, and of streams


class Alarmed(BaseException):
    """Another rank could not prepare. No step may take this for a fault of its own."""


def _batches(lengths: Array, owners: Array) -> Array:
    """Number each pair's exchange, so that an owner gets about `BATCH` nodes in each."""
    order, batches = owners.argsort(kind="stable"), np.empty_like(owners)
    lengths = np.minimum(lengths[order], BATCH)
    before = lengths.cumsum() - lengths
    batches[order] = (before - before[np.searchsorted(owners[order], owners[order])]) // BATCH
    return batches


class Rank:
    """One rank's hills, and how they move."""

    def __init__(self, team: Team, reduction: Reduction, chunks: list[Chunk], meter: Meter) -> None:
        self.team, self.reduction, self._planned, self.meter = team, reduction, chunks, meter
        self.chunks: list[Chunk] = []  # those that have been taken up
        self.holders: list[int] = []
        self.hills: dict[int, Hill] = {}
        self.refolds: list[int] = []
        self._waves: list[Shapes] = []  # those of each wave that are confirmed
        self._onward: Start | None = None
        self._confirmed = 0
        self._may_retry = False
        self._accounts: list[tuple[set[str], dict[str, Any]]] = []  # the ranks' warnings and measures, on the root

    def shapes(self) -> Shapes:
        return Shapes.joined(self._waves)

    def _take_up(self, wave: list[Chunk], holders: Sequence[int]) -> list[Chunk]:
        if (wave[0].number, wave[-1].number) != (len(self.chunks), len(self.chunks) + len(wave) - 1):
            wave = [chunk._replace(number=number) for number, chunk in enumerate(wave, len(self.chunks))]
        self.chunks += wave
        self.holders += holders
        return wave

    def _split(self, whole: Chunk, count: int | None) -> Iterator[list[Chunk]]:
        """A dealt part that fails is dealt again, and in the end folded by the root, which can read on."""
        if whole.way == ENTERED:
            waves = splitting.entered(whole, self.reduction, self.team, count)
        else:
            waves = splitting.dealt(whole, self.reduction, self.team, self.meter)
        again = None
        with contextlib.closing(waves), contextlib.suppress(StopIteration):
            while True:
                parts = waves.send(again)
                wave = self._take_up(chunks_of(whole, parts), [holder for holder, *_ in parts])
                self._may_retry = whole.way != ENTERED and wave[-1].end != UNKNOWN_END
                yield wave
                self._may_retry, confirmed = False, self._confirmed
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
                continue
            for first in range(0, len(chunks), width):
                yield self._take_up(chunks[first : first + width], holders[first : first + width])

    def waves(self, shows_progress: bool, count: int | None) -> Iterator[Sequence[Chunk]]:
        """Yield all the chunks at once, unless a stream is split or rows leave as the run goes.

        Stop at a fault, or at the last row.
        """
        reduction, team, is_shown = self.reduction, self.team, shows_progress and self.team.rank == 0
        with (
            Progress(*self._own_and_all_bytes() if is_shown else (0, 0), is_shown) as self._bar,
            contextlib.closing(self._all_waves(count)) as waves,
        ):
            for wave in waves:
                yield wave
                confirmed = self._waves[-1]
                if confirmed and confirmed[-1].fault:
                    return
                if reduction.pace != Pace.AT_ONCE and not team.on_root(partial(reduction.pour, confirmed)):
                    last, stop = self.chunks[self._confirmed - 1], self.shapes()[-1].stop
                    self.chunks = [*self.chunks[: last.number], last._replace(end=stop.offset if stop else last.end)]
                    return

    def _own_and_all_bytes(self) -> tuple[int, int]:
        chunks, ranks, sizes = self._planned, self.team.size, sizes_of(self._planned)
        holders = holders_of(chunks, ranks, self.reduction.pace)
        shares = (1 / ranks if chunk.way else holder == 0 for chunk, holder in zip(chunks, holders, strict=True))
        return round(sum(map(mul, sizes, shares))), sum(sizes)

    def _advance(self, chunk: Chunk, count: int) -> None:
        if self.team.is_alarmed():
            raise Alarmed
        self._bar.advance(count)
        if self.reduction.outlet:
            self.reduction.outlet.advance(count * self.team.size / SMALL_INPUT[bool(chunk.source.stream)])

    def _own(self, wave: Sequence[Chunk]) -> list[int]:
        first, rank = wave[0].number, self.team.rank
        return [number for number, holder in enumerate(self.holders[first:], first) if holder == rank]

    def build_hills(self, wave: Sequence[Chunk]) -> None:
        own = [self.chunks[number] for number in self._own(wave)]
        self.meter.lap("plan")
        try:
            for chunk in own:
                start = self._onward if chunk is wave[0] and not chunk.is_first else None
                self.hills[chunk.number] = build_hill(self.reduction, chunk, start, partial(self._advance, chunk))
        except Alarmed:
            self.team.share(None)  # which raises that rank's error
        self.meter.lap("hills")

    def share_shapes(self, wave: Sequence[Chunk]) -> None:
        """One allgather of the shapes, and one more for each round of repair."""
        shapes, first = Shapes.blank(len(wave)), wave[0].number
        fresh = mine = self._own(wave)
        while True:
            shapes.updated(self.team.share(pack({number - first: self.hills[number].shape for number in fresh})))
            self.meter.supersteps += 1
            refolds, accepted, onward = review(self.reduction, wave, shapes, self._onward)
            if not refolds:
                break
            self.refolds.append(len(refolds))
            fresh = [number for number in refolds if number in self.hills]
            self.hills |= {number: build_hill(self.reduction, self.chunks[number], refolds[number]) for number in fresh}
        if self._may_retry and accepted[-1].fault and not isinstance(accepted[-1].fault.error, Misguessed):
            sound = len(accepted) - 1
            _, accepted, onward = review(self.reduction, wave[:sound], shapes.head(sound), self._onward)
            for number in (number for number in mine if number >= first + sound):
                del self.hills[number]
            mine = [number for number in mine if number in self.hills]
        self._waves.append(accepted)
        self.hills |= {
            number: accepted_hill(self.reduction, self.hills[number], number - first, accepted) for number in mine
        }
        self._onward, self._confirmed = onward, self._confirmed + len(accepted)
        self.meter.lap("shapes")

    def exchange(self, schedule: Schedule) -> Iterator[tuple[Pair, Slope, Slope]]:
        """Send each half to its pair's owner, point to point, and yield the pairs that we own."""
        pairs, rank, holders = schedule.pairs, self.team.rank, np.array(self.holders)
        owners = schedule.owners(self.chunks, holders)
        batches = _batches(pairs.lengths, owners)
        touching = by_chunk(pairs.where((holders[pairs.openers] == rank) | (holders[pairs.closers] == rank)))
        self.meter.lap("schedule")
        parcels: dict[int, dict[int, dict[tuple[int, int], Slope]]] = defaultdict(lambda: defaultdict(dict))
        for number, hill in self.hills.items():
            for key, half in halves(hill, number, touching[number]):
                parcels[batches[key[0]]][int(owners[key[0]])][key] = half
        for batch in range(batches.max(initial=-1) + 1):
            mine = pairs.where((owners == rank) & (batches == batch))
            senders = {*holders[mine.openers].tolist(), *holders[mine.closers].tolist()}
            arrived = dict(chain(*map(dict.items, self.team.exchange(parcels.pop(batch, {}), senders).values())))
            self.meter.lap("exchange")
            for pair in mine:
                yield pair, arrived.pop((pair.number, OPENS)), arrived.pop((pair.number, CLOSES))
            self.meter.lap("contexts")
        self.meter.lap("exchange")

    def gather(self, pieces: dict[int, Piece | Fault]) -> Share:
        """One gather to the root of every middle and piece. The ranks' warnings and measures go with them."""
        share = self.reduction.pack(Share({number: hill.middle for number, hill in self.hills.items()}, pieces, []))
        self.meter.lap("contexts")
        gathered = self.team.gather((share, self._account()))
        self._accounts, share = [account for _, account in gathered], Share.joined(share for share, _ in gathered)
        self.meter.supersteps += 2  # the exchange, and this
        self.meter.lap("gather")
        return share

    def _account(self) -> tuple[set[str], dict[str, Any]]:
        return self.reduction.warnings, self.meter.reading()

    def finish(self, conclude: Callable[[], Any]) -> Any:
        """Finish on the root. A job that gives rows then goes back down, in one superstep for each visit."""

        def visit(*order: Any) -> list[Any]:
            return self._visit(self.team.broadcast(order))

        def conclude_and_deliver() -> Any:
            answer = conclude()
            self.meter.lap("finish")
            answer = self.reduction.deliver(answer, visit)
            scratch.clear(self.reduction, visit)
            return answer

        goes_down = self.reduction.goes_down
        answer = self.team.lead(conclude_and_deliver, self._visit) if goes_down else self.team.answer(conclude)
        self.meter.lap("rows" if goes_down else "finish")
        return answer

    def _visit(self, order: tuple[Any, ...]) -> list[Any]:
        """Share out the calls of one of the reduction's methods, and gather the results in order."""
        team, (method, tasks) = self.team, order
        self.meter.supersteps += 1
        mine = team.on_each(lambda: [method(self.reduction, task) for task in tasks[team.rank :: team.size]])
        results = team.gather(mine)
        return [results[index % team.size][index // team.size] for index in range(len(tasks) if results else 0)]

    def outcome(self, answer: Any, schedule: Schedule) -> Outcome:
        """Collect warnings and measures on the root."""
        gathered = self.team.gather(self._account()) if self.reduction.goes_down else self._accounts
        if gathered:  # the root's own has grown since
            gathered[0] = self._account()
        warnings = sorted(self.reduction.telling({warning for theirs, _ in gathered for warning in theirs}))
        measures = measures_of([reading for _, reading in gathered]) if gathered else {}
        measures["supersteps"] = self.meter.supersteps
        return Outcome(self.reduction.name, answer, self.chunks, schedule, self.refolds, warnings, measures)
