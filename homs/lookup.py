"""Find a homomorphism from its name: a built-in, `file.py:name` or `module:name`."""

import importlib
import os
import re
import sys
from functools import cache
from types import ModuleType
from typing import Any

from homs.catalog import BUILT_INS, BY_STATE, OF_ATTRIBUTE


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


def _load(place: str) -> ModuleType:
    # Python trusts a .pyc whose source has the same size and second, so a quick edit
    # to a helper would go unseen if we left one behind.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return _run_file(place) if place.endswith(".py") else importlib.import_module(place)
    finally:
        sys.dont_write_bytecode = before


def by_state(call: re.Match[str], states: dict[str, int], slot: int) -> Any:
    from homs.states import count_by, dna_parsimony, parsimony

    if not call[3]:
        return (count_by if call[1] == "count-by" else parsimony)(states, slot)
    if (call[1], call[3].lower()) != ("parsimony", "dna"):
        raise UnknownName(f"unknown form {call[0]!r}: give one of {', '.join(BY_STATE)}")
    return dna_parsimony(slot)


class Finder:
    """Finds one job's definitions, which must be of the given kinds. It runs each file once."""

    def __init__(self, *kinds: type) -> None:
        self._kinds, self._load = kinds, cache(_load)

    def _named(self, name: str) -> Any:
        if name in BUILT_INS:
            return BUILT_INS[name].definition
        if found := OF_ATTRIBUTE.fullmatch(name):
            return by_state(found, {"a": 0, "b": 1, "c": 2}, 0)
        place, _, attribute = name.rpartition(":")
        if not place:
            choices = ", ".join([*BUILT_INS, *BY_STATE])
            raise UnknownName(f"unknown name {name!r}: give file.py:name, module:name, or one of {choices}")
        if place.endswith(".py") and not os.path.exists(place):
            raise UnknownName(f"there is no file {place}")
        module = self._load(place)
        if not hasattr(module, attribute):
            raise UnknownName(f"{place} defines no {attribute!r}")
        return getattr(module, attribute)

    def find(self, given: Any) -> Any:
        """Return a definition, given its name or itself."""
        found = self._named(given) if isinstance(given, str) else given
        if not isinstance(found, self._kinds):
            wanted = " or a ".join(kind.__name__ for kind in self._kinds)
            subject = given if isinstance(given, str) else "the job"
            raise UnknownName(f"{subject} is a {type(found).__name__}, where a {wanted} is needed")
        return found
