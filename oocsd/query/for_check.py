"""A forest for `check`: the rules' conditions, the columns to hold fixed, and those that could be units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from oocsd.columns.conditions import Condition
from oocsd.encoding.profile import Profiler
from oocsd.errors import UsageError, find_name
from oocsd.kernels import load_numba
from oocsd.options.groups import DEFAULT_MAX_VALUES
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.query.from_source import grow_forest, open_source
from oocsd.query.groupings import LEAST_UNITS
from oocsd.query.origin import Origin
from oocsd.query.written_conditions import FLAG, Written, open_store_for
from oocsd.readers.key_screen import screen_keys
from oocsd.readers.syntax.descriptions import RuleReader
from oocsd.readers.time_parts import with_all_parts
from oocsd.readers.units import with_units
from oocsd.runtime import Runtime
from oocsd.tree.schema import Schema


@dataclass(frozen=True)
class CheckData:
    data: Data
    rules: list[tuple[Condition, ...]]
    written: Written
    given: list[int]  # the places of the columns to hold fixed


def open_for_check(
    origin: Origin, query: Query, runtime: Runtime, texts: Sequence[str], given: Sequence[str]
) -> CheckData:
    data, rules, written = (
        open_store_for(origin, query, runtime, texts)
        if origin.manifest
        else _on_source(origin, query, runtime, texts, given)
    )
    places = dict.fromkeys(_place_of(name, data.forest.schema, bool(origin.manifest)) for name in given)
    return CheckData(data, list(map(tuple, rules)), written, list(places))


def _place_of(given: str, schema: Schema, is_store: bool) -> int:
    places = {column.name: place for place, column in enumerate(schema.own_columns)}
    name = find_name(given, [*places, *schema.left_out], hint=" (for --given)")
    if name in schema.target_inputs:
        reason = "the target is made from it"
    elif name in places and schema.columns[places[name]].split:
        reason = "a row can have several of its tags"
    elif name not in places:
        reason = (
            "the store does not hold it" if is_store else "it is left out; --categorical reads it as labels"
        )
    else:
        return places[name]
    raise UsageError(f"--given cannot hold {name!r} fixed, as {reason}")


def _on_source(
    origin: Origin, query: Query, runtime: Runtime, texts: Sequence[str], given: Sequence[str]
) -> tuple[Data, list[Sequence[Condition]], Written]:
    assert origin.sources
    load_numba()
    # Trials are judged by what all columns explain, and only a look at the times shows which are mere dates in a zone.
    reading = query if query.out_of or query.timezone else replace(query, no_time_parts=True)
    with open_source(origin.sources, reading, runtime) as dataset:
        offered = set(dataset.table.fields)
        dataset = dataset if query.no_time_parts else replace(dataset, table=with_all_parts(dataset.table))
        database, table = dataset.database, dataset.table
        readers = [RuleReader(database, table, text, FLAG) for text in texts]
        view = dataset.view(query.predictions)
        written = Written.on_table(database, view, (one.conditions for one in readers))
        for reader in readers:
            reader.require_labels()
        wanted = {find_name(name, table.fields, hint=" (for --given)") for name in given}
        keys: dict[str, int] = {}
        if not query.no_unit and not query.unit:
            keys = dict.fromkeys(offered, 0) if query.out_of else screen_keys(database, table, LEAST_UNITS)
            most = query.max_values or DEFAULT_MAX_VALUES  # text with more values can only be hashed
            wanted |= {
                name for name, seen in keys.items() if seen <= most or table.fields[name].kind != "text"
            }
        every_column = query if query.out_of else replace(query, columns=(), exclude=())
        profiler = Profiler(database, runtime, view := written.marked(view), every_column)
        schema = profiler.new_schema(dataset.notes, unused=table.fields.keys() - wanted, is_searched=False)
        schema = with_units(database, view, schema, query, keys)
    parts = (table.fields[name].spelling.time_part for name in written.columns)
    names = [*written.columns, *(part.column for part in parts if part)]
    types = {name: table.column_type(name) for name in names}
    schema = replace(schema, types=types | schema.types)
    forest = grow_forest(dataset, view, schema, query, runtime)
    data = Data(origin.name, runtime, forest, schema.predictors, None, schema.all_notes)
    return data, [one.conditions for one in readers], written.placed_in(schema)
