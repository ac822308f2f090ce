"""`--value-sets`: a column's values are ordered by the target, and their leading parts are tried as sets."""

from collections.abc import Iterator

from oocsd.columns.conditions import Condition, in_order
from oocsd.counting.codebook import Codebook
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.targets.target import Objective
from oocsd.tree.schema import FIRST_VALUE

_EVERY_SIZE = 16  # up to so many values from either end. The work for all sets would grow with the square
_STEP = (
    1.25  # between further sizes. The best of those has nearly the best score, and drivers climb from there
)


def value_sets(
    counter: Counter, objective: Objective, books: list[Codebook]
) -> Iterator[tuple[int, list[Condition]]]:
    """The place of each column that has any, with those from its best end, and perhaps from the other too."""
    books = [
        one for one in books if len(one.codes) > 2 and one.column.cuts is None and not one.column.sequence
    ]
    for book, cells in zip(books, histograms(counter, objective.measure, (((), one.place) for one in books))):
        column, levels, sizes = book.column, objective.levels(cells), objective.sizes(cells)
        present = (code for code in column.live_codes if sizes[code])  # a value's rows may all be held out
        ranked = sorted(present, key=lambda code: (-levels[code], column.labels[code - FIRST_VALUE]))
        values = list(map(column.value, ranked))
        orders = [values, values[::-1]] if objective.claims_offered > 1 else [values]
        sets = (in_order(order[:size]) for order in orders for size in _sizes(len(order)))
        yield book.place, [book.condition("in", one) for one in sets]


def _sizes(values: int) -> list[int]:
    steps = list(range(1, _EVERY_SIZE + 1))
    while 2 * steps[-1] < values:
        steps.append(int(_STEP * steps[-1]))
    return sorted({size for step in steps for size in (step, values - step) if 2 <= size < values})
