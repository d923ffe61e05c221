"""What a load that recurs asks of its tables."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bsp.base.files import STANDARD_INPUT, check_destination, would_replace
from bsp.base.packing import split_extension
from bsp.errors import Error, UsageError
from bsp.inputs.archives import file_under
from bsp.inputs.sources import Source
from bsp.outputs.destination import Destination
from bsp.outputs.linked import check_not_inputs
from bsp.steps.job import Course

if TYPE_CHECKING:
    from bsp.shred.schema_file import Schema

NEARLY = 0.65  # by difflib's measure, which gives 0.67 for three letters of which two are swapped


class Unplaced(Error):
    """A value does not fit, and the tape has no places. A slower pass that keeps them can tell where it is."""


def schema_path(given: Any) -> str | None:
    if not isinstance(given, str | os.PathLike | None) or given in ("", STANDARD_INPUT):
        raise UsageError(f"a schema must be the path of a file, not {given!r}")
    return None if given is None else os.fspath(given)


@dataclass(frozen=True)
class Load:
    schema: "Schema | None" = None
    save_as: str | None = None
    rest: str | None = None
    excluded: tuple[str, ...] = ()
    flattens: bool = False
    locates: bool = False  # whether the tape keeps each node's place
    schema_path: str | None = None

    def __bool__(self) -> bool:
        return self != Load()

    @classmethod
    def of(
        cls,
        use_schema: Any = None,
        save_schema: Any = None,
        rest: Any = None,
        exclude: Any = None,
        flatten: Any = False,
    ) -> "Load":
        excluded = tuple(exclude) if isinstance(exclude, Iterable) and not isinstance(exclude, str) else (exclude,)
        if exclude is not None and not all(isinstance(name, str) for name in excluded):
            raise UsageError(f"exclude takes the names of columns, not {exclude!r}")
        if rest is not None and not (use_schema and isinstance(rest, str) and rest):
            raise UsageError("--rest names a column for what a schema has no room for, so it needs --use-schema")
        schema = None
        if path := schema_path(use_schema):
            from bsp.shred.schema_file import read_schema

            schema = read_schema(path)
        if (save_as := schema_path(save_schema)) and (extension := split_extension(save_as)[1]):
            raise UsageError(f"cannot write {save_as}: a schema is not compressed; leave out {extension}")
        return cls(schema, save_as, rest, excluded * (exclude is not None), bool(flatten), schema_path=path)

    @property
    def format(self) -> str:
        return self.schema.format if self.schema else ""

    def output_for(self, output: Any, to: str | None) -> Any:
        """Flat tables lie side by side in a folder, each as a dataset or as a file of another format."""
        path = os.fspath(output) if isinstance(output, os.PathLike) else output
        if not (self.flattens and isinstance(path, str) and path) or "{}" in path or os.path.splitext(path)[1]:
            return output
        return path.removesuffix("/") + ("/{}/" if to in (None, "parquet") else f"/{{}}.{to}")

    def check_spared(self, output: str | None) -> None:
        if output and would_replace(output, filter(None, [self.schema_path, self.save_as])):
            raise UsageError(f"{output} is the schema, and would be overwritten")

    def check_named(self, outputs: Sequence[Destination], sources: Iterable[Source], *others: str | None) -> None:
        """Refuse outputs that would replace a file that is read. Only now do all have their tables' names."""
        check_not_inputs(outputs, [*(file_under(source.place) or source.path for source in sources), *others])
        for output in outputs:
            self.check_spared(output.path)

    def check_excluded(self, met: Collection[str], warnings: set[str]) -> None:
        """`met` has what was left out of this input. A name that a schema lacks may be that of a rare field."""
        if not (self.schema and self.excluded):
            return
        from difflib import get_close_matches

        from bsp.shred.types import parts_of

        known = {address for table in self.schema.tables.values() for address, _ in parts_of(table.type)}
        by_lower = {address.lower(): address for address in sorted(known)}
        for name in (name for name in self.excluded if name not in known and name not in met):
            cause = f"{name!r} is to be excluded, but neither the schema nor the input has it"
            for near in get_close_matches(name.lower(), by_lower, 1, NEARLY):
                advice = 'If not, add it to the schema with the type "excluded"'
                raise UsageError(f"{cause}; did you mean {by_lower[near]!r}? {advice}")
            warnings.add(cause)

    def check_files(self, course: Course, outputs: Sequence[str | None]) -> None:
        def check(inputs: Sequence[str]) -> None:
            for output in outputs:
                self.check_spared(output)
            if self.save_as:
                check_destination(self.save_as, inputs)

        if self.schema_path or self.save_as:
            course.look(partial(check, [*course.paths, *(source.path for source in course.sources)]))

    def check_format(self, sources: Sequence[Source]) -> None:
        if self.schema and (other := next((each for each in sources if each.format != self.schema.format), None)):
            raise UsageError(f"the schema is for {self.schema.format}, and {other.path} is {other.format}")

    def check(self, destination: Destination, gives_all: bool) -> None:
        """With `gives_all`, the answer has room for any number of tables."""
        has_room = destination.sql or "{}" in (destination.path or "") or destination.kind == "none"
        if self.flattens and not (has_room or (gives_all and not destination.path)):
            raise UsageError(
                "--flatten makes a table of each list, so give --output a folder, or {} as in 'out_{}.csv'"
            )


def locating_misfits(job: Any, course: Course, has_types: bool, run: Callable[[Any], Any]) -> Any:
    """Run a job that has a load. A pipe cannot be read again, so there a schema's misfits are told by their rows."""
    job.load.check_files(course, job.outputs)
    if job.load.schema or not has_types or all(source.is_rereadable for source in course.sources):
        with contextlib.suppress(Unplaced):
            return run(job)
    return run(replace(job, load=replace(job.load, locates=True)))
