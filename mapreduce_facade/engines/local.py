"""Tasks in the standard library's process pool, with the shuffle in the driver's memory."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle

from bsp.base.launchers import usable_cores
from bsp.errors import FAILURES, Error, in_user_code
from bsp.team.team import Team
from mapreduce_facade.engines import ATTEMPTS, Engine
from mapreduce_facade.tasks import Pairs, Resident, Round

# A worker's own.
_readers: dict[int, Callable[[Any], Any]] = {}
_data: dict[tuple[int, int], Any] = {}
_round = lru_cache(1)(cloudpickle.loads)


def _start_worker() -> None:
    def end_with_driver(driver: Any) -> None:
        driver.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver ends us
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_driver, args=[multiprocessing.parent_process()], daemon=True).start()


def _guarded(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Error | None, bool]:
    """Return a result, or an error and whether it is final. Bad input is not worth a second try."""
    try:
        return function(*arguments), None, True
    except FAILURES as error:
        return None, in_user_code(error, "a task"), isinstance(error, Error)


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
    """A pool for each worker, so that a task can be sent to where its data is."""

    def __init__(self, team: Team, workers: int | None = None) -> None:
        super().__init__(team)
        self.workers = workers or usable_cores()
        self._pools: dict[int, Any] = {}
        self._readers: dict[int, bytes] = {}

    def _end(self, worker: int) -> None:
        pool = self._pools.pop(worker)
        for process in list(pool._processes.values()):
            process.kill()
        pool.shutdown(cancel_futures=True)

    def stop(self) -> None:
        for worker in list(self._pools):
            self._end(worker)

    def _submit(self, task: Task) -> Future[Any]:
        try:
            if task.worker not in self._pools:
                # Forked, so that a script needs no `__main__` guard.
                pool: Any = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _start_worker)
                self._pools[task.worker] = pool
                pool.submit(_learn, self._readers)
                pool._result_queue._writer.close()  # or a worker killed in mid-result leaves the pool waiting
            return self._pools[task.worker].submit(_guarded, task.function, *task.arguments)
        except BrokenExecutor as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed

    def _run_all(self, tasks: Sequence[Task]) -> list[Any]:
        """Run each worker's tasks one at a time, so that a death is charged to the task that met it."""
        queues: dict[int, deque[int]] = defaultdict(deque)
        for index, task in enumerate(tasks):
            queues[task.worker].append(index)
        running = {self._submit(tasks[queue[0]]): worker for worker, queue in queues.items()}
        results, attempts = [None] * len(tasks), [0] * len(tasks)
        failures: dict[int, Error] = {}
        with self.progress(len(tasks)) as progress:
            while running:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    queue = queues[worker := running.pop(future)]
                    attempts[index := queue[0]] += 1
                    try:
                        results[index], error, is_final = future.result()
                    except BrokenExecutor:
                        self._end(worker)
                        error, is_final = Error(f"a task's worker died {ATTEMPTS} times; is memory short?"), False
                    if is_final or attempts[index] == ATTEMPTS:
                        failures |= {index: error} if error else {}
                        queue.popleft()
                        progress.advance(1)
                    # After a failure only earlier tasks matter, since the first error is the one reported.
                    if queue and queue[0] < min(failures, default=len(tasks)):
                        running[self._submit(tasks[queue[0]])] = worker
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

    def run(self, round: Round, residents: Sequence[Resident]) -> Pairs:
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
