"""A tree in memory as an input. It is spelled as Newick once, and then cut as a file is."""

import zlib
from typing import Any

import numpy as np

from bsp.errors import InputError
from bsp.inputs.places import Held, Holder
from bsp.native.cache import kernel
from bsp.native.primitives import LANES
from bsp.native.structs import Array, Bytes, Ints, Struct
from bsp.text.lists import ByteList, append, append_bytes
from bsp.trees.labels import append_label

LEFT, RIGHT, COMMA, SEMICOLON, COLON, ZERO = b"(),;:0"
NONE = -1
NAME = "<tree>"


class Speller(Struct):
    parents: Ints
    first_children: Ints
    next_siblings: Ints
    preorder: Ints
    names: Bytes
    name_bounds: Ints
    lengths: Bytes
    length_bounds: Ints
    text: ByteList


def _spell_node(tree: Speller, node: int) -> None:
    append_label(tree.text, tree.names, tree.name_bounds[node], tree.name_bounds[node + 1], False)
    begin, end = tree.length_bounds[node], tree.length_bounds[node + 1]
    if begin < end:
        append(tree.text, COLON)
        append_bytes(tree.text, tree.lengths, begin, end)
    elif tree.parents[node] == NONE and tree.first_children[node] == NONE:  # which would else be no text at all
        append(tree.text, COLON)
        append(tree.text, ZERO)


def spell_trees(tree: Speller) -> int:
    """Return how many nodes the roots lead to. Children come in the order of their numbers."""
    node, count = NONE, 0
    for child in range(len(tree.parents) - 1, -1, -1):
        if tree.parents[child] == NONE:
            tree.next_siblings[child], node = node, child
        else:
            tree.next_siblings[child], tree.first_children[tree.parents[child]] = (
                tree.first_children[tree.parents[child]],
                child,
            )
    while node != NONE:
        tree.preorder[count], count = node, count + 1
        if tree.first_children[node] != NONE:
            append(tree.text, LEFT)
            node = tree.first_children[node]
            continue
        _spell_node(tree, node)
        while tree.next_siblings[node] == NONE and tree.parents[node] != NONE:
            append(tree.text, RIGHT)
            node = tree.parents[node]
            _spell_node(tree, node)
        append(tree.text, SEMICOLON if tree.parents[node] == NONE else COMMA)
        node = tree.next_siblings[node]
    return count


def _numbers(what: str, given: Any, kinds: str, count: int | None = None) -> Array:
    try:
        array = np.asarray(given)
    except ValueError:
        array = np.empty((0, 0))
    if array.ndim != 1 or array.dtype.kind not in kinds or count not in (None, len(array)):
        wanted = "integers" if count is None else f"{count:,} numbers, one for each node"
        raise InputError(NAME, f"{what} must be one dimension of {wanted}, not {array.dtype} of shape {array.shape}")
    return array


def _spans(strings: Any) -> tuple[Array, Array]:
    _, bounds, text = strings.buffers()
    return np.append(np.frombuffer(text or b"", np.uint8), np.zeros(LANES, np.uint8)), np.frombuffer(bounds, np.int64)


def _lengths(values: Array) -> Any:
    from bsp.outputs.arrays import from_numbers

    numbers = values.astype(np.float64) if values.dtype.kind in "bf" else values.astype(values.dtype.newbyteorder("="))
    return from_numbers(numbers, np.zeros(len(numbers), bool)).cast("large_string")


class Tree(Holder):
    """A forest in memory, to give in place of a file. `parent[i]` is node i's parent, or -1 for a root.

    The nodes may come in any order. `values` and `names` have an item for each; a name may be None.
    """

    def __init__(self, parent: Any, values: Any = None, names: Any = None) -> None:
        if not np.size(parent):
            raise InputError(NAME, "it has no nodes")
        parents = _numbers("parent", parent, "iu")
        count = len(parents)
        if len(bad := np.flatnonzero((parents < NONE) | (parents >= count))):
            raise InputError(NAME, f"the parent of node {bad[0]} is {parents[bad[0]]}, which is neither a node nor -1")
        tree = Speller(parents=parents.astype(np.int64), first_children=np.full(count, NONE), text=ByteList())
        tree.next_siblings, tree.preorder = np.empty(count, np.int64), np.empty(count, np.int64)
        tree.names, tree.name_bounds = tree.lengths, tree.length_bounds = (
            np.zeros(LANES, np.uint8),
            np.zeros(count + 1, np.int64),
        )
        if values is not None:
            tree.lengths, tree.length_bounds = _spans(_lengths(_numbers("values", values, "biuf", count)))
        if names is not None:
            from bsp.outputs.arrays import from_texts

            spelled = [
                None if name is None else str(name)
                for name in (names.to_pylist() if hasattr(names, "to_pylist") else names)
            ]
            if len(spelled) != count:
                raise InputError(NAME, f"there are {count:,} nodes, and {len(spelled):,} names")
            tree.names, tree.name_bounds = _spans(from_texts(spelled))
        if (reached := kernel(spell_trees)(tree)) < count:
            lost = np.setdiff1d(np.arange(count), tree.preorder[:reached])[0]
            raise InputError(NAME, f"the ancestors of node {lost} form a cycle, and reach no root")
        text = tree.text.slice()
        self.name, self.place = (
            NAME,
            Held(len(text), zlib.crc32(tree.preorder.data, zlib.crc32(text)), text, tree.preorder),
        )

    @classmethod
    def from_linkage(cls, Z: Any, names: Any = None) -> "Tree":
        """Take SciPy's linkage, with its numbers for the nodes. A value is the height up to the parent.

        `names` are those of the observations.
        """
        merges = np.asarray(Z, np.float64)
        if merges.ndim != 2 or merges.shape[1] != 4:
            raise InputError(NAME, f"a linkage has four columns, and this has the shape {merges.shape}")
        leaves, children = len(merges) + 1, merges[:, :2].ravel()
        if not np.array_equal(np.sort(children), np.arange(2 * leaves - 2)):
            raise InputError(NAME, "a linkage must merge each observation, and each cluster but the last, just once")
        parent, heights = np.full(2 * leaves - 1, NONE), np.append(np.zeros(leaves), merges[:, 2])
        parent[children.astype(np.int64)] = np.repeat(np.arange(leaves, 2 * leaves - 1), 2)
        return cls(parent, heights[parent] - heights, None if names is None else [*names, *[None] * (leaves - 1)])
