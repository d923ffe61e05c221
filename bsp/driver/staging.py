"""Stage a job's inputs when the root first asks for them, which takes no collective of its own."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

from bsp.driver.scratch import shared_folder
from bsp.inputs.sources import Source
from bsp.steps.job import Stager


class Staging(ExitStack):
    """Leaving it removes the files."""

    def __init__(self, stager: Stager, format: str | None, output: str | None, is_spread: bool) -> None:
        super().__init__()
        self.stager, self.warnings, self._format, self._sources = stager, set[str](), format, list[Source]()
        self._scratch = cache(lambda: self.enter_context(shared_folder(output, is_spread)))

    def sources(self, gather: Callable[[], list[Source]]) -> list[Source]:
        self._sources = self._sources or list(self.stager.staged(gather(), self._format, self._scratch, self.warnings))
        return self._sources

    def __reduce__(self) -> Any:
        """A task gets its sources in its chunks."""
        return type(None), ()
