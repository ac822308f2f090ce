"""Rewriting an expression so that it means in every time zone what it means in UTC."""

import re

from oocsd.readers.database import Database
from oocsd.readers.syntax.trees import Node, Syntax, operands, text_of, walk
from oocsd.readers.table import kind_of
from oocsd.sql import quoted

_ENDS_IN_OFFSET = r"\d{4}-\d+-\d+[ T][\d:.]+ ?(Z|[+-][\d:]+|[A-Za-z][\w/+-]+)"


def pin_to_utc(database: Database, syntax: Syntax, root: Node, rows: str) -> None:
    """`rows` is a subquery with the expression's columns.

    Each moment is turned into its time in UTC before it is used, and each result that was a moment is turned back.
    """
    nodes = list(_values(root))
    types = database.types(
        f"SELECT {', '.join(f'{syntax.sql(node)} AS n{n}' for n, node in enumerate(nodes))} FROM {rows}"
    )
    moments = {id(node) for node, type in zip(nodes, types.values()) if kind_of(type) == "timestamptz"}

    def in_utc(text: str) -> str:
        return database.run(f"SELECT {quoted(text)}::TIMESTAMPTZ::TIMESTAMP::VARCHAR")[0][0]

    for node in reversed(nodes):
        parts = [part for part in operands(node) if part["class"] != "TYPE"]
        is_moment, uses_moments = id(node) in moments, any(id(part) in moments for part in parts)
        if node.get("function_name", "").lower() == "timezone" or not (uses_moments or is_moment):
            continue
        if node["class"] == "CAST" and is_moment:
            if not uses_moments:
                text = text_of(parts[0])
                naive = quoted(in_utc(text)) if text else syntax.sql(parts[0])
                cast = "TRY_CAST" if node["try_cast"] else "CAST"
                syntax.rewrite(node, f"timezone('UTC', {cast}({naive} AS TIMESTAMP))")
        elif uses_moments:
            for part in parts:
                if id(part) in moments:
                    syntax.rewrite(part, f"timezone('UTC', {syntax.sql(part)})")
                elif re.fullmatch(_ENDS_IN_OFFSET, text := (text_of(part) or "")):
                    syntax.rewrite(part, quoted(in_utc(text)))
            if is_moment:
                syntax.rewrite(node, f"timezone('UTC', CAST({syntax.sql(node)} AS TIMESTAMP))")


def _values(root: Node) -> list[Node]:
    """The nodes that have a value, which the parts of a type's name do not."""
    in_types = {id(part) for node in walk(root) if node["class"] == "TYPE" for part in walk(node)}
    return [node for node in walk(root) if id(node) not in in_types]
