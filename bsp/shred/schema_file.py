"""The schema file: JSON that a person can edit. docs/loads.md describes it, and every version must stay readable."""

import json
import json.scanner
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from bsp.base.files import whole_file
from bsp.errors import UsageError
from bsp.outputs.casts import fault_in
from bsp.shred import types
from bsp.shred.inference import NESTING
from bsp.shred.listing import PATH_LIMIT
from bsp.shred.outline import ITEMS, STAR, Key
from bsp.shred.paths import ATTRIBUTE, NAMED
from bsp.shred.records import ENVELOPE
from bsp.shred.types import COMPUTED, EXCLUDED, OWN, Member, Type, address_of, spelled_key

VERSION = 1
LARGEST = 1 << 26
OWN_KEYS = types.OWN_TEXT, types.ITSELF, types.OWN_NAME, types.OWN_DOCUMENT, types.OWN_FILE
XML_STEP = r"(\{[^{}]*\})?([^/{}@\s()\[\]*]+)"
JSON_STEP = r"""\.([^\W\d]\w*)|\[("(?:[^"\\]|\\.)*")\]"""
WRAPPED = re.compile(r"(list|map|repeated)<\s*(.+?)\s*>", re.DOTALL)
SHOWN = {"large_string": "string", "utc": "timestamp(utc)"}


class SavedTable(NamedTuple):
    """Its rows are the nodes at the end of some steps, or a query's; or else it is the envelope."""

    type: Type
    steps: tuple[Key, ...] = ()
    query: str | None = None


class Schema(NamedTuple):
    format: str
    tables: Mapping[str, SavedTable]  # the main one is first
    namespaces: Mapping[str, str] = {}

    @property
    def has_queries(self) -> bool:
        return any(table.query is not None for table in self.tables.values())


def _column_lines(members: Sequence[Member], is_xml: bool, indent: str) -> Iterator[str]:
    for index, (name, key, type) in enumerate(members):
        wrappers = list[str]()
        while type.item:
            wrappers, type = [*wrappers, "repeated" if type.repeats and not is_xml else type.name], type.item
        entry: dict[str, Any] = {"name": name}
        if key != Key(COMPUTED):  # which is a part of a computed column
            entry |= {"expression": key.name} if key.sort == COMPUTED else {"path": spelled_key(key, is_xml)}
        scalar = type.name if type.converts else SHOWN.get(type.name, type.name)
        entry["type"] = "".join(f"{each}<" for each in wrappers) + scalar + ">" * len(wrappers)
        line = indent + json.dumps(entry | ({"convert": True} if type.converts else {}), ensure_ascii=False)
        if type.members:
            yield line[:-1] + ', "fields": ['
            yield from _column_lines(type.members, is_xml, indent + "  ")
            line = indent + "]}"
        yield line + "," * (index + 1 < len(members))


def spelled_steps(steps: Sequence[Key], is_xml: bool) -> str:
    if is_xml:
        return "".join("/" + ("*" if step == STAR else spelled_key(step, True)) for step in steps)
    return "$" + "".join({STAR: ".*", ITEMS: "[*]"}.get(step) or spelled_key(step, False)[1:] for step in steps[1:])


def write_schema(schema: Schema, path: str) -> None:
    is_xml, tables = schema.format == "xml", []
    for name, (type, steps, query) in schema.tables.items():
        rows = {"path": spelled_steps(steps, is_xml)} if steps else {"query": query} if query is not None else {}
        head = "    " + json.dumps({"name": name, **rows}, ensure_ascii=False)[:-1] + ', "columns": ['
        tables.append("\n".join([head, *_column_lines(type.members, is_xml, " " * 6), "    ]}"]))
    top = {"version": VERSION, "format": schema.format} | (
        {"namespaces": schema.namespaces} if schema.namespaces else {}
    )
    lines = ["{", *(f'  "{key}": {json.dumps(value)},' for key, value in top.items()), '  "tables": [']
    with whole_file(path, is_output=True) as file:
        file.write("\n".join([*lines, ",\n".join(tables), "  ]", "}", ""]).encode(errors="backslashreplace"))


class _Entry(dict[str, Any]):
    """An object that knows where it starts."""

    start = 0


def _parsed(text: str) -> Any:
    def parse_object(at: tuple[str, int], strict: bool, scan: Callable[..., Any], *_: Any) -> tuple[_Entry, int]:
        pairs, end = json.decoder.JSONObject(at, strict, scan, None, list)  # type: ignore[attr-defined]
        (entry := _Entry(pairs)).start = at[1]
        if len(entry) < len(pairs):
            raise json.JSONDecodeError("This object has a key twice", text, at[1] - 1)
        return entry, end

    decoder: Any = json.JSONDecoder()
    decoder.parse_object = parse_object
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.decode(text)


class _Reading:
    def __init__(self, path: str, text: str) -> None:
        self._path, self._text, self._is_xml = path, text, False
        self._entry, self._what = _Entry(), "the schema"

    def _fail(self, cause: str) -> NoReturn:
        raise UsageError(
            f"{self._path}: line {self._text.count(chr(10), 0, self._entry.start) + 1}, {self._what}: {cause}"
        )

    def _enter(self, entry: Any, what: str, needed: Mapping[str, type], optional: Mapping[str, type]) -> None:
        if not isinstance(entry, _Entry):
            self._fail(f"{what} must be an object in braces, not {json.dumps(entry)[:40]}")
        self._entry, forms = entry, {**needed, **optional}
        self._what = f"{what} {entry['name']!r}" if isinstance(entry.get("name"), str) else what
        for key, value in entry.items():
            if key not in forms:
                self._fail(f"unknown key {key!r}; the keys are {', '.join(forms)}")
            if type(value) is not forms[key]:
                words = {
                    str: "text in quotes",
                    list: "a list",
                    bool: "true or false",
                    int: "a whole number",
                }
                self._fail(f"{key!r} must be {words.get(forms[key], 'an object')}")
        for key in needed.keys() - entry.keys():
            self._fail(f"{key!r} is missing")

    def _step(self, found: Sequence[str]) -> Key:
        if self._is_xml:
            return Key(NAMED, found[1], (found[0] or "")[1:-1])
        try:
            return Key(NAMED, found[0] or json.loads(found[1]))
        except ValueError:
            self._fail(f"{found[1]} is no JSON string")

    def _steps(self, path: str) -> tuple[Key, ...]:
        root, step = ("", rf"/(?:{XML_STEP}|(\*))") if self._is_xml else (r"\$", rf"{JSON_STEP}|(\.\*|\[\*\])")
        if not (path and re.fullmatch(f"{root}(?:{step})*", path)):
            example = "/shop/item, /shop/* or /{uri}shop/{uri}item" if self._is_xml else '$, $.items[*] or $["a b"].*'
            self._fail(f"{path!r} is no path such as {example}")
        steps = (
            ITEMS if each[2] == "[*]" else STAR if each[2] else self._step(each) for each in re.findall(step, path)
        )
        return (*[ITEMS] * (not self._is_xml), *steps)

    def _key(self, entry: _Entry, is_column: bool) -> Key:
        if "expression" in entry:
            if "path" in entry or not (is_column and entry["name"]):
                self._fail("only a column of a table has an expression, and then a name and no path")
            return Key(COMPUTED, entry["expression"])
        if "path" not in entry and not self._is_xml:
            return Key(NAMED, entry["name"])
        path = entry.get("path", entry["name"])
        own = next((key for key in OWN_KEYS if spelled_key(key, self._is_xml) == path), None)
        if own and (self._is_xml if own == types.OWN_TEXT else is_column):
            return own
        if not (found := re.fullmatch(f"@?{XML_STEP}" if self._is_xml else f"@(?:{JSON_STEP})", path)):
            example = "title, @id, {uri}title or text()" if self._is_xml else '@.title or @["a b"]'
            self._fail(f"{path!r} is no path of one step, such as {example}")
        key = self._step(found.groups())
        return key._replace(sort=ATTRIBUTE) if self._is_xml and path.startswith("@") else key

    def _wrappers(self, name: str, key: Key) -> tuple[list[str], str]:
        wrappers = []
        while found := WRAPPED.fullmatch(name):
            wrappers.append(found[1])
            name = found[2]
        is_text = key.sort == ATTRIBUTE or key == types.OWN_TEXT
        if is_text and (wrappers or name in ("struct", "xml", "json" * (key.sort == OWN))):
            self._fail("text holds one value, so its type can be no list, map, struct or document")
        if self._is_xml and key.sort != COMPUTED and wrappers not in ([], ["list"]):
            self._fail("XML has no maps, and no lists of lists")
        if "repeated" in wrappers[key.sort == NAMED :]:
            self._fail("only a member of an object can be repeated")
        is_special = name in ("struct", "json", "xml" if self._is_xml else "json") or (
            name == "excluded" and not wrappers
        )
        if not is_special and (fault := fault_in(name)):
            self._fail(f"unknown type {name!r}; {fault}")
        return wrappers, name

    def _member(self, entry: Any, within: str | None, nesting: int, is_computed: bool) -> Member:
        optional = {"path": str, "expression": str, "convert": bool, "fields": list}
        self._enter(entry, "the column" if within is None else "the field", {"name": str, "type": str}, optional)
        key = Key(COMPUTED) if is_computed else self._key(entry, within is None)
        (wrappers, name), converts = self._wrappers(entry["type"].strip(), key), entry.get("convert", False)
        if (nesting := nesting + len(wrappers) + 1) > NESTING + 3:
            self._fail(f"types may be nested {NESTING} deep")
        if name != "excluded" and (name == "struct") != bool(entry.get("fields")):
            self._fail("a struct must have fields, and no other type can")
        type = Type({"string": "large_string"}.get(name, name)) if not converts else Type(name, converts=True)
        wanted = types.INTEGER if key == types.OWN_DOCUMENT else types.STRING
        if key in OWN_KEYS[2:] and (wrappers or type not in (wanted, EXCLUDED)):
            self._fail(f"its type can only be {SHOWN.get(wanted.name, wanted.name)}, or excluded")
        if name == "struct":
            address = address_of(entry["name"], within)
            type = Type(name, self._members(entry["fields"], address, nesting, key.sort == COMPUTED))
        for wrapper in reversed(wrappers):
            repeats = wrapper == "repeated" or (self._is_xml and key.sort != COMPUTED)
            type = Type("map" if wrapper == "map" else "list", item=type, repeats=repeats)
        return Member(entry["name"], key, EXCLUDED if name == "excluded" else type)

    def _members(
        self, entries: Sequence[Any], within: str | None, nesting: int, are_computed: bool
    ) -> tuple[Member, ...]:
        owner, members, names, keys = (self._entry, self._what), list[Member](), set[str](), set[Key]()
        for entry in entries:
            member = self._member(entry, within, nesting, are_computed)
            if (member.name in names and member.type != EXCLUDED) or (
                member.key in keys and member.key.sort != COMPUTED
            ):
                self._entry, self._what = entry, repr(address_of(member.name, within))
                self._fail("an earlier column has this name or this path")
            members.append(member)
            names.update([member.name] * (member.type != EXCLUDED))
            keys.add(member.key)
        self._entry, self._what = owner
        if all(member.type == EXCLUDED for member in members):
            self._fail("it needs a column that is not excluded")
        if types.ITSELF in keys and any(key.sort >= 0 or key == types.OWN_TEXT for key in keys):
            self._fail("one column holds the whole record, so no other can hold a field of it")
        return tuple(members)

    def _table(self, entry: Any, is_first: bool) -> SavedTable:
        self._enter(entry, "the table", {"name": str, "columns": list}, {"path": str, "query": str})
        if not entry["name"] or re.search(r"[/\\\0]|^\.", entry["name"]):
            self._fail("its name must do for a file, so it cannot be empty, start with a dot or hold a slash")
        if ("path" in entry) + ("query" in entry) != (is_first or entry["name"] != ENVELOPE or "query" in entry):
            self._fail(f"it needs either a path or a query, unless it is the {ENVELOPE}, which follows the others")
        steps = self._steps(entry["path"]) if "path" in entry else ()
        type = Type("struct", self._members(entry["columns"], None, 0, False))
        if type.width > PATH_LIMIT + 1:
            self._fail(f"it has more than the limit of {PATH_LIMIT:,} fields")
        if "query" not in entry and any(member.key.sort == COMPUTED for member in type.members):
            self._fail("a column with an expression needs a table with a query")
        return SavedTable(type, steps, entry.get("query"))

    def schema(self, top: Any) -> Schema:
        if isinstance(top, _Entry) and type(version := top.get("version")) is int and version != VERSION:
            self._fail(f"this release reads version {VERSION}, and not {version}; upgrade Hillfold")
        self._enter(top, "the schema", {"version": int, "format": str, "tables": list}, {"namespaces": _Entry})
        if top["format"] not in ("xml", "json") or not top["tables"]:
            self._fail('its format must be "xml" or "json", and it needs a table')
        if not all(isinstance(uri, str) for uri in top.get("namespaces", {}).values()):
            self._fail("each namespace must be text in quotes")
        self._is_xml, tables = top["format"] == "xml", dict[str, SavedTable]()
        for entry in top["tables"]:
            table = self._table(entry, not tables)
            if entry["name"].lower() in map(str.lower, tables):
                self._fail("an earlier table has this name")
            if any((other.query is None) != (table.query is None) for other in tables.values()):
                self._fail("either every table has a query, or none has")
            if table.steps and any(_overlap(table.steps, other.steps) for other in tables.values() if other.steps):
                self._fail("its rows lie in those of an earlier table, or hold them; give the tables queries")
            tables[entry["name"]] = table
        return Schema(top["format"], tables, dict(top.get("namespaces", {})))


def _overlap(steps: Sequence[Key], others: Sequence[Key]) -> bool:
    return all(a == b or (STAR in (a, b) and ITEMS not in (a, b)) for a, b in zip(steps, others, strict=False))


def read_schema(path: str) -> Schema:
    try:
        with open(path, "rb") as file:
            data = file.read(LARGEST + 1)
        if len(data) > LARGEST:
            raise UsageError(f"{path}: a schema may have {LARGEST >> 20} MB")
        text = data.decode(json.detect_encoding(data))
        return _Reading(path, text).schema(_parsed(text))
    except OSError as error:
        raise UsageError(f"cannot read the schema {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg}; a schema is JSON, with no comments and no comma before a closing bracket"
        place = f"line {error.lineno}, column {error.colno}: {cause}" if error.doc.strip() else "the schema is empty"
        raise UsageError(f"{path}: {place}") from None
    except UnicodeError:
        raise UsageError(f"{path}: a schema must be saved as UTF-8") from None
    except RecursionError:
        raise UsageError(f"{path}: types may be nested {NESTING} deep") from None
