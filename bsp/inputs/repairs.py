"""The modes of reading, and the count of what `--lenient` let pass."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

DEFAULT, LENIENT, STRICT = "", "lenient", "strict"
PLACES = 3  # that are kept of each kind


class Repairs:
    """A kind is a plural noun and what became of them, such as "invalid bytes became U+FFFD"."""

    def __init__(self) -> None:
        self._kinds: dict[str, tuple[int, list[tuple[str, int]]]] = {}

    def __bool__(self) -> bool:
        return bool(self._kinds)

    def note(self, kind: str, path: str, offsets: Sequence[int]) -> None:
        """Count one for each offset. Call it in file order."""
        if len(offsets):
            self._add(kind, len(offsets), [(path, int(offset)) for offset in offsets[:PLACES]])

    def _add(self, kind: str, count: int, places: list[tuple[str, int]]) -> None:
        earlier, first = self._kinds.get(kind, (0, []))
        self._kinds[kind] = earlier + count, (first + places)[:PLACES]

    @classmethod
    def joined(cls, parts: Iterable["Repairs | None"]) -> "Repairs":
        whole = cls()
        for part in filter(None, parts):
            for kind, (count, places) in part._kinds.items():
                whole._add(kind, count, places)
        return whole

    def warnings(self) -> Iterator[str]:
        for kind, (count, places) in self._kinds.items():
            yield f"{kind}: {count:,}, first at {', '.join(f'{path} byte {offset}' for path, offset in places)}"

    def report(self) -> dict[str, Any]:
        return {
            kind: {"count": count, "first": [{"path": path, "offset": offset} for path, offset in places]}
            for kind, (count, places) in sorted(self._kinds.items())
        }
