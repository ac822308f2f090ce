"""Histograms of whole columns. A node's leaves are listed once for each tile, and then serve all its columns."""

import numpy as np

from oocsd.counting.bitmap_arrays import Header, Sweeps, SweepScratch
from oocsd.counting.header_kernel import (
    ONES,
    ZERO,
    column_planes,
    gather_lanes,
    intersect,
    list_slots,
    make_bitmap,
    select_all,
    sum_leaves,
)
from oocsd.counting.items import ItemTable
from oocsd.kernels import VECTOR_LANES
from oocsd.kernels.compiling import helper, inlined, kernel
from oocsd.kernels.vectors import add_lanes, decode_word, popcount

_WORDS_PER_LEAF = 4  # so many are ANDed in the time that one leaf is added to its cell
_MOST_SUMMED_PLANES = 2  # those of two labels, as a tag has


@kernel
def sweep_segment(
    header: Header,
    items: ItemTable,
    sweeps: Sweeps,
    nodes: np.ndarray,
    scratch: SweepScratch,
    out: np.ndarray,
) -> None:
    """Add to `out[lane, cell]`, or for sums to `out[0, VECTOR_LANES * cell + lane]`."""
    tile_slots = len(scratch.slots)
    for node in range(nodes[0], nodes[1]):
        for run in range(0 if scratch.stop[0] else len(header.runs)):
            lane, power = header.lane_of_class[header.runs[run, 0]], header.runs[run, 1]
            for start in range(0, header.runs[run, 3] if lane >= 0 else 0, tile_slots):
                word, slots = header.runs[run, 2] + start // 64, min(tile_slots, header.runs[run, 3] - start)
                mask = scratch.bitmaps[0, : (slots + 63) // 64]
                select_all(header.members, word, slots, power, mask)
                for item in sweeps.paths[node]:
                    if item >= 0:
                        make_bitmap(
                            header.planes,
                            items,
                            item,
                            word,
                            scratch.bitmaps[1, : len(mask)],
                            scratch.bitmaps[2],
                        )
                        intersect(mask, scratch.bitmaps[2])
                _sweep_tile(header, items, sweeps, node, word, mask, power, scratch, out[lane])


@inlined
def _sweep_tile(
    header: Header, items: ItemTable, sweeps: Sweeps, node: int, word: int, mask: np.ndarray, power: int,
    scratch: SweepScratch, out: np.ndarray,
) -> None:  # fmt: skip
    leaves, is_listed, is_summed, codes = 0, False, False, scratch.codes
    for bits in mask:
        leaves += popcount(bits)
    slots, rows = scratch.slots[:leaves], 1 << power
    for sweep in range(sweeps.offsets[node], sweeps.offsets[node + 1] if leaves else 0):
        column, first = sweeps.columns[sweep], sweeps.first_cell[sweep]
        fine, planes = column_planes(header.planes, column, items.fine_bits[column])
        cell_of_code = sweeps.cell_of_code[items.first_code[column] : items.first_code[column + 1] - 1]
        is_short = len(cell_of_code) * len(planes) * len(mask) < _WORDS_PER_LEAF * leaves
        if is_short and not header.has_sums and not items.fine_bits[column]:
            for code in range(min(len(cell_of_code), 1 << len(planes))):
                out[first + cell_of_code[code]] += rows * _count_code(
                    planes, word, code, mask, scratch.bitmaps[1]
                )
            continue
        if (
            is_short
            and header.has_sums
            and len(planes) <= _MOST_SUMMED_PLANES
            and not items.fine_bits[column]
        ):
            if not is_summed:
                sum_leaves(header.lanes, word, mask, codes, scratch.sums[0])
                is_summed = True
            _sum_codes(header, planes, word, mask, leaves, cell_of_code, scratch, out[VECTOR_LANES * first :])
            continue
        if not is_listed:
            list_slots(mask, slots)
            gather_lanes(header.lanes, word, slots, scratch.lanes)
            is_listed = True
        for place in range(len(mask)):
            if mask[place]:
                decode_word(fine, planes, items.fine_bits[column], word + place, codes[64 * place :])
        if header.has_sums:
            cells = out[VECTOR_LANES * first :]
            for place in range(leaves):
                add_lanes(cells, cell_of_code[codes[slots[place]]], scratch.lanes, place)
        else:
            cells = out[first:]
            for slot in slots:
                cells[cell_of_code[codes[slot]]] += rows


@helper
def _sum_codes(
    header: Header, planes: np.ndarray, word: int, mask: np.ndarray, leaves: int, cell_of_code: np.ndarray,
    scratch: SweepScratch, cells: np.ndarray,
) -> None:  # fmt: skip
    """A code that most leaves have gets what the others leave of the sums of all."""
    whole, rest, own, room = (
        scratch.sums[0],
        scratch.sums[1],
        scratch.sums[2],
        scratch.bitmaps[1, : len(mask)],
    )
    usual, lanes = 0, len(header.lanes.narrow) + len(header.lanes.wide)
    for lane in range(lanes):
        rest[lane] = whole[lane]
    for code in range(min(len(cell_of_code), 1 << len(planes))):
        count = _count_code(planes, word, code, mask, room)
        if 2 * count > leaves:
            usual = code
        elif count:
            sum_leaves(header.lanes, word, room, scratch.codes, own)
            for lane in range(lanes):
                cells[VECTOR_LANES * cell_of_code[code] + lane] += own[lane]
                rest[lane] -= own[lane]
    for lane in range(lanes):
        cells[VECTOR_LANES * cell_of_code[usual] + lane] += rest[lane]


@inlined
def _count_code(planes: np.ndarray, word: int, code: int, mask: np.ndarray, room: np.ndarray) -> int:
    for place in range(len(mask)):
        room[place] = mask[place]
    for bit in range(len(planes)):
        plane, flip = planes[bit, word:], ZERO if (code >> bit) & 1 else ONES
        for place in range(len(mask)):
            room[place] &= plane[place] ^ flip
    count = 0
    for place in range(len(mask)):
        count += popcount(room[place])
    return count
