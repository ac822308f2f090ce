"""ARFF, the format of Weka, in which this field's datasets are published."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain

from oocsd.readers.doubts import Unreadable
from oocsd.readers.formats.reader import Reader, ReadRequest, Staged
from oocsd.readers.formats.staging import write_parquet
from oocsd.readers.formats.text_files import csv_scan, first_lines, lines, mean_length, rewriting
from oocsd.readers.table import Declared
from oocsd.text import composed

# Commas and white space part the tokens alike. A comment runs from % to the end of its line.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

# Java's date patterns, as strptime's. The second entry is for a letter that stands four times or more.
_DIRECTIVES = {
    "y": ("%Y", "%Y"),
    "M": ("%m", "%B"),
    "E": ("%a", "%A"),
    **{letter: (f"%{same}",) * 2 for letter, same in zip("dDHhmsSaZXz", "djHIMSfpzzZ")},
}

Row = tuple[int, list[str]]  # a line's number and tokens


@dataclass(frozen=True)
class _Attribute:
    name: str
    holds: Declared | None  # dates show their type by themselves
    read: Callable[[str], str]
    omitted: str  # what a sparse row means by leaving it out


def _stage(request: ReadRequest) -> Staged:
    with rewriting(request) as (text, out):
        head = first_lines(text, 200)
        rows = _token_rows(chain(head, lines(text)))
        attributes = _read_header(rows)
        csv.writer(out, lineterminator="\n").writerows(_read_row(row, attributes) for row in rows)
        scan = csv_scan(out, [attribute.name for attribute in attributes], ",")
        path = write_parquet(request.database, scan, mean_length(head))
    return Staged(path, declared={one.name: one.holds for one in attributes if one.holds})


def _token_rows(text: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(text, 1):
        if tokens := [token for token in _TOKEN.findall(composed(line)) if token[0] != "%"]:
            yield number, tokens


def _read_header(rows: Iterator[Row]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, (keyword, *rest) in rows:
        if keyword.lower() == "@data" and attributes:
            return attributes
        if keyword.lower() == "@attribute":
            attributes.append(_attribute(number, rest))
    raise Unreadable("it has no @attribute and @data lines")


def _attribute(number: int, tokens: list[str]) -> _Attribute:
    name, type, *rest = [*map(_unquoted, tokens), "", ""]
    match type.lower():
        case "{":
            return _Attribute(name, "labels", str, omitted=rest[0])
        case "string":
            return _Attribute(name, "labels", str, omitted="")
        case "numeric" | "real" | "integer":
            return _Attribute(name, "numbers", _plain_number, omitted="0")
        case "date":
            return _Attribute(name, None, partial(_iso_date, _strptime_form(rest[0])), omitted="1970-01-01")
    raise Unreadable(f"line {number} gives {name!r} the type {type!r}, which oocsd does not read")


def _read_row(row: Row, attributes: list[_Attribute]) -> list[str]:
    number, tokens = row
    if len(tokens) > 3 and tokens[-3] == "{":
        if not re.fullmatch(r"1(\.0*)?", tokens[-2]):
            raise Unreadable(f"line {number} has an instance weight; move the weights to an attribute")
        tokens = tokens[:-3]
    if tokens[0] == "{":
        given = dict(zip(tokens[1:-1:2], tokens[2:-1:2]))
        cells = [given.pop(str(place), None) for place in range(len(attributes))]
        if given or len(tokens) % 2 or tokens[-1] != "}":
            raise Unreadable(f"line {number} is not a sparse row of {len(attributes)} attributes")
    elif len(tokens) == len(attributes):
        cells = list(tokens)
    else:
        raise Unreadable(
            f"line {number} has {len(tokens)} values for {len(attributes)} attributes; "
            "a value with a space, a comma or % in it needs quotes"
        )
    return [_read_cell(number, cell, attribute) for cell, attribute in zip(cells, attributes)]


def _read_cell(number: int, cell: str | None, attribute: _Attribute) -> str:
    if cell is None:
        return attribute.omitted
    try:
        return "" if cell == "?" else attribute.read(_unquoted(cell))
    except (ValueError, re.error):
        cause = f"line {number} has {cell!r}, which does not fit the type of {attribute.name!r}"
        raise Unreadable(cause) from None


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _plain_number(text: str) -> str:
    return str(int(text)) if text.lstrip("+-").isdigit() else repr(float(text))


def _strptime_form(pattern: str) -> str:
    def directive(piece: re.Match) -> str:
        if not piece[1]:
            return piece[0].strip("'") or "'"
        if piece[1] not in _DIRECTIVES:
            raise Unreadable(f"the date format {pattern!r} has {piece[0]!r}, which oocsd does not read")
        return {"yy": "%y", "MMM": "%b"}.get(piece[0]) or _DIRECTIVES[piece[1]][len(piece[0]) > 3]

    return re.sub(r"'[^']*'|([a-zA-Z])\1*", directive, pattern.replace("%", "%%"))


def _iso_date(form: str, text: str) -> str:
    """In a spelling that is typed as a date, a time of day or both, as the attribute's format has them."""
    if not form:
        return datetime.fromisoformat(text).isoformat()[: 10 if len(text) <= 10 else None]
    moment = datetime.strptime(text, form)
    if not re.search("%[YymbBdj]", form):
        return moment.time().isoformat()
    has_time = re.search("%[HIMS]", form)
    if "%y" in form:  # the century is settled later, as for any other file
        return moment.strftime("%d-%b-%y %H:%M:%S" if has_time else "%d-%b-%y")
    return moment.isoformat() if has_time else moment.date().isoformat()


READER = Reader("ARFF", _stage, cells="text", suffixes=(".arff",), options=("encoding",))
