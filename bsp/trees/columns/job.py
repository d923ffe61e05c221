"""Jobs that read their input into a forest, and then work on its columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from bsp.base.spool import Spool
from bsp.errors import UsageError
from bsp.formats.events import Wants
from bsp.formats.format import Tally
from bsp.formats.reader import Reader
from bsp.formats.registry import format_class
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source
from bsp.native.cache import kernel
from bsp.outputs.destination import Destination
from bsp.steps.noting import Noting
from bsp.steps.reduction import Folded, Visit
from bsp.steps.schedule import NO_CONTEXTS
from bsp.trees.columns import attributes, facts
from bsp.trees.columns.accumulations import Down, Up
from bsp.trees.columns.column import Column, Fact, all_within
from bsp.trees.columns.definitions import Definitions
from bsp.trees.columns.forest import Forest, link
from bsp.trees.columns.reading import PLACES, Piece, forest_of, number_nodes, save_blocks
from bsp.trees.columns.scope import Scope, typed_attribute
from bsp.trees.columns.text_types import NO_VALUES, TEXTS, Fit, fit_of
from bsp.trees.fold.node import may_read
from bsp.trees.fold.supply import Seen, Supplied, Supply
from bsp.trees.jobs import OfNodes, attribute_of, by_state_call, check_laws, needs_of
from homs import Downward, Homomorphism
from homs.catalog import BUILT_INS
from homs.lookup import Finder

if TYPE_CHECKING:
    from bsp.trees.columns.algebra import Algebra

PART_EVENTS, PART_CELLS = 1 << 19, 1 << 22  # a part ends after so many events, or fewer if its values are wide
FACT_COLUMNS = ("tree", "tree-name", "file-name")
HIDDEN = "in an expression, {0} is the node's own; for the table's column of that name, write attribute({0!r})"


def _is_fact(part: Any) -> bool:
    return isinstance(part, str) and (part in FACT_COLUMNS or part.startswith("@"))


@dataclass(frozen=True, kw_only=True)
class ForestJob(OfNodes):
    """`values` are homomorphisms, `Downward`s and facts, and `let` expressions. Each may read those before it."""

    values: Mapping[str, Homomorphism | Downward | str] = field(default_factory=dict)
    let: Mapping[str, str] = field(default_factory=dict)
    value: str | None = None
    checks_laws: bool = True
    destination: Destination = field(default_factory=Destination)

    def __post_init__(self) -> None:
        attribute_of(self.value)
        if clash := {"node", "parent"} & {*self.values, *self.let} or {"name"} & self.values.keys():
            raise UsageError(f"a value cannot be called {clash.pop()!r}, since every row has that column")

    @property
    def is_columnar(self) -> bool:
        """Whether it needs nothing of a table that only a scanner gives."""
        plain = (
            _is_fact(part) or part in BUILT_INS if isinstance(part, str) else False for part in self.values.values()
        )
        return all(plain) and not (self.value or self.extras.data or self.extras.tips or self.extras.burnin)

    def needed(self, scope: Scope, named: Mapping[str, Column]) -> Iterable[Column]:
        """Return all the columns that `give` may read, so that their facts are read and their faults found first."""
        raise NotImplementedError

    def give(self, reading: "Reading", forest: Forest, scope: Scope, named: Mapping[str, Column]) -> Any:
        """Return the answer. `named` has the columns of `values` and `let`, by their headers. Called on the root."""
        raise NotImplementedError

    def __call__(self, sources: Sequence[Source]) -> "Reading":
        return Reading(self, sources)


class Note(NamedTuple):
    pieces: list[Piece]
    fits: dict[str, Fit]
    seen: Seen | None
    rootings: bytes


class Reading(Noting, Supplied):
    needs_scratch = goes_down = True

    def __init__(self, job: ForestJob, sources: Sequence[Source]) -> None:
        parts = {name: part for name, part in job.values.items() if not _is_fact(part)}
        named = [str(part) for part in job.values.values() if _is_fact(part) and part not in FACT_COLUMNS]
        self.job, self.sources, self.destination = job, sources, job.destination
        self._is_columnar = job.is_columnar and all(source.table for source in sources)
        self._staged = attributes.staged_types(sources) if any(source.table for source in sources) else {}
        unchecked = replace(job, checks_laws=False)
        found, extras, warnings = unchecked.resolved(
            parts, Finder(Homomorphism, Downward), sources, named * (not self._is_columnar)
        )
        super().__init__(extras)
        self.warnings |= warnings
        calls = {name: call for name, part in parts.items() if (call := by_state_call(part))}
        counting = {
            name: list(extras.states[call[2]]) if call[1] == "count-by" else None for name, call in calls.items()
        }
        check = partial(check_laws, sources=sources, job=replace(job, extras=extras)) if job.checks_laws else bool
        self._definitions = Definitions(found, counting, check, self.warnings)  # type: ignore[arg-type]
        self.name = ",".join([*job.values, *job.let]) or "the nodes"
        self.identity = found, repr(replace(job, values={})), list(job.values), named, extras
        self._plan(self._scope(self._staged_attributes() if self._is_columnar else None))

    def algebra(self, name: str) -> "Algebra":
        return self._definitions.algebra(name)

    def _existing(self) -> list[str]:
        data = self.extras.data.columns if self.extras.data else ()
        return [*data, *attributes.names_in_heads(self.sources)[0]]

    def _staged_attributes(self) -> dict[str, Column]:
        names = (name[1:] for name in self._staged if name.startswith("@"))
        return {name: attributes.staged_attribute(name, self._staged[f"@{name}"]) for name in names}

    def _as_staged(self) -> dict[str, Column]:
        """Return the attributes that only tables give. They need no scanner, and keep their types."""
        given = self.extras.data.columns if self.extras.data else ()
        staged = self._staged_attributes() if all(source.table for source in self.sources) else {}
        return {name: column for name, column in staged.items() if name not in given}

    def _scope(self, known: Mapping[str, Column] | None, **options: Any) -> Scope:
        id_type = self._staged.get("node", pa.int64())
        return Scope(self.algebra, known, id_type, bool(self.extras.tips), self._existing, **options)

    def _named(self, scope: Scope) -> dict[str, Column]:
        computed, named = self._definitions.columns(scope), dict[str, Column]()
        for name, part in self.job.values.items():
            if name in computed:
                named |= computed[name]
            else:
                named[name] = scope.attribute(str(part)[1:]) if str(part).startswith("@") else scope.fact(str(part))
        # The built-in `value` has 0 for a missing length, and `marked` counts.
        scope.own |= {name: column for name, column in named.items() if name not in ("value", "marked")}
        for name, expression in self.job.let.items():
            scope.own[name] = named[name] = scope.column(expression)
        return named

    def _plan(self, scope: Scope) -> None:
        """Find what must be read, and load the kernels."""
        columns = list(all_within(self.job.needed(scope, self._named(scope))))
        if guessed := [name for name in scope.guessed if not (self.extras.data and name in self.extras.data.columns)]:
            names, are_all = attributes.names_in_heads(self.sources)
            for name in (name for name in guessed if are_all and name not in names):
                raise scope.unknown(name, self._existing())
        algebras = [self.algebra(column.algebra) for column in columns if isinstance(column, Up | Down)]
        self._has_all_contexts = all(each.has_contexts for each in algebras if each.is_up)
        widths = [max(each.width, each.compiled.label_width, each.compiled.shown_width) for each in algebras]
        self._part_events = min(PART_EVENTS, PART_CELLS // max(widths, default=1))
        has_attributes = self.extras.data or any(format_class(each.format).has_attributes for each in self.sources)
        wanted = {column.name for column in columns if isinstance(column, Fact)}
        self._reads_rootings, wanted = "rooting" in wanted, wanted - {*PLACES}
        wanted |= {f"@{name}" for name in scope.asked if has_attributes}
        self._facts = [] if self._is_columnar else sorted(wanted - {f"@{name}" for name in self._as_staged()})
        labellers = [self.algebra(name.removeprefix("label ")) for name in self._facts if name.startswith("label ")]
        values = "value" in self._facts or any(may_read(each.definition.label) for each in labellers)
        self.wants = Wants(values=values, value_attribute=attribute_of(self.job.value) if values else None, names=True)
        self._members = [member for each in labellers for member in each.compiled.members]
        self._members += ["tree-name"] * ("tree-name" in wanted)
        self._members += ["attribute"] * bool(self.wants.value_attribute or any(each[0] == "@" for each in self._facts))
        kernel(number_nodes), kernel(link)

    def _read(self, block: facts.Block, name: str) -> Any:
        if name.startswith("label "):
            algebra = self.algebra(name.removeprefix("label "))
            return algebra.labels_of_events(block.supply.cursor, block.events, block.indices)
        return block.attribute(name[1:]) if name.startswith("@") else facts.READERS[name](block)

    def fold(self, reader: Reader, chunk: Chunk) -> Folded:
        supply, pieces = Supply(reader, self.extras, self._members, self.wants.value_attribute), list[Piece]()
        kinds, read = list[Any](), {name: list[Any]() for name in self._facts}
        fits = {name: Fit() for name in self._facts if name.startswith("@")}
        rootings = facts.rootings_of(reader) if self._reads_rootings else bytes

        def save() -> None:
            pieces.append(save_blocks(self.scratch, kinds, read, reader.format.labels_at_close))
            for each in (kinds, *read.values()):
                each.clear()

        for events in reader.blocks():
            supply.prepare(events)
            block = facts.Block(reader, supply, self.wants.value_attribute)
            kinds.append(block.kinds.copy())
            for name, values in read.items():
                values.append(self._read(block, name))
                if name in fits and fits[name].type < TEXTS and values[-1].null_count < len(values[-1]):
                    fits[name] = fits[name].joined(fit_of(values[-1]))
            if sum(map(len, kinds)) >= self._part_events:
                save()
        if sum(map(len, kinds)):
            save()
        return self.folded(reader, Note(pieces, fits, supply.seen(), rootings()))

    def files_of(self, note: Note) -> list[str]:
        return [Spool("", piece.saved.name).file_name("part") for piece in note.pieces]

    def check_tally(self, tally: Tally) -> None:
        self.tally = attributes.staged_tally(self.sources) if self._is_columnar else tally

    def begin_finish(self, chunks: Sequence[Chunk], pairs: Sequence[Any], notes: Sequence[Any]) -> None:
        super().begin_finish(chunks, pairs, notes)
        self._inputs, self._fits = list[tuple[Source, list[Piece], bytearray]](), dict[str, Fit]()
        for chunk, note in zip(chunks, notes, strict=True):
            self._inputs += [(chunk.source, [], bytearray())] * chunk.is_first
            self._inputs[-1][1].extend(note.pieces if note else ())
            self._inputs[-1][2].extend(note.rootings if note else b"")
            self._fits |= {
                name: fit.joined(self._fits.get(name, Fit())) for name, fit in (note.fits if note else {}).items()
            }

    def answer(self, forest: Any) -> Any:
        return self._inputs, self._fits, self.tally

    def _read_attributes(self, forest: Forest) -> dict[str, Column]:
        fits = {name[1:]: self._fits.get(name, Fit()) for name in self._facts if name.startswith("@")}
        given = self.extras.data.columns if self.extras.data else ()
        return {
            name: typed_attribute(name, attributes.type_of(forest, name, fit))
            for name, fit in fits.items()
            if fit.type != NO_VALUES or name in given or f"@{name}" in self._staged
        }

    def deliver(self, answer: Any, visit: Visit) -> Any:
        self._inputs, self._fits, self.tally = answer
        forest = forest_of(self, visit, self._inputs, self.extras.burnin_of, self._is_columnar)
        known = self._as_staged() | self._read_attributes(forest)
        scope = self._scope(known, spelling=cache(partial(attributes.spelling_of, forest)))
        named = self._named(scope)
        list(self.job.needed(scope, named))
        given = {*self._staged_attributes(), *(self.extras.data.columns if self.extras.data else ())}
        self.warnings |= {HIDDEN.format(name) for name in (scope.meant_own - scope.asked) & given}
        if "value" not in self.job.let:
            self.warnings |= needs_of(scope.used, self.job.value).check(self.tally)
        if self.occasion.algorithm == "mating" and not self._has_all_contexts:
            self.warnings.add(NO_CONTEXTS)
        return self.job.give(self, forest, scope, named)
