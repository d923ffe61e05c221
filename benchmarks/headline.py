"""Chart the headline rows, from the results that `make bench` has left."""

import json

from benchmarks import plots
from benchmarks.measure import RESULTS

ROWS = {
    "queries.authors": "XPath filter, 1 GB",
    "queries.open_access": "XPath text search, 1 GB",
    "queries.titles": "XPath, 4 GB of mostly text",
    "files.json_sum": "JSONPath sum, 2 GB",
    "files.branch_length": "Branch length, 1e7 leaves",
    "queries.records": "XML to Parquet, 1 GB",
}


def draw() -> None:
    """Draw nothing until every row has been measured."""
    paths = {work: RESULTS / f"{name}.json" for name, work in ROWS.items()}
    if all(path.exists() for path in paths.values()):
        races = {work: json.loads(path.read_text())[0]["figures"] for work, path in paths.items()}
        plots.beside_peers(races, RESULTS / "headline.png")
