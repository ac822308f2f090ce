"""Checking the SQL that a store holds. It goes into each finding's SQL, which users run, and may come from anyone."""

import re

from oocsd.columns.types import TRIMMED, presence_sql
from oocsd.errors import StoreError
from oocsd.runtime import Runtime
from oocsd.tree.schema import Schema

_PLAIN_PARSER = re.compile(rf"{re.escape(TRIMMED)}|try_cast\(trim\(\{{\}}::VARCHAR\) AS [A-Z_]+\)")


def sql_to_check(schema: Schema) -> set[str]:
    """All but the usual pieces, so that most stores are still mined without loading DuckDB."""
    target, types = schema.target, schema.types
    cells = {
        type.in_source(name)
        for name, type in types.items()
        if type.parser and not _PLAIN_PARSER.fullmatch(type.parser)
    }
    usual = {"", "true IS NOT NULL"}
    if target.name in types:
        usual.add(presence_sql(types[target.name].in_source(target.name), target.kind))
    return cells | ({schema.scope, schema.where_sql, schema.presence_sql} - usual)


def check_sql(schema: Schema, runtime: Runtime) -> None:
    if not (pieces := sql_to_check(schema)):
        return
    from oocsd.readers.database import Engine
    from oocsd.readers.syntax.expressions import is_row_expression
    from oocsd.readers.syntax.trees import Syntax

    with Engine.within(runtime).connect() as database:
        syntax = Syntax(database)
        if not all(is_row_expression(syntax, piece) for piece in pieces):
            raise StoreError("the store holds SQL that oocsd did not write; build it again from its sources")
