"""Read a table of text as people, spreadsheets and R save it."""

import csv
import io
import re
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bsp.errors import InputError
from bsp.outputs.arrays import from_texts, if_else, scalar
from bsp.trees.columns.text_types import DECIMALS, NOT_AVAILABLE, TEXT_TYPES, WHOLES, as_numbers, fit_of

HEAD = 1 << 16  # bytes in which the header and the first row are looked for
NUMBER = r"(?i)^([-+]?(([0-9]+[.,]?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|nan)|)$"
WITH_POINT, WITH_COMMA, LIKE_THOUSANDS = r"\.", ",", r"^[-+]?[1-9][0-9]{0,2},[0-9]{3}$"
GROUPED_BY_POINTS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
BOOLEAN = r"^(true|True|TRUE|false|False|FALSE|)$"
WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
NAMED_DELIMITER = re.compile(rb'"?sep=(.)"?[,;\t]*\r?\n')  # a first line that Excel obeys
TITLES = "; if it is a title, delete all that is above the header"
BIOM_TITLE = b"# Constructed from biom file"  # the first line of the tables of counts that QIIME exports


def _first_rows(head: str, delimiter: str) -> list[list[str]]:
    rows: Iterator[list[str]] = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
    return [*islice((row for row in rows if len(row) > 1 or "".join(row).strip()), 2), [], []][:2]


def _delimiter_of(head: str) -> str:
    """Prefer one that gives the header and the first row as many cells, or R's one more; and then the most."""

    def merit(delimiter: str) -> tuple[bool, int]:
        header, row = map(len, _first_rows(head, delimiter))
        return row > 1 and row - header in ((0, 1) if header > 1 or head.startswith('"') else (0,)), header

    by_spaces = re.match(r'"[^"\n]*"( "[^"\n]*")*\r?\n"[^"\n]*" ', head)  # R's default
    return " " if by_spaces else max("\t;,", key=lambda mark: (*merit(mark), mark in head))


def _stray_quote(text: bytes, delimiter: str) -> int | None:
    """Find a quote that opens a cell and does not close it. In TSV, one that takes in other rows counts too."""
    ends = re.escape(delimiter).encode() + rb"\r\n"
    holds = rb'(?>[^"\t]++|"")*+|(?>[^"\r\n]++|"")*+' if delimiter == "\t" else rb'(?>[^"]++|"")*+'
    sound = re.match(rb'(?>[^"]++|(?<=[^%s])"|"(?:%s)" *(?=[%s]))*+' % (ends, holds, ends), text)
    return sound.end() if sound and sound.end() < len(text) else None


def _count(pattern: str, column: Any) -> int:
    return int(pc.sum(pc.match_substring_regex(column, pattern), min_count=0).as_py())


def _all_match(pattern: str, column: Any) -> bool:
    return all(_count(pattern, cells) == len(cells) for cells in (column[:100], column))


def _without_na(column: Any) -> Any:
    return if_else(pc.is_in(column, from_texts(NOT_AVAILABLE)), scalar(""), column)


def _has_decimal_commas(column: Any) -> bool:
    return _count(WITH_COMMA, column) > _count(LIKE_THOUSANDS, column) and not _count(WITH_POINT, column)


def _refuse_thousands(path: str, name: str, column: Any) -> None:
    """A spreadsheet that writes decimal commas writes 1400 as 1.400."""
    if 0 < _count(GROUPED_BY_POINTS, column) == _count(WITH_POINT, column):
        cell = column.filter(pc.match_substring_regex(column, WITH_POINT))[0].as_py()
        raise InputError(
            path,
            f"the point in {cell!r}, in the column {name!r}, may mark thousands, since the table has decimal commas; "
            "save it with one kind of decimal mark, and none between thousands",
        )


def tidied(path: str, names: list[str], columns: list[Any], delimiter: str) -> Iterator[Any]:
    """Among numbers or booleans NA is missing. Between semicolons a comma is decimal, unless all may mark thousands."""
    columns, numeric = [pc.ascii_trim_whitespace(column) for column in columns], set[int]()
    for index, known in enumerate(map(_without_na, columns)):
        numeric.update([index] * _all_match(NUMBER, known))
        columns[index] = known if index in numeric or _all_match(BOOLEAN, known) else columns[index]
    with_commas = {index for index in numeric if delimiter == ";" and _has_decimal_commas(columns[index])}
    for index, column in enumerate(columns):
        if index in with_commas:
            column = pc.replace_substring(column, ",", ".")
        elif index in numeric and with_commas:
            _refuse_thousands(path, names[index], column)
        yield column


def unguarded(column: Any) -> Any:
    """Take off the apostrophe with which we keep a cell from being a formula."""
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, r"^'(\s*[=+\-@]|[\t\r])", r"\1")


def typed(column: Any) -> Any:
    """Cells become numbers by the rule for attributes, or booleans. An empty one is null."""
    texts = if_else(pc.equal(column, scalar("")), pa.nulls(1, column.type)[0], column).combine_chunks()
    present = texts.drop_null()
    if len(present) and _all_match(BOOLEAN, present):
        return texts.cast(pa.bool_())
    if fit_of(present[:100]).type > DECIMALS or (fit := fit_of(present)).type not in (WHOLES, DECIMALS):
        return texts
    numbers = as_numbers(texts, TEXT_TYPES[fit.type])
    return texts if fit.may_clash and pc.count_distinct(numbers) != pc.count_distinct(texts) else numbers


def without_blank_rows(table: Any) -> Any:
    is_blank = (pc.equal(each, scalar("")) if each.type == pa.large_string() else each.is_null() for each in table)
    is_blank = reduce(pc.and_, (each.fill_null(scalar(True)) for each in is_blank))
    return table.filter(pc.invert(is_blank)) if pc.any(is_blank).as_py() else table


def refuse_workbook(path: str, head: bytes) -> None:
    if head in WORKBOOKS:
        raise InputError(path, "this is a workbook; save the sheet as CSV in UTF-8")


def read_sheet(path: str, text: bytes) -> Any:
    """Return a table of strings, whose first column has names."""
    table, delimiter = cells_of(path, text.removeprefix(BIOM_TITLE))
    while table.num_columns > 1 and not table.column_names[0].strip() and not _count(r"\S", table.column(0)):
        table = table.remove_column(0)
    title, *others = names = table.column_names
    if others and not "".join(others).strip() and any(_count(r"\S", column) for column in table.columns[1:]):
        raise InputError(path, f"the first line, {title[:60]!r}, names no second column{TITLES}")
    return pa.Table.from_arrays([table.column(0), *tidied(path, others, table.columns[1:], delimiter)], names)


def cells_of(path: str, text: bytes, reads_bare_na: bool = False) -> tuple[Any, str]:
    """Return a table of strings, and its delimiter. `text` ends with a line break.

    R quotes all its text, so where the header is quoted a bare NA may be read as null.
    """
    named = NAMED_DELIMITER.match(text)
    text = text[named.end() :] if named else text
    head = text[:HEAD].decode(errors="ignore").lstrip("\r\n")
    delimiter = named[1].decode(errors="replace") if named else _delimiter_of(head)
    stray = _stray_quote(text, delimiter)
    # Most programs quote nothing in TSV, so a quote there is text, unless the header shows otherwise.
    if stray is not None and (delimiter != "\t" or head.startswith('"')):
        at = stray + (named.end() if named else 0)
        cause = "this quote opens a cell and does not close it; quote the whole cell, and double the quotes within it"
        raise InputError(path, cause, at, bool(named) + len(text[: stray + 1].splitlines()))
    header, row = map(len, _first_rows(head if stray is None else head.replace('"', "'"), delimiter))
    # R leaves the row names out of its header. Between bare commas, a decimal comma would look the same.
    lacks_name = row == header + 1 and (delimiter == "\t" or head.startswith('"'))
    ragged = list[Any]()

    def judge(row: Any) -> str:
        ragged.extend([row] * bool(row.text.strip()))
        return "error" if ragged else "skip"

    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter,
        quote_char='"' if stray is None else False,
        newlines_in_values=True,
        invalid_row_handler=judge,
    )

    def parsed(text: bytes) -> Any:
        buffer, reading = pa.py_buffer(text), pyarrow.csv.ReadOptions(use_threads=False)
        types = dict.fromkeys(pyarrow.csv.open_csv(buffer, reading, parsing).schema.names, pa.large_string())
        has_nulls = reads_bare_na and head.startswith('"')
        converting = pyarrow.csv.ConvertOptions(
            column_types=types, null_values=["NA"], strings_can_be_null=has_nulls, quoted_strings_can_be_null=False
        )
        return pyarrow.csv.read_csv(buffer, reading, parsing, converting)

    if not head.strip():
        raise InputError(path, "the table is empty")
    try:
        table = parsed(delimiter.encode() + text.lstrip(b"\r\n") if lacks_name else text)
    except pa.ArrowInvalid:
        for expected, found, _, line in ragged[:1]:
            cause = f"the row {line[:60]!r} has {found} cell{'s' * (found != 1)}, but the first line"
            cause += f", {head.splitlines()[0][:60]!r}, has {expected}"
            raise InputError(path, cause + TITLES * (expected == 1)) from None
        raise
    names = table.column_names
    if lacks_name and not _count(r"\S", table.columns[-1]):  # the rows only end in a delimiter
        names = [*names[1:], ""]
    return table.rename_columns(names), delimiter
