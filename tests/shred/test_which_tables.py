"""With no query: which tables there are, and where they go."""

import csv
import json
import shlex

import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from support import piped, python, the_error
from table_oracle import check_tables
from table_runs import command, contents, main_table, rest_of, written

import bsp

ITEMS = [{"id": n, "name": f"item number {n}"} for n in range(60)]
USERS = [{"user": f"somebody {n}"} for n in range(30)]


def checked(paths):
    tables = bsp.tables(None, paths)
    check_tables(tables, paths)
    return {name: table.to_pylist() for name, table in tables.items()}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def shop(write):
    return write("shop.json", json.dumps({"version": 3, "users": USERS, "items": ITEMS, "tags": ["a", "b"]}))


def test_the_largest_collection_comes_first_and_a_small_one_stays_in_the_envelope(shop):
    tables = checked([shop])
    assert next(iter(tables)) == "items"
    assert tables == {
        "items": ITEMS,
        "users": USERS,
        "envelope": [{"#file": str(shop), "version": 3, "tags": ["a", "b"]}],
    }


def test_there_is_no_envelope_if_no_value_is_left(write):
    assert checked([write("a.json", json.dumps({"items": ITEMS, "users": USERS}))]).keys() == {"items", "users"}
    assert checked([write("a.xml", "<r>\n<all>\n<e>1</e>\n<e>2</e>\n<e>3</e>\n</all>\n</r>")]).keys() == {"e"}


def test_a_collection_of_over_a_megabyte_has_a_table_though_it_is_under_a_tenth(write):
    counts = {"large": 14_000, "over": 1200, "under": 800}
    path = write("a.json", json.dumps({name: [{"t": "x" * 1000}] * count for name, count in counts.items()}))
    tables = bsp.tables(None, path)
    assert {name: table.num_rows for name, table in tables.items()} == {"large": 14_000, "over": 1200, "envelope": 1}
    assert len(tables["envelope"]["under"][0]) == 800


def test_a_table_is_named_by_the_shortest_end_of_its_path_that_tells_it_apart(write):
    def group(name, record, count):
        return f"<{name}>{f'<{record}>some text</{record}>' * count}</{name}>"

    groups = group("a", "main", 30), group("sales", "obs", 20), group("returns", "obs", 19), group("b", "user", 18)
    names = list(checked([write("a.xml", f"<report>{''.join(groups)}</report>")]))
    assert (names[0], len(names), "user" in names) == ("main", 4, True)
    for parent in ("sales", "returns"):
        [name] = [name for name in names if name.startswith(parent)]
        assert name.endswith("obs")


@pytest.mark.parametrize("counts", [[3], [1, 1, 1], [2, 1]])
def test_each_line_is_a_record_however_the_lines_are_spread(write, counts):
    pages = [{"page": n, "items": ITEMS} for n in range(3)]
    rest = iter(pages)
    paths = [write(f"{n}.jsonl", lines(next(rest) for _ in range(count))) for n, count in enumerate(counts)]
    assert list(checked(paths).values()) == [pages]


def test_small_documents_are_the_records(write):
    orders = [{"no": n, "note": "a long note " * 9, "lines": ITEMS[: n + 2]} for n in range(3)]
    paths = [write(f"{n}.json", json.dumps(order, indent=1)) for n, order in enumerate(orders)]
    assert list(checked(paths).values()) == [orders]


def test_pages_of_one_collection_are_joined_by_their_number(write):
    paths = [write(f"{n}.json", json.dumps({"page": n + 7, "items": ITEMS}, indent=1)) for n in range(2)]
    assert checked(paths) == {
        "items": [{"#document": n} | item for n in range(2) for item in ITEMS],
        "envelope": [{"#file": str(path), "#document": n, "page": n + 7} for n, path in enumerate(paths)],
    }


def test_large_documents_are_not_the_records(write):
    document = {"a": [{"t": "x" * 1000}] * 900, "b": [{"u": "y" * 1000}] * 600}
    tables = bsp.tables(None, [write(f"{n}.json", json.dumps(document, indent=1)) for n in range(2)])
    assert [(name, table.shape) for name, table in tables.items()] == [("a", (1800, 1)), ("b", (1200, 1))]


def test_a_lone_object_beside_arrays_is_an_array_of_one(write):
    paths = [write(f"{n}.json", json.dumps(each)) for n, each in enumerate([ITEMS[0], ITEMS[1:9], ITEMS[9]])]
    assert list(checked(paths).values()) == [ITEMS[:10]]


def test_the_other_tables_go_to_a_folder_that_readers_pass_over(shop, capfd, tmp_path):
    (folder := tmp_path / "out").mkdir()
    done = command(capfd, shop, "--output", output := folder / "dump.parquet")
    assert sorted(path.name for path in rest_of(output).iterdir()) == ["envelope.parquet", "users.parquet"]
    check_tables(written(output), [shop])
    assert list(folder.glob("*.parquet")) == [output]
    assert ds.dataset(folder).to_table().to_pylist() == ITEMS
    for name in ("dump.parquet", "users.parquet", "envelope.parquet"):
        assert name in done.stderr


def test_the_other_tables_have_the_same_format(shop, capfd, tmp_path):
    command(capfd, shop, "--output", output := tmp_path / "dump.csv")
    assert list(csv.DictReader((rest_of(output) / "users.csv").read_text().splitlines())) == USERS


def test_a_second_run_leaves_no_table_of_the_first(shop, write, capfd, tmp_path):
    for path in (shop, write("a.jsonl", lines(ITEMS))):
        assert command(capfd, path, "--output", output := tmp_path / "dump.parquet").returncode == 0
    assert list(written(output)) == ["rows"]


def test_braces_put_the_tables_side_by_side(shop, capfd, tmp_path):
    command(capfd, shop, "--output", tmp_path / "dump_{}.parquet")
    counts = {path.name: pq.read_metadata(path).num_rows for path in tmp_path.glob("*dump*")}
    assert counts == {"dump_items.parquet": 60, "dump_users.parquet": 30, "dump_envelope.parquet": 1}


def test_sql_has_them_by_name(shop, capfd):
    query = "SELECT (SELECT count(*) FROM rows) a, (SELECT count(*) FROM users) b, version FROM envelope"
    assert command(capfd, shop, "--sql", query).stdout == "a,b,version\n60,30,3\n"


def test_standard_output_warns_of_them_and_gives_the_command(shop, capfd):
    done = command(capfd, shop, "--all-columns", "--quiet")
    [warning] = [line for line in done.stderr.splitlines() if line.startswith("warning: ")]
    assert len(done.stdout.splitlines()) == 61
    assert "30" in warning.replace(str(shop), "")
    assert "--output" in warning


def test_a_function_of_one_table_warns_of_them(shop):
    with pytest.warns(UserWarning, match="users"):
        assert bsp.jsonpath(None, shop, all_columns=True).to_pylist() == ITEMS


@pytest.mark.parametrize("words", ["--where '@.id < 5'", "--limit 5"])
def test_a_filter_or_a_limit_wants_no_other_table(shop, capfd, tmp_path, words):
    done = command(capfd, shop, *shlex.split(words), "--output", output := tmp_path / "dump.parquet")
    assert pq.read_table(output).to_pylist() == ITEMS[:5]
    assert not rest_of(output).exists()
    assert "warning" not in done.stderr


def test_columns_with_no_query_are_just_those_of_the_records(shop, capfd):
    assert command(capfd, shop, "--column", "id", "--limit", 2).stdout == "id\n0\n1\n"


@pytest.mark.parametrize("name", ["dump.parquet", "dump_{}.parquet"])
def test_bad_input_leaves_no_file(shop, capfd, tmp_path, name):
    shop.write_text(text := shop.read_text().replace('"b"]}', '"b"}}'))
    error = the_error(command(capfd, shop, "--chunks", 4, "--output", tmp_path / name))
    assert f"byte {len(text) - 2} " in error
    assert list(tmp_path.iterdir()) == [shop]


@pytest.mark.more
def test_a_late_kind_of_record_is_kept_by_a_pipe_and_by_a_limit(write, tmp_path):
    """The ways begin after any head that a guess might read."""
    nodes = "".join(f'<node id="{n}" note="{"n" * 90}"/>\n' for n in range(100_000))
    ways = "".join(f'<way id="{n}"><nd ref="1"/><nd ref="2"/></way>\n' for n in range(20_000))
    path = write("map.xml", f"<osm>{nodes}{ways}</osm>")
    whole = main_table(path)
    assert whole.num_rows == 120_000
    assert main_table(path, limit=10**6).equals(whole)
    assert main_table(path, limit=110_000)["id"].equals(whole["id"][:110_000])
    with piped(path) as pipe:
        assert contents(bsp.tables(None, pipe)) == contents({"rows": whole})
    # Rows that have left cannot be mended, so this run may fail; but it must not succeed with fewer.
    done = python("-m", "bsp.run", "-", "--format", "xml", "--all-columns", input=path.read_text())
    if done.returncode:
        assert "--" in done.stderr[done.stderr.index("error: ") :]
    else:
        assert len(done.stdout.splitlines()) == 120_001
