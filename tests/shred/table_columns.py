"""Check that a column holds some nodes, and no more. A node of None stands for one that is absent."""

import math
import re
from collections import defaultdict
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
from lxml import etree
from table_sources import DECODER, NIL, WHITE, Number, is_nil, own_text, parse_xml, plain_json, plain_xml

PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


class Mismatch(AssertionError):
    pass


def require(holds, where, *seen):
    if not holds:
        raise Mismatch(f"{where}: " + " beside ".join(repr(each)[:300] for each in seen))


def first_that_fits(choices, check, where):
    """Return the first choice that passes the check, or raise with every reason."""
    reasons = []
    for choice in choices:
        try:
            check(choice)
        except Mismatch as reason:
            reasons.append(str(reason))
        else:
            return choice
    raise Mismatch("; or ".join(reasons) or f"{where}: nothing can hold it")


def _is_list(type):
    return pa.types.is_list(type) or pa.types.is_large_list(type)


def _is_string(type):
    return pa.types.is_string(type) or pa.types.is_large_string(type) or pa.types.is_string_view(type)


def is_hollow(value):
    if isinstance(value, dict):
        return all(map(is_hollow, value.values()))
    return value in (None, "", "{}", "[]", [])


def _spells(text, value):
    """Tell whether XML text and a typed value say the same, to the last digit."""
    if isinstance(value, bool):
        return text == str(value).lower()
    if isinstance(value, date):
        try:
            return (datetime if isinstance(value, datetime) else date).fromisoformat(text) == value
        except ValueError:
            return False
    if value is None or not PLAIN_DECIMAL.fullmatch(text):
        return False
    return Decimal(text) in (Decimal(str(value)), Decimal(f"{Decimal(value):.{len(text.partition('.')[2])}f}"))


def _texts(texts, values, type, where):
    spellings = {}
    for text, value in zip(texts, values, strict=True):
        if text is None or _is_string(type):
            require(value == text, where, text, value)
        elif not text:
            require(value is None, where, text, value)
        else:
            require(_spells(bare := text.strip(WHITE), value), where, text, value)
            require(spellings.setdefault(value, bare) == bare, f"{where} joins two spellings", bare, spellings[value])


def _is_scalar(scalar, value):
    """A string column may hold mixed scalars."""
    if isinstance(scalar, bool):
        return value is scalar or value == str(scalar).lower()
    if not isinstance(scalar, Number):
        return isinstance(value, str) and value == scalar
    if isinstance(value, str):
        return bool(re.fullmatch(r"-?[0-9][0-9.eE+-]*", value)) and Decimal(value) == Decimal(scalar)
    if type(value) is float and not re.fullmatch("-?[0-9]+", scalar):
        return math.isfinite(value) and value == float(scalar)
    return type(value) in (int, float) and Decimal(value) == Decimal(scalar)


def is_spelled(node, name):
    """Tell whether a name may stand for a node. Other tests hold the product to one spelling."""
    sort, full = node.key
    if sort == "member":
        spellings = {full or "#empty"}
    else:
        local = full.rpartition("}")[2]
        spellings = {full, local, *(f"{prefix}:{local}" for prefix in node.prefixes if prefix)}
        spellings |= {"@" + each for each in spellings if sort == "attribute"}
    return name in spellings or re.sub(r"_[0-9]+$", "", name) in spellings


def _field(groups, values, type, where):
    """Each group is the children of one name in one parent."""
    is_xml = any(group and group[0].key[0] == "element" for group in groups)
    if not (any(len(group) > 1 for group in groups) or (is_xml and _is_list(type))):
        return check_column([group[0] if group else None for group in groups], values, type, where)
    require(_is_list(type), f"{where} repeats", type)
    for group, value in zip(groups, values, strict=True):
        require(len(group) == len(value or ()), where, len(group), value)
    items = [item for value in values for item in value or ()]
    return check_column([node for group in groups for node in group], items, type.value_type, where)


def _own_texts(nodes, values, type, where):
    """An element that holds only elements may repeat their text, and an empty one may have none."""
    texts = []
    for node, value in zip(nodes, values, strict=True):
        text = own_text(node)
        if text is None and len(node.value) and value == "".join(node.value.itertext()):
            text = value
        texts.append(None if value is None and not text else text)
    _texts(texts, values, type, where)


def _is_indentation(text):
    return "\n" in text and not text.strip(WHITE)


def check_fields(nodes, rows, types, where):
    """`types` has the fields' types by name. Every field has one name's nodes, or else nothing."""
    groups, examples = defaultdict(lambda: [[] for _ in nodes]), defaultdict(dict)
    for number, node in enumerate(nodes):
        require(node.kind in ("element", "object") or node.value is None, f"{where} has no fields", node.value)
        for child in node.children:
            if child.kind != "gone":
                groups[child.key][number].append(child)
                examples[child.key][child.prefixes] = child
    left, by_ending = dict(types), defaultdict(list)
    for name in types:
        for spelling in {name, re.sub(r"_[0-9]+$", "", name)}:
            by_ending[re.split("[@:}]", spelling)[-1]].append(name)

    def column(name):
        return [row[name] for row in rows], types[name], f"{where}/{name}"

    if any(node.kind == "element" for node in nodes):
        if left.pop("#text", None) is None:
            is_container = any(node.kind == "element" and len(node.value) for node in nodes)
            texts = [text for text in map(own_text, nodes) if text and not (is_container and _is_indentation(text))]
            require(not texts, f"{where} lost its text", texts)
        else:
            _own_texts(nodes, *column("#text"))
    for key, found in groups.items():
        near = by_ending[re.split("[@:}]", key[1] or "#empty")[-1]]
        names = [name for name in near if name in left and any(is_spelled(n, name) for n in examples[key].values())]
        if names or key[1] != NIL:  # xsi:nil="false" says nothing
            del left[
                first_that_fits(names, lambda name, found=found: _field(found, *column(name)), f"{where}/{key[1]}")
            ]
    for name in left:
        require(all(is_hollow(row[name]) for row in rows), f"{where}/{name} is not in the input", column(name)[0])


def _is_markup_of(node, value):
    try:
        return isinstance(value, str) and plain_xml(parse_xml(value.encode())) == plain_xml(node.value)
    except etree.XMLSyntaxError:
        return False


def _xml_column(nodes, values, type, where):
    if nodes[0].kind == "text":
        _texts([node.value for node in nodes], values, type, where)
    elif pa.types.is_struct(type):
        for node, value in zip(nodes, values, strict=True):
            require(value is not None, where, plain_xml(node.value), value)
        check_fields(nodes, values, {field.name: field.type for field in type}, where)
    elif isinstance(type, pa.JsonType) or any(node.children for node in nodes) or _is_markup_of(nodes[0], values[0]):
        for node, value in zip(nodes, values, strict=True):
            require(_is_markup_of(node, value), where, plain_xml(node.value), value)
    else:
        _texts(list(map(own_text, nodes)), values, type, where)


def _json_column(nodes, values, type, where):
    is_nested = pa.types.is_nested(type)
    for node, value in zip(nodes, values, strict=True):
        if value is None:
            fits = False
        elif isinstance(type, pa.JsonType):
            try:
                fits = plain_json(DECODER.decode(value)) == plain_json(node.value)
            except ValueError:
                fits = False
        elif pa.types.is_map(type):
            fits = node.kind == "object" and [key for key, _ in value] == [child.key[1] for child in node.children]
        elif _is_list(type):
            fits = node.kind == "array" and len(value) == len(node.children)
        else:
            fits = node.kind == "object" if is_nested else node.kind == "scalar" and _is_scalar(node.value, value)
        require(fits, f"{where}, a {str(type)[:40]}", node.value, value)
    children = [child for node in nodes for child in node.children]
    if pa.types.is_struct(type):
        check_fields(nodes, values, {field.name: field.type for field in type}, where)
    elif pa.types.is_map(type):
        check_column(children, [item for value in values for _, item in value], type.item_type, f"{where}/*")
    elif is_nested:
        check_column(children, [item for value in values for item in value], type.value_type, f"{where}[]")


def _is_null(node):
    if node is not None and node.kind == "element":
        return is_nil(node.value) and not node.children
    return node is None or node.value is None


def check_column(nodes, values, type, where):
    present = []
    for node, value in zip(nodes, values, strict=True):
        if _is_null(node):
            is_text_of_null = node is not None and isinstance(type, pa.JsonType) and value == "null"
            is_emptied = node is None and where.startswith("envelope") and is_hollow(value)
            is_kept_whole = node is not None and node.kind == "element" and _is_markup_of(node, value)
            require(value is None or is_text_of_null or is_emptied or is_kept_whole, where, None, value)
        else:
            present.append((node, value))
    if present:
        nodes, values = zip(*present, strict=True)
        (_xml_column if nodes[0].kind in ("element", "text") else _json_column)(nodes, values, type, where)
