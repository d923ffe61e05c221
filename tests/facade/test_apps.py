"""Each classic job equals an independent result."""

import io
import json
import random
import re
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from PIL import Image
from scipy.cluster.vq import kmeans2
from support import in_process, the_error

from bsp import UsageError
from mapreduce_facade import run_app
from mapreduce_facade.apps import __main__ as apps


@pytest.fixture
def app(capfd, engine, tmp_path):
    def app(*words):
        keeping = ["--workdir", tmp_path / "work"] * (engine == "mpi")
        done = in_process(capfd, *words, "--engine", engine, *keeping, "--quiet", module=apps)
        assert done.returncode == 0, done.stderr
        return [tuple(line.split("\t")) for line in done.stdout.split("\n")[:-1]]

    return app


@pytest.fixture
def save(tmp_path):
    return lambda name, array: np.save(tmp_path / name, array) or tmp_path / name


def prose(seed):
    source = random.Random(seed)
    return "".join(
        source.choice(["the", "Größe", "木", "=1+1", "a,b"]) + source.choice([" ", "\r\n", "\t\n\n"])
        for _ in range(300)
    )


def test_word_count(app, write):
    found = app("word-count", write("a.txt", "\ufeff" + prose(1)), write("b.txt", prose(2).strip()), write("c.txt", ""))
    assert found == [(word, str(count)) for word, count in sorted(Counter((prose(1) + prose(2)).split()).items())]


def test_inverted_index(app, write):
    paths = [write("a.txt", prose(1)), write("b.txt", prose(2))]
    found = app("inverted-index", *paths, "--words", write("words.txt", "\ufeff木\r\nabsent\r\nthe"))
    assert [word for word, _ in found] == ["absent", "the", "木"]
    for word, places in found:
        offsets = {str(path): [hit.start() for hit in re.finditer(word.encode(), path.read_bytes())] for path in paths}
        assert json.loads(places) == {path: hits for path, hits in offsets.items() if hits}


def test_intersect_with_repeats(app, write):
    sets = ["x\nx\nx\nNew York\nb\n", "\ufeffNew York\r\n\r\nb \r\nx y", "b\nx\nNew York"]
    assert app("intersect", *(write(f"{n}.txt", lines) for n, lines in enumerate(sets))) == [
        ("New York", "3"),
        ("b", "3"),
    ]


def test_histogram_of_images(app, tmp_path):
    pixels = np.random.default_rng(1).integers(0, 200, (9, 7, 3), np.uint8)
    images = [Image.fromarray(pixels), Image.fromarray(pixels).quantize(5)]
    for number, image in enumerate(images):
        image.save(tmp_path / f"{number}.png")
    expected = np.sum([image.convert("RGB").histogram() for image in images], 0)
    found = dict(app("histogram", tmp_path / "0.png", tmp_path / "1.png"))
    assert [int(found.pop(f"{channel} {level}")) for channel in "RGB" for level in range(256)] == expected.tolist()
    assert not found


def test_histogram_of_arrays(app, save):
    numbers = np.random.default_rng(1).normal(size=600)
    paths = save("a.npy", numbers[:500].reshape(50, 10)), save("b.npy", np.append(numbers[500:], np.nan))
    for options, limits in [(["--range", -1, 2], (-1, 2)), ([], None)]:
        counts, edges = np.histogram(numbers, 6, limits)
        found = app("histogram", *paths, "--bins", 6, *options)
        assert [(float(edge), int(count)) for edge, count in found] == list(zip(edges, counts, strict=False))


def test_matmul(app, save, tmp_path):
    a, b = np.random.default_rng(1).integers(-99, 99, (2, 7, 7), np.int8)
    app("matmul", save("a.npy", a[:5]), save("b.npy", b[:, :3]), "--output", tmp_path / "c.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), a[:5].astype(int) @ b[:, :3].astype(int))


@pytest.mark.filterwarnings("ignore:One of the clusters is empty")
def test_kmeans_with_an_empty_cluster(app, save):
    points = np.random.default_rng(1).normal(size=(90, 2)) + np.repeat([[0, 0], [9, 9], [0, 20]], 30, 0)
    start = np.array([[1.0, 1], [5, 5], [0, 14], [500, 500]])
    found = app("kmeans", path := save("points.npy", points), "-k", 4, "--start", save("start.npy", start))
    expected = kmeans2(points, start, 50, minit="matrix")[0]
    np.testing.assert_allclose([list(map(float, centre.split())) for _, centre in found], expected)
    seeded = sorted(list(map(float, centre.split())) for _, centre in app("kmeans", path, "-k", 3))
    np.testing.assert_allclose(seeded, sorted(expected[:3].tolist()))


EDGES = [("a", "b"), ("a", "c"), ("a", "b"), ("b", "c"), ("c", "a"), ("c", "dangling"), ("é", "a"), ("é", "é")]
EDGE_LIST = "\ufeff# links\r\n\r\n" + "\r\n".join(f"{source}\t{target}" for source, target in EDGES) + "  # last"


def test_pagerank(app, write):
    found = app("pagerank", write("edges.txt", EDGE_LIST), "--damping", 0.5, "--tolerance", 1e-4)
    expected = nx.pagerank(nx.DiGraph(EDGES), 0.5, tol=1e-12)
    assert {node: float(rank) for node, rank in found} == pytest.approx(expected, abs=1e-4)


def test_bfs(app, write):
    expected = nx.single_source_shortest_path_length(nx.DiGraph(EDGES), "b")
    assert app("bfs", write("edges.txt", EDGE_LIST), "--source", "b") == sorted(
        (n, str(d)) for n, d in expected.items()
    )


def test_bad_input(capfd, engine, write, save, tmp_path):
    np.save(picture := io.BytesIO(), [1])
    for words, cause in [
        (
            ["pagerank", write("bad.txt", "a b\n" * 50 + "c\n" + "d e f\n" * 50)],
            "(line 51): expected `source target`, found 'c'",
        ),
        (["bfs", write("edges.txt", "a b"), "--source", "z"], "source node 'z'"),
        (["matmul", save("a.npy", np.ones((2, 3))), save("b.npy", np.ones((2, 3)))], "do not fit"),
        (["word-count", write("latin.txt", "größe".encode("latin-1"))], "byte 2 (line 1): this is not UTF-8"),
        (["histogram", write("a.png", picture.getvalue())], "cannot read this image"),
        (["kmeans", write("a.txt", "1 2"), "-k", 1], "expected a NumPy array"),
    ]:
        assert cause in the_error(
            in_process(capfd, *words, "--engine", engine, "--output", tmp_path / "out", module=apps)
        )
        assert not list(tmp_path.glob("*out*"))


def test_results_go_to_tables(write, tmp_path, capfd):
    words, table = write("words.txt", "=1+1 a,b a,b\n"), tmp_path / "counts.csv"
    done = in_process(capfd, "word-count", words, "--output", table, module=apps)
    assert table.read_text() == 'key,value\n\'=1+1,1\n"a,b",2\n' and "apostrophe" in done.stderr
    in_process(capfd, "word-count", words, "--output", table, "--verbatim", module=apps)
    assert table.read_text().splitlines()[1] == "=1+1,1"
    in_process(capfd, "word-count", write("blank.txt", "\n"), "--output", table, module=apps)
    assert table.read_text() == "key,value\n"
    np.save(tmp_path / "a.npy", [[1, 2], [3, -4.5]])
    in_process(capfd, "matmul", *[tmp_path / "a.npy"] * 2, "--output", table, module=apps)
    assert table.read_text() == "key,0,1\n0,7,-7\n1,-10.5,26.25\n"


def test_a_classic_job_from_python(write, save):
    assert run_app("bfs", write("-edges", "a b\nb -c\n"), source="b", workers=1) == [("-c", 1), ("b", 0)]
    counts = run_app("histogram", [save("a.npy", np.array([-2e9, -1, 3]))], bins=2, range=(-1e19, 1e19), workers=1)
    assert [count for _, count in counts] == [2, 1]
    with pytest.raises(UsageError, match="--source"):
        run_app("bfs", "edges")


def test_keys_and_values_are_no_matrix(write, capfd, tmp_path):
    done = in_process(capfd, "word-count", write("a.txt", "a"), "--output", tmp_path / "a.npy", module=apps)
    assert "not a matrix" in the_error(done, 2)
