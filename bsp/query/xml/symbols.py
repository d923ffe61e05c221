"""Number XML's names by all that a query can tell of them."""

from collections.abc import Iterable, Mapping
from itertools import product

from bsp.native.primitives import inline
from bsp.native.structs import Array, Struct
from bsp.query.xml.scope import Scope, local_name_at, meaning_of, value_bound
from bsp.text.name_table import Names, look_up
from homs.query.form import Test


class Symbols(Struct):
    """A symbol is a sum of four parts: for the name as written, its prefix, its local name and its URI.

    A part is 0 where the query does not mention it.
    """

    count: int
    written: Names  # whole names, and prefixes with their colon
    local_names: Names
    has_halves: int

    def __init__(self, tests: Iterable[Test], namespaces: Mapping[str, str], encoding: str) -> None:
        meanings = {test.name: meaning_of(test.name, namespaces) for test in tests if test.name}
        written = sorted({name for uri, name in meanings.values() if uri is None})
        parts = (
            [None, *(name for name in written if not name.endswith(":"))],
            [None, *(name for name in written if name.endswith(":"))],
            [None, *sorted({name for uri, name in meanings.values() if uri is not None and name})],
            [None, *sorted({uri for uri, _ in meanings.values() if uri is not None})],
        )
        super().__init__(count=1, has_halves=len(parts[1]) + len(parts[3]) > 2)
        tables = []
        for names, spelling in zip(parts, [encoding] * 3 + ["utf-8"], strict=True):
            spelled = (str(name).encode(spelling, "xmlcharrefreplace") for name in names[1:])
            tables.append({name: place * self.count for place, name in enumerate(spelled, 1)})
            self.count *= len(names)
        self._written, self._local_names, self.uris = tables[0] | tables[1], tables[2], tables[3]
        self.written, self.local_names, self.uri_table = map(Names, (self._written, self._local_names, self.uris))
        self._parts, self._spellings = parts, dict[tuple[str | None, str | None], list[str]]()
        for name, meaning in meanings.items():
            self._spellings.setdefault(meaning, []).append(name)

    def names_passed(self) -> Iterable[list[str]]:
        """Yield, for each symbol, the query's names that it matches."""
        for uri, local, prefix, whole in product(*reversed(self._parts)):
            meanings = [(None, whole), (None, prefix), *([(uri, local), (uri, "")] if uri is not None else [])]
            yield [name for meaning in meanings for name in self._spellings.get(meaning, ())]

    def of_element(self, name: bytes, bindings: Mapping[bytes, bytes]) -> int:
        prefix, colon, local = name.partition(b":") if b":" in name else (b"", b"", name)
        uri = bindings.get(b"xmlns" + colon + prefix)
        halves = self._written.get(prefix + colon, 0) + self._local_names.get(local, 0)
        return self._written.get(name, 0) * bool(local) + halves + (0 if uri is None else self.uris.get(uri, 0))


def _by_halves(symbols: Symbols, scope: Scope, data: Array, begin: int, end: int, is_element: bool) -> int:
    local = local_name_at(data, begin, end)
    if local == begin and not is_element:  # the default namespace is for elements
        return 0
    symbol = look_up(symbols.local_names, data, local, end) + value_bound(scope, data, begin, max(local - 1, begin))
    return symbol + (look_up(symbols.written, data, begin, local) if begin < local < end else 0)


@inline
def symbol_of(symbols: Symbols, scope: Scope, data: Array, begin: int, end: int, is_element: bool) -> int:
    symbol = look_up(symbols.written, data, begin, end)
    return symbol + _by_halves(symbols, scope, data, begin, end, is_element) if symbols.has_halves else symbol
