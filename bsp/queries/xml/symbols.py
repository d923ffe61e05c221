"""Number XML's names by all that a query can tell of them."""

from collections.abc import Iterable, Mapping
from itertools import product

from bsp.formats.tags import Tags
from bsp.native.primitives import inline
from bsp.native.structs import Array, Int32s, Struct
from bsp.queries.language.form import Test
from bsp.queries.xml.scope import ANY_URI, Scope, local_name_at, meaning_of, value_bound
from bsp.text.name_table import Names, look_up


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
        uris = sorted({uri for uri, _ in meanings.values() if uri not in (None, ANY_URI)})
        parts = (
            [None, *(name for name in written if not name.endswith(":"))],
            [None, *(name for name in written if name.endswith(":"))],
            [None, *sorted({name for uri, name in meanings.values() if uri is not None and name})],
            [None, *uris],
        )
        super().__init__(count=1, has_halves=len(parts[1]) + len(parts[2]) + len(parts[3]) > 3)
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
            meanings = [
                (None, whole),
                (None, prefix),
                (ANY_URI, local),
                *([(uri, local), (uri, "")] if uri is not None else []),
            ]
            yield [name for meaning in meanings for name in self._spellings.get(meaning, ())]


def _by_halves(symbols: Symbols, scope: Scope, data: Array, begin: int, end: int, is_element: bool) -> int:
    local = local_name_at(data, begin, end)
    if local == begin and not is_element:  # the default namespace is for elements
        return look_up(symbols.local_names, data, begin, end)
    symbol = look_up(symbols.local_names, data, local, end) + value_bound(scope, data, begin, max(local - 1, begin))
    return symbol + (look_up(symbols.written, data, begin, local) if begin < local < end else 0)


@inline
def symbol_of(symbols: Symbols, scope: Scope, data: Array, begin: int, end: int, is_element: bool) -> int:
    symbol = look_up(symbols.written, data, begin, end)
    return symbol + _by_halves(symbols, scope, data, begin, end, is_element) if symbols.has_halves else symbol


class Numbering(Struct):
    symbols: Symbols
    scope: Scope
    tags: Tags
    numbers: Int32s


def number_tags(numbering: Numbering, start: int, stop: int) -> int:
    text, bounds = numbering.tags.text, numbering.tags.bounds
    for tag in range(start, stop):
        numbering.numbers[tag] = symbol_of(numbering.symbols, numbering.scope, text, bounds[tag], bounds[tag + 1], True)
    return 0
