"""Columns that grow with the time at risk, such as total charges. They are low wherever the event came early."""

import shlex

import numpy as np

from oocsd.counting.histograms import fine_bins, histograms
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.targets.events import EventCountTarget
from oocsd.targets.ratios import RatioObjective
from oocsd.targets.target import Objective
from oocsd.text import joined

# Of the variance of the exposure. A cause explains about as much only if the hazard is nine times as high in its
# lowest third as in its highest.
_LEAST_EXPLAINED = 0.4
_BANDS = 10
_LEAST_ROWS = 50  # among fewer, so many bands could explain that much by chance


def find_growing(data: Data, query: Query, objective: Objective | None = None) -> list[str]:
    """Their names, if each row has at most one event. The caller may have the `objective` of these rows."""
    forest, columns, all_rows = data.forest, data.forest.schema.columns, data.forest.totals.rows
    is_yes_or_no = isinstance(forest.schema.target, EventCountTarget) and forest.totals.highest == 1
    if not is_yes_or_no or all_rows < _LEAST_ROWS:
        return []
    objective = objective or forest.objective(query)
    assert isinstance(objective, RatioObjective)
    mean, squares = objective.masses["d"] / all_rows, objective.masses["dd"]
    spread = max(squares - all_rows * mean**2, 1e-9 * squares)  # equal exposures leave just rounding
    places, growing = [place for place in data.columns if columns[place].cuts], []
    sweeps = (((), place) for place in places)
    for place, cells in zip(places, histograms(data.counter, objective.measure, sweeps)):
        rows = objective.sizes(bins := fine_bins(columns[place], cells))
        ranks = (rows.cumsum() - rows / 2) / max(1, rows.sum())
        excess, bands = objective.weights(bins) - mean * rows, (_BANDS * ranks).astype(int)
        between = (np.bincount(bands, excess) ** 2 / np.maximum(np.bincount(bands, rows), 1)).sum()
        if between > _LEAST_EXPLAINED * spread and (ranks - 0.5) @ excess > 0:
            growing.append(columns[place].name)
    return growing


def growth_notes(growing: list[str]) -> list[str]:
    if not growing:
        return []
    flags = " ".join(f"--exclude {shlex.quote(name)}" for name in growing)
    grow, it_was = ("grow", "they were") if growing[1:] else ("grows", "it was")
    return [
        f"{joined(growing, 6)} {grow} with the time at risk, so low values go with early events, even without any "
        f"effect. Unless {it_was} known at the start, run again with {flags}."
    ]
