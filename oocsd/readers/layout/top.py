"""The top of a table in a CSV or a sheet as people save it: its header, and the lines above that."""

from dataclasses import dataclass

from oocsd.notes import Note
from oocsd.options.groups import Reading
from oocsd.readers.doubts import Doubt, Unreadable
from oocsd.readers.layout.delimiters import Row, commonest
from oocsd.readers.layout.headers import header_doubts
from oocsd.readers.layout.totals import leading_total
from oocsd.text import composed, counted, listing

EDGE_LINES = 200  # so many at each end show where the table starts and ends


@dataclass(frozen=True)
class Layout:
    names: list[str]
    unnamed: tuple[str, ...]  # the names that were made up for blank header cells
    header_line: int
    data_line: int  # both count from 0
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...] = ()


def find_layout(rows: list[Row], reading: Reading, target: str | None) -> Layout:
    """From the first rows that are not empty. The target's name helps to tell the header from lines above it."""
    if not (rows := [row for row in rows if row.line >= (reading.skip_rows or 0)]):
        raise Unreadable("it is empty")
    header = rows[0] if reading.skip_rows is not None else _header(rows, reading.no_header, target)
    notes: list[str] = []
    if above := [" ".join(row.filled) for row in rows if row.line < header.line]:
        statement = "Skipped lines above the table"
        notes.append(Note.of(statement, listing(above, 3), "--skip-rows overrides this."))
    if reading.no_header:
        names = [f"column{place + 1}" for place in range(len(header.cells))]
        return Layout(names, (), header.line, header.line, tuple(notes))
    body = [row for row in rows if row.line > header.line]
    doubts = () if reading.header_rows else (*header_doubts(header, body), *leading_total(body))
    last_of_header = [header, *body][: reading.header_rows or 1][-1]
    cells = _as_wide_as(header.cells, [row.cells for row in body if row.line > last_of_header.line])
    names = _distinct_names(cells)
    if renamed := [name for name, cell in zip(names, cells) if cell and name != cell]:
        statement = "The header has duplicate names, and the later ones were renamed"
        notes.append(Note.of(statement, listing(renamed)))
    unnamed = tuple(name for name, cell in zip(names, cells) if not cell)
    return Layout(names, unnamed, header.line, last_of_header.next_line, tuple(notes), doubts)


def _as_wide_as(header: list[str], body: list[list[str]]) -> list[str]:
    """Some programs end their lines with a separator, and R has no header cell above its row names."""
    cells, width = list(header), commonest(map(len, body))
    while len(cells) > width and not cells[-1]:
        cells.pop()
    if width == len(cells) + 1 and len(header) < min(map(len, body[:2])):
        rows = [row for row in body if len(row) == width]
        if not any(row[-1] for row in rows):
            return [*cells, ""]
        if len({row[0] for row in rows}) == len(rows):
            return ["", *cells]
    return cells


def as_it_prints(text: str) -> str:
    """Without the differences that nobody can see: hard spaces, spaces of no width, and loose accents."""
    if text.isascii():
        return text
    return composed(text.replace("\u00a0", " ").replace("\u200b", "").replace("\ufeff", ""))


def empty_rows_note(rows: int) -> list[str]:
    return [f"Skipped {counted(rows, 'row')} that held nothing, or the header again."] if rows else []


def _header(rows: list[Row], is_data: bool, target: str | None) -> Row:
    several_cells = [row for row in rows if len(row.filled) > 1] or rows
    if is_data:
        return next(row for row in rows if len(row.cells) > 1 or row is several_cells[0])
    for before, row in zip([None, *several_cells], several_cells[:20]):
        stands_out = before is None or len(before.filled) < len(row.filled) or before.next_line < row.line
        if stands_out and target and target.strip().casefold() in (cell.casefold() for cell in row.cells):
            return row
    usual = commonest(len(row.filled) for row in several_cells)
    return next(row for row in several_cells if 2 * len(row.filled) > usual)


def _distinct_names(cells: list[str]) -> list[str]:
    """SQL cannot tell apart names that differ only in case."""
    names: list[str] = []
    taken = set()
    for place, cell in enumerate(cells, 1):
        name = cell or f"column{place}"
        while name.casefold() in taken:
            name = f"{name} (column {place})"
        taken.add(name.casefold())
        names.append(name)
    return names
