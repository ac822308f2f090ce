"""Reading a column of text as times of day or as durations."""

import re

from oocsd.readers.doubts import Doubt
from oocsd.readers.text.cells import CELL, CellShape, rows_of
from oocsd.readers.text.column import Labels, Parsed, TextColumn
from oocsd.readers.text.patterns import DURATION, NOT_ONLY_DURATION, TIME_OF_DAY
from oocsd.readers.text.words import judge_unread

# Spellings that DuckDB does not read, and how to rewrite each.
_DURATION_REWRITES = (
    (r"^(\d+):(\d\d\.\d+)$", r"0:\1:\2"),  # with a fraction, two parts are minutes and seconds
    (r"(days?),? \+?", r"\1 "),
    (r"^P(\d+)DT?", r"\1 days "),
    (r"^PT", ""),
)


def read_clocks(column: TextColumn) -> Parsed | Labels | None:
    """Times of day if all are, and else durations. None if the column looks like neither."""
    cells, kind = column.cells, column.earlier and column.earlier.kind
    shapes, durations = {shape.plain for shape in cells.shapes}, cells.matching(DURATION.fullmatch)
    if not kind and _reads_as(column, cells.matching(TIME_OF_DAY.fullmatch), _time_sql(shapes)):
        kind = "time"
    has_sure_unit = not all(NOT_ONLY_DURATION.fullmatch(shape.plain) for shape in durations)
    if not kind and not (has_sure_unit and _reads_as(column, durations, _duration_sql(CELL, shapes))):
        return None
    clock, dialects = _clock(column, kind == "time"), len(column.dialects)
    if kind == "time" and clock != "m:ss":
        type, noun, sql = "TIME", "times of day", _time_sql(shapes)
    else:
        text = rf"regexp_replace({CELL}, '^(\d+):(\d\d)$', '\1 min \2 s')" if clock == "m:ss" else CELL
        type, noun, sql = "INTERVAL", "durations", _duration_sql(text, shapes)
    return judge_unread(column, noun, Parsed(type, [sql] * dialects, [clock] * dialects))


def _clock(column: TextColumn, is_time: bool) -> str | None:
    """How to read cells of two parts, if there are any. Alone and under 24:00, they are times of day."""
    if not (two_parts := column.cells.matching(re.compile("9+:99").fullmatch)):
        return None
    if clock := column.style(column.dialects[0], ("h:mm", "m:ss"), (), column.reading.clock):
        return clock
    if is_time and (column.earlier or all(shape.plain != "9:99:99" for shape in column.cells.shapes)):
        return "h:mm"
    raise Doubt(
        f"cannot tell whether {two_parts[0].example!r} in column {column.name!r} has hours or seconds",
        "give --clock h:mm or --clock m:ss, or --categorical to read the column as labels",
        clock="h:mm",
    )


def _reads_as(column: TextColumn, fitting: list[CellShape], sql: str) -> bool:
    """Whether most cells have such a shape, and all of those can be read. A score of 3:75 cannot."""
    return column.is_meant_as(fitting) and column.cells.count(sql) >= rows_of(fitting)


def _time_sql(shapes: set[str]) -> str:
    plain = rf"CASE WHEN regexp_full_match({CELL}, '\d\d?:\d\d(:[\d.]+)?') THEN try_cast({CELL} AS TIME) END"
    if not any("m" in shape.lower() for shape in shapes):
        return plain
    compact = rf"regexp_replace(upper({CELL}), ' ?([AP])\.?M\.?$', '\1M')"
    return f"coalesce({plain}, try_strptime({compact}, ['%I%p', '%I:%M%p', '%I:%M:%S%p', '%I:%M:%S.%f%p'])::TIME)"


def _duration_sql(text: str, shapes: set[str]) -> str:
    """A bare number has no unit, though DuckDB would take it for seconds."""
    has_unit = f"regexp_matches({text}, '[:a-zA-Z]')"
    if any(not shape.endswith(":99:99") or " " in shape for shape in shapes):
        for pattern, replacement in _DURATION_REWRITES:
            text = f"regexp_replace({text}, '{pattern}', '{replacement}')"
    return f"CASE WHEN {has_unit} THEN try_cast({text} AS INTERVAL) END"
