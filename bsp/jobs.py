"""The kinds of job, each as a recipe for its reduction."""

from collections.abc import Sequence
from dataclasses import dataclass

from bsp.errors import UsageError, in_user_code
from bsp.fold import Fold
from bsp.formats.sources import Source
from bsp.reduction import Reduction
from homs import Homomorphism
from homs.lookup import UnknownName, find


def named(name: str, *kinds: type) -> Homomorphism:
    try:
        return find(name, *kinds)
    except UnknownName as error:
        raise UsageError(str(error)) from None
    except Exception as error:
        raise in_user_code(error, f"loading {name}") from error


@dataclass(frozen=True)
class HomJob:
    """Reduce with a homomorphism, one known by name, or the default for the inputs."""

    hom: Homomorphism | str | None
    value: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.hom, Homomorphism | str | None):
            raise UsageError(f"expected a Homomorphism or its name, not {self.hom!r}")
        if self.value is not None and (not self.value.startswith("@") or len(self.value) == 1):
            raise UsageError(f"the value must name an attribute, as in @length, not {self.value!r}")

    def __call__(self, sources: Sequence[Source]) -> Reduction:
        has_xml = any(source.format == "xml" for source in sources)
        lacks_values = has_xml and self.value is None
        hom = self.hom or ("size" if lacks_values else "max-path")
        fold = Fold(named(hom, Homomorphism) if isinstance(hom, str) else hom, self.value and self.value[1:])
        fold.name = hom if isinstance(hom, str) else "the homomorphism"
        if lacks_values and hom in ("sum", "max-path"):
            fold.warnings.add("every XML element has the value 0; name an attribute with --value @ATTR")
        if self.value and not has_xml:
            fold.warnings.add("--value is for XML, and no input is XML")
        return fold
