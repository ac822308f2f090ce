"""Filling cubes, and reading candidates off their running sums."""

import numpy as np

from oocsd.counting.cubes_arrays import AXES, LeafCells, Shapes, Spans
from oocsd.counting.items import Batch
from oocsd.kernels import VECTOR_LANES
from oocsd.kernels.compiling import helper, kernel
from oocsd.kernels.vectors import add_lanes, decode_word


@kernel
def decode_cells(planes: np.ndarray, cell_of_code: np.ndarray, room: np.ndarray, out: np.ndarray) -> None:
    for word in range(planes.shape[1]):
        decode_word(planes[:0], planes, 0, word, room)
        cells = out[64 * word :]
        for slot in range(64):
            cells[slot] = cell_of_code[room[slot]]


@kernel
def count_classes(
    cells: LeafCells, shapes: Shapes, chosen: np.ndarray, block: np.ndarray, tallies: np.ndarray, stop: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    """Add to `out[lane, cell]` for the cubes from `chosen[0]` up to `chosen[1]`. `tallies` start and end as zeros."""
    for cube in range(chosen[0], chosen[1]):
        for run in range(0 if stop[0] else len(cells.runs)):
            first, end = cells.runs[run, 2], cells.runs[run, 2] + cells.runs[run, 3]
            for start in range(first, end, len(block)):
                for place in range(_locate(cells, shapes, cube, start, end, block)):
                    tallies[block[place]] += np.uint32(1)
            own, power = (
                out[cells.runs[run, 0], shapes.starts[cube] : shapes.starts[cube + 1]],
                cells.runs[run, 1],
            )
            for cell in range(len(own)):
                own[cell] += np.int64(tallies[cell]) << power
                tallies[cell] = 0


@kernel
def sum_lanes(
    cells: LeafCells, shapes: Shapes, chosen: np.ndarray, block: np.ndarray, tallies: np.ndarray, stop: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    """The same for leaves that have sums."""
    for cube in range(chosen[0], chosen[1]):
        for start in range(0, 0 if stop[0] else len(cells.leaf_lanes), len(block)):
            leaves = cells.leaf_lanes[start:]
            for place in range(_locate(cells, shapes, cube, start, len(cells.leaf_lanes), block)):
                add_lanes(tallies, np.int64(block[place]), leaves, place)
        for lane in range(VECTOR_LANES):
            own = out[lane, shapes.starts[cube] : shapes.starts[cube + 1]]
            for cell in range(len(own)):
                own[cell] += tallies[VECTOR_LANES * cell + lane]
                tallies[VECTOR_LANES * cell + lane] = 0


@helper
def _locate(cells: LeafCells, shapes: Shapes, cube: int, start: int, end: int, block: np.ndarray) -> int:
    """The cells of a block of leaves, in a loop of its own so that it is vectorised. Returns their number."""
    axes, lengths, rows = shapes.axes[cube], shapes.lengths[cube], cells.of_leaves
    w, x, y, z = rows[axes[0], start:], rows[axes[1], start:], rows[axes[2], start:], rows[axes[3], start:]
    xs, ys, zs, count = (
        np.uint16(lengths[1]),
        np.uint16(lengths[2]),
        np.uint16(lengths[3]),
        min(len(block), end - start),
    )
    for place in range(count):
        block[place] = ((w[place] * xs + x[place]) * ys + y[place]) * zs + z[place]
    return count


@kernel
def accumulate(shapes: Shapes, sums: np.ndarray) -> None:
    """Each cell becomes the sum of all those of its cube that are not after it on any axis."""
    for lane in range(len(sums)):
        for cube in range(len(shapes.axes)):
            own = sums[lane, shapes.starts[cube] : shapes.starts[cube + 1]]
            block = len(own)
            for axis in range(AXES):
                stride = block // shapes.lengths[cube, axis]
                for start in range(0, len(own), block):
                    before, after = own[start:], own[start + stride : start + block]
                    for cell in range(len(after)):
                        after[cell] += before[cell]
                block = stride


@kernel
def read_cubes(
    spans: Spans,
    batch: Batch,
    cubes: np.ndarray,
    shapes: Shapes,
    sums: np.ndarray,
    ends: np.ndarray,
    out: np.ndarray,
) -> None:
    """By inclusion and exclusion over the corners, for each candidate whose cube is not -1."""
    for node in range(len(batch.paths)):
        for place in range(batch.offsets[node], batch.offsets[node + 1]):
            cube = cubes[place]
            if cube < 0:
                continue
            for axis in range(AXES):
                ends[axis, 0], ends[axis, 1], ends[axis, 2] = 2, -1, shapes.lengths[cube, axis] - 1
            for step in range(-1, batch.paths.shape[1]):
                _narrow(
                    spans,
                    batch.items[place] if step < 0 else batch.paths[node, step],
                    shapes.axes[cube],
                    ends,
                )
            _add_corners(ends, shapes.lengths[cube], sums, shapes.starts[cube], out[:, place])


@helper
def _narrow(spans: Spans, item: int, axes: np.ndarray, ends: np.ndarray) -> None:
    """Each row of `ends` has their number first. Two items on one column are the two ends of a range."""
    axis = 0
    while axes[axis] != spans.column[item]:
        axis += 1
    low, high, first = ends[axis, 1], ends[axis, 2], spans.first_end[item]
    ends[axis, 0] = spans.first_end[item + 1] - first
    for end in range(ends[axis, 0]):
        ends[axis, 1 + end] = min(max(spans.ends[first + end], low), high)


@helper
def _add_corners(
    ends: np.ndarray, lengths: np.ndarray, sums: np.ndarray, start: int, total: np.ndarray
) -> None:
    """An odd end opens a stretch, and an even one closes it."""
    for w in range(1 + (ends[0, 1] < 0), 1 + ends[0, 0]):
        for x in range(1 + (ends[1, 1] < 0), 1 + ends[1, 0]):
            for y in range(1 + (ends[2, 1] < 0), 1 + ends[2, 0]):
                row = start + ((ends[0, w] * lengths[1] + ends[1, x]) * lengths[2] + ends[2, y]) * lengths[3]
                for z in range(1 + (ends[3, 1] < 0), 1 + ends[3, 0]):
                    sign = 1 - 2 * (w + x + y + z & 1)
                    for lane in range(len(total)):
                        total[lane] += sign * sums[lane, np.uint64(row + ends[3, z])]
