"""Tasks on MPI ranks, which shuffle point to point. The root is the driver, and works too."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from bsp.driver.meter import Meter
from bsp.errors import FAILURES, Error, Unsendable, in_user_code
from bsp.team.pickling import WORTH_A_MESSAGE, buffers_of
from bsp.team.team import Team
from mapreduce_facade.engines import Engine
from mapreduce_facade.tasks import Items, Resident, Round

T = TypeVar("T")


def _sealed(items: list[Any], travels: bool) -> Any:
    """Pickle them before the ranks agree to go on, so that all can hear of a value that cannot travel."""
    return tuple(np.asarray(buffer) for buffer in buffers_of(items, WORTH_A_MESSAGE)) if travels else items


def _opened(sealed: Any) -> list[Any]:
    return pickle.loads(sealed[0], buffers=sealed[1:]) if isinstance(sealed, tuple) else sealed


class Mpi(Engine):
    def __init__(self, team: Team) -> None:
        super().__init__(team)
        self.workers, self.is_spread, self.meter = team.size, team.is_spread, Meter(team)
        self._kept: dict[int, Resident] = {}
        self._data: dict[tuple[int, int], Any] = {}

    def lead(self, driver: Callable[[], T]) -> T:
        return self.team.lead(driver, lambda order: self._obey(partial(cloudpickle.loads, order)))

    def _obey(self, order: Callable[[], Any]) -> Any:
        method, arguments = self.team.on_each(order)
        return getattr(self, method)(*arguments)

    def _everywhere(self, method: Callable[..., T], *arguments: Any) -> T:
        """Have every rank call one of the collective methods below."""
        order = method.__name__, arguments
        self.team.broadcast(cloudpickle.dumps(order) if self.workers > 1 else None)
        return self._obey(lambda: order)

    def warm_up(self, step: Callable[[], Any]) -> None:
        self.rounds = 0
        self._everywhere(self._warm_up, step)

    def keep(self, read: Callable[[Any], Any], splits: Sequence[Any], sizes: Sequence[int] = ()) -> Resident:
        resident = super().keep(read, splits, sizes)
        self._everywhere(self._keep, resident)
        return resident

    def forget(self) -> None:
        self._everywhere(self._forget)

    def run(self, round: Round, residents: Sequence[Resident]) -> Items:
        self.rounds += 1
        return self._everywhere(self._run, round, [resident.number for resident in residents])

    def readings(self) -> list[dict[str, Any]]:
        return self._everywhere(self._readings)

    def _warm_up(self, step: Callable[[], Any]) -> None:
        self.team.on_each(step)
        self.meter = Meter(self.team)

    def _keep(self, resident: Resident) -> None:
        self._kept[resident.number] = resident

    def _forget(self) -> None:
        self._kept, self._data = {}, {}

    def _readings(self) -> list[dict[str, Any]]:
        return self.team.gather(self.meter.reading())

    def _read(self, task: tuple[int, int]) -> Any:
        if task not in self._data:
            resident = self._kept[task[0]]
            self._data[task] = resident.read(resident.splits[task[1]])
        return self._data[task]

    def _run(self, round: Round, numbers: list[int]) -> Items:
        team = self.team
        holders = {(number, split): rank for number in numbers for split, rank in enumerate(self._kept[number].holders)}
        mine = [task for task, rank in holders.items() if rank == team.rank]
        parcels: dict[int, list[Any]] = defaultdict(list)
        failure = None
        with self.progress(len(mine)) as progress:
            for task in mine:
                try:
                    for partition, pairs in round.map_task(task, partial(self._read, task)).items():
                        parcels[partition % team.size].append((partition, task, pairs))
                except FAILURES as error:
                    failure = task, in_user_code(error, "a task")
                    break
                progress.advance(1)
        self.meter.lap(round.phases.map)
        try:
            outgoing = {rank: _sealed(parcel, rank != team.rank) for rank, parcel in parcels.items()}
        except Unsendable as error:
            outgoing, failure = {}, failure or (mine[0], Error(str(error)))
        shared = team.allgather((failure, sum(1 << rank for rank in parcels)), team.size // 8 + 64)
        if failures := [failure for failure, _ in shared if failure]:
            raise min(failures, key=lambda failure: failure[0])[1]
        buckets = defaultdict(list)
        senders = [rank for rank, (_, receivers) in enumerate(shared) if receivers >> team.rank & 1]
        for parcel in team.exchange(outgoing, senders).values():
            for partition, task, pairs in _opened(parcel):
                buckets[partition].append((task, pairs))
        self.meter.lap(round.phases.shuffle)

        def reduce_all() -> Any:
            results = [
                each for partition in sorted(buckets) for each in round.reduce_task(partition, buckets.pop(partition))
            ]
            return _sealed(results, team.rank != 0)

        results = team.on_each(reduce_all, "a task raised")
        self.meter.lap(round.phases.reduce)
        gathered = [result for theirs in team.gather(results) for result in _opened(theirs)]
        self.meter.lap(round.phases.collect)
        return gathered
