"""The root's finish as one kernel, over the middles and short pieces that each rank has laid end to end."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bsp.native.primitives import conform, given, inline, is_huge, load, store
from bsp.native.structs import Array, Bytes, Floats, Ints, Struct
from bsp.steps.reduction import ADD_MIDDLE, CLOSE_PAIR, MOVE_BITS, OPEN_PAIR, SHORT_PAIR, Piece, Share, Slope
from bsp.trees.fold.given import CONTEXT, UNIT
from bsp.trees.fold.kernels import Chain, Functions

# A head has a move, and how many rows it takes of each buffer. A middle is one forest `after`.
MOVE, AT_CLOSE, NODES, BEFORE, AFTER, CONTEXTS, HEAD = range(7)
ABSENT = -1


class Finish(Struct):
    moves: Ints
    done: int
    stop: int
    heads: Ints
    ends: Ints  # the running sums of the heads
    head_of: Ints  # by move
    contexts: Floats
    chain: Chain  # whose result is the stack of forests
    is_filled: Bytes
    inners: Floats  # if it is not empty, it gets what lay within each pair
    has_inners: Bytes


def finishing_kernel(functions: Functions, climb: Callable[[Chain], int], any_context: Any) -> Callable[..., int]:
    merge, apply, any_unit = functions.merge, functions.apply, functions.unit

    @inline
    def in_context(walk: Finish, row: int, tree: Any, unit: Any) -> Any:
        return conform(apply(load(walk.contexts, row, given(any_context, CONTEXT)), tree), unit)

    @inline
    def as_it_is(walk: Finish, row: int, tree: Any, unit: Any) -> Any:
        return tree

    wrap = in_context if apply else as_it_is

    def finish(walk: Finish) -> int:
        chain, heads, ends, unit, huge = walk.chain, walk.heads, walk.ends, given(any_unit, UNIT), False
        for index in range(walk.done, walk.stop):
            move, level = walk.moves[index], chain.result_row
            number, kind, head = move >> MOVE_BITS, move & (1 << MOVE_BITS) - 1, HEAD * walk.head_of[move]
            if kind == OPEN_PAIR:
                walk.is_filled[level + 1], chain.result_row = 0, level + 1
                continue
            if kind == CLOSE_PAIR:
                if head >= 0:  # or else it is long, and has been climbed
                    if len(walk.inners) and walk.is_filled[level]:
                        store(walk.inners, number, load(chain.result, level, unit))
                        walk.has_inners[number] = 1
                    chain.length, chain.has_inner = heads[head + NODES], walk.is_filled[level]
                    chain.first, chain.labels_at_close = ends[head + NODES] - chain.length, heads[head + AT_CLOSE]
                    chain.before_end, chain.after_start = ends[head + BEFORE], ends[head + AFTER] - heads[head + AFTER]
                    huge |= climb(chain) != 0
                forest = load(chain.result, level, unit)
                if head >= 0 and heads[head + CONTEXTS]:
                    forest = wrap(walk, ends[head + CONTEXTS] - 1, forest, unit)
                    huge |= is_huge(forest)
                level -= 1
            elif kind == ADD_MIDDLE and head >= 0:
                forest = load(chain.after, ends[head + AFTER] - 1, unit)
            else:
                continue
            if walk.is_filled[level]:
                forest = conform(merge(load(chain.result, level, unit), forest), unit)
                huge |= is_huge(forest)
            store(chain.result, level, forest)
            store(chain.result, level + 1, unit)  # an interpreted value may be large
            walk.is_filled[level], chain.result_row = 1, level
        walk.done = walk.stop
        return huge

    return finish


def labels_of(opens: Slope, closes: Slope) -> Any:
    return closes.labels if opens.labels is None else opens.labels


def _is_short(piece: Any) -> bool:
    return isinstance(piece, Piece) and len(piece.opens.counts) <= SHORT_PAIR and labels_of(*piece[:2]) is not None


def _flat(arrays: Sequence[Array]) -> Any:
    """Bytes are unpickled many times as fast as arrays."""
    if arrays and arrays[0].dtype == object:
        return [value for array in arrays for value in array.ravel()]
    return b"".join([array.tobytes() for array in arrays])


def packed(share: Share) -> Share:
    """The buffers are in the order in which `unpacked` names them."""
    heads, buffers = list[tuple[int, ...]](), [list[Array]() for _ in range(6)]
    short = {number: piece for number, piece in share.pieces.items() if _is_short(piece)}
    for number, (opens, closes, context) in short.items():
        sizes = len(opens.counts), len(opens.forests), len(closes.forests), context is not None
        heads.append((number << MOVE_BITS | CLOSE_PAIR, opens.labels is None, *sizes))
        arrays = closes.forests, opens.forests, labels_of(opens, closes), context, opens.counts, closes.counts
        for buffer, array in zip(buffers, arrays, strict=True):
            buffer += [] if array is None else [array]
    for number, middle in share.middles.items():
        if len(middle):
            heads.append((number << MOVE_BITS | ADD_MIDDLE, 0, 0, 0, 1, 0))
            buffers[0].append(middle)
    rest = {number: piece for number, piece in share.pieces.items() if number not in short}
    return Share({}, rest, [(np.array(heads, np.int64).tobytes(), *map(_flat, buffers))])


def _joined(parts: Sequence[Any], dtype: Any) -> Array:
    return (
        np.fromiter((value for part in parts for value in part), object)
        if dtype is object
        else np.frombuffer(b"".join(parts), dtype)
    )


def unpacked(moves: Array, share: Share, dtype: Any, width: int) -> Finish:
    dtypes = np.int64, dtype, dtype, dtype, dtype, np.uint8, np.uint8
    heads, after, before, labels, contexts, *counts = map(_joined, zip(*share.packed, strict=True), dtypes)
    heads, head_of = heads.reshape(-1, HEAD), np.full(moves.max() + 1, ABSENT)
    head_of[heads[:, MOVE]] = np.arange(len(heads))
    kinds = moves & (1 << MOVE_BITS) - 1
    levels = np.cumsum((kinds == OPEN_PAIR).astype(np.int64) - (kinds == CLOSE_PAIR)).max() + 2
    pieces = Chain(labels=labels, before=before, after=after, result=np.empty(levels * width, dtype))
    pieces.before_counts, pieces.after_counts = counts
    walk = Finish(
        moves=moves, heads=heads.ravel(), ends=heads.cumsum(0).ravel(), head_of=head_of, contexts=contexts, chain=pieces
    )
    walk.is_filled = np.zeros(levels, np.uint8)
    return walk
