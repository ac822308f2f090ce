"""The forest behind a source, be that a store or raw data."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oocsd.columns.types import chosen_by
from oocsd.counting.counter import Counter
from oocsd.counting.meter import Meter
from oocsd.errors import UsageError, find_name
from oocsd.options.groups import DEFAULT_BINS, DEFAULT_MAX_VALUES, TARGET_OPTIONS, Reading, Shape
from oocsd.options.query import Query
from oocsd.options.spec import flag
from oocsd.query.from_store import Asker
from oocsd.query.sides import Sides
from oocsd.query.store_sides import store_sides
from oocsd.readers.locations import QUERY_OF, as_list, source_name, store_path
from oocsd.runtime import Runtime
from oocsd.runtime.files import Inputs
from oocsd.store.foreign_sql import check_sql
from oocsd.store.manifest import Manifest, open_store
from oocsd.store.records import source_notes
from oocsd.text import folded
from oocsd.tree.forest import Forest

if TYPE_CHECKING:
    from oocsd.readers.sources import Sources


@dataclass(frozen=True)
class Origin:
    """A `source` argument, resolved: a store's manifest, or else the files and frames to read."""

    name: str
    inputs: Inputs
    manifest: Manifest | None = None
    sources: "Sources | None" = None


@dataclass(frozen=True)
class Data:
    """A forest, and how much of it this call may use."""

    forest: Forest
    columns: tuple[int, ...]
    bins: int | None  # set where the call wants fewer than the store has
    notes: tuple[str, ...]
    name: str
    bytes_read: int = 0  # from a store, so far
    sides: Sides | None = None

    def without(self, names: Collection[str]) -> "Data":
        """No condition may use these."""
        columns = self.forest.schema.columns
        return replace(
            self, columns=tuple(place for place in self.columns if columns[place].name not in names)
        )


def find_origin(source: Any, sql: str | None, partitions: Collection[str] = ()) -> Origin:
    if path := store_path(source):
        if sql is not None:
            raise UsageError("a store keeps no rows to query; give --sql the source files")
        manifest = open_store(path)
        return Origin(
            source_name(source), Inputs(tuple(Path(one.path) for one in manifest.sources)), manifest
        )
    from oocsd.readers.query import find_queried  # a store is mined without loading DuckDB

    sources = find_queried(source, sql, partitions)
    return Origin(QUERY_OF * (sql is not None) + source_name(source), sources.inputs, sources=sources)


def find_two_origins(old: Any, new: Any, sql: str | None, partitions: Collection[str] = ()) -> Origin:
    """Sources that are the two sides of a comparison."""
    from oocsd.readers.query import find_sides

    sources = find_sides(old, new, sql, partitions)
    names = " and ".join(name for name, _ in sources.sides)
    return Origin(QUERY_OF * (sql is not None) + names, sources.inputs, sources=sources)


def find_compared(source: Any, new: Any, sql: str | None, parting: Query) -> Origin:
    """Unless the options name the sides, two sources are those."""
    sources = as_list(source) if new is None else [source, new]
    if parting.by is not None or parting.before is not None:
        return find_origin(source if new is None else [*as_list(source), *as_list(new)], sql)
    if len(sources) != 2:
        raise UsageError("name the two sides: as two sources, with --by COL, or with --before and --after")
    return find_two_origins(sources[0], sources[1], sql)


def open_data(origin: Origin, query: Query, runtime: Runtime) -> Data:
    meter, reading, shape = Meter(), query.part(Reading), query.part(Shape)
    if origin.sources is not None:
        from oocsd.query.from_source import grow_forest

        forest, sides = grow_forest(origin.sources, query, runtime)
        forest = forest if query.holdout else Counter(forest, runtime).made_ready().forest
        return Data(forest, forest.schema.predictors, None, forest.schema.all_notes, origin.name, sides=sides)
    assert origin.manifest is not None
    manifest = origin.manifest
    _refuse_rebuilds(manifest, reading, shape)
    check_sql(manifest.forest.schema, runtime)
    asker = Asker(manifest.forest, runtime, meter, not query.may_be_constant)
    sides = store_sides(asker, shape.where, query) if query.has_sides else None
    forest = _with_unit(asker.ask(shape, query), query)
    schema = forest.schema
    names = [column.name for column in schema.own_columns]
    excluded = {find_name(name, [*names, *schema.left_out]) for name in shape.exclude}
    structs = [one.path[0] for one in schema.types.values() if one.path]
    listed = {
        find_name(name, [*names, *dict.fromkeys(structs)], hint=" (the store has no others)")
        for name in shape.columns
    }
    wanted = chosen_by(listed, excluded, names, schema.types)
    wanted -= {*filter(None, [schema.unit]), *(sides.inputs if sides else ())}
    wanted -= {column.name for column in schema.columns if column.cycle and shape.no_time_parts}
    columns = tuple(place for place in schema.predictors if names[place] in wanted)
    if not columns:
        raise UsageError(
            "--exclude leaves no column to make conditions from"
            if shape.exclude
            else "no column besides the target is left to make conditions from"
        )
    notes = (*schema.all_notes, *source_notes(manifest.sources))
    is_coarser = shape.bins is not None and shape.bins < manifest.options.get("bins", DEFAULT_BINS)
    return Data(
        forest, columns, shape.bins if is_coarser else None, notes, origin.name, meter.bytes_read, sides
    )


def _with_unit(forest: Forest, query: Query) -> Forest:
    """The one that is named, or else the one that the store was built with."""
    schema, unit = forest.schema, None if query.no_unit else forest.schema.unit
    if query.unit is not None:
        names = [*(column.name for column in schema.own_columns), *schema.left_out]
        if schema.units_place(unit := find_name(query.unit, names, hint=" (for --unit)")) is None:
            raise UsageError(
                f"the store cannot tell all values of {unit!r} apart; rebuild it with that --unit"
            )
    return replace(forest, schema=replace(schema, unit=unit))


def _refuse_rebuilds(manifest: Manifest, reading: Reading, shape: Shape) -> None:
    """Options that shape the columns may only repeat what the store already is."""
    schema = manifest.forest.schema
    as_asked = {
        one.name: None if one.has_words or one.spellings else "categorical" if one.cuts is None else "numeric"
        for one in schema.columns
    }
    target = shape.target or schema.target.name
    built = {"bins": DEFAULT_BINS, "max_values": DEFAULT_MAX_VALUES} | manifest.options
    for name, value in (reading.given() | shape.given()).items():
        if name in ("categorical", "numeric"):
            others = (one for one in value if folded(one) != folded(target))
            fits = all(as_asked[find_name(column, as_asked)] == name for column in others)
        else:
            is_free = name in ("no_time_parts", "target", "where", "exclude", "columns", *TARGET_OPTIONS)
            fits = is_free or value == built.get(name) or (name == "bins" and value < built[name])
        if not fits:
            raise UsageError(f"{flag(name)} is fixed when a store is built; rebuild it, or mine the source")
