"""Make a job ready for a pass over its input, and repeat it until it learns nothing new."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from bsp.driver.request import Recipe, Request
from bsp.errors import Again
from bsp.formats.registry import format_class
from bsp.formats.tags import first_mismatch
from bsp.inputs.chunks import Chunk
from bsp.inputs.sources import Source
from bsp.native.cache import kernel
from bsp.steps.learning import Learning
from bsp.steps.pairs import match
from bsp.steps.reduction import Reduction
from bsp.steps.repair import follow
from bsp.team.team import Team

T = TypeVar("T")


def until_settled(attempt: Callable[[Request], T], request: Request, team: Team) -> T:
    """Let a job look at the head of its input, and run it until it learns nothing new. Collective."""
    recipe: Any = request.recipe
    if isinstance(recipe, Learning):
        request = replace(request, known_sources=team.on_root(lambda: request.readable_sources(team)))

    def knowing(learned: dict[str, Any]) -> Any:
        changes = dict(learned)
        if (notice := changes.pop("notice", "")) and team.rank == 0:
            request.note(notice)
        return replace(recipe, **changes)

    while True:
        if isinstance(recipe, Learning):
            recipe = knowing(team.on_root(partial(recipe.look_ahead, request.known_sources)))
        try:
            return attempt(replace(request, recipe=recipe))
        except Again as again:
            learned = again.args[0]
        recipe = knowing(learned)


def sources_of(chunks: Sequence[Chunk]) -> list[Source]:
    return [chunk.source for chunk in chunks if chunk.is_first]


def prepare(recipe: Recipe, sources: Sequence[Source]) -> Reduction:
    """Make the reduction and load every kernel, so that no rank waits for a compiler in a superstep."""
    reduction = recipe(sources)
    kernel(follow), kernel(match)
    for format in map(format_class, sorted({source.format for source in sources})):
        kernel(format.scan)
        if format.spell and reduction.wants.names:
            kernel(format.spell)
        if format.has_tags:
            kernel(first_mismatch)
    return reduction
