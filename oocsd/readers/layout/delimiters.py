"""What parts the cells of a line: a separator, or the spaces that align columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from oocsd.errors import UsageError
from oocsd.options.groups import MAX_LINE_BYTES
from oocsd.readers.doubts import Unreadable

_DELIMITERS = "\t;|,"  # a tie goes to the earlier, as commas also stand in numbers and prose
_MOST_LINES = 0.8  # the others may be titles and remarks

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class Row:
    cells: list[str]
    line: int  # counted from 0
    next_line: int

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def commonest(values: Iterable[int]) -> int:
    """The greater of two that are as common, and 0 of none."""
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value), default=0)


def filled_rows(lines: list[str], delimiter: str, first_line: int = 0) -> list[Row]:
    """The rows that are not empty."""
    reader = csv.reader(lines[first_line:], delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, line = [], first_line
    try:
        for cells in reader:
            rows.append(Row([cell.strip() for cell in cells], line, first_line + reader.line_num))
            line = rows[-1].next_line
    except csv.Error as error:
        raise Unreadable(str(error)) from error
    return [row for row in rows if row.filled]


def find_delimiter(head: list[str], given: str | None) -> str:
    if given is not None:
        delimiter = "\t" if given.lower() in ("tab", "\\t") else given
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise UsageError(f"--delimiter must be one character, 'tab' or 'spaces', not {given!r}")
        return delimiter

    def evenness(delimiter: str) -> float:
        widths = [len(row.cells) for row in filled_rows(head, delimiter)]
        split = [width for width in widths if width > 1]
        return (len(split) + split.count(commonest(split))) / len(widths) if split else 0

    best = max(_DELIMITERS, key=evenness)
    return best if evenness(best) else ","


def is_aligned(head: list[str], given: str | None) -> bool:
    """Whether runs of spaces part its columns. Beside a separator, they must be long and give more columns."""
    if given is not None:
        return given.lower() == "spaces"
    head = [line for line in head if line.strip()]
    rows = list(aligned_rows(head, head))
    width = commonest(map(len, rows))
    usual = [row for row in rows if len(row) == width]
    is_punctuated = any(cell.strip(",;|") != cell for row in usual for cell in row)
    if width < 2 or len(usual) < _MOST_LINES * len(rows) or is_punctuated:
        return False
    separated = commonest(len(row.cells) for row in filled_rows(head, find_delimiter(head, None)))
    are_runs_long = sum("  " in line.strip() for line in head) >= _MOST_LINES * len(head)
    return separated == 1 or (width > separated and are_runs_long)


def aligned_rows(lines: Iterable[str], head: list[str]) -> Iterator[list[str]]:
    """One for each line. Unless the `head` shows where columns lie, each run of spaces outside quotes ends a cell."""
    spans = _column_spans(head)
    gaps = [slice(end, start) for (_, end), (start, _) in pairwise(spans)]
    starts = [0, *(gap.stop for gap in gaps)]
    cells = list(map(slice, starts, [*starts[1:], None]))
    for number, line in enumerate(lines, 1):
        if spans and not any(line[gap].strip() for gap in gaps):
            yield [line[cell].strip() for cell in cells]
            continue
        plain = line.replace("\t", " ").strip()
        row = next(csv.reader([plain], delimiter=" ", skipinitialspace=True)) if '"' in line else line.split()
        if spans and len(row) != len(spans):
            raise Unreadable(f"line {number} is not aligned with the columns above it; mend it")
        yield row


def _column_spans(head: list[str]) -> list[tuple[int, int]]:
    """Where the columns lie, if the lines are of one width. Cells may then be blank, or hold spaces."""
    lines = [line.rstrip("\r\n") for line in head if line.strip()]
    if len(set(map(len, lines))) != 1 or any('"' in line or "\t" in line for line in lines):
        return []
    inked = "".join("x" if "".join(letters).strip() else " " for letters in zip(*lines))
    spans = list[tuple[int, int]]()
    for start, end in (run.span() for run in re.finditer("x+", inked)):
        # The first word of a long name may have no cells under it.
        is_next = spans and spans[-1][1] == start - 1
        goes_on = is_next and not any(line[slice(*spans[-1])].strip() for line in lines[1:])
        spans.append((spans.pop()[0] if goes_on else start, end))
    return spans
