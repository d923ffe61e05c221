"""One compressed file, or one pipe, on every rank."""

import bz2
import gzip
import io
import itertools
import json
import lzma
import random
import shutil
import struct
import subprocess
import time
from functools import partial

import pytest
from support import in_process, python, the_error
from test_sources import PACKERS, zstd

import bsp
import mapreduce_facade
from bsp.driver import rank, splitting
from bsp.formats import reader
from bsp.inputs import bzip2, chunks, entries
from bsp.steps import hill
from bsp.team import ring

pytestmark = pytest.mark.more

SOURCE = random.Random(1)
TEXTS = [SOURCE.randbytes(SOURCE.choice([3, 30, 90])).hex() for _ in range(4000)]
XML = ("<r>" + "".join(f'<p n="{n}"><t>{text}</t><!-- <p> --></p>\n' for n, text in enumerate(TEXTS)) + "</r>").encode()
COLUMNS = {"t": "t", "at": "offset(.)", "n": "number(@n)"}


def in_units(packing, data, size=30_011):
    if packing == "bz2":
        return bz2.compress(data[:250_000], 1) + bz2.compress(b"") + bz2.compress(data[250_000:], 1)
    pack = PACKERS[packing]
    if packing == "zst":
        pack = lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})  # noqa: E731
    return b"".join(pack(data[at : at + size]) + bytes(4 * (at % 2)) for at in range(0, len(data), size))


def report_of(capfd, path, *words):
    report = path.with_name("report.json")
    done = in_process(capfd, path, *words, "--report", report, "--quiet")
    assert done.returncode == 0, done.stderr
    return json.loads(report.read_text())


@pytest.fixture
def expected(write):
    return bsp.xpath("/r/p", write("plain.xml", XML), columns=COLUMNS)


@pytest.mark.parametrize("packing", PACKERS)
def test_units_at_any_cuts(write, capfd, expected, packing, monkeypatch):
    path = write(f"a.xml.{packing}", in_units(packing, XML))
    for count, workers in ((2, 1), (7, 3), (40, 2)):
        assert bsp.xpath("/r/p", path, columns=COLUMNS, chunks=count, workers=workers) == expected
    assert bsp.xpath("/r/p", path, columns=COLUMNS, chunks=6, workers=2, stream=True).read_all() == expected
    monkeypatch.setattr(entries, "MOST_HELD", 1000)
    report = report_of(capfd, path, "--hom", "size", "--chunks", 4, "--workers", 2)
    assert (report["answer"], report["bytes"], report["chunks"] >= 3) == (8001, len(XML), True)


def test_units_on_each_engine(write, expected, engine):
    for packing in ("bz2", "gz"):
        path = write(f"a.xml.{packing}", in_units(packing, XML))
        assert mapreduce_facade.xpath("/r/p", path, columns=COLUMNS, chunks=5, engine=engine) == expected


@pytest.mark.skipif(not shutil.which("xz"), reason="needs xz")
def test_the_blocks_of_one_xz_stream(write, capfd):
    path = write("a.xml.xz", subprocess.run(["xz", "-1", "--block-size=50000"], input=XML, capture_output=True).stdout)
    report = report_of(capfd, path, "--hom", "size", "--chunks", 3)
    assert (lzma.decompress(path.read_bytes()), report["answer"], report["chunks"]) == (XML, 8001, 3)


def test_false_starts_cost_only_time(write, capfd, expected, monkeypatch):
    marks_from = bzip2.marks_from

    def with_false_marks(raw, bit):
        for mark in marks_from(raw, bit):
            yield from (each for each in (mark - 5000, mark - 3, mark) if each >= bit)

    monkeypatch.setattr(bzip2, "marks_from", with_false_marks)
    assert bsp.xpath("/r/p", write("a.xml.bz2", in_units("bz2", XML)), columns=COLUMNS, chunks=5, workers=2) == expected
    # Whole members lie in the extra field of another's header, since XML cannot hold their NUL bytes.
    decoys, plain = gzip.compress(b"<p/>", mtime=0) * 200, gzip.compress(b"<p/>", mtime=0)
    extra = struct.pack("<H2sH", len(decoys) + 4, b"xx", len(decoys)) + decoys
    members = [gzip.compress(b"<r>"), plain[:3] + b"\x04" + plain[4:10] + extra + plain[10:], plain]
    members.append(gzip.compress(b"</r>"))
    assert bsp.reduce("size", write("a.xml.gz", b"".join(members)), chunks=9, workers=3) == 3


@pytest.mark.parametrize("packing", PACKERS)
def test_damage_is_an_error_at_any_cuts(write, capfd, packing):
    whole, source = in_units(packing, XML), random.Random(packing)
    places = [len(whole) // 3, len(whole) * 3 // 4, len(whole) - (3 if packing == "bz2" else 10)]
    damaged = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in places]
    for data in [*damaged, whole[: len(whole) * 2 // 3], whole + b"more"]:
        words = write(f"a.xml.{packing}", data), "--chunks", source.randint(2, 12), "--workers", source.randint(1, 2)
        message = the_error(in_process(capfd, *words))
        assert "data is corrupt" in message or "data ends too soon" in message


@pytest.fixture
def small_shares(monkeypatch):
    for module, name, size in [
        *((splitting, "SHARE", 20_000), (splitting, "MARGIN", 3000), (splitting, "MOST_MARGIN", 50_000)),
        *((reader, "BLOCK", 1000), (reader, "LOOKAHEAD", 500), (hill, "BLOCK", 0), (hill, "LOOKAHEAD", 0)),
        (chunks, "SMALL_STREAM", 0),
    ]:
        monkeypatch.setattr(module, name, size)


class OneWay(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("workers", [2, 5])
def test_one_stream_is_dealt(write, capfd, expected, small_shares, workers):
    path = write("a.xml.gz", gzip.compress(XML, 1))
    for given in (path, write("b.xml", XML.decode().encode("utf-16")), OneWay(XML), io.BytesIO(path.read_bytes())):
        assert bsp.xpath("/r/p", given, columns=COLUMNS, workers=workers) == expected
    printed = in_process(capfd, path, "--xpath", "/r/p", "--column", "t=t", "--workers", workers, "--verbatim").stdout
    assert printed.split() == ["t", *TEXTS]
    report = report_of(capfd, path, "--hom", "size", "--workers", workers)
    assert (report["answer"], report["bytes"], report["chunks"] > 15) == (8001, len(XML), True)


@pytest.mark.parametrize("is_shared", [True, False])
def test_the_clock_decides_who_folds_but_not_the_cuts(write, capfd, small_shares, monkeypatch, is_shared):
    source = random.Random(2)
    records = [
        {"x": source.random() * 10 ** source.randrange(9), "t": "y" * (25_000 if n % 900 == 7 else 60)}
        for n in range(6000)
    ]
    path = write("a.jsonl.gz", gzip.compress("\n".join(map(json.dumps, records)).encode(), 1))
    chunks_of, opened_part, waves, results = rank.chunks_of, hill.OpenedPart, [], []
    monkeypatch.setattr(splitting, "BEHIND", 200)
    monkeypatch.setattr(rank, "chunks_of", lambda whole, parts: waves.append(parts) or chunks_of(whole, parts))
    monkeypatch.setattr(hill, "OpenedPart", lambda *given: time.sleep(0.003) or opened_part(*given))  # the root laps it
    if not is_shared:
        monkeypatch.setattr(ring, "_found", lambda *_: None)
    for seconds in (0, 100):
        waves.clear()
        monkeypatch.setattr(splitting, "_time_folding", partial(next, itertools.count(0, seconds)))
        report = report_of(capfd, path, "--jsonpath", "$.x", "--aggregate", "sum", "--workers", 2)
        assert any(holder == 0 for wave in waves[:-1] for holder, *_ in wave) == bool(seconds)
        assert (report["bytes_sent"] < report["bytes"] / 3) == is_shared
        results.append((report["answer"], report["chunks"], waves[-1][0][1]))
        assert bsp.jsonpath("$", path, columns={"x": "x", "t": "t"}, workers=2).to_pylist() == records
    assert results[0] == results[1]
    assert results[0][0] == pytest.approx(sum(record["x"] for record in records), rel=1e-12)


def test_a_system_without_shared_memory(write, expected, small_shares, monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    assert bsp.xpath("/r/p", write("a.xml.gz", gzip.compress(XML, 1)), columns=COLUMNS, workers=3) == expected


def test_a_ring_is_not_taken_for_another_hosts_file(write):
    with write("other", b"bytes").open("rb") as file:
        assert ring._found(f"/proc/self/fd/{file.fileno()}", "/memfd:0123 (deleted)") is None


@pytest.mark.parametrize("length", [30_000, 200_000])
def test_a_record_longer_than_the_margin(small_shares, length):
    values = [*TEXTS[:2000], "x" * length, *TEXTS[2000:]]
    data = "\n".join(json.dumps({"t": value}) for value in values).encode()
    assert bsp.jsonpath("$.t", OneWay(data), workers=3)["value"].to_pylist() == values


def test_a_fault_in_a_dealt_stream_reads_as_on_one_rank(write, capfd, small_shares):
    whole = gzip.compress(XML, 1)
    flipped = whole[:90_000] + bytes([whole[90_000] ^ 1]) + whole[90_001:]
    for data in (whole[:-9000], flipped, gzip.compress(XML.replace(b'n="3000"', b"n=3000"), 1)):
        one, three = (the_error(in_process(capfd, write("a.xml.gz", data), "--workers", count)) for count in (1, 3))
        assert one == three


def test_under_mpirun(write):
    data = b"[" + b",".join([json.dumps(TEXTS).encode()] * 40) + b"]"
    paths = (
        write("a.json.gz", gzip.compress(data, 1)),
        write("b.json.bz2", bz2.compress(json.dumps(TEXTS * 6).encode(), 1)),
    )
    script = "import sys, bsp; print([bsp.reduce('leaves', path) for path in sys.argv[1:]])"
    script = f"from bsp.driver import splitting; splitting.SHARE = 1 << 21; {script}"
    assert python("-c", script, *paths, ranks=3).stdout.replace("\n", "") == "[160000, 24000]" * 3
