"""Jobs whose ranks share files. Each takes a folder and a way to run the command, and checks what was written."""

import json
import random

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq


def a_dataset_under_a_saved_schema(folder, run):
    first = [{"n": n, "day": f"d{n % 3}", "zip": f"z{n}"} for n in range(3000)]
    second = [{"n": n, "day": f"d{n % 4}", "zip": n} for n in range(3000, 6000)]
    for name, records, words in (("a", first, ["--save-schema"]), ("b", second, ["--append", "--use-schema"])):
        (path := folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        output = "--output", f"{folder}/events/", "--partition-by", "day"
        run(path, "--chunks", 9, *output, *words, folder / "schema.json")
    found = pyarrow.dataset.dataset(folder / "events", partitioning="hive").to_table().sort_by("n")
    assert found.to_pylist() == first + [record | {"zip": str(record["zip"])} for record in second]


def a_table_of_parents(folder, run):
    chance = random.Random(0)
    parents = [None, *(chance.randrange(max(0, node - 5), node) for node in range(1, 5000))]
    sizes = [1] * len(parents)
    for node in range(len(parents) - 1, 0, -1):
        sizes[parents[node]] += sizes[node]
    rows = [{"id": node, "parent": parent} for node, parent in enumerate(parents)]
    pq.write_table(pa.Table.from_pylist(chance.sample(rows, len(rows))), path := folder / "parents.parquet")
    run(path, "--chunks", 9, "--let", "below=up_sum(1)", "--output", folder / "sizes.parquet")
    assert pq.read_table(folder / "sizes.parquet").sort_by("node")["below"].to_pylist() == sizes


JOBS = (a_dataset_under_a_saved_schema, a_table_of_parents)
