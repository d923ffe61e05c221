"""List and plot the reports of `slurm/sweep.sbatch`, with one curve for each folder."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bsp.base.files import print_whole
from bsp.cli import command
from bsp.cli.curves import Curve, draw
from bsp.errors import Error
from bsp.team.team import Team

PARSER = ArgumentParser("python -m bsp.sweep", description=__doc__)
PARSER.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
PARSER.set_defaults(quiet=False)


def _seconds(folder: Path) -> Curve:
    times = {}
    for path in folder.glob("ranks-*.json"):
        try:
            report = json.loads(path.read_bytes())
            times[report["ranks"]] = report["seconds"]["total"]
        except (OSError, ValueError, LookupError, TypeError):
            raise Error(f"{path} is not the report of a run") from None
    if not times:
        raise Error(f"{folder} holds no ranks-N.json")
    return dict(sorted(times.items()))


def _present(folders: list[Path]) -> None:
    times = {str(folder): _seconds(folder) for folder in folders}
    curves = {name: {ranks: each[min(each)] / each[ranks] for ranks in each} for name, each in times.items()}
    for name, curve in curves.items():
        for ranks, speed_up in curve.items():
            command.say(f"{name}: on {ranks}, {times[name][ranks]:.3f} s, a speed-up of {speed_up:.2f}")
    draw(curves, "Measured speed-up", path := folders[0] / "speed-up.png")
    print_whole(str(path))


def work(arguments: Namespace, team: Team) -> None:
    team.on_root(lambda: _present(arguments.folders))


if __name__ == "__main__":
    command.main(PARSER, work)
