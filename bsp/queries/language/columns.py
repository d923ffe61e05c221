"""The columns that both languages share: lists, structs, maps and places. And declared types."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace

from bsp.queries.language.form import HERE, Column, QueryError

CALL = re.compile(r"\s*(list|map|offset|position|file-name)\s*\((.*)\)\s*", re.DOTALL)
FIELD = re.compile(r"""\s*([^\s=<>!()\[\]'",]+)\s*=(?!=)(.*)""", re.DOTALL)
QUOTED = {"xml": r"""'[^']*'|"[^"]*\"""", "json": r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""}
NESTED = ("list", "map", "struct")


def _arguments(text: str, format: str) -> list[str] | None:
    """Split at the outermost commas. Return None if the text closes a bracket that it did not open."""
    arguments, depth = [""], 0
    for token in re.findall(f"{QUOTED[format]}|.", text, re.DOTALL):
        depth += (token in "([") - (token in ")]")
        if depth < 0:
            return None
        arguments[-1:] = [arguments[-1], ""] if token == "," and not depth else [arguments[-1] + token]
    return arguments if text.strip() else []


class ColumnReader:
    """`read_plain` reads a column in one language's own terms."""

    def __init__(self, format: str, read_plain: Callable[[str], Column]) -> None:
        self._format, self._read_plain = format, read_plain

    def _path(self, text: str, function: str) -> Column:
        if self._format == "json" and re.fullmatch(r"\s*(\.|\.\.(/\.\.)*)\s*", text):
            text = "@" + "^" * text.count("..")
        column = self._read_plain(text)
        if column.kind not in ("string", "node"):
            raise QueryError(f"{function}() takes a path, not {text.strip()!r}")
        return column

    def _item(self, arguments: list[str]) -> Column:
        if not arguments:
            return self._path(".", "list")
        fields = {}
        for argument in arguments:
            if not (found := FIELD.fullmatch(argument)) or found[1] in fields:
                raise QueryError(
                    f"after its path, list() takes name=column with different names; not {argument.strip()!r}"
                )
            fields[found[1]] = self.read(found[2])
        return Column("struct", fields=tuple(fields.items()))

    def _call(self, function: str, arguments: list[str]) -> Column:
        count = {"map": 3, "offset": 1, "list": max(len(arguments), 1)}.get(function, 0)
        if len(arguments) != count:
            wanted = {"map": "a path, a key and a value", "offset": "a path", "list": "a path"}.get(
                function, "no arguments"
            )
            raise QueryError(f"{function}() takes {wanted}")
        if not arguments:
            return Column(function)
        path = self._path(arguments[0], function)
        if function == "offset":
            steps = [step for steps in path.paths for step in steps]
            is_parent = [(step.axis, len(step.tests) > 1, step.predicates) for step in steps] == [("parent", True, ())]
            return Column("parent-offset") if is_parent else replace(path, kind="offset")
        if function == "list":
            fields = [("", self._item(arguments[1:]))]
        else:
            key, value = map(self.read, arguments[1:])
            if key.kind in NESTED:
                raise QueryError("a map's key cannot be a list or a map")
            fields = [("key", replace(key, type="large_string")), ("", value)]
        return replace(path, kind=function, fields=tuple(fields))

    def read(self, text: str) -> Column:
        call = CALL.fullmatch(text)
        arguments = _arguments(call[2], self._format) if call else None
        return self._read_plain(text) if not call or arguments is None else self._call(call[1], arguments)


def field_address(address: str, column: Column, field: str) -> str:
    """A list's item, and a map's value, have the address of their container."""
    return f"{address}.{field}" if field or column.kind == "struct" else address


def parts_of(address: str, column: Column) -> Iterator[tuple[str, Column]]:
    """Yield a column and all that it holds, each with its address."""
    yield address, column
    for name, field in column.fields:
        yield from parts_of(field_address(address, column, name), field)


def addresses_of(columns: Mapping[str, Column]) -> set[str]:
    return {address for name, column in columns.items() for address, _ in parts_of(name, column)}


def with_types(columns: Mapping[str, Column], types: Mapping[str, str], format: str) -> dict[str, Column]:
    """Declare types by address. A struct that gets one is read as its text."""
    from bsp.outputs.casts import EVERY, item_of

    every = {"string": "large_string"}.get(types.get(EVERY, ""), types.get(EVERY, ""))
    itself = Column("node" if format == "json" else "string", HERE)

    def declared(address: str, column: Column, type: str) -> Column:
        item = item_of(type)
        if type and type != "struct" and column.kind == "struct":
            column = itself
        if item and column.kind == "string":
            column = replace(column, kind="list", fields=(("", itself),))
        if column.kind not in NESTED:
            return replace(column, type=type or column.type or every * (column.kind == itself.kind))
        fields = []
        for name, field in column.fields:
            inner = field_address(address, column, name)
            own = types.get(inner, "") if inner != address else item if item and column.kind == "list" else type
            fields.append((name, declared(inner, field, own)))
        return replace(column, fields=tuple(fields))

    return {name: declared(name, column, types.get(name, "")) for name, column in columns.items()}


def without(columns: Mapping[str, Column], excluded: Container[str]) -> dict[str, Column]:
    """Leave out columns and structs' fields by address, and what then holds nothing."""

    def rest(address: str, column: Column) -> Column | None:
        fields = [(name, rest(field_address(address, column, name), field)) for name, field in column.fields]
        kept = tuple((name, field) for name, field in fields if field)
        is_void = not kept if column.kind == "struct" else len(kept) < len(fields)
        return None if address in excluded or is_void else replace(column, fields=kept)

    return {name: kept for name, column in columns.items() if (kept := rest(name, column))}
