"""Counting on the header table, one cache-sized tile of leaves at a time.

A node's leaves are the AND of its items' bitmaps. Its candidates are then counted in the cheaper of two
ways: AND and popcount for each, or one histogram over the node's leaves for all of them.
"""

from typing import Any

import numpy as np

from oocsd.counting.bitmap import Header, Scratch
from oocsd.counting.items import Batch, ItemTable
from oocsd.counting.measures import SUM_LANES
from oocsd.counting.vectors import add_lanes, count_four, has_bits, popcount
from oocsd.runtime.compiling import helper, kernel

_ONES = np.uint64(0xFFFF_FFFF_FFFF_FFFF)
_ZERO, _ONE = np.uint64(0), np.uint64(1)  # numba makes a float of an unsigned and a signed integer


@kernel
def count_segment(
    header: Header, items: ItemTable, batch: Batch, nodes: np.ndarray, scratch: Scratch, out: np.ndarray
) -> None:
    """Add to `out[lane, candidate]` for the nodes in `scratch.order[nodes[0] : nodes[1]]`."""
    order = scratch.order[nodes[0] : nodes[1]]
    for node in order:
        scratch.node_columns[node] = _count_columns(items, batch, node, scratch.is_marked)
    tile_slots = 64 * scratch.masks.shape[1]
    for run in range(len(header.runs)):
        lane, power = header.lane_of_class[header.runs[run, 0]], header.runs[run, 1]
        for start in range(0, header.runs[run, 3] if lane >= 0 else 0, tile_slots):
            word, slots = header.runs[run, 2] + start // 64, min(tile_slots, header.runs[run, 3] - start)
            _count_tile(header, items, batch, order, word, slots, scratch, out[lane:], power)


@helper
def _count_tile(
    header: Header, items: ItemTable, batch: Batch, order: np.ndarray, word: int, slots: int,
    scratch: Scratch, out: np.ndarray, power: int,
) -> None:  # fmt: skip
    _fill(scratch.has_bitmap, 0)
    _fill(scratch.has_codes, 0)
    _forget_histogram(scratch)
    words, waiting, previous = (slots + 63) // 64, 0, -1
    for node in order:
        if scratch.stop[0]:
            return
        mask, chosen = scratch.masks[waiting], batch.items[batch.offsets[node] : batch.offsets[node + 1]]
        _make_bitmaps(header, items, batch.paths[node], word, words, scratch)
        if previous < 0 or not _are_siblings(batch.paths, previous, node):
            _select_parent(header, batch.paths[node], word, slots, power, scratch)
        leaves, previous = _select_leaves(batch.paths[node], scratch, mask[: (words + 7) // 8 * 8]), node
        vectors = _list_vectors(mask, (words + 7) // 8, scratch.vectors[waiting])
        by_bitmaps = len(chosen) * (2 * vectors + 2)  # both costs are in rough cycles
        by_histogram = (leaves + 20) * (1.5 * scratch.node_columns[node] + 3) + 8 * len(chosen)
        if leaves and (len(header.leaf_lanes) or by_histogram < by_bitmaps):
            _fill_histogram(header, items, chosen, word, mask[:words], scratch)
            _read_histogram(header, items, chosen, scratch, out[:, batch.offsets[node] :], power)
        elif leaves:
            _make_bitmaps(header, items, chosen, word, words, scratch)
            scratch.waiting_nodes[waiting], scratch.waiting_vectors[waiting] = node, vectors
            waiting += 1
        if waiting == len(scratch.masks) or node == order[-1]:
            _count_by_bitmaps(batch, waiting, scratch, out[0], power)
            waiting = 0


@helper
def _fill(array: np.ndarray, value: Any) -> None:
    for place in range(len(array)):
        array[place] = value


@helper
def _are_siblings(paths: np.ndarray, first: int, second: int) -> bool:
    differences = 0
    for step in range(paths.shape[1] - 1):
        differences += paths[first, step] != paths[second, step]
    return differences == 0


@helper
def _select_parent(
    header: Header, path: np.ndarray, word: int, slots: int, power: int, scratch: Scratch
) -> None:
    """Siblings come together, so the items that they share are ANDed once."""
    words = (slots + 63) // 64
    mask = scratch.parent[:words]
    _fill(scratch.parent, _ZERO)
    _fill(mask, _ONES)
    mask[words - 1] = _ONES >> np.uint64(-slots % 64)
    if len(header.members):
        _intersect(mask, header.members[power, word:])
    for item in path[:-1]:
        if item >= 0:
            _intersect(mask, scratch.bitmaps[item])


@helper
def _select_leaves(path: np.ndarray, scratch: Scratch, mask: np.ndarray) -> int:
    """Put a node's leaves in `mask`, and count them."""
    bitmap = scratch.bitmaps[path[-1]] if len(path) and path[-1] >= 0 else scratch.parent
    leaves = 0
    for place in range(len(mask)):
        mask[place] = bits = scratch.parent[place] & bitmap[place]
        leaves += popcount(bits)
    return leaves


@helper
def _intersect(mask: np.ndarray, bitmap: np.ndarray) -> None:
    for place in range(len(mask)):
        mask[place] &= bitmap[place]


@helper
def _list_vectors(mask: np.ndarray, vectors: int, listed: np.ndarray) -> int:
    """List the mask's vectors that are not empty. Leaves are sorted, so a node often has long gaps."""
    count = 0
    for vector in range(vectors):
        listed[np.uint64(count)] = vector
        count += has_bits(mask, vector)
    return count


@helper
def _make_bitmaps(
    header: Header, items: ItemTable, wanted: np.ndarray, word: int, words: int, scratch: Scratch
) -> None:
    for item in wanted:
        if item >= 0 and not scratch.has_bitmap[item]:
            _make_bitmap(header, items, item, word, words, scratch)


@helper
def _make_bitmap(
    header: Header, items: ItemTable, item: int, word: int, words: int, scratch: Scratch
) -> None:
    """Each end of each range flips the leaves whose code is at least that end."""
    bitmap, at_least = scratch.bitmaps[item], scratch.at_least[:words]
    first = header.first_plane[items.column[item]]
    width = header.first_plane[items.column[item] + 1] - first
    _fill(bitmap[:words], 0)
    for end in range(2 * items.first_range[item], 2 * items.first_range[item + 1]):
        code = items.ranges[end // 2, end % 2]
        if code >> width:
            break
        _fill(at_least, _ONES)
        for bit in range(width):
            plane = header.planes[first + bit, word:]
            keeps = _ZERO if (code >> bit) & 1 else _ONES
            for place in range(words):  # AND where the code's bit is set, OR where it is not
                at_least[place] = (at_least[place] & plane[place]) | (
                    keeps & (at_least[place] | plane[place])
                )
        for place in range(words):
            bitmap[place] ^= at_least[place]
    scratch.has_bitmap[item] = 1


@helper
def _count_by_bitmaps(batch: Batch, waiting: int, scratch: Scratch, counts: np.ndarray, power: int) -> None:
    """Siblings list nearly the same candidates. By taking turns, they find each other's bitmaps in L1."""
    maps, items, done, is_busy = scratch.bitmaps, batch.items, 0, True
    while is_busy:
        is_busy = False
        for turn in range(waiting):
            node = scratch.waiting_nodes[turn]
            place, last = batch.offsets[node] + done, batch.offsets[node + 1] - 1
            if place > last:
                continue
            second, third, fourth = min(place + 1, last), min(place + 2, last), min(place + 3, last)
            four = (maps[items[place]], maps[items[second]], maps[items[third]], maps[items[fourth]])
            packed = count_four(
                scratch.masks[turn], four, scratch.vectors[turn], scratch.waiting_vectors[turn]
            )
            for offset in range(4):
                if place + offset <= last:
                    counts[place + offset] += ((packed >> (16 * offset)) & 0xFFFF) << power
            is_busy = True
        done += 4


@helper
def _count_columns(items: ItemTable, batch: Batch, node: int, is_marked: np.ndarray) -> int:
    chosen, columns = batch.items[batch.offsets[node] : batch.offsets[node + 1]], 0
    for item in chosen:
        is_marked[items.column[item]] = 0
    for item in chosen:
        columns += 1 - is_marked[items.column[item]]
        is_marked[items.column[item]] = 1
    return columns


@helper
def _forget_histogram(scratch: Scratch) -> None:
    for place in range(scratch.width[0]):
        scratch.is_in_histogram[scratch.columns[place]] = 0
    scratch.width[0] = 0
    _fill(scratch.in_histogram, _ZERO)


@helper
def _fill_histogram(
    header: Header, items: ItemTable, chosen: np.ndarray, word: int, mask: np.ndarray, scratch: Scratch
) -> None:
    """Make the histogram that of `mask`. After `x <= 3`, that of `x <= 4` needs only the new leaves."""
    lanes, histogram, words = SUM_LANES if len(header.leaf_lanes) else 1, scratch.histogram, len(mask)
    surplus = _ZERO
    for place in range(words):
        surplus |= scratch.in_histogram[place] & ~mask[place]
    for item in chosen:
        surplus |= np.uint64(1 - scratch.is_in_histogram[items.column[item]])
    if surplus:
        _forget_histogram(scratch)
        for item in chosen:
            column = items.column[item]
            if not scratch.is_in_histogram[column]:
                if not scratch.has_codes[column]:
                    _decode_column(header, column, word, words, scratch)
                _fill(histogram[lanes * items.first_code[column] : lanes * items.first_code[column + 1]], 0)
                scratch.columns[scratch.width[0]] = column
                scratch.bases[scratch.width[0]] = items.first_code[column]
                scratch.is_in_histogram[column] = 1
                scratch.width[0] += 1
    columns, bases = scratch.columns[: scratch.width[0]], scratch.bases
    for place in range(words):
        bits, scratch.in_histogram[place] = mask[place] & ~scratch.in_histogram[place], mask[place]
        while bits:
            slot = np.uint64(64 * place + popcount(~bits & (bits - _ONE)))
            bits &= bits - _ONE
            codes = scratch.codes[slot]
            if lanes == 1:
                for step in range(len(columns)):
                    histogram[bases[step] + codes[columns[step]]] += 1
            else:
                leaf = header.leaf_lanes[np.uint64(64 * word) + slot]
                for step in range(len(columns)):
                    add_lanes(histogram, bases[step] + codes[columns[step]], leaf)


@helper
def _read_histogram(
    header: Header, items: ItemTable, chosen: np.ndarray, scratch: Scratch, counts: np.ndarray, power: int
) -> None:
    """A single code is one cell. A longer range is a difference of running sums, made when first needed."""
    lanes, cells, running = SUM_LANES if len(header.leaf_lanes) else 1, scratch.histogram, scratch.running
    for place in range(scratch.width[0]):
        scratch.is_marked[scratch.columns[place]] = 0
    for place in range(len(chosen)):
        item = chosen[place]
        column = items.column[item]
        base = lanes * items.first_code[column]
        for span in range(items.first_range[item], items.first_range[item + 1]):
            low, high = base + lanes * items.ranges[span, 0], base + lanes * items.ranges[span, 1]
            is_single = high - low == lanes
            if not is_single and not scratch.is_marked[column]:
                scratch.is_marked[column] = 1
                _fill(running[base : base + lanes], 0)
                for cell in range(base, lanes * (items.first_code[column + 1] - 1)):
                    running[cell + lanes] = running[cell] + cells[cell]
            for lane in range(lanes):
                total = cells[low + lane] if is_single else running[high + lane] - running[low + lane]
                counts[lane, place] += total << power


@helper
def _decode_column(header: Header, column: int, word: int, words: int, scratch: Scratch) -> None:
    first, codes = header.first_plane[column], scratch.word_codes
    for place in range(words):
        _fill(codes, 0)
        for bit in range(header.first_plane[column + 1] - first):
            plane = header.planes[first + bit, word + place]
            for slot in range(64):
                codes[slot] |= ((plane >> np.uint64(slot)) & _ONE) << np.uint64(bit)
        for slot in range(64):
            scratch.codes[64 * place + slot, column] = codes[slot]
    scratch.has_codes[column] = 1
