"""Which columns could be units, by a look at the table's two ends. Without a search, the others need not be read."""

from dataclasses import replace

import numpy as np

from oocsd.columns.types import DATE_KINDS
from oocsd.readers.database import Database, explained
from oocsd.readers.table import Table
from oocsd.sql import identifier

_END_ROWS = 2048  # one of DuckDB's vectors
_COLUMNS_AT_ONCE = 50  # a scan holds a page of each


def screen_keys(database: Database, table: Table, least: int) -> dict[str, int]:
    """The dates, labels and whole numbers that may have at `least` so many values, each with as many as were seen.

    Few values at both ends prove nothing unless they are the same ones, since a table may be sorted by its key.
    """
    kinds = {
        name: one.kind
        for name, one in table.fields.items()
        if not (one.spelling.time_part or one.spelling.split)
    }
    found = {name: 0 for name, kind in kinds.items() if kind in DATE_KINDS}
    names = [name for name, kind in kinds.items() if kind in ("text", "integer", "float")]
    first, last = table.files[0], table.files[-1]
    ends = [
        replace(table, files=(first,), span=(0, _END_ROWS)),
        replace(table, files=(last,), span=(max(0, last.rows - _END_ROWS), last.rows)),
    ]
    for start in range(0, len(names), _COLUMNS_AT_ONCE):
        some = names[start : start + _COLUMNS_AT_ONCE]
        for name, head, tail in zip(some, *(_hashes(database, end, some) for end in ends)):
            values = head | tail
            if 0 not in values and len(values) >= min(least, 2 * len(head & tail)):
                found[name] = len(values)
    return found


def _hashes(database: Database, table: Table, names: list[str]) -> list[set[int]]:
    """Of each column's values. A number with a fraction has 0."""

    def cell(name: str) -> str:
        own, is_float = identifier(name), table.fields[name].kind == "float"
        return (
            f"if({own} <> floor({own}), 0, (hash({own}) | 1::UBIGINT))"
            if is_float
            else f"(hash({own}) | 1::UBIGINT)"
        )

    with explained("cannot look for keys", "--no-unit leaves them alone"):
        batches = list(
            database.stream(f"SELECT {', '.join(map(cell, names))} FROM {table.select(names)}", _END_ROWS)
        )
    return [{one for batch in batches for one in np.unique(batch[n]).tolist()} for n in range(len(names))]
