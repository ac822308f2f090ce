"""Where the table lies in a CSV as people save it: its separator, its header, and the lines around it."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from oocsd.errors import DataError, UsageError
from oocsd.options import MAX_LINE_BYTES, Reading
from oocsd.text import listing

_DELIMITERS = "\t;|,"  # a tie goes to the earlier, as commas also stand in numbers and prose
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sums?|summe|gesamt|totaal|totale)( ?\(.*\))?:?", re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    unnamed: list[str]  # the names that were made up for blank header cells
    header_line: int
    data_line: int  # both count from 0


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    line: int
    next_line: int

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def find_layout(head: list[str], reading: Reading, target: str | None, notes: list[str]) -> Layout:
    """`head` is the file's first lines. The target's name helps to tell the header from lines above it."""
    delimiter = _delimiter(head[reading.skip_rows or 0 :], reading.delimiter)
    rows = _rows(head, delimiter, first_line=reading.skip_rows or 0)
    if not rows:
        raise DataError("it is empty")
    header = rows[0] if reading.skip_rows is not None else _header(rows, reading.no_header, target)
    above = [" ".join(row.filled) for row in rows if row.line < header.line]
    if above:
        notes.append(f"Skipped above the table: {listing(above, 3)}. --skip-rows overrides this.")
    if reading.no_header:
        names = [f"column{place + 1}" for place in range(len(header.cells))]
        return Layout(delimiter, names, [], header.line, header.line)
    body_width = _commonest([len(row.cells) for row in rows if row.line > header.line] or [0])
    cells = list(header.cells)
    while len(cells) > body_width and not cells[-1]:
        cells.pop()
    names = _distinct_names(cells, notes)
    unnamed = [name for name, cell in zip(names, cells) if not cell]
    return Layout(delimiter, names, unnamed, header.line, header.next_line)


def count_footer(tail: list[str], head: list[str], layout: Layout, notes: list[str]) -> int:
    """How many of a file's last lines are no data: totals, and remarks under the table."""
    footer: list[str] = []
    for place in reversed(range(len(tail))):
        line = tail[place]
        if line.count('"') % 2:  # the end of a value that spans lines
            break
        rows = _rows([line], layout.delimiter)
        if rows:
            is_set_apart = place > 0 and not tail[place - 1].strip()
            is_remark = len(rows[0].filled) == 1 and (len(rows[0].cells) < len(layout.names) or is_set_apart)
            if not is_remark and not _is_total(rows[0], [*head, *tail], line):
                break
        footer.insert(0, line.strip())
    if any(footer):
        notes.append(f"Skipped as totals or remarks under the table: {listing(filter(None, footer), 3)}.")
    return len(footer)


def _is_total(row: _Row, other_lines: list[str], line: str) -> bool:
    words = [cell for cell in row.filled if not re.search(r"\d", cell)]
    if len(set(words)) != 1 or not _TOTAL.fullmatch(words[0]):
        return False
    as_cell = re.compile(rf'(^|[{_DELIMITERS}])[ "]*{re.escape(words[0])}[ "]*([{_DELIMITERS}]|$)')
    is_a_label = any(as_cell.search(other) for other in other_lines if other.strip() != line.strip())
    return not is_a_label


def _rows(lines: list[str], delimiter: str, first_line: int = 0) -> list[_Row]:
    """The rows that are not empty."""
    reader = csv.reader(lines[first_line:], delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, line = [], first_line
    for cells in reader:
        rows.append(_Row([cell.strip() for cell in cells], line, first_line + reader.line_num))
        line = rows[-1].next_line
    return [row for row in rows if row.filled]


def _commonest(values: list[int]) -> int:
    return max(Counter(values).items(), key=lambda entry: (entry[1], entry[0]))[0]


def _delimiter(head: list[str], given: str | None) -> str:
    if given is not None:
        delimiter = "\t" if given.lower() in ("tab", "\\t") else given
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise UsageError(f"--delimiter must be one character or 'tab', not {given!r}")
        return delimiter

    def evenness(delimiter: str) -> float:
        widths = [len(row.cells) for row in _rows(head, delimiter)]
        split = [width for width in widths if width > 1]
        return (len(split) + split.count(_commonest(split))) / len(widths) if split else 0

    best = max(_DELIMITERS, key=evenness)
    return best if evenness(best) else ","


def _header(rows: list[_Row], is_data: bool, target: str | None) -> _Row:
    several_cells = [row for row in rows if len(row.filled) > 1] or rows
    if is_data:
        return next(row for row in rows if len(row.cells) > 1 or row is several_cells[0])
    for before, row in zip([None, *several_cells], several_cells[:20]):
        stands_out = before is None or len(before.filled) < len(row.filled) or before.next_line < row.line
        if stands_out and target and target.strip().casefold() in (cell.casefold() for cell in row.cells):
            return row
    usual = _commonest([len(row.filled) for row in several_cells])
    return next(row for row in several_cells if 2 * len(row.filled) > usual)


def _distinct_names(cells: list[str], notes: list[str]) -> list[str]:
    """SQL cannot tell apart names that differ only in case."""
    names: list[str] = []
    taken, renamed = set(), []
    for place, cell in enumerate(cells, 1):
        name = cell or f"column{place}"
        while name.casefold() in taken:
            name = f"{name} (column {place})"
            renamed.append(name)
        taken.add(name.casefold())
        names.append(name)
    if renamed:
        notes.append(f"The header has duplicate names; the later ones are now {listing(renamed)}.")
    return names
