"""The forest that segments form, and where their blocks are kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oocsd.schema import Schema
from oocsd.targets.target import Goal, Objective
from oocsd.targets.totals import Totals
from oocsd.tree.segment import Segment
from oocsd_storage import Block, MemoryBlock, ShardWriter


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
        return sum(segment.size for segment in self.segments)


class SegmentKeeper:
    """Keeps segments in RAM while `room` lasts, and in shards after that."""

    def __init__(self, folder: Path, room: int = 0, durable: bool = False) -> None:
        self.writer = ShardWriter(folder, durable)
        self.room = room

    def keep(self, segment: Segment) -> Segment:
        blocks: dict[str, Block]
        if segment.size <= self.room:
            self.room -= segment.size
            blocks = {name: MemoryBlock.of(bytes(block.read())) for name, block in segment.blocks.items()}
        else:
            blocks = {name: self.writer.add(bytes(block.read())) for name, block in segment.blocks.items()}
        return Segment(segment.leaves, segment.nodes, blocks)
