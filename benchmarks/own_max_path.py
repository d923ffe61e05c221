"""`max-path` as a user would write it."""

from homs import Context, Homomorphism


def larger(x: float, y: float) -> float:
    return x if x > y else y


max_path = Homomorphism(
    leaf=lambda a: a,
    node=lambda a, x: a + x,
    merge=larger,
    unit=float("-inf"),
    context=Context(
        lift=lambda a, before, after: (a, a + larger(before, after)),
        compose=lambda f, g: (f[0] + g[0], larger(f[0] + g[1], f[1])),
        apply=lambda f, x: larger(f[0] + x, f[1]),
    ),
)
