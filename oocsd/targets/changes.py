"""The ways in which a subgroup can stand out between two sides. docs/methods/diff.md gives the method."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from oocsd.options.groups import Scale
from oocsd.stats.two_samples import Average, Moments, variance_of_difference
from oocsd.targets.contrasts import Contrast, nan_allowed
from oocsd.targets.sides import SideLanes, TwoSidedMetric

# A subgroup and all the other rows have the same evidence. This breaks the tie for the one that people would name.
_SECOND_CHOICE = 1 - 1e-6
_MOST_ROWS = 2 / 3  # of all; a larger part is better told as the rest
_MIX_CORRECTION = 20  # a shift that matters is seldom in doubt, so it gets little of alpha
_DAMPENING = 0.25  # two new values mirror each other; this ranks the culprit first


class Sided(Contrast):
    claims_offered = 2  # up or down
    has_sides = True

    def __init__(self, lanes: SideLanes, whole: np.ndarray) -> None:
        self.lanes, self.measure, self.whole = lanes, lanes.measure, whole

    def between(self, first: np.ndarray, second: np.ndarray) -> float:
        """The evidence of some rows against some others, and not against all."""
        among = copy(self)
        among.whole = first + second
        return among.sure_z(first).item() ** 2

    def sizes(self, counts: np.ndarray) -> np.ndarray:
        return self.lanes.rows(counts).sum(axis=0)

    def sizes_by_side(self, counts: np.ndarray) -> np.ndarray:
        return self.lanes.rows(counts)

    @nan_allowed
    def plain_levels(self, counts: np.ndarray, label: str | None) -> np.ndarray:
        """Of both sides together."""
        before, after = self.lanes.moments(counts)
        return self.lanes.centre + (before.z + after.z) / (before.d + after.d)

    def variance_between(self, counts: np.ndarray) -> np.ndarray:
        own, table = self.lanes.moments(counts), self.lanes.moments(self.whole)
        residuals = sum(one.z - one.d * all.z / all.d for one, all in zip(own, table))
        spread = sum(all.sample().variance * all.dd for all in table)
        return residuals**2 / (own[0].d + own[1].d) * (table[0].d + table[1].d) / (spread * self.all_rows)

    def _samples(self, counts: np.ndarray) -> tuple[Average, Average]:
        before, after = self.lanes.moments(counts)
        return before.sample(), after.sample()

    def _tie_break(self, counts: np.ndarray, is_named: np.ndarray) -> np.ndarray:
        """Near halves go by `is_named`. Otherwise, the smaller part is the finding."""
        share = self.sizes(counts) / self.all_rows
        return np.where((share < 1 - _MOST_ROWS) | (is_named & (share <= _MOST_ROWS)), 1, _SECOND_CHOICE)


class RateChange(Sided):
    """The subgroup's level changed by more or by less than that of the other rows would suggest, on every scale."""

    @nan_allowed
    def __init__(
        self, lanes: SideLanes, whole: np.ndarray, metric: TwoSidedMetric, scales: Sequence[Scale]
    ) -> None:
        super().__init__(lanes, whole)
        self.scales, self._jump = scales, metric.jump
        before, after = self._samples(whole)
        self._paces = {
            scale: np.nan_to_num((after.level - before.level) / self._span(scale, before, after)[0])
            for scale in scales
        }

    def z(self, counts: np.ndarray) -> np.ndarray:
        own, rest = self._samples(counts), self._samples(self.whole - counts)
        first, *others = (self._z_on(scale, own, rest) for scale in self.scales)
        for z in others:
            first = np.where(first * z > 0, np.where(np.abs(z) < np.abs(first), z, first), 0)
        return first * self._tie_break(counts, np.abs(_change(*own)) > np.abs(_change(*rest)))

    @nan_allowed
    def leads(self, counts: np.ndarray, whole: np.ndarray, label: str | None) -> np.ndarray:
        """Its level after, less what the other rows suggest on the first scale."""
        own, rest = self._samples(counts), self._samples(whole - counts)
        return surprise(self.scales[0], *(self.lanes.centre + one.level for one in (*own, *rest)))

    def excess(self, counts: np.ndarray) -> np.ndarray:
        """By how much it moves the overall level, beyond that."""
        shares = [
            one.d / all.d for one, all in zip(self.lanes.moments(counts), self.lanes.moments(self.whole))
        ]
        return np.nan_to_num(np.abs(self.leads(counts, self.whole, None)) * (shares[0] + shares[1]) / 2)

    def samples(self, counts: np.ndarray, whole: np.ndarray) -> list[tuple[int, np.ndarray]]:
        return list(zip((-1, 1, 1, -1), (*self.lanes.rows(counts), *self.lanes.rows(whole - counts))))

    def _span(
        self, scale: Scale, before: Average, after: Average
    ) -> tuple[np.ndarray | float, np.ndarray | float]:
        """What a uniform change is in proportion to, and the slope of that in the level."""
        if scale == "difference":
            return 1.0, 0.0
        level = self.lanes.centre + (before.level + after.level) / 2
        level = np.where(level > 1e-9 * self.lanes.centre, level, np.nan)  # less is a 0 that was rounded
        return (level, 1.0) if scale == "ratio" else (level * (1 - level), 1 - 2 * level)

    def _z_on(self, scale: Scale, own: tuple[Average, Average], rest: tuple[Average, Average]) -> np.ndarray:
        pace, spans = self._paces[scale], [self._span(scale, *pair) for pair in (own, rest)]
        lead = _change(*own) / spans[0][0] - _change(*rest) / spans[1][0]
        variance: np.ndarray | float = 0.0
        for (before, after), (span, slope) in zip((own, rest), spans):
            if scale == "difference":
                # Rows that are all alike show no variance, though a change would have brought some.
                least = (
                    np.minimum(np.abs(lead), np.abs(pace))
                    * self._jump
                    / (2 * np.minimum(before.size, after.size))
                )
                variance += np.maximum(variance_of_difference(before, after, lead), least)
            else:
                before = before._replace(variance=before.variance * (1 + pace * slope / 2) ** 2)
                after = after._replace(variance=after.variance * (1 - pace * slope / 2) ** 2)
                variance += variance_of_difference(before, after, lead * span) / span**2
        return lead / np.sqrt(variance)


class ShareChange(Sided):
    """The subgroup's share changed: of the denominators, or with `is_total` of the numerators."""

    is_of_shares = True

    def __init__(
        self, lanes: SideLanes, whole: np.ndarray, is_total: bool = False, is_strict: bool = True
    ) -> None:
        super().__init__(lanes, whole)
        self._is_total = is_total
        self.claims_offered *= _MIX_CORRECTION if is_strict and not is_total else 1

    def z(self, counts: np.ndarray) -> np.ndarray:
        before, after = self._shares(counts, self.whole)
        lead = _change(before, after)
        is_named = lead > 0
        if self._is_total:  # the part that changed more
            own, table = self.lanes.moments(counts), self.lanes.moments(self.whole)
            is_named = 2 * np.abs(own[1].z - own[0].z) > np.abs(table[1].z - table[0].z)
        return lead / np.sqrt(variance_of_difference(before, after, lead)) * self._tie_break(counts, is_named)

    @nan_allowed
    def leads(self, counts: np.ndarray, whole: np.ndarray, label: str | None) -> np.ndarray:
        return _change(*self._shares(counts, whole))

    def excess(self, counts: np.ndarray) -> np.ndarray:
        """In the units of the denominators after."""
        return np.nan_to_num(
            np.abs(self.leads(counts, self.whole, None)) * self.lanes.moments(self.whole)[1].d
        )

    def samples(self, counts: np.ndarray, whole: np.ndarray) -> list[tuple[int, np.ndarray]]:
        return list(zip((-1, 1), self.lanes.rows(whole)))

    def variance_between(self, counts: np.ndarray) -> np.ndarray:
        """Not about the mean, since a unit brings or takes all of its rows."""
        own, table = self._summed(counts), self._summed(self.whole)
        return (own[0].z + own[1].z) ** 2 / self.sizes(counts) / (table[0].zz + table[1].zz)

    def _summed(self, counts: np.ndarray) -> list[Moments]:
        return [one if self._is_total else one.of_denominators() for one in self.lanes.moments(counts)]

    def _shares(self, counts: np.ndarray, whole: np.ndarray) -> list[Average]:
        return [one.within(all).sample() for one, all in zip(self._summed(counts), self.lanes.moments(whole))]


class LevelGap(Sided):
    """The subgroup's level differs from that of the other rows of the same side."""

    def z(self, counts: np.ndarray) -> np.ndarray:
        lead, variance = self._gap(counts, self.whole)
        return lead / np.sqrt(variance)

    @nan_allowed
    def leads(self, counts: np.ndarray, whole: np.ndarray, label: str | None) -> np.ndarray:
        return self._gap(counts, whole)[0]

    def _gap(self, counts: np.ndarray, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And its variance. Each side counts by how well it shows the gap."""
        sums = np.zeros((3, counts.shape[1]))
        for own, rest in zip(self._samples(counts), self._samples(whole - counts)):
            gap, weight = own.level - rest.level, 1 / (1 / own.size + 1 / rest.size)
            terms = np.array([weight, weight * gap, weight**2 * variance_of_difference(own, rest, gap)])
            sums += np.where(np.isfinite(terms).all(axis=0), terms, 0)
        return sums[1] / sums[0], sums[2] / sums[0] ** 2


class MixEffect(Sided):
    """How far the shift of the subgroup's share moves the overall level, in some `unit`. It is for ranking alone."""

    def __init__(self, lanes: SideLanes, whole: np.ndarray, unit: float = 1.0) -> None:
        super().__init__(lanes, whole)
        self._leaf_values, self._unit = (ShareChange(lanes, whole), LevelGap(lanes, whole)), unit

    def z(self, counts: np.ndarray) -> np.ndarray:
        shift, gap = (one.leads(counts, self.whole, None) for one in self._leaf_values)
        # Of two new values, the finding is the one that accounts for the change, and not the one that dampens it.
        dampens = (self.lanes.rows(counts).min(axis=0) == 0) & (
            shift * gap * _change(*self._samples(self.whole)) < 0
        )
        return (
            shift * gap / self._unit * self._tie_break(counts, shift > 0) * np.where(dampens, _DAMPENING, 1)
        )


def _change(before: Average, after: Average) -> np.ndarray:
    return after.level - before.level


@nan_allowed
def surprise(scale: Scale, before: np.ndarray, after: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """A level after, less what it would be had it moved as the `others` did from before to after."""
    if scale == "difference":
        return after - before - (others[1] - others[0])
    if scale == "ratio":
        return after - before * others[1] / others[0]
    odds = before * others[1] * (1 - others[0])
    return after - odds / (odds + (1 - before) * others[0] * (1 - others[1]))
