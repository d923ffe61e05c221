"""Folders, globs, archives, file objects and URLs."""

import contextlib
import gzip
import io
import json
import os
import socket
import subprocess
import tarfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import in_process, python, the_error

import bsp
import mapreduce_facade
from bsp.cli import launch
from bsp.inputs import remote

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
    files = {"1.xml": b"<r><p>1</p></r>", "2.xml": b"<r><p>2</p>", "3.xml": b"", "4.xml": b"<r><p>4</p></r>"}
    path, report = write("a.zip", packed("zip", files)), tmp_path / "report.json"
    assert "3.xml" in the_error(in_process(capfd, path, "--xpath", "//p/text()"))
    done = in_process(capfd, path, "--xpath", "//p/text()", "--lenient", "--workers", workers, "--report", report)
    assert (done.stdout, "warning: broken files were skipped: 2" in done.stderr) == ("1\n4\n", True)
    assert json.loads(report.read_text())["repairs"]["broken files were skipped"]["count"] == 2


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET(has_body=False)

    def do_GET(self, has_body=True):
        server, data = self.server, self.server.files.get(self.path.partition("?")[0])
        span = server.has_ranges and self.headers.get("Range")
        if data is None:
            return self.send_error(404)
        first, last = map(int, span.removeprefix("bytes=").split("-")) if span else (0, len(data))
        body = data[first : last + 1]
        self.send_response(206 if span else 200)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", server.version())
        self.end_headers()
        if has_body:
            server.starts.append(first)
            is_dropped = len(body) > 2 and server.drops > 0
            server.drops -= is_dropped
            with contextlib.suppress(OSError):
                self.wfile.write(body[: len(body) // 2] if is_dropped else body)


@pytest.fixture(params=[True, False], ids=["ranges", "no ranges"])
def server(request, monkeypatch):
    monkeypatch.setattr(remote, "FIRST_PAUSE", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {"/a.jsonl": LINES, "/a.tar.gz": packed("tar.gz", FILES)}
        server.has_ranges, server.drops, server.starts, server.version = request.param, 0, [], lambda: "1"
        server.url = f"http://ann:hunter2@127.0.0.1:{server.server_port}/{{}}?key=hunter2".format
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_urls(server, capfd, tmp_path):
    server.drops, report = 3, tmp_path / "report.json"
    words = "--jsonpath", "$", "--column", "n=n", "--column", "f=file-name()", "--explain", "--report", report
    done = in_process(capfd, server.url("a.jsonl"), *words, "--workers", 2, "--chunks", 2)
    assert done.stdout.split()[1:] == [f"{n},http://127.0.0.1:{server.server_port}/a.jsonl" for n in range(30_000)]
    assert "hunter2" not in done.stderr + report.read_text()
    assert any(server.starts) == server.has_ranges
    assert bsp.xpath("sum(//p)", server.url("a.tar.gz")) == 10


def test_failures_of_a_url(server, capfd):
    def failure(name):
        done = in_process(capfd, server.url(name), "--hom", "size")
        assert "hunter2" not in done.stderr
        return the_error(done)

    assert "no such file" in failure("b.jsonl")
    server.version = lambda: str(len(server.starts) > 2)
    assert "changed during the run" in failure("a.jsonl")
    server.version, server.drops = lambda: "1", 99
    assert "in 5 tries" in failure("a.jsonl")


@pytest.mark.s3
def test_s3(tmp_path, monkeypatch):
    import s3fs

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    endpoint = "{}:{}".format(*address)
    settings = {
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": "password",
        "AWS_ENDPOINT_URL": f"http://{endpoint}",
    }
    settings |= {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": "password", "AWS_DEFAULT_REGION": "us-east-1"}
    for name, value in (
        settings | {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "AWS_EC2_METADATA_DISABLED": "true"}
    ).items():
        monkeypatch.setenv(name, value)
    command = os.environ["HILLFOLD_MINIO"], "server", "--quiet", "--address", endpoint, tmp_path
    with subprocess.Popen(command) as minio, contextlib.ExitStack() as stack:
        stack.callback(minio.kill)
        for _ in range(300):
            with contextlib.suppress(OSError), socket.create_connection(address):
                break
            time.sleep(0.1)
        files = s3fs.S3FileSystem()
        files.mkdir("dumps")
        files.pipe({"dumps/d/a.jsonl": LINES, "dumps/d/b.zip": packed("zip", {"x.json": b'{"n": 1}'})})
        total = sum(range(30_000))
        assert bsp.jsonpath("$.n", "s3://dumps/d", aggregate="sum", workers=2, chunks=4) == total + 1
        assert mapreduce_facade.jsonpath("$.n", "s3://dumps/d/*.jsonl", aggregate="sum", chunks=3) == total
        done = python("-m", "bsp.run", "s3://dumps/d/a.jsonl", "--hom", "sum", ranks=3)
        assert done.stdout == f"{total}\n", done.stderr
