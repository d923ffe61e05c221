"""Which attributes an input has, and their types."""

import contextlib
import re
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import pyarrow as pa

from bsp.errors import InputError
from bsp.formats.events import Wants
from bsp.formats.format import Tally
from bsp.formats.newick.keys import Keys
from bsp.formats.reader import Boundary, Reader
from bsp.formats.registry import format_class
from bsp.inputs.sources import Source, open_source
from bsp.trees.columns import functions
from bsp.trees.columns.column import Column, Computed, Fact
from bsp.trees.columns.forest import Forest, View
from bsp.trees.columns.text_types import TEXT_TYPES, TEXTS, Fit, Spelling, has_any, rivals_of, unusual_among

HEAD, MOST_SOURCES, MOST_NAMES = 1 << 22, 20, 1000


def staged_types(sources: Sequence[Source]) -> dict[str, Any]:
    """Return the type of each column of the inputs that were tables: the one that holds it in all of them."""
    from bsp.trees.staged import Staged

    found: dict[str, list[Any]] = {}
    for name, type in (item for source in sources if source.table for item in Staged(source.table).types.items()):
        found.setdefault(name, []).append(pa.nulls(0, type))
    return {name: functions.alike(*columns)[0].type for name, columns in found.items()}


def staged_tally(sources: Sequence[Source]) -> Tally:
    from bsp.trees.staged import Staged

    return Tally(*map(sum, zip(*(Staged(source.table).tally for source in sources), strict=True)))


def staged_attribute(name: str, type: Any) -> Column:
    fact = Fact(f"@{name}", type)
    return Computed(functions.without_nan, fact) if pa.types.is_floating(type) else fact


def _in_head(source: Source) -> tuple[list[str], bool]:
    if not format_class(source.format).has_attributes:
        return [], True
    with contextlib.suppress(InputError), open_source(source._replace(threads=1)) as opened:
        if source.format == "xml":  # whose DTD may add more
            head = re.sub(rb"<\?xml[^>]*", b"", opened.prefix(HEAD))
            names = re.findall(rb"""\s([^\s=<>"']{1,200})\s*=\s*["']""", head)
            return [name.decode(errors="replace") for name in dict.fromkeys(names)], False
        format = format_class(source.format)(opened, Wants())
        reader = Reader(opened, format, Boundary(format.body, format.first_state), format.body + HEAD, 0)
        keys = Keys(reader, MOST_NAMES)
        for _ in reader.blocks():
            keys.add_block()
        return keys.names, reader.boundary.offset < HEAD and len(keys.names) < MOST_NAMES
    return [], False


def names_in_heads(sources: Sequence[Source]) -> tuple[list[str], bool]:
    """Return the attributes at the start of some inputs, and whether there can be no others."""
    tables = (
        [name[1:] for name in staged_types(sources) if name.startswith("@")] if any(s.table for s in sources) else []
    )
    others = [source for source in sources if not source.table]
    found = [_in_head(source) for source in others[:MOST_SOURCES] if source.is_rereadable]
    names = dict.fromkeys([*tables, *(name for names, _ in found for name in names)])
    return list(names), len(found) == len(others) and all(is_all for _, is_all in found)


def _unusual(texts: Column, view: View) -> Any:
    return unusual_among([view[texts]])


def _has_any(texts: Column, rivals: Any, view: View) -> bool:
    return has_any([view[texts]], rivals)


def _spelling(texts: Column, view: View) -> Spelling:
    return Spelling.of(view[texts])


def spelling_of(forest: Forest, fact: str) -> Spelling:
    return reduce(Spelling.joined, forest.each(partial(_spelling, Fact(fact, functions.TEXT))), Spelling())


def type_of(forest: Forest, name: str, fit: Fit) -> str:
    """Two spellings of one value may lie in different parts, so the search for them takes two visits."""
    if fit.type == TEXTS or not fit.may_clash:
        return TEXT_TYPES[fit.type]
    texts = Fact(f"@{name}", functions.TEXT)
    rivals = rivals_of(forest.each(partial(_unusual, texts)))
    is_text = rivals is None or (len(rivals) and any(forest.each(partial(_has_any, texts, rivals))))
    return TEXT_TYPES[TEXTS if is_text else fit.type]
