"""Pooling a column's cells into bands, each of which gets one effect."""

from dataclasses import dataclass

import numpy as np

from oocsd.columns.conditions import in_order
from oocsd.counting.histograms import fine_bins
from oocsd.tree.schema import FIRST_VALUE, MISSING, OTHER, Column

LEAST_ROWS_TO_NAME = 10  # a report is passed on, and a rarer label could point to a person
_MOST_LABELS = 100


@dataclass(frozen=True)
class Bands:
    """The neighbours on a scale come first, in order. The others are labels, special codes and missing cells."""

    of_cell: np.ndarray  # -1 for a cell that no row has and no band spans
    on_scale: int

    def __len__(self) -> int:
        return int(self.of_cell.max()) + 1

    def pooled(self, counts: np.ndarray) -> np.ndarray:
        """From `[lane, cell]` to `[lane, band]`."""
        pooled = np.zeros((len(self) + 1, len(counts)), counts.dtype)
        np.add.at(pooled, self.of_cell, counts.T)
        return np.ascontiguousarray(pooled[:-1].T)


def bands_of(column: Column, rows: np.ndarray, most: int) -> Bands:
    """From the `rows` in each cell of its histogram. A scale gets about `most` bands."""
    if column.cuts is not None:
        scale = fine_bins(column, np.arange(len(rows)))
        specials = [number for number, value in column.points if value in column.specials]
        singles = [
            *scale[specials],
            *sorted(range(FIRST_VALUE, scale[0]), key=lambda code: column.labels[code - FIRST_VALUE]),
        ]
        scale = np.delete(scale, specials)
    else:
        codes = {column.value(code): code for code in column.live_codes}
        scale = np.array([codes[label] for label in column.sequence if label in codes], int)
        singles = [] if len(scale) else [codes[label] for label in in_order(codes)]
    named = sorted(
        (cell for cell in singles if rows[cell] >= LEAST_ROWS_TO_NAME or column.cuts is not None),
        key=lambda cell: -rows[cell],
    )
    of_cell = np.full(len(rows), -1)
    if rows[scale].any():
        of_cell[scale] = _pooled(rows[scale], most)
    on_scale = int(of_cell.max()) + 1
    rest = [
        *named[_MOST_LABELS:],
        *(set(singles) - set(named)),
        *[OTHER] * (column.cuts is None or column.has_words),
    ]
    for cells in [*([cell] for cell in sorted(named[:_MOST_LABELS], key=singles.index)), rest, [MISSING]]:
        if rows[cells].any():
            of_cell[cells] = of_cell.max() + 1
    return Bands(of_cell, on_scale)


def _pooled(rows: np.ndarray, most: int) -> np.ndarray:
    """A bin that would fill a band has one to itself. Others narrow in the tails, where values lie apart."""
    is_dominant = rows >= rows.sum() / most
    others = np.where(is_dominant, 0, rows)
    ranks = (np.cumsum(others) - others / 2) / max(1, others.sum())
    spread = (ranks + np.arccos(1 - 2 * ranks) / np.pi) / 2
    steps = np.floor(spread * max(1, most - is_dominant.sum()) * (1 - 1e-9))
    filled = np.flatnonzero(rows)
    opens = np.zeros(len(rows), bool)
    opens[filled[1:]] = (np.diff(steps[filled]) > 0) | is_dominant[filled[1:]] | is_dominant[filled[:-1]]
    return np.cumsum(opens)
