"""Whether the line that was taken as the header is one, and whether the line under it is data."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from oocsd.readers.doubts import Doubt
from oocsd.readers.layout.delimiters import Row
from oocsd.readers.text.patterns import MISSING_WORDS, could_be_typed, shape_of, styles_of
from oocsd.text import listing

_LEAST_REPEATS = 10  # on average, for a column's labels to be taken as all that it has


@dataclass(frozen=True)
class _Top:
    """A cell, and the filled ones under it."""

    cell: str
    below: list[str]

    @property
    def is_word_above_numbers(self) -> bool:
        """The last two may be totals."""
        is_typed_below = len(self.below) > 2 and all(map(could_be_typed, self.below[:-2]))
        return is_typed_below and not could_be_typed(self.cell)

    @property
    def is_unlike_the_labels(self) -> bool:
        rows = Counter(self.below)
        is_closed = len(self.below) >= _LEAST_REPEATS * len(rows) and min(rows.values(), default=0) > 1
        return is_closed and self.cell not in rows and not could_be_typed(self.cell)

    @property
    def is_one_of_the_labels(self) -> bool:
        """A survey's box to tick has its own name as its only label."""
        return self.cell in self.below and len(set(self.below)) > 1 and not could_be_typed(self.cell)


def header_doubts(header: Row, body: Sequence[Row]) -> Iterator[Doubt]:
    rows = [row for row in body if row.cells != header.cells]
    if _is_data(_tops(header, rows)):
        yield Doubt(
            f"line {header.line + 1}, {listing(header.filled, 3)}, looks like data and not like a header",
            "give --no-header if so, and otherwise --header-rows 1",
        )
    elif rows and _is_second_header(_tops(first := rows[0], rows[1:])):
        yield Doubt(
            f"line {first.line + 1}, {listing(first.filled, 3)}, looks like a second header line",
            f"give --header-rows 2 to skip it, --skip-rows {first.line} to take the names from it, "
            "or --header-rows 1 if it is data",
        )


def _tops(row: Row, later: Sequence[Row]) -> list[_Top]:
    columns = zip(*(one.cells for one in later if len(one.cells) == len(row.cells)))
    return [
        _Top(cell, list(filter(_is_filled, column)))
        for cell, column in zip(row.cells, columns)
        if _is_filled(cell)
    ]


def _is_filled(cell: str) -> bool:
    return bool(cell) and cell.lower() not in MISSING_WORDS


def _is_data(tops: list[_Top]) -> bool:
    if not tops or any(one.is_word_above_numbers or one.is_unlike_the_labels for one in tops):
        return False
    if not all(styles_of(shape_of(one.cell)) for one in tops):
        return any(one.is_one_of_the_labels for one in tops)
    numbers = [float(re.sub(r"[^\d]", "", one.cell.partition(".")[0]) or 0) for one in tops]
    return numbers not in (sorted(set(numbers)), sorted(set(numbers), reverse=True))  # as years would be


def _is_second_header(tops: list[_Top]) -> bool:
    """Units above numbers, or a survey's "Response" above its answers."""
    if any(could_be_typed(one.cell) for one in tops):
        return False
    odd = [one.cell for one in tops if one.is_unlike_the_labels]
    if len(set(odd)) < len(odd):
        return True
    is_all_new = not any(one.cell in one.below for one in tops)
    return is_all_new and (len(odd) > 1 or any(one.is_word_above_numbers for one in tops))
