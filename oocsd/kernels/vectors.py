"""Vector operations for kernels, in LLVM. They become AVX-512, AVX2 or NEON."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from oocsd.kernels import VECTOR_LANES

_I8, _I64 = ir.IntType(8), ir.IntType(64)


@intrinsic
def popcount(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Its place. There must be one."""
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.cttz(
        values[0], ir.IntType(1)(1)
    )


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [one.type for one in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _vector_at(context: Any, builder: Any, array_type: Any, array: Any, length: int, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, ir.VectorType(_I64, length).as_pointer()), [index])


@intrinsic
def fill_bytes(_: Any, array: Any, byte: Any) -> Any:
    """Of a contiguous array. A loop in its place would be unrolled anew at each call, which is slow to compile."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        own = context.make_array(array)(context, builder, values[0])
        cgutils.memset(builder, own.data, builder.mul(own.nitems, own.itemsize), values[1])

    return (types.void(array, types.uint8), generate) if array.layout == "C" else None


@intrinsic
def add_lanes(_: Any, histogram: Any, cell: Any, lanes: Any, leaf: Any) -> Any:
    """histogram[4 * cell : 4 * cell + 4] += lanes[4 * leaf : 4 * leaf + 4]"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = _vector_at(context, builder, histogram, values[0], VECTOR_LANES, values[1])
        source = _vector_at(context, builder, lanes, values[2], VECTOR_LANES, values[3])
        builder.store(
            builder.add(builder.load(target, align=8), builder.load(source, align=8)), target, align=8
        )

    return types.void(histogram, types.int64, lanes, types.int64), generate


@intrinsic
def set_lanes(_: Any, lanes: Any, leaf: Any, numbers: Any) -> Any:
    """lanes[4 * leaf : 4 * leaf + 4] = numbers, in one store."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.VectorType(_I64, VECTOR_LANES)(None)
        for place, number in enumerate(cgutils.unpack_tuple(builder, values[2])):
            vector = builder.insert_element(vector, builder.sext(number, _I64), _I64(place))
        builder.store(
            vector, _vector_at(context, builder, lanes, values[0], VECTOR_LANES, values[1]), align=8
        )

    return types.void(lanes, types.int64, numbers), generate


@intrinsic
def masked_sum(_: Any, numbers: Any, mask: Any) -> Any:
    """Of the numbers whose bits are set. There must be one for each bit, since masked loads are slow on some CPUs."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # A whole word's sums would not fit in the registers of AVX2.
        own = ir.VectorType(context.get_value_type(numbers.dtype), 16)
        wide, flags = ir.VectorType(_I64, 16), ir.VectorType(ir.IntType(1), 16)
        first = builder.bitcast(
            context.make_array(numbers)(context, builder, values[0]).data, own.as_pointer()
        )
        words, total = (
            context.make_array(mask)(context, builder, values[1]),
            cgutils.alloca_once_value(builder, wide(None)),
        )
        quarters = builder.bitcast(words.data, ir.IntType(16).as_pointer())
        with cgutils.for_range(builder, builder.mul(words.nitems, _I64(4))) as loop:
            is_set = builder.bitcast(builder.load(builder.gep(quarters, [loop.index])), flags)
            chosen = builder.select(
                is_set, builder.load(builder.gep(first, [loop.index]), align=4), own(None)
            )
            builder.store(builder.add(builder.load(total), builder.sext(chosen, wide)), total)
        return _call(builder, "llvm.vector.reduce.add.v16i64", _I64, builder.load(total))

    return types.int64(numbers, mask), generate


@intrinsic
def has_bits(_: Any, mask: Any, vector: Any) -> Any:
    """Whether mask[8 * vector : 8 * vector + 8] has a bit set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.load(_vector_at(context, builder, mask, values[0], 8, values[1]), align=8)
        is_set = builder.icmp_unsigned("!=", words, words.type([0] * 8))
        return builder.icmp_unsigned("!=", builder.bitcast(is_set, _I8), _I8(0))

    return types.boolean(mask, types.int64), generate


@intrinsic
def count_four(_: Any, mask: Any, bitmaps: Any, vectors: Any, count: Any) -> Any:
    """The bits that `mask` shares with each of four bitmaps, as four 16-bit fields. One load serves all four."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(_I64, 8)
        sums = [cgutils.alloca_once_value(builder, vector([0] * 8)) for _ in range(4)]
        listed = context.make_array(vectors)(context, builder, values[2]).data
        with cgutils.for_range(builder, values[3]) as loop:
            index = builder.load(builder.gep(listed, [loop.index]))
            selected = builder.load(_vector_at(context, builder, mask, values[0], 8, index), align=8)
            for total, bitmap in zip(sums, cgutils.unpack_tuple(builder, values[1])):
                bits = builder.load(_vector_at(context, builder, bitmaps.dtype, bitmap, 8, index), align=8)
                shared = _call(builder, "llvm.ctpop.v8i64", vector, builder.and_(selected, bits))
                builder.store(builder.add(builder.load(total), shared), total)
        packed = builder.load(sums[0])
        for place in (1, 2, 3):
            packed = builder.or_(packed, builder.shl(builder.load(sums[place]), vector([16 * place] * 8)))
        return _call(builder, "llvm.vector.reduce.add.v8i64", _I64, packed)

    return types.int64(mask, bitmaps, vectors, types.int64), generate


@intrinsic
def decode_word(_: Any, fine: Any, planes: Any, fine_bits: Any, word: Any, codes: Any) -> Any:
    """codes[:64] = the numbers in a word's slots. The `fine` planes have their low bits, and may stop short."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        short = ir.IntType(16)
        vector = ir.VectorType(short, 64)
        total = cgutils.alloca_once_value(builder, vector(None))
        for kind, value, lowest in ((fine, values[0], _I64(0)), (planes, values[1], values[2])):
            array = context.make_array(kind)(context, builder, value)
            with cgutils.for_range(builder, builder.extract_value(array.shape, 0)) as loop:
                bits = cgutils.get_item_pointer(context, builder, kind, array, [loop.index, values[3]])
                bit = builder.trunc(builder.shl(_I64(1), builder.add(loop.index, lowest)), short)
                first = builder.insert_element(vector(None), bit, _I64(0))
                each = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
                is_set = builder.bitcast(builder.load(bits), ir.VectorType(ir.IntType(1), 64))
                builder.store(
                    builder.or_(builder.load(total), builder.select(is_set, each, vector(None))), total
                )
        data = context.make_array(codes)(context, builder, values[4]).data
        builder.store(builder.load(total), builder.bitcast(data, vector.as_pointer()), align=2)

    return types.void(fine, planes, types.int64, types.int64, codes), generate
