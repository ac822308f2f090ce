"""The leaves that factors are fitted to: all of a short table, and a sample of a long one."""

from collections.abc import Sequence

import numpy as np

from oocsd.counting.clusters import kind_of
from oocsd.counting.counter import Counter
from oocsd.counting.survey import bytes_per_leaf
from oocsd.factors.design import Outcomes
from oocsd.options.query import Query
from oocsd.runtime.memory import MB
from oocsd.targets.chances import even_chances
from oocsd.targets.target import Objective
from oocsd.tree.planes import decode_planes, planes_of
from oocsd.tree.schema import Grouping

MOST_LEAVES = 100_000  # more would not show in the effects of 64 bands
_MOST_BYTES = 20 * MB  # of a sample, which has every column of a wide table
_BLOCKS = 20  # of time: few enough to be long, and enough to give a variance


def read_leaves(
    counter: Counter, query: Query, objective: Objective, places: Sequence[int]
) -> tuple[Outcomes, list[np.ndarray]]:
    """With each leaf's cell in the histogram of each column. A sample's rows are weighted to stand for all."""
    schema = counter.forest.schema
    share = min(1, min(MOST_LEAVES, _MOST_BYTES / bytes_per_leaf(schema)) / counter.forest.most_leaves)
    chances = objective.chances(share)
    chances = chances if isinstance(chances, np.ndarray) else even_chances(share)
    if chances.min() < 1:
        counter = counter.sampled(share, chances, [query.seed, MOST_LEAVES])
    groupings = [one for one in schema.groupings if kind_of(one, objective)]
    places = [*places, *(one.place for one in groupings)]
    parts = []
    for segment in counter.forest.for_scanning:
        loaded = segment.load()
        header = loaded.planes | loaded.fine
        codes = [decode_planes(planes_of(header, one, schema.columns[one].fine_bits)) for one in places]
        for slots, classes, stats in loaded.entries():
            own_chances = chances.take(classes, mode="clip")
            terms = (one / own_chances for one in objective.row_terms(classes, stats))
            parts.append([stats[0] * own_chances, *terms, *(own.take(slots) for own in codes)])
    rows, y, d, *codes = map(np.concatenate, zip(*parts))
    cells = [schema.columns[place].cell_of_code.take(own) for place, own in zip(places, codes)]
    units = {one.key: _units(one, cells.pop()) for one in reversed(groupings)}
    names = [schema.columns[place].name for place in places[: len(cells)]]
    return Outcomes(rows, y, d, [[units[key] for key in units if key != name] for name in names]), cells


def _units(grouping: Grouping, cells: np.ndarray) -> np.ndarray:
    """Each leaf's, or its block of periods. Leaves without one are spread over all."""
    units, count = np.searchsorted(grouping.starts, cells, side="right") - 1, len(grouping.starts)
    if grouping.is_time:
        periods, units[units >= 0] = np.unique(units[units >= 0], return_inverse=True)
        units, count = units * _BLOCKS // max(_BLOCKS, len(periods)), _BLOCKS
    return np.where(units < 0, np.arange(len(units)) % count, units)
