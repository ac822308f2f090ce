"""Growing segments from a stream of rows."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from oocsd.columns.types import DATE_KINDS
from oocsd.targets.totals import Totals
from oocsd.tree.forest import SegmentKeeper
from oocsd.tree.leaves import Leaves, concatenate, in_tree_order
from oocsd.tree.sampling import with_sample
from oocsd.tree.schema import Schema
from oocsd.tree.segment import Segment
from oocsd.tree.selection import ZONE_BITS

SEGMENT_LEAVES = 1 << 18  # enough to repay a pass's overhead, and few enough for any budget
SEGMENT_CELLS = 6 << 20  # the same bound on its memory, for a wide table
LEAST_PIECE = 256  # leaves; a smaller segment is mostly overhead

_MERGE_UNDER = (
    0.8  # merged leaves must be regrouped by their counts for each reading, so a few are not worth it
)
_MANY_ORIGINS = 8  # with so many files in a chunk, their order parts it well enough
_STATISTICS = 6  # the most that a target has
_CELLS_PER_NUMBER = 4  # a code takes up to 2 bytes, and a number 8


def segment_capacity(schema: Schema) -> int:
    """Leaves in a full segment. It ignores memory and threads, so that seeded splits do too."""
    numbers = len(schema.measures) + (0 if schema.is_open or schema.target.is_by_class else _STATISTICS)
    numbers += max(0, len(schema.target.predicted_labels) - 2)  # the scores of many classes
    cells = 1 + sum(1 + bool(column.fine_bits) for column in schema.columns) + _CELLS_PER_NUMBER * numbers
    return min(SEGMENT_LEAVES, SEGMENT_CELLS // cells)


@dataclass(frozen=True)
class Grower:
    schema: Schema
    first_source: int | None = None  # the number of the source whose rows have the origin 0, in a store
    piece_rows: float = (
        math.inf
    )  # in a store that filters should skip through: about the most rows in a segment
    keeps_samples: bool = False  # in a long store

    def grow(
        self, chunks: Iterable[tuple[Leaves, Callable[[], Totals]]], keeper: SegmentKeeper, threads: int
    ) -> tuple[list[Segment], Totals]:
        """Turn chunks of rows, each at most a segment's capacity, into segments.

        A chunk that stays more than half full is a segment at once. One that collapses is absorbed into an
        open tree, so a table of few distinct rows makes few segments however long it is.
        """
        capacity, segments, totals = segment_capacity(self.schema), [], Totals()
        open_tree: list[Leaves] = []
        for grown, chunk_totals in self._sorted(chunks, threads):
            totals += chunk_totals
            for piece in grown:
                if isinstance(piece, Segment):
                    segments.append(keeper.keep(piece))
                    continue
                if sum(map(len, open_tree)) + len(piece) > capacity or self._has_enough(open_tree):
                    open_tree = [self._merged(open_tree)]
                    if len(open_tree[0]) + len(piece) > capacity or self._has_enough(open_tree):
                        segments.append(keeper.keep(self.segment_of(open_tree.pop())))
                open_tree.append(piece)
        if open_tree:
            segments.append(keeper.keep(self.segment_of(self._merged(open_tree))))
        keeper.writer.flush()
        return segments, totals

    def in_order(self, rows: Leaves) -> Leaves:
        return in_tree_order(rows, _MERGE_UNDER if self.schema.is_open or self.schema.target.is_merged else 0)

    def segment_of(self, leaves: Leaves) -> Segment:
        """From leaves in tree order. In a store, it also says where they are from and what codes they span."""
        if self.first_source is None:
            return Segment.of(leaves)
        first, last, origin = 0, 0, leaves.levels - 1
        if origin in leaves.refined:
            origins = leaves.codes[leaves.levels + leaves.refined.index(origin)]
            first, last = int(origins.min()), int(origins.max())
            origins -= origins.dtype.type(first)
        sources = tuple(range(self.first_source + first, self.first_source + last + 1))
        segment = replace(Segment.of(leaves), sources=sources, zones=self._zones(leaves))
        return with_sample(segment, self.schema) if self.keeps_samples else segment

    def _sorted(
        self, chunks: Iterable[tuple[Leaves, Callable[[], Totals]]], threads: int
    ) -> Iterator[tuple[list[Segment | Leaves], Totals]]:
        capacity = segment_capacity(self.schema)

        def sort(rows: Leaves, totals: Callable[[], Totals]) -> tuple[list[Segment | Leaves], Totals]:
            pieces = map(self.in_order, self._pieces(rows))
            return [self.segment_of(one) if 2 * len(one) > capacity else one for one in pieces], totals()

        with ThreadPoolExecutor(threads) as pool:
            running: deque[Future] = deque()
            for chunk in chunks:
                running.append(pool.submit(sort, *chunk))
                if len(running) > threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()

    def _pieces(self, rows: Leaves) -> list[Leaves]:
        """Rows of many files stay in their order. Others go by the date that they are nearest to being sorted by."""
        if len(rows) <= self.piece_rows:
            return [rows]
        origin = rows.levels - 1
        has_many_files = (
            origin in rows.refined
            and np.ptp(rows.codes[rows.levels + rows.refined.index(origin)]) >= _MANY_ORIGINS
        )
        dates = [rows.fine_codes(place, self.schema.columns[place].fine_bits) for place in self._dates]
        if dates and not has_many_files:
            date = min(dates, key=lambda date: np.count_nonzero(date[1:] < date[:-1]))
            narrow = date.astype(np.min_scalar_type(date.max()))  # then it is sorted by radix
            rows = rows.take(np.argsort(narrow, kind="stable"))
        sizes = [len(one) for one in np.array_split(rows.codes[0], len(rows) // int(self.piece_rows))]
        return [rows.part(*span) for span in pairwise(accumulate(sizes, initial=0))]

    def _has_enough(self, open_tree: list[Leaves]) -> bool:
        return (
            sum(map(len, open_tree)) >= LEAST_PIECE
            and self.piece_rows < math.inf
            and sum(one.stats[0].sum() for one in open_tree) >= self.piece_rows
        )

    def _merged(self, parts: list[Leaves]) -> Leaves:
        return parts[0] if len(parts) == 1 else self.in_order(concatenate(parts))

    def _zones(self, leaves: Leaves) -> dict[int, tuple[int, int]]:
        """For dates and partitions, and for any other column that has one code here."""
        codes, partitions = leaves.codes[1 : leaves.levels], set(self.schema.partitions)
        places = {*self._dates, *np.flatnonzero(codes.min(axis=1) == codes.max(axis=1)).tolist()}
        places |= {place for place, column in enumerate(self.schema.columns) if column.name in partitions}
        fine_codes = ((place, leaves.fine_codes(place, ZONE_BITS)) for place in sorted(places))
        return {place: (int(own.min()), int(own.max())) for place, own in fine_codes}

    @property
    def _dates(self) -> list[int]:
        return [
            place
            for place, one in enumerate(self.schema.columns)
            if one.kind in DATE_KINDS and one.cuts is not None
        ]
