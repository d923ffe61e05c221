"""Check that some tables hold every value of their input once, in its place.

The oracle does not choose the records. It looks for the nodes that each table holds and takes them out of their
documents; the envelope must then hold what is left.
"""

from collections import defaultdict
from typing import NamedTuple

from table_columns import check_column, check_fields, first_that_fits, is_spelled, require
from table_sources import ITEM, Node, documents_in, own_text


class Table(NamedTuple):
    rows: list[dict]
    types: dict

    @classmethod
    def of(cls, table):
        assert len(set(table.column_names)) == table.num_columns
        return cls(table.to_pylist(), {field.name: field.type for field in table.schema})


class Place(NamedTuple):
    document: int
    line: tuple[Node, ...]  # from the document down

    @property
    def node(self):
        return self.line[-1]


def _collections(parents, where):
    """Yield the nodes that may be a table, with their parents and a name for them."""
    by_key, repeated, every = defaultdict(list), set(), []
    for document, line in parents:
        seen = set()
        for child in line[-1].children:
            if child.key[0] != "attribute" and child.kind != "gone":
                every.append(Place(document, (*line, child)))
                by_key[child.key].append(every[-1])
                (repeated if child.key in seen else seen).add(child.key)
    for key, places in by_key.items():
        yield f"{where}/{key[1] or '[]'}", places, parents
    if len(by_key) > 1:
        yield f"{where}/*", [place for place in every if place.node.key != ITEM], parents
    for key, places in by_key.items():
        if key not in repeated:
            yield from _collections(places, f"{where}/{key[1] or '[]'}")


def _choices(documents):
    tops = [Place(number, (node,)) for number, node in enumerate(documents) if node.kind != "gone"]
    yield "the documents", tops, []
    if {place.node.kind for place in tops} == {"array", "object"}:  # a lone object is an array of one
        lines = [(top.document, *([*top.line, item] for item in top.node.children)) for top in tops]
        items = [
            Place(document, tuple(line))
            for top, (document, *below) in zip(tops, lines, strict=True)
            for line in (below if top.node.kind == "array" else [top.line])
        ]
        yield "the items and the lone objects", items, tops
    yield from _collections(tops, "")


def _check_rows(places, table, where):
    nodes, types = [place.node for place in places], dict(table.types)
    labels = {name: [row[name] for row in table.rows] for name in ("#document", "#name", "#key") if name in types}
    for name in labels:
        del types[name]
    documents = [place.document for place in places]
    require(labels.get("#document", documents) == documents, f"{where}/#document", documents, labels.get("#document"))
    names = labels.get("#name") or labels.get("#key")
    for node, name in zip(nodes, names, strict=True) if names else ():
        namesakes = (other for other in (node, *nodes) if other.key == node.key)
        fits = name == node.key[1] if "#key" in labels else name and any(is_spelled(each, name) for each in namesakes)
        require(fits, f"{where} has the wrong name", node.key[1], name)
    is_envelope = where == "envelope"
    require(names or is_envelope or len({node.key for node in nodes}) <= 1, f"{where} lost its names", list(types))

    def check(has_fields):
        if has_fields:
            check_fields(nodes, table.rows, types, where)
        else:
            whole = [None if node.kind == "gone" else node for node in nodes]
            check_column(whole, [row["value"] for row in table.rows], types["value"], f"{where}/value")

    first_that_fits([True, False] if list(types) == ["value"] else [True], check, where)


def _take(places, parents):
    """What held nothing but the nodes goes with them."""
    for place in places:
        if place.node.kind == "element" and len(place.line) > 1:  # its text is no part of the envelope's
            place.node.value.clear(keep_tail=True)
        place.node.kind, place.node.value, place.node.children = "gone", None, []
    for _, line in parents:
        for node in reversed(line):
            has_text = node.kind == "element" and own_text(node)
            if node.kind in ("scalar", "gone") or has_text or any(child.kind != "gone" for child in node.children):
                break
            node.kind, node.value, node.children = "gone", None, []


def _check_envelope(envelope, documents, files):
    require("#file" in envelope.types, "the envelope has no #file", list(envelope.types))
    require(len(envelope.rows) == len(documents), "the envelope's rows", len(documents), len(envelope.rows))
    for row, file in zip(envelope.rows, files, strict=True):
        require(file is None or (row["#file"] or "").endswith(file), "envelope/#file", file, row["#file"])
    types = {name: type for name, type in envelope.types.items() if name != "#file"}
    kept = [number for number, node in enumerate(documents) if node.kind != "gone"]
    for number in set(range(len(documents))) - set(kept):
        row = {name: envelope.rows[number][name] for name in types if name not in ("#document", "#name")}
        check_column([None], [row], None, "envelope")
    places = [Place(number, (documents[number],)) for number in kept]
    _check_rows(places, Table([envelope.rows[number] for number in kept], types), "envelope")


def check_tables(tables, paths, knows_files=True):
    """Raise a `Mismatch` unless the tables hold the files' values. Each is a `Table`, or pyarrow's."""
    tables = {name: table if isinstance(table, Table) else Table.of(table) for name, table in tables.items()}
    found = [(node, path.name if knows_files else None) for path in paths for node in documents_in(path)]
    documents, files = [node for node, _ in found], [file for _, file in found]
    has_envelope = "envelope" in tables
    for name, table in tables.items():
        if has_envelope:
            require(("#document" in table.types) == (len(documents) > 1), f"{name}'s #document", list(table.types))
        if name != "envelope" and table.rows:
            choices = [choice for choice in _choices(documents) if len(choice[1]) == len(table.rows)]
            _, places, parents = first_that_fits(
                choices, lambda choice, table=table: _check_rows(choice[1], table, choice[0]), f"the table {name!r}"
            )
            _take(places, parents)
    if has_envelope:
        _check_envelope(tables["envelope"], documents, files)
    else:
        require(not any(node.holds_a_value() for node in documents), "values are left, with no envelope", list(tables))
