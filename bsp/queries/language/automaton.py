"""A plan's sites as a deterministic automaton over the names from the root down."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from bsp.queries.language.form import LOCATED, Kind, Test, refuse
from bsp.queries.language.plan import DOCUMENT, Plan

DEAD = 0  # the state from which no step can be reached
CELL_LIMIT, MOVE_LIMIT = 1 << 27, 1 << 20
DESCENDING = ("descendant", "descendant-or-self")

#: All that a query can tell of a node by its kind and name: the tests that it passes.
Symbol = Collection[Test]


class State(NamedTuple):
    sites: frozenset[int]  # those that the node is at
    inherited: frozenset[int]  # those that any descendant may be at
    depth: int = 0  # counted only to just below the plan's floor


class Automaton:
    """`moves[state]` has a child's state for each symbol that leads anywhere.

    If the plan reads located nodes, each symbol has a second form for those.
    """

    def __init__(self, plan: Plan, symbols: Sequence[Symbol], document: Symbol) -> None:
        symbols = [*symbols, *({*symbol, LOCATED} for symbol in symbols if plan.reads_located)]
        self.plan, self._sites, self.symbols = plan, plan.sites, symbols
        self._passing: dict[Test, list[int]] = defaultdict(list)
        for number, symbol in enumerate(symbols):
            for test in symbol:
                self._passing[test].append(number)
        self.states = [State(frozenset(), frozenset())]
        self._numbers = {self.states[DEAD]: DEAD}
        self.document = self._number({DOCUMENT}, frozenset(), document, 0)
        self.moves: list[dict[int, int]] = []
        moves = 0
        for state in self.states:  # which grows meanwhile
            self.moves.append(self._moves_from(state))
            moves += len(self.moves[-1])
            if (
                len(self.states) * len(symbols) > CELL_LIMIT
                or moves > MOVE_LIMIT
                or len(self.states) > 64 * len(plan.sites) * (1 + plan.floor)
            ):
                raise refuse("a query with so many different names and `//`")
        self.states_at: list[list[int]] = [[] for _ in plan.sites]
        for number, state in enumerate(self.states):
            for site in state.sites:
                self.states_at[site].append(number)
        self.needs = [reduce(or_, (plan.sites[site].needs for site in state.sites), 0) for state in self.states]

    def kept_sites(self, state: int) -> list[int]:
        return [site for site in self.states[state].sites if self._sites[site].needs]

    def _number(self, sites: set[int], inherited: frozenset[int], symbol: Symbol, depth: int) -> int:
        """Add the sites that are reached without leaving the node, and those that it hands down."""
        pending = list(sites)
        while pending:
            for site in self._sites[pending.pop()].onward:
                axis, tests = self._sites[site].axis, self._sites[site].tests
                inherited |= {site} if axis in DESCENDING else set()
                is_lost = self._sites[site].is_floored and depth < self.plan.floor
                if (
                    axis.endswith("self")
                    and site not in sites
                    and not is_lost
                    and any(test in symbol for test in tests)
                ):
                    sites.add(site)
                    pending.append(site)
        state = State(frozenset(sites), inherited, depth if self.plan.floor and (sites or inherited) else 0)
        if state not in self._numbers:
            self._numbers[state] = len(self.states)
            self.states.append(state)
        return self._numbers[state]

    def _moves_from(self, state: State) -> dict[int, int]:
        children = {
            site for own in state.sites for site in self._sites[own].onward if self._sites[site].axis == "child"
        }
        taken: dict[int, set[int]] = {symbol: set() for symbol in range(len(self.symbols) if state.inherited else 0)}
        for site in sorted(children | state.inherited):
            is_inclusive = self._sites[site].axis == "descendant-or-self"
            excepted = self._passing[Test(Kind.ATTRIBUTE)] if is_inclusive else ()
            for symbol in (symbol for test in self._sites[site].tests for symbol in self._passing[test]):
                if symbol not in excepted:
                    taken.setdefault(symbol, set()).add(site)
        depth = min(state.depth, self.plan.floor) + 1
        return {
            symbol: self._number(sites, state.inherited, self.symbols[symbol], depth) for symbol, sites in taken.items()
        }
