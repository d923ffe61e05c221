"""Choose an input's tables: its records, its other large collections, and an envelope for all that is left."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from bsp.shred.listing import step_to
from bsp.shred.outline import ITEMS, STAR, Key, Outline, Path
from bsp.shred.paths import ATTRIBUTE, NAMED, PARENT
from bsp.text.kinds import ARRAY, OBJECT

SMALL = 1_000_000  # bytes of a node that may as well be one row
ENVELOPE, LONGEST_NAME = "envelope", 60


class Collection(NamedTuple):
    """Some nodes that are to be a table's rows."""

    query: str | None  # None if no query selects just them
    steps: tuple[str, ...]  # the names on the way to them
    members: tuple[int, ...]  # the graft's paths
    size: int
    count: int  # type: ignore[assignment]
    are_members: bool = False  # of a map
    without: frozenset[int] = frozenset()  # paths below them that are no part of them
    way: tuple[Key, ...] = ()  # the steps to them, of which the first leads to the documents
    singles: tuple[int, ...] = ()  # the paths of the arrays that hold them, where a lone value is a row too
    quick_query: str | None = None  # selects the same from the input that was counted, with fewer tests

    @classmethod
    def of(cls, query: str | None, steps: tuple[str, ...], paths: Sequence[Path]) -> "Collection":
        members = tuple(member for path in paths for member in path.members)
        return cls(query, steps, members, sum(path.size for path in paths), sum(path.count for path in paths))

    def record(self, outline: Outline) -> Path:
        if self.singles:
            return outline.items_of(outline.record(self.singles))
        return outline.record(self.members, self.without)


def _step(outline: Outline, key: Key, parent: Path) -> str:
    """A name that has several prefixes, or one that has several namespaces, needs a test of its own."""
    path = parent.children[key]
    written = {outline.written[member] for member in path.members}
    rivals = (other for each, other in parent.children.items() if each != key and each.sort == NAMED)
    if outline.format == "json" or (len(written) == 1 and all(rival.name != path.name for rival in rivals)):
        return step_to(key, min(written), parent, outline.format)
    return _by_namespace(key)


def _by_namespace(key: Key) -> str:
    quote = '"' if "'" in key.uri else "'"
    return f"/*[local-name()='{key.name}' and namespace-uri()={quote}{key.uri}{quote}]"


def _at(outline: Outline, way: Sequence[tuple[Key, Path]], paths: Sequence[Path], last_step: str = "") -> Collection:
    """`way` has each step from the top, with the path that it starts from."""
    names = tuple(parent.children[key].name for key, parent in way if key.sort == NAMED)
    found = Collection.of("".join(_step(outline, *step) for step in way) + last_step, names, paths)
    return found._replace(way=(*(key for key, _ in way), *[STAR] * bool(last_step)))


def _collections(outline: Outline, parent: Path, way: Sequence[tuple[Key, Path]] = ()) -> Iterator[Collection]:
    """Yield the repeated nodes that lie in no others. Where several names repeat, all their siblings count."""
    children = {key: path for key, path in parent.children.items() if key.sort != ATTRIBUTE}
    repeated = [key for key, path in children.items() if path.most > 1 or key == STAR] if way else []
    if (lone := children.get(ITEMS)) and way and not repeated and lone.kinds == OBJECT:
        repeated = [ITEMS] * (lone.size < SMALL * lone.count)  # a list of one holds records too
    if len(repeated) > 1 or repeated == [STAR]:
        every = _at(outline, way, list(children.values()), "/*" if outline.format == "xml" else ".*")
        yield every._replace(are_members=STAR in children)
        return
    for key, path in children.items():
        onward = [*way, (key, parent)]
        yield from [_at(outline, onward, [path])] if key in repeated else _collections(outline, path, onward)


def _items_and_lone_objects(outline: Outline, documents: Path) -> Collection | None:
    items = documents.children.get(ITEMS, Path())
    if documents.kinds == ARRAY and not items.count:
        return Collection.of("$[*]", (), [])._replace(way=(ITEMS, ITEMS))
    if documents.kinds != OBJECT | ARRAY or items.kinds & ~OBJECT:
        return None
    return Collection.of(None, (), [documents, items])._replace(
        size=documents.size, count=items.count, without=frozenset(items.members), way=(ITEMS, ITEMS)
    )


def _main(outline: Outline, top: Path, found: Sequence[Collection], lines: Sequence[bool]) -> Collection:
    documents, is_xml = list(top.children.values()), outline.format == "xml"
    whole = Collection.of(
        "/*" if is_xml else "$", (documents[0].name,) if is_xml and len(documents) == 1 else (), documents
    )._replace(way=tuple(top.children) if len(documents) == 1 else (STAR if is_xml else ITEMS,))
    if not (is_xml or all(lines)) and documents and (together := _items_and_lone_objects(outline, documents[0])):
        return together
    best = max(found, key=lambda collection: collection.size, default=whole)
    if any(lines):
        return whole
    if whole.size > SMALL * whole.count or best.size > (0.5 if whole.count == 1 else 0.9) * whole.size:
        return best
    inner = [item for path in documents for item in path.children.items() if item[0].sort != ATTRIBUTE]
    if is_xml and whole.count == len(inner) == 1 and inner[0][1].children:  # a list of one
        [root], [(key, record)] = top.children, inner
        return _at(outline, [(root, top), (key, documents[0])], [record])
    are_arrays = best.query == "$[*]" and documents[0].kinds == ARRAY
    is_mostly_rows = whole.count == 1 and 2 * sum(each.size for each in found if _is_large(each, whole)) > whole.size
    return best if are_arrays or is_mostly_rows else whole


def _is_large(collection: Collection, whole: Collection) -> bool:
    return collection.size > SMALL or 10 * collection.size >= whole.size


def new_name(words: str, others: Iterable[str]) -> str:
    """Name a table in letters that a file's name and SQL can take."""
    stem = name = re.sub(r"\W+", "_", words)[-LONGEST_NAME:].strip("_") or "records"
    taken, number = {ENVELOPE, *map(str.lower, others)}, 1
    while name.lower() in taken:
        name = f"{stem}_{(number := number + 1)}"
    return name


def _named(collections: Sequence[Collection]) -> dict[str, Collection]:
    """Name each by the shortest end of its path that tells it apart."""
    named: dict[str, Collection] = {}
    for collection in collections:
        steps, others = collection.steps, [other.steps for other in collections if other is not collection]
        count = next(
            (count for count in range(1, len(steps)) if all(steps[-count:] != each[-count:] for each in others)), 0
        )
        named[new_name("_".join(steps[-count:]), [*named, *["rows"] * bool(named)])] = collection
    return named


def choose_tables(outline: Outline, lines: Sequence[bool]) -> dict[str, Collection]:
    """The main table comes first. `lines` says of each input whether it is JSON Lines."""
    top = outline.top()
    found = list(_collections(outline, top))
    main, documents = _main(outline, top, found, lines), list(top.children.values())
    whole = Collection.of(None, (), documents)
    if not main.members or set(main.members) >= set(whole.members):
        return _named([main])
    tables = _named([main, *(each for each in found if main in found and each != main and _is_large(each, whole))])
    envelope, has_values = _envelope(outline, tables, ())
    return tables | ({ENVELOPE: envelope} if has_values else {})


def _query_of(way: Sequence[Key], is_xml: bool, plain: Container[Key] = ()) -> str:
    """A step of XML that is `plain` needs no test of its namespace."""

    def step(key: Key) -> str:
        if not is_xml:
            return {STAR: ".*", ITEMS: "[*]"}.get(key) or step_to(key, key.name, Path(), "json")
        if key == STAR or (":" in key.name and not key.uri):
            return "/*" if key == STAR else f"/*[name()='{key.name}']"
        return step_to(key, key.name, Path(), "xml") if key in plain else _by_namespace(key)

    return "".join(map(step, way)) if is_xml else "$" + "".join(map(step, way[1:]))


def _at_end_of(outline: Outline, way: Sequence[Key], passed: set[int]) -> Collection:
    """`passed` gets the paths on the way."""
    parents, members, plain = list[int](), [0], set(way)
    for step in way:
        parents, members = members, outline.children(members, step)
        passed.update(members)
        if members != [each for each in outline.children(parents, STAR) if outline.written.get(each) == step.name]:
            plain.discard(step)
    is_xml, rows = outline.format == "xml", outline.record(members)
    found = Collection.of(_query_of(way, is_xml), (), [rows])._replace(way=tuple(way))
    if way[-1] == ITEMS and len(way) > 1 and (singles := [each for each in parents if outline.has_singles(each)]):
        return found._replace(query=None, members=(*members, *singles), singles=tuple(parents))
    return found._replace(are_members=way[-1] == STAR and not is_xml, quick_query=_query_of(way, is_xml, plain))


def tables_at(outline: Outline, ways: Mapping[str, Sequence[Key]]) -> dict[str, Collection]:
    """Find the tables of a schema. The envelope has no way, and is there too if any value needs it."""
    passed = set[int]()
    tables = {name: _at_end_of(outline, way, passed) for name, way in ways.items() if way}
    envelope, has_values = _envelope(outline, tables, passed)
    return tables | ({ENVELOPE: envelope} if has_values or ENVELOPE in ways else {})


def _envelope(outline: Outline, tables: Mapping[str, Collection], passed: Iterable[int]) -> tuple[Collection, bool]:
    """Return all that some tables leave, and whether that has a value."""
    taken = frozenset(member for each in tables.values() for member in each.members)
    documents = outline.children([0], STAR if outline.format == "xml" else ITEMS)
    rest = outline.record([member for member in documents if member not in taken], taken)
    without = taken | _emptied(outline, rest, {*taken, *passed})
    return Collection.of(None, (), [rest])._replace(without=without), outline.has_values(rest)


def _emptied(outline: Outline, rest: Path, ancestors: set[int]) -> frozenset[int]:
    """Return the paths that held nothing but other tables' rows."""
    for member in list(ancestors):
        while member and (member := outline.rows[member][PARENT]) not in ancestors:
            ancestors.add(member)

    def below(path: Path) -> Iterator[int]:
        for child in path.children.values():
            if not ancestors.isdisjoint(child.members):
                yield from below(child) if outline.has_values(child) else child.members

    return frozenset(below(rest))
