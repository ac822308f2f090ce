"""How the test of means compares with a permutation test, and how often its intervals cover.

python scripts/power.py
"""

import math

import numpy as np
import pyarrow as pa

import oocsd
from measure import heading, row
from oocsd.schema import Target
from oocsd.stats.means import log_p_of_mean
from oocsd.tree.fixed_point import encode_values, unit_for
from oocsd.tree.leaves import Leaves
from oocsd.tree.totals import BUCKET_WIDTH, Totals

# How to draw each shape, and its true mean.
SHAPES = {
    "normal": (lambda rng, rows: rng.normal(size=rows), 0),
    "uniform": (lambda rng, rows: rng.random(rows), 0.5),
    "ratings": (lambda rng, rows: rng.binomial(4, 0.7, rows) + 1.0, 3.8),
    "exponential": (lambda rng, rows: rng.exponential(size=rows), 1),
    "mostly zero": (
        lambda rng, rows: rng.lognormal(size=rows) * (rng.random(rows) < 0.05),
        0.05 * math.exp(0.5),
    ),
    "lognormal 2": (lambda rng, rows: rng.lognormal(0, 2, rows), math.exp(2)),
    "lognormal 2, low": (lambda rng, rows: -rng.lognormal(0, 2, rows), -math.exp(2)),
    "Pareto 1.2": (lambda rng, rows: rng.pareto(1.2, rows), 5),
}


def log_p_of(values, hypotheses=1):
    """The test as `mine` runs it on a table of these values: a function of a mean's excess and a size."""
    centre = np.median(values)
    target = Target("y", "float", centre=centre, unit=unit_for(np.abs(values - centre).max()))
    totals = Totals.of(Leaves(np.zeros((1, len(values)), np.uint8), encode_values(values, target)))
    residuals = totals.distribution().residuals(1 + BUCKET_WIDTH)
    return lambda excess, size: log_p_of_mean(excess / target.unit, size, residuals, hypotheses)


def effect_ratio(shape, rows, share, level, draws):
    """The effect that the test needs at this level, over that which permutations need. Below 1 is invalid."""
    rng, size = np.random.default_rng(0), round(rows * share)
    values = SHAPES[shape][0](rng, rows)
    # A shuffled table holds many random sets, which is far quicker than drawing each.
    sets = rows // size
    shuffles = (rng.permutation(values)[: sets * size].reshape(sets, size) for _ in range(draws // sets + 1))
    means = np.concatenate([sets.mean(axis=1) for sets in shuffles]).round(9)
    accepted = np.quantile(means, 1 - level, method="lower")
    rejected = means[means > accepted]
    if not len(rejected):  # no effect is large enough for permutations either
        return math.nan
    needed = rejected.min() - values.mean()
    log_p, low, high = log_p_of(values, max(1, round(0.05 / level))), 0.5, 2.0
    for _ in range(9):
        middle = (low + high) / 2
        low, high = (low, middle) if log_p(middle * needed, size) <= math.log(level) else (middle, high)
    # No set has a mean between those two, so a test that rejects from there on is the permutation test.
    return max(high, 1) if high * needed > accepted - values.mean() else high


def coverage(shape, size, groups):
    """Of many groups from one distribution, how many get an interval, and how many of those hold the true mean."""
    draw, mean = SHAPES[shape]
    labels = np.repeat(np.arange(groups), size)
    table = pa.table({"group": labels, "y": draw(np.random.default_rng(0), len(labels))})
    found = oocsd.mine(
        table, target="y", quality="mean", categorical="group", keep="all", k=groups, details=False
    )
    intervals = [one.interval for one in found.subgroups if one.interval]
    return len(intervals), sum(low <= mean <= high for low, high in intervals)


if __name__ == "__main__":
    shares, sizes = (0.005, 0.02, 0.1, 0.25, 0.5), (10, 30, 100, 1000, 5000)
    heading("Effect needed, over that of permutations", *(f"{share:.1%} of the rows" for share in shares))
    for shape in SHAPES:
        cases = [(rows, level, round(200 / level)) for rows in (1000, 10_000) for level in (0.05, 0.001)]
        ratios = [[effect_ratio(shape, rows, share, *test) for rows, *test in cases] for share in shares]
        row(shape, *(f"{np.nanmin(found):.2f} to {np.nanmax(found):.2f}" for found in ratios))
    heading("Coverage of the 95% interval", *(f"{size:,} rows" for size in sizes))
    for shape in SHAPES:
        found = [coverage(shape, size, 1000) for size in sizes]
        row(shape, *(f"{covering / given:.1%} of {given}" if given else "none" for given, covering in found))
