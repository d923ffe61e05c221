"""Run commands side by side, and keep the best time of each."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("HILLFOLD_BENCH_DATA", ROOT / "benchmarks" / "data")).absolute()
RESULTS = ROOT / "benchmarks" / "results"
MPIRUN = os.environ.get("HILLFOLD_MPIRUN", str(Path(sys.executable).with_name("mpirun"))).split()
REPORT = "{report}"
TOLERANCE = 1e-8  # CompactTree keeps its lengths as float32

Command = Sequence[object]


class Missing(Exception):
    """What a row needs is not here, so it is skipped."""


class Row(NamedTuple):
    work: str
    result: str
    target: str = ""
    is_met: bool | None = None
    figures: Any = None  # for plots


class Peer(NamedTuple):
    name: str
    command: Command
    cores: int = 1


class Run(NamedTuple):
    seconds: float  # of the whole process
    user: float  # seconds, of all its processes and threads
    megabytes: float  # the peak resident size of the largest process
    answer: str
    report: dict[str, Any]

    @property
    def total(self) -> float:
        return float(self.report["seconds"]["total"])

    @property
    def peaks(self) -> list[int]:
        """Return each rank's peak memory in bytes."""
        return [rank["peak_memory"] for rank in self.report["per_rank"]]


def python(*words: object, ranks: int = 1) -> Command:
    return [*([*MPIRUN, "-n", ranks] if ranks > 1 else []), sys.executable, *words]


def hillfold(*words: object, ranks: int = 1, module: str = "bsp.run") -> Command:
    return python("-m", module, *words, "--quiet", "--report", REPORT, ranks=ranks)


def peer(name: str, *words: object) -> Command:
    return python("-m", "benchmarks.peers", name, *words)


def _warm(command: Command) -> None:
    """Bring the inputs into the page cache, so that neither side pays for the disk."""
    if files := [word for word in command if isinstance(word, Path) and word.is_file()]:
        subprocess.run(["cat", *files], stdout=subprocess.DEVNULL, check=True)


def run_once(command: Command) -> Run:
    _warm(command)
    with tempfile.NamedTemporaryFile(suffix=".json") as report, tempfile.TemporaryFile() as errors:
        words = [report.name if word == REPORT else str(word) for word in command]
        start = time.perf_counter()
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, cwd=ROOT
        ) as child:
            assert child.stdout
            answer = child.stdout.read().decode().strip()
            _, status, usage = os.wait4(child.pid, 0)
            seconds, child.returncode = time.perf_counter() - start, status
        if status:
            errors.seek(0)
            raise SystemExit(f"{' '.join(words)} failed:\n{errors.read().decode()}")
        facts = json.loads(Path(report.name).read_text() or "{}")
        run = Run(seconds, usage.ru_utime, usage.ru_maxrss * 1024 / 1e6, answer, facts)
        # The kernel's figure starts from the size of this process, so prefer the ranks' own.
        return run._replace(megabytes=max(run.peaks) / 1e6) if run.report else run


def check_agreement(runs: Sequence[Run]) -> None:
    answers = [run.answer for run in runs if run.answer]
    if not all(
        answer == answers[0] or math.isclose(float(answer), float(answers[0]), rel_tol=TOLERANCE) for answer in answers
    ):
        raise SystemExit(f"the answers differ: {answers}")


class Bench(NamedTuple):
    scale: float
    repeats: int
    ranks: int  # for the paper's tables, as are the chunks
    chunks: int
    against: Path | None  # another checkout to race

    def size(self, full: float) -> int:
        return max(1, round(full * self.scale))

    def race(self, *commands: Command, by_total: bool = False, agree: bool = True, repeats: int = 0) -> list[Run]:
        """Alternate the commands. With two repeats or more, the best run of each has its kernels compiled."""
        rounds = [[run_once(command) for command in commands] for _ in range(repeats or self.repeats)]
        if agree:
            check_agreement([run for runs in rounds for run in runs])
        return [
            min(runs, key=lambda run: run.total if by_total else run.seconds)._replace(
                user=min(run.user for run in runs)
            )
            for runs in zip(*rounds, strict=True)
        ]


def faster(work: str, ours: float, theirs: float, target: float, other: str) -> Row:
    result = f"{theirs / ours:.2f} times as fast as {other} ({ours:.2f} s, {theirs:.2f} s)"
    return Row(work, result, f"{target} times", theirs / ours >= target)


def within(work: str, ours: float, theirs: float, target: float, other: str) -> Row:
    result = f"{ours / theirs:.2f} times {other} ({ours:.2f} s, {theirs:.2f} s)"
    return Row(work, result, f"within {target} times", ours / theirs <= target)


def at_most(work: str, figure: float, target: float, unit: str) -> Row:
    return Row(work, f"{figure:.3g} {unit}".strip(), f"{target} {unit}".strip(), figure <= target)


def markdown(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (headings, ["---"] * len(headings), *rows))


@cache
def memory_speed() -> float:
    """Return the bytes a second that two processes read from memory together."""
    return float(run_once(peer("memory_speed")).answer)


def against(
    bench: Bench, work: str, words: Sequence[object], rival: Peer, on_two: float = 0, each_core: float = 0
) -> Iterator[Row]:
    """Race one rank and two workers against a peer, as whole processes. `words` starts with the input.

    The targets are for the wall time of two workers, and for the user time of one rank.
    """
    one, two, theirs = bench.race(hillfold(*words), hillfold(*words, "--workers", 2), rival.command)
    by_user, by_two = theirs.user / one.user, theirs.seconds / two.seconds
    on_equal = by_two if rival.cores == 2 else theirs.seconds / one.seconds
    result = (
        f"Beside {rival.name}, {by_user:.2f} times as fast by user time ({one.user:.2f} s, {theirs.user:.2f} s), "
        f"{on_equal:.2f} on equal cores, and {by_two:.2f} on two workers (one {one.seconds:.2f} s, "
        f"two {two.seconds:.2f} s, the peer {theirs.seconds:.2f} s); {two.megabytes:.0f} MB a rank beside "
        f"{theirs.megabytes:,.0f} MB; {two.report['bytes'] / two.seconds / memory_speed():.0%} of memory speed"
    )
    targets = {"by user time": (by_user, each_core), "on two workers": (by_two, on_two)}
    wanted = ", ".join(f"{target} {measure}" for measure, (_, target) in targets.items() if target)
    is_met = all(ratio >= target for ratio, target in targets.values()) if wanted else None
    figures = {"rival": rival.name, "by_user": by_user, "on_equal": on_equal}
    yield Row(work, result, wanted, is_met, figures | {"megabytes": two.megabytes})


def check_tables(ours: Path, theirs: Path) -> None:
    run_once(peer("check_tables", ours, theirs))
