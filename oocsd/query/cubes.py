"""Pairing the cells of an aggregated table: a forest in which each leaf has both sides of one cell."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oocsd.counting.cells import keys_of
from oocsd.options.query import Query
from oocsd.query.cube_keys import by_side
from oocsd.query.data import Data
from oocsd.stats.cell_noise import LEAST_CELLS
from oocsd.stats.two_samples import Moments
from oocsd.targets.cells import CubeTarget
from oocsd.tree.forest import Forest
from oocsd.tree.growth import segment_capacity
from oocsd.tree.leaves import Leaves, in_tree_order
from oocsd.tree.schema import Column
from oocsd.tree.segment import Segment

_MANY_CELLS = 10  # so many show the noise among themselves
_LEAST_PERIODS = 3  # on each side; fewer cells need so many to show it
_BYTES_PER_CELL = 400  # while they are gathered and sorted


def paired(data: Data, query: Query, places: Sequence[int], periods: Sequence[int] = ()) -> Data | None:
    """With a leaf for each combination of these columns' cells. None if those are too few to test."""
    schema, target = data.forest.schema, data.forest.schema.target
    cells, sums = _gathered(data, query, places)
    count, lengths = cells.shape[1], None
    if count < _MANY_CELLS and query.total and not target.is_by_class:
        sums, lengths = _by_periods(data, query, places, periods, sums)
    if count < (2 if lengths else LEAST_CELLS + 1 if query.total else _MANY_CELLS):
        return None
    cube = CubeTarget(
        name=target.name,
        kind=target.kind,
        companion=target.companion,
        has_trials=target.is_by_class,
        periods=lengths,
    )
    schema = replace(
        schema, columns=tuple(schema.columns[place] for place in places), target=cube, groupings=()
    )
    [(_, stats)] = cube.encode(*sums.reshape(-1, count))
    leaves, pieces = _leaves(schema.columns, cells, stats), 1 + count // segment_capacity(schema)
    segments = (
        Segment.of(in_tree_order(leaves.take(one), merge_under=0))
        for one in np.array_split(np.arange(count), pieces)
    )
    forest = Forest(schema, cube.totals(leaves.codes[0], stats), tuple(segments))
    return replace(data, forest=forest, columns=tuple(range(len(schema.own_columns))))


def _gathered(data: Data, query: Query, places: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """`[column, cell]` and `[side, moment, cell]`, in the order of the cells' keys."""
    target, shape = data.forest.schema.target, (2, len(Moments._fields))
    keys, cells, sums = np.empty(0, np.uint64), np.empty((len(places), 0), np.uint16), np.empty((*shape, 0))
    for is_after, (own, classes, stats) in by_side(data, places):
        is_positive = target.is_by_class and classes == target.classes.index(str(query.positive))
        y, d = (is_positive, 1.0) if target.is_by_class else target.fractions(stats, None)
        data.runtime.budget.require(_BYTES_PER_CELL * (known := len(keys)), f"to pair {known:,} cells")
        keys, firsts, owners = np.unique(
            np.append(keys, keys_of(own)), return_index=True, return_inverse=True
        )
        cells, earlier, sums = np.hstack([cells, own])[:, firsts], sums, np.zeros((*shape, len(keys)))
        sums[..., owners[:known]] = earlier
        for row, term in zip(sums[int(is_after)], (1, d, y, d * d, y * d, y * y)):
            row += np.bincount(owners[known:], stats[0] * term, len(keys))
    return cells, sums


def _by_periods(
    data: Data, query: Query, places: Sequence[int], periods: Sequence[int], sums: np.ndarray
) -> tuple[np.ndarray, tuple[int, int] | None]:
    """With the squares of each period's sum in place of each row's, and each side's periods if they are enough."""
    lengths = Moments(*sums.swapaxes(0, 1)).rows.max(axis=1)  # where no column tells them, each row is one
    if periods:
        cells, finer = _gathered(data, query, [*places, *periods])
        owners = np.unique(keys_of(cells[: len(places)]), return_inverse=True)[1]
        each = Moments(*finer.swapaxes(0, 1))
        filled = [np.bincount(owners, side > 0).max() for side in each.rows]
        if min(filled) > 1:
            sums[:, -1], lengths = [np.bincount(owners, side**2) for side in each.z], np.array(filled)
    return sums, (int(lengths[0]), int(lengths[1])) if lengths.min() >= _LEAST_PERIODS else None


def _leaves(columns: Sequence[Column], cells: np.ndarray, stats: np.ndarray) -> Leaves:
    codes = [column.cell_edges.take(own) for column, own in zip(columns, cells)]
    refined = tuple(place for place, column in enumerate(columns) if column.fine_bits)
    coarse = (own >> column.fine_bits for column, own in zip(columns, codes))
    fine = (codes[place] % (1 << columns[place].fine_bits) for place in refined)
    return Leaves(np.array([0 * codes[0], *coarse, *fine], np.uint16), stats, refined)
