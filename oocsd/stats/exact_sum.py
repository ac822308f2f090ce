"""Sums of floats that do not depend on the order of their terms."""

import numpy as np

_LEAST_EXPONENT = -1073  # of a double, as `frexp` gives it
ONE = 1 << (53 - _LEAST_EXPONENT)  # every float is a whole number of parts of this size


def exact_sum(values: np.ndarray) -> int:
    """The sum of up to 2^25 finite floats, times ONE."""
    fractions, exponents = np.frexp(values)
    high, places = np.floor(fractions * 2.0**26), np.subtract(exponents, _LEAST_EXPONENT, dtype=np.intp)
    highs, lows = np.bincount(places, high), np.bincount(places, (fractions * 2.0**26 - high) * 2.0**27)
    shifts = np.flatnonzero((highs != 0) | (lows != 0)).tolist()
    return sum(((int(highs[shift]) << 27) + int(lows[shift])) << shift for shift in shifts)
