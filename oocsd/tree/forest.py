"""The forest that segments form, and where their blocks are kept."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from oocsd.errors import UsageError
from oocsd.options.query import Query
from oocsd.targets.target import Objective, StatsTest
from oocsd.targets.totals import Totals
from oocsd.tree.lens import Lens
from oocsd.tree.measure_tests import MeasureTest
from oocsd.tree.schema import Column, Schema
from oocsd.tree.segment import Segment
from oocsd.tree.selection import Selection, verdict
from oocsd_storage import DataBlock, MemoryBlock, ShardWriter


@dataclass(frozen=True)
class Forest:
    schema: Schema
    totals: Totals
    segments: tuple[Segment, ...]
    packed: tuple[Segment, ...] | None = (
        None  # the same leaves, with their headers ready in RAM as far as there is room
    )
    is_folded: bool = False  # some of those have summed leaves that differ in their targets
    is_grouped: bool = False  # as `Lens.groups` describes

    @property
    def leaves(self) -> int:
        return sum(segment.leaves for segment in self.segments)

    @property
    def most_leaves(self) -> int:
        """That can hold its rows. A part of a forest may still have the whole's number of `leaves`."""
        return min(self.leaves, self.totals.rows)

    @property
    def stored_rows(self) -> int:
        """With the target or without."""
        return (
            sum(segment.rows or 0 for segment in self.segments) if self.schema.is_open else self.totals.rows
        )

    @property
    def for_counting(self) -> tuple[Segment, ...]:
        return self.segments if self.packed is None else self.packed

    @property
    def for_scanning(self) -> tuple[Segment, ...]:
        """The quickest that still show each row's target."""
        return self.segments if self.is_folded else self.for_counting

    @cached_property
    def resident_bytes(self) -> int:
        return sum(self._resident.values())

    def bytes_beyond(self, whole: "Forest") -> int:
        """In RAM, that it does not share with that."""
        return sum(size for block, size in self._resident.items() if block not in whole._resident)

    @cached_property
    def _resident(self) -> dict[int, int]:
        blocks = (block for one in (*self.segments, *self.for_counting) for block in one.blocks.values())
        return {id(block): block.size for block in blocks if block.is_in_memory}

    @property
    def has_mixed_leaves(self) -> bool:
        """Whether rows with different targets may share a leaf, which then has only their sums."""
        return self.schema.target.has_sums and self.schema.target.is_merged and self.leaves < self.totals.rows

    def require_separate_rows(self, purpose: str) -> None:
        if self.has_mixed_leaves:
            raise UsageError(
                f"{purpose} cannot use this store, which has merged rows with different targets; rebuild it"
            )

    def as_part_of(self, whole: "Forest") -> "Forest":
        """A part may lie far from the centre, where buckets are wide. Its objective then makes its own.

        Mixed leaves no longer show their values. The shape of the whole then has to stand for the part's.
        """
        buckets = self.totals.buckets if self.schema.target.is_centred(self.totals) else {}
        buckets = whole.totals.buckets if whole.has_mixed_leaves else buckets
        return replace(self, totals=replace(self.totals, buckets=buckets))

    def only(self, selection: Selection | None, tests: tuple[StatsTest, ...] = ()) -> "Forest":
        """Without the segments that their zones rule out. Its totals are still to be found."""

        def narrowed(segments: tuple[Segment, ...]) -> tuple[Segment, ...]:
            verdicts = ((one, verdict(selection, one.zones) if selection else True) for one in segments)
            return tuple(
                one.through(one.lens.only(None if found else selection, tests))
                for one, found in verdicts
                if found is not False
            )

        return replace(
            self,
            totals=Totals(),
            segments=narrowed(self.segments),
            packed=self.packed and narrowed(self.packed),
        )

    def grouped(self, groups: tuple[Selection, ...]) -> "Forest":
        """With its leaves told apart by these, which hold each once. Its totals are still to be found."""
        segments = tuple(one.through(replace(one.lens, groups=groups)) for one in self.for_scanning)
        return Forest(self.schema, Totals(), segments, is_grouped=True)

    def with_test(self, name: str, test: MeasureTest) -> "Forest":
        """A store's forest with a helper column for that. Any `packed` segments must have kept their measures."""

        def tested(segments: tuple[Segment, ...]) -> tuple[Segment, ...]:
            return tuple(
                one.through(replace(one.lens, measure_tests=(*one.lens.measure_tests, test)))
                for one in segments
            )

        helper = Column(name, "boolean", labels=("false", "true"), is_helper=True)
        schema = replace(self.schema, columns=(*self.schema.columns, helper))
        return replace(
            self, schema=schema, segments=tested(self.segments), packed=self.packed and tested(self.packed)
        )

    def by(self, lens: Lens) -> "Forest":
        """A store's forest for the target of that lens. Its totals are still to be found."""
        assert lens.target
        segments = tuple(
            one.through(replace(lens, measure_tests=one.lens.measure_tests).only(one.lens.selection))
            for one in self.segments
        )
        return Forest(replace(self.schema, target=lens.target), Totals(), segments)

    @property
    def population(self) -> dict[str, Any]:
        """The fields of `Population` that a forest knows."""
        target, groupings = self.schema.target, self.schema.groupings
        stated = {"target": target.name, "target_options": target.stated or None, "where": self.schema.where}
        return {
            "rows": self.totals.rows,
            "unit_column": next((one.key for one in groupings if one.key and not one.is_time), None),
            "time_column": next((one.key for one in groupings if one.is_time), None),
            "dispersion": next((one.dispersion for one in groupings if one.dispersion), None),
            **stated,
            **target.summary(self.totals),
        }

    def scan(self) -> Iterator[np.ndarray]:
        """The `stats` of all its leaves, a segment at a time."""
        for loaded in (segment.load() for segment in self.for_scanning):
            parts = loaded.entries() if self.schema.target.is_by_class else [loaded.summed_entries()]
            yield from (one.stats for one in parts if len(one.slots))

    def settle(self, query: Query) -> tuple[Query, list[str]]:
        return self.schema.target.settle(query, self.totals)

    def objective(self, query: Query) -> Objective:
        return self.schema.target.objective(query, self.totals, self.scan)

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)


class SegmentKeeper:
    """Keeps segments in RAM while `room` lasts, and in shards after that."""

    def __init__(self, folder: Path, room: int = 0, durable: bool = False) -> None:
        self.writer = ShardWriter(folder, durable)
        self.room = room

    def keep(self, segment: Segment) -> Segment:
        blocks: dict[str, DataBlock]
        if segment.size <= self.room:
            self.room -= segment.size
            blocks = {name: MemoryBlock.of(bytes(block.read())) for name, block in segment.blocks.items()}
        else:
            blocks = {name: self.writer.add(bytes(block.read())) for name, block in segment.blocks.items()}
        return replace(segment, blocks=blocks)
