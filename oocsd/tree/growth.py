"""Growing segments from a stream of rows."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from oocsd.targets.target import Target
from oocsd.targets.totals import Totals
from oocsd.tree.forest import SegmentKeeper
from oocsd.tree.leaves import Leaves, concatenate, in_tree_order
from oocsd.tree.segment import Segment, make_segment

SEGMENT_LEAVES = 1 << 18
SEGMENT_CELLS = 6 << 20


def segment_capacity(columns: int) -> int:
    """Leaves in a full segment. It ignores memory and threads, so that seeded splits do too."""
    return min(SEGMENT_LEAVES, SEGMENT_CELLS // (columns + 1))


def grow(
    chunks: Iterable[Leaves], capacity: int, keeper: SegmentKeeper, threads: int, target: Target
) -> tuple[list[Segment], Totals]:
    """Turn chunks of at most `capacity` rows into segments.

    A chunk that stays more than half full is a segment at once. One that collapses is absorbed into an
    open tree, so a table of few distinct rows makes few segments however long it is.
    """

    merge = target.is_merged
    to_segment = partial(make_segment, may_fold=target.has_sums and not merge)

    def sort(rows: Leaves) -> tuple[Segment | Leaves, Totals]:
        leaves = in_tree_order(rows, merge)
        totals = target.totals(rows.codes[0], rows.stats)
        return to_segment(leaves) if 2 * len(leaves) > capacity else leaves, totals

    def sorted_chunks() -> Iterator[tuple[Segment | Leaves, Totals]]:
        with ThreadPoolExecutor(threads) as pool:
            running: deque[Future] = deque()
            for rows in chunks:
                running.append(pool.submit(sort, rows))
                if len(running) > threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()

    segments, totals = [], Totals()
    open_tree: list[Leaves] = []
    for grown, chunk_totals in sorted_chunks():
        totals += chunk_totals
        if isinstance(grown, Segment):
            segments.append(keeper.keep(grown))
            continue
        if sum(map(len, open_tree)) + len(grown) > capacity:
            open_tree = [_merged(open_tree, merge)]
            if len(open_tree[0]) + len(grown) > capacity:
                segments.append(keeper.keep(to_segment(open_tree.pop())))
        open_tree.append(grown)
    if open_tree:
        segments.append(keeper.keep(to_segment(_merged(open_tree, merge))))
    keeper.writer.flush()
    return segments, totals


def _merged(parts: list[Leaves], merge: bool) -> Leaves:
    return parts[0] if len(parts) == 1 else in_tree_order(concatenate(parts), merge)
