"""A summary as rows, and as a tree for a terminal."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bsp.summary.census import ATTRIBUTE, BLANK, INCOMPLETE, ITEM, MIXED, NAMED
from bsp.summary.paths import STAR, Key, Order, Path
from bsp.summary.tally import unquoted
from bsp.text.kinds import ARRAY, CONTAINER, OBJECT, STRING, type_for

PATH_LIMIT = 10_000
EXAMPLE_LENGTH = 40
COLUMNS = {"path": "large_string", "count": "int64", "most": "int64", "type": "large_string", "example": "large_string"}
SHOWN_TYPES = {"large_string": "string", "utc": "timestamp"}
XML_NAME = re.compile(r"(?:[^\W\d][-.\w]*:)?[^\W\d][-.\w]*")
JSON_NAME = re.compile(r"[^\W\d]\w*")


class Line(NamedTuple):
    first: tuple[Order, int]
    path: str
    nodes: int
    most: int | None
    type: str
    example: str | None
    step: str
    depth: int


def printable(text: str) -> str:
    """Escape, as JSON would, whatever a terminal would obey or hide."""
    return "".join(
        letter if letter.isprintable() else json.dumps(letter)[1:-1].replace("\x7f", "\\u007f") for letter in text
    )


def value_kinds(path: Path) -> int:
    """Return the kinds of an element's or an attribute's own text."""
    kinds = path.kinds & ~(OBJECT | INCOMPLETE | BLANK | MIXED)
    has_blanks = path.kinds & BLANK and (kinds or not path.children)
    return kinds | STRING * bool(path.kinds & MIXED or has_blanks)


def type_of(path: Path, format: str) -> str:
    """Return `struct`, `list`, `map`, `mixed`, `null`, or one of the names in `bsp.text.kinds.TYPES`."""
    if format == "xml":
        kinds = value_kinds(path)
        is_struct = path.children or path.kinds & (OBJECT | INCOMPLETE)
        return "struct" if is_struct else type_for(kinds, "large_string") if kinds else "null"
    kinds = path.kinds & ~INCOMPLETE
    containers = {0: "null", ARRAY: "list", OBJECT: "map" if STAR in path.children else "struct"}
    return containers.get(kinds) or type_for(kinds, "mixed")


def step_to(key: Key, parent: Path, format: str) -> str:
    """Spell a step as a query does."""
    sort, name = key
    if format == "xml":
        is_plain = XML_NAME.fullmatch(name) and min(name.strip(bytes(range(128)).decode()) or "À") >= "À"
        return "/" + "@" * (sort == ATTRIBUTE) + (name if is_plain else f"*[name()='{name}']")
    if sort == NAMED:
        quoted = printable(name.replace("\\", "\\\\").replace("'", "\\'"))
        return f".{name}" if JSON_NAME.fullmatch(name) else f"['{quoted}']"
    return ".*" if key == STAR else "$" if not parent.count else "[0:]" if parent.kinds & OBJECT else "[*]"


def _example(path: Path, format: str) -> str | None:
    if not path.example:
        return None
    spelled = path.example[1]
    is_string = format == "json" and spelled.startswith(b'"')
    text = (unquoted(spelled) if spelled != b'"' else "…") if is_string else spelled.decode(errors="replace")
    text = " ".join(text.split())
    return text if len(text) <= EXAMPLE_LENGTH else text[: EXAMPLE_LENGTH - 1] + "…"


def lines_below(parent: Path, format: str, above: str = "", depth: int = 0) -> Iterator[Line]:
    """Yield the paths as a tree has them: each before those that it leads to."""
    if STAR in parent.children and parent.kinds & CONTAINER == CONTAINER and (ITEM, "") in parent.children:
        parent.children[STAR].absorb(parent.children.pop((ITEM, "")), PATH_LIMIT)  # `.*` selects these too
    for key, path in parent.in_order():
        step, type = step_to(key, parent, format), type_of(path, format)
        figures = path.count, parent.most_of(key), SHOWN_TYPES.get(type, type), _example(path, format)
        yield Line((path.first, 0), above + step, *figures, step, depth)
        yield from lines_below(path, format, above + step, depth + 1)
        if path.below:
            rest = "//*" if format == "xml" else "..*"
            yield Line((path.first, 1), above + step + rest, path.below, None, "mixed", None, rest, depth + 1)


def listed(top: Path, format: str, lost: int, warnings: set[str]) -> list[Line]:
    """Return the first paths to appear, in the order of a tree."""
    lines = list(lines_below(top, format))
    last = sorted(line.first for line in lines)[:PATH_LIMIT][-1:]
    kept = [line for line in lines if line.first <= last[0]]
    if rest := lost + sum(line.nodes for line in lines) - sum(line.nodes for line in kept):
        warnings.add(f"only the first {len(kept):,} paths are listed; {rest:,} more nodes lie on others")
    return kept


def drawn(lines: Sequence[Line]) -> str:
    heading = "path", "count", "most", "type", "example"
    cells = [heading] + [
        (
            "  " * line.depth + printable(line.step.removeprefix("/" if line.most else "")),
            f"{line.nodes:,}",
            f"{line.most:,}" if line.most else "",
            line.type,
            printable(line.example or ""),
        )
        for line in lines
    ]
    path, count, most, type, _ = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(f"{a:{path}}  {b:>{count}}  {c:>{most}}  {d:{type}}  {e}".rstrip() for a, b, c, d, e in cells)
