"""The pass that fills cubes: one histogram for each set of columns."""

from typing import NamedTuple

import numpy as np

from oocsd.counting.bitmap import header_for
from oocsd.counting.cubes_arrays import LeafCells, Shapes
from oocsd.counting.items import ItemTable
from oocsd.kernels import VECTOR_LANES
from oocsd.targets.lanes import LaneVector, PassMeasure
from oocsd.tree.loading import Loaded
from oocsd.tree.planes import planes_of

_BLOCK_LEAVES = 1024
_NO_LANES = np.empty((0, VECTOR_LANES), np.int64)


class CubePlan(NamedTuple):
    shapes: Shapes  # whose axes are places in `cell_of_code`, with the blank one after them
    cell_of_code: dict[int, np.ndarray]  # by column

    def prepare(self, loaded: Loaded, items: ItemTable, measure: PassMeasure) -> LeafCells:
        from oocsd.counting.cubes_kernel import decode_cells

        arrays = header_for(loaded, items, measure, may_mask=False)
        runs = arrays["runs"] * [1, 1, 64, 1]
        runs[:, 0] = measure.lane_of_class[runs[:, 0]]
        lanes = (
            measure.of_leaves(arrays["stats"]) if isinstance(measure, LaneVector) and len(runs) else _NO_LANES
        )
        cells = np.zeros((len(self.cell_of_code) + 1, 64 * arrays["planes"].shape[1]), np.uint8)
        room = np.empty(64, np.uint16)
        for row, (column, cell_of_code) in zip(cells, self.cell_of_code.items()):
            decode_cells(planes_of(arrays, column), cell_of_code, room, row)
        return LeafCells(cells, runs[runs[:, 0] >= 0], lanes)


class CubeCounter:
    """One thread's counter for one plan."""

    def __init__(self, shapes: Shapes, measure: PassMeasure, stop: np.ndarray) -> None:
        self._shapes, self._stop, self._is_summed = shapes, stop, isinstance(measure, LaneVector)
        cells, self._block = np.diff(shapes.starts).max(), np.empty(_BLOCK_LEAVES, np.uint16)
        self._tallies = (
            np.zeros(VECTOR_LANES * cells, np.int64) if self._is_summed else np.zeros(cells, np.uint32)
        )

    def count(self, cells: LeafCells, chosen: np.ndarray, out: np.ndarray) -> None:
        from oocsd.counting.cubes_kernel import count_classes, sum_lanes

        fill = sum_lanes if self._is_summed else count_classes
        fill(cells, self._shapes, chosen, self._block, self._tallies, self._stop, out)
