"""What a store holds, and whether it is whole."""

from collections import Counter
from pathlib import Path
from typing import Any

from oocsd.errors import StoreError
from oocsd.query.stored_columns import targets_of
from oocsd.results.stores import ColumnInfo, StoreInfo
from oocsd.runtime.progress import progress
from oocsd.store.manifest import Manifest, open_store
from oocsd_storage import Folder


def describe_store(path: Path) -> StoreInfo:
    return _describe(path, open_store(path))


def verify_store(path: Path) -> StoreInfo:
    """Check every byte of every file, then that each block is where the manifest says, with its rows."""
    manifest = open_store(path)
    rows = 0
    with progress("Verifying", len(manifest.shards) + len(manifest.forest.segments)) as advance:
        for shard in manifest.shards:
            shard.verify(path)
            advance(1)
        for segment in manifest.forest.segments:
            for block in segment.blocks.values():
                block.load()
            rows += segment.load().count_rows()
            advance(1)
    if rows != manifest.forest.stored_rows:
        raise StoreError(
            f"the store {path} is damaged: it has {rows:,} rows of {manifest.forest.stored_rows:,}"
        )
    return _describe(path, manifest)


def _describe(path: Path, manifest: Manifest) -> StoreInfo:
    forest, schema, folder = manifest.forest, manifest.forest.schema, Folder(path)
    nodes = sum(segment.nodes for segment in forest.segments)
    tags = Counter(one.tag_of for one in schema.columns if not one.is_unused_tag)
    notes = list(schema.all_notes)
    untargeted: dict[str, Any] = {
        "rows": forest.totals.rows,
        "target": schema.target.name,
        "where": schema.where,
    }
    if folder.journal.exists():
        notes.append(
            "A later build or append is under way or was interrupted. These figures are from before it."
        )
    return StoreInfo(
        source=str(path),
        format=manifest.format,
        **(forest.population if schema.target.name and forest.totals.rows else untargeted),
        is_open=schema.is_open,
        stored_rows=forest.stored_rows,
        targets=targets_of(schema),
        measures=list(schema.measures),
        columns=[
            ColumnInfo(
                one.name,
                "tags" if one.split else one.kind,
                len(one.live_codes) + tags[one.name] if one.cuts is None else None,
                one.cuts,
                one.all_cuts if one.fine_bits else None,
            )
            for one in (schema.columns[place] for place in schema.predictors)
            if not one.tag_of
        ],
        sources=[
            {"path": one.path, "bytes": one.size, "changed": one.has_changed(), "gone": one.is_gone()}
            | ({"table": one.table} if one.table else {})
            for one in manifest.sources
        ],
        segments=len(forest.segments),
        leaves=forest.leaves,
        nodes=nodes,
        compression=forest.stored_rows * (len(schema.predictors) + 1) / max(1, nodes),
        bytes=sum(shard.size for shard in manifest.shards) + folder.manifest.path.stat().st_size,
        notes=notes,
    )
