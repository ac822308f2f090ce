"""`check`: the figures of a user's rules, their tests, and `--given`."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import oocsd
from helpers import QUESTIONS, assert_sql_selects_sizes, sales, scored, write
from oocsd.encoding import encode, tallies

RULES = {
    "region = north and device = phone": "region == 'north' and device == 'phone'",
    "region != north and age < 24": "region != 'north' and age < 24",
    "(age >= 26 or region = west) and visits > 12": "(age >= 26 or region == 'west') and visits > 12",
}


def terms(frame, question):
    """What each row adds to the level's numerator and denominator, and the rows that it stands for."""
    y = frame[question["target"]]
    y, ones = (y == question["positive"]) * 1.0 if "positive" in question else y, pd.Series(1, frame.index)
    option = next((name for name in ("count", "out_of", "per", "weight") if name in question), None)
    d = frame[question[option]] if option else ones
    return frame.assign(
        y=y * d if option in ("count", "weight") else y, d=d, n=d if option in ("count", "out_of") else ones
    )


def level(rows):
    return rows.y.sum() / rows.d.sum()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    path = write(folder / "sales.parquet", sales(0))
    return path, oocsd.build(path, folder / "store", measure=["revenue", "orders", "visits", "w"])


@pytest.mark.parametrize("name", QUESTIONS)
def test_figures_equal_brute_force_on_a_source_and_a_store(shop, name):
    question, frame = QUESTIONS[name], terms(pd.read_parquet(shop[0]), QUESTIONS[name])
    plain, given = (
        [oocsd.check(one, rule=list(RULES), **question, **more) for one in shop]
        for more in ({}, {"given": ["device", "age"]})
    )
    for first, second in (plain, given):
        pd.testing.assert_frame_equal(*(one.to_pandas().drop(columns="sql") for one in (first, second)))
    for test, one, like in zip(RULES.values(), plain[0].subgroups, given[0].subgroups):
        inside, others = frame.query(test), frame.query(f"not ({test})")
        assert (one.size, one.level) == (inside.n.sum(), pytest.approx(level(inside)))
        assert one.interval[0] < one.level < one.interval[1]
        parts = test.rsplit(" and ", 1)[::-1]
        assert [part.level for part in one.without] == pytest.approx(
            [level(frame.query(part)) for part in parts]
        )
        own, rest = (part.groupby(["device", "age"])[["y", "d"]].sum() for part in (inside, others))
        both = own.join(rest.add_suffix("0"), how="inner").query("d > 0 and d0 > 0")
        assert like.expected == pytest.approx(np.average(both.y0 / both.d0, weights=both.d))
        assert like.matched.level == pytest.approx(level(both))
    high, low, _ = plain[0].subgroups
    assert (high.significant, high.is_low, low.significant, low.is_low) == (True, False, True, True)


def test_the_p_value_is_fishers_either_way_with_holms_correction(shop):
    frame, rules = pd.read_parquet(shop[0]), ["age = 21", "age = 22", "age > 99"]
    found = oocsd.check(shop[0], target="plan", rule=rules)
    tables = (pd.crosstab(frame.age == age, frame.plan) for age in (21, 22))
    raw = [2 * min(stats.fisher_exact(one, way).pvalue for way in ("less", "greater")) for one in tables]
    holm = [min(1, max(2 * min(raw), one)) for one in raw]
    assert [one.p_value for one in found.subgroups] == [*map(pytest.approx, holm), None]
    assert_sql_selects_sizes(shop[0], found.subgroups)


def confounded(seed, rows=6000):
    """Only `tenure` matters. `charges` and `senior` go along with it."""
    rng = np.random.default_rng(seed)
    tenure = rng.uniform(0, 72, rows).round(1)
    chance = np.where(tenure < 13.3, 0.5, 0.3 - tenure / 300)
    table = {"tenure": tenure, "charges": tenure * rng.uniform(40, 100, rows), "y": rng.random(rows) < chance}
    return pd.DataFrame(
        table | {"senior": rng.random(rows) < 0.7 - tenure / 120, "spend": rng.lognormal(2 * chance)}
    )


@pytest.mark.parametrize("target", ["y", "spend"])
def test_given_clears_what_only_goes_along_with_the_cause_and_keeps_the_cause(target):
    table, rules = confounded(0), ["charges < 800", "senior = true"]
    assert all(one.p_value < 1e-4 for one in oocsd.check(table, target=target, rule=rules).subgroups)
    cleared = oocsd.check(table, target=target, rule=rules, given="tenure")
    assert [one.significant for one in cleared.subgroups] == [False, False]
    assert [one.expected for one in cleared.subgroups] == [
        pytest.approx(one.matched.level, rel=0.15) for one in cleared.subgroups
    ]
    assert "That could be chance." in cleared.to_text()
    [kept] = oocsd.check(table, target=target, rule="tenure < 13.3", given=["charges", "senior"]).subgroups
    assert kept.p_value < 1e-4 and kept.expected < kept.matched.level


def test_given_is_the_mantel_haenszel_test_and_shows_simpsons_paradox():
    """Berkeley's admissions in 1973, to the six largest departments."""
    admitted = [512, 353, 120, 138, 53, 22, 89, 17, 202, 131, 94, 24]
    applied = [825, 560, 325, 417, 191, 373, 108, 25, 593, 375, 393, 341]
    table = pd.DataFrame(
        {"sex": [*"mmmmmmffffff"], "dept": [*"ABCDEF"] * 2, "admitted": admitted, "n": applied}
    )
    [plain] = oocsd.check(table, target="admitted", out_of="n", rule="sex = f").subgroups
    [like] = plain.check(given="dept").subgroups
    assert plain.significant and plain.is_low and like.expected < like.rate
    yes, n = np.reshape(admitted, (2, 6)), np.reshape(applied, (2, 6))
    rate, all = yes.sum(axis=0) / n.sum(axis=0), n.sum(axis=0)
    chi2 = (yes[1] - n[1] * rate).sum() ** 2 / (n[0] * n[1] * rate * (1 - rate) / (all - 1)).sum()
    assert like.p_value == pytest.approx(stats.chi2.sf(chi2, 1))


@pytest.mark.parametrize("given", [[], ["device"]])
def test_rows_of_one_customer_count_as_one_case(given, tmp_path):
    rng = np.random.default_rng(3)
    customer = rng.integers(150, size=9000)
    own = rng.beta(1, 2, 150)
    table = {"customer": [f"c{n}" for n in customer], "device": rng.choice(["a", "b"], 9000)}
    table |= {f"trait{n}": rng.choice(["p", "q"], 150)[customer] for n in range(8)}
    path = write(tmp_path / "visits.parquet", table | {"y": rng.random(9000) < own[customer]})
    asked = {"target": "y", "rule": [f"trait{n} = p" for n in range(8)], "given": given}
    by_rows, found = oocsd.check(path, no_unit=True, **asked), oocsd.check(path, **asked)
    assert sum(one.significant for one in by_rows.subgroups) >= 3
    assert found.unit_column == "customer" and not any(one.significant for one in found.subgroups)
    assert np.ptp(found.subgroups[0].interval) > 3 * np.ptp(by_rows.subgroups[0].interval)
    store = oocsd.build(path, tmp_path / "store", target="y")
    asked["rule"] = ["trait0 = p", f"customer = c{own.argmax()}"]
    p_values = [[one.p_value for one in oocsd.check(source, **asked).subgroups] for source in (path, store)]
    assert p_values[0] == pytest.approx(p_values[1])


@pytest.mark.parametrize("kind", ["sorted", "many", "float", "days"])
def test_it_finds_the_groupings_that_mine_does(kind):
    rng = np.random.default_rng(0)
    key = (
        np.arange(rows := 120_000 if kind == "sorted" else 12_000) * (3000 if kind == "many" else 100) // rows
    )
    key = key if kind == "sorted" else rng.permutation(key)
    cells = {"float": key * 1.0, "days": np.datetime64("2024-01-01") + key}.get(
        kind, np.char.add("k", key.astype(str))
    )
    table = pd.DataFrame(
        {"key": cells, "x": rng.integers(3, size=rows), "y": rng.random(rows) < rng.random(3000)[key]}
    )
    found, checked = (
        oocsd.mine(table, target="y", k=1, depth=1, no_factors=True),
        oocsd.check(table, target="y", rule="x = 1"),
    )
    assert (
        {checked.unit_column, checked.time_column} == {found.unit_column, found.time_column} == {"key", None}
    )


@pytest.mark.parametrize("metric", ["error", "precision", "logloss", "calibration", "auc"])
def test_a_models_metric_is_that_of_the_search(metric):
    table, asked = scored(0, 4000), {"target": "y", "prediction": "score", "metric": metric}
    worst = oocsd.mine(table, columns=["region", "device"], no_factors=True, **asked).subgroups[0]
    same, better = oocsd.check(table, rule=[worst, "device = desk"], **asked).subgroups
    assert (same.size, same.value, same.significant) == (worst.size, pytest.approx(worst.value), True)
    assert better.significant == (metric != "calibration")
    if metric == "auc":
        with pytest.raises(oocsd.UsageError, match="auc is not one"):
            worst.check(given="age")
    else:
        assert worst.check(given="age").subgroups[0].significant


def test_quantiles_and_several_classes(shop):
    frame = pd.read_parquet(shop[0])
    for source in shop:
        [one] = oocsd.check(
            source, target="revenue", quantile=0.9, rule="device = phone", given="age"
        ).subgroups
        assert one.value == pytest.approx(frame.query("device == 'phone'").revenue.quantile(0.9), rel=0.01)
        assert one.expected < one.rate
        [both] = one.check(add="age > 22").subgroups
        assert both.without[1].value == one.value
    [one] = oocsd.check(shop[0], target="region", rule="plan = pro", given="age").subgroups
    assert (one.label, one.significant) == ("north", True) and one.expected < one.rate


def test_a_rule_may_test_the_targets_own_column_or_a_part_of_a_short_time(shop, tmp_path):
    frame = pd.read_parquet(shop[0])
    narrow = frame[["device", "visits"]]  # whose leaves are summed over the target's own column
    for source in (narrow, oocsd.build(narrow, tmp_path / "store", target="visits", numeric="visits")):
        [one] = oocsd.check(source, target="visits", numeric="visits", rule="visits > 24").subgroups
        assert one.mean == pytest.approx(frame.visits[frame.visits > 24].mean())
    frame["at"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(frame)) % 7, "D")
    [one] = oocsd.check(frame, target="plan", rule="weekday(at) in {Saturday, Sunday}").subgroups
    assert one.size == (frame["at"].dt.day_of_week > 4).sum()


def test_a_finding_is_edited_and_checked_again(customers):
    frame = pd.read_parquet(customers)
    found = oocsd.mine(customers, target="churned", where="age > 20", exclude="age", keep="all", depth=2, k=5)
    finding = next(one for one in found.subgroups if len(one.conditions) == 2)
    dropped, kept = finding.conditions
    assert finding.check().subgroups[0].rate == finding.rate
    edited = finding.check(drop=dropped.column, add="age < 30 or age > 60", given="region")
    [one] = edited.subgroups
    assert one.description == f"{kept.description} and (age < 30 or age > 60)"
    rows = oocsd.check(customers, target="churned", rule=[kept.description]).subgroups[0].mask(frame)
    assert one.mask(frame).tolist() == (rows & (frame.age > 20) & ~frame.age.between(30, 60)).tolist()
    assert one.size == one.mask(frame).sum() == one.mine(depth=1).rows
    with pytest.raises(oocsd.UsageError, match="no condition on 'nothing'"):
        finding.check(drop="nothing")
    with pytest.raises(oocsd.UsageError, match="pickled"):
        pickle.loads(pickle.dumps(edited)).subgroups[0].check()


def test_a_finding_is_checked_against_another_target_or_with_its_whole_result(shop):
    label = pd.read_parquet(shop[0]).plan.dropna().iloc[0]
    found = oocsd.check(shop[0], target="plan", positive=label, rule=["age > 30 and age != 40", "age = 21"])
    assert found.subgroups[0].check(target="age", drop="age != 40").subgroups[0].description == "age > 30"
    assert oocsd.check(shop[0], target="plan", positive=label, rule=found).to_csv() == found.to_csv()


def test_the_command_saves_a_result_that_apply_takes(cli, shop, tmp_path):
    rules = [part for rule in RULES for part in ("--rule", rule)]
    asked = ("check", shop[0], "--target", "plan", *rules)
    outcome = cli(*asked, "-o", saved := tmp_path / "rules.json")
    assert (
        "without device = phone" in outcome.out and "That is lower than chance would explain" in outcome.out
    )
    first = json.loads(saved.read_text())["subgroups"]
    assert first[1]["conditions"][1] == {"column": "age", "op": "<", "value": 24}
    for source, output in zip(shop, (tmp_path / "rows.parquet", None)):
        again = oocsd.apply(saved, source, output=output).subgroups
        assert [(one.size, one.p_value) for one in again] == [(one["size"], one["p_value"]) for one in first]
    assert pd.read_parquet(tmp_path / "rows.parquet").subgroup_3.sum() == first[2]["size"]
    unknown = oocsd.apply(saved, pd.read_parquet(shop[0]).drop(columns="plan"))
    assert [one.size for one in unknown.subgroups] == [one["size"] for one in first]
    cli(*asked, "--rule", "region != '<b>'", "--given", "age", "-o", tmp_path / "rules.html")
    assert "Expected" in (page := (tmp_path / "rules.html").read_text()) and "'<b>" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": []}, "give 1 to 1,000 rules"),
        ({"given": "aeg"}, "did you mean 'age'"),
        ({"given": "plan"}, "the target is made from it"),
    ],
)
def test_wrong_calls(shop, options, message):
    for source in shop:
        with pytest.raises(oocsd.UsageError, match=message):
            oocsd.check(source, **{"target": "plan", "rule": "age > 22"} | options)


@pytest.mark.parametrize("target", ["won", "amount", "count"])
def test_rows_that_duckdb_tallies_give_the_figures_of_single_rows(target, tmp_path, monkeypatch):
    rng, rows = np.random.default_rng(0), 40_000
    frame = pd.DataFrame({"age": rng.integers(18, 60, rows), "plan": rng.choice(["a", "b", None], rows)})
    frame["won"], frame["count"] = rng.random(rows) < frame.age / 100, rng.poisson(1, rows) + frame.age // 40
    frame["amount"] = rng.choice([0.25, 1.5, -7.1, np.nan, np.inf], rows)
    path, tallied = write(tmp_path / "rows.parquet", frame), []
    question = {"target": target, "rule": ["age > 30 and plan = a", "plan is missing"], "given": "age"}
    question |= {} if target == "won" else {"numeric": target}
    monkeypatch.setattr(
        encode, "tally_sql", lambda *parts: tallied.append(parts) or tallies.tally_sql(*parts)
    )
    quick = oocsd.check(path, **question)
    monkeypatch.setattr(tallies, "_LEAST_TRIED_ROWS", rows)
    plain = oocsd.check(path, **question)
    assert len(tallied) == 1
    pd.testing.assert_frame_equal(quick.to_pandas(), plain.to_pandas())
    inside = frame.query("age > 30 and plan == 'a'")[target].astype(float)
    assert quick.subgroups[0].level == pytest.approx(inside[np.isfinite(inside)].mean())
    assert quick.notes == plain.notes
