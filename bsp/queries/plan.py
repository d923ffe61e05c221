"""How a query will be run on some inputs: a value that is chosen from their head, and that makes each pass."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bsp.errors import UsageError
from bsp.formats.registry import QUERIED
from bsp.inputs.chunks import Pace
from bsp.inputs.sources import Source
from bsp.queries.column_types import ColumnTypes, Kinds
from bsp.queries.engine import head as heads
from bsp.queries.engine.chunks import RecordReduction, Setting
from bsp.queries.engine.head import Head, look_at_head
from bsp.queries.engine.locating import Locating
from bsp.queries.engine.rows import Rows
from bsp.queries.engine.single_value import SingleValue
from bsp.queries.language.form import (
    DOWNWARD,
    INNER,
    LOCATED,
    Kind,
    Path,
    Paths,
    QueryError,
    Step,
    found_in,
    is_positional,
    tidied,
)
from bsp.queries.language.plan import outline
from bsp.queries.question import Question
from bsp.steps.job import Pass, Recipe

HIGHEST_FLOOR = 32


@contextlib.contextmanager
def refusing_bad_queries() -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        raise UsageError(str(error)) from None
    except RecursionError:
        raise UsageError("the query is nested too deeply") from None


def _only_descends(part: Any) -> bool:
    return all(step.axis in DOWNWARD for step in found_in(part, Step))


def _owners(selects: Paths, kinds: set[Kind]) -> tuple[Paths, Path] | None:
    """Split a selection into the elements or values to locate, and a step from those that needs no large record."""
    if kinds <= {Kind.ELEMENT, Kind.ITEM}:
        return selects, ()
    *path, last = tidied(selects[0])
    if (
        len(selects) > 1
        or not path
        or Kind.ELEMENT in kinds
        or is_positional(*last.predicates)
        or not _only_descends(last)
    ):
        return None
    onward = {"child": (), "descendant": (Step("descendant-or-self", INNER[:1]),)}.get(last.axis)
    return None if onward is None or Kind.DOCUMENT in kinds else (((*path, *onward),), (replace(last, axis="child"),))


@dataclass(frozen=True)
class QueryPlan:
    question: Question
    can_reread: bool = True
    has_large_record: bool = False  # one that seems to fill the input
    stops_early: bool = False  # whether a limit's rows are sure before that record ends
    floor: int = 0  # the depth above which, it is guessed, no parent is needed
    is_downward: bool = False  # whether the query looks only down, so that such a record can be condensed
    has_rows_left: bool = False  # in a pass whose floor proved wrong
    kinds: Mapping[str, Kinds] = field(default_factory=dict)  # of JSON value, by table and column
    located: Mapping[str, Any] | None = None  # the offsets of each input's selected nodes, once a pass has found them

    @property
    def split(self) -> tuple[Paths, Path] | None:
        """If only the selection needs a large record, one pass locates these nodes, and the next takes this step."""
        question, query = self.question, self.question.query
        if not (self.has_large_record and self.can_reread and query.selects) or self.stops_early:
            return None
        is_plain = _only_descends(query.selects) and not any(step.predicates for step in found_in(query.selects, Step))
        if is_plain or question.tables or question.prunes or query.needs_parents or not _only_descends(query.columns):
            return None
        return _owners(query.selects, query.selected_kinds)

    @property
    def _knows_parents(self) -> bool:
        """Parents that are not kept are known only to who opened them."""
        return self.has_large_record and any(query.needs_parents for query in self.question.queries.values())

    @property
    def pace(self) -> Pace:
        question = self.question
        if question.is_guessed:
            return Pace.IN_TURN
        if question.query.selects is None or question.prunes:
            return Pace.AT_ONCE
        if question.destination.limit is not None or self._knows_parents or (self.has_rows_left and question.flows):
            return Pace.IN_TURN
        return Pace.IN_WAVES if question.flows else Pace.AT_ONCE

    def setting(self, gathers: bool = False) -> Setting:
        question = self.question
        setting = Setting(question.queries, QUERIED[question.language], question.namespaces, question.sets)
        setting = setting._replace(shares_spine=gathers and self.has_large_record, knows_parents=self._knows_parents)
        if self.located is None or not self.split:
            return setting._replace(floor=self.floor)
        (owners, onward), chosen = self.split, Step("self", (LOCATED,))
        selects = tuple((*path, chosen, *onward) for path in outline(owners))
        may_nest = (
            any(step.axis not in ("child", "self") for path in outline(owners) for step in path) or len(selects) > 1
        )
        has_later_rows = bool(onward) and question.query.selected_kinds != {Kind.ATTRIBUTE}
        queries = {"": replace(question.query, selects=selects)}
        return setting._replace(queries=queries, located=self.located, marks_ancestors=may_nest or has_later_rows)

    @property
    def infers_types(self) -> bool:
        """Whether the types of some named columns follow from all their values."""
        question = self.question
        return any(
            ColumnTypes(question.queries[name], each, {}, set()).inferred
            for name, each in question.destinations.items()
        )

    @property
    def must_survey(self) -> bool:
        """Rows that have left cannot be called back, so what was guessed is checked first."""
        is_unsure = self.infers_types or self.question.is_guessed or bool(self.floor and self.may_select_earlier_nodes)
        return self.question.flows and self.can_reread and is_unsure

    def rows(self, sources: Sequence[Source], is_survey: bool = False) -> Rows:
        question = self.question
        types_late = self.infers_types and not (self.can_reread or question.flows)
        if question.shredded or types_late or question.load:
            from bsp.queries.selected import Selected

            rows: Rows = Selected(self.setting(), question, self.kinds, types_late=types_late)
        else:
            rows = Rows(self.setting(), question.destinations, self.kinds)
        rows.can_reread, rows.is_survey = self.can_reread, is_survey
        return rows

    def locating(self, sources: Sequence[Source]) -> Locating:
        question, setting = self.question, self.setting(gathers=True)
        queries = {"": replace(question.query, selects=self.split[0]) if self.split else question.query}
        if question.keeps_rest:
            queries["records"] = replace(question.selections[""], where=None).query(question.language)
        return Locating(setting._replace(queries={name: replace(each, columns={}) for name, each in queries.items()}))

    def reduction(self, sources: Sequence[Source]) -> RecordReduction:
        """Return that of the pass which gives the answer."""
        if self.question.query.selects is None:
            return SingleValue(self.setting(gathers=True))
        return self.locating(sources) if self.question.prunes else self.rows(sources)

    def _made(self, recipe: Recipe, purpose: str, sources: Sequence[Source]) -> Any:
        question = self.question
        with refusing_bad_queries():
            reduction = recipe(sources)
        reduction.name, reduction.identity = question.expression or ", ".join(question.tables), (purpose, repr(self))
        reduction.warnings.update(filter(None, [question.left_out]))
        if question.is_guessed:
            from bsp.queries.records import check_beside

            check_beside(reduction, question)
        return reduction

    def reading(self, purpose: str, recipe: Recipe, pace: Pace | None = None) -> Pass:
        pace = self.pace if pace is None or self.question.is_guessed else pace
        return Pass(purpose, partial(self._made, recipe, purpose), pace)

    @property
    def may_select_earlier_nodes(self) -> bool:
        """Whether a late node can add a row before those that have left, should the floor prove wrong."""
        steps = (step for query in self.question.queries.values() for path in query.selects or () for step in path)
        return any(step.axis not in (*DOWNWARD, "following-sibling") for step in steps)


def _head(plan: QueryPlan, sources: Sequence[Source]) -> tuple[Head, RecordReduction]:
    with refusing_bad_queries():
        trial = plan.reduction(sources)
    infers = isinstance(trial, Rows) and trial.has_inferred_types
    source = max(sources, key=lambda source: source.size) if plan.can_reread and not infers else sources[0]
    if plan.can_reread and not infers and source.size * (8 if source.stream else 1) <= heads.HEAD:
        return Head(), trial
    return look_at_head(trial, source, heads.HEAD if infers and not plan.can_reread else 0), trial


def with_kinds(plan: QueryPlan, sources: Sequence[Source]) -> QueryPlan:
    return replace(plan, kinds=_head(plan, sources)[0].kinds)


def plan_for(question: Question, sources: Sequence[Source]) -> QueryPlan:
    """Look at the head of the input."""
    question.load.check_named(list(question.destinations.values()), sources, *question.sets.files)
    plan = QueryPlan(question, all(source.is_rereadable for source in sources))
    head, trial = _head(plan, sources)
    plan = replace(plan, is_downward=trial.manner.sites is not None)
    if head.outer is None:
        return replace(plan, kinds=head.kinds)
    sites, has_limit = trial.manner.sites, question.destination.limit is not None
    stops_early = bool(has_limit and trial.gives_rows and sites and not sites.is_in_doubt(head.outer))
    may_floor = not stops_early and (
        plan.can_reread and not (has_limit and plan.may_select_earlier_nodes) and (trial.gives_rows or not sites)
    )
    if may_floor and any(site.is_floored for site in trial.plan.sites) and 1 < len(head.outer) <= HIGHEST_FLOOR:
        above, _ = _head(floored := replace(plan, floor=len(head.outer)), sources)
        if above.outer is None and not above.needs_outer_parents:
            return replace(floored, kinds=above.kinds)
    plan = replace(plan, has_large_record=True, stops_early=stops_early, kinds=head.kinds)
    return with_kinds(plan, sources) if plan.setting().knows_parents else plan


def in_words(plan: QueryPlan) -> str:
    if plan.floor:
        return "Each record is judged alone, on the guess that the nodes that fill the input do not matter."
    if not plan.has_large_record:
        return "Each record is judged alone, by the rank whose chunk it starts in."
    large = "One node that the query tests seems to fill the input."
    if plan.stops_early:
        return f"{large} One rank reads into it until it has the rows."
    is_shared = plan.split or plan.question.prunes or plan.question.query.selects is None
    if is_shared and plan.is_downward:
        return f"{large} Each rank condenses its part of that node, and the first judges what they leave."
    return f"{large} One rank keeps what the query needs of it until it ends."
