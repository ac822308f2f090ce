"""A tree's leaves: rows of codes, sorted, with equal rows merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

_DIGIT_BITS = 16  # the widest code


@dataclass(frozen=True)
class Leaves:
    """Rows, or the leaves that they were merged into.

    `codes[0]` is the class, so each class has its own subtree. `codes[1 + c]` is column c. After the columns
    come the fine bits of those that are `refined`, in order. The place after the last column stands for a leaf's
    origin, which is its file among those of the segment.

    `stats[0]` counts the rows in each leaf; the target may add further statistics.
    """

    codes: np.ndarray
    stats: np.ndarray
    refined: tuple[int, ...] = ()
    values: np.ndarray | None = None  # `[measure, leaf]`, in a store that keeps numbers exactly
    trailing: tuple[int, ...] = ()  # columns to sort by last, as the usual question has no use for them

    def __len__(self) -> int:
        return self.codes.shape[1]

    @property
    def levels(self) -> int:
        """Of the tree: the class and the columns."""
        return len(self.codes) - len(self.refined)

    @cached_property
    def widths(self) -> np.ndarray:
        """Bits needed by each row of `codes`."""
        return np.array([top.bit_length() for top in self.codes.max(axis=1, initial=0).tolist()], np.int64)

    @property
    def level_order(self) -> np.ndarray:
        """The class first, then the columns with fewest values, whose prefixes are shared most, then fine bits."""
        owners = np.array([-1, *range(self.levels - 1), *self.refined])
        is_fine = np.arange(len(owners)) >= self.levels
        return np.lexsort((self.widths * ~is_fine, is_fine, np.isin(owners, self.trailing), owners >= 0))

    def fine_codes(self, column: int, fine_bits: int) -> np.ndarray:
        codes = self.codes[1 + column].astype(np.uint32) << fine_bits
        return (
            codes | self.codes[self.levels + self.refined.index(column)] if column in self.refined else codes
        )

    def take(self, index: np.ndarray) -> "Leaves":
        values = None if self.values is None else _taken(self.values, index)
        return replace(self, codes=_taken(self.codes, index), stats=_taken(self.stats, index), values=values)

    def part(self, start: int, end: int) -> "Leaves":
        values = None if self.values is None else self.values[:, start:end]
        return replace(self, codes=self.codes[:, start:end], stats=self.stats[:, start:end], values=values)


def _taken(rows: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Row by row, numpy is up to three times as fast as along an axis."""
    out = np.empty((len(rows), len(index)), rows.dtype)
    for row, own in zip(rows, out):
        row.take(index, out=own, mode="wrap")
    return out


def concatenate(parts: Sequence[Leaves]) -> Leaves:
    if len(parts) == 1:
        return parts[0]
    codes, stats = np.hstack([part.codes for part in parts]), np.hstack([part.stats for part in parts])
    values = [part.values for part in parts if part.values is not None]
    return replace(parts[0], codes=codes, stats=stats, values=np.hstack(values) if values else None)


def in_tree_order(rows: Leaves, merge_under: float = 1.0) -> Leaves:
    """Equal rows are merged if that leaves under this share of them.

    Columns are packed into 16-bit digits first, so that there are fewer arrays to sort by and to permute.
    """
    groups = _digit_groups(rows)
    digits = [_pack(rows, levels) for levels in groups]
    order, is_new = _sort(digits, [int(rows.widths[levels].sum()) for levels in groups], len(rows))
    stats = rows.stats.take(order, axis=1)
    if rows.values is None and np.count_nonzero(is_new) < merge_under * len(rows):
        starts = np.flatnonzero(is_new)
        order, stats = order[starts], np.add.reduceat(stats, starts, axis=1)
    codes = np.zeros((len(rows.codes), len(order)), rows.codes.dtype)
    for levels, unsorted in zip(groups, digits):
        digit = unsorted.take(order)
        for level in reversed(levels):
            width = int(rows.widths[level])
            np.bitwise_and(digit, np.uint16((1 << width) - 1), out=codes[level], casting="unsafe")
            digit >>= np.uint16(width)
    return replace(
        rows,
        codes=codes,
        stats=stats,
        values=None if rows.values is None else rows.values.take(order, axis=1),
    )


def _digit_groups(rows: Leaves) -> list[list[int]]:
    groups: list[list[int]] = []
    room, widths = 0, rows.widths.tolist()
    for level in filter(widths.__getitem__, rows.level_order.tolist()):
        if widths[level] > room:
            groups.append([])
            room = _DIGIT_BITS
        groups[-1].append(level)
        room -= widths[level]
    return groups


def _pack(rows: Leaves, levels: list[int]) -> np.ndarray:
    digit = rows.codes[levels[0]].astype(np.uint16)
    for level in levels[1:]:
        digit <<= np.uint16(rows.widths[level])
        digit |= rows.codes[level]
    return digit


def _sort(digits: list[np.ndarray], widths: list[int], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows' lexicographic order, and for each place in it whether its row differs from the one before.

    Each round packs (group so far, some more digits, position) into 64 bits and sorts those, which numpy
    vectorises. Only rows that are still tied enter the next round, so wide tables need one or two.
    """
    order, is_new = np.arange(rows), np.zeros(rows, bool)
    is_new[0] = True
    tied: slice | np.ndarray = slice(None)
    keys, used = np.zeros(rows, np.int64), 0
    while used < len(digits) and len(keys):
        position_bits, members = (len(keys) - 1).bit_length(), order[tied]
        room = 64 - position_bits - int(keys[-1]).bit_length()
        while used < len(digits) and widths[used] <= room:
            keys <<= widths[used]
            keys |= digits[used] if isinstance(tied, slice) else digits[used].take(members)
            room, used = room - widths[used], used + 1
        keys <<= position_bits
        keys |= np.arange(len(keys))
        keys.view(np.uint64).sort()
        positions = keys & ((1 << position_bits) - 1)
        order[tied] = positions if isinstance(tied, slice) else members.take(positions)
        keys >>= position_bits
        is_new[tied] = np.append(True, keys[1:] != keys[:-1])
        tied = np.flatnonzero(~(is_new & np.append(is_new[1:], True)))
        keys = np.cumsum(is_new[tied]) - 1
    return order, is_new
