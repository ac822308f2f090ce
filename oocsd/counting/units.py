"""Evidence and intervals for rows that are independent only between units. docs/search.md gives the method.

All of it is worked out from `cells[lane, unit]`, a histogram of the column that holds the units.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.results.findings import Figures
from oocsd.stats.intervals import rate_interval, student_quantile, usual_error
from oocsd.stats.normal import as_normal
from oocsd.targets.target import Assessment, Objective
from oocsd.tree.schema import FIRST_VALUE, Item

_MANY_UNITS = 60  # a key with fewer values is more likely a segment, which may be a finding
_ODD_UNITS = 2  # so many may stand out alone; each is then a finding, and no sign of clustering
_LEAST_EFFECT = 0.1  # less would widen intervals by under 5%
_LEAST_DEVIATIONS = 2.5  # chance then finds clusters in about one table of a hundred


class Units:
    """Of one forest."""

    def __init__(self, counter: Counter, objective: Objective, key: str) -> None:
        place = counter.forest.schema.units_place(key)
        assert place is not None
        self._counter, self._objective, self._place = counter, objective, place
        [cells] = self._histograms([()], counter)
        self._occupied = np.flatnonzero(cells.any(axis=0))
        self.cells = cells.take(self._occupied, axis=1)
        self._sizes = objective.sizes(self.cells).astype(float)
        # The chance that two units have the same hash, and so seem to be one. Ignoring it narrows intervals by 5%.
        is_hashed = counter.forest.schema.columns[place].is_helper
        self._collisions = 1 / (cells.shape[1] - FIRST_VALUE) if is_hashed else 0.0
        self._correlation = self._estimate_correlation()

    @classmethod
    def of(cls, counter: Counter, objective: Objective) -> "Units | None":
        """None where rows are independent."""
        key = counter.forest.schema.unit
        return cls(counter, objective, key) if key else None

    def within(self, boxes: Iterable[Sequence[Item]], part: Counter | None = None) -> Iterator[np.ndarray]:
        """The cells of each box, perhaps in just a `part` of the forest."""
        return (
            cells.take(self._occupied, axis=1) for cells in self._histograms(boxes, part or self._counter)
        )

    def clustering(self) -> float:
        """How many times further the units' levels spread than chance allows. 0 unless that is clear and general."""
        evidence, freedom = self._objective.evidence, len(self._occupied) - _ODD_UNITS - 1
        if len(self._occupied) < _MANY_UNITS:
            return 0.0
        by_oddness = np.argsort(evidence.explained_by_each(self.cells), kind="stable")
        others = self.cells.take(by_oddness[:-_ODD_UNITS], axis=1)
        between = evidence.explained(others) - evidence.explained(others.sum(axis=1, keepdims=True))
        effect = between * self._sizes.sum() / freedom
        return effect if effect - 1 >= max(_LEAST_EFFECT, _LEAST_DEVIATIONS * math.sqrt(2 / freedom)) else 0.0

    def evidence(self, inside: np.ndarray, label: str | None) -> float:
        """A subgroup's z^2: the lesser of the rows' over the design effect, and that of the jackknife."""
        objective, counts = self._objective, inside.sum(axis=1, keepdims=True)
        whole, samples = self.cells.sum(axis=1, keepdims=True), objective.samples(inside, self.cells)
        if not all(sizes.any() for _, sizes in samples):
            return 0.0
        by_rows = float(objective.evidence.score(np.hstack([counts, whole - counts])).max())
        [lead], without_each = (
            objective.leads(counts - own, whole - all, label) for own, all in ((0, 0), (inside, self.cells))
        )
        variance = _jackknife(without_each)
        by_units = as_normal(lead**2 / variance, _freedom(samples)) if variance else by_rows
        return min(by_rows / self._design_effect(samples), by_units) if math.isfinite(by_units) else 0.0

    def tested(self, one: Assessment, inside: np.ndarray, tails: int = 1) -> Assessment:
        """Never more significant than by its rows. `tails` are the claims that its test chooses from."""
        tested = one.at_most(self.evidence(inside, one.figures.label), tails)
        return replace(tested, figures=self.widened(one.figures, inside))

    def widened(self, figures: Figures, inside: np.ndarray) -> Figures:
        """With the interval that its units allow."""
        if figures.interval is None or figures.level is None:
            return figures
        error, sizes = usual_error(figures.interval), self._objective.sizes(inside)
        without_each = self._objective.plain_levels(inside.sum(axis=1, keepdims=True) - inside, figures.label)
        factor = self.widening(error, without_each, [(1, sizes)])
        if factor is None:
            return replace(figures, interval=None)
        if figures.rate is None:
            ends = tuple(figures.level + (end - figures.level) * factor for end in figures.interval)
            return replace(figures, interval=(ends[0], ends[1]))
        rows = sizes.sum() if not 0 < figures.rate < 1 else figures.rate * (1 - figures.rate) / error**2
        return replace(figures, interval=rate_interval(figures.rate * rows / factor**2, rows / factor**2))

    def widening(
        self, error: float, without_each: np.ndarray, samples: list[tuple[int, np.ndarray]]
    ) -> float | None:
        """The factor for an interval whose standard `error` takes rows as independent. None for too few units."""
        variance, freedom = _jackknife(without_each), _freedom(samples)
        if freedom < 1 or not math.isfinite(variance) or not error:
            return None
        effect = max(self._design_effect(samples), variance / error**2)
        return math.sqrt(effect) * student_quantile(int(freedom)) / student_quantile(10**9)

    def _design_effect(self, samples: list[tuple[int, np.ndarray]]) -> float:
        """Moulton's: by how much the table's correlation within units raises the variance of these levels' sum."""
        pulls = np.sum([sign * sizes / sizes.sum() for sign, sizes in samples], axis=0)
        if_alike = float(pulls @ pulls - self._collisions * pulls.sum() ** 2) / sum(
            1 / sizes.sum() for _, sizes in samples
        )
        return max(1.0, 1 - self._correlation + self._correlation * if_alike)

    def _estimate_correlation(self) -> float:
        """Between two rows of one unit, from the analysis of variance."""
        rows, units = self._sizes.sum(), np.count_nonzero(self._sizes)
        if units < 2:
            return 1.0
        size = min(rows / units, self._sizes @ self._sizes / rows - self._collisions * rows)
        effect = self._objective.evidence.explained(self.cells) * rows / (units - 1)
        return float(np.clip((effect - 1) / (size - 1), 0, 1)) if size > 1 else 0.0

    def _histograms(self, boxes: Iterable[Sequence[Item]], counter: Counter) -> Iterator[np.ndarray]:
        objective = self._objective
        for cells in histograms(counter, objective.measure, ((tuple(box), self._place) for box in boxes)):
            yield np.pad(cells, ((0, len(objective.whole) - len(cells)), (0, 0)))  # a class may be absent


def _jackknife(without_each: np.ndarray) -> float:
    return float((len(without_each) - 1) * without_each.var())


def _freedom(samples: list[tuple[int, np.ndarray]]) -> float:
    """One less than the effective number of units in the sample that has fewest."""
    return (
        min(float(sizes.sum()) ** 2 / float(np.square(sizes, dtype=float).sum()) for _, sizes in samples) - 1
    )
