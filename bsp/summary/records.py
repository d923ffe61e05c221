"""Find the records: the repeated nodes that hold most of the input."""

from collections.abc import Iterator
from typing import NamedTuple

from bsp.summary.census import ATTRIBUTE, ITEM
from bsp.summary.listing import step_to
from bsp.summary.paths import STAR, Path
from bsp.text.kinds import OBJECT

SMALL = 1 << 20  # bytes of a node that may as well be one row


class Records(NamedTuple):
    size: int
    query: str
    paths: list[Path]
    are_members: bool = False  # of a map
    are_documents: bool = False  # for want of anything that repeats


def _candidates(parent: Path, format: str, query: str) -> Iterator[Records]:
    """Yield the repeated nodes that lie in no others. Where several names repeat, all their siblings count."""
    children = {key: path for key, path in parent.children.items() if key[0] != ATTRIBUTE}
    repeated = [key for key in children if parent.most_of(key) > 1]
    lone = children.get((ITEM, "")) if parent.count else None
    if lone and not repeated and lone.kinds == OBJECT and lone.size < SMALL:  # a list of one holds records too
        repeated = [(ITEM, "")]
    if len(repeated) > 1 or repeated == [STAR]:
        size, step = sum(path.size for path in children.values()), "/*" if format == "xml" else ".*"
        yield Records(
            size, query + step, [path for key, path in parent.in_order() if key in children], STAR in children
        )
    elif repeated:
        yield Records(children[repeated[0]].size, query + step_to(repeated[0], parent, format), [children[repeated[0]]])
    for key, path in parent.in_order():
        if key in children and key not in repeated:
            yield from _candidates(path, format, query + step_to(key, parent, format))


def find_records(top: Path, format: str) -> Records:
    """A small document in which little repeats is one record itself."""
    paths = [path for _, path in top.in_order()]
    whole = Records(sum(path.size for path in paths), "/*" if format == "xml" else "$", paths, are_documents=True)
    best = max(_candidates(top, format, ""), key=lambda records: records.size, default=whole)
    if 2 * best.size > whole.size or whole.size > SMALL * sum(path.count for path in paths):
        return best
    children = [item for path in paths for item in path.children.items() if item[0][0] != ATTRIBUTE]
    if format == "xml" and len(paths) == len(children) == 1 and children[0][1].children:  # a list of one
        [root], [(key, record)] = top.children, children
        return whole._replace(query=step_to(root, top, format) + step_to(key, top, format), paths=[record])
    return whole
