"""Archives, pipes and other encodings give what a plain file gives."""

import bz2
import gzip
import lzma
import os
import random
import subprocess
import sys
import threading
import time
import zlib

import pytest
from forests import WRITERS, random_tree, reference, spelling_hash
from support import MPIRUN, in_process, python, the_error

import bsp
import mapreduce_facade
from bsp.formats.gathering import identify
from bsp.inputs import compression as archives
from bsp.inputs.chunks import deal
from bsp.inputs.sources import open_source
from mapreduce_facade import run as rounds

pytestmark = pytest.mark.more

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
    assert python("-m", "bsp.run", path, "--workers", 3).stderr.count("2 of 3 ranks idle; decompress it") == 1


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


def gzip_member(data, flags):
    header = b"\x1f\x8b\x08" + bytes([flags]) + bytes(6)
    header += b"\6\0LX\2\0\0b" * bool(flags & 4) + b"a.nwk\0" * bool(flags & 8) + b"remark\0" * bool(flags & 16)
    header += zlib.crc32(header).to_bytes(4, "little")[:2] * bool(flags & 2)
    return header + gzip.compress(data)[10:]


@pytest.mark.parametrize("flags", range(0, 32, 2))
def test_a_read_may_end_anywhere_in_a_gzip_member(flags):
    packed = gzip_member(b"(a,", flags) + gzip_member(b"", flags) + bytes(3) + gzip_member(b"b);", flags)
    assert gzip.decompress(packed) == b"(a,b);"
    halves = ([packed[:at], packed[at:]] for at in range(1, len(packed)))
    for pieces in [*halves, [bytes([byte]) for byte in packed]]:
        assert b"".join(archives.unpacked("gzip", iter(pieces), pytest.fail)) == b"(a,b);"
    for size in range(1, len(gzip_member(b"(a,", flags))):
        with pytest.raises(archives.Damaged, match="ends too soon"):
            list(archives.unpacked("gzip", iter([packed[:size]]), pytest.fail))


def test_a_gzip_header_longer_than_a_read(write):
    member = gzip_member(b"(a,b);", 24).replace(b"remark", b"long" * archives.PIECE)
    assert bsp.reduce("leaves", write("a.nwk.gz", member * 2)) == 4


@pytest.mark.parametrize("packing", PACKERS)
def test_more_zeros_than_padding_bring_a_warning(write, engine, packing):
    one = PACKERS[packing](b"[1, 2]\n")
    assert bsp.reduce("sum", write("a.jsonl", one + bytes(10240))) == 3
    with pytest.warns(UserWarning, match=r"a\.jsonl: .* ends in 600,000 zero bytes.*cut short"):
        assert mapreduce_facade.reduce("sum", write("a.jsonl", one + bytes(600_000)), engine=engine) == 3
    with pytest.warns(UserWarning, match="a gap of 600,000 zero bytes"):
        assert bsp.reduce("sum", write("a.jsonl", one + bytes(600_000) + one)) == 6


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
def test_each_host_may_have_its_own_copy(tmp_path, monkeypatch, name):
    data = gzip.compress(LINES, 0) if name.endswith("gz") else LINES
    copies = {"first": data, "same": data, "other": data[:-20] + b"7" * 20, "longer": data + b" ", "dated": data[::-1]}
    for age, (host, content) in enumerate(copies.items()):
        (tmp_path / host).mkdir()
        (tmp_path / host / name).write_bytes(content)
        os.utime(tmp_path / host / name, (0, 0 if host == "dated" else age))
    monkeypatch.chdir(tmp_path / "first")
    source = identify(name, None)
    for host in ("other", "longer", "dated"):
        monkeypatch.chdir(tmp_path / host)
        with pytest.raises(bsp.InputError, match="differs from the first rank's"), open_source(source) as opened:
            opened.prefix(9)
    for host in ("same", "first"):
        monkeypatch.chdir(tmp_path / host)
        with open_source(source) as opened:
            assert opened.prefix(9) == LINES[:9]
            time.sleep(0.02)  # a file's times come from a coarse clock
            with open(name, "r+b") as file:
                os.pwrite(file.fileno(), b"7", 5000)  # between the sampled blocks
            with pytest.raises(bsp.InputError, match=r"changed during the run$"):
                opened.prefix(9)
        with pytest.raises(bsp.InputError, match=r"changed during the run$"), open_source(source) as opened:
            opened.prefix(9)


def test_ranks_that_each_read_their_own_copy(tmp_path):
    words = []
    for age, host in enumerate("ab"):
        (tmp_path / host).mkdir()
        (tmp_path / host / "a.jsonl").write_bytes(LINES)
        os.utime(tmp_path / host / "a.jsonl", (age, age))
        words += [":", "-n", "1", "-wdir", tmp_path / host, sys.executable, "-m", "bsp.run", "a.jsonl", "--hom", "sum"]
    done = subprocess.run([*MPIRUN, *words[1:]], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200)
    assert (done.stdout, "2 ranks" in done.stderr) == (f"{sum(range(9000))}\n", True)
