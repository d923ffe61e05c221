"""The same files give the same rows, wherever they lie."""

import glob
import gzip
import io
import itertools
import os
import random
import stat
import tarfile
import zipfile
from pathlib import Path

import pytest
from support import python

import bsp
import mapreduce_facade
from bsp.inputs import remote, tars

FOLDERS = ["a", "a-b", "b1", "b2", "é #1", ".ipynb_checkpoints", "__MACOSX"]
TREES = ["1.xml", "2.xml", "a.xml", "a b.xml", "[1].xml", "c?.xml", "x.xml.gz", "part", "notice.xml"]
OTHERS = {".h.xml": b"<p>0</p>", "_SUCCESS": b"", "empty.xml": b"", "README.md": b"# A", "logo.svg": b"<p>0</p>"}
GLOBS = ["*/*.xml", "b?", "b[12]/*.xml*", "**/[12].xml", "**", "[ab]*"]
SEEDS = range(int(os.environ.get("HILLFOLD_EXAMPLES", 8)))


def random_files(seed):
    """Return files in no order, and the value that each tree holds, in the order in which they are due."""
    chance, numbers = random.Random(seed), itertools.count(1)
    files, values = {"r.dtd": b'<!ENTITY e "0">', "0.xml": b'<!DOCTYPE p SYSTEM "r.dtd"><p>&e;</p>'}, {"0.xml": "0"}
    for _ in range(25):
        *folders, name = *chance.choices(FOLDERS, k=chance.randrange(3)), chance.choice([*TREES, *OTHERS])
        path, value = "/".join([*folders, name]), str(next(numbers))
        files[path] = OTHERS.get(name, f"<p>{value}</p>".encode())
        files[path] = gzip.compress(files[path]) if name.endswith(".gz") else files[path]
        if name in TREES and not any(folder.startswith((".", "__")) for folder in folders):
            values[path] = value
    shuffled = chance.sample(sorted(files.items()), len(files))
    return dict(shuffled), dict(sorted(values.items(), key=lambda item: item[0].split("/")))


def on_disk(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(data) if isinstance(data, str) else (folder / name).write_bytes(data)
    return folder


def in_archive(path, files):
    """A string in place of a file's bytes is the target of a link."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in files.items():
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (stat.S_IFLNK if isinstance(data, str) else stat.S_IFREG) << 16
                archive.writestr(entry, data)
        return path
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(f"./{name}")
            if isinstance(data, str):
                entry.type, entry.linkname, data = tarfile.SYMTYPE, data, b""
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def stored(folder, kind, files):
    return in_archive(folder / f"in.{kind}", files) if kind else on_disk(folder / "in", files)


def rows(name, top=None, **options):
    table = bsp.xpath("//p", name, columns={"f": "file-name()", "p": "."}, **options).to_pydict()
    return [(path.removeprefix(f"{top or name}/"), value) for path, value in zip(*table.values(), strict=True)]


def check_folder_and_globs(url, shown, folder, values):
    """Python's own `glob` says what a pattern matches."""
    assert rows(url, shown, workers=2) == rows(f"{url}/", shown) == list(values.items())
    for pattern in GLOBS:
        found = {Path(path) for path in glob.glob(pattern, root_dir=folder, recursive=True)}
        due = [(path, value) for path, value in values.items() if found & {Path(path), *Path(path).parents}]
        if due:
            assert rows(f"{url}/{pattern}", shown) == due, pattern


@pytest.mark.parametrize("seed", SEEDS)
def test_on_disk_and_in_archives(tmp_path, seed):
    files, values = random_files(seed)
    folder = on_disk(tmp_path / "in put", files)
    for name in (folder, f"file://{folder}", folder.as_uri()):
        check_folder_and_globs(name, folder, folder, values)
    for kind in ("zip", "tar", "tgz"):
        check_folder_and_globs(archive := stored(tmp_path, kind, files), archive, folder, values)


@pytest.mark.parametrize("kind", ["zip", "tar", "tgz"])
def test_members_by_name(tmp_path, kind):
    inner = stored(tmp_path, "tar", {"c.xml": b"<p>3</p>", "d.xml": b"<p>4</p>"}).read_bytes()
    files = {"a/b.xml": b"<p>1</p>", "a/[1].xml": b"<p>2</p>", "a/bad.xml": b"<p>", "in.tar": inner}
    one, _ = in_archive(tmp_path / f"1.{kind}", files), in_archive(tmp_path / f"2.{kind}", {"a/b.xml": b"<p>5</p>"})
    for name, value in [("a/b.xml", "1"), ("a/[1].xml", "2"), ("in.tar/d.xml", "4")]:
        assert rows(f"{one}/{name}", one) == [(name, value)]
    assert [value for _, value in rows(f"{tmp_path}/*.{kind}/a/b.xml")] == ["1", "5"]
    with pytest.raises(bsp.InputError) as whole:
        rows(one)
    with pytest.raises(bsp.InputError) as alone:
        rows(whole.value.path)
    assert str(alone.value) == str(whole.value)
    for name in ("a/c.xml", "*.json", "../1.xml", "in.tar/e.xml"):
        with pytest.raises(bsp.InputError, match="the archive has no such member"):
            rows(f"{one}/{name}", lenient=True)
    with pytest.raises(bsp.InputError, match="No such file"):
        rows(f"{tmp_path}/*/a/b.xml")


def test_a_member_on_ftp(ftp):
    top, host = ftp
    in_archive(top / "m.zip", {"a/b.xml": b"<p>1</p>", "c.xml": b"<p>2</p>"})
    assert rows(f"ftp://ann:hunter2@{host}/m.zip/a/*.xml", f"ftp://{host}") == [("m.zip/a/b.xml", "1")]


def test_a_large_compressed_tar_keeps_its_own_order(tmp_path, monkeypatch):
    monkeypatch.setattr(tars, "HELD", 1000)
    files, values = random_files(0)
    assert rows(stored(tmp_path, "tgz", files)) == [(name, values[name]) for name in files if name in values]


@pytest.mark.parametrize("kind", ["", "zip", "tar", "tgz"])
def test_links(tmp_path, kind):
    files = {"a.xml": "c/../d/2.xml", "c": "d", "d/2.xml": "../.store/1", "d/up": "..", ".store/1": b"<p>1</p>"}
    assert rows(stored(tmp_path, kind, files | {"README": "nowhere"})) == [("a.xml", "1"), ("d/2.xml", "1")]
    for number, target in enumerate(["nowhere", "b.xml", "../../nowhere.xml"]):
        (folder := tmp_path / str(number)).mkdir()
        with pytest.raises(bsp.InputError, match=r"b\.xml: "):
            rows(stored(folder, kind, files | {"b.xml": target}))


def test_a_hard_link_in_a_tar(tmp_path):
    folder = on_disk(tmp_path / "in", {"a.xml": b"<p>1</p>"})
    os.link(folder / "a.xml", folder / "b.xml")
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        archive.add(folder, ".")
    assert rows(tmp_path / "a.tgz") == rows(folder) == [("a.xml", "1"), ("b.xml", "1")]


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_on_ftp(ftp, seed):
    (top, host), (files, values) = ftp, random_files(seed)
    folder = on_disk(top / str(seed), files)
    check_folder_and_globs(f"ftp://ann:hunter2@{host}/{seed}", f"ftp://{host}/{seed}", folder, values)


def test_ranges_and_failures_on_ftp(ftp, monkeypatch):
    monkeypatch.setattr(remote, "FIRST_PAUSE", 0)
    top, host = ftp
    on_disk(top, {"a.jsonl": b"[1234567]\n" * 200_000})
    assert bsp.reduce("size", f"ftp://ann:hunter2@{host}/a.jsonl", workers=2, chunks=4) == 400_000
    for url, cause in [(f"ann:hunter2@{host}/b/*", "no such file"), (f"ann:hunter3@{host}/", "refuses access")]:
        with pytest.raises(bsp.InputError, match=cause) as caught:
            bsp.reduce("size", f"ftp://{url}")
        assert "hunter" not in str(caught.value)


@pytest.mark.s3
@pytest.mark.parametrize("seed", SEEDS[:3])
def test_on_s3(s3, tmp_path, seed):
    files, values = random_files(seed)
    s3.pipe({f"dumps/{seed}/{name}": data for name, data in files.items()})
    s3.call_s3("put_object", Bucket="dumps", Key=f"{seed}/", Body=b"")  # as a console makes a folder
    check_folder_and_globs(f"s3://dumps/{seed}", f"s3://dumps/{seed}", on_disk(tmp_path, files), values)


@pytest.mark.s3
def test_ranks_read_ranges_of_s3(s3, tmp_path):
    lines = "".join(f'{{"n": {n}, "s": "{n**9}"}}\n' for n in range(30_000)).encode()
    s3.pipe({"dumps/d/a.jsonl": lines, "dumps/d/b.zip": stored(tmp_path, "zip", {"x.json": b'{"n": 1}'}).read_bytes()})
    total = sum(range(30_000))
    assert bsp.jsonpath("$.n", "s3://dumps/d", aggregate="sum", workers=2, chunks=4) == total + 1
    assert mapreduce_facade.jsonpath("$.n", "s3://dumps/d/*.jsonl", aggregate="sum", chunks=3) == total
    done = python("-m", "bsp.run", "s3://dumps/d/a.jsonl", "--hom", "sum", ranks=3)
    assert done.stdout == f"{total}\n", done.stderr
