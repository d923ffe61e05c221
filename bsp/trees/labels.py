"""Spell Newick's labels, lengths and annotations so that they read back the same, a column at a time."""

import re
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bsp.errors import Error, UsageError
from bsp.outputs.arrays import scalar
from bsp.outputs.text import as_json

ODD_IN_LABEL = r"""[\x00-\x20()\[\]{}:;,=\\'"\x{feff}]"""
BARE_VALUE = r"""^([^\x00-\x20\[\]{},='"]+|\{[^\x00-\x20\[\]{}'"]*\})$"""
KEY = re.compile(r"""(?![&\s]|[BE] )[^\x00-\x1f\[\]{},='"]+(?<!\s)""")  # `[&B a 1]` is MrBayes's
NULL = pa.nulls(1, pa.large_string())[0]


def joined(*parts: Any) -> Any:
    """Join strings and arrays of them, row by row. A row is null if any part is."""
    return pc.binary_join_element_wise(*(scalar(part) if isinstance(part, str) else part for part in (*parts, "")))


def _has(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, pattern)


def texts_of(values: Any) -> Any:
    """Spell a column. A list is in braces, as BEAST writes it, and any other container is JSON."""
    type = values.type
    is_list = pa.types.is_list(type) or pa.types.is_large_list(type) or pa.types.is_fixed_size_list(type)
    try:
        if is_list and pa.types.is_primitive(type.value_type):
            items = values.cast(pa.large_list(type.value_type))
            items = pa.LargeListArray.from_arrays(items.offsets, texts_of(items.values).fill_null(scalar("")))
            return pc.if_else(values.is_valid(), joined("{", pc.binary_join(items, scalar(",")), "}"), NULL)
        if pa.types.is_nested(type):
            return pc.if_else(values.is_valid(), as_json(values).cast(pa.large_string()), NULL)
        return values.cast(pa.large_string())
    except pa.ArrowException:
        raise Error(f"values of the type {type} cannot be written as text") from None


def spelled_labels(names: Any) -> Any:
    """Quote those that must be. A null is empty."""
    if names.null_count < len(names) and (is_odd := _has(names, ODD_IN_LABEL)).true_count:
        names = pc.if_else(is_odd, joined("'", pc.replace_substring(names, "'", "''"), "'"), names)
    return names.fill_null(scalar(""))


def _has_sound_brackets(text: str) -> bool:
    depths = list(accumulate((mark == "[") - (mark == "]") for mark in text))
    return min(depths) >= 0 == depths[-1]


def _annotation_values(key: str, values: Any) -> Any:
    """Nothing can be escaped within a comment, so a text that would end it, or its own quotes, is an error."""
    texts = texts_of(values)
    if pa.types.is_primitive(values.type) or not (is_odd := pc.invert(_has(texts, BARE_VALUE))).true_count:
        return texts
    has_double, has_single = (pc.match_substring(texts, quote) for quote in "\"'")
    bracketed = texts.filter(_has(texts, r"[\[\]]")).unique().to_pylist()
    with_both = texts.filter(pc.and_(is_odd, pc.and_(has_double, has_single)))[:1].to_pylist()
    for text in [*with_both, *(text for text in bracketed if not _has_sound_brackets(text))]:
        cause = "both kinds of quote" if with_both else "a square bracket without its partner"
        raise Error(f"the value {text[:60]!r} of {key} has {cause}, which an annotation cannot hold")
    quote = pc.if_else(has_double, scalar("'"), scalar('"'))
    return pc.if_else(is_odd, joined(quote, texts, quote), texts)


def spelled_annotations(columns: Mapping[str, Any]) -> Any:
    """Spell `[&a=1,b="x y"]` from one column or more. Nulls are left out, and a row of them is empty."""
    for key in (key for key in columns if not KEY.fullmatch(key)):
        raise UsageError(f"{key!r} cannot be the key of an annotation; give the column a plainer name")
    pairs = (joined(f",{key}=", _annotation_values(key, values)) for key, values in columns.items())
    listed = joined(*(each.fill_null(scalar("")) for each in pairs))
    spelled = joined(pc.binary_replace_slice(listed, 0, 1, "[&"), "]")
    return pc.if_else(pc.equal(listed, scalar("")), listed, spelled)


def spelled_nodes(names: Any, lengths: Any, annotations: Mapping[str, Any]) -> Any:
    """Spell `name[&a=1]:length` for each row, less whatever is null."""
    comments = [spelled_annotations(annotations)] if annotations else []
    return joined(spelled_labels(names), *comments, joined(":", texts_of(lengths)).fill_null(scalar("")))
