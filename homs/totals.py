"""Reductions that add something up over the nodes."""

from operator import add

from homs.algebra import Context, Homomorphism, nothing

# Each context here is x -> offset + x.

size = Homomorphism(
    label=nothing,
    leaf=lambda a: 1,
    node=lambda a, below: 1 + below,
    merge=add,
    unit=0,
    context=Context(lift=lambda a, before, after: 1 + before + after, compose=add, apply=add),
)

leaves = Homomorphism(
    label=nothing,
    leaf=lambda a: 1,
    node=lambda a, below: below,
    merge=add,
    unit=0,
    context=Context(lift=lambda a, before, after: before + after, compose=add, apply=add),
)

total = Homomorphism(
    leaf=lambda a: a,
    node=add,
    merge=add,
    unit=0,
    context=Context(lift=lambda a, before, after: a + before + after, compose=add, apply=add),
)
