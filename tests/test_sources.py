"""Archives, pipes and other encodings give what a plain file gives."""

import bz2
import gzip
import lzma
import os
import random
import threading
import zipfile

import pytest
from forests import WRITERS, random_tree, reference, spelling_hash
from support import in_process, python, the_error

import bsp
import mapreduce_facade
from bsp.chunks import deal
from mapreduce_facade import run as rounds

try:
    from compression import zstd
except ImportError:
    from backports import zstd

PACKERS = {"gz": gzip.compress, "bz2": lambda data: bz2.compress(data, 1), "xz": lzma.compress, "zst": zstd.compress}
LINES = "".join(f'{{"n": {n}, "noise": "{random.Random(n).random()}"}}\n' for n in range(9000)).encode()


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("extension", WRITERS)
def test_archives_of_several_streams(write, windows, packing, extension):
    source = random.Random(packing)
    forest = [random_tree(source, 30)]
    data = WRITERS[extension](forest, source.choice)
    packed = b"".join(map(PACKERS[packing], [data[:5], b"", data[5:90], data[90:]])) + bytes(8)
    for name in (f"a.{extension}.{packing}".upper(), f"a.{extension}"):
        value = "@v" if extension == "xml" else None
        assert bsp.reduce(spelling_hash, write(name, packed), chunks=5, value=value) == reference(spelling_hash, forest)


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("copies", [1, 2], ids=["alone, with threads", "among others"])
def test_a_damaged_archive_never_gives_a_wrong_answer(write, capfd, packing, copies):
    pack = PACKERS[packing]
    if packing == "zst":
        pack = lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})  # noqa: E731
    one = pack(LINES)
    two = one + one
    truncated = [two[:size] for size in (12, len(one) // 2, len(one) - 2, len(one) + 5, len(two) - 1)]
    places = (len(one) // 2, len(one) - 3, len(one) + 1, len(two) - 200, *[6, len(one) + 6] * (packing == "bz2"))
    flipped = [two[:at] + bytes([two[at] ^ 16]) + two[at + 1 :] for at in places]
    for data in [*truncated, *flipped, two + b"and then some more"]:
        message = the_error(in_process(capfd, *[write(f"a.jsonl.{packing}", data)] * copies, "--hom", "sum"))
        assert "data is corrupt" in message or "data ends too soon" in message
    assert bsp.reduce("sum", [write(f"a.jsonl.{packing}", two)] * copies) == copies * 2 * sum(range(9000))


def test_archives_beside_plain_files_on_each_engine(write, engine):
    paths = [write("a.jsonl.gz", gzip.compress(LINES)), write("b.jsonl", LINES), write("c.xz", lzma.compress(b"[7]"))]
    table = mapreduce_facade.jsonpath("$['n', 0]", paths, chunks=4, engine=engine)
    assert table["value"].to_pylist() == [*range(9000), *range(9000), 7]


def test_files_are_dealt_by_size():
    assert deal([1, 1, 1, 1, 2, 2, 80], 2) == [1, 1, 1, 1, 1, 1, 0]
    assert deal([100, 101, 100, 101, 101], 2) == [0, 1, 0, 1, 0]


def test_idle_ranks_are_mentioned_once(write):
    path = write("a.jsonl.gz", gzip.compress(LINES))
    assert python("-m", "bsp.run", path, ranks=3).stderr.count("2 of 3 ranks idle; decompress it") == 1
    assert "idle" not in python("-m", "bsp.run", path, path, ranks=2).stderr


@pytest.mark.parametrize("ranks", [None, 2])
def test_named_pipes_written_one_after_the_other(tmp_path, ranks):
    paths = [tmp_path / "first", tmp_path / "second.jsonl"]
    for path in paths:
        os.mkfifo(path)
    writer = threading.Thread(
        target=lambda: list(map(type(tmp_path).write_bytes, paths, [LINES, gzip.compress(LINES)]))
    )
    writer.daemon = True
    writer.start()
    done = python("-m", "bsp.run", *paths, "--jsonpath", "$.n", ranks=ranks)
    assert done.stdout.split() == [str(n) for n in range(9000)] * 2


def test_standard_input(capfd):
    assert python("-m", "bsp.run", "-", "--xpath", "//b/@c", input="<a><b c='é'/></a>").stdout == "é\n"
    assert the_error(python("-m", "bsp.run", "-", input="<a></b>")).startswith("-: byte 3: the end tag")
    assert "empty" in the_error(python("-m", "bsp.run", "-", input=""))
    assert "one rank only" in the_error(python("-m", "bsp.run", "-", ranks=2), 2)
    assert "could not read again" in the_error(in_process(capfd, "-", module=rounds), 2)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((name, "é😀") for name in ("utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "gb18030")),
        *[("windows-1252", "é€"), ("koi8-r", "Омск"), ("shift_jis", "表ソ"), ("iso-2022-jp", "七"), ("cp500", "é")],
    ],
)
def test_declared_encodings(write, windows, encoding, text):
    name = text.strip("😀€")
    data = f'<?xml version="1.0" encoding="{encoding}"?>\r\n<a><{name} k="{text}">{text * 9}</{name}></a>'.encode(
        encoding
    )
    for path in (write("a.xml", data), write("unnamed", gzip.compress(data))):
        table = bsp.xpath(f"//{name}", path, columns={"k": "@k", "text": "."}, chunks=3)
        assert table.to_pylist() == [{"k": text, "text": text * 9}]


@pytest.mark.parametrize("name", ["a.json", "a.nwk"])
def test_a_byte_order_mark_names_the_encoding_of_any_text(write, name):
    assert bsp.reduce("sum", write(name, {"a.json": "[1,2]", "a.nwk": "(é:1,b:2);"}[name].encode("utf-16"))) == 3


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'<?xml version="1.0" encoding="klingon"?><a/>', "unknown encoding, 'klingon'"),
        (b'<?xml version="1.0" encoding="hex"?><a/>', "unknown encoding, 'hex'"),
        (b'<?xml version="1.0" encoding="UTF-16"?><a/>', "not itself written in that"),
        (b'<?xml version="1.0" encoding="cp1252"?><a>\x81</a>', "byte 42: these bytes are not valid cp1252"),
        ("<a>é</a>".encode("utf-16")[:-1], "not valid utf-16"),
    ],
)
def test_bad_encodings(write, capfd, data, cause):
    assert cause in the_error(in_process(capfd, write("a.xml", data)))


def test_formats_by_their_first_bytes(write):
    starts = {"[[1],2]": 4, '["(",1]': 3, '{"a":1}': 2, "[]": 1, "[1] (a,b);": 3, "[&R] (a,b);": 3, "a;": 1, "1 /": 1}
    assert {text: bsp.reduce("size", write("a.tre", text)) for text in starts} == starts


def test_a_zip_archive_is_named(tmp_path, capfd):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("export.xml", "<a/>")
    assert "found a zip archive" in the_error(in_process(capfd, tmp_path / "export.zip"))
