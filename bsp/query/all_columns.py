"""Turn the summary of some records into a column for each of their fields."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from bsp.errors import Error
from bsp.summary.census import ATTRIBUTE, INCOMPLETE, ITEM, MIXED
from bsp.summary.listing import PATH_LIMIT, type_of, value_kinds
from bsp.summary.paths import STAR, Key, Path
from bsp.text.kinds import type_for
from homs.query.columns import parts_of
from homs.query.form import AS_WRITTEN, HERE, Call, Column, Kind, Nodes, Paths, Step, Test

LEVELS = 32  # below a record; what lies deeper is kept as its XML or JSON
NESTING = 60  # of Arrow's types, whose own formats stop at 64
ELEMENTS, ATTRIBUTES, ITEMS = (Step("child", (Test(kind),)) for kind in (Kind.ELEMENT, Kind.ATTRIBUTE, Kind.ITEM))
WORDS = Step("child", (Test(Kind.TEXT),), (Call("boolean", Call("normalize-space", Call("text", Nodes()))),))
HAS_ELEMENTS = Call("exists", Nodes(((ELEMENTS,),)))


class Found(NamedTuple):
    columns: dict[str, Column]
    guard: Column | None  # of the records themselves, if the columns come from a sample


class _Shaper:
    """If only a sample was summarised, each column says what would be a stranger to it."""

    def __init__(self, format: str, is_sample: bool, levels: int) -> None:
        self._format, self._is_xml, self._is_sample, self._levels = format, format == "xml", is_sample, levels

    def _if_sampled(self, *strangers: tuple[Step, ...]) -> Paths | None:
        return strangers if self._is_sample else None

    def _test(self, key: Key) -> Test:
        name = AS_WRITTEN * (self._is_xml and ":" in key[1]) + key[1]
        return Test(Kind.ATTRIBUTE if key[0] == ATTRIBUTE else Kind.ELEMENT, name)

    def _own_text(self, path: Path) -> Iterator[tuple[str, Column]]:
        if kinds := value_kinds(path):
            has_elements = any(sort != ATTRIBUTE for sort, _ in path.children)
            is_leaf = Step("self", predicates=(Call("not", HAS_ELEMENTS),))
            paths = ((is_leaf,),) if has_elements and not path.kinds & MIXED else HERE
            yield "#text", Column("string", paths, type=type_for(kinds, "large_string"), strangers=self._if_sampled())

    def _fields(self, path: Path, level: int, nesting: int) -> Iterator[tuple[str, Column]]:
        for key, child in path.in_order():
            paths = ((Step("child", (self._test(key),)),),)
            name = "@" * (key[0] == ATTRIBUTE and sum(key[1] == other for _, other in path.children) > 1) + key[1]
            if child.most > 1:
                yield name, Column("list", paths, fields=(("", self.column(child, HERE, level + 1, nesting + 1)),))
            else:
                yield name, self.column(child, paths, level + 1, nesting)
        yield from self._own_text(path) if self._is_xml else ()

    def struct(self, path: Path, holder: Paths, level: int, nesting: int) -> Column:
        known = tuple(map(self._test, path.children))
        strangers: list[tuple[Step, ...]] = [
            (replace(step, excepts=known),) for step in (ELEMENTS, ATTRIBUTES)[: 1 + self._is_xml]
        ]
        if self._is_xml and not path.kinds & MIXED:
            has_children = Step("self", predicates=(HAS_ELEMENTS,))
            strangers.append((has_children, WORDS) if value_kinds(path) else (WORDS,))
        fields = tuple(self._fields(path, level, nesting + 1))
        return Column("struct", holder=holder, fields=fields, type="{", strangers=self._if_sampled(*strangers))

    def column(self, path: Path, paths: Paths, level: int, nesting: int) -> Column:
        type = type_of(path, self._format)
        is_deep = level > self._levels or nesting > NESTING or path.below or path.kinds & INCOMPLETE
        if type == "mixed" or (type in ("struct", "list", "map") and is_deep):
            return Column("markup" if self._is_xml else "node", paths, type="json", strangers=self._if_sampled())
        if type == "struct" and path.children:
            return self.struct(path, paths, level, nesting)
        if type in ("list", "map"):
            inner = path.children.get(STAR if type == "map" else (ITEM, ""), Path())
            key = [("key", Column("name", HERE))] * (type == "map")
            fields = (*key, ("", self.column(inner, HERE, level + 1, nesting + 1 + len(key))))
            step, bracket = (ELEMENTS, "{") if key else (ITEMS, "[")
            return Column(type, ((step,),), holder=paths, fields=fields, type=bracket, strangers=self._if_sampled())
        if self._is_xml:
            return Column("string", paths, type=type, strangers=self._if_sampled((ELEMENTS,), (ATTRIBUTES,)))
        is_empty = type == "struct"  # which Parquet cannot hold
        return Column(
            "node", paths, type="json" if is_empty else type, strangers=self._if_sampled(*[(ELEMENTS,)] * is_empty)
        )


def _found(record: Path, names: int, format: str, is_sample: bool, levels: int) -> Found:
    shaper = _Shaper(format, is_sample, levels)
    if not record.count:
        return Found({"value": shaper.column(record, HERE, 0, 0)}, Column("struct", holder=HERE, strangers=HERE))
    is_whole = not (record.below or record.kinds & INCOMPLETE)
    if is_whole and (format == "xml" or (type_of(record, format) == "struct" and record.children)):
        struct = shaper.struct(record, HERE, 0, 0)
        columns = {"#name": Column("name", HERE)} if names > 1 else {}
        if struct.fields:
            return Found(columns | dict(struct.fields), replace(struct, fields=()) if is_sample else None)
    return Found({"value": shaper.column(record, HERE, 0, 0)}, None)


def all_columns(records: Sequence[Path], format: str, is_sample: bool) -> Found:
    """Where there are too many paths, fewer levels get columns."""
    record = Path()
    for each in records:
        record.absorb(each, PATH_LIMIT)
    for levels in range(LEVELS, -1, -1):
        found = _found(record, len(records), format, is_sample, levels)
        if sum(1 for item in found.columns.items() for _ in parts_of(*item)) <= PATH_LIMIT:
            return found
    raise Error(f"these records have more than the limit of {PATH_LIMIT:,} different fields; name the columns to keep")
