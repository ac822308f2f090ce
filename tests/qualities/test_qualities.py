"""Qualities from outside the package."""

import json

import numpy as np
import pyarrow as pa
import pytest

import oocsd
import reference
from helpers import answer, assert_same, random_table
from oocsd.qualities import QUALITIES
from oocsd.qualities.quality import ClassQuality


def split(counts, totals):
    n = counts.sum(axis=0)
    return ((counts * totals.sum() - n * totals) ** 2).sum(axis=0) / (n * totals.sum() ** 2)


def most_positives(counts, totals):
    return counts[0] * (1 - totals[0] / totals.sum())


class Excess(ClassQuality):
    """Positives beyond expectation."""

    name = "excess"
    target = "one class"
    is_convex = True

    def score(self, counts):
        return (counts[0] * self.rows - counts.sum(axis=0) * self.totals[0]) / self.rows


@pytest.mark.parametrize("seed", range(12))
def test_a_function_of_the_counts_equals_brute_force_pruned_or_not(seed):
    table, question = (
        random_table(seed, classes=2 + seed % 3),
        {"target": "y", "keep": ["all", "diverse"][seed % 2]},
    )
    expected = reference.mine(table, **question, quality="split")
    for quality in (split, oocsd.custom_quality(split, convex=True)):
        assert_same(answer(oocsd.mine(pa.table(table), **question, quality=quality)), expected)


def test_a_declared_convexity_or_bound_prunes(customers, tmp_path):
    def excess(counts, totals):
        return counts[0] - counts.sum(axis=0) * totals[0] / totals.sum()

    qualities = [
        excess,
        oocsd.custom_quality(excess, convex=True),
        oocsd.custom_quality(excess, bound=most_positives),
        "ps",
    ]
    plain, *pruned = (
        oocsd.mine(customers, target="churned", quality=one, k=3, keep="all") for one in qualities
    )
    assert len({result.search.nodes for result in pruned}) == 1
    assert pruned[0].search.nodes < plain.search.nodes / 2
    for result in pruned:
        assert_same(answer(result), answer(plain))
    assert plain.quality == "excess"
    assert [one.size for one in oocsd.apply(plain, customers).subgroups] == [
        one.size for one in plain.subgroups
    ]


def test_a_registered_class_works_from_the_command_line(customers, cli, monkeypatch):
    monkeypatch.setitem(QUALITIES, "excess", Excess)
    own, usual = (
        json.loads(cli("mine", customers, "--target", "churned", "--quality", name, "--format", "json").out)
        for name in ("excess", "ps")
    )
    assert (own["quality"], own["subgroups"], own["search"]["nodes"]) == (
        "excess",
        usual["subgroups"],
        usual["search"]["nodes"],
    )


def test_too_many_corners_to_try_prune_nothing():
    rng = np.random.default_rng(0)
    table = {name: rng.choice(list("abc"), 400).tolist() for name in "pqr"} | {
        "y": [f"c{n % 70}" for n in range(400)]
    }
    found = oocsd.mine(
        pa.table(table), target="y", quality=oocsd.custom_quality(split, convex=True), keep="all"
    )
    assert_same(answer(found), reference.mine(table, "y", "split", keep="all"))


def test_a_corner_without_a_score_prunes_nothing_and_improving_beats_the_whole_table(customers):
    def likelihood(counts, totals):  # 0 * log(0) is NaN
        return (counts * np.log(counts / counts.sum(axis=0) / (totals / totals.sum()))).sum(axis=0) - 1e6

    plain, pruned = (
        oocsd.mine(customers, target="churned", depth=2, quality=one, keep="diverse")
        for one in (likelihood, oocsd.custom_quality(likelihood, convex=True))
    )
    assert answer(plain) == answer(pruned)
    assert plain.subgroups[0].description == "contract = monthly and tenure <= 6"


def test_an_unknown_or_misshapen_quality_is_refused(customers):
    with pytest.raises(oocsd.UsageError, match="use one of ps, split"):
        oocsd.mine(customers, target="churned", quality="unheard of")
    with pytest.raises(oocsd.UsageError, match="axis=0"):
        oocsd.mine(customers, target="churned", quality=lambda counts, totals: counts.sum())
