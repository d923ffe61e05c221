"""Values along the paths from a root."""

from dataclasses import replace
from math import inf
from operator import add

from homs.algebra import Context, Downward, Homomorphism
from homs.extremes import adding, greater

added = adding(-inf)

max_path = Homomorphism(
    leaf=lambda a: a,
    node=added,
    merge=greater,
    unit=-inf,
    # A context is x -> max(add + x, floor).
    context=Context(
        lift=lambda a, before, after: (a, added(a, greater(before, after))),
        compose=lambda outer, inner: (added(outer[0], inner[0]), greater(added(outer[0], inner[1]), outer[1])),
        apply=lambda context, x: greater(added(context[0], x), context[1]),
    ),
)

height = replace(max_path, label=lambda node: 1)

depth = Downward(label=lambda node: 1, step=add, finish=lambda nodes: nodes - 1)

root_distance = Downward(step=add)

own = Downward(step=lambda above, a: a)
