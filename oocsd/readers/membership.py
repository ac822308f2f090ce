"""Saved rules as true-or-false columns of a new table."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from oocsd.conditions import Condition, Kind, can_share_column, conjunction, identifier
from oocsd.errors import DataError, find_name
from oocsd.readers.database import Database
from oocsd.readers.table import Field, Table
from oocsd.readers.view import Expression
from oocsd.text import FORMULA_START, SIGNED_NUMBER, inert

Rule = Sequence[Sequence[Condition]]  # a union of conjunctions


def with_memberships(database: Database, table: Table, rules: Sequence[Rule]) -> tuple[Table, list[str]]:
    """The table with a column for each rule, and those columns' names."""

    @cache
    def cell(column: str, kind: Kind) -> str:
        name = find_name(column, table.fields, hint=" (the saved rules need it)")
        if can_share_column(kind, table.fields[name].kind):
            return f"({table.cell(name)})"
        if database.run(f"SELECT count({table.cell(name)}) FROM {table.scan}")[0][0]:
            raise DataError(
                f"column {name!r} was {kind} when the rules were found, but is {table.fields[name].type} here"
            )
        return "NULL"  # a blank column has no type to go by

    def test(condition: Condition) -> str:
        return condition.sql_on(cell(condition.column, condition.kind))

    prefix = "subgroup_"
    while any(name.casefold().startswith(prefix) for name in table.fields):
        prefix = "_" + prefix
    columns = {}
    for number, rule in enumerate(rules, 1):
        union = " OR ".join(f"({conjunction(map(test, box))})" for box in rule) or "false"
        columns[f"{prefix}{number}"] = Field("BOOLEAN", f"coalesce({union}, false)")
    return replace(table, fields={**table.fields, **columns}), list(columns)


def write_rows(
    database: Database, table: Table, memberships: list[str], where: Expression | None, path: Path
) -> None:
    """Every row of the source, in order. A row that fails `where` belongs to no subgroup."""
    is_sheet = path.suffix in (".csv", ".tsv")
    inner = [f"{table.cell(name)} AS {identifier(name)}" for name in (where.columns if where else ())]
    outer = []
    for place, (name, field) in enumerate(table.fields.items()):
        alias = identifier(f"oocsd cell {place}")
        if name in memberships:
            inner.append(f"{field.sql} AS {alias}")
            cell = f"coalesce({alias} AND {where.sql}, false)" if where else alias
        else:
            inner.append(
                f"{table.stored_cell(name) if is_sheet or field.sql is None else field.sql} AS {alias}"
            )
            cell = _inert_sql(f"{alias}::VARCHAR") if is_sheet else alias
        outer.append(f"{cell} AS {identifier(inert(name) if is_sheet else name)}")
    query = f"SELECT {', '.join(outer)} FROM (SELECT {', '.join(inner)} FROM {table.scan})"
    database.copy(query, path)


def _inert_sql(text: str) -> str:
    is_formula = (
        f"regexp_matches({text}, '{FORMULA_START}') AND NOT regexp_full_match({text}, '{SIGNED_NUMBER}')"
    )
    return f"CASE WHEN {is_formula} THEN '''' || {text} ELSE {text} END"
