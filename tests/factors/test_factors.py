"""The factors are the columns that matter, their figures are those of their SQL, and noise has none."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import factors as study
import oocsd
from helpers import QUESTIONS, sales, scored, write
from oocsd.factors import leaves

QUICK = {"depth": 1, "k": 1, "details": False}


def masks(frame, factor):
    tests = ", ".join(f"coalesce({band.sql}, false) AS b{n}" for n, band in enumerate(factor.bands))
    return np.array(list(duckdb.sql(f"SELECT {tests} FROM frame").fetchnumpy().values()))


def names(result):
    return [one.column for one in result.factors.columns]


def awkward(rows=6000):
    """Every kind of column has an effect."""
    rng = np.random.default_rng(0)
    x, days, band = rng.normal(size=rows), rng.integers(0, 400, rows), rng.integers(0, 5, rows)
    frame = pd.DataFrame({
        "x": np.where(rng.random(rows) < 0.1, np.nan, x),
        "calls": np.where(rng.random(rows) < 0.1, -9, rng.integers(0, 4, rows)),
        "debt": np.where(rng.random(rows) < 0.7, 0, rng.lognormal(size=rows)),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
        "city": [f"rare {n}" if n < 30 else rng.choice(["Oslo", "it's", None]) for n in range(rows)],
        "band": pd.Categorical.from_codes(band, list("edcba"), ordered=True),
        "flag": rng.random(rows) < 0.5,
    })  # fmt: skip
    pull = (
        frame.x.fillna(2) + 2 * (frame.calls < 0) + np.sqrt(frame.debt) + days / 200 + (frame.city == "Oslo")
    )
    return frame.assign(
        y=pull + band / 2 + frame.flag + (frame.day.dt.day_of_week == 6) + rng.normal(size=rows)
    )


@pytest.mark.parametrize("is_rate", [False, True])
def test_the_bands_part_the_rows_and_give_the_fitted_model(is_rate):
    frame = awkward()
    frame["y"] = frame.y > frame.y.quantile(0.7) if is_rate else frame.y
    result = oocsd.mine(frame, target="y", **QUICK)
    found, y = result.factors, frame.y.to_numpy(float)
    assert set(names(result)) == {*frame.columns[:-1], "weekday(day)"}
    assert found.scale == ("logit" if is_rate else "plain") and "rare" not in result.to_json().replace(
        "rarer", ""
    )

    def level(scores):
        return 1 / (1 + np.exp(-scores)) if is_rate else scores

    inside = [masks(frame, one) for one in found.columns]
    terms = [np.array([band.effect for band in one.bands]) @ own for one, own in zip(found.columns, inside)]
    scores = found.base + sum(terms)
    for one, own, term in zip(found.columns, inside, terms):
        assert (own.sum(axis=0) == 1).all()
        assert [band.size for band in one.bands] == own.sum(axis=1).tolist()
        assert [band.level for band in one.bands] == pytest.approx(own @ y / own.sum(axis=1))
        adjusted = [level(scores - term + band.effect).mean() for band in one.bands]
        assert [band.adjusted for band in one.bands] == pytest.approx(adjusted, abs=1e-3)
    shares = [one.share for one in found.columns]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(found.explained)
    assert found.explained == pytest.approx(1 - np.var(y - level(scores)) / y.var(), abs=0.015)


def test_words_among_numbers_are_bands(save):
    rng = np.random.default_rng(0)
    cells = [
        rng.choice([str(rng.integers(100)), "trace", f"ask {n}", ""], p=[0.7, 0.1, 0.1, 0.1])
        for n in range(1500)
    ]
    path = save("x,y\n" + "".join(f"{cell},{rng.normal() + 3 * (cell == 'trace')}\n" for cell in cells))
    [factor] = oocsd.mine(path, target="y", **QUICK).factors.columns
    assert [band.text for band in factor.bands[factor.on_scale :]] == ["trace", "other text", "missing"]
    assert masks(pd.read_csv(path, dtype=str).astype(object), factor).sum(axis=1).tolist() == [
        band.size for band in factor.bands
    ]


def test_the_shares_of_independent_columns_are_their_parts_of_the_variance():
    a, b, c = np.random.default_rng(0).normal(size=(3, 20_000))
    found = oocsd.mine(pd.DataFrame({"a": a, "b": b, "y": 2 * a + b + c}), target="y", **QUICK).factors
    assert [one.share for one in found.columns] == pytest.approx([4 / 6, 1 / 6], abs=0.015)


def test_a_column_that_only_goes_along_with_the_cause_reverses_once_that_is_allowed_for():
    rng = np.random.default_rng(0)
    ill = rng.random(8000) < 0.5
    treated = rng.random(8000) < np.where(ill, 0.8, 0.2)
    frame = pd.DataFrame(
        {"ill": ill, "treated": treated, "y": rng.random(8000) < 0.2 + 0.5 * ill - 0.15 * treated}
    )
    _, factor = oocsd.mine(frame, target="y", **QUICK).factors.columns
    without, treatment = factor.bands
    assert without.level < treatment.level
    assert without.adjusted - treatment.adjusted == pytest.approx(0.15, abs=0.03)


@pytest.mark.parametrize("is_numeric", [False, True])
@pytest.mark.parametrize("seed", [2, 3])
def test_true_columns_are_factors_and_their_copies_stand_ins(seed, is_numeric):
    assert study.is_recovered(seed, is_numeric, rows=8000)


@pytest.mark.parametrize("kind", study.NOISE)
def test_noise_has_no_factor(kind):
    assert not any(study.has_factor(seed, kind, rows=4000) for seed in range(3))


def test_one_outlier_or_lucky_units_make_no_factor():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.choice(list("ab"), 4000, p=[0.995, 0.005]), "y": rng.normal(size=4000)})
    frame.loc[frame.g.eq("b").idxmax(), "y"] = 200
    assert names(oocsd.mine(frame, target="y", **QUICK)) == []
    owner = rng.integers(60, size=4000)
    frame = pd.DataFrame(
        {
            "owner": owner,
            "g": (owner % 5).astype(str),
            "y": rng.normal(size=60)[owner] + rng.normal(size=4000),
        }
    )
    question = {"target": "y", "columns": ["g"], **QUICK}
    assert [names(oocsd.mine(frame, **question, no_unit=off)) for off in (True, False)] == [["g"], []]


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
def test_every_kind_of_target_has_them_from_a_source_and_a_store(question, tmp_path):
    path, asked = write(tmp_path / "t.parquet", sales(0)), {"columns": ["region", "device", "age"], **QUICK}
    store = oocsd.build(path, tmp_path / "store", measure=["visits", "orders", "revenue", "w"])
    source, stored = (oocsd.mine(one, **question, **asked) for one in (path, store))
    assert set(names(source)[:2]) == {"region", "device"} and names(stored) == names(source)
    effects = ([band.effect for one in own.factors.columns for band in one.bands] for own in (source, stored))
    assert next(effects) == pytest.approx(next(effects), abs=1e-6)
    [north] = [band for one in source.factors.columns for band in one.bands if band.text == "north"]
    [same] = [
        one
        for one in oocsd.mine(path, keep="all", **question, **asked | {"k": 99}).subgroups
        if one.description == "region = north"
    ]
    assert (north.size, north.level) == (same.size, pytest.approx(same.level))


@pytest.mark.parametrize("metric", ["error", "recall", "logloss", "auc"])
def test_a_models_loss_has_them_unless_it_is_no_mean_of_rows(metric):
    result = oocsd.mine(
        scored(0, 5000),
        target="y",
        prediction="score",
        metric=metric,
        columns=["region", "device", "age"],
        **QUICK,
    )
    if metric == "auc":
        assert result.factors is None
    else:
        [north] = [band for one in result.factors.columns for band in one.bands if band.text == "north"]
        assert north.adjusted == pytest.approx(north.level, abs=0.02) and (north.effect < 0) == (
            metric == "recall"
        )


def test_several_classes_have_them_for_the_positive_one_and_they_can_be_switched_off():
    frame = pd.DataFrame(sales(0))[["region", "device", "plan"]]
    assert oocsd.mine(frame, target="region", **QUICK).factors is None
    assert names(oocsd.mine(frame, target="region", positive="north", **QUICK))[0] == "plan"
    assert "factors" not in oocsd.mine(frame, target="plan", no_factors=True, **QUICK).to_dict()


def test_a_long_tables_sample_keeps_a_rare_class_and_its_counts_are_from_all_rows(monkeypatch):
    monkeypatch.setattr(leaves, "MOST_LEAVES", 2000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60_000, 3)), columns=list("abc"))
    frame["y"] = rng.random(60_000) < 1 / (1 + np.exp(6 - frame.a - frame.b))
    result = oocsd.mine(frame, target="y", **QUICK)
    drawn = frame.y.sum() + (~frame.y).sum() / 32
    assert (set(names(result)), result.factors.sample_rows) == ({"a", "b"}, pytest.approx(drawn, abs=150))
    assert result.factors.base == pytest.approx(-6, abs=0.3)
    assert sum(band.size for band in result.factors.columns[0].bands) == 60_000


def test_the_order_of_rows_and_columns_does_not_matter():
    frame = awkward(2000)
    shuffled = frame.sample(frac=1, random_state=0).iloc[:, ::-1].reset_index(drop=True)
    assert (
        oocsd.mine(frame, target="y", **QUICK).factors
        == oocsd.mine(shuffled, target="y", threads=1, **QUICK).factors
    )


def test_the_factors_of_a_wide_table_are_found():
    frame = pd.DataFrame(np.random.default_rng(0).integers(3, size=(1500, 130))).add_prefix("x")
    frame["y"] = frame.x7 + frame.x120 + np.random.default_rng(1).normal(size=1500)
    assert set(names(oocsd.mine(frame, target="y", **QUICK))) == {"x7", "x120"}


def test_a_column_that_replaces_a_factor_only_beside_another_is_no_stand_in():
    a, b, noise, blur = np.random.default_rng(0).normal(size=(4, 5000))
    frame = pd.DataFrame({"a": a, "b": b, "both": a + 2 * b + blur / 4, "y": a - 3 * b + noise})
    assert {one.column: one.stand_ins for one in oocsd.mine(frame, target="y", **QUICK).factors.columns}[
        "a"
    ] == []
