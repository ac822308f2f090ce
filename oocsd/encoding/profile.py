"""The first pass over a table, which decides its schema."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from oocsd.conditions import NUMBER_KINDS, TIME_KINDS, ColumnType, identifier
from oocsd.encoding.columns import Request, Skipped, case_note, profile_column
from oocsd.encoding.targets import count_targets, profile_target
from oocsd.errors import DataError, UsageError, find_name
from oocsd.options import DEFAULT_BINS, DEFAULT_MAX_VALUES, Shape
from oocsd.readers.database import Database, Engine
from oocsd.readers.view import View
from oocsd.runtime import Runtime
from oocsd.runtime.progress import progress
from oocsd.schema import Column, Schema, Target
from oocsd.text import listing
from oocsd.tree.fixed_point import unit_for

_ADVICE = {
    "an identifier": " --categorical keeps it.",
    "free text": " --categorical keeps it.",
    "an interval": " As a number of days or seconds it would be used.",
}


@dataclass(frozen=True)
class Profiler:
    database: Database
    runtime: Runtime
    view: View

    def new_schema(self, shape: Shape, numeric_target: bool | None, notes: list[str]) -> Schema:
        """`numeric_target` is what the question implies, if anything."""
        view = self.view
        excluded, categorical, numeric = map(self._named, (shape.exclude, shape.categorical, shape.numeric))
        if both := categorical & numeric:
            raise UsageError(f"{listing(both)} cannot be both --categorical and --numeric")
        if view.target.name in categorical | numeric:
            numeric_target = view.target.name in numeric
        target, missing = self._target(numeric_target, notes)
        used = [
            name for name in view.table.fields if name not in excluded and name not in view.target.columns
        ]
        plans = [self.plan(name, shape, name in categorical, name in numeric) for name in used]
        profiles = self.profile(plan for plan in plans if isinstance(plan, Request))
        columns = tuple(profile for profile in profiles if isinstance(profile, Column))
        skipped = [one for one in (*plans, *profiles) if isinstance(one, Skipped)]
        if not columns:
            why = "".join(f"; {skip.name!r} is {skip.reason}" for skip in skipped[:5])
            raise DataError(f"no column besides the target is left to make conditions from{why}")
        for reason in dict.fromkeys(skip.reason for skip in skipped):
            shown = listing((skip.name for skip in skipped if skip.reason == reason), 20)
            notes.append(f"Skipped {shown} as {reason}.{_ADVICE.get(reason, '')}")
        notes += [note for column in columns for note in case_note(column.name, column.labels)]
        kept = {column.name for column in columns}
        left_out = tuple(name for name in view.table.fields if name not in kept)
        schema = Schema(
            columns, target, shape.where, view.scope(missing > 0), missing, left_out, tuple(notes)
        )
        return self.with_types(schema)

    def plan(self, name: str, shape: Shape, is_categorical: bool, is_numeric: bool) -> Request | Skipped:
        field = self.view.table.fields[name]
        if field.kind is None:
            return Skipped(name, "an interval" if field.type == "INTERVAL" else "nested or binary")
        if name in self.view.table.row_labels and not is_categorical and not is_numeric:
            return Skipped(name, "the row labels under a blank header")
        is_ordered = field.kind in NUMBER_KINDS + TIME_KINDS and not is_categorical
        if is_numeric and not is_ordered:
            raise UsageError(f"--numeric cannot make numbers of {name!r}, which is {field.type}")
        bins = (shape.bins or DEFAULT_BINS) if is_ordered else None
        may_skip = field.kind == "text" and not is_categorical
        return Request(Column(name, field.kind), bins, shape.max_values or DEFAULT_MAX_VALUES, may_skip)

    def profile(self, requests: Iterable[Request]) -> list[Column | Skipped]:
        requests, profiles = list(requests), []
        if self.runtime.workers:
            tasks = [(self.database.engine, self.view, request) for request in requests]
            coming = self.runtime.workers.map(_profile_on_worker, tasks)
        else:
            coming = (profile_column(self.database, self.view, request) for request in requests)
        with progress("Looking through the columns", len(requests)) as advance:
            for profile in coming:
                profiles.append(profile)
                advance(1)
        return profiles

    def with_types(self, schema: Schema) -> Schema:
        """Record how the columns were read, so that later data can be read to match."""
        view = self.view
        inputs = tuple(dict.fromkeys((*view.target.columns, *(view.where.columns if view.where else ()))))
        labels = {column.name: column.labels for column in schema.columns if not column.is_empty}
        labels |= {schema.target.name: schema.target.classes} if view.target.is_column else {}
        types = dict(schema.types)
        for name in dict.fromkeys((*labels, *inputs)):
            field, earlier = view.table.fields[name], schema.types.get(name)
            found = ColumnType(
                kind=field.kind or "text",
                style=field.style,
                truths=_truths(labels.get(name, ())) if field.kind == "text" else (),
                retyped=field.retyped,
                in_path=field.sql is None,
            )
            if field.kind is not None:
                types[name] = replace(earlier, style=found.style or earlier.style) if earlier else found
        return replace(schema, types=types, inputs=inputs)

    def _named(self, given: tuple[str, ...]) -> set[str]:
        known = dict.fromkeys([*self.view.table.fields, self.view.target.name])
        return {
            find_name(name, known, hint=" (repeat the option for each column)" * ("," in name))
            for name in given
        }

    def _target(self, is_numeric: bool | None, notes: list[str]) -> tuple[Target, int]:
        """The target, and the rows that lack it."""
        view, (present, missing) = self.view, count_targets(self.database, self.view)
        if missing and not present:
            raise DataError(f"the target {view.target.name!r} is missing in every row")
        if not present:
            raise DataError("no row passes --where" if view.table.rows else "the table is empty")
        target = profile_target(self.database, view, is_numeric, notes)
        if len(target.classes) == 1 or (target.is_numeric and target.unit == unit_for(0)):
            only = repr(target.classes[0]) if target.classes else target.centre
            advice = f"; to set it against the blanks, use --target '{identifier(target.name)} IS NULL'"
            raise DataError(f"the target {target.name!r} has only one class, {only}" + advice * bool(missing))
        if not view.target.is_column:
            notes.append(
                f"The target is made from {listing(view.target.columns)}, which no condition may use."
            )
        return target, missing


def _truths(labels: tuple[str, ...]) -> tuple[str, ...]:
    """The labels, if they are one spelling each of true and false."""
    lowered = {label.lower() for label in labels}
    return tuple(sorted(labels)) if lowered <= {"true", "false"} and len(lowered) == len(labels) else ()


def _profile_on_worker(engine: Engine, view: View, request: Request) -> Column | Skipped:
    with engine.connect() as database:
        return profile_column(database, view, request)
