"""From any boxes to a few short ones that just meet a demand."""

import math
from dataclasses import dataclass

import numpy as np

from oocsd.boxes import polish_kernel
from oocsd.boxes.evolution_arrays import Demand
from oocsd.boxes.polish_arrays import FREE, SET_LENGTHS, Draft, PolishScratch, Terms
from oocsd.boxes.sample import MOST_GROUPS, Rows
from oocsd.boxes.union import Union

_ONLY_MOVES = np.empty(0, np.int64)  # no column is a rival, so a condition can only shift or go
_SWEEPS = 3  # over all rivals, which is where the time goes
_LAST_SWEEPS = 4  # in which no shortfall is allowed. They end once nothing moves
_TIGHTENING = (1, 0.3, 0.1, 0.03)  # of the reach. By steps, so that all boxes share in meeting the demand
_REACH = 0.25  # of the budget, or of the union's rows times p(1 - p)
_PRICES = 0.001, 100.0  # to start from, since the price moves only by small steps
_PRICE_STEP = 0.3  # in logs. Longer steps overshoot, and a box that is dropped on the way stays lost
_NARROWING = 1.5  # a new box seeks rows that are this many times as pure, at each step
_LEAST_DEVIATIONS = 5  # a box is the best of very many, so fewer could be chance
_LEAST_EARNING = 2  # rows put right by a condition. Chance offers about as many


@dataclass(frozen=True)
class BoxLimits:
    boxes: int
    conditions: int
    min_size: float
    earning: float  # what a condition must gain, in standard deviations of the union's whole gain


@dataclass(frozen=True)
class Polished:
    union: Union
    counts: np.ndarray  # of the union's positives and negatives
    profit: float
    is_met: bool
    length: float  # its conditions, with sets counting for more than one
    price: float
    condition_cost: float  # in positives

    def merit(self, condition_cost: float) -> tuple[bool, float]:
        return self.is_met, self.profit - condition_cost * self.length


def price_at(counts: np.ndarray, demand: Demand) -> float:
    """The price of slack at which rows like these are just worth taking."""
    cost = demand.allowance - float(demand.slack(counts))
    return float(np.clip(demand.profit(counts) / max(cost, 0.05 * counts[0], 1e-9), *_PRICES))


class Polisher:
    """By the method of multipliers: falling short of the demand has a price, which moves until it is just met."""

    def __init__(self, rows: Rows, seeds: Union, demand: Demand, limits: BoxLimits, price: float) -> None:
        self._rows, self._demand, self._limits = rows, demand, limits
        self._price, self._totals, words = price, rows.totals, -(-len(rows.tallies) // 64)
        seeds = Union.of([seeds, seeds.only([0])])  # the last box is a spare, for `grow`
        self._draft = Draft(
            columns=seeds.columns,
            allows=seeds.allows,
            lengths=_lengths(rows, seeds),
            passes=np.empty((*seeds.columns.shape, words), np.uint64),
            holds=np.empty((len(seeds), words), np.uint64),
            is_kept=np.arange(len(seeds)) < len(seeds) - 1,
            alone=np.zeros(len(seeds), np.int64),
            barred=np.zeros(seeds.columns.shape, np.int64),
        )
        self._scratch = PolishScratch(
            covered=np.empty(words, np.uint64),
            chosen=np.empty(words, np.uint64),
            members=np.empty(len(rows.tallies), np.uint32),
            histogram=np.empty(2 * MOST_GROUPS, np.int64),
            order=np.empty(MOST_GROUPS, np.int64),
            keys=np.empty(MOST_GROUPS),
            best=np.empty(seeds.allows.shape[2], np.uint8),
        )
        polish_kernel.mark(rows, self._draft, 0, len(seeds) - 1)
        self._weigh()

    def grow(self, rivals: np.ndarray) -> None:
        """Add a box for the rows left. It narrows by steps, since no one condition may pay at the full price."""
        rows, draft, box = self._rows, self._draft, len(self._draft.columns) - 1
        draft.columns[box], draft.lengths[box], draft.is_kept[box] = FREE, 0, True
        polish_kernel.mark(rows, draft, box, box + 1)
        per_positive = 1 + self._price * self._demand.per_positive
        paying_rate = self._per_row / per_positive
        cost = self._condition_cost / per_positive
        for _ in range(draft.columns.shape[1]):
            self._weigh()
            counts = rows.counts(draft.alone[box])
            rate = min(paying_rate, _NARROWING * counts[0] / max(1e-9, counts.sum()))
            terms = Terms(Demand.budget(0), rate, 1000 * rows.size, cost, self._limits.min_size)
            if not polish_kernel.sweep(rows, terms, draft, self._scratch, rivals, 1, box):
                break
        self._weigh()
        self._sweep(rivals)

    def polish(self, rivals: np.ndarray) -> Polished:
        """Each condition may give way to one on any of the columns `rivals`."""
        self._sweep(_ONLY_MOVES)
        self._prune(least_earning=-math.inf)  # a leaf may earn nothing until its conditions have had a turn
        for _ in range(_SWEEPS):
            moves = self._sweep(rivals)
            self._reprice()
            self._prune(least_earning=0)
            if not moves:
                break
        return self.fit()

    def fit(self) -> Polished:
        """Shift the conditions until the demand is just met, and give up boxes if that is not enough."""
        for tightness in _TIGHTENING:
            self._sweep(_ONLY_MOVES, tightness)
            self._reprice(tightness)
        while True:
            for _ in range(_LAST_SWEEPS):
                if not self._sweep(_ONLY_MOVES, tightness=0):
                    break
            earnings = self._earnings()
            is_met = bool(self._demand.slack(self._counts) >= 0 and earnings.min() > -math.inf)
            if is_met or self._draft.is_kept.sum() == 1:
                break
            self._drop_box(earnings)
        draft = self._draft
        return Polished(
            Union(draft.columns, draft.allows).only(draft.is_kept),
            self._counts,
            float(self._demand.profit(self._counts)),
            is_met,
            float(draft.lengths[draft.is_kept].sum()),
            self._price,
            self._condition_cost,
        )

    def _sweep(self, rivals: np.ndarray, tightness: float = 1.0) -> int:
        terms = Terms(
            self._demand, self._price, tightness * self._reach, self._condition_cost, self._limits.min_size
        )
        moves = polish_kernel.sweep(self._rows, terms, self._draft, self._scratch, rivals, self._room, 0)
        if moves:
            self._weigh()
        return moves

    def _reprice(self, tightness: float = 1.0) -> None:
        """Never while pruning. Many boxes cannot give up the rows that they share, so the price would run away."""
        step = -float(self._demand.slack(self._counts)) / (tightness * self._reach)
        self._price *= math.exp(min(_PRICE_STEP, max(-_PRICE_STEP, step)))

    def _prune(self, least_earning: float) -> None:
        """The weakest box or condition goes, and the others may take its place, until the limits are kept."""
        draft = self._draft
        while True:
            earnings, boxes = self._earnings(), draft.is_kept.sum()
            if boxes > self._limits.boxes or (boxes > 1 and earnings.min() <= least_earning):
                self._drop_box(earnings)
            elif self._room < 0:
                earned = np.where(self._is_used, -self._gain(draft.barred), np.inf)
                box, slot = divmod(int(earned.argmin()), earned.shape[1])
                draft.columns[box, slot], draft.lengths[box, slot] = FREE, 0
                polish_kernel.mark(self._rows, draft, box, box + 1)
                self._weigh()
            else:
                return
            self._sweep(_ONLY_MOVES)

    def _drop_box(self, earnings: np.ndarray) -> None:
        self._draft.is_kept[earnings.argmin()] = False
        self._weigh()

    def _weigh(self) -> None:
        self._counts = self._rows.counts(polish_kernel.weigh(self._rows, self._draft, self._scratch))

    def _earnings(self) -> np.ndarray:
        """What each box gains by the rows that it alone holds, after paying for its conditions."""
        draft = self._draft
        earnings = self._gain(draft.alone) - self._condition_cost * draft.lengths.sum(axis=1)
        alone, rest = self._rows.counts(draft.alone), self._totals - self._counts
        earnings = np.where(_stands_out(alone, rest), earnings, np.minimum(earnings, 0))
        earnings[alone.sum(axis=0) < self._limits.min_size] = -np.inf
        earnings[~draft.is_kept] = np.inf
        return earnings

    def _gain(self, tallies: np.ndarray) -> np.ndarray:
        counts = self._rows.counts(tallies)
        return self._demand.profit(counts) + self._price * (
            self._demand.slack(counts) - self._demand.allowance
        )

    @property
    def _per_row(self) -> float:
        """What a row costs, in positives."""
        return self._demand.toll + self._price * self._demand.per_row

    @property
    def _reach(self) -> float:
        demand, size = self._demand, max(1.0, self._counts.sum())
        if not demand.per_positive:
            return _REACH * max(1.0, demand.allowance)
        return float(_REACH * size * demand.per_row * (1.05 - demand.per_row))

    @property
    def _is_used(self) -> np.ndarray:
        return (self._draft.columns != FREE) & self._draft.is_kept[:, None]

    @property
    def _room(self) -> int:
        return self._limits.conditions - int(self._is_used.sum())

    @property
    def _condition_cost(self) -> float:
        per_negative = self._per_row
        per_positive = 1 + self._price * self._demand.per_positive - per_negative
        positives, negatives = self._counts.tolist()
        variance = per_positive**2 * positives + per_negative**2 * negatives * self._rows.negative_weight
        usual = max(
            _LEAST_EARNING * (per_positive + per_negative), self._limits.earning * math.sqrt(variance)
        )
        return self._demand.caution * usual


def _stands_out(boxes: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Any rows would use up slack and add positives. A box is for those that are plainly purer than the rest."""
    sizes, others = boxes.sum(axis=0), max(0.0, rest.sum())
    # The arcsine of a rate's root has the same variance whatever the rate.
    inside, outside = (
        np.arcsin(np.sqrt(np.clip(one[0] / np.maximum(1e-9, one.sum(axis=0)), 0, 1))) for one in (boxes, rest)
    )
    return (
        2 * (inside - outside) * np.sqrt(sizes * others / np.maximum(1e-9, sizes + others))
        >= _LEAST_DEVIATIONS
    )


def _lengths(rows: Rows, union: Union) -> np.ndarray:
    occurs = rows.occurs[union.columns, : union.allows.shape[2]]
    allowed = (occurs & (union.allows != 0)).sum(axis=2)
    listed = np.where(rows.is_ordered[union.columns], 1, np.minimum(allowed, occurs.sum(axis=2) - allowed))
    return np.where(union.columns == FREE, 0, SET_LENGTHS[listed])
