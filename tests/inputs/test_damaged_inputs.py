"""Damage that a careless reader would take for less data."""

import gzip
import io
import random
import struct
import zipfile
import zlib

import inflate64
import pytest
from support import CASES, every_cut, reduce_cut

import bsp
import homs
from bsp.formats.xml import prolog

FAULTS = CASES / "faults"
MARK = b"\xef\xbb\xbf"


def error_of(path, **options):
    with pytest.raises(bsp.InputError) as caught:
        bsp.reduce("size", path, **options)
    return caught.value


@pytest.mark.parametrize("mode", [{}, {"lenient": True}, {"strict": True}])
def test_a_zeroed_block_is_refused(mode):
    path = FAULTS / "zeroed_block.xml"
    with pytest.raises(bsp.InputError, match="NUL") as caught:
        bsp.xpath("count(//page)", path, chunks=5, **mode)
    assert caught.value.offset == path.read_bytes().index(0)


def test_nul_is_refused_wherever_it_lies(write, windows):
    text = b"<!DOCTYPE r [stray]><r a='b'>text<!--note--><e/><![CDATA[data]]><?pi words?>&amp;</r> <!--end--> "
    for at in range(1, len(text) + 1):
        path, errors = write("a.xml", text[:at] + b"\0" + text[at:]), set()
        for cuts in ((), [at], [at - 1], range(1, len(text), 7)):
            with pytest.raises(bsp.InputError) as caught:
                reduce_cut(homs.size, path, cuts)
            errors.add(str(caught.value))
        assert len(errors) == 1


def test_a_section_may_end_the_input(write, windows):
    path = write("a.xml", "<r/><!--end-->")
    assert {reduce_cut(homs.size, path, cuts) for cuts in every_cut(path)} == {1}


def test_a_second_byte_order_mark_is_named(write):
    later, json = write("a.xml", b"<a/>" + 2 * MARK + b"<a/>"), write("a", 2 * MARK + b"{}")
    for path, offset in [(FAULTS / "double_bom.xml", 3), (later, 7), (json, 3)]:
        error = error_of(path)
        assert ("second byte-order mark" in error.cause, error.offset) == (True, offset)


@pytest.mark.parametrize(
    ("start", "filling", "end"),
    [
        ("<!--", "<a> - ' ", "--><r/>"),
        ("<?pi ", '<a> ?? " ', "?><r/>"),
        ("", "<!--<a>--> ", "<r/>"),
        ("<!DOCTYPE r [<!ENTITY e '", '<a>"', "'>]><r/>"),
        ("<r a='", '>"', "'/>"),
    ],
)
def test_expat_sees_a_long_prolog_only_once_it_ends(write, monkeypatch, start, filling, end):
    sizes, parse = [], prolog.Declarations
    monkeypatch.setattr(prolog, "Declarations", lambda text, *a, **k: sizes.append(len(text)) or parse(text, *a, **k))
    monkeypatch.setattr(prolog, "LONG_PROLOG", 1 << 12)
    monkeypatch.setattr(prolog, "PROLOG_LIMIT", 1 << 20)
    assert "within the first 1 MiB" in error_of(write("a.xml", start + filling * 600_000 + end)).cause
    assert "truncated" in error_of(write("a.xml", start + filling * 9000)).cause
    assert max(sizes) == 1 << 12
    assert bsp.reduce("size", write("a.xml", start + filling * 9000 + end)) == 1


def test_a_refused_prolog_is_not_read_again_for_each_chunk(write, monkeypatch):
    reads, read = [], prolog.Prolog.__init__
    monkeypatch.setattr(prolog.Prolog, "__init__", lambda *a, **k: reads.append(1) or read(*a, **k))
    assert "truncated" in str(error_of(write("a.xml", "<!--" + "x" * 5_000_000), chunks=50, workers=1))
    assert len(reads) == 1


def test_a_zip_directory_must_agree_with_itself():
    assert "counts 3 members, and lists 1" in error_of(FAULTS / "bad_directory.zip").cause


def test_no_damage_to_a_zip_directory_changes_the_answer(write):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in "abc":
            archive.writestr(f"{name}.json", "[1]")
    whole, refusals = buffer.getvalue(), 0
    for at in range(whole.index(b"PK\1\2"), len(whole)):
        for bit in (1, 2, 64):
            try:
                assert bsp.reduce("size", write("a.zip", whole[:at] + bytes([whole[at] ^ bit]) + whole[at + 1 :])) == 6
            except bsp.InputError:
                refusals += 1
    assert refusals > 200
    assert "leaves out a member" in error_of(write("a.zip", whole + whole)).cause


def test_the_last_member_of_a_name_counts():
    assert bsp.jsonpath("$.v", FAULTS / "updated.tar.gz", aggregate="sum") == 10


def test_deflate64(write):
    assert bsp.xpath(None, FAULTS / "deflate64.zip", all_columns=True).num_rows == 200
    numbers = random.Random(1).choices(range(10**6), k=5000) * 30
    text, deflater = "\n".join(map(str, numbers)).encode(), inflate64.Deflater()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.jsonl", deflater.deflate(text) + deflater.flush())
    data = bytearray(buffer.getvalue())
    for method in (8, data.rindex(b"PK\1\2") + 10):
        struct.pack_into("<H", data, method, 9)
        struct.pack_into("<I", data, method + 6, zlib.crc32(text))
        struct.pack_into("<I", data, method + 14, len(text))
    assert bsp.reduce("sum", write("a.zip", data)) == sum(numbers)
    data[9000] ^= 1
    assert "zip data is corrupt" in error_of(write("a.zip", data)).cause


def test_an_empty_file_among_others_adds_nothing(write, tmp_path):
    for name in ("empty_json_part", "empty_json_part/*"):
        assert bsp.jsonpath(None, FAULTS / name, all_columns=True).num_rows == 2
    write("a.xml", ""), write("b.json.gz", gzip.compress(b""))
    assert "empty" in error_of(tmp_path).cause
    write("c.jsonl", " \n"), write("d.xml", "<d/>")
    assert bsp.reduce("size", tmp_path) == 1


@pytest.mark.parametrize("name", ["part-1.gz", "x.gz", "a.jsonl.lz4", "a.xml.1", "b.zip", "b.7z", "a.tre", "part-1"])
def test_a_file_named_like_data_is_never_passed_over(write, tmp_path, name):
    write("part-0", "[1]"), write("notes.txt.gz", gzip.compress(b"Hello")), write("a.csv.lz4", b"\4\x22\x4d\x18")
    write("notice.json", "[2]")
    assert bsp.reduce("sum", tmp_path) == 3
    path = write(name, b"\4\x22\x4d\x18 damaged")
    assert error_of(tmp_path).path == str(path)


@pytest.mark.parametrize("name", ["a.jsonl.lz4", "a.jsonl", "a"])
def test_a_compression_that_we_cannot_read_is_named(write, name):
    assert "lz4 -dc FILE | hillfold -" in error_of(write(name, b"\4\x22\x4d\x18d@")).cause
