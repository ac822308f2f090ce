"""`--prediction` once for each class."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

import oocsd
import reference
from helpers import answer, assert_same, random_table
from tails import SCORES, with_scores

ASKED = {"target": "label", "columns": ["region", "age"], "k": 2}
TRUTHS = {
    "error": lambda rows: (rows[SCORES].idxmax(axis=1).str[2:] != rows.label).mean(),
    "logloss": lambda rows: metrics.log_loss(rows.label, rows[SCORES]),
    "recall": lambda rows: (rows[SCORES].idxmax(axis=1) == "p_good")[rows.label == "good"].mean(),
    "auc": lambda rows: metrics.roc_auc_score(rows.label == "good", rows.p_good),
    "mse": lambda rows: metrics.brier_score_loss(rows.label == "good", rows.p_good),
}


def graded(seed, rows=3000):
    """The model knows nothing in the north."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"region": rng.choice(["north", "south", "west"], rows), "age": rng.integers(20, 29, rows)}
    )
    return with_scores(table, rng, (table.region == "north").to_numpy())


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return oocsd.build(graded(0), tmp_path_factory.mktemp("graded") / "store", measure=SCORES)


@pytest.mark.parametrize("metric", TRUTHS)
def test_each_metric_is_scikit_learns_in_any_order_and_from_a_store(metric, store):
    table, positive = graded(0), None if metric in ("error", "logloss") else "good"
    question = ASKED | {"metric": metric, "positive": positive}
    first = oocsd.mine(table, prediction=SCORES, **question)
    others = (
        oocsd.mine(store, prediction=SCORES[::-1], **question),
        oocsd.apply(first, table),
        oocsd.apply(first, store),
    )
    for result in (first, *others):
        [one] = result.subgroups
        assert (one.description, result.notes[:1] * bool(result.search)) == ("region = north", [])
        expected = [TRUTHS[metric](rows) for rows in (table, table[table.region == "north"])]
        assert [result.value, one.value] == pytest.approx(expected, rel=1e-2 if metric == "auc" else 1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_the_search_equals_brute_force_on_the_mistakes(seed):
    table = random_table(seed, classes=2 + seed % 3)
    classes, rng = sorted(set(table["y"]) - {None}), np.random.default_rng(seed)
    scores = rng.integers(-2, 2, (len(classes), len(table["y"])))  # with many ties
    wrong = [one and str(one != classes[top]) for one, top in zip(table["y"], scores.argmax(axis=0))]
    columns = {f"{label} score": own for label, own in reversed(list(zip(classes, scores)))}
    question = {"target": "y", "keep": "improving", "quality": "ps"}
    found = oocsd.mine(pa.table(table | columns), prediction=list(columns), **question)
    assert_same(answer(found), reference.mine(table | {"y": wrong}, positive="True", **question))


def test_scores_in_the_wrong_order_cannot_mislead():
    table = graded(1, 300).rename(columns=dict(zip(SCORES, "xyz")))
    result = oocsd.mine(table, prediction=list("xyz"), **ASKED)
    assert "x for bad, y for fine and z for good" in result.notes[0]
    for order in ("xzy", "yxz", "yzx", "zxy", "zyx"):
        with pytest.raises(
            oocsd.UsageError, match="do not seem to be for 'bad', 'fine', 'good' in that order"
        ):
            oocsd.mine(table, prediction=list(order), **ASKED)
    misnamed = table.rename(columns=dict(zip("yxz", SCORES)))
    assert "may have the wrong names" in oocsd.mine(misnamed, prediction=SCORES, **ASKED).notes[0]
    useless = table.assign(label=table.label.to_numpy()[::-1])
    assert oocsd.mine(useless, prediction=list("zxy"), **ASKED).value > 0.5
    numbered = table.assign(label=table.label.map({"bad": 2, "fine": 10, "good": 11}))
    assert oocsd.mine(numbered, prediction=list("xyz"), **ASKED).value == result.value


def test_a_class_that_no_row_has_can_still_be_predicted():
    table = graded(2).replace({"label": {"fine": "Very good"}}).rename(columns={"p_fine": "p_very_good"})
    names, part = ["p_very_good", "p_good", "p_bad"], graded(2).query("label == 'good' or label == 'bad'")
    result = oocsd.mine(table, prediction=names, where="label != 'Very good'", **ASKED)
    assert result.value == pytest.approx(TRUTHS["error"](part))
    assert oocsd.apply(result, table[table.label == "good"]).value == pytest.approx(
        1 - TRUTHS["recall"](part)
    )


def test_a_baseline_a_holdout_and_the_saved_model():
    table = graded(3)
    old = {f"old_{label}": 0.2 + 0.4 * (table.label == label) for label in ("good", "fine", "bad")}
    table = table.assign(**old, guess=table.label)
    result = oocsd.mine(table, prediction=SCORES, baseline=list(old), metric="logloss", holdout=0.3, **ASKED)
    assert (result.subgroups[0].description, result.baseline_value) == (
        "region = north",
        pytest.approx(-np.log(0.6)),
    )
    assert oocsd.mine(table, prediction=SCORES, baseline="guess", **ASKED).baseline_value == 0
    unscored = oocsd.apply(result, table.drop(columns="p_bad"))
    assert (
        unscored.model == result.model == {"prediction": SCORES, "baseline": list(old), "metric": "logloss"}
    )
    assert "the model behind p_bad, p_fine and p_good is worse than" in result.to_html()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prediction": SCORES[:2]}, "one column of scores for each of the classes"),
        ({"prediction": "p_bad"}, "repeat --prediction"),
        ({"prediction": ["p_bad", "p_fine", "region"]}, "'region' is text"),
        ({"target": "age / 7"}, "holds amounts, which have one --prediction"),
        ({"metric": "auc"}, "name the positive class"),
        (
            {"target": "label = 'good'", "prediction": ["p_good * 0.9", "p_good"]},
            "second model is a --baseline",
        ),
    ],
)
def test_what_is_no_set_of_scores_gets_one_clear_error(options, cause):
    with pytest.raises(oocsd.OocsdError, match=cause):
        oocsd.mine(graded(0, 500), **{"target": "label", "prediction": SCORES} | options)
