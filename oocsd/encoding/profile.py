"""The first pass over a table, which decides its schema."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from oocsd.columns.tags import tag_name
from oocsd.columns.types import NUMBER_KINDS, TIME_KINDS, Kind, chosen_by
from oocsd.encoding.bins import Coded
from oocsd.encoding.column_notes import case_notes, serial_notes, skip_notes, tag_notes
from oocsd.encoding.columns import profile_column
from oocsd.encoding.plans import NESTED, ROW_LABELS, ColumnPlan, Skipped
from oocsd.encoding.probe import TableProbe
from oocsd.encoding.survey import survey
from oocsd.encoding.tags import with_tag_columns
from oocsd.errors import DataError, UsageError, find_name
from oocsd.options.groups import DEFAULT_BINS, DEFAULT_MAX_VALUES, MAX_COLUMNS
from oocsd.options.query import Query
from oocsd.readers.database import Database, Engine
from oocsd.readers.keys import is_named_as_key
from oocsd.readers.time_parts import zone_notes
from oocsd.readers.view import NO_TARGET, View
from oocsd.readers.witnessing import take_witnesses
from oocsd.results.witnesses import Witnesses
from oocsd.runtime import Runtime
from oocsd.runtime.progress import progress
from oocsd.sql import identifier
from oocsd.targets import choose_target
from oocsd.targets.target import Target
from oocsd.text import folded, listing
from oocsd.tree.schema import Column, Schema

_MOST_WITNESS_COLUMNS = 24  # enough to tell rows apart, and few enough to hash quickly


@dataclass(frozen=True)
class Profiler:
    database: Database
    runtime: Runtime
    view: View
    query: Query
    first_source: int = 0  # the number that a store gives the table's first file
    stored_rows: int = 0
    # For those columns of the new schema that need no second reading.
    coded: Coded = field(default_factory=dict)

    def new_schema(
        self,
        notes: Sequence[str],
        is_open: bool = False,
        unused: Collection[str] = (),
        is_searched: bool = True,
    ) -> Schema:
        """`notes` are those of reading.

        For a store that `is_open`, the target's own columns are coded too. `unused` ones are not, unlike their parts.
        Unless it `is_searched`, it may have no columns, and gets no notes on them and no witnesses.
        """
        view, barred, query, fields = self.view, self.view.barred, self.query, self.view.table.fields
        lists = tuple(folded(tag_name(name, "")) for name, field in fields.items() if field.spelling.split)
        tags = [
            name
            for name in query.exclude
            if folded(name).startswith(lists) and name not in fields and not is_open
        ]
        excluded = self._named([name for name in query.exclude if name not in tags])
        categorical, numeric = map(self._named, (query.categorical, query.numeric))
        if both := self._named(query.tags) & (categorical | numeric):
            raise UsageError(f"{listing(both)} cannot be both --tags and --categorical or --numeric")
        if both := categorical & numeric:
            raise UsageError(f"{listing(both)} cannot be both --categorical and --numeric")
        if view.target.name in categorical | numeric:
            query = replace(query, amounts=view.target.name in numeric)
        elif query.amounts is None and view.target.is_column and fields[view.target.name].is_categorical:
            query = replace(query, amounts=False)
        probe = TableProbe(self.database, view, query)
        (target, target_notes), present, missing = self._target(probe), probe.present, probe.missing
        structs = {field.spelling.path[0] for field in fields.values() if field.spelling.path}
        wanted = chosen_by(self._named(query.columns), excluded, fields, view.table.spellings)
        wanted -= {*unused, *structs, *(() if is_open else barred)}
        plans = [self.plan(name, name in categorical, name in numeric) for name in fields if name in wanted]
        is_whole = not missing and not view.is_grouped  # then no scan needs the target to choose its rows
        profiles = replace(self, view=view.of_all_rows() if is_whole else view).profile(
            (replace(plan, rows=present) for plan in plans if isinstance(plan, ColumnPlan)),
            self.coded if is_whole or not is_open else None,  # a store has the other rows too
        )
        columns = tuple(profile for profile in profiles if isinstance(profile, Column))
        skipped = [one for one in (*plans, *profiles) if isinstance(one, Skipped) and one.name not in barred]
        predictors = [column for column in columns if column.name not in barred]
        if not is_searched:
            predictors, skipped = [], []
        elif not predictors:
            why = "".join(f"; {skip.name!r} is {skip.reason}" for skip in skipped[:5])
            raise DataError(f"no column besides the target is left to make conditions from{why}")
        parts = [fields[column.name].spelling.time_part for column in predictors]
        kept = {column.name for column in columns}
        coded = with_tag_columns(columns)
        barred += tuple(find_name(name, [one.name for one in coded], "tag") for name in tags)
        schema = Schema(
            (*coded, *(helper.column for helper in view.helpers)),
            target,
            query.where,
            view.scope(missing > 0),
            missing,
            left_out=tuple(
                name for name, field in fields.items() if name not in kept and not field.spelling.time_part
            ),
            notes=(
                *notes,
                *skip_notes(skipped),
                *tag_notes(self.database, view.table, predictors, skipped, categorical),
                *case_notes(predictors),
                *serial_notes(predictors),
                *zone_notes(filter(None, parts)),
            ),
            witnesses=self.witnesses(self._most_telling(predictors), present),
            is_open=is_open,
            measures=(self._own_measures(target) if is_open else target.kept_measures)
            | {one.name: one.kind for one in view.measures},
            target_inputs=barred,
            expression_inputs={
                one.name: one.columns for one in (view.target, view.companion, *view.measures) if one
            },
            target_notes=tuple(target_notes),
        )
        return self.with_types(schema)

    def plan(self, name: str, is_categorical: bool, is_numeric: bool = False) -> ColumnPlan | Skipped:
        """The user has said that it is one or the other, or else its kind and name decide."""
        field, is_guessed = self.view.table.fields[name], not is_categorical and not is_numeric
        if (split := field.spelling.split) and not is_numeric:
            is_named = folded(name) in map(folded, self.query.tags)
            return self.plan_for(
                Column(name, "text", split=split), is_ordered=False, may_skip=is_guessed and not is_named
            )
        if field.kind is None:
            return Skipped(name, NESTED)
        if field.is_row_label and is_guessed:
            return Skipped(name, ROW_LABELS)
        is_number, can_be_ordered = field.kind in NUMBER_KINDS, field.kind in NUMBER_KINDS + TIME_KINDS
        if is_numeric and not can_be_ordered:
            raise UsageError(f"--numeric cannot make numbers of {name!r}, which is {field.type}")
        holds_labels = (
            is_categorical or field.is_categorical or (is_number and is_named_as_key(name, surely=True))
        )
        is_ordered = is_numeric or bool(field.text_sql) or (can_be_ordered and not holds_labels)
        could_be_key = field.kind == "text" or (is_number and is_named_as_key(name, surely=False))
        column = Column(name, field.kind, cycle=part.cycle if (part := field.spelling.time_part) else None)
        return self.plan_for(
            column, is_ordered, may_skip=is_guessed and could_be_key and not field.spelling.order
        )

    def plan_for(self, column: Column, is_ordered: bool, may_skip: bool = False) -> ColumnPlan:
        bins, max_values = self.query.bins or DEFAULT_BINS, self.query.max_values or DEFAULT_MAX_VALUES
        if column.split:  # each tag becomes a column
            fields = self.view.table.fields
            lists = sum(bool(one.spelling.split) for one in fields.values())
            max_values = min(max_values, max(1, (MAX_COLUMNS - len(fields)) // max(1, lists)))
        return ColumnPlan(
            column, bins * is_ordered, max_values, self.query.is_tuned, self.stored_rows, may_skip
        )

    def profile(self, plans: Iterable[ColumnPlan], coded: Coded | None = None) -> list[Column | Skipped]:
        plans = list(plans)
        with progress("Looking through the columns", len(plans)) as advance:
            if (
                self.query.written and not self.runtime.workers
            ):  # its few columns may be tallied, and not coded here
                return [profile_column(self.database, self.view, plan) for plan in plans]
            if not self.runtime.workers:
                return survey(self.database, self.view, plans, coded, advance)
            tasks, profiles = [(self.database.engine, self.view, plan) for plan in plans], []
            for profile in self.runtime.workers.map(_profile_on_worker, tasks):
                profiles.append(profile)
                advance(1)
            return profiles

    def witnesses(self, columns: Sequence[str], rows: int) -> Witnesses | None:
        return take_witnesses(self.database, self.view, columns, rows, self.first_source) if columns else None

    def with_types(self, schema: Schema) -> Schema:
        """Record how the columns were read, so that later data can be read to match."""
        view = self.view
        labels = {
            column.name: column.labels
            for column in schema.own_columns
            if not column.is_empty and not column.tag_of
        }
        labels |= {schema.target.name: schema.target.classes} if view.target.is_column else {}
        composed = {column.name for column in schema.columns if column.is_composed}
        respelled = {column.name for column in schema.columns if column.spellings}
        types = dict(schema.types)
        parts = (view.table.fields[name].spelling.time_part for name in (*labels, *view.inputs))
        for name in dict.fromkeys((*labels, *view.inputs, *(part.column for part in parts if part))):
            found, earlier = view.table.column_type(name), schema.types.get(name)
            found = replace(found, conversion="composed") if name in composed else found
            found = replace(found, is_folded=True) if name in respelled else found
            if earlier:
                bits = earlier.bits and max(earlier.bits, found.bits or 0)
                types[name] = replace(earlier, **vars(found.after(earlier)), bits=bits)
            elif view.table.fields[name].kind is not None or found.split:
                types[name] = replace(
                    found, truths=_truths(labels.get(name, ())) if found.kind == "text" else ()
                )
        where_sql, presence_sql = view.scope(with_target=False), view.target.presence().source_sql
        return replace(
            schema, types=types, inputs=view.inputs, where_sql=where_sql, presence_sql=presence_sql
        )

    def _own_measures(self, target: Target) -> dict[str, Kind]:
        view = self.view
        own = (one for one in (view.target, view.companion) if one and one.name in target.measures.values())
        return {one.name: one.kind for one in own}

    def _most_telling(self, columns: Sequence[Column]) -> list[str]:
        """The columns with most values, as far as one scan has room for them."""
        table, chosen = self.view.table, list[str]()
        for column in sorted(columns, key=lambda column: (column.cuts is None, -column.codes, column.name)):
            fits = (
                table.page_bytes([*self.view.inputs, *chosen, column.name]) <= self.database.engine.page_room
            )
            if len(chosen) < _MOST_WITNESS_COLUMNS and fits and not column.is_empty and not column.cycle:
                chosen.append(column.name)
        # Grouped tables repeat their groups from month to month, and differ only in the counts.
        return sorted({*chosen, *(self.view.companion.columns if self.view.companion else ())})

    def _named(self, given: Sequence[str]) -> set[str]:
        known = dict.fromkeys([*self.view.table.fields, self.view.target.name])
        return {
            find_name(name, known, hint=" (repeat the option for each column)" if "," in name else "")
            for name in given
        }

    def _target(self, probe: TableProbe) -> tuple[Target, list[str]]:
        view = self.view
        if probe.missing and not probe.present:
            raise DataError(f"the target {probe.name!r} is missing in every row")
        if not probe.present:
            raise DataError("no row passes --where" if view.where else "the table is empty")
        target = choose_target(probe)
        if view.target is NO_TARGET:
            return target, []
        if only := target.only_value:
            advice = f"; to set it against the blanks, use --target '{identifier(target.name)} IS NULL'"
            raise DataError(
                f"the target {target.name!r} has only one class, {only}{advice if probe.missing else ''}"
            )
        notes = target.notes(probe)
        if not view.target.is_column:
            notes.append(
                f"The target is made from {listing(view.target.columns)}, which is therefore left out of the search."
            )
        if view.target.is_quotient and not target.classes and not target.option:
            notes.append(
                "The target is a quotient a / b, and its mean counts every row alike, however small its b. "
                "For sum(a) / sum(b), use --target a --per b, or --out-of b if a counts successes."
            )
        return target, notes


def _truths(labels: tuple[str, ...]) -> tuple[str, ...]:
    """The labels, if they are one spelling each of true and false."""
    lowered = {label.lower() for label in labels}
    return tuple(sorted(labels)) if lowered <= {"true", "false"} and len(lowered) == len(labels) else ()


def _profile_on_worker(engine: Engine, view: View, plan: ColumnPlan) -> Column | Skipped:
    with engine.connect() as database:
        return profile_column(database, view, plan)
