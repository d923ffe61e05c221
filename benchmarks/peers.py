"""The other side of each race, as `python -m benchmarks.peers NAME ...`. Each imports only what it needs."""

import sys
import time
from typing import Any


def pugixml_number(path: str, query: str) -> float:
    import pugixml.pugi as pugi

    document = pugi.XMLDocument()
    result = document.load_file(path)
    assert result, result.description()
    return float(pugi.XPathQuery(query).evaluate_number(document))


def counter(path: str, output: str) -> str:
    from collections import Counter

    counts: Counter[str] = Counter()
    with open(path, encoding="utf-8") as file:
        while lines := file.readlines(1 << 20):
            counts.update("".join(lines).split())
    with open(output, "w", encoding="utf-8") as file:
        file.writelines(f"{word}\t{count}\n" for word, count in sorted(counts.items()))
    return ""


def bare_loop(path: str) -> str:
    """Time a stack loop for max-path alone, over an array that is already in memory."""
    import numba
    import numpy as np

    @numba.njit
    def max_path(tokens: Any, labels: Any, best: Any) -> float:
        depth = 0
        best[0] = -np.inf
        for token in tokens:
            if token != -(2**31):
                depth += 1
                labels[depth], best[depth] = token, -np.inf
            else:
                below = best[depth] if best[depth] > -np.inf else 0.0
                best[depth - 1] = max(best[depth - 1], labels[depth] + below)
                depth -= 1
        return float(best[0])

    tokens, stacks = np.load(path), np.zeros((2, 1 << 20))
    max_path(tokens[:0], *stacks)
    start = time.perf_counter()
    answer = max_path(tokens, *stacks)
    return f"{answer} {time.perf_counter() - start}"


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
