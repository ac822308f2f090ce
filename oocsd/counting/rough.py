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
from oocsd.tree.levels import narrowest
from oocsd.tree.loading import Entries
from oocsd.tree.segment import Segment
from oocsd_storage import Arrays

_MOST_CLASSES = 64  # with more, adding up each candidate's counts costs as much as the histograms
_OCTAVES = 32  # no row of a table that fits in RAM lies further out
_SEGMENT_LEAVES = 1 << 19  # so that each class has whole tiles


@dataclass(frozen=True)
class Rough:
    counter: Counter
    measure: ByClass
    means: np.ndarray  # `[lane, class]`

    def lanes(self, counts: np.ndarray) -> np.ndarray:
        return np.rint(self.means @ counts.astype(float)).astype(np.int64)

    @classmethod
    def of(cls, counter: Counter, sums: Sums, with_fine: bool) -> "Rough | None":
        """It lies in RAM. None if the leaves are too varied, or have no traits."""
        segments = counter.forest.for_scanning

        def traits_of(segment: Segment) -> list[np.ndarray]:
            stats = segment.load().summed_entries().stats
            return [np.array(narrowest(stats[0])), *sums.traits(stats)]

        def regrouped(segment: Segment, labels: np.ndarray) -> tuple[Arrays, np.ndarray]:
            slots, _, stats = (loaded := segment.load()).summed_entries()
            totals = np.zeros((1 + sums.lanes, count), np.int64)
            for total, lane in zip(totals, (stats[0], *sums.of_leaves(stats))):
                np.add.at(total, labels, lane.astype(np.int64))
            return loaded.header_of(Entries(slots, labels, stats[:1]), with_fine), totals

        with ThreadPoolExecutor(counter.threads_now) as pool:
            classes, count = _classes(*zip(*pool.map(traits_of, segments)))
            if not 1 < count <= _MOST_CLASSES:
                return None
            headers, totals = zip(*pool.map(regrouped, segments, classes))
        rows, *lanes = np.sum(totals, axis=0)
        forest = Forest(
            counter.forest.schema, counter.forest.totals, tuple(gathered(headers, _SEGMENT_LEAVES))
        )
        return cls(counter.held(forest), ByClass(np.arange(count)), np.array(lanes) / rows)


def _classes(rows: Sequence[np.ndarray], *traits: Sequence[np.ndarray]) -> tuple[list[np.ndarray], int]:
    """Each segment's leaves' classes, and their number. A further trait's are twice as wide."""
    classes, count = [np.zeros(len(one), np.int16) for one in rows], 1
    for number, trait in enumerate(traits):
        classes = [own * 2 * _OCTAVES + new for own, new in zip(classes, _octaves(trait, rows, number > 0))]
        occurs = sum(np.bincount(one, minlength=count * 2 * _OCTAVES) for one in classes) > 0
        classes = list(map((np.cumsum(occurs, dtype=np.int16) - 1).take, classes))
        if (count := int(np.count_nonzero(occurs))) > _MOST_CLASSES:
            break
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
        yield 2 * (np.frexp(away)[1].clip(0, _OCTAVES - 1).astype(np.int16) >> is_coarse) + (away < 0)
