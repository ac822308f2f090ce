"""The types of the columns that Hive's name=value folders give."""

import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal

from oocsd.columns.types import Spelling
from oocsd.errors import DataError
from oocsd.readers.roles import Role
from oocsd.readers.table import Field, kind_of
from oocsd.text import listing

# The type, its pattern, a parser, and the conversion that SQL needs where DuckDB would read the folders as text.
_TYPES: list[tuple[str, str, Callable[[str], object], str | None]] = [
    ("BIGINT", r"0|-?[1-9]\d{0,17}", int, None),
    ("BIGINT", r"-?\d{1,18}", int, "integer"),
    ("DOUBLE", r"-?\d{1,15}(\.\d+)?([eE][+-]?\d\d?)?", Decimal, "float"),
    ("DATE", r"\d{4}-\d\d-\d\d", date.fromisoformat, None),
    ("DATE", r"(19|20)\d\d-\d\d", lambda month: date.fromisoformat(f"{month}-01"), "month"),
    ("TIMESTAMP", r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?)?", datetime.fromisoformat, "timestamp"),
]


def partition_field(name: str, values: set[str], logged_type: str | None, role: Role) -> Field:
    """Unless a log gives its type: numbers or dates if all the values are, and no two of them would become the same."""
    earlier = role.earlier
    if logged_type and (earlier is None or earlier.kind == kind_of(logged_type)):
        return Field(logged_type, None)
    if not role.is_categorical and not (earlier and earlier.kind == "text"):
        for type, pattern, parse, conversion in _TYPES:
            if all(re.fullmatch(pattern, value) for value in values) and _stay_apart(values, parse, type):
                return Field(type, None, spelling=Spelling(conversion=conversion))
        if earlier:
            raise DataError(
                f"the partition {name!r} was {earlier.kind}, but now has {listing(sorted(values))}"
            )
    return Field("VARCHAR", None)


def _stay_apart(values: set[str], parse: Callable[[str], object], type: str) -> bool:
    """01 and 1 are one month, but 3.1 and 3.10 are two versions."""
    try:
        parsed = set(map(parse, values))
    except ValueError:
        return False
    return type != "DOUBLE" or len(parsed) == len({value.removesuffix(".0") for value in values})
