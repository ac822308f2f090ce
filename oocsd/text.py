"""Putting names, values and amounts into words."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

# Control characters, line separators and direction overrides: each can disguise what a terminal shows.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
FORMULA_START = r"^(\s*[=+@-]|[\t\r])"
SIGNED_NUMBER = r"[+-][0-9.,]*([eE][+-]?[0-9]+)?"


def printable(text: str) -> str:
    return CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def composed(text: str) -> str:
    """Unicode can write é as one character or as two. This is the form with one."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """The same for all spellings that differ only in case, outer spaces or composition."""
    return composed(text.strip().casefold())


def is_named_in(sql: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(folded(name))}(?!\w)", folded(sql)))


def words_of(name: str) -> str:
    """`orderId` and `ORDER_ID` are both "order id"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()


def inert(text: str) -> str:
    """Text that a spreadsheet will show, not run."""
    return "'" + text if re.match(FORMULA_START, text) and not re.fullmatch(SIGNED_NUMBER, text) else text


def listing(values: Iterable[object], most: int = 6) -> str:
    shown = [repr(text if len(text) <= 60 else text[:57] + "...") for text in map(str, values)]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def joined(names: Sequence[str], most: int) -> str:
    """For a sentence: "a, b and 3 more"."""
    *first, last = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f"{', '.join(first)} and {last}" if first else last


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def suggestions(wanted: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the near ones, or else the first few."""
    import difflib

    by_lower = {name.lower(): name for name in known}
    near = difflib.get_close_matches(wanted.lower(), by_lower)
    if near:
        return f"did you mean {' or '.join(repr(by_lower[name]) for name in near)}?"
    return f"there are {listing(by_lower.values(), most=12) or 'none'}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def byte_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


def rough_duration(seconds: float) -> str:
    for unit, size in (("year", 31_557_600), ("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 1.5 * size:
            return f"about {counted(round(min(seconds / size, 1e9)), unit)}"
    return f"about {counted(max(1, round(seconds)), 'second')}"


def duration(seconds: float) -> str:
    for unit, scale in (("ns", 1e9), ("µs", 1e6), ("ms", 1e3)):
        if 0 < seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"


def clock(seconds: float) -> str:
    """A duration or a time of day as h:mm:ss, with fractions of a second only where it is short."""
    decimals = 0 if abs(seconds) >= 600 else 1 if abs(seconds) >= 10 else 3
    whole, _, fraction = f"{abs(seconds):.{decimals}f}".partition(".")
    minutes, rest = divmod(int(whole), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}:{rest:02}.{fraction.rstrip('0')}".rstrip(
        "."
    )


def percent(share: float | None) -> str:
    """Never 0% or 100% for a share that is not. Here and below, no value is no text."""
    if share is None:
        return ""
    if 0 < share < 0.001:  # two digits, as rare classes are compared here
        return f"{share:.{-1 - math.floor(math.log10(share))}%}" if share >= 1e-7 else "<0.00001%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def number(value: float | None, unit: str | None = None) -> str:
    if value is None:
        return ""
    if unit == "seconds":
        return clock(value)
    if unit == "share":
        return percent(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def signed(value: float | None, unit: str | None = None) -> str:
    """A difference. One of shares is in points."""
    if value is None:
        return ""
    return f"{100 * value:+z.1f} points" if unit == "share" else "+" * (value >= 0) + number(value, unit)
