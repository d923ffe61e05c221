"""rapidgzip, forced on small files and few cores, must give what ISA-L gives."""

import gzip
import os
import random
import struct
import subprocess
import sys
import threading
import time
import zlib

import pytest
from support import in_process, python, the_error
from test_splitting import COLUMNS, XML, small_shares  # noqa: F401

import bsp
from bsp.driver import splitting
from bsp.errors import InputError
from bsp.inputs import chunks, compression, parallel_gzip
from bsp.inputs.places import PIECE
from bsp.inputs.sources import examine, open_source

pytest.importorskip("rapidgzip")
pytestmark = pytest.mark.more

TEXT = b"<all>" + XML * 8 + b"</all>"
WHOLE = gzip.compress(TEXT, 1, mtime=0)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 4]) + data[at:][1:]


def bgzf(text):
    def block(data):
        packed = zlib.compress(data, 1, -15) + struct.pack("<II", zlib.crc32(data), len(data))
        return b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(packed) + 17) + packed

    return b"".join(block(text[at : at + 60_000]) for at in range(0, len(text), 60_000)) + block(b"")


SOUND = {
    "one member": WHOLE,
    "stored": gzip.compress(TEXT, 0),
    "several members": b"".join(map(gzip.compress, [TEXT[:3_000_001], b"", TEXT[3_000_001:-1], TEXT[-1:]])),
    "bgzf": bgzf(TEXT),
}
PADDED = {"padding": WHOLE + bytes(4), "many zeros": WHOLE + bytes(20_000), "a gap": WHOLE + bytes(20_000) + WHOLE}
DAMAGED = {
    **{f"{count} bytes short": WHOLE[:-count] for count in (1, 4, 8, 9, 5000, len(WHOLE) // 3)},
    **{f"{count} bytes of a second member": WHOLE + WHOLE[:count] for count in (1, 10, 100)},
    "a stored block cut": SOUND["stored"][:-100],
    "a little garbage": WHOLE + b"more",
    "much garbage": WHOLE + b"more" * 1000,
    "the trailer twice": WHOLE + WHOLE[-8:],
    "zlib after it": WHOLE + zlib.compress(b" "),
    "checksum": flipped(WHOLE, -6),
    "length": flipped(WHOLE, -2),
    "the first of two checksums": flipped(WHOLE, -6) + gzip.compress(b" "),
}


@pytest.fixture
def children(monkeypatch):
    """Force rapidgzip, and list its processes. None of them, and no thread, may outlast the test."""
    started, start, threads = [], subprocess.Popen, threading.active_count()

    def note(words, **options):
        started.append(start(words, **options))
        return started[-1]

    monkeypatch.setattr(parallel_gzip, "subprocess", type("Spy", (), {"Popen": note, "DEVNULL": subprocess.DEVNULL}))
    monkeypatch.setattr(parallel_gzip, "HEAD", 1)
    monkeypatch.setattr(parallel_gzip, "OPTIONS", [*parallel_gzip.OPTIONS, "--chunk-size=64"])
    monkeypatch.setattr(compression, "GZIP_THREADS", 3)
    monkeypatch.setattr(chunks, "usable_cores", lambda: 3)
    monkeypatch.setattr(splitting, "spare_cores", lambda _: 3)
    yield started
    assert started and all(child.returncode is not None for child in started)
    for _ in range(500):
        time.sleep(0.01 * (threading.active_count() > threads))
    assert threading.active_count() <= threads


def reading(path, threads, midway=lambda: None):
    text = bytearray()
    with open_source(examine(str(path))._replace(threads=threads)) as opened:
        try:
            while piece := opened.read(len(text), PIECE):
                text += piece
                if len(text) == 3 * PIECE:
                    midway()
        except InputError as error:
            return text, str(error)
        return text, opened.warnings


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_file_needs_no_second_decoding(write, children, monkeypatch, name):
    decoded, lengths = compression.decoded, []
    monkeypatch.setattr(
        compression, "decoded", lambda *given: (lengths.append(len(each)) or each for each in decoded(*given))
    )
    assert reading(write("a.gz", SOUND[name]), 3) == (TEXT, set())
    assert sum(lengths) <= 2 * PIECE


@pytest.mark.parametrize("name", [*PADDED, *DAMAGED])
def test_the_same_text_and_then_the_same_message(write, children, capfd, name):
    path = write("a.gz", (PADDED | DAMAGED)[name])
    text, message = reading(path, 3)
    assert (text, message) == reading(path, 1)
    assert isinstance(message, str) == (name in DAMAGED)
    assert capfd.readouterr() == ("", "")


def test_random_damage(write, children):
    source, errors = random.Random(1), 0
    for _ in range(20):
        whole = source.choice(list(SOUND.values()))
        at, count = source.randrange(len(whole) // 4, len(whole)), source.choice([1, 100, 100_000])
        middle = source.choice([b"", bytes(count), source.randbytes(count)])
        path = write("a.gz", source.choice([whole[:at], flipped(whole, at), whole[:at] + middle + whole[at + count :]]))
        text, message = reading(path, 3)
        assert (text, message) == reading(path, 1)
        errors += isinstance(message, str)
    assert errors >= 18 and len(children) >= 18


def test_isal_takes_over_from_a_process_that_dies_or_cannot_start(write, children, monkeypatch, capfd):
    path = write("a.gz", WHOLE * 4)
    assert reading(path, 3, lambda: children[0].kill()) == (TEXT * 4, set())
    assert children[0].returncode == -9
    for command in ([sys.executable, "-c", "import no_rapidgzip"], [str(path.with_name("no-python"))]):
        monkeypatch.setattr(parallel_gzip, "COMMAND", command)
        assert reading(path, 3) == (TEXT * 4, set())
    assert capfd.readouterr() == ("", "")


def test_a_file_that_changes(write, children):
    path = write("a.gz", WHOLE * 20)
    assert "changed" in reading(path, 3, lambda: os.truncate(path, 1000))[1]


def test_a_reader_that_stops_early(write, children):
    path = write("a.xml.gz", gzip.compress(b"<all>" + XML * 40 + b"</all>", 1))
    assert bsp.xpath("//p", path, columns=COLUMNS, limit=9000).num_rows == 9000


@pytest.mark.usefixtures("small_shares")
@pytest.mark.parametrize("workers", [1, 3])
def test_jobs(write, children, capfd, monkeypatch, workers):
    monkeypatch.setattr(splitting, "SHARE", 300_000)
    path, output = write("a.xml.gz", WHOLE), write("plain.xml", TEXT).with_name("a.parquet")
    assert bsp.xpath("//p", path, workers=workers) == bsp.xpath("//p", path.with_name("plain.xml"))
    for name in ("5000 bytes short", "checksum", "a little garbage"):
        words = write("a.xml.gz", DAMAGED[name]), "--all-columns", "--output", output, "--workers", workers
        before, message = len(children), the_error(in_process(capfd, *words))
        assert len(children) > before and not output.exists()
        with monkeypatch.context() as patch:
            patch.setattr(compression, "GZIP_THREADS", 99)
            assert message == the_error(in_process(capfd, *words))


def test_under_mpirun(write):
    script = """if True:
        import os, sys, bsp
        from bsp.driver import splitting
        from bsp.inputs import parallel_gzip
        splitting.SHARE, splitting.spare_cores, parallel_gzip.HEAD = 1 << 19, lambda _: 8, 1
        by_rapidgzip = parallel_gzip.by_rapidgzip
        def noted(*given):
            yield from by_rapidgzip(*given)
            os.write(1, b"rapidgzip ")
        parallel_gzip.by_rapidgzip = noted
        os.write(1, b"%d " % bsp.reduce("size", sys.argv[1]))
    """
    printed = python("-c", script, write("a.xml.gz", WHOLE), ranks=2).stdout
    assert sorted(printed.split()) == ["64009", "64009", "rapidgzip"]
