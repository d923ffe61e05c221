"""The folder that holds a job's rows until they are joined."""

import contextlib
import os
from collections.abc import Iterator

from bsp.errors import Error
from bsp.files import is_special, writing
from bsp.leftovers import temporary_folder
from bsp.reduction import Reduction


@contextlib.contextmanager
def scratch_folder(reduction: Reduction, is_spread: bool) -> Iterator[str]:
    """Make the folder where every host can see it, and on the output's disk if there is one."""
    if not reduction.needs_scratch:
        yield ""
        return
    import tempfile

    output = reduction.destination.path
    beside = os.path.dirname(os.path.abspath(output)) if output and not is_special(output) else None
    parent = os.environ.get("HILLFOLD_SCRATCH") or beside or ("." if is_spread else tempfile.gettempdir())
    with contextlib.ExitStack() as stack:
        with writing(f"temporary files in {parent}"):
            folder = stack.enter_context(temporary_folder(parent))
        yield folder


def enter(reduction: Reduction, folder: str) -> None:
    if folder and not os.path.isdir(folder):
        raise Error(f"{os.uname().nodename} cannot see {folder}; set HILLFOLD_SCRATCH to a folder that all hosts share")
    reduction.use_scratch(folder)
