"""Plan a query from the top down.

Every step gets a number, its *site*. Leaving out predicates, the sites form an automaton that tells from a
node's names alone which steps it could take. A step that goes up or sideways gets a site below those at which
the context's parent or ancestors may be. A node is *kept* if it is at a site whose nodes must be tested or
gathered, and a *record* is a kept node that lies inside no other.

Any element may be the parent in `//a[following-sibling::b]`, which would make the root the one record. So a plan
may guess that no parent above a certain depth, its *floor*, is needed. If that is wrong, a second pass has none.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bsp.queries.language.form import (
    ANCESTORS,
    ANY_NODE,
    COMPUTED,
    DOWNWARD,
    INNER,
    LOCATED,
    SIBLINGS,
    Call,
    Column,
    Kind,
    Nodes,
    Path,
    Paths,
    Query,
    Step,
    Test,
    found_in,
    is_positional,
    tidied,
)

# What must be kept of a site's nodes. One that is not WANTED is dropped, unless something is kept within it.
# NUMBER leaves out JSON's strings, and TEXT its containers.
KEPT, WANTED, NUMBER, TEXT, MARKUP, NAME, URI = (1 << bit for bit in range(7))
#: By kind of column, or by function.
READ = {
    **dict.fromkeys(("sum", "min", "max", "number", "numbers", "json-number"), NUMBER),
    **dict.fromkeys(("string", "text", "texts", "join", "json-string"), TEXT),
    **dict.fromkeys(("node", "value", "json-first"), TEXT | MARKUP),
    **{"markup": MARKUP, "copy": MARKUP, "name": NAME, "uri": URI},
}
DOCUMENT = 0  # the site


@dataclass
class Site:
    axis: str
    tests: tuple[Test, ...]
    needs: int
    before: tuple[int, ...] = ()
    onward: list[int] = field(default_factory=list)
    is_floored: bool = False


def _nested(path: Path) -> Path:
    """Turn `a/b/c` into `a[b[c]]`, whose existence is told without listing any pairs."""
    first, *rest = path
    return (replace(first, predicates=(*first.predicates, Call("exists", Nodes((tuple(rest),))))),) if rest else path


class Plan:
    """`queries` have sites, and each selection starts at its first kept step. A single value selects what it reads.

    A node's position and its parent's offset need the parent kept, unless one reader has seen every node open.
    """

    def __init__(self, queries: Mapping[str, Query], format: str, knows_parents: bool = False, floor: int = 0) -> None:
        self.format, self._knows_parents, self.floor = format, knows_parents, floor
        self.sites = [Site("child", (Test(Kind.DOCUMENT),), 0)]
        self._between: dict[tuple[int, ...], int] = {}
        self.spells_containers = False  # of JSON
        self.needs_parents = any(query.needs_parents for query in queries.values())
        self.queries = {name: self._query(query) for name, query in queries.items()}

    @property
    def reads_located(self) -> bool:
        return any(LOCATED in site.tests for site in self.sites)

    def shallow_sites(self) -> set[int]:
        """Return those from which no step leads to anything but the node itself and its attributes."""
        steps, shallow = list(found_in(self.queries, Step)), set[int]()
        if all(step.axis in DOWNWARD for step in steps):
            for number in sorted({step.site for step in steps}, reverse=True):
                onward = ((site in shallow, self.sites[site]) for site in self.sites[number].onward)
                if all(is_shallow if site.axis == "self" else _is_of_attributes(site) for is_shallow, site in onward):
                    shallow.add(number)
        return shallow

    def _query(self, query: Query) -> Query:
        if query.selects is None:
            value = query.columns["value"]
            selects = self._selection(value.paths, READ.get(value.kind, 0))
            return replace(query, selects=selects, columns={"value": Column(value.kind)})
        selects = self._selection(query.selects, 0)
        columns = {name: self._column(column, _ends(selects)) for name, column in query.columns.items()}
        return replace(query, selects=selects, columns=columns)

    def _selection(self, paths: Paths, needs: int) -> Paths:
        selection = []
        for path in self._paths(paths, [DOCUMENT], needs):
            steps = [Step("self", site=DOCUMENT), *path]
            while len(steps) > 1 and not steps[0].predicates and steps[1].axis in DOWNWARD:
                if steps[1].axis != "child" and is_positional(*steps[1].predicates):
                    break
                if (site := steps.pop(0).site) != DOCUMENT:
                    self.sites[site].needs = 0
            self.sites[steps[0].site].needs |= KEPT | WANTED
            if is_positional(*steps[0].predicates):  # siblings are counted under their parent
                self._keep_parents([steps[0].site])
            selection.append(tuple(steps))
        return tuple(selection)

    def _add(self, axis: str, tests: tuple[Test, ...], contexts: Iterable[int], needs: int = KEPT | WANTED) -> int:
        self.sites.append(site := Site(axis, tests, needs, tuple(sorted(contexts))))
        for context in site.before:
            self.sites[context].onward.append(len(self.sites) - 1)
        return len(self.sites) - 1

    def _parents_of(self, sites: Iterable[int]) -> set[int]:
        """Return some sites, at one of which the parent of any node at these is."""
        parents, pending = set[int](), set(sites)
        while pending:
            site = self.sites[pending.pop()]
            if site.axis == "child":
                parents.update(site.before)
            if site.axis.startswith("descendant"):
                if site.before not in self._between:
                    self._between[site.before] = self._add("descendant-or-self", INNER, site.before, 0)
                parents.add(self._between[site.before])
            if site.axis.endswith("self"):
                pending.update(site.before)
        return parents

    def _ancestors_of(self, sites: Iterable[int]) -> set[int]:
        ancestors = set[int]()
        while sites := self._parents_of(sites) - ancestors:
            ancestors |= sites
        return ancestors

    def _keep_parents(self, sites: Iterable[int], is_floored: bool = True) -> list[int]:
        site = self._add("self", INNER, self._parents_of(sites), KEPT)
        self.sites[site].is_floored = is_floored
        return [site]

    def _site_of(self, step: Step, contexts: Collection[int]) -> int:
        if step.axis in DOWNWARD:
            return self._add(step.axis, step.tests, contexts)
        if step.axis in SIBLINGS:
            return self._add("child", step.tests, self._keep_parents(contexts))
        if step.axis in ANCESTORS:
            itself = contexts if step.axis.endswith("self") else ()
            return self._add("self", step.tests, self._ancestors_of(contexts).union(itself), KEPT)
        if step.axis == "parent":
            return self._add("self", step.tests, self._keep_parents(contexts), KEPT)
        if step.axis == "root":
            return self._add("child", step.tests, [DOCUMENT])
        return self._add("self", ANY_NODE, _ends(step.paths), KEPT)

    def _paths(self, paths: Paths, contexts: Collection[int], needs: int, repeats: bool = False) -> Paths:
        planned = []
        for path in (list if repeats else dict.fromkeys)(map(tidied, paths)):
            steps, before = [], contexts
            for step in path:
                step = replace(step, paths=self._paths(step.paths, before, 0))
                before = [site := self._site_of(step, before)]
                predicates = tuple(self._expression(predicate, before) for predicate in step.predicates)
                steps.append(replace(step, predicates=predicates, site=site))
            self.sites[site].needs |= needs
            self.spells_containers |= needs == READ["node"]
            planned.append(tuple(steps))
        return tuple(planned)

    def _expression(self, call: Any, contexts: Collection[int]) -> Any:
        if not isinstance(call, Call):
            return call
        arguments = [self._expression(argument, contexts) for argument in call.arguments]
        if arguments and isinstance(nodes := arguments[0], Nodes):
            paths = tuple(_nested(tidied(path)) for path in nodes.paths) if call.function == "exists" else nodes.paths
            arguments[0] = replace(nodes, paths=self._paths(paths, contexts, READ.get(call.function, 0), nodes.repeats))
        return Call(call.function, *arguments)

    def _column(self, column: Column, contexts: Collection[int]) -> Column:
        if column.kind in COMPUTED:
            return replace(column, expression=self._expression(column.expression, contexts))
        if column.kind in ("position", "parent-offset") and not self._knows_parents:
            self._keep_parents(contexts, is_floored=False)
        joins_json = column.kind == "join" and self.format == "json"
        paths = self._paths(column.paths, contexts, READ.get("node" if joins_json else column.kind, 0))
        if column.kind == "copy" and self.format == "json":
            self._paths(column.paths, contexts, TEXT)
        fields = tuple((name, self._column(field, _ends(paths) or contexts)) for name, field in column.fields)
        return replace(column, paths=paths, fields=fields)


def _is_of_attributes(site: Site) -> bool:
    return site.axis == "child" and all(test.kind == Kind.ATTRIBUTE for test in site.tests)


def _ends(paths: Paths) -> set[int]:
    return {path[-1].site for path in paths}


def outline(paths: Paths) -> Paths:
    """Return paths that only go down and test only names, and that select these nodes among others."""
    outlines: list[Path] = []
    for path in map(tidied, paths):
        branches: list[Path] = [()]
        for step in path:
            bare = Step(step.axis, step.tests)
            if step.axis == "group":
                branches = [(*branch, *inner) for branch in branches for inner in outline(step.paths)]
            elif step.axis in DOWNWARD:
                branches = [(*branch, bare) for branch in branches]
            elif step.axis in SIBLINGS and all(each and each[-1].axis in ("child", "descendant") for each in branches):
                branches = [(*branch[:-1], replace(branch[-1], tests=step.tests)) for branch in branches]
            else:
                branches = [(Step("descendant-or-self", step.tests),)]
        outlines += branches
    return tuple(outlines)
