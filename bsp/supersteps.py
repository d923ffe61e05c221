"""The paper's algorithm as three BSP supersteps. Every function here is collective."""

from contextlib import ExitStack
from functools import partial

from bsp.driver import scratch
from bsp.driver.meter import Meter
from bsp.driver.passes import Passes, prepare, sources_of
from bsp.driver.rank import Rank
from bsp.driver.report import Outcome
from bsp.driver.request import Request
from bsp.driver.screening import screened, with_skipped
from bsp.driver.workers import on_ranks
from bsp.inputs.sources import forget_open_inputs
from bsp.outputs.outlet import Outlet, StandardOutlet
from bsp.steps.mating import collapse, conclude
from bsp.steps.reduction import Occasion
from bsp.steps.schedule import Schedule
from bsp.steps.shapes import room_for
from bsp.team.team import Team


def run(request: Request, team: Team, workers: int | None = 1) -> Outcome:
    """Run on the team's ranks. A team of one grows to `workers`, or with None to as many as would gain."""
    outlet, meter = request.outlet or StandardOutlet(), Meter(team)
    try:
        request = screened(request, team, workers)
        passes = Passes(request, team, partial(make_pass, team, workers, outlet, meter))
        return with_skipped(passes.outcome(team.is_spread), request)
    finally:
        forget_open_inputs()


def make_pass(team: Team, workers: int | None, outlet: Outlet, meter: Meter, request: Request) -> Outcome:
    with ExitStack() as cleanup:
        chunks, ranks = request.shared_cut(team, workers)
        sources = sources_of(chunks)
        meter.lap("plan")
        reduction = team.before_sharing(lambda: prepare(request.recipe, sources), room=room_for(len(chunks), ranks))
        reduction.occasion = Occasion(ranks, request.paths, request.note, request.algorithm)
        if reduction.needs_scratch or any(chunk.way for chunk in chunks):  # or else the shapes are shared next
            team.share(None)
        if reduction.needs_scratch:
            folder = team.on_root(lambda: cleanup.enter_context(scratch.scratch_folder(reduction, team.is_spread)))
            team.on_each(lambda: scratch.enter(reduction, folder))

        def work(team: Team) -> Outcome:
            reduction.outlet = outlet if team.rank == 0 and reduction.destination.flows else None
            meter.resume(team)
            return _supersteps(Rank(team, reduction, chunks, meter), request)

        cleanup.callback(meter.resume, team)
        return on_ranks(work, team, ranks, sources, is_asked=workers is not None)


def _supersteps(rank: Rank, request: Request) -> Outcome:
    for wave in rank.waves(request.shows_progress, request.chunks):
        rank.build_hills(wave)
        rank.share_shapes(wave)  # superstep 1
    reduction, chunks = rank.reduction, rank.chunks
    schedule = Schedule.of(chunks, rank.shapes(), request.algorithm, reduction, rank.team.size)
    pairs = rank.exchange(schedule)  # superstep 2
    pieces = {
        pair.number: collapse(reduction, chunks[pair.closer], opens, closes, schedule.composes)
        for pair, opens, closes in pairs
    }
    share = rank.gather(pieces)  # superstep 3
    answer = rank.finish(lambda: conclude(reduction, chunks, schedule, share))
    return rank.outcome(answer, schedule)
