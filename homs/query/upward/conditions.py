"""The few kinds of condition and column that can be decided as values travel up."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from homs.query.form import COMPARISONS, Column, Paths


class Check(NamedTuple):
    """A test of a node's own string, or of its name."""

    operation: str  # compare, number, length, contains, starts-with or json
    comparison: str = "="
    literal: Any = ""
    subject: str = "text"  # or name, or local-name
    collapses: bool = False

    @property
    def holds_when_empty(self) -> bool:
        if self.operation in ("contains", "starts-with"):
            return not self.literal
        value = {"compare": "", "number": math.nan, "length": 0}.get(self.operation)
        return value is not None and COMPARISONS[self.comparison](value, self.literal)


@dataclass(frozen=True)
class Total:
    """Compare the count or the sum of some nodes with a number."""

    paths: Paths
    of: str = "count"
    comparison: str = ">"
    number: float = 0


@dataclass(frozen=True)
class First:
    """Check the first of some nodes, or the empty string if there is none."""

    paths: Paths
    check: Check


@dataclass(frozen=True)
class Logic:
    operator: str  # and, or, or not
    operands: tuple["Condition", ...] = ()


Condition: TypeAlias = Check | Total | First | Logic


@dataclass(frozen=True)
class Gathered(Column):
    """A column of the selected node, or of its ancestor `climbs` levels up."""

    condition: Condition = Logic("and")
    climbs: int = 0
    afterwards: tuple[str, ...] = ()  # string functions to apply to the result


def holds_of_nothing(condition: Condition) -> bool:
    """Evaluate a condition where there is no context node."""
    if isinstance(condition, Total):
        return COMPARISONS[condition.comparison](0, condition.number)
    if isinstance(condition, Logic):
        results = [holds_of_nothing(operand) for operand in condition.operands]
        return {"and": all(results), "or": any(results), "not": not any(results)}[condition.operator]
    return (condition.check if isinstance(condition, First) else condition).holds_when_empty
