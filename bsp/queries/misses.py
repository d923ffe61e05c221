"""Why a query matched nothing: follow its steps over the paths in the head of the input.

Paths know nothing of values or positions, so a step keeps every path that might pass. One that keeps none is to blame.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from bsp.queries.language.form import (
    AS_WRITTEN,
    COMPARISONS,
    DOWN,
    MIRRORED,
    Call,
    Kind,
    Nodes,
    Paths,
    Query,
    Step,
    Test,
)
from bsp.shred.listing import printable, step_to
from bsp.shred.outline import ITEMS, STAR, Outline, Path
from bsp.shred.paths import ATTRIBUTE

OFFERED, ALIKE = 5, 0.7  # how many paths, and how like the step's their names must be
UNLISTED = (Kind.TEXT, Kind.COMMENT, Kind.INSTRUCTION)  # which any element may have
OF_NO_NODES: dict[str, Any] = {"text": "", "join": "", "count": 0, "sum": 0}
OF_NO_NODES |= dict.fromkeys(("texts", "numbers", "min", "max", "json-first", "json-string", "value"), math.nan)
SEARCHES = ("contains", "starts-with", "ends-with")


@dataclass(eq=False)
class Spot:
    """All the nodes on one path. With no name, they may have any."""

    kind: Kind
    name: str | None
    spelling: str
    parent: "Spot | None" = None
    children: list["Spot"] = field(default_factory=list)
    is_cut_off: bool = False  # whether its descendants lie too deep to have paths

    def and_below(self) -> Iterator["Spot"]:
        yield self
        for child in self.children:
            yield from child.and_below()

    def above(self) -> list["Spot"]:
        return [self.parent, *self.parent.above()] if self.parent else []


class Miss(Exception):
    """A step keeps no path. `origins` are where it started, or where the `//` before it did."""

    def __init__(self, step: Step, origins: Sequence[Spot], is_deep: bool) -> None:
        self.step, self.origins, self.is_deep, self.is_in_condition = step, origins, is_deep, False


class Unknown(Exception):
    """The paths cannot tell."""


def _grown(spot: Spot, path: Path, format: str) -> Spot:
    spot.is_cut_off = bool(path.below)
    for key, child in path.children.items():
        kind = Kind.ATTRIBUTE if key.sort == ATTRIBUTE else Kind.ITEM if key == ITEMS else Kind.ELEMENT
        spelling = spot.spelling + step_to(key, child.name, path, format)
        spot.children.append(_grown(Spot(kind, None if key == STAR else child.name, spelling, spot), child, format))
    if format == "xml" and spot.kind != Kind.ATTRIBUTE:
        spot.children += [Spot(kind, None, "", spot) for kind in UNLISTED]
    return spot


def _when_absent(value: Any) -> tuple[Paths, Any] | None:
    """If a value is read from some paths alone, return them, and what it is if they select nothing."""
    match value:
        case Call(function, (Nodes(paths), *_)) if function in OF_NO_NODES:
            return paths, OF_NO_NODES[function]
        case Call("lower-case" | "upper-case" | "normalize-space" | "as-json", (inner,)):
            return _when_absent(inner)
        case Call("number" | "string-length" | "length" as function, (inner,)) if found := _when_absent(inner):
            return (found[0], 0 if function == "string-length" else math.nan) if found[1] != 0 else None
    return None


def _needed(condition: Any) -> Iterator[Paths]:
    """Yield paths without which a single test cannot hold. `not(a)` and `count(a) = 0` need none."""
    match condition:
        case Call("exists", (Nodes(paths),)):
            yield paths
        case Call(function, (subject, pattern)) if function in ("match", "search") or (
            function in SEARCHES and pattern and isinstance(pattern, str)
        ):
            if (found := _when_absent(subject)) and found[1] != 0:
                yield found[0]
        case Call(sign, (left, right)) if sign in COMPARISONS:
            for side, its_sign, other in (left, sign, right), (right, MIRRORED[sign], left):
                if found := _when_absent(side):
                    if isinstance(other, Call) and other.function == "json":
                        other = json.loads(other.arguments[0])
                    is_known = isinstance(other, str if found[1] == "" else int | float)
                    if side.function in ("texts", "numbers") or (
                        is_known and not COMPARISONS[its_sign](found[1], other)
                    ):
                        yield found[0]


def _plain(name: str | None) -> str:
    return (name or "").rpartition(":")[2].lstrip("@" + AS_WRITTEN).casefold()


class Tracer:
    def __init__(self, outline: Outline, namespaces: Mapping[str, str]) -> None:
        self._format, self._bound = outline.format, {"*", *namespaces}
        self._top = _grown(Spot(Kind.DOCUMENT, None, ""), outline.top(), outline.format)

    def _passes(self, spot: Spot, test: Test) -> bool:
        if spot.kind != test.kind or spot.name is None or test.name is None or self._format == "json":
            return spot.kind == test.kind and (None in (spot.name, test.name) or spot.name == test.name)
        prefix, colon, local = (name := test.name.removeprefix(AS_WRITTEN)).partition(":")
        if colon and prefix in self._bound:  # whatever the URI
            return local in ("", spot.name.rpartition(":")[2])
        return spot.name.startswith(name) if colon and not local else spot.name == name

    def _along(self, step: Step, spot: Spot) -> list[Spot]:
        axis, itself = step.axis.removesuffix("-or-self"), [spot] * step.axis.endswith("self")
        if axis in ("self", "parent", "ancestor"):
            return itself + spot.above()[: {"self": 0, "parent": 1}.get(axis)]
        start = self._top if axis == "root" else spot.parent if axis.endswith("sibling") else spot
        parents = [] if start is None else list(start.and_below()) if axis == "descendant" else [start]
        if any(parent.is_cut_off for parent in parents):
            raise Unknown
        return itself + [child for parent in parents for child in parent.children]

    def _follow(self, path: Sequence[Step], spots: list[Spot]) -> list[Spot]:
        origins, is_deep = spots, False
        for step in path:
            if step.axis == "group":
                spots = self.select(step.paths, spots)
            else:
                reached = dict.fromkeys(each for spot in spots for each in self._along(step, spot))
                spots = [spot for spot in reached if any(self._passes(spot, test) for test in step.tests)]
            if not spots:
                raise Miss(step, origins, is_deep or step.axis.startswith("descendant"))
            try:
                self._require(Call("and", *step.predicates), spots)
            except Miss as miss:
                miss.is_in_condition = True
                raise
            origins, is_deep = (origins, True) if step == DOWN else (spots, False)
        return spots

    def select(self, paths: Paths, spots: list[Spot]) -> list[Spot]:
        """A union misses only if all its paths do."""
        found, misses = list[Spot](), []
        for path in paths:
            try:
                found += self._follow(path, spots)
            except Miss as miss:
                misses.append(miss)
        if misses and not found:
            raise misses[0]
        return found

    def _require(self, condition: Any, spots: list[Spot]) -> None:
        match condition:
            case Call("and", parts):
                for part in parts:
                    self._require(part, spots)
            case Call("or", parts):
                self.select(tuple((Step("self", predicates=(part,)),) for part in parts), spots)
            case _:
                for paths in _needed(condition):
                    self.select(paths, spots)

    def _spelled(self, step: Step) -> str:
        kind, name = step.tests[0] if step.tests else Test(Kind.ELEMENT)
        if self._format == "json":
            return "[index]" if kind == Kind.ITEM else "*" if name is None else name
        axis, name = "" if step.axis == "child" else f"{step.axis}::", (name or "").removeprefix(AS_WRITTEN)
        return axis + "@" * (kind == Kind.ATTRIBUTE) + name + "*" * (not name or name.endswith(":"))

    def _nearest(self, miss: Miss) -> list[Spot]:
        """Prefer the same name to a like one, and what lies below the origins. With neither, list what is there."""
        wanted, origins = _plain(miss.step.tests[0].name if miss.step.tests else ""), set(miss.origins)
        spots = [spot for spot in self._top.and_below() if spot.spelling]
        likeness = {name: SequenceMatcher(None, wanted, name[:100]).ratio() for name in {_plain(s.name) for s in spots}}
        least = 1 if likeness.get(wanted) else ALIKE
        alike = [spot for spot in spots if wanted and likeness[_plain(spot.name)] >= least]
        alike = [spot for spot in alike if origins.intersection(spot.above())] or alike
        alike.sort(key=lambda spot: (-likeness[_plain(spot.name)], spot.parent not in origins))
        below = [spot for spot in spots if miss.is_deep or spot.parent in origins]
        return alike or [spot for spot in below if origins.intersection(spot.above())] or list(miss.origins)

    def cause(self, query: Query) -> tuple[str, str] | None:
        """Word the step that fails, and the paths that are nearest to it."""
        try:
            self.select(paths_of(query), [self._top])
        except Unknown:
            return None
        except Miss as miss:
            origins = [spot for spot in miss.origins if spot.spelling]
            place = f"{'below' if miss.is_deep else 'in'} {_some(origins, 2)}" if origins else "at the top"
            place = "anywhere" if miss.is_deep and not origins else place
            step = f"the step `{self._spelled(miss.step)}`{' of a condition' * miss.is_in_condition}"
            return printable(f"{step} matches nothing {place}"), printable(_some(self._nearest(miss), OFFERED))
        return None


def _some(spots: Iterable[Spot], most: int) -> str:
    spellings = list(dict.fromkeys(spot.spelling[-200:] for spot in spots))
    return ", ".join(spellings[:most]) + f" and {len(spellings) - most:,} more" * (len(spellings) > most)


def paths_of(query: Query) -> Paths:
    """Return those that select its rows, or from which its one value is read."""
    if query.selects is not None:
        return query.selects
    column = query.columns["value"]
    return column.paths or (_when_absent(column.expression) or [()])[0]
