"""Write the paper's three shapes of tree, seeded and in bounded memory."""

import os
from collections.abc import Iterator

import numpy as np

from bsp.base.files import whole_file
from bsp.base.packing import packing, split_extension
from bsp.errors import UsageError
from bsp.formats.npy import CLOSE_TOKEN
from bsp.formats.registry import by_extension
from bsp.native.cache import kernel
from bsp.native.primitives import LANES, copy32, shift_right
from bsp.native.structs import Array, Bytes, Int32s, Ints, Struct

SHAPES = ("shallow", "deep", "monadic")
SHALLOW_DEPTH = 10
LARGEST_VALUE = 99
VALUES = range(-LARGEST_VALUE, LARGEST_VALUE + 1)
BLOCK = 1 << 18
NODE_LIMIT = 10**13
STRIDE = -0x61C8864680B583EB

#: For each text format: a first child's open, a later one's, a leaf's close, another close; then the end.
SPELLINGS = {
    "tokens": (("{} ", "{} ", "/ ", "/\n"), "\n"),
    "xml": (('<n value="{}">', '<n value="{}">', "</n>", "</n>\n"), "\n"),
}
#: Newick gives a node's value at its close, and brackets the children rather than the node.
SPELLINGS["newick"] = (("(", ",", ":{}", "):{}"), ";\n")


class Walk(Struct):
    tokens: Int32s
    values: Int32s  # of the node that each token opens or closes
    stack: Int32s  # of the open nodes' values; a chain's follow from their depth instead
    seed: int
    nodes_left: int
    depth: int
    deepest: int
    limit: int  # on the depth
    is_chain: int
    random: int


def _mix(state: int) -> int:
    """SplitMix64's output function. Ours, so that a seed means the same under any NumPy."""
    state = (state ^ shift_right(state, 30)) * -0x40A7B892E31B1A47
    state = (state ^ shift_right(state, 27)) * -0x6B2FB644ECCEEE15
    return state ^ shift_right(state, 31)


def _value(bits: int) -> int:
    return (shift_right(bits, 32) * (2 * LARGEST_VALUE + 1) >> 32) - LARGEST_VALUE


def _step(walk: Walk) -> int:
    """Toss a coin for each token, staying inside the root. Return how many tokens were made."""
    depth, left, random = walk.depth, walk.nodes_left, walk.random
    count = 0
    while count < len(walk.tokens) and (left or depth):
        random += STRIDE
        bits = _mix(random)
        opens = (left > 0) & (depth < walk.limit) & ((depth <= 1) | ((bits | walk.is_chain) & 1))
        if walk.is_chain:
            value = _value(_mix(walk.seed + (depth + opens) * STRIDE))
        else:
            walk.stack[depth] = _value(bits)
            value = walk.stack[depth + opens - 1]
        walk.values[count] = value
        walk.tokens[count] = opens * value + (1 - opens) * CLOSE_TOKEN
        depth, left, count = depth + 2 * opens - 1, left - opens, count + 1
        walk.deepest = max(walk.deepest, depth)
    walk.depth, walk.nodes_left, walk.random = depth, left, random
    return count


def _token_blocks(walk: Walk) -> Iterator[Array]:
    while count := kernel(_step)(walk):
        yield walk.tokens[:count]
        walk.reserve("stack", 0 if walk.is_chain else walk.depth, BLOCK)


class Speller(Struct):
    tokens: Int32s
    values: Int32s
    words: Bytes  # 32 bytes for each kind of token and each value
    lengths: Ints
    text: Bytes
    after_close: int


def _spell(speller: Speller) -> int:
    size = 0
    for index in range(len(speller.tokens)):
        closes = speller.tokens[index] == CLOSE_TOKEN
        word = (2 * closes + speller.after_close) * (2 * LARGEST_VALUE + 1) + speller.values[index] + LARGEST_VALUE
        speller.after_close = closes
        copy32(speller.text, size, speller.words, 32 * word)
        size += speller.lengths[word]
    return size


def _text_blocks(blocks: Iterator[Array], values: Array, format: str) -> Iterator[bytes]:
    patterns, ending = SPELLINGS[format]
    words = [pattern.format(value).encode() for pattern in patterns for value in VALUES]
    speller = Speller(
        words=np.frombuffer(b"".join(word.ljust(32) for word in words), np.uint8),
        lengths=np.array([len(word) for word in words]),
        text=np.empty(32 * BLOCK + LANES, np.uint8),
        values=values,
    )
    skip = format == "newick"  # the root is nobody's first child
    for speller.tokens in blocks:
        yield speller.text[skip : kernel(_spell)(speller)].tobytes()
        skip = False
    yield ending.encode()


def write_tree(
    shape: str, nodes: int, output: str | os.PathLike[str], *, seed: int = 0, format: str | None = None
) -> int:
    """Write a random tree, and return its height. The format goes by the extension unless it is given."""
    path = os.fspath(output)
    format = format or by_extension(split_extension(path)[0])
    if format not in ("npy", *SPELLINGS):
        raise UsageError(f"cannot tell what to write to {path}: use .npy, .tokens, .xml or .nwk, or give the format")
    if shape not in SHAPES:
        raise UsageError(f"unknown shape {shape!r}; choose from {', '.join(SHAPES)}")
    if not 1 <= nodes <= NODE_LIMIT:
        raise UsageError(f"a tree has from 1 to {NODE_LIMIT:,} nodes, not {nodes}")
    limit = SHALLOW_DEPTH if shape == "shallow" else nodes
    walk = Walk(nodes_left=nodes, limit=limit, is_chain=shape == "monadic", seed=seed, random=seed)
    walk.tokens, walk.values, walk.stack = np.empty((3, BLOCK), np.int32)
    blocks = _token_blocks(walk)
    with whole_file(path) as plain, packing(plain, path) as file:
        if format == "npy":
            np.lib.format.write_array_header_1_0(file, {"descr": "<i4", "fortran_order": False, "shape": (2 * nodes,)})
            file.writelines(block.data for block in blocks)
        else:
            file.writelines(_text_blocks(blocks, walk.values, format))
    return walk.deepest
