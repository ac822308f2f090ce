"""Comparing a subgroup with the other rows that are like it in some columns. docs/methods/check.md gives the method."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.counting.cells import keys_of, merged_cells
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.errors import UsageError
from oocsd.factors.bands import bands_of
from oocsd.results.findings import Matched
from oocsd.stats.clusters import jackknife, long_run_variance
from oocsd.stats.normal import as_normal
from oocsd.targets.target import Objective
from oocsd.tree.schema import MOST_FINE_CODES, Grouping
from oocsd.tree.selection import Not, Selection, items_in

MOST_STRATA = 250_000  # each has a dozen sums

# Numbers are cut as finely as leaves so many, since wide bands let a cause leak through.
_ROWS_PER_STRATUM = 20
_LEAST_BANDS = 4


@dataclass(frozen=True)
class LikeForLike:
    matched: Matched
    expected: float | None = None
    z_squared: float | None = None


class Strata:
    """Rows that are alike in the columns at `places`."""

    def __init__(self, counter: Counter, places: Sequence[int]) -> None:
        self._counter, self._forest, self._places = counter, counter.forest, list(places)
        columns = [self._forest.schema.columns[n] for n in places]
        measure = self._forest.schema.target.row_measure
        rows = [one[0] for one in histograms(counter, measure, (((), place) for place in places))]
        labelled = math.prod(
            int(np.count_nonzero(own)) for one, own in zip(columns, rows) if one.cuts is None
        )
        room = min(MOST_STRATA / 4, self._forest.totals.rows / _ROWS_PER_STRATUM) / labelled
        most = max(_LEAST_BANDS, round(room ** (1 / max(1, sum(one.cuts is not None for one in columns)))))
        self._band_of_cell = [
            np.arange(len(own)) if one.cuts is None else bands_of(one, own, most).of_cell.clip(0)
            for one, own in zip(columns, rows)
        ]
        self._keys = np.empty(0, np.uint64)
        for leaves in merged_cells(counter, places):
            self._keys = np.union1d(self._keys, self._keys_of(leaves.cells))
            if len(self._keys) > MOST_STRATA:
                raise UsageError(f"the columns of --given have over {MOST_STRATA:,} combinations; give fewer")

    def compare(self, inside: Selection, objective: Objective, centre: float) -> LikeForLike:
        """`centre` is near the level, and keeps the squares of large values exact."""
        sides = (inside, Not(inside))
        sums = np.zeros((2, 6, len(self._keys)))
        for side, rows in zip(sums, sides):
            for strata, _, n, y, d in self._rows(rows, objective, centre):
                for own, terms in zip(side, (1, y, d, y * y, y * d, d * d)):
                    own += np.bincount(strata, n * terms, len(own))
        is_matched = (sums[:, 2] > 0).all(axis=0)
        if not is_matched.any():
            return LikeForLike(Matched(0, None))
        n, y, d, yy, yd, dd = sums[:, :, is_matched].transpose(1, 0, 2)
        own, expected = y[0].sum() / d[0].sum(), y[1] / d[1] @ d[0] / d[0].sum()
        levels, shares = y.sum(axis=0) / d.sum(axis=0), d[0] / d.sum(axis=0)
        pulls = np.array([1 - shares, -shares])
        score = float((y[0] - levels * d[0]).sum())
        squares = np.maximum(yy - levels * (2 * yd - levels * dd), 0) * (1 + 1 / (n.sum(axis=0) - 1))
        pooled = squares.sum(axis=0) @ ((pulls**2 * d).sum(axis=0) / d.sum(axis=0))
        variance = max(pooled, (pulls**2 * squares).sum())
        is_seen = score * (own - expected) > 0 and variance > 1e-12 * (pulls**2 * yy).sum()
        z_squared = score**2 / variance if is_seen else 0.0
        terms = np.zeros((3, len(self._keys)))
        terms[:, is_matched] = [*pulls, levels]
        named = {self._forest.schema.columns[one.column].name for one in items_in(inside)}
        for grouping in self._forest.schema.groupings:
            if z_squared and (grouping.is_time or grouping.key not in named):
                z_squared = min(z_squared, self._by_units(grouping, sides, objective, centre, terms))
        return LikeForLike(
            Matched(round(n[0].sum()), float(centre + own)), float(centre + expected), z_squared
        )

    def _by_units(
        self,
        grouping: Grouping,
        sides: Sequence[Selection],
        objective: Objective,
        centre: float,
        terms: np.ndarray,
    ) -> float:
        """The z^2 of the same score, from each unit's part in it. Unit 0 has the rows that count singly."""
        (*pulls, levels), size = terms, len(grouping.starts) + 1
        unit_of_cell = np.searchsorted(grouping.starts, np.arange(MOST_FINE_CODES), "right")
        parts, weights, singly, single_rows = np.zeros(size), np.zeros((2, size)), 0.0, np.zeros(2)
        for side, rows in enumerate(sides):
            for strata, [cells], n, y, d in self._rows(rows, objective, centre, grouping.place):
                units, pull = unit_of_cell.take(cells), pulls[side][strata]
                each = pull * (y - levels[strata] * d)
                parts += np.bincount(units, n * each, size)
                weights[side] += np.bincount(units, n * np.abs(pull), size)
                singly += float((n * each**2)[units == 0].sum())
                single_rows[side] += (n * pull**2)[units == 0].sum()
        freedom = (weights.sum(axis=1) ** 2 / (single_rows + np.square(weights[:, 1:]).sum(axis=1))).min() - 1
        without_each = -parts[1:][weights[:, 1:].any(axis=0)]
        variance = jackknife(without_each)
        if grouping.is_time and variance:
            long_run, its_freedom = long_run_variance(without_each)
            variance, freedom = max(variance, long_run), min(freedom, its_freedom)
        return as_normal(parts.sum() ** 2 / (variance + singly), freedom) if variance + singly else 0.0

    def _rows(
        self, rows: Selection, objective: Objective, centre: float, *more: int
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Of each leaf: its stratum, its cells in `more` columns, its rows, and what each adds to the level."""
        for cells, classes, stats in merged_cells(self._counter, [*self._places, *more], rows):
            y, d = objective.row_terms(classes, stats)
            strata = np.searchsorted(self._keys, self._keys_of(cells))
            yield strata, cells[len(self._places) :], stats[0].astype(float), y - centre * d, d

    def _keys_of(self, cells: np.ndarray) -> np.ndarray:
        return keys_of(
            np.array([bands.take(own) for bands, own in zip(self._band_of_cell, cells)], np.uint16)
        )
