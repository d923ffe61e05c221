"""Draw speed-up against ranks."""

from collections.abc import Mapping
from pathlib import Path

from bsp.base.files import whole_file
from bsp.errors import Error

Curve = dict[int, float]
NO_PLOTS = "a plot needs matplotlib: run `pip install 'hillfold[plot]'`"


def draw(curves: Mapping[str, Curve], title: str, path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise Error(NO_PLOTS) from None
    axes = Figure((7.5, 3.8), layout="constrained").subplots()
    lines = [axes.loglog(list(curve), list(curve.values()), marker="o", base=2)[0] for curve in curves.values()]
    counts = sorted({ranks for curve in curves.values() for ranks in curve})
    lines += axes.loglog(counts, [ranks / counts[0] for ranks in counts], color="grey", linestyle=":", base=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.set(title=title, xlabel="ranks", ylabel="speed-up")
    for label in axes.legend(lines, [*curves, "ideal"], frameon=False).get_texts():
        label.set_parse_math(False)
    with whole_file(str(path)) as file:
        axes.figure.savefig(file, format="png", dpi=120)
