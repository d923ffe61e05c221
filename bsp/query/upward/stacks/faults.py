"""An error in text climbs as an entry. It counts only if the true ancestors made the query read that text."""

from bsp.query.upward.stacks.program import Steps
from bsp.query.upward.stacks.state import FAULT, FAULT_CAUSE, FAULTY, STEPS, State, push_entry
from homs.query.upward.tables import NEEDS_ROW


def push_fault(state: State) -> None:
    labels, label, needs, reading = state.labels, state.label, state.steps.needs, 0
    for step in range(len(needs)):
        reading |= (needs[step] & ~NEEDS_ROW != 0) << step
    push_entry(state, reading & labels[label + STEPS], FAULTY, (labels[label + FAULT], labels[label + FAULT_CAUSE], 0))


def raised_fault(steps: Steps, mask: int, allowed: int) -> int:
    """Move a fault up by the steps that names allow, and from each condition to the step that asks it."""
    for step in range(len(steps.needs)):
        if mask & allowed & 1 << step:
            mask |= (1 << step & steps.in_place) << 1 | steps.owners[step]
    if mask & allowed & steps.anywhere:
        mask |= steps.above_documents
    return (mask & allowed & steps.upward) << 1 | mask & (steps.persistent | steps.above_documents)
