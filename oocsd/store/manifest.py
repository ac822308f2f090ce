"""The manifest: all that a store holds besides its blocks. docs/reference/formats.md describes it."""

from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self, cast

from oocsd.errors import StoreError
from oocsd.notes import shareable
from oocsd.store.migration import OldHeader, upgrade_manifest
from oocsd.store.records import SourceRecord
from oocsd.targets.totals import Totals
from oocsd.tree.forest import Forest
from oocsd.tree.schema import Schema
from oocsd.tree.segment import Segment
from oocsd_storage import SHARD_PATTERN, DamageError, DataBlock, Folder, Shard, ShardBlock

FORMAT = 3


@dataclass(frozen=True)
class Manifest:
    forest: Forest
    shards: tuple[Shard, ...]
    sources: tuple[SourceRecord, ...]
    options: dict[str, Any]  # the reading and shaping options that were given to `build`
    format: int = FORMAT  # as it was read; it is written in the newest

    def to_dict(self) -> dict[str, Any]:
        schema = self.forest.schema
        return {
            "format": FORMAT,
            "schema": replace(
                schema,
                notes=tuple(shareable(schema.notes)),
                target_notes=tuple(shareable(schema.target_notes)),
            ).to_dict(),
            "totals": asdict(self.forest.totals),
            "segments": [_segment_entry(segment) for segment in self.forest.segments],
            "shards": [asdict(shard) for shard in self.shards],
            "sources": [asdict(source) for source in self.sources],
            "options": self.options,
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any], folder: Path) -> Self:
        if saved["format"] > FORMAT:
            raise StoreError(
                f"the store {folder} has format {saved['format']}, which is newer than this oocsd's "
                f"format {FORMAT}; upgrade oocsd"
            )
        try:
            saved = upgrade_manifest(saved)
            segments = tuple(_segment(entry, folder.absolute()) for entry in saved["segments"])
            return cls(
                Forest(Schema.from_dict(saved["schema"]), Totals.from_dict(saved["totals"]), segments),
                tuple(Shard(**shard | {"name": _shard_name(shard["name"])}) for shard in saved["shards"]),
                tuple(SourceRecord(**source) for source in saved["sources"]),
                {
                    name: tuple(one) if isinstance(one, list) else one
                    for name, one in saved["options"].items()
                },
                saved["format"],
            )
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise StoreError(f"the store {folder} has a manifest that oocsd did not write") from error


def open_store(path: Path) -> Manifest:
    folder = Folder(path)
    if not path.exists():
        raise StoreError(f"no such store: {path}")
    if not folder.is_store():
        raise StoreError(f"{path} is not an oocsd store; make one with `oocsd build`")
    if not folder.manifest.exists():
        raise StoreError(
            f"the store {path} is unfinished, or has lost its manifest; run its `oocsd build` again"
        )
    while True:
        saved = folder.manifest.read()
        manifest = Manifest.from_dict(saved, path)
        try:
            for shard in manifest.shards:
                shard.check_size(path)
            return manifest
        except DamageError:
            if folder.manifest.read() == saved:  # otherwise a writer has just replaced it
                raise


def _segment_entry(segment: Segment) -> dict[str, Any]:
    blocks = cast(dict[str, ShardBlock], segment.blocks)
    places = {
        block.name if isinstance(block, OldHeader) else name: [
            block.path.name,
            block.key,
            block.size,
            block.checksum,
        ]
        for name, block in blocks.items()
    }
    zones = [[place, *ends] for place, ends in segment.zones.items()]
    counts = {"leaves": segment.leaves, "nodes": segment.nodes, "rows": segment.rows}
    return counts | {"blocks": places, "sources": segment.sources, "zones": zones}


def _segment(entry: dict[str, Any], folder: Path) -> Segment:
    blocks: dict[str, DataBlock] = {}
    for saved_name, (shard, key, size, checksum) in entry["blocks"].items():
        name, kind = ("levels", OldHeader) if saved_name == OldHeader.name else (saved_name, ShardBlock)
        blocks[name] = kind(size, folder / _shard_name(shard), key, checksum)
    zones = {place: (least, greatest) for place, least, greatest in entry.get("zones", ())}
    return Segment(
        entry["leaves"], entry["nodes"], blocks, entry.get("rows"), tuple(entry.get("sources", ())), zones
    )


def _shard_name(name: str) -> str:
    """A store may come from anyone, and must not point outside its folder."""
    if not fnmatchcase(name, SHARD_PATTERN):
        raise ValueError(name)
    return name
