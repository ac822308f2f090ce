"""Reading a column of text as times of day or as durations."""

import re
from collections.abc import Callable

from oocsd.readers.doubts import Doubt
from oocsd.readers.text.cells import Labels, Parsed, TextColumn, rows_of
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
    earlier, shapes = column.earlier and column.earlier.kind, {shape.plain for shape in column.shapes}
    is_time = earlier == "time" or (not earlier and _reads_as(column, TIME_OF_DAY.fullmatch, _time_sql))
    if not (
        earlier
        or is_time
        or (_reads_as(column, DURATION.fullmatch, _duration_sql) and _has_sure_unit(column))
    ):
        return None
    clock = _clock(column, is_time)
    texts = [dialect.cells.text for dialect in column.dialects]
    if clock == "m:ss":
        texts = [rf"regexp_replace({text}, '^(\d+):(\d\d)$', '\1 min \2 s')" for text in texts]
    if is_time and clock != "m:ss":
        type, kind, readings = "TIME", "times of day", [_time_sql(text, shapes) for text in texts]
    else:
        type, kind, readings = "INTERVAL", "durations", [_duration_sql(text, shapes) for text in texts]
    return judge_unread(column, kind, Parsed(type, readings, [clock] * len(texts)))


def _clock(column: TextColumn, is_time: bool) -> str | None:
    """How to read cells of two parts, if there are any. Alone and under 24:00, they are times of day."""
    two_parts = column.matching(re.compile("9+:99").fullmatch)
    if not two_parts:
        return None
    if clock := column.reading.clock or column.earlier_style(column.dialects[0], ("h:mm", "m:ss")):
        return clock
    if is_time and (column.earlier or not column.matching(re.compile("9:99:99").fullmatch)):
        return "h:mm"
    raise Doubt(
        f"cannot tell whether {two_parts[0].example!r} in column {column.name!r} has hours or seconds",
        "give --clock h:mm or --clock m:ss, or --categorical to read the column as labels",
        clock="h:mm",
    )


def _reads_as(
    column: TextColumn, fits: Callable[[str], object], to_sql: Callable[[str, set[str]], str]
) -> bool:
    """Whether most cells have such a shape, and all of those can be read. A score of 3:75 cannot."""
    fitting = column.matching(fits)
    if not column.is_meant_as(fitting):
        return False
    shapes = {shape.plain for shape in fitting}
    return sum(one.cells.count(to_sql(one.cells.text, shapes)) for one in column.dialects) >= rows_of(fitting)


def _has_sure_unit(column: TextColumn) -> bool:
    return not all(NOT_ONLY_DURATION.fullmatch(shape.plain) for shape in column.matching(DURATION.fullmatch))


def _time_sql(text: str, shapes: set[str]) -> str:
    plain = (
        f"CASE WHEN regexp_full_match({text}, '\\d\\d?:\\d\\d(:[\\d.]+)?') THEN try_cast({text} AS TIME) END"
    )
    if not any("m" in shape.lower() for shape in shapes):
        return plain
    compact = rf"regexp_replace(upper({text}), ' ?([AP])\.?M\.?$', '\1M')"
    return f"coalesce({plain}, try_strptime({compact}, ['%I%p', '%I:%M%p', '%I:%M:%S%p', '%I:%M:%S.%f%p'])::TIME)"


def _duration_sql(text: str, shapes: set[str]) -> str:
    """A bare number has no unit, though DuckDB would take it for seconds."""
    has_unit = f"regexp_matches({text}, '[:a-zA-Z]')"
    if any(not shape.endswith(":99:99") or " " in shape for shape in shapes):
        for pattern, replacement in _DURATION_REWRITES:
            text = f"regexp_replace({text}, '{pattern}', '{replacement}')"
    return f"CASE WHEN {has_unit} THEN try_cast({text} AS INTERVAL) END"
