"""Rewrite the parent axis as predicates, since values only travel upward."""

from collections.abc import Iterator
from dataclasses import replace

from homs.query.form import BRANCH_LIMIT, DOWN, INNER, Call, Path, Paths, Step, refuse
from homs.query.upward.conditions import Check, Condition, Logic, Total


def _paths_in(condition: Condition) -> Iterator[Path]:
    if isinstance(condition, Logic):
        for operand in condition.operands:
            yield from _paths_in(operand)
    else:
        yield from [()] if isinstance(condition, Check | Call) else condition.paths


def _starts_upward(path: Path) -> bool:
    return bool(path) and path[0].axis == "parent"


def _from_above(condition: Condition) -> Condition:
    if isinstance(condition, Logic):
        return Logic(condition.operator, tuple(map(_from_above, condition.operands)))
    assert not isinstance(condition, Check)
    lowered = [(replace(path[0], axis="self"), *path[1:]) for path in condition.paths]
    return replace(condition, paths=without_parents(tuple(lowered)))


def lifted(condition: Condition) -> Condition | None:
    """Restate a condition on the parent if it reads nothing else. Return None if it does not climb."""
    climbing = {_starts_upward(path) for path in _paths_in(condition)}
    if len(climbing) > 1:
        raise refuse("a test that mixes `..` with the node itself", "join the two with `and`")
    return _from_above(condition) if climbing == {True} else None


def _conjuncts(conditions: tuple[Condition, ...]) -> Iterator[Condition]:
    for condition in conditions:
        is_conjunction = isinstance(condition, Logic) and condition.operator == "and"
        yield from _conjuncts(condition.operands) if isinstance(condition, Logic) and is_conjunction else [condition]


def _split_last_move(path: Path) -> Iterator[tuple[Path, Path]]:
    """Yield `(head, tail)` whose union is the path. Each tail is one child step and self steps, or has no head."""
    index = len(path) - 1
    while index >= 0 and path[index].axis == "self":
        index -= 1
    head, rest = path[: max(index, 0)], path[index + 1 :]
    if index < 0 or path[index].axis == "parent":
        yield path, ()
    elif path[index].axis == "child":
        yield head, path[index:]
    else:
        yield (*head, DOWN), (replace(path[index], axis="child"), *rest)
        if path[index].axis == "descendant-or-self":
            yield from _split_last_move((*head, replace(path[index], axis="self"), *rest))


def _extend(path: Path, step: Step) -> Iterator[Path]:
    """Append a step to a path in which parent steps can only lead."""
    own: list[Condition] = []
    above: list[Condition] = []
    for condition in _conjuncts(step.predicates):
        on_parent = lifted(condition)
        (own if on_parent is None else above).append(condition if on_parent is None else on_parent)
    step = replace(step, predicates=tuple(own))
    if above:
        for extended in _extend(path, step):
            for head, tail in _split_last_move(extended):
                if not tail:
                    raise refuse("`..` in a predicate of the context node")
                yield from ((*guarded, *tail) for guarded in _extend(head, Step("self", INNER, tuple(above))))
    elif step.axis == "parent":
        for head, tail in _split_last_move(path):
            if tail:
                tests = tuple(test for test in step.tests if test._replace(name=None) in INNER)
                yield (*head, Step("self", tests, (Total((tail,)), *step.predicates)))
            elif all(earlier.axis == "parent" or earlier == Step("self") for earlier in head):
                yield (*(earlier for earlier in head if earlier.axis == "parent"), step)
            else:
                yield (Step("beyond", ()),)
    else:
        yield (*path, step)


def without_parents(paths: Paths, is_absolute: bool = False) -> Paths:
    """Return equal paths in which parent steps can only lead. Absolute paths have none."""
    result: list[Path] = []
    for path in paths:
        branches: list[Path] = [()]
        for step in path:
            branches = [longer for branch in branches for longer in _extend(branch, step)]
            if is_absolute:  # nothing lies above the document
                branches = [branch for branch in branches if branch[0].axis not in ("parent", "beyond")]
            elif any(branch[0].axis == "beyond" for branch in branches):
                raise refuse("`..` that leaves the context node after a test of it, or after `//`")
            if len(branches) > BRANCH_LIMIT:
                raise refuse("so many parent steps after `//`")
        result += branches
    return tuple(result)
