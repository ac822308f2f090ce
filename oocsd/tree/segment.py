"""One FP-tree, as blocks."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from oocsd.tree.leaves import Leaves
from oocsd.tree.lens import Lens
from oocsd.tree.levels import encode_levels
from oocsd.tree.loading import Loaded, Read
from oocsd.tree.selection import Zones
from oocsd_storage import Arrays, ArraysBlock, DataBlock, MemoryBlock, pack


@dataclass(frozen=True)
class Segment:
    """Its parts are separate blocks, so that a question reads only what it needs."""

    leaves: int
    nodes: int
    blocks: dict[str, DataBlock]
    rows: int | None = None  # of the source, in a store that is open to any target
    sources: tuple[int, ...] = ()  # the number of the source that each origin stands for
    zones: Zones = field(default_factory=dict)
    lens: Lens = field(default_factory=Lens)

    @classmethod
    def of(cls, leaves: Leaves) -> "Segment":
        """In RAM, from leaves in tree order."""
        parts, nodes = encode_levels(leaves)
        blocks: dict[str, DataBlock] = {name: MemoryBlock.of(pack(part)) for name, part in parts.items()}
        return cls(len(leaves), nodes, blocks, int(leaves.stats[0].sum()))

    @classmethod
    def of_header(cls, header: Arrays) -> "Segment":
        """One that gives this header again at no cost."""
        parts: dict[str, Arrays] = {
            "levels": {
                "runs": header["runs"],
                "widths": np.diff(header["first_plane"]),
                "planes": header["planes"],
            },
            "fine": {name: header[name] for name in ("first_fine_plane", "fine_planes") if name in header},
            "stats": {"stats": header["stats"]} if "stats" in header else {},
        }
        leaves = int(header["runs"][:, 3].sum())
        return cls(leaves, leaves, {name: ArraysBlock.of(part) for name, part in parts.items() if part})

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks.values())

    @property
    def kept_sample(self) -> DataBlock | None:
        """If it has one that stands for just the rows and the target of its lens."""
        lens = self.lens
        is_whole = not (lens.selection or lens.tests or lens.groups or "mask" in self.blocks)
        return self.blocks.get("sample") if lens.is_own and is_whole else None

    def load(self, read: Read = lambda block: block.load(), columns: Collection[int] | None = None) -> Loaded:
        return Loaded(self.blocks, self.lens, read, columns)

    def masked(self, mask: np.ndarray) -> "Segment":
        """With the slots that its lens selects, so that they need not be found again."""
        blocks = self.blocks | {"mask": ArraysBlock.of({"mask": mask})}
        return replace(self, blocks=blocks, lens=replace(self.lens, selection=None))

    def unshared(self) -> "Segment":
        """With planes for its upper levels too, and its blocks unpacked, so that no pass has to do that."""
        loaded = self.load()
        levels = {name: loaded.levels[name] for name in ("runs", "widths", "rows") if name in loaded.levels}
        blocks = {name: ArraysBlock.of(block.load()) for name, block in self.blocks.items()}
        return replace(
            self, blocks={**blocks, "levels": ArraysBlock.of(levels | {"planes": loaded.planes["planes"]})}
        )

    def through(self, lens: Lens) -> "Segment":
        return replace(self, lens=lens)
