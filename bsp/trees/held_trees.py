"""A tree in memory as an input: a table of parents whose ids count from 0."""

from collections.abc import Collection, Sized
from typing import Any

import numpy as np

from bsp.errors import InputError
from bsp.native.structs import Array
from bsp.trees.parents.tour import NONE, Cycle, tour_of

NAME = "<tree>"


def _numbers(what: str, given: Any, kinds: str, count: int | None = None) -> Array:
    try:
        array = np.asarray(given)
    except ValueError:
        array = np.empty((0, 0))
    if array.ndim != 1 or array.dtype.kind not in kinds or count not in (None, len(array)):
        wanted = "integers" if count is None else f"{count:,} numbers, one for each node"
        raise InputError(NAME, f"{what} must be one dimension of {wanted}, not {array.dtype} of shape {array.shape}")
    return array


def _filled(given: Any, filler: float) -> tuple[Any, Any]:
    """Return the items with a filler for each null, and which those are. A null may be None, masked or Arrow's."""
    if np.ma.isMaskedArray(given):
        given = given.tolist()
    elif hasattr(given, "null_count") and hasattr(given, "to_pylist") and given.null_count:
        given = given.to_pylist()
    elif hasattr(given, "isna") and not isinstance(given.dtype, np.dtype):  # pandas's own nullable types
        given = given.to_numpy(object, na_value=None)
    if getattr(given, "dtype", object) != object or not isinstance(given, Collection):  # noqa: E721
        return given, False
    return [filler if each is None else each for each in given], np.array([each is None for each in given], bool)


def _parents(given: Any) -> Array:
    """Whole numbers are floats where NaN stands for null."""
    parents = _numbers("parent", _filled(given, NONE)[0], "iuf")
    if parents.dtype.kind == "f" and np.isnan(parents).any():
        parents = np.where(np.isnan(parents), NONE, parents)
        parents = parents.astype(np.int64) if np.isfinite(parents).all() and not (parents % 1).any() else parents
    parents = _numbers("parent", parents, "iu")
    if len(bad := np.flatnonzero((parents < NONE) | (parents >= len(parents)))):
        raise InputError(NAME, f"the parent of node {bad[0]} is {parents[bad[0]]}, which is neither a node nor -1")
    try:
        tour_of(parents.astype(np.int32))
    except Cycle as cycle:
        raise InputError(NAME, f"the ancestors of node {cycle.args[0]} form a cycle, and reach no root") from None
    return parents.astype(np.int64)


class Tree:
    """A forest in memory, to give in place of a file. `parent[i]` is node i's parent; a root's is -1 or null.

    The nodes may come in any order. `values` and `names` have an item for each, which may be None.
    """

    def __init__(self, parent: Any, values: Any = None, names: Any = None) -> None:
        import pyarrow as pa

        from bsp.outputs.arrays import from_numbers, from_texts

        if isinstance(parent, Sized) and not len(parent):
            raise InputError(NAME, "it has no nodes")
        count = len(parents := _parents(parent))
        columns = {"node": from_numbers(np.arange(count)), "parent": from_numbers(parents)}
        if values is not None:
            values, is_null = _filled(values, 0)
            lengths = _numbers("values", values, "biuf", count).astype(np.float64)
            columns["value"] = from_numbers(lengths, np.zeros(count, bool) | is_null)
        if names is not None:
            names = names.to_pylist() if hasattr(names, "to_pylist") else names
            if len(spelled := [None if name is None else str(name) for name in names]) != count:
                raise InputError(NAME, f"there are {count:,} nodes, and {len(spelled):,} names")
            columns["name"] = from_texts(spelled)
        self._table = pa.Table.from_arrays(list(columns.values()), list(columns))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._table.__arrow_c_stream__(requested_schema)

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
