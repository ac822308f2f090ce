"""Tails of the normal and Student's distributions, as far out as corrected p-values need them.

scipy.special has the same, but importing it would add 15% to a small run.
"""

import math


def log_normal_tail(z_squared: float) -> float:
    """log P(Z > z), for z from 0 up."""
    if z_squared < 1000:
        return math.log(math.erfc(math.sqrt(z_squared / 2)) / 2)
    return -(z_squared + math.log(2 * math.pi * z_squared)) / 2


def as_normal(t_squared: float, freedom: float) -> float:
    """The z^2 that is about as rare as this t^2, and never much rarer (Wallace, 1959)."""
    return max(0.0, freedom - 0.5) * math.log1p(t_squared / freedom) if freedom > 0 else 0.0


def log_chi_squared_tail(value: float, freedom: float) -> float:
    """By Wilson and Hilferty's cube root, which errs on the safe side far out."""
    variance = 2 / (9 * freedom)
    z = ((max(value, 0) / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance)
    return log_normal_tail(z * z) if z > 0 else 0.0
