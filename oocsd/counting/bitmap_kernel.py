"""Counting on the header table, one cache-sized tile of leaves at a time.

A node's leaves are the AND of its items' bitmaps. Its candidates are then counted in the cheaper of two
ways: AND and popcount for each, or one histogram over the node's leaves for all of them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from oocsd.counting.bitmap import Header, Scratch
from oocsd.counting.items import Batch, ItemTable
from oocsd.counting.measures import SUM_LANES
from oocsd.runtime.compiling import helper, kernel

_ONES = np.uint64(0xFFFF_FFFF_FFFF_FFFF)
_ZERO, _ONE = np.uint64(0), np.uint64(1)  # numba makes a float of an unsigned and a signed integer
_I64 = ir.IntType(64)


@kernel
def count_segment(
    header: Header, items: ItemTable, batch: Batch, nodes: np.ndarray, scratch: Scratch, out: np.ndarray
) -> None:
    """Add to `out[lane, candidate]` for the nodes in `scratch.order[nodes[0] : nodes[1]]`."""
    order = scratch.order[nodes[0] : nodes[1]]
    for node in order:
        scratch.node_columns[node] = _count_columns(items, batch, node, scratch.is_marked)
    tile_slots = 64 * len(scratch.mask)
    for run in range(len(header.runs)):
        lane, power = header.lane_of_class[header.runs[run, 0]], header.runs[run, 1]
        for start in range(0, header.runs[run, 3] if lane >= 0 else 0, tile_slots):
            word, slots = header.runs[run, 2] + start // 64, min(tile_slots, header.runs[run, 3] - start)
            _fill(scratch.has_bitmap, 0)
            _fill(scratch.has_codes, 0)
            _forget_histogram(scratch)
            for node in order:
                if scratch.stop[0]:
                    return
                leaves = _select_leaves(header, items, batch, node, word, slots, scratch)
                if leaves == 0:
                    continue
                chosen = batch.items[batch.offsets[node] : batch.offsets[node + 1]]
                counts = out[lane:, batch.offsets[node] :]
                # Both costs are in rough cycles.
                vectors = _list_vectors(scratch, (slots + 511) // 512)
                by_bitmaps = len(chosen) * (2 * vectors + 2)
                by_histogram = (leaves + 20) * (1.5 * scratch.node_columns[node] + 3) + 8 * len(chosen)
                if len(header.leaf_lanes) or by_histogram < by_bitmaps:
                    _fill_histogram(header, items, chosen, word, (slots + 63) // 64, scratch)
                    _read_histogram(header, items, chosen, scratch, counts, power)
                else:
                    _count_by_bitmaps(
                        header, items, chosen, word, (slots + 63) // 64, vectors, scratch, counts[0], power
                    )


@helper
def _fill(array: np.ndarray, value: Any) -> None:
    for place in range(len(array)):
        array[place] = value


@helper
def _select_leaves(
    header: Header, items: ItemTable, batch: Batch, node: int, word: int, slots: int, scratch: Scratch
) -> int:
    """Put the node's leaves in `scratch.mask`, padded with zeros to whole vectors, and count them."""
    words, mask = (slots + 63) // 64, scratch.mask
    for place in range((words + 7) // 8 * 8):
        mask[place] = _ONES if place < words else _ZERO
    mask[words - 1] = _ONES >> np.uint64(-slots % 64)
    for step in range(batch.paths.shape[1]):
        item = batch.paths[node, step]
        if item >= 0:
            if not scratch.has_bitmap[item]:
                _make_bitmap(header, items, item, word, words, scratch)
            bitmap = scratch.bitmaps[item]
            for place in range(words):
                mask[place] &= bitmap[place]
    leaves = 0
    for place in range(words):
        leaves += _popcount(mask[place])
    return leaves


@helper
def _list_vectors(scratch: Scratch, vectors: int) -> int:
    """List the mask's vectors that are not empty. Leaves are sorted, so a node often has long gaps."""
    listed = 0
    for vector in range(vectors):
        bits, words = _ZERO, scratch.mask[8 * vector :]
        for place in range(8):
            bits |= words[place]
        scratch.vectors[listed] = vector
        listed += bits != 0
    return listed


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
def _count_by_bitmaps(
    header: Header, items: ItemTable, chosen: np.ndarray, word: int, words: int, vectors: int,
    scratch: Scratch, counts: np.ndarray, power: int,
) -> None:  # fmt: skip
    for place in range(len(chosen)):
        if not scratch.has_bitmap[chosen[place]]:
            _make_bitmap(header, items, chosen[place], word, words, scratch)
    last, maps = len(chosen) - 1, scratch.bitmaps
    for place in range(0, len(chosen), 4):
        second, third, fourth = min(place + 1, last), min(place + 2, last), min(place + 3, last)
        four = (maps[chosen[place]], maps[chosen[second]], maps[chosen[third]], maps[chosen[fourth]])
        packed = _count_four(scratch.mask, four, scratch.vectors, vectors)
        for offset in range(min(4, len(chosen) - place)):
            counts[place + offset] += ((packed >> (16 * offset)) & 0xFFFF) << power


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
    header: Header, items: ItemTable, chosen: np.ndarray, word: int, words: int, scratch: Scratch
) -> None:
    """Make the histogram that of `scratch.mask`. After `x <= 3`, that of `x <= 4` needs only the new leaves."""
    lanes, histogram, mask = SUM_LANES if len(header.leaf_lanes) else 1, scratch.histogram, scratch.mask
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
            slot = np.uint64(64 * place + _popcount(~bits & (bits - _ONE)))
            bits &= bits - _ONE
            codes = scratch.codes[slot]
            if lanes == 1:
                for step in range(len(columns)):
                    histogram[bases[step] + codes[columns[step]]] += 1
            else:
                leaf = header.leaf_lanes[np.uint64(64 * word) + slot]
                for step in range(len(columns)):
                    _add_lanes(histogram, bases[step] + codes[columns[step]], leaf)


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


# The rest is LLVM. Explicit vectors become AVX-512, AVX2 or NEON without relying on the loop vectoriser.


@intrinsic
def _popcount(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


def _vector_at(context: Any, builder: Any, array_type: Any, array: Any, length: int, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, ir.VectorType(_I64, length).as_pointer()), [index])


@intrinsic
def _add_lanes(_: Any, histogram: Any, cell: Any, leaf: Any) -> Any:
    """histogram[4 * cell : 4 * cell + 4] += leaf"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = _vector_at(context, builder, histogram, values[0], SUM_LANES, values[1])
        source = _vector_at(context, builder, leaf, values[2], SUM_LANES, _I64(0))
        builder.store(
            builder.add(builder.load(target, align=8), builder.load(source, align=8)), target, align=8
        )

    return types.void(histogram, types.int64, leaf), generate


@intrinsic
def _count_four(_: Any, mask: Any, bitmaps: Any, vectors: Any, count: Any) -> Any:
    """The bits that `mask` shares with each of four bitmaps, as four 16-bit fields. One load serves all four."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(_I64, 8)

        def call(name: str, result: Any, value: Any) -> Any:
            function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [vector]), name)
            return builder.call(function, [value])

        sums = [cgutils.alloca_once_value(builder, vector([0] * 8)) for _ in range(4)]
        listed = context.make_array(vectors)(context, builder, values[2]).data
        with cgutils.for_range(builder, values[3]) as loop:
            index = builder.load(builder.gep(listed, [loop.index]))
            selected = builder.load(_vector_at(context, builder, mask, values[0], 8, index), align=8)
            for total, bitmap in zip(sums, cgutils.unpack_tuple(builder, values[1])):
                bits = builder.load(_vector_at(context, builder, bitmaps.dtype, bitmap, 8, index), align=8)
                shared = call("llvm.ctpop.v8i64", vector, builder.and_(selected, bits))
                builder.store(builder.add(builder.load(total), shared), total)
        packed = builder.load(sums[0])
        for place in (1, 2, 3):
            packed = builder.or_(packed, builder.shl(builder.load(sums[place]), vector([16 * place] * 8)))
        return call("llvm.vector.reduce.add.v8i64", _I64, packed)

    return types.int64(mask, bitmaps, vectors, types.int64), generate
