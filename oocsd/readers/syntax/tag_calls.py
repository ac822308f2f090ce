"""Calls such as `list_contains(flags, 'retry')` in the user's SQL, which must mean what they mean in a finding."""

from oocsd.columns.tags import contains_sql
from oocsd.readers.syntax.trees import Node, Syntax, column_in, operands, text_of, walk
from oocsd.readers.table import Table
from oocsd.sql import identifier

_NAMES = ("list_contains", "list_has", "array_contains", "array_has")


def tag_test_in(node: Node, table: Table) -> tuple[str, str] | None:
    """The column and the tag, if it tests for one. On text, DuckDB's `contains` looks for any part of it."""
    function, arguments = node.get("function_name", "").lower(), list(operands(node))
    if len(arguments) != 2 or not (name := column_in(arguments[0])) or name not in table.fields:
        return None
    split, constant = table.fields[name].spelling.split, arguments[1].get("literal", {})
    tag = text_of(arguments[1]) or (constant.get("kind") == "INTEGER" and str(constant["text"]))
    is_test = function in _NAMES or (function == "contains" and split == "list")
    return (name, tag) if split and tag and is_test else None


def split_text(syntax: Syntax, root: Node, table: Table) -> None:
    """Text that has tags is a list to such a test, and text to all else."""
    for node in list(walk(root)):
        if (test := tag_test_in(node, table)) and (split := table.fields[test[0]].spelling.split):
            syntax.rewrite(node, contains_sql(identifier(test[0]), split, test[1]))
