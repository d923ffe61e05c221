"""Write a linked table as a file that the passes can cut."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
import pyarrow.compute as pc

from bsp.errors import Error
from bsp.formats.newick.escapes import ESCAPED, escaped_key
from bsp.native.structs import Array
from bsp.outputs.arrays import from_numbers, scalar

BLOCK = 1 << 18  # steps


def write_tokens(file: BinaryIO, steps: Array) -> None:
    """The structure alone, in the format `npy`."""
    np.lib.format.write_array_header_1_0(file, {"descr": "<i4", "fortran_order": False, "shape": steps.shape})
    for begin in range(0, len(steps), BLOCK):
        file.write((steps[begin : begin + BLOCK] << 31).data)


def _attribute_texts(columns: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Bytes, such as a geometry, are no text that a job could read."""
    from bsp.trees.labels import texts_of

    for key in columns:
        with contextlib.suppress(Error):
            texts = texts_of(columns[key])
            if pc.any(pc.match_substring_regex(texts, "|".join(rf"\x{ord(each):02x}" for each in ESCAPED))).as_py():
                for character, reference in ESCAPED.items():
                    texts = pc.replace_substring(texts, character, reference)
            yield escaped_key(key), texts


def write_newick(file: BinaryIO, steps: Array, columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> None:
    """Each close writes the opens before it or else a parenthesis, then its node, and then what follows a node."""
    from bsp.outputs.text import bytes_of
    from bsp.trees.labels import joined, spelled_nodes

    attributes, opens = dict(_attribute_texts(attributes)), 0
    for begin in range(0, len(steps), BLOCK):
        block = steps[begin : begin + BLOCK]
        if not len(closes := np.flatnonzero(block & 1)):
            opens += len(block)
            continue
        runs, opens = np.diff(closes, prepend=-1 - opens) - 1, len(block) - 1 - int(closes[-1])
        rows, is_inner = from_numbers(block[closes] >> 1), from_numbers(runs == 0)
        before = pc.if_else(is_inner, scalar(")"), pc.binary_repeat(scalar("("), from_numbers((runs - 1).clip(0))))
        names, is_root = columns["name"].take(rows), columns["parent"].take(rows).is_null()
        nodes = spelled_nodes(names, columns["value"].take(rows), {k: v.take(rows) for k, v in attributes.items()})
        # A tree of one nameless node would be no tree at all.
        is_alone = pc.and_(pc.and_not(is_root, is_inner), names.is_null())
        nodes = pc.if_else(is_alone, joined("''", nodes), nodes)
        has_sibling = from_numbers(steps.take(begin + closes + 1, mode="clip") & 1 == 0)
        after = pc.if_else(is_root, scalar(";"), pc.if_else(has_sibling, scalar(","), scalar("")))
        file.write(bytes_of(joined(before, nodes, after)))
