"""With --gain and --cost, the advice is what pays best on unseen rows, and `apply` follows it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import oocsd
from oocsd.boxes.profit import priced
from oocsd.options.groups import Hunt

QUICK = {"target": "y", "positive": True, "restarts": 3, "generations": 3, "halvings": 2}
ROWS = 8000


def table(rate, seed=0):
    rng = np.random.default_rng(seed)
    x, noise = rng.random((2, ROWS))
    return pa.table({"x": x, "noise": noise, "y": rng.random(ROWS) < rate(x)})


def slope(x):
    return 0.6 * x


def pocket(x):
    return np.where(x > 0.92, 0.7, 0.05)


@pytest.mark.parametrize(("options", "least"), [({}, 0.93), ({"sample": 3000}, 0.85)])
@pytest.mark.parametrize(("rate", "cost"), [(slope, 40), (pocket, 20)])
def test_the_chosen_plan_earns_nearly_all_that_can_be_earned(rate, cost, options, least):
    result, fresh = oocsd.bump(table(rate), gain=100, cost=cost, **QUICK, **options), table(rate, 1)
    x, y = fresh["x"].to_numpy(), fresh["y"].to_numpy()
    [applied], choice = oocsd.apply(result, fresh).subgroups, result.choice
    earned, most = applied.size * (100 * applied.rate - cost), (100 * y - cost)[100 * rate(x) > cost].sum()
    assert earned > least * most and choice.profit == pytest.approx(earned, rel=0.2)
    expected = result.curve[choice.plan].expected
    assert choice.profit == 100 * expected.positives - cost * expected.size
    assert choice.profit_of_everyone == 100 * result.totals["true"] - cost * ROWS
    assert result.to_arrow()["chosen"].to_pylist().index(True) == choice.plan
    assert (
        f"Expect a profit of {choice.profit:,.0f}, against" in str(result)
        and "Expected profit" in result.to_html()
    )
    assert max(map(len, result.to_text(100).splitlines())) <= 100 and "…" not in result.to_text(100)


def test_a_budget_and_a_pureness_are_limits_that_need_not_be_reached():
    def plan(**limit):
        result = oocsd.bump(table(slope), gain=100, cost=30, **QUICK, **limit)
        return result.curve[result.choice.plan].train

    assert 900 < plan(budget=1000).size <= 1000 and plan(pureness=0.48).pureness >= 0.48
    for loose in ({"budget": "90%"}, {"pureness": 0.32}, {"pureness": 0.1}):
        assert plan(**loose).size == pytest.approx(ROWS / 2, rel=0.2)


@pytest.mark.parametrize(("cost", "limit", "advice", "size"), [
    (22, {}, "No plan pays: contact no one.", 0), (90, {}, "No plan pays: contact no one.", 0),
    (10, {}, "Contact all 8,000 rows", ROWS), (10, {"pureness": 0.5}, "No plan can be trusted to keep", 0),
    (10, {"budget": 500}, "No plan pays within", 0),
])  # fmt: skip
def test_on_noise_the_advice_is_everyone_or_no_one(cost, limit, advice, size):
    noise = table(lambda x: 0.2)
    result = oocsd.bump(noise, gain=100, cost=cost, **QUICK, **limit)
    assert str(result).startswith(advice) and advice in result.to_html() and result.choice.plan is None
    applied = oocsd.apply(result, noise)
    assert [one.size for one in (*applied.subgroups, *oocsd.apply(applied, noise).subgroups)] == [size, size]


def test_training_figures_do_not_choose():
    [sound] = oocsd.bump(table(pocket), pureness=0.6, **QUICK).curve
    lucky = replace(
        sound, train=replace(sound.train, positives=600), expected=replace(sound.expected, positives=300)
    )
    doubted = replace(sound, usable=False, expected=replace(sound.expected, positives=600))
    assert priced([lucky, sound, doubted], Hunt(gain=100, cost=20, pureness=0.6), ROWS, 800)[1].plan == 1
