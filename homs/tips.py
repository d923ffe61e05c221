"""Reductions over the marked leaves."""

from operator import add

from homs.algebra import Context, Homomorphism

marked = Homomorphism(
    label=lambda node: node.marked,
    leaf=lambda a: 1 if a else 0,
    node=lambda a, below: below,
    merge=add,
    unit=0,
    context=Context(lift=lambda a, before, after: before + after, compose=add, apply=add),
)

# A value is (whether any leaf is marked, the sum). A context is (whether any leaf around the hole is, the sum
# around it if the hole has none, and the sum if it has).
pd = Homomorphism(
    label=lambda node: (node.value, node.marked),
    leaf=lambda a: (1, a[0]) if a[1] else (0, 0.0),
    node=lambda a, below: (below[0], below[1] + (a[0] if below[0] else 0)),
    merge=lambda x, y: (max(x[0], y[0]), x[1] + y[1]),
    unit=(0, 0),
    finish=lambda x: x[1],
    context=Context(
        lift=lambda a, x, y: (max(x[0], y[0]), x[1] + y[1] + (a[0] if x[0] or y[0] else 0), x[1] + y[1] + a[0]),
        compose=lambda f, g: (max(f[0], g[0]), g[1] + (f[2] if g[0] else f[1]), g[2] + f[2]),
        apply=lambda f, x: (max(f[0], x[0]), x[1] + (f[2] if x[0] else f[1])),
    ),
)
