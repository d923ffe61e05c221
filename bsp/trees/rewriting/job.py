"""The job that gives trees."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bsp.errors import Error, UsageError
from bsp.formats.newick.comments import copy_comments
from bsp.inputs.sources import Source
from bsp.native.cache import kernel
from bsp.outputs.destination import PICTURES, TREE_FORMATS, Destination
from bsp.trees.columns.column import Column
from bsp.trees.columns.forest import Forest, View
from bsp.trees.columns.job import ForestJob, Reading
from bsp.trees.columns.scope import Scope
from bsp.trees.rewriting import keeping, texts, writing
from bsp.trees.rewriting.reordering import ladderizing
from bsp.trees.rewriting.rerooting import rerooting
from bsp.trees.rewriting.steps import Step, after_a_step, facts_within, on_input

OTHER_FORMS = (".pdf", ".eps", ".jpg", ".jpeg", ".tif", ".tiff", ".html", ".xml", ".phyloxml", ".nexml", ".json")


def _names_in(option: str, given: Any) -> list[str]:
    if given is None:
        return []
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    if not (isinstance(names, list | tuple) and names and all(name and isinstance(name, str) for name in names)):
        raise UsageError(f"{option} takes one name or more, not {given!r}")
    return list(names)


def _count_trees(view: View) -> int:
    return int((view.depths == 0).sum())


@dataclass(frozen=True, kw_only=True)
class RewriteJob(ForestJob):
    """The steps are taken in the order of these fields, each on the forest that the one before it left."""

    prune: bool = False
    clade: bool = False
    drop: str | None = None
    collapse: str | None = None
    reroot: Any = None
    ladderize: bool = False
    annotate: Any = None
    color: str | None = None
    to: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _names_in("--reroot", self.reroot), _names_in("--annotate", self.annotate)
        if self.prune and self.clade:
            raise UsageError("--prune does not go with --clade")
        if (self.prune or self.clade) and not self.extras.tips:
            raise UsageError(f"{'a clade' if self.clade else 'pruning a tree'} needs its leaves; name them with --tips")
        if self.destination.is_written and self.destination.kind:
            where = f"{self.destination.shown} as {self.destination.kind}"
            raise UsageError(f"a tree is written as Newick or NEXUS, or drawn, so it cannot go to {where}")
        if not self.to and (self.destination.path or "").lower().endswith(OTHER_FORMS):
            raise UsageError(f"a tree cannot be written as {self.destination.shown}; use .nwk, .nex, .svg or .png")
        if self.to not in (None, *TREE_FORMATS):
            raise UsageError(f"unknown format {self.to!r} for a tree; choose from {', '.join(TREE_FORMATS)}")
        if self.color is not None and self.form not in PICTURES:
            raise UsageError("--color is for a picture; give an --output that ends in .svg or .png")
        if self.annotate is not None and self.form in PICTURES:
            raise UsageError("a picture has no annotations; to show a column, use --color")

    @property
    def form(self) -> str:
        return self.to or self.destination.tree_form or "newick"

    @property
    def outputs(self) -> list[str]:
        return list(filter(None, [self.destination.of_table("tree").path]))

    def _plan(self, scope: Scope) -> tuple[list[Step], Scope]:
        """Return the steps, and the scope of the forest that they leave."""
        tips = [] if self.reroot == "midpoint" else _names_in("--reroot", self.reroot)
        makers: list[tuple[bool, Callable[[Scope], list[Step]]]] = [
            (self.prune, lambda now: keeping.pruning(now.fact("marked"))),
            (self.clade, lambda now: keeping.taking_clade(now.fact("marked"), now.fact("value"))),
            (self.drop is not None, lambda now: keeping.dropping(now.condition(str(self.drop)))),
            (
                self.collapse is not None,
                lambda now: keeping.collapsing(now.condition(str(self.collapse)), now.fact("value")),
            ),
            (self.reroot is not None, partial(rerooting, tips)),
            (self.ladderize, lambda _: ladderizing()),
        ]
        steps, later = list[Step](), after_a_step(scope)
        for make in (make for is_asked, make in makers if is_asked):
            steps += make(later if steps else scope)
        return steps, later if steps else scope

    def _spelled(self, scope: Scope) -> writing.Spelled:
        annotated = _names_in("--annotate", self.annotate)
        return writing.Spelled(scope, annotated, self.form == "nexus", self.reroot is not None)

    def _given(self, scope: Scope) -> list[Column]:
        if self.form in PICTURES:
            from bsp.trees import pictures

            pictures.check(self.destination)
            return pictures.needed(scope, self.color)
        return [self._spelled(scope)]

    def _with_supports(self) -> "RewriteJob":
        """A table or phyloXML has no labels or comments in which its supports would pass through."""
        names = _names_in("--annotate", self.annotate)
        is_covered = self.form in PICTURES or {"support", "@support"} & {*names}
        return self if is_covered else replace(self, annotate=["@support", *names])

    def __call__(self, sources: Sequence[Source]) -> Reading:
        reading = ForestJob.__call__(self._with_supports() if any(each.table for each in sources) else self, sources)
        reading.destination = Destination(self.destination.of_table("tree").path, "none")  # no rows flow
        kernel(writing.lay_out), kernel(texts.join_nodes), kernel(copy_comments)
        return reading

    def needed(self, scope: Scope, named: Mapping[str, Column]) -> Iterable[Column]:
        steps, last = self._plan(scope)
        columns = [*(column for step in steps for column in step.reads), *self._given(last)]
        return [*columns, *on_input(facts_within(columns), scope).values()]

    def give(self, reading: Reading, forest: Forest, scope: Scope, named: Mapping[str, Column]) -> Any:
        if not forest.count:
            raise Error("there is no tree to write")
        steps, last = self._plan(scope)
        for done, step in enumerate(steps, 1):
            facts = facts_within([*(column for each in steps[done:] for column in each.reads), *self._given(last)])
            forest = step.take(forest, on_input(facts, scope) if done == 1 else facts)
        destination = self.destination.of_table("tree")
        if self.form in PICTURES:
            from bsp.trees import pictures

            pictures.draw(forest, last, self.color, destination)
            return destination.count(sum(forest.each(_count_trees)))
        is_of_tables = all(source.table for source in reading.sources)
        return writing.write(forest, self._spelled(last), destination, is_of_tables)
