"""The grafted trie as a tree of paths: one for each name, whatever its prefix, and one for all the members of a map."""

import html
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bsp.shred import paths as words
from bsp.shred.graft import Graft
from bsp.shred.paths import (
    ANY_KEY,
    ATTRIBUTE,
    BLANK,
    HAS_EXAMPLE,
    HAS_NULL,
    HEAVIEST,
    INCOMPLETE,
    ITEM,
    KIN,
    MIXED,
    MOST_KEYS,
    MOST_WEIGHT,
    NAMED,
    ROW,
)
from bsp.shred.values import RULES, without_rules
from bsp.text.kinds import ARRAY, CONTAINER, OBJECT, STRING, type_for

DECLARATION = re.compile(r""" xmlns:?([^\s=]*)\s*=\s*("[^"]*"|'[^']*')""")
ALONE = 1 << 60  # among a member's kinds: its values are lists of one, so its nulls are no items
WIDEST_RECORD = 4096  # keys that records may have and still not be taken for a map


class Key(NamedTuple):
    sort: int
    name: str = ""
    uri: str = ""


STAR, ITEMS = Key(ANY_KEY), Key(ITEM)


@dataclass(eq=False, slots=True)
class Path:
    """What is known of all the nodes on one path. It stands for some of the graft's, which are its `members`."""

    members: dict[int, int] = field(default_factory=dict)  # each with its kinds
    name: str = ""
    count: int = 0
    most: int = 0  # under one parent
    kinds: int = 0
    has_null: bool = False
    own_size: int = 0  # in bytes
    size: int = 0  # with all that lies below
    below: int = 0  # descendants that lie too deep to have paths
    children: dict[Key, "Path"] = field(default_factory=dict)  # in the order of first appearance
    without: Collection[int] = ()  # the graft's paths that were left out below it

    @property
    def has_elements(self) -> bool:
        return bool(self.below or self.kinds & INCOMPLETE) or any(key.sort != ATTRIBUTE for key in self.children)

    @property
    def text_kinds(self) -> int:
        """The kinds of an element's or an attribute's own text. The indentation in an empty container is none."""
        kinds = without_rules(self.kinds) & ~(INCOMPLETE | BLANK | MIXED)
        return kinds | STRING * bool(self.kinds & MIXED or (self.kinds & BLANK and (kinds or not self.has_elements)))

    def type(self, format: str) -> str:
        """Return `struct`, `list`, `map`, `mixed`, `null`, or one of the names in `bsp.text.kinds.TYPES`."""
        if format == "xml":
            is_struct = self.children or self.has_elements
            return "struct" if is_struct else type_for(self.text_kinds, "large_string") if self.text_kinds else "null"
        kinds = self.kinds & ~INCOMPLETE
        containers = {0: "null", ARRAY: "list", OBJECT: "map" if STAR in self.children else "struct"}
        return containers.get(kinds) or type_for(kinds, "mixed" if kinds & CONTAINER else "large_string")


class Outline:
    """With `is_literal`, XML's names are as written, as a query would spell them."""

    def __init__(self, graft: Graft, is_literal: bool = False) -> None:
        self.format, self.examples, self.lost = graft.format, graft.examples, graft.lost
        table, text = graft.paths.rows[: graft.paths.size].reshape(-1, ROW), graft.paths.names.slice()
        self.rows: dict[int, list[int]] = dict(zip(range(0, table.size, ROW), table.tolist(), strict=True))
        self.keys: dict[int, Key] = {}
        self.written: dict[int, str] = {}
        self.scopes: dict[int, dict[str, str]] = {0: {}}  # each prefix's URI, quoted as it was written
        self.declared: dict[int, dict[str, str]] = {}
        self._children: dict[int, list[int]] = defaultdict(list)
        for path, row in self.rows.items():
            if path and row[words.SORT] < KIN:
                self._children[row[words.PARENT]].append(path)
                self.written[path] = name = text[row[words.NAME] : row[words.NAME_END]].decode(errors="replace")
                self.keys[path] = STAR if row[words.SORT] == words.LATE_KEY else Key(row[words.SORT], name)
                if self.format == "xml":
                    self._resolve(path, row[words.PARENT], is_literal)

    def _resolve(self, path: int, parent: int, is_literal: bool) -> None:
        sort, declared, _ = self.keys[path]
        name = self.written[path] = declared.partition(" ")[0]
        scope = self.scopes[path] = self.scopes[parent]
        if name != declared:
            self.declared[path] = dict(DECLARATION.findall(declared))
            scope = self.scopes[path] = scope | self.declared[path]
        prefix, local = name.split(":", 1) if ":" in name.strip(":") else ("", name)
        uri = html.unescape(scope.get(prefix, "")[1:-1]) if prefix or sort == NAMED else ""
        self.keys[path] = Key(sort, name) if is_literal or (prefix and not uri) else Key(sort, local, uri)

    def spelling(self, members: Sequence[int]) -> str:
        """A name has no prefix if it ever went without, and else its first."""
        local, written = self.keys[members[0]].name, [self.written[member] for member in sorted(members)]
        return local if local in written else written[0]

    def _most(self, members: Sequence[int]) -> int:
        """Siblings that make one path were counted together as kin."""
        by_parent: dict[int, list[int]] = defaultdict(list)
        for member in members:
            by_parent[self.rows[member][words.PARENT]].append(member)
        counters = (each[0] if len(each) == 1 else self.rows[each[0]][words.KINDRED] for each in by_parent.values())
        return max((self.rows[counter][words.MOST] if counter else 2 for counter in counters), default=0)

    def _weight(self, members: Iterable[int], room: int = HEAVIEST) -> int:
        """Count the paths that some members make together with those below, up to a limit."""
        weight = 1
        for group in self._groups(members, ()).values():
            if weight < room:
                weight += self._weight(group, room - weight)
        return weight

    def _groups(self, members: Iterable[int], without: Collection[int]) -> dict[Key, list[int]]:
        groups: dict[Key, list[int]] = defaultdict(list)
        for child in sorted(child for member in members for child in self._children.get(member, ())):
            if child not in without:
                groups[self.keys[child]].append(child)
        return groups

    def _is_map(self, groups: dict[Key, list[int]], most_keys: int) -> bool:
        named = [group for key, group in groups.items() if key.sort == NAMED]
        if STAR in groups or self.format == "xml" or len(named) <= MOST_KEYS:
            return STAR in groups
        kinds = 0
        for group in named:
            for member in group:
                kinds |= self.rows[member][words.KINDS] & ~(HAS_EXAMPLE | HAS_NULL | INCOMPLETE)
        shares_type = kinds in (OBJECT, ARRAY) or type_for(kinds, "")
        return bool(shares_type and len(named) > most_keys) or sum(map(self._weight, named)) > MOST_WEIGHT

    def _kinds(self, member: int, without: Collection[int]) -> int:
        """A container has no more values once its items are left out."""
        kinds = self.rows[member][words.KINDS] & ~(HAS_EXAMPLE | HAS_NULL)
        if without:
            kinds &= (
                ~ARRAY if any(self.keys[each] == ITEMS and each in without for each in self._children[member]) else -1
            )
        return kinds

    def _paths(self, groups: dict[Key, list[int]], is_map: bool, without: Collection[int]) -> dict[Key, Path]:
        joined: dict[Key, list[int]] = defaultdict(list)
        for key, group in groups.items():
            joined[STAR if is_map and key != ITEMS else key] += group
        paths = {key: self.path(group, without) for key, group in joined.items()}
        for key, path in paths.items():
            path.name = self.spelling(joined[key])
        return paths

    def regrouped(self, path: Path, is_map: bool) -> Path:
        """Take some objects for a map or for a struct, whatever their keys suggest."""
        if (STAR in path.children) == is_map:
            return path
        return replace(path, children=self._paths(self._groups(path.members, path.without), is_map, path.without))

    def has_singles(self, member: int) -> bool:
        return bool(self._kinds(member, ()) & ~ARRAY)

    def items_of(self, path: Path) -> Path:
        """Return the items of a path's arrays, together with its other values, each of which is a list of one."""
        items = path.children.get(ITEMS, Path())
        singles = {member: kinds & ~ARRAY | ALONE for member, kinds in path.members.items() if kinds & ~(ARRAY | ALONE)}
        if not singles:
            return items
        both = self.record([*singles, *items.members], {*path.without, *items.members})
        return replace(both, members=both.members | singles, kinds=items.kinds | path.kinds & ~ARRAY)

    def children(self, members: Iterable[int], step: Key) -> list[int]:
        """`STAR` takes all the elements, or all an object's members."""
        found = (child for member in members for child in self._children.get(member, ()))
        return [each for each in found if self.keys[each] == step or (step == STAR and self.keys[each].sort == NAMED)]

    def path(self, members: Sequence[int], without: Collection[int] = (), most_keys: int = MOST_KEYS) -> Path:
        path = Path({member: self._kinds(member, without) for member in sorted(members)}, most=self._most(members))
        for member, kinds in path.members.items():
            row, path.kinds = self.rows[member], path.kinds | kinds
            path.count, path.below = path.count + row[words.COUNT], path.below + row[words.BELOW]
            path.has_null |= bool(row[words.KINDS] & HAS_NULL)
            path.own_size += row[words.BYTES]
        groups, path.without = self._groups(members, without), without
        path.children = self._paths(groups, self._is_map(groups, most_keys), without)
        path.size = path.own_size + sum(child.size for child in path.children.values())
        return path

    def top(self) -> Path:
        """Return the path whose children are the documents."""
        top = self.path([0])
        top.count = top.kinds = 0
        return top

    def record(self, members: Sequence[int], without: Collection[int] = ()) -> Path:
        return self.path(members, without, WIDEST_RECORD)

    def has_values(self, path: Path) -> bool:
        has_own = path.kinds & ~(CONTAINER | BLANK | RULES) or path.below
        return bool(has_own) or any(map(self.has_values, path.children.values()))
