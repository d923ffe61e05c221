"""Multiply two .npy matrices."""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from bsp.errors import Error
from bsp.native.structs import Array
from mapreduce_facade.apps import Run
from mapreduce_facade.apps.arrays import open_array, row_ranges
from mapreduce_facade.job import Iteration, Job


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs=2, metavar="MATRIX")


def compute(arguments: Namespace, run: Run) -> Any:
    """Blocks of A's rows stay with the workers, and each iteration sends them a block of B's columns."""
    a_path, b_path = arguments.files
    a, b = open_array(a_path), open_array(b_path)
    if a.shape[1] != len(b):
        raise Error(f"the matrices do not fit: {a_path} has {a.shape[1]} columns, and {b_path} has {len(b)} rows")
    kind = np.result_type(a, b)
    if kind.kind != "f":  # NumPy would let small integers wrap
        bound = len(b) * max(-int(a.min()), int(a.max())) * max(-int(b.min()), int(b.max()))
        kind = np.dtype(np.int64)
        if bound >= 2**63:
            raise Error("the product could overflow 64-bit integers; save the matrices as floats")
    blocks, product = row_ranges(b.T, 2), np.zeros((len(a), b.shape[1]), kind)

    def state_at(block: int) -> tuple[int, Array | None]:
        return block, np.array(b[:, blocks[block][0] : blocks[block][1]], kind) if block < len(blocks) else None

    def advance(state: tuple[int, Array], results: list[tuple[int, Array]]) -> tuple[int, Array | None]:
        first, last = blocks[state[0]]
        product[:, first:last] = np.vstack([rows for _, rows in results])
        return state_at(state[0] + 1)

    return run(
        Job(
            split=lambda workers: row_ranges(a, workers),
            read=lambda rows: (rows[0], np.array(open_array(a_path)[rows[0] : rows[1]], kind)),
            map=lambda rows, state: [(rows[0], rows[1] @ state[1])],
            reduce=lambda first_row, parts: parts[0],
            iteration=Iteration(start=state_at(0), advance=advance, until=lambda _, state: state[1] is None),
            write=lambda _: product,
            inputs=arguments.files,
        )
    )
