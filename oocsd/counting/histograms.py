"""A column's lanes by value or fine bin, within a subgroup. One of these answers every threshold on the column."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise

import numpy as np

from oocsd.counting.bitmap import aligned, header_for, room_for_lanes
from oocsd.counting.bitmap_arrays import Header, Sweeps, SweepScratch
from oocsd.counting.counter import Counter
from oocsd.counting.items import padded, tabulate
from oocsd.counting.passes import CountSegment, Pass
from oocsd.kernels import VECTOR_LANES
from oocsd.targets.lanes import LaneVector, Measure, PassMeasure
from oocsd.tree.loading import Loaded
from oocsd.tree.schema import Column, Item

_CELLS_PER_PASS = 1 << 18  # a few MB for each thread
_TILE_WORDS = 64  # whose codes and lanes stay in a near cache, beside the histogram that is being filled
_COLUMNS_PER_NODE = 32  # enough to repay listing its leaves, and so few that threads can share a wide table

Sweep = tuple[tuple[Item, ...], int]  # a subgroup, and the place of a column


def fine_bins(column: Column, cells: np.ndarray) -> np.ndarray:
    """The last of an ordered column's cells."""
    return cells[..., -len(column.all_cuts) - 1 :]


def histograms(counter: Counter, measure: Measure, sweeps: Iterable[Sweep]) -> Iterator[np.ndarray]:
    """`[lane, cell]` for each sweep in turn. Those of one subgroup should come together."""
    columns, most = counter.forest.schema.columns, min(_CELLS_PER_PASS, counter.capacity(measure.lanes))
    waiting, cells = list[Sweep](), 0
    for box, place in sweeps:
        size = columns[place].codes + len(columns[place].all_cuts)
        if waiting and cells + size > most:
            yield from counter.remembered(measure, waiting, partial(_count, counter, measure))
            waiting, cells = [], 0
        waiting.append((box, place))
        cells += size
    if waiting:
        yield from counter.remembered(measure, waiting, partial(_count, counter, measure))


def _count(counter: Counter, measure: Measure, wanted: Sequence[Sweep]) -> list[np.ndarray]:
    columns = counter.forest.schema.columns
    counts = np.ascontiguousarray(counter.run(sweep_pass(columns, wanted), measure))
    return [counts[:, start:end] for start, end in pairwise(_first_cells(columns, wanted).tolist())]


def _first_cells(columns: Sequence[Column], wanted: Sequence[Sweep]) -> np.ndarray:
    return np.cumsum([0, *(int(columns[place].cell_of_code[-1]) + 1 for _, place in wanted)])


def sweep_pass(columns: Sequence[Column], wanted: Sequence[Sweep]) -> Callable[[PassMeasure], Pass]:
    places = [place for _, place in wanted]
    sizes, boxes = list[int](), list[tuple[Item, ...]]()
    for box, own in groupby(wanted, lambda sweep: sweep[0]):
        whole, rest = divmod(len(list(own)), _COLUMNS_PER_NODE)
        sizes += [_COLUMNS_PER_NODE] * whole + [rest] * bool(rest)
        boxes += [box] * (len(sizes) - len(boxes))
    numbers = {
        item: number for number, item in enumerate(dict.fromkeys(item for box in boxes for item in box))
    }
    # An item without codes is enough to have a column's fine codes read.
    items = tabulate(
        [*numbers, *(Item(place, (), columns[place].fine_bits) for place in set(places))], columns
    )
    cell_of_code = np.empty(items.first_code[-1], np.uint16)
    for place in set(places):
        cell_of_code[items.first_code[place] : items.first_code[place + 1] - 1] = columns[place].cell_of_code
    paths = padded([[numbers[item] for item in box] or [-1] for box in boxes])
    sweeps = Sweeps(
        paths, np.cumsum([0, *sizes]), np.array(places), _first_cells(columns, wanted), cell_of_code
    )
    return lambda measure: _SweepPass(items, measure, sweeps)


@dataclass(frozen=True)
class _SweepPass(Pass):
    """Its parts are subgroups, each with some columns."""

    sweeps: Sweeps

    @property
    def offsets(self) -> np.ndarray:
        return self.sweeps.first_cell[self.sweeps.offsets]

    def zeros(self) -> np.ndarray:
        """A cell's sums lie side by side, to be added at once."""
        if not isinstance(self.measure, LaneVector):
            return super().zeros()
        cells = aligned(self.measure.lanes * self.offsets[-1]).view(np.int64)
        cells[:] = 0
        return cells.reshape(-1, self.measure.lanes).T

    def prepare(self, loaded: Loaded) -> Header:
        return header_for(loaded, self.items, self.measure)

    def for_thread(self, leaves: int, stop: np.ndarray) -> CountSegment:
        from oocsd.counting.histograms_kernel import sweep_segment

        size, bitmaps = 64 * _TILE_WORDS, aligned(3 * _TILE_WORDS).reshape(3, -1)
        slots, codes = aligned(size // 2).view(np.uint16).reshape(2, -1)
        sums = np.empty((3, VECTOR_LANES), np.int64)
        scratch = SweepScratch(stop, bitmaps, slots, room_for_lanes(self.measure, size), codes, sums)
        return lambda header, nodes, out: sweep_segment(
            header, self.items, self.sweeps, nodes, scratch, out.T.reshape(1, -1) if header.has_sums else out
        )
