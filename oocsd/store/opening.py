"""The forest behind a source, be that a store or raw data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oocsd.errors import UsageError, find_name
from oocsd.options import DEFAULT_BINS, DEFAULT_MAX_VALUES, Reading, Shape, flag
from oocsd.readers.sources import as_list, as_path, find_sources
from oocsd.runtime import Runtime
from oocsd.store.manifest import Manifest, open_store
from oocsd.text import listing
from oocsd.tree.forest import Forest
from oocsd_storage import Folder


@dataclass(frozen=True)
class Data:
    """A forest, and how much of it this call may use."""

    forest: Forest
    columns: tuple[int, ...]
    bins: int | None  # set where the call wants fewer than the store has
    notes: tuple[str, ...]
    name: str


def store_path(source: Any) -> Path | None:
    sources = as_list(source)
    path = as_path(sources[0])
    return path if len(sources) == 1 and path and path.is_dir() and Folder(path).is_store() else None


def open_data(
    source: Any,
    reading: Reading,
    shape: Shape,
    runtime: Runtime,
    numeric_target: bool | None = None,
    will_split: bool = False,
) -> Data:
    path = store_path(source)
    if path is None:
        from oocsd.store.raw import grow_forest  # a store is mined without loading DuckDB

        forest = grow_forest(source, reading, shape, runtime, numeric_target, will_split)
        return Data(
            forest,
            tuple(range(len(forest.schema.columns))),
            None,
            forest.schema.all_notes,
            source_name(source),
        )
    manifest = open_store(path)
    schema = manifest.forest.schema
    _refuse_rebuilds(manifest, reading, shape)
    names = [column.name for column in schema.columns]
    excluded = {find_name(name, [*names, *schema.left_out]) for name in shape.exclude}
    columns = tuple(place for place, name in enumerate(names) if name not in excluded)
    if not columns:
        raise UsageError("--exclude leaves no column to make conditions from")
    notes = schema.all_notes
    if changed := [Path(record.path).name for record in manifest.sources if record.has_changed()]:
        notes += (f"The source {listing(changed, 3)} has changed since; the store has its earlier rows.",)
    is_coarser = shape.bins is not None and shape.bins < manifest.options.get("bins", DEFAULT_BINS)
    return Data(manifest.forest, columns, shape.bins if is_coarser else None, notes, source_name(source))


def source_files(source: Any) -> list[Path]:
    """The files and folders that an output must keep clear of. For a store, what it was built from."""
    if path := store_path(source):
        return [Path(record.path) for record in open_store(path).sources]
    folders = [path for path in map(as_path, as_list(source)) if path and path.is_dir()]
    return [*(found.path for found in find_sources(source, [])), *folders]


def source_name(source: Any) -> str:
    """For headings. It leaves out folders, as reports get passed on."""
    names = [
        path.absolute().name if (path := as_path(one)) else type(one).__name__ for one in as_list(source)
    ]
    return names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1)


def _refuse_rebuilds(manifest: Manifest, reading: Reading, shape: Shape) -> None:
    """Options that shape the data may only repeat what the store already is."""
    schema = manifest.forest.schema
    is_ordered = {column.name: column.cuts is not None for column in schema.columns}
    is_ordered[schema.target.name] = schema.target.is_numeric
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
            fits = name == "exclude" or value == built.get(name) or (name == "bins" and value < built[name])
        if not fits:
            raise UsageError(f"{flag(name)} is fixed when a store is built; rebuild it, or mine the source")
