"""An outline as rows, and as a tree for a terminal."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bsp.shred.outline import ITEMS, STAR, Key, Outline, Path
from bsp.shred.paths import ATTRIBUTE, NAMED
from bsp.text.kinds import OBJECT

PATH_LIMIT = 10_000
EXAMPLE_LENGTH = 40
COLUMNS = {"path": "large_string", "count": "int64", "most": "int64", "type": "large_string", "example": "large_string"}
SHOWN_TYPES = {"large_string": "string", "utc": "timestamp"}
XML_NAME = re.compile(r"(?:[^\W\d][-.\w]*:)?[^\W\d][-.\w]*")
JSON_NAME = re.compile(r"[^\W\d]\w*")


class Line(NamedTuple):
    first: tuple[int, int]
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


def step_to(key: Key, name: str, parent: Path, format: str) -> str:
    """Spell a step as a query does."""
    if format == "xml":
        is_plain = XML_NAME.fullmatch(name) and min(name.strip(bytes(range(128)).decode()) or "À") >= "À"
        return "/" + "@" * (key.sort == ATTRIBUTE) + (name if is_plain else f"*[name()='{name}']")
    if key.sort == NAMED:
        quoted = printable(name.replace("\\", "\\\\").replace("'", "\\'"))
        return f".{name}" if JSON_NAME.fullmatch(name) else f"['{quoted}']"
    return ".*" if key == STAR else "$" if not parent.count else "[0:]" if parent.kinds & OBJECT else "[*]"


def _example(outline: Outline, path: Path) -> str | None:
    if not (found := [outline.examples[member] for member in path.members if member in outline.examples]):
        return None
    text = " ".join(min(found)[-1].decode(errors="replace").split())
    return text if len(text) <= EXAMPLE_LENGTH else text[: EXAMPLE_LENGTH - 1] + "…"


def _lines_below(outline: Outline, parent: Path, above: str = "", depth: int = 0) -> Iterator[Line]:
    """Yield the paths as a tree has them: each before those that it leads to."""
    format, children = outline.format, dict(parent.children)
    if STAR in children and ITEMS in children:  # `.*` selects these too
        both = children[STAR], children.pop(ITEMS)
        children[STAR] = outline.path([member for each in both for member in each.members])
        children[STAR].most = max(each.most for each in both)
    for key, path in children.items():
        step, type, first = step_to(key, path.name, parent, format), path.type(format), min(path.members)
        figures = path.count, path.most, SHOWN_TYPES.get(type, type), _example(outline, path)
        yield Line((first, 0), above + step, *figures, step, depth)
        yield from _lines_below(outline, path, above + step, depth + 1)
        if path.below:
            rest = "//*" if format == "xml" else "..*"
            yield Line((first, 1), above + step + rest, path.below, None, "mixed", None, rest, depth + 1)


def listed(outline: Outline, warnings: set[str]) -> list[Line]:
    """Return the first paths to appear, in the order of a tree."""
    lines = list(_lines_below(outline, outline.top()))
    last = sorted(line.first for line in lines)[:PATH_LIMIT][-1:]
    kept = [line for line in lines if line.first <= last[0]]
    if rest := outline.lost + sum(line.nodes for line in lines) - sum(line.nodes for line in kept):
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
