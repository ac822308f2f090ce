"""Finding the ways in which rows belong together. The target shows them, and no column's name does."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oocsd.columns.types import DATE_KINDS
from oocsd.counting.clusters import LEAST_PERIODS, Clusters
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.targets.target import Objective
from oocsd.tree.schema import FIRST_VALUE, Column, Grouping, Schema

LEAST_UNITS = 30  # fewer give no variance to go by

_LEAST_BINS = 60  # a number with fewer values, such as the day of the month, is seldom a key
_ODD_UNITS = 2  # so many may stand out alone; each is then a finding, and no sign of clustering
_LEAST_EFFECT = 0.1  # less would widen intervals by under 5%
_LEAST_DEVIATIONS = 2.5  # chance then finds clusters in about one column of a hundred
_LEAST_EVEN_UNITS = 10  # Kish's; a column that is mostly one value, such as 0, has no units
_WEEK = 7


def grouping_by(schema: Schema, key: str) -> Grouping | None:
    """By a helper, or by the column's own codes if they keep each value's rows together and tell most values apart."""
    for place, column in reversed(list(enumerate(schema.columns))):
        is_time = column.kind in DATE_KINDS or column.is_daily
        is_fine = len(column.all_cuts) >= (1 if is_time else _LEAST_BINS - 1)
        is_whole = column.cuts is None and bool(column.labels) and not column.largest_other
        if column.unit_of == key or (column.name == key and not column.is_helper and (is_fine or is_whole)):
            periods = periods_of(schema, place, 2 * LEAST_PERIODS)
            return replace(periods, key=key, is_time=is_time and (is_fine or column.is_helper))
    return None


def periods_of(schema: Schema, place: int, least_days: int = 0) -> Grouping:
    """A column's days if it has over so many, or else its labels or fine bins."""
    column = schema.columns[place]
    cells = len(column.cell_edges) - 1
    days = np.array([str(cut)[: len("2024-01-31")] for cut in column.all_cuts])
    starts = np.arange(FIRST_VALUE if column.cuts is None else cells - len(days) - 1, cells)
    if column.is_daily and len(set(days)) > least_days:
        starts = starts[np.concatenate([[True], days[1:] != days[:-1], [True]])]
    return Grouping(column.name, place, tuple(starts.tolist()), is_time=True)


def find_groupings(counter: Counter, objective: Objective, usual: float) -> list[Grouping]:
    """The key and the date in which the target clusters most. `usual` is how far any group's level would vary."""
    candidates, best = list(_candidates(counter.forest.schema)), dict[bool, tuple[float, Grouping]]()
    deviations = math.sqrt(_LEAST_DEVIATIONS**2 + 2 * math.log(max(1, len(candidates))))
    found = histograms(counter, objective.measure, (((), one.place) for one in candidates))
    for one, histogram in zip(candidates, found):
        spread = _Spread(
            objective, Clusters(counter, objective, one, histogram).cells[:, 1:], usual, deviations
        )
        column = counter.forest.schema.columns[one.place]
        is_scale = column.cuts is not None or bool(column.unit_step)
        effect = spread.of_periods() if one.is_time else spread.of_keys(is_scale)
        effect /= 2 if column.kind == "float" else 1  # it is more likely some amount that each unit has
        if effect > best.get(one.is_time, (0,))[0]:
            best[one.is_time] = effect, one
    return [one for _, (_, one) in sorted(best.items())]


def _candidates(schema: Schema) -> Iterator[Grouping]:
    columns = [one for one in schema.columns if one.unit_of or not one.is_helper]
    names = (
        one.unit_of or one.name for one in columns if one.kind in ("text", *DATE_KINDS) or _is_whole(one)
    )
    for name in sorted(set(names) - set(schema.target_inputs)):
        if (one := grouping_by(schema, name)) and len(one.starts) >= (
            LEAST_PERIODS if one.is_time else LEAST_UNITS
        ):
            yield one


def _is_whole(column: Column) -> bool:
    """pandas turns whole numbers into floats as soon as one is missing."""
    cuts = (cut for cut in column.all_cuts if isinstance(cut, float))
    return column.kind == "integer" or (column.kind == "float" and all(cut.is_integer() for cut in cuts))


class _Spread:
    """How many times further the levels of some units lie apart than chance allows. 0 unless that is clear."""

    def __init__(self, objective: Objective, cells: np.ndarray, usual: float, deviations: float) -> None:
        self._objective, self._cells, self._usual, self._deviations = objective, cells, usual, deviations
        self._units, self._each = cells.shape[1], self._squares(cells)
        self._is_usual = np.argsort(np.argsort(-self._each, kind="stable")) >= _ODD_UNITS

    def of_keys(self, is_scale: bool) -> float:
        """Summed over the units. On a scale it must show between neighbours too, which a smooth effect does not."""
        sizes = self._objective.sizes(self._cells).astype(float)
        if self._units < LEAST_UNITS or sizes.sum() ** 2 < _LEAST_EVEN_UNITS * (sizes @ sizes):
            return 0.0
        effect = self._of_all()
        is_smooth = is_scale and 2 * (self._of_pairs(1) - 1) < effect - 1
        return (effect - 1) * self._units if self._is_clear(effect) and not is_smooth else 0.0

    def of_periods(self) -> float:
        """They differ by more than weekdays and a trend explain, or else those that are near are more alike."""
        if self._units < LEAST_PERIODS or not all(
            np.count_nonzero(sizes) >= LEAST_PERIODS for sizes in self._objective.sizes_by_side(self._cells)
        ):
            return 0.0
        near, effect = [self._of_pairs(lag) for lag in range(1, _WEEK + 1)], self._of_all()
        wanders = np.mean(near) < effect * (1 - self._deviations / math.sqrt(3 * self._units))
        return effect if self._is_clear(min(near[0], near[-1])) or (wanders and effect > 0.5) else 0.0

    def _is_clear(self, effect: float) -> bool:
        return effect - 1 >= max(_LEAST_EFFECT, self._deviations * math.sqrt(2 / self._units))

    def _of_all(self) -> float:
        each, together = self._each[self._is_usual], self._cells[:, self._is_usual].sum(axis=1, keepdims=True)
        return float(each.sum() - self._squares(together)[0]) / (len(each) - 1)

    def _of_pairs(self, lag: int) -> float:
        """Between each unit and the one so far after it, if they are on the same side."""
        cells, each, is_usual = self._cells, self._each, self._is_usual
        between = each[lag:] + each[:-lag] - self._squares(cells[:, lag:] + cells[:, :-lag])
        sides = self._objective.sizes_by_side(cells) > 0
        between = between[is_usual[lag:] & is_usual[:-lag] & (sides[:, lag:] & sides[:, :-lag]).any(axis=0)]
        return float(between.sum()) / max(1, len(between))

    def _squares(self, cells: np.ndarray) -> np.ndarray:
        return self._objective.evidence.explained_by_each(cells) * self._objective.all_rows / self._usual
