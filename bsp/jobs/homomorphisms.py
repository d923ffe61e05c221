"""Jobs that are made of homomorphisms, each as a recipe for its reduction."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bsp.errors import FAILURES, Error, UsageError, in_user_code
from bsp.fold.labels import attribute_readers, first_labels
from bsp.fold.node import may_read_value
from bsp.fold.reduction import Fold
from bsp.formats.registry import format_class
from bsp.inputs.sources import Source
from bsp.native.fingerprint import Reach
from bsp.rows.destination import Destination
from bsp.steps.reduction import Reduction
from homs import Downward, Homomorphism, LawError, combine
from homs.catalog import BUILT_INS
from homs.check import ROUNDS, Trial, Untested
from homs.lookup import Finder, UnknownName

NODES = ("all", "leaves", "roots")
QUICK_ROUNDS = 18


def by_short_name(names: Sequence[str]) -> dict[str, str]:
    """Call `file.py:name` by its last part."""
    if not all(isinstance(name, str) for name in names):
        raise UsageError("a list of columns holds names; give your own definitions as a mapping from their names")
    named = {name.strip().rpartition(":")[2]: name.strip() for name in names}
    if len(named) < len(names) or "" in named:
        raise UsageError(f"the names in {','.join(names)!r} must all differ, and none may be empty")
    return named


def _found(finder: Finder, given: Any) -> Any:
    try:
        return finder.find(given)
    except UnknownName as error:
        raise UsageError(str(error)) from None
    except FAILURES as error:
        raise in_user_code(error, f"loading {given}") from error


def _check_laws(definition: Homomorphism | Downward, sources: Sequence[Source], value_attribute: str | None) -> None:
    """Raise if a law fails, on invented labels or on the input's first, or if it cannot be tested."""
    try:
        trial = Trial(definition)
        trial.run(QUICK_ROUNDS)
        if labels := first_labels(definition.label, sources, value_attribute):
            trial.run(QUICK_ROUNDS, labels)
        if trial.untested:
            trial.run(ROUNDS, labels)
        trial.require_tested()
    except Untested as error:
        raise Error(f"the laws cannot be checked: {error}\nTo run without the check, pass --no-check") from error
    except LawError as error:
        advice = "The answer could depend on the cuts. If no input has such values, pass --no-check"
        raise Error(f"{error}\n{advice}") from error


def _attribute(value: str | None) -> str | None:
    if value is not None and (not value.startswith("@") or len(value) == 1):
        raise UsageError(f"the value must name an attribute, as in @length, not {value!r}")
    return value and value[1:]


def _uses_values(definition: Homomorphism | Downward) -> bool:
    uses_label = isinstance(definition, Downward) or may_read_value(definition.leaf) or may_read_value(definition.node)
    return uses_label and "value" in Reach(definition.label).names


def _require_attributes(value: str | None, definitions: Collection[Any], sources: Sequence[Source]) -> set[str]:
    """Refuse to read attributes if no input has them. Return a warning if only some do."""
    formats = {source.format for source in sources}
    lacking = {format for format in formats if not format_class(format).has_attributes}
    if not lacking:
        return set()
    readers = {reader for definition in definitions for reader in attribute_readers(definition.label)}
    instead = {"node.attribute": 'gives ""', "node.number": "gives 0", "--value": "is ignored"}
    readers |= {"--value"} if value else set()
    fact = f"{' and '.join(sorted(lacking))} input has no attributes"
    if readers and lacking == formats:
        cure = "leave it out to use" if min(readers) == "--value" else "node.name and node.value give"
        raise UsageError(f"{min(readers)} reads an attribute, but {fact}; {cure} what the nodes hold")
    return {f"{fact}, so {reader} {instead[reader]} there" for reader in readers}


def _warnings(job: "HomJob | PerNodeJob", definitions: Collection[Any], sources: Sequence[Source]) -> set[str]:
    """Look a job over before it is compiled."""
    warnings = _require_attributes(job.value, definitions, sources)
    for definition in definitions if job.checks_laws else ():
        if not any(definition is built_in.definition for built_in in BUILT_INS.values()):
            _check_laws(definition, sources, _attribute(job.value))
    has_xml = any(source.format == "xml" for source in sources)
    if has_xml and not job.value and any(map(_uses_values, definitions)):
        warnings.add("every XML element has the value 0; name an attribute with --value @ATTR")
    return warnings


@dataclass(frozen=True)
class HomJob:
    """Reduce with a homomorphism, with some that are known by name, or with the default for the inputs."""

    hom: Homomorphism | str | None
    value: str | None = None
    checks_laws: bool = True

    def __post_init__(self) -> None:
        _attribute(self.value)

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        lacks_values = self.value is None and any(source.format == "xml" for source in sources)
        hom = ("size" if lacks_values else "max-path") if self.hom is None else self.hom
        parts: dict[str, Any] = by_short_name(hom.split(",")) if isinstance(hom, str) else {"": hom}
        finder = Finder(Homomorphism)
        found = {name: _found(finder, part) for name, part in parts.items()}
        warnings = _warnings(self, found.values(), sources)
        fold = Fold(combine(**found) if len(found) > 1 else found.popitem()[1], _attribute(self.value))
        fold.name = hom if isinstance(hom, str) else "the homomorphism"
        fold.warnings |= warnings
        return fold


@dataclass(frozen=True)
class PerNodeJob:
    values: Mapping[str, Homomorphism | Downward | str]
    nodes: str = "all"
    value: str | None = None
    checks_laws: bool = True
    destination: Destination = field(default_factory=Destination)

    def __post_init__(self) -> None:
        _attribute(self.value)
        self.destination.for_table()
        if self.nodes not in NODES:
            raise UsageError(f"unknown choice of nodes {self.nodes!r}; choose from {', '.join(NODES)}")

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        from bsp.each_node.columns import Columns
        from bsp.each_node.reduction import PerNode

        finder = Finder(Homomorphism, Downward)
        found = {name: _found(finder, given) for name, given in self.values.items()}
        warnings = _warnings(self, found.values(), sources)
        counting = [built_in.definition for built_in in BUILT_INS.values() if built_in.counts]
        counts = [name for name, definition in found.items() if any(definition is other for other in counting)]
        reduction = PerNode(Columns(found, counts), self.nodes, _attribute(self.value), self.destination.for_table())
        reduction.name, reduction.identity = ",".join(found), (found, self.value)
        reduction.warnings |= warnings
        return reduction
