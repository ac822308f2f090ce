"""Summing lanes with one histogram for each triple of columns.

Sums cannot be popcounted, so each node would need its own scan of its leaves. But thresholds give thousands
of candidates on the same three columns, and a cube of running sums answers them all from one scan.
"""

from typing import NamedTuple

import numpy as np

from oocsd.counting.bitmap import header_for
from oocsd.counting.cubes_arrays import AXES, LeafCells, Plan
from oocsd.counting.items import Batch, ItemTable
from oocsd.measures import VECTOR_LANES, LaneVector, PassMeasure
from oocsd.tree.loading import Loaded
from oocsd.tree.planes import decode_planes, planes_of

_MOST_CELLS = 1 << 16
_LONGEST_AXIS = 256  # so that a leaf needs one byte a column
_LEAST_ADDITIONS = 50_000_000  # a batch with fewer is not worth planning for


class Cubes(NamedTuple):
    plan: Plan
    cell_of_code: dict[int, np.ndarray]  # by column

    def prepare(self, loaded: Loaded, items: ItemTable, measure: PassMeasure) -> LeafCells:
        assert isinstance(measure, LaneVector)
        arrays = header_for(loaded, items, measure)
        lanes = (
            measure.of_leaves(arrays["stats"])
            if len(arrays["runs"])
            else np.empty((0, VECTOR_LANES), np.int64)
        )
        cells = np.empty((len(self.cell_of_code), len(lanes)), np.uint8)
        for row, (column, cell_of_code) in zip(cells, self.cell_of_code.items()):
            codes = decode_planes(planes_of(arrays, column))[: len(lanes)]
            cell_of_code.astype(np.uint8).take(codes, out=row, mode="clip")
        return LeafCells(cells, lanes)


class CubeCounter:
    """One thread's counter for one batch."""

    def __init__(self, plan: Plan, stop: np.ndarray) -> None:
        self._plan, self._stop = plan, stop
        self._cube = np.empty(VECTOR_LANES * plan.shapes.prod(axis=1).max(), np.int64)

    def count(self, cells: LeafCells, cubes: np.ndarray, out: np.ndarray) -> None:
        from oocsd.counting.cubes_kernel import sum_cubes

        sum_cubes(cells, self._plan, cubes, self._cube, self._stop, out)


def cubes_if_cheaper(items: ItemTable, batch: Batch, leaves: list[int]) -> Cubes | None:
    """`leaves` are those of each segment. Both costs are in rough additions."""
    is_triples = batch.paths.shape[1] + 1 == AXES
    if not is_triples or (by_nodes := sum(leaves) * _additions_per_leaf(items, batch)) < _LEAST_ADDITIONS:
        return None
    cubes = make_cubes(items, batch)
    cells = cubes.plan.shapes.prod(axis=1)
    by_cubes = len(cells) * sum(leaves) + len(leaves) * (6 * cells.sum() + 20 * len(batch.items))
    fits = cells.max() <= _MOST_CELLS and cubes.plan.shapes.max() <= _LONGEST_AXIS
    return cubes if fits and by_cubes < by_nodes else None


def _additions_per_leaf(items: ItemTable, batch: Batch) -> float:
    """A node's share of the leaves is guessed from its share of the codes. Nested nodes save two thirds."""
    codes = np.diff(np.append(0, np.cumsum(np.diff(items.ranges)))[items.first_range])
    shares = np.append(codes / np.diff(items.first_code)[items.column], 1)
    columns = np.minimum(np.diff(batch.offsets), len(items.first_code) - 1)
    return float(np.sum(0.05 + shares[batch.paths].prod(axis=1) * columns / 3))


def make_cubes(items: ItemTable, batch: Batch) -> Cubes:
    own = batch.items[:, None]
    paths = batch.paths.repeat(np.diff(batch.offsets), axis=0)
    descriptions = np.hstack([own, np.where(paths < 0, own, paths)])  # an item said twice changes nothing
    cell_of_code, ends = _cut_axes(items, np.bincount(descriptions.ravel(), minlength=len(items.column)) > 0)
    axis_of_item = np.searchsorted(list(cell_of_code), items.column)
    descriptions = np.take_along_axis(descriptions, axis_of_item[descriptions].argsort(axis=1), axis=1)
    names = np.ravel_multi_index(tuple(axis_of_item[descriptions].T), (len(cell_of_code),) * AXES)
    places = np.argsort(names)
    starts = np.flatnonzero(np.diff(names[places], prepend=-1))
    axes = axis_of_item[descriptions[places[starts]]]
    lengths = np.array([cells[-1] + 1 for cells in cell_of_code.values()])
    offsets = np.append(starts, len(places))
    plan = Plan(axes, lengths[axes], offsets, places, descriptions[places], 2 * items.first_range, ends)
    return Cubes(plan, cell_of_code)


def _cut_axes(items: ItemTable, is_used: np.ndarray) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Each column's cell for each code, and the `ends` of `Plan`."""
    owners = np.arange(len(items.column)).repeat(np.diff(items.first_range))
    bases = items.first_code[items.column[owners], None]
    opens_cell = np.zeros(items.first_code[-1], np.int64)
    opens_cell[(bases + items.ranges)[is_used[owners]]] = 1
    before = np.cumsum(opens_cell) - opens_cell
    cell_of_code = {
        column: opens_cell[items.first_code[column] : items.first_code[column + 1]].cumsum()
        for column in np.unique(items.column[is_used]).tolist()
    }
    return cell_of_code, (before[bases + items.ranges] - before[bases]).ravel()
