"""95% intervals."""

import math

from oocsd.stats.distribution import Distribution

_Z = 1.959963984540054  # of a 95% interval
_ROWS_PER_SQUARED_SKEW = 25  # Cochran's rule, at which Student's interval covers about 94%
_FOREIGN_DEVIATIONS = 1000  # values this far off, such as placeholders, say nothing of a subgroup's shape


def rate_interval(positives: float, size: float) -> tuple[float, float]:
    """Wilson's interval."""
    centre = positives + _Z**2 / 2
    spread = _Z * math.sqrt(positives * (size - positives) / size + _Z**2 / 4)
    low, high = (centre - spread) / (size + _Z**2), (centre + spread) / (size + _Z**2)
    return low if positives else 0.0, high if positives < size else 1.0


def count_interval(events: float) -> tuple[float, float]:
    """For the mean of a Poisson count. It is Wilson's, on endless rows."""
    centre, spread = events + _Z**2 / 2, _Z * math.sqrt(events + _Z**2 / 4)
    return centre - spread if events else 0.0, centre + spread


def rate_difference_interval(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    """Newcombe's, for the second rate less the first. Each comes with its number of rows."""
    (below_first, above_first), (below_second, above_second) = (
        [abs(end - rate) for end in rate_interval(rate * size, size)] for rate, size in (first, second)
    )
    change = second[0] - first[0]
    return change - math.hypot(below_second, above_first), change + math.hypot(above_second, below_first)


def normal_interval(level: float, error: float) -> tuple[float, float]:
    return level - _Z * error, level + _Z * error


def usual_error(interval: tuple[float, float]) -> float:
    """The standard error that would give so wide an interval."""
    return (interval[1] - interval[0]) / (2 * _Z)


def mean_interval(mean: float, variance: float, size: int, table: Distribution) -> tuple[float, float] | None:
    """Student's interval, or none where the rows are too few for the skew.

    A small sample from a long tail looks tame, so the skew is judged from the whole table.
    """
    deviation = math.sqrt(variance)
    skew = table.within(mean, _FOREIGN_DEVIATIONS * deviation).skew
    # Values that spread widely beside an end of their range must be at least this skewed.
    room = max(min(mean - table.values[0], table.values[-1] - mean), 0)
    least_skew = deviation / room - room / deviation if room else 0
    return student_interval(mean, deviation / math.sqrt(size), size, max(abs(skew), least_skew))


def student_interval(level: float, error: float, size: float, skew: float) -> tuple[float, float] | None:
    """From the standard `error`. `size` is the effective number of rows."""
    if size < max(2, _ROWS_PER_SQUARED_SKEW * skew**2):
        return None
    spread = student_quantile(int(size) - 1) * error
    return level - spread, level + spread


def student_quantile(freedom: int) -> float:
    """By Fisher's expansion, to within 0.01%. scipy.special would add 15% and 14 MB to a small run."""
    terms = (
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
        (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    )
    expanded = _Z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    return {1: 12.70620, 2: 4.302653, 3: 3.182446, 4: 2.776445, 5: 2.570582}.get(freedom, expanded)
