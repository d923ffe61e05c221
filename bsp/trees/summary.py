"""What `hillfold` says of some trees when it is given no job, from one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple

from bsp.formats.format import Tally
from bsp.formats.newick.keys import Keys, find_new_key
from bsp.formats.reader import Reader
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source
from bsp.native.cache import kernel
from bsp.steps.reduction import Folded, Forest, Reduction
from bsp.text.name_table import index_names
from bsp.trees.fold.folding import Fold, GrowingHill
from bsp.trees.fold.supply import Extras, Seen
from bsp.trees.jobs import OfNodes, require_newick
from homs import Context, Homomorphism, combine, height, leaves, max_path, size, total
from homs.algebra import nothing

MOST_ATTRIBUTES = 100

roots = Homomorphism(
    label=nothing,
    leaf=lambda a: 1,
    node=lambda a, below: 1,
    merge=add,
    unit=0,
    context=Context(lift=lambda a, before, after: 1, compose=lambda outer, inner: outer, apply=lambda one, x: one),
)
FIGURES = combine(roots, leaves, size, height, max_path, total)


class Note(NamedTuple):
    seen: Seen | None
    attributes: list[str]


class Summary(Fold):
    """The figures hold for any format. One that has attributes needs a `Keys` of its own to list them."""

    name = "summary"

    def __init__(self, extras: Extras, columns: Sequence[str] = ()) -> None:
        """`columns` are the attributes of the inputs that are tables."""
        super().__init__(FIGURES, extras=extras)
        self.identity, self._tally, self._columns = (self.name, extras), Tally(), columns
        kernel(find_new_key), kernel(index_names)

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        hill = GrowingHill(self, reader)
        keys = Keys(reader, MOST_ATTRIBUTES + 1) if reader.format.labels_at_close else None
        for events in reader.blocks():
            hill.add(events)
            if keys:
                keys.add_block()
        folded = hill.finished()
        return folded._replace(note=Note(folded.note, keys.names if keys else []))

    def check_tally(self, tally: Tally) -> None:
        self._tally = tally

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        super().begin_finish(chunks, pairs, notes)
        found = (name for note in notes if note for name in note.attributes)
        self._attributes = list(dict.fromkeys([*self._columns, *found]))

    def answer(self, forest: Forest) -> dict[str, Any]:
        *counts, longest, length = super().answer(forest)
        _, measured, bare = self._tally
        answer: dict[str, Any] = {
            name: int(max(count, 0)) for name, count in zip(("trees", "leaves", "nodes", "height"), counts, strict=True)
        }
        if answer["trees"] and (measured or not bare):
            # The last digits of a sum depend on the cuts.
            answer |= {"longest path": float(f"{longest:.12g}"), "total length": float(f"{length:.12g}")}
        answer["missing lengths"] = "none" if not bare else f"{bare} of {bare + measured}" if measured else "all"
        names = self._attributes[:MOST_ATTRIBUTES] + ["and more"] * (len(self._attributes) > MOST_ATTRIBUTES)
        return answer | {"attributes": ", ".join(names) or "none"}


@dataclass(frozen=True)
class SummaryJob(OfNodes):
    @property
    def reads_attributes(self) -> bool:
        return False

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        if self.extras.burnin:
            require_newick("a burn-in", sources)
        return Summary(self.extras, [name for source in sources if source.table for name in _attributes_of(source)])


def _attributes_of(source: Source) -> list[str]:
    from bsp.trees.staged import Staged

    return [key[1:] for key in Staged(source.table).types if key.startswith("@")]
