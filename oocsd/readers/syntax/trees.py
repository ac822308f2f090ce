"""SQL expressions as DuckDB's syntax trees."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from oocsd.readers.database import Database
from oocsd.sql import constant

Node = dict[str, Any]


class Syntax:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._empty = self._statement("1")

    def parse(self, text: str) -> Node | None:
        """None unless `text` is one expression and no more."""
        tree = self._statement(text)
        if tree["error"] or len(tree["statements"]) != 1:
            return None
        select, bare = tree["statements"][0]["node"], self._empty["statements"][0]["node"]
        is_lone = len(select.get("select_list", ())) == 1 and not select["select_list"][0]["alias"]
        is_bare = select | {"select_list": []} == bare | {"select_list": []}
        return select["select_list"][0] if is_lone and is_bare else None

    def sql(self, node: Node) -> str:
        return f"({self.shown(node)})"

    def shown(self, node: Node) -> str:
        """For a message."""
        tree = deepcopy(self._empty)
        tree["statements"][0]["node"]["select_list"] = [node]
        [(select,)] = self._database.run(f"SELECT json_deserialize_sql({constant(json.dumps(tree))})")
        return select.removeprefix("SELECT ")

    def rewrite(self, node: Node, text: str) -> None:
        """Put the expression `text` in the node's place."""
        new = self.parse(text)
        assert new is not None
        node.clear()
        node.update(new)

    def _statement(self, text: str) -> Node:
        return statement_tree(self._database, f"SELECT {text}")


def statement_tree(database: Database, text: str) -> Node:
    return json.loads(database.run(f"SELECT json_serialize_sql({constant(text)})")[0][0])


def operands(node: Node) -> Iterator[Node]:
    """The expressions directly under this one."""

    def under(value: Any) -> Iterator[Node]:
        if isinstance(value, dict) and "class" in value:
            yield value
        elif isinstance(value, dict | list):
            for part in value.values() if isinstance(value, dict) else value:
                yield from under(part)

    return under(list(node.values()))


def walk(node: Node) -> Iterator[Node]:
    """The node and all under it, each before its operands."""
    yield node
    for operand in operands(node):
        yield from walk(operand)


def column_in(node: Node) -> str | None:
    return node["column_names"][0] if node["class"] == "COLUMN_REF" else None


def references(root: Node) -> list[Node]:
    return [node for node in walk(root) if node["class"] == "COLUMN_REF"]


def text_of(node: Node) -> str | None:
    """None unless it is a string. One with control characters may be pieced together, as `quoted` does."""
    function, parts = node.get("function_name"), list(operands(node))
    if function == "||":
        texts = list(map(text_of, parts))
        return None if None in texts else "".join(map(str, texts))
    if (
        function == "chr"
        and len(parts) == 1
        and re.fullmatch(r"\d{1,4}", str(parts[0].get("literal", {}).get("text")))
    ):
        return chr(int(parts[0]["literal"]["text"]))
    is_text = node["class"] == "CONSTANT" and node["literal"]["kind"] == "STRING"
    return node["literal"]["text"] if is_text else None
