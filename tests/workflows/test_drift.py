"""`diff` without a target."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

import oocsd
from helpers import DATA


def people(rows=6000, seed=0):
    """Its columns go together, as real ones do."""
    rng = np.random.default_rng(seed)
    age, sex = 17 + rng.gamma(3, 8, rows).astype(int), rng.choice(["Female", "Male"], rows, p=[0.35, 0.65])
    return pd.DataFrame(
        {
            "age": age,
            "sex": sex,
            "workclass": rng.choice(["Private", "State", "Self", None], rows, p=[0.65, 0.2, 0.1, 0.05]),
            "status": np.where(rng.random(rows) < (age - 40) / 60, "widowed", "other"),
            "hours-per-week": rng.normal(np.where(sex == "Male", 42, 36), 8).round(),
            "town": [f"town {n}" for n in rng.zipf(1.5, rows) % 400],
        }
    )


def halves(table, seed=0):
    is_old = np.random.default_rng(seed).random(len(table)) < 0.5
    return table[is_old].reset_index(drop=True), table[~is_old].reset_index(drop=True)


def some(table, share):
    return np.random.default_rng(1).random(len(table)) < share


def fewer_old(table):
    return table[(table["age"] <= 60) | some(table, 0.4)]


def renamed(table):
    return table.assign(workclass=table["workclass"].astype(object).replace({"Private": "Company"}))


def lost_hours(table):
    return table.assign(
        **{"hours-per-week": table["hours-per-week"].mask((table["sex"] == "Female") & some(table, 0.4))}
    )


PLANTED = {
    fewer_old: [("shift", "age > 60")],
    renamed: [("new", "workclass = Company"), ("vanished", "workclass = Private")],
    lost_hours: [("missing", "hours-per-week is missing and sex = Female")],
}


def found(result):
    return [(one.kind, one.description) for one in result.subgroups]


@pytest.fixture(scope="module", params=["generated", "adult"])
def table(request):
    if request.param == "generated":
        return people(16_000)
    if not (DATA / "adult.parquet").exists():
        pytest.skip("no public data")
    return pd.read_parquet(DATA / "adult.parquet")


@pytest.mark.parametrize("plant", PLANTED)
def test_a_planted_drift_is_found_and_nothing_else(table, plant):
    old, new = halves(table)
    assert found(oocsd.diff(old, plant(new))) == PLANTED[plant]


@pytest.mark.parametrize("seed", range(2))
def test_random_halves_have_no_drift(table, seed):
    result = oocsd.diff(*halves(table, seed))
    assert result.subgroups == [] and "No drift was found" in result.to_text()


@pytest.fixture(scope="module")
def drifted():
    old, new = halves(people(16_000))
    new = lost_hours(renamed(fewer_old(new)))
    return old, new, oocsd.diff(old, new)


def test_three_drifts_at_once_have_the_figures_of_their_sql(drifted):
    old, new, result = drifted
    assert sorted(found(result)) == sorted(one for own in PLANTED.values() for one in own)
    for one in result.subgroups:
        for frame, own in ((old, one.before), (new, one.after)):
            assert len(duckdb.from_df(frame).filter(one.sql)) == one.mask(frame).sum() == own.rows
            assert own.share == pytest.approx(own.rows / len(frame))
        assert one.change == pytest.approx(one.after.share - one.before.share)
    bands = result.subgroups[-1].bands["age"]
    assert (sum(one.before.rows for one in bands), sum(one.after.rows for one in bands)) == (
        len(old),
        len(new),
    )


def test_every_format_speaks_of_old_and_new_rows(drifted):
    *_, result = drifted
    for text in (result.to_text(200), result.to_html()):
        assert "Company may be a new name for Private" in text
        assert "Where sex = Female, hours-per-week is missing in 0.0% of the old rows and " in text
    document = json.loads(result.to_json())
    assert document["format"] == 3 and document["subgroups"][0]["before"] == {"rows": 0, "share": 0}
    assert result.to_arrow()["kind"].to_pylist() == [one.kind for one in result.subgroups]
    with pytest.raises(oocsd.UsageError, match="about drift"):
        oocsd.apply(result, people())


def test_a_store_and_a_column_give_the_sides_too(drifted, tmp_path):
    old, new, result = drifted
    both = pd.concat([old.assign(month=3), new.assign(month=4)])
    store = oocsd.build(both, tmp_path / "store")
    assert found(oocsd.diff(both, by="month")) == found(result)
    assert found(oocsd.diff(store, before="month = 3", after="month = 4")) == found(result)
    cut = oocsd.diff(store, by="month", k=1, where="sex = 'Male'")
    assert (found(cut), cut.ending) == (found(result)[:1], "k")


def test_counted_rows_are_as_good_as_separate_ones():
    old = pd.DataFrame({"plan": ["a", "b", "c"], "n": [5000, 3000, 2000]})
    [one] = oocsd.diff(old, old.assign(n=[5000, 3000, 1000]), count="n").subgroups
    assert (one.description, one.before.rows, one.after.rows) == ("plan = c", 2000, 1000)


def with_clocks(table, first, day):
    seconds = np.sort(np.random.default_rng(day).integers(0, 30 * 86400, len(table))) + day * 86400
    at = pd.Timestamp("2024-03-01") + pd.to_timedelta(seconds, unit="s")
    clocks = {"at": at, "shipped": (at + pd.to_timedelta(table["age"] % 4, unit="D")).dt.date}
    clocks |= {"line": first + np.arange(len(table)), "t": seconds + 1_700_000_000, "step": seconds // 86400}
    return table.assign(**clocks, batch=f"load {day}", written=at.strftime("%Y-%m-%d"), day=at.day % 12)


def test_dates_and_counters_are_passed_over_but_not_their_missing_cells():
    old, new = with_clocks(people(), 0, 0), with_clocks(people(3000, 1), 9000, 30)
    result = oocsd.diff(old, new)
    assert result.subgroups == []
    assert {"at", "weekday(at)", "shipped", "line", "t", "step", "batch", "written", "day"} <= set(
        result.passed_over
    )
    assert "hour(at)" in result.compared
    new["shipped"] = new["shipped"].mask(some(new, 0.1))
    assert found(oocsd.diff(old, new)) == [("missing", "shipped is missing")]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("price", np.arange(3000) % 900 + 100, 100 * (np.arange(3000) % 900 + 100)),
        ("weight", np.arange(3000) % 50 + 50, (2.2 * (np.arange(3000) % 50 + 50)).round()),
        ("response_time", np.linspace(100, 900, 3000), np.linspace(0.1, 0.9, 3000)),
        ("delivery_days", np.arange(3000) % 5 + 1, 24 * (np.arange(3000) % 5 + 1)),
        ("is_test", 0, 1),
        ("currency", "USD", "EUR"),
        (
            "paid",
            pd.date_range("2024", periods=3000, freq="min"),
            pd.date_range("1970-01-20", periods=3000, freq="s"),
        ),
    ],
)
def test_any_other_column_that_parts_the_sides_is_reported_and_hides_nothing(name, before, after):
    old, new = people(3000).assign(**{name: before}), people(3000, 1).assign(**{name: after})
    result = oocsd.diff(old, new[(new["sex"] == "Male") | some(new, 0.5)])
    assert {condition.column for one in result.subgroups for condition in one.conditions} == {name, "sex"}
    assert abs(result.subgroups[0].change) > 0.95


def test_a_segment_and_a_number_that_moved_are_each_told_once():
    old, new = halves(people(16_000))
    kept = new[(new["sex"] == "Male") | (new["workclass"] != "State") | some(new, 0.2)]
    assert found(oocsd.diff(old, kept)) == [("shift", "sex = Female and workclass = State")]
    [one] = oocsd.diff(old, new.assign(age=new["age"] + 5)).subgroups
    assert list(one.bands) == ["age"] and int(one.medians[1]) - int(one.medians[0]) == 5


def test_a_few_rows_of_a_new_label_or_word_are_found_beside_a_shift_of_their_column():
    old, new = halves(people())
    new = new[(new["workclass"] != "State") | some(new, 0.4)].reset_index(drop=True)
    new.loc[:24, "workclass"] = "<b>Gig</b>"
    new["age"] = new["age"].astype(str).mask(new.index % 100 == 50, "withheld")
    result = oocsd.diff(old.astype({"age": str}), new)
    assert set(found(result)) == {
        ("shift", "workclass = State"),
        ("new", "workclass = <b>Gig</b>"),
        ("new", "age = withheld"),
    }
    assert "<b>Gig" not in result.to_html()


def test_tags_come_and_go():
    old = people(900).assign(flags=[["a", "gone"], ["a"], []] * 300)
    new = people(900, 1).assign(flags=[["a"], ["a", "fresh"], []] * 300)
    assert found(oocsd.diff(old, new)) == [
        ("new", "flags contains fresh"),
        ("vanished", "flags contains gone"),
    ]


def test_a_trifle_is_no_drift_however_sure():
    old = pd.DataFrame({"plan": ["a", "b"], "n": [500_000, 500_000]})
    assert oocsd.diff(old, old.assign(n=[510_000, 490_000]), count="n").subgroups == []
    assert oocsd.diff(old, old.assign(n=[540_000, 460_000]), count="n").subgroups


def test_customers_who_are_on_one_side_count_once():
    table = people(600).drop(columns="town").assign(customer_id=[f"c{n}" for n in range(600)])
    old, new = (one.loc[one.index.repeat(20)] for one in halves(table))
    assert oocsd.diff(old, new).subgroups == []
    assert oocsd.diff(old, new, no_unit=True).subgroups


@pytest.mark.parametrize(
    "options",
    [["--total"], ["--per", "age"], ["--holdout", "0.5"], ["--by", "workclass", "--control", "Self"]],
)
def test_what_needs_a_target_says_so(options, cli, save):
    paths = [save(one.to_csv(index=False), f"{n}.csv") for n, one in enumerate(halves(people(200)))]
    code, _, err = cli("diff", *paths, *options)
    assert code == 2 and "--target" in err and len(err.splitlines()) == 1


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_column_that_was_added_or_dropped_is_drift_and_an_index_is_not(suffix, cli, tmp_path):
    old, new = halves(people())
    new = new.drop(columns="sex").assign(score=np.random.default_rng(0).random(len(new)))[some(new, 0.9)]
    paths = [tmp_path / f"{name}.{suffix}" for name in ("old", "new")]
    for side, path in zip((old, new), paths):
        side.to_csv(path, index=False) if suffix == "csv" else side.to_parquet(path)
    assert sorted(found(oocsd.diff(*paths))) == [
        ("missing", "score is missing"),
        ("missing", "sex is missing"),
    ]
    code, out, _ = cli("diff", *paths, "--fail-on-finding")
    assert code == 3 and "The new rows have no sex at all. The column may have been dropped" in out


def test_files_may_differ_in_having_an_index(tmp_path):
    old, new = halves(people())
    old.to_parquet(tmp_path / "old.parquet")
    new[some(new, 0.9)].to_parquet(tmp_path / "new.parquet")
    assert oocsd.diff(tmp_path / "old.parquet", tmp_path / "new.parquet", target="age").subgroups == []


def test_cells_that_go_missing_together_are_told_once():
    old, new = halves(people())
    new.loc[some(new, 0.2), ["age", "sex"]] = None
    [one] = oocsd.diff(old, new).subgroups
    assert {(own.column, own.op) for own in one.conditions} == {("age", "is missing"), ("sex", "is missing")}


def test_a_store_with_a_target_can_be_asked_without_it(tmp_path):
    old, new = halves(people())
    table = pd.concat([old.assign(half="old"), fewer_old(new).assign(half="new")])
    store = oocsd.build(table, tmp_path / "store", target="sex")
    assert found(oocsd.diff(store, by="half", no_target=True)) == [("shift", "age > 60")]
