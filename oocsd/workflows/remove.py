"""`remove`: taking sources out of a store."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oocsd.columns.types import DATE_KINDS
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import fine_bins, histograms
from oocsd.encoding.ruler import nanoseconds
from oocsd.errors import UsageError
from oocsd.notes import Note
from oocsd.options.groups import TARGET_OPTIONS
from oocsd.query.from_store import EVERY_ROW_ALIKE, own_forest, with_rows
from oocsd.readers.locations import as_list, as_path, is_address, public_address
from oocsd.runtime import Runtime
from oocsd.store.locking import changing
from oocsd.store.records import SourceRecord
from oocsd.store.rewriting import without_sources
from oocsd.text import counted, listing
from oocsd.tree.forest import Forest
from oocsd.tree.schema import Column
from oocsd_storage import Folder


def remove_from_store(path: Path, source: Any, runtime: Runtime) -> list[str]:
    """Returns the notes. Writing the manifest is the one step that readers can see."""
    with changing(path) as (old, _):
        if not old.forest.schema.is_open:
            raise UsageError("this store does not know which rows came from which file; rebuild it")
        gone = {record: None for one in as_list(source) for record in _matching(one, old.sources)}
        numbers = {record.number for record in gone if record.number is not None}
        new = without_sources(old, numbers, path)
        folder, new = Folder(path), replace(new, forest=_recounted(new.forest, runtime))
        folder.journal.remove()  # an interrupted append would bring the rows back
        folder.manifest.write(new.to_dict())
    rows = counted(old.forest.stored_rows - new.forest.stored_rows, "row")
    return [
        Note.of(f"Removed {rows} of {counted(len(gone), 'source')}", listing((one.name for one in gone), 3))
    ]


def _matching(source: Any, records: Sequence[SourceRecord]) -> list[SourceRecord]:
    """By its path, a folder above it or a pattern. Failing those, by its partition or, if unique, by its name."""
    if (path := as_path(source)) is None:
        raise UsageError("name what to remove by its path or partition, as `oocsd info` lists the sources")
    if is_address(source) and source != public_address(source):
        records = _with_content_of(source, records)
    whole, parts = path if is_address(source) else path.resolve(), {part.casefold() for part in path.parts}
    ways = (
        lambda one: whole in (Path(one.path), *Path(one.path).parents) or one.path == str(source),
        lambda one: _is_under(one, str(whole)),
        lambda one: bool(parts) and parts <= set(one.partition.casefold().split("/")),
        lambda one: bool(parts) and "=" in path.parts[0] and _is_under(one, str(path)),
        lambda one: bool(parts) and Path(one.path).parts[-len(path.parts) :] == path.parts,
    )
    for way in ways:
        if found := list(filter(way, records)):
            if len(found) > 1 and way is ways[-1]:
                raise UsageError(
                    f"{str(source)!r} could be any of {listing(one.path for one in found)}; give its whole path"
                )
            return found
    raise UsageError(
        f"the store has no source {public_address(str(source))!r}, so nothing was removed; "
        "`oocsd info` lists its sources"
    )


def _with_content_of(address: str, records: Sequence[SourceRecord]) -> Sequence[SourceRecord]:
    """The store keeps no query, so files whose addresses differ only there are told apart by fetching one."""
    from oocsd.readers.remote import fingerprint, list_address

    if len(alike := [one for one in records if one.path == public_address(address)]) < 2:
        return records
    checksums = set(map(fingerprint, list_address(address).values()))
    return [one for one in alike if one.checksum in checksums]


def _is_under(record: SourceRecord, pattern: str) -> bool:
    return any(place.match(pattern) for place in (Path(record.path), *Path(record.path).parents))


def _recounted(stored: Forest, runtime: Runtime) -> Forest:
    """With the totals, labels and days of the rows that are left."""
    runtime.on_disk = True
    schema, totals = stored.schema, Counter(own_forest(stored), runtime).surveyed().forest.totals
    columns, counter = list(schema.columns), Counter(stored.by(EVERY_ROW_ALIKE), runtime)
    places = [
        place
        for place, one in enumerate(columns)
        if one.labels or one.has_words or (one.kind in DATE_KINDS and one.extent)
    ]
    for place, [rows] in zip(
        places, histograms(counter, counter.forest.schema.target.row_measure, (((), one) for one in places))
    ):
        if columns[place].cuts is None or columns[place].has_words:
            columns[place] = with_rows(columns[place], rows)
        if columns[place].kind in DATE_KINDS and columns[place].extent:
            columns[place] = _with_extent(columns[place], fine_bins(columns[place], rows))
    missing = _all_rows(stored) - totals.rows
    scope = " AND ".join(filter(None, [schema.where_sql, schema.presence_sql if missing else ""]))
    return replace(
        stored,
        totals=totals,
        schema=replace(schema, columns=tuple(columns), missing_targets=missing, scope=scope),
    )


def _all_rows(stored: Forest) -> int:
    """Those that the stored ones stand for, with a target or without."""
    target = stored.schema.target
    if not (target.option and TARGET_OPTIONS[target.option].counts_rows):
        return stored.stored_rows
    cells = (segment.load().cells()[1] for segment in own_forest(stored).segments)
    return sum(int(np.nan_to_num(one["companion"], posinf=0).sum()) for one in cells)


def _with_extent(column: Column, rows: np.ndarray) -> Column:
    """So that the cuts of days that have left can be dropped in time."""
    assert column.extent is not None
    if not len(filled := np.flatnonzero(rows)):
        return column
    edges = [-math.inf, *(nanoseconds(cut) // 1000 for cut in column.all_cuts), math.inf]
    return replace(
        column, extent=(max(column.extent[0], edges[filled[0]]), min(column.extent[1], edges[filled[-1] + 1]))
    )
