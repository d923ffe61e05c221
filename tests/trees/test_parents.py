"""Tables of parents as inputs, against a plain recursion."""

import contextlib
import gzip
import io
import os
import random
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from support import in_process

import bsp
import mapreduce_facade
from bsp.cli import launch
from bsp.trees.parents import files
from bsp.trees.parents.tour import Cycle, Rows, tour_of

CLEAN = "id,parent,name,length,mass\n2,1,b,0.5,\n1,,,,7\n3,1,c d,1.5,2\n100000,2,e,2,3\n"
ROWS = [(1, None, None, 2.5, 7), (2, 1, "b", 2.5, None), (100000, 2, "e", 2, 3), (3, 1, "c d", 1.5, 2)]


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HILLFOLD_SCRATCH", str(folder := tmp_path_factory.mktemp("scratch")))
    yield
    assert not os.listdir(folder)


def rows_of(given, **options):
    return [tuple(row.values()) for row in bsp.per_node("max-path,@mass", given, **options).to_pylist()]


def saved(folder, text, name="a.csv"):
    (path := folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def clean_table():
    return pyarrow.csv.read_csv(io.BytesIO(CLEAN.encode()))


def random_parents(source, count):
    order, parents, reach = source.sample(range(count), count), [-1] * count, source.choice([1, 3, count])
    for place, row in enumerate(order[1:], 1):
        parents[row] = -1 if source.random() < 0.002 else order[source.randrange(max(place - reach, 0), place)]
    return parents


def plain_tour(parents):
    children = {row: [] for row in range(-1, len(parents))}
    for row, parent in enumerate(parents):
        children[parent].append(2 * row)
    steps, stack = [], children[-1][::-1]
    while stack:
        steps.append(step := stack.pop())
        stack += [] if step % 2 else [step + 1, *children[step // 2][::-1]]
    return steps


@pytest.mark.parametrize("count", [1, 2, 511, 512, 513, 1024, 20_000])
def test_the_tour_is_that_of_a_stack(count):
    for seed in range(4):
        parents = random_parents(random.Random(seed), count)
        steps, order = tour_of(np.array(parents, np.int32))
        assert steps.tolist() == (expected := plain_tour(parents))
        assert order.tolist() == [step // 2 for step in expected if step % 2 == 0]


def test_a_cycle_is_named_by_a_row_on_it():
    parents = np.arange(1, 3001, dtype=np.int32)
    parents[-1] = 1500
    with pytest.raises(Cycle, match="1500"):
        tour_of(parents)


@pytest.mark.parametrize("ids", [[5, 3, 4], [2**63 - 1, 2**63 - 2], [-(2**63), 2**63 - 1, 0], range(0, 2**50, 2**40)])
def test_ids_are_found(ids):
    wanted = [*ids, 6, 2, -(2**63), 2**63 - 1]
    found = Rows(np.array(ids)).of(np.array(wanted))
    assert found.tolist() == [ids.index(each) if each in ids else -1 for each in wanted]


@pytest.mark.parametrize("seed", range(6))
def test_random_tables_at_any_cuts(seed, monkeypatch):
    source = random.Random(seed)
    monkeypatch.setattr(files, "BLOCK", source.choice([7, 1000]))
    parents = random_parents(source, count := source.randint(1, 200))
    ids = [[row + 3, row * 2**40 - 5, f"n {row}"][seed % 3] for row in range(count)]
    names, notes = (["x" + "".join(source.choices("a []{},=\"'&;#\n", k=4)) for _ in ids] for _ in "nn")
    values = [source.randint(0, 9) / 4 for _ in ids]
    above = [ids[parent] if parent >= 0 else source.choice([None, id]) for id, parent in zip(ids, parents, strict=True)]
    table = pa.table({"id": ids, "parent_id": above, "name": names, "branch_length": values, "a=[b": notes})
    order, sums = [step // 2 for step in plain_tour(parents) if step % 2 == 0], [*values, 0]
    for row in reversed(order):
        sums[parents[row]] += sums[row]
    expected = [(ids[r], above[r] if parents[r] >= 0 else None, names[r], sums[r], notes[r]) for r in order]
    run, options = (mapreduce_facade, {"engine": "local"}) if seed % 2 else (bsp, {})
    rows = run.per_node({"s": "sum", "n": "@a=[b"}, table, chunks=source.randint(1, 20), workers=2, **options)
    assert [tuple(row.values()) for row in rows.to_pylist()] == expected
    assert run.reduce("sum", table, chunks=3, **options) == sums[-1]
    assert bsp.reduce("count-by(@a=b)", table.rename_columns({"a=[b": "a=b"})).keys() == {
        notes[row] for row in order if row not in parents
    }


SAVED = {
    "clean": CLEAN,
    "excel": "\ufeffID;Parent ID;Name;Length;mass\r\n"
    "2;1;b;0,5;\r\n1;;;;7\r\n3;1;c d;1,5;2\r\n100000;2;e;2;3\r\n;;;;\r\n",
    "write.csv": '"","id","parent","name","length","mass"\n"1",2,1,"b",0.5,NA\n"2",1,NA,NA,NA,7\n"3",3,1,"c d",1.5,2\n'
    '"4",1e+05,2,"e",2,3\n',
    "write.table": '"id" "parent" "name" "length" "mass"\n"1" 2 1 "b" 0.5 NA\n"2" 1 NA NA NA 7\n"3" 3 1 "c d" 1.5 2\n'
    '"4" 1e+05 2 "e" 2 3\n',
    "pandas": ",id,parent,name,length,mass\n0,2,1.0,b,0.5,\n1,1,,,,7.0\n2,3,1.0,c d,1.5,2.0\n3,100000,2.0,e,2.0,3.0\n",
    "titled": "Parts, by parent\n\n" + CLEAN.replace(",", ", "),
    "tabs": CLEAN.replace(",", "\t").replace("1\t\t\t\t7", "1\t-1\t\t\t7"),
    "itself": CLEAN.replace("1,,,,7", "1,1,,,7"),
    "gzip": gzip.compress(CLEAN.encode()),
    "utf-16": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_sheet_as_it_is_saved(tmp_path, way):
    assert rows_of(saved(tmp_path, SAVED[way])) == ROWS


def test_every_kind_of_input(tmp_path):
    pq.write_table(table := clean_table(), tmp_path / "a.parquet")
    pyarrow.feather.write_feather(table, tmp_path / "a.arrow")
    with pa.ipc.new_stream(tmp_path / "stream", table.schema) as writer:
        writer.write(table)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "a.parquet", "a.parquet")
        archive.writestr("a.csv", CLEAN)
    paths = [tmp_path / name for name in ("a.parquet", "a.arrow", "stream", "a.zip/a.parquet", "a.zip/a.csv")]
    floats = table.set_column(1, "parent", table["parent"].cast("float64"))
    for given in (*paths, io.BytesIO(CLEAN.encode()), table, table.to_reader(1), floats):
        assert rows_of(given) == ROWS
    assert bsp.reduce("size", [paths[0], saved(tmp_path, "(a,b);", "a.nwk"), table], lenient=True) == 11


def test_ncbi(tmp_path):
    rows = [(1, 1, "no rank"), (2, 131567, "domain"), (131567, 1, 'a "root"')]
    path = saved(tmp_path, "".join(f"{id}\t|\t{up}\t|\t{rank}\t|\t\t|\t8\t|\n" for id, up, rank in rows), "nodes.dmp")
    assert [tuple(row.values()) for row in bsp.per_node("@rank,@division_id", path).to_pylist()] == [
        (1, None, None, "no rank", 8),
        (131567, 1, None, 'a "root"', 8),
        (2, 131567, None, "domain", 8),
    ]


@pytest.mark.parametrize("name", ["rows.csv", "rows.tsv", "rows.parquet", "rows.arrow"])
def test_our_own_rows_read_back(tmp_path, name):
    tree = saved(tmp_path, "(('=a':1,'b,\"\tc'[&k=2]:2)007:3,NA:4):0;(d:1):2;", "a.nwk")
    with pytest.warns() if name.endswith("sv") else contextlib.nullcontext():
        bsp.per_node("value,@k", tree, output=tmp_path / name)
    assert bsp.per_node("sum,@k", tmp_path / name).to_pylist() == bsp.per_node("sum,@k", tree).to_pylist()


def test_spellings_of_a_number_stay_apart(tmp_path):
    rows = bsp.per_node("size", saved(tmp_path, "id,parent\n007,7\n7,\n-1,007\nNA,-1\nx,NA\n"))
    assert (rows["node"].to_pylist(), rows["size"].to_pylist()) == (["7", "007", "-1", "NA", "x"], [5, 4, 3, 2, 1])


def test_edges_name_the_columns(tmp_path):
    path = saved(tmp_path, "boss\tname\n\tAda\nAda\tBo\n", "staff.txt")
    rows = bsp.per_node("size", path, edges="name,boss").to_pylist()
    assert [tuple(row.values()) for row in rows] == [("Ada", None, "Ada", 2), ("Bo", "Ada", "Bo", 1)]
    with pytest.raises(bsp.UsageError, match="for a table of parents"):
        bsp.reduce("size", saved(tmp_path, "(a,b);", "a.nwk"), edges=("a", "b"))
    with pytest.raises(bsp.UsageError, match="two different columns"):
        bsp.reduce("size", path, edges="name")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,parent\n1,\n5,3\n2,3\n3,2\n", "row 3: the ancestors of 2 form a cycle"),
        ("id,parent\n1,\n2,0\n", "row 2: the parent 0 of 2 is no row's id"),
        ("id,parent\n7,\n2,007\n", "row 2: the parent '007' of '2' is no row's id"),
        ("id,parent\na,\nb,a\nb,a\n", "row 3: row 2 has the id 'b' too"),
        ("id,parent\n1,\n,1\n", "row 2: its id is missing"),
        ("id,parent,length\n1,,1\n2,1,3\n3,1,2 m\n", "row 3: the length '2 m' is not a number"),
        ("id,parent\n", "no rows"),
        ("a,b\n1,2\n", "this has 'a', 'b'; name its two columns with --edges"),
        ("id,parent,a,a\n1,,2,3\n", "two columns are called 'a'"),
        ("id,parent\n1,\n2,1,3\n", "has 3 cells, but the first line"),
        (b"id,parent\n\xe9,\n", "not valid UTF-8"),
        (b"PAR1 and no more", "cannot be read|[Pp]arquet"),
    ],
)
def test_a_bad_table(tmp_path, text, message):
    with pytest.raises(bsp.InputError, match=message):
        bsp.reduce("size", saved(tmp_path, text))


def test_a_fault_in_the_staged_file_names_no_byte(tmp_path):
    with pytest.raises(bsp.InputError, match=r"a.csv: the value 'x' of @k is not a number"):
        bsp.reduce("sum", saved(tmp_path, "id,parent,k\n1,,x\n"), value="@k")


def test_missing_lengths_are_told(tmp_path):
    with pytest.warns(match="1 of the 2 branches have no length"):
        bsp.per_node("root-distance", saved(tmp_path, "id,parent,length\n1,,\n2,1,\n3,1,2\n"))


def test_a_table_beside_newick(tmp_path):
    inputs = [saved(tmp_path, CLEAN), saved(tmp_path, "(a[&mass=5]:1)r:0;", "a.nwk")]
    assert rows_of(inputs) == [*ROWS, (4, None, "r", 1, None), (5, 4, "a", 1, 5)]


def test_a_query_refuses_a_table(tmp_path):
    with pytest.raises(bsp.InputError, match="this is a table"):
        bsp.xpath("count(//a)", saved(tmp_path, CLEAN))


def test_a_folder_of_parts_is_one_table_unless_it_holds_trees(tmp_path):
    pq.write_to_dataset(clean_table(), tmp_path, partition_cols=["mass"])
    saved(tmp_path, "", "_SUCCESS")
    assert sorted(rows_of(tmp_path)) == sorted(ROWS)
    broken = saved(tmp_path, "", "part-9.parquet")
    with pytest.raises(bsp.InputError, match="is it damaged"):
        rows_of(tmp_path)
    pq.write_table(pa.table({"id": [8], "parent": [9], "name": ["x"], "length": [1.0], "mass": ["1"]}), broken)
    with pytest.raises(bsp.InputError, match=r"part-9.parquet: row 1: the parent 9"):
        rows_of(tmp_path)
    saved(tmp_path, "<a><b/></a>", "a.xml"), saved(tmp_path, CLEAN)
    assert bsp.reduce("size", tmp_path) == 2


def test_a_job_resumes_only_on_the_same_table(tmp_path):
    path, options = saved(tmp_path, CLEAN), {"workdir": tmp_path / "work", "chunks": 3, "engine": "local"}
    assert [mapreduce_facade.reduce("sum", path, **options) for _ in range(2)] == [4, 4]
    assert len(os.listdir(tmp_path / "work")) == 1
    saved(tmp_path, CLEAN.replace("1.5", "2.5"))
    assert mapreduce_facade.reduce("sum", path, **options) == 5


@pytest.mark.parametrize(
    "parent", [[2, 2, None], [2, 2, float("nan")], pa.array([2, 2, None]), np.ma.masked_equal([2, 2, 9], 9)]
)
def test_a_tree_takes_null_parents(parent):
    rows = bsp.per_node("sum", bsp.Tree(parent, [1, 2, None])).to_pydict()
    assert (rows["node"], rows["parent"], rows["sum"]) == ([2, 0, 1], [None, 2, 2], [3, 1, 2])


def test_phylogenies_in_markup(tmp_path):
    clades = "<clade><clade><name>a</name><branch_length>2</branch_length></clade><clade><name>b</name></clade></clade>"
    xml = saved(tmp_path, f"<phyloxml><phylogeny>{clades}</phylogeny></phyloxml>", "a.xml")
    assert [bsp.reduce("size", xml, format=format) for format in (None, "phyloxml", "xml")] == [3, 3, 8]
    assert bsp.reduce("size", tmp_path, format="phyloxml") == 3
    assert bsp.xpath("count(//name)", xml) == 2


def test_columns_of_other_types():
    table = pa.table(
        {
            "id": pa.array([2**64 - 1, 1], pa.uint64()),
            "parent": pa.array([None, 2**64 - 1], pa.uint64()),
            "name": pa.array(["a", "b"], pa.string_view()),
            "kind": pa.array(["x", "y"]).dictionary_encode(),
            "shape": [b"\xff", b"\xfe"],
            "tags": [["p", "q"], None],
            "length": pa.array([1, 2], pa.float32()),
        }
    )
    rows = bsp.per_node("sum,@kind", table).to_pylist()
    assert [tuple(row.values()) for row in rows] == [
        (f"{2**64 - 1}", None, "a", 3, "x"),
        ("1", f"{2**64 - 1}", "b", 2, "y"),
    ]
    assert bsp.reduce("count-by(@kind)", table) == {"y": 1}


def test_the_command_sums_up_a_table_and_a_phylogeny_in_markup(tmp_path, capfd):
    xml = saved(tmp_path, "<phyloxml><phylogeny><clade><clade/><clade/></clade></phylogeny></phyloxml>", "a.xml")
    table, markup = (in_process(capfd, path, module=launch).stdout for path in (saved(tmp_path, CLEAN), xml))
    assert "nodes\t4\n" in table and table.endswith("missing lengths\tnone\nattributes\tmass\n")
    assert "nodes\t3\n" in markup and "missing lengths\tall\n" in markup
