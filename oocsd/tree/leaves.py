"""A tree's leaves: rows of codes, sorted, with equal rows merged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_DIGIT_BITS = 16


@dataclass(frozen=True)
class Leaves:
    """Rows, or the leaves that they were merged into.

    `codes[0]` is the class, so each class has its own subtree. `codes[1 + c]` is column c.
    `stats[0]` counts the rows in each leaf; a numeric target adds the sums of `fixed_point`.
    """

    codes: np.ndarray
    stats: np.ndarray

    def __len__(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def widths(self) -> np.ndarray:
        """Bits needed by each row of `codes`."""
        return np.array([int(top).bit_length() for top in self.codes.max(axis=1, initial=0)], np.int64)

    @property
    def level_order(self) -> np.ndarray:
        """The class first, then the columns with fewest values, whose prefixes are shared most."""
        return np.concatenate([[0], 1 + np.argsort(self.widths[1:], kind="stable")])

    def take(self, index: np.ndarray) -> "Leaves":
        return Leaves(self.codes.take(index, axis=1), self.stats.take(index, axis=1))


def concatenate(parts: Sequence[Leaves]) -> Leaves:
    if len(parts) == 1:
        return parts[0]
    return Leaves(np.hstack([part.codes for part in parts]), np.hstack([part.stats for part in parts]))


def in_tree_order(rows: Leaves, merge: bool = True) -> Leaves:
    order, is_new = _sort(rows)
    if not merge or is_new.all():
        return rows.take(order)
    starts = np.flatnonzero(is_new)
    stats = np.add.reduceat(rows.stats.take(order, axis=1), starts, axis=1)
    return Leaves(rows.codes.take(order[starts], axis=1), stats)


def _sort(rows: Leaves) -> tuple[np.ndarray, np.ndarray]:
    """The rows' lexicographic order, and for each place in it whether its row differs from the one before.

    Each round packs (group so far, some more columns, position) into 64 bits and sorts those, which numpy
    vectorises. Only rows that are still tied enter the next round, so wide tables need one or two.
    """
    order = np.arange(len(rows))
    is_new = order == 0
    tied = order.copy()
    levels = [level for level in rows.level_order if rows.widths[level]]
    while levels and len(tied):
        position_bits = len(tied).bit_length()
        keys = np.cumsum(is_new[tied], dtype=np.uint64) - np.uint64(1)
        room = 64 - position_bits - int(keys[-1]).bit_length()
        members = order[tied]
        is_first_round = len(tied) == len(rows) and not keys[-1] and bool((members == tied).all())
        while levels and rows.widths[levels[0]] <= room:
            digit, bits = _next_digit(
                rows, levels, min(room, _DIGIT_BITS), None if is_first_round else members
            )
            keys <<= np.uint64(bits)
            keys |= digit
            room -= bits
        keys <<= np.uint64(position_bits)
        keys |= np.arange(len(tied), dtype=np.uint64)
        keys.sort()
        order[tied] = members[(keys & np.uint64((1 << position_bits) - 1)).view(np.int64)]
        keys >>= np.uint64(position_bits)
        is_new[tied[1:]] = keys[1:] != keys[:-1]
        tied = np.flatnonzero(~(is_new & np.append(is_new[1:], True)))
    return order, is_new


def _next_digit(
    rows: Leaves, levels: list[int], room: int, members: np.ndarray | None
) -> tuple[np.ndarray, int]:
    """Pop as many levels as fit `room` bits, and pack them. Narrow integers make this the cheap part."""
    digit = np.zeros(len(rows) if members is None else len(members), np.uint16)
    bits = 0
    while levels and bits + rows.widths[levels[0]] <= room:
        level = levels.pop(0)
        digit *= np.uint16((1 << int(rows.widths[level])) & 0xFFFF)
        digit |= rows.codes[level] if members is None else rows.codes[level].take(members)
        bits += int(rows.widths[level])
    return digit, bits
