"""Read a table of text as people, spreadsheets and R save it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bsp.errors import InputError
from bsp.outputs.arrays import scalar

HEAD = 1 << 16  # bytes in which the header and the first row are looked for
NUMBER = r"(?i)^([-+]?(([0-9]+[.,]?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|nan)|(?-i:NA|#N/A)|)$"
WITH_POINT, WITH_COMMA, LIKE_THOUSANDS = r"\.", ",", r"^[-+]?[1-9][0-9]{0,2},[0-9]{3}$"
GROUPED_BY_POINTS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
NOT_AVAILABLE = r"^(NA|#N/A)$"  # as R and Excel write it
NAMED_DELIMITER = re.compile(rb'"?sep=(.)"?[,;\t]*\r?\n')  # a first line that Excel obeys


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
    holds = rb'(?:[^"\t]++|"")*+|(?:[^"\r\n]++|"")*+' if delimiter == "\t" else rb'(?:[^"]++|"")*+'
    sound = re.match(rb'(?:[^"]++|(?<=[^%s])"|"(?:%s)" *(?=[%s]))*+' % (ends, holds, ends), text)
    return sound.end() if sound and sound.end() < len(text) else None


def _count(pattern: str, column: Any) -> int:
    return int(pc.sum(pc.match_substring_regex(column, pattern), min_count=0).as_py())


def _holds_numbers(column: Any) -> bool:
    return all(_count(NUMBER, cells) == len(cells) for cells in (column[:100], column))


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


def _tidied(path: str, names: list[str], columns: list[Any], delimiter: str) -> Iterator[Any]:
    """In a column of numbers NA is missing, and between semicolons a comma is decimal unless all may mark thousands."""
    columns = [pc.ascii_trim_whitespace(column) for column in columns]
    numeric = {index for index, column in enumerate(columns) if _holds_numbers(column)}
    with_commas = {index for index in numeric if delimiter == ";" and _has_decimal_commas(columns[index])}
    for index, column in enumerate(columns):
        if index in with_commas:
            column = pc.replace_substring(column, ",", ".")
        elif index in numeric and with_commas:
            _refuse_thousands(path, names[index], column)
        if index in numeric:
            column = pc.if_else(pc.match_substring_regex(column, NOT_AVAILABLE), scalar(""), column)
        yield column


def read_sheet(path: str, text: bytes) -> Any:
    """Return a table of strings. `text` ends with a line break."""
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
    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter,
        quote_char='"' if stray is None else False,
        newlines_in_values=True,
        invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
    )

    def cells_of(text: bytes) -> Any:
        buffer, reading = pa.py_buffer(text), pyarrow.csv.ReadOptions(use_threads=False)
        types = dict.fromkeys(pyarrow.csv.open_csv(buffer, reading, parsing).schema.names, pa.large_string())
        return pyarrow.csv.read_csv(buffer, reading, parsing, pyarrow.csv.ConvertOptions(column_types=types))

    table = cells_of(delimiter.encode() + text.lstrip(b"\r\n") if lacks_name else text)
    names = table.column_names
    if lacks_name and not _count(r"\S", table.columns[-1]):  # the rows only end in a delimiter
        names = [*names[1:], ""]
    return pa.Table.from_arrays([table.column(0), *_tidied(path, names[1:], table.columns[1:], delimiter)], names)
