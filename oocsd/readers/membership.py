"""Writing a table out with a true-or-false column for each saved rule."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from oocsd.columns.conditions import Condition
from oocsd.columns.types import CONVERSIONS, Kind, can_share_column
from oocsd.errors import DataError, find_name
from oocsd.readers.database import BATCH_ROWS, Database
from oocsd.readers.syntax.comparisons import has_other_spellings
from oocsd.readers.syntax.expressions import Expression
from oocsd.readers.table import Field, Table
from oocsd.sql import conjunction, identifier
from oocsd.text import FORMULA_START, SIGNED_NUMBER, composed, folded, inert

Rule = Sequence[Sequence[Condition]]  # a union of conjunctions


def column_for(database: Database, table: Table, saved_name: str, kind: Kind | None) -> str | None:
    """The table's name for a column of saved rules. None if it is blank, and so has no type to go by."""
    name = find_name(saved_name, table.fields, hint=" (the saved rules need it)")
    if kind is None or can_share_column(kind, table.fields[name].kind):
        return name
    if database.run(f"SELECT count({table.cell(name)}) FROM {table.scan}")[0][0]:
        raise DataError(
            f"column {name!r} was {kind} when the rules were found, but is {table.fields[name].type} here"
        )
    return None


def with_spellings_for(database: Database, table: Table, rules: Sequence[Rule]) -> Table:
    """With the columns marked in which this data has other spellings of the rules' labels."""
    labels, fields = defaultdict[str, set[str]](set), dict(table.fields)
    for condition in (one for rule in rules for box in rule for one in box if one.kind == "text"):
        labels[folded(condition.column)].update(map(str, condition.values))
    for name, field in table.fields.items():
        if has_other_spellings(database, table, name, labels[folded(name)]):
            fields[name] = replace(field, spelling=replace(field.spelling, is_folded=True))
    return replace(table, fields=fields)


def _box_tests(database: Database, table: Table, rules: Sequence[Rule]) -> list[list[str]]:
    column = cache(partial(column_for, database, table))

    def test(condition: Condition) -> str:
        if not (name := column(condition.column, None if condition.is_on_words else condition.kind)):
            return condition.sql_on("NULL", "NULL")
        cell, field = f"({table.cell(name)})", table.fields[name]
        text = field.text_sql or (f"{cell}::VARCHAR" if condition.is_mixed else None)
        if condition.kind == "text" and not text and not str(condition.values).isascii():
            condition = _with_composed_labels(condition)
            cell = CONVERSIONS["composed"].format(f"{cell}::VARCHAR")
        return condition.sql_on(cell, text, field.spelling.is_folded)

    return [[f"({conjunction(map(test, box))})" for box in rule] for rule in rules]


def _any(tests: list[str]) -> str:
    return " OR ".join(tests) or "false"


def _first(tests: list[str]) -> str:
    """The number of the first that holds."""
    cases = " ".join(f"WHEN {test} THEN {number}" for number, test in enumerate(tests, 1))
    return f"CASE {cases} END" if tests else "NULL::INTEGER"


def row_masks(
    database: Database, table: Table, rules: Sequence[Rule], where: Expression | None
) -> np.ndarray:
    """`[row, rule]`: whether each row of the source belongs."""
    if not rules:
        return np.empty((table.rows, 0), bool)
    prefix, table = _unused_prefix(table, "member"), with_spellings_for(database, table, rules)
    tests = {
        identifier(f"{prefix}{n}"): _any(own) for n, own in enumerate(_box_tests(database, table, rules))
    }
    cells = [table.named_cells(where.columns)] if where and where.columns else []
    rows = f"(SELECT {', '.join([*cells, *(f'{test} AS {name}' for name, test in tests.items())])} FROM {table.scan})"
    flags = (
        f"coalesce({conjunction([name, where.sql if where else ''])}, false)::UTINYINT" for name in tests
    )
    batches = database.stream(f"SELECT {', '.join(flags)} FROM {rows}", BATCH_ROWS)
    return np.vstack([np.empty((0, len(rules)), bool), *(np.column_stack(batch) != 0 for batch in batches)])


def write_rows(
    database: Database,
    table: Table,
    rules: Sequence[Rule],
    where: Expression | None,
    path: Path,
    names_boxes: bool,
) -> None:
    """Every row of the source, in order. A row that fails `where` belongs to no subgroup."""
    start, tests = _unused_prefix(table, "subgroup_"), _box_tests(database, table, rules)
    memberships = {
        f"{start}{n}": Field("BOOLEAN", f"coalesce({_any(own)}, false)") for n, own in enumerate(tests, 1)
    }
    if names_boxes:
        memberships |= {f"{start}{n}_box": Field("INTEGER", _first(own)) for n, own in enumerate(tests, 1)}
    table = replace(table, fields={**table.fields, **memberships})
    is_sheet, prefix = path.suffix in (".csv", ".tsv"), _unused_prefix(table, "cell ")
    inner = [table.named_cells(where.columns)] if where and where.columns else []
    outer = []
    for place, (name, field) in enumerate(table.fields.items()):
        if field.spelling.origin:
            continue
        alias = identifier(f"{prefix}{place}")
        if name in memberships:
            inner.append(f"{field.sql} AS {alias}")
            otherwise = "false" if field.type == "BOOLEAN" else "NULL"
            cell = f"CASE WHEN {where.sql} THEN {alias} ELSE {otherwise} END" if where else alias
        else:
            is_as_stored = is_sheet and not field.spelling.conversion
            inner.append(f"{table.stored_cell(name) if is_as_stored else table.whole_cell(name)} AS {alias}")
            cell = _inert_sql(f"{alias}::VARCHAR") if is_sheet else alias
        outer.append(f"{cell} AS {identifier(inert(name) if is_sheet else name)}")
    with database.for_copying(table.page_bytes(table.fields), "to write all columns of these files"):
        database.copy(f"SELECT {', '.join(outer)} FROM (SELECT {', '.join(inner)} FROM {table.scan})", path)


def _with_composed_labels(condition: Condition) -> Condition:
    labels = tuple(composed(str(one)) for one in condition.values)
    if condition.members:
        return replace(condition, members=labels)
    return replace(condition, value=labels if isinstance(condition.value, tuple) else labels[0])


def _unused_prefix(table: Table, prefix: str) -> str:
    while any(name.casefold().startswith(prefix) for name in table.fields):
        prefix = "_" + prefix
    return prefix


def _inert_sql(text: str) -> str:
    is_formula = (
        f"regexp_matches({text}, '{FORMULA_START}') AND NOT regexp_full_match({text}, '{SIGNED_NUMBER}')"
    )
    return f"CASE WHEN {is_formula} THEN '''' || {text} ELSE {text} END"
