"""What a call's `source` argument stands for: a store, or files and frames."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oocsd.errors import UsageError
from oocsd.readers.locations import QUERY_OF, source_name, store_path
from oocsd.runtime.files import Inputs
from oocsd.store.manifest import Manifest, open_store

if TYPE_CHECKING:
    from oocsd.readers.sources import Sources


@dataclass(frozen=True)
class Origin:
    """It has either a manifest or sources."""

    name: str
    inputs: Inputs
    manifest: Manifest | None = None
    sources: "Sources | None" = None
    # For a caller who checks rule after rule: the `Data` of the last question.
    kept: dict[str, Any] | None = None


def find_origin(
    source: Any, sql: str | None, partitions: Collection[str] = (), are_sides: bool = False
) -> Origin:
    """Sources that `are_sides` are the old and the new one of a comparison."""
    if isinstance(source, Origin):
        return source
    if not are_sides and (path := store_path(source)):
        if sql is not None:
            raise UsageError("a store keeps no rows to query; give --sql the source files")
        manifest = open_store(path)
        return Origin(
            source_name(source), Inputs(tuple(Path(one.path) for one in manifest.sources)), manifest
        )
    from oocsd.readers.query import find_queried, find_sides  # a store is mined without loading DuckDB

    if are_sides and len(source) != 2:
        raise UsageError(
            "name the two sides: as two sources, with --by COL, with --before and --after, or with --expected COL"
        )
    sources = (
        find_sides(source[0], source[1], sql, partitions)
        if are_sides
        else find_queried(source, sql, partitions)
    )
    name = " and ".join(name for name, _ in sources.sides) or source_name(source)
    return Origin(QUERY_OF * (sql is not None) + name, sources.inputs, sources=sources)
