"""Where tasks run, and how their output moves."""

import pkgutil
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, TypeVar

from bsp.driver.meter import Meter, measures_of
from bsp.driver.progress import Progress
from bsp.errors import UsageError
from bsp.inputs.chunks import deal
from bsp.team.team import Team
from mapreduce_facade.tasks import Items, Resident, Round

T = TypeVar("T")
ENGINES = {"mpi": "mpi:Mpi", "local": "local:Local", "spark": "spark:Spark"}
ATTEMPTS = 3


class Engine:
    """Only `lead` is collective. The rest is called by the driver that it runs."""

    name: str
    workers: int
    workdir: Any = None
    largest_task = 1 << 28  # bytes; it bounds what a fault costs, and what Spark must serialise at once
    shows_progress = is_spread = False
    collectives = cpu_waiting = 0

    def __init__(self, team: Team) -> None:
        self.team = team
        self.bytes_sent = self.rounds = self._residents = 0
        self.meter = Meter(self)

    def lead(self, driver: Callable[[], T]) -> T:
        """Run the driver on the root, and return its result on every rank."""

        def run() -> T:
            try:
                self.start()
                return driver()
            finally:
                self.stop()

        return self.team.on_root(run)

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def warm_up(self, step: Callable[[], Any]) -> None:
        """Run a step on each worker that can be reached, and then start the clock."""
        self.meter, self.rounds = Meter(self), 0

    def keep(self, read: Callable[[Any], Any], splits: Sequence[Any], sizes: Sequence[int] = ()) -> Resident:
        self._residents += 1
        return Resident(self._residents, read, splits, deal(sizes or [1] * len(splits), self.workers))

    def forget(self) -> None:
        """Free all resident data."""
        raise NotImplementedError

    def run(self, round: Round, residents: Sequence[Resident]) -> Items:
        """Run one round over some resident data, and return its results in no set order."""
        raise NotImplementedError

    def progress(self, tasks: int) -> Progress:
        return Progress(tasks, tasks, self.shows_progress and self.team.rank == 0, unit="task")

    def readings(self) -> list[dict[str, Any]]:
        return [self.meter.reading()]

    def measures(self) -> dict[str, Any]:
        return measures_of(self.readings()) | {"ranks": self.workers, "engine": self.name, "rounds": self.rounds}


def engine_for(
    team: Team,
    engine: str | None = None,
    workers: int | None = None,
    master: str | None = None,
    workdir: Any = None,
    shows_progress: bool = False,
) -> Engine:
    from mapreduce_facade.engines.spark import is_submitted

    name = engine or ("spark" if master or is_submitted() else "mpi" if team.is_launched else "local")
    if name not in ENGINES:
        raise UsageError(f"unknown engine {name!r}; choose from {', '.join(ENGINES)}")
    if master and name != "spark":
        raise UsageError("a master is for the spark engine only")
    if workers is not None and (name != "local" or not isinstance(workers, Integral) or workers < 1):
        raise UsageError("the number of workers is for the local engine only, and must be 1 or more")
    kind = pkgutil.resolve_name(f"{__name__}.{ENGINES[name]}")
    chosen = kind(team, workers) if name == "local" else kind(team, master) if name == "spark" else kind(team)
    chosen.name, chosen.workdir, chosen.shows_progress = name, workdir, shows_progress
    return chosen
