"""Filling cubes, and reading candidates off their running sums."""

import numpy as np

from oocsd.compiling import helper, kernel
from oocsd.counting.cubes_arrays import AXES, LeafCells, Plan
from oocsd.measures import VECTOR_LANES
from oocsd.vectors import add_lanes


@kernel
def sum_cubes(
    cells: LeafCells, plan: Plan, cubes: np.ndarray, sums: np.ndarray, stop: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out[lane, candidate]` for the cubes from `cubes[0]` up to `cubes[1]`."""
    for cube in range(cubes[0], cubes[1]):
        if stop[0]:
            return
        shape = plan.shapes[cube]
        _fill(cells, plan.axes[cube], shape, sums)
        _accumulate(shape, sums)
        for candidate in range(plan.offsets[cube], plan.offsets[cube + 1]):
            _read(plan, plan.descriptions[candidate], shape, sums, out[:, plan.places[candidate]])


@helper
def _fill(cells: LeafCells, axes: np.ndarray, shape: np.ndarray, sums: np.ndarray) -> None:
    for place in range(VECTOR_LANES * shape[0] * shape[1] * shape[2]):
        sums[place] = 0
    xs, ys, zs = cells.of_leaves[axes[0]], cells.of_leaves[axes[1]], cells.of_leaves[axes[2]]
    height, depth = shape[1], shape[2]
    for leaf in range(len(xs)):
        add_lanes(sums, (xs[leaf] * height + ys[leaf]) * depth + zs[leaf], cells.leaf_lanes[leaf])


@helper
def _accumulate(shape: np.ndarray, sums: np.ndarray) -> None:
    """Each cell becomes the sum of all those that are not after it on any axis."""
    size = block = shape[0] * shape[1] * shape[2]
    for axis in range(AXES):
        stride = block // shape[axis]
        for start in range(0, size, block):
            for cell in range(start + stride, start + block):
                add_lanes(sums, cell, sums[VECTOR_LANES * (cell - stride) :])
        block = stride


@helper
def _read(plan: Plan, items: np.ndarray, shape: np.ndarray, sums: np.ndarray, total: np.ndarray) -> None:
    """Inclusion and exclusion over the corners. An even end opens a range, and an odd one closes it."""
    for x in range(plan.first_end[items[0]], plan.first_end[items[0] + 1]):
        for y in range(plan.first_end[items[1]], plan.first_end[items[1] + 1]):
            for z in range(plan.first_end[items[2]], plan.first_end[items[2] + 1]):
                cell = (plan.ends[x] * shape[1] + plan.ends[y]) * shape[2] + plan.ends[z]
                sign = 1 if (x + y + z) % 2 else -1
                for lane in range(VECTOR_LANES):
                    total[lane] += sign * sums[VECTOR_LANES * cell + lane]
