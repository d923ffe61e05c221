"""The job that gives trees."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from bsp.errors import UsageError
from bsp.outputs.destination import PICTURES, TREE_FORMATS
from bsp.trees.columns.column import Column
from bsp.trees.columns.job import ForestJob
from bsp.trees.columns.scope import Scope


def _names_in(option: str, given: Any) -> list[str]:
    if given is None:
        return []
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    if not (isinstance(names, list | tuple) and names and all(name and isinstance(name, str) for name in names)):
        raise UsageError(f"{option} takes one name or more, not {given!r}")
    return list(names)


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

    def needed(self, scope: Scope, named: Mapping[str, Column]) -> Iterable[Column]:
        raise UsageError("only --prune and --clade can write a tree so far")
