"""Read a table of parents, and find which column is which."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from bsp.errors import InputError
from bsp.formats.registry import table_by_first_bytes
from bsp.inputs.places import PIECE, File, HeldTable
from bsp.inputs.sources import HEAD, Source, naming, open_source
from bsp.outputs.arrays import scalar

Edges = tuple[str, str] | None

IDS, PARENTS, VALUES = ("node", "id"), ("parent", "parent_id"), ("value", "length", "branch_length")
NCBI = (
    "node parent rank embl_code division_id inherited_div_flag genetic_code_id inherited_gc_flag "
    "mitochondrial_genetic_code_id inherited_mgc_flag genbank_hidden_flag hidden_subtree_root_flag comments "
    "plastid_genetic_code_id inherited_pgc_flag specified_species hydrogenosome_genetic_code_id inherited_hgc_flag"
)
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def _plain(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def _header_among(names: Sequence[str], wanted: Sequence[str]) -> str | None:
    """People write `Parent ID` too."""
    alike = (name for each in wanted for name in names if _plain(name) == _plain(each))
    return next(itertools.chain((each for each in wanted if each in names), alike), None)


def roles_of(path: str, names: Sequence[str], edges: Edges) -> dict[str, str | None]:
    """Return the header of `node`, `parent`, `name`, `value`, any `tree-name`, and `@NAME` for each attribute."""
    roles: dict[str, str | None] = {}
    for key, wanted in zip(("node", "parent"), ([each] for each in edges) if edges else (IDS, PARENTS), strict=True):
        if not (header := _header_among(names, wanted)):
            found = ", ".join(repr(name[:40]) for name in names[:20]) + ", and more" * (len(names) > 20)
            raise InputError(
                path,
                f"a table of parents needs a column {' or '.join(map(repr, wanted))}, and this has {found or 'none'}; "
                "name its two columns with --edges ID,PARENT",
            )
        roles[key] = header
    others = [name for name in names if name not in roles.values()]
    roles |= {"name": _header_among(names, ["name"]), "value": _header_among(others, VALUES)}
    roles |= {"tree-name": "tree-name"} if "tree-name" in others else {}
    # Our own rows call an attribute's column @NAME.
    attributes = [name for name in others if name and name not in roles.values()]
    return roles | {name if name[0] == "@" and name[1:] not in names else f"@{name}": name for name in attributes}


def _bytes_of(source: Source, warnings: set[str]) -> bytearray:
    data = bytearray()
    with open_source(source) as opened:
        while count := opened.read_into(piece := memoryview(bytearray(PIECE)), len(data)):
            data += piece[:count]
        warnings |= opened.warnings
    return data


def _without_titles(text: bytes, edges: Edges) -> bytes:
    """Blank the lines above the header, which keeps the places in messages true."""
    cells = (b"|".join(re.escape(name.encode()).replace(b"_", b"[_ ]") for name in names) for names in (IDS, PARENTS))
    wanted = [re.escape(name.encode()) for name in edges] if edges else list(cells)
    has_both = b"".join(rb'(?=(?:[^\r\n]*[\t;,"])? *(?:%s) *[\t;,"\r\n])' % each for each in wanted)
    header = re.search(rb"(?i)(?<![^\r\n])" + has_both, text[:HEAD])
    if not header or not header.start() or text.lstrip(b'"').startswith(b"sep="):
        return text
    return re.sub(rb"[^\r\n]", b"\r", text[: header.start()]) + text[header.start() :]


def _of_ncbi(text: bytes) -> Any:
    """Each field is followed by a tab and a bar, so every second cell between tabs is one."""
    import pyarrow.csv

    count = text[: text.index(b"\n")].count(b"\t|")
    names = [*NCBI.split(), *(f"field_{number}" for number in range(len(NCBI.split()) + 1, count + 1))][:count]
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(column_names=[each for name in names for each in (name, f"{name}|")]),
        pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), include_columns=names),
    )


def _of_text(path: str, data: bytearray, edges: Edges) -> Any:
    from bsp.formats.sets import checked_text
    from bsp.trees import sheets

    sheets.refuse_workbook(path, bytes(data[:4]))
    text = bytes(checked_text(path, data)) + b"\n"
    data.clear()
    if table_by_first_bytes(text[:HEAD]) == "dmp":
        table, delimiter = _of_ncbi(text), "\t"
        table = table.rename_columns([*(edges or NCBI.split()[:2]), *table.column_names[2:]])
    else:
        table, delimiter = sheets.cells_of(path, _without_titles(text, edges), reads_bare_na=True)
    del text
    names = [name.strip() for name in table.column_names]
    roles = roles_of(path, names, edges)
    columns = [sheets.unguarded(pc.ascii_trim_whitespace(column.fill_null(scalar("")))) for column in table.columns]
    rest = [at for at, name in enumerate(names) if name not in map(roles.get, ("node", "parent", "name", "tree-name"))]
    tidied = sheets.tidied(path, [names[at] for at in rest], [columns[at] for at in rest], delimiter)
    for at, column in zip(rest, list(tidied), strict=True):
        columns[at] = column if names[at] == roles["value"] else sheets.typed(column)
    return sheets.without_blank_rows(pa.Table.from_arrays(columns, names))


def _read(source: Source, edges: Edges, warnings: set[str]) -> tuple[Any, bool]:
    """Tell too whether its ids are cells of text, which may spell numbers."""
    if isinstance(source.place, HeldTable):
        return source.place.table(), False
    data, file = bytearray(), None
    if isinstance(source.place, File) and not source.stream:
        file = pa.OSFile(source.place.path)
        head = file.read_at(8, 0)
    else:
        head = bytes((data := _bytes_of(source, warnings))[:8])
    if (format := table_by_first_bytes(head)) not in ("parquet", "arrow"):
        if source.format in ("parquet", "arrow"):
            raise InputError(source.path, f"expected {source.format.title()}, found {head!r}", 0)
        return _of_text(source.path, _bytes_of(source, warnings) if file else data, edges), True
    with file or pa.BufferReader(pa.py_buffer(data)) as file:
        file.seek(0)
        if format == "arrow":
            return (pa.ipc.open_file if head.startswith(b"ARROW") else pa.ipc.open_stream)(file).read_all(), False
        import pyarrow.parquet as pq

        return pq.ParquetFile(file).read(), False


def _with_folders(table: Any, source: Source) -> Any:
    """Hive's folders, such as `rank=genus/`, are columns too."""
    for name, value in re.findall(r"([^/=]+)=([^/]*)(?=/)", source.path.removeprefix(source.part_of)):
        if unquote(name) not in table.column_names:
            cell = scalar("" if value == HIVE_NULL else unquote(value))
            table = table.append_column(unquote(name), pa.repeat(cell, len(table)))
    return table


def table_of(parts: Sequence[Source], edges: Edges, warnings: set[str]) -> tuple[Any, list[int], bool]:
    """Return the rows of one input, or of a folder's parts, how many each gave, and whether they are text."""
    tables, stored = [], set[str]()
    for part in parts:
        with naming(part.path):
            try:
                table, are_cells = _read(part, edges, warnings)
            except pa.ArrowException as error:
                raise InputError(part.path, f"this table cannot be read: {str(error).splitlines()[0][:200]}") from None
        if repeated := next((name for name, count in Counter(table.column_names).items() if name and count > 1), None):
            raise InputError(part.path, f"two columns are called {repeated!r}")
        stored.update(table.column_names)
        tables.append(_with_folders(table, part) if part.part_of else table)
        if set(tables[0].column_names) != set(tables[-1].column_names):
            raise InputError(part.path, f"its columns are not those of {parts[0].path}, so they are not one table")
    try:
        table = pa.concat_tables(tables, promote_options="permissive") if tables[1:] else tables[0]
    except pa.ArrowException as error:
        raise InputError(parts[0].part_of, f"its parts are not one table: {error}") from None
    for name in set(table.column_names) - stored if parts[0].part_of else ():
        from bsp.trees.sheets import typed

        table = table.set_column(table.column_names.index(name), name, typed(table[name]))
    return table, list(map(len, tables)), are_cells
