"""Jobs that are made of homomorphisms, each as a recipe for its reduction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bsp.errors import Error, UsageError, in_user_code
from bsp.fold import Fold
from bsp.formats.sources import Source
from bsp.reduction import Reduction
from bsp.rows.output import Destination
from homs import Downward, Homomorphism, LawError, check, combine
from homs.catalog import BUILT_INS
from homs.lookup import UnknownName, find

NODES = ("all", "leaves", "roots")
QUICK_ROUNDS = 18


def by_short_name(names: Sequence[str]) -> dict[str, str]:
    """Call `file.py:name` by its last part."""
    named = {name.strip().rpartition(":")[2]: name.strip() for name in names}
    if len(named) < len(names) or "" in named:
        raise UsageError(f"the names in {','.join(names)!r} must all differ, and none may be empty")
    return named


def _resolved(given: Any, checks_laws: bool, *kinds: type) -> Any:
    try:
        found: Any = find(given, *kinds) if isinstance(given, str) else given
    except UnknownName as error:
        raise UsageError(str(error)) from None
    except Exception as error:
        raise in_user_code(error, f"loading {given}") from error
    if not any(isinstance(found, kind) for kind in kinds):
        raise UsageError(f"expected a {' or a '.join(kind.__name__ for kind in kinds)}, or its name, not {given!r}")
    if checks_laws and not any(found is built_in.definition for built_in in BUILT_INS.values()):
        try:
            check(found, rounds=QUICK_ROUNDS)
        except LawError as error:
            raise Error(
                f"{error}\nThe answer could depend on the cuts. If no input has such values, pass --no-check"
            ) from None
    return found


def _attribute(value: str | None) -> str | None:
    if value is not None and (not value.startswith("@") or len(value) == 1):
        raise UsageError(f"the value must name an attribute, as in @length, not {value!r}")
    return value and value[1:]


def _warn_of_values(reduction: Reduction, names: Sequence[Any], value: str | None, sources: Sequence[Source]) -> None:
    has_xml = any(source.format == "xml" for source in sources)
    if (
        has_xml
        and not value
        and any(isinstance(name, str) and name in BUILT_INS and not BUILT_INS[name].counts for name in names)
    ):
        reduction.warnings.add("every XML element has the value 0; name an attribute with --value @ATTR")
    if value and not has_xml:
        reduction.warnings.add("--value is for XML, and no input is XML")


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
        found = {name: _resolved(part, self.checks_laws, Homomorphism) for name, part in parts.items()}
        fold = Fold(combine(**found) if len(found) > 1 else found.popitem()[1], _attribute(self.value))
        fold.name = hom if isinstance(hom, str) else "the homomorphism"
        _warn_of_values(fold, list(parts.values()), self.value, sources)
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

        found = {
            name: _resolved(given, self.checks_laws, Homomorphism, Downward) for name, given in self.values.items()
        }
        counting = [built_in.definition for built_in in BUILT_INS.values() if built_in.counts]
        counts = [name for name, definition in found.items() if any(definition is other for other in counting)]
        reduction = PerNode(Columns(found, counts), self.nodes, _attribute(self.value), self.destination.for_table())
        reduction.name, reduction.identity = ",".join(found), (found, self.value)
        _warn_of_values(reduction, list(self.values.values()), self.value, sources)
        return reduction
