"""Expressions, and labels that read columns, equal a plain recursion at any cuts."""

import random
from dataclasses import dataclass, field, replace

import pytest
from hypothesis import settings
from support import in_process, python, run_cut, the_error

import bsp
import homs
import mapreduce_facade
from bsp.cli import launch
from bsp.outputs.destination import Destination
from bsp.trees.rows import PerNodeJob

pytestmark = pytest.mark.filterwarnings("ignore:.*(null in every row|no length|no branch lengths|no contexts)")
ARROW = Destination(kind="arrow")


@dataclass(eq=False)
class Node:
    name: str | None
    value: float | None
    n: int | None
    s: str | None
    parent: "Node | None"
    children: list = field(default_factory=list)

    def below(self):
        return [self, *(each for child in self.children for each in child.below())]

    def path(self):
        return [*(self.parent.path() if self.parent else []), self]

    def leaves(self):
        return [each for each in self.below() if not each.children]

    def newick(self):
        inner = f"({','.join(child.newick() for child in self.children)})" * bool(self.children)
        notes = ",".join(f"{key}={value}" for key, value in (("n", self.n), ("s", self.s)) if value is not None)
        return inner + (self.name or "") + f"[&{notes}]" * bool(notes) + f":{self.value}" * (self.value is not None)


def random_forest(source):
    roots = []
    for _ in range(source.randint(1, 3)):
        nodes, reach = [], source.choice([1, 2, 4, 50])
        for number in range(source.randint(1, 40)):
            parent = source.choice(nodes[-reach:] if reach < 50 else nodes[:3]) if nodes else None
            n = source.choice([None, 3, -7, 10**14 + number]) if nodes else 1
            s = source.choice([None, None, "x", "yy", "z"]) if nodes else "r"
            nodes.append(Node(f"t{number}{'_' * len(roots)}", source.choice([None, 0, 0.5, 2, 7.25]), n, s, parent))
            if parent:
                parent.children.append(nodes[-1])
        roots.append(nodes[0])
    return roots


def present(nodes, name):
    return [getattr(node, name) for node in nodes if getattr(node, name) is not None]


EXPRESSIONS = {
    "up_sum(value)": lambda x: sum(present(x.below(), "value")),
    "up_sum(n * 1001)": lambda x: 1001 * sum(present(x.below()[:80], "n")),
    "down_sum(n)": lambda x: sum(present(x.path(), "n")),
    "up_min(value)": lambda x: min(present(x.below(), "value"), default=None),
    "up_max(n * 1001 + 1)": lambda x: max((1001 * n + 1 for n in present(x.below(), "n")), default=None),
    "down_min(n)": lambda x: min(present(x.path(), "n"), default=None),
    "down_max(s)": lambda x: max(present(x.path(), "s"), default=None),
    "up_min(name)": lambda x: min(present(x.below(), "name")),
    "inherit(s)": lambda x: present(x.path(), "s")[-1],
    "parent(parent(name))": lambda x: x.parent and x.parent.parent and x.parent.parent.name,
    "down_sum(value / leaves)": lambda x: pytest.approx(sum((y.value or 0) / len(y.leaves()) for y in x.path())),
    "up_max(down_sum(up_sum(is_leaf)))": lambda x: max(sum(len(z.leaves()) for z in y.path()) for y in x.below()),
    "size + 100 * depth + is_root": lambda x: len(x.below()) + 100 * (len(x.path()) - 1) + (not x.parent),
    "height": lambda x: max(len(y.path()) for y in x.below()) - len(x.path()) + 1,
    "c0 - (parent(c0) or 0)": lambda x: (
        sum(present(x.below(), "value")) - (sum(present(x.parent.below(), "value")) if x.parent else 0)
    ),
}
LET = {f"c{number}": expression for number, expression in enumerate(EXPRESSIONS)}


def cases(write, seed, count):
    source = random.Random(seed)
    for _ in range(count):
        roots = random_forest(source)
        text = "\n".join(root.newick() + ";" for root in roots)
        cuts = sorted(source.sample(range(1, len(text)), min(source.choice([0, 3, 12, 60]), len(text) - 1)))
        yield (
            [node for root in roots for node in root.below()],
            write("a.nwk", text),
            cuts,
            source.choice(["mating", "simplified"]),
        )


@pytest.mark.kernels
def test_accumulations(write, windows):
    compared = 0
    for nodes, path, cuts, algorithm in cases(write, 1, settings().max_examples // 2):
        job = PerNodeJob(let=LET | {"id": "clade_id"}, destination=ARROW)
        table = run_cut(job, path, cuts, algorithm).answer.to_pydict()
        for name, expression in LET.items():
            assert table[name] == list(map(EXPRESSIONS[expression], nodes)), (expression, path.read_text(), cuts)
        sets = [frozenset(leaf.name for leaf in node.leaves()) for node in nodes]
        assert len(set(zip(sets, table["id"], strict=True))) == len(set(sets)) == len(set(table["id"]))
        compared += len(nodes)
    assert compared > 200


def test_a_clade_has_one_id_in_every_tree_and_release(write):
    path = write("a.nwk", "((a_b,c),d);(d,(c,'a b')x:2);")
    ids = bsp.per_node(None, path, let={"id": "clade_id"}, where="leaves == 2")["id"].to_pylist()
    assert ids == [8871029645335392853] * 2


def spelled(a, x):
    """A value that shows the order of its parts."""
    return (a[0] * x[1] + x[0]) % 10007, a[1] * x[1] % 10007


ORDERED = homs.Homomorphism(
    label=lambda node: (4 * abs(node.value) + 1, 31),
    leaf=lambda a: a,
    node=spelled,
    merge=spelled,
    unit=(0, 1),
)


@pytest.mark.more
@pytest.mark.parametrize("exact", [False, True])
def test_labels_read_columns_and_siblings(write, windows, exact):
    def merged(nodes):
        value = ORDERED.unit
        for node in nodes:
            value = spelled(value, spelled((4 * (node.value or 0) + 1, 31), merged(node.children)))
        return value

    def label(x):
        return (
            merged([y for y in x.parent.children if y is not x] if x.parent else [])[0]
            + merged([x])[0]
            + (x.name == "t1")
        )

    values = {
        "up": replace(ORDERED, exact=exact),
        "down": homs.Downward(
            label=lambda node, up, up_siblings: up_siblings[0] + up[0] + (node.name == "t1"),
            step=lambda x, y: x + y,
            exact=exact,
        ),
        "again": replace(homs.total, label=lambda node, down, depth: down * depth, exact=exact),
    }
    compared = 0
    for nodes, path, cuts, algorithm in cases(write, 2, settings().max_examples):
        table = run_cut(PerNodeJob(values=values, destination=ARROW), path, cuts, algorithm).answer
        downs = {node: sum(map(label, node.path())) for node in nodes}
        assert list(map(float, table["down"].to_pylist())) == list(downs.values()), (path.read_text(), cuts)
        again = [sum(downs[y] * (len(y.path()) - 1) for y in x.below()) for x in nodes]
        assert list(map(float, table["again"].to_pylist())) == again
        compared += len(nodes)
    assert compared > 400


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("value", [None, 1.5, 0, None]),
        ("support", [None, 95, None, None]),
        ("n // 2", [None, None, -4, 3]),
        ("n % 0", [None] * 4),
        ("2 ** -1 + abs(-n)", [None, None, 7.5, 7.5]),
        ("0 < value <= 1.5", [None, True, False, None]),
        ("value is None or not is_leaf", [True, True, False, True]),
        ("value or -1", [-1, 1.5, -1, -1]),
        ("'big' if value > 1 else name", [None, "big", "Homo_sapiens", "Pan"]),
        ("name in ('Pan', 95)", [None, True, False, True]),
        ("name not in ['Pan', None]", [False, True, True, False]),
        ("name == 95", [None, True, False, False]),
        ("'an' in name and name.lower().startswith('p')", [None, False, False, True]),
        ("name.split('_')[-1][:3] + '!'", [None, "95!", "sap!", "Pan!"]),
        ("name.split('_')[1]", [None, None, "sapiens", None]),
        ("f'{name}:{n:03d}'", [None, None, "Homo_sapiens:-07", "Pan:007"]),
        ("sub(name, '^(.)[a-z]*_', r'\\1. ')", [None, "95", "H. sapiens", "Pan"]),
        ("round(sqrt(value), 2)", [None, 1.22, 0, None]),
        ("max(value, n, 1)", [1, 1.5, 1, 7]),
        ("coalesce(attribute('a b'), len(name))", [None, 2, 12, 4]),
        ("height", [None, None, None, 9]),  # the attribute, and not the built-in
        ("v * 2", [None, None, 2.2, 2.2]),
        ("str(v)", [None, None, "1.1", "1.10"]),
        ("int(log(0) < 0)", [1] * 4),
    ],
)
def test_expressions(write, expression, values):
    path = write("a.nwk", "((Homo_sapiens[&n=-7,v=1.1]:0,Pan[&n=7,v=1.10,a b=4,height=9])95:1.5);")
    assert bsp.per_node(None, path, let={"x": expression})["x"].to_pylist() == values


def test_the_supports_of_raxml(write):
    table = bsp.per_node(None, write("a.nwk", "((a,b):1[98],(1,2)x:2,(c,d)[&support=0.5]);"), let={"s": "support"})
    assert [each for each in table["s"].to_pylist() if each is not None] == [98, 0.5]


@pytest.mark.parametrize(
    ("expression", "status", "message"),
    [
        ("up_sum(raet)", 2, "unknown name 'raet' in an expression (did you mean rate?); the names are rate, "),
        ("__import__('os').system('true')", 2, "system() is unknown"),
        ("[x for x in name]", 2, "cannot be used"),
        ("name.__class__", 2, "cannot be used"),
        ("@rate", 2, "without @"),
        ("value = 1", 2, "compare with =="),
        ("-" * 5000 + "1", 2, "deep"),
        ("matches(name, '(')", 2, "regular expression"),
        ("marked", 2, "--tips"),
        ("name * 2", 1, "needs a number, and has the text 'a'"),
        ("up_sum(9000000000000000000 + depth)", 1, "past 64 bits"),
    ],
)
def test_bad_expressions(capfd, write, tmp_path, expression, status, message):
    path = write("a.nwk", "(a[&rate=1]:1,b:2);")
    done = in_process(capfd, path, "--let", f"x={expression}", "--output", tmp_path / "o.csv", "--quiet", module=launch)
    assert message in the_error(done, status)
    assert list(tmp_path.iterdir()) == [path]


def test_a_late_attribute_is_found_and_a_wrong_one_is_not(write, monkeypatch):
    monkeypatch.setattr("bsp.trees.columns.attributes.HEAD", 10)
    path = write("a.nwk", "(" + "a," * 500 + "b[&late=2]);")
    assert bsp.per_node(None, path, let={"x": "up_sum(late)"}, nodes="roots")["x"].to_pylist() == [2]
    with pytest.raises(bsp.UsageError, match="unknown name 'lat'"):
        bsp.per_node(None, path, let={"x": "lat"})


def test_new_values_and_names_hold_for_what_follows(capfd, write):
    words = "--let", "value=2 * value", "--let", "name=upper(name)", "--let", "far=root_distance", "--where", "far > 2"
    done = in_process(capfd, write("a.nwk", "((a:1,b):1,c:1);"), *words, "--quiet", module=launch)
    assert done.stdout == "node,parent,name,value,far\n2,1,A,2,4\n"


def test_any_format(write):
    path = write("a.xml", '<d size="1"><f size="2"/><d><f size="4"/></d></d>')
    assert bsp.per_node(None, path, let={"du": "up_sum(size)"})["du"].to_pylist() == [7, 2, 4, 4]


def test_the_supersteps_do_not_follow_the_depth(write):
    counts = []
    for depth in (50, 5000):
        path = write("a.nwk", "(" * depth + "a:1" + ",b:1):1" * depth + ";")
        outcome = run_cut(
            PerNodeJob(let={"x": "down_sum(value / leaves)"}, destination=ARROW), path, range(9, 9 * depth, depth)
        )
        assert outcome.answer["x"][depth].as_py() == pytest.approx(sum(1 / n for n in range(1, depth + 2)))
        counts.append(outcome.measures["supersteps"])
    assert counts[0] == counts[1] < 10


@pytest.mark.more
def test_every_engine(write, tmp_path):
    nodes, path, _, _ = max(cases(write, 3, 1))
    wanted = bsp.per_node(None, path, let=LET, chunks=9, workers=1)
    assert len(wanted) == len(nodes)
    assert bsp.per_node(None, path, let=LET, chunks=9, workers=2) == wanted
    assert mapreduce_facade.per_node(None, path, let=LET, chunks=9, workers=2) == wanted
    words = [word for name, expression in LET.items() for word in ("--let", f"{name}={expression}")]
    outputs = [
        python("-m", "bsp.run", path, *words, "--chunks", 9, "--algorithm", "mating", ranks=ranks)
        for ranks in (None, 3)
    ]
    assert outputs[0].stdout == outputs[1].stdout
    assert outputs[0].stdout.count("\n") == len(nodes) + 1


@pytest.mark.parametrize("gap", ["NA", "n/a", "?", "-", "NULL"])
def test_a_missing_number_leaves_the_order_of_numbers(write, gap):
    let = {"top": "up_max(x)", "of_leaves": "up_max(x if is_leaf else None)", "twice": "up_sum(x + x)"}
    for inputs, data in (
        (write("a.nwk", f"(a[&x=9],b[&x={gap}],c[&x=10]);"), None),
        (write("b.nwk", "(a,b,c);"), write("x.csv", f"name,x\na,9\nb,{gap}\nc,10\n")),
        (write("t.csv", f"id,parent,x\n0,,\n1,0,9\n2,0,{gap}\n3,0,10\n"), None),
    ):
        [row] = bsp.per_node(None, inputs, data=data, let=let, nodes="roots", chunks=3).select(list(let)).to_pylist()
        assert row == {"top": 10, "of_leaves": 10, "twice": 38}


def test_numbers_are_never_ordered_as_text_unasked(write):
    path = write("a.nwk", "(a[&x=9,y=9],b[&x=some,y=9.0],c[&x=10,y=10]);")
    with pytest.raises(bsp.Error, match="has the text 'some'"):
        bsp.per_node(None, path, let={"top": "up_max(x)"}, chunks=3)
    let = {"text": "up_max(str(x))", "top": "up_max(coalesce(y, 0.5))", "low": "up_min(y or 0.5)"}
    assert bsp.per_node(None, path, let=let).select(list(let)).to_pylist()[0] == {"text": "some", "top": 10, "low": 0.5}


@pytest.mark.parametrize("cell", ["$9", "9%", "9 kg", "9,5", "1,200", "1\xa0200", "<9"])
def test_numbers_as_a_spreadsheet_shows_them_are_not_ordered_as_text(write, cell):
    with pytest.raises(bsp.Error, match="needs a number"):
        bsp.per_node(None, write("t.csv", f'id,parent,x\n0,,"{cell}"\n'), let={"top": "up_max(x)"})


@pytest.mark.parametrize(
    "cell", ["31/01/2024", "1/31/24 9:00", "31.01.2024", "2024/1/31", "31 Jan 2024", "Jan 31, 2024"]
)
def test_dates_are_not_ordered_unless_their_text_is_in_order(write, cell):
    path = write("t.csv", f'id,parent,x,y\n0,,"{cell}",2024-01-31\n1,0,,2024-02-01\n')
    with pytest.raises(bsp.Error, match="cannot order dates such as"):
        bsp.per_node(None, path, where="x > '2024'")
    table = bsp.per_node(None, path, let={"a": "x + '!'", "b": "up_max(y)"})
    assert (table["a"][0].as_py(), table["b"][0].as_py()) == (cell + "!", "2024-02-01")


def test_false_does_not_hold_wherever_it_comes_from(write):
    table = write("t.csv", "id,parent,name,f\n0,,,NA\n1,0,a,TRUE\n2,0,b,FALSE\n")
    for inputs, options in (
        (table, {}),
        (table, {"tips": ["a"]}),
        (write("a.nwk", "(a[&f=true],b[&f=false]);"), {}),
        (write("b.nwk", "(a,b);"), {"data": write("f.csv", "name,f\na,TRUE\nb,FALSE\n")}),
    ):
        for where in ("f", "f == True"):
            assert bsp.per_node(None, inputs, where=where, **options)["name"].to_pylist() == ["a"]
    assert bsp.per_node("@f", table, tips=["a"])["@f"].to_pylist() == [None, True, False]


def test_an_unknown_name_is_told_only_the_columns_before_it(write):
    with pytest.raises(bsp.Error, match=r"unknown name 'q' in an expression; the names are node, parent, early, name,"):
        bsp.per_node(None, write("a.nwk", "(a,b);"), let={"early": "1", "q": "q + 1", "late": "2"})
