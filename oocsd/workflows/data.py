"""The forest behind a source, be that a store or raw data."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oocsd.counting.counter import Counter
from oocsd.counting.meter import Meter
from oocsd.errors import UsageError, find_name
from oocsd.option_spec import flag
from oocsd.options import DEFAULT_BINS, DEFAULT_MAX_VALUES, TARGET_OPTIONS, Reading, Shape
from oocsd.readers.locations import source_name, store_path
from oocsd.runtime import Runtime
from oocsd.runtime.files import Inputs
from oocsd.store.manifest import Manifest, open_store
from oocsd.store.records import source_notes
from oocsd.text import folded
from oocsd.tree.forest import Forest
from oocsd.workflows.asking import Asker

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
    needs_contrast: bool = True,
) -> Data:
    """The flags say what it is for: numbers or classes, a hold-out, drivers, and any use but `apply`."""
    meter = Meter()
    if origin.sources is not None:
        from oocsd.workflows.raw import grow_forest

        forest = grow_forest(origin.sources, reading, shape, runtime, wants_amounts, will_split, is_tuned)
        forest = forest if will_split else Counter(forest, runtime).made_ready().forest
        return Data(forest, forest.schema.predictors, None, forest.schema.all_notes, origin.name)
    assert origin.manifest is not None
    manifest = origin.manifest
    _refuse_rebuilds(manifest, reading, shape)
    forest = Asker(manifest.forest, runtime, meter, needs_contrast).ask(shape, wants_amounts)
    schema = forest.schema
    names = [column.name for column in schema.columns]
    excluded = {find_name(name, [*names, *schema.left_out]) for name in shape.exclude}
    wanted = {find_name(name, names, hint=" (the store has no others)") for name in shape.columns} or set(
        names
    )
    columns = tuple(place for place in schema.predictors if names[place] in wanted - excluded)
    if not columns:
        raise UsageError(
            "--exclude leaves no column to make conditions from"
            if shape.exclude
            else "no column besides the target is left to make conditions from"
        )
    notes = (*schema.all_notes, *source_notes(manifest.sources))
    is_coarser = shape.bins is not None and shape.bins < manifest.options.get("bins", DEFAULT_BINS)
    return Data(forest, columns, shape.bins if is_coarser else None, notes, origin.name, meter.bytes_read)


def _refuse_rebuilds(manifest: Manifest, reading: Reading, shape: Shape) -> None:
    """Options that shape the columns may only repeat what the store already is."""
    schema = manifest.forest.schema
    is_ordered = {column.name: column.cuts is not None for column in schema.columns}
    target = shape.target or schema.target.name
    built = {"bins": DEFAULT_BINS, "max_values": DEFAULT_MAX_VALUES} | manifest.options
    for name, value in (reading.given() | shape.given()).items():
        if name in ("categorical", "numeric"):
            others = (one for one in value if folded(one) != folded(target))
            fits = all(is_ordered[find_name(column, is_ordered)] == (name == "numeric") for column in others)
        else:
            is_free = name in ("target", "where", "exclude", "columns", *TARGET_OPTIONS)
            fits = is_free or value == built.get(name) or (name == "bins" and value < built[name])
        if not fits:
            raise UsageError(f"{flag(name)} is fixed when a store is built; rebuild it, or mine the source")
