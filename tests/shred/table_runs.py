"""Ways to ask for tables, and to read them back."""

import pyarrow as pa
import pyarrow.parquet as pq
from support import in_process

import bsp
from bsp.cli import launch


def command(capfd, *words):
    return in_process(capfd, *words, module=launch)


def main_table(inputs, **options):
    return next(iter(bsp.tables(None, inputs, **options).values()))


def rest_of(output):
    return output.with_name(f"_{output.name}.rest")


def read_parquet(path):
    """Before version 21, pyarrow reads Parquet's JSON type as a plain string."""
    table, columns = pq.read_table(path), iter(pq.ParquetFile(path).schema)

    def marked(field):
        type = field.type
        if pa.types.is_map(type):
            return field.with_type(pa.map_(marked(type.key_field), marked(type.item_field)))
        if pa.types.is_struct(type):
            return field.with_type(pa.struct(list(map(marked, type))))
        if pa.types.is_list(type):
            return field.with_type(pa.list_(marked(type.value_field)))
        return field.with_type(pa.json_()) if next(columns).logical_type.type == "JSON" else field

    schema = pa.schema(map(marked, table.schema))
    return table if schema == table.schema else table.cast(schema)


def written(output):
    """Return the tables of `--output x.parquet`. The main one is called `rows`."""
    others = {path.stem: read_parquet(path) for path in sorted(rest_of(output).glob("*"))}
    return {"rows": read_parquet(output), **others}


def contents(tables, without=()):
    """Return what must not depend on how the tables were made: names, types, and values in their order."""
    found = {}
    for number, (name, table) in enumerate(tables.items()):
        table = table.drop_columns([column for column in without if column in table.column_names])
        found[name if number else "rows"] = table.schema.remove_metadata(), table.to_pylist()
    return found
