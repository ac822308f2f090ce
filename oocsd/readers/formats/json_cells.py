"""A database's columns of JSON, as the structs, lists and plain values that they hold."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from oocsd.readers.database import Database, QueryError, parquet_scan
from oocsd.readers.formats.reader import Staged
from oocsd.readers.formats.staging import write_parquet
from oocsd.readers.union.structs import MOST_MEMBERS
from oocsd.sql import constant, identifier

_FIRST_ROWS = 2048  # enough to show that keys are data, before all of them are gathered in memory


def with_json_opened(database: Database, staged: Staged) -> Staged:
    scan = parquet_scan([staged.path])
    types = database.types(f"FROM {scan}")
    if not (columns := [identifier(name) for name, type in types.items() if type == "JSON"]):
        return staged
    cells = ", ".join(f"{_opened(database, scan, column)} AS {column}" for column in columns)
    [(row_bytes,)] = database.run(
        f"SELECT avg(strlen(cells::VARCHAR)) FROM (FROM {scan} LIMIT {_FIRST_ROWS}) cells"
    )
    path = write_parquet(database, f"(SELECT * REPLACE ({cells}) FROM {scan})", row_bytes or 1)
    os.unlink(str(staged.path))
    return replace(staged, path=path)


def _opened(database: Database, scan: str, column: str) -> str:
    """SQL for the column. It stays JSON, and so is skipped with a note, if no struct could hold it."""
    for rows in (f"(FROM {scan} LIMIT {_FIRST_ROWS})", scan):
        # The aggregate holds every cell that it is given, so it gets one of each shape.
        shapes = f"SELECT any_value({column}) AS cell FROM {rows} GROUP BY json_structure({column})"
        in_order = f"{shapes} ORDER BY json_structure({column})"
        [(structure,)] = database.run(f"SELECT json_group_structure(cell) FROM ({in_order})")
        if (structure or "").count('":') > MOST_MEMBERS:
            return column
    sql = f"from_json({column}, {constant(json.dumps(_with_text(json.loads(structure or '{}'))))})"
    with suppress(QueryError):  # keys that differ only in case
        database.types(f"SELECT {sql} FROM {scan}")
        return sql
    return column


def _with_text(structure: Any) -> Any:
    """Values of mixed types, or of none, are text."""
    if structure in ("JSON", "NULL", {}):
        return "VARCHAR"
    if isinstance(structure, dict):
        return {key: _with_text(own) for key, own in structure.items()}
    return list(map(_with_text, structure)) if isinstance(structure, list) else structure
