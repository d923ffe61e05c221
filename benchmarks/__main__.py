"""Measure Hillfold beside its peers, and print each figure beside its target."""

import argparse
import compileall
import importlib
import json

from benchmarks.measure import RESULTS, ROOT, Bench

SUITES = (
    "each_core",
    "xpath",
    "tables",
    "published",
    "core",
    "queries",
    "programmes",
    "phylogenies",
    "files",
    "scaling",
    "rounds",
    "paper",
)  # the largest imports last


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUITE[.ROW]", help=f"from {', '.join(SUITES)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiply every input's size, for a quick look")
    parser.add_argument("--repeats", type=int, default=2, help="runs of each side, of which the best counts")
    parser.add_argument("--ranks", type=int, default=2, help="to run the paper's tables on, beside one")
    parser.add_argument("--chunks", type=int, default=3000, help="for those tables")
    arguments = parser.parse_args()
    bench = Bench(arguments.scale, arguments.repeats, arguments.ranks, arguments.chunks)
    for package in ("bsp", "homs", "mapreduce_facade", "benchmarks"):
        compileall.compile_dir(ROOT / package, quiet=1)  # as pip has done for the peers
    RESULTS.mkdir(parents=True, exist_ok=True)
    print("| Work | Result | Target | Met |\n|---|---|---|---|")
    for name in arguments.names or SUITES:
        suite, _, only = name.partition(".")
        module = importlib.import_module(f"benchmarks.{suite}")
        for measurement in [getattr(module, only)] if only else module.MEASUREMENTS:
            rows = []
            for row in measurement(bench):
                met = {True: "yes", False: "**no**", None: ""}[row.is_met]
                print(f"| {row.work} | {row.result} | {row.target} | {met} |", flush=True)
                rows.append(row._asdict())
            (RESULTS / f"{suite}.{measurement.__name__}.json").write_text(json.dumps(rows, indent=1))
    # Only now: a child's peak memory starts from ours, and matplotlib would add to it.
    importlib.import_module("benchmarks.headline").draw()


if __name__ == "__main__":
    main()
