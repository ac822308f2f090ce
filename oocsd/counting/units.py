"""Evidence and intervals for rows that are not independent. Of a forest's groupings, the most cautious decides."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from oocsd.counting.clusters import Clusters, Samples, kind_of
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.results.findings import Figures
from oocsd.stats.intervals import rate_interval, usual_error
from oocsd.targets.target import Assessment, Objective
from oocsd.tree.schema import Item

Inside = list[np.ndarray]  # a subgroup's cells, for each grouping


class Units:
    """Of one forest."""

    def __init__(self, counter: Counter, objective: Objective, clusters: Sequence[Clusters]) -> None:
        self._counter, self._objective, self._clusters = counter, objective, clusters

    @classmethod
    def of(cls, counter: Counter, objective: Objective) -> "Units | None":
        """None where rows are independent."""
        kinds = [(kind, one) for one in counter.forest.schema.groupings if (kind := kind_of(one, objective))]
        found = histograms(counter, objective.measure, (((), one.place) for _, one in kinds))
        clusters = [kind(counter, objective, one, cells) for (kind, one), cells in zip(kinds, found)]
        return cls(counter, objective, clusters) if clusters else None

    def within(self, boxes: Sequence[Sequence[Item]], part: Counter | None = None) -> Iterator[Inside]:
        """For each box, perhaps in just a `part` of the forest."""
        sweeps = ((tuple(box), one.grouping.place) for box in boxes for one in self._clusters)
        found = histograms(part or self._counter, self._objective.measure, sweeps)
        return ([one.pooled(next(found)) for one in self._clusters] for _ in boxes)

    def evidence(self, box: Sequence[Item], inside: Inside, label: str | None) -> float:
        """A subgroup's z^2, which is never more than that of its rows."""
        counts, whole = (one.sum(axis=1, keepdims=True) for one in (inside[0], self._clusters[0].cells))
        if not all(sizes.any() for _, sizes in self._objective.samples(counts, whole)):
            return 0.0
        by_rows = float(self._objective.evidence.score(np.hstack([counts, whole - counts])).max())
        return min(
            by_rows, *(one.evidence(box, own, by_rows, label) for one, own in zip(self._clusters, inside))
        )

    def tested(self, one: Assessment, box: Sequence[Item], inside: Inside, tails: int = 1) -> Assessment:
        """Never more significant than by its rows. `tails` are the claims that its test chooses from."""
        tested = one.at_most(self.evidence(box, inside, one.figures.label), tails)
        return replace(tested, figures=self.widened(one.figures, inside))

    def widened(self, figures: Figures, inside: Inside) -> Figures:
        """With the interval that its units allow."""
        if figures.interval is None or figures.level is None:
            return figures
        error, objective = usual_error(figures.interval), self._objective
        factor = self.widening(
            error,
            inside,
            lambda counts: objective.plain_levels(counts, figures.label),
            lambda cells: [(1, objective.sizes(cells))],
        )
        if factor is None:
            return replace(figures, interval=None)
        if figures.rate is None:
            ends = tuple(figures.level + (end - figures.level) * factor for end in figures.interval)
            return replace(figures, interval=(ends[0], ends[1]))
        size = objective.sizes(inside[0]).sum()
        rows = size if not 0 < figures.rate < 1 else figures.rate * (1 - figures.rate) / error**2
        return replace(figures, interval=rate_interval(figures.rate * rows / factor**2, rows / factor**2))

    def widening(
        self,
        error: float,
        inside: Inside,
        statistic: Callable[[np.ndarray], np.ndarray],
        samples: Callable[[np.ndarray], Samples],
    ) -> float | None:
        """The factor for an interval whose standard `error` takes rows as independent. None for too few units."""
        factors = []
        for one, cells in zip(self._clusters, inside):
            with np.errstate(all="ignore"):
                without_each = statistic(cells.sum(axis=1, keepdims=True) - cells)
            if (factor := one.widening(error, without_each, samples(cells))) is None:
                return None
            factors.append(factor)
        return max(factors)
