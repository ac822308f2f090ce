"""What the values past a column's `--max-values` could have scored."""

import numpy as np

from oocsd.search.problem import Problem
from oocsd.tree.schema import FIRST_VALUE, OTHER, Item


def note_dropped_values(problem: Problem, least: float) -> None:
    """Log each column in which a description that names such a value might have scored at `least` so much."""
    query, objective, noted = problem.query, problem.objective, problem.log.dropped_bounds
    columns = problem.counter.forest.schema.columns
    hiding = {place: columns[place] for place in problem.places if columns[place].hides_values}
    if not hiding:
        return
    reaches_far = query.negate or query.value_sets  # `!=` and sets also cover the kept values
    boxes = [
        [Item(place, ((OTHER, one.codes if reaches_far else FIRST_VALUE),))] for place, one in hiding.items()
    ]
    counts = problem.counter.count_boxes(boxes, objective.bounding_measure)
    most_rows = objective.sizes(counts)
    if not reaches_far:
        most_rows = np.minimum(most_rows, [one.largest_other for one in hiding.values()])
    bounds = problem.scoring.quality.bound_keys("tight", objective.of_any_part(counts, most_rows))
    for column, bound, rows in zip(hiding.values(), problem.scoring.ceilings(bounds, 1).tolist(), most_rows):
        if rows >= problem.min_size and bound >= max(least, noted.get(column.name, least)):
            noted[column.name] = bound
