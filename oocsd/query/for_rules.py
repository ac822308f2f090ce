"""A forest on which saved rules can be counted, from new data or from a store."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from oocsd.columns.cycles import check_same_clock
from oocsd.columns.types import ColumnType, time_parts_in
from oocsd.encoding.for_rules import columns_for
from oocsd.encoding.probe import TableProbe
from oocsd.errors import DataError, UnknownName, UsageError
from oocsd.options.query import Query
from oocsd.query.data import Data, open_data
from oocsd.query.from_source import grow_forest, open_source
from oocsd.query.origin import Origin
from oocsd.query.sides import sides_of_forecast
from oocsd.query.source_sides import SidedDataset
from oocsd.query.units import with_known_groupings
from oocsd.query.written_conditions import Written, open_store_for
from oocsd.readers.dataset import Dataset, Earlier
from oocsd.readers.locations import QUERY_OF
from oocsd.readers.membership import with_spellings_for, write_rows
from oocsd.readers.units import named_unit, with_cells, with_helpers_for
from oocsd.readers.view import NO_TARGET, View
from oocsd.readers.witnessing import share_found
from oocsd.results.saved import Saved
from oocsd.results.witnesses import is_fresh, is_same_target, target_fingerprint
from oocsd.runtime import Runtime
from oocsd.runtime.files import whole_file
from oocsd.targets import choose_target
from oocsd.text import folded
from oocsd.tree.forest import Forest
from oocsd.tree.schema import EACH_ROW, Schema

_NO_QUERY = (
    "The rules were found with --sql, which is not saved. Give --sql again, unless this data is its output."
)


@dataclass(frozen=True)
class RuleData:
    data: Data
    types: Mapping[str, ColumnType]  # of the source, by the rules' names for its columns
    is_fresh: bool  # the search saw none of its rows
    was_seen: bool = False  # it surely saw some
    has_target: bool = True
    written: Written | None = None  # for the rules of `check`


def open_for_rules(
    origin: Origin, query: Query, runtime: Runtime, saved: Saved, is_said_fresh: bool, output: Path | None
) -> RuleData:
    rules, written = [one.rule.boxes for one in saved.rules], None
    boxes, is_said_fresh = [box for rule in rules for box in rule], is_said_fresh or saved.is_written
    if origin.sources is None:
        if output:
            raise UsageError("a store keeps no rows to write; give -o the source files instead")
        if saved.is_written:
            data, _, written = open_store_for(origin, query, runtime, boxes)
        else:
            data = open_data(origin, query, runtime)
        data = with_known_groupings(data, query)
        check_same_clock(time_parts_in(saved.types), time_parts_in(data.forest.schema.types))
        return RuleData(data, data.forest.schema.types, is_said_fresh, written=written)
    with open_source(
        origin.sources, query, runtime, Earlier(saved.types, saved.classes, is_all_used=True)
    ) as dataset:
        _check_filter(dataset)
        database = dataset.database
        dataset = replace(dataset, table=with_spellings_for(database, dataset.table, rules))
        sided = SidedDataset(dataset, origin.sources, query)
        view, probe = _rows_to_score(sided.dataset, query)
        target, has_target = choose_target(probe), view.target is not NO_TARGET
        unit = named_unit(view, query) if has_target else None
        view = sided.marked(with_cells(view, query.paired_by))
        if saved.is_written:
            view, boxes = (written := Written.on_table(database, view, boxes)).marked(view), []
        conditions = (one for box in boxes for one in box)
        known, coded = zip(*columns_for(database, view.table, conditions))
        share = share_found(database, view, saved.witnesses) if has_target and not is_said_fresh else None
        if output:
            outermost = [one.rule.boxes for one in saved.rules if not one.rule.is_nested]
            with whole_file(output) as draft:
                write_rows(
                    database, dataset.table, outermost, dataset.filter(), draft, saved.rules[0].is_plan
                )
    lacks_query = saved.source.startswith(QUERY_OF) and query.sql is None
    notes = (*dataset.notes, *target.notes(probe), *[_NO_QUERY] * lacks_query)
    helpers, scope = tuple(one.column for one in view.helpers), view.scope(probe.missing > 0)
    schema = Schema((*coded, *helpers), target, query.where, scope, probe.missing, notes=notes, unit=unit)
    time_unit = query.time_unit if has_target and dataset.has(query.time_unit) else None
    keys = [*filter(None, [unit, time_unit]), *[EACH_ROW] * bool(query.dispersion and has_target)]
    schema = with_helpers_for(view, replace(schema, measures=target.kept_measures), keys)
    forest = grow_forest(dataset, view, schema, query, runtime)
    forest = replace(forest, schema=replace(schema, columns=(*known, *schema.columns[len(known) :])))
    sides = sided.sides_in(schema) if query.expected is None else sides_of_forecast(query)
    data = Data(origin.name, runtime, forest, tuple(range(len(known))), sides, schema.all_notes)
    return RuleData(
        with_known_groupings(data, replace(query, time_unit=time_unit)),
        _types_here(saved, view),
        is_said_fresh or (share is not None and _seems_fresh(saved, share, forest)),
        bool(share and saved.witnesses and not saved.witnesses.repeat),
        has_target,
        written and written.placed_in(schema),
    )


def _seems_fresh(saved: Saved, share_seen: float, forest: Forest) -> bool:
    is_unseen = is_fresh(share_seen, saved.witnessed_rows, forest.totals.rows)
    return is_unseen and not is_same_target(saved.witnessed_target, target_fingerprint(forest.population))


def _types_here(saved: Saved, view: View) -> dict[str, ColumnType]:
    """Labels that were composed when the rules were found must be so in their SQL."""
    here = {folded(name): view.table.column_type(name) for name in view.table.fields}
    return {
        name: replace(own, conversion="composed") if type.conversion == "composed" else own
        for name, type in saved.types.items()
        if (own := here.get(folded(name)))
    }


def _check_filter(dataset: Dataset) -> None:
    try:
        dataset.filter()
    except UnknownName as error:
        raise UsageError(f"this data does not fit the filter, which --where can replace: {error}") from error


def _rows_to_score(dataset: Dataset, query: Query) -> tuple[View, TableProbe]:
    """New data often has no outcome yet, and then all of its rows count."""
    if all(map(dataset.has, [query.target, *query.predictions.values()])):
        view = dataset.view(query.predictions)
        if (probe := TableProbe(dataset.database, view, query)).present:
            return view, probe
    view = dataset.view_without_target()
    if not (probe := TableProbe(dataset.database, view, Query(amounts=False))).present:
        no_match = f"no row passes the filter {dataset.shape.where!r}; --where replaces it"
        raise DataError(no_match if dataset.table.rows else "the table is empty")
    return view, probe
