"""The two sides of a store, as selections of its codes."""

from dataclasses import replace

from oocsd.counting.histograms import histograms
from oocsd.errors import UsageError, find_name
from oocsd.options.query import Query
from oocsd.query.from_store import Asker
from oocsd.query.sides import MOST_VALUES_SHOWN, Sides, check_sides, sides_of_filters, sides_of_values
from oocsd.text import folded
from oocsd.tree.schema import FIRST_VALUE, MISSING
from oocsd.tree.selection import All, Not, any_of


def store_sides(asker: Asker, query: Query) -> Sides:
    """From now on, the asker takes only the rows of both."""
    sides = sides_of_filters(query) if query.by is None else _by_values(asker, query)
    assert sides.tests
    with asker.tests() as tests:
        (first, before), (second, after) = map(tests.filter, sides.tests, ("--before", "--after"))
    if query.by is None:
        check_sides(sides, [asker.count_rows(one) for one in (before, after, All((before, after)))])
    inputs = tuple(dict.fromkeys(first.columns + second.columns))
    asker.keep_to(any_of([before, after]), inputs)
    return replace(sides, inputs=inputs, after=after)


def _by_values(asker: Asker, query: Query) -> Sides:
    by, schema = str(query.by), asker.schema
    places = {column.name: place for place, column in enumerate(schema.own_columns) if not column.tag_of}
    if folded(by) not in map(folded, places):
        with asker.tests() as tests:
            _, (true, false) = tests.target(by, "--by")
        parts = {"true": true, "false": false, None: Not(any_of([true, false]))}
        rows = {label: size for label, part in parts.items() if (size := asker.count_rows(part))}
        return sides_of_values(by, False, "boolean", rows, query)
    column, counter = schema.columns[place := places[find_name(by, places)]], asker.every_row()
    [[sizes]] = histograms(counter, counter.forest.schema.target.row_measure, [((), place)])
    labels: dict[int, str | None] = {MISSING: None}
    first_bin = len(sizes) - len(column.all_cuts) - 1
    labels |= dict(enumerate(column.labels, FIRST_VALUE))
    labels |= {first_bin + number: str(value) for number, value in column.points}
    cells = sizes.nonzero()[0].tolist()
    if len(cells) <= MOST_VALUES_SHOWN and not labels.keys() >= set(cells):
        raise UsageError(
            f"the store cannot tell all values of {column.name!r} apart; give --before and --after"
        )
    rows = {labels.get(cell, f"cell {cell}"): int(sizes[cell]) for cell in cells}
    return sides_of_values(column.name, True, column.kind, rows, query)
