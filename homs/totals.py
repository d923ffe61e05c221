"""Reductions that add something up over the nodes."""

from operator import add

from homs.algebra import Context, Homomorphism, nothing

# The first three have the context x -> offset + x.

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

# A value is (leaves, edges from them to the top). A context is (levels, leaves, edges) around the hole.
sackin = Homomorphism(
    label=nothing,
    leaf=lambda a: (1, 0),
    node=lambda a, below: (below[0], below[1] + below[0]),
    merge=lambda x, y: (x[0] + y[0], x[1] + y[1]),
    unit=(0, 0),
    finish=lambda x: x[1],
    context=Context(
        lift=lambda a, x, y: (1, x[0] + y[0], x[1] + y[1] + x[0] + y[0]),
        compose=lambda f, g: (f[0] + g[0], f[1] + g[1], f[2] + g[2] + f[0] * g[1]),
        apply=lambda f, x: (f[1] + x[0], f[2] + x[1] + f[0] * x[0]),
    ),
)
