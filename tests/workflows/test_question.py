"""The question stays the one that was asked, whatever the filter, and amounts at stake are those of the SQL."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import oocsd
from helpers import sales, write


@pytest.fixture(scope="module")
def churn():
    """Most customers stay, but most monthly ones leave."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"contract": rng.choice(["monthly", "yearly"], 3000, p=[0.3, 0.7]), "new": rng.random(3000) < 0.5}
    )
    chance = np.where(frame.contract == "monthly", 0.5 + 0.4 * frame.new, 0.05)
    return frame.assign(left=np.where(rng.random(3000) < chance, "yes", "no"), n=rng.integers(1, 4, 3000))


@pytest.mark.parametrize("stated", [{}, {"count": "n"}, {"weight": "n"}])
def test_a_filter_never_flips_the_positive_class(stated, churn, tmp_path):
    question, where = {"target": "left", **stated}, "contract = 'monthly'"
    sources = [
        churn,
        oocsd.build(churn, tmp_path / "own", **question),
        oocsd.build(churn, tmp_path / "open", measure="n"),
        oocsd.build(churn, tmp_path / "filtered", where=where, **question),
    ]
    for source in sources:
        result = oocsd.mine(source, where=where, **question)
        assert (result.positive, result.subgroups[0].description) == ("yes", "new = true")
        assert any("before any filter" in note for note in result.notes)
    assert oocsd.mine(churn, where=where, positive="no", **question).positive == "no"


def test_bump_keeps_the_positive_class_too(churn):
    assert (
        oocsd.bump(churn, target="left", where="contract = 'monthly'", pureness=0.8, restarts=2).positive
        == "yes"
    )


@pytest.mark.parametrize("keep", ["drivers", "all"])
def test_a_low_rate_of_successes_is_shown_as_that_rate(keep):
    frame, question = (
        pd.DataFrame(sales(0)),
        {"target": "orders", "out_of": "visits", "columns": ["region", "device"]},
    )
    frame["orders"] = frame.visits - frame.orders
    low, failures = (
        oocsd.mine(frame, keep=keep, **question, **more)
        for more in ({"direction": "low"}, {"positive": False})
    )
    first, inside = low.subgroups[0], frame.query("region == 'north' and device == 'phone'")
    assert (low.positive, low.direction, first.description) == (
        "true",
        "low",
        failures.subgroups[0].description,
    )
    assert (first.rate, first.p_value) == (
        inside.orders.sum() / inside.visits.sum(),
        failures.subgroups[0].p_value,
    )
    again = oocsd.apply(low, frame, fresh=True).subgroups[0]
    assert (again.rate, again.significant) == (first.rate, True)


@pytest.mark.parametrize(
    ("question", "rows", "positives"),
    [
        ({"target": "plan", "positive": "pro"}, "1", "(plan = 'pro')::INT"),
        ({"target": "plan", "positive": "pro", "holdout": 0.3}, "1", "(plan = 'pro')::INT"),
        ({"target": "plan", "positive": "pro", "weight": "w"}, "w", "w * (plan = 'pro')::INT"),
        ({"target": "orders", "out_of": "visits"}, "visits", "orders"),
        ({"target": "revenue", "keep": "diverse"}, "1", "NULL"),
    ],
)
def test_stakes_are_the_sums_of_the_value(question, rows, positives, tmp_path):
    table = sales(0)
    path = write(
        tmp_path / "t.parquet", table | {"fee": np.where(table["age"] == 20, np.nan, table["age"] / 3)}
    )
    store = oocsd.build(path, tmp_path / "store", measure=["fee", "w", "visits", "orders", "revenue"])
    for source in (path, store):
        result = oocsd.mine(source, value="FEE", columns=["region", "device"], **question)
        assert (
            result.value_column == "fee"
            and result.subgroups
            and any("add nothing" in note for note in result.notes)
        )
        for stake, test in [(result.stake, "true"), *((one.stake, one.sql) for one in result.subgroups)]:
            sums = f"SELECT sum(fee * {rows}), sum(fee * {positives}) FROM '{path}' WHERE {test} AND age > 20"
            assert (stake.total, stake.positives) == pytest.approx(duckdb.sql(sums).fetchall()[0])


def test_a_value_must_be_numbers_that_the_store_keeps(churn, tmp_path):
    with pytest.raises(oocsd.UsageError, match="--value 'contract' must hold numbers"):
        oocsd.mine(churn, target="left", value="contract")
    with pytest.raises(oocsd.UsageError, match="rebuild the store with --measure"):
        oocsd.mine(oocsd.build(churn, tmp_path / "store"), target="left", value="n")


def test_only_a_column_that_gives_the_target_away_is_called_a_leak():
    rng = np.random.default_rng(0)
    flipper, day = rng.normal(size=2000), pd.date_range("2020-01-01", periods=2000)
    frame = pd.DataFrame(
        {"flipper": flipper, "sex": rng.random(2000) < 0.5, "mass": 2 * flipper + rng.normal(size=2000)}
    )
    assert oocsd.mine(frame, target="mass", depth=1).leaks is None
    assert oocsd.mine(frame.assign(day=day, mass=np.arange(2000.0)), target="mass", depth=1).leaks is None
    assert oocsd.mine(frame.assign(pounds=frame.mass * 2.2), target="mass", depth=1).leaks == ["pounds"]
    noted = frame.assign(note=np.where(frame.sex & (rng.random(2000) < 0.97), "hen", None))
    assert oocsd.mine(noted, target="sex", depth=1).leaks == ["note"]
