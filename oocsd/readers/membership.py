"""Writing a table out with a true-or-false column for each saved rule."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from oocsd.columns.conditions import Condition
from oocsd.columns.types import CONVERSIONS, Kind, can_share_column
from oocsd.errors import DataError, find_name
from oocsd.readers.database import BATCH_ROWS, Database
from oocsd.readers.syntax.comparisons import has_other_spellings
from oocsd.readers.syntax.expressions import Expression, on_scan, resolve_filter
from oocsd.readers.table import Table
from oocsd.sql import conjunction, identifier
from oocsd.text import FORMULA_START, SIGNED_NUMBER, composed, folded, inert

Rule = Sequence[Sequence[Condition]]  # a union of conjunctions


def column_for(database: Database, table: Table, saved_name: str, kind: Kind | None) -> str | None:
    """The table's name for a column of saved rules. None if it is blank, and so has no type to go by."""
    name = find_name(saved_name, table.fields, hint=" (the saved rules need it)")
    field = table.fields[name]
    if kind is None or can_share_column(
        kind, table.column_type(name).kind if field.spelling.split else field.kind
    ):
        return name
    if database.run(f"SELECT count({table.cell(name)}) FROM {table.scan}")[0][0]:
        raise DataError(f"column {name!r} was {kind} when the rules were found, but is {field.type} here")
    return None


def with_spellings_for(database: Database, table: Table, rules: Sequence[Rule]) -> Table:
    """With the columns marked in which this data has other spellings of the rules' labels."""
    labels = defaultdict[str, set[str]](set)
    for condition in (
        one for rule in rules for box in rule for one in box if one.kind == "text" and not one.is_on_tag
    ):
        labels[folded(condition.column)].update(map(str, condition.values))
    names = (
        name for name in table.fields if has_other_spellings(database, table, name, labels[folded(name)])
    )
    return table.with_fields({name: table.fields[name].respelled(is_folded=True) for name in names})


def _box_tests(database: Database, table: Table, rules: Sequence[Rule]) -> list[list[str]]:
    column = cache(partial(column_for, database, table))

    def test(condition: Condition) -> str:
        if condition.op == "sql":
            return on_scan(database, table, resolve_filter(database, table, condition.value, "--rule"))
        if not (name := column(condition.column, None if condition.is_on_words else condition.kind)):
            return condition.sql_on("NULL", "NULL")
        cell, field = f"({table.cell(name)})", table.fields[name]
        if field.spelling.split:
            return condition.sql_on(cell, split=field.spelling.split)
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
    table = with_spellings_for(database, table, rules)
    rows, tests = _beside_filter(table, where, map(_any, _box_tests(database, table, rules)))
    flags = (
        f"coalesce({conjunction([test, where.sql if where else ''])}, false)::UTINYINT" for test in tests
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
    is_text, start = path.suffix in (".csv", ".tsv"), _unused_prefix(table, "subgroup_")
    own = [name for name, field in table.fields.items() if not field.spelling.origin]
    as_stored = {name for name in own if is_text and not table.fields[name].spelling.conversion}
    cells = [table.stored_cell(name) if name in as_stored else table.whole_cell(name) for name in own]
    tests, passes = _box_tests(database, table, rules), where.sql if where else "true"
    rows, names = _beside_filter(table, where, [*cells, *map(_any, tests), *map(_first, tests)])
    columns = [
        f"{_inert_sql(f'{cell}::VARCHAR')} AS {identifier(inert(name))}"
        if is_text
        else f"{cell} AS {identifier(name)}"
        for name, cell in zip(own, names)
    ]
    members, boxes = names[len(own) : len(own) + len(rules)], names[len(own) + len(rules) :] * names_boxes
    columns += (f"coalesce({one} AND {passes}, false) AS {start}{n}" for n, one in enumerate(members, 1))
    columns += (f"CASE WHEN {passes} THEN {one} END AS {start}{n}_box" for n, one in enumerate(boxes, 1))
    with database.for_copying(table.page_bytes(table.fields), "to write all columns of these files"):
        database.copy(f"SELECT {', '.join(columns)} FROM {rows}", path)


def _beside_filter(table: Table, where: Expression | None, cells: Iterable[str]) -> tuple[str, list[str]]:
    """A subquery on which `where` can be tested, and what it calls each of these cells."""
    prefix = _unused_prefix(table, "cell ")
    named = {identifier(f"{prefix}{place}"): cell for place, cell in enumerate(cells)}
    columns = [f"{cell} AS {name}" for name, cell in named.items()]
    columns += [table.named_cells(where.columns)] if where and where.columns else []
    return f"(SELECT {', '.join(columns)} FROM {table.scan})", list(named)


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
