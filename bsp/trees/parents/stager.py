"""Choose the inputs of a tree job that must be staged. It imports little, since most jobs have none."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import Any

from bsp.errors import UsageError
from bsp.formats.registry import MARKUP, TABLES
from bsp.inputs.sources import HEAD, Source, peeking


def edges_of(given: Any) -> tuple[str, str] | None:
    if given is None:
        return None
    names = given.split(",") if isinstance(given, str) else list(given) if isinstance(given, Sequence) else []
    names = [name.strip() if isinstance(name, str) else "" for name in names]
    if len(names) != 2 or not all(names) or names[0] == names[1]:
        raise UsageError(f"the edges are two different columns, as in ID,PARENT, not {given!r}")
    return names[0], names[1]


def markup_format(source: Source, named: str | None) -> str | None:
    """Say which kind of phylogeny some XML or JSON is, if it is one. `named` is the user's format."""
    if named or source.format not in MARKUP.values():
        return named if named in MARKUP else None
    from bsp.trees import markup

    with peeking(source) as opened:
        return markup.format_of(source, opened.prefix(HEAD))


@dataclass(frozen=True)
class ParentsStager:
    """A `Stager`."""

    edges: tuple[str, str] | None
    is_columnar: bool
    reads_attributes: bool
    matches_names: bool
    has_burnin: bool

    @property
    def format_if_unknown(self) -> str:
        return "csv" if self.edges else ""

    def staged(
        self, sources: Sequence[Source], named: str | None, scratch: Callable[[], str], warnings: set[str]
    ) -> Iterator[Source]:
        if self.edges and not any(source.format in TABLES for source in sources):
            raise UsageError(f"--edges is for a table of parents, and {sources[0].path} is {sources[0].format}")
        markup_of = cache(partial(markup_format, named=named))
        # Beside an input that only a scanner can read, a job reads the tables that way too.
        is_columnar = self.is_columnar and all(
            each.format in TABLES or (each.is_rereadable and markup_of(each)) for each in sources
        )
        is_behind_pipe = False  # whose writer may be waiting for us to finish it, before it opens the next
        for number, parts in enumerate(_by_table(sources)):
            source = parts[0]
            markup = markup_of(source) if named or source.is_rereadable or not is_behind_pipe else None
            if not markup and source.format not in TABLES:
                is_behind_pipe |= not source.is_rereadable
                yield source
                continue
            if self.has_burnin:
                raise UsageError(f"a burn-in is for Newick and NEXUS, and {source.path} is {markup or 'a table'}")
            folder = os.path.join(scratch(), str(number))
            parents = self._parents(parts, markup, warnings)
            yield parents.staged(folder, is_columnar, self.reads_attributes, self.matches_names)

    def _parents(self, parts: Sequence[Source], markup_format: str | None, warnings: set[str]) -> Any:
        from bsp.trees.parents.staging import Parents

        if not markup_format:
            return Parents(parts, self.edges, warnings)
        from bsp.trees import markup

        return Parents(parts, None, warnings, markup.table_of(parts[0], warnings.add))


def _by_table(sources: Sequence[Source]) -> Iterator[list[Source]]:
    for folder, group in groupby(sources, lambda source: source.part_of):
        parts = list(group)
        yield from [parts] if folder else ([source] for source in parts)
