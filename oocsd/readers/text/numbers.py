"""Numbers as people type them. The patterns match shapes, in which every digit but a leading 0 is a 9."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from oocsd.conditions import quoted

_SPACES = " '\u00a0\u202f\u2019"
_SYMBOLS = "$€£¥₹%"
_MARKS = {
    "point": (".", ","),
    "comma": (",", "."),
}  # the decimal mark, and the thousands mark that goes with it

_BARE = {
    style: re.compile(
        rf"(?:(?:0|9+|9{{1,3}}(?:[{group}{_SPACES}]999)+|9{{1,2}}(?:[{group}]99)+[{group}]999)(?:[{point}]9*)?"
        rf"|[{point}][09]9*)(?:[eE][+-]?9+)?|(?i:inf|infinity)"
    )
    for style, (point, group) in _MARKS.items()
}
_DRESSED = re.compile(rf"[+\-\u2212]?[{_SYMBOLS}]?\s?[+\-\u2212]?(.*?)\s?[{_SYMBOLS}]?")


def styles_of(shape: str) -> frozenset[str]:
    """The decimal styles in which `shape` is a number."""
    unsigned = re.sub(r"^\((.*)\)$|^([^+-].*)-$", r"\1\2", shape)
    dressed = _DRESSED.fullmatch(unsigned)
    return frozenset(style for style, bare in _BARE.items() if dressed and bare.fullmatch(dressed[1]))


def is_zero_padded(shape: str) -> bool:
    return bool(re.fullmatch(r"[+-]?09+", shape))


def depends_on_style(shape: str) -> bool:
    return "," in shape or "." in shape


def symbols_in(shapes: Collection[str]) -> set[str]:
    return set("".join(shapes)) & set(_SYMBOLS)


@dataclass(frozen=True)
class Parsed:
    sql: str
    type: str
    style: str | None = None  # the decimal mark or date order, where the column shows it


def number_sql(text: str, shapes: Collection[str], style: str) -> Parsed:
    """SQL that reads the number in `text`, with only the steps that these shapes need."""
    point, group = _MARKS[style]
    used = set("".join(shapes))
    for mark in sorted(used & set(group + _SPACES + _SYMBOLS)):
        text = f"replace({text}, {quoted(mark)}, '')"
    for typed, meant in (("\u2212", "-"), (point, ".")):
        if typed in used and typed != meant:
            text = f"replace({text}, '{typed}', '{meant}')"
    if any(shape.endswith((")", "-")) for shape in shapes):
        text = rf"regexp_replace({text}, '^\((.*)\)$|^(.+)-$', '-\1\2')"
    digits = max((shape.count("9") for shape in shapes), default=0)
    if used & set(point + "eEfF") or digits > 38:
        return Parsed(f"try_cast({text} AS DOUBLE)", "DOUBLE")
    type = "BIGINT" if digits <= 18 else "HUGEINT"
    return Parsed(f"try_cast({text} AS {type})", type)
