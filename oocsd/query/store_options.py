"""What a call's options can and cannot change about a store's columns."""

from collections.abc import Collection
from dataclasses import replace

from oocsd.columns.types import chosen_by
from oocsd.errors import UsageError, find_name
from oocsd.options.groups import DEFAULT_BINS, DEFAULT_MAX_VALUES, TARGET_OPTIONS, Reading, Shape
from oocsd.options.query import Query
from oocsd.options.spec import flag
from oocsd.store.manifest import Manifest
from oocsd.text import folded
from oocsd.tree.forest import Forest
from oocsd.tree.schema import Schema


def usable_columns(schema: Schema, query: Query, barred: Collection[str]) -> tuple[int, ...]:
    """The places of those that conditions may use."""
    names = [column.name for column in schema.own_columns]
    structs = dict.fromkeys(one.path[0] for one in schema.types.values() if one.path)
    excluded = {find_name(name, [*names, *schema.left_out]) for name in query.exclude}
    listed = {
        find_name(name, [*names, *structs], hint=" (the store has no others)") for name in query.columns
    }
    wanted = chosen_by(listed, excluded, names, schema.types) - {schema.unit, *barred}
    wanted -= {column.name for column in schema.columns if column.cycle and query.no_time_parts}
    tags = (one for one in schema.own_columns if one.tag_of)
    for one in tags:
        is_wanted = (one.tag_of in wanted or one.name in listed) and one.name not in excluded
        (wanted.add if is_wanted and not one.is_unused_tag else wanted.discard)(one.name)
    if places := tuple(place for place in schema.predictors if names[place] in wanted):
        return places
    raise UsageError(
        "--exclude leaves no column to make conditions from"
        if query.exclude
        else "no column besides the target is left to make conditions from"
    )


def coarser_bins(manifest: Manifest, query: Query) -> int | None:
    return query.bins if query.bins and query.bins < manifest.options.get("bins", DEFAULT_BINS) else None


def with_unit(forest: Forest, query: Query) -> Forest:
    """The one that is named, or else the one that the store was built with."""
    schema, unit = forest.schema, None if query.no_unit else forest.schema.unit
    if query.unit is not None:
        names = [*(column.name for column in schema.own_columns), *schema.left_out]
        unit = find_name(query.unit, names, hint=" (for --unit)")
    return replace(forest, schema=replace(schema, unit=unit))


def refuse_rebuilds(manifest: Manifest, query: Query) -> None:
    """Options that shape the columns may only repeat what the store already is."""
    schema = manifest.forest.schema
    as_asked = {
        one.name: "tags"
        if one.split
        else None
        if one.has_words or one.spellings
        else "categorical"
        if one.cuts is None
        else "numeric"
        for one in schema.columns
    }
    target = query.target or schema.target.name
    built = {"bins": DEFAULT_BINS, "max_values": DEFAULT_MAX_VALUES} | manifest.options
    for name, value in (query.part(Reading).non_defaults() | query.part(Shape).non_defaults()).items():
        if name in ("categorical", "numeric", "tags"):
            others = (one for one in value if folded(one) != folded(target))
            fits = all(as_asked[find_name(column, as_asked)] == name for column in others)
        else:
            is_free = name in ("no_time_parts", "target", "where", "exclude", "columns", *TARGET_OPTIONS)
            fits = is_free or value == built.get(name) or (name == "bins" and value < built[name])
        if not fits:
            raise UsageError(f"{flag(name)} is fixed when a store is built; rebuild it, or mine the source")
