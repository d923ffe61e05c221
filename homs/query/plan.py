"""Plan a query from the top down.

Every step gets a number, its *site*. Leaving out conditions, the sites form an automaton that tells from a
node's names alone which steps it could take. A node is *kept* if it is at a site whose nodes must be tested or
gathered, and a *record* is a kept node that lies inside no other.
"""

from collections.abc import Collection, Iterable, Mapping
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
READ = dict.fromkeys(("count", "list", "map", "offset"), 0)
READ |= {"string": TEXT, "join": TEXT | MARKUP, "node": TEXT | MARKUP, "markup": MARKUP, "name": NAME}
INNER = (Test(Kind.ELEMENT), Test(Kind.ITEM), Test(Kind.DOCUMENT))
DOCUMENT = 0  # the site


@dataclass
class Site:
    axis: str
    tests: tuple[Test, ...]
    needs: int = KEPT
    onward: list[int] = field(default_factory=list)
    excepts: tuple[Test, ...] = ()


class Plan:
    """`queries` have sites, and each selection starts at its first kept step. A total selects what it adds up.

    A node's position and its parent's offset need the parent kept, unless one reader has seen every node open.
    """

    def __init__(self, queries: Mapping[str, Query], knows_parents: bool = False) -> None:
        self.format, self._knows_parents = next(iter(queries.values())).format, knows_parents
        self.sites = [Site("child", (Test(Kind.DOCUMENT),), 0)]
        self.needs_parents = any(query.needs_parents for query in queries.values())
        self.queries = {name: self._query(query) for name, query in queries.items()}

    def _query(self, query: Query) -> Query:
        if query.selects is None:
            paths = self._paths(query.columns["value"].paths, [DOCUMENT], self._needs_of(query.columns["value"]))
        else:
            paths = self._paths(query.selects, [DOCUMENT], 0)
        paths = tuple((Step("self", ANY_NODE, site=DOCUMENT), *path) for path in paths)
        for path in paths:
            for step in path[1 : self._first_tested(path)]:
                self.sites[step.site].needs &= ~KEPT
        for path in paths:  # siblings are counted under their parent
            first = self._first_tested(path)
            self._above(path[: first + 1], bool(path[first].position))
        if query.selects is not None:
            columns = {name: self._column(column, paths) for name, column in query.columns.items()}
            query = replace(query, columns=columns, guard=query.guard and self._column(query.guard, paths))
        return replace(query, selects=tuple(path[self._first_tested(path) :] for path in paths))

    @staticmethod
    def _first_tested(path: Path) -> int:
        return next((index for index, step in enumerate(path) if step.conditions or step.position), len(path) - 1)

    def _needs_of(self, column: Column) -> int:
        is_xml_join = column.kind == "join" and self.format == "xml"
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
                self.sites[site].excepts = step.excepts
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

    def _column(self, column: Column, chains: Paths) -> Column:
        """`chains` are the paths from the document to the nodes that it is a column of."""
        if column.kind in ("position", "parent-offset") and not self._knows_parents:
            for chain in chains:
                self._above(chain, 1)
        contexts = {site for chain in chains for site in self._above(chain, column.climbs)}
        if column.climbs:
            chains = tuple((Step("self", ANY_NODE, site=site),) for site in contexts)
        holder = self._paths(column.holder, contexts, 0)
        if holder:
            chains, contexts = tuple((*chain, *path) for chain in chains for path in holder), _ends(holder)
        paths = self._paths(column.paths, contexts, self._needs_of(column))
        strangers = column.strangers and self._paths(column.strangers, _ends(holder or paths), 0)
        chains = tuple((*chain, *path) for chain in chains for path in paths) if paths else chains
        fields = tuple((name, self._column(field, chains)) for name, field in column.fields)
        condition = self._condition(column.condition, contexts)
        return replace(column, paths=paths, condition=condition, fields=fields, holder=holder, strangers=strangers)


def _ends(paths: Paths) -> set[int]:
    return {path[-1].site for path in paths}


def _read_by(check: Check) -> int:
    return NAME if check.subject != "text" else NUMBER if check.operation == "json" else TEXT
