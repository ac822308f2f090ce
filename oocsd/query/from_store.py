"""Putting a question to a store: its target and its filter become a lens on the stored trees."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from oocsd.columns.types import NUMBER_KINDS, ColumnType, barred_by, presence_sql, unless_among
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.counting.meter import Meter, Reads
from oocsd.errors import DataError, UsageError, find_name
from oocsd.options.groups import MAX_CLASSES, TARGET_OPTIONS, Shape
from oocsd.options.query import Query
from oocsd.options.spec import flag
from oocsd.query.store_probe import StoreProbe, Subject
from oocsd.runtime import Runtime
from oocsd.targets import choose_target
from oocsd.targets.classes import ClassTarget
from oocsd.targets.probe import MOST_NUMBERS_AS_CLASSES
from oocsd.text import folded, listing
from oocsd.tree.forest import Forest, SegmentKeeper
from oocsd.tree.lens import Recipe
from oocsd.tree.schema import FIRST_VALUE, OTHER, Column, Item, Schema
from oocsd.tree.selection import CLASS_LEVEL, EVERY_ROW, All, Selection

if TYPE_CHECKING:
    from oocsd.encoding.verdicts import StoreTests

EVERY_ROW_ALIKE = Recipe(ClassTarget(name="", kind="boolean", classes=("true",)), (EVERY_ROW,))


class Asker:
    def __init__(self, stored: Forest, runtime: Runtime, meter: Meter, needs_contrast: bool = True) -> None:
        """Only `apply` has a use for a target that does not vary."""
        self._needs_contrast = needs_contrast
        self._stored, self.schema, self._runtime, self._meter = stored, stored.schema, runtime, meter
        self._reads = Reads()
        self._within: Selection = EVERY_ROW
        if not stored.segments:
            raise DataError("the store has no rows; `oocsd append` adds some")

    def keep_to(self, rows: Selection, inputs: tuple[str, ...]) -> None:
        """Besides any filter, and without a mention in a finding's SQL. `inputs` are the columns that it tests."""
        self._within, self.schema = rows, replace(self.schema, inputs=(*self.schema.inputs, *inputs))

    def every_row(self, where: str | None) -> Counter:
        """For those that pass the filter, with the target or without."""
        forest = self._filtered(where, may_keep=False)
        return Counter(
            forest.by(EVERY_ROW_ALIKE) if self.schema.is_open else forest, self._runtime, meter=self._meter
        )

    def count_rows(self, where: str | None, rows: Selection) -> int:
        counter = self.every_row(where)
        counter = counter.on(counter.forest.only(rows))
        return int(counter.count_boxes([()], counter.forest.schema.target.row_measure)[0, 0])

    def ask(self, shape: Shape, query: Query) -> Forest:
        name, stated = self._target_named(shape)
        where = None if shape.where == self.schema.where else shape.where
        is_own = (name, stated) == (
            self.schema.target.name,
            self.schema.target.stated,
        ) and not query.predictions
        is_whole = where is None and self._within is EVERY_ROW
        for option, as_amounts in ((shape.numeric, True), (shape.categorical, False)):
            query = replace(query, amounts=as_amounts) if folded(name) in map(folded, option) else query
        if not self.schema.is_open:
            forest = self._of_format_1(is_own, where, is_whole)
        elif is_own and is_whole and self._is_as_built(query.amounts):
            forest = own_forest(self._stored)
        else:
            labels_stay = folded(name) in map(folded, shape.categorical)
            forest = self._with_target(self._filtered(where), name, stated, query, labels_stay)
        self._meter.bytes_read += self._reads.bytes_read
        counter = Counter(forest, self._runtime, meter=self._meter).made_ready()
        is_part = (
            not is_whole
            or forest.schema.missing_targets
            or any(TARGET_OPTIONS[one].counts_rows for one in stated)
        )
        return with_absent_labels(counter) if is_part and self.schema.is_open else counter.forest

    def _target_named(self, shape: Shape) -> tuple[str, dict[str, str]]:
        """The target and its companion, as the store spells them."""
        own, schema = self.schema.target, self.schema
        if shape.target is None and not own.name:
            raise UsageError(
                f"name the column to explain with --target; this store can take {listing(targets_of(schema), 12)}"
            )
        stated = {}
        for option, text in shape.target_options.items():
            hint = f" (for {flag(option)}, rebuild the store with --measure)"
            stated[option] = find_name(text, schema.measures, "measure", hint)
        if shape.target is None:
            return own.name, stated or own.stated
        return self._as_stored(shape.target), stated

    def _as_stored(self, text: str) -> str:
        """A column's name in the store's spelling. An expression stays as it is."""
        names = [*(column.name for column in self.schema.columns), *self.schema.left_out]
        is_column = text not in self.schema.measures and folded(text) in map(folded, names)
        return find_name(text, names) if is_column else text

    def _is_as_built(self, wants_amounts: bool | None) -> bool:
        """Whether the stored target and totals serve. A question that does not suit them gets its error later."""
        target, sums = self.schema.target, self._stored.totals.sums
        could_be_amounts = bool(target.classes) and wants_amounts and target.name in self.schema.measures
        rows = sums if target.is_by_class else sums[::2]
        has_lost_a_class = bool(target.classes) and (len(rows) < len(target.classes) or not all(rows))
        return not could_be_amounts and not has_lost_a_class and bool(self._stored.totals.rows)

    def _of_format_1(self, is_own: bool, where: str | None, is_whole: bool) -> Forest:
        if not is_own:
            raise UsageError(
                f"a store of format 1 answers only for {self.schema.target.name!r}; rebuild it to ask for others"
            )
        if is_whole:
            return self._stored
        forest, stored = self._surveyed(self._filtered(where)), self._stored
        if not forest.totals.rows:
            raise DataError("no row passes --where")
        return replace(
            forest, totals=forest.schema.target.totals_of_part(forest.totals, stored.totals, stored.leaves)
        )

    def _filtered(self, where: str | None, may_keep: bool = True) -> Forest:
        """Its `scope` is just that of the filters. If few segments are left, they are read once and kept."""
        schema = replace(
            self.schema, scope=self.schema.where_sql if self.schema.is_open else self.schema.scope
        )
        if where is None and self._within is EVERY_ROW:
            return replace(self._stored, schema=schema)
        schema, selection = self._with_filter(schema, where) if where else (schema, EVERY_ROW)
        forest = self._stored.only(All((selection, self._within)))
        if may_keep and 2 * forest.size <= min(self._stored.size, self._runtime.room_for_trees // 2):
            self._reads.bytes_read += forest.size
            forest = replace(
                forest,
                segments=tuple(map(SegmentKeeper(self._runtime.scratch, forest.size).keep, forest.segments)),
            )
        # Witnesses stand for all rows, and a part may have none of them.
        return replace(forest, schema=replace(schema, witnesses=None))

    def _with_filter(self, schema: Schema, where: str) -> tuple[Schema, Selection]:
        with self.tests() as tests:
            test, selection = tests.filter(where)
        is_included = not schema.where or f"({schema.where})" in where
        schema = replace(
            schema,
            where=where if is_included else f"({schema.where}) AND ({where})",
            scope=" AND ".join(filter(None, [schema.scope, test.source_sql])),
            inputs=(*schema.inputs, *test.columns),
        )
        return schema, selection

    def _with_target(
        self, forest: Forest, name: str, stated: dict[str, str], query: Query, labels_stay: bool
    ) -> Forest:
        schema, subject = forest.schema, self._subject(name)
        own = schema.target if name == schema.target.name else None
        if (
            query.amounts is None
            and own
            and not own.option
            and not query.predictions
            and not (query.prefers_amounts and own.classes)
        ):
            query = replace(query, amounts=not own.classes)
        outputs = [self._subject(self._as_stored(text)) for text in (query.predictions.values())]
        probe = StoreProbe(
            forest, subject, stated, query, labels_stay or bool(own and own.classes), self._reads, outputs
        )
        if not probe.present:
            raise DataError(
                f"the target {name!r} is missing in every row" if probe.missing else "no row passes --where"
            )
        target = choose_target(probe).for_parting()
        if (only := target.only_value) and self._needs_contrast:
            raise DataError(f"the target {name!r} has only one class, {only}")
        inputs = (
            *subject.inputs,
            *(one for text in stated.values() for one in schema.expression_inputs[text]),
            *(one for output in outputs for one in output.inputs),
        )
        if subject.source_sql is None:
            presence = schema.presence_sql if own else presence_sql(f"({name})", subject.kind)
        else:
            presence = presence_sql(unless_among(subject.source_sql, probe.blanks), subject.kind)
        notes = [
            *([] if own and not query.predictions else target.notes(probe)),
            *self._notes(subject, stated),
        ]
        schema = replace(
            schema,
            scope=" AND ".join(filter(None, [schema.scope, presence if probe.missing else ""])),
            missing_targets=probe.missing,
            target_notes=(*(schema.target_notes if own and not query.predictions else ()), *notes),
            inputs=tuple(dict.fromkeys((*schema.inputs, *inputs))),
            target_inputs=barred_by(inputs, schema.types),
        )
        return self._surveyed(replace(forest, schema=schema).by(probe.recipe(target)))

    def _subject(self, name: str) -> Subject:
        schema, own = self.schema, self.schema.target
        column, place = next(
            ((one, n) for n, one in enumerate(schema.columns) if one.name == name), (None, 0)
        )
        type = schema.types.get(name, ColumnType(kind="text"))
        inputs, sql = (
            ((name,), type.in_source(name))
            if name in schema.types
            else (schema.expression_inputs.get(name, ()), None)
        )
        if name == own.name and "class" in own.inputs:
            classes = {label: Item.of(CLASS_LEVEL, [code]) for code, label in enumerate(own.classes, 1)}
            return Subject(name, own.kind, classes, inputs, None)
        if column or name in schema.measures:
            kind = column.kind if column else schema.measures[name]
            return Subject(name, kind, classes_of(column, place) if column else None, inputs, sql)
        if name in schema.left_out:
            raise UsageError(f"this store does not hold the column {name!r}; rebuild it, or mine the source")
        with self.tests() as tests:
            test, truth = tests.target(name)
        return Subject(
            name, "boolean", {"false": truth.false, "true": truth.true}, test.columns, test.source_sql
        )

    def _notes(self, subject: Subject, stated: dict[str, str]) -> Iterator[str]:
        own = self.schema.target
        if subject.inputs != (subject.name,) and subject.name != own.name:
            yield f"The target is made from {listing(subject.inputs)}, which no condition may use."
        if own.option and not stated:
            yield f"The store was built with {flag(own.option)} {own.companion!r}, which this question does not use."

    def _surveyed(self, forest: Forest) -> Forest:
        return Counter(forest, self._runtime, meter=self._meter).surveyed().forest

    @contextmanager
    def tests(self) -> Iterator["StoreTests"]:
        from oocsd.encoding.verdicts import StoreTests  # only SQL needs DuckDB
        from oocsd.readers.database import Engine

        with Engine.within(self._runtime).connect() as database:
            yield StoreTests(database, self.schema)


def own_forest(stored: Forest) -> Forest:
    """An open store's forest for the target that it was built with."""
    target, numbers = stored.schema.target, list(stored.schema.measures)
    measures = {role: numbers.index(name) for role, name in target.measures.items()}
    recipe = Recipe(target, None if "class" in target.inputs else (EVERY_ROW,), measures)
    return replace(stored.by(recipe), totals=stored.totals)


def classes_of(column: Column, place: int) -> dict[str, Selection] | None:
    """The leaves of each of its values, by label. None unless its codes tell them all apart."""
    if column.cuts is None:
        labels = {column.labels[code - FIRST_VALUE]: Item.of(place, [code]) for code in column.live_codes}
        return None if column.largest_other or len(labels) > MAX_CLASSES else dict(labels)
    if column.has_words or len(column.points) <= len(column.all_cuts) or column.kind not in NUMBER_KINDS:
        return None
    edges, bits = column.fine_edges, column.fine_bits
    return {
        str(float(value) if column.kind == "float" else value): Item.of_ranges(
            place, [(edges[n], edges[n + 1])], bits
        )
        for n, value in column.points
        if not isinstance(value, str)  # infinite targets are left out
    }


def targets_of(schema: Schema) -> list[str]:
    """The names that can be a --target as they are."""
    if not schema.is_open:
        return [schema.target.name]
    columns = (
        column.name
        for place, column in enumerate(schema.own_columns)
        if 1
        < len(classes_of(column, place) or ())
        <= (MAX_CLASSES if column.cuts is None else MOST_NUMBERS_AS_CLASSES)
    )
    return list(dict.fromkeys(filter(None, [schema.target.name, *schema.measures, *columns])))


def with_absent_labels(counter: Counter) -> Forest:
    """A label that none of its rows has is no condition, and is not corrected for."""
    forest = counter.forest
    columns, places = (
        list(forest.schema.columns),
        [n for n in forest.schema.predictors if forest.schema.columns[n].labels],
    )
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
