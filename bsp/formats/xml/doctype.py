"""Find the files of the DTD that a document will be read with, before any work is done."""

import contextlib

from bsp.errors import InputError
from bsp.formats.xml.prolog import Prolog
from bsp.inputs.sources import Source, peeking


def dtd_files(source: Source) -> list[str]:
    """Return the paths at which the prolog's reader will look. The run reports any fault."""
    sought: list[str] = []
    with peeking(source) as opened, contextlib.suppress(InputError):
        Prolog(opened, sought=sought)
    return sought
