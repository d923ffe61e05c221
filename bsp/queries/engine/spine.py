"""Condense a table to its spine, the nodes that are still open, and the least that they need of those that have closed.

What is left is a table like any other, but that a node may stand for many. So a record of any size takes little
memory, and the chunks that share one can each condense their part, for the root to join and to judge.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bsp.native.structs import Array, trimmed
from bsp.queries.engine import merging
from bsp.queries.engine.batch import Batch
from bsp.queries.engine.merging import Merging
from bsp.queries.engine.sites import Sites, reach_of
from bsp.queries.engine.table import (
    BEGIN,
    HEAD_BEGIN,
    IN_LEAVES,
    MARKUP_BEGIN,
    NAME_BEGIN,
    NO_NODE,
    PARENT,
    PAST,
    PLACE,
    STATE,
    URI_BEGIN,
    Table,
    state_of,
)
from bsp.queries.engine.tally import GHOST, JUDGED, OPEN, PINNED, Tally
from bsp.queries.engine.texts import totals_of
from bsp.queries.language.form import is_positional
from bsp.queries.language.plan import MARKUP, NAME, NUMBER, TEXT, URI, WANTED

SPANS = {BEGIN: NUMBER | TEXT | MARKUP, NAME_BEGIN: NAME, MARKUP_BEGIN: MARKUP, HEAD_BEGIN: MARKUP, URI_BEGIN: URI}


def open_nodes(table: Table) -> Array:
    """Return their numbers, and let them hold all that follows them, so that they can be searched."""
    is_open = np.zeros(table.nodes.size // table.width, np.uint8)
    merging.KERNELS[merging.mark_open_nodes](Merging(table=table, standings=is_open))
    table.words[(numbers := np.flatnonzero(is_open)) * table.width + PAST] = table.nodes.size
    return numbers


def _standings(table: Table) -> Array:
    """Return one for each node, after one for what lies above."""
    standings = np.zeros(table.nodes.size // table.width + 1, np.uint8)
    standings[open_nodes(table) + 1] = OPEN
    standings[np.flatnonzero(table.tally.standings == GHOST) + 1] = GHOST
    return standings


def _judge(batch: Batch, sites: Sites, standings: Array) -> Array:
    """Return the sites at which each node has passed the tests, or may yet. Pin those whose position is in doubt."""
    table, width = batch.table, batch.table.width
    possible = np.append(0, sites.of_states[state_of(table.words[STATE::width])])
    passed, earlier = possible.copy(), table.tally
    for site, step in sites.steps.items():
        if step.predicates:
            passed &= ~(1 << site)
            passed[batch.candidates(step) // width + 1] |= 1 << site
        if is_positional(*step.predicates):
            nodes, places, sizes = batch.ranked[site]
            is_near_end = np.minimum(places, sizes - places + 1) <= reach_of(step)
            pinned = nodes[is_near_end & (standings[table.words[nodes + PARENT] // width + 1] >= OPEN)] // width + 1
            standings[pinned] = np.maximum(standings[pinned], PINNED)
    passed[1:][: len(earlier.needs)] &= earlier.needs
    return np.where(standings == JUDGED, passed, possible)


def _with_own_text(batch: Batch, rows: Array, nodes: Array, is_read: Array) -> Array:
    """Point some new rows at copies of their texts, and return those."""
    parts, size = [np.empty(0, np.uint8)], 0
    for word, needs in SPANS.items():
        if word + 1 < rows.shape[1]:
            is_set = batch.format == "xml" or word <= NAME_BEGIN
            kept = np.flatnonzero(is_read & (rows[:, STATE] & needs * is_set != 0))
            bounds, text = batch.texts(nodes[kept], word).joined()
            rows[:, word : word + 2] = 0
            rows[kept, word], rows[kept, word + 1] = IN_LEAVES + size + bounds[:-1], IN_LEAVES + size + bounds[1:]
            parts.append(text[: bounds[-1]])
            size += bounds[-1]
    return np.concatenate(parts)


def _tally(batch: Batch, sites: Sites, done: Merging, targets: Array, leaders: Array, lists_places: bool) -> Tally:
    """`targets` has the new number of each node, from 0, or else -1."""
    width, count, earlier = batch.table.width, len(leaders), batch.table.tally
    needs, standings = done.needs[1:], done.standings[1:]
    kept = np.flatnonzero(targets >= 0)
    weights = np.bincount(targets[kept], batch.weights(kept * width), count).astype(np.int64)
    totals = {}
    for kind, wanted in sites.totalled.items():
        if wanted:
            own = kept[(needs[kept] & wanted != 0) & (standings[kept] == JUDGED)]
            own = own[np.argsort(targets[own], kind="stable")]
            totals[kind] = totals_of(kind, targets[own], count, *batch.numbers(kind, own * width))
    members = earlier.members
    if lists_places:
        own = kept[(needs[kept] & sites.selected != 0) & (standings[kept] == JUDGED) & ~batch.are_judged(kept * width)]
        members = [*members, (targets[: len(earlier.needs)].copy(), batch.word(own * width, PLACE), targets[own])]
    is_judged = standings[leaders] == JUDGED
    return Tally(standings[leaders], np.where(is_judged, needs[leaders], -1), weights, totals, members)


def condense(batch: Batch, sites: Sites, first: int, inherited: int, lists_places: bool) -> None:
    """The nodes before `first` have been dealt with. No node whose text is wanted may be open."""
    table, width = batch.table, batch.table.width
    standings = _standings(table)
    done = Merging(table=table, sites=sites, first=first // width + 1, inherited=inherited, standings=standings)
    done.needs, count = _judge(batch, sites, standings), len(standings)
    done.for_children, done.for_descendants = np.empty((2, count), np.int64)
    done.homes, (done.leaders, done.parents, done.sizes, done.places) = (
        np.empty(count, np.int32),
        np.empty((4, count), np.int32),
    )
    done.groups, done.buckets = np.zeros(count, np.int32), np.zeros(1 << (2 * count).bit_length(), np.int32)
    groups = np.empty(merging.KERNELS[merging.merge](done), np.int64)
    done.for_children = done.for_descendants = done.needs[:0]  # a deep tree has little memory to spare
    done.buckets = done.homes = done.groups[:0]
    groups[done.places[1 : len(groups) + 1] - 1] = np.arange(1, len(groups) + 1)
    leaders, targets = done.leaders[groups].astype(np.int64) - 1, done.places[done.groups[1:]].astype(np.int64) - 1
    rows = table.words.reshape(-1, width)[leaders]
    rows[:, STATE] |= WANTED  # or its close would drop it
    rows[:, PARENT] = np.maximum((done.places[done.parents[groups]].astype(np.int64) - 1) * width, NO_NODE)
    rows[:, PAST] = (np.arange(len(rows)) + done.sizes[groups]) * width
    tally = _tally(batch, sites, done, targets, leaders, lists_places)
    is_read = (tally.needs & sites.read != 0) | (tally.standings != JUDGED)
    text = _with_own_text(batch, rows, leaders * width, is_read)
    table.fill(rows, text, tally, NO_NODE if table.innermost == NO_NODE else targets[table.innermost // width] * width)


class Residue(NamedTuple):
    """What a chunk leaves of its table."""

    rows: Array
    text: Array
    tally: Tally
    ghosts: int  # how many of its ghosts, the innermost, are sure
    opens: Array  # the numbers of the nodes that it leaves open

    @classmethod
    def of(cls, table: Table, ghosts: int) -> "Residue":
        opens, rows = open_nodes(table), trimmed(table.nodes.items, table.nodes.size).reshape(-1, table.width)
        return cls(rows, trimmed(table.leaves.items, table.leaves.size), table.tally.resolved(), ghosts, opens)


def join(residues: Sequence[Residue], table: Table) -> None:
    """Fill a table with the residues of one input. Each ghost is a node that an earlier chunk left open."""
    width = table.width
    rows = np.empty((sum(len(each.rows) for each in residues), width), np.int64)
    stack, depth, size, text_size, parts = np.full(len(rows) + 1, NO_NODE), 0, 0, 0, []
    for own, text, tally, sure, opens in residues:
        ghosts = int((tally.standings == GHOST).sum())
        depth -= sure  # the others stand for whatever lies above those
        numbers = np.concatenate(
            [
                np.full(ghosts - sure, stack[depth]),
                stack[depth + 1 :][:sure],
                size + np.arange(len(own) - ghosts),
                [stack[depth]],
            ]
        )
        new = rows[size : size + len(own) - ghosts]
        new[:] = own[ghosts:]
        new[:, PARENT] = np.maximum(numbers[new[:, PARENT] // width] * width, NO_NODE)
        new[:, PAST] += (size - ghosts) * width
        for word in (word for word in SPANS if word + 1 < width):
            new[:, word : word + 2] += text_size * (new[:, word : word + 1] != 0)
        rows[numbers[ghosts - sure : ghosts], PAST] = own[ghosts - sure : ghosts, PAST] + (size - ghosts) * width
        opens = numbers[opens[opens >= ghosts - sure]]
        stack[depth + 1 :][: len(opens)] = opens
        parts.append(tally.without(ghosts))
        depth, size, text_size = depth + len(opens), size + len(new), text_size + len(text)
    rows[stack[1 : depth + 1], PAST] = size * width
    table.fill(rows[:size], np.concatenate([each.text for each in residues]), Tally.joined(parts), NO_NODE)
