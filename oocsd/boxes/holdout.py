"""What boxes found on half of the rows do on the other half."""

from dataclasses import dataclass

import numpy as np

from oocsd.boxes.evolution_arrays import Demand
from oocsd.boxes.polish import Polished
from oocsd.boxes.sample import Rows
from oocsd.boxes.search import BoxSearch
from oocsd.boxes.trees import take_leaves
from oocsd.results.plans import TestReach

_ON_TWICE_THE_ROWS = 0.8  # of the overfitting. More rows lessen it, and more restarts add to it. Measured
_FEWEST_RESTARTS = 2  # the best of them is taken, as in the real hunt
# The search on all rows has so many for each one here, so that five halvings cost about as much.
_RESTARTS_FOR_EACH = 5


@dataclass(frozen=True)
class Halving:
    """The outcome of one. Each array has the positives and the negatives."""

    trained: np.ndarray
    unseen: np.ndarray
    greedy: np.ndarray  # unseen too
    positives: float  # among all the unseen rows


def halve(
    search: BoxSearch, quarters: tuple[Rows, Rows], demand: Demand, pureness: float | None, seed: list[int]
) -> Halving:
    """The search is on one half. Each unseen quarter shows how much higher to aim, and the other one judges that."""
    restarts = range(max(_FEWEST_RESTARTS, search.hunt.restarts // _RESTARTS_FOR_EACH))
    found = search.best_of([search.restart(demand, [*seed, restart]) for restart in restarts], demand)
    greedy = search.greedy.boxes(take_leaves(search.greedy.counts, demand, search.hunt.per_box))
    trained, unseen = np.zeros((2, 2))
    for judging, guiding in (quarters, quarters[::-1]) if found.is_met else ():
        aimed = _aimed(search, found, pureness, demand.toll, guiding)
        trained += aimed.counts / 2
        unseen += aimed.union.counts(judging)
    greedy_counts = np.sum([greedy.counts(quarter) for quarter in quarters], axis=0)
    return Halving(trained, unseen, greedy_counts, sum(quarter.totals[0] for quarter in quarters))


def _aimed(
    search: BoxSearch, found: Polished, pureness: float | None, toll: float, quarter: Rows
) -> Polished:
    counts = found.union.counts(quarter)
    if pureness is None or not counts.sum() or counts[0] >= pureness * counts.sum():
        return found
    aim = found.counts[0] / found.counts.sum() + pureness - counts[0] / counts.sum()
    return search.towards(found, pureness, aim, toll)


class Outlook:
    """What the halvings say of boxes that are found on all rows."""

    def __init__(self, halvings: list[Halving], base_rate: float) -> None:
        self.test = _summarise([one.unseen for one in halvings], halvings)
        self.greedy_test = _summarise([one.greedy for one in halvings], halvings)
        self._base_rate, self._excess = base_rate, 0.0
        trained = _pooled([one.trained for one in halvings])
        if trained and self.test.pureness is not None and (lost := trained - self.test.pureness) > 0:
            # What training claims beyond each unit of pureness that it truly adds to the table's.
            self._excess = _ON_TWICE_THE_ROWS * lost / max(1e-9, self.test.pureness - base_rate)

    def aim(self, pureness: float) -> float:
        """The training pureness that gives this one on unseen rows. Where the gain is mostly chance, none does."""
        if pureness <= self._base_rate or self._excess > 1:
            return pureness
        return min(1.0, pureness + (pureness - self._base_rate) * self._excess)

    def expected(self, trained: float) -> float:
        """The pureness on unseen rows."""
        return min(trained, self._base_rate + (trained - self._base_rate) / (1 + self._excess))


def _pooled(counts: list[np.ndarray]) -> float | None:
    positives, negatives = np.sum(counts, axis=0).tolist()
    return positives / (positives + negatives) if positives + negatives else None


def _summarise(counts: list[np.ndarray], halvings: list[Halving]) -> TestReach:
    captures = np.array([own[0] / max(1, one.positives) for own, one in zip(counts, halvings)])
    purenesses = np.array([own[0] / own.sum() for own in counts if own.sum()])
    return TestReach(
        capture=float(captures.mean()),
        capture_sd=float(captures.std(ddof=1)),
        pureness=_pooled(counts),
        pureness_sd=float(purenesses.std(ddof=1)) if len(purenesses) > 1 else None,
        halvings=len(halvings),
    )
