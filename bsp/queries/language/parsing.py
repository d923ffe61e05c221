"""Parse a query by its language's grammar.

lark takes longer to read a grammar than a small job takes to run. So its tables are kept in `built/`, as
bytecode is kept beside its source, and a wheel holds them.
"""

import contextlib
import json
import re
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from bsp.queries.language.form import syntax_error

BUILT = Path(__file__).with_name("built")
END = "$END"


class Token(str):
    type: str


class Tree(NamedTuple):
    data: str
    children: list[Any]

    def find_data(self, data: str) -> Iterator["Tree"]:
        pending = [self]
        while pending:
            if (tree := pending.pop()).data == data:
                yield tree
            pending += [child for child in reversed(tree.children) if isinstance(child, Tree)]


@cache
def _tables(grammar: str, start: str) -> dict[str, Any]:
    origin = [grammar, start, Path(__file__).with_name("lalr.py").read_text()]
    path = BUILT / f"{zlib.crc32(repr(origin).encode()):08x}.json"
    with contextlib.suppress(OSError, ValueError):
        kept_origin, tables = json.loads(path.read_bytes())
        if kept_origin == origin:
            return tables
    from bsp.queries.language.lalr import tables_of

    text = json.dumps([origin, tables_of(grammar, start)], separators=(",", ":"))
    with contextlib.suppress(OSError):  # a folder that cannot be written, or a torn file, only costs time
        BUILT.mkdir(exist_ok=True)
        path.write_text(text)
    return json.loads(text)[1]


def _token(text: str, kind: str) -> Token:
    token = Token(text)
    token.type = kind
    return token


def _next_token(tables: dict[str, Any], state: int, text: str, at: int) -> tuple[Token, int]:
    """Return the next token that this state may see, and where it starts."""
    while at < len(text):
        for name, literals in tables["terminals"][state].items():
            if found := re.compile(tables["patterns"][name]).match(text, at):
                token = _token(found[0], literals.get(found[0], name))
                break
        else:
            raise syntax_error(text, at)
        if token.type not in tables["ignored"]:
            return token, at
        at += len(token)
    return _token("", END), at


def _reduced(name: str, passes_one_on: bool, parts: list[str], values: list[Any]) -> Any:
    children: list[Any] = []
    remaining = iter(values)
    for part in parts:
        value: Any = None if part == "absent" else next(remaining)
        if part != "drop":
            children += value.children if part == "splice" else [value]
    return children[0] if passes_one_on and len(children) == 1 else Tree(name, children)


def parse_with(grammar: str, start: str, text: str) -> Any:
    tables = _tables(grammar, start)
    actions, states = tables["actions"], [tables["first"]]
    values: list[Any] = []
    token, at = _next_token(tables, states[-1], text, 0)
    while not (token.type == END and states[-1] == tables["last"]):
        if (action := actions[states[-1]].get(token.type)) is None:
            raise syntax_error(text, at)
        if action >= 0:
            states.append(action)
            values.append(token)
            token, at = _next_token(tables, action, text, at + len(token))
        else:
            symbol, name, passes_one_on, parts = tables["rules"][~action]
            first = len(values) - len(parts) + parts.count("absent")
            values[first:] = [_reduced(name, passes_one_on, parts, values[first:])]
            states[first + 1 :] = [actions[states[first]][symbol]]
    return values[-1]
