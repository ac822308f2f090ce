"""What the values past a column's `--max-values` could have scored."""

from collections.abc import Sequence

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.items import Item, root_batch, tabulate
from oocsd.counting.measures import Sums
from oocsd.options import Question
from oocsd.schema import FIRST_VALUE, OTHER
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.formula import TIGHT, bounds, sizes


def bound_dropped_values(
    counter: Counter, search: BranchAndBound, question: Question, places: Sequence[int]
) -> dict[str, float]:
    """For each column that has such values, a bound on every description that would name one."""
    schema = counter.forest.schema
    columns = {place: schema.columns[place] for place in places if schema.columns[place].largest_other}
    if not columns:
        return {}
    reaches_far = question.negate or question.value_sets  # `!=` and sets also cover the kept values
    items = [
        Item(place, ((OTHER, column.codes if reaches_far else FIRST_VALUE),))
        for place, column in columns.items()
    ]
    counts = counter.count(tabulate(items, schema), root_batch(len(items)), search.measure)
    most_rows = sizes(search.formula, counts)
    if not reaches_far:
        most_rows = np.minimum(most_rows, [column.largest_other for column in columns.values()])
    counts = np.minimum(counts, most_rows)
    if isinstance(search.measure, Sums):
        # The dropped values share their leaves, whose potential says nothing of a single one's rows.
        counts[3] = most_rows * search.measure.scale
    reach, _ = bounds(search.formula, counts, TIGHT)
    entries = zip(columns.values(), reach.tolist(), most_rows)
    return {column.name: bound for column, bound, rows in entries if rows >= search.min_size}
