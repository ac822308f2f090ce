"""Counting a search's batches by cubes, where that is cheaper.

Thresholds give thousands of candidates on the same few columns, and a cube of running sums answers them all from
one scan. A cube is kept for later batches, and may have a spare column, so that it serves several sets.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import combinations

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.cube_passes import CubePass
from oocsd.counting.cubes_arrays import AXES, Shapes, Spans
from oocsd.counting.items import Batch, ItemTable
from oocsd.counting.passes import Done
from oocsd.kernels import VECTOR_LANES
from oocsd.targets.lanes import ByClass, Measure
from oocsd.tree.schema import FIRST_VALUE

_MOST_CELLS = 1 << 16  # so that a cell's number has two bytes
LONGEST_AXIS = 256  # so that a leaf needs one byte a column
_MOST_SETS = 1 << 17  # of columns in a batch; planning for more takes as long as counting them
_NEAR_BYTES = 130_000  # a cube gets a spare column only if it then stays in a near cache
_LATER_BATCHES = 3  # that a cube is expected to serve
# Measured seconds on one core.
_FIRST_CUBE = 0.15  # for planning, and for loading the kernels
_FIRST_CUBE_OF_SUMS = 0.015  # their nodes are larger than is guessed, and every round of a list pays again
_PER_POPCOUNT = 1e-12  # for one candidate and one leaf
_PER_COUNT = 0.5e-9  # for one leaf of a cube of classes
_PER_SUM = 1.0e-9  # for one leaf and one vector of lanes
_PER_READING = 40e-9  # for one candidate, from its cube

Columns = tuple[int, ...]


class Cubes:
    """For one forest, one table of items and one measure."""

    def __init__(self, counter: Counter, items: ItemTable, measure: Measure) -> None:
        self._counter, self._items, self._measure = counter, items, measure
        segments, columns = counter.forest.for_counting, counter.forest.schema.columns
        self._leaves, self._segments = sum(one.leaves for one in segments), len(segments)
        self._room = counter.room_for_cells(measure.lanes)
        self._is_ordered = [one.cuts is not None and not one.has_words for one in columns]
        per_leaf = (
            _PER_COUNT if isinstance(measure, ByClass) else _PER_SUM * math.ceil(measure.lanes / VECTOR_LANES)
        )
        self._scan_seconds = self._leaves * per_leaf
        self._forget()

    def count(self, batch: Batch, done: Done = lambda share: None) -> np.ndarray | None:
        """None if the usual way is cheaper for all of the batch."""
        may_serve = self._counter.uses_bitmaps and self._leaves and 1 < batch.length <= AXES
        if not may_serve or not len(batch.items) or not self._suits(range(len(self._is_ordered))):
            return None
        usual = self._usual_seconds(batch)
        first = _FIRST_CUBE if isinstance(self._measure, ByClass) else _FIRST_CUBE_OF_SUMS
        if usual < (_PER_READING * len(batch.items) if self._cubes else first):
            return None
        cubes = self._cube_of_each(batch, usual)
        if len(rest := np.flatnonzero(cubes < 0)) == len(cubes):
            return None
        counts = self._read(batch, cubes)
        counts[:, rest] = self._counter.count(self._items, batch.only(rest), self._measure)
        done(1)
        return counts

    def _read(self, batch: Batch, cubes: np.ndarray) -> np.ndarray:
        from oocsd.counting.cubes_kernel import read_cubes

        counts, shapes = np.zeros((self._measure.lanes, len(cubes)), np.int64), self._shapes(self._cubes)
        edges = np.linspace(0, len(batch.paths), self._counter.threads + 1, dtype=int)

        def read(first: int, end: int) -> None:
            part = Batch(batch.paths[first:end], batch.offsets[first : end + 1], batch.items)
            ends = np.empty((AXES, 2 + LONGEST_AXIS), np.int64)
            read_cubes(self._axes.spans, part, cubes, shapes, self._sums, ends, counts)

        with ThreadPoolExecutor(self._counter.threads) as pool:
            list(pool.map(read, edges[:-1], edges[1:]))
        return counts

    def _suits(self, columns: Iterable[int]) -> bool:
        """Labels make small nodes, which popcounts pass over quickly. Cubes of classes pay only for thresholds."""
        return not isinstance(self._measure, ByClass) or sum(self._is_ordered[one] for one in columns) >= 2

    def _forget(self) -> None:
        self._cubes, self._cube_of = list[Columns](), dict[Columns, int]()
        self._sums = np.empty((self._measure.lanes, 0), np.int64)

    def _usual_seconds(self, batch: Batch) -> float:
        """On one core. For sums, a node's share of the leaves is guessed from its share of the codes."""
        items = self._items
        if isinstance(self._measure, ByClass):
            return len(batch.items) * self._leaves * _PER_POPCOUNT
        codes = np.diff(np.append(0, np.cumsum(np.diff(items.ranges)))[items.first_range])
        shares = codes / np.diff(items.first_code)[items.column]
        columns = np.minimum(np.diff(batch.offsets), len(items.first_code) - 1)
        # Nested nodes save two thirds.
        return float(np.sum(0.05 + shares[batch.paths].prod(axis=1) * columns / 3)) * self._scan_seconds

    def _cube_of_each(self, batch: Batch, usual: float) -> np.ndarray:
        """For each candidate, its cube's number or -1, once those that pay have been added."""
        column, width = self._items.column, len(self._is_ordered)
        parents, parent_of_node = np.unique(np.sort(column[batch.paths]), axis=0, return_inverse=True)
        if len(parents) * width > _MOST_SETS:
            return np.full(len(batch.items), -1)
        # A candidate's columns are those of its node and one more, which make one key.
        keys = (parent_of_node * width).repeat(np.diff(batch.offsets))
        keys += column.take(batch.items)
        candidates, own = np.bincount(keys), parents.tolist()
        sets = {
            key: tuple(sorted({*own[key // width], key % width}))
            for key in np.flatnonzero(candidates).tolist()
        }
        seconds = defaultdict[Columns, float](float)
        for key, one in sets.items():
            if one not in self._cube_of:
                seconds[one] += usual * candidates[key] / len(keys)
        self._add_cubes(seconds)
        cubes = np.empty(len(candidates), np.int32)
        cubes[list(sets)] = [self._cube_of.get(one, -1) for one in sets.values()]
        return cubes.take(keys)

    def _add_cubes(self, seconds: dict[Columns, float]) -> None:
        """For the sets whose candidates take so many `seconds` in the usual way, as far as that pays and fits."""
        from oocsd.counting.cubes_kernel import accumulate

        least = self._scan_seconds / (AXES * _LATER_BATCHES)
        wanted = {
            one
            for one, own in seconds.items()
            if own > least and self._suits(one) and self._cells(one) <= _MOST_CELLS
        }
        new = list(self._covering(wanted))
        cells = sum(map(self._cells, new))
        cost = len(new) * self._scan_seconds + cells * self._segments * self._measure.lanes * _PER_COUNT
        if not new or cells > self._room or cost > _LATER_BATCHES * sum(seconds[one] for one in wanted):
            return
        if self._sums.shape[1] + cells > self._room:
            self._forget()
        shapes, used = self._shapes(new), sorted({column for one in new for column in one})
        among_used = shapes._replace(axes=np.searchsorted(used, shapes.axes))
        cell_of_code = {column: self._axes.cell_of_code[column] for column in used}
        sums = self._counter.run(
            lambda lanes: CubePass(self._items, lanes, among_used, cell_of_code), self._measure
        )
        accumulate(shapes, sums)
        for cube in new:
            self._cube_of.update(dict.fromkeys(_subsets(cube), len(self._cubes)))
            self._cubes.append(cube)
        self._sums = np.hstack([self._sums, sums]) if self._sums.size else sums

    def _covering(self, wanted: set[Columns]) -> Iterator[Columns]:
        """Each cube takes the spare column with which it serves most sets that no other does."""
        served, columns = set(self._cube_of), sorted({column for one in wanted for column in one})
        per_cell = 4 if isinstance(self._measure, ByClass) else 8 * VECTOR_LANES
        most = min(
            _NEAR_BYTES / per_cell, self._leaves / self._segments / 4, 2 * self._room / max(1, len(wanted))
        )
        for own in sorted(wanted, key=lambda one: (-len(one), one)):
            if own in served:
                continue
            cube, parts = own, list(combinations(own, len(own) - 1))
            if len(own) < AXES:
                spares = [one for one in columns if one not in own and self._cells((*own, one)) <= most]
                gains = [sum(tuple(sorted((*part, one))) not in served for part in parts) for one in spares]
                cube = tuple(sorted((*own, spares[int(np.argmax(gains))]))) if any(gains) else own
            served.update(_subsets(cube))
            yield cube

    def _cells(self, columns: Columns) -> int:
        return math.prod(map(self._axes.lengths.__getitem__, columns))

    def _shapes(self, cubes: list[Columns]) -> Shapes:
        blank = len(self._axes.lengths) - 1
        axes = np.array([one + (blank,) * (AXES - len(one)) for one in cubes])
        lengths = np.array(self._axes.lengths)[axes]
        return Shapes(axes, lengths, np.append(0, np.cumsum(lengths.prod(axis=1))))

    @cached_property
    def _axes(self) -> "_Axes":
        return _Axes(self._items, self._is_ordered)


class _Axes:
    """Codes that no item tells apart share a cell. Missing cells come last, so that `x <= 3` has one corner."""

    def __init__(self, items: ItemTable, is_ordered: list[bool]) -> None:
        self.lengths, self.cell_of_code = [*[_MOST_CELLS + 1] * len(is_ordered), 1], dict[int, np.ndarray]()
        ends = [np.empty(0, np.int64)] * len(items.column)
        for column in np.unique(items.column).tolist():
            own, codes = np.flatnonzero(items.column == column), np.diff(items.first_code)[column] - 1
            if len(own) > 2 * LONGEST_AXIS:
                continue
            holds, first_value = np.zeros((len(own), codes), np.int8), FIRST_VALUE << items.fine_bits[column]
            for row, item in zip(holds, own):
                for start, end in items.ranges[items.first_range[item] : items.first_range[item + 1]]:
                    row[start:end] = 1
            if is_ordered[column]:  # no row has the code for other values
                holds[:, :first_value] = holds[:, :1]
            holds = np.roll(holds, -first_value, axis=1)
            is_new = np.append(True, np.diff(holds, axis=1).any(axis=0))
            if is_new.sum() <= LONGEST_AXIS:
                self.lengths[column] = int(is_new.sum())
                self.cell_of_code[column] = np.roll(is_new.cumsum() - 1, first_value).astype(np.uint8)
                for item, row in zip(own, holds[:, is_new]):
                    ends[item] = np.flatnonzero(np.diff(row, prepend=0, append=0)) - 1
        self.spans = Spans(items.column, np.cumsum([0, *map(len, ends)]), np.concatenate(ends))


def _subsets(cube: Columns) -> Iterator[Columns]:
    return (part for size in range(1, len(cube) + 1) for part in combinations(cube, size))
