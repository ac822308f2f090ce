"""The permutation test of a mean, computed from the table's histogram. docs/methods/significance.md gives the method.

The sets of n rows with the sum s are counted by the coefficient of e^(un + ts) in the product, over all rows,
of 1 + e^(u + t * value). The saddle point of that product gives a bound, and an integral through it the rest.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oocsd.stats.classes import log_choose
from oocsd.stats.distribution import Distribution

_IN_DOUBT = (-12.0, 8.0)  # outside these logarithms of a corrected bound, a sharper one changes no verdict
_PEAK_OF_COINS = 0.4689  # no count of independent coins is likelier than this over its standard deviation
_NEGLIGIBLE = 18.0  # terms below e to the minus this are left out

# The step at the observed sum is replaced by a normal ramp that lies above it everywhere.
_RAMPS_PER_DEVIATION = 50  # a narrower ramp wastes less, but takes more frequencies
_RAMP_LEAD = 2.5  # in the ramp's own deviations
_RAMP_AT_STEP = 0.9937  # the normal distribution function at _RAMP_LEAD
_MOST_FREQUENCIES = 600  # this caps the time of one test
_ANGLES = 19  # around the peak; further out, terms are negligible
_TERMS_AT_ONCE = 1 << 17  # a few MB, where all of a small group's would take over a hundred


def log_p_of_mean(excess: float, size: int, residuals: Distribution, hypotheses: int = 1) -> float:
    """log P(a random set of `size` rows has a mean at least `excess` above the table's), never too low.

    It uses the target's own distribution, so unlike a t-test it holds for small groups and long tails.
    """
    rows = residuals.rows
    if excess <= 0 or size == rows or residuals.values[-1] <= 0:
        return 0.0
    total = min(excess * size, residuals.largest_sum(size) * (1 - 1e-6))
    # A value that reaches the sum by itself would blunt the bound, so any set that has one counts as reaching it.
    rest = residuals.where(residuals.values <= 2 * total)
    if rest.rows <= size or len(rest.values) < 2 or total <= size * rest.mean:
        return 0.0
    with np.errstate(all="ignore"):  # a step that overflows is not taken
        saddle = _Saddle.of(rest, size, total)
    log_sets = log_choose(rows, size)
    p_of_giant = -math.expm1(log_choose(rest.rows, size) - log_sets)
    if p_of_giant < 1e-3:  # the difference of logarithms has too few digits
        p_of_giant = (rows - rest.rows) * size / rows

    def log_p(log_share: float) -> float:
        of_rest = saddle.height + log_share - log_sets
        return min(0.0, float(np.logaddexp(of_rest, math.log(p_of_giant))) if p_of_giant else of_rest)

    bound = log_p(math.log(min(1, _PEAK_OF_COINS / saddle.size_deviation)))
    if not _IN_DOUBT[0] < bound + math.log(hypotheses) < _IN_DOUBT[1]:
        return bound
    share = saddle.share_reaching(log_sets - saddle.height)
    return min(bound, log_p(math.log(share))) if share > 0 else bound


@dataclass(frozen=True)
class _Saddle:
    """Each row is taken on its own, with the odds e^(u + t * value), so that `size` and `total` are typical."""

    table: Distribution
    size: int
    total: float
    u: float
    t: float

    @classmethod
    def of(cls, table: Distribution, size: int, total: float) -> "_Saddle":
        """By Newton's method. Any point gives a valid bound, so it need not converge."""
        point = cls(table, size, total, math.log(size / (table.rows - size)), 0.0)
        for _ in range(60):
            taken = table.counts * point.chances
            lacking = size - taken.sum()
            short = total - taken @ table.values - point.centre * lacking
            step_t = short / point.sum_deviation**2
            step_u = lacking / point.size_deviation**2 - point.centre * step_t
            if (lacking / point.size_deviation) ** 2 + short * step_t < 1e-4 and point.t:
                break
            trials = (
                cls(table, size, total, point.u + step_u / 2**halvings, point.t + step_t / 2**halvings)
                for halvings in range(40)
            )
            lower = next((one for one in trials if one.t > 0 and one.height < point.height), None)
            if lower is None or lower.size_deviation < 1e-3 or not lower.sum_deviation:
                return lower if lower and lower.height < 0 else point
            point = lower
        return point

    @cached_property
    def _log_weights(self) -> np.ndarray:
        return np.logaddexp(0, self.u + self.t * self.table.values)

    @cached_property
    def height(self) -> float:
        """The logarithm of a bound on the number of sets that reach the total."""
        return float(self._log_weights @ self.table.counts - self.u * self.size - self.t * self.total)

    @cached_property
    def chances(self) -> np.ndarray:
        return -np.expm1(-self._log_weights)

    @cached_property
    def variances(self) -> np.ndarray:
        return self.table.counts * self.chances * np.exp(-self._log_weights)

    @cached_property
    def size_deviation(self) -> float:
        return math.sqrt(self.variances.sum()) or math.ulp(1)

    @cached_property
    def centre(self) -> float:
        return float(self.variances @ self.table.values / self.size_deviation**2)

    @cached_property
    def sum_deviation(self) -> float:
        """Among sets of one size."""
        return math.sqrt(self.variances @ (self.table.values - self.centre) ** 2)

    def share_reaching(self, rarity: float) -> float:
        """The sets of the right size that reach the total, as a share of e^height, by Fourier inversion.

        The grid folds other sizes and sums onto those that are wanted, which can only add to the share.
        `rarity` is minus the logarithm of the p-value's bound.
        """
        if not self.t or not self.sum_deviation:
            return 1.0
        step = 2 * math.pi / max(8 * self.sum_deviation, (max(rarity, 0) + 10) / self.t)
        highest = min(6 * _RAMPS_PER_DEVIATION / self.sum_deviation, _MOST_FREQUENCIES * step)
        ramp, frequencies = 6 / highest, np.arange(0, highest, step)
        if self.t * ramp > 1:  # so wide a ramp would give more than the bound
            return 1.0
        spacing = min(self.sum_deviation / self.size_deviation / 16, 0.05 / self.t)
        coarse = _Saddle(self.table.coarsened(spacing), self.size, self.total, self.u, self.t)
        z = self.t + 1j * frequencies
        transform = np.exp(z * ramp * _RAMP_LEAD + (z * ramp) ** 2 / 2) / (z * _RAMP_AT_STEP)
        at_once = max(1, _TERMS_AT_ONCE // (_ANGLES * len(coarse.table.values)))
        parts = np.split(frequencies, range(at_once, len(frequencies), at_once))
        terms = (transform * np.concatenate(list(map(coarse._characteristic, parts)))).real
        return float(terms.sum() - terms[0] / 2) * step / math.pi

    def _characteristic(self, frequencies: np.ndarray) -> np.ndarray:
        """E[e^(i * frequency * (sum - total)); the size is right], for each frequency."""
        turns = np.exp(1j * np.outer(frequencies, self.table.values - self.centre))
        # The magnitude is at most e^(|resultant| * cos(angle + its argument) - variance), which shows where to look.
        resultants = turns @ self.variances
        step = 2 * math.pi / max(_ANGLES, math.ceil(6 * self.size_deviation + 6))
        angles = (np.round(-np.angle(resultants) / step)[:, None] + np.arange(_ANGLES) - _ANGLES // 2) * step
        matters = (resultants[:, None] * np.exp(1j * angles)).real > self.size_deviation**2 - _NEGLIGIBLE
        owners, angles = np.nonzero(matters)[0], angles[matters]
        factors = np.exp(1j * angles)[:, None] * (self.chances * turns)[owners] + (1 - self.chances)
        log_sizes = np.log(np.maximum(factors.real**2 + factors.imag**2, 1e-300)) @ self.table.counts / 2
        arguments = np.angle(factors) @ self.table.counts
        wanted = angles * self.size + frequencies[owners] * (self.total - self.size * self.centre)
        found = np.zeros(len(frequencies), complex)
        np.add.at(found, owners, np.exp(log_sizes + 1j * (arguments - wanted)))
        return found * step / (2 * math.pi)
