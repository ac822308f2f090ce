"""A forest of some of another's rows. It shares the blocks, and chooses its leaves whenever they are read."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from oocsd.counting.meter import Reads
from oocsd.runtime.dask import Workers
from oocsd.targets.target import Target
from oocsd.targets.totals import Totals
from oocsd.tree.forest import Forest
from oocsd.tree.segment import Segment
from oocsd.tree.selection import Selection


def narrow(
    forest: Forest, selection: Selection, room: int, threads: int, workers: Workers | None
) -> tuple[Forest, Reads]:
    """One pass finds its totals, and the segments that it never needs. Up to `room` bytes stay in RAM, packed."""
    target, sizes = forest.schema.target, np.cumsum([segment.size for segment in forest.segments])
    tasks = [(one.only(selection), target, size <= room) for one, size in zip(forest.segments, sizes)]
    segments, totals, reads = [], Totals(), Reads()
    with ThreadPoolExecutor(threads) as pool:
        surveys = workers.map(_survey, tasks) if workers else pool.map(lambda task: _survey(*task), tasks)
        for segment, own_totals, own_reads in surveys:
            reads.add(own_reads)
            if own_totals.rows:
                segments.append(segment)
                totals += own_totals
    totals = target.totals_of_part(totals, forest.totals, forest.leaves)
    return Forest(forest.schema, totals, tuple(segments)), reads


def _survey(segment: Segment, target: Target, holds: bool) -> tuple[Segment, Totals, Reads]:
    reads = Reads()
    arrays = segment.load({"stats", "rows", "fine"} if holds else {"stats", "rows"}, reads.load)
    classes, powers, _, lengths = arrays["runs"].T
    stats = arrays.pop("row_stats", arrays["stats"]).astype(np.int64, copy=False)
    if not lengths.sum():
        return segment, Totals(), reads
    if len(stats) == 1:
        totals = target.totals(classes, (lengths << powers)[None])
    else:
        totals = target.totals(np.zeros(stats.shape[1], np.uint8), stats)
    return replace(segment, leaves=int(lengths.sum()), held=arrays if holds else None), totals, reads
