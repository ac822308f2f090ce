"""Counting on the header table, one cache-sized tile of leaves at a time.

A node's leaves are the AND of its items' bitmaps. Its candidates are then counted in the cheaper of two
ways: AND and popcount for each, or one histogram over the node's leaves for all of them.
"""

import numpy as np

from oocsd.counting.bitmap_arrays import Header, Histogram, Planes, Queue, Scratch, Tile
from oocsd.counting.header_kernel import (
    ZERO,
    column_planes,
    gather_lanes,
    intersect,
    list_slots,
    make_bitmap,
    select_all,
    sum_leaves,
)
from oocsd.counting.items import Batch, ItemTable
from oocsd.kernels import VECTOR_LANES
from oocsd.kernels.compiling import helper, inlined, kernel, subroutine
from oocsd.kernels.vectors import (
    add_lanes,
    count_four,
    decode_word,
    fill_bytes,
    has_bits,
    popcount,
)

_FEW_SUMS = 4  # so few are added up one by one sooner than a histogram is filled
_MANY_COLUMNS = 16  # so many with hardly more candidates are tags, each of which few leaves have


@kernel
def count_segment(
    header: Header, items: ItemTable, batch: Batch, nodes: np.ndarray, scratch: Scratch, out: np.ndarray
) -> None:
    """Add to `out[lane, candidate]` for the nodes in `scratch.order[nodes[0] : nodes[1]]`."""
    order = scratch.order[nodes[0] : nodes[1]]
    for node in order:
        scratch.node_columns[node] = _count_columns(items, batch, node, scratch.histogram.has_running)
    tile_slots = 64 * scratch.queue.masks.shape[1]
    for run in range(len(header.runs)):
        lane, power = header.lane_of_class[header.runs[run, 0]], header.runs[run, 1]
        for start in range(0, header.runs[run, 3] if lane >= 0 else 0, tile_slots):
            word, slots = header.runs[run, 2] + start // 64, min(tile_slots, header.runs[run, 3] - start)
            _count_tile(header, items, batch, order, word, slots, scratch, out[lane:], power)


@inlined
def _count_tile(
    header: Header, items: ItemTable, batch: Batch, order: np.ndarray, word: int, slots: int,
    scratch: Scratch, out: np.ndarray, power: int,
) -> None:  # fmt: skip
    """Count each node's candidates among `slots` leaves, the first of which is in `word`."""
    tile, queue, histogram = scratch.tile, scratch.queue, scratch.histogram
    fill_bytes(tile.has_bitmap, 0)
    fill_bytes(tile.has_codes, 0)
    _forget_histogram(histogram)
    words, waiting, previous = (slots + 63) // 64, 0, -1
    for node in order:
        if scratch.stop[0]:
            return
        mask, chosen = queue.masks[waiting], batch.items[batch.offsets[node] : batch.offsets[node + 1]]
        _make_bitmaps(header.planes, items, batch.paths[node], word, words, tile)
        if previous < 0 or not _are_siblings(batch.paths, previous, node):
            _select_parent(header.members, batch.paths[node], word, slots, power, tile, queue)
        leaves, previous = _select_leaves(batch.paths[node], tile, queue, mask[: (words + 7) // 8 * 8]), node
        vectors = _list_vectors(mask, (words + 7) // 8, queue.vectors[waiting])
        by_bitmaps = len(chosen) * (2 * vectors + 2)  # both costs are in rough cycles
        by_bitmaps += len(chosen) * 2 * words // len(order)  # its share of making them
        by_histogram = (leaves + 20) * (1.5 * scratch.node_columns[node] + 3) + 8 * len(chosen)
        are_tags = (
            _MANY_COLUMNS <= scratch.node_columns[node] > len(chosen) // 2 and by_bitmaps < by_histogram
        )
        if leaves and header.has_sums and (len(chosen) <= _FEW_SUMS or are_tags):
            _make_bitmaps(header.planes, items, chosen, word, words, tile)
            _sum_by_bitmaps(header, chosen, word, mask[:words], tile, out[:, batch.offsets[node] :])
        elif leaves and (header.has_sums or by_histogram < by_bitmaps):
            _fill_histogram(header, items, chosen, word, mask[:words], tile, histogram)
            _read_histogram(header.has_sums, items, chosen, histogram, out[:, batch.offsets[node] :], power)
        elif leaves:
            _make_bitmaps(header.planes, items, chosen, word, words, tile)
            queue.nodes[waiting], queue.vector_counts[waiting] = node, vectors
            waiting += 1
        if waiting == len(queue.masks) or node == order[-1]:
            _count_by_bitmaps(batch, waiting, tile, queue, out[0], power)
            waiting = 0


@inlined
def _are_siblings(paths: np.ndarray, first: int, second: int) -> bool:
    differences = 0
    for step in range(paths.shape[1] - 1):
        differences += paths[first, step] != paths[second, step]
    return differences == 0


@inlined
def _select_parent(
    members: np.ndarray, path: np.ndarray, word: int, slots: int, power: int, tile: Tile, queue: Queue
) -> None:
    """Siblings come together, so the items that they share are ANDed once."""
    mask = queue.parent[: (slots + 63) // 64]
    fill_bytes(queue.parent, 0)
    select_all(members, word, slots, power, mask)
    for item in path[:-1]:
        if item >= 0:
            intersect(mask, tile.bitmaps[item])


@inlined
def _select_leaves(path: np.ndarray, tile: Tile, queue: Queue, mask: np.ndarray) -> int:
    """Put a node's leaves in `mask`, and count them."""
    bitmap = tile.bitmaps[path[-1]] if len(path) and path[-1] >= 0 else queue.parent
    leaves = 0
    for place in range(len(mask)):
        mask[place] = bits = queue.parent[place] & bitmap[place]
        leaves += popcount(bits)
    return leaves


@inlined
def _list_vectors(mask: np.ndarray, vectors: int, listed: np.ndarray) -> int:
    """List the mask's vectors that are not empty. Leaves are sorted, so a node often has long gaps."""
    count = 0
    for vector in range(vectors):
        listed[np.uint64(count)] = vector
        count += has_bits(mask, vector)
    return count


@subroutine
def _make_bitmaps(
    planes: Planes, items: ItemTable, wanted: np.ndarray, word: int, words: int, tile: Tile
) -> None:
    for item in wanted:
        if item >= 0 and not tile.has_bitmap[item]:
            make_bitmap(planes, items, item, word, tile.at_least[:words], tile.bitmaps[item])
            tile.has_bitmap[item] = 1


@inlined
def _sum_by_bitmaps(
    header: Header, chosen: np.ndarray, word: int, mask: np.ndarray, tile: Tile, out: np.ndarray
) -> None:
    leaves, sums = tile.at_least[: len(mask)], tile.lanes
    for candidate in range(len(chosen)):
        bitmap = tile.bitmaps[chosen[candidate]]
        for place in range(len(mask)):
            leaves[place] = mask[place] & bitmap[place]
        sum_leaves(header.lanes, word, leaves, tile.slots, sums)
        for lane in range(len(header.lanes.narrow) + len(header.lanes.wide)):
            out[lane, candidate] += sums[lane]


@helper
def _count_by_bitmaps(
    batch: Batch, waiting: int, tile: Tile, queue: Queue, counts: np.ndarray, power: int
) -> None:
    """Siblings list nearly the same candidates. By taking turns, they find each other's bitmaps in L1."""
    maps, items, done, is_busy = tile.bitmaps, batch.items, 0, True
    while is_busy:
        is_busy = False
        for turn in range(waiting):
            node = queue.nodes[turn]
            place, last = batch.offsets[node] + done, batch.offsets[node + 1] - 1
            if place > last:
                continue
            second, third, fourth = min(place + 1, last), min(place + 2, last), min(place + 3, last)
            four = (maps[items[place]], maps[items[second]], maps[items[third]], maps[items[fourth]])
            packed = count_four(queue.masks[turn], four, queue.vectors[turn], queue.vector_counts[turn])
            for offset in range(4):
                if place + offset <= last:
                    counts[place + offset] += ((packed >> (16 * offset)) & 0xFFFF) << power
            is_busy = True
        done += 4


@inlined
def _count_columns(items: ItemTable, batch: Batch, node: int, is_marked: np.ndarray) -> int:
    chosen, columns = batch.items[batch.offsets[node] : batch.offsets[node + 1]], 0
    for item in chosen:
        is_marked[items.column[item]] = 0
    for item in chosen:
        columns += 1 - is_marked[items.column[item]]
        is_marked[items.column[item]] = 1
    return columns


@helper
def _forget_histogram(histogram: Histogram) -> None:
    for place in range(histogram.width[0]):
        histogram.has_column[histogram.columns[place]] = 0
    histogram.width[0] = 0
    fill_bytes(histogram.leaves, 0)


@helper
def _fill_histogram(
    header: Header,
    items: ItemTable,
    chosen: np.ndarray,
    word: int,
    mask: np.ndarray,
    tile: Tile,
    histogram: Histogram,
) -> None:
    """Make the histogram that of `mask`. After `x <= 3`, that of `x <= 4` needs only the new leaves."""
    lanes, cells, words = VECTOR_LANES if header.has_sums else 1, histogram.cells, len(mask)
    surplus = ZERO
    for place in range(words):
        surplus |= histogram.leaves[place] & ~mask[place]
    for item in chosen:
        surplus |= np.uint64(1 - histogram.has_column[items.column[item]])
    if surplus:
        _forget_histogram(histogram)
        for item in chosen:
            column = items.column[item]
            if not histogram.has_column[column]:
                if not tile.has_codes[column]:
                    _decode_column(header.planes, items, column, word, words, tile)
                fill_bytes(cells[lanes * items.first_code[column] : lanes * items.first_code[column + 1]], 0)
                histogram.columns[histogram.width[0]] = column
                histogram.bases[histogram.width[0]] = items.first_code[column]
                histogram.has_column[column] = 1
                histogram.width[0] += 1
    columns, bases = histogram.columns[: histogram.width[0]], histogram.bases
    for place in range(words):
        histogram.leaves[place] ^= mask[place]
    slots = tile.slots[: list_slots(histogram.leaves[:words], tile.slots)]
    for place in range(words):
        histogram.leaves[place] = mask[place]
    gather_lanes(header.lanes, word, slots, tile.lanes)
    for leaf in range(len(slots)):
        codes = tile.codes[slots[leaf]]
        if lanes == 1:
            for step in range(len(columns)):
                cells[bases[step] + codes[columns[step]]] += 1
        else:
            for step in range(len(columns)):
                add_lanes(cells, bases[step] + codes[columns[step]], tile.lanes, leaf)


@helper
def _read_histogram(
    has_sums: bool, items: ItemTable, chosen: np.ndarray, histogram: Histogram, counts: np.ndarray, power: int
) -> None:
    """A single code is one cell. A longer range is a difference of running sums, made when first needed."""
    lanes, cells, running = VECTOR_LANES if has_sums else 1, histogram.cells, histogram.running
    for place in range(histogram.width[0]):
        histogram.has_running[histogram.columns[place]] = 0
    for place in range(len(chosen)):
        item = chosen[place]
        column = items.column[item]
        base = lanes * items.first_code[column]
        for span in range(items.first_range[item], items.first_range[item + 1]):
            low, high = base + lanes * items.ranges[span, 0], base + lanes * items.ranges[span, 1]
            is_single = high - low == lanes
            if not is_single and not histogram.has_running[column]:
                histogram.has_running[column] = 1
                fill_bytes(running[base : base + lanes], 0)
                for cell in range(base, lanes * (items.first_code[column + 1] - 1)):
                    running[cell + lanes] = running[cell] + cells[cell]
            for lane in range(lanes):
                total = cells[low + lane] if is_single else running[high + lane] - running[low + lane]
                counts[lane, place] += total << power


@inlined
def _decode_column(of_all: Planes, items: ItemTable, column: int, word: int, words: int, tile: Tile) -> None:
    (fine, planes), codes = column_planes(of_all, column, items.fine_bits[column]), tile.word_codes
    for place in range(words):
        decode_word(fine, planes, items.fine_bits[column], word + place, codes)
        for slot in range(64):
            tile.codes[64 * place + slot, column] = codes[slot]
    tile.has_codes[column] = 1
