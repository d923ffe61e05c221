"""Jobs that are made of homomorphisms, each as a recipe for its reduction."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bsp.errors import FAILURES, Error, Misguessed, UsageError, in_user_code
from bsp.formats.registry import format_class
from bsp.inputs.sources import Source
from bsp.native.fingerprint import Reach
from bsp.steps.job import Course, Job, Pass
from bsp.steps.reduction import Reduction
from bsp.trees.fold.folding import NO_EXTRAS, Fold
from bsp.trees.fold.labels import attribute_readers, first_labels, reads_marks
from bsp.trees.fold.needs import Needs
from bsp.trees.fold.node import may_read
from bsp.trees.fold.supply import Extras
from bsp.trees.parents.stager import ParentsStager, edges_of
from homs import Downward, Homomorphism, LawError, combine, pd
from homs.catalog import BUILT_INS, OF_ATTRIBUTE, names_in
from homs.check import ROUNDS, Trial, Untested
from homs.lookup import Finder, UnknownName, by_state
from homs.states import UNKNOWN

QUICK_ROUNDS = 18
FEW_STATES = 64  # of a table's, which are numbered whether or not the trees have them


def by_short_name(names: Sequence[str]) -> dict[str, str]:
    """Call `file.py:name` by its last part."""
    if not all(isinstance(name, str) for name in names):
        raise UsageError("a list of columns holds names; give your own definitions as a mapping from their names")
    named = {
        name if "@" in name.rpartition("/")[2] else name.rpartition(":")[2]: name for name in map(str.strip, names)
    }
    if len(named) < len(names) or "" in named:
        raise UsageError(f"the names in {','.join(names)!r} must all differ, and none may be empty")
    return named


def _found(find: Callable[[Any], Any], given: Any) -> Any:
    try:
        return find(given)
    except UnknownName as error:
        raise UsageError(str(error)) from None
    except FAILURES as error:
        raise in_user_code(error, f"loading {given}") from error


def check_laws(definition: Homomorphism | Downward, sources: Sequence[Source], job: Any) -> None:
    """Raise if a law fails, on invented labels or on the input's first, or if it cannot be tested."""
    try:
        trial = Trial(definition)
        trial.run(QUICK_ROUNDS)
        if labels := first_labels(definition.label, sources, attribute_of(job.value), job.extras):
            trial.run(QUICK_ROUNDS, labels)
        if trial.untested:
            trial.run(ROUNDS, labels)
        trial.require_tested()
    except Untested as error:
        raise Error(f"the laws cannot be checked: {error}\nTo run without the check, pass --no-check") from error
    except LawError as error:
        advice = "The answer could depend on the cuts. If no input has such values, pass --no-check"
        raise Error(f"{error}\n{advice}") from error


def attribute_of(value: str | None) -> str | None:
    if value is not None and (not value.startswith("@") or len(value) == 1):
        raise UsageError(f"the value must name an attribute, as in @length, not {value!r}")
    return value and value[1:]


def _uses_values(definition: Homomorphism | Downward) -> bool:
    uses_label = isinstance(definition, Downward) or may_read(definition.leaf) or may_read(definition.node)
    return uses_label and "value" in Reach(definition.label).names


def needs_of(found: Mapping[str, Any], value: str | None) -> Needs:
    """With a value attribute, the lengths are not read."""
    needy = (name for name, each in BUILT_INS.items() if each.needs_lengths and _holds(found, each.definition))
    return Needs() if value else Needs(any(map(_uses_values, found.values())), next(needy, ""))


def _holds(found: Mapping[str, Any], definition: Any) -> bool:
    return any(each is definition for each in found.values())


def _require_attributes(
    value: str | None, definitions: Collection[Any], named: Collection[str], sources: Sequence[Source]
) -> set[str]:
    """Refuse to read attributes if no input has them. Return a warning if only some do."""
    formats = {source.format for source in sources}
    lacking = {format for format in formats if not format_class(format).has_attributes}
    if not lacking:
        return set()
    readers = {reader for definition in definitions for reader in attribute_readers(definition.label)}
    instead = {"node.attribute": 'gives ""', "node.number": "gives 0", "--value": "is ignored"}
    instead |= dict.fromkeys(named, "finds nothing")
    readers |= {*named, *["--value"] * bool(value)}
    fact = f"{' and '.join(sorted(lacking))} input has no attributes"
    if readers and lacking == formats:
        cure = "leave it out to use" if min(readers) == "--value" else "node.name and node.value give"
        raise UsageError(f"{min(readers)} reads an attribute, but {fact}; {cure} what the nodes hold")
    return {f"{fact}, so {reader} {instead[reader]} there" for reader in readers}


def require_newick(what: str, sources: Sequence[Source]) -> None:
    if other := next((source for source in sources if not format_class(source.format).labels_at_close), None):
        raise UsageError(f"{what} is for Newick and NEXUS, and {other.path} is {other.format}")


@dataclass(frozen=True, kw_only=True)
class OfNodes(Job):
    """What the jobs here share. `states` are the values of attributes, once a pass has found them."""

    extras: Extras = NO_EXTRAS
    edges: Any = None  # the columns of a table of parents, as the user gave them
    states: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def is_columnar(self) -> bool:
        """Whether it can do with a table's columns and its structure, and needs no Newick of it."""
        return False

    @property
    def reads_attributes(self) -> bool:
        return True

    @property
    def matches_names(self) -> bool:
        return bool(self.extras.tips or self.extras.data)

    @property
    def stager(self) -> ParentsStager:
        needs = self.is_columnar, self.reads_attributes, self.matches_names, bool(self.extras.burnin)
        return ParentsStager(edges_of(self.edges), *needs)

    def run(self: Any, course: Course) -> Any:
        """A pass that meets new values of an attribute, or new names of leaves, serves only to find them."""
        try:
            return course.run(Pass("fold the trees", self))
        except Misguessed as found:
            return course.run(
                Pass("fold them with the values and the names that it found", replace(self, **found.args[0]))
            )

    def _states_of(self, attribute: str, kinds: Collection[str]) -> dict[str, int]:
        """Parsimony does not mind states that no leaf has, so a table's may spare it a pass."""
        from bsp.trees.extras import values_in

        known = self.states.get(attribute)
        if (
            known is None
            and "count-by" not in kinds
            and len(known := values_in(self.extras.data, attribute)) > FEW_STATES
        ):
            known = None
        return {value: number for number, value in enumerate(sorted(known or (), key=UNKNOWN.__eq__))}

    def resolved(
        self: Any, parts: Mapping[str, Any], finder: Finder, sources: Sequence[Source], named: Collection[str] = ()
    ) -> tuple[dict[str, Any], Extras, set[str]]:
        """Find the definitions, and look them over before they are compiled. `named` read attributes too."""
        calls = {name: call for name, part in parts.items() if (call := by_state_call(part))}
        plain = [call for call in calls.values() if not call[3]]
        kinds = {call[2]: [other[1] for other in plain if other[2] == call[2]] for call in plain}
        states = {attribute: self._states_of(attribute, its_kinds) for attribute, its_kinds in kinds.items()}
        bases = tuple(dict.fromkeys(call[2] for call in calls.values() if call[3]))
        own = {name: _found(finder.find, part) for name, part in parts.items() if name not in calls}
        found = dict(own)
        for name, call in calls.items():
            slot = len(states) + bases.index(call[2]) if call[3] else list(states).index(call[2])
            found[name] = _found(partial(by_state, states=states.get(call[2], {}), slot=slot), call)
        named = [*named, *(call[0] for call in calls.values())]
        warnings = set() if self.extras.data else _require_attributes(self.value, own.values(), named, sources)
        has_xml = any(source.format == "xml" for source in sources)
        counted = tuple(attribute for attribute, its_kinds in kinds.items() if "count-by" in its_kinds)
        extras = replace(self.extras, states=states, counted=counted, bases=bases)
        if self.extras.burnin:
            require_newick("a burn-in", sources)
        if not self.extras.tips and any(reads_marks(definition.label) for definition in own.values()):
            raise UsageError("this job reads which leaves are marked; name them with --tips")
        for definition in own.values() if self.checks_laws else ():
            if not any(definition is built_in.definition for built_in in BUILT_INS.values()):
                check_laws(definition, sources, replace(self, extras=extras))
        if has_xml and not self.value and any(map(_uses_values, own.values())):
            warnings.add("every XML element has the value 0; name an attribute with --value @ATTR")
        return {name: found[name] for name in parts}, extras, warnings


def by_state_call(part: Any, kind: str = "") -> Any:
    call = OF_ATTRIBUTE.fullmatch(part) if isinstance(part, str) else None
    return call if call and (not kind or (kind == call[1] and not call[3])) else None


def _as_dictionary(states: Collection[str], counts: Any) -> dict[str, int]:
    return {state: int(count) for state, count in zip(states, counts, strict=True) if count}


@dataclass(frozen=True)
class HomJob(OfNodes):
    """Reduce with a homomorphism, with some that are known by name, or with the default for the inputs."""

    hom: Homomorphism | str | None
    value: str | None = None
    checks_laws: bool = True

    def __post_init__(self) -> None:
        attribute_of(self.value)

    @property
    def reads_attributes(self) -> bool:
        is_built_in = self.hom is None or (isinstance(self.hom, str) and BUILT_INS.keys() >= set(names_in(self.hom)))
        return bool(self.value) or not is_built_in

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        lacks_values = self.value is None and any(source.format == "xml" for source in sources)
        hom = ("size" if lacks_values else "max-path") if self.hom is None else self.hom
        parts: dict[str, Any] = by_short_name(names_in(hom)) if isinstance(hom, str) else {"": hom}
        counting = {name: call[2] for name, part in parts.items() if (call := by_state_call(part, "count-by"))}
        # Where a leaf is one event, the supply's own tally is the answer, however many values there are.
        is_tallied = all(format_class(source.format).labels_at_close for source in sources)
        parts |= dict.fromkeys(counting if is_tallied else (), "leaves")
        found, extras, warnings = self.resolved(parts, Finder(Homomorphism), sources)

        def tally(attribute: str, _: Any) -> dict[str, int]:
            return dict(sorted(fold.values[attribute].items()))

        for name, attribute in counting.items():
            finish = partial(tally, attribute) if is_tallied else partial(_as_dictionary, extras.states[attribute])
            found[name] = replace(found[name], finish=finish)
        extras = replace(extras, counted=tuple(sorted(set(counting.values()))))
        fold = Fold(
            combine(**found) if len(found) > 1 else next(iter(found.values())), attribute_of(self.value), extras=extras
        )
        of_one_tree = [call[0] for part in parts.values() if (call := by_state_call(part)) and call[1] == "parsimony"]
        one_tree = "pd" if _holds(found, pd) else min(of_one_tree, default="")
        fold.needs = needs_of(found, self.value)._replace(one_tree=one_tree)
        fold.name = hom if isinstance(hom, str) else "the homomorphism"
        fold.identity = (hom, self.value, extras) if counting else fold.identity
        fold.warnings |= warnings
        return fold
