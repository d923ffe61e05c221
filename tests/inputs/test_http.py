"""URLs, against a server on loopback."""

import base64
import contextlib
import gzip
import io
import itertools
import tarfile
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from support import in_process, the_error

import bsp
from bsp.base import urls
from bsp.inputs import remote, web

LINES = "".join(f'{{"n": {n}, "s": "{n**9}"}}\n' for n in range(30_000)).encode()
TOTAL = sum(range(30_000))
PASSWORD = "Basic " + base64.b64encode(b"ann:hunter2").decode()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        server, name = self.server, urlsplit(self.path).path
        server.asked.append((self.path, self.headers["Authorization"]))
        if refusal := server.refusal(name):
            return self.answer(*refusal)
        if (data := server.files.get(name)) is None:
            return self.answer(404, {})
        span = server.has_ranges and self.headers["Range"]
        first, last = map(int, span.removeprefix("bytes=").split("-")) if span else (0, len(data))
        if span and first >= len(data):
            return self.answer(416, {})
        body = data[first : last + 1]
        extent = {"Content-Range": f"bytes {first}-{first + len(body) - 1}/{len(data)}"} if span else {}
        server.starts.append(first)
        self.answer(206 if span else 200, {"Content-Length": len(body), **extent, **server.headers()})
        with contextlib.suppress(OSError):
            server.send(self.wfile, body)


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(remote, "time", SimpleNamespace(sleep=(taken := []).append))
    return taken


@pytest.fixture(params=[True, False], ids=["ranges", "no ranges"])
def server(request, monkeypatch, pauses):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.has_ranges, server.asked, server.starts = {"/a.jsonl": LINES}, request.param, [], []
        server.headers, server.refusal, server.send = dict, lambda _: None, lambda file, body: file.write(body)
        server.url = f"http://ann:hunter2@127.0.0.1:{server.server_port}/{{}}?key=hunter2".format
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def total(url):
    return bsp.reduce("sum", url)


def test_dropped_answers_are_taken_up_again(server, capfd, tmp_path):
    report, count = tmp_path / "report.json", itertools.count()
    server.send = lambda file, body: file.write(body[: len(body) // 2] if next(count) < 5 else body)
    words = "--jsonpath", "$", "--column", "n=n", "--column", "f=file-name()", "--explain", "--report", report
    done = in_process(capfd, server.url("a.jsonl"), *words, "--workers", 2, "--chunks", 2)
    assert done.stdout.split()[1:] == [f"{n},http://127.0.0.1:{server.server_port}/a.jsonl" for n in range(30_000)]
    assert "hunter2" not in done.stderr + report.read_text()
    assert any(server.starts) == server.has_ranges


def test_an_archive_and_an_empty_file(server):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("a.jsonl")).size = len(LINES)
        archive.addfile(entry, io.BytesIO(LINES))
    server.files = {"/a.tgz": buffer.getvalue(), "/a.xml": b""}
    assert total(server.url("a.tgz")) == TOTAL
    with pytest.raises(bsp.InputError, match="empty"):
        total(server.url("a.xml"))


def test_failures(server, capfd, pauses):
    def failure(name):
        done = in_process(capfd, server.url(name), "--hom", "size")
        assert "hunter2" not in done.stderr
        return the_error(done)

    assert "no such file" in failure("b.jsonl")
    server.headers = lambda: {"ETag": len(server.starts) > 2}
    assert "changed during the run" in failure("a.jsonl")
    server.headers, server.send = dict, lambda *_: None
    assert "in 5 tries" in failure("a.jsonl")
    assert pauses == [0.25, 0.5, 1, 2]


def test_a_body_is_taken_as_it_was_sent(server):
    server.headers = lambda: {"Content-Encoding": "gzip"}
    server.files["/a.jsonl"] = whole = gzip.compress(b"1\n") + gzip.compress(b"2\n")
    assert total(server.url("a.jsonl")) == 3
    server.files["/a.jsonl"] = whole[:-8]
    with pytest.raises(bsp.InputError, match="truncated"):
        total(server.url("a.jsonl"))


def test_only_silence_times_out(server, monkeypatch, pauses):
    def drip(file, body):
        for byte in body:
            time.sleep(web.SILENCE / 20)
            file.write(bytes([byte]))

    monkeypatch.setattr(web, "SILENCE", 1)
    server.files["/a.jsonl"], server.send = b"1\n" * 12, drip
    assert (total(server.url("a.jsonl")), pauses) == (12, [])
    monkeypatch.setattr(web, "SILENCE", 0.1)
    released = threading.Event()
    server.send = lambda *_: released.wait()
    try:
        with pytest.raises(bsp.InputError, match="Timeout"):
            total(server.url("a.jsonl"))
    finally:
        released.set()


def test_a_signed_url_is_sent_as_written(server):
    first, second = "/a%2Fb%7e.jsonl?s=a%2Fb%3D+c::d@e", "/c%2Fd?s=%2F%2b::"
    server.files["/c%2Fd"] = b"7"
    server.refusal = lambda name: name != "/c%2Fd" and (302, {"Location": second})
    assert total(f"http://ann:hunter2@127.0.0.1:{server.server_port}{first}") == 7
    assert set(server.asked) == {(first, PASSWORD), (second, PASSWORD)}
    assert urls.public_name(f"http://127.0.0.1:80{first}") == "http://127.0.0.1:80/a%2Fb%7e.jsonl"


def test_a_password_does_not_follow_a_redirect_to_another_host(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    server.refusal = lambda name: name == "/b" and (307, {"Location": f"http://localhost:{server.server_port}/a.jsonl"})
    assert total(server.url("b")) == TOTAL
    assert set(server.asked) == {("/b?key=hunter2", PASSWORD), ("/a.jsonl", None)}


def test_a_proxy(server, monkeypatch):
    """The server is its own proxy, and knows a request for one by its whole URL."""
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("http_proxy", address)
    monkeypatch.setenv("no_proxy", "")
    assert total(f"{address}/a.jsonl") == TOTAL
    assert set(server.asked) == {(f"{address}/a.jsonl", None)}


def test_retry_after(server, pauses):
    dated = {"Date": formatdate(1e9, usegmt=True), "Retry-After": formatdate(1e9 + 40, usegmt=True)}
    refusals = iter([(429, {"Retry-After": 7}), (503, dated)])
    server.refusal = lambda _: next(refusals, None)
    assert (total(server.url("a.jsonl")), pauses) == (TOTAL, [7, 40])
    server.refusal = lambda _: (429, {"Retry-After": 86400})
    with pytest.raises(bsp.InputError, match="pause of 86,400 s"):
        total(server.url("a.jsonl"))


def test_a_time_of_change_that_is_always_the_present_is_no_change(server):
    clock = (formatdate(second, usegmt=True) for second in itertools.count(10**9, 10))
    server.headers = lambda: dict.fromkeys(["Date", "Last-Modified"], next(clock))
    assert total(server.url("a.jsonl")) == TOTAL
    server.headers = lambda: {"Last-Modified": next(clock), "Date": formatdate(2e9, usegmt=True)}
    with pytest.raises(bsp.InputError, match="changed during the run"):
        total(server.url("a.jsonl"))
