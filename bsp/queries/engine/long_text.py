"""Shorten a long XML text that is only compared with literals, to what those comparisons can tell of it."""

import numpy as np

from bsp.native.structs import Array
from bsp.queries.engine.spine import open_nodes
from bsp.queries.engine.table import BEGIN, END, IN_LEAVES, STATE, Table, state_of
from bsp.queries.language.form import Call, found_in
from bsp.queries.language.plan import MARKUP, NUMBER, TEXT

TESTS = ("contains", "starts-with", "ends-with", "=", "!=")
GAP = b"\xff"  # which no literal holds


def _literals(table: Table, nodes: Array) -> set[bytes] | None:
    """Return those that the nodes' text is compared with, or None if it has any other use."""
    automaton, tested = table.guide.automaton, dict[int, str]()
    for call in found_in(automaton.plan.queries, Call):
        match call:
            case Call(test, (Call("text", (subject,)), str() as literal)) if test in TESTS:
                tested |= {path[-1].site: literal for path in subject.paths}
    states = np.unique(state_of(table.words[nodes + STATE])).tolist()
    sites = {site for state in states for site in automaton.kept_sites(state)}
    read = {site for site in sites if automaton.plan.sites[site].needs & (NUMBER | TEXT | MARKUP)}
    return {tested[site].encode(errors="surrogatepass") for site in read} if read and read <= tested.keys() else None


def shorten(table: Table) -> None:
    """Of the text since the last node began or ended, keep both ends and the literals that it holds."""
    if (literals := _literals(table, open_nodes(table) * table.width)) is None:
        return
    bounds = table.words.reshape(-1, table.width)[:, [BEGIN, END]]
    start, margin = int(bounds[bounds < IN_LEAVES].max()), max(map(len, literals)) + 1
    text = table.text.slice(start)
    short = GAP.join([text[:margin], *(literal for literal in sorted(literals) if literal in text), text[-margin:]])
    if len(short) < len(text):
        table.text.items[start : start + len(short)] = np.frombuffer(short, np.uint8)
        table.text.size = start + len(short)
