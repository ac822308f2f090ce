"""A forest on which saved rules can be counted, from new data or from a store."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from oocsd.column_types import ColumnType
from oocsd.encoding.for_rules import columns_for
from oocsd.encoding.probe import TableProbe
from oocsd.errors import DataError, UnknownName, UsageError
from oocsd.options import Reading, Reuse, Shape
from oocsd.readers.database import Engine
from oocsd.readers.dataset import Dataset, Earlier, open_dataset
from oocsd.readers.membership import write_rows
from oocsd.readers.view import NO_TARGET, View
from oocsd.readers.witnessing import share_found
from oocsd.runtime import Runtime
from oocsd.runtime.files import whole_file
from oocsd.saved import Saved
from oocsd.schema import Schema
from oocsd.store.building import ForestBuilder
from oocsd.targets import choose_target
from oocsd.text import folded
from oocsd.workflows.data import Data, Origin, open_data


@dataclass(frozen=True)
class RuleData:
    data: Data
    has_target: bool
    types: Mapping[str, ColumnType]  # of the source, by the rules' names for its columns
    share_seen: float | None = None  # of the rows that the search saw, if that can be told


def open_for_rules(
    saved: Saved, origin: Origin, reading: Reading, reuse: Reuse, runtime: Runtime, output: Path | None
) -> RuleData:
    where = saved.where if reuse.where is None else reuse.where
    shape = Shape(target=saved.target, where=where, **saved.target_options)
    if origin.sources is None:
        if output:
            raise UsageError("a store keeps no rows to write; give -o the source files instead")
        data = open_data(origin, reading, shape, runtime, saved.has_amounts, needs_contrast=False)
        return RuleData(data, has_target=True, types=data.forest.schema.types)
    earlier, rules = (
        Earlier(saved.types, saved.classes, is_all_used=True),
        [rule.boxes for rule in saved.rules],
    )
    with open_dataset(origin.sources, reading, shape, Engine.within(runtime), earlier) as dataset:
        database, (view, probe) = dataset.database, _rows_to_score(dataset, saved.has_amounts)
        target, has_target = choose_target(probe), view.target is not NO_TARGET
        known, coded = zip(
            *columns_for(database, view.table, (one for rule in rules for box in rule for one in box))
        )
        share_seen = share_found(database, view, saved.witnesses) if has_target and not reuse.fresh else None
        if output:
            with whole_file(output) as draft:
                write_rows(
                    database,
                    view.table,
                    [one.boxes for one in saved.rules if not one.is_nested],
                    view.where,
                    draft,
                )
    notes = (*dataset.notes, *probe.notes(target.classes))
    target = target.for_parting() if saved.is_ordered else target
    schema = Schema(coded, target, where, view.scope(probe.missing > 0), probe.missing, notes=notes)
    builder = ForestBuilder(database.engine, view, schema, runtime.scratch, durable=False)
    forest = replace(builder.build(runtime, runtime.room_for_trees), schema=replace(schema, columns=known))
    here = {folded(name): view.table.column_type(name) for name in view.table.fields}
    types = {
        name: _for_sql(type, here[folded(name)]) for name, type in saved.types.items() if folded(name) in here
    }
    return RuleData(
        Data(forest, tuple(range(len(known))), None, schema.all_notes, origin.name),
        has_target,
        types,
        share_seen,
    )


def _for_sql(saved: ColumnType, here: ColumnType) -> ColumnType:
    return replace(here, conversion="composed") if saved.conversion == "composed" else here


def _rows_to_score(dataset: Dataset, has_amounts: bool) -> tuple[View, TableProbe]:
    """New data often has no outcome yet, and then all of its rows count."""
    try:
        dataset.filter()
    except UnknownName as error:
        raise UsageError(f"this data does not fit the filter, which --where can replace: {error}") from error
    if dataset.has(dataset.shape.target):
        view = dataset.view()
        if (probe := TableProbe(dataset.database, view, has_amounts)).present:
            return view, probe
    view = dataset.view_without_target()
    if not (probe := TableProbe(dataset.database, view, False)).present:
        no_match = f"no row passes the filter {dataset.shape.where!r}; --where replaces it"
        raise DataError(no_match if dataset.table.rows else "the table is empty")
    return view, probe
