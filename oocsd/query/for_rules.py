"""A forest on which saved rules can be counted, from new data or from a store."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from oocsd.columns.cycles import check_same_clock
from oocsd.columns.types import ColumnType, time_parts_in
from oocsd.encoding.for_rules import columns_for
from oocsd.encoding.probe import TableProbe
from oocsd.errors import DataError, UnknownName, UsageError
from oocsd.options.groups import Reading
from oocsd.options.query import Query
from oocsd.query.data import Data, Origin, open_data
from oocsd.query.source_sides import SidedDataset
from oocsd.readers.database import Engine
from oocsd.readers.dataset import Dataset, Earlier, open_dataset
from oocsd.readers.locations import QUERY_OF
from oocsd.readers.membership import with_spellings_for, write_rows
from oocsd.readers.units import named_unit, with_hashes_of
from oocsd.readers.view import NO_TARGET, View
from oocsd.readers.witnessing import share_found
from oocsd.results.saved import Saved
from oocsd.runtime import Runtime
from oocsd.runtime.files import whole_file
from oocsd.store.building import ForestBuilder
from oocsd.targets import choose_target
from oocsd.text import folded
from oocsd.tree.schema import Schema

_NO_QUERY = (
    "The rules were found on a query, which is not saved. Give --sql again, unless these are its rows."
)


@dataclass(frozen=True)
class RuleData:
    data: Data
    has_target: bool
    types: Mapping[str, ColumnType]  # of the source, by the rules' names for its columns
    share_seen: float | None = None  # of the rows that the search saw, if that can be told


def open_for_rules(
    saved: Saved, origin: Origin, query: Query, fresh: bool, runtime: Runtime, output: Path | None
) -> RuleData:
    where = query.where
    if origin.sources is None:
        if output:
            raise UsageError("a store keeps no rows to write; give -o the source files instead")
        data = open_data(origin, query, runtime)
        check_same_clock(time_parts_in(saved.types), time_parts_in(data.forest.schema.types))
        return RuleData(data, has_target=True, types=data.forest.schema.types)
    earlier, rules = (
        Earlier(saved.types, saved.classes, is_all_used=True),
        [rule.boxes for rule in saved.rules],
    )
    with open_dataset(
        origin.sources, query.part(Reading), query, Engine.within(runtime), earlier, query.expressions
    ) as dataset:
        _check_filter(dataset)
        dataset = replace(dataset, table=with_spellings_for(dataset.database, dataset.table, rules))
        sided = SidedDataset(dataset, origin.sources, query) if query.has_sides else None
        database, (view, probe) = (
            dataset.database,
            _rows_to_score(sided.dataset if sided else dataset, query),
        )
        target, has_target = choose_target(probe), view.target is not NO_TARGET
        unit = named_unit(view, query) if has_target else None
        view = with_hashes_of(view, filter(None, [unit]))
        view = sided.marked(view) if sided else view
        known, coded = zip(
            *columns_for(database, view.table, (one for rule in rules for box in rule for one in box))
        )
        share_seen = share_found(database, view, saved.witnesses) if has_target and not fresh else None
        if output:
            with whole_file(output) as draft:
                write_rows(
                    database,
                    dataset.table,
                    [one.boxes for one in saved.rules if not one.is_nested],
                    dataset.filter(),
                    draft,
                    names_boxes=saved.has_unions,
                )
    lacks_query = saved.source.startswith(QUERY_OF) and query.sql is None
    notes = (*dataset.notes, *target.notes(probe), *[_NO_QUERY] * lacks_query)
    target = target.for_parting() if saved.is_ordered or sided else target
    helpers, scope = tuple(one.column for one in view.helpers), view.scope(probe.missing > 0)
    schema = Schema((*coded, *helpers), target, where, scope, probe.missing, notes=notes, unit=unit)
    builder = ForestBuilder(database.engine, view, schema, runtime.scratch, durable=False)
    forest = replace(
        builder.build(runtime, runtime.room_for_trees), schema=replace(schema, columns=(*known, *helpers))
    )
    here = {folded(name): view.table.column_type(name) for name in view.table.fields}
    types = {
        name: _for_sql(type, here[folded(name)]) for name, type in saved.types.items() if folded(name) in here
    }
    return RuleData(
        Data(
            forest,
            tuple(range(len(known))),
            None,
            schema.all_notes,
            origin.name,
            sides=sided.sides_in(schema) if sided else None,
        ),
        has_target,
        types,
        share_seen,
    )


def _for_sql(saved: ColumnType, here: ColumnType) -> ColumnType:
    return replace(here, conversion="composed") if saved.conversion == "composed" else here


def _check_filter(dataset: Dataset) -> None:
    try:
        dataset.filter()
    except UnknownName as error:
        raise UsageError(f"this data does not fit the filter, which --where can replace: {error}") from error


def _rows_to_score(dataset: Dataset, query: Query) -> tuple[View, TableProbe]:
    """New data often has no outcome yet, and then all of its rows count."""
    if all(map(dataset.has, [dataset.shape.target, *query.predictions.values()])):
        view = dataset.view(query.predictions)
        if (probe := TableProbe(dataset.database, view, query)).present:
            return view, probe
    view = dataset.view_without_target()
    if not (probe := TableProbe(dataset.database, view, Query(amounts=False))).present:
        no_match = f"no row passes the filter {dataset.shape.where!r}; --where replaces it"
        raise DataError(no_match if dataset.table.rows else "the table is empty")
    return view, probe
