"""The rows that a task is about: those that pass `--where` and have a target."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from oocsd.conditions import Kind, conjunction, identifier, quoted, without_nan
from oocsd.errors import DataError, UsageError, find_name
from oocsd.readers.database import Database, explained
from oocsd.readers.table import Table, kind_of

_HEADER_HINT = " (for a CSV without a header, use --no-header)"


@dataclass(frozen=True)
class Expression:
    name: str  # a column's name, or SQL as typed
    sql: str  # it gives the same values on the source and on `Table.select`
    type: str
    columns: tuple[str, ...]

    @property
    def kind(self) -> Kind:
        return kind_of(self.type) or "text"

    @property
    def is_column(self) -> bool:
        return self.columns == (self.name,)

    @property
    def is_present(self) -> str:
        return f"isfinite(try({self.sql})) IS TRUE" if self.kind == "float" else f"{self.sql} IS NOT NULL"


@dataclass(frozen=True)
class View:
    table: Table
    target: Expression
    where: Expression | None

    def rows(self, names: Iterable[str] = (), with_target: bool = True) -> str:
        """A FROM clause with its filter."""
        used = (*names, *self.target.columns, *(self.where.columns if self.where else ()))
        return f"FROM {self.table.select(used)} WHERE {conjunction([self.scope(with_target)])}"

    def scope(self, with_target: bool) -> str:
        tests = [self.where.sql] if self.where else []
        return " AND ".join(tests + [self.target.is_present] * with_target)


def open_view(database: Database, table: Table, target: str | None, where: str | None) -> View:
    if target is None:
        raise UsageError("name the column to explain with --target")
    expression = resolve(database, table, target, "--target")
    if kind_of(expression.type) is None:
        raise DataError(
            f"the target {expression.name!r} is of type {expression.type[:40]}, which cannot be a target"
        )
    return View(table, expression, None if where is None else resolve_filter(database, table, where))


def resolve_filter(database: Database, table: Table, where: str) -> Expression:
    test = resolve(database, table, where, "--where")
    if test.is_column and test.kind == "text":  # a column of true and false, as text files have them
        return replace(test, sql=f"{test.sql}::BOOLEAN", type="BOOLEAN")
    if test.type != "BOOLEAN":
        raise UsageError(f"--where must be true or false for each row, but {where!r} is {test.type}")
    return test


def resolve(database: Database, table: Table, text: str, flag: str) -> Expression:
    """A column of that name if there is one, or else an SQL expression."""
    is_column = any(name.strip().casefold() == text.strip().casefold() for name in table.fields)
    tree = None if is_column else _parse(database, text)
    if is_column or (flag == "--target" and not any(_references(tree))):
        name = find_name(text, table.fields, hint=_HEADER_HINT * _looks_headerless(table))
        return Expression(name, identifier(name), table.fields[name].type, (name,))
    if tree is None:
        raise UsageError(f"{flag} {text!r} is not one SQL expression")
    [root] = tree["statements"][0]["node"]["select_list"]
    columns = []
    for node in list(_references(root)):
        is_lone_name = node is root and flag == "--target"
        hint = (
            _HEADER_HINT * _looks_headerless(table)
            if is_lone_name
            else f" (in {flag}, put text in 'single quotes', and a name with spaces or signs in \"double quotes\")"
        )
        columns.append(name := find_name(node["column_names"][0], table.fields, hint=hint))
        node["column_names"][0] = name
        if table.fields[name].kind == "float":  # in DuckDB, NaN > 5 is true
            [guarded] = _parse(database, without_nan(identifier(name)))["statements"][0]["node"][
                "select_list"
            ]
            node.clear()
            node.update(guarded)
    [(select,)] = database.run(f"SELECT json_deserialize_sql({quoted(json.dumps(tree))})")
    sql = f"({select.removeprefix('SELECT ')})"
    with explained(f"cannot use {flag} {text!r}", as_error=UsageError):
        # The WHERE clause turns away aggregates and windows, which are not functions of one row.
        [type] = database.types(f"SELECT {sql} FROM {table.select(columns)} WHERE {sql} IS NULL").values()
    _check_repeatable(root, flag)
    return Expression(text, sql, type, tuple(dict.fromkeys(columns)))


def _parse(database: Database, text: str) -> Any:
    """The syntax tree of `SELECT text`, or None unless that is one expression and no more."""
    [(saved, empty)] = database.run(
        f"SELECT json_serialize_sql({quoted('SELECT ' + text)}), json_serialize_sql('SELECT 1')"
    )
    tree, bare = json.loads(saved), json.loads(empty)["statements"][0]["node"]
    if tree["error"] or len(tree["statements"]) != 1:
        return None
    node = tree["statements"][0]["node"]
    is_lone = len(node.get("select_list", ())) == 1 and not node["select_list"][0]["alias"]
    return tree if is_lone and node | {"select_list": []} == bare | {"select_list": []} else None


def _nodes(tree: Any) -> Iterator[dict]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(child)


def _references(tree: Any) -> Iterator[dict]:
    return (node for node in _nodes(tree) if node.get("class") == "COLUMN_REF")


def _check_repeatable(root: dict, flag: str) -> None:
    """The table is read more than once, and saved expressions are run again by `append` and `apply`."""
    if any(node.get("class") in ("SUBQUERY", "STAR") for node in _nodes(root)):
        raise UsageError(f"{flag} may use only the row's own columns, not a subquery or *")
    called = {node["function_name"].lower() for node in _nodes(root) if "function_name" in node}
    if unsteady := called & {
        "random",
        "uuid",
        "uuidv4",
        "uuidv7",
        "gen_random_uuid",
        "nextval",
        "now",
        "today",
        "get_current_timestamp",
    }:
        raise UsageError(
            f"{flag} must give the same value each time it is read, and {unsteady.pop()}() does not"
        )


def _looks_headerless(table: Table) -> bool:
    return any(name[0].isdigit() or " (column " in name for name in table.fields if name)
