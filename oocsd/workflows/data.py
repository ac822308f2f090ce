"""The forest behind a source, be that a store or raw data."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oocsd.errors import UsageError, find_name
from oocsd.option_spec import flag
from oocsd.options import DEFAULT_BINS, DEFAULT_MAX_VALUES, Reading, Shape
from oocsd.readers.locations import source_name, store_path
from oocsd.runtime import Runtime
from oocsd.runtime.files import Inputs
from oocsd.store.manifest import Manifest, open_store
from oocsd.store.records import source_notes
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


def find_origin(source: Any, partitions: Collection[str] = ()) -> Origin:
    if path := store_path(source):
        manifest = open_store(path)
        return Origin(
            source_name(source), Inputs(tuple(Path(one.path) for one in manifest.sources)), manifest
        )
    from oocsd.readers.sources import find_sources  # a store is mined without loading DuckDB

    sources = find_sources(source, partitions)
    return Origin(source_name(source), sources.inputs, sources=sources)


def open_data(
    origin: Origin,
    reading: Reading,
    shape: Shape,
    runtime: Runtime,
    wants_amounts: bool | None = None,
    will_split: bool = False,
    is_tuned: bool = False,
) -> Data:
    """The last three say what a raw source must be read for: numbers or classes, a hold-out, and drivers."""
    if origin.sources is not None:
        from oocsd.workflows.raw import grow_forest

        forest = grow_forest(origin.sources, reading, shape, runtime, wants_amounts, will_split, is_tuned)
        return Data(
            forest, tuple(range(len(forest.schema.columns))), None, forest.schema.all_notes, origin.name
        )
    assert origin.manifest is not None
    manifest, schema = origin.manifest, origin.manifest.forest.schema
    _refuse_rebuilds(manifest, reading, shape)
    names = [column.name for column in schema.columns]
    excluded = {find_name(name, [*names, *schema.left_out]) for name in shape.exclude}
    wanted = {find_name(name, names, hint=" (the store has no others)") for name in shape.columns} or set(
        names
    )
    columns = tuple(place for place, name in enumerate(names) if name in wanted - excluded)
    if not columns:
        raise UsageError("--exclude leaves no column to make conditions from")
    notes = (*schema.all_notes, *source_notes(manifest.sources))
    is_coarser = shape.bins is not None and shape.bins < manifest.options.get("bins", DEFAULT_BINS)
    return Data(manifest.forest, columns, shape.bins if is_coarser else None, notes, origin.name)


def _refuse_rebuilds(manifest: Manifest, reading: Reading, shape: Shape) -> None:
    """Options that shape the data may only repeat what the store already is."""
    schema = manifest.forest.schema
    is_ordered = {column.name: column.cuts is not None for column in schema.columns}
    is_ordered[schema.target.name] = not schema.target.classes
    built = {"bins": DEFAULT_BINS, "max_values": DEFAULT_MAX_VALUES} | manifest.options
    for name, value in (reading.given() | shape.given()).items():
        if name == "target":
            is_column = schema.target.name in schema.left_out  # in an expression, case can matter
            fits = (
                value.casefold() == schema.target.name.casefold()
                if is_column
                else value == schema.target.name
            )
        elif name in ("categorical", "numeric"):
            fits = all(is_ordered[find_name(column, is_ordered)] == (name == "numeric") for column in value)
        else:
            fits = (
                name in ("exclude", "columns")
                or value == built.get(name)
                or (name == "bins" and value < built[name])
            )
        if not fits:
            raise UsageError(f"{flag(name)} is fixed when a store is built; rebuild it, or mine the source")
