"""Counting a search's batches by cubes, where that is cheaper.

Thresholds give thousands of candidates on the same few columns, and a cube of running sums answers them all from
one scan. A cube is kept for later batches, and may have a spare column, so that it serves several sets.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import combinations

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.cube_passes import CubePlan
from oocsd.counting.cubes_arrays import AXES, AXIS_BITS, SetTable, Shapes, Spans
from oocsd.counting.items import Batch, ItemTable
from oocsd.counting.passes import Done
from oocsd.kernels import VECTOR_LANES
from oocsd.targets.lanes import ByClass, Measure
from oocsd.tree.schema import FIRST_VALUE

LEAST_SECONDS = 0.15  # for a batch in the usual way. A quicker one does not repay planning and compiling

_MOST_CELLS = 1 << 16
_LONGEST_AXIS = 256  # so that a leaf needs one byte a column
_MOST_SETS = 1 << 15
_NEAR_BYTES = 130_000  # a cube gets a spare column only if it then stays in a near cache
_LATER_BATCHES = 3  # that a cube is expected to serve
# Seconds on one core.
_PER_COUNT = 0.5e-9
_PER_SUM = 1.0e-9
_PER_READING = 40e-9

Columns = tuple[int, ...]


class Cubes:
    """For one forest, one table of items and one measure."""

    def __init__(self, counter: Counter, items: ItemTable, measure: Measure) -> None:
        self._counter, self._items, self._measure = counter, items, measure
        segments = counter.forest.for_counting
        self._leaves, self._segments = sum(one.leaves for one in segments), len(segments)
        self._room = counter.room_for_cells(measure.lanes)
        self._is_ordered = [
            one.cuts is not None and not one.has_words for one in counter.forest.schema.columns
        ]
        self._sets = list[Columns]()  # by number
        self._forget()

    def count(self, batch: Batch, done: Done) -> np.ndarray | None:
        """None if the usual way is cheaper for all of the batch."""
        if not self._suits(range(len(self._is_ordered))):
            return None
        usual = self._usual_seconds(batch)
        if (
            usual < (_PER_READING * len(batch.items) if self._cubes and LEAST_SECONDS else LEAST_SECONDS)
            or not batch.paths.shape[1]
        ):
            return None
        if self._counter.choice.name != "bitmap" or not self._leaves:
            return None
        from oocsd.counting.cubes_kernel import read_cubes

        sets = self._number_sets(batch)
        self._add_cubes(np.bincount(sets + 1)[1:] * usual / len(sets))
        cubes = np.array([*(self._cube_of.get(one, -1) for one in self._sets), -1], np.int32)[sets]
        if len(rest := np.flatnonzero(cubes < 0)) == len(cubes):
            return None
        counts, ends = (
            np.zeros((self._measure.lanes, len(cubes)), np.int64),
            np.empty((AXES, 2 + _LONGEST_AXIS), np.int64),
        )
        shapes, nodes = (
            self._shapes(self._cubes),
            np.linspace(0, len(batch.paths), self._counter.threads + 1, dtype=int),
        )

        def read(first: int, end: int) -> None:
            part = Batch(batch.paths[first:end], batch.offsets[first : end + 1], batch.items)
            read_cubes(self._axes.spans, part, cubes, shapes, self._sums, ends.copy(), counts)

        with ThreadPoolExecutor(self._counter.threads) as pool:
            list(pool.map(read, nodes[:-1], nodes[1:]))
        counts[:, rest] = self._counter.count(self._items, batch.only(rest), self._measure)
        done(1)
        return counts

    def _suits(self, columns: Iterable[int]) -> bool:
        """Labels make small nodes, which popcounts pass over quickly. Cubes of classes pay only for thresholds."""
        is_counted = isinstance(self._measure, ByClass) and LEAST_SECONDS
        return not is_counted or sum(map(self._is_ordered.__getitem__, columns)) >= 2

    def _forget(self) -> None:
        self._cubes, self._cube_of = list[Columns](), dict[Columns, int]()
        self._sums = np.empty((self._measure.lanes, 0), np.int64)

    def _usual_seconds(self, batch: Batch) -> float:
        """On one core. For sums, a node's share of the leaves is guessed from its share of the codes."""
        items = self._items
        if isinstance(self._measure, ByClass):
            return len(batch.items) * self._leaves * self._counter.meter.seconds_per_popcount
        codes = np.diff(np.append(0, np.cumsum(np.diff(items.ranges)))[items.first_range])
        shares = codes / np.diff(items.first_code)[items.column]
        columns = np.minimum(np.diff(batch.offsets), len(items.first_code) - 1)
        # Nested nodes save two thirds.
        return float(np.sum(0.05 + shares[batch.paths].prod(axis=1) * columns / 3)) * self._scan_seconds

    @property
    def _scan_seconds(self) -> float:
        vectors = -(-self._measure.lanes // VECTOR_LANES)
        return self._leaves * (_PER_COUNT if isinstance(self._measure, ByClass) else _PER_SUM * vectors)

    def _number_sets(self, batch: Batch) -> np.ndarray:
        from oocsd.counting.cubes_kernel import number_sets

        sets, table = np.empty(len(batch.items), np.int32), self._table
        number_sets(self._items.column, batch, table, sets)
        for name in table.names[len(self._sets) : table.size[0]].tolist():
            fields = (name >> shift & (1 << AXIS_BITS) - 1 for shift in range(0, AXES * AXIS_BITS, AXIS_BITS))
            self._sets.append(tuple(field - 1 for field in fields if field))
        return sets

    def _add_cubes(self, seconds: np.ndarray) -> None:
        """For the sets whose candidates take so many `seconds` in the usual way, as far as that pays and fits."""
        from oocsd.counting.cubes_kernel import accumulate

        least = self._scan_seconds / (AXES * _LATER_BATCHES) if LEAST_SECONDS else 0
        wanted = {
            one: own
            for one, own in zip(self._sets, seconds.tolist())
            if own > least
            and self._suits(one)
            and one not in self._cube_of
            and self._cells(one) <= _MOST_CELLS
        }
        new = list(self._covering(set(wanted)))
        cells = sum(map(self._cells, new))
        cost = len(new) * self._scan_seconds + cells * self._segments * self._measure.lanes * _PER_COUNT
        if not new or cells > self._room or (LEAST_SECONDS and cost > _LATER_BATCHES * sum(wanted.values())):
            return
        if self._sums.shape[1] + cells > self._room:
            self._forget()
        shapes, used = self._shapes(new), sorted({column for one in new for column in one})
        plan = CubePlan(
            shapes._replace(axes=np.searchsorted(used, shapes.axes)),
            {column: self._axes.cell_of_code[column] for column in used},
        )
        sums = np.ascontiguousarray(self._counter.count(self._items, plan, self._measure))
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
        cells = 1
        for column in columns:
            cells *= self._axes.lengths[column]
        return cells

    def _shapes(self, cubes: list[Columns]) -> Shapes:
        blank = len(self._axes.lengths) - 1
        axes = np.array([one + (blank,) * (AXES - len(one)) for one in cubes])
        lengths = np.array(self._axes.lengths)[axes]
        return Shapes(axes, lengths, np.append(0, np.cumsum(lengths.prod(axis=1))))

    @cached_property
    def _table(self) -> SetTable:
        return SetTable(
            np.full(2 * _MOST_SETS, -1, np.int32), np.empty(_MOST_SETS, np.int64), np.zeros(1, np.int64)
        )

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
            if len(own) > 2 * _LONGEST_AXIS:
                continue
            holds, first_value = np.zeros((len(own), codes), np.int8), FIRST_VALUE << items.fine_bits[column]
            for row, item in zip(holds, own):
                for start, end in items.ranges[items.first_range[item] : items.first_range[item + 1]]:
                    row[start:end] = 1
            if is_ordered[column]:  # no row has the code for other values
                holds[:, :first_value] = holds[:, :1]
            holds = np.roll(holds, -first_value, axis=1)
            is_new = np.append(True, np.diff(holds, axis=1).any(axis=0))
            if is_new.sum() <= _LONGEST_AXIS:
                self.lengths[column] = int(is_new.sum())
                self.cell_of_code[column] = np.roll(is_new.cumsum() - 1, first_value).astype(np.uint8)
                for item, row in zip(own, holds[:, is_new]):
                    ends[item] = np.flatnonzero(np.diff(row, prepend=0, append=0)) - 1
        self.spans = Spans(items.column, np.cumsum([0, *map(len, ends)]), np.concatenate(ends))


def _subsets(cube: Columns) -> Iterator[Columns]:
    return (part for size in range(1, len(cube) + 1) for part in combinations(cube, size))
