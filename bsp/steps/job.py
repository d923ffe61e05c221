"""A job plans its passes over the input, and a driver makes them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from bsp.inputs.chunks import Pace
from bsp.inputs.sources import Source
from bsp.outputs.destination import Destination
from bsp.steps.reduction import Reduction

T = TypeVar("T")
#: Makes a reduction, wherever it is needed. It may look at the inputs' formats.
Recipe = Callable[[Sequence[Source]], Reduction]


@dataclass(frozen=True)
class Pass:
    """One reading of the input."""

    purpose: str  # in a user's words
    recipe: Recipe
    pace: Pace = Pace.AT_ONCE

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        reduction = self.recipe(sources)
        reduction.pace = self.pace
        return reduction


class Course(Protocol):
    """What a job can ask of its driver. Every rank makes the same calls, and gets the same results."""

    @property
    def sources(self) -> Sequence[Source]: ...

    @property
    def paths(self) -> Sequence[str]:
        """The inputs, as the user gave them."""

    def look(self, step: Callable[[], T]) -> T:
        """Take a short step on the root."""

    def run(self, reading: Pass) -> Any:
        """Make a pass, and return its answer."""

    def run_alone(self, purpose: str, step: Callable[[set[str]], T]) -> T:
        """Have the root make a last pass of its own, which may add warnings."""

    def note(self, text: str) -> None:
        """Tell the user now."""

    def explain(self, text: str) -> None:
        """Add a sentence to the plan."""


class Stager(Protocol):
    """Rewrites the inputs that cannot be cut as they are, on the root, before a job's first pass."""

    @property
    def format_if_unknown(self) -> str: ...

    def staged(
        self, sources: Sequence[Source], named: str | None, scratch: Callable[[], str], warnings: set[str]
    ) -> Iterable[Source]:
        """`named` is the format that the user gave. `scratch` returns a folder that lasts as long as the job."""


class Job:
    destination: Destination  # if it gives rows or a document

    @property
    def outputs(self) -> Sequence[str]:
        """The files that it writes, if they are not just the request's one."""
        return ()

    @property
    def stager(self) -> Stager | None:
        return None

    def run(self, course: Course) -> Any:
        """Return the answer."""
        raise NotImplementedError
