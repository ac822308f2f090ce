"""Reading a column of text as dates, months or moments."""

import re
from collections.abc import Collection
from datetime import date

from oocsd.columns.types import Spelling
from oocsd.readers.doubts import Doubt
from oocsd.readers.text.cells import CELL, Cells, rows_of
from oocsd.readers.text.column import Dialect, Labels, Parsed, TextColumn
from oocsd.readers.text.patterns import ISO_DATE, MONTH, QUARTER, SPELLED_DATE, is_date
from oocsd.readers.text.words import judge_unread
from oocsd.sql import quoted

ORDERS = ("dmy", "mdy")

_QUARTER_PARTS = (r"^(?:Q\d[ /-]?)?(\d{4})", "Q([1-4])")


def shown_orders(cells: Cells) -> frozenset[str]:
    """The orders of day and month that are the only reading of some cell."""
    dates = cells.matching(is_date)
    dmy, mdy = (_date_sql({shape.plain for shape in dates}, order) for order in ORDERS)
    if dmy == mdy or 2 * rows_of(dates) <= cells.rows:
        return frozenset()
    [(either, *read)] = cells.select(f"count(coalesce({dmy}, {mdy})), count({mdy}), count({dmy})")
    return frozenset(order for order, read_by_other in zip(ORDERS, read) if read_by_other < either)


def read_dates(column: TextColumn) -> Parsed | Labels | None:
    """None if the column does not look like dates."""
    dates = column.cells.matching(lambda one: is_date(one) or MONTH.fullmatch(one) or QUARTER.fullmatch(one))
    shapes = {shape.plain for shape in dates}
    if not column.earlier and not column.is_meant_as(dates):
        return None
    # A target's classes keep the names that the user knows.
    is_sure = column.earlier or any(map(is_date, shapes))
    if not is_sure and (column.needs_one_type or not _are_months(column.cells, shapes, rows_of(dates))):
        return None
    orders = [_order(column, dialect, shapes) for dialect in column.dialects]
    short_years = _short_years(column, shapes, orders)
    type = _type_for(shapes) if shapes or not column.earlier else column.earlier.kind.upper()
    forms = [f"{_date_sql(shapes, order or 'dmy', short_years)}::{type}" for order in orders]
    is_iso = all(map(ISO_DATE.fullmatch, shapes))
    return judge_unread(
        column, "dates", Parsed(type, forms, orders, Spelling(short_years=short_years), (), is_iso)
    )


def _are_months(cells: Cells, shapes: Collection[str], rows: int) -> bool:
    """Codes and seasons such as 2012-13 have the same shapes, and Jan-23 may be a day."""
    year, month = (f"{part}({_date_sql(shapes, 'dmy')})" for part in ("year", "month"))
    [(read, years, last, are_seasons)] = cells.select(
        f"count(*), count(DISTINCT {year}), max({year} % 100), bool_and({month} = ({year} + 1) % 100)",
        f"{year} BETWEEN 1800 AND 2199",
    )
    are_days = any(shape.endswith("-99") and shape[0] != "9" for shape in shapes) and years > 12 and last < 32
    return read >= rows and not are_days and not (are_seasons and years > 1)


def _order(column: TextColumn, dialect: Dialect, shapes: Collection[str]) -> str | None:
    """Whether the day or the month comes first in these files. None if no cell depends on it."""
    cells, asked = dialect.cells, column.reading.date_order
    dmy, mdy = (_date_sql(shapes, order) for order in ORDERS)
    if dmy == mdy:
        return None
    if asked == "ymd" or column.style(dialect, ["ymd"], (), None):  # which no cell can show
        return "ymd"
    if not asked and not column.earlier and _seems_year_first(cells, shapes):
        raise Doubt(
            f"column {column.name!r} may have the year first, as in {cells.shapes[0].example!r}",
            "give --date-order ymd, dmy or mdy",
            date_order="ymd",
        )
    order = column.style(dialect, ORDERS, shown_orders(cells), asked)
    if not order and (examples := cells.examples(f"{dmy} IS DISTINCT FROM {mdy}")):
        raise Doubt(
            f"cannot tell whether {examples[0]!r} in column {column.name!r} has the day or the month first",
            "give --date-order dmy or --date-order mdy",
            date_order="dmy",
        )
    return order


def _seems_year_first(cells: Cells, shapes: Collection[str]) -> bool:
    """In 21-03-15, the last part runs through the days of a month while the first hardly moves."""
    if not all(re.match("99[-/]99[-/]99(?!9)", shape) for shape in shapes):
        return False
    first, last = f"{CELL}[:2]", f"try_cast({CELL}[7:8] AS INTEGER)"
    [(firsts, lasts, highest)] = cells.select(f"count(DISTINCT {first}), count(DISTINCT {last}), max({last})")
    return firsts < 12 < lasts and highest <= 31


def _short_years(column: TextColumn, shapes: Collection[str], orders: list[str | None]) -> str | None:
    """How to read two-digit years. None if there are none, or all surely lie behind."""
    forms = [_strptime_sql(shapes, order or "dmy", short_years=True) for order in orders]
    found = column.cells.select(f"DISTINCT year({column.in_one(forms)})") if all(forms) else []
    years = {year for (year,) in found if year}
    if years and (choice := column.reading.short_years or (column.earlier and column.earlier.short_years)):
        return choice
    if not (ahead := {year for year in years if year > date.today().year}):
        return None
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


def _date_sql(shapes: Collection[str], order: str, short_years: str | None = None) -> str:
    """SQL that reads a cell's date. A month or a quarter is its first day."""
    type, short = _type_for(shapes), _strptime_sql(shapes, order, short_years=True)
    if short and short_years == "past":
        short = f"({short} - to_years(100 * (year({short}) > {date.today().year})::INTEGER))"
    # Two-digit years go first, since %Y would take 24 for the year 24.
    readings = [short, _strptime_sql(shapes, order, short_years=False)]
    if any(map(ISO_DATE.fullmatch, shapes)):
        readings.append(f"CASE WHEN {CELL}[5] = '-' THEN try_cast({CELL} AS {type}) END")
    if any(map(QUARTER.fullmatch, shapes)):
        year, quarter = (f"try_cast(regexp_extract({CELL}, '{one}', 1) AS INTEGER)" for one in _QUARTER_PARTS)
        readings.append(f"make_date({year}, 3 * {quarter} - 2, 1)")
    return f"coalesce({', '.join(f'({sql})::{type}' for sql in readings if sql) or 'NULL::DATE'})"


def _strptime_sql(shapes: Collection[str], order: str, short_years: bool) -> str:
    """For those of the shapes whose years have two digits, or for the others. Empty if there are none."""
    every = {_format(match, order) for shape in shapes if (match := SPELLED_DATE.fullmatch(shape))}
    for month in filter(MONTH.fullmatch, shapes):
        every.add(_directives(month, ["%y" if re.search("[a-zA-Z]{3}", month) else "%m"]))
    formats = sorted(one for one in every if ("%y" in one) == short_years)
    return f"try_strptime({CELL}, [{', '.join(map(quoted, formats))}])" if formats else ""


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
