"""Each recipe in docs/recipes.md runs as it is written, and agrees with lxml or json."""

import bz2
import csv
import glob
import gzip
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from lxml import etree
from support import ROOT, in_process

from bsp.cli import launch

RECIPES = dict(re.findall(r"(?s)## (.*?)\n.*?```sh\n(.*?)```", (ROOT / "docs/recipes.md").read_text()))


@pytest.fixture
def cook(tmp_path, monkeypatch, capfd):
    """Run a recipe in the test's folder, with links there to the files that it names."""
    monkeypatch.chdir(tmp_path)

    def cook(title, links=()):
        for name, target in dict(links).items():
            Path(name).symlink_to(target)
        for line in RECIPES[title].replace("\\\n", "").partition("\npsql ")[0].splitlines():
            command, pattern, *options = shlex.split(line)
            done = in_process(capfd, *sorted(glob.glob(pattern)), *options, "--quiet", module=launch)
            assert (command, done.returncode, done.stdout, done.stderr) == ("hillfold", 0, "", "")

    return cook


def rows_of(name):
    return pq.read_table(name).to_pylist()


def lines_of(name):
    return list(csv.reader(Path(name).read_text().splitlines()))[1:]


def test_every_recipe_has_a_test():
    assert list(RECIPES) == re.findall(r'(?m)^    cook\("(.*?)"', Path(__file__).read_text())


def test_wikipedia(cook, corpus):
    dump = corpus / "xml/mediawiki_enwiki.xml.bz2"
    cook("Wikipedia", {"enwiki.xml.bz2": dump})
    expected = [
        {
            "id": int(page.findtext("{*}id")),
            "title": page.findtext("{*}title"),
            "edited": datetime.fromisoformat(page.findtext("{*}revision/{*}timestamp").removesuffix("Z")),
            "text": page.findtext("{*}revision/{*}text"),
        }
        for page in etree.fromstring(bz2.decompress(dump.read_bytes())).iterfind("{*}page")
        if page.findtext("{*}ns") == "0" and page.find("{*}redirect") is None
    ]
    assert rows_of("pages.parquet") == expected != []


def test_pubmed(cook, corpus):
    dump = corpus / "xml/pubmed_medline.xml.gz"
    cook("PubMed", {"pubmed1.xml.gz": dump})
    expected = [
        {
            "pmid": int(citation.findtext("PMID")),
            "title": citation.xpath("string(Article/ArticleTitle)"),
            "authors": [
                {
                    "last": author.findtext("LastName"),
                    "first": author.findtext("ForeName"),
                    "at": [place.xpath("string()") for place in author.iter("Affiliation")],
                }
                for author in citation.iterfind("Article/AuthorList/Author")
            ],
            "mesh": citation.xpath("MeshHeadingList/MeshHeading/DescriptorName/text()"),
            "file": "pubmed1.xml.gz",
        }
        for citation in etree.fromstring(gzip.decompress(dump.read_bytes())).iterfind("PubmedArticle/MedlineCitation")
    ]
    assert rows_of("pubmed.parquet") == expected != []


def test_uniprot(cook, corpus, write):
    dump = corpus / "xml/uniprot_multi_ex.xml"
    entries = etree.parse(dump).findall("{*}entry")[::2]
    accessions = [[each.text for each in entry.iterfind("{*}accession")] for entry in entries]
    write("accessions.txt", "".join(f"{each[-1]}\n" for each in accessions))
    cook("UniProt", {"uniprot_sprot.xml": dump})
    rows = rows_of("proteins.parquet")
    assert [row["accession"] for row in rows] == accessions != []
    assert [len(row["feature"]) for row in rows] == [len(entry.findall("{*}feature")) for entry in entries]
    assert [row["created"] for row in rows] == [date.fromisoformat(entry.get("created")) for entry in entries]


def test_dblp(cook, corpus):
    dump = corpus / "xml/dblp-sample.xml"
    cook("DBLP", {"dblp.xml": dump, "dblp.dtd": dump.with_name("dblp.dtd")})
    tree = etree.parse(dump, etree.XMLParser(load_dtd=True, resolve_entities=True))
    works = Counter(author.text for author in tree.xpath("/dblp/*[year >= 2010]/author"))
    best = sorted(works, key=lambda author: (-works[author], author))[:20]
    assert lines_of("authors.csv") == [[author, str(works[author])] for author in best] != []


def test_openstreetmap(cook, corpus):
    dump = corpus / "xml/osm_West-Oakland.osm.bz2"
    cook("OpenStreetMap", {"map.osm.bz2": dump})
    osm = etree.fromstring(bz2.decompress(dump.read_bytes()))
    roads = osm.xpath("way[tag/@k = 'highway']")
    assert roads
    assert rows_of("map_nodes.parquet") == [
        {"id": int(node.get("id")), "lat": float(node.get("lat")), "lon": float(node.get("lon"))}
        for node in osm.iterfind("node")
    ]
    assert rows_of("map_roads.parquet") == [
        {"id": int(road.get("id")), "tags": [(tag.get("k"), tag.get("v")) for tag in road.iterfind("tag")]}
        for road in roads
    ]
    assert rows_of("map_points.parquet") == [
        {"way": int(road.get("id")), "step": step, "node": int(node)}
        for road in roads
        for step, node in enumerate(road.xpath("nd/@ref"), 1)
    ]


def test_stack_exchange(cook, write):
    posts = """<posts>
      <row Id="1" PostTypeId="1" CreationDate="2008-07-31T21:42:52.667" Score="10" Tags="&lt;c&gt;&lt;python&gt;"/>
      <row Id="2" PostTypeId="2" CreationDate="2008-07-31T22:08:08.620" Score="50" ParentId="1"/>
      <row Id="3" PostTypeId="1" CreationDate="2008-08-01T00:42:38.903" Score="9" Tags="|python|"/>
      <row Id="4" PostTypeId="1" CreationDate="2008-08-01T04:59:33.643" Score="70" Tags="|python-3.x|"/>
      <row Id="5" PostTypeId="1" CreationDate="2008-08-01T05:09:55.993" Score="11" Tags="|python|xml|"/>
    </posts>"""
    write("Posts.xml", posts)
    cook("Stack Exchange")
    assert [(row["Id"], row["Score"], row["CreationDate"]) for row in rows_of("questions.parquet")] == [
        (1, 10, datetime(2008, 7, 31, 21, 42, 52, 667000)),
        (5, 11, datetime(2008, 8, 1, 5, 9, 55, 993000)),
    ]


def test_wikidata(cook, corpus):
    dump = corpus / "json/wikidata_15.json"
    cook("Wikidata", {"wikidata.json": dump})
    expected = [
        {
            "id": entity["id"],
            "name": entity["labels"]["en"]["value"],
            "labels": [(label["language"], label["value"]) for label in entity["labels"].values()],
        }
        for entity in json.loads(dump.read_bytes())
        for classes in [[claim["mainsnak"]["datavalue"]["value"] for claim in entity["claims"].get("P31", ())]]
        if any(each["numeric-id"] == 6256 for each in classes)
    ]
    assert rows_of("countries.parquet") == expected != []


def test_a_price_file(cook, write):
    def rate(providers, *amounts):
        prices = [{"negotiated_rate": amount, "expiration_date": "9999-12-31"} for amount in amounts]
        return {"negotiated_prices": prices, "provider_references": providers}

    rates = {"0001U": [rate([1, 2], 80, 95.5), rate([3], 70)], "27447": [rate([1], 1500)], "99213": [rate([2], 120)]}
    items = [{"negotiated_rates": each, "billing_code": code} for code, each in rates.items()]
    write("in-network.json.gz", gzip.compress(json.dumps({"version": "1.0.0", "in_network": items}).encode()))
    write("codes.txt", "0001U\n99213\n")
    cook("An insurer's price file")
    expected = [("0001U", [1, 2], 80), ("0001U", [1, 2], 95.5), ("0001U", [3], 70), ("99213", [2], 120)]
    assert [tuple(row.values()) for row in rows_of("prices.parquet")] == [(*each, date.max) for each in expected]


def test_logs(cook, write):
    days = [
        [("2024-03-01T10:00:00Z", "/a", 500), ("2024-03-01T11:00:00Z", "/a", 200), ("2024-03-01T12:00:00Z", "/b", 502)],
        [("2024-03-02T00:30:00+01:00", "/a", 503), ("2024-03-02T09:00:00Z", "/a", 500)],
    ]
    for number, day in enumerate(days):
        lines = (json.dumps({"time": time, "path": path, "status": status}) for time, path, status in day)
        write(f"access{number}.jsonl.gz", gzip.compress("\n".join(lines).encode()))
    cook("JSON Lines logs")
    assert lines_of("errors.csv") == [["2024-03-01", "/a", "2"], ["2024-03-01", "/b", "1"], ["2024-03-02", "/a", "1"]]


def test_a_nightly_load(cook):
    cook("A nightly load", {name: ROOT / "docs/examples" / name for name in ("monday.jsonl", "tuesday.jsonl")})
    rows = [[row[name] for name in ("zip", "tag", "paid", "extra")] for row in rows_of("orders")]
    assert rows == [
        ["10115", ["new"], Decimal("12.50"), None],
        ["80331", ["gift"], Decimal("80.00"), None],
        ["01067", ["new", "gift"], Decimal("3.25"), '{"items":[{"note":"bent"}]}'],
    ]


@pytest.fixture
def postgres():
    """Yield the environment for a server of our own, which listens on a socket in its folder alone."""
    programs = Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        owner = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
        control = [programs / "pg_ctl", "--silent", "-D", f"{folder}/data"]
        subprocess.run([*control, "init", "-o", "-A trust -U tester -E UTF8 --no-sync"], check=True, **owner)
        options = f"-c listen_addresses= -k {folder}"
        subprocess.run([*control, "start", "-l", f"{folder}/log", "-o", options], check=True, **owner)
        try:
            settings = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
            yield settings | {"PGHOST": folder, "PGUSER": "tester", "PGDATABASE": "postgres"}
        finally:
            subprocess.run([*control, "stop", "-m", "immediate"], check=True, **owner)


@pytest.mark.postgres
def test_postgresql(cook, postgres):
    tags = ["=1+1", "@home", "", None, 'a "b",\r\nc', "\\.", "木"]
    records = [
        {"id": n, "zip": f"{n:05}", "tag": tag, "paid": n / 4, "items": [{"sku": tag, "n": k} for k in range(n % 3)]}
        for n, tag in enumerate(tags * 30)
    ]
    Path("monday.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    cook("PostgreSQL")
    subprocess.run("psql " + RECIPES["PostgreSQL"].partition("\npsql ")[2], shell=True, env=postgres, check=True)
    query = """SELECT json_agg(each ORDER BY id) FROM (SELECT id, zip, tag, paid, coalesce((
        SELECT json_agg(json_build_object('sku', sku, 'n', n) ORDER BY "#items")
        FROM items WHERE items."#row" = orders."#row"), '[]') AS items FROM orders) AS each"""
    assert json.loads(subprocess.check_output(["psql", "-At", "-c", query], env=postgres)) == records


def test_audit_events(cook):
    events = [
        {
            "eventTime": f"2024-03-0{1 + n // 4}T10:00:0{n}Z",
            "requestParameters": {f"k{n}": [n]},
            "responseElements": None,
        }
        for n in range(8)
    ]
    Path("AWSLogs/2024").mkdir(parents=True)
    for n, event in enumerate(events):
        Path(f"AWSLogs/2024/{n}.json.gz").write_bytes(gzip.compress(json.dumps({"Records": [event]}).encode()))
    cook("Audit events in many small files")
    rows = rows_of("events")
    assert [json.loads(row["requestParameters"]) for row in rows] == [event["requestParameters"] for event in events]
    assert [(row["day"], row["eventTime"]) for row in rows] == [
        (event["eventTime"][:10], datetime.fromisoformat(event["eventTime"][:-1])) for event in events
    ]
