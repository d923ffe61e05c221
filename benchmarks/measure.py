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
DATA = Path(os.environ.get("HILLFOLD_BENCH_DATA", ROOT / "benchmarks" / "data"))
RESULTS = ROOT / "benchmarks" / "results"
MPIRUN = os.environ.get("HILLFOLD_MPIRUN", str(Path(sys.executable).with_name("mpirun"))).split()
REPORT = "{report}"
TOLERANCE = 1e-8  # CompactTree keeps its lengths as float32

Command = Sequence[object]


class Row(NamedTuple):
    work: str
    result: str
    target: str = ""
    is_met: bool | None = None
    figures: Any = None  # for plots


class Run(NamedTuple):
    seconds: float  # of the whole process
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


def run_once(command: Command) -> Run:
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
        run = Run(seconds, usage.ru_maxrss * 1024 / 1e6, answer, json.loads(Path(report.name).read_text() or "{}"))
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

    def size(self, full: float) -> int:
        return max(1, round(full * self.scale))

    def race(self, *commands: Command, by_total: bool = False, agree: bool = True, repeats: int = 0) -> list[Run]:
        """Alternate the commands. With two repeats or more, the best run of each has warm caches."""
        rounds = [[run_once(command) for command in commands] for _ in range(repeats or self.repeats)]
        if agree:
            check_agreement([run for runs in rounds for run in runs])
        return [min(runs, key=lambda run: run.total if by_total else run.seconds) for runs in zip(*rounds, strict=True)]


def faster(work: str, ours: float, theirs: float, target: float, other: str) -> Row:
    result = f"{theirs / ours:.2f} times as fast as {other} ({ours:.2f} s, {theirs:.2f} s)"
    return Row(work, result, f"{target} times", theirs / ours >= target)


def within(work: str, ours: float, theirs: float, target: float, other: str) -> Row:
    result = f"{ours / theirs:.2f} times {other} ({ours:.2f} s, {theirs:.2f} s)"
    return Row(work, result, f"within {target} times", ours / theirs <= target)


def at_most(work: str, figure: float, target: float, unit: str) -> Row:
    return Row(work, f"{figure:.3g} {unit}", f"{target} {unit}", figure <= target)


def markdown(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in (headings, ["---"] * len(headings), *rows))


@cache
def memory_speed() -> float:
    """Return the bytes a second that two processes read from memory together."""
    return float(run_once(peer("memory_speed")).answer)


def against(
    bench: Bench, work: str, words: Sequence[object], rival: str, command: Command, target: float = 0
) -> Iterator[Row]:
    """Race one rank and two against a peer, as whole processes. `words` starts with the input."""
    one, two, theirs = bench.race(hillfold(*words), hillfold(*words, ranks=2), command)
    share = two.report["bytes"] / two.seconds / memory_speed()
    result = (
        f"{theirs.seconds / two.seconds:.1f} times as fast as {rival} "
        f"({theirs.seconds:.1f} s, {theirs.megabytes:,.0f} MB). One rank {one.seconds:.2f} s, two {two.seconds:.2f} s; "
        f"{two.megabytes:.0f} MB a rank; {share:.0%} of memory speed"
    )
    figures = {"rival": rival, "theirs": theirs.seconds, "one": one.seconds, "two": two.seconds}
    figures |= {"answer": two.answer, "megabytes": two.megabytes}
    row = Row(work, result, figures=figures)
    yield row._replace(target=f"{target} times", is_met=theirs.seconds / two.seconds >= target) if target else row


def beside(rival: str, command: Command, row: Row) -> Row:
    """Run one more peer, once, on the work of a row."""
    theirs = run_once(command)
    check_agreement([theirs, theirs._replace(answer=row.figures["answer"])])
    ratio = theirs.seconds / row.figures["two"]
    return Row(
        f"The same beside {rival}", f"{ratio:.1f} times as fast ({theirs.seconds:.1f} s, {theirs.megabytes:,.0f} MB)"
    )


def check_tables(ours: Path, theirs: Path) -> None:
    run_once(peer("check_tables", ours, theirs))
