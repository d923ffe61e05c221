"""Phylogenies that come as markup: phyloXML, and Auspice's JSON. Only telling them apart is imported at first."""

import json
import re
from collections.abc import Callable
from typing import Any

from bsp.formats.format import UTF8_MARK
from bsp.inputs.sources import HEAD, Source, head_of

FORMATS = {"phyloxml": "xml", "auspice": "json"}
FARTHEST = 1 << 26  # bytes that may come before Auspice's tree
AUSPICE_KEYS = {"version", "meta", "root_sequence", "tree"}
PROLOG = rb"(?>\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>)*+"
MEMBER = r'\s*[{,]\s*"((?>[^"\\]|\\.)*+)"\s*:\s*'
FIRST_NODE = r'\[?\s*(?=\{\s*")'


def _version_in(text: str) -> int | None:
    """Go down to the first node that only Auspice would write. Return 0 if there is none, or None if more may tell."""
    member, first_node, decoder = re.compile(MEMBER), re.compile(FIRST_NODE), json.JSONDecoder(strict=False)
    at, top, has_panels = 0, "", False
    way = ""  # the key by which the top was left; `top` is the latest there
    while found := member.match(text, at):
        key, at = found[1], found.end()
        top = way or key
        if way == "tree" and (has_panels or (key in ("node_attrs", "branch_attrs") and text.startswith("{", at))):
            return 2
        if (key == "children" or (key == "tree" and not way)) and (node := first_node.match(text, at)):
            way, at = way or key, node.end()
            continue
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            break
        if isinstance(value, dict):
            has_panels |= key == "meta" and not way and {"panels", "updated"} <= value.keys()
            if key == "attr" and way != "tree" and value.keys() & {"div", "num_date"} and '"strain"' in text:
                return 1
    has_ended = re.compile(r"\s*[\]}]").match(text, at)
    return None if top in AUSPICE_KEYS and not has_ended else 0


def _auspice_version(source: Source, head: bytes) -> int:
    size = len(head)
    while (version := _version_in(head.removeprefix(UTF8_MARK).decode("latin-1"))) is None:
        if len(head) < size or size >= FARTHEST:
            return 0
        with head_of(source) as opened:
            head = opened.prefix(size := min(4 * max(size, HEAD), FARTHEST))
    return version


def format_of(source: Source, head: bytes) -> str | None:
    """Name the kind of phylogeny that some XML or JSON is, if any. It may read past `head`, but uses up no pipe."""
    if source.format == "xml":
        is_phyloxml = re.match(PROLOG + rb"<([^\s:>]+:)?phyloxml[\s/>]", head.removeprefix(UTF8_MARK), re.S | re.I)
        return "phyloxml" if is_phyloxml else None
    return "auspice" if source.format == "json" and _auspice_version(source, head) else None


def table_of(source: Source, warn: Callable[[str], None] = lambda _: None) -> Any:
    """Return an Arrow table of the nodes in preorder: `node`, `parent`, `name`, `value`, and then the attributes."""
    from bsp.trees.markup import columns, dialects, walk

    source = source._replace(format=FORMATS.get(source.format, source.format))
    dialect: dialects.Dialect = dialects.PhyloXml()
    if source.format == "json":
        with head_of(source) as opened:
            head = opened.prefix(HEAD)
        dialect = dialects.Auspice(is_first_version=_auspice_version(source, head) == 1)
    return columns.table_of(walk.read(source, dialect, warn), dialect)
