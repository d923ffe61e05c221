"""Siblings, ancestors, arithmetic and functions beside pugixml, and XPathMark's A and B queries."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Bench, Row, hillfold, peer, within

ON_RECORDS = (
    "count(//author[starts-with(., 'A')]/following-sibling::*[1])",
    "count(//i/ancestor::article/year)",
    "count(/dblp/article[volume > year - 1990])",
    "count(/dblp/*/author[last()-1])",
    "count(/dblp/*[substring-after(pages, '-') - substring-before(pages, '-') > 9])",
    "count(/dblp/*[translate(@mdate, '-', '') >= 20150201])",
    "count(/dblp/article[year = preceding-sibling::article[1]/year])",
    "count((//ee)[3])",
)
CLOSED, OPEN, PEOPLE = "/site/closed_auctions/closed_auction", "/site/open_auctions/open_auction", "/site/people/person"
#: From Massimo Franceschet's XPathMark. B5, B6, B9 and B10 use the following and preceding axes.
XPATHMARK = {
    "A1": f"{CLOSED}/annotation/description/text/keyword",
    "A2": "//closed_auction//keyword",
    "A3": f"{CLOSED}//keyword",
    "A4": f"{CLOSED}[annotation/description/text/keyword]/date",
    "A5": f"{CLOSED}[descendant::keyword]/date",
    "A6": f"{PEOPLE}[profile/gender and profile/age]/name",
    "A7": f"{PEOPLE}[phone or homepage]/name",
    "A8": f"{PEOPLE}[address and (phone or homepage) and (creditcard or profile)]/name",
    "B1": "/site/regions/*/item[parent::namerica or parent::samerica]/name",
    "B2": "//keyword/ancestor::listitem/text/keyword",
    "B3": f"{OPEN}/bidder[following-sibling::bidder]",
    "B4": f"{OPEN}/bidder[preceding-sibling::bidder]",
    "B7": "//person[profile/@income]/name",
    "B8": f"{OPEN}[bidder and not(bidder/preceding-sibling::bidder)]/interval",
}


def on_records(bench: Bench) -> Iterator[Row]:
    path = inputs.dblp(bench.size(1e9))
    for query in ON_RECORDS:
        ours, theirs = bench.race(hillfold(path, "--xpath", query), peer("pugixml_number", path, query), repeats=1)
        row = within(f"`{query}`, 1 GB", ours.user, theirs.user, 1, "pugixml's user time")
        yield row._replace(result=f"{row.result}; {ours.megabytes:.0f} MB")


def xpathmark(bench: Bench) -> Iterator[Row]:
    """The corpus's file is repeated within one root."""
    if "HILLFOLD_CORPUS" not in os.environ:
        return
    text = Path(os.environ["HILLFOLD_CORPUS"], "xml/xmark_auction.xml").read_bytes()
    body = text[text.index(b"<site>") + len(b"<site>") : text.rindex(b"</site>")]
    path = inputs.repeated("xmark-{}.xml", b"<site>", body, b"</site>", bench.size(3e8))
    for name, query in XPATHMARK.items():
        ours, theirs = bench.race(
            hillfold(path, "--xpath", f"count({query})"), peer("pugixml_number", path, f"count({query})"), repeats=1
        )
        yield within(f"XPathMark {name}, 300 MB", ours.user, theirs.user, 1, "pugixml's user time")._replace(
            target="", is_met=None
        )


MEASUREMENTS = [on_records, xpathmark]
