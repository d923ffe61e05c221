"""The oracle passes tables that were written out here, and no damaged copy of them."""

import copy
from datetime import date

import pyarrow as pa
import pytest
from table_columns import Mismatch
from table_oracle import Table, check_tables

TEXT, INT = pa.string(), pa.int64()
XML = (
    {
        "a.xml": '<r n="1" xmlns:p="urn:p"><all><e id="1"><p:v>1.50</p:v><t>a<i>b</i></t><k>x</k><k>y</k></e>'
        '<e id="2"><p:v>2</p:v><t>c</t></e></all><log><d>2024-03-01</d><d>2024-03-02</d></log></r>',
        "b.xml": '<r n="2"><all><e id="3"><v xmlns="urn:p">4</v><k>z</k></e></all><note>hi</note></r>',
    },
    {
        "e": Table(
            [
                {"#document": 0, "id": 1, "v": 1.5, "t": {"i": "b", "#text": "ab"}, "k": ["x", "y"]},
                {"#document": 0, "id": 2, "v": 2.0, "t": {"i": None, "#text": "c"}, "k": []},
                {"#document": 1, "id": 3, "v": 4.0, "t": None, "k": ["z"]},
            ],
            {"#document": INT, "id": INT, "v": pa.float64()}
            | {"t": pa.struct({"i": TEXT, "#text": TEXT}), "k": pa.list_(TEXT)},
        ),
        "d": Table(
            [{"#document": 0, "value": date(2024, 3, 1)}, {"#document": 0, "value": date(2024, 3, 2)}],
            {"#document": INT, "value": pa.date32()},
        ),
        "envelope": Table(
            [
                {"#file": "a.xml", "#document": 0, "n": 1, "note": None},
                {"#file": "b.xml", "#document": 1, "n": 2, "note": "hi"},
            ],
            {"#file": TEXT, "#document": INT, "n": INT, "note": TEXT},
        ),
    },
)
JSON = (
    {
        "a.json": '{"in": {"page": 4, "rows": [{"a": 1, "a": 2, "m": {"x": 5, "y": 6}, "j": [1], "s": true},'
        '{"a": 3, "m": {}, "j": "z", "s": "w"}]}, "by": {"u": [7, 8], "v": [9]}}'
    },
    {
        "rows": Table(
            [
                {"a": [1, 2], "m": [["x", 5], ["y", 6]], "j": "[1]", "s": "true"},
                {"a": [3], "m": [], "j": '"z"', "s": "w"},
            ],
            {"a": pa.list_(INT), "m": pa.map_(TEXT, INT), "j": pa.json_(), "s": TEXT},
        ),
        "by": Table(
            [{"#key": "u", "value": [7, 8]}, {"#key": "v", "value": [9]}], {"#key": TEXT, "value": pa.list_(INT)}
        ),
        "envelope": Table([{"#file": "a.json", "in": {"page": 4}}], {"#file": TEXT, "in": pa.struct({"page": INT})}),
    },
)


def damaged(value):
    """Yield copies in which one value is lost, moved, doubled or changed."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from (value | {name: other} for other in damaged(each))
    elif isinstance(value, list):
        is_entry = len(value) == 2 and type(value[0]) is not type(value[1])  # of a map
        for at, each in enumerate(value):
            yield from ([*value[:at], other, *value[at + 1 :]] for other in damaged(each))
            if not is_entry:
                yield value[:at] + value[at + 1 :]
                yield value[: at + 1] + value[at:]
        if len(value) > 1 and not is_entry:
            yield value[::-1]
    elif value is not None:
        yield None
        yield value.replace(day=9) if isinstance(value, date) else value + ("0" if isinstance(value, str) else 1)


@pytest.mark.parametrize(("files", "tables"), [XML, JSON], ids=["xml", "json"])
def test_any_damage_is_noticed(write, files, tables):
    paths = [write(name, text) for name, text in files.items()]
    check_tables(tables, paths)
    wrong = [
        tables | {name: table._replace(rows=rows)} for name, table in tables.items() for rows in damaged(table.rows)
    ]
    for name, table in tables.items():
        wrong += [{other: tables[other] for other in tables if other != name}, tables | {"again": copy.deepcopy(table)}]
        for column in table.types:
            wrong.append(tables | {name: table._replace(types={k: v for k, v in table.types.items() if k != column})})
    for each in wrong:
        with pytest.raises(Mismatch):
            check_tables(each, paths)
    assert len(wrong) > 70


@pytest.mark.parametrize(("texts", "values"), [(["1.1", "1.10"], [1.1, 1.1]), (["9007199254740993.0"], [2.0**53])])
def test_lost_digits_are_noticed(write, texts, values):
    path = write("a.xml", f"<r>{''.join(f'<e>{text}</e>' for text in texts)}</r>")
    check_tables({"e": Table([{"value": text} for text in texts], {"value": TEXT})}, [path])
    with pytest.raises(Mismatch):
        check_tables({"e": Table([{"value": value} for value in values], {"value": pa.float64()})}, [path])
