"""Choosing the columns: add the one that explains most given the others, then try removals and swaps."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from oocsd.factors.design import Design, Outcomes
from oocsd.stats.normal import log_chi_squared_tail

MOST_FACTORS = 10
_LEAST_OF_EXPLAINED = 0.004  # a column that adds less of what the others explain is not worth a line
# A band hides up to this much of a smooth effect, which a copy of its column would pick up.
_LEFT_IN_BANDS = 0.03
_STANDS_IN = 0.5  # of what a factor adds, and of its effect: most of each
_LEAST_UNITS = 15  # Kish's. A band in fewer may owe its level to them
_RIDGE = 1e-3  # in rows. It keeps twins solvable, and is too small to shrink anything


@dataclass(frozen=True)
class Gains:
    """Of adding each column to a model."""

    net: np.ndarray  # the squares that it explains, less twice those of chance
    chi_squared: np.ndarray
    freedom: np.ndarray
    trend: np.ndarray  # the chi-squared of just a slope along its scale

    def log_p(self, column: int, inflation: float = 1.0) -> float:
        """The better of its tests, corrected for that choice."""
        tests = [
            (self.chi_squared[column], self.freedom[column]),
            *[(self.trend[column], 1)] * bool(self.trend[column]),
        ]
        return math.log(len(tests)) + min(
            log_chi_squared_tail(value / inflation, freedom) for value, freedom in tests
        )


class StepwiseChoice:
    """The chosen columns are swept out of the normal equations, which then hold what each other one could add."""

    def __init__(self, design: Design, outcomes: Outcomes, log_alpha: float) -> None:
        self._design, self._outcomes, self._log_alpha = design, outcomes, log_alpha
        weights, self._rows = outcomes.weights, float(outcomes.rows.sum())
        pairs, sums = design.normal_equations(weights, outcomes.rows * outcomes.y - weights * outcomes.level)
        sizes, self._total = pairs.diagonal().copy(), outcomes.total
        self._ridge = _RIDGE * weights.sum() / self._rows
        pairs -= np.outer(sizes, sizes / weights.sum())
        pairs[np.diag_indices(len(sizes))] += self._ridge
        self._pairs, self._sizes = pairs, sizes
        self._swept = np.block([[pairs, sums[:, None]], [sums, self._total]])
        self._slopes = np.concatenate(
            [_slope(sizes[block], one.on_scale) for block, one in zip(design.blocks, design.bands)]
        )
        self._by_size = defaultdict[int, list[int]](list)
        for column, one in enumerate(design.bands):
            self._by_size[len(one)].append(column)
        self.chosen: list[int] = []
        self._freedom, self._refused = 1.0, set[int]()
        self._alone = self._gains().net

    def run(self) -> dict[int, list[int]]:
        """The chosen columns, each with its stand-ins."""
        for _ in range(MOST_FACTORS):  # swaps seldom take more than two turns
            while len(self.chosen) < MOST_FACTORS and (best := self._best(self._gains())) is not None:
                self._toggle(best)
            before, stand_ins = set(self.chosen), dict[int, list[int]]()
            for column in self.chosen[::-1]:
                stand_ins |= self._reconsidered(column)
            if set(self.chosen) == before:
                break
        return stand_ins

    def _reconsidered(self, column: int) -> dict[int, list[int]]:
        """It is taken out, and the best is put in its place."""
        beside, effects = self._gains(), self._swept[:-1, -1].copy()
        self._toggle(column)
        gains = self._gains()
        if gains.log_p(column, self._inflation(column, effects)) > self._log_alpha:
            self._refused.add(column)
        if (best := self._best(gains)) is None:
            return {}
        self._toggle(best)
        rivals = np.flatnonzero(
            gains.net - np.maximum(beside.net, 0) >= _STANDS_IN * gains.net[best]
        ).tolist()
        stand_ins = [
            one
            for one in sorted(rivals, key=lambda one: -gains.net[one])
            if one not in self.chosen and gains.log_p(one) <= self._log_alpha and self._echoes(one, best)
        ]
        return {best: stand_ins}

    def _echoes(self, other: int, factor: int) -> bool:
        """Whether it tells a factor's effect on its own. One that does so only beside other factors is no twin."""
        own, theirs = self._design.blocks[factor], self._design.blocks[other]
        effects = self._swept[own, -1]
        told = np.square(self._pairs[theirs, own] @ effects) / (self._sizes[theirs] + self._ridge)
        return bool(told.sum() >= _STANDS_IN * effects @ self._pairs[own, own] @ effects)

    def _best(self, gains: Gains) -> int | None:
        least = np.maximum(
            _LEAST_OF_EXPLAINED * (self._total - self._swept[-1, -1]), _LEFT_IN_BANDS * self._alone
        )
        for column in np.argsort(-gains.net, kind="stable").tolist():
            is_open = column not in self.chosen and column not in self._refused
            if is_open and gains.net[column] > least[column] and gains.log_p(column) <= self._log_alpha:
                return column
        return None

    def _gains(self) -> Gains:
        """Columns with equally many bands are solved together."""
        swept, found = self._swept, np.zeros((3, len(self._design.blocks)))
        for size, columns in self._by_size.items():
            if columns := [one for one in columns if one not in self.chosen]:
                own = np.array([self._design.blocks[one].start for one in columns])[:, None] + np.arange(size)
                pairs, sums, slopes = swept[own[:, :, None], own[:, None]], swept[own, -1], self._slopes[own]
                inverse, form = np.linalg.inv(pairs), "ci,cij,cj->c"
                found[0, columns] = np.einsum(form, sums, inverse, sums)
                found[1, columns] = size - self._ridge * np.einsum("cii->c", inverse)
                found[2, columns] = (slopes * sums).sum(axis=1) ** 2 / (
                    np.einsum(form, slopes, pairs, slopes) + self._ridge
                )
        gain, freedom, trend = found
        noise = self._outcomes.noise(swept[-1, -1], self._freedom)
        net = np.maximum(gain - 2 * freedom * noise, trend - 2 * noise)
        return Gains(net, gain / noise, np.maximum(1, freedom), trend / noise)

    def _toggle(self, column: int) -> None:
        """Goodnight's sweep, on a block. Its reverse takes the column out again."""
        swept, block, sign = self._swept, self._design.blocks[column], -1 if column in self.chosen else 1
        inverse = np.linalg.inv(swept[block, block])
        scaled = inverse @ swept[block]
        swept -= swept[:, block] @ scaled
        swept[block], swept[:, block] = sign * scaled, sign * scaled.T
        swept[block, block] = -inverse
        self._freedom += sign * (len(inverse) - 1)
        self.chosen = [one for one in self.chosen if one != column] + [column] * (sign > 0)

    def _inflation(self, column: int, effects: np.ndarray) -> float:
        """How many times more the sums of its bands vary than its test assumed, where its `effects` lie.

        Long tails, rare classes, uneven weights and units all make them vary more. Their residuals show by how much.
        """
        design, outcomes, swept = self._design, self._outcomes, self._swept
        fitted = np.full(len(outcomes.d), 0.0)
        for one in self.chosen:
            fitted += swept[design.blocks[one], -1].take(design.codes[one])
        fitted += outcomes.level - np.average(fitted, weights=outcomes.weights)
        residuals = outcomes.y - outcomes.d * fitted
        own = design.codes[column]
        size = len(design.bands[column])
        squares = np.bincount(own, outcomes.rows * residuals**2, size)
        weights = np.bincount(own, outcomes.weights, size)
        spans = np.bincount(own, outcomes.weights * outcomes.d, size)
        usual = weights * outcomes.noise(swept[-1, -1], self._freedom)
        seen = [usual, squares, spans * squares.sum() / spans.sum()]
        for units in outcomes.units[column]:
            cells = (
                np.bincount(units * size + own, one, size * (units.max() + 1)).reshape(-1, size)
                for one in (outcomes.rows * residuals, outcomes.weights)
            )
            seen.append(_between_units(*cells))
        leverage = (
            effects[design.blocks[column]] - np.average(effects[design.blocks[column]], weights=weights)
        ) ** 2
        return float(leverage @ np.max(seen, axis=0) / (leverage @ usual)) if leverage @ usual > 0 else 1.0


def _between_units(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The variance of each band's sum, from its part in each unit. The residuals still hold the band's effect.

    That is taken out where many units show it, or no effect could outgrow the noise that it seems to make.
    """
    shares = weights / np.maximum(weights.sum(axis=0), np.finfo(float).tiny)
    is_spread = np.square(shares).sum(axis=0) <= 1 / _LEAST_UNITS
    shares *= is_spread
    return np.square((sums - shares * sums.sum(axis=0)) / (1 - shares)).sum(axis=0)  # as by the jackknife


def _slope(sizes: np.ndarray, on_scale: int) -> np.ndarray:
    """Each band's rank among the rows on the scale, about their middle."""
    own = sizes[:on_scale]
    return np.pad((np.cumsum(own) - own / 2) / (own.sum() or 1) - 0.5, (0, len(sizes) - on_scale))
