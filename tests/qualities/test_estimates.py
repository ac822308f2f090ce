"""Each optimistic estimate is the paper's, and bounds every subset."""

import numpy as np
import pyarrow as pa
import pytest

import oocsd
import reference
from oocsd.qualities import find_quality
from oocsd.qualities.quality import BoundLimits, keys

TIGHT, CLASSIC = "tight", "classic"
MULTI_CLASS = ["split", "gini", "chi2"]


def bound(quality, counts, totals, level, exponent=1, **options):
    scorer = find_quality(quality)(np.array(totals), exponent)
    return scorer.bound_keys(str(level), np.array(counts)[:, None], BoundLimits(**options))[0]


def random_counts(seed, classes, most):
    rng = np.random.default_rng(seed)
    totals = rng.integers(1, most, classes)
    counts = np.where(rng.random(classes) < 0.3, totals, rng.integers(0, totals + 1))
    return (counts * (rng.random(classes) < 0.85)).tolist(), totals.tolist()


def test_figure_1_of_the_paper():
    urban, totals = [1, 0, 2], [1, 2, 3]  # High, Low, Medium
    assert bound("split", urban, totals, TIGHT) == pytest.approx(1.05556, abs=1e-5)
    assert bound("split", urban, totals, 3) == pytest.approx(1.05556, abs=1e-5)
    assert bound("split", urban, totals, 1) == pytest.approx(1.52778, abs=1e-5)
    table = {
        "Cost": ["High", "Medium", "Medium", "Medium", "Low", "Low"],
        "Specialty": ["Surgery", "Internal Med", "Psychiatry", "Internal Med", "Surgery", "Surgery"],
        "Region": ["Urban"] * 3 + ["Rural"] * 3,
    }
    [best] = oocsd.mine(
        pa.table(table), target="Cost", quality="split", depth=1, k=1, keep="diverse"
    ).subgroups
    assert (best.description, best.quality) == ("Specialty = Surgery", pytest.approx(1.16667, abs=1e-5))


@pytest.mark.parametrize("quality", MULTI_CLASS)
def test_every_estimate_bounds_every_subset_and_tight_is_reached(quality):
    for seed in range(60):
        counts, totals = random_counts(seed, 2 + seed % 4, 6)
        best = reference.best_subset_quality(quality, counts, totals)
        assert bound(quality, counts, totals, TIGHT) == pytest.approx(best, rel=1e-10)
        for level in (TIGHT, *range(1, len(counts) + 1)):
            assert bound(quality, counts, totals, level) >= reference.key(best)


@pytest.mark.parametrize("exponent", [1, 0.5, 0])
def test_bounds_of_ps(exponent):
    for seed in range(40):
        counts, totals = random_counts(seed, 2, 15)
        best = reference.best_subset_quality("ps", counts, totals, exponent)
        tight, classic = (bound("ps", counts, totals, level, exponent) for level in (TIGHT, CLASSIC))
        assert tight == pytest.approx(best, rel=1e-10)
        assert tight <= classic
    assert bound("ps", [3, 5], [10, 30], CLASSIC) == 8 * 0.75


@pytest.mark.parametrize("quality", MULTI_CLASS)
def test_tight_equals_corners_and_doubling_d_never_loosens(quality):
    for seed in range(300):
        counts, totals = random_counts(seed, 2 + seed % 11, [4, 90, 10**9][seed % 3])
        corners = bound(quality, counts, totals, len(counts))
        assert bound(quality, counts, totals, TIGHT) == pytest.approx(corners, rel=1e-10)
        assert bound(quality, counts, totals, TIGHT, threshold=corners) == pytest.approx(corners, rel=1e-10)
        one, two, four = (bound(quality, counts, totals, d) for d in (1, 2, 4))
        assert corners <= four * (1 + 1e-10) <= two * (1 + 2e-10) <= one * (1 + 3e-10)
        if len(counts) == 2:
            assert one == pytest.approx(corners, rel=1e-10)


@pytest.mark.parametrize("quality", ["split", "gini"])
def test_a_spent_step_budget_prunes_no_more_than_oe1(quality):
    counts, totals = [5, 9, 3, 8, 7, 2], [50, 10, 4, 30, 9, 80]
    assert bound(quality, counts, totals, TIGHT, steps=1) == bound(quality, counts, totals, 1)


def test_the_order_of_classes_cannot_break_a_tie():
    totals = np.array([8, 20, 44, 88, 91, 92, 340])
    qualities = set()
    for seed in range(30):
        order = np.random.default_rng(seed).permutation(len(totals))
        counts = np.where(order == 0, 8, 0)[:, None]
        qualities.add(keys(find_quality("chi2")(totals[order]).score(counts))[0])
    assert qualities == {675.0}
