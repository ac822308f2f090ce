"""One pass over a forest that a lens has changed, or for a sample. It finds the totals, and keeps headers in RAM."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oocsd.counting.meter import Reads
from oocsd.runtime.dask import Workers
from oocsd.targets.chances import Chances
from oocsd.targets.target import Target
from oocsd.targets.totals import Totals
from oocsd.tree import growth
from oocsd.tree.forest import Forest
from oocsd.tree.header import folded, groups_by_run, joined
from oocsd.tree.levels import narrowest
from oocsd.tree.loading import Read
from oocsd.tree.sampling import KEPT_SHARE, drawn
from oocsd.tree.schema import Schema
from oocsd.tree.segment import Segment
from oocsd_storage import Arrays

_SMALL_SEGMENT = 1 << 15  # leaves; under this, a pass spends more on a segment than on its leaves
_LEAST_MASKED = 1 << 13  # leaves; a smaller segment is packed, and joined to others
_SLOT_BYTES = 4  # for where a held leaf has its measures
_STATS_BYTES = 48  # of a leaf that has sums, at most


@dataclass(frozen=True)
class _Surveyed:
    segment: Segment
    totals: Totals
    reads: Reads
    header: Arrays | None = None
    is_folded: bool = False


def is_worth_holding(forest: Forest) -> bool:
    """Whether its headers cost more to make than to read."""
    segments, leaves = forest.segments, forest.leaves
    is_crumbled = len(segments) > 1 and leaves < _SMALL_SEGMENT * len(segments)
    could_fold = forest.schema.target.has_sums and sum(one.nodes for one in segments) < leaves
    is_merged = forest.totals.rows > leaves and not forest.schema.target.has_sums
    return (
        is_crumbled
        or could_fold
        or is_merged
        or any(one.lens.selection or one.lens.reweighs for one in segments)
    )


def survey(forest: Forest, room: int, threads: int, workers: Workers | None) -> tuple[Forest, Reads]:
    """Up to `room` bytes stay in RAM. Segments that turn out to have no rows for it are dropped."""
    schema, segments = forest.schema, forest.for_scanning
    is_foldable = schema.target.has_sums and not forest.is_grouped
    unused = set(schema.trailing) if is_foldable else None
    sizes = np.cumsum([one.leaves for one in segments]) * bytes_per_leaf(schema)
    tasks = [
        (one, schema.target, size <= room, unused, forest.leaves <= room)
        for one, size in zip(segments, sizes)
    ]
    found, packed, reads = _run(schema, _survey, tasks, threads, workers)
    own = tuple(one.segment for one in found) if segments is forest.segments else forest.segments
    totals = Totals.of([one.totals for one in found])
    return Forest(schema, totals, own, packed, any(one.is_folded for one in found), forest.is_grouped), reads


def unshared(forest: Forest, room: int, threads: int) -> Forest:
    """If it lies in RAM, and there is room for the planes of all its levels."""
    size = forest.leaves * sum(column.codes.bit_length() for column in forest.schema.columns) // 8
    if size > room or not all(one.blocks["levels"].is_in_memory for one in forest.segments):
        return forest
    with ThreadPoolExecutor(threads) as pool:
        return replace(forest, packed=tuple(pool.map(Segment.unshared, forest.segments)))


def held(
    segments: Sequence[Segment], hold: Callable[[Segment, Read], Segment], room: int, threads: int
) -> tuple[tuple[Segment, ...], Reads]:
    """The first are held so, as far as there is room. Those that turn out to be empty are dropped."""
    found, reads = list[Segment](), Reads()
    with ThreadPoolExecutor(threads) as pool:
        while room > 0 and (some := segments[len(found) :][:threads]):
            own_reads = [Reads() for _ in some]
            parts = list(pool.map(hold, some, [one.load for one in own_reads]))
            room -= sum(block.size for one in parts for block in one.blocks.values() if block.is_in_memory)
            room -= _SLOT_BYTES * sum(one.leaves for one in parts)
            found += parts if room >= 0 else ()
            for one in own_reads:
                reads.add(one)
    return tuple(one for one in (*found, *segments[len(found) :]) if one.leaves), reads


def sample(
    forest: Forest, share: float, chances: Chances, seed: list[int], threads: int, workers: Workers | None
) -> tuple[Forest, Reads]:
    """In RAM. What a seed draws depends on the stored segments, and not on memory or threads."""
    target = forest.schema.target
    tasks = [(one, target, share, chances, [*seed, place]) for place, one in enumerate(forest.segments)]
    found, packed, reads = _run(forest.schema, _draw, tasks, threads, workers)
    # Its leaves stand for many rows, but those are alike.
    schema = replace(forest.schema, target=replace(target, is_merged=False))
    return Forest(
        schema, Totals.of([one.totals for one in found]), packed, is_grouped=forest.is_grouped
    ), reads


def _run(
    schema: Schema, work: Callable[..., _Surveyed], tasks: list[Any], threads: int, workers: Workers | None
) -> tuple[list[_Surveyed], tuple[Segment, ...], Reads]:
    found, reads = list[_Surveyed](), Reads()

    def with_rows(surveys: Iterable[_Surveyed]) -> Iterator[Arrays | Segment]:
        for one in surveys:
            reads.add(one.reads)
            if one.totals.rows:
                found.append(replace(one, header=None))
                yield one.header or one.segment

    with ThreadPoolExecutor(threads) as pool:
        surveys = workers.map(work, tasks) if workers else pool.map(lambda task: work(*task), tasks)
        packed = tuple(gathered(with_rows(surveys), growth.segment_capacity(schema)))
    return found, packed, reads


def bytes_per_leaf(schema: Schema) -> float:
    bits = sum(column.codes.bit_length() + column.fine_bits for column in schema.columns)
    return bits / 8 + (0 if schema.target.is_by_class else _STATS_BYTES)


def _survey(
    segment: Segment, target: Target, holds: bool, unused: set[int] | None, holds_mask: bool
) -> _Surveyed:
    """Leaves that differ only in the `unused` columns may be folded together. None keeps all apart."""
    reads = Reads()
    loaded = segment.load(reads.load, None if holds else ())
    if segment.leaves < _LEAST_MASKED or (mask := loaded.dense_mask) is None:
        return _summed(segment, loaded.header(with_fine=holds, with_stats=True), target, reads, holds, unused)
    runs = loaded.class_runs.copy()
    runs[:, 3] = [np.bitwise_count(one.mask).sum() for one in groups_by_run(runs, mask)]
    stats = {} if target.is_by_class else {"stats": loaded.summed_entries().stats}
    segment = segment.masked(mask) if holds_mask else segment
    return _summed(segment, {"runs": runs[runs[:, 3] > 0]} | stats, target, reads, holds=False, unused=None)


def _draw(segment: Segment, target: Target, share: float, chances: Chances, seed: list[int]) -> _Surveyed:
    reads = Reads()
    if (kept := segment.kept_sample) and share <= KEPT_SHARE:
        header = reads.load(kept)
    else:
        header = segment.load(reads.load).header(with_fine=True, with_stats=True)
    header = drawn(header, target, chances, np.random.default_rng(seed))
    return _summed(segment, header, target, reads, holds=True, unused=None)


def _summed(
    segment: Segment, header: Arrays, target: Target, reads: Reads, holds: bool, unused: set[int] | None
) -> _Surveyed:
    classes, powers, _, lengths = header["runs"].T
    if not len(lengths):
        return _Surveyed(segment, Totals(), reads)
    if "stats" in header:
        totals = target.totals(np.zeros(header["stats"].shape[1], np.uint8), header["stats"])
    else:
        totals = target.totals(classes, (lengths << powers)[None])
    segment = replace(segment, leaves=int(lengths.sum()))
    if not holds:
        return _Surveyed(segment, totals, reads)
    fewer = None if unused is None else folded(header, unused)
    header = fewer or header
    header |= {"stats": narrowest(header["stats"])} if "stats" in header else {}
    return _Surveyed(segment, totals, reads, header, fewer is not None)


def gathered(parts: Iterable[Arrays | Segment], capacity: int) -> Iterator[Segment]:
    """Small headers are joined, since each pass pays for every segment."""
    waiting, leaves = list[Arrays](), 0
    for one in parts:
        if isinstance(one, Segment):
            yield one
        elif (size := int(one["runs"][:, 3].sum())) > capacity // 2:
            yield Segment.of_header(one)
        else:
            if leaves + size > capacity:
                yield Segment.of_header(joined(waiting))
                waiting, leaves = [], 0
            waiting.append(one)
            leaves += size
    if waiting:
        yield Segment.of_header(joined(waiting))
