"""Find a homomorphism from its name: a built-in, `file.py:name` or `module:name`."""

import importlib
import os
import sys
from types import ModuleType
from typing import Any

from homs.catalog import BUILT_INS


class UnknownName(LookupError):
    """A name that leads to no homomorphism."""


def _run_file(path: str) -> ModuleType:
    folder = os.path.dirname(os.path.abspath(path))
    if folder not in sys.path:
        sys.path.insert(0, folder)  # its helpers lie beside it
    module = ModuleType(os.path.splitext(os.path.basename(path))[0] + "_hillfold")
    module.__file__ = path
    sys.modules[module.__name__] = module
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec"), vars(module))
    return module


def find(name: str, *kinds: type) -> Any:
    """Return what `name` refers to, which must be of one of the given kinds."""
    if name in BUILT_INS:
        found: Any = BUILT_INS[name].definition
    else:
        place, _, attribute = name.rpartition(":")
        if not place:
            raise UnknownName(
                f"unknown name {name!r}: give file.py:name, module:name, or one of {', '.join(BUILT_INS)}"
            )
        # Python trusts a .pyc whose source has the same size and second, so a quick edit
        # to a helper would go unseen if we left one behind.
        before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            module = _run_file(place) if place.endswith(".py") else importlib.import_module(place)
        finally:
            sys.dont_write_bytecode = before
        if not hasattr(module, attribute):
            raise UnknownName(f"{place} defines no {attribute!r}")
        found = getattr(module, attribute)
    if not isinstance(found, kinds):
        wanted = " or a ".join(kind.__name__ for kind in kinds)
        raise UnknownName(f"{name} is a {type(found).__name__}, where a {wanted} is needed")
    return found
