"""A lenient run first reads each of many inputs through, and goes on without those that are broken."""

from collections.abc import Sequence
from dataclasses import replace

from bsp.driver.report import Outcome
from bsp.driver.request import Request
from bsp.driver.workers import on_ranks, ranks_for
from bsp.errors import InputError
from bsp.formats.events import Wants
from bsp.formats.reader import FAR, Boundary, Reader
from bsp.formats.registry import TABLES, format_class
from bsp.inputs.chunks import deal
from bsp.inputs.repairs import LENIENT, Repairs
from bsp.inputs.sources import Source, open_source
from bsp.team.team import Team

SKIPPED = "broken files were skipped"


def _can_screen(source: Source) -> bool:
    return source.is_rereadable and source.format not in TABLES


def _fault_of(source: Source) -> InputError | None:
    try:
        with open_source(source) as opened:
            format = format_class(source.format)(opened, Wants())
            for _ in Reader(opened, format, Boundary(format.body, format.first_state), FAR, 0).blocks():
                pass
    except InputError as error:
        if error.offset is None:  # it may be sound, and only out of reach
            raise
        return error
    return None


def _faults(sources: Sequence[Source], team: Team) -> dict[int, InputError]:
    holders = deal([source.size for source in sources], team.size)
    mine = [
        index
        for index, (source, holder) in enumerate(zip(sources, holders, strict=True))
        if _can_screen(source) and team.rank == holder * source.place.is_shared
    ]
    found = team.on_each(lambda: {index: fault for index in mine if (fault := _fault_of(sources[index]))})
    return dict(sorted(item for theirs in team.allgather(found) for item in theirs.items()))


def screened(request: Request, team: Team, workers: int | None) -> Request:
    """Collective."""
    if request.mode != LENIENT:
        return request

    def gather() -> tuple[list[Source], list[InputError]]:
        broken: list[InputError] = []
        gathering = replace(request.gathering(), on_broken=broken.append)
        return request.readable_sources(team, gathering), broken

    sources, broken = team.on_root(gather)
    if len(sources) + len(broken) > 1:
        ranks = team.on_root(lambda: ranks_for([each for each in sources if _can_screen(each)], team, workers))
        faults = on_ranks(lambda team: _faults(sources, team), team, ranks, sources, True)
        sources, broken = (
            [each for index, each in enumerate(sources) if index not in faults],
            [*broken, *faults.values()],
        )
    if not sources:
        raise broken[0] if broken else InputError("the input", "no file in it is a tree")
    skipped = Repairs()
    for error in broken:
        skipped.note(SKIPPED, error.path, [error.offset or 0])
    return replace(request, known_sources=sources, skipped=skipped)


def with_skipped(outcome: Outcome, request: Request) -> Outcome:
    if request.skipped:
        outcome.skipped, outcome.warnings = request.skipped, [*request.skipped.warnings(), *outcome.warnings]
    return outcome
