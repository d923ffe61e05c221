"""Tasks on PySpark, which does the shuffle and the retries."""

import os
import pickle
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

from bsp.errors import FAILURES, Error, in_user_code
from bsp.team.team import Team
from mapreduce_facade.engines import ATTEMPTS, Engine
from mapreduce_facade.shipment import Shipment
from mapreduce_facade.tasks import Items, Resident, Round, default_partition, grouped

LOG_SETTINGS = Path(__file__).with_name("log4j2.properties")
FAILURE = "hillfold-failure:"  # marks a task's own error within Java's report of it
STANDALONE = ("spark://", "local-cluster")
SLICE = 1 << 20  # bytes
BUCKETS, FAILED = 31, -1  # a reduce task holds one bucket of its keys at a time; a prime, unlike most counts of cores
Address = tuple[int, int, tuple[int, int], int]  # of a slice: its partition, its bucket, its map task and its number
LONGEST_WAIT, SHORTEST_LULL = 120, 2  # seconds; on a busy host an executor may take a minute to start


def is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _attempt(step: Callable[[], Any]) -> Any:
    """Return bad input's error as a result, since another try cannot help. Let Spark retry the rest."""
    try:
        return step()
    except Error as error:
        return error
    except FAILURES as error:
        raise RuntimeError(FAILURE + str(in_user_code(error, "a task")).encode(errors="replace").hex()) from error


def _read(read: Any, number: int, numbered_split: tuple[int, bytes]) -> tuple[tuple[int, int], bytes]:
    index, split = numbered_split
    return (number, index), pickle.dumps(_attempt(lambda: read.value.unpack()(pickle.loads(split))), 5)


def _slices(value: Any) -> Iterator[tuple[int, bytes]]:
    """PySpark refuses a record of 2 GiB, and copies a smaller one several times."""
    pickled = pickle.dumps(value, 5)
    return enumerate(pickled[at : at + SLICE] for at in range(0, len(pickled), SLICE))


def _map(round: Any, resident: tuple[tuple[int, int], bytes]) -> Iterator[tuple[Address, bytes]]:
    task, steps = resident[0], round.value.unpack()
    data = pickle.loads(resident[1])
    output = data if isinstance(data, Error) else _attempt(lambda: steps.map_task(task, lambda: data))
    if isinstance(output, Error):
        yield from (((partition, FAILED, task, 0), pickle.dumps(output)) for partition in range(steps.partitions))
        return
    for partition, items in output.items():
        buckets = grouped((default_partition(item[0], BUCKETS), item) for item in items)
        for bucket, pairs in buckets.items():
            yield from (((partition, bucket, task, number), data) for number, data in _slices(pairs))


def _reduce(round: Any, shuffled: Iterable[tuple[Address, bytes]]) -> Iterator[tuple[int, int, bytes]]:
    """The slices come sorted. Yield those of each bucket's results, with their numbers and the bytes that came in."""
    steps = round.value.unpack()
    for (partition, bucket), slices in groupby(shuffled, lambda each: each[0][:2]):
        loaded, size = [], 0
        for task, own in groupby(slices, lambda each: each[0][2]):
            size += len(pickled := b"".join(data for _, data in own))
            loaded.append((task, pickle.loads(pickled)))
        name = f"{partition}.{bucket}"
        results = loaded[0][1] if bucket == FAILED else _attempt(partial(steps.reduce_task, name, loaded))
        yield from ((number, size * (number == 0), data) for number, data in _slices(results))
        if isinstance(results, Error):
            return


def _cause(error: Exception) -> Error:
    report = str(error)
    if own := re.search(FAILURE + "([0-9a-f]+)", report):
        return Error(bytes.fromhex(own[1]).decode())
    lines = [
        line.strip(" :") for line in report.splitlines() if line.strip() and not line.startswith("An error occurred")
    ]
    return Error(f"Spark failed: {(lines or [repr(error)])[0][:500]}")


def _executors(context: Any) -> int:
    return context._jsc.sc().getExecutorMemoryStatus().size() - 1  # the driver is listed too


def _await_executors(context: Any) -> None:
    """Wait until executors stop arriving. A standalone master does not say how many will, and Spark assumes 2 cores."""
    started = context.startTime / 1000
    executors, deadline = 0, started + LONGEST_WAIT
    while (now := time.time()) < deadline:
        if (registered := _executors(context)) > executors:
            # Where one is slow to start, so are the gaps between them.
            executors, deadline = registered, min(now + max(SHORTEST_LULL, (now - started) / 4), started + LONGEST_WAIT)
        time.sleep(0.1)


class Spark(Engine):
    def __init__(self, team: Team, master: str | None = None) -> None:
        super().__init__(team)
        self._master = master
        self._owns_context = False
        self._datasets: dict[int, Any] = {}
        self._readers: list[Any] = []

    def _new_context(self) -> Any:
        from pyspark import SparkConf, SparkContext

        home = os.environ.get("JAVA_HOME")
        if not shutil.which(os.path.join(home, "bin", "java") if home else "java"):
            raise Error("the spark engine needs Java 17 or later, and none was found: install it, or set JAVA_HOME")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # or workers start outside this environment
        settings = SparkConf().setAppName("hillfold").set("spark.ui.showConsoleProgress", str(self.shows_progress))
        master = self._master or (None if is_submitted() else f"local[*,{ATTEMPTS}]")
        if master:
            settings.setMaster(master)
        if not is_submitted():
            settings.set("spark.driver.extraJavaOptions", f"-Dlog4j2.configurationFile={LOG_SETTINGS.as_uri()}")
            # Spark's default of 1 GB cannot hold a deep tree's hills; a quarter of the memory is Java's own default.
            memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 22
            settings.set("spark.driver.memory", f"{max(memory, 1024)}m").set("spark.driver.maxResultSize", "0")
        if master and master.startswith("local"):
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            settings.set("spark.ui.enabled", "false")
        try:
            return SparkContext.getOrCreate(settings)
        except Exception as error:
            raise Error(f"Spark did not start; it needs Java 17 or later and a valid master. {_cause(error)}") from None

    def start(self) -> None:
        try:
            from pyspark import SparkContext
        except ImportError:
            raise Error("the spark engine needs PySpark: run `pip install 'hillfold[spark]'`") from None
        running = SparkContext._active_spark_context
        self._context, self._owns_context = running or self._new_context(), running is None
        setting = self._context.getConf().get
        is_elastic = setting("spark.dynamicAllocation.enabled", "false").lower() == "true"  # tasks summon executors
        if self._context.master.startswith(STANDALONE) and not is_elastic and not setting("spark.default.parallelism"):
            _await_executors(self._context)
        self.workers, self.is_spread = self._context.defaultParallelism, not self._context.master.startswith("local")

    def stop(self) -> None:
        self.forget()
        if self._owns_context:
            self._context.stop()

    def keep(self, read: Callable[[Any], Any], splits: Sequence[Any], sizes: Sequence[int] = ()) -> Resident:
        import cloudpickle
        from pyspark import StorageLevel

        resident = super().keep(read, splits, sizes)
        numbered = list(enumerate(map(cloudpickle.dumps, splits)))
        dataset = self._context.parallelize(numbered, max(1, min(len(splits), 64 * self.workers)))
        self._readers.append(self._context.broadcast(Shipment.of(read)))
        reader = partial(_read, self._readers[-1], resident.number)
        self._datasets[resident.number] = dataset.map(reader).persist(StorageLevel.MEMORY_AND_DISK)
        return resident

    def forget(self) -> None:
        while self._datasets:
            self._datasets.popitem()[1].unpersist()
        while self._readers:
            self._readers.pop().destroy()

    def run(self, round: Round, residents: Sequence[Resident]) -> Items:
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException

        self.rounds += 1
        shipped = self._context.broadcast(Shipment.of(round))
        datasets = [self._datasets[resident.number].flatMap(partial(_map, shipped)) for resident in residents]
        shuffled = reduce(lambda one, other: one.union(other), datasets).repartitionAndSortWithinPartitions(
            round.partitions, itemgetter(0)
        )
        try:
            reduced = shuffled.mapPartitions(partial(_reduce, shipped)).collect()
        except (Py4JError, PySparkException) as error:
            raise _cause(error) from None
        finally:
            shipped.destroy()
        self.bytes_sent += sum(shuffled_bytes + len(data) for _, shuffled_bytes, data in reduced)
        results = []
        for first, stop in pairwise([*(at for at, (number, _, _) in enumerate(reduced) if not number), len(reduced)]):
            if isinstance(part := pickle.loads(b"".join(data for _, _, data in reduced[first:stop])), Error):
                raise part
            results += part
        self.meter.lap(round.phases.map)  # Spark does not say when the map ended
        return results
