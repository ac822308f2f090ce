"""Telling totals and remarks under a table from its last rows."""

import re
from dataclasses import dataclass
from itertools import pairwise

from oocsd.errors import DataError
from oocsd.notes import Note
from oocsd.readers.database import Database
from oocsd.readers.text.layout import Layout, filled_rows
from oocsd.readers.text.patterns import shape_of, styles_of
from oocsd.sql import identifier, quoted
from oocsd.text import listing

SUBTOTAL_SUFFIX = " Total"

_TOTAL = re.compile(
    r"(?P<sure>grand |sub-?)?(totals?|sums?|all|overall|average|avg|mean|summe|gesamt|totaal|totale)( ?\(.*\))?:?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Amount:
    """A number in the row in question, beside its column."""

    value: float
    precision: float
    total: float
    largest: float
    cells: int
    nonzero: int

    @property
    def is_sum(self) -> bool:
        rounding = min(self.precision * self.cells / 2, 0.002 * abs(self.total))
        return self.nonzero > 1 and self.value != 0 and abs(self.value - self.total) <= rounding

    @property
    def could_sum_up(self) -> bool:
        """It is the column's mean, or as large as a sum of many rows."""
        mean = self.total / max(1, self.cells)
        is_mean = abs(self.value - mean) <= self.precision / 2 < 0.005 * abs(mean) and mean != self.largest
        return is_mean or (self.nonzero > 4 and self.value > max(self.largest, self.total / 2) > 0)


def possible_footer(tail: list[str], layout: Layout, asked: int | None) -> list[str]:
    """Those of a file's last lines that may be no data, or else as many as were asked for."""
    if asked is not None:
        filled = [place for place, line in enumerate(tail) if line.strip()]
        return tail[filled[-asked:][0] :] if asked and filled else []
    start = len(tail)
    for place in reversed(range(len(tail))):
        if tail[place].count('"') % 2:  # the end of a value that spans lines
            break
        cells = _cells(tail[place], layout)
        is_set_apart = place > 0 and not tail[place - 1].strip()
        if any(cells) and not (_is_remark(cells, layout, is_set_apart) or _may_be_totals(cells)):
            break
        start = place
        if any(cells) and not cells[0] and not _label_of(cells):  # many rows can start blank
            break
    return tail[start:]


def is_data(database: Database, scan: str, footer: list[str], layout: Layout) -> bool:
    """Whether the first row in `footer` belongs to the table that `scan` reads."""
    line = next((line for line in footer if line.strip()), "")
    cells, is_set_apart = _cells(line, layout), line != footer[0]
    if len(cells) != len(layout.names) or _is_remark(cells, layout, is_set_apart):
        return not _label_of(cells) and sum(map(bool, cells)) > 1  # a ragged row, which DuckDB will name
    label, named = _label_of(cells), dict(zip(layout.names, cells))
    words = {cell for cell in cells if cell and not re.search(r"\d", cell)}
    amounts = _amounts(database, scan, named)
    is_a_value = any(
        _occurs(database, scan, name, quoted(cell)) for name, cell in named.items() if cell == label
    )
    is_plain_label = words == {label} and not is_a_value
    if any(one.is_sum and (one.nonzero > 3 or (is_plain_label and one.value > 5)) for one in amounts):
        return False
    if not label or not is_plain_label:
        return True
    gaps = [name for name, cell in named.items() if not cell and not _occurs(database, scan, name, "NULL")]
    if is_set_apart or len(gaps) > 1 or ((match := _TOTAL.fullmatch(label)) and match["sure"]):
        return False
    if gaps or any(one.could_sum_up or one.is_sum for one in amounts):
        raise DataError(
            f"cannot tell whether the last row, {listing([line])}, is data or sums up the others; "
            f"give --skip-footer 0 to keep it, or --skip-footer {sum(map(bool, footer))} to leave it out"
        )
    return True


def subtotal_column(lines: list[str], layout: Layout) -> str | None:
    """The column in which a spreadsheet has put "east Total" under the rows of "east"."""
    rows = [row.cells for row in filled_rows(lines, layout.delimiter)]
    for above, row in pairwise(rows):
        for name, group, cell in zip(layout.names, above, row):
            if group and cell == group + SUBTOTAL_SUFFIX:
                return name
    return None


def refuse_leading_total(head: list[str], layout: Layout) -> None:
    """A first row that is labelled as a total, and has an amount as large as all those under it together."""
    first, *others = [row.cells for row in filled_rows(head, layout.delimiter, layout.data_line)] or [[]]
    if not (label := _label_of(first)) or len(others) < 5 or any(label in row for row in others):
        return
    for cell, *below in zip(first, *(row for row in others if len(row) == len(first))):
        if _digits(cell) >= 0.99 * sum(map(_digits, below)) > 2 * max(map(_digits, below), default=0):
            raise DataError(
                f"the first row, {listing(first, 3)}, seems to sum up the others; "
                "give --header-rows 2 to skip it, or --header-rows 1 if it is data"
            )


def _digits(cell: str) -> float:
    """A number's rough size: its whole part, without thousands marks."""
    whole = re.sub(r"\D", "", re.sub(r"[.,](\d\d?|\d{4,})\D*$", "", cell))
    return float(whole or 0) if _is_number(cell) else 0.0


def footer_note(footer: list[str]) -> str:
    return Note.of(
        "Skipped as totals or remarks under the table", listing(footer, 3), "--skip-footer overrides this."
    )


def _cells(line: str, layout: Layout) -> list[str]:
    return next((row.cells for row in filled_rows([line], layout.delimiter)), [])


def _is_remark(cells: list[str], layout: Layout, is_set_apart: bool) -> bool:
    is_lone = sum(map(bool, cells)) == 1 and len(layout.names) > 1
    return is_lone and (len(cells) < len(layout.names) or is_set_apart)


def _label_of(cells: list[str]) -> str | None:
    return next((cell for cell in cells if _TOTAL.fullmatch(cell)), None)


def _may_be_totals(cells: list[str]) -> bool:
    """It has a label such as Total, or it starts blank and holds only numbers."""
    return bool(_label_of(cells)) or (not cells[0] and all(_is_number(cell) for cell in cells if cell))


def _is_number(cell: str) -> bool:
    return bool(styles_of(shape_of(cell)))


def _occurs(database: Database, scan: str, name: str, value: str) -> bool:
    test = f"nullif(trim({identifier(name)}), '') IS NOT DISTINCT FROM {value}"
    return bool(database.run(f"SELECT 1 FROM {scan} WHERE {test} LIMIT 1"))


def _amounts(database: Database, scan: str, cells: dict[str, str]) -> list[_Amount]:
    """Each number of the row, in each decimal style that it could have."""
    figures = []
    for name, cell in cells.items():
        for point in ("." if style == "point" else "," for style in styles_of(shape_of(cell))):
            value, each = (
                f"try_cast(replace(regexp_replace({text}, '[^0-9{point}-]', '', 'g'), ',', '.') AS DOUBLE)"
                for text in (quoted(cell), identifier(name))
            )
            precision = 10.0 ** -len(re.sub(r"\D", "", cell.partition(point)[2]))
            figures.append(
                f"[{value}, {precision}, sum({each}), max({each}), count({each}), count(nullif({each}, 0))]"
            )
    found = database.run(f"SELECT {', '.join(figures)} FROM {scan}")[0] if figures else ()
    return [_Amount(*one) for one in found if None not in one]
