"""How strong and how honest the tests and intervals are.

python scripts/power.py [effects] [intervals] [noise]
"""

import math
import sys

import numpy as np
import pyarrow as pa

import oocsd
from measure import heading, row
from oocsd.stats.distribution import Distribution, bucket_counts
from oocsd.stats.means import log_p_of_mean
from tables import noise_table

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
NOISE_QUESTIONS = {
    "two classes": ("binary", {}),
    "four classes": ("classes", {}),
    "a skewed number": ("skewed", {}),
    "two classes, with value sets": ("binary", {"value_sets": True}),
    "a skewed number, with value sets": ("skewed", {"value_sets": True, "size_exponent": 0.5}),
    "two classes, with a hold-out": ("binary", {"holdout": 0.3}),
}


def log_p_of(values, hypotheses=1):
    """The test as `mine` runs it on a table of these values: a function of a mean's excess and a size."""
    buckets = bucket_counts(values - np.median(values), np.ones(len(values)))
    residuals = Distribution.of_buckets(buckets).residuals(1)
    return lambda excess, size: log_p_of_mean(excess, size, residuals, hypotheses)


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


def false_alarms(question, keep, tables):
    kind, options = NOISE_QUESTIONS[question]
    results = (
        oocsd.mine(noise_table(seed, kind), target="y", keep=keep, details=False, **options)
        for seed in range(tables)
    )
    return sum(any(one.significant for one in result.subgroups) for result in results)


def noise_alarms(kind, tables, rows=600):
    """How many tables of noise give a significant finding. Weights differ widely, by column or by row."""
    alarms = 0
    for seed in range(tables):
        rng = np.random.default_rng(seed)
        table = {f"c{n}": rng.integers(2 + 2 * n, size=rows) for n in range(4)}
        scale = 10.0 ** (table["c1"] % 3) * rng.lognormal(0, 0.5 * table["c0"] + 0.2)
        scale = scale if seed % 3 else rng.lognormal(0, 2, rows)
        d = np.ceil(scale) if kind == "ratio" else scale
        # A ratio's rows vary as sums of d draws, or as d times one draw.
        amounts = rng.gamma(d, 20) if seed % 2 else d * rng.gamma(1, 20, rows)
        y = {
            "weighted rate": rng.random(rows) < 0.1,
            "weighted mean": rng.lognormal(size=rows),
            "ratio": amounts,
        }[kind]
        question = {"per" if kind == "ratio" else "weight": "d", "size_exponent": [1, 1, 0.5, 0.5][seed % 4]}
        result = oocsd.mine(
            pa.table(table | {"y": y, "d": d}), target="y", keep="diverse", details=False, **question
        )
        alarms += any(one.significant for one in result.subgroups)
    return alarms


def effects():
    shares = (0.005, 0.02, 0.1, 0.25, 0.5)
    heading("Effect needed, over that of permutations", *(f"{share:.1%} of the rows" for share in shares))
    for shape in SHAPES:
        cases = [(rows, level, round(200 / level)) for rows in (1000, 10_000) for level in (0.05, 0.001)]
        ratios = [[effect_ratio(shape, rows, share, *test) for rows, *test in cases] for share in shares]
        row(shape, *(f"{np.nanmin(found):.2f} to {np.nanmax(found):.2f}" for found in ratios))


def intervals():
    sizes = (10, 30, 100, 1000, 5000)
    heading("Coverage of the 95% interval", *(f"{size:,} rows" for size in sizes))
    for shape in SHAPES:
        found = [coverage(shape, size, 1000) for size in sizes]
        row(shape, *(f"{covering / given:.1%} of {given}" if given else "none" for given, covering in found))


def noise():
    heading("Target", "Tables of noise with a significant finding")
    for kind in ("weighted rate", "weighted mean", "ratio"):
        row(kind, f"{noise_alarms(kind, 100)} of 100")
    heading("Question", "`--keep diverse`", "Drivers")
    for question in NOISE_QUESTIONS:
        row(question, *(f"{false_alarms(question, keep, 100)} of 100" for keep in ("diverse", "drivers")))


if __name__ == "__main__":
    for study in sys.argv[1:] or ["effects", "intervals", "noise"]:
        globals()[study]()
