"""The first pass over a table, which decides its schema or extends a store's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oocsd.conditions import NUMBER_KINDS, TIME_KINDS
from oocsd.errors import DataError, UsageError, find_name
from oocsd.ingest.columns import (
    Request,
    Skipped,
    case_note,
    commonest_labels,
    label_counts,
    profile_column,
    sketch_column,
)
from oocsd.ingest.cuts import Axis
from oocsd.ingest.database import Database, Engine, explained
from oocsd.ingest.table import Table, can_share_column, describe_difference
from oocsd.ingest.view import View
from oocsd.options import DEFAULT_BINS, DEFAULT_MAX_VALUES, MAX_CLASSES, Shape
from oocsd.runtime import Runtime
from oocsd.runtime.progress import progress
from oocsd.schema import Column, Schema, Target
from oocsd.text import listing
from oocsd.tree.fixed_point import unit_for

_MOST_NUMBERS_AS_CLASSES = 20


class Profiler:
    def __init__(self, database: Database, engine: Engine, runtime: Runtime, view: View) -> None:
        self._database, self._engine, self._runtime, self._view = database, engine, runtime, view

    def new_schema(self, shape: Shape, numeric_target: bool | None, notes: list[str]) -> Schema:
        """`numeric_target` is what the question implies, if anything."""
        view, fields = self._view, self._view.table.fields
        excluded, categorical, numeric = (
            {find_name(name, fields) for name in names}
            for names in (shape.exclude, shape.categorical, shape.numeric)
        )
        if both := categorical & numeric:
            raise UsageError(f"{listing(both)} cannot be both --categorical and --numeric")
        if view.target.is_column and view.target.name in categorical | numeric:
            numeric_target = view.target.name in numeric
        present, missing_targets = self.count_targets()
        if not present:
            if missing_targets:
                raise DataError(f"the target {view.target.name!r} is missing in every row")
            raise DataError("no row passes --where" if view.table.rows else "the table is empty")
        target = self.new_target(numeric_target, notes)
        if len(target.classes) == 1 or (target.is_numeric and target.unit == unit_for(0)):
            only = repr(target.classes[0]) if target.classes else target.centre
            raise DataError(
                f"the target {target.name!r} has only one class, {only}, so no part can be unusual"
            )
        if not view.target.is_column:
            notes.append(
                f"The target is made from {listing(view.target.columns)}, which no condition may use."
            )
        requests, skipped = [], []
        for name, field in fields.items():
            if name in excluded or name in view.target.columns:
                continue
            if field.kind is None:
                skipped.append(
                    Skipped(name, "of a nested or binary type" if field.type != "INTERVAL" else "an interval")
                )
                continue
            is_ordered = field.kind in NUMBER_KINDS + TIME_KINDS and name not in categorical
            if name in numeric and not is_ordered:
                raise UsageError(f"--numeric cannot make numbers of {name!r}, which is {field.type}")
            bins = (shape.bins or DEFAULT_BINS) if is_ordered else None
            may_skip = field.kind == "text" and name not in categorical
            requests.append(
                Request(Column(name, field.kind), bins, shape.max_values or DEFAULT_MAX_VALUES, may_skip)
            )
        profiles = list(self._profile(requests))
        columns = tuple(profile for profile in profiles if isinstance(profile, Column))
        skipped += [profile for profile in profiles if isinstance(profile, Skipped)]
        if not columns:
            why = "".join(f"; {skip.name!r} is {skip.reason}" for skip in skipped[:5])
            raise DataError(f"no column besides the target is left to make conditions from{why}")
        for reason in dict.fromkeys(skip.reason for skip in skipped):
            names = listing((skip.name for skip in skipped if skip.reason == reason), 20)
            notes.append(
                f"Skipped {names} as {reason}."
                + " --categorical keeps it." * (reason in ("an identifier", "free text"))
            )
        notes += [note for column in columns for note in case_note(column.name, column.labels)]
        used = {column.name for column in columns}
        left_out = tuple(name for name in fields if name not in used)
        return Schema(
            columns,
            target,
            shape.where,
            view.scope(missing_targets > 0),
            missing_targets,
            left_out,
            tuple(notes),
        )

    def extended_schema(self, schema: Schema, max_values: int | None) -> Schema:
        """New labels and classes get new codes. Cut points stay."""
        columns = {}
        for column in schema.columns:
            found = self._view.table.fields[column.name]
            is_widened = column.cuts is not None and can_share_column(column.kind, found.kind)
            if found.kind != column.kind and not is_widened and self._has_values(column.name):
                raise DataError(
                    f"column {column.name!r} is {column.kind} in the store, but {found.type} in the new data"
                )
            columns[column.name] = (
                replace(column, kind="float") if found.kind == "float" and is_widened else column
            )
        requests = [
            Request(c, None, max_values or DEFAULT_MAX_VALUES) for c in columns.values() if c.cuts is None
        ]
        columns |= {
            profile.name: profile for profile in self._profile(requests) if isinstance(profile, Column)
        }
        target = schema.target
        if self._view.target.kind != target.kind and not (
            target.is_numeric and self._view.target.kind in NUMBER_KINDS
        ):
            raise DataError(
                f"the target is {target.kind} in the store, but {self._view.target.type} in the new data"
            )
        if not target.is_numeric:
            target = replace(target, classes=self._classes(target.classes))
        missing = schema.missing_targets + self.count_targets()[1]
        scope = self._view.scope(missing > 0)
        return replace(
            schema, columns=tuple(columns.values()), target=target, scope=scope, missing_targets=missing
        )

    def _has_values(self, name: str) -> bool:
        return bool(
            self._database.run(f"SELECT count(COLUMNS(*)) FROM {self._view.table.select([name])}")[0][0]
        )

    def count_targets(self) -> tuple[int, int]:
        """The rows that have a target, and those that lack one."""
        view = self._view
        with explained(f"cannot read the target {view.target.name!r}" + " under --where" * bool(view.where)):
            [(rows, present)] = self._database.run(
                f"SELECT count(*), count(*) FILTER ({view.target.is_present}) {view.rows(with_target=False)}"
            )
        return present, rows - present

    def new_target(self, is_numeric: bool | None, notes: list[str]) -> Target:
        target = self._view.target
        if is_numeric and target.kind not in NUMBER_KINDS:
            raise UsageError(
                f"a mean needs a numeric target, and {target.name!r} is {target.kind}; --numeric reads text as numbers"
            )
        if target.kind in NUMBER_KINDS and is_numeric is not False:
            sketch = sketch_column(self._database, self._view.rows(), target.sql, Axis("float", "DOUBLE"))
            values, has_fractions = len(sketch.counts), bool((sketch.highs != np.floor(sketch.highs)).any())
            if is_numeric or values > _MOST_NUMBERS_AS_CLASSES or (values > 2 and has_fractions):
                reach = max(sketch.median - sketch.lows[0], sketch.highs[-1] - sketch.median)
                if not reach < 1e150:
                    raise DataError(f"the target {target.name!r} has values past the limit of 1e150")
                return Target(target.name, target.kind, centre=sketch.median, unit=unit_for(reach))
            if values > 2:
                notes.append(
                    f"The target's {values} numbers are taken as classes. --numeric takes them as amounts."
                )
        classes = self._classes(())
        notes += case_note(target.name, classes)
        return Target(target.name, target.kind, classes)

    def _classes(self, known: tuple[str, ...]) -> tuple[str, ...]:
        target = self._view.target
        with explained(f"cannot read the target {target.name!r}"):
            counts = label_counts(target.sql, target.kind, self._view.rows())
            found = commonest_labels(self._database, counts, MAX_CLASSES + 1)
        classes = (*known, *sorted(found.keys() - set(known)))
        if len(classes) > MAX_CLASSES:
            raise DataError(f"the target {target.name!r} has more classes than the limit of {MAX_CLASSES:,}")
        return classes

    def _profile(self, requests: list[Request]) -> Iterator[Column | Skipped]:
        if self._runtime.workers:
            profiles = self._runtime.map(
                _profile_on_worker, [(self._engine, self._view, one) for one in requests]
            )
        else:
            profiles = (profile_column(self._database, self._view, request) for request in requests)
        with progress("Looking through the columns", len(requests)) as advance:
            for profile in profiles:
                yield profile
                advance(1)


def as_in_store(table: Table, schema: Schema) -> Table:
    """The table with the store's spelling of the column names, which must be the same ones."""
    names = [*(column.name for column in schema.columns), *schema.left_out]
    if difference := describe_difference(names, table.fields):
        raise DataError(f"the new data's columns differ from the store's: it {difference}")
    fields = {name.casefold(): field for name, field in table.fields.items()}
    return replace(table, fields={name: fields[name.casefold()] for name in names})


def _profile_on_worker(engine: Engine, view: View, request: Request) -> Column | Skipped:
    with engine.connect() as database:
        return profile_column(database, view, request)
