"""What the kernels of the trees and of the polish both do with tallies."""

import numpy as np

from oocsd.boxes.evolution_arrays import Demand
from oocsd.boxes.sample import NEGATIVE, Rows
from oocsd.kernels.compiling import helper


@helper
def slack_of(rows: Rows, demand: Demand, tally: int) -> float:
    return demand.per_positive * (tally % NEGATIVE) - demand.per_row * size_of(rows, tally) + demand.allowance


@helper
def profit_of(rows: Rows, demand: Demand, tally: int) -> float:
    return tally % NEGATIVE - demand.toll * size_of(rows, tally)


@helper
def size_of(rows: Rows, tally: int) -> float:
    return tally % NEGATIVE + tally // NEGATIVE * rows.negative_weight


@helper
def rate_of(rows: Rows, tally: int) -> float:
    return tally % NEGATIVE / size_of(rows, tally) if tally else -1.0


@helper
def count_groups(rows: Rows, column: int, members: np.ndarray, cells: np.ndarray) -> None:
    """Two histograms take turns, so that a run of equal groups need not wait for its own last store."""
    width, groups = rows.widths[column], rows.groups[column]
    for cell in range(2 * width):
        cells[cell] = 0
    for place in range(len(members)):
        cells[np.uint64(2 * groups[members[place]] + (place & 1))] += rows.tallies[members[place]]
    for group in range(width):
        cells[group] = cells[2 * group] + cells[2 * group + 1]


@helper
def sort_falling(order: np.ndarray, keys: np.ndarray) -> None:
    for end in range(1, len(order)):
        moving, place = order[end], end
        while place and keys[order[place - 1]] < keys[moving]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = moving
