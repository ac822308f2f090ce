"""What the values past a column's `--max-values` could have scored."""

import numpy as np

from oocsd.counting.items import root_batch, tabulate
from oocsd.search.problem import Problem
from oocsd.tree.schema import FIRST_VALUE, OTHER, Item


def note_dropped_values(problem: Problem, least: float) -> None:
    """Log each column in which a description that names such a value might have scored at `least` so much."""
    query, counter, objective, noted = (
        problem.query,
        problem.counter,
        problem.objective,
        problem.log.dropped_bounds,
    )
    schema = counter.forest.schema
    columns = {place: schema.columns[place] for place in problem.places if schema.columns[place].hides_values}
    if not columns:
        return
    reaches_far = query.negate or query.value_sets  # `!=` and sets also cover the kept values
    items = [
        Item(place, ((OTHER, column.codes if reaches_far else FIRST_VALUE),))
        for place, column in columns.items()
    ]
    counts = counter.count(tabulate(items, schema.columns), root_batch(len(items)), objective.measure)
    most_rows = objective.sizes(counts)
    if not reaches_far:
        most_rows = np.minimum(most_rows, [column.largest_other for column in columns.values()])
    bounds = problem.scoring.quality.bound_keys("tight", objective.of_any_part(counts, most_rows))
    for column, bound, rows in zip(columns.values(), problem.scoring.ceilings(bounds, 1).tolist(), most_rows):
        if rows >= problem.min_size and bound >= max(least, noted.get(column.name, least)):
            noted[column.name] = bound
