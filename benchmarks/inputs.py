"""Seeded inputs, made once and kept in the data folder."""

import bz2
import gzip
import json
import random
import shutil
import string
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import DATA, python, run_once
from bsp.base.files import whole_file

POOL_BYTES = 16_000_000  # distinct records, which are then drawn at random


def tree(shape: str, nodes: int, extension: str = "npy") -> Path:
    path = DATA / f"{shape}-{nodes}.{extension}"
    if not path.exists():
        run_once(python("-m", "bsp.generate", shape, nodes, path))
    return path


class Writer(random.Random):
    def __init__(self) -> None:
        super().__init__(1)
        self._words = ["".join(self.choices(string.ascii_lowercase, k=self.randint(2, 11))) for _ in range(20_000)]

    def words(self, least: int, most: int) -> str:
        return " ".join(self.choices(self._words, k=self.randint(least, most)))


def records(name: str, size: int, head: str, record: Callable[[Writer], str], tail: str, between: str = "") -> Path:
    """Write at least `size` bytes of records."""
    path = DATA / name.format(size)
    if not path.exists():
        writer, pool, pooled = Writer(), [], 0
        while pooled < min(size, POOL_BYTES):
            pool.append((between + record(writer)).encode())
            pooled += len(pool[-1])
        with whole_file(str(path)) as file:
            file.write((head + record(writer)).encode())
            while file.tell() < size:
                file.write(b"".join(writer.choices(pool, k=len(pool) // 100 + 1)))
            file.write(tail.encode())
    return path


def repeated(name: str, head: bytes, body: bytes, tail: bytes, size: int) -> Path:
    path = DATA / name.format(size)
    if not path.exists():
        with whole_file(str(path)) as file:
            file.write(head)
            while file.tell() < size:
                file.write(body * (100_000 // len(body) + 1))
            file.write(tail)
    return path


def _publication(writer: Writer) -> str:
    kind, venue = writer.choice([("article", "journal"), ("inproceedings", "booktitle")])
    key = f"{venue[:4]}/{writer.words(1, 1)}/{writer.words(1, 1).title()}{writer.randrange(100)}"
    title = writer.words(3, 12).capitalize() + writer.choices(["", " &amp; more", " <i>in vivo</i>"], [96, 2, 2])[0]
    access = writer.choice(["", "", ' type="oa"'])
    fields = [
        *(f"<author>{writer.words(2, 2).title()}</author>" for _ in range(writer.randint(1, 6))),
        f"<title>{title}.</title>",
        f"<pages>{(page := writer.randrange(900))}-{page + writer.randint(1, 30)}</pages>",
        f"<year>{writer.randint(1990, 2025)}</year>",
        *([f"<volume>{writer.randint(1, 90)}</volume>"] if kind == "article" else []),
        f"<{venue}>{writer.words(1, 3).title()}</{venue}>",
        f"<ee{access}>doi:10.{writer.randrange(10_000)}/{writer.randrange(10**8)}</ee>",
        f"<url>db/{key}.html</url>",
    ]
    date = f"20{writer.randint(10, 25)}-0{writer.randint(1, 9)}-1{writer.randint(0, 9)}"
    return "\n".join([f'<{kind} mdate="{date}" key="{key}">', *fields, f"</{kind}>\n"])


def dblp(size: int) -> Path:
    """Tag-dense XML, laid out as DBLP is."""
    return records("dblp-{}.xml", size, '<?xml version="1.0" encoding="UTF-8"?>\n<dblp>\n', _publication, "</dblp>\n")


def prose(size: int) -> Path:
    return records("prose-{}.txt", size, "", lambda writer: writer.words(5, 15) + "\n", "")


def _page(writer: Writer) -> str:
    length = min(int(writer.expovariate(1 / 25)) + 1, 300)
    text = "\n".join(
        f"{writer.words(8, 30)} [[{writer.words(1, 2)}]] &lt;ref&gt;{writer.words(2, 6)}&lt;/ref&gt;"
        for _ in range(length)
    )
    return f"""  <page>
    <title>{writer.words(1, 4).title()}</title>
    <ns>{writer.choice([0, 0, 0, 1, 4, 14])}</ns>
    <id>{writer.randrange(10**7)}</id>
    <revision>
      <id>{writer.randrange(10**9)}</id>
      <contributor><username>{writer.words(1, 1)}</username><id>{writer.randrange(10**6)}</id></contributor>
      <comment>{writer.words(1, 9)}</comment>
      <text bytes="{len(text)}" xml:space="preserve">{text}</text>
    </revision>
  </page>
"""


def wiki(size: int) -> Path:
    """XML that is mostly text, laid out as a MediaWiki dump is."""
    return records("wiki-{}.xml", size, "<mediawiki>\n", _page, "</mediawiki>\n")


def long_text(size: int) -> Path:
    return records("text-{}.xml", size, "<r><t>", lambda writer: writer.words(50, 99) + "\n", "needle!</t></r>\n")


def chain(levels: int) -> Path:
    path = DATA / f"chain-{levels}.xml"
    path.write_bytes(b'<a i="1"><b/>' * levels + b"</a>" * levels)
    return path


def _item(writer: Writer) -> str:
    item = {
        "id": writer.randrange(10**9),
        "name": writer.words(1, 4).title(),
        "price": writer.randrange(100_000) / 100,
        "in_stock": writer.random() < 0.8,
        "tags": writer.words(0, 5).split(),
        "seller": {"id": writer.randrange(10**6), "city": writer.words(1, 1).title(), "rating": writer.randint(1, 5)},
        "description": writer.words(3, 20) + writer.choices(["", ' "é"\n'], [9, 1])[0],
    }
    return json.dumps(item, ensure_ascii=False, separators=(",", ":"))


def catalogue(size: int) -> Path:
    """One JSON value, with no white space."""
    return records("catalogue-{}.json", size, '{"version":1,"items":[', _item, "]}", ",")


def _service(writer: Writer) -> str:
    def price() -> dict[str, object]:
        kind, setting = writer.choice(["negotiated", "derived", "fee schedule"]), writer.choice(["office", "hospital"])
        return {"type": kind, "price": writer.randrange(1_000_000) / 100, "expires": "2027-12-31", "class": setting}

    def rate() -> dict[str, object]:
        providers = [writer.randrange(10**6) for _ in range(writer.randint(1, 3))]
        return {"providers": providers, "prices": [price() for _ in range(writer.randint(1, 4))]}

    rates = [rate() for _ in range(writer.randint(1, 12))]
    service = {"name": writer.words(2, 5), "code": str(writer.randrange(10**5)), "rates": rates}
    return json.dumps(service, separators=(",", ":"))


def prices(size: int) -> Path:
    """Small objects three levels of arrays down, laid out as an insurer's price file is."""
    return records("prices-{}.json", size, '{"version":1,"in_network":[', _service, "]}", ",")


def _order(writer: Writer) -> str:
    order = {
        "id": writer.randrange(10**9),
        "name": writer.words(1, 4).title(),
        "price": writer.randrange(100_000) / 100,
        "in_stock": writer.random() < 0.8,
        "tags": writer.words(0, 4).split(),
        "note": writer.words(3, 12),
    }
    return json.dumps(order, separators=(",", ":")) + "\n"


def orders(size: int) -> Path:
    """JSON Lines of six fields."""
    return records("orders-{}.jsonl", size, "", _order, "")


def wide(columns: int, size: int) -> Path:
    """JSON Lines of numbers and words. The fields are alike whatever their count."""

    def line(writer: Writer) -> str:
        fields = {f"c{n:03}": writer.words(1, 2) if n % 2 else writer.randrange(10**6) for n in range(columns)}
        return json.dumps(fields, separators=(",", ":")) + "\n"

    return records(f"wide-{columns}-{{}}.jsonl", size, "", line, "")


def gzipped(plain: Path) -> Path:
    path = plain.with_name(f"{plain.name}.gz")
    if not path.exists():
        with plain.open("rb") as source, whole_file(str(path)) as file, gzip.open(file, "wb", 6) as archive:
            shutil.copyfileobj(source, archive, 1 << 20)
    return path


def in_bzip2(plain: Path) -> Path:
    path = plain.with_name(f"{plain.name}.bz2")
    if not path.exists():
        with plain.open("rb") as source, whole_file(str(path)) as file, bz2.open(file, "wb") as archive:
            shutil.copyfileobj(source, archive, 1 << 20)
    return path


def phylogeny(leaves: int) -> Path:
    """A random binary tree with named tips and six-digit branch lengths."""
    path = DATA / f"phylogeny-{leaves}.nwk"
    if not path.exists():
        source, pending, tip = random.Random(1), list[int | str]([";\n", leaves]), 0
        with whole_file(str(path)) as file:
            while pending:
                item = pending.pop()
                if item == 1:
                    tip += 1
                    file.write(b"t%d:%.6f" % (tip, source.random()))
                elif isinstance(item, str):
                    file.write(item.encode())
                else:
                    left = source.randrange(1, item)
                    pending += [")" if item == leaves else f"):{source.random():.6f}", item - left, ",", left]
                    file.write(b"(")
    return path
