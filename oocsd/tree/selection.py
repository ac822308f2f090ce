"""Some of a segment's leaves, chosen by their codes. They are packed together, so counters see no others."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oocsd.schema import Item
from oocsd.tree.header import planes_of, read_only
from oocsd_storage import Arrays


@dataclass(frozen=True)
class All:
    parts: tuple["Selection", ...]


@dataclass(frozen=True)
class Not:
    """The other leaves. Unlike SQL's NOT, it takes those with missing cells too."""

    part: "Selection"


Selection = Item | All | Not


def items_in(selection: Selection) -> Iterator[Item]:
    if isinstance(selection, Item):
        yield selection
    else:
        for part in selection.parts if isinstance(selection, All) else (selection.part,):
            yield from items_in(part)


def mask_of(selection: Selection, header: Arrays) -> np.ndarray:
    """A bit for each slot of the planes."""
    mask = _meeting(selection, header)
    _, _, first_words, lengths = header["runs"].T
    mask[first_words + (lengths - 1) // 64] &= ~np.uint64(0) >> (-lengths % 64).astype(np.uint64)
    return mask


def as_booleans(mask: np.ndarray) -> np.ndarray:
    return np.unpackbits(mask.view(np.uint8), bitorder="little").view(bool)


def packed(header: Arrays, mask: np.ndarray) -> Arrays:
    """The runs and planes of the slots in `mask` alone."""
    from oocsd.tree.selection_kernel import pack_planes

    runs, counts = header["runs"].copy(), np.bitwise_count(mask).astype(np.int64)
    before = np.cumsum(counts) - counts
    sizes, words_before = np.add.reduceat(counts, runs[:, 2]), np.diff(runs[:, 2], append=len(mask))
    words = -(-sizes // 64)
    first_words = np.cumsum(words) - words
    slots = before + (64 * first_words - before[runs[:, 2]]).repeat(words_before)
    runs[:, 2], runs[:, 3] = first_words, sizes
    arrays = header | {"runs": runs[sizes > 0]}
    for name in {"planes", "fine_planes"} & header.keys():
        planes = np.zeros((len(header[name]), words.sum()), "<u8")
        pack_planes(header[name], mask, slots, np.empty((7, 64), np.uint64), planes)
        arrays[name] = read_only(planes)
    return arrays


def _meeting(selection: Selection, header: Arrays) -> np.ndarray:
    if isinstance(selection, Not):
        return ~_meeting(selection.part, header)
    mask = np.zeros(header["planes"].shape[1], "<u8")
    if isinstance(selection, All):
        for part in selection.parts:
            mask |= ~_meeting(part, header)
        return ~mask
    planes = planes_of(header, selection.column, selection.fine_bits)
    for end in (end for span in selection.ranges for end in span if not end >> len(planes)):
        at_least = ~np.zeros_like(mask)
        for bit, plane in enumerate(planes):
            (np.bitwise_and if end >> bit & 1 else np.bitwise_or)(at_least, plane, out=at_least)
        mask ^= at_least
    return mask
