"""Dumps of any size, from the records of the public files in HILLFOLD_CORPUS."""

import bz2
import gzip
import json
import os
import random
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import numpy as np

from benchmarks.copies import JSON_VALUE, XML_VALUE, varied
from benchmarks.measure import DATA, Missing
from bsp.base.files import whole_file

Pieces = Callable[[int], Iterator[bytes]]
LIST_ITEMS = 3  # kept of each list in a wide record, so that its fields and not its lists have the bytes


def _public(name: str) -> bytes:
    if not (corpus := os.environ.get("HILLFOLD_CORPUS")):
        raise Missing("HILLFOLD_CORPUS is not set")
    data = Path(corpus, name).read_bytes()
    return bz2.decompress(data) if name.endswith(".bz2") else gzip.decompress(data) if name.endswith(".gz") else data


def _kept(extension: str) -> Callable[[Pieces], Callable[[int], Path]]:
    """Turn a generator of a file's pieces into a function that writes the file once."""

    def decorate(pieces: Pieces) -> Callable[[int], Path]:
        @wraps(pieces)
        def make(size: int) -> Path:
            path = DATA / f"real-{pieces.__name__}-{size}.{extension}"
            if not path.exists():
                with whole_file(str(path)) as file:
                    file.writelines(pieces(size))
            return path

        return make

    return decorate


def _copies(sample: bytes, value: re.Pattern[bytes], size: float) -> Iterator[bytes]:
    return islice(varied(sample, value), max(1, round(size / len(sample))))


def _lines(records: Sequence[object]) -> bytes:
    return "".join(json.dumps(each, ensure_ascii=False, separators=(",", ":")) + "\n" for each in records).encode()


def _around(name: str, first: bytes, after: bytes) -> tuple[bytes, bytes, bytes]:
    """Split a file into its head, its records and its tail."""
    text = _public(name)
    start, end = text.index(first), text.rindex(after)
    return text[:start], text[start:end], text[end:]


def _dump(head: bytes, body: bytes, tail: bytes, size: int) -> Iterator[bytes]:
    yield head
    yield from _copies(body, XML_VALUE, size)
    yield tail


def _performances() -> list[Any]:
    return list(json.loads(_public("json/citm_catalog.json"))["performances"])


@_kept("jsonl")
def performances(size: int) -> Iterator[bytes]:
    yield from _copies(_lines(_performances()), JSON_VALUE, size)


@_kept("jsonl")
def late_field(size: int) -> Iterator[bytes]:
    """The performances, and then one with a field that no other has."""
    yield from _copies(_lines(_performances()), JSON_VALUE, size)
    yield _lines([_performances()[0] | {"cancelled": True}])


@_kept("jsonl")
def rings(size: int) -> Iterator[bytes]:
    """A feature for each ring of Canada's border. Each copy lies a little apart, and has 17 digits as the file does."""
    shapes = json.loads(_public("json/canada.json"))["features"][0]["geometry"]["coordinates"]
    feature = b'{"type":"Feature","properties":{"name":"Canada"},"geometry":{"type":"Polygon","coordinates":[[%s]]}}\n'
    template = b"".join(feature % b",".join([b"[%.17g,%.17g]"] * len(ring)) for ring in shapes)
    points, source = np.concatenate(shapes), np.random.default_rng(1)
    while size > 0:
        copy = template % tuple((points + source.integers(10**6, size=2) / 1e6).ravel().tolist())
        size -= len(copy)
        yield copy


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _objects(elements: Sequence[ElementTree.Element]) -> list[Any]:
    """Convert elements of one path to JSON values of one type."""
    if not any(len(element) or element.attrib for element in elements):
        return _scalars([element.text or "" for element in elements])
    objects: list[dict[str, Any]] = [{} for _ in elements]
    texts, children = defaultdict(list), defaultdict(list)
    for owner, element in zip(objects, elements, strict=True):
        for name, text in [*element.attrib.items(), ("text", (element.text or "").strip())]:
            if text:
                texts[_local(name)].append((owner, text))
        for tag in dict.fromkeys(child.tag for child in element):
            children[_local(tag)].append((owner, element.findall(tag)[:LIST_ITEMS]))
    for name, found in texts.items():
        for (owner, _), value in zip(found, _scalars([text for _, text in found]), strict=True):
            owner[name.lower()] = value
    for name, groups in children.items():
        values = iter(_objects([child for _, group in groups for child in group]))
        repeats = any(len(group) > 1 for _, group in groups)
        for owner, group in groups:
            owner[name.lower()] = list(islice(values, len(group))) if repeats else next(values)
    return objects


def _scalars(texts: Sequence[str]) -> list[Any]:
    for pattern, convert in ((r"0|-?[1-9]\d{0,17}", int), (r"-?(0|[1-9]\d*)(\.\d+)?", float)):
        if all(re.fullmatch(pattern, text) for text in texts):
            return [convert(text) for text in texts]
    return [text[:280] for text in texts]


def _as_json(name: str, path: str) -> list[Any]:
    return _objects(ElementTree.fromstring(_public(name)).findall(path)[:500])


@_kept("jsonl")
def wide(size: int) -> Iterator[bytes]:
    """Records of about 200 nested fields. No public file here has them, so each joins records of several files."""
    parts = {
        "event": list(json.loads(_public("json/citm_catalog.json"))["events"].values()),
        "place": _as_json("xml/osm_West-Oakland.osm.bz2", "node"),
        "way": _as_json("xml/osm_West-Oakland.osm.bz2", "way"),
        "page": _as_json("xml/mediawiki_enwiki.xml.bz2", "{*}page"),
        "word": _as_json("xml/treebank_macula_ephesians.xml", ".//Node[@Unicode]"),
        "person": _as_json("xml/xmark_auction.xml", "people/person"),
        "auction": _as_json("xml/xmark_auction.xml", "closed_auctions/closed_auction"),
        "article": _as_json("xml/pubmed_medline.xml.gz", "PubmedArticle/MedlineCitation"),
    }
    records = islice(zip(*map(cycle, parts.values()), strict=True), 60)
    yield from _copies(_lines([dict(zip(parts, record, strict=True)) for record in records]), JSON_VALUE, size)


@_kept("json")
def wikidata(size: int) -> Iterator[bytes]:
    entities = b",\n".join(json.dumps(each, separators=(",", ":")).encode() for each in _entities())
    for number, copy in enumerate(_copies(entities, JSON_VALUE, size)):
        yield (b",\n" if number else b"[\n") + copy
    yield b"\n]\n"


def _entities() -> list[Any]:
    return list(json.loads(_public("json/wikidata_15.json")))


@_kept("xml")
def openstreetmap(size: int) -> Iterator[bytes]:
    """All the nodes, then all the ways, then all the relations, as in any extract."""
    head, body, tail = _around("xml/osm_West-Oakland.osm.bz2", b"  <node ", b"</osm>")
    ways, relations = body.index(b"  <way "), body.index(b"  <relation ")
    yield head
    for section in (body[:ways], body[ways:relations], body[relations:]):
        yield from _copies(section, XML_VALUE, size * len(section) / len(body))
    yield tail


@_kept("xml")
def pubmed(size: int) -> Iterator[bytes]:
    marks = b"<PubmedArticle>", b"</PubmedArticleSet>"
    head, body, tail = _around("xml/pubmed4.xml", *marks)
    yield from _dump(head, body + _around("xml/pubmed_medline.xml.gz", *marks)[1], tail, size)


@_kept("xml")
def dblp(size: int) -> Iterator[bytes]:
    (DATA / "dblp.dtd").write_bytes(_public("xml/dblp.dtd"))
    yield from _dump(*_around("xml/dblp-sample.xml", b"<incollection ", b"</dblp>"), size)


@_kept("xml")
def uniprot(size: int) -> Iterator[bytes]:
    head, body, tail = _around("xml/uniprot_multi_ex.xml", b"<entry ", b"</entry>")
    yield from _dump(head, body + b"</entry>\n", tail.removeprefix(b"</entry>"), size)


@_kept("xml")
def posts(size: int) -> Iterator[bytes]:
    """Wikipedia's paragraphs as escaped HTML in attributes, laid out as Stack Exchange's Posts.xml is."""
    rows, source = list[str](), random.Random(1)
    for page in ElementTree.fromstring(_public("xml/mediawiki_enwiki.xml.bz2")).iterfind("{*}page"):
        paragraphs = page.findtext(".//{*}text", "").split("\n\n")
        for start in range(0, len(paragraphs), 2):
            is_question = source.random() < 0.4
            fields = {
                "Id": 1_000_000 + len(rows),
                "PostTypeId": 1 if is_question else 2,
                "ParentId": None if is_question else 1_000_000 + source.randrange(len(rows) + 1),
                "CreationDate": f"{page.findtext('.//{*}timestamp', '')[:-1]}.{source.randrange(1000):03}",
                "Score": int(source.expovariate(0.2)),
                "ViewCount": int(source.expovariate(0.001)) if is_question else None,
                "Body": "".join(f"<p>{paragraph}</p>\n\n" for paragraph in paragraphs[start : start + 2]),
                "OwnerUserId": page.findtext(".//{*}contributor/{*}id"),
                "Title": f"{page.findtext('{*}title')}: {paragraphs[start][:50]}" if is_question else None,
                "CommentCount": source.randrange(6),
                "ContentLicense": "CC BY-SA 4.0",
            }
            quoted = {'"': "&quot;", "\n": "&#xA;"}
            pairs = (f'{name}="{escape(str(value), quoted)}"' for name, value in fields.items() if value is not None)
            rows.append(f"  <row {' '.join(pairs)} />\n")
    head = b'<?xml version="1.0" encoding="utf-8"?>\n<posts>\n'
    yield from _dump(head, "".join(rows).encode(), b"</posts>\n", size)


def _claims() -> list[Any]:
    return [claim for entity in _entities() for claims in entity["claims"].values() for claim in claims]


@_kept("jsonl")
def sparse(count: int) -> Iterator[bytes]:
    """`count` lines, each with five of 3,000 keys. A key has numbers or texts, so that the lines are no map."""
    source, names = random.Random(1), [claim["id"][-12:] for claim in _claims()]
    for number in range(count):
        keys = source.sample(range(3000), 5)
        yield _lines([{"id": number} | {f"k{key}": source.choice(names) if key % 2 else number for key in keys}])


def events(count: int) -> tuple[Path, Path]:
    """Return a folder of `count` small files, and one file of the same lines.

    As in an audit log, each line has a common head and the parameters of one of many actions: 500 fields in all.
    """
    folder, whole = DATA / f"real-events-{count}", DATA / f"real-events-{count}.jsonl"
    if not whole.exists():
        source, places = random.Random(1), _as_json("xml/osm_West-Oakland.osm.bz2", "node")
        words = _as_json("xml/treebank_macula_ephesians.xml", ".//Node[@Unicode]")
        names = [name for name in words[0] if all(name in word for word in words)][:10]

        def event() -> dict[str, Any]:
            action, word = source.randrange(49), source.choice(words)
            parameters = {f"{name}{action}": word[name] for name in names}
            head = {"id": source.randrange(10**12), "action": f"action{action}"}
            return source.choice(places) | head | {"parameters": parameters}

        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        with whole_file(str(whole)) as file:
            for number in range(count):
                lines = _lines([event() for _ in range(20)])
                (folder / f"{number:06}.jsonl").write_bytes(lines)
                file.write(lines)
    return folder, whole
