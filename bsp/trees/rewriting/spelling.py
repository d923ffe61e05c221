"""The text of each node, and what comes before each tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.formats.newick.comments import Comments, remove_annotation
from bsp.native.cache import kernel
from bsp.native.primitives import LANES
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, from_strings, scalar
from bsp.outputs.casts import as_mask
from bsp.trees.columns.column import IS_LEAF, Column, Computed, Fact
from bsp.trees.columns.functions import TEXT
from bsp.trees.columns.scope import Scope
from bsp.trees.labels import ODD_IN_LABEL, joined, spelled_annotations, spelled_labels
from bsp.trees.rewriting.texts import buffers_of, joined_nodes

EARLY_COMMENTS, LATE_COMMENTS = Fact("comments before the colon", TEXT), Fact("comments after the colon", TEXT)
WAS_QUOTED = Fact("quoted", pa.bool_())  # or null, if the name is not from Newick
NEXUS_PUNCTUATION = r"[-+*/<>`]"  # besides Newick's
OPENS_WITH_PAIR = r"^\[&[^&\[\]{}=, ]+="


def quoted_where(is_forced: Array, names: Any) -> Any:
    if not is_forced.any():
        bounds, text = buffers_of(names)  # one search of them all is far quicker than one of each
        is_plain = not pc.match_substring_regex(from_strings(bounds[[0, -1]], text), ODD_IN_LABEL).true_count
        return names.fill_null(scalar("")) if is_plain else spelled_labels(names)
    quoted = joined("'", pc.replace_substring(names, "'", "''"), "'").fill_null(scalar(""))
    return pc.if_else(from_numbers(is_forced), quoted, spelled_labels(names))


def _labels(names: Any, as_read: Any, was_quoted: Any, is_leaf: Any, is_nexus: bool) -> Any:
    """Many readers take a bare underscore for a space, so one stays bare only if it came so."""
    is_same = as_mask(was_quoted.is_valid()) & (names is as_read or as_mask(pc.equal(names, as_read)))
    is_forced = is_same & as_mask(was_quoted)
    if not (is_same | as_mask(names.is_null())).all():
        is_forced |= ~is_same & as_mask(pc.match_substring(names, "_"))
    if is_nexus:
        is_forced |= as_mask(is_leaf) & as_mask(pc.match_substring_regex(names, NEXUS_PUNCTUATION))
    return quoted_where(is_forced, names)


def labels(scope: Scope, is_nexus: bool) -> Column:
    read = scope.fact("name"), Fact("name", TEXT), WAS_QUOTED, IS_LEAF
    return Computed(_labels, *read, settings=(is_nexus,), type=TEXT)


def _without(comments: Any, keys: Sequence[str]) -> Any:
    if comments.null_count == len(comments):
        return comments
    bounds, text = buffers_of(comments)
    for key in map(str.encode, keys):
        padded = np.frombuffer(key + bytes(LANES), np.uint8)
        kernel(remove_annotation)(Comments(text=text, bounds=bounds, key=padded, length=len(key)))
    return pc.replace_substring(from_strings(bounds, text), "[&&NHX]", "")


def _annotated(comments: Any, *rest: Any) -> Any:
    """Some readers take only one comment, so the new pairs join the old."""
    *columns, keys = rest
    new, old = spelled_annotations(dict(zip(keys, columns, strict=True))), _without(comments, keys)
    if old.null_count == len(old):
        return new
    can_join = as_mask(pc.match_substring_regex(old, OPENS_WITH_PAIR)) & (np.diff(buffers_of(new)[0]) > 0)
    as_one = joined(pc.binary_replace_slice(new, -1, 1 << 62, ","), pc.binary_replace_slice(old, 0, len("[&"), ""))
    return pc.if_else(from_numbers(can_join), as_one, joined(new, old))


def node_texts(scope: Scope, annotated: Sequence[str], is_nexus: bool) -> Column:
    """Spell `name[&a=1]:length` for each node."""
    early: Column = EARLY_COMMENTS
    late: Column = LATE_COMMENTS
    if annotated:
        columns = {
            name.removeprefix("@"): scope.attribute(name[1:]) if name[0] == "@" else scope.named(name)
            for name in annotated
        }
        early = Computed(_annotated, early, *columns.values(), settings=(tuple(columns),))
        late = Computed(_without, late, settings=(tuple(columns),))
    return Computed(joined_nodes, labels(scope, is_nexus), early, scope.fact("value"), late, type=TEXT)
