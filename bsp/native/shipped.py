"""Find the kernels that a wheel holds. A checkout has none."""

import hashlib
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from bsp.native.fingerprint import Reach
from bsp.native.levels import LEVELS, level

PACKAGES = ("bsp", "homs")
ROOT = Path(__file__).parents[2]
BUILT = Path(__file__).with_name("built")


@cache
def _sources() -> bytes:
    """Digest the text of our packages, so that an edit to an installed file leaves no stale kernel."""
    paths = []
    for package in PACKAGES:
        for folder, inner, names in os.walk(ROOT / package):
            inner[:] = set(inner) - {"__pycache__", BUILT.name}
            paths += [f"{folder}/{name}" for name in names if name.endswith(".py") and not name.startswith(".")]
    digest = hashlib.sha256()
    for path in sorted(paths):
        with open(path, "rb", buffering=0) as file:
            digest.update(file.read() + b"\0")
    return digest.digest()


def file_name(sources: Sequence[Any]) -> str | None:
    """Name a kernel by our text, and not by bytecode or a toolchain, which differ from one install to the next."""
    fingerprint = Reach(*sources, trusted=PACKAGES).fingerprint
    return fingerprint and hashlib.sha256(_sources() + fingerprint.encode()).hexdigest()[:32] + ".kernel"


def path_for(sources: Sequence[Any]) -> Path | None:
    """Return where a kernel lies, if it was shipped."""
    folder = BUILT / level().name
    if level() not in LEVELS or os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0" or not folder.is_dir():
        return None
    name = file_name(sources)
    return folder / name if name else None
