"""Some of a segment's leaves, chosen by their codes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from oocsd.tree.planes import as_bitmap, decode_planes, planes_of, words_for
from oocsd.tree.schema import Item
from oocsd_storage import Arrays

CLASS_LEVEL = -1  # in place of a column, for an item on the tree's first level
ZONE_BITS = 16  # a zone's ends are fine codes with this many fine bits, whatever the column has
_MOST_RANGES_BY_BITS = 16  # with more, it is quicker to look each leaf's code up

Zones = Mapping[int, tuple[int, int]]  # the least and the greatest code that a segment has, for some columns


@dataclass(frozen=True)
class All:
    parts: tuple["Selection", ...]


@dataclass(frozen=True)
class Not:
    """The other leaves. Unlike SQL's NOT, it takes those with missing cells too."""

    part: "Selection"


Selection = Item | All | Not
EVERY_ROW = All(())


def any_of(parts: Iterable[Selection]) -> Selection:
    return Not(All(tuple(map(Not, parts))))


def conjuncts(selection: Selection) -> Iterator[Selection]:
    if isinstance(selection, All):
        for part in selection.parts:
            yield from conjuncts(part)
    else:
        yield selection


def items_in(selection: Selection) -> Iterator[Item]:
    if isinstance(selection, Item):
        yield selection
    else:
        for part in selection.parts if isinstance(selection, All) else (selection.part,):
            yield from items_in(part)


def mask_of(selection: Selection, header: Arrays) -> np.ndarray:
    """A bit for each slot. Those of padding may be set."""
    if isinstance(selection, Not):
        return ~mask_of(selection.part, header)
    mask = np.zeros(header["planes"].shape[1], "<u8")
    if isinstance(selection, All):
        for part in selection.parts:
            mask |= ~mask_of(part, header)
        return ~mask
    if selection.column == CLASS_LEVEL:
        for start, end in selection.ranges:
            for _, _, word, length in header["runs"][np.isin(header["runs"][:, 0], range(start, end))]:
                mask[word : word + words_for(length)] = ~np.uint64(0)
        return mask
    planes = planes_of(header, selection.column, selection.fine_bits)
    if len(selection.ranges) > _MOST_RANGES_BY_BITS:
        is_taken = np.zeros(1 << len(planes), bool)
        for start, end in selection.ranges:
            is_taken[start:end] = True
        return as_bitmap(is_taken.take(decode_planes(planes)))
    for end in (end for span in selection.ranges for end in span if not end >> len(planes)):
        at_least = ~np.zeros_like(mask)
        for bit, plane in enumerate(planes):
            (np.bitwise_and if end >> bit & 1 else np.bitwise_or)(at_least, plane, out=at_least)
        mask ^= at_least
    return mask


def verdict(selection: Selection, zones: Zones) -> bool | None:
    """Whether it takes all of a segment or none. None if the zones do not tell."""
    if isinstance(selection, Not):
        found = verdict(selection.part, zones)
        return None if found is None else not found
    if isinstance(selection, All):
        verdicts = {verdict(part, zones) for part in selection.parts}
        return False if False in verdicts else None if None in verdicts else True
    if selection.column not in zones:
        return None if selection.ranges else False
    (least, greatest), bits = zones[selection.column], selection.fine_bits
    ranges = [[(end >> bits << ZONE_BITS) + end % (1 << bits) for end in span] for span in selection.ranges]
    if any(start <= least and greatest < end for start, end in ranges):
        return True
    return None if any(start <= greatest and least < end for start, end in ranges) else False
