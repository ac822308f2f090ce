"""Telling an aggregated table from individual rows. docs/methods/diff.md gives the rules."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oocsd.columns.types import DATE_KINDS
from oocsd.counting.cells import CodedLeaves, keys_of, leaf_cells
from oocsd.query.data import Data
from oocsd.tree.schema import EACH_ROW, Schema
from oocsd.tree.selection import Not

_MOST_LEAVES = 20_000_000  # a longer table is taken for individual rows, without a look
_SAMPLE_LEAVES = 30_000
# Rows that come by chance cannot do both: be as many in nine of ten cells and periods, and fill a third of those.
_LEAST_EVEN, _LEAST_FILL = 0.9, 1 / 3
_LEAST_ROWS_A_PERIOD = 2  # one row a day is a series, whose labels name no cells
_SPLITTING = 0.9  # a column that leaves less of the fill is a trait of a cell's period, and not of the cell


class _Regularity(NamedTuple):
    fill: float  # for a cell and period: the share of the other periods in which the cell has rows
    alone: float  # the share of them that have one row
    even: float  # or as many as the cell had in the period before, or as most cells have in this one


def period_columns(schema: Schema, names: Collection[str]) -> list[int]:
    """The places of these, and of any dates."""
    return [
        place
        for place, one in enumerate(schema.columns)
        if one.name in names or one.kind in DATE_KINDS or one.cycle or one.is_daily
    ]


def key_columns(data: Data, periods: Sequence[int], is_total: bool) -> list[int]:
    """The places of those that name a cell. There are none for individual rows.

    Only a total suffers from taking the number of rows as noise, so only its cells may have several a period.
    """
    columns, target = data.forest.schema.columns, data.forest.schema.target
    others = [place for place in data.columns if place not in periods]
    others.sort(key=lambda one: (columns[one].cuts is not None, columns[one].finest_codes, columns[one].name))
    is_name = [
        columns[one].cuts is None or columns[one].kind == "integer" or bool(columns[one].points)
        for one in others
    ]
    hashes = [place for place, one in enumerate(columns) if one.unit_of == EACH_ROW]
    has_amounts = (
        bool(hashes) if target.option == "out_of" else not target.classes and target.option != "count"
    )
    if not has_amounts or not any(is_name) or data.forest.leaves > _MOST_LEAVES:
        return []
    labels = sum(columns[one].cuts is None for one in others)
    sides, cells = _sample(data, [*others, *periods, *hashes], labels or 1)
    slots = keys_of(cells[len(others) :][: len(periods)], sides.astype(np.uint64))
    if target.is_by_class:  # a row's successes and its failures are two leaves
        rows = np.unique(keys_of(cells, slots), return_index=True)[1]
        cells, slots = cells[:, rows], slots[rows]
    slots = np.unique(slots, return_inverse=True)[1]

    def is_cube(one: _Regularity) -> bool:
        return (one.even if is_total else one.alone) >= _LEAST_EVEN

    key, keys = list(range(labels)), keys_of(cells[:labels])
    found = _regularity(keys, slots)
    if found.fill < _LEAST_FILL / 3 or len(slots) < _LEAST_ROWS_A_PERIOD * (slots.max() + 1):
        return []
    for row in (row for row in range(labels, len(others)) if is_name[row] or is_cube(found)):
        finer = _regularity(finer_keys := keys_of(cells[[row]], keys), slots)
        if finer.fill >= (_SPLITTING * found.fill if is_cube(found) else _LEAST_FILL) and is_cube(
            finer
        ) >= is_cube(found):
            key, keys, found = [*key, row], finer_keys, finer
    for row in list(key) if found.fill < _SPLITTING else ():
        coarser = _regularity(keys_of(cells[fewer := [one for one in key if one != row]]), slots)
        if _SPLITTING * coarser.fill > found.fill and coarser.alone >= _LEAST_EVEN:
            key, found = fewer, coarser
    return sorted(others[row] for row in key) if is_cube(found) and found.fill >= _LEAST_FILL else []


def by_side(data: Data, places: Sequence[int]) -> Iterator[tuple[bool, CodedLeaves]]:
    assert data.sides
    for is_after in (False, True):
        forest = data.forest.only(data.sides.after if is_after else Not(data.sides.after))
        yield from ((is_after, one) for one in leaf_cells(forest, places))


def _regularity(keys: np.ndarray, slots: np.ndarray) -> _Regularity:
    periods = int(slots.max()) + 1
    groups, rows = np.unique(np.unique(keys, return_inverse=True)[1] * periods + slots, return_counts=True)
    cells, slots = np.divmod(groups, periods)
    filled, follows = np.bincount(cells), cells[1:] == cells[:-1]
    as_before = float((rows[1:] == rows[:-1])[follows].mean()) if follows.any() else 0.0
    as_others = np.mean(rows == np.rint(np.bincount(slots, rows) / np.bincount(slots).clip(1))[slots])
    alone = float(np.mean(rows == 1))
    fill = filled @ (filled - 1) / filled.sum() / max(1, periods - 1)
    return _Regularity(float(fill), alone, max(alone, as_before, float(as_others) * (len(filled) > 2)))


def _sample(data: Data, places: list[int], leading: int) -> tuple[np.ndarray, np.ndarray]:
    """The side and cells of all leaves of some combinations of the `leading` columns."""
    share, most, parts = min(1.0, _SAMPLE_LEAVES / data.forest.leaves), None, []
    for is_after, (cells, _, _) in by_side(data, places):
        keys = keys_of(cells[:leading])
        most = np.quantile(keys, share, method="lower") if most is None and share < 1 else most
        kept = cells if most is None else cells.compress(keys <= most, axis=1)
        parts.append(np.vstack([np.full((1, kept.shape[1]), is_after, np.uint16), kept]))
    whole = np.hstack(parts)
    return whole[0], whole[1:]
