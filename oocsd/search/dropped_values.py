"""What the values past a column's `--max-values` could have scored."""

import numpy as np

from oocsd.counting.items import root_batch, tabulate
from oocsd.options.query import Query
from oocsd.search.problem import Problem
from oocsd.tree.schema import FIRST_VALUE, OTHER, Item


def bound_dropped_values(problem: Problem, query: Query) -> dict[str, float]:
    """For each column that has such values, a bound on every description that would name one."""
    counter, objective = problem.steady_counter, problem.objective
    schema = counter.forest.schema
    columns = {place: schema.columns[place] for place in problem.places if schema.columns[place].hides_values}
    if not columns:
        return {}
    reaches_far = query.negate or query.value_sets  # `!=` and sets also cover the kept values
    items = [
        Item(place, ((OTHER, column.codes if reaches_far else FIRST_VALUE),))
        for place, column in columns.items()
    ]
    counts = counter.count(tabulate(items, schema.columns), root_batch(len(items)), objective.measure)
    most_rows = objective.sizes(counts)
    if not reaches_far:
        most_rows = np.minimum(most_rows, [column.largest_other for column in columns.values()])
    bounds, _ = problem.scoring.quality.bound_keys("tight", objective.of_any_part(counts, most_rows))
    entries = zip(columns.values(), problem.scoring.ceilings(bounds, 1).tolist(), most_rows)
    return {column.name: bound for column, bound, rows in entries if rows >= problem.min_size}
