"""Chart the headline rows, from the results that `make bench` has left."""

import json

from benchmarks import plots
from benchmarks.measure import RESULTS

ROWS = {
    "each_core.prices": "JSON sum, 2 GB",
    "each_core.lines_sum": "JSON Lines sum, 1 GB",
    "real_tables.performances": "Lists of structs to Parquet, 500 MB",
    "real_tables.wide": "200 fields to Parquet, 500 MB",
    "real_tables.rings": "GeoJSON to Parquet, 500 MB",
    "queries.authors": "XPath filter, 1 GB",
    "each_core.articles": "XML to Parquet, 1 GB",
    "files.branch_length": "Branch length, 1e7 leaves",
}


def draw() -> None:
    """Draw nothing until every row has been measured."""
    paths = {work: RESULTS / f"{name}.json" for name, work in ROWS.items()}
    if all(path.exists() for path in paths.values()):
        races = {work: json.loads(path.read_text())[0]["figures"] for work, path in paths.items()}
        plots.beside_peers(races, RESULTS / "headline.png")
