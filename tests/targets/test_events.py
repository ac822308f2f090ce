"""`--per` on a yes-or-no target. The contract of targets is in test_targets.py."""

import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import oocsd
import reference
from helpers import answer, assert_same, random_table
from tails import AT_RISK, NOISE, false_alarms, with_lives


def customers(seed, rows=4000, fiber=3):
    """Fiber customers leave sooner. `charges` add up over time, and `fee` was set at the start."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"line": rng.choice(["dsl", "fiber", "none"], rows), "fee": rng.integers(20, 99, rows)}
    )
    table = with_lives(table, rng, np.where(table.line == "fiber", 60 / fiber, 60))
    return table.assign(charges=table.fee * table.months)


def figures(result):
    return [(one.description, one.size, pytest.approx(one.mean), one.p_value) for one in result.subgroups]


@pytest.mark.parametrize("seed", range(8))
def test_the_search_equals_brute_force_on_ones_and_zeros(seed):
    rng, table = random.Random(seed), random_table(seed, classes=2 + seed % 2)
    table["d"] = [1.0] + [rng.choice([0, 0.25, 1, 3, 80.5]) for _ in table["y"][1:]]
    question = {
        "target": "y",
        "per": "d",
        "quality": "mean",
        "direction": rng.choice(["high", "low"]),
        "k": 8,
    }
    question |= {"keep": rng.choice(["all", "improving", "diverse"]), "size_exponent": rng.choice([1, 0.5])}
    numbers = table | {"y": [one and float(one == "c1") for one in table["y"]]}
    found = oocsd.mine(pa.table(table), positive="c1", **question)
    assert_same(answer(found), reference.mine(numbers, **question))


@pytest.mark.parametrize("direction", ["high", "low"])
def test_pruning_changes_no_driver(direction):
    question = AT_RISK | {"direction": direction, "exact": True, "depth": 2, "no_factors": True}
    pruned, whole = (oocsd.mine(customers(5, 500), **question, estimate=one) for one in ("tight", "none"))
    assert pruned.subgroups == whole.subgroups != []


def test_every_spelling_of_the_event_gives_one_answer(tmp_path):
    table, asked = customers(0), {"per": "months", "columns": ["line", "fee"]}
    has_left = table.left == "Yes"
    table = table.assign(
        flag=has_left, one=has_left * 1, code=has_left + 1, state=np.where(has_left, "dead", "alive")
    )
    result = oocsd.mine(table, target="left", **asked)
    fiber = table[table.line == "fiber"]
    assert has_left.mean() > 0.5 and (result.positive, result.growing) == ("Yes", None)
    assert figures(result)[0][:3] == ("line = fiber", len(fiber), fiber.one.sum() / fiber.months.sum())
    assert "the rate of left = Yes per unit of months is 0.0" in str(result)
    store = oocsd.build(table, tmp_path / "store", target="left", per="months", measure="one")
    for target, positive in (("flag", None), ("one", None), ("code", 2), ("state", "DEAD"), ("left", "yes")):
        for source in (table, store):
            assert figures(oocsd.mine(source, target=target, positive=positive, **asked)) == figures(result)
    assert oocsd.mine(store, positive="No", k=1).mean == pytest.approx((~has_left).sum() / table.months.sum())
    with pytest.raises(oocsd.UsageError, match="name the event with --positive"):
        oocsd.mine(table, target="state", **asked)
    with pytest.raises(oocsd.UsageError, match="works with the quality mean"):
        oocsd.mine(table, target="left", quality="chi2", **asked)
    calm = oocsd.apply(result, table.assign(left="No"))
    assert (calm.mean, calm.subgroups[0].significant, calm.subgroups[0].interval[0]) == (0, False, 0)


def test_a_column_that_grows_with_the_exposure_is_named_and_a_cause_is_not(tmp_path):
    table = customers(1, fiber=1)
    table = with_lives(table, np.random.default_rng(1), table.fee).assign(
        charges=lambda rows: rows.fee * rows.months
    )
    for source in (table, oocsd.build(table, tmp_path / "store", measure="months")):
        result = oocsd.mine(source, **AT_RISK, k=1)
        assert (result.growing, result.leaks) == (["charges"], None) and "--exclude charges" in " ".join(
            result.notes
        )
    assert "grows with the time at risk, so its low values" in result.to_html()
    result = oocsd.mine(table, **AT_RISK, exclude="charges", k=1)
    assert (result.growing, result.subgroups[0].conditions[0].column) == (None, "fee")
    assert oocsd.mine(table, target="fee", per="months", k=1).growing is None


def test_check_tests_both_ways():
    result = oocsd.check(
        customers(4), **AT_RISK, rule=["line = fiber", "line = dsl", "fee > 50", "charges < 500"]
    )
    assert [one.significant for one in result.subgroups] == [True, True, False, True]


def test_diff_compares_rates_of_events():
    before, after = customers(2, fiber=1), customers(3)
    assert oocsd.diff(before, after, **AT_RISK).growing == ["charges"]
    result = oocsd.diff(before, after, **AT_RISK, exclude="charges")
    [one] = [one for one in result.subgroups if one.kind == "rate"]
    fiber = after[after.line == "fiber"]
    assert one.description == "line = fiber"
    assert (one.matching or one).after.value == pytest.approx(
        (fiber.left == "Yes").sum() / fiber.months.sum()
    )
    assert str(result).startswith("The rate of left = Yes per unit of months went from 0.01")


@pytest.mark.parametrize("kind", NOISE)
def test_noise_gives_no_finding(kind):
    """A slice of the study in scripts/tails.py."""
    assert false_alarms(kind, tables=3, rows=2000, no_factors=True) == 0
