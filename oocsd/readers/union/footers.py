"""What Parquet files say of themselves: their rows, their types, and how much memory their pages take."""

import base64
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from oocsd.columns.types import CONVERSIONS
from oocsd.readers.database import Database, QueryError, explained, name_in_sql, parquet_scan, path_literal
from oocsd.readers.formats.orders import is_ordered_text
from oocsd.readers.remote import Location, Remote
from oocsd.readers.table import Declared

# These writers end a page at about a megabyte. Others may put all of a row group's column in one.
_PAGING_WRITERS = "parquet-cpp|parquet-mr|parquet-rs|Polars"
_USUAL_PAGE_BYTES = 1 << 20
_LARGEST_DUCKDB_PAGE = 1 << 27
_BULKY_BYTES = 16_000_000  # less text than this is counted in no time


@dataclass(frozen=True)
class Footer:
    rows: int
    types: dict[str, str]
    # From the Arrow schema, for what Parquet's own types cannot say:
    conversions: dict[str, str] = field(default_factory=dict)
    declared: dict[str, Declared] = field(default_factory=dict)
    ordered: tuple[str, ...] = ()  # the labels that are text in an order


@dataclass(frozen=True)
class PageCost:
    page_bytes: int = 0
    is_bulky: bool = False


def read_footers(database: Database, paths: Sequence[Location], shown: Sequence[Location]) -> list[Footer]:
    """`shown` are the files as the user knows them. Files of one schema share one look at it."""
    try:
        rows = _by_file(database, paths, "any_value(num_rows)", "parquet_file_metadata")
        columns = "(name, type, type_length, num_children, converted_type, scale, precision, logical_type)"
        schemas = _by_file(database, paths, f"hash(list({columns} ORDER BY column_id))", "parquet_schema")
        wanted = "list(decode(value) ORDER BY key) FILTER (key IN ('ARROW:schema', 'pandas'))"
        extras = _by_file(database, paths, wanted, "parquet_kv_metadata")
        types: dict[int, dict[str, str]] = {}
        for path, schema in zip(paths, schemas):
            if schema not in types:
                types[schema] = database.types(f"FROM {parquet_scan([path])}")
    except QueryError:
        for path, name in zip(paths, shown):
            with explained(f"cannot read {name}"):
                database.types(f"FROM {parquet_scan([path])}")
        raise
    return [_footer(count, types[schema], extra) for count, schema, extra in zip(rows, schemas, extras)]


def weigh_columns(database: Database, paths: Sequence[Location]) -> dict[str, PageCost]:
    """By the columns' names in lower case. A struct's members are under `struct, member`."""
    files = f"[{', '.join(map(path_literal, paths))}]"
    found = database.run(f"""
        SELECT path_in_schema, bool_or(type = 'BYTE_ARRAY'), sum(total_uncompressed_size), sum(num_values),
            max(least(total_uncompressed_size, CASE
                WHEN created_by LIKE 'DuckDB%' THEN {_LARGEST_DUCKDB_PAGE}
                WHEN regexp_matches(created_by, '{_PAGING_WRITERS}')
                    THEN greatest({_USUAL_PAGE_BYTES}, 1024 * (total_uncompressed_size // (num_values + 1)))
            END)),
            sum(total_compressed_size), max(total_compressed_size)
        FROM parquet_metadata({files})
        JOIN (SELECT file_name, created_by FROM parquet_file_metadata({files})) USING (file_name)
        GROUP BY 1
    """)
    weights, is_fetched = {}, any(isinstance(path, Remote) for path in paths)
    for name, is_text, size, values, page, packed, chunk in found:
        # DuckDB rounds its buffers up to powers of two, and text keeps the pages of a whole vector alive.
        vector = min(size, 2048 * size // max(1, values))
        pages = 2 + math.ceil(vector / page) if is_text and vector > page / 4 else 1 + is_text
        held = (
            pages * _power_of_two(page)
            + _power_of_two(page * packed // max(1, size))
            + vector * (not is_text)
        )
        held += 2 * chunk * is_fetched  # it comes whole, through Python
        weights[name.casefold()] = PageCost(held, size > max(_BULKY_BYTES, 8 * values))
    return weights


def _power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length()


def _by_file(database: Database, paths: Sequence[Location], aggregate: str, function: str) -> list:
    files = ", ".join(map(path_literal, paths))
    found = dict(database.run(f"SELECT file_name, {aggregate} FROM {function}([{files}]) GROUP BY 1"))
    return [found.get(name_in_sql(path)) for path in paths]


def _footer(rows: int, types: dict[str, str], extras: list[str] | None) -> Footer:
    """Arrow writes durations and pandas' periods as bare integers, and categories as their values."""
    conversions, categorical, ordered = dict[str, str](), set[str](), list[str]()
    try:
        for extra in extras or ():
            if extra.startswith("{"):
                columns = json.loads(extra)["columns"]
                categorical |= {
                    one["field_name"]
                    for one in columns
                    if one["pandas_type"] == "categorical" and not one["metadata"]["ordered"]
                }
                periods = ((one, re.fullmatch(r"period\[(.*)\]", one["numpy_type"])) for one in columns)
                conversions |= {one["field_name"]: f"period of {match[1]}" for one, match in periods if match}
            else:
                schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(extra)))
                ordered = [column.name for column in schema if is_ordered_text(column.type)]
                durations = (column for column in schema if pa.types.is_duration(column.type))
                conversions |= {column.name: f"duration in {column.type.unit}" for column in durations}
    except (ValueError, KeyError, TypeError, OSError):  # another writer's use of the same keys
        return Footer(rows, types)
    usable = {
        name: way for name, way in conversions.items() if way in CONVERSIONS and types.get(name) == "BIGINT"
    }
    usable |= {name: "time" for name, type in types.items() if type == "TIME_NS"}  # polars has no other
    return Footer(rows, types, usable, dict.fromkeys([*categorical, *ordered], "labels"), tuple(ordered))
