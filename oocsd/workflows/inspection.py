"""What a store holds, and whether it is whole."""

from pathlib import Path

from oocsd.errors import StoreError
from oocsd.findings import ColumnInfo, StoreInfo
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
            blocks = {name: block.load() for name, block in segment.blocks.items()}
            rows += int(blocks["stats"]["stats"][0].sum())
            advance(1)
    if rows != manifest.forest.totals.rows:
        raise StoreError(
            f"the store {path} is damaged: it has {rows:,} rows of {manifest.forest.totals.rows:,}"
        )
    return _describe(path, manifest)


def _describe(path: Path, manifest: Manifest) -> StoreInfo:
    forest, schema, folder = manifest.forest, manifest.forest.schema, Folder(path)
    nodes = sum(segment.nodes for segment in forest.segments)
    notes = list(schema.all_notes)
    if folder.journal.exists():
        notes.append(
            "A later build or append is under way or was interrupted. These figures are from before it."
        )
    return StoreInfo(
        source=str(path),
        format=manifest.format,
        **forest.population,
        columns=[
            ColumnInfo(
                column.name, column.kind, None if column.cuts is not None else len(column.labels), column.cuts
            )
            for column in schema.columns
        ],
        sources=[
            {"path": one.path, "bytes": one.size, "changed": one.has_changed(), "gone": one.is_gone()}
            for one in manifest.sources
        ],
        segments=len(forest.segments),
        leaves=forest.leaves,
        nodes=nodes,
        compression=forest.totals.rows * (len(schema.columns) + 1) / nodes,
        bytes=sum(shard.size for shard in manifest.shards) + folder.manifest.path.stat().st_size,
        notes=notes,
    )
