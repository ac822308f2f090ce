"""A model's metrics are scikit-learn's, its worst rows are found, and the transformer keeps that library's rules."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_fit2d_1sample

import oocsd
from helpers import scored
from oocsd.sklearn import SubgroupFinder

PLAIN = {"columns": ["region", "device", "age"]}
BAD = "device = phone and region = north"
TRUTHS = {
    "error": lambda y, score: 1 - metrics.accuracy_score(y, score >= 0.5),
    "fpr": lambda y, score: 1 - metrics.recall_score(y, score >= 0.5, pos_label=0),
    "fnr": lambda y, score: 1 - metrics.recall_score(y, score >= 0.5),
    "precision": lambda y, score: metrics.precision_score(y, score >= 0.5),
    "recall": lambda y, score: metrics.recall_score(y, score >= 0.5),
    "logloss": metrics.log_loss,
    "calibration": lambda y, score: score.mean() - y.mean(),
    "auc": metrics.roc_auc_score,
    "mae": metrics.mean_absolute_error,
    "mse": metrics.mean_squared_error,
}


@pytest.fixture(scope="module")
def table():
    return scored(0)


@pytest.fixture(scope="module")
def store(table, tmp_path_factory):
    return oocsd.build(
        table, tmp_path_factory.mktemp("scored") / "store", measure=["score", "good", "price", "quote", "old"]
    )


def values(result):
    return [(one.description, one.size, pytest.approx(one.value)) for one in result.subgroups]


@pytest.mark.parametrize("metric", TRUTHS)
def test_each_metric_is_scikit_learns(metric, table, store):
    question, truth = {"target": "y", "prediction": "score", "metric": metric} | PLAIN, TRUTHS[metric]
    result, tolerance = oocsd.mine(table, **question), 0.001 if metric == "auc" else 1e-10
    [one] = result.subgroups
    is_inside = one.mask(table)
    assert (one.description, one.size, result.metric) == (BAD, is_inside.sum(), metric)
    for figures, rows in (
        (result, table),
        (one, table[is_inside]),
        (one.new, table[is_inside]),
        (one.rest, table[~is_inside]),
    ):
        assert figures.value == pytest.approx(truth(rows.y, rows.score), abs=tolerance)
    assert metric == "logloss" or one.interval[0] < one.value < one.interval[1]  # that is too skewed for one
    assert values(oocsd.mine(store, **question)) == values(result)
    assert oocsd.mine(table, **question, keep="improving", k=1, depth=2).subgroups[0].description == BAD
    assert oocsd.mine(table, **question, holdout=0.4).subgroups[0].holdout.value == pytest.approx(
        one.value, rel=0.3
    )
    assert BAD in result.to_html() and "value" in result.to_pandas()
    later = scored(1)
    [again] = oocsd.apply(result, later).subgroups
    rows = later[one.mask(later)]
    assert (again.value, again.significant) == (pytest.approx(truth(rows.y, rows.score), abs=tolerance), True)
    assert oocsd.apply(result, later.drop(columns="score")).subgroups[0].size == len(rows)


@pytest.mark.parametrize("metric", ["error", "logloss", "calibration", "auc"])
def test_a_model_that_is_equally_good_everywhere_has_no_finding(metric, table):
    assert oocsd.mine(table, target="y", prediction="good", metric=metric, **PLAIN).subgroups == []


@pytest.mark.parametrize("metric", [None, "mse", "calibration"])
def test_predictions_of_amounts(metric, table, store):
    question = {"target": "price", "prediction": "quote", "metric": metric} | PLAIN
    result = oocsd.mine(table, **question)
    one, rows = result.subgroups[0], table[result.subgroups[0].mask(table)]
    assert (one.description, one.value) == (
        BAD,
        pytest.approx(TRUTHS[metric or "mae"](rows.price, rows.quote)),
    )
    assert values(oocsd.mine(store, **question)) == values(result)


def test_calibration_shows_both_ways_of_being_wrong(table):
    shifted = table.assign(
        score=(table.good + 0.15 * (table.region == "west") - 0.1 * (table.region == "south")).clip(0, 1)
    )
    result = oocsd.mine(shifted, target="y", prediction="score", metric="calibration", **PLAIN)
    assert [(one.description, one.value > 0) for one in result.subgroups] == [
        ("region = west", True),
        ("region = south", False),
    ]
    rows = shifted[shifted.region == "west"]
    assert (result.subgroups[0].predicted, result.subgroups[0].observed) == pytest.approx(
        (rows.score.mean(), rows.y.mean())
    )
    assert "predicted  observed" in result.to_text()


@pytest.mark.parametrize("metric", ["error", "fpr", "recall", "logloss", "mae"])
def test_a_baseline_finds_only_where_the_model_is_worse(metric, table, store):
    question = {"target": "y", "metric": metric} | PLAIN
    result = oocsd.mine(table, prediction="score", baseline="good", **question)
    [one] = result.subgroups
    rows = table[one.mask(table)]
    expected = [TRUTHS[metric](rows.y, rows[name]) for name in ("score", "good")]
    assert (one.description, [one.value, one.baseline_value]) == (BAD, pytest.approx(expected))
    assert values(oocsd.mine(store, prediction="score", baseline="good", **question)) == values(result)
    assert oocsd.mine(table, prediction="good", baseline="score", **question).subgroups == []


@pytest.mark.parametrize(
    ("truths", "guesses"),
    [
        (["no", "yes"], ["No", "YES"]),
        ([False, True], [0, 1]),
        (["no", "yes"], [0.2, 0.7]),
        ([-1, 1], [-1.0, 1.0]),
        (["stay", "churn"], [0.1, 0.6]),
    ],
)
def test_labels_and_predictions_may_be_spelled_in_any_way(truths, guesses, table, tmp_path):
    spelled = table.assign(y=np.array(truths)[table.y], score=np.array(guesses)[(table.score >= 0.5) * 1])
    expected = values(oocsd.mine(table, target="y", prediction="score", metric="recall", **PLAIN))
    spelled.to_csv(tmp_path / "scored.csv", index=False)
    for source in (spelled, tmp_path / "scored.csv", oocsd.build(spelled, tmp_path / "store")):
        assert (
            values(oocsd.mine(source, target="y", prediction="score", metric="recall", **PLAIN)) == expected
        )


@pytest.mark.parametrize("labels", [[0, 1, 2, 3], ["cat", "dog", "fox", "owl"]])
def test_several_classes_have_an_error_rate(labels, table):
    codes = table.age % 3
    guesses = np.where(np.abs(table.score - table.y) > 0.6, codes + 1, codes)
    several = table.assign(y=np.array(labels)[codes], score=np.array(labels)[guesses])
    result = oocsd.mine(several, target="y", prediction="score", **PLAIN)
    assert (result.metric, result.subgroups[0].description) == ("error", BAD)
    assert result.value == pytest.approx(1 - metrics.accuracy_score(several.y, several.score))
    precision = oocsd.mine(
        several, target="y", prediction="score", metric="precision", positive=labels[1], **PLAIN
    )
    assert precision.value == pytest.approx(
        metrics.precision_score(several.y == labels[1], several.score == labels[1])
    )


def test_the_default_suits_the_columns(table):
    def metric(**columns):
        return oocsd.mine(table.assign(**columns), target="y", prediction="score", depth=1, **PLAIN).metric

    assert [metric(), metric(score=table.score / 4), metric(score=table.score * 8 - 4)] == [
        "error",
        "logloss",
        "auc",
    ]
    assert metric(y=table.age - 20, score=table.age - 20 + table.score) == "mae"
    result = oocsd.mine(table, target="y", prediction="score * 8 - 4", threshold=2, **PLAIN)
    assert result.value == pytest.approx(((table.score * 8 - 4 >= 2) != table.y).mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prediction": None, "metric": "auc"}, "--metric needs --prediction"),
        ({"prediction": "quote", "metric": "logloss"}, "needs probabilities, and 'quote' runs from"),
        ({"prediction": "quote", "metric": "error"}, "say with --threshold"),
        ({"prediction": "region"}, "'region' predicts 'north', .* but the classes of 'y' are '0', '1'"),
        ({"prediction": "nullif(score, 0)"}, "is missing or endless in .* rows"),
        ({"target": "price", "metric": "auc"}, "--metric auc is for classes"),
        ({"metric": "auc", "baseline": "good"}, "--baseline compares two models row by row"),
        ({"metric": "precision", "threshold": 2}, "there is no precision, as no row is predicted to be '1'"),
        ({"metric": "auc", "threshold": 0.3}, "--threshold turns scores into labels"),
        ({"weight": "price"}, "takes no --weight"),
    ],
)
def test_a_question_that_does_not_fit_is_refused(options, message, table):
    with pytest.raises(oocsd.OocsdError, match=message):
        oocsd.mine(table, **{"target": "y", "prediction": "score"} | options)


def test_the_estimator_works_in_a_pipeline(customers):
    frame = pd.read_parquet(customers).set_index("customer_id")
    X, y = frame.drop(columns="churned"), frame.churned
    pipeline = clone(make_pipeline(SubgroupFinder(k=2, positive="yes"), LogisticRegression())).fit(X, y)
    finder = pipeline[0]
    assert finder.descriptions_[0] == "contract = monthly and tenure <= 6"
    assert finder.get_feature_names_out().tolist() == finder.descriptions_
    assert finder.transform(X).sum(axis=0).tolist() == [one.size for one in finder.subgroups_]
    assert metrics.roc_auc_score(y, pipeline.predict_proba(X)[:, 1]) > 0.7
    assert finder.set_output(transform="pandas").transform(X[:5]).columns.tolist() == finder.descriptions_
    with pytest.raises(ValueError, match="feature names should match"):
        finder.transform(X.iloc[:, ::-1])


def test_the_estimator_takes_plain_arrays():
    X = np.random.default_rng(0).integers(10, size=(3000, 3)).astype(float)
    y, X[:50, 2] = (X[:, 1] > 6) * 2.5 + np.random.default_rng(1).normal(size=3000), np.nan
    finder = SubgroupFinder().fit(X, y)
    assert (finder.descriptions_, finder.get_feature_names_out(list("abc")).tolist()) == (
        ["x1 > 6"],
        ["b > 6"],
    )
    assert (finder.transform(X.tolist())[:, 0] == (X[:, 1] > 6)).all()
    with pytest.warns(UserWarning, match="found nothing"):
        assert SubgroupFinder().fit_transform(X[:, ::2], y).shape == (3000, 0)


@pytest.mark.parametrize("amounts", [(10, 25), (0.25, 0.75), (0, 1)])
def test_a_target_of_two_amounts_has_a_mean_absolute_error(amounts):
    low, high = amounts
    table = pd.DataFrame({"a": list("pq") * 20, "y": [low, low, high, high] * 10})
    table["guess"] = table.y + np.where(table.a == "p", 0.2, 0.05)
    result = oocsd.mine(table, target="y", prediction="guess", metric="mae", keep="all", k=1)
    assert (result.value, result.subgroups[0].value) == pytest.approx((0.125, 0.2))


def test_the_transformers_options_override_its_parameters(customers):
    frame = pd.read_parquet(customers)
    finder = SubgroupFinder(options={"k": 1}).fit(frame.drop(columns="churned"), frame.churned)
    assert len(finder.subgroups_) == 1
    check_fit2d_1sample("SubgroupFinder", SubgroupFinder())


def test_apply_keeps_the_size_exponent():
    table = scored(0, 1500)
    result = oocsd.mine(table, target="y", prediction="score", size_exponent=0.5, keep="all", k=1, depth=1)
    assert oocsd.apply(result, table).subgroups[0].quality == result.subgroups[0].quality
