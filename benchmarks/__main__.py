"""Measure Hillfold beside its peers, and print each figure beside its target."""

import argparse
import compileall
import importlib
import json
import traceback
from collections.abc import Iterable
from pathlib import Path

from benchmarks.measure import DATA, RESULTS, ROOT, Bench, Missing, Row

SUITES = (
    "each_core",
    "queries",
    "files",
    "core",
    "paper",
    "rounds",
    "published",
    "phylogenies",
    "parents",
    "columns",
    "xpath",
    "programmes",
    "tables",
    "real_tables",
    "datasets",
    "scaling",
)


def _record(rows: Iterable[Row], path: Path) -> None:
    kept = []
    for row in rows:
        met = {True: "yes", False: "**no**", None: ""}[row.is_met]
        print(f"| {row.work} | {row.result} | {row.target} | {met} |", flush=True)
        kept.append(row._asdict())
    path.write_text(json.dumps(kept, indent=1))


def _checkout(folder: str) -> Path:
    if not Path(folder, "bsp", "run.py").exists():  # Python would quietly run the installed package instead
        raise argparse.ArgumentTypeError(f"{folder} is no checkout of Hillfold")
    return Path(folder).absolute()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUITE[.ROW]", help=f"from {', '.join(SUITES)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiply every input's size, for a quick look")
    parser.add_argument("--repeats", type=int, default=2, help="runs of each side, of which the best counts")
    parser.add_argument("--ranks", type=int, default=2, help="to run the paper's tables on, beside one")
    parser.add_argument("--chunks", type=int, default=3000, help="for those tables")
    parser.add_argument("--against", type=_checkout, metavar="FOLDER", help="another checkout, for real_tables to race")
    arguments = parser.parse_args()
    bench = Bench(arguments.scale, arguments.repeats, arguments.ranks, arguments.chunks, arguments.against)
    for package in ("bsp", "homs", "mapreduce_facade", "benchmarks"):
        for root in filter(None, (ROOT, bench.against)):
            compileall.compile_dir(root / package, quiet=1)  # as pip has done for the peers
    for folder in (DATA, RESULTS):
        folder.mkdir(parents=True, exist_ok=True)
    print("| Work | Result | Target | Met |\n|---|---|---|---|")
    failed = []
    for name in arguments.names or SUITES:
        suite, _, only = name.partition(".")
        module = importlib.import_module(f"benchmarks.{suite}")
        for measurement in [getattr(module, only)] if only else module.MEASUREMENTS:
            try:
                _record(measurement(bench), RESULTS / f"{suite}.{measurement.__name__}.json")
            except Missing as reason:
                print(f"| {suite}.{measurement.__name__} | Skipped: {reason} | | |")
            except (Exception, SystemExit):  # one missing peer should not cost the hour of rows after it
                traceback.print_exc()
                failed.append(f"{suite}.{measurement.__name__}")
    importlib.import_module("benchmarks.headline").draw()
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
