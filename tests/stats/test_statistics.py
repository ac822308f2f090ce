"""Tests and intervals, against scipy and against permutations."""

import math
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import oocsd
from oocsd.boxes.gumbel import fit_gumbel
from oocsd.stats.classes import log_upper_tail
from oocsd.stats.corrections import corrected
from oocsd.stats.distribution import Distribution
from oocsd.stats.intervals import mean_interval, rate_interval, student_quantile
from power import SHAPES, coverage, effect_ratio, log_p_of


def test_the_exact_test_equals_scipys():
    for size, all_positives, rows in (
        (5, 7, 20),
        (30, 30, 60),
        (200, 40, 1000),
        (270, 280, 300),
        (900, 10**6, 10**7),
    ):
        counts = range(min(size, all_positives, 300) + 1)
        expected = stats.hypergeom.sf(np.array(counts) - 1, rows, all_positives, size)
        found = [math.exp(log_upper_tail(positives, size, all_positives, rows)) for positives in counts]
        assert found == pytest.approx(expected, rel=1e-6, abs=0)


def test_intervals_and_the_gumbel_fit_equal_scipys():
    for positives, size in ((0, 9), (8, 10), (10, 10), (3, 5000)):
        expected = stats.binomtest(positives, size).proportion_ci(method="wilson")
        assert rate_interval(positives, size) == pytest.approx(tuple(expected))
    freedoms = [*range(1, 40), 10**6]
    assert list(map(student_quantile, freedoms)) == pytest.approx(stats.t.ppf(0.975, freedoms), rel=1e-4)
    maxima = stats.gumbel_r.rvs(300, 12, size=20, random_state=0).tolist()
    assert fit_gumbel(maxima) == pytest.approx(stats.gumbel_r.fit(maxima))


def test_holms_correction():
    assert corrected(np.log([0.04, 0.01, 0.03]).tolist(), [1] * 3, True) == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_test_of_means_is_valid_and_nearly_as_strong_as_permutations(shape):
    ratios = [effect_ratio(shape, 1000, share, 0.02, draws=20_000) for share in (0.005, 0.05, 0.5)]
    assert min(ratios) >= 0.98 and max(ratios) <= 1.15


@pytest.mark.parametrize(
    ("rows", "ones", "size"), [(40, 12, 20), (2000, 200, 10), (2000, 900, 1000), (10**5, 300, 500)]
)
def test_far_in_the_tail_the_test_of_means_follows_the_exact_one(rows, ones, size):
    values, usual = np.arange(rows) < ones, ones / rows
    for level in (1e-3, 1e-6):
        count = int(stats.hypergeom.isf(level, rows, ones, size))
        exact = stats.hypergeom.logsf(count - 1, rows, ones, size)
        log_p, excess = log_p_of(values.astype(float), hypotheses=round(0.05 / level)), count / size - usual
        assert log_p(1.15 * excess, size) - 0.01 <= exact <= log_p(excess, size)


def test_a_straight_line_on_thirty_rows_is_significant():
    best = oocsd.mine(pa.table({"x": range(30), "y": range(0, 90, 3)}), target="y").subgroups[0]
    assert (best.description, best.size) == ("x > 14", 15)
    assert best.p_value < 1e-4


@pytest.mark.parametrize(
    ("shape", "size", "is_given"),
    [
        ("normal", 30, True),
        ("exponential", 200, True),
        ("lognormal 2", 30, False),
        ("lognormal 2", 100, False),
    ],
)
def test_an_interval_of_a_mean_covers_or_is_not_given(shape, size, is_given):
    given, covering = coverage(shape, size, groups=400)
    assert given == 400 * is_given
    assert covering >= 0.92 * given


def test_a_few_large_values_among_zeros_get_no_interval_though_the_table_is_symmetric():
    table = Distribution(np.array([0.0, 1.0]), np.array([500, 500]))
    assert mean_interval(0.03, 0.03 * 0.97, 100, table) is None
    assert mean_interval(0.4, 0.4 * 0.6, 100, table) is not None


def test_equal_values_get_no_interval():
    table = pa.table({"x": list("ab") * 20, "y": [9.5 if n % 2 else n / 10 for n in range(40)]})
    [best] = oocsd.mine(table, target="y").subgroups
    assert (best.mean, best.interval) == (9.5, None)


def test_the_test_of_a_small_groups_mean_needs_little_memory():
    log_p = log_p_of(np.random.default_rng(0).normal(size=200_000), hypotheses=1000)
    tracemalloc.start()
    found, (_, peak) = log_p(2.2, 3), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == pytest.approx(stats.norm.logsf(2.2 * 3**0.5), abs=0.6)
    assert peak < 20e6
