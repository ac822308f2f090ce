"""Writing names and text into SQL so that they stay names and text."""

import json
from collections.abc import Iterable, Sequence

from oocsd.text import CONTROL


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def member(struct: str, path: Iterable[str]) -> str:
    return struct + "".join(f"[{quoted(name)}]" for name in path)


def quoted(text: str) -> str:
    """Control characters are spelled out: a literal cannot hold NUL, and a terminal would obey the others."""
    plain = "'" + text.replace("'", "''") + "'"
    if not CONTROL.search(text):
        return plain
    return "(" + CONTROL.sub(lambda match: f"' || chr({ord(match[0])}) || '", plain) + ")"


def constant(text: str) -> str:
    """For the places where SQL takes a literal and no expression."""
    return "'" + text.replace("'", "''") + "'"


def listed(values: Sequence, type: str) -> str:
    """As one constant, since DuckDB takes long to plan a thousand."""
    return f"({constant(json.dumps(values))}::JSON::{type})"


def conjunction(predicates: Iterable[str]) -> str:
    return " AND ".join(predicate for predicate in predicates if predicate) or "true"


def is_nan(cell: str) -> str:
    """Parquet's statistics leave NaN out, and DuckDB would answer a bare `isnan` from them. `try` stops that."""
    return f"isnan(try({cell}))"


def without_nan(cell: str) -> str:
    return f"if({is_nan(cell)}, NULL, {cell})"
