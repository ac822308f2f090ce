"""The pass that fills cubes: one histogram for each set of columns."""

from dataclasses import dataclass

import numpy as np

from oocsd.counting.cubes_arrays import LeafCells, Shapes
from oocsd.counting.passes import CountSegment, Pass
from oocsd.kernels import VECTOR_LANES
from oocsd.targets.lanes import ByClass, LaneVector
from oocsd.tree.loading import Loaded
from oocsd.tree.planes import planes_of, read_only

_BLOCK_LEAVES = 1024  # whose cells stay in the nearest cache
_NO_LANES = np.empty((0, VECTOR_LANES), np.int64)


@dataclass(frozen=True)
class CubePass(Pass):
    """Its parts are cubes, whose cells are counted as candidates are."""

    shapes: Shapes  # whose axes are places in `cell_of_code`, with the blank one after them
    cell_of_code: dict[int, np.ndarray]  # by column

    @property
    def offsets(self) -> np.ndarray:
        return self.shapes.starts

    def prepare(self, loaded: Loaded) -> LeafCells:
        from oocsd.counting.cubes_kernel import decode_cells

        measure, fine_bits = self.measure, self.items.fine_bits
        arrays = loaded.header(bool(fine_bits.any()), not isinstance(measure, ByClass))
        runs = arrays["runs"] * [1, 1, 64, 1]
        runs[:, 0] = measure.lane_of_class[runs[:, 0]]
        lanes = (
            measure.of_leaves(arrays["stats"]) if isinstance(measure, LaneVector) and len(runs) else _NO_LANES
        )
        cells = np.zeros((len(self.cell_of_code) + 1, 64 * arrays["planes"].shape[1]), np.uint8)
        room = np.empty(64, np.uint16)
        for row, (column, cell_of_code) in zip(cells, self.cell_of_code.items()):
            decode_cells(read_only(planes_of(arrays, column, fine_bits[column])), cell_of_code, room, row)
        return LeafCells(cells, runs[runs[:, 0] >= 0], lanes)

    def for_thread(self, leaves: int, stop: np.ndarray) -> CountSegment:
        from oocsd.counting.cubes_kernel import count_classes, sum_lanes

        size, block = np.diff(self.shapes.starts).max(), np.empty(_BLOCK_LEAVES, np.uint16)
        is_summed = isinstance(self.measure, LaneVector)
        fill = sum_lanes if is_summed else count_classes
        tallies = np.zeros(VECTOR_LANES * size, np.int64) if is_summed else np.zeros(size, np.uint32)
        return lambda cells, cubes, out: fill(cells, self.shapes, cubes, block, tallies, stop, out)
