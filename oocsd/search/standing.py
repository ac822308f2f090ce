"""How high a round's winner stands: over the other rows, the table's level, and what other findings explain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.search.candidates import Driver
from oocsd.search.problem import Problem

# Of its lead in its round, a finding keeps this much over any level that it must beat. With none, the best
# description would take in low rows until it sat just on that level.
_LEAST_LEAD = 0.25
_CLEAR_EVIDENCE = (
    9.0  # three standard errors; the search has been paid for in the test against the other rows
)


@dataclass(frozen=True)
class Standing:
    """Its levels are heights: of the class or direction that it claims, and negated where that is low."""

    driver: Driver
    claim: int
    share: float  # of the rows in its round
    own: float
    rest: float  # of the other rows in its round
    left: float  # of all rows in its round

    @classmethod
    def of(cls, driver: Driver, problem: Problem) -> "Standing":
        evidence, whole = problem.objective.evidence, problem.objective.whole
        [claim] = evidence.leading_claims(driver.counts).tolist()
        heights = evidence.heights(np.hstack([driver.counts, whole - driver.counts, whole]))[claim]
        share = problem.objective.sizes(driver.counts)[0] / problem.objective.all_rows
        return cls(driver, claim, float(share), *heights.tolist())

    def is_diluted(self, level: float) -> bool:
        """Whether it owes most of its lead to how low the other rows are."""
        return self.own - level < _LEAST_LEAD * (self.own - self.rest)

    def excess_over(self, level: float) -> float:
        return self.driver.excess * (
            1 if level <= self.left else (self.own - level) / abs(self.own - self.left)
        )

    def keeps_lead(self, height: float, level: float, times: float = 1.0) -> bool:
        """Whether so many `times` its rows, at this `height`, are far enough above the level in standard errors."""
        return (height - level) * math.sqrt(times) >= _LEAST_LEAD * abs(self.own - self.left)

    def is_beyond(self, level: float, problem: Problem) -> bool:
        """Far enough and significantly. Its round's own test settles a level no higher than that of its rows."""
        if (
            level <= self.left < self.own
        ):  # an AUC can be worse than the rest's, and yet better than that of both
            return True
        evidence, counts, whole = problem.objective.evidence, self.driver.counts, problem.objective.whole
        [lesser] = evidence.against(
            np.full(self.claim + 1, level), counts, whole, by_rows := evidence.score(counts)
        )
        by_units = self.driver.evidence / by_rows[0]
        return self.keeps_lead(self.own, level) and bool(lesser * by_units >= _CLEAR_EVIDENCE)

    def is_only(self, others: Sequence["Standing"], problem: Problem) -> bool:
        """Whether it is about as high as its rows should be for lying in some other findings of its claim."""
        objective, own = problem.objective, problem.space.box(self.driver.conditions)
        boxes = [problem.space.box(one.driver.conditions) for one in others]
        counts = problem.counter.count_boxes([*boxes, *(own + box for box in boxes)], objective.measure)
        everywhere, inside = objective.sizes(counts).reshape(2, -1)
        [size] = objective.sizes(self.driver.counts)
        further = np.maximum(inside / size - (everywhere - inside) / (objective.all_rows - size), 0)
        gains = [one._gain_from(self.rest, objective.is_rate) for one in others]
        return not self.is_beyond(self.rest + float(further @ gains), problem)

    def _gain_from(self, start: float, is_rate: bool) -> float:
        """What its cause would add to rows of that level: the most of a like difference, ratio or odds ratio."""
        gain = self.own - self.rest
        if is_rate:
            high, low = start * self.own * (1 - self.rest), (1 - start) * (1 - self.own) * self.rest
            return min(1 - start, max(gain, high / (high + low) - start if high else 0))
        return gain * max(1, start / self.rest if self.rest > 0 else 0)
