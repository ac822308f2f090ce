"""The manifest: all that a store holds besides its blocks. docs/store-format.md describes it."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self, cast

import xxhash

from oocsd.errors import StoreError
from oocsd.readers.sources import Source
from oocsd.schema import Schema
from oocsd.tree.forest import Forest, Segment
from oocsd.tree.totals import Totals
from oocsd_storage import Block, Folder, Shard, ShardBlock

FORMAT = 1

_MOST_BYTES_RECHECKED = 20_000_000  # a larger source with a new time is taken to have changed


@dataclass(frozen=True)
class SourceRecord:
    path: str
    size: int
    modified: int  # nanoseconds since 1970; 0 for a frame
    checksum: str
    partition: str

    @classmethod
    def of(cls, source: Source, copy: Path | None = None) -> Self:
        """A frame is known by its Parquet `copy`."""
        if source.format == "frame" and copy:
            return cls(str(source.path), copy.stat().st_size, 0, _checksum(copy), "")
        path, status = source.path.resolve(), source.path.stat()
        partition = "/".join(sorted(f"{key.casefold()}={value}" for key, value in source.partition.items()))
        return cls(str(path), status.st_size, status.st_mtime_ns, _checksum(path), partition)

    @property
    def identity(self) -> tuple[str, str]:
        return self.checksum, self.partition

    def has_changed(self) -> bool:
        try:
            status = Path(self.path).stat()
            if status.st_size != self.size or status.st_mtime_ns == self.modified:
                return status.st_size != self.size
            return self.size > _MOST_BYTES_RECHECKED or _checksum(Path(self.path)) != self.checksum
        except OSError:  # a store outlives its sources
            return False


def _checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@dataclass(frozen=True)
class Manifest:
    forest: Forest
    shards: tuple[Shard, ...]
    sources: tuple[SourceRecord, ...]
    options: dict[str, Any]  # the reading and shaping options that were given to `build`

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "schema": asdict(self.forest.schema),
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
        segments = tuple(_segment(entry, folder.absolute()) for entry in saved["segments"])
        return cls(
            Forest(Schema.from_dict(saved["schema"]), Totals.from_dict(saved["totals"]), segments),
            tuple(Shard(**shard) for shard in saved["shards"]),
            tuple(SourceRecord(**source) for source in saved["sources"]),
            saved["options"],
        )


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
    manifest = Manifest.from_dict(folder.manifest.read(), path)
    for shard in manifest.shards:
        shard.check_size(path)
    return manifest


def _segment_entry(segment: Segment) -> dict[str, Any]:
    blocks = cast(dict[str, ShardBlock], segment.blocks)
    places = {
        name: [block.path.name, block.key, block.size, block.checksum] for name, block in blocks.items()
    }
    return {"leaves": segment.leaves, "nodes": segment.nodes, "blocks": places}


def _segment(entry: dict[str, Any], folder: Path) -> Segment:
    blocks: dict[str, Block] = {
        name: ShardBlock(size, folder / shard, key, checksum)
        for name, (shard, key, size, checksum) in entry["blocks"].items()
    }
    return Segment(entry["leaves"], entry["nodes"], blocks)
