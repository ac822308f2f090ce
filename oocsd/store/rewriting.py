"""Changing segments that are already stored. Shards never change, so what stays of them goes to new ones."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from oocsd.encoding.positions import fine_bins_after
from oocsd.runtime.progress import progress
from oocsd.store.manifest import Manifest
from oocsd.tree.forest import SegmentKeeper
from oocsd.tree.growth import Grower
from oocsd.tree.leaves import Leaves
from oocsd.tree.schema import FIRST_VALUE, Column, Schema
from oocsd.tree.segment import Segment
from oocsd_storage import ShardBlock

Change = Callable[[Segment], Segment | None]  # gives the very segment if it stays


def without_sources(manifest: Manifest, numbers: Collection[int], folder: Path) -> Manifest:
    """Its totals are still those of before."""
    schema = manifest.forest.schema

    def change(segment: Segment) -> Segment | None:
        is_gone = np.array([number in numbers for number in segment.sources])
        if is_gone.all() or not is_gone.any():
            return None if is_gone.all() else segment
        leaves = segment.load().leaves(with_fine=True, as_stored=True)
        kept = np.flatnonzero(~is_gone[leaves.codes[-1]])
        if len(kept) == len(leaves):
            return segment
        return _regrown(leaves.take(kept), segment, schema) if len(kept) else None

    sources = tuple(source for source in manifest.sources if source.number not in numbers)
    fewer = replace(schema, witnesses=schema.witnesses and schema.witnesses.without(numbers))
    return replace(_changed(manifest, fewer, change, folder), sources=sources)


def with_schema(manifest: Manifest, schema: Schema, folder: Path) -> Manifest:
    """New words move codes, as do cuts that go or that come before others, and tags that come or go move columns.

    Then every segment is coded again.
    """
    old_columns = manifest.forest.schema.columns
    old_places = {one.name: place for place, one in enumerate(old_columns)}
    origins = [old_places.get(one.name) for one in schema.columns]
    pairs = ((place, new) for place, new in zip(origins, schema.columns) if place is not None)
    moves = {place: found for place, new in pairs if (found := _moves(old_columns[place], new)) is not None}
    places = {old: new for new, old in enumerate([*origins, len(old_columns)]) if old is not None}

    def change(segment: Segment) -> Segment:
        leaves = segment.load().leaves(with_fine=True, as_stored=True)
        rows = list(leaves.codes[: leaves.levels])
        fine = dict(zip(leaves.refined, leaves.codes[leaves.levels :]))
        for place, new_codes in moves.items():
            rows[1 + place], fine[place] = new_codes.take(
                leaves.fine_codes(place, old_columns[place].fine_bits), axis=1
            )
        without_tag = np.full_like(rows[0], FIRST_VALUE)
        rows[1:] = (without_tag if place is None else rows[1 + place] for place in origins)
        codes = np.vstack([*rows, *(fine[place] for place in sorted(fine))])
        refined = map(places.__getitem__, sorted(fine))
        return _regrown(replace(leaves, codes=codes, refined=tuple(refined)), segment, schema)

    if moves or origins != list(range(len(old_columns))):
        return _changed(manifest, schema, change, folder)
    return replace(manifest, forest=replace(manifest.forest, schema=schema))


def _moves(old: Column, new: Column) -> np.ndarray | None:
    """For each old fine code, the new code and fine bits. None if no row's change."""
    is_alike = (old.cuts, old.all_cuts, old.first_bin) == (new.cuts, new.all_cuts, new.first_bin)
    if old.span is None or is_alike:
        return None
    bins = fine_bins_after(old, new)
    fine_codes = old.fine_edges[: len(bins)]
    after = np.divmod(np.array(new.fine_edges)[bins], 1 << new.fine_bits)
    moves = np.zeros((2, old.fine_edges[-1]), np.uint16)
    moves[0, old.finest_edges[: old.first_bin]] = range(old.first_bin)
    moves[:, fine_codes] = after
    return None if np.array_equal(after, np.divmod(fine_codes, 1 << old.fine_bits)) else moves


def _regrown(leaves: Leaves, segment: Segment, schema: Schema) -> Segment:
    grower = Grower(schema, segment.sources[0], keeps_samples="sample" in segment.blocks)
    return grower.segment_of(grower.in_order(replace(leaves, trailing=schema.trailing)))


def _changed(manifest: Manifest, schema: Schema, change: Change, folder: Path) -> Manifest:
    """A shard that has lost a block is given up whole, so that no trace of it stays."""
    keeper, old = SegmentKeeper(folder.absolute(), durable=True), manifest.forest.segments
    segments: list[Segment | None] = []
    with progress("Rewriting trees", len(old)) as advance:
        for segment in old:
            changed = change(segment)
            segments.append(changed if changed is segment or changed is None else keeper.keep(changed))
            advance(1)
    spoiled = _shards_of(one for one, changed in zip(old, segments) if changed is not one)

    def moved(segment: Segment) -> Segment:
        blocks = cast(dict[str, ShardBlock], segment.blocks)
        copies = {
            name: keeper.writer.add(bytes(one.read()))
            for name, one in blocks.items()
            if one.path.name in spoiled
        }
        return replace(segment, blocks=segment.blocks | copies)

    kept = tuple(moved(one) for one in segments if one is not None)
    keeper.writer.flush()
    shards = (*(shard for shard in manifest.shards if shard.name not in spoiled), *keeper.writer.shards)
    return replace(manifest, forest=replace(manifest.forest, schema=schema, segments=kept), shards=shards)


def _shards_of(segments: Iterable[Segment]) -> set[str]:
    return {cast(ShardBlock, block).path.name for segment in segments for block in segment.blocks.values()}
