"""The rows of conditions that a user wrote, which mean what they would in `--where`.

On a source each becomes a helper column, and on a store a selection of its codes.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from oocsd.columns.conditions import Condition
from oocsd.counting.counter import Counter
from oocsd.encoding.store_filters import StoreTests
from oocsd.options.query import Query
from oocsd.query.data import Data, open_data
from oocsd.query.origin import Origin
from oocsd.readers.database import Database, Engine
from oocsd.readers.syntax.expressions import Expression, resolve_filter
from oocsd.readers.view import Helper, View
from oocsd.runtime import Runtime
from oocsd.sql import conjunction
from oocsd.tree.measure_tests import MeasureTest
from oocsd.tree.schema import FIRST_VALUE, Column, Item, Schema
from oocsd.tree.selection import Not, Selection, items_in

FLAG = "--rule"


@dataclass(frozen=True)
class Written:
    tests: Mapping[Condition, Expression]
    rows: Mapping[Condition, Selection] = field(default_factory=dict)

    @classmethod
    def on_table(cls, database: Database, view: View, rules: Iterable[Iterable[Condition]]) -> "Written":
        """Their rows are known once the view that is `marked` has a schema."""
        return cls({one: resolve_filter(database, view.table, one.filter, FLAG) for one in _distinct(rules)})

    def marked(self, view: View) -> View:
        def helper(test: Expression) -> Helper:
            """It is named as its column, so that one on a key is tested as a finding on that key would be."""
            is_plain = len(test.columns) == 1 and test.columns[0] not in view.barred
            name = test.columns[0] if is_plain else view.table.free_name("condition")
            column = Column(name, "boolean", labels=("false", "true"), is_helper=True)
            return Helper(column, f"(({test.sql}) IS TRUE)::UTINYINT", test.columns)

        return replace(view, helpers=(*view.helpers, *map(helper, self.tests.values())))

    def placed_in(self, schema: Schema) -> "Written":
        places = enumerate(self.tests, len(schema.columns) - len(self.tests))
        return replace(self, rows={one: Item.of(place, [FIRST_VALUE + 1]) for place, one in places})

    @property
    def columns(self) -> list[str]:
        return list({name: None for one in self.tests.values() for name in one.columns})

    def sql(self, rule: Iterable[Condition], scope: str) -> str:
        """On the user's own files."""
        return conjunction([*(self.tests[one].source_sql for one in rule), scope])


def open_store_for(
    origin: Origin, query: Query, runtime: Runtime, rules: Sequence[str | Sequence[Condition]]
) -> tuple[Data, list[Sequence[Condition]], Written]:
    """With the conditions of each rule, which may still be text."""
    assert origin.manifest
    data, places = _held_data(origin, query, runtime), dict[MeasureTest, int]()
    forest = data.forest

    def place_of(name: str, test: MeasureTest) -> int:
        nonlocal forest
        if test not in places:
            places[test], forest = len(forest.schema.columns), forest.with_test(name, test)
        return places[test]

    with Engine.within(runtime).connect() as database:
        store = StoreTests(database, origin.manifest.forest.schema, place_of)
        readers = {one: store.reader(one, FLAG) for one in rules if isinstance(one, str)}
        read = [readers[one].conditions if isinstance(one, str) else one for one in rules]
        found = {one: store.filter(one.filter, FLAG) for one in _distinct(read)}
        for reader in readers.values():
            reader.require_labels()
    data = replace(data, forest=Counter(forest, runtime).resolved()) if places else data
    # Leaves are counted without the target's own columns, so a test of those must be no mere item.
    unread = set(data.forest.schema.trailing)
    rows = {
        one: Not(Not(own)) if unread & {item.column for item in items_in(own)} else own
        for one, (_, own) in found.items()
    }
    return data, read, Written({one: test for one, (test, _) in found.items()}, rows)


def _held_data(origin: Origin, query: Query, runtime: Runtime) -> Data:
    """Questions that differ only in their rules share it, if the origin keeps it."""
    kept = {} if origin.kept is None else origin.kept
    if (question := repr(vars(query) | {"written": ()})) not in kept:
        kept.clear()
        data = open_data(origin, query, runtime)
        kept[question] = replace(data, forest=Counter(replace(data.forest, packed=None), runtime).resolved())
    return replace(kept[question], runtime=runtime)


def _distinct(rules: Iterable[Iterable[Condition]]) -> list[Condition]:
    """A tree needs a column, even for rules without conditions."""
    return list({one: None for rule in rules for one in rule}) or [Condition.of_sql("true")]
