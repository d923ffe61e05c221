"""The folder that holds a job's rows until they are joined."""

import contextlib
import os
from collections.abc import Iterable, Iterator

from bsp.base.files import writing
from bsp.base.leftovers import folder_beside, own_name, remove_owned, temporary_folder
from bsp.errors import Error
from bsp.steps.reduction import Reduction, Visit
from bsp.team.team import Team


def scratch_folder(reduction: Reduction, is_spread: bool) -> contextlib.AbstractContextManager[str]:
    if not reduction.needs_scratch:
        return contextlib.nullcontext("")
    return shared_folder(reduction.destination.local_path, is_spread)


@contextlib.contextmanager
def shared_folder(output: str | None, is_spread: bool) -> Iterator[str]:
    """Make the folder where every host can see it, and on the output's disk if there is one."""
    import tempfile

    beside = output and folder_beside(output)
    parent = os.environ.get("HILLFOLD_SCRATCH") or beside or ("." if is_spread else tempfile.gettempdir())
    with contextlib.ExitStack() as stack:
        with writing(f"temporary files in {parent}"):
            folder = stack.enter_context(temporary_folder(parent))
        yield folder


def require_seen(folder: str) -> None:
    if folder and not os.path.isdir(folder):
        raise Error(f"{os.uname().nodename} cannot see {folder}; set HILLFOLD_SCRATCH to a folder that all hosts share")


def enter(reduction: Reduction, folder: str) -> None:
    require_seen(folder)
    reduction.scratch = folder


def clear(reduction: Reduction, visit: Visit) -> None:
    """Have all the ranks remove the files. Freeing their pages would take the root longer than a rank's whole share."""
    files = list[os.DirEntry[str]]()
    with contextlib.suppress(OSError):  # there may be no folder
        files = sorted(os.scandir(reduction.scratch), key=lambda file: file.stat().st_size)
    if files:
        visit(_remove, [file.path for file in files])


def _remove(_: Reduction, path: str) -> None:
    with contextlib.suppress(OSError):  # what is left goes with the folder
        os.remove(path)


@contextlib.contextmanager
def removed_on_abort(team: Team, outputs: Iterable[str | None]) -> Iterator[None]:
    """Have a rank that is about to end the job remove the root's files, since the root will be killed."""
    owner = team.root_name or own_name()
    try:
        yield
    except Error:
        raise  # every rank has it, so the root tidies up as usual
    except BaseException:
        while True:
            with contextlib.suppress(KeyboardInterrupt):  # a launcher may pass on a signal that we already had
                remove_owned(owner, outputs)
                break
        raise
