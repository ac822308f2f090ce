"""The header table, which the bitmap counter reads: the leaves' planes, in runs of one class and one power of two.

A leaf of 5 rows stands in the runs for 1 and for 4, so that a weighted count is a shifted popcount.
A header is made from the tree whenever a question needs it, by packing together the slots that it wants.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from oocsd.tree.planes import as_booleans, read_only, words_for
from oocsd_storage import Arrays

_PLANES = {"planes": "first_plane", "fine_planes": "first_fine_plane"}


class Group(NamedTuple):
    """Slots that go to one run."""

    label: int
    power: int
    start: int  # the word at which `mask` begins
    mask: np.ndarray


def filled_slots(header: Arrays) -> np.ndarray:
    """The bitmap of the slots that are no padding."""
    mask = np.full(header["planes"].shape[1], ~np.uint64(0))
    _, _, first_words, lengths = header["runs"].T
    mask[first_words + (lengths - 1) // 64] >>= (-lengths % 64).astype(np.uint64)
    mask[(first_words[-1] + words_for(lengths[-1]) if len(lengths) else 0) :] = 0
    return mask


def groups_by_run(runs: np.ndarray, mask: np.ndarray) -> list[Group]:
    return [
        Group(label, power, word, mask[word : word + words_for(length)])
        for label, power, word, length in runs.tolist()
    ]


def packed(header: Arrays, groups: Iterable[Group]) -> Arrays:
    """Groups of the same class and power make one run, in the order given."""
    from oocsd.tree.header_kernel import pack_planes

    runs, moves, word = list[list[int]](), [], 0
    for group in sorted(groups, key=lambda group: group[:2]):
        if size := int(np.bitwise_count(group.mask).sum()):
            if not runs or runs[-1][:2] != [group.label, group.power]:
                runs.append([group.label, group.power, word, 0])
            moves.append((group, 64 * runs[-1][2] + runs[-1][3]))
            runs[-1][3] += size
            word = runs[-1][2] + words_for(runs[-1][3])
    arrays = header | {"runs": np.array(runs, np.int64).reshape(-1, 4)}
    if len(moves) == 1 and not moves[0][0].start and as_booleans(moves[0][0].mask)[: runs[0][3]].all():
        return arrays  # they lie as they should
    room = np.empty((8, 128), np.uint64)
    for name in _PLANES.keys() & header.keys():
        planes = np.zeros((len(header[name]), word + 2), "<u8")
        for group, slot in moves:
            pack_planes(header[name], group.start, group.mask, slot, room, planes)
        arrays[name] = read_only(planes)
    return arrays


def slots_before(header: Arrays, groups: Iterable[Group]) -> np.ndarray:
    """For each slot of a header that was `packed` by these, the slot that its leaf came from."""
    in_order = sorted(groups, key=lambda group: group[:2])
    slots = np.zeros(64 * header["planes"].shape[1], np.int32)
    taken = [64 * one.start + np.flatnonzero(as_booleans(one.mask)) for one in in_order]
    slots[as_booleans(filled_slots(header))] = np.concatenate(taken) if taken else 0
    return slots


def joined(headers: Sequence[Arrays]) -> Arrays:
    """One header for the leaves of several."""
    if len(headers) == 1:
        return headers[0]
    starts = np.cumsum([0, *(one["planes"].shape[1] for one in headers)]).tolist()
    whole: Arrays = {}
    for name, firsts in _PLANES.items():
        if having := [(one, start) for one, start in zip(headers, starts) if name in one]:
            widths = np.max([np.diff(one[firsts]) for one, _ in having], axis=0)
            whole[firsts] = read_only(np.append(0, np.cumsum(widths)))
            planes = np.zeros((widths.sum(), starts[-1]), "<u8")
            for one, start in having:
                shifts = (whole[firsts] - one[firsts])[:-1].repeat(np.diff(one[firsts]))
                planes[np.arange(len(shifts)) + shifts, start : start + one[name].shape[1]] = one[name]
            whole[name] = read_only(planes)
    if "stats" in headers[0]:
        whole["stats"] = np.hstack([one["stats"] for one in headers])
    groups = (
        group._replace(start=start + group.start)
        for one, start in zip(headers, starts)
        for group in groups_by_run(one["runs"], filled_slots(one))
    )
    return packed(whole, groups)


def folded(header: Arrays, unused: Collection[int]) -> Arrays | None:
    """With sums added up over neighbours that differ only in `unused` columns. None unless that halves them."""
    differs = np.zeros(header["planes"].shape[1], "<u8")
    for name, firsts in _PLANES.items():
        if name in header:
            owners = np.arange(len(header[firsts]) - 1).repeat(np.diff(header[firsts]))
            planes = header[name][~np.isin(owners, [*unused, len(header["first_plane"]) - 1])]
            before = planes << np.uint64(1)
            before[:, 1:] |= planes[:, :-1] >> np.uint64(63)
            differs |= np.bitwise_or.reduce(planes ^ before, axis=0)
    differs[0] |= np.uint64(1)
    differs &= filled_slots(header)
    starts = np.flatnonzero(as_booleans(differs))
    if 2 * len(starts) > header["stats"].shape[1]:
        return None
    stats = np.add.reduceat(header["stats"], starts, axis=1, dtype=np.int64)
    return packed(header, [Group(0, 0, 0, differs)]) | {"stats": stats}


def thinned(header: Arrays, powers: np.ndarray, random: np.random.Generator) -> Arrays:
    """A leaf of a lower power of two than its class is given stays by chance, and then has that power."""
    groups = list[Group]()
    for group in groups_by_run(header["runs"], filled_slots(header)):
        power = max(group.power, int(powers.take(group.label, mode="clip")))
        coins = random.bit_generator.random_raw((power - group.power, len(group.mask)))
        groups.append(group._replace(power=power, mask=group.mask & np.bitwise_and.reduce(coins)))
    return packed(header, groups)
