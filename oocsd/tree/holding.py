"""Segments in RAM with a part of their lens already applied, which saves every later pass that work.

They can still read the store's measures, so further tests and targets can be put to them.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from oocsd.tree.header import packed, slots_before
from oocsd.tree.levels import narrowest
from oocsd.tree.loading import Read
from oocsd.tree.segment import Segment
from oocsd_storage import Arrays, ArraysBlock, DataBlock, pack


@dataclass(frozen=True)
class _MovedValues(DataBlock):
    """A stored measure, for leaves that have moved to other slots."""

    is_in_memory: ClassVar[bool] = False

    stored: DataBlock
    slots: np.ndarray

    def read(self) -> bytes:
        return pack(self.load())

    def load(self) -> Arrays:
        return {"values": self.stored.load()["values"].take(self.slots, mode="clip")}


def filtered(segment: Segment, read: Read) -> Segment:
    """As it would be stored if it had just the selected leaves."""
    loaded = segment.load(read)
    groups, stats = loaded.by_stored_run()
    header = packed(loaded.planes | loaded.fine, groups) | stats
    blocks = (held := _with_measures(header, segment, slots_before(header, groups))).blocks
    if "rows" in loaded.levels:
        rows = packed({"planes": loaded.levels["rows"]}, groups)["planes"]
        blocks["levels"] = ArraysBlock.of(blocks["levels"].load() | {"rows": rows})
    lens = replace(segment.lens, selection=None, measure_tests=())
    return replace(
        segment, leaves=held.leaves, nodes=min(segment.nodes, held.leaves), blocks=blocks, lens=lens
    )


def resolved(segment: Segment, read: Read) -> Segment:
    """With all of its lens applied, the target too."""
    loaded = segment.load(read)
    if loaded.is_as_stored:
        return _with_measures(loaded.header(with_fine=True, with_stats=True), segment, None)
    groups, stats = loaded.by_target()
    header = packed(loaded.planes | loaded.fine, groups) | {
        name: narrowest(one) for name, one in stats.items()
    }
    return _with_measures(header, segment, slots_before(header, groups))


def _with_measures(header: Arrays, stored: Segment, slots: np.ndarray | None) -> Segment:
    held = Segment.of_header(header)
    for name, block in stored.blocks.items():
        if name.startswith("measure"):
            held.blocks[name] = block if slots is None else _MovedValues(block.size, block, slots)
    return held
