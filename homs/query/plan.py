"""Plan a query from the top down.

Every step gets a number, its *site*. Leaving out conditions, the sites form an automaton that tells from a
node's names alone which steps it could take. A node is *kept* if it is at a site whose nodes must be tested or
gathered, and a *record* is a kept node that lies inside no other.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from homs.query.form import (
    ANY_NODE,
    Check,
    Column,
    Condition,
    First,
    Kind,
    Logic,
    Path,
    Paths,
    Query,
    Step,
    Test,
    tidied,
)

# What must be read of a site's nodes. NUMBER leaves out JSON's strings, and TEXT its containers.
KEPT, NUMBER, TEXT, MARKUP, NAME = (1 << bit for bit in range(5))
READ = {"count": 0, "string": TEXT, "join": TEXT | MARKUP, "node": TEXT | MARKUP, "markup": MARKUP, "name": NAME}
INNER = (Test(Kind.ELEMENT), Test(Kind.ITEM), Test(Kind.DOCUMENT))
DOCUMENT = 0  # the site


@dataclass
class Site:
    axis: str
    tests: tuple[Test, ...]
    needs: int = KEPT
    onward: list[int] = field(default_factory=list)


class Plan:
    """`selects` and `columns` are the query's, with sites. Each selection starts at its first kept step."""

    def __init__(self, query: Query) -> None:
        self.query, self.sites = query, [Site("child", (Test(Kind.DOCUMENT),), 0)]
        [value, *_] = query.columns.values()
        needs = self._needs_of(value) if query.selects is None else 0
        paths = self._paths(value.paths if query.selects is None else query.selects, [DOCUMENT], needs)
        paths = tuple((Step("self", ANY_NODE, site=DOCUMENT), *path) for path in paths)
        for path in paths:
            for step in path[1 : self._first_tested(path)]:
                self.sites[step.site].needs &= ~KEPT
            self.sites[path[self._first_tested(path)].site].needs |= KEPT
        self.selects = tuple(path[self._first_tested(path) :] for path in paths)
        columns = {} if query.selects is None else query.columns
        self.columns = {
            name: self._column(column, {site for path in paths for site in self._above(path, column.climbs)})
            for name, column in columns.items()
        }
        for path in paths:  # siblings are counted under their parent
            first = self._first_tested(path)
            if path[first].position:
                self._above(path[: first + 1], 1)

    @staticmethod
    def _first_tested(path: Path) -> int:
        return next((index for index, step in enumerate(path) if step.conditions or step.position), len(path) - 1)

    def _needs_of(self, column: Column) -> int:
        is_xml_join = column.kind == "join" and self.query.format == "xml"
        return TEXT if is_xml_join else READ.get(column.kind, NUMBER)

    def _add(self, axis: str, tests: tuple[Test, ...], contexts: Iterable[int]) -> int:
        for context in contexts:
            self.sites[context].onward.append(len(self.sites))
        self.sites.append(Site(axis, tests))
        return len(self.sites) - 1

    def _above(self, path: Path, levels: int) -> set[int]:
        """Keep the ancestors of a path's nodes up to so many levels, and return the sites of the highest."""
        if not path:
            return set()
        *earlier, step = path
        self.sites[step.site].needs |= KEPT
        if levels == 0:
            return {step.site}
        if step.axis == "self" or step.axis == "child":
            return self._above(tuple(earlier), levels - (step.axis == "child"))
        between = self._add("descendant-or-self", INNER, [earlier[-1].site])
        return {between}.union(*(self._above(tuple(earlier), rest) for rest in range(levels + 1)))

    def _paths(self, paths: Paths, contexts: Collection[int], needs: int) -> Paths:
        planned = []
        for path in dict.fromkeys(map(tidied, paths)):
            steps, before = [], contexts
            for step in path:
                before = [site := self._add(step.axis, step.tests, before)]
                conditions = tuple(self._condition(condition, before) for condition in step.conditions)
                steps.append(replace(step, conditions=conditions, site=site))
            self.sites[site].needs |= needs
            planned.append(tuple(steps))
        return tuple(planned)

    def _condition(self, condition: Condition, contexts: Collection[int]) -> Condition:
        if isinstance(condition, Logic):
            return Logic(condition.operator, tuple(self._condition(each, contexts) for each in condition.operands))
        if isinstance(condition, Check):
            for context in contexts:
                self.sites[context].needs |= _read_by(condition)
            return condition
        needs = _read_by(condition.check) if isinstance(condition, First) else READ.get(condition.of, NUMBER)
        return replace(condition, paths=self._paths(condition.paths, contexts, needs))

    def _column(self, column: Column, contexts: Collection[int]) -> Column:
        paths = self._paths(column.paths, contexts, self._needs_of(column))
        return replace(column, paths=paths, condition=self._condition(column.condition, contexts))


def _read_by(check: Check) -> int:
    return NAME if check.subject != "text" else NUMBER if check.operation == "json" else TEXT
