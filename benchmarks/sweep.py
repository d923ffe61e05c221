"""Plot the reports of `slurm/sweep.sbatch`, with one curve for each folder."""

import argparse
import json
from pathlib import Path

from benchmarks import plots


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    folders, curves = parser.parse_args().folders, {}
    for folder in folders:
        reports = [json.loads(path.read_text()) for path in folder.glob("ranks-*.json")]
        if not reports:
            parser.error(f"{folder} holds no ranks-N.json")
        times = sorted((report["ranks"], report["seconds"]["total"]) for report in reports)
        curves[folder.name] = {ranks: times[0][1] / seconds for ranks, seconds in times}
    plots.speed_up_curves(curves, "Measured speed-up", folders[0] / "speed-up.png")
    print(folders[0] / "speed-up.png")


if __name__ == "__main__":
    main()
