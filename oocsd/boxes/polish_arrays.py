"""What the polishing kernels are given."""

from typing import NamedTuple

import numpy as np

from oocsd.boxes.evolution_arrays import Demand
from oocsd.boxes.sample import MOST_GROUPS

FREE = -1  # in place of a column, in a slot that holds no condition
SET_LENGTHS = 1 + 0.2 * np.maximum(0, np.arange(MOST_GROUPS) - 1)  # by the number of values listed


class Terms(NamedTuple):
    """A union is worth its profit, less `price * reach * exp(-slack / reach)`, less its conditions.

    So at the demand itself, a unit of slack trades for `price` positives. A `reach` of 0 allows no shortfall.
    """

    demand: Demand
    price: float
    reach: float
    condition_cost: float
    min_size: float


class Draft(NamedTuple):
    columns: np.ndarray  # [box, slot]
    allows: np.ndarray  # [box, slot, group]
    lengths: np.ndarray  # [box, slot]: 1 for a threshold or a value, and more for a set
    passes: np.ndarray  # [box, slot, word]: a bit for each row that meets the condition
    holds: np.ndarray  # [box, word]
    is_kept: np.ndarray
    alone: np.ndarray  # [box]: the tally of the rows that no other box holds
    barred: np.ndarray  # [box, slot]: the tally of the rows that would join the union without the condition


class PolishScratch(NamedTuple):
    covered: np.ndarray  # [word]: the rows of the other boxes
    chosen: np.ndarray  # [word]
    members: np.ndarray
    histogram: np.ndarray
    order: np.ndarray
    keys: np.ndarray
    best: np.ndarray  # [group]: what the best condition so far allows
