"""`--value-sets`: each column's values are ordered by the target, and their leading parts are tried as sets."""

from collections import defaultdict

from oocsd.columns.conditions import Condition, Value, in_order
from oocsd.counting.codebook import Codebook
from oocsd.counting.counter import Counter
from oocsd.counting.items import root_batch, tabulate
from oocsd.targets.target import Objective
from oocsd.tree.schema import FIRST_VALUE, Item


def value_sets(counter: Counter, objective: Objective, books: list[Codebook]) -> dict[int, list[Condition]]:
    """By the place of each column of labels that has any: from the best end, and perhaps from the other too."""
    having = {
        book.place: book
        for book in books
        if len(book.codes) > 2 and not (book.column.sequence or book.column.has_words)
    }
    cells = [
        (book.column.labels[code - FIRST_VALUE], place, code)
        for place, book in having.items()
        for code in book.column.live_codes
    ]
    items = tabulate([Item.of(place, [code]) for _, place, code in cells], counter.forest.schema.columns)
    counts, orders = (
        counter.count(items, root_batch(len(cells)), objective.measure),
        defaultdict[int, list[Value]](list),
    )
    for _, (_, place, code), size in sorted(zip(-objective.levels(counts), cells, objective.sizes(counts))):
        if size:  # a value may have all its rows in the hold-out
            orders[place].append(having[place].column.value(code))
    return {
        place: [
            book.condition("in", in_order(orders[place][::step][:size]))
            for step in ((1, -1) if objective.claims_offered > 1 else (1,))
            for size in range(2, len(orders[place]))
        ]
        for place, book in having.items()
    }
