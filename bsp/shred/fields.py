"""Lay out a table of a given type over some paths: its fields, and the moves that fill them.

What the type has no room for gets fields too, so that it can be reported or kept.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from bsp.errors import Error
from bsp.outputs.casts import EVERY, EXACTLY
from bsp.shred import fill, nodes, types
from bsp.shred.fill import ROWS
from bsp.shred.inference import Inference, names_of, nil_of
from bsp.shred.outline import ALONE, ITEMS, STAR, Key, Outline, Path
from bsp.shred.paths import ANY_KEY, ATTRIBUTE, BLANK, DEPTH, INCOMPLETE, LATE_KEY, MIXED, PARENT, SORT
from bsp.shred.program import Move, Program
from bsp.shred.types import EXCLUDED, JSON, OWN_TEXT, TEXT, Member, Retyping, Type, address_of
from bsp.text.kinds import ARRAY, CONTAINER, OBJECT, STRING, TYPES

READERS = {"bool": fill.TRUTH, "int64": fill.INTEGER, "float64": fill.FLOAT, "date": fill.DATE}
READERS |= {"timestamp": fill.TIME, "utc": fill.TIME}
SCALARS = nodes.TRUTH, nodes.WHOLE, nodes.DECIMAL, nodes.NUMBER, nodes.QUOTED
VALUES = *SCALARS, nodes.BRACES, nodes.BRACKETS
TEXTS = nodes.CONTENT, nodes.WORDS, nodes.SPACE
TOO_WIDE = "{!r} has too many different fields, or too deep ones, to be a {}; give it the type {} in the schema"


@dataclass(slots=True)
class Field:
    """Its type is `struct`, `list`, `map`, `json`, `file`, `document`, or a scalar's.

    A number in a text file is `written`. The type `spelled` is the JSON of its one child.
    """

    type: str
    column: int
    address: str = ""
    children: dict[str, "Field"] = field(default_factory=dict)
    items: int = 0  # the level of a list's
    is_gathered: bool = False  # a list of repeated nodes, which is never null
    is_full: bool = False  # a struct that is never null, and so has no entries
    is_bare: bool = False  # a list that stands for its one item, or a struct that stands for its text
    is_own_text: bool = False
    nil: "Field | None" = None
    # For what does not fit:
    wanted: str = ""  # the type that was given. A scalar's text is converted to it
    strays: dict[str, "Field"] = field(default_factory=dict)  # the members that a struct's type lacks
    step: str = ""  # to one of those
    others: "Field | None" = None  # the JSON values of another form
    places: int | None = None  # a column
    quoted: int | None = None  # a column with an entry for each JSON string

    @property
    def may_misfit(self) -> bool:
        is_narrow = self.wanted or self.strays or self.others or (self.is_bare and self.is_gathered)
        return bool(is_narrow) or any(child.may_misfit for child in self.children.values())


@dataclass(frozen=True, slots=True)
class Site:
    """Where a field lies."""

    address: str | None = None
    level: int = ROWS
    nesting: int = 0
    strings: tuple[int, ...] = ()  # the columns of the mixed content around it

    def within(self, name: str, strings: tuple[int, ...]) -> "Site":
        return Site(address_of(name, self.address), self.level, self.nesting + 1, strings)

    def among(self, level: int) -> "Site":
        return Site(self.address, level, self.nesting + 1, self.strings)


class Planner:
    """`kind` is that of a text file, which gets values as they were written, or empty."""

    def __init__(self, outline: Outline, kind: str, excluded: Collection[str], has_places: bool) -> None:
        self._outline, self._kind, self._excluded, self._has_places = outline, kind, excluded, has_places
        self._is_xml, self.program, self.left_out = outline.format == "xml", Program(), set[str]()

    def _leaves_out(self, site: Site) -> bool:
        if is_excluded := site.address in self._excluded:
            self.left_out.add(str(site.address))
        return is_excluded

    def _forms(self, member: int, kinds: int) -> Iterable[int]:
        if self._is_xml:
            return [nodes.ASSIGNED if self._outline.keys[member].sort == ATTRIBUTE else nodes.ELEMENT]
        containers = [nodes.BRACES] * bool(kinds & OBJECT) + [nodes.BRACKETS] * bool(kinds & ARRAY)
        return [*[nodes.NULL] * (not kinds & ALONE), *SCALARS * bool(kinds & ~(CONTAINER | ALONE)), *containers]

    def _on_nodes(self, path: Path, move: Move, among: Sequence[int] | None = None) -> None:
        for member, kinds in path.members.items():
            self.program.add(
                [member], (form for form in self._forms(member, kinds) if among is None or form in among), move
            )

    def _new(self, type: str, path: Path, site: Site, size: int = 0) -> Field:
        return Field(type, self.program.column(site.level, path.count, size), site.address or "")

    def _placed(self, field: Field, path: Path, site: Site) -> Field:
        if self._has_places and field.places is None:
            field.places = self.program.column(site.level, path.count)
            self._on_nodes(path, Move(fill.PLACE, field.places, site.level))
        return field

    def _on_keys(self, path: Path, level: int, first: Move | None = None) -> Field:
        """Give each of a map's entries its key, after a move that begins it."""
        key = Field("large_string", self.program.column(level, path.count, 16 * path.count))
        for member, kinds in path.members.items():
            sort, label = self._outline.rows[member][SORT], self._outline.written[member]
            forms = [nodes.KEY] if sort == ANY_KEY else self._forms(member, kinds)
            act = {ANY_KEY: fill.STRING, LATE_KEY: fill.OWN_NAME}.get(sort, fill.LABEL)
            for move in filter(None, (first, Move(act, key.column, level, label=label))):
                self.program.add([member], forms, move)
        return key

    def _scalar(self, path: Path, type: Type, site: Site) -> tuple[Field, int]:
        """Return a field, and the act that reads its text. Values that surely fit are read in place."""
        kinds = path.text_kinds | STRING * bool(path.kinds & BLANK) if self._is_xml else path.kinds & ~CONTAINER
        name = "utc" if type.name == "timestamp(utc)" else type.name
        if type.converts or not (name == "large_string" or (name in READERS and not kinds & ~TYPES[name])):
            scalar = self._placed(self._new("large_string", path, site, path.own_size), path, site)
            scalar.wanted = EXACTLY * (not type.converts) + type.name
            if not self._is_xml:
                scalar.quoted = self.program.column(site.level, path.count)
                self._on_nodes(path, Move(fill.STRUCT, scalar.quoted, site.level), [nodes.QUOTED])
            return scalar, fill.STRING
        if self._kind and name in READERS:
            name = "moment" if name in ("date", "timestamp", "utc") else "written"
        return self._new(name, path, site, path.own_size * (name not in READERS)), READERS.get(name, fill.STRING)

    def _pass_text_up(self, path: Path, strings: Sequence[int], is_deep: bool = False) -> None:
        for column in strings:
            self.program.add(path.members, TEXTS, Move(fill.MORE_TEXT, column))
        for child in path.children.values() if is_deep and strings else ():
            self._pass_text_up(child, strings, True)

    def _text(self, path: Path, type: Type, site: Site, is_whole: bool, has_elements: bool) -> Field:
        """Return the field of an attribute's value, or of an element's own text or its whole string."""
        text, act = self._scalar(path, type, site)
        if is_whole or (text.type == "large_string" and not has_elements):
            self.program.add(path.members, [nodes.ELEMENT], Move(fill.NEW_TEXT, text.column, site.level))
            self.program.add(path.members, [nodes.CONTENT] * (not is_whole), Move(fill.MORE_TEXT, text.column))
            self.program.add(path.members, [nodes.ASSIGNED], Move(act, text.column, site.level))
        else:
            self.program.add(path.members, [nodes.CONTENT, nodes.ASSIGNED], Move(act, text.column, site.level))
        return text

    def _spell(self, spelled: Field, path: Path, site: Site, forms: Sequence[int]) -> Field:
        """Keep values as their XML or JSON. A string goes without quote marks, unless the field is JSON."""
        self._pass_text_up(path, site.strings, is_deep=True)
        for member, kinds in path.members.items():
            label = self._inherited(member) if self._is_xml else ""
            for form in self._forms(member, kinds):
                is_plain = form == nodes.ASSIGNED or (spelled.type != "json" and form in SCALARS)
                move = Move(fill.STRING if is_plain else fill.SPELL, spelled.column, site.level, label=label)
                self.program.add([member], [form] * (self._is_xml or form in forms), move)
        return spelled

    def _inherited(self, member: int) -> str:
        scopes = self._outline.scopes
        above = scopes[self._outline.rows[member][PARENT]]
        inherited = (item for item in above.items() if item[0] not in self._outline.declared.get(member, ()))
        return "".join(f" xmlns{':' * bool(prefix)}{prefix}={uri}" for prefix, uri in inherited)

    def _gathered(self, path: Path, site: Site) -> tuple[Field, Site]:
        gathered = replace(self._new("list", path, site), items=self.program.level(path.count), is_gathered=True)
        self._on_nodes(path, Move(fill.GATHER, gathered.column, site.level, items=gathered.items))
        self._on_nodes(path, Move(fill.NOTHING, level=gathered.items, step=1))
        return gathered, site.among(gathered.items)

    def _as_strings(self, path: Path, is_member: bool) -> Type:
        """Return a type for some XML that keeps all its text as it is."""
        inference = Inference(self._outline, {}, False)
        found = (inference.member if is_member else inference.value)(path, "", 1, 1)
        return Retyping({EVERY: "string"}, (), True).applied(found, "")

    def _member(self, path: Path, type: Type, site: Site) -> Field:
        if self._is_xml and type == JSON:
            return Field("spelled", 0, children={"": self._member(path, self._as_strings(path, True), site)})
        if path.most <= 1 and not type.repeats:
            return self._value(path, type, site)
        gathered, inner = self._gathered(path, site)
        gathered.is_bare = not type.repeats
        item = gathered.children[""] = self._value(path, type.item if type.repeats and type.item else type, inner)
        if gathered.is_bare:
            self._placed(item, path, inner)
        return gathered

    def _stray(self, path: Path, site: Site) -> Field:
        gathered, inner = self._gathered(path, site) if path.most > 1 else (None, site)
        if self._is_xml:
            stray = self._value(path, self._as_strings(path, False), inner)
        else:
            stray = self._spell(self._new("json", path, inner, path.size), path, inner, (nodes.NULL, *VALUES))
        self._placed(stray, path, inner)
        return replace(gathered, children={"": stray}) if gathered else stray

    def _stray_text(self, path: Path, site: Site) -> Field:
        text = self._placed(self._new("words", path, site, path.own_size), path, site)
        self.program.add(path.members, [nodes.ELEMENT], Move(fill.NEW_TEXT, text.column, site.level))
        self.program.add(path.members, [nodes.CONTENT, nodes.WORDS], Move(fill.MORE_TEXT, text.column))
        return text

    def _with_others(self, field: Field, path: Path, site: Site, name: str, wanted: int) -> Field:
        """`wanted` has the kinds of JSON value that a field takes."""
        if not self._is_xml and (kinds := path.kinds & ~wanted):
            forms = [nodes.BRACES] * bool(kinds & OBJECT) + [nodes.BRACKETS] * bool(kinds & ARRAY)
            others = replace(self._new("json", path, site), wanted=name)
            forms += SCALARS * bool(kinds & ~CONTAINER)
            field.others = self._spell(self._placed(others, path, site), path, site, forms)
        return field

    def _opened(self, path: Path, site: Site, name: str) -> Path:
        """Return a path with the children that a struct or a map needs."""
        if not self._is_xml and name != "list":
            path = self._outline.regrouped(path, is_map=name == "map")
        if path.below or path.kinds & INCOMPLETE or (name == "struct" and STAR in path.children):
            raise Error(TOO_WIDE.format(site.address or "a record", name, self._outline.format))
        return path

    def _struct(self, path: Path, members: Sequence[Member], site: Site, takes_all: bool = False) -> Field:
        """With `takes_all`, its text stands for all the elements within it."""
        path = path if takes_all else self._opened(path, site, "struct")
        struct, strings, keys = self._new("struct", path, site), site.strings, {member.key for member in members}
        self._with_others(struct, path, site, "struct", OBJECT)
        struct.is_full = path.count == self.program.level_counts[site.level] and not (path.has_null or struct.others)
        if site.address is not None and not struct.is_full:
            self._on_nodes(path, Move(fill.STRUCT, struct.column, site.level), (nodes.ELEMENT, nodes.BRACES))
        if (nil := nil_of(path)) and nil not in keys:
            struct.nil = self._new("bool", path.children[nil], site)
            self._on_nodes(path.children[nil], Move(fill.TRUTH, struct.nil.column, site.level))
            keys.add(nil)
        has_elements = path.has_elements or any(key.sort not in (ATTRIBUTE, types.OWN) for key in keys)
        own = {}
        for name, _, type in (member for member in members if member.key == OWN_TEXT and member.type != EXCLUDED):
            is_whole = bool(path.kinds & MIXED or (type.converts and path.has_elements))
            at = site.within(name, strings) if len(members) > 1 or site.address is None else site
            own[name] = replace(self._text(path, type, at, is_whole, has_elements), is_own_text=True)
            strings += (own[name].column,) * is_whole
        self._pass_text_up(path, strings)
        for name, key, type in members:
            child = path.children.get(key) or Path()
            if type == EXCLUDED:
                self._pass_text_up(child, strings, is_deep=True)
            else:
                struct.children[name] = own.get(name) or self._member(child, type, site.within(name, strings))
        self._add_strays(struct, path, keys, replace(site, strings=strings), takes_all)
        return struct

    def _add_strays(self, struct: Field, path: Path, keys: set[Key], site: Site, takes_all: bool) -> None:
        for name, key in names_of(self._outline, path) if path.children.keys() - keys - {ITEMS} else ():
            if key in keys or key == ITEMS:
                continue
            child, at = path.children[key], site.within(name, site.strings)
            if self._leaves_out(at) or (takes_all and key.sort != ATTRIBUTE):
                self._pass_text_up(child, site.strings, is_deep=True)
                continue
            while name in struct.children or name in struct.strays:
                name += "_"
            struct.strays[name] = replace(self._stray(child, at), step=types.spelled_key(key, self._is_xml))
        at = site.within(TEXT, site.strings)
        if self._is_xml and path.text_kinds and OWN_TEXT not in keys and not self._leaves_out(at):
            struct.strays[TEXT] = replace(self._stray_text(path, at), step=OWN_TEXT.name)

    def _container(self, path: Path, type: Type, site: Site) -> Field:
        path, is_map = self._opened(path, site, type.name), type.name == "map"
        inner = path.children.get(STAR, Path()) if is_map else self._outline.items_of(path)
        container = replace(self._new(type.name, path, site), items=self.program.level(inner.count))
        begin = Move(fill.LIST, container.column, site.level, items=container.items)
        self._on_nodes(path, begin, [nodes.BRACES] if is_map else VALUES)
        step = Move(fill.NOTHING, level=container.items, step=1)
        if is_map:
            container.children["key"] = self._on_keys(inner, container.items, step)
            self._with_others(container, path, site, "map", OBJECT)
        else:
            self._on_nodes(inner, step)
        container.children[""] = self._value(inner, type.item or JSON, site.among(container.items))
        return container

    def _value(self, path: Path, type: Type, site: Site) -> Field:
        if type.name == "struct":
            return self._struct(path, type.members, site)
        if type.name == self._outline.format:
            is_plain = self._is_xml or (self._kind in ("csv", "tsv") and site.nesting <= 1)
            spelled = self._new("large_string" if is_plain else "json", path, site, path.own_size)
            return self._spell(spelled, path, site, VALUES)
        if self._is_xml:
            if type == JSON:
                return Field("spelled", 0, children={"": self._value(path, self._as_strings(path, False), site)})
            if type.item:  # a record that is to be a list
                return self._member(path, type, site)
            if path.children or path.has_elements:
                return replace(self._struct(path, [Member(TEXT, OWN_TEXT, type)], site, type.converts), is_bare=True)
            self._pass_text_up(path, site.strings)
            return self._text(path, type, site, False, False)
        if type.item:
            return self._container(path, type, site)
        scalar, act = self._scalar(path, type, site)
        if type.converts:
            return self._spell(scalar, path, site, VALUES)
        self._on_nodes(path, Move(act, scalar.column, site.level), SCALARS)
        return self._with_others(scalar, path, site, type.name, ~CONTAINER)

    def _names(self, record: Path) -> Field:
        outline, field = self._outline, Field("large_string", self.program.column(ROWS, record.count, 8 * record.count))
        by_key: dict[Key, list[int]] = defaultdict(list)
        for member in record.members:
            by_key[outline.keys[member]].append(member)
        named = Path(
            children={key: Path(dict.fromkeys(each, 0), outline.spelling(each)) for key, each in by_key.items()}
        )
        for name, key in names_of(outline, named):
            self.program.add(by_key[key], [nodes.ELEMENT], Move(fill.LABEL, field.column, label=name))
        return field

    def _start_rows(self, record: Path, table: Type) -> dict[str, Field]:
        """Return the fields that say where a record lies."""
        program, outline, fields = self.program, self._outline, {}
        for member, kinds in record.members.items():
            forms = [nodes.KEY] if outline.rows[member][SORT] == ANY_KEY else self._forms(member, kinds)
            program.add([member], forms, Move(fill.START_ROW, step=1))
        if {types.OWN_DOCUMENT, types.OWN_FILE} & {member.key for member in table.kept}:
            documents = [member for member in outline.keys if outline.rows[member][DEPTH] == 1]
            program.add(documents, range(nodes.CONTENT), Move(fill.COUNT_DOCUMENT))
        for name, key, _ in table.kept:
            if key == types.OWN_NAME:
                fields[name] = self._names(record) if self._is_xml else self._on_keys(record, ROWS)
            elif key in (types.OWN_DOCUMENT, types.OWN_FILE):
                fields[name] = self._new("file" if key == types.OWN_FILE else "document", record, Site())
                self._on_nodes(record, Move(fill.DOCUMENT, fields[name].column))
        return fields

    def table(self, record: Path, table: Type) -> Field:
        self.program.level(record.count)
        fields = self._start_rows(record, table)
        members = [each for each in table.members if each.key.sort >= 0 or each.key == OWN_TEXT]
        if whole := next((member for member in table.members if member.key == types.ITSELF), None):
            struct = Field("struct", 0)
            if whole.type != EXCLUDED:
                fields[whole.name] = self._value(record, whole.type, Site(whole.name, nesting=1))
        else:
            struct = self._struct(record, members, Site())
        fields |= struct.children
        struct.children = {member.name: fields[member.name] for member in table.kept if member.name in fields}
        return struct
