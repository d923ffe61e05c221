"""A sum over every subtree of a shuffled table of parents, from Parquet to Parquet."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import DATA, ROOT, Bench, Command, Row, at_most, faster, hillfold, peer, run_once, within

NODES = 1e7


def _table(shape: str, nodes: int) -> Path:
    if not (path := DATA / f"parents-{shape}-{nodes}.parquet").exists():
        run_once(peer("write_parents", shape, nodes, path))
    return path


def _up_sum(path: Path, output: Path) -> Command:
    return hillfold(path, "--let", "total=up_sum(reads)", "--output", output, "--workers", 2)


def _share_of(pid: int) -> int:
    """Return the kB of a process and its descendants, with a page that they share counted once."""
    try:
        children = "".join(each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children")).split()
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    except (OSError, IndexError):  # it has just ended
        return 0
    return own + sum(_share_of(int(child)) for child in children)


def _megabytes_in_all(command: Command) -> float:
    """Sample a run of its own, since looking slows it."""
    most = 0
    with subprocess.Popen(list(map(str, command[:-2])), cwd=ROOT) as child:  # without its report
        while child.poll() is None:
            most = max(most, _share_of(child.pid))
            time.sleep(0.005)
    if child.returncode:
        raise SystemExit("the run failed")
    return most * 1024 / 1e6


def up_sum(bench: Bench) -> Iterator[Row]:
    for nodes in (bench.size(NODES / 10), bench.size(NODES)):
        bushy, chain = _table("bushy", nodes), _table("chain", nodes)
        with TemporaryDirectory(dir=DATA) as folder:
            outputs = [Path(folder, f"{name}.parquet") for name in ("ours", "chain", "theirs")]
            commands = _up_sum(bushy, outputs[0]), _up_sum(chain, outputs[1]), peer("duckdb_up_sum", bushy, outputs[2])
            ours, deep, theirs = bench.race(*commands)
            run_once(peer("check_totals", outputs[0], outputs[2]))
            peaks = [max(_megabytes_in_all(commands[at]), run.megabytes) for at, run in enumerate((ours, deep))]
        rows = (
            faster(f"`up_sum` over {nodes:,} shuffled rows, two workers", ours.seconds, theirs.seconds, 2, "DuckDB"),
            at_most("Its peak memory, in all", peaks[0], 1000, "MB"),
            within("The same on one chain", deep.seconds, ours.seconds, 1.5, "that"),
            Row("The chain's peak memory, in all", f"{peaks[1]:.0f} MB"),
            Row("User time", f"{ours.user:.2f} s; the chain {deep.user:.2f} s; DuckDB {theirs.user:.2f} s"),
        )
        yield from (row if nodes == bench.size(NODES) else Row(row.work, row.result) for row in rows)


MEASUREMENTS = [up_sum]
