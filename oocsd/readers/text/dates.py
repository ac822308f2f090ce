"""Reading a column of text as dates, months or moments."""

import re
from collections.abc import Collection
from datetime import date

from oocsd.columns.types import Spelling
from oocsd.readers.doubts import Doubt
from oocsd.readers.text.cells import Cells, Dialect, Labels, Parsed, TextColumn, rows_of
from oocsd.readers.text.patterns import ISO_DATE, MONTH, QUARTER, SPELLED_DATE, is_date
from oocsd.readers.text.words import judge_unread
from oocsd.sql import quoted

ORDERS = ("dmy", "mdy")

_QUARTER_PARTS = (r"^(?:Q\d[ /-]?)?(\d{4})", "Q([1-4])")


def shown_orders(cells: Cells) -> frozenset[str]:
    """The orders of day and month that are the only reading of some cell."""
    shapes = [shape for shape in cells.shapes if is_date(shape.plain)]
    if 2 * rows_of(shapes) <= cells.rows:
        return frozenset()
    dmy, mdy = (_date_sql(cells.text, {shape.plain for shape in shapes}, order, None) for order in ORDERS)
    if dmy == mdy:
        return frozenset()
    [(either, *read)] = cells.select(f"count(coalesce({dmy}, {mdy})), count({mdy}), count({dmy})")
    return frozenset(order for order, read_by_other in zip(ORDERS, read) if read_by_other < either)


def read_dates(column: TextColumn) -> Parsed | Labels | None:
    """None if the column does not look like dates."""
    dates = column.matching(is_date) + column.matching(_is_month)
    if not column.earlier and not column.is_meant_as(dates):
        return None
    shapes = {shape.plain for shape in dates}
    if not column.earlier and not any(map(is_date, shapes)) and not _are_months(column, shapes):
        return None
    orders = [_order(column, dialect, shapes) for dialect in column.dialects]
    short_years = _short_years(column, shapes, orders)
    readings = [
        _date_sql(dialect.cells.text, shapes, order or "dmy", short_years)
        for dialect, order in zip(column.dialects, orders)
    ]
    type = _type_for(shapes) if shapes or not column.earlier else column.earlier.kind.upper()
    typed, is_plain = [f"{sql}::{type}" for sql in readings], all(map(ISO_DATE.fullmatch, shapes))
    return judge_unread(
        column, "dates", Parsed(type, typed, orders, Spelling(short_years=short_years), is_plain=is_plain)
    )


def _is_month(shape: str) -> bool:
    return bool(MONTH.fullmatch(shape) or QUARTER.fullmatch(shape))


def _are_months(column: TextColumn, shapes: Collection[str]) -> bool:
    """Codes and seasons such as 2012-13 have the same shapes, and Jan-23 may be a day."""
    if column.is_whole:  # its classes keep the names that the user knows
        return False
    for cells in (dialect.cells for dialect in column.dialects):
        month = _date_sql(cells.text, shapes, "dmy", None)
        [(read, years, last)] = cells.select(
            f"count(*), count(DISTINCT year({month})), max(year({month}) % 100)",
            f"year({month}) BETWEEN 1800 AND 2199",
        )
        are_seasons = years > 1 and not cells.examples(f"month({month}) <> (year({month}) + 1) % 100")
        are_days = (
            any(shape.endswith("-99") and shape[0] != "9" for shape in shapes) and years > 12 and last < 32
        )
        if (
            read < rows_of(shape for shape in cells.shapes if shape.plain in shapes)
            or are_days
            or are_seasons
        ):
            return False
    return True


def _order(column: TextColumn, dialect: Dialect, shapes: Collection[str]) -> str | None:
    """Whether the day or the month comes first in these files. None if no cell depends on it."""
    cells = dialect.cells
    dmy, mdy = (_date_sql(cells.text, shapes, order, None) for order in ORDERS)
    if dmy == mdy:
        return None
    if column.reading.date_order == "ymd" or column.earlier_style(dialect, ["ymd"]):
        return "ymd"
    if not column.reading.date_order and not column.earlier and _seems_year_first(cells, shapes):
        raise Doubt(
            f"column {column.name!r} may have the year first, as in {cells.shapes[0].example!r}",
            "give --date-order ymd, dmy or mdy",
            date_order="ymd",
        )
    own, shown = shown_orders(cells) if dialect.shown & set(ORDERS) else (), dialect.shown & set(ORDERS)
    if len(own) == 1:
        return next(iter(own))
    if order := column.reading.date_order:
        return order
    if not own and (order := next(iter(shown)) if len(shown) == 1 else column.earlier_style(dialect, ORDERS)):
        return order
    if examples := cells.examples(f"{dmy} IS DISTINCT FROM {mdy}"):
        raise Doubt(
            f"cannot tell whether {examples[0]!r} in column {column.name!r} has the day or the month first",
            "give --date-order dmy or --date-order mdy",
            date_order="dmy",
        )
    return None


def _seems_year_first(cells: Cells, shapes: Collection[str]) -> bool:
    """In 21-03-15, the last part runs through the days of a month while the first hardly moves."""
    if not all(re.match("99[-/]99[-/]99(?!9)", shape) for shape in shapes):
        return False
    first, last = f"{cells.text}[:2]", f"try_cast({cells.text}[7:8] AS INTEGER)"
    [(firsts, lasts, highest)] = cells.select(f"count(DISTINCT {first}), count(DISTINCT {last}), max({last})")
    return firsts < 12 < lasts and highest <= 31


def _short_years(column: TextColumn, shapes: Collection[str], orders: list[str | None]) -> str | None:
    """How to read two-digit years. None if it makes no difference."""
    years: set[int] = set()
    for dialect, order in zip(column.dialects, orders):
        if short := _strptime_sql(
            dialect.cells.text, [f for f in _formats(shapes, order or "dmy") if "%y" in f]
        ):
            years |= {year for (year,) in dialect.cells.select(f"DISTINCT year({short})") if year}
    choice = column.reading.short_years or (column.earlier and column.earlier.short_years)
    ahead = {year for year in years if year > date.today().year}
    if not ahead or choice:
        return choice if years and choice else None
    # 55, 60 and 65 lead up to 70 and 75, which are surely past.
    if min(years) < 2000 and min(years) + 100 - max(ahead) < min(ahead) - max(years - ahead):
        return "past"
    year = max(ahead)
    raise Doubt(
        f"cannot tell whether the year {year % 100} in column {column.name!r} is {year - 100} or {year}",
        "give --short-years past or --short-years near, or write the years in full",
        short_years="past",
    )


def _type_for(shapes: Collection[str]) -> str:
    iso = [match for shape in shapes if (match := ISO_DATE.fullmatch(shape))]
    spelled = [match for shape in shapes if (match := SPELLED_DATE.fullmatch(shape))]
    if any(match["zone"] for match in iso):
        return "TIMESTAMP WITH TIME ZONE"
    if any(re.search(r"\.9{7}", match[0]) for match in iso):
        return "TIMESTAMP_NS"
    return "TIMESTAMP" if any(match["time"] for match in iso + spelled) else "DATE"


def _date_sql(text: str, shapes: Collection[str], order: str, short_years: str | None) -> str:
    """SQL that reads the date in `text`. A month or a quarter is its first day."""
    type, formats = _type_for(shapes), _formats(shapes, order)
    short = _strptime_sql(text, [form for form in formats if "%y" in form])
    if short and short_years == "past":
        short = f"({short} - to_years(100 * (year({short}) > {date.today().year})::INTEGER))"
    # Two-digit years go first, since %Y would take 24 for the year 24.
    readings = [short, _strptime_sql(text, [form for form in formats if "%y" not in form])]
    if any(map(ISO_DATE.fullmatch, shapes)):
        readings.append(f"CASE WHEN {text}[5] = '-' THEN try_cast({text} AS {type}) END")
    if any(map(QUARTER.fullmatch, shapes)):
        year, quarter = (
            f"try_cast(regexp_extract({text}, '{part}', 1) AS INTEGER)" for part in _QUARTER_PARTS
        )
        readings.append(f"make_date({year}, 3 * {quarter} - 2, 1)")
    return f"coalesce({', '.join(f'({sql})::{type}' for sql in readings if sql) or 'NULL::DATE'})"


def _strptime_sql(text: str, formats: list[str]) -> str:
    return f"try_strptime({text}, [{', '.join(map(quoted, formats))}])" if formats else ""


def _formats(shapes: Collection[str], order: str) -> list[str]:
    spelled = {_format(match, order) for shape in shapes if (match := SPELLED_DATE.fullmatch(shape))}
    months = {
        _directives(shape, ["%y" if re.search("[a-zA-Z]{3}", shape) else "%m"])
        for shape in shapes
        if MONTH.fullmatch(shape)
    }
    return sorted(spelled | months)


def _format(match: re.Match, order: str) -> str:
    day = match["date"]
    if re.search("[a-zA-Z]", day):
        parts = ["%d", "%y"]
    elif day.startswith("9999"):
        parts = ["%m", "%d"]
    elif order == "ymd" and not day.endswith("9999"):
        parts = ["%y", "%m", "%d"]
    else:  # nobody writes the month first with dots
        parts = ["%d", "%m", "%y"] if order == "dmy" or "." in day else ["%m", "%d", "%y"]
    clock = ["%I" if match["half"] else "%H", "%M", "%S", "%f"]
    time = re.sub(
        "9+|[apAP][mM]", lambda piece: "%p" if piece[0].isalpha() else clock.pop(0), match["time"] or ""
    )
    return _directives(day, parts) + time


def _directives(shape: str, short_numbers: list[str]) -> str:
    """The shape with strptime's directives. `short_numbers` are those for its numbers of one or two digits."""

    def directive(piece: re.Match) -> str:
        if piece[0].isalpha():
            return "%b" if len(piece[0]) == 3 else "%B"
        return "%Y" if piece[0] == "9999" else short_numbers.pop(0)

    return re.sub("9+|[a-zA-Z]{3,}", directive, shape)
