"""Telling versions, among which 3.10 follows 3.9, from numbers, among which it is 3.1."""

import re

from oocsd.readers.doubts import Doubt
from oocsd.readers.text.cells import CELL, CellShape
from oocsd.readers.text.column import TextColumn

_VERSION_NAME = re.compile(r"version|release|(?<![a-z])(ver|rev)(?![a-z])", re.IGNORECASE)


def are_versions(column: TextColumn, numbers: list[CellShape]) -> bool:
    """Never if the earlier data had numbers there. That is a doubt."""
    shapes, cells = {shape.plain for shape in numbers}, column.cells
    are_short = all(re.fullmatch(r"9{1,4}(\.9{1,3})?", shape) for shape in shapes)
    if not are_short or len({len(shape.partition(".")[2]) for shape in shapes} - {0}) < 2:
        return False
    if not cells.examples(rf"ends_with({CELL}, '0') AND regexp_matches({CELL}, '\.[1-9]\d*0$')"):
        return False
    if _VERSION_NAME.search(column.name) and not column.earlier:
        return True
    if cells.examples(rf"regexp_matches({CELL}, '\.0\d')"):  # 3.05 is no version
        return False
    if _pair(column, r"\.(9|10)$", f"split_part({CELL}, '.', 1)"):
        if column.earlier:
            raise Doubt(
                f"column {column.name!r} held numbers, but now has versions such as 3.9 and 3.10",
                "mine or build it again with --categorical, or with --numeric if they are numbers",
            )
        return True
    # No program writes one number both as 3.1 and as 3.10, but people do.
    pair = None if column.earlier else _pair(column, r"\.[1-9]", f"rtrim({CELL}, '0')")
    if pair and (column.needs_one_type or not column.has_few_values):
        raise Doubt(
            f"column {column.name!r} has both {pair[0]!r} and {pair[1]!r}",
            "give --numeric if they are one number, or --categorical if they differ",
        )
    return bool(pair)


def _pair(column: TextColumn, pattern: str, key: str) -> tuple | None:
    """Two cells of one file that have this pattern and the same key, and yet differ."""
    groups = f"GROUP BY {key}, file_index HAVING min({CELL}) <> max({CELL}) ORDER BY 1 LIMIT 1"
    found = column.cells.select(f"min({CELL}), max({CELL})", f"regexp_matches({CELL}, '{pattern}') {groups}")
    return found[0] if found else None
