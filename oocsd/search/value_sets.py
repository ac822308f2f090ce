"""Ordering each column's values by the target, so that their leading parts can be tried as sets."""

from collections import defaultdict
from collections.abc import Sequence

from oocsd.counting.counter import Counter
from oocsd.counting.items import root_batch, tabulate
from oocsd.options.query import Query
from oocsd.search.space import Space, make_space
from oocsd.targets.target import Objective
from oocsd.tree.schema import FIRST_VALUE, Item


def space_for(
    counter: Counter, objective: Objective, query: Query, places: Sequence[int], bins: int | None
) -> Space:
    """With the question's value sets, as the counter's rows order them."""
    both_ends = objective.claims_offered > 1
    rankings = _rank_values(counter, objective, places, both_ends) if query.value_sets else {}
    columns = counter.forest.schema.columns
    return make_space(columns, places, bins, query.negate, rankings, is_tuned=query.keep == "drivers")


def _rank_values(
    counter: Counter, objective: Objective, places: Sequence[int], both_ends: bool
) -> dict[int, list[list[int]]]:
    """Each categorical column's codes by rate or mean, from the best end and perhaps from the other too."""
    columns = counter.forest.schema.columns
    cells = [
        (columns[place].labels[code - FIRST_VALUE], place, code)
        for place in places
        if len(codes := columns[place].live_codes) > 2
        and not (columns[place].sequence or columns[place].has_words)
        for code in codes
    ]
    items = tabulate([Item.of(place, [code]) for _, place, code in cells], columns)
    counts = counter.count(items, root_batch(len(cells)), objective.measure)
    orders = defaultdict(list)
    for _, (_, place, code), size in sorted(zip(-objective.levels(counts), cells, objective.sizes(counts))):
        if size:  # a value may have all its rows in the hold-out
            orders[place].append(code)
    return {place: [order, order[::-1]] if both_ends else [order] for place, order in orders.items()}
