"""Columns that are parted by spaces."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from oocsd.errors import DataError

Span = tuple[int, int]


def column_spans(head: list[str]) -> list[Span]:
    """Where the columns lie, if the lines are of one width. Cells may then be blank, or hold spaces."""
    lines = [line.rstrip("\r\n") for line in head if line.strip()]
    if len(set(map(len, lines))) != 1 or any('"' in line or "\t" in line for line in lines):
        return []
    inked = "".join("x" if "".join(letters).strip() else " " for letters in zip(*lines))
    spans = list[Span]()
    for start, end in (run.span() for run in re.finditer("x+", inked)):
        # The first word of a long name may have no cells under it.
        goes_on = spans and spans[-1][1] == start - 1 and not _has_cells(lines, spans[-1])
        spans.append((spans.pop()[0] if goes_on else start, end))
    return spans


def aligned_rows(lines: Iterable[str], spans: list[Span]) -> Iterator[list[str]]:
    """One for each line. Without spans, each run of spaces outside quotes ends a cell."""
    gaps = [slice(end, start) for (_, end), (start, _) in pairwise(spans)]
    starts = [0, *(gap.stop for gap in gaps)]
    cells = list(map(slice, starts, [*starts[1:], None]))
    for number, line in enumerate(lines, 1):
        if spans and not any(line[gap].strip() for gap in gaps):
            yield [line[cell].strip() for cell in cells]
            continue
        plain = line.replace("\t", " ").strip()
        row = (
            next(csv.reader([plain], delimiter=" ", skipinitialspace=True)) if '"' in plain else plain.split()
        )
        if spans and len(row) != len(spans):
            raise DataError(f"line {number} is not aligned with the columns above it; mend it")
        yield row


def _has_cells(lines: list[str], span: Span) -> bool:
    return any(line[slice(*span)].strip() for line in lines[1:])
