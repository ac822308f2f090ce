"""The steps around the typing of text: blanks go before it, and after it new data is made to match the earlier."""

from dataclasses import replace
from itertools import compress, product

from oocsd.columns.types import NUMBER_KINDS, TRIMMED, ColumnType, Kind, unless_among
from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.roles import Role
from oocsd.readers.table import Field, Table, Typing
from oocsd.readers.text.cells import CELL, Cells
from oocsd.readers.text.numbers import unclear_percent
from oocsd.sql import quoted

_COLUMNS_AT_ONCE = 100  # a scan holds a page of each
_FIRST_ROWS = 10_000  # padding mostly shows in these, which spares a look at all the others

# From one kind to another: the type to cast to, and what each cell must pass.
# pandas, for one, writes whole numbers as 1.0 once a cell is blank.
_LOSSLESS_CASTS: dict[tuple[Kind | None, Kind], tuple[str, str]] = {
    ("integer", "float"): ("DOUBLE", f"({CELL}) BETWEEN {-(2**53)} AND {2**53}"),
    ("float", "integer"): ("BIGINT", f"try_cast({CELL} AS BIGINT) = ({CELL})"),
    ("text", "boolean"): ("BOOLEAN", f"lower({CELL}) IN ('true', 'false')"),
}


def without_padding(database: Database, table: Table) -> Table:
    """Text is trimmed, and is missing if blank. That takes time, so it is done only in the columns that need it."""
    texts, trimmed = [name for name, field in table.fields.items() if field.type == "VARCHAR"], {}
    for start, rows in product(
        range(0, len(texts), _COLUMNS_AT_ONCE), sorted({min(_FIRST_ROWS, table.rows), table.rows})
    ):
        if names := [name for name in texts[start : start + _COLUMNS_AT_ONCE] if name not in trimmed]:
            tests = (
                f"bool_or({one} IS DISTINCT FROM {TRIMMED.format(one)})" for one in map(table.cell, names)
            )
            scan = f"{table.scan} WHERE file_row_number < {rows}" if rows < table.rows else table.scan
            for name in compress(names, database.run(f"SELECT {', '.join(tests)} FROM {scan}")[0]):
                field = table.fields[name].through(TRIMMED, "VARCHAR").respelled(parser=TRIMMED)
                trimmed[name] = replace(field, is_padded=True)
    return table.with_fields(trimmed)


def with_missing_words(field: Field, role: Role, reading: Reading, typing: Typing) -> Field:
    """Blank the cells that `--missing` names, now or for the earlier data."""
    missing = tuple(dict.fromkeys((*(role.earlier.missing if role.earlier else ()), *reading.missing)))
    if not missing or field.sql is None:
        return field
    if field.type == "VARCHAR":
        return replace(field, sql=unless_among(field.sql, missing)).respelled(missing=missing)
    if typing == "text" and field.kind in NUMBER_KINDS:  # a sheet has -999 as a number
        codes = ", ".join(f"try_cast({quoted(word)} AS DOUBLE)" for word in missing)
        return field.through(f"if({CELL} IN ({codes}), NULL, {CELL})", field.type).respelled(missing=missing)
    return field


def with_label_rules(field: Field, role: Role) -> Field:
    """Labels keep their order if they have one. Other labels and words are caseless, unless they are --categorical."""
    if field.kind != "text" and not field.text_sql:
        return field
    if not (earlier := role.earlier):
        return field.respelled(is_caseless=not role.is_categorical and not field.spelling.order)
    is_caseless, order = earlier.is_caseless or earlier.kind != "text", field.spelling.order or earlier.order
    return field.respelled(order=order, is_caseless=is_caseless, is_folded=earlier.is_folded)


def conformed(cells: Cells, wanted: ColumnType | None, reading: Reading, typing: Typing) -> Field:
    """Where another program has written the same values in its own way, read them as they were before."""
    field = cells.table.fields[cells.name]
    if wanted is None or field.sql is None:
        return field
    if wanted.kind == "integer" and field.spelling.conversion and not wanted.conversion:
        return Field(
            "BIGINT", cells.table.stored_cell(cells.name)
        )  # to DuckDB, Arrow's durations are integers
    if wanted.parser == TRIMMED and field.type == "VARCHAR":  # as when pandas has read the same padded file
        field = field.through(TRIMMED, "VARCHAR")
    if wanted.truths and field.kind in ("text", "boolean"):
        cases = " ".join(f"WHEN {quoted(label.lower())} THEN {quoted(label)}" for label in wanted.truths)
        return field.through(f"CASE lower({CELL}::VARCHAR) {cases} ELSE {CELL}::VARCHAR END", "VARCHAR")
    if typing == "text" and wanted.kind == "text" and field.kind not in ("text", None):
        return field.through(f"{CELL}::VARCHAR", "VARCHAR")  # this sheet has none of the words
    if wanted.unit == "%" and field.spelling.unit != "%" and field.kind in NUMBER_KINDS:
        if reading.percent is None and cells.count(CELL, f"({CELL}) <> 0"):
            raise unclear_percent(cells.name)
        if reading.percent == "fraction":  # 0.07 * 100 would be a little over 7
            return field.through(f"(printf('%.15g', {CELL} * 100::DOUBLE))::DOUBLE", "DOUBLE")
    if lossless := _LOSSLESS_CASTS.get((field.kind, wanted.kind)):
        type, test = lossless
        if not cells.count(CELL, f"({test}) IS NOT TRUE"):
            return field.through(f"{CELL}::{type}", type)
    return field
