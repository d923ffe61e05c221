"""How many ranks to run on this host when no launcher has started any, and running them."""

import contextlib
import os
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import TypeVar

from bsp.base.cores import usable_cores
from bsp.base.files import STANDARD_INPUT
from bsp.base.turns import Crowded
from bsp.errors import Error, InputError, Unsendable, UsageError
from bsp.inputs.chunks import MOST_FED, Pace, may_split
from bsp.inputs.places import Pipe
from bsp.inputs.sources import Source, peeking
from bsp.team.team import Team

T = TypeVar("T")

WORTH_A_WORKER = 1 << 23  # bytes, which take the quickest job about as long as a worker takes to start and end
STREAM_COST = 8  # a byte of an archive is about this much more work
FILE_COST = 1 << 17  # and opening a file is as much as so many bytes


def _is_long(source: Source) -> bool:
    with contextlib.suppress(InputError), peeking(source) as opened:  # the run reports it
        return len(opened.prefix(2 * WORTH_A_WORKER)) == 2 * WORTH_A_WORKER
    return False


def ranks_for(sources: Sequence[Source], team: Team, workers: int | None, pace: Pace = Pace.AT_ONCE) -> int:
    """Return the launched ranks, or the workers asked for, or else as many as the cores and the input warrant."""
    if workers is not None and not (isinstance(workers, Integral) and workers >= 1):
        raise UsageError(f"the number of workers must be an integer, 1 or more, not {workers!r}")
    if team.size > 1 and workers not in (None, 1):
        raise UsageError(f"workers are for a run without a launcher, and this one has {team.size} ranks already")
    if team.size > 1 or workers is not None:
        return max(team.size, int(workers or 1))
    if team.is_launched:
        return 1
    if pipes := [source for source in sources if not source.size]:
        is_long = len(sources) == 1 and pace == Pace.AT_ONCE and may_split(pipes[0]) and _is_long(pipes[0])
        if is_long or not all(source.is_rereadable for source in pipes):
            return min(usable_cores(), MOST_FED) if is_long else 1
    worthwhile = sum(FILE_COST + each.size * (STREAM_COST if each.stream else 1) for each in sources) // WORTH_A_WORKER
    if all(source.stream and not may_split(source) for source in sources):
        worthwhile = min(worthwhile, len(sources))
    return min(worthwhile, usable_cores()) if worthwhile > 1 else 1


def _let_go_of_pipes(sources: Sequence[Source]) -> None:
    """A thread of the caller may be writing an input. Our copy of its end would keep the root reading for ever."""
    for path in (source.path for source in sources if type(source.place) is Pipe):
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                if os.path.samestat(os.fstat(descriptor), os.stat(0 if path == STANDARD_INPUT else path)):
                    os.dup2(null := os.open(os.devnull, os.O_RDWR), descriptor)
                    os.close(null)


def on_ranks(work: Callable[[Team], T], team: Team, ranks: int, sources: Sequence[Source], is_asked: bool) -> T:
    """Run collective work on the team if it has so many ranks, and else on this process and forked ones."""
    if ranks == team.size:
        return work(team)
    from bsp.team.local import local_team

    def serve(theirs: Team) -> None:
        _let_go_of_pipes(sources)
        work(theirs)

    try:
        with contextlib.ExitStack() as stack:
            try:
                ours = stack.enter_context(local_team(ranks, serve))
            except Crowded:
                ours = team  # one rank gives the same answer
            return work(ours)
    except Unsendable as error:
        if is_asked or not all(source.is_rereadable for source in sources):
            raise Error(str(error)) from None
    return work(team)  # the workers were our idea, and one rank sends nothing
