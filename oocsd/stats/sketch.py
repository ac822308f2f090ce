"""A bounded summary of a number column that does not depend on the order of its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

MOST_BUCKETS = 1 << 14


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

    def above(self, value: float, rows_at_it: int) -> "Sketch":
        """The buckets above `value`, after one that holds only it."""
        return self.take(self.lows > value).joined(
            Sketch(np.array([value]), np.array([value]), np.array([rows_at_it]))
        )


def sketch_values(batches: Iterable[Sequence[np.ndarray]]) -> Sketch:
    """Each batch is an array of values and, if they stand for several rows each, an array of how many."""
    sketch, shift = Sketch(np.empty(0), np.empty(0), np.empty(0, np.int64)), 0
    for batch, *rows in batches:
        values = np.sort(batch + 0.0)  # adding zero turns -0.0 into 0.0
        counts = rows[0][np.argsort(batch)] if rows else np.ones(len(values), np.int64)
        new, shift = _coarsen(Sketch(values, values, counts), shift)
        sketch, shift = _coarsen(sketch.joined(new), shift)
    return sketch


def _coarsen(sketch: Sketch, shift: int) -> tuple[Sketch, int]:
    """Join neighbours that agree above bit `shift`, raising it until few enough buckets are left."""
    bits = sketch.lows.view(np.uint64)
    differences = bits[1:] ^ bits[:-1]
    if np.count_nonzero(differences >> np.uint64(shift)) >= MOST_BUCKETS:
        shift = int(np.partition(differences, -MOST_BUCKETS)[-MOST_BUCKETS]).bit_length()
    starts = np.flatnonzero(np.append(True, differences >> np.uint64(shift) != 0)[: len(bits)])
    highs, counts = np.maximum.reduceat(sketch.highs, starts), np.add.reduceat(sketch.counts, starts)
    return Sketch(sketch.lows[starts], highs, counts), shift
