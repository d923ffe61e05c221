"""A run from its inputs and options up to the first superstep."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

from bsp.base import urls
from bsp.base.controls import harmless
from bsp.base.files import STANDARD_INPUT, would_replace
from bsp.driver.staging import Staging
from bsp.driver.workers import ranks_for
from bsp.errors import InputError, UsageError
from bsp.formats.gathering import Gathering, holds_no_tree
from bsp.formats.registry import INPUT_FORMATS, TABLES
from bsp.inputs.archives import file_under
from bsp.inputs.chunks import Chunk, Pace, cut, idle_notice
from bsp.inputs.places import File, ObjectName, Pipe, TableName
from bsp.inputs.repairs import DEFAULT, LENIENT, STRICT, Repairs
from bsp.inputs.sources import Source, is_pipe
from bsp.outputs.destination import Destination
from bsp.outputs.linked import check_not_inputs
from bsp.outputs.outlet import Outlet
from bsp.steps.job import Job, Pass, Stager
from bsp.steps.schedule import ALGORITHMS
from bsp.team.team import Team

CHUNK_LIMIT = 10_000_000


class ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Input: TypeAlias = str | os.PathLike[str] | IO[bytes] | ArrowTable
Inputs: TypeAlias = Input | Iterable[Input]


@dataclass(frozen=True)
class Request:
    """What to run, and on what."""

    recipe: Any  # a `Job`, or else the `Recipe` of its one pass
    paths: tuple[str, ...]
    format: str | None = None
    algorithm: str = "hybrid"
    chunks: int | None = None
    mode: str = DEFAULT
    shows_progress: bool = False
    output: str | None = None
    report: str | None = None
    outlet: Outlet | None = None  # for rows that do not go to standard output
    outputs: Sequence[Destination] = ()  # of the job that a pass belongs to
    format_if_empty: str = ""  # an empty input is an error, unless a schema says what it lacks
    known_sources: Sequence[Source] = ()  # from before an earlier pass
    skipped: Repairs | None = None  # inputs that are broken, once a lenient run has looked
    staging: Staging | None = None  # while a job that has a stager runs

    def __post_init__(self) -> None:
        if not self.paths:
            raise UsageError("no input was given")
        if self.paths.count(STANDARD_INPUT) > 1:
            raise UsageError("standard input can be read only once")
        if self.format not in (None, *INPUT_FORMATS):
            raise UsageError(f"unknown format {self.format!r}; choose from {', '.join(INPUT_FORMATS)}")
        if self.algorithm not in ALGORITHMS:
            raise UsageError(f"unknown algorithm {self.algorithm!r}; choose from {', '.join(ALGORITHMS)}")
        if self.chunks is not None and not (isinstance(self.chunks, Integral) and 1 <= self.chunks <= CHUNK_LIMIT):
            raise UsageError(f"the number of chunks must be an integer from 1 to {CHUNK_LIMIT:,}, not {self.chunks!r}")

    @property
    def pace(self) -> Pace:
        return self.recipe.pace if isinstance(self.recipe, Pass) else Pace.AT_ONCE

    @property
    def destination(self) -> Destination:
        return getattr(self.recipe, "destination", Destination())  # a job that gives one value has none

    @property
    def all_outputs(self) -> Sequence[Destination]:
        if not isinstance(self.recipe, Job):
            return self.outputs
        destination = self.destination
        if destination.is_dataset or destination.path is None:  # a dataset is checked again once it has its name
            return [destination] if destination.path else []
        return [replace(destination, path=path).of_table("") for path in self.recipe.outputs or [destination.path]]

    def note(self, text: str) -> None:
        if self.shows_progress:
            print(f"note: {harmless(text)}", file=sys.stderr, flush=True)

    def _gathered(self, gathering: Gathering) -> Iterator[Source]:
        for path in self.paths:
            sources, others = list(gathering.sources(path)), len(gathering.passed_over)
            if not sources and (others or self.mode != LENIENT):
                raise holds_no_tree(path)
            if others:
                self.note(f"passed over {others:,} files that are no trees, such as {gathering.passed_over[0]!r}")
                gathering.passed_over.clear()
            yield from sources

    @property
    def stager(self) -> Stager | None:
        return self.staging.stager if self.staging else self.recipe.stager if isinstance(self.recipe, Job) else None

    def gathering(self) -> Gathering:
        if_unknown = self.stager.format_if_unknown if self.stager else ""
        return Gathering(self.format, self.mode, format_if_empty=self.format_if_empty, format_if_unknown=if_unknown)

    def sources(self, gathering: Gathering | None = None) -> list[Source]:
        gather = partial(self._unstaged, gathering)
        return self.staging.sources(gather) if self.staging else gather()

    def _unstaged(self, gathering: Gathering | None) -> list[Source]:
        if self.known_sources:
            return list(self.known_sources)
        for output in (outputs := self.all_outputs):
            output.check([*self.paths, *([self.report] if self.report else [])])
        sources = list(self._gathered(gathering or self.gathering()))
        for table in () if self.stager else (source for source in sources if source.format in TABLES):
            raise InputError(table.path, "this is a table, which can be read only as a tree, as by --hom or --let")
        for output in (each for each in outputs if urls.is_url(each.path or "")):
            rest = f"{urls.shown(output.rest_folder)}/" if output.rest_folder else ()
            for name in (each.path for each in sources if each.path == output.shown or each.path.startswith(rest)):
                raise UsageError(f"{name} is an input, and would be overwritten")
        outputs = [*outputs, Destination(self.report)]
        check_not_inputs(outputs, (file_under(source.place) for source in sources))
        for path in (each.path for each in outputs if each.path and os.path.isfile(each.path)):
            if would_replace(path, _dtds_of(sources)):
                raise UsageError(f"{path} is the DTD of an input, and would be overwritten")
        return sources

    def readable_sources(self, team: Team, gathering: Gathering | None = None) -> list[Source]:
        if STANDARD_INPUT in self.paths and team.size > 1:
            raise UsageError("standard input works on one rank only; leave out mpirun, or use a file or a named pipe")
        return self.sources(gathering)

    def cut(self, team: Team, workers: int | None) -> tuple[list[Chunk], int]:
        """Return the chunks, and the number of ranks that they are for."""
        sources = self.readable_sources(team)
        ranks = ranks_for(sources, team, workers, self.pace)
        if self.pace == Pace.IN_TURN:
            return cut(sources, None, 1, self.pace), team.size
        chunks = cut(sources, self.chunks, ranks, self.pace)
        return self.announced(chunks, ranks) if workers or team.is_launched else chunks, ranks

    def shared_cut(self, team: Team, workers: int | None) -> tuple[list[Chunk], int]:
        """Cut on the root. Collective."""

        own: list[Chunk] = []

        def cut_to_columns() -> tuple[list[Any], int]:
            own[:], ranks = self.cut(team, workers)
            return list(zip(*own, strict=True)), ranks

        columns, ranks = team.on_root(cut_to_columns)
        return own or list(map(Chunk._make, zip(*columns, strict=True))), ranks

    def announced(self, chunks: list[Chunk], workers: int) -> list[Chunk]:
        """Tell of idle ranks now, while the user can still act on it."""
        if self.shows_progress and (notice := idle_notice(chunks, workers)):
            self.note(notice)
        return chunks

    def refuse_pipes(self) -> None:
        for path in (path for path in self.paths if isinstance(path, ObjectName) or is_pipe(path)):
            raise UsageError(f"{path} is a pipe or a file object, which a task could not read again; save it to a file")


def _dtds_of(sources: Sequence[Source]) -> Iterator[str]:
    first_pipe = next((source for source in sources if not source.is_rereadable), None)
    for source in (source for source in sources if source.format == "xml" and isinstance(source.place, File | Pipe)):
        from bsp.formats.xml.doctype import dtd_files

        if source.is_rereadable or source is first_pipe:
            yield from dtd_files(source)
        else:  # its writer may be waiting for us to finish the first, so we cannot look yet
            yield from map(str, Path(source.path).parent.glob("*.[dD][tT][dD]"))


def first_output(job: Job) -> str | None:
    """A table's name takes the place of `{}` in an output."""
    return job.outputs[0] if job.outputs else job.destination.of_table("").path


def mode_of(lenient: bool, strict: bool) -> str:
    if lenient and strict:
        raise UsageError("a run is lenient or strict, not both")
    return LENIENT if lenient else STRICT if strict else DEFAULT


def _is_table(given: Any) -> bool:
    """A series of paths can be an Arrow stream too."""
    return hasattr(type(given), "__arrow_c_stream__") and not hasattr(type(given), "dtype")


def _path_of(given: Any) -> str:
    if isinstance(given, str | bytes | os.PathLike):
        return os.fsdecode(given)
    if _is_table(given):
        return TableName.of(given)
    if not hasattr(given, "read") or isinstance(given, io.TextIOBase):
        raise UsageError(
            f"an input must be a path, a URL, a binary file object, an Arrow table or a Tree, not {given!r}"
        )
    return ObjectName.of(given)


def paths_of(inputs: Inputs) -> tuple[str, ...]:
    is_one = isinstance(inputs, str | bytes) or _is_table(inputs) or hasattr(inputs, "read")
    is_one = is_one or not isinstance(inputs, Iterable)
    return tuple(map(_path_of, [inputs] if is_one else inputs))  # type: ignore[arg-type]
