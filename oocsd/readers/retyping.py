"""Giving columns their types: reading them out of text, and matching those of earlier data."""

from collections.abc import Mapping
from dataclasses import replace

from oocsd.conditions import NUMBER_KINDS, TIME_KINDS, ColumnType, Kind, identifier, quoted
from oocsd.options import Reading, Shape
from oocsd.readers.database import Database
from oocsd.readers.staging import Staged
from oocsd.readers.table import Field, Table
from oocsd.readers.text.columns import TextTyper, Wishes

ALL_OTHERS = ("*",)  # as `exclude`: no column matters but those that the earlier data had

# From one kind to another: the type to cast to, and what each cell must pass.
# pandas, for one, writes whole numbers as 1.0 once a cell is blank.
_LOSSLESS_CASTS: dict[tuple[Kind | None, Kind], tuple[str, str]] = {
    ("integer", "float"): ("DOUBLE", "true"),
    ("float", "integer"): ("BIGINT", "try_cast({0} AS BIGINT) = {0}"),
    ("text", "boolean"): ("BOOLEAN", "lower({0}) IN ('true', 'false')"),
}


def type_text(
    database: Database,
    table: Table,
    staged: Staged,
    reading: Reading,
    shape: Shape,
    known: Mapping[str, ColumnType],
    notes: list[str],
) -> Table:
    """A Parquet string is retyped only if the user asks, or asked for the earlier data."""
    fields, row_labels = dict(table.fields), []
    for name in staged.unnamed:
        cell = identifier(name)
        [(filled, values)] = database.run(f"SELECT count({cell}), count(DISTINCT {cell}) FROM {table.scan}")
        if not filled:
            del fields[name]
        elif name == next(iter(fields)) and values >= max(file.rows for file in table.files):
            row_labels.append(name)  # as pandas and R write their index
    asked = {name.strip().casefold() for name in shape.numeric} | {key for key in known if known[key].retyped}
    numbers = asked | {key for key in known if known[key].kind in NUMBER_KINDS}
    labels = {name.strip().casefold() for name in (*shape.categorical, *staged.labels)}
    labels |= {key for key in known if known[key].kind in ("text", "boolean")}
    in_sql = f"{shape.target} {shape.where}".casefold()
    excluded = {name.casefold() for name in shape.exclude}
    if shape.exclude == ALL_OTHERS:
        excluded = {name.casefold() for name in fields} - set(known)
    wishes = Wishes(
        labels=labels - numbers,
        numbers=numbers,
        dates={key for key in known if known[key].kind in TIME_KINDS},
        styles={key: type.style for key, type in known.items() if type.style},
        unused={key for key in excluded if key not in in_sql},
        target=(shape.target or "").strip().casefold(),
    )
    strings = [name for name, field in fields.items() if field.type == "VARCHAR" and field.sql is not None]
    names = [name for name in strings if staged.is_text or name.casefold() in asked]
    typer = TextTyper(database, table.select(names), reading, wishes, notes)
    for name, parsed in typer.type_columns(names, staged.delimiter).items():
        fields[name] = Field(parsed.type, parsed.sql, parsed.style, retyped=not staged.is_text)
    return replace(table, fields=fields, row_labels=tuple(row_labels))


def conform(database: Database, table: Table, known: Mapping[str, ColumnType]) -> Table:
    """Where another program has written the same values in its own way, read them as they were before."""
    fields = dict(table.fields)
    for name, field in table.fields.items():
        wanted, cell = known.get(name.casefold()), table.cell(name)
        if wanted is None or field.sql is None:
            continue
        if wanted.truths and field.kind in ("text", "boolean"):
            cases = " ".join(f"WHEN {quoted(label.lower())} THEN {quoted(label)}" for label in wanted.truths)
            fields[name] = Field("VARCHAR", f"CASE lower({cell}::VARCHAR) {cases} ELSE {cell}::VARCHAR END")
        elif lossless := _LOSSLESS_CASTS.get((field.kind, wanted.kind)):
            type, test = lossless
            if _holds_for_all(database, table, cell, test.format(cell)):
                fields[name] = replace(field, type=type, sql=f"({cell})::{type}")
    return replace(table, fields=fields)


def _holds_for_all(database: Database, table: Table, cell: str, test: str) -> bool:
    return not database.run(
        f"SELECT 1 FROM {table.scan} WHERE {cell} IS NOT NULL AND ({test}) IS NOT TRUE LIMIT 1"
    )
