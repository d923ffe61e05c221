"""Tasks in forked workers, with the shuffle in the driver's memory."""

import contextlib
import pickle
import selectors
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cloudpickle

from bsp.base.cores import usable_cores
from bsp.base.turns import standing_still
from bsp.errors import FAILURES, Error, in_user_code
from bsp.team.forks import Link, Worker, flush_prints
from bsp.team.team import Team
from mapreduce_facade.engines import ATTEMPTS, Engine
from mapreduce_facade.tasks import Items, Resident, Round

# A worker's own.
_readers: dict[int, Callable[[Any], Any]] = {}
_data: dict[tuple[int, int], Any] = {}
_round = lru_cache(1)(cloudpickle.loads)


def _guarded(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Error | None, bool]:
    """Return a result, or an error and whether it is final. Bad input is not worth a second try."""
    try:
        return function(*arguments), None, True
    except FAILURES as error:
        return None, in_user_code(error, "a task"), isinstance(error, Error)


def _serve(readers: dict[int, bytes], link: Link) -> None:
    _learn(readers)
    while True:
        function, arguments = link.receive()
        outcome = _guarded(function, *arguments)
        flush_prints()
        link.send(outcome)


def _map(round: bytes, task: tuple[int, int], split: bytes) -> dict[int, bytes]:
    def data() -> Any:
        if task not in _data:
            _data[task] = _readers[task[0]](cloudpickle.loads(split))
        return _data[task]

    return {partition: pickle.dumps(pairs, 5) for partition, pairs in _round(round).map_task(task, data).items()}


def _reduce(round: bytes, partition: int, buckets: list[tuple[tuple[int, int], bytes]]) -> bytes:
    return pickle.dumps(
        _round(round).reduce_task(partition, ((task, pickle.loads(pairs)) for task, pairs in buckets)), 5
    )


def _learn(readers: dict[int, bytes]) -> None:
    _readers.update({number: cloudpickle.loads(read) for number, read in readers.items()})


def _call(step: bytes) -> None:
    cloudpickle.loads(step)()


def _forget() -> None:
    _data.clear()


class Task(NamedTuple):
    worker: int
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class Local(Engine):
    """Each task is sent to the worker that holds its data. A worker that dies is replaced."""

    def __init__(self, team: Team, workers: int | None = None) -> None:
        super().__init__(team)
        self.workers = workers or usable_cores()
        self._started: dict[int, Worker] = {}
        self._readers: dict[int, bytes] = {}

    def stop(self) -> None:
        while self._started:
            self._started.popitem()[1].end()

    def _submit(self, task: Task, running: selectors.BaseSelector) -> None:
        if task.worker not in self._started:
            self._started[task.worker] = Worker(partial(_serve, self._readers))
        worker = self._started[task.worker]
        with contextlib.suppress(ConnectionError):  # we learn of its death when we ask for the result
            worker.link.send((task.function, task.arguments))
        running.register(worker, selectors.EVENT_READ, task.worker)

    def _run_all(self, tasks: Sequence[Task]) -> list[Any]:
        """Run each worker's tasks one at a time, so that a death is charged to the task that met it."""
        queues: dict[int, deque[int]] = defaultdict(deque)
        for index, task in enumerate(tasks):
            queues[task.worker].append(index)
        results, attempts = [None] * len(tasks), [0] * len(tasks)
        failures: dict[int, Error] = {}
        with self.progress(len(tasks)) as progress, selectors.PollSelector() as running:
            for queue in queues.values():
                self._submit(tasks[queue[0]], running)
            while running.get_map():
                with standing_still():
                    events = running.select()
                for ready, _ in events:
                    queue = queues[worker := running.unregister(ready.fileobj).data]
                    attempts[index := queue[0]] += 1
                    try:
                        results[index], error, is_final = self._started[worker].link.receive()
                    except ConnectionError:
                        self._started.pop(worker).end()
                        error, is_final = Error(f"a task's worker died {ATTEMPTS} times; is memory short?"), False
                    if is_final or attempts[index] == ATTEMPTS:
                        failures |= {index: error} if error else {}
                        queue.popleft()
                        progress.advance(1)
                    # After a failure only earlier tasks matter, since the first error is the one reported.
                    if queue and queue[0] < min(failures, default=len(tasks)):
                        self._submit(tasks[queue[0]], running)
        if failures:
            raise failures[min(failures)]
        return results

    def _on_each(self, function: Callable[..., None], *arguments: Any) -> None:
        self._run_all([Task(worker, function, arguments) for worker in range(self.workers)])

    def warm_up(self, step: Callable[[], Any]) -> None:
        self._on_each(_call, cloudpickle.dumps(step))
        super().warm_up(step)

    def keep(self, read: Callable[[Any], Any], splits: Sequence[Any], sizes: Sequence[int] = ()) -> Resident:
        resident = super().keep(read, splits, sizes)
        pickled = {resident.number: cloudpickle.dumps(read)}
        self._on_each(_learn, pickled)
        self._readers = self._readers | pickled
        return resident

    def forget(self) -> None:
        self._on_each(_forget)

    def run(self, round: Round, residents: Sequence[Resident]) -> Items:
        self.rounds += 1
        pickled = cloudpickle.dumps(round)
        maps = [
            Task(resident.holders[index], _map, (pickled, (resident.number, index), cloudpickle.dumps(split)))
            for resident in residents
            for index, split in enumerate(resident.splits)
        ]
        outputs = self._run_all(maps)
        self.meter.lap(round.phases.map)
        buckets = defaultdict(list)
        for task, output in zip(maps, outputs, strict=True):
            for partition, pairs in output.items():
                buckets[partition].append((task.arguments[1], pairs))
                self.bytes_sent += len(pairs)
        self.meter.lap(round.phases.shuffle)
        reduced = self._run_all(
            [Task(key % self.workers, _reduce, (pickled, key, buckets[key])) for key in sorted(buckets)]
        )
        self.meter.lap(round.phases.reduce)
        self.bytes_sent += sum(map(len, reduced))
        results = [result for part in reduced for result in pickle.loads(part)]
        self.meter.lap(round.phases.collect)
        return results
