"""Folders, globs, archives and file objects."""

import gzip
import io
import json
import tarfile
import zipfile

import pytest
from support import in_process, python, the_error

import bsp
import mapreduce_facade
from bsp.cli import launch

pytestmark = pytest.mark.more

FILES = {
    "LICENSE": b"1. You may.",
    "a/1.xml": b"<r><p>1</p></r>",
    "a/2.xml.gz": gzip.compress(b"<r><p>2</p><p>3</p></r>"),
    "a/logo.svg": b"<svg><p>no</p></svg>",
    "b": b"<r>" + b"<x/>" * 200_000 + b"<p>4</p></r>",
    "notes.txt": b"[Draft] See above",
}
LINES = "".join(f'{{"n": {n}, "s": "{n**9}"}}\n' for n in range(30_000)).encode()


def packed(kind, files):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            for method, (name, data) in zip([0, 8, 12, 14] * 9, files.items(), strict=False):
                archive.writestr(name, data, method)
    else:
        with tarfile.open(fileobj=buffer, mode=f"w:{kind[4:]}") as archive:
            for name, data in files.items():
                (entry := tarfile.TarInfo(name)).size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def folder(tmp_path):
    for name, data in FILES.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(data)
    return tmp_path / "in"


@pytest.mark.parametrize("kind", ["", "zip", "tar", "tar.gz", "tar.xz"])
def test_members_are_a_forest_in_order(write, folder, capfd, kind):
    path = write(f"a.{kind}", packed(kind, FILES)) if kind else folder
    expected = {"p": list("1234"), "in": [f"{path}/{name}" for name in ("a/1.xml", "a/2.xml.gz", "a/2.xml.gz", "b")]}
    options = {"columns": {"p": ".", "in": "file-name()"}, "chunks": 5}
    assert bsp.xpath("//p", path, workers=2, **options).to_pydict() == expected
    assert mapreduce_facade.xpath("//p", path, **options).to_pydict() == expected
    done = in_process(capfd, path, module=launch)
    assert "/r/p,4,2" in done.stdout
    assert "note: passed over 3 files" in done.stderr


def test_globs_and_file_objects(folder):
    assert bsp.xpath("sum(//p)", f"{folder}/**/*.xml*") == 6
    assert bsp.xpath("sum(//p)", [io.BytesIO(packed("zip", FILES)), io.BytesIO(packed("tar.gz", FILES))]) == 20
    with gzip.open(folder / "a/2.xml.gz") as file:
        assert bsp.xpath(None, file, all_columns=True).to_pydict() == {"#text": [2, 3]}
    with pytest.raises(bsp.UsageError, match="binary file object"):
        bsp.reduce("size", io.StringIO("<a/>"))
    with pytest.raises(bsp.InputError, match="No such file"):
        bsp.reduce("size", f"{folder}/*.json")


def test_an_output_never_replaces_a_file_of_the_folder(folder, capfd):
    assert "is an input" in the_error(in_process(capfd, folder, "--xpath", "//p", "--output", folder / "a/1.xml"), 2)


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
def test_an_error_names_the_member_and_damage_is_never_passed_over(write, capfd, kind):
    path = write("a", packed(kind, {"x.json": b"[1]", "y.json": b"[1,\n?]"}))
    assert the_error(in_process(capfd, path, "--chunks", 3)).startswith(f"{path}/y.json: byte 4 (line 2)")
    whole = packed(kind, {"x.jsonl": LINES[:9000].rpartition(b"\n")[0], "y.jsonl": b"[12345]"})
    second = whole.find(b"y.jsonl")
    broken = [whole[: len(whole) // 3], whole[:second], whole.replace(b"y.jsonl", b"z.jsonl") if kind == "tar" else b""]
    for data in filter(None, [*broken, whole.replace(b'"n": 7,', b'"n": 8,') * (kind == "zip")]):
        message = the_error(in_process(capfd, write("a", data)))
        assert "corrupt" in message or "too soon" in message
    assert "pipe" in the_error(python("-m", "bsp.run", "-", input=whole.decode("latin-1"), encoding="latin-1"))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_lenient_run_skips_broken_files(write, capfd, tmp_path, workers):
    files = {"1.xml": b"<r><p>1</p></r>", "2.xml": b"<r><p>2</p>", "3.xml": b"\x1f\x8b", "4.xml": b"<r><p>4</p></r>"}
    path, report = write("a.zip", packed("zip", files)), tmp_path / "report.json"
    assert "3.xml" in the_error(in_process(capfd, path, "--xpath", "//p/text()"))
    done = in_process(capfd, path, "--xpath", "//p/text()", "--lenient", "--workers", workers, "--report", report)
    assert (done.stdout, "warning: broken files were skipped: 2" in done.stderr) == ("1\n4\n", True)
    assert json.loads(report.read_text())["repairs"]["broken files were skipped"]["count"] == 2
