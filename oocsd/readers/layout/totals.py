"""Telling totals and remarks from a table's rows. A label alone proves nothing: it takes sums, or blank cells too."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from oocsd.notes import Note
from oocsd.readers.database import Database
from oocsd.readers.doubts import Doubt
from oocsd.readers.layout.delimiters import Row
from oocsd.readers.text.patterns import shape_of, styles_of
from oocsd.sql import identifier, quoted
from oocsd.text import counted, listing

Line = list[str]  # its cells. An empty line has none

_SUBTOTAL = " Total"
_TOTAL = re.compile(
    r"(?P<sure>grand |sub-?)?(totals?|sums?|all|overall|average|avg|mean|summe|gesamt|totaal|totale)( ?\(.*\))?:?",
    re.IGNORECASE,
)


@dataclass
class Summaries:
    """The totals, subtotals and remarks among a table's lines."""

    footer_lines: int = 0
    subtotals: dict[str, list[str]] = field(default_factory=dict)  # their labels, by column
    notes: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def subtotal_sql(self) -> str:
        tests = (f"{_cell(name)} IN ({', '.join(map(quoted, own))})" for name, own in self.subtotals.items())
        return f"coalesce({' OR '.join(tests) or 'false'}, false)"


@dataclass(frozen=True)
class _Amount:
    """A number in the row in question, beside those that it may sum up."""

    value: float
    precision: float
    total: float
    largest: float
    cells: int
    nonzero: int

    @property
    def is_sum(self) -> bool:
        """Each cell may be rounded, but rounding excuses no gap that a reader would notice."""
        rounding = min(self.precision * (self.cells + 1) / 2, 0.002 * abs(self.total))
        return abs(self.value - self.total) <= rounding

    def is_proof(self, is_labelled: bool) -> bool:
        """A few small numbers add up by chance."""
        is_telling = self.nonzero > 3 or (is_labelled and self.nonzero > 1 and self.value > 5)
        return self.is_sum and self.value != 0 and is_telling

    @property
    def could_sum_up(self) -> bool:
        """It is the column's sum or mean, or as large as a sum of many rows."""
        mean = self.total / max(1, self.cells)
        is_mean = abs(self.value - mean) <= self.precision / 2 < 0.005 * abs(mean) and mean != self.largest
        is_large = self.nonzero > 4 and self.value > max(self.largest, self.total / 2) > 0
        return is_mean or is_large or (self.is_sum and self.nonzero > 1 and self.value != 0)


def find_summaries(
    database: Database, tail: list[Line], names: list[str], asked: int | None, above: Callable[[int], str]
) -> Summaries:
    """`tail` is the table's last lines. `above(n)` gives SQL for the rows as text, without the last n lines."""
    found, filled = Summaries(), [place for place, line in enumerate(tail) if line]
    footer = _possible_footer(tail, names) if asked is None else filled[-asked:] if asked else []

    def rows_above(is_subtotal: bool) -> str:
        return f"(FROM {above(len(tail) - footer[0] if footer else 0)} WHERE {found.subtotal_sql} = {is_subtotal})"

    rows = [line for line in tail[: footer[0] if footer else None] if len(line) == len(names)]
    for name, cells in zip(names, zip(*rows)):
        possible = {cell + _SUBTOTAL for cell in cells}
        examples = [row for row, cell in zip(rows, cells) if cell in possible]
        if examples and (labels := list(_subtotals(database, rows_above(False), name, names, examples))):
            found.subtotals[name] = labels
    if labels := [label for own in found.subtotals.values() for label in own]:
        [(count,)] = database.run(f"SELECT count(*) FROM {rows_above(True)}")
        found.notes.append(Note.of(f"Skipped {counted(count, 'row')} of subtotals", listing(labels, 3)))
    while (
        asked is None and footer and _is_data(database, rows_above(False), tail, footer, names, found.doubts)
    ):
        footer.pop(0)
    if footer:
        found.footer_lines, texts = len(tail) - footer[0], (" ".join(filter(None, tail[n])) for n in footer)
        statement = "Skipped as totals or remarks under the table"
        found.notes.append(Note.of(statement, listing(texts, 3), "--skip-footer overrides this."))
    return found


def may_have_summaries(tail: list[Line], names: list[str]) -> bool:
    return bool(_possible_footer(tail, names)) or any(
        cell.endswith(_SUBTOTAL) for line in tail for cell in line
    )


def leading_total(rows: Sequence[Row]) -> Iterator[Doubt]:
    """A first row that is labelled as a total, and has an amount as large as all those under it together."""
    first, *others = [row.cells for row in rows] or [[]]
    if not (label := _label_of(first)) or len(others) < 5 or any(label in row for row in others):
        return
    for cell, *below in zip(first, *(row for row in others if len(row) == len(first))):
        if _digits(cell) >= 0.99 * sum(map(_digits, below)) > 2 * max(map(_digits, below), default=0):
            yield Doubt(
                f"the first row, {listing(first, 3)}, seems to sum up the others",
                "give --header-rows 2 to skip it, or --header-rows 1 if it is data",
            )


def _possible_footer(tail: list[Line], names: list[str]) -> list[int]:
    """The places of the last lines that may be no data."""
    footer = list[int]()
    for place in (place for place in reversed(range(len(tail))) if tail[place]):
        cells = tail[place]
        is_unlabelled_sum = not cells[0] and all(map(_marks, filter(None, cells)))
        if not (_is_remark(tail, place, names) or _label_of(cells) or is_unlabelled_sum):
            break
        footer.insert(0, place)
        if is_unlabelled_sum:  # many rows can start blank
            break
    return footer


def _is_data(
    database: Database, scan: str, tail: list[Line], footer: list[int], names: list[str], doubts: list[Doubt]
) -> bool:
    """Whether the first line of the footer belongs to the table that `scan` reads."""
    cells, label = tail[footer[0]], _label_of(tail[footer[0]])
    if _is_remark(tail, footer[0], names):
        return False
    if len(cells) != len(names):  # a ragged row, which DuckDB will name
        return not label or len(cells) > len(names)
    named, words = dict(zip(names, cells)), {cell for cell in cells if cell and not re.search(r"\d", cell)}
    is_labelled = words == {label} and not any(
        _occurs(database, scan, name, quoted(cell)) for name, cell in named.items() if cell == label
    )
    figures = [
        _figures_sql(_number_sql(quoted(cell), mark), _precision(cell, mark), _number_sql(_cell(name), mark))
        for name, cell in named.items()
        for mark in _marks(cell)
    ]
    amounts = _amounts(database.run(f"SELECT {', '.join(figures)} FROM {scan}")[0] if figures else ())
    if any(one.is_proof(is_labelled) for one in amounts):
        return False
    if not is_labelled:
        return True
    if any(not cell and not _occurs(database, scan, name, "NULL") for name, cell in named.items()):
        return False
    is_marked = _is_set_apart(tail, footer[0]) or ((match := _TOTAL.fullmatch(str(label))) and match["sure"])
    if is_marked or any(one.could_sum_up for one in amounts):
        cause = (
            f"cannot tell whether the last row, {listing([' '.join(cells)])}, is data or sums up the others"
        )
        advice = f"give --skip-footer 0 to keep it, or --skip-footer {len(footer)} to leave it out"
        doubts.append(Doubt(cause, advice))
        return False
    return True


def _subtotals(
    database: Database, scan: str, name: str, names: list[str], examples: list[Line]
) -> Iterator[str]:
    """The labels such as "east Total" whose rows each follow rows of "east", and sum them up or have gaps.

    `examples` are some such rows, which show where numbers stand.
    """
    numbers = {
        (other, mark): _precision(cell, mark)
        for row in examples
        for other, cell in zip(names, row)
        for mark in _marks(cell)
    }
    own = f"coalesce(ends_with({_cell(name)}, {quoted(_SUBTOTAL)}), false)"
    rows = (
        f"SELECT struct_pack(*COLUMNS(*)) AS cells, {own} AS is_total, row_number() OVER () AS place, "
        f"regexp_replace({_cell(name)}, '{_SUBTOTAL}$', '') AS part FROM {scan}"
    )
    follows = "NOT lag(is_total, 1, true) OVER (PARTITION BY part ORDER BY place)"
    figures = (
        _figures_sql(f"sum({each}) FILTER (is_total)", precision, f"if(is_total, NULL, {each})")
        for (other, mark), precision in numbers.items()
        if (each := _number_sql(_cell(other, "cells."), mark))
    )
    gaps = (f"bool_and(({_cell(other, 'cells.')} IS NULL) = is_total)" for other in names)
    found = database.run(
        f"SELECT part, {' OR '.join(gaps)}, [{', '.join(figures)}] "
        f"FROM (SELECT *, {follows} AS follows FROM ({rows})) "
        "GROUP BY part HAVING bool_and(follows) FILTER (is_total) ORDER BY part"
    )
    for part, has_gap, lists in found:
        amounts = {key: one for key, own in zip(numbers, lists) for one in _amounts([own])}
        summed = {other for (other, _), one in amounts.items() if one.is_sum}
        is_all_summed = summed == {other for other, _ in amounts} and any(
            one.value > 1 for one in amounts.values()
        )
        if has_gap or is_all_summed or any(one.is_proof(is_labelled=True) for one in amounts.values()):
            yield part + _SUBTOTAL


def _digits(cell: str) -> float:
    """A number's rough size: its whole part, without thousands marks."""
    whole = re.sub(r"\D", "", re.sub(r"[.,](\d\d?|\d{4,})\D*$", "", cell))
    return float(whole or 0) if _marks(cell) else 0.0


def _is_set_apart(tail: list[Line], place: int) -> bool:
    return place > 0 and not tail[place - 1]


def _is_remark(tail: list[Line], place: int, names: list[str]) -> bool:
    is_lone = sum(map(bool, tail[place])) == 1 and len(names) > 1
    return is_lone and (len(tail[place]) < len(names) or _is_set_apart(tail, place))


def _label_of(cells: Line) -> str | None:
    return next((cell for cell in cells if _TOTAL.fullmatch(cell)), None)


def _marks(cell: str) -> list[str]:
    """The decimal marks with which it is a number, and none if it is no number."""
    return ["." if style == "point" else "," for style in sorted(styles_of(shape_of(cell)))]


def _cell(name: str, table: str = "") -> str:
    return f"nullif(trim({table}{identifier(name)}), '')"


def _occurs(database: Database, scan: str, name: str, value: str) -> bool:
    return bool(database.run(f"FROM {scan} WHERE {_cell(name)} IS NOT DISTINCT FROM {value} LIMIT 1"))


def _number_sql(text: str, mark: str) -> str:
    return f"try_cast(replace(regexp_replace({text}, '[^0-9{mark}-]', '', 'g'), ',', '.') AS DOUBLE)"


def _precision(cell: str, mark: str) -> float:
    return 10.0 ** -len(re.sub(r"\D", "", cell.partition(mark)[2]))


def _figures_sql(value: str, precision: float, each: str) -> str:
    """The fields of an `_Amount`."""
    return f"[{value}, {precision}, sum({each}), max({each}), count({each}), count(nullif({each}, 0))]"


def _amounts(found: Sequence[list]) -> list[_Amount]:
    return [_Amount(*one) for one in found if None not in one]
