"""Calls such as `hour(at)` in the user's SQL, which must mean what they mean in a finding."""

import re

from oocsd.columns.cycles import CYCLES, FUNCTIONS
from oocsd.errors import UsageError
from oocsd.readers.syntax.trees import Node, Syntax, column_in, operands, text_of, walk
from oocsd.readers.table import Table
from oocsd.sql import identifier, quoted

_CYCLE_OF = {function: cycle for cycle, function in FUNCTIONS.items()}
_SAME_IN_ALL_ZONES = re.compile(
    r"timezone|coalesce|least|greatest|isfinite|epoch(_ms|_us)?|\+|-", re.IGNORECASE
)


def name_time_parts(syntax: Syntax, root: Node, table: Table) -> None:
    """Put a part's column in place of its call. Columns must be spelled as in the table."""
    for node in list(walk(root)):
        texts = set(map(text_of, operands(node)))
        for call in (*operands(node), *([root] if node is root else [])):
            function, arguments = call.get("function_name", "").lower(), list(operands(call))
            # DuckDB's own `weekday` and `month` give numbers.
            cycle = function if texts & set(CYCLES.get(function, ())) else _CYCLE_OF.get(function)
            if cycle and len(arguments) == 1 and (column := column_in(arguments[0])):
                part = table.fields.get(name := f"{cycle}({column})")
                if part and part.spelling.time_part:
                    syntax.rewrite(call, identifier(name))
    if table.zone:
        _refuse_utc(syntax, root, table, table.zone)


def _refuse_utc(syntax: Syntax, root: Node, table: Table, zone: str) -> None:
    for node in walk(root):
        if node["class"] not in ("FUNCTION", "CAST") or _SAME_IN_ALL_ZONES.fullmatch(
            node.get("function_name", "")
        ):
            continue
        for name in filter(None, map(column_in, operands(node))):
            if (kind := table.fields[name].kind) in ("timestamp", "timestamptz"):
                cell = identifier(name) if kind == "timestamptz" else f"timezone('UTC', {identifier(name)})"
                raise UsageError(
                    f"{syntax.sql(node)} would be in UTC, and not in {zone}; in place of {identifier(name)}, "
                    f"write timezone({quoted(zone)}, {cell})"
                )
