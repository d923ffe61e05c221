"""A recipe that may need several passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bsp.inputs.chunks import Pace
from bsp.inputs.sources import Source


@dataclass(frozen=True)
class Learning:
    """Its fields change as it learns about its input: from the head, and from each `Again`."""

    @property
    def pace(self) -> Pace:
        raise NotImplementedError

    @property
    def outputs(self) -> Sequence[str]:
        """The files that it writes, if they are not just the request's one."""
        return ()

    def look_ahead(self, sources: Sequence[Source]) -> dict[str, Any]:
        """Return new fields. Called on the root before each run."""
        return {}
