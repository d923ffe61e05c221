"""Lay out a table: a field for each path below its records, and the moves that fill the fields."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bsp.errors import Error
from bsp.shred import fill, nodes
from bsp.shred.fill import ROWS
from bsp.shred.listing import PATH_LIMIT
from bsp.shred.outline import ITEMS, STAR, Key, Outline, Path
from bsp.shred.paths import ANY_KEY, ATTRIBUTE, DEPTH, INCOMPLETE, LATE_KEY, MIXED, PARENT, SORT
from bsp.shred.program import Move, Program
from bsp.shred.records import Collection
from bsp.shred.values import without_rules
from bsp.text.kinds import ARRAY, BOOLEAN, OBJECT, SMALL_INTEGER, type_for

LEVELS = 32  # below a record; what lies deeper is kept as its XML or JSON
NESTING = 60  # of Arrow's types, whose own formats stop at 64
TEXT, NAME, KEY, DOCUMENT, FILE = "#text", "#name", "#key", "#document", "#file"
NILS = Key(ATTRIBUTE, "nil", "http://www.w3.org/2001/XMLSchema-instance"), Key(ATTRIBUTE, "xsi:nil")
READERS = {"bool": fill.TRUTH, "int64": fill.INTEGER, "float64": fill.FLOAT, "date": fill.DATE}
READERS |= {"timestamp": fill.TIME, "utc": fill.TIME}
SCALARS = nodes.TRUTH, nodes.WHOLE, nodes.DECIMAL, nodes.NUMBER, nodes.QUOTED
TEXTS = nodes.CONTENT, nodes.WORDS, nodes.SPACE


@dataclass(slots=True)
class Field:
    """Its type is `struct`, `list`, `map`, `json`, `written` for a number in a text file, or a scalar's."""

    type: str
    column: int
    children: dict[str, "Field"] = field(default_factory=dict)
    items: int = 0  # the level of a list's
    is_gathered: bool = False  # a list of repeated nodes, which is never null
    is_full: bool = False  # a struct that is never null, and so has no entries
    nil: "Field | None" = None  # with which a struct that has only text is that text
    declared: tuple[str, str, int] | None = None  # its address, its type, and the column of its places

    @property
    def width(self) -> int:
        return 1 + sum(child.width for child in self.children.values())


@dataclass(frozen=True, slots=True)
class Site:
    """Where a field lies."""

    address: str = ""
    level: int = ROWS
    depth: int = 0
    nesting: int = 0
    strings: tuple[int, ...] = ()  # the columns of the mixed content around it

    def within(self, name: str, strings: tuple[int, ...]) -> "Site":
        address = f"{self.address}.{name}" if self.depth else name
        return Site(address, self.level, self.depth + 1, self.nesting + 1, strings)

    def among(self, level: int, depth: int = 1, nesting: int = 1) -> "Site":
        return Site(self.address, level, self.depth + depth, self.nesting + nesting, self.strings)


class Planner:
    """`kind` is that of a text file, which gets values as they were written, or empty."""

    def __init__(self, outline: Outline, types: Mapping[str, str], kind: str, levels: int) -> None:
        self._outline, self._types, self._kind, self._levels = outline, types, kind, levels
        self._format, self._is_xml = outline.format, outline.format == "xml"
        self.program, self.addresses, self.deepest = Program(), set[str](), 0

    def _forms(self, member: int, kinds: int) -> Iterable[int]:
        if self._is_xml:
            return [nodes.ASSIGNED if self._outline.keys[member].sort == ATTRIBUTE else nodes.ELEMENT]
        containers = [nodes.BRACES] * bool(kinds & OBJECT) + [nodes.BRACKETS] * bool(kinds & ARRAY)
        return [nodes.NULL, *SCALARS * bool(kinds & ~(OBJECT | ARRAY)), *containers]

    def _on_nodes(self, path: Path, move: Move, among: Sequence[int] | None = None) -> None:
        for member, kinds in path.members.items():
            self.program.add(
                [member], (form for form in self._forms(member, kinds) if among is None or form in among), move
            )

    def _on_keys(self, path: Path, first: Move, level: int) -> Field:
        """Begin each of a map's entries with a move, and then give it its key."""
        key = Field("large_string", self.program.column(level, path.count, 16 * path.count))
        for member, kinds in path.members.items():
            sort, label = self._outline.rows[member][SORT], self._outline.written[member]
            forms = [nodes.KEY] if sort == ANY_KEY else self._forms(member, kinds)
            act = {ANY_KEY: fill.STRING, LATE_KEY: fill.OWN_NAME}.get(sort, fill.LABEL)
            self.program.add([member], forms, first)
            self.program.add([member], forms, Move(act, key.column, level, label=label))
        return key

    def _scalar(self, path: Path, site: Site, type: str, addresses: Sequence[str]) -> tuple[Field, int]:
        """Return a field, and the act that reads its text."""
        address = next((address for address in addresses if address in self._types), None)
        if address is not None or type == "null" or (self._kind and type in ("date", "timestamp", "utc")):
            type = "large_string" if address is not None or type == "null" else "moment"
        elif self._kind and type in READERS:
            type = "written"
        scalar = Field(type, self.program.column(site.level, path.count, path.own_size * (type not in READERS)))
        if address is not None:
            scalar.declared = address, self._types[address], self.program.column(site.level, path.count)
            self._on_nodes(path, Move(fill.PLACE, scalar.declared[2], site.level))
        return scalar, READERS.get(type, fill.STRING)

    def _pass_text_up(self, path: Path, strings: Sequence[int], is_deep: bool = False) -> None:
        for column in strings:
            self.program.add(path.members, TEXTS, Move(fill.MORE_TEXT, column))
        for child in path.children.values() if is_deep and strings else ():
            self._pass_text_up(child, strings, True)

    def _text(self, path: Path, site: Site, addresses: Sequence[str], is_whole: bool) -> Field:
        """Return the field of an attribute's value, or of an element's own text or its whole string."""
        type = type_for(path.text_kinds, "large_string") if path.text_kinds else "null"
        text, act = self._scalar(path, site, type, addresses)
        if is_whole or (text.type == "large_string" and not path.has_elements):
            self.program.add(path.members, [nodes.ELEMENT], Move(fill.NEW_TEXT, text.column, site.level))
            self.program.add(path.members, [nodes.CONTENT] * (not is_whole), Move(fill.MORE_TEXT, text.column))
            self.program.add(path.members, [nodes.ASSIGNED], Move(act, text.column, site.level))
        else:
            self.program.add(path.members, [nodes.CONTENT, nodes.ASSIGNED], Move(act, text.column, site.level))
        return text

    def _spelled(self, path: Path, site: Site, type: str) -> Field:
        """Keep values as their XML or JSON. A string goes without quote marks, unless it must be JSON."""
        is_bare = site.address in self._types or (self._kind in ("csv", "tsv") and site.nesting <= 1)
        is_plain = is_bare or self._is_xml or (type == "large_string" and not self._kind)
        spelled, _ = self._scalar(path, site, "large_string" if is_plain else "json", [site.address])
        self._pass_text_up(path, site.strings, is_deep=True)
        for member, kinds in path.members.items():
            label = self._inherited(member) if self._is_xml else ""
            for form in self._forms(member, kinds):
                act = fill.STRING if is_plain and form in SCALARS else fill.SPELL
                self.program.add(
                    [member], [form] * (form != nodes.NULL), Move(act, spelled.column, site.level, label=label)
                )
        return spelled

    def _inherited(self, member: int) -> str:
        scopes = self._outline.scopes
        above = scopes[self._outline.rows[member][PARENT]]
        inherited = (item for item in above.items() if item[0] not in self._outline.declared.get(member, ()))
        return "".join(f" xmlns{':' * bool(prefix)}{prefix}={uri}" for prefix, uri in inherited)

    def _names(self, path: Path) -> Iterator[tuple[str, Path]]:
        """An attribute has an `@` only if a child has its name. A name's second namespace keeps its prefix or URI."""
        elements, names = (
            {child.name for key, child in path.children.items() if key.sort != ATTRIBUTE},
            dict[Key, str](),
        )
        taken = set[str]()
        for key in sorted(path.children, key=lambda key: bool(key.uri)):
            child = path.children[key]
            mark = "@" * (key.sort == ATTRIBUTE and child.name in elements)
            spellings = (
                child.name,
                *(self._outline.written[member] for member in child.members),
                f"{{{key.uri}}}{key.name}",
            )
            names[key] = next(mark + name for name in spellings if mark + name not in taken)
            taken.add(names[key])
        return ((names[key], child) for key, child in path.children.items())

    def _member(self, path: Path, site: Site) -> Field:
        if path.most <= 1:
            return self._value(path, site)
        items = self.program.level(path.count)
        gathered = Field("list", self.program.column(site.level, path.count), items=items, is_gathered=True)
        self._on_nodes(path, Move(fill.GATHER, gathered.column, site.level, items=items))
        self._on_nodes(path, Move(fill.NOTHING, level=items, step=1))
        gathered.children[""] = self._value(path, site.among(items, depth=0))
        return gathered

    def _struct(self, path: Path, site: Site) -> Field:
        struct, strings = Field("struct", self.program.column(site.level, path.count)), site.strings
        struct.is_full = path.count == self.program.level_counts[site.level] and not path.has_null
        if site.depth and not struct.is_full:
            self._on_nodes(path, Move(fill.STRUCT, struct.column, site.level), (nodes.ELEMENT, nodes.BRACES))
        nil = next((each for each in map(path.children.get, NILS) if each and each.most == 1), None)
        if nil and not without_rules(nil.kinds) & ~(BOOLEAN | SMALL_INTEGER):
            struct.nil = Field("bool", self.program.column(site.level, nil.count))
            self._on_nodes(nil, Move(fill.TRUTH, struct.nil.column, site.level))
        named = [(name, child) for name, child in self._names(path) if not (struct.nil and child is nil)]
        is_declared = site.depth and site.address in self._types
        text = None
        if self._is_xml and (path.text_kinds or is_declared or (struct.nil and not named)):
            own, is_whole = site.within(TEXT, strings), bool(path.kinds & MIXED or (is_declared and path.has_elements))
            self.addresses.add(own.address)
            text = self._text(path, own, [own.address, *[site.address] * bool(site.depth)], is_whole)
            strings += (text.column,) * is_whole
        self._pass_text_up(path, strings)
        struct.children = {name: self._member(child, site.within(name, strings)) for name, child in named}
        struct.children |= {TEXT: text} if text else {}
        return struct

    def _container(self, path: Path, site: Site, type: str) -> Field:
        inner = path.children.get(STAR if type == "map" else ITEMS, Path())
        container = Field(type, self.program.column(site.level, path.count), items=self.program.level(inner.count))
        self._on_nodes(
            path, Move(fill.LIST, container.column, site.level, items=container.items), (nodes.BRACES, nodes.BRACKETS)
        )
        step = Move(fill.NOTHING, level=container.items, step=1)
        if type == "map":
            container.children["key"] = self._on_keys(inner, step, container.items)
        else:
            self._on_nodes(inner, step)
        container.children[""] = self._value(inner, site.among(container.items, nesting=len(container.children) + 1))
        return container

    def _value(self, path: Path, site: Site) -> Field:
        type, is_declared = path.type(self._format), site.address in self._types
        self.addresses.add(site.address)
        is_deep = site.depth > self._levels or site.nesting > NESTING or path.below or path.kinds & INCOMPLETE
        if type == "mixed" or (type in ("struct", "list", "map") and is_deep):
            return self._spelled(path, site, type)
        if type in ("struct", "list", "map"):
            self.deepest = max(self.deepest, site.depth)
        if self._is_xml:
            if type == "struct" and not (is_declared and all(key.sort != ATTRIBUTE for key in path.children)):
                return self._struct(path, site)
            text = self._text(path, site, [site.address], path.has_elements)
            self._pass_text_up(path, site.strings + (text.column,) * path.has_elements, is_deep=True)
            return text
        if type in ("list", "map"):
            return self._container(path, site, type)
        if type == "struct" and path.children and not is_declared:
            return self._struct(path, site)
        if type == "struct" or (type == "large_string" and self._kind and type_for(path.kinds, "") != type):
            return self._spelled(path, site, type)
        scalar, act = self._scalar(path, site, type, [site.address])
        self._on_nodes(path, Move(act, scalar.column, site.level), SCALARS)
        return scalar

    def _first_fields(self, record: Path, collection: Collection, numbers_documents: bool) -> dict[str, Field]:
        program, outline, start = self.program, self._outline, Move(fill.START_ROW, step=1)
        fields = {KEY: self._on_keys(record, start, ROWS)} if collection.are_members else {}
        if not collection.are_members:
            self._on_nodes(record, start)
        by_name: dict[Key, list[int]] = defaultdict(list)
        for member in record.members if self._is_xml else ():
            by_name[outline.keys[member]].append(member)
        if len(by_name) > 1:
            fields[NAME] = Field("large_string", program.column(ROWS, record.count, 8 * record.count))
            names = self._names(
                Path(
                    children={
                        key: Path(dict.fromkeys(each, 0), outline.spelling(each)) for key, each in by_name.items()
                    }
                )
            )
            for name, named in names:
                program.add(named.members, [nodes.ELEMENT], Move(fill.LABEL, fields[NAME].column, label=name))
        if numbers_documents:
            documents = [member for member in outline.keys if outline.rows[member][DEPTH] == 1]
            program.add(documents, range(nodes.CONTENT), Move(fill.COUNT_DOCUMENT))
            fields = {DOCUMENT: Field("int64", program.column(ROWS, record.count)), **fields}
            self._on_nodes(record, Move(fill.DOCUMENT, fields[DOCUMENT].column))
        return fields

    def table(self, record: Path, collection: Collection, numbers_documents: bool) -> Field:
        self.program.level(record.count)
        first = self._first_fields(record, collection, numbers_documents)
        is_struct = record.type(self._format) == "struct" and record.children
        if not (record.below or record.kinds & INCOMPLETE) and (is_struct or (self._is_xml and record.text_kinds)):
            table = self._struct(record, Site())
        else:
            has_value = NAME not in first or record.has_elements
            table = Field("struct", 0, {"value": self._value(record, Site("value", nesting=1))} if has_value else {})
        for name in first:  # the input's own keys keep their names
            while name in table.children:
                first[name := "#" + name] = first.pop(name[1:])
        table.children = first | table.children
        return table


def lay_out(
    outline: Outline, collection: Collection, types: Mapping[str, str], kind: str, numbers_documents: bool
) -> tuple[Field, Planner]:
    """Where there are too many paths, fewer levels get fields."""
    record = outline.record(collection.members, collection.without)
    levels = LEVELS
    while levels >= 0:
        planner = Planner(outline, types, kind, levels)
        if (table := planner.table(record, collection, numbers_documents)).width <= PATH_LIMIT + 1:
            return table, planner
        levels = planner.deepest - 1
    raise Error(f"these records have more than the limit of {PATH_LIMIT:,} different fields; name the columns to keep")
