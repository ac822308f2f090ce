"""Putting a query to a store: its target and its filter become a lens on the stored trees."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from oocsd.columns.types import barred_by, presence_sql, unless_among
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.counting.meter import Meter, Reads
from oocsd.errors import DataError, UsageError, find_name
from oocsd.options.groups import TARGET_OPTIONS
from oocsd.options.query import Query
from oocsd.options.spec import flag
from oocsd.query.store_probe import StoreProbe
from oocsd.query.stored_columns import StoredColumn, as_stored, stored_column, targets_of
from oocsd.runtime import Runtime
from oocsd.targets import choose_target
from oocsd.targets.classes import ClassTarget
from oocsd.text import folded, listing
from oocsd.tree.forest import Forest
from oocsd.tree.lens import Lens
from oocsd.tree.measure_tests import MeasureTest
from oocsd.tree.schema import FIRST_VALUE, OTHER, Column
from oocsd.tree.selection import EVERY_ROW, Selection

if TYPE_CHECKING:
    from oocsd.encoding.store_filters import StoreTests

EVERY_ROW_ALIKE = Lens(target=ClassTarget(name="", kind="boolean", classes=("true",)), classes=(EVERY_ROW,))


class Asker:
    """It narrows the store to the rows of the filter, then to those of any sides, and then reads the target."""

    def __init__(self, stored: Forest, query: Query, runtime: Runtime) -> None:
        if not stored.segments:
            raise DataError("the store has no rows; `oocsd append` adds some")
        self._stored, self.schema, self._query, self._runtime = stored, stored.schema, query, runtime
        self.meter, self._is_whole, self._tested = Meter(), True, dict[MeasureTest, int]()
        self._target, self._stated = self._target_named()
        self._forest = (
            replace(stored, schema=replace(self.schema, scope=self.schema.where_sql))
            if self.schema.is_open
            else stored
        )
        if query.where not in (None, self.schema.where):
            self._filter(str(query.where))

    def keep_to(self, rows: Selection, inputs: tuple[str, ...]) -> None:
        """`inputs` are the columns that it tests."""
        schema = self._forest.schema
        # Witnesses stand for all rows, and a part may have none of them.
        schema = replace(schema, inputs=(*schema.inputs, *inputs), witnesses=None)
        self._forest, self._is_whole = replace(self._forest.only(rows), schema=schema), False

    def every_row(self, among: Selection | None = None) -> Counter:
        """For those that pass the filter, with the target or without."""
        forest = self._forest.only(among)
        return self._counter(forest.by(EVERY_ROW_ALIKE) if self.schema.is_open else forest)

    def count_rows(self, rows: Selection) -> int:
        counter = self.every_row(rows)
        return int(counter.count_boxes([()], counter.forest.schema.target.row_measure)[0, 0])

    def ask(self) -> Forest:
        query, own = self._query, self.schema.target
        if query.is_drift:
            return with_absent_labels(self.every_row().surveyed())
        for names, amounts in ((query.numeric, True), (query.categorical, False)):
            query = replace(query, amounts=amounts) if folded(self._target) in map(folded, names) else query
        is_own = (self._target, self._stated) == (own.name, own.stated) and not query.derives_target
        if not self.schema.is_open:
            return self._counter(self._with_only_target(is_own)).made_ready().forest
        is_as_built = is_own and self._is_whole and own.answers(query) and self._is_as_built(query.amounts)
        counter = self._counter(own_forest(self._stored) if is_as_built else self._with_target(query))
        counter = counter if query.written else counter.made_ready()  # rules have it `resolved` instead
        has_empty_rows = any(TARGET_OPTIONS[one].counts_rows for one in self._stated)
        is_part = not self._is_whole or counter.forest.schema.missing_targets or has_empty_rows
        return with_absent_labels(counter) if is_part else counter.forest

    @contextmanager
    def tests(self) -> Iterator["StoreTests"]:
        from oocsd.encoding.store_filters import StoreTests  # only SQL needs DuckDB
        from oocsd.readers.database import Engine

        with Engine.within(self._runtime).connect() as database:
            yield StoreTests(database, self.schema, self._place_of)

    def _place_of(self, name: str, test: MeasureTest) -> int:
        """Of its helper column, which the forest gets if it is new."""
        if test not in self._tested:
            self._tested[test] = len(self._stored.schema.columns)
            self._stored, self._forest = (one.with_test(name, test) for one in (self._stored, self._forest))
        return self._tested[test]

    def _target_named(self) -> tuple[str, dict[str, str]]:
        """The target and its companion, as the store spells them."""
        own, schema, query = self.schema.target, self.schema, self._query
        if query.target is None and not own.name and not query.is_drift:
            raise UsageError(
                f"name the column to explain with --target; this store can take {listing(targets_of(schema), 12)}"
            )
        stated = {
            option: find_name(
                text, schema.measures, "measure", f" (for {flag(option)}, rebuild the store with --measure)"
            )
            for option, text in query.target_options.items()
        }
        return (
            (own.name, stated or own.stated)
            if query.target is None
            else (as_stored(schema, query.target), stated)
        )

    def _filter(self, where: str) -> None:
        with self.tests() as tests:
            test, selection = tests.filter(where)
            if not test.is_column and not self.schema.where:  # that one may name labels which it kept out
                tests.reader(where, "--where").require_labels()
        self.keep_to(selection, test.columns)
        schema = self._forest.schema
        is_included = not schema.where or f"({schema.where})" in where
        schema = replace(
            schema,
            where=where if is_included else f"({schema.where}) AND ({where})",
            scope=" AND ".join(filter(None, [schema.scope, test.source_sql])),
        )
        self._forest = replace(self._forest, schema=schema)

    def _is_as_built(self, wants_amounts: bool | None) -> bool:
        """Whether the stored target and totals serve. A query that does not suit them gets its error later."""
        target, sums = self.schema.target, self._stored.totals.sums
        could_be_amounts = bool(target.classes) and wants_amounts and target.name in self.schema.measures
        rows = sums if target.is_by_class else sums[::2]
        has_lost_a_class = target.is_rate and (len(rows) < len(target.classes) or not all(rows))
        return not could_be_amounts and not has_lost_a_class and bool(self._stored.totals.rows)

    def _with_only_target(self, is_asked: bool) -> Forest:
        """For a store that holds no other."""
        if not is_asked:
            raise UsageError(
                f"this store answers only for {self.schema.target.name!r}; rebuild it to ask for others"
            )
        if self._is_whole:
            return self._stored
        if not (forest := self._counter(self._held()).surveyed().forest).totals.rows:
            raise DataError("no row passes --where")
        target = replace(self.schema.target, rarer=self.schema.target.rarer_class(self._stored.totals))
        return replace(forest.as_part_of(self._stored), schema=replace(forest.schema, target=target))

    def _with_target(self, query: Query) -> Forest:
        name, stated, reads = self._target, self._stated, Reads()
        column, *outputs = (
            self._column(as_stored(self.schema, text)) for text in (name, *query.predictions.values())
        )
        schema = (forest := self._held()).schema
        own = schema.target if name == schema.target.name else None
        is_read_as_built = own is not None and not query.derives_target
        if (
            own
            and is_read_as_built
            and query.amounts is None
            and not own.option
            and not (query.prefers_amounts and own.classes)
        ):
            query = replace(query, amounts=not own.classes)
        probe = StoreProbe(forest, column, stated, replace(query, is_tuned=True), reads, outputs)
        if not probe.present:
            raise DataError(
                f"the target {name!r} is missing in every row" if probe.missing else "no row passes --where"
            )
        target = choose_target(probe)
        if (only := target.only_value) and not query.may_be_constant:
            raise DataError(f"the target {name!r} has only one class, {only}")
        inputs = (
            *column.inputs,
            *(one for text in stated.values() for one in schema.expression_inputs[text]),
            *(one for output in outputs for one in output.inputs),
        )
        if column.source_sql is None:
            presence = schema.presence_sql if own else presence_sql(f"({name})", column.kind)
        else:
            presence = presence_sql(unless_among(column.source_sql, probe.blanks), column.kind)
        schema = replace(
            schema,
            scope=" AND ".join(filter(None, [schema.scope, presence if probe.missing else ""])),
            missing_targets=probe.missing,
            target_notes=(
                *(schema.target_notes if is_read_as_built else target.notes(probe)),
                *self._notes(column),
            ),
            inputs=tuple(dict.fromkeys((*schema.inputs, *inputs))),
            target_inputs=barred_by(inputs, schema.types),
        )
        self.meter.bytes_read += reads.bytes_read
        target = replace(target, rarer=self._rarer_class(probe.lens(target)))
        return self._counter(replace(forest, schema=schema).by(probe.lens(target))).surveyed().forest

    def _rarer_class(self, lens: Lens) -> str | None:
        """In the whole store, for a target of two classes. The store's own target needs no look at the rows."""
        own, target, query = self.schema.target, lens.target, self._query
        if (
            not target
            or not target.is_rate
            or len(target.classes) != 2
            or query.positive is not None
            or query.has_sides
            or query.derives_target
        ):
            return None
        if (own.name, own.stated, set(own.classes)) == (target.name, target.stated, set(target.classes)):
            return own.rarer_class(self._stored.totals)
        return (
            None
            if self._is_whole
            else target.rarer_class(self._counter(self._stored.by(lens)).surveyed().forest.totals)
        )

    def _held(self) -> Forest:
        return self._forest if self._is_whole else self._counter(self._forest).filtered()

    def _column(self, name: str) -> StoredColumn:
        if column := stored_column(self.schema, name):
            return column
        with self.tests() as tests:
            test, truth = tests.target(name)
        return StoredColumn(
            name, "boolean", {"false": truth.false, "true": truth.true}, test.columns, test.source_sql
        )

    def _notes(self, column: StoredColumn) -> Iterator[str]:
        own = self.schema.target
        if column.inputs != (column.name,) and column.name != own.name:
            yield f"The target is made from {listing(column.inputs)}, which is therefore left out of the search."
        if own.option and not self._stated:
            yield f"The store was built with {flag(own.option)} {own.companion!r}, which this question does not use."

    def _counter(self, forest: Forest) -> Counter:
        return Counter(forest, self._runtime, meter=self.meter)


def own_forest(stored: Forest) -> Forest:
    """An open store's forest for the target that it was built with."""
    return replace(stored.by(Lens.own(stored.schema)), totals=stored.totals)


def with_absent_labels(counter: Counter) -> Forest:
    """A label that none of its rows has is no condition, and is not corrected for."""
    forest = counter.forest
    columns = list(forest.schema.columns)
    places = [n for n in forest.schema.predictors if forest.schema.columns[n].labels]
    for place, [rows] in zip(
        places, histograms(counter, forest.schema.target.row_measure, (((), one) for one in places))
    ):
        columns[place] = with_rows(columns[place], rows)
    return replace(forest, schema=replace(forest.schema, columns=tuple(columns)))


def with_rows(column: Column, rows: np.ndarray) -> Column:
    """Knowing which of its labels have rows, from those of each code."""
    absent = FIRST_VALUE + np.flatnonzero(rows[FIRST_VALUE : column.first_bin] == 0)
    column = replace(column, absent=tuple(absent.tolist()))
    return column if rows[OTHER] else replace(column, largest_other=0, others=())
