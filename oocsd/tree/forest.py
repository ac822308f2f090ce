"""Segments, the forest that they form, and where their blocks are kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oocsd.schema import Schema
from oocsd.targets.target import Goal, Objective
from oocsd.targets.totals import Totals
from oocsd.tree.header import encode_header
from oocsd.tree.leaves import Leaves
from oocsd.tree.levels import decode_levels, encode_levels
from oocsd_storage import Block, MemoryBlock, ShardWriter, pack

BLOCK_NAMES = ("tree", "header", "stats")


@dataclass(frozen=True)
class Segment:
    """One FP-tree. Its parts are separate blocks, so that a counter reads only what it needs."""

    leaves: int
    nodes: int
    blocks: dict[str, Block]

    def load_stats(self) -> np.ndarray:
        return self.blocks["stats"].load()["stats"].astype(np.int64)

    def load_leaves(self) -> Leaves:
        return Leaves(decode_levels(self.blocks["tree"].load()), self.load_stats())


@dataclass(frozen=True)
class Forest:
    schema: Schema
    totals: Totals
    segments: tuple[Segment, ...]

    @property
    def leaves(self) -> int:
        return sum(segment.leaves for segment in self.segments)

    @property
    def population(self) -> dict[str, Any]:
        """The fields of `Population` that a forest knows."""
        target = self.schema.target
        stated = {"target": target.name, "target_options": target.stated or None, "where": self.schema.where}
        return {"rows": self.totals.rows, **stated, **target.summary(self.totals)}

    def objective(self, goal: Goal) -> Objective:
        return self.schema.target.objective(goal, self.totals, lambda: map(Segment.load_stats, self.segments))

    @property
    def size(self) -> int:
        return sum(block.size for segment in self.segments for block in segment.blocks.values())


def make_segment(leaves: Leaves) -> Segment:
    """A segment in RAM, from leaves in tree order."""
    tree = encode_levels(leaves)
    largest = max(int(leaves.stats.max()), -int(leaves.stats.min()))
    narrowest = next(dtype for dtype in ("<i1", "<i2", "<i4", "<i8") if largest <= np.iinfo(dtype).max)
    parts = (tree, encode_header(leaves), {"stats": leaves.stats.astype(narrowest)})
    blocks: dict[str, Block] = {name: MemoryBlock.of(pack(part)) for name, part in zip(BLOCK_NAMES, parts)}
    return Segment(len(leaves), len(tree["codes"]), blocks)


class SegmentKeeper:
    """Keeps segments in RAM while `room` lasts, and in shards after that."""

    def __init__(self, folder: Path, room: int = 0, durable: bool = False) -> None:
        self.writer = ShardWriter(folder, durable)
        self.room = room

    def keep(self, segment: Segment) -> Segment:
        size = sum(block.size for block in segment.blocks.values())
        blocks: dict[str, Block]
        if size <= self.room:
            self.room -= size
            blocks = {name: MemoryBlock.of(bytes(block.read())) for name, block in segment.blocks.items()}
        else:
            blocks = {name: self.writer.add(bytes(block.read())) for name, block in segment.blocks.items()}
        return Segment(segment.leaves, segment.nodes, blocks)
