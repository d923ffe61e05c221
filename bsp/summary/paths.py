"""Graft the chunks' tries into one, in file order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bsp.summary import census as words
from bsp.summary.census import ANY_KEY, ATTRIBUTE, BLANK, INCOMPLETE, MIXED, NAMED, ROOT, ROW
from bsp.summary.tally import WIDEST_RECORD, Counted
from bsp.text.kinds import OBJECT

#: A step's sort and its name.
Key = tuple[int, str]
Order = tuple[int, ...]
STAR: Key = ANY_KEY, ""


@dataclass(eq=False, slots=True)
class Path:
    """What is known of all the nodes on one path."""

    first: Order = ()
    count: int = 0
    most: int = 0  # under one parent
    kinds: int = 0
    size: int = 0  # in bytes
    members: int = 0  # the most children of one node
    below: int = 0  # descendants that lie too deep to have paths
    example: tuple[Order, bytes] | None = None
    children: dict[Key, "Path"] = field(default_factory=dict)

    def add(self, other: "Path") -> None:
        """Add another's figures, but not its children."""
        self.first = min(self.first, other.first) if self.count else other.first
        self.count, self.size, self.below = self.count + other.count, self.size + other.size, self.below + other.below
        self.most, self.members = max(self.most, other.most), max(self.members, other.members)
        self.kinds |= other.kinds
        self.example = min(filter(None, (self.example, other.example)), default=None)

    def route(self, key: Key) -> Key:
        return STAR if key[0] == NAMED and STAR in self.children else key

    def absorb(self, other: "Path", most_keys: int) -> None:
        self.add(other)
        for key, child in other.children.items():
            self.children.setdefault(self.route(key), Path()).absorb(child, most_keys)
        self.collapse(most_keys, most_keys)

    def collapse(self, own_most_keys: int, most_keys: int) -> None:
        """If this is a map, give its members one path."""
        if STAR in self.children or len(self.children) > own_most_keys:
            keys = [key for key in self.children if key[0] == NAMED]
            for key in keys if STAR in self.children or len(keys) > own_most_keys else ():
                self.children.setdefault(STAR, Path()).absorb(self.children.pop(key), most_keys)

    def in_order(self) -> list[tuple[Key, "Path"]]:
        return sorted(self.children.items(), key=lambda item: item[1].first)

    def most_of(self, key: Key) -> int:
        return self.members if key == STAR else self.children[key].most


@dataclass(slots=True)
class _Open:
    """A node that spans a cut."""

    path: Path
    start: Order = (0, 0)
    children: int = 0
    has_text: bool = False
    runs: Counter[Key] = field(default_factory=Counter)
    value: bytes = b""
    value_kind: int = 0


class Graft:
    """`top` stands for the documents. `lost` counts the nodes that found no room for a path."""

    def __init__(self, format: str, has_records: bool = False) -> None:
        self.top, self.lost, self._room, self._is_xml = Path(), 0, words.ROW_LIMIT, format == "xml"
        self._most_keys = 1 << 62 if self._is_xml else words.MOST_KEYS
        self._most_top_keys = max(self._most_keys, WIDEST_RECORD * has_records)
        self._stack, self._untracked, self._number, self._end = [_Open(self.top)], 0, 0, 0

    def _child(self, parent: Path, key: Key) -> Path | None:
        if (key := parent.route(key)) not in parent.children:
            if not self._room:
                parent.kinds |= INCOMPLETE
                return None
            parent.children[key], self._room = Path(), self._room - 1
        return parent.children[key]

    def _figures(self, counted: Counted, index: int, row: Sequence[int]) -> Path:
        example = (self._number, row[words.EXAMPLE_AT]), counted.text[row[words.EXAMPLE] : row[words.EXAMPLE_END]]
        first, sizes = (self._number, row[words.FIRST], index), (row[words.BYTES], row[words.MEMBERS], row[words.BELOW])
        return Path(first, row[words.COUNT], row[words.MOST], row[words.KINDS], *sizes, example if example[1] else None)

    def _add_trie(self, counted: Counted, rows: Sequence[Sequence[int]], root: int) -> dict[int, Key]:
        """Add the paths below a root to the innermost open node's. Return the key of each row."""
        # For each row: where it goes and how deep that is; or else the ancestor that counts it as too deep.
        targets: dict[int, tuple[Path | None, int]] = {
            root: (self._stack[-1].path, len(self._stack) - 1 + self._untracked)
        }
        if self._untracked and len(self._stack) <= words.DEPTH:
            targets[root] = None, 0
        keys, index = {}, root + 1
        while index < len(rows) and (row := rows[index])[words.SORT] != ROOT:
            key = keys[index] = row[words.SORT], counted.name(row[words.NAME], row[words.NAME_END])
            parent, depth = targets[row[words.PARENT] // ROW]
            depth += key[0] != ATTRIBUTE
            if parent and depth > words.DEPTH:
                parent.below += row[words.COUNT] * (key[0] != ATTRIBUTE) + row[words.BELOW]
                targets[index] = parent, depth
            else:
                path = parent and self._child(parent, key)
                targets[index] = path, depth
                if path:
                    path.add(self._figures(counted, index, row))
                else:
                    self.lost += row[words.COUNT] + row[words.BELOW]
            index += 1
        for path, depth in dict.fromkeys(targets.values()):
            if path:
                path.collapse(self._most_top_keys if depth == 1 else self._most_keys, self._most_keys)
        return keys

    def _continue(self, frame: Sequence[int], rows: Sequence[Sequence[int]], keys: dict[int, Key]) -> None:
        """Add what a chunk saw of the innermost open node."""
        if not self._untracked:
            node = self._stack[-1]
            node.children, node.has_text = (
                node.children + frame[words.CHILDREN],
                node.has_text or bool(frame[words.HAS_TEXT]),
            )
            for index, key in keys.items():
                if rows[index][words.RUN_OF] == frame[words.SERIAL]:
                    node.runs[key] += rows[index][words.RUN]

    def _close(self, end: int) -> None:
        if self._untracked:
            self._untracked -= 1
            return
        node = self._stack.pop()
        path = node.path
        for key, run in node.runs.items():
            if key in path.children:
                path.children[key].most = max(path.children[key].most, run)
        seen = Path(path.first, size=end - node.start[1], members=node.children)
        if self._is_xml:
            seen.kinds = OBJECT | MIXED * node.has_text if node.children else node.value_kind
            seen.example = (node.start, node.value) if not node.children and node.value_kind & ~BLANK else None
        path.add(seen)

    def _opens(self, counted: Counted, keys: dict[int, Key]) -> Iterator[Sequence[int]]:
        for frame in counted.frames[1:].tolist():
            parent = self._stack[-1].path
            path = None if self._untracked else parent.children.get(parent.route(keys[frame[words.PATH] // ROW]))
            if path:
                self._stack.append(_Open(path, (self._number, frame[words.START])))
            else:
                self._untracked += 1
            yield frame

    def add(self, counted: Counted) -> None:
        rows, keys = counted.rows.tolist(), dict[int, Key]()
        for frame in [*counted.roots.tolist(), last := counted.frames[0].tolist()]:
            keys = self._add_trie(counted, rows, frame[words.PATH] // ROW)
            self._continue(frame, rows, keys)
            if frame is not last:
                self._close(frame[words.START])
        for frame in self._opens(counted, keys):
            self._continue(frame, rows, keys)
        if len(counted.frames) > 1 and not self._untracked:
            self._stack[-1].value, self._stack[-1].value_kind = counted.value, counted.value_kind
        self._untracked, self.lost = self._untracked + counted.untracked, self.lost + counted.lost
        self._number, self._end = self._number + 1, counted.end

    def end_input(self) -> None:
        """Close the document, and whatever the end of a sample left open."""
        self._untracked = 0
        while self._stack:
            self._close(self._end)
        self._stack = [_Open(self.top)]
