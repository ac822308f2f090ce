"""The tests for one way in which rows belong together. docs/methods/noise.md gives the method.

All of it is worked out from `cells[lane, unit]`. Cell 0 has the rows that are in no unit, and so count singly.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.stats.clusters import (
    jackknife,
    long_run_variance,
    outlier_evidence,
    serial_variance,
    step_evidence,
    without_skew,
)
from oocsd.stats.intervals import student_quantile
from oocsd.stats.normal import as_normal
from oocsd.targets.target import Objective
from oocsd.tree.schema import Grouping, Item

LEAST_PERIODS = 14  # fewer show too little of how a series moves

_MANY_UNITS = 60  # a column with fewer values has segments, which are judged by their rows
_LEAST_SEGMENT = 0.02  # of the rows: more than one of many equal units has

Samples = list[tuple[int, np.ndarray]]  # as from `Objective.samples`


class Clusters:
    """The rows of each value of a key."""

    def __init__(
        self, counter: Counter, objective: Objective, grouping: Grouping, histogram: np.ndarray
    ) -> None:
        self._counter, self._objective, self.grouping = counter, objective, grouping
        self._starts = np.array([0, *grouping.starts])
        self._starts = self._starts[np.append(True, self.pooled(histogram)[:, 1:].any(axis=0))]
        self.cells = self.pooled(histogram)
        self._sizes = objective.sizes(self.cells)[1:].astype(float)
        # The chance that two units have the same hash, and so seem to be one. Ignoring it narrows intervals by 5%.
        column = counter.forest.schema.columns[grouping.place]
        is_hashed = column.is_helper and not (grouping.is_time or column.unit_step)
        self._collisions = is_hashed / len(grouping.starts)

    def pooled(self, histogram: np.ndarray) -> np.ndarray:
        cells = np.add.reduceat(histogram, self._starts, axis=1)
        return np.pad(cells, ((0, len(self._objective.whole) - len(cells)), (0, 0)))  # a class may be absent

    def evidence(self, box: Sequence[Item], inside: np.ndarray, by_rows: float, label: str | None) -> float:
        """A subgroup's z^2, if its rows alone would give it `by_rows`."""
        by_units, own = self._by_jackknife(inside, by_rows, label), self._on_key(box)
        if not own:
            return by_units
        is_coded = not self._counter.forest.schema.columns[own[0].column].is_helper
        place = own[0].column if is_coded else self.grouping.place
        return max(by_units, self._among_its_kind(place, inside, by_rows, label))

    def widening(self, error: float, without_each: np.ndarray, samples: Samples) -> float | None:
        """The factor for an interval whose standard `error` takes rows as independent. None for too few units."""
        variance, freedom = self._variance(without_each[1:], samples)
        if freedom < 1 or not math.isfinite(variance) or not error:
            return None
        return _in_normal_errors(max(self._design_effect(samples), variance / error**2), freedom)

    def _on_key(self, box: Sequence[Item]) -> list[Item]:
        columns = self._counter.forest.schema.columns
        return [one for one in box if columns[one.column].name == self.grouping.key]

    def _by_jackknife(self, inside: np.ndarray, by_rows: float, label: str | None) -> float:
        """The lesser of that, and the rows' evidence over the design effect."""
        samples = self._objective.samples(inside, self.cells)
        return min(
            by_rows / self._design_effect(samples), self._jackknifed(inside, self.cells, samples, label)
        )

    def _jackknifed(
        self, inside: np.ndarray, cells: np.ndarray, samples: Samples, label: str | None
    ) -> float:
        [lead], without_each = (
            self._objective.leads(_summed(inside) - own, _summed(cells) - all, label)
            for own, all in ((0, 0), (inside, cells))
        )
        variance, freedom = self._variance(without_each[1:], samples)
        if not math.isfinite(variance + lead):
            return 0.0
        return as_normal(lead**2 / variance, freedom) if variance else math.inf

    def _among_its_kind(self, place: int, inside: np.ndarray, by_rows: float, label: str | None) -> float:
        """Units that are named must stand out from the others, unless they are large enough to be segments."""
        objective, whole = self._objective, _summed(self.cells)
        [cells] = histograms(self._counter, objective.measure, [((), place)])
        cells, is_named = np.pad(cells, ((0, len(whole) - len(cells)), (0, 0))), objective.sizes(inside) > 0
        is_segment = objective.sizes(self.cells)[is_named].min() >= _LEAST_SEGMENT * objective.all_rows
        if is_segment:
            return by_rows
        if np.count_nonzero(objective.sizes(cells)) < _MANY_UNITS:  # a few wide bins cannot name units
            return by_rows * (self._counter.forest.schema.columns[place].cuts is None)
        with np.errstate(all="ignore"):
            sign = np.sign(objective.leads(_summed(inside), whole, label))
            named, others = (
                sign * objective.leads(own, whole, label) * np.sqrt(self._information(objective.sizes(own)))
                for own in (inside[:, is_named], cells[:, objective.sizes(cells) > 0])
            )
        if not np.isfinite(named).all() or not np.isfinite(others).any():
            return 0.0
        return len(named) * outlier_evidence(named.min(), others[np.isfinite(others)])

    def _information(self, sizes: np.ndarray) -> np.ndarray:
        """How many independent rows a unit of each size is worth."""
        return sizes / (1 + self._correlation * np.maximum(sizes - 1, 0))

    def _variance(self, without_each: np.ndarray, samples: Samples) -> tuple[float, float]:
        """With its degrees of freedom."""
        return jackknife(without_each), _fewest_units(samples) - 1

    def _design_effect(self, samples: Samples) -> float:
        """Moulton's: by how much the table's correlation within units raises the variance of these levels' sum."""
        pulls = _pulls(samples)
        if_alike = float(pulls @ pulls - self._collisions * pulls.sum() ** 2) / _by_rows(samples)
        return max(1.0, 1 - self._correlation + self._correlation * if_alike)

    @cached_property
    def _correlation(self) -> float:
        """Between two rows of one unit, from the analysis of variance."""
        rows, units = self._sizes.sum(), np.count_nonzero(self._sizes)
        if units < 2:
            return 1.0
        size = min(rows / units, self._sizes @ self._sizes / rows - self._collisions * rows)
        effect = (
            self._objective.evidence.explained(self.cells[:, 1:]) * self._objective.all_rows / (units - 1)
        )
        return float(np.clip((effect - 1) / (size - 1), 0, 1)) if size > 1 else 0.0


class Periods(Clusters):
    """Days or other stretches of time, each of which may be like the one before."""

    def evidence(self, box: Sequence[Item], inside: np.ndarray, by_rows: float, label: str | None) -> float:
        """A step is sudden, which tells it from wandering far better than its height does."""
        objective, by_blocks = self._objective, self._by_jackknife(inside, by_rows, label)
        if not (own := self._on_key(box)) or not objective.has_row_terms:
            return by_blocks
        others = tuple(one for one in box if one not in own)
        [cells] = map(
            self.pooled, histograms(self._counter, objective.measure, [(others, self.grouping.place)])
        )
        levels, sizes = objective.plain_levels(cells, label)[1:], objective.sizes(cells)[1:]
        if np.count_nonzero(has_level := np.isfinite(levels) & (sizes > 0)) < LEAST_PERIODS:
            return by_blocks
        shares = objective.sizes(inside)[1:][has_level] / sizes[has_level]
        step = step_evidence(levels[has_level], shares, self._information(sizes[has_level]))
        return max(
            by_blocks, step * float(np.sign(objective.leads(_summed(inside), _summed(self.cells), label)[0]))
        )

    def _variance(self, without_each: np.ndarray, samples: Samples) -> tuple[float, float]:
        variance, freedom = super()._variance(without_each, samples)
        if not 0 < variance < math.inf:
            return variance, freedom
        long_run, its_freedom = long_run_variance(without_each)
        return max(variance, long_run), min(freedom, its_freedom)

    def _design_effect(self, samples: Samples) -> float:
        """A short stretch of time does not show, within itself, how far the series wanders."""
        objective, cells = self._objective, self.cells[:, 1:]
        squares = objective.evidence.explained_by_each(cells) * objective.all_rows
        with np.errstate(all="ignore"):
            levels = objective.plain_levels(cells, None) - objective.plain_levels(_summed(cells), None)
            series, weights = np.nan_to_num(
                [np.sign(levels) * np.sqrt(squares), _pulls(samples) / np.sqrt(self._sizes)]
            )
        return super()._design_effect(samples) + serial_variance(series, weights) / _by_rows(samples)


class Trials(Clusters):
    """The trials of each row of `--out-of`, whose correlation is known for the whole table."""

    def evidence(self, box: Sequence[Item], inside: np.ndarray, by_rows: float, label: str | None) -> float:
        """Each row counts by the independent trials that it is worth, so that large ones do not drown the rest."""
        objective, known = self._objective, self.grouping.dispersion
        assert known
        sizes = objective.sizes(self.cells)
        worth = self._information(sizes) / np.maximum(sizes, 1)
        plain = objective.samples(inside, self.cells)
        samples = [(sign, own * worth) for sign, own in plain]
        lead, weighted = (
            objective.leads(_summed(inside * each), _summed(self.cells * each), label)[0]
            for each in (1, worth)
        )
        if not lead * weighted > 0:
            return 0.0
        pulls, singly = _pulls(samples), sum(own @ worth / own.sum() ** 2 for _, own in samples)
        variance = (1 - known.correlation) * singly + known.correlation * (pulls @ pulls)
        z = weighted / lead * math.sqrt(by_rows * _by_rows(plain) / variance)
        evidence = as_normal(
            without_skew(z, known.skew / math.sqrt(_fewest_units(samples))) ** 2, known.freedom
        )
        if not objective.has_sides:
            return evidence
        # Which rows fell on which side is noise too, even if their columns explain their rates.
        return min(evidence, self._jackknifed(inside * worth, self.cells * worth, samples, label))

    def widening(self, error: float, without_each: np.ndarray, samples: Samples) -> float | None:
        assert self.grouping.dispersion
        if self._objective.has_sides:
            return super().widening(error, without_each, samples)
        return _in_normal_errors(self._design_effect(samples), self.grouping.dispersion.freedom)

    @cached_property
    def _correlation(self) -> float:
        assert self.grouping.dispersion
        return self.grouping.dispersion.correlation


def kind_of(grouping: Grouping, objective: Objective) -> Callable[..., Clusters] | None:
    """None if it has no bearing. A row brings all of its trials at once, however alike their outcomes are."""
    if grouping.dispersion and not objective.is_of_shares:
        return Trials if grouping.dispersion.correlation or objective.has_sides else None
    return Periods if grouping.is_time else Clusters


def _summed(cells: np.ndarray) -> np.ndarray:
    return cells.sum(axis=1, keepdims=True)


def _pulls(samples: Samples) -> np.ndarray:
    """How far each unit's own level moves the lead."""
    return np.sum([sign * sizes[1:] / sizes.sum() for sign, sizes in samples], axis=0)


def _by_rows(samples: Samples) -> float:
    """The variance of the lead, in that of one row, if rows were independent."""
    return sum(1 / sizes.sum() for _, sizes in samples)


def _in_normal_errors(design_effect: float, freedom: float) -> float:
    return math.sqrt(design_effect) * student_quantile(int(freedom)) / student_quantile(10**9)


def _fewest_units(samples: Samples) -> float:
    """Kish's effective number, in the sample that has fewest."""
    return min(
        float(sizes.sum()) ** 2 / float(sizes[0] + np.square(sizes[1:], dtype=float).sum())
        for _, sizes in samples
    )
