"""Draw some rows to fit a terminal. Cells reach rich as `Text`, which it never reads as markup."""

from collections.abc import Sequence
from typing import NamedTuple

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bsp.driver.report import counted

NARROWEST, WIDEST_NAME, GAP = 12, 24, 3  # in cells of the terminal
FEW_ROWS = 10  # which may take a line for each field


class Column(NamedTuple):
    name: str
    type: str
    is_number: bool
    cells: list[str | None]

    @property
    def width(self) -> int:
        return max(cell_len("null" if text is None else text) for text in (self.name, self.type, *self.cells))

    @property
    def least_width(self) -> int:
        """A number is never shortened, since it would read as another."""
        return self.width if self.is_number else min(self.width, max(NARROWEST, min(cell_len(self.name), WIDEST_NAME)))


def _text(cell: str | None, style: str = "") -> Text:
    return Text("null", "dim italic") if cell is None else Text(cell, style)


def _widths(columns: Sequence[Column], room: int) -> list[int]:
    """Return those of the first columns that fit. What room is left goes to the narrowest that are cut short."""
    widths: list[int] = []
    for column in columns:
        if widths and sum(widths) + GAP * len(widths) + column.least_width > room:
            break
        widths.append(min(column.least_width, room))
    wanted = [column.width for column in columns[: len(widths)]]
    for _ in range(room - sum(widths) - GAP * (len(widths) - 1)):
        if short := [index for index, width in enumerate(widths) if width < wanted[index]]:
            widths[min(short, key=widths.__getitem__)] += 1
    return widths


def _grid(columns: Sequence[Column], widths: Sequence[int]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="")
    for column, width in zip(columns, widths, strict=True):
        heading = Text.assemble((column.name, "bold"), "\n", (column.type, "dim"))
        table.add_column(heading, width=width, no_wrap=True, justify="right" if column.is_number else "left")
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*map(_text, row))
    return table


def _records(columns: Sequence[Column], room: int) -> Table:
    name = min(max(cell_len(column.name) for column in columns), room // 3)
    type = min(max(cell_len(column.type) for column in columns), room // 5)
    table = Table.grid()
    for width in name, 2, type, 2, max(room - name - type - 4, 1):
        table.add_column(width=width, no_wrap=True)
    for row in range(len(columns[0].cells)):
        if row:
            table.add_row()
        for column in columns:
            table.add_row(_text(column.name, "bold"), "", _text(column.type, "dim"), "", _text(column.cells[row]))
    return table


def drawn(columns: Sequence[Column], all_columns: int, all_rows: int) -> str:
    """`columns` are the first of all, and hold the first rows."""
    console, rows = Console(), len(columns[0].cells)
    widths = _widths(columns, console.width)
    is_grid = len(widths) == all_columns or not 0 < rows <= FEW_ROWS
    shown = len(widths) if is_grid else len(columns)
    hidden = [
        counted(count, f"more {noun}")
        for count, noun in [(all_rows - rows, "row"), (all_columns - shown, "column")]
        if count
    ]
    with console.capture() as capture:
        console.print(_grid(columns[:shown], widths) if is_grid else _records(columns, console.width))
        if hidden:
            advice = "--output FILE, --to csv or a pipe gives everything"
            advice += f", and --limit {FEW_ROWS} a line for each field" * (rows > 0 and shown < len(columns))
            console.print(Text(f"{' and '.join(hidden)} not shown; {advice}", "dim"))
    return "".join(line.rstrip(" ") + "\n" for line in capture.get().splitlines())
