"""Ordering each column's values by the target, so that their leading parts can be tried as sets."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.items import Item, root_batch, tabulate
from oocsd.counting.measures import Sums
from oocsd.schema import FIRST_VALUE
from oocsd.search.goal import Goal
from oocsd.tree.fixed_point import mean_units


def rank_values(counter: Counter, goal: Goal, places: Sequence[int]) -> dict[int, list[list[int]]]:
    """Each categorical column's codes by rate or mean, from the end or ends that the goal wants."""
    columns, measure = counter.forest.schema.columns, goal.measure(counter.forest)
    cells = [
        (place, FIRST_VALUE + number, label)
        for place in places
        for number, label in enumerate(columns[place].labels)
        if len(columns[place].labels) > 2
    ]
    items = tabulate([Item.of(place, [code]) for place, code, _ in cells], counter.forest.schema)
    counts = counter.count(items, root_batch(len(cells)), measure)
    with np.errstate(invalid="ignore"):  # a value may have all its rows in the hold-out
        if isinstance(measure, Sums):
            levels = mean_units(counts) * np.sign(measure.reach)
        else:
            levels = counts[0] / counts.sum(axis=0)
    present = [
        (-level, label, place, code)
        for (place, code, label), level in zip(cells, levels)
        if not np.isnan(level)
    ]
    orders = defaultdict(list)
    for *_, place, code in sorted(present):
        orders[place].append(code)
    return {place: [order] if goal.is_one_sided else [order, order[::-1]] for place, order in orders.items()}
