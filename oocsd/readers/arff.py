"""ARFF, the format in which this field's datasets are published."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

from oocsd.errors import DataError

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*(?:,|$)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def arff_to_csv(lines: Iterable[str], out: TextIO) -> dict[str, bool]:
    """Write the data as CSV without a header. Returns each column's name, and whether it holds labels."""
    columns: dict[str, bool] = {}
    writer = csv.writer(out, lineterminator="\n")
    in_data = False
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("%"):
            continue
        if not in_data:
            in_data = line.lower().startswith("@data")
            if attribute := _ATTRIBUTE.fullmatch(line):
                columns[_unquoted(attribute[1])] = attribute[2].lower().startswith(("{", "string"))
            continue
        if line.startswith("{"):
            raise DataError(f"line {number} is sparse ARFF, which oocsd does not read")
        cells = _CELL.findall(line)[:-1]  # the pattern also matches the nothing at the line's end
        if len(cells) != len(columns):
            raise DataError(f"line {number} has {len(cells)} values for {len(columns)} attributes")
        writer.writerow("" if cell == "?" else _unquoted(cell) for cell in cells)
    if not in_data or not columns:
        raise DataError("it has no @attribute and @data lines")
    return columns


def _unquoted(text: str) -> str:
    if not re.fullmatch(_QUOTED, text):
        return text
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])
