"""A query's side of a load: its tables follow a saved schema, and its columns are described for one."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from bsp.errors import UsageError
from bsp.formats.registry import QUERIED
from bsp.outputs.casts import EXACTLY, item_of
from bsp.queries.column_types import ColumnTypes, Kinds
from bsp.queries.language.columns import addresses_of, field_address
from bsp.queries.language.form import COPY, Column
from bsp.queries.question import Question
from bsp.queries.selection import Selection
from bsp.shred import types
from bsp.shred.outline import Key
from bsp.shred.schema_file import SavedTable, Schema
from bsp.shred.types import COMPUTED, EXCLUDED, Member, Type, address_of

Q = TypeVar("Q", bound=Question)


def _computed(table: SavedTable, format: str) -> SavedTable:
    """A query finds a record's key and file as columns of its own. It gives one table, so no document is joined."""
    calls = {types.OWN_FILE: "file-name()"} | ({types.OWN_NAME: "name(@)"} if format == "json" else {})
    members = (
        member._replace(key=Key(COMPUTED, calls[member.key])) if member.key in calls else member
        for member in table.type.members
        if member.key != types.OWN_DOCUMENT
    )
    return table._replace(type=Type("struct", tuple(members)))


def _declared(address: str, type: Type) -> Iterator[tuple[str, str]]:
    """Spell a computed column's type as `--type` would."""
    opens = 0
    while type.item:
        opens, type = opens + (type.name == "list"), type.item
    for member in type.members:
        yield from _declared(address_of(member.name, address), member.type)
    if not type.members:
        yield address, "list<" * opens + EXACTLY * (not type.converts) + type.name + ">" * opens


def _pinned(given: Selection, table: SavedTable) -> Selection:
    computed = {member.name: member for member in table.type.members if member.key.sort == COMPUTED}
    for name in given.columns.keys() - computed.keys():
        raise UsageError(f"the schema has no computed column {name!r}; add it there, or save the schema again")
    declared = dict(item for name, member in computed.items() for item in _declared(name, member.type))
    excluded = [address for address, name in declared.items() if name.endswith(EXCLUDED.name)]
    return Selection(
        given.expression or table.query,
        {name: given.columns.get(name, member.key.name) for name, member in computed.items()},
        len(computed) < len(table.type.members),
        {**{address: name for address, name in declared.items() if address not in excluded}, **given.types},
        given.where,
        (*given.excluded, *excluded),
    )


def pinned(question: Q, schema: Schema) -> Q:
    """Give a question the tables and the columns of a schema, whose own tables are then named as the question's are."""
    language = next(language for language, format in QUERIED.items() if format == schema.format)
    if question.language not in ("", language):
        raise UsageError(f"the schema is for {schema.format}, and {question.language} queries are not")
    saved, given = {name: _computed(table, schema.format) for name, table in schema.tables.items()}, question.selections
    if schema.has_queries and len(saved) > 1 and not question.tables and question.expression is None:
        if question.where is not None:
            raise UsageError("the schema has several tables, so put --where after the --table that it is for")
        given = dict.fromkeys(saved, given[""])
    for name in given.keys() - {"", *saved}:
        raise UsageError(f"the schema has no table {name!r}; its tables are {', '.join(map(repr, saved))}")
    main = next(iter(saved))
    tables = {name: _pinned(each, saved[name or main]) for name, each in given.items()}
    if question.load.rest and not any(each.all_columns for each in tables.values()):
        raise UsageError("--rest is for tables of every field, and this schema names its columns")
    load = replace(question.load, schema=schema._replace(tables=saved))
    common: dict[str, Any] = {
        "language": language,
        "load": load,
        "namespaces": {**schema.namespaces, **question.namespaces},
    }
    if "" not in tables:
        return replace(question, tables=tables, **common)
    one = tables[""]
    fields = {name: getattr(one, name) for name in ("expression", "columns", "all_columns", "types", "excluded")}
    return replace(question, name=main, **common, **fields)


def _of_name(name: str) -> Type:
    if item := item_of(name):
        return Type("list", item=_of_name(item))
    return Type(name.removeprefix(EXACTLY), converts=not name.startswith(EXACTLY))


def _described(address: str, column: Column, kinds: Kinds, kept: Container[str]) -> Type:
    if address not in kept:
        return EXCLUDED
    if not column.fields:
        return _of_name(column.type or EXACTLY + ColumnTypes.inferred_type(column, kinds.get(address, 0)))
    parts = [
        Member(name, Key(COMPUTED), _described(field_address(address, column, name), field, kinds, kept))
        for name, field in column.fields
    ]
    return Type("struct", tuple(parts)) if column.kind == "struct" else Type(column.kind, item=parts[-1].type)


def named_columns(question: Question, name: str) -> Mapping[str, Column]:
    """Return a table's computed columns, with those that are excluded."""
    query = replace(question.selections[name], excluded=()).query(question.language, has_keys=question.has_keys)
    return {column: each for column, each in query.columns.items() if column != COPY}


def described(question: Question, name: str, fields: Type | None, kinds: Kinds) -> Type:
    """Return a whole table's type. A computed column stands in the place of a field of its name."""
    expressions = {"value": ".", types.KEY: "name(@)", **question.selections[name].columns}
    kept = addresses_of(question.queries[name].columns)
    computed = {
        column: Member(column, Key(COMPUTED, expressions[column]), _described(column, each, kinds, kept))
        for column, each in named_columns(question, name).items()
    }
    members = [computed.pop(types.KEY)] if types.KEY in computed and question.has_keys else []
    for member in fields.members if fields else ():
        is_replaced = member.name in computed and member.type != EXCLUDED
        members += [computed.pop(member.name)] if is_replaced else []
        if member.key.sort != COMPUTED:
            members.append(member._replace(type=EXCLUDED) if is_replaced else member)
    return Type("struct", (*members, *computed.values()))
