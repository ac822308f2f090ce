"""Telling an aggregated table from individual rows, and pairing its cells. docs/diff.md gives the rules."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from oocsd.columns.types import DATE_KINDS
from oocsd.counting.cells import CodedLeaves, keys_of, leaf_cells
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.stats.cell_noise import LEAST_CELLS
from oocsd.targets.cells import CubeTarget
from oocsd.tree.forest import Forest
from oocsd.tree.growth import segment_capacity
from oocsd.tree.leaves import Leaves, in_tree_order
from oocsd.tree.schema import EACH_ROW, Column
from oocsd.tree.segment import Segment
from oocsd.tree.selection import Not

MOST_LEAVES = 20_000_000  # a longer table is taken for individual rows, without a look

_MANY_CELLS = 10  # so many show the noise among themselves
_LEAST_PERIODS = 3  # on each side; fewer cells need so many to show it
_SAMPLE_LEAVES = 30_000
# Rows that come by chance cannot do both: nine in ten alone in their cell and period, and most periods filled.
_LEAST_ALONE, _LEAST_FILL = 0.9, 0.6
_BYTES_PER_CELL = 400  # while they are gathered and sorted


def with_paired_cells(data: Data, query: Query, periods: Collection[str]) -> Data | None:
    """None for individual rows. The columns `periods`, and any dates, tell the periods of a side apart."""
    schema, target = data.forest.schema, data.forest.schema.target
    is_amount = not target.classes and target.option != "count"
    if not (is_amount or target.option == "out_of") or data.forest.leaves > MOST_LEAVES:
        return None
    times = [
        place
        for place, one in enumerate(schema.columns)
        if one.name in periods or one.kind in DATE_KINDS or one.cycle or one.is_daily
    ]
    key = _key_columns(data, [place for place in data.columns if place not in times], times)
    return paired(data, query, key) if key else None


def paired(data: Data, query: Query, places: Sequence[int]) -> Data | None:
    """With a leaf for each combination of these columns' cells. None if those are too few to test."""
    schema, target = data.forest.schema, data.forest.schema.target
    keys, cells, sums = np.empty(0, np.uint64), np.empty((len(places), 0), np.uint16), np.empty((12, 0))
    for is_after, (own, classes, stats) in _by_side(data, places):
        is_positive = target.is_by_class and classes == target.classes.index(str(query.positive))
        y, d = (is_positive, 1.0) if target.is_by_class else target.fractions(stats, None)
        data.runtime.budget.require(_BYTES_PER_CELL * len(keys), f"to pair {len(keys):,} cells")
        known = len(keys)
        keys, firsts, owners = np.unique(
            np.append(keys, keys_of(own)), return_index=True, return_inverse=True
        )
        cells, earlier, sums = np.hstack([cells, own])[:, firsts], sums, np.zeros((12, len(keys)))
        sums[:, owners[:known]] = earlier
        for row, term in zip(np.split(sums, 2)[is_after], (1, d, y, d * d, y * d, y * y)):  # as in `Moments`
            row += np.bincount(owners[known:], stats[0] * term, len(keys))
    has_trials, periods = target.is_by_class, (int(sums[0].max()), int(sums[6].max()))
    has_periods = (
        len(keys) < _MANY_CELLS and query.total and not has_trials and min(periods) >= _LEAST_PERIODS
    )
    if len(keys) < (2 if has_periods else LEAST_CELLS + 1 if query.total else _MANY_CELLS):
        return None
    cube = CubeTarget(
        name=target.name,
        kind=target.kind,
        companion=target.companion,
        has_trials=has_trials,
        periods=periods if has_periods else None,
    )
    schema = replace(
        schema, columns=tuple(schema.columns[place] for place in places), target=cube, groupings=()
    )
    [(_, stats)] = cube.encode(*sums)
    leaves, size = _leaves(schema.columns, cells, stats), segment_capacity(schema)
    pieces = np.array_split(np.arange(len(keys)), 1 + len(keys) // size)
    segments = tuple(Segment.of(in_tree_order(leaves.take(piece), merge_under=0)) for piece in pieces)
    forest = Forest(schema, cube.totals(leaves.codes[0], stats), segments)
    return replace(data, forest=forest, columns=tuple(range(len(schema.own_columns))))


def _key_columns(data: Data, others: list[int], times: list[int]) -> list[int]:
    """Those that name a cell, if the table is a cube. Other measures of a cell differ from period to period."""
    columns = data.forest.schema.columns
    others.sort(key=lambda one: (columns[one].cuts is not None, columns[one].finest_codes, columns[one].name))
    if not (named := [one for one in others if columns[one].cuts is None or columns[one].points]):
        return []
    hashes = [place for place, one in enumerate(columns) if one.unit_of == EACH_ROW]
    if data.forest.schema.target.is_by_class and not hashes:
        return []
    labels = sum(columns[one].cuts is None for one in others) or 1
    sides, cells = _sample(data, [*others, *times, *hashes], labels)
    slots = keys_of(cells[len(others) :][: len(times)], sides.astype(np.uint64))
    if data.forest.schema.target.is_by_class:  # a row's successes and its failures are two leaves
        rows = np.unique(keys_of(cells, slots), return_index=True)[1]
        cells, slots = cells[:, rows], slots[rows]
    key, keys, fill, alone = list[int](), np.zeros(len(slots), np.uint64), 1.0, 0.0
    for place, own in zip(others, cells):
        if alone < _LEAST_ALONE and place not in named:
            continue
        finer = keys_of(own[None], keys)
        new_fill, new_alone = _regularity(finer, slots)
        if new_fill >= (_LEAST_FILL if alone < _LEAST_ALONE else max(_LEAST_FILL, 0.9 * fill)):
            key, keys, fill, alone = [*key, place], finer, new_fill, new_alone
    return sorted(key) if alone >= _LEAST_ALONE else []


def _regularity(keys: np.ndarray, slots: np.ndarray) -> tuple[float, float]:
    """For a row: the share of the other periods in which its cell has rows, and the chance that it is alone."""
    periods, slots = np.unique(slots, return_inverse=True)
    _, firsts, rows = np.unique(
        keys_of(slots[None].astype(np.uint64), keys), return_index=True, return_counts=True
    )
    filled = np.unique(keys[firsts], return_counts=True)[1]
    fill = filled @ (filled - 1) / filled.sum() / max(1, len(periods) - 1)
    return float(fill), np.count_nonzero(rows == 1) / len(keys)


def _sample(data: Data, places: list[int], leading: int) -> tuple[np.ndarray, np.ndarray]:
    """The side and cells of all leaves of some combinations of the `leading` columns."""
    share, most, parts = min(1.0, _SAMPLE_LEAVES / data.forest.leaves), None, []
    for is_after, (cells, _, _) in _by_side(data, places):
        keys = keys_of(cells[:leading])
        most = np.quantile(keys, share, method="lower") if most is None and share < 1 else most
        kept = cells if most is None else cells.compress(keys <= most, axis=1)
        parts.append(np.vstack([np.full((1, kept.shape[1]), is_after, np.uint16), kept]))
    whole = np.hstack(parts)
    return whole[0], whole[1:]


def _by_side(data: Data, places: Sequence[int]) -> Iterator[tuple[bool, CodedLeaves]]:
    assert data.sides
    for is_after in (False, True):
        forest = data.forest.only(data.sides.after if is_after else Not(data.sides.after))
        yield from ((is_after, one) for one in leaf_cells(forest, places))


def _leaves(columns: Sequence[Column], cells: np.ndarray, stats: np.ndarray) -> Leaves:
    codes = [column.cell_edges.take(own) for column, own in zip(columns, cells)]
    refined = tuple(place for place, column in enumerate(columns) if column.fine_bits)
    coarse = (own >> column.fine_bits for column, own in zip(columns, codes))
    fine = (codes[place] % (1 << columns[place].fine_bits) for place in refined)
    return Leaves(np.array([0 * codes[0], *coarse, *fine], np.uint16), stats, refined)
