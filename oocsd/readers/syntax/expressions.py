"""The user's own SQL in `--target` and `--where`: checked, typed, and made to mean the same everywhere."""

import re
from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import dataclass, replace

from oocsd.columns.types import CLOCK_KINDS, Kind, presence_sql
from oocsd.errors import UsageError, find_name
from oocsd.readers.database import Database, explained
from oocsd.readers.syntax.comparisons import follow_orders, take_all_spellings, tell_words_apart
from oocsd.readers.syntax.descriptions import RuleReader
from oocsd.readers.syntax.pure_functions import LEAST_ARGUMENTS, PURE_FUNCTIONS
from oocsd.readers.syntax.tag_calls import split_text
from oocsd.readers.syntax.time_calls import name_time_parts
from oocsd.readers.syntax.trees import Node, Syntax, operands, references, walk
from oocsd.readers.syntax.zones import pin_to_utc
from oocsd.readers.table import Table, kind_of
from oocsd.sql import identifier, without_nan
from oocsd.text import folded

_FILTERS = ("--where", "--before", "--after", "--rule")
_HEADER_HINT = " (for a CSV without a header, use --no-header)"
_QUOTING_HINT = " (in {}, put text in 'single quotes', and a name with spaces or signs in \"double quotes\")"
_ROW_SYNTAX = {
    *("COLUMN_REF", "CONSTANT", "FUNCTION", "OPERATOR", "COMPARISON", "CONJUNCTION"),
    *("BETWEEN", "CASE", "CAST", "TYPE", "COLLATE"),
}


@dataclass(frozen=True)
class Expression:
    name: str  # a column's name, or SQL as typed
    sql: str  # on `Table.select`
    source_sql: str  # the same values, from the user's own files
    type: str
    columns: tuple[str, ...]
    is_quotient: bool = False  # of one column by another

    @property
    def kind(self) -> Kind:
        return kind_of(self.type) or "text"

    @property
    def is_column(self) -> bool:
        return self.columns == (self.name,)

    @property
    def amount_sql(self) -> str:
        """As a DOUBLE that is NaN if it is missing. Times and durations count in seconds."""
        amount = f"epoch_us({self.sql}) / 1e6" if self.kind in CLOCK_KINDS else f"{self.sql}::DOUBLE"
        return f"coalesce({amount}, 'nan'::DOUBLE)"

    def through(self, rewrite: Callable[[str], str], type: str) -> "Expression":
        return replace(self, sql=rewrite(self.sql), source_sql=rewrite(self.source_sql), type=type)

    def presence(self) -> "Expression":
        """The test that it has a value."""
        return self.through(lambda sql: presence_sql(sql, self.kind), "BOOLEAN")


def resolve_filter(database: Database, table: Table, where: str, flag: str = "--where") -> Expression:
    test = resolve(database, table, where, flag)
    if test.is_column and test.kind == "text":  # a column of true and false, as text files have them
        return test.through(lambda sql: f"{sql}::BOOLEAN", "BOOLEAN")
    if test.type != "BOOLEAN":
        example = "" if test.columns else "; test a column, as in \"day < '2024-04-01'\""
        raise UsageError(f"{flag} must be true or false for each row, but {where!r} is {test.type}{example}")
    return test


def resolve(database: Database, table: Table, text: str, flag: str) -> Expression:
    """A column of that name if there is one, or else an SQL expression."""
    header_hint = _HEADER_HINT if _looks_headerless(table) else ""
    if any(folded(name) == folded(text) for name in table.fields):
        return _column(table, find_name(text, table.fields))
    syntax = Syntax(database)
    root, is_filter = syntax.parse(in_sql(database, table, text, flag)), flag in _FILTERS
    if not is_filter and (root is None or not references(root)):
        return _column(table, find_name(text, table.fields, hint=header_hint))
    if root is None:
        raise UsageError(f"{flag} {text!r} is not one SQL expression")
    _check_pure(root, flag)  # before DuckDB binds it, which already runs some functions
    for node in references(root):
        hint = header_hint if node is root and not is_filter else _QUOTING_HINT.format(flag)
        name_column(node, table.fields, hint)
    name_time_parts(syntax, root, table)
    columns = tuple(dict.fromkeys(node["column_names"][0] for node in references(root)))
    rows = table.select(columns)
    origins = {one: name for name in columns for one in (name, table.text_name(name))}
    with explained(f"cannot use {flag} {text!r}", as_error=UsageError):
        follow_orders(database, syntax, root, table)
        tell_words_apart(database, syntax, root, table, flag)
        take_all_spellings(database, syntax, root, table, origins)
        split_text(syntax, root, table)
        [type] = database.types(f"SELECT {syntax.sql(root)} FROM {rows}").values()
        if _may_involve_zones(table, columns, root):
            pin_to_utc(database, syntax, root, rows)
    in_source = deepcopy(root)
    for node in references(in_source):
        name = origins[used := node["column_names"][0]]
        cell = _source_cell(table, name) if used == name else table.column_type(name).text_in_source(name)
        if cell != identifier(used):
            syntax.rewrite(node, cell)
    return Expression(text, syntax.sql(root), syntax.sql(in_source), type, columns, _is_quotient(root))


def in_sql(database: Database, table: Table, text: str, flag: str) -> str:
    """A filter may also be written as a finding is."""
    return RuleReader(database, table, text, flag).sql if flag in _FILTERS else text


def on_scan(database: Database, table: Table, expression: Expression) -> str:
    """Its SQL for `Table.scan`."""
    cells = {table.text_name(name): table.whole_cell(name) for name in expression.columns}
    cells |= {name: table.cell(name) for name in expression.columns}
    root = (syntax := Syntax(database)).parse(expression.sql)
    assert root
    for node in references(root):
        syntax.rewrite(node, cells[node["column_names"][0]])
    return syntax.sql(root)


def _column(table: Table, name: str) -> Expression:
    """One that has words is text."""
    type, field = table.column_type(name), table.fields[name]
    if field.text_sql:
        return Expression(
            name, identifier(table.text_name(name)), type.text_in_source(name), "VARCHAR", (name,)
        )
    return Expression(name, identifier(name), type.in_source(name), field.type, (name,))


def _source_cell(table: Table, name: str) -> str:
    cell = table.column_type(name).in_source(name)
    return without_nan(cell) if table.fields[name].kind == "float" else cell  # in DuckDB, NaN > 5 is true


def name_column(reference: Node, known: Collection[str], hint: str = "") -> None:
    """Spell it as the table does. `user.plan` becomes one name, if that member is a column."""
    parts = reference["column_names"]
    for length in range(len(parts), 1, -1):
        if folded(name := ".".join(parts[:length])) in map(folded, known):
            parts[:length] = [name]
            break
    parts[0] = find_name(parts[0], known, hint=hint)


def _is_quotient(root: Node) -> bool:
    divisions = (node for node in walk(root) if node.get("function_name") == "/")
    return any(all(map(references, operands(node))) for node in divisions)


def is_row_expression(syntax: Syntax, text: str) -> bool:
    """Whether it looks at nothing but a row, and opens nothing that would swallow the SQL after it."""
    root = syntax.parse(text) and syntax.parse(f"({text})")
    if not root:
        return False
    try:
        _check_pure(root, "")
    except UsageError:
        return False
    return True


def _check_pure(root: Node, flag: str) -> None:
    """The table is read more than once, and `append` and `apply` run saved expressions again."""
    for node in walk(root):
        if node["class"] not in _ROW_SYNTAX:
            raise UsageError(f"{flag} may use only the row's own columns, not a subquery, a window or *")
        if node["class"] == "FUNCTION":
            name = node["function_name"].lower()
            is_built_in = node.get("schema", "") in ("", "main") and not node.get("catalog")
            has_arguments = len(list(operands(node))) >= LEAST_ARGUMENTS.get(name, 0)
            if name not in PURE_FUNCTIONS or not is_built_in or not has_arguments:
                raise UsageError(
                    f"{flag} may call only functions that are known to depend on the row alone, "
                    f"and {name}() is not one as it stands here"
                )


def _may_involve_zones(table: Table, columns: tuple[str, ...], root: Node) -> bool:
    types = [table.fields[name].type for name in columns]
    return bool(re.search("tz|time ?zone|to_timestamp|strptime", f"{types} {root}", re.IGNORECASE))


def _looks_headerless(table: Table) -> bool:
    return any(name[0].isdigit() or " (column " in name for name in table.fields if name)
