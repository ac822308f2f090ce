"""The periods of `diff --over`: which unit suits the data, and which rows fall in each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oocsd.columns.types import DATE_KINDS
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.errors import DataError, UsageError, find_name
from oocsd.options.query import Query
from oocsd.query.from_store import Asker
from oocsd.text import counted, folded, is_named_in
from oocsd.tree.schema import FIRST_VALUE, Column, Item, Schema

LEAST_PERIODS = 5
_UNITS = {"minute": "m", "hour": "h", "day": "D", "week": "W", "month": "M"}
_DAYS = {"week": 7, "month": 31}
_MOST_PERIODS = 1500  # four years of days
_ENOUGH_ROWS, _ENOUGH_PERIODS = 20, 24  # periods with fewer rows are joined, while so many are left
_HISTORY = 120  # the periods before the `--last` ones that show what is usual: 17 of each weekday
_COMPLETE, _BEGUN = 0.8, 0.01  # of the usual rows
_MOST_TICKS = 8  # for each period with rows. A shop that opens one day a week has 7
_TO_THURSDAY = np.timedelta64(3, "D")  # numpy's weeks start then


@dataclass(frozen=True)
class Timeline:
    """Those that have rows, and those among them that should have had."""

    place: int  # of the column that tells them
    unit: str | None  # None where they are numbered
    starts: np.ndarray
    rows: np.ndarray
    of_cell: np.ndarray  # the period of each cell of that column, or -1
    ends_early: bool = False  # the last lacks the hours at the end of its day
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def names(self) -> list[str]:
        """In ISO form."""
        unit = "s" if self.unit in ("minute", "hour") else "D"
        return (self.starts.astype(f"M8[{unit}]") if self.unit else self.starts).astype(str).tolist()

    @cached_property
    def ticks(self) -> np.ndarray:
        """Units since the first."""
        ticks = self.starts.astype(f"M8[{_UNITS[self.unit]}]") if self.unit else self.starts
        return (ticks - ticks[0]).astype(np.int64)

    @cached_property
    def step(self) -> int:
        """The units in one, such as 5 where the data has every fifth minute."""
        return int(np.gcd.reduce(self.ticks))

    @cached_property
    def weekdays(self) -> np.ndarray:
        return (self.starts + _TO_THURSDAY).astype("M8[D]").astype(np.int64) % 7

    @property
    def cycle(self) -> int:
        """The units in the shortest."""
        return {"hour": 24, "day": 7, "month": 12}.get(self.unit or "", 1)

    @cached_property
    def seasons(self) -> np.ndarray:
        return self.ticks % self.cycle

    def usual_rows(self, period: int) -> float:
        """Of the three others in the same season that lie nearest."""
        others = np.flatnonzero((self.seasons == self.seasons[period]) & (self.rows > 0))
        nearest = others[np.argsort(np.abs(others - period))[1:4]]
        return float(np.median(self.rows[nearest] if len(nearest) else self.rows))

    @cached_property
    def fullness(self) -> float:
        """The last one's rows, over those that are usual."""
        return float(self.rows[-1] / self.usual_rows(len(self) - 1))

    @property
    def is_cut_short(self) -> bool:
        return self.ends_early or self.fullness < _COMPLETE

    def between(self, first: int, end: int) -> "Timeline":
        of_cell = np.where(self.of_cell < end, np.maximum(self.of_cell - first, -1), -1)
        return replace(self, starts=self.starts[first:end], rows=self.rows[first:end], of_cell=of_cell)

    def with_gaps(self) -> "Timeline":
        """With the empty periods that are no usual pause, as nights and weekends may be. Sparse dates get none."""
        if self.ticks[-1] > _MOST_TICKS * self.step * len(self):
            return self
        first = self.starts[0].astype(f"M8[{_UNITS[self.unit]}]") if self.unit else self.starts[0]
        every = first + np.arange(0, self.ticks[-1] + 1, self.step)
        full = replace(self, starts=every.astype(self.starts.dtype) + (self.starts[0] - first))
        slots = full.seasons + (self.cycle * (full.weekdays >= 5) if self.unit == "hour" else 0)
        is_filled = np.isin(full.ticks, self.ticks)
        is_kept = is_filled | (np.bincount(slots, is_filled) >= 0.5 * np.bincount(slots))[slots]
        places, rows = np.flatnonzero(is_filled[is_kept]), np.zeros(is_kept.sum())
        rows[places] = self.rows
        return replace(
            self, starts=full.starts[is_kept], rows=rows, of_cell=np.append(places, -1)[self.of_cell]
        )


def find_periods(counter: Counter, query: Query) -> Timeline:
    schema = counter.forest.schema
    place = _stored_place(schema, query) if schema.is_open else len(schema.columns) - 1
    [[rows]] = histograms(counter, schema.target.row_measure, [((), place)])
    cells, times = _cell_times(schema.columns[place])
    cells, times = cells[rows[cells] > 0], times[rows[cells] > 0]
    if not len(cells):
        raise DataError(f"{query.over!r} is missing in every row that has a target")
    timeless, is_near = int(rows.sum() - rows[cells].sum()), _is_near(times, rows[cells])
    strays, cells, times = int(rows[cells[~is_near]].sum()), cells[is_near], times[is_near]
    notes = [
        f"Left out {counted(count, 'row')} in which {query.over!r} is {fault}."
        for count, fault in ((timeless, "missing"), (strays, "far from all the others"))
        if count
    ]

    def by(unit: str | None) -> Timeline:
        starts, owners = np.unique(_floored(times, unit), return_inverse=True)
        of_cell = np.full(len(rows), -1)
        of_cell[cells] = owners
        return Timeline(place, unit, starts, np.bincount(owners, rows[cells]), of_cell)

    if times.dtype.kind != "M" and query.period:
        raise UsageError(f"--period is for dates, and {query.over!r} holds numbers")
    periods = by(query.period) if query.period or times.dtype.kind != "M" else _best(list(map(by, _UNITS)))
    if len(periods) > 4 * _MOST_PERIODS:
        raise UsageError(
            f"--over takes up to {4 * _MOST_PERIODS:,} periods; give a longer --period, or --where"
        )
    if len(periods) < LEAST_PERIODS:
        raise DataError(
            f"--over needs {LEAST_PERIODS} periods or more, and {query.over!r} has "
            f"{counted(len(periods), periods.unit or 'value')}; compare two with --before and --after"
        )
    first, end = max(0, len(periods) - _needed(query.last)) if query.last else 0, len(periods)
    if not first and periods.rows[0] < _COMPLETE * periods.usual_rows(0):
        first, notes = 1, [*notes, _left_out(periods, "first", periods.rows[0])]
    if periods.fullness < _BEGUN:
        end, notes = end - 1, [*notes, _left_out(periods, "last", periods.rows[-1])]
    periods = periods.between(first, end).with_gaps()
    periods = replace(periods, ends_early=_ends_early(counter, periods, str(query.over)))
    return replace(periods, notes=(*notes, *_notes(periods)))


def _is_near(times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A few mistyped dates, or blanks such as 1970, would stretch the trend and pass for the latest periods."""
    ticks = times.astype(np.int64)
    low, high = ticks[np.searchsorted(rows.cumsum(), np.array([_BEGUN, 1 - _BEGUN]) * rows.sum())]
    is_far = np.diff(ticks) > (high - low or np.inf)
    stretches = np.append(0, np.cumsum(is_far))
    return stretches == stretches[np.searchsorted(ticks, low)]


def _left_out(periods: Timeline, which: str, rows: float) -> str:
    return f"Left out the {which} {periods.unit or 'period'}, which has only {counted(int(rows), 'row')}."


def _ends_early(counter: Counter, periods: Timeline, over: str) -> bool:
    """Whether the last day has clearly too few rows from its latest hour on. A shop that closes at five has not."""
    schema = counter.forest.schema
    places = [
        place for place, one in enumerate(schema.columns) if folded(one.name) == folded(f"hour({over})")
    ]
    if periods.unit != "day" or not places:
        return False
    hours, days = schema.columns[places[0]], schema.columns[periods.place]
    first, *_, last = [*np.flatnonzero(periods.of_cell == len(periods) - 1)] * 2
    day = Item.of_ranges(periods.place, [tuple(days.cell_edges[[first, last + 1]].tolist())], days.fine_bits)
    order = FIRST_VALUE + np.argsort(list(map(int, hours.labels)))
    own, usual = (
        one[0, order]
        for one in histograms(counter, schema.target.row_measure, [((day,), places[0]), ((), places[0])])
    )
    latest = np.flatnonzero(own).max(initial=0)
    expected = usual[latest:].sum() * own[:latest].sum() / max(1, usual[:latest].sum())
    return bool(own[latest] < min(_COMPLETE * expected, expected - 3 * expected**0.5))


def _notes(periods: Timeline) -> Iterator[str]:
    unit, last = periods.unit or "period", len(periods) - 1
    gaps = np.flatnonzero(periods.rows == 0)
    if len(gaps) and np.median(periods.rows) >= _ENOUGH_ROWS:
        before = periods.names[np.flatnonzero(periods.rows[: gaps[-1]])[-1]].replace("T", " ")
        yield f"There are no rows at all for {counted(len(gaps), unit)}, most recently after {before}."
    if periods.is_cut_short:
        yield (
            f"The last {unit} has {counted(int(periods.rows[last]), 'row')}, where {periods.usual_rows(last):,.0f} are "
            "usual, so it may be incomplete. Its totals and its overall level are judged once the next has come."
        )


def keep_to_recent_days(asker: Asker, query: Query) -> None:
    """So that `--last` reads only the trees that it needs. A filter on the date says for itself which those are."""
    place = _stored_place(asker.schema, query)
    column = asker.schema.columns[place]
    if not query.last or is_named_in(query.where or "", column.name):
        return
    cells, times = _cell_times(column)
    days = np.unique(times)
    needed = (_needed(query.last) + 2) * _DAYS.get(query.period or "", 1)
    start = column.cell_edges[cells[times >= days[-min(needed, len(days))]][0]]
    recent = Item.of_ranges(place, [(int(start), int(column.cell_edges[-1]))], column.fine_bits)
    asker.keep_to(recent, (column.name,))


def _needed(last: int) -> int:
    return last + max(_HISTORY, 3 * last)


def _stored_place(schema: Schema, query: Query) -> int:
    places = {column.name: place for place, column in enumerate(schema.own_columns)}
    column = schema.columns[place := places[find_name(str(query.over), places, hint=" (for --over)")]]
    if column.kind not in DATE_KINDS or not column.is_daily:
        raise UsageError(f"the store does not know the days of {column.name!r}; give --over the source files")
    if query.period in ("minute", "hour"):
        raise UsageError(
            f"a store knows only days; for --period {query.period}, give --over the source files"
        )
    return place


def _cell_times(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """The cells of its histogram that have a time, and those times. In a store, a cut ends each day's last cell."""
    if column.is_helper:
        times = np.array(column.labels[:-1]).astype(np.int64 if column.kind == "integer" else "M8[s]")
        return FIRST_VALUE + np.arange(len(times)), times
    days = np.array([str(cut)[: len("2024-01-31")] for cut in column.all_cuts], "M8[D]")
    days = np.append(days, days[-1] + 1)
    return len(column.cell_edges) - 1 - len(days) + np.arange(len(days)), days.astype("M8[s]")


def _floored(times: np.ndarray, unit: str | None) -> np.ndarray:
    if unit is None:
        return times
    shift = _TO_THURSDAY * (unit == "week")
    return (times + shift).astype(f"M8[{_UNITS[unit]}]").astype("M8[s]") - shift


def _best(finest_first: list[Timeline]) -> Timeline:
    best = finest_first[0]
    for coarser in finest_first[1:]:
        is_series = np.mean(best.rows == np.median(best.rows)) > 0.9  # its rows do not come by chance
        is_thin = np.median(best.rows) < _ENOUGH_ROWS and not is_series and len(coarser) >= _ENOUGH_PERIODS
        if len(coarser) == len(best) or len(best) > _MOST_PERIODS or is_thin:
            best = coarser
    return best
