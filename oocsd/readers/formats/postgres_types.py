"""PostgreSQL's types as Arrow's. The driver garbles some and leaves many as bytes, so the server converts those."""

from typing import Any

import pyarrow as pa

from oocsd.readers.formats.staging import check_width

_PLAIN = ("bool", "int2", "int4", "int8", "float4", "float8", "text", "varchar")
_MOST_DIGITS = 38  # of DuckDB's decimals

# Any other type comes as the text that psql shows, and any other array as a list of such texts.
_CELLS = {
    **dict.fromkeys((*_PLAIN, *(f"_{name}" for name in _PLAIN), "time", "interval", "json", "jsonb"), "{0}"),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), "CASE WHEN isfinite({0}) THEN {0} END"),
    "numeric": "nullif({0}, 'NaN')",
    "_numeric": "{0}::float8[]",
    "money": "{0}::numeric::float8",
    "timetz": "{0}::time",
    "bytea": "NULL::bytea",  # no condition could use it
}


def fetched(cursor: Any, query: str) -> tuple[pa.RecordBatchReader, list[str]]:
    """The rows of a query, and the names of its enums."""
    given = cursor.adbc_execute_schema(f"SELECT * FROM ({query}\n) given")
    check_width(len(given))
    columns = [f"c{place}" for place in range(len(given))]  # a join may repeat a name
    rows = f"({query}\n) given ({', '.join(columns)})"
    categories = _categories(cursor, rows, columns)
    cells = (
        _CELLS.get(_type_name(field), "{0}::text[]" if category == "A" else "{0}::text").format(column)
        for field, column, category in zip(given, columns, categories)
    )
    stream = cursor.execute(f"SELECT {', '.join(cells)} FROM {rows}").fetch_record_batch()
    schema = pa.schema(
        (field.name, _number_type(field) if _type_name(field) == "numeric" else sent.type)
        for field, sent in zip(given, stream.schema)
    )
    batches = (pa.record_batch(list(map(_cast, one.columns, schema.types)), schema=schema) for one in stream)
    enums = [name for name, category in zip(given.names, categories) if category == "E"]
    return pa.RecordBatchReader.from_batches(schema, batches), enums


def _categories(cursor: Any, rows: str, columns: list[str]) -> list[str]:
    """A for an array and E for an enum, which the driver does not tell. The query is planned, but not run."""
    types = ", ".join(f"pg_typeof({column})" for column in columns)
    cursor.execute(f"""
        SELECT typcategory::text
        FROM (SELECT) one LEFT JOIN (SELECT * FROM {rows} LIMIT 0) no_rows ON true,
            unnest(ARRAY[{types}]::oid[]) WITH ORDINALITY types (id, place) JOIN pg_type ON pg_type.oid = id
        ORDER BY place
    """)
    return [category for (category,) in cursor.fetchall()]


def _type_name(field: pa.Field) -> str:
    return field.metadata[b"POSTGRESQL:type"].decode()


def _number_type(field: pa.Field) -> pa.DataType:
    """A NUMERIC stays exact if it declares digits that a decimal can hold."""
    digits, scale = divmod(int(field.metadata[b"POSTGRESQL:typmod"]) - 4, 1 << 16)
    return pa.decimal128(digits, scale) if scale <= digits <= _MOST_DIGITS else pa.float64()


def _cast(cells: pa.Array, type: pa.DataType) -> pa.Array:
    return cells if cells.type == type else cells.storage.cast(type)
