"""Write the tree that the marked leaves span, or their whole clade. No text travels between the ranks.

A fold spools its tokens, and its hill tells only which forests hold a marked leaf. The root then gives each spanning
node its verdict, and in one more superstep every chunk writes its own text. A token's length and comma depend on the
tokens after it, so the root writes each chunk's last.
"""

import io
import os
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.base.files import copy_range
from bsp.base.packing import packing
from bsp.base.spool import Spool, dump
from bsp.errors import Error
from bsp.formats.events import CLOSE, LEAF, OPEN, Wants
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.native.cache import kernel
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_texts
from bsp.outputs.destination import Destination
from bsp.steps.pairs import Pair, by_chunk
from bsp.steps.reduction import ADD_MIDDLE, CLOSE_PAIR, MOVE_BITS, OPEN_PAIR, Folded, Forest, Share, Slope, Visit
from bsp.trees.each_node.sifting import BRANCHING, END, LENGTH, SINGLE, START, UNDECIDED, Sifter, Tokens, sift
from bsp.trees.fold.supply import Extras, Seen, Supplied, Supply


class Note(NamedTuple):
    name: str
    seen: Seen | None


class Verdicts(NamedTuple):
    """What the root tells a chunk."""

    name: str
    closes: Array
    opens: Array
    branchings: int  # that are open where it starts


def _marks(*texts: str) -> Any:
    return from_texts(texts).view(pa.large_binary())


def _stub(kind: int, length: float = 0, has_length: bool = False) -> Tokens:
    return Tokens(
        np.array([kind], np.uint8), np.array([float(length)]), np.array([has_length], np.uint8), _marks(""), _marks("")
    )


def _joined(one: Tokens, other: Tokens) -> Tokens:
    join = (np.concatenate, np.concatenate, np.concatenate, pa.concat_arrays, pa.concat_arrays)
    return Tokens(*(function([*pair]) for function, *pair in zip(join, one, other, strict=True)))


class Composer:
    """Writes all the tokens but the `last`. The lengths before its `first` kind, the `lead`, are an earlier chunk's."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.trees = file, 0
        self.lead, self.last = _stub(LENGTH), _stub(LENGTH)
        self.first: int | None = None

    def add(self, tokens: Tokens) -> None:
        tokens = _joined(self.last, tokens)
        is_own = np.append(True, tokens.kinds[1:] != LENGTH)
        starts = np.flatnonzero(is_own)
        lengths, has_length = np.add.reduceat(tokens.lengths, starts), np.maximum.reduceat(tokens.has_length, starts)
        tokens = tokens.taken(starts)._replace(lengths=lengths, has_length=has_length)
        if tokens.kinds[0] == LENGTH and len(starts) > 1:
            self.lead, self.first = tokens.taken(np.arange(1)), int(tokens.kinds[1])
            tokens = tokens.taken(np.arange(1, len(starts)))
        is_empty = (tokens.kinds[:-1] == START) & np.isin(tokens.kinds[1:], (START, END))  # a tree with no marked leaf
        if is_empty.any():
            tokens = tokens.taken(np.flatnonzero(np.append(~is_empty, True)))
        self.last, count = tokens.taken(np.arange(len(tokens.kinds))[-1:]), len(tokens.kinds) - 1
        has_comma = np.isin(tokens.kinds[:-1], (LEAF, CLOSE)) & np.isin(tokens.kinds[1:], (OPEN, LEAF))
        shown = tokens.has_length[:-1] != 0
        numbers = from_numbers(tokens.lengths[:-1], ~shown).cast(pa.large_string()).view(pa.large_binary())
        colons, commas = (
            _marks("", mark).take(from_numbers(is_due.view(np.uint8)))
            for mark, is_due in ((":", shown), (",", has_comma))
        )
        parts = tokens.heads[:count], colons, numbers, tokens.tails[:count], commas
        if count:
            _, bounds, text = pc.binary_join_element_wise(*parts, _marks("")[0], null_handling="replace").buffers()
            self._file.write(memoryview(text or b"")[: np.frombuffer(bounds, np.int64)[count]])
        self.trees += int(np.count_nonzero(tokens.kinds[:-1] == END))


class Subtrees(Supplied):
    """A forest's value is how many of its trees have a marked leaf."""

    needs_scratch = goes_down = True
    has_contexts = False

    def __init__(self, is_clade: bool, extras: Extras, destination: Destination) -> None:
        super().__init__(extras)
        self._is_clade, self._output, self.name = is_clade, destination, "clade" if is_clade else "prune"
        self.destination, self.identity = Destination(destination.path, "none"), (is_clade, extras)
        self.wants, self.empty = Wants(values=True, names=True), np.empty(0, np.int64)
        kernel(sift)

    def files_of(self, note: Note) -> list[str]:
        return [Spool(self.scratch, note.name).file_name(part) for part in ("tokens", "opens")]

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        supply, sifter, spool = Supply(reader, self.extras, (), None), Sifter(self._is_clade), Spool.new(self.scratch)
        scanner: Any = reader.scanner
        scanner.keeps_headings, marks = 1, scanner.headings
        with spool.opened("tokens") as file:
            for events in reader.blocks():
                headings = marks.items[: marks.size]
                supply.prepare(events)
                dump(sifter.sifted(events, reader.spellings, supply.cursor.tips, headings), file)
                marks.size = 0
        marked, befores, late, opened = (
            each.items[: each.size] for each in (sifter.marked, sifter.befores, sifter.late, sifter.opened)
        )
        spool.save("opens", (late, opened))
        closes, opens = (
            Slope(np.zeros(len(each), np.uint8), self.empty, each.copy()) for each in (befores, marked[1:])
        )
        return Folded(closes, marked[:1].astype(np.int64), opens, Note(spool.name, supply.seen()))

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Pair], notes: Sequence[Any]) -> None:
        super().begin_finish(chunks, pairs, notes)
        self._plan: tuple[Any, Any, list[Array]] = pairs, notes, []

    def finish(self, moves: Array, share: Share) -> Forest:
        """Count the marked children of each node that spans chunks, and in the end the marked trees."""
        stack = [0]
        for number, kind in (divmod(move, 1 << MOVE_BITS) for move in moves.tolist()):
            if kind == OPEN_PAIR:
                stack.append(0)
            elif kind == ADD_MIDDLE:
                stack[-1] += int(share.middles[number].sum())
            elif kind == CLOSE_PAIR:
                opens, closes = share.pieces[number][:2]
                marked = self._climb(opens, closes, min(stack.pop(), BRANCHING))
                stack[-1] += marked
        return np.array(stack)

    def _climb(self, opens: Slope, closes: Slope, inner: int) -> int:
        assert opens.labels is not None and closes.labels is not None
        verdicts = opens.labels[::-1] + closes.labels
        verdicts[0] += inner
        verdicts[1:] += np.maximum.accumulate(verdicts > 0)[:-1]
        self._plan[2].append(np.minimum(verdicts, BRANCHING))  # the root climbs the pairs in order
        return int(min(verdicts[-1], 1))

    def answer(self, forest: Forest) -> Any:
        if not forest.sum():
            raise Error("no leaf has the name of any of the tips, so there is no tree to write")
        return self._plan

    def _decided(self, task: Verdicts) -> Iterator[tuple[Tokens, Array]]:
        spool, closes, base = Spool(self.scratch, task.name), task.closes, 0
        late, opened = spool.mapped("opens")
        opens = np.sort(np.append(late, opened << 2 | task.opens))
        for tokens, verdicts in spool.items("tokens"):
            own = opens[slice(*np.searchsorted(opens, [base << 2, base + len(verdicts) << 2]))]
            verdicts[(own >> 2) - base] = own & 3
            unmatched = np.flatnonzero((verdicts == UNDECIDED) & (tokens.kinds == CLOSE))
            verdicts[unmatched], closes, base = closes[: len(unmatched)], closes[len(unmatched) :], base + len(verdicts)
            ends = np.flatnonzero(tokens.kinds == END)
            verdicts[ends] = BRANCHING * (verdicts[ends - 1] > 0)
            yield tokens, verdicts

    def write_text(self, task: Verdicts) -> tuple[str, Tokens, int | None, Tokens, int]:
        """Return the file, and what its composer has left to say."""
        part, branchings = Spool.new(self.scratch), task.branchings
        with part.opened("text") as file:
            composer = Composer(file)
            for tokens, verdicts in self._decided(task):
                is_kept, kinds = verdicts == BRANCHING, tokens.kinds
                if self._is_clade:
                    depths = branchings + np.cumsum(is_kept * ((kinds == OPEN).astype(np.int64) - (kinds == CLOSE)))
                    is_kept, branchings = is_kept | (depths > 0), depths[-1] if len(depths) else branchings
                else:
                    is_removed = (verdicts == SINGLE) & (kinds == CLOSE)
                    is_kept, tokens = is_kept | is_removed, tokens._replace(kinds=np.where(is_removed, LENGTH, kinds))
                composer.add(tokens.taken(np.flatnonzero(is_kept)))
        return part.path("text"), composer.lead, composer.first, composer.last, composer.trees

    def _join(self, written: Sequence[Any], output: BinaryIO) -> int:
        composer = Composer(output)
        for path, lead, first, last, trees in written:
            if first is None:
                composer.add(last)
                continue
            composer.add(_joined(lead, _stub(first)))
            copy_range(path, 0, os.path.getsize(path), output)
            composer.last, composer.trees = last, composer.trees + trees
        composer.add(_stub(END))
        return composer.trees

    def deliver(self, answer: Any, visit: Visit) -> Any:
        pairs, notes, verdicts = answer
        touching, none, tasks, branchings = by_chunk(pairs), np.empty(0, np.uint8), [], 0
        for chunk, note in enumerate(notes):
            closes = np.concatenate(
                [none, *(verdicts[pair.number] for pair in touching[chunk] if pair.closer == chunk)]
            )
            opens = np.concatenate([none, *(verdicts[pair.number] for pair in touching[chunk] if pair.opener == chunk)])
            tasks += [Verdicts(note.name, closes, opens[::-1], branchings)] if note else []
            branchings += int((opens == BRANCHING).sum() - (closes == BRANCHING).sum())
        written = visit(Subtrees.write_text, tasks)
        if self._output.kind == "arrow":  # a caller with no output gets the text
            self._join(written, text := io.BytesIO())
            return text.getvalue().decode(errors="replace")
        with self._output.opened() as output, packing(output, self._output.path) as packed:
            return self._output.count(self._join(written, packed))
