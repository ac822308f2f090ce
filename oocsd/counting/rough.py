"""Sums at the cost of classes, for proposals: leaves of like values make a class, whose rows all add its mean.

Popcounts then serve in place of histograms. Classes an octave wide keep about 95% of a normal variance.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.survey import gathered
from oocsd.targets.lanes import ByClass, Sums
from oocsd.tree.forest import Forest
from oocsd.tree.loading import Entries, Loaded
from oocsd_storage import Arrays

_MOST_CLASSES = 64  # with more, adding up each candidate's counts costs as much as the histograms
_OCTAVES = 32  # no row of a table that fits in RAM lies further out


@dataclass(frozen=True)
class Rough:
    counter: Counter
    measure: ByClass
    means: np.ndarray  # `[lane, class]`

    def lanes(self, counts: np.ndarray) -> np.ndarray:
        return np.rint(self.means @ counts.astype(float)).astype(np.int64)

    @classmethod
    def of(cls, counter: Counter, sums: Sums, with_fine: bool) -> "Rough | None":
        """It lies in RAM. None if the leaves are too varied."""
        loaded = [one.load() for one in counter.forest.for_scanning]
        with ThreadPoolExecutor(counter.threads) as pool:
            parts = list(pool.map(Loaded.summed_entries, loaded))
            if not (traits := list(zip(*pool.map(lambda one: sums.traits(one.stats), parts)))):
                return None
            classes, count = _classes(traits, [one.stats[0] for one in parts])
            if count > _MOST_CLASSES:
                return None

            def regrouped(own: Loaded, part: Entries, labels: np.ndarray) -> tuple[Arrays, np.ndarray]:
                totals = np.zeros((1 + sums.lanes, count), np.int64)
                for total, lane in zip(totals, (part.stats[0], *sums.of_leaves(part.stats))):
                    np.add.at(total, labels, lane.astype(np.int64))
                return own.header_of(Entries(part.slots, labels, part.stats[:1]), with_fine), totals

            headers, totals = zip(*pool.map(regrouped, loaded, parts, classes))
        rows, *lanes = np.sum(totals, axis=0)
        forest = Forest(
            counter.forest.schema,
            counter.forest.totals,
            tuple(gathered(headers, counter.forest.totals.rows * 64)),
        )
        return cls(counter.held(forest), ByClass(np.arange(count)), np.array(lanes) / rows)


def _classes(
    traits: Sequence[Sequence[np.ndarray]], rows: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], int]:
    """Each segment's leaves' classes, and their number. A further trait's are twice as wide."""
    classes, count = [np.zeros(len(one), np.intp) for one in rows], 1
    for number, trait in enumerate(traits):
        classes = [own * 2 * _OCTAVES + new for own, new in zip(classes, _octaves(trait, rows, number > 0))]
        occurs = sum(np.bincount(one, minlength=count * 2 * _OCTAVES) for one in classes) > 0
        classes, count = list(map((np.cumsum(occurs) - 1).take, classes)), int(np.count_nonzero(occurs))
    return classes, count


def _octaves(
    values: Sequence[np.ndarray], rows: Sequence[np.ndarray], is_coarse: bool
) -> Iterator[np.ndarray]:
    """Of the distance from the mean, on either side. The first ends at half of the mean distance."""
    total = sum(int(one.sum()) for one in rows)
    mean = sum((own * times).sum() for own, times in zip(values, rows)) / total
    distance = sum((np.abs(own - mean) * times).sum() for own, times in zip(values, rows)) / total
    # Rounded, as the last digits depend on the order of the leaves.
    unit = 2.0 ** round(math.log2(max(distance, 1e-9 * abs(mean), 1e-300))) / 2
    for own in values:
        away = own / unit - round(8 * mean / unit) / 8
        yield 2 * (np.frexp(away)[1].clip(0, _OCTAVES - 1) >> is_coarse) + (away < 0)
