"""Dates and times as people type them. The patterns match shapes, in which digits are 9s."""

import re
from collections.abc import Collection

from oocsd.conditions import quoted
from oocsd.readers.text.numbers import Parsed

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"99?:99(?::99(?:\.9+)?)?"
_ISO = re.compile(rf"9999-99?-99?(?P<time>[ T]{_TIME}(?P<zone> ?(?:Z|UTC|[+-]99(?::?99)?))?)?")
_SPELLED = re.compile(
    rf"(?P<date>9999([/.])99?\2(?:99?)|99?([/-])99?\3(?:9999|99)|99?\.99?\.9999"
    rf"|99?\.?[ -]{_MONTH}\.?,?[ -](?:9999|99)|{_MONTH}\.? 99?,? 9999)"
    rf"(?P<time>,?[ T]{_TIME}(?P<half> ?[ap]m)?)?",
    re.IGNORECASE,
)


def is_date(shape: str) -> bool:
    shape = shape.replace("0", "9")
    return bool(_ISO.fullmatch(shape) or _SPELLED.fullmatch(shape))


def date_sql(text: str, shapes: Collection[str], order: str) -> Parsed:
    """SQL that reads the date in `text`. `order` settles forms such as 01/02/2024."""
    shapes = sorted({shape.replace("0", "9") for shape in shapes})
    iso = [match for shape in shapes if (match := _ISO.fullmatch(shape))]
    spelled = [match for shape in shapes if (match := _SPELLED.fullmatch(shape))]
    if any(match["zone"] for match in iso):
        type = "TIMESTAMP WITH TIME ZONE"
    elif any(re.search(r"\.9{7}", match[0]) for match in iso):
        type = "TIMESTAMP_NS"
    else:
        type = "TIMESTAMP" if any(match["time"] for match in iso + spelled) else "DATE"
    readings = []
    if spelled:
        # Two-digit years go first, since %Y would take 24 for the year 24.
        formats = sorted({_format(match, order) for match in spelled}, key=lambda form: ("%Y" in form, form))
        readings.append(f"try_strptime({text}, [{', '.join(map(quoted, formats))}])::{type}")
    if iso:
        readings.append(f"CASE WHEN {text}[5] = '-' THEN try_cast({text} AS {type}) END")
    return Parsed(f"coalesce({', '.join(readings)})", type)


def _format(match: re.Match, order: str) -> str:
    date = match["date"]
    if re.search("[a-zA-Z]", date):
        parts = ["%d", "%y"]
    elif date.startswith("9999"):
        parts = ["%m", "%d"]
    else:  # nobody writes the month first with dots
        parts = ["%d", "%m", "%y"] if order == "dmy" or "." in date else ["%m", "%d", "%y"]

    def directive(piece: re.Match) -> str:
        if piece[0].isalpha():
            return "%b" if len(piece[0]) == 3 else "%B"
        return "%Y" if piece[0] == "9999" else parts.pop(0)

    clock = ["%I" if match["half"] else "%H", "%M", "%S", "%f"]
    time = re.sub(
        "9+|[apAP][mM]", lambda piece: "%p" if piece[0].isalpha() else clock.pop(0), match["time"] or ""
    )
    return re.sub("9+|[a-zA-Z]+", directive, date) + time
