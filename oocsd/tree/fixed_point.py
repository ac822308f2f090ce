"""Numeric targets as integers, so that a sum does not depend on the order of its terms.

A value is a whole number of units from the centre, 52 bits at most, split into limbs of 26 bits. Each limb
can be summed over 100 billion rows in 64 bits.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from oocsd.errors import DataError
from oocsd.schema import Target

LIMB = 1 << 26
COUNT, HIGH, LOW, SQUARES = 0, 1, 2, slice(3, 6)  # rows of `Leaves.stats`
SUM_LIMIT = 1 << 62


def unit_for(largest_distance: float) -> float:
    return math.ldexp(1.0, math.frexp(max(largest_distance, 1e-300))[1] - 52)


def encode_values(values: np.ndarray, target: Target) -> np.ndarray:
    """`Leaves.stats` for single rows."""
    units = np.rint((values - target.centre) / target.unit)
    squares = np.rint(units * units / LIMB)
    if not squares.sum() / LIMB**2 < SUM_LIMIT:
        raise out_of_range(target)
    square_top, square_rest = _split(squares, LIMB**2)
    return np.array(
        [np.ones(len(units)), *_split(units, LIMB), square_top, *_split(square_rest, LIMB)], np.int64
    )


def out_of_range(target: Target) -> DataError:
    return DataError(
        f"the new values of {target.name!r} dwarf those that the store was built for; build it again"
    )


def mean_units(stats: np.ndarray) -> np.ndarray:
    return (stats[HIGH] * float(LIMB) + stats[LOW]) / stats[COUNT]


def exact_mean(sums: Sequence[int], target: Target) -> float:
    units = Fraction(join_limbs([sums[HIGH], sums[LOW]]), sums[COUNT])
    return float(Fraction(target.centre) + units * Fraction(target.unit))


def join_limbs(limbs: Sequence[int] | np.ndarray) -> int:
    """The exact integer that limbs stand for, the most significant first."""
    total = 0
    for limb in limbs:
        total = total * LIMB + int(limb)
    return total


def _split(whole: np.ndarray, base: int) -> tuple[np.ndarray, np.ndarray]:
    high = np.floor(whole / base)
    return high, whole - high * base
