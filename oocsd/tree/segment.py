"""One FP-tree as blocks, and the arrays that each kind of reader makes of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from oocsd.tree.header import decode_planes, encode_header, slots_of_leaves, with_fine_codes
from oocsd.tree.leaves import Leaves
from oocsd.tree.levels import decode_levels, encode_levels
from oocsd.tree.selection import All, Selection, as_booleans, items_in, mask_of, packed
from oocsd_storage import Arrays, Block, MemoryBlock, pack

Read = Callable[[Block], Arrays]


@dataclass(frozen=True)
class Segment:
    """Its parts are separate blocks, so that a counter reads only what it needs."""

    leaves: int
    nodes: int
    blocks: dict[str, Block]
    selection: Selection | None = None  # the leaves that it gives, if not all
    held: Arrays | None = field(default=None, repr=False)  # their header, fine planes and statistics

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks.values())

    def only(self, selection: Selection) -> "Segment":
        both = selection if self.selection is None else All((self.selection, selection))
        return replace(self, selection=both, held=None)

    def load(self, names: set[str], read: Read = Block.load) -> Arrays:
        """The header, with those of the named blocks that exist, for the selected leaves."""
        if self.held is not None and "rows" not in names & self.blocks.keys():
            return self.held
        arrays = self._read({"header", *names}, read)
        if self.selection is None:
            return arrays
        mask = self._mask(arrays, read)
        arrays = packed(arrays, mask)
        if len(arrays.get("stats", ())) > 1:  # with classes, the runs have all that counting needs
            is_kept = as_booleans(mask)[: arrays["stats"].shape[1]]
            arrays["stats"] = arrays["stats"].take(np.flatnonzero(is_kept), axis=1)
            if "row_stats" in arrays:
                rows = np.flatnonzero(is_kept.repeat(arrays.pop("row_counts")))
                arrays["row_stats"] = arrays["row_stats"].take(rows, axis=1)
        return arrays

    def load_header(self, with_stats: bool, fine_bits: np.ndarray, read: Read) -> Arrays:
        names = {"stats"} if with_stats else set()
        if not fine_bits.any():
            return self.load(names, read)
        return with_fine_codes(self.load({"fine", *names}, read), fine_bits)

    def load_stats(self) -> np.ndarray:
        """Of leaves that have sums, with the rows apart that were folded into one."""
        arrays = self.load({"stats", "rows"}) if self.selection else self._read({"stats", "rows"}, Block.load)
        return arrays.get("row_stats", arrays["stats"]).astype(np.int64)

    def load_leaves(self, with_fine_bits: bool = False, read: Read = Block.load) -> Leaves:
        """In tree order."""
        leaves, is_kept = self._all_leaves(with_fine_bits, read)
        return leaves if is_kept is None else leaves.take(np.flatnonzero(is_kept))

    def load_rows(self) -> Leaves:
        """Leaves with all that is stored of them, and with the rows apart that were folded into one."""
        leaves, is_kept = self._all_leaves(True, Block.load)
        if rows := self._read({"rows"}, Block.load):
            counts = rows["row_counts"]
            leaves = Leaves(
                leaves.codes.repeat(counts, axis=1), rows["row_stats"].astype(np.int64), leaves.refined
            )
            is_kept = None if is_kept is None else is_kept.repeat(counts)
        return leaves if is_kept is None else leaves.take(np.flatnonzero(is_kept))

    def _all_leaves(self, with_fine_bits: bool, read: Read) -> tuple[Leaves, np.ndarray | None]:
        """With which of them are selected, if not all."""
        tree = self._read({"tree", "stats"}, read)
        leaves = Leaves(decode_levels(tree), tree["stats"].astype(np.int64))
        fine = self._read({"fine"}, read) if with_fine_bits else {}
        if not fine and self.selection is None:
            return leaves, None
        slots = slots_of_leaves(leaves.codes[0], leaves.stats)
        if fine:
            columns = np.split(fine["fine_planes"], fine["first_fine_plane"][1:-1])
            refined = {
                place: decode_planes(planes)[slots] for place, planes in enumerate(columns) if len(planes)
            }
            codes = np.vstack([leaves.codes, *refined.values()], dtype=leaves.codes.dtype, casting="unsafe")
            leaves = Leaves(codes, leaves.stats, tuple(refined))
        if self.selection is None:
            return leaves, None
        return leaves, as_booleans(self._mask(self._read({"header"}, read) | fine, read))[slots]

    def _mask(self, header: Arrays, read: Read) -> np.ndarray:
        assert self.selection is not None
        if "fine_planes" not in header and any(item.fine_bits for item in items_in(self.selection)):
            header = header | self._read({"fine"}, read)
        return mask_of(self.selection, header)

    def _read(self, names: set[str], read: Read) -> Arrays:
        return {
            key: array
            for name in names & self.blocks.keys()
            for key, array in read(self.blocks[name]).items()
        }


def make_segment(leaves: Leaves, may_fold: bool = False) -> Segment:
    """A segment in RAM, from leaves in tree order.

    If it `may_fold` and most leaves repeat their neighbour's codes, those are summed into one, which is all that
    a search needs. Each one's own statistics are then kept beside the tree.
    """
    parts: dict[str, Arrays] = {}
    if may_fold:
        starts = np.flatnonzero(np.append(True, (leaves.codes[:, 1:] != leaves.codes[:, :-1]).any(axis=0)))
        if 2 * len(starts) <= len(leaves):
            parts["rows"] = {
                "row_counts": np.diff(starts, append=len(leaves)),
                "row_stats": _narrowed(leaves.stats),
            }
            leaves = replace(leaves.take(starts), stats=np.add.reduceat(leaves.stats, starts, axis=1))
    tree, (header, fine) = encode_levels(leaves), encode_header(leaves)
    parts = {"tree": tree, "header": header, "stats": {"stats": _narrowed(leaves.stats)}} | parts
    if len(fine["fine_planes"]):
        parts["fine"] = fine
    return Segment(
        len(leaves), len(tree["codes"]), {name: MemoryBlock.of(pack(part)) for name, part in parts.items()}
    )


def _narrowed(stats: np.ndarray) -> np.ndarray:
    largest = max(int(stats.max()), -int(stats.min()))
    return stats.astype(
        next(dtype for dtype in ("<i1", "<i2", "<i4", "<i8") if largest <= np.iinfo(dtype).max)
    )
