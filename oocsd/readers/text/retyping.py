"""Reading the columns of new data as those of earlier data were read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from oocsd.columns.types import NUMBER_KINDS, TRIMMED, ColumnType, Kind, unless_among
from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.table import Field, Table
from oocsd.readers.text.columns import Expectations
from oocsd.readers.text.numbers import unclear_percent
from oocsd.readers.union.files import too_long_for_floats
from oocsd.sql import quoted
from oocsd.text import folded

# From one kind to another: the type to cast to, and what each cell must pass.
# pandas, for one, writes whole numbers as 1.0 once a cell is blank.
_LOSSLESS_CASTS: dict[tuple[Kind | None, Kind], tuple[str, str]] = {
    ("integer", "float"): ("DOUBLE", f"NOT ({too_long_for_floats('{0}')})"),
    ("float", "integer"): ("BIGINT", "try_cast({0} AS BIGINT) = {0}"),
    ("text", "boolean"): ("BOOLEAN", "lower({0}) IN ('true', 'false')"),
}


def with_missing_words(table: Table, words: Sequence[str], expected: Expectations, cells: str) -> Table:
    """Blank the cells that `--missing` names, now or for the earlier data. `cells` is as in `Reader`."""
    fields = dict(table.fields)
    for name, field in table.fields.items():
        earlier = expected.known.get(folded(name))
        missing = tuple(dict.fromkeys((*(earlier.missing if earlier else ()), *words)))
        if not missing or field.sql is None:
            continue
        if field.type == "VARCHAR":
            field = replace(field, sql=unless_among(field.sql, missing))
        elif cells == "text" and field.kind in NUMBER_KINDS:  # a sheet has -999 as a number
            codes = ", ".join(f"try_cast({quoted(word)} AS DOUBLE)" for word in missing)
            field = field.through(f"if({{}} IN ({codes}), NULL, {{}})", field.type)
        else:
            continue
        fields[name] = replace(field, spelling=replace(field.spelling, missing=missing))
    return replace(table, fields=fields)


def with_label_rules(table: Table, expected: Expectations) -> Table:
    """Labels keep their order if they have one. Other labels and words are caseless, unless they are --categorical."""
    fields = dict(table.fields)
    for name, field in table.fields.items():
        if field.kind == "text" or field.text_sql:
            asked = ColumnType(
                kind="text", is_caseless=folded(name) not in expected.labels and not field.spelling.order
            )
            earlier = expected.known.get(folded(name), asked)
            order = field.spelling.order or earlier.order
            is_caseless = earlier.is_caseless or earlier.kind != "text"
            spelling = replace(
                field.spelling, order=order, is_caseless=is_caseless, is_folded=earlier.is_folded
            )
            fields[name] = replace(field, spelling=spelling)
    return replace(table, fields=fields)


def conform(
    database: Database, table: Table, reading: Reading, known: Mapping[str, ColumnType], cells: str
) -> Table:
    """Where another program has written the same values in its own way, read them as they were before."""
    fields = dict(table.fields)
    for name, field in table.fields.items():
        if (wanted := known.get(folded(name))) and field.sql is not None:
            fields[name] = _conformed(database, table, name, reading, wanted)
            if cells == "text" and wanted.kind == "text" and fields[name].kind not in ("text", None):
                fields[name] = field.through("{}::VARCHAR", "VARCHAR")  # this sheet has none of the words
    return replace(table, fields=fields)


def _conformed(database: Database, table: Table, name: str, reading: Reading, wanted: ColumnType) -> Field:
    field, cell = table.fields[name], table.cell(name)
    if wanted.kind == "integer" and field.spelling.conversion and not wanted.conversion:
        return Field(
            "BIGINT", table.stored_cell(name)
        )  # format 1 took Arrow's durations and periods as stored
    if wanted.parser == TRIMMED and field.type == "VARCHAR":  # as when pandas has read the same padded file
        field = field.through(TRIMMED, "VARCHAR")
    if wanted.truths and field.kind in ("text", "boolean"):
        cases = " ".join(f"WHEN {quoted(label.lower())} THEN {quoted(label)}" for label in wanted.truths)
        return field.through(f"CASE lower({{}}::VARCHAR) {cases} ELSE {{}}::VARCHAR END", "VARCHAR")
    if wanted.unit == "%" and field.spelling.unit != "%" and field.kind in NUMBER_KINDS:
        if reading.percent is None and not _holds_for_all(database, table, cell, f"{cell} = 0"):
            raise unclear_percent(name)
        if reading.percent == "fraction":  # 0.07 * 100 would be a little over 7
            return field.through("(printf('%.15g', {} * 100::DOUBLE))::DOUBLE", "DOUBLE")
    if lossless := _LOSSLESS_CASTS.get((field.kind, wanted.kind)):
        type, test = lossless
        if _holds_for_all(database, table, cell, test.format(f"({cell})")):
            return field.through(f"{{}}::{type}", type)
    return field


def _holds_for_all(database: Database, table: Table, cell: str, test: str) -> bool:
    return not database.run(
        f"SELECT 1 FROM {table.scan} WHERE {cell} IS NOT NULL AND ({test}) IS NOT TRUE LIMIT 1"
    )
