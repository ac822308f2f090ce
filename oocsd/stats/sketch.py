"""A bounded summary of a number column that does not depend on the order of its rows."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

MOST_BUCKETS = 1 << 14  # some sixty for each fine cut, in under 400 KB


@dataclass(frozen=True)
class Sketch:
    """Buckets of values that share their leading bits: as many bits as MOST_BUCKETS allows."""

    lows: np.ndarray
    highs: np.ndarray
    counts: np.ndarray

    @property
    def is_exact(self) -> bool:
        return bool((self.lows == self.highs).all())

    @property
    def median(self) -> float:
        return self.quantile(0.5)

    def quantile(self, share: float) -> float:
        running = np.cumsum(self.counts)
        return float(self.highs[np.searchsorted(running, running[-1] * share)])

    def take(self, index: np.ndarray) -> "Sketch":
        return Sketch(self.lows[index], self.highs[index], self.counts[index])

    def joined(self, other: "Sketch") -> "Sketch":
        """The buckets of both, in order."""
        both = Sketch(*map(np.append, vars(self).values(), vars(other).values()))
        return both.take(np.argsort(both.lows, kind="stable"))


class Sketcher:
    """It takes values batch by batch, and passes over NaN."""

    def __init__(self) -> None:
        self.sketch, self._shift = Sketch(np.empty(0), np.empty(0), np.empty(0, np.int64)), 0

    def add(self, batch: np.ndarray, rows: np.ndarray | None = None) -> None:
        """`rows` says how many rows each value stands for, if not one."""
        values = batch + 0.0  # adding zero turns -0.0 into 0.0
        values.sort()
        values = values[: np.searchsorted(values, values.dtype.type(np.nan))].astype(float, copy=False)
        if not self._shift:  # a few of the values need no coarser buckets than all do, and show that quickly
            self._shift = _least_shift(values[:: 1 + len(values) // (3 * MOST_BUCKETS)], 0)
        edges = np.append(_starts(values, self._shift), len(values))
        counts = np.diff(edges if rows is None else np.append(0, rows[np.argsort(batch)].cumsum())[edges])
        both = Sketch(values[edges[:-1]], values[edges[1:] - 1], counts)
        both = self.sketch.joined(both) if len(self.sketch.counts) else both
        self._shift = _least_shift(both.lows, self._shift)
        if len(starts := _starts(both.lows, self._shift)) < len(both.counts):
            highs, counts = np.maximum.reduceat(both.highs, starts), np.add.reduceat(both.counts, starts)
            both = Sketch(both.lows[starts], highs, counts)
        self.sketch = both


def sketch_values(batches: Iterable[Sequence[np.ndarray]]) -> Sketch:
    """Each batch is an array of values and, if they stand for several rows each, an array of how many."""
    sketcher = Sketcher()
    for batch in batches:
        sketcher.add(*batch)
    return sketcher.sketch


def exact_quantile(read: Callable[[], Iterable[Sequence[np.ndarray]]], share: float, sketch: Sketch) -> float:
    """The least value that this share of the rows does not exceed, as SQL's `quantile_disc` gives it.

    `sketch` is of all that `read` gives. Each further reading sketches just the bucket that holds the value.
    """
    rank = math.ceil(Fraction(str(share)) * int(sketch.counts.sum()))
    while True:
        place = np.searchsorted(np.cumsum(sketch.counts), rank)
        if (low := sketch.lows[place]) == (high := sketch.highs[place]):
            return float(low)
        rank -= int(sketch.counts[:place].sum())
        sketch = sketch_values(
            [one[inside] for one in batch]
            for batch in read()
            for inside in [(batch[0] >= low) & (batch[0] <= high)]
        )


def _least_shift(rising: np.ndarray, shift: int) -> int:
    """The lowest bit, from `shift` on, above which the values differ in few enough ways."""
    bits = rising.view(np.uint64)
    differences = bits[1:] ^ bits[:-1]
    if np.count_nonzero(differences >= np.uint64(1 << shift)) < MOST_BUCKETS:
        return shift
    return int(np.partition(differences, -MOST_BUCKETS)[-MOST_BUCKETS]).bit_length()


def _starts(rising: np.ndarray, shift: int) -> np.ndarray:
    """Of the runs of values that agree from bit `shift` up."""
    bits = rising.view(np.uint64)
    return np.flatnonzero(np.append(True, bits[1:] ^ bits[:-1] >= np.uint64(1 << shift))[: len(bits)])
