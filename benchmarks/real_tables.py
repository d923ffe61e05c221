"""Every field of real records to Parquet, with no query and no schema."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs, real_inputs
from benchmarks.measure import DATA, Bench, Command, Row, at_most, hillfold, peer, run_once, within

SIZE = 5e8
ON_TWO_CORES = 1.8  # times DuckDB's speed


def _to_parquet(path: Path, output: Path, *words: object, workers: int = 1) -> Command:
    return hillfold(path, "--all-columns", *words, "--output", output, "--workers", workers)


def _megabytes(output: Path) -> float:
    """Count the other tables of a run too."""
    files = [output, *output.with_name(f"_{output.name}.rest").glob("*")]
    return sum(file.stat().st_size for file in files) / 1e6


def _count(what: str, output: Path) -> int:
    return int(run_once(peer("parquet_count", output, what)).answer)


def _beside_duckdb(bench: Bench, work: str, path: Path, target: float) -> Iterator[Row]:
    with TemporaryDirectory(dir=DATA) as folder:
        ours, theirs = Path(folder, "ours.parquet"), Path(folder, "theirs.parquet")
        two, their_two, one, their_one = bench.race(
            _to_parquet(path, ours, workers=2),
            peer("duckdb_every_field", path, theirs, 2),
            _to_parquet(path, ours),
            peer("duckdb_every_field", path, theirs, 1),
        )
        if _count("num_rows", ours) != _count("num_rows", theirs):
            raise SystemExit(f"the counts of rows differ for {path}")
        sizes = f"{_megabytes(ours):.1f} MB of Parquet beside {_megabytes(theirs):.1f} MB"
    by_user, on_two = their_one.user / one.user, their_two.seconds / two.seconds
    result = (
        f"Beside DuckDB, {by_user:.2f} times as fast by user time on one thread ({one.user:.2f} s, "
        f"{their_one.user:.2f} s), and {on_two:.2f} by wall time on two cores ({two.seconds:.2f} s, "
        f"{their_two.seconds:.2f} s); {sizes}; {two.megabytes:.0f} MB a rank beside {their_two.megabytes:,.0f} MB"
    )
    figures = {"rival": "DuckDB", "by_user": by_user, "on_equal": on_two, "megabytes": two.megabytes}
    is_met = by_user >= target and on_two >= ON_TWO_CORES
    yield Row(work, result, f"{target} by user time, {ON_TWO_CORES} on two cores", is_met, figures)


def _beside_checkout(bench: Bench, work: str, make: Callable[[int], Path], target: float) -> Iterator[Row]:
    """The targets are against commit 1da8260, which `--against` should then name."""
    path = make(bench.size(SIZE))
    with TemporaryDirectory(dir=DATA) as folder:
        ours, theirs = Path(folder, "ours.parquet"), Path(folder, "theirs.parquet")
        rivals = [["env", "-C", bench.against, *_to_parquet(path, theirs)]] if bench.against else []
        one, *others = bench.race(_to_parquet(path, ours), *rivals)
        result = f"{one.user:.2f} s of user time, {_megabytes(ours):.1f} MB of Parquet, {one.megabytes:.0f} MB a rank"
        if not others:
            yield Row(work, result)
            return
        ratio = others[0].user / one.user
        result += (
            f"; {ratio:.2f} times as fast as the other checkout "
            f"({others[0].user:.2f} s, {_megabytes(theirs):.1f} MB of Parquet)"
        )
    yield Row(work, result, f"{target} times", ratio >= target)


def performances(bench: Bench) -> Iterator[Row]:
    path = real_inputs.performances(bench.size(SIZE))
    yield from _beside_duckdb(bench, "`citm_catalog.json`'s performances as lines", path, 1.6)


def wide(bench: Bench) -> Iterator[Row]:
    yield from _beside_duckdb(bench, "Nested records of about 200 fields", real_inputs.wide(bench.size(SIZE)), 1.3)


def rings(bench: Bench) -> Iterator[Row]:
    yield from _beside_duckdb(bench, "`canada.json`'s rings as features", real_inputs.rings(bench.size(SIZE)), 1.0)


def openstreetmap(bench: Bench) -> Iterator[Row]:
    yield from _beside_checkout(bench, "OpenStreetMap", real_inputs.openstreetmap, 2.5)


def pubmed(bench: Bench) -> Iterator[Row]:
    yield from _beside_checkout(bench, "PubMed", real_inputs.pubmed, 1.6)


def posts(bench: Bench) -> Iterator[Row]:
    yield from _beside_checkout(bench, "Long attributes, as Stack Exchange has", real_inputs.posts, 1.25)


def wikidata(bench: Bench) -> Iterator[Row]:
    yield from _beside_checkout(bench, "Wikidata", real_inputs.wikidata, 1)


def dblp(bench: Bench) -> Iterator[Row]:
    yield from _beside_checkout(bench, "DBLP", real_inputs.dblp, 1)


def uniprot(bench: Bench) -> Iterator[Row]:
    yield from _beside_checkout(bench, "UniProt", real_inputs.uniprot, 1)


def saved_schema(bench: Bench) -> Iterator[Row]:
    for name, make in {"JSON of about 200 fields": real_inputs.wide, "PubMed": real_inputs.pubmed}.items():
        path = make(bench.size(SIZE))
        with TemporaryDirectory(dir=DATA) as folder:
            schema, output = Path(folder, "schema.json"), Path(folder, "table.parquet")
            run_once(_to_parquet(path, output, "--save-schema", schema, workers=2))
            pinned, plain = bench.race(_to_parquet(path, output, "--use-schema", schema), _to_parquet(path, output))
        yield at_most(f"`--use-schema`, {name}", pinned.user / plain.user, 1, "times the user time without it")


def bzip2(bench: Bench) -> Iterator[Row]:
    path = inputs.in_bzip2(real_inputs.dblp(bench.size(SIZE)))
    with TemporaryDirectory(dir=DATA) as folder:
        table, count = bench.race(
            _to_parquet(path, Path(folder, "a.parquet"), workers=2),
            hillfold(path, "--xpath", "count(/dblp/*)", "--workers", 2),
        )
    yield within("DBLP in bzip2, two ranks", table.seconds, count.seconds, 1.25, "the time of a count")


def small_files(bench: Bench) -> Iterator[Row]:
    count = max(2, bench.size(400))
    parts, whole = real_inputs.events(count)
    with TemporaryDirectory(dir=DATA) as folder:
        output = Path(folder, "a.parquet")
        one, many = bench.race(_to_parquet(whole, output), _to_parquet(parts, output))
        groups = _count("num_row_groups", output)
    each = 1000 * (many.seconds - one.seconds) / (count - 1)
    result = f"{each:.2f} ms ({many.seconds:.2f} s, and {one.seconds:.2f} s as one file); {groups} row groups"
    work = f"Each further one of {count} small files, with 500 fields in all"
    yield Row(work, result, "0.5 ms, and row groups that span files", each <= 0.5 and groups < count)


def surprises(bench: Bench) -> Iterator[Row]:
    path, late = real_inputs.performances(bench.size(SIZE)), real_inputs.late_field(bench.size(SIZE))
    with TemporaryDirectory(dir=DATA) as folder:
        output = Path(folder, "a.parquet")
        plain, changed, chosen = bench.race(
            _to_parquet(path, output),
            _to_parquet(late, output),
            _to_parquet(path, output, "--where", "@.id > 0"),  # every row passes, so none is saved
        )
    yield within("A new field in the last line", changed.seconds, plain.seconds, 1.6, "the plain time")
    yield within("`--where` that every line passes", chosen.seconds, plain.seconds, 1.3, "the plain time")


def sparse_keys(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=DATA) as folder:
        [run] = bench.race(_to_parquet(real_inputs.sparse(bench.size(25_000)), Path(folder, "a.parquet")))
    yield at_most(f"Peak memory of a rank with 3,000 sparse keys, in {run.seconds:.2f} s", run.megabytes, 500, "MB")


def memory(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=DATA) as folder:
        run = run_once(_to_parquet(real_inputs.dblp(bench.size(1e10)), Path(folder, "a.parquet"), workers=2))
    yield at_most("Peak memory of a rank on 10 GB of DBLP", run.megabytes, 400, "MB")


MEASUREMENTS = [
    *(performances, wide, rings, openstreetmap, pubmed, posts, wikidata, dblp, uniprot),
    *(saved_schema, bzip2, small_files, surprises, sparse_keys, memory),
]
