"""Infer a table's type from what was counted of its paths."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from bsp.errors import Error, UsageError
from bsp.outputs.casts import EVERY, check_addresses, item_of
from bsp.shred import types
from bsp.shred.listing import PATH_LIMIT
from bsp.shred.outline import ITEMS, STAR, Key, Outline, Path
from bsp.shred.paths import ATTRIBUTE, INCOMPLETE
from bsp.shred.types import JSON, STRING, Member, Retyping, Type, address_of
from bsp.shred.values import without_rules
from bsp.text.kinds import ARRAY, BOOLEAN, SMALL_INTEGER, type_for

LEVELS = 32  # below a record; what lies deeper is kept as its XML or JSON
NESTING = 60  # of Arrow's types, whose own formats stop at 64
NILS = Key(ATTRIBUTE, "nil", "http://www.w3.org/2001/XMLSchema-instance"), Key(ATTRIBUTE, "xsi:nil")


def nil_of(path: Path) -> Key | None:
    """Return the key of an element's `xsi:nil`, if that only ever says yes or no."""
    key = next((key for key in NILS if key in path.children and path.children[key].most == 1), None)
    return key if key and not without_rules(path.children[key].kinds) & ~(BOOLEAN | SMALL_INTEGER) else None


def names_of(outline: Outline, path: Path) -> Iterator[tuple[str, Key]]:
    """An attribute has an `@` only if a child has its name. A name's second namespace keeps its prefix or URI."""
    elements = {child.name for key, child in path.children.items() if key.sort != ATTRIBUTE}
    names, taken = dict[Key, str](), set[str]()
    for key in sorted(path.children, key=lambda key: bool(key.uri)):
        child = path.children[key]
        mark = "@" * (key.sort == ATTRIBUTE and child.name in elements)
        spellings = (child.name, *(outline.written[member] for member in child.members), f"{{{key.uri}}}{key.name}")
        names[key] = next(mark + name for name in spellings if mark + name not in taken)
        taken.add(names[key])
    return ((names[key], key) for key in path.children)


class Inference:
    """`declared` has the types that are applied afterwards. A text file keeps each JSON scalar as it was written."""

    def __init__(self, outline: Outline, declared: Mapping[str, str], is_text: bool, levels: int = LEVELS) -> None:
        self._outline, self._declared, self._is_text, self._levels = outline, declared, is_text, levels
        self._is_xml, self.deepest = outline.format == "xml", 0

    def member(self, path: Path, address: str, depth: int, nesting: int) -> Type:
        if path.most <= 1:
            return self.value(path, address, depth, nesting)
        return Type("list", item=self.value(path, address, depth, nesting + 1), repeats=True)

    def _text(self, path: Path) -> Type:
        return Type(type_for(path.text_kinds, "large_string"))

    def _members(self, path: Path, address: str | None, depth: int, nesting: int) -> list[Member]:
        nil = nil_of(path)
        members = [
            Member(name, key, self.member(path.children[key], address_of(name, address), depth + 1, nesting + 1))
            for name, key in names_of(self._outline, path)
            if key != nil
        ]
        has_text = self._is_xml and (path.text_kinds or (nil and not members))
        return members + [Member(types.TEXT, types.OWN_TEXT, self._text(path))] * bool(has_text)

    def value(self, path: Path, address: str, depth: int, nesting: int) -> Type:
        name = path.type(self._outline.format)
        if name == "mixed" and path.kinds & ARRAY and item_of(self._declared.get(address, "")):
            name = "list"
        if name not in ("struct", "list", "map"):
            is_mixed = name == "large_string" and self._is_text and type_for(path.kinds, "") != name
            is_mixed &= not (self._is_xml or EVERY in self._declared)
            return JSON if name == "mixed" or is_mixed else STRING if name == "null" else Type(name)
        if depth > self._levels or nesting > NESTING or path.below or path.kinds & INCOMPLETE:
            return Type(self._outline.format)
        self.deepest = max(self.deepest, depth)
        if name != "struct":
            inner = path.children[STAR] if name == "map" else self._outline.items_of(path)
            return Type(name, item=self.value(inner, address, depth + 1, nesting + 1 + (name == "map")))
        members = self._members(path, address, depth, nesting)
        if [member.key for member in members] == [types.OWN_TEXT]:
            return members[0].type
        return Type("struct", tuple(members)) if members else JSON

    def table(self, record: Path, first: Mapping[str, Key]) -> Type:
        """`first` has the columns that say where a record lies."""
        has_names = self._is_xml and len({self._outline.keys[member] for member in record.members}) > 1
        first = {**first, **({types.NAME: types.OWN_NAME} if has_names else {})}
        is_struct = record.type(self._outline.format) == "struct" and record.children and ITEMS not in record.children
        if not (record.below or record.kinds & INCOMPLETE) and (is_struct or (self._is_xml and record.text_kinds)):
            members = self._members(record, None, 0, 0)
        elif has_names and not record.has_elements:
            members = []
        else:
            members = [Member("value", types.ITSELF, self.value(record, "value", 0, 1))]
        taken = {member.name for member in members}
        for name, key in reversed(first.items()):
            while name in taken:  # the input's own keys keep their names
                name = "#" + name
            members.insert(0, Member(name, key, types.INTEGER if key == types.OWN_DOCUMENT else STRING))
        return Type("struct", tuple(members))


def typed(
    outline: Outline,
    record: Path,
    saved: Type | None,
    first: Mapping[str, Key],
    retyping: Retyping,
    is_text: bool,
    may_be_void: bool = False,
) -> tuple[Type, set[str]]:
    """Return a table's type, and the addresses in it. Where there are too many paths, fewer levels get fields."""
    levels = LEVELS
    while levels >= 0:
        inference = Inference(outline, retyping.types, is_text, levels)
        table = retyping.applied(found := saved or inference.table(record, first))
        if not (table.kept or may_be_void):
            raise UsageError("every column of a table is excluded")
        if table.width <= PATH_LIMIT + 1:
            return table, {address for each in (found, table) for address, _ in types.parts_of(each)}
        levels = inference.deepest - 1
    raise Error(f"these records have more than the limit of {PATH_LIMIT:,} different fields; name the columns to keep")


def check_names(declared: Iterable[str], excluded: Iterable[str], tables: Sequence[tuple[Type, set[str]]]) -> None:
    """Refuse an address that none of some tables has."""
    known, columns = set[str]().union(*(each for _, each in tables)), [member.name for member in tables[0][0].members]
    columns = columns or sorted(known)
    check_addresses(declared, known | {f"{address}.{types.TEXT}" for address in known}, columns)
    check_addresses(excluded, known, columns, "{!r} is to be excluded")
