"""Rows that share a key raise no false alarm, and real effects among them are still found."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import noise
import oocsd
from changes import CALLS, event_log
from oocsd.stats.normal import as_normal, log_normal_tail


def with_effect(seed, customers=1200):
    """Half of a row's variance is its customer's."""
    table = event_log(seed, True, customers, each=20)
    rng = np.random.default_rng(seed)
    own = rng.normal(size=customers)[table.customer_id]
    return table.assign(
        y=own + rng.normal(size=len(table)) + (table.region == "north") + 0.3 * (table.page == "c")
    )


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("is_numeric", [False, True])
def test_clusters_raise_no_alarm(is_numeric, call):
    table = event_log(0, is_numeric)
    assert call(table, target="y", no_unit=True).subgroups
    for options in ({"unit": "customer_id"}, {}, {"holdout": 0.5}, {"exclude": "customer_id"}):
        result = call(table, target="y", **options)
        assert (result.subgroups, result.unit_column) == ([], "customer_id")
        assert any("--no-unit" in note for note in result.notes) == ("unit" not in options)


@pytest.mark.parametrize("options", [{"exclude": "tenure"}, {"keep": "diverse"}], ids=["excluded", "untuned"])
def test_a_number_with_a_step_is_no_unit_where_its_own_codes_are_not_read(options, tmp_path):
    customers = oocsd.example(tmp_path / "customers.parquet", rows=20_000)
    result = oocsd.mine(customers, target="churned", **options)
    assert result.unit_column is None
    assert "contract = monthly" in result.subgroups[0].description


@pytest.mark.parametrize("times", [1, 100])
def test_a_skewed_number_that_is_left_out_is_no_unit(times):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"wait": random.lognormal(4, 1, 30_000).astype(int), "shop": random.choice(3, 30_000)}
    )
    table["y"], table["wait"] = random.random(30_000) < table.wait / 400, table.wait * times
    assert oocsd.mine(table, target="y", exclude="wait").unit_column is None


def test_ranked_subgroups_are_tested_by_unit_too():
    table = event_log(1, False)
    by_rows, by_units = (oocsd.mine(table, target="y", keep="diverse", no_unit=off) for off in (True, False))
    assert [one.description for one in by_units.subgroups] == [one.description for one in by_rows.subgroups]
    assert {one.significant for one in by_rows.subgroups} == {True}
    assert {one.significant for one in by_units.subgroups} == {False}


def test_real_effects_are_found_between_units_and_within_them():
    table = with_effect(0)
    table["y"] += 0.3 * (table.page == "c")  # which lifts it clear of the table's level
    result = oocsd.mine(table, target="y")
    assert [one.description for one in result.subgroups] == ["region = north", "page = c"]
    means = table[table.region == "north"].groupby("customer_id").y.mean()
    low, high = result.subgroups[0].interval
    assert high - low == pytest.approx(2 * 1.97 * means.sem(), rel=0.2)
    assert not result.search.exact


def test_the_interval_of_a_change_goes_by_unit():
    table = with_effect(1)
    low, high = oocsd.diff(table, target="y", by="arm").interval
    errors = table.groupby(["arm", "customer_id"]).y.mean().groupby("arm").sem()
    assert high - low == pytest.approx(2 * 1.96 * np.hypot(*errors), rel=0.12)


def test_a_hold_out_keeps_each_unit_whole():
    result = oocsd.mine(with_effect(2), target="y", holdout=0.4)
    assert result.holdout_rows % 20 == 0
    assert [one.holdout.size % 20 for one in result.subgroups if one.description == "region = north"] == [0]
    assert 0.33 < result.holdout_rows / 24_000 < 0.47


def test_many_small_units_share_hashes():
    table = event_log(0, False, customers=20_000, each=5)
    result = oocsd.mine(table, target="y", keep="all", k=1, depth=1, columns="region")
    [one] = result.subgroups
    assert np.ptp(one.interval) == pytest.approx(2 * 1.96 * (0.21 * 5 / one.size) ** 0.5, rel=0.12)


@pytest.mark.parametrize("odd_ones", [0, 1])
def test_a_key_in_which_the_target_does_not_cluster_is_no_unit(odd_ones):
    table = event_log(0, False).rename(columns={"customer_id": "store_id"})
    table["y"] = np.random.default_rng(0).random(len(table)) < np.where(table.store_id < odd_ones, 0.95, 0.1)
    result = oocsd.mine(table, target="y")
    assert (result.unit_column, [one.description for one in result.subgroups]) == (
        None,
        ["store_id = 0"][:odd_ones],
    )


def test_rows_without_a_key_count_singly():
    table = with_effect(0)
    table["customer_id"] = table.customer_id.where(table.region != "north").astype("Int64")
    table.loc[table.region == "north", "y"] = np.random.default_rng(0).normal(
        1, 1.4, (table.region == "north").sum()
    )
    assert oocsd.mine(table, target="y", unit="customer_id").subgroups[0].description == "region = north"


def test_a_store_keeps_the_units_through_append_and_remove(tmp_path):
    table = with_effect(3, customers=3000)
    for name, part in zip("abc", (table[::2], table[1::2], with_effect(4, customers=100))):
        part.to_parquet(tmp_path / f"{name}.parquet")
    store = oocsd.build(tmp_path / "a.parquet", tmp_path / "store", measure="y")
    oocsd.append(store, [tmp_path / "b.parquet", tmp_path / "c.parquet"], fresh=True)
    store = oocsd.remove(store, tmp_path / "c.parquet")
    assert all("unit" not in name for name in [*store.targets, *(column.name for column in store.columns)])
    stored, raw = (oocsd.mine(source, target="y", columns=["region", "page"]) for source in (store, table))
    assert stored.unit_column == "customer_id"
    assert stored.subgroups[0].interval == pytest.approx(raw.subgroups[0].interval)


def test_a_store_takes_any_column_that_it_holds_whole(tmp_path):
    table = event_log(0, False).assign(customer=lambda rows: "c" + rows.pop("customer_id").astype(str))
    assert not oocsd.mine(oocsd.build(table, tmp_path / "a"), target="y", unit="customer").subgroups
    with pytest.raises(oocsd.UsageError, match="rebuild it with that --unit"):
        oocsd.mine(
            oocsd.build(table, tmp_path / "b", max_values=50, no_unit=True), target="y", unit="customer"
        )
    store = oocsd.build(table, tmp_path / "c", max_values=50, unit="customer")
    assert (
        oocsd.mine(store, target="y").unit_column,
        oocsd.mine(store, target="y", no_unit=True).unit_column,
    ) == ("customer", None)


@pytest.mark.parametrize("keep", ["drivers", "diverse"])
def test_apply_goes_by_the_saved_unit(keep):
    result, later = oocsd.mine(with_effect(5), target="y", keep=keep, k=1), with_effect(6)
    by_units, by_rows = (oocsd.apply(result, later, no_unit=off).subgroups[0] for off in (False, True))
    assert np.ptp(by_units.interval) > 2.5 * np.ptp(by_rows.interval)
    assert by_units.p_value > by_rows.p_value
    assert oocsd.apply(result, later.drop(columns=["y", "customer_id"])).subgroups[0].size == by_rows.size


def test_bad_units_are_refused():
    table = pd.DataFrame({"user": [1, 1, 2, 2], "x": list("abab"), "y": [0, 1, 1, 0]})
    with pytest.raises(oocsd.UsageError, match="did you mean 'user'"):
        oocsd.mine(table, target="y", unit="usr")
    with pytest.raises(oocsd.UsageError, match="only one of --unit, --no-unit"):
        oocsd.mine(table, target="y", unit="user", no_unit=True)


@pytest.mark.parametrize("t", [1.0, 3.0, 6.0, 40.0])
def test_tails_are_scipys(t):
    assert log_normal_tail(t * t) == pytest.approx(stats.norm.logsf(t), rel=1e-5)
    for freedom in (3, 20, 500):
        assert (
            1.0001 * stats.t.logsf(t, freedom)
            <= log_normal_tail(as_normal(t * t, freedom))
            <= 0.85 * stats.t.logsf(t, freedom)
        )


@pytest.mark.parametrize("options", [{}, {"exclude": "patient"}, {"keep": "diverse"}, {"max_values": 100}])
@pytest.mark.parametrize("key", [int, "p{}".format])
def test_a_key_is_found_under_any_name(key, options):
    result = oocsd.mine(noise.visits(0, 0, key, False), target="y", **options)
    assert result.unit_column == "patient" and not any(one.significant for one in result.subgroups)


def test_a_key_may_be_floats_or_have_few_values():
    assert oocsd.mine(noise.visits(0, 0, float, False), target="y").subgroups == []
    result = oocsd.mine(noise.visits(0, 0, "p{}".format, False, people=40, each=50), target="y")
    assert (
        {own.column for one in result.subgroups for own in one.conditions}
        <= {result.unit_column}
        == {"patient"}
    )


def test_a_column_of_many_labels_is_a_factor_beside_days_that_differ():
    rng, rows = np.random.default_rng(0), 4000
    day, town = rng.integers(300, size=rows), rng.zipf(1.6, rows) % 60
    table = pd.DataFrame(
        {"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "town": [f"t{n}" for n in town]}
    )
    result = oocsd.mine(table.assign(y=day / 100 + (town == 2) + rng.normal(size=rows)), target="y")
    assert (result.time_column, [one.column for one in result.factors.columns]) == ("day", ["day", "town"])


def test_a_unit_can_still_be_a_finding_and_a_factor():
    table = noise.visits(0, 0, "p{}".format, True, people=100, each=100)
    table["y"] = np.log(table.y) + 9 * (table.patient == "p7")
    result = oocsd.mine(table, target="y")
    assert (result.unit_column, [one.description for one in result.subgroups]) == (
        "patient",
        ["patient = p7"],
    )
    assert result.factors.columns[0].column == "patient"


def test_a_number_with_a_smooth_effect_is_no_unit():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"tenure": rng.integers(72, size=200_000), "age": rng.integers(18, 90, 200_000)})
    result = oocsd.mine(
        table.assign(y=np.exp(-table.tenure / 9) + table.age / 50 + rng.normal(size=200_000)), target="y"
    )
    assert result.unit_column is None and result.subgroups


def test_days_are_blocks_only_where_they_differ_by_themselves(tmp_path):
    rng, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=56).repeat(100)
    table = pd.DataFrame({"date": dates, "y": rng.normal(size=len(dates)) + (dates.day_of_week > 4)})
    result = oocsd.mine(table, target="y")
    assert (result.time_column, result.subgroups[0].description) == (
        None,
        "weekday(date) in {Saturday, Sunday}",
    )
    result, later = oocsd.mine(noise.series(0, 4, each=20), target="y"), noise.series(1, 4, each=20)
    assert "other" not in [one.column for one in result.factors.columns]
    for source in (later, oocsd.build(later, tmp_path / "store", measure="y")):
        by_days, by_rows = (oocsd.apply(result, source, no_unit=off, fresh=True) for off in (False, True))
        assert (by_days.time_column, by_rows.time_column) == ("date", None)
        assert np.ptp(by_days.subgroups[0].interval) > 4 * np.ptp(by_rows.subgroups[0].interval)


def test_two_bad_days_are_no_weekday():
    rng, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=60).repeat(1500)
    table = pd.DataFrame({"date": dates, "origin": rng.choice(list("abcde"), len(dates))})
    is_stormy = (table.origin == "a") & table.date.isin(pd.to_datetime(["2024-02-06", "2024-02-20"]))
    table["y"] = rng.normal(size=len(table)) + rng.normal(0, 0.1, 60).repeat(1500) + 3 * is_stormy
    by_days, by_rows = (
        oocsd.diff(table, target="y", by="date >= '2024-01-31'", no_unit=off) for off in (False, True)
    )
    assert any("Tuesday" in one.description for one in by_rows.subgroups) and by_days.subgroups == []


def test_dispersion_changes_only_tests_and_intervals(tmp_path):
    table = noise.campaigns(0, 0.03)
    by_rows, by_trials = (
        oocsd.mine(table, target="y", out_of="trials", keep="all", no_unit=off) for off in (False, True)
    )
    for one, other in zip(by_rows.subgroups, by_trials.subgroups, strict=True):
        assert (one.description, one.size, one.quality) == (other.description, other.size, other.quality)
        assert np.ptp(one.interval) > 4 * np.ptp(other.interval)
    assert by_rows.dispersion.correlation == pytest.approx(1 / 201, rel=0.35)
    store = oocsd.build(table, tmp_path / "store", measure=["y", "trials"])
    result = oocsd.mine(store, target="y", out_of="trials")
    assert [one.description for one in result.subgroups] == ["region = north"]
    assert not oocsd.apply(result, noise.campaigns(1, 0)).subgroups[0].significant


def test_what_the_columns_explain_is_no_dispersion():
    rng, labels = np.random.default_rng(0), {"a": list("pqrst"), "b": list("uvwxyz"), "c": list("jklm")}
    table = pd.MultiIndex.from_product(labels.values(), names=labels).to_frame(index=False)
    logits = -2 + rng.normal(0, 0.5, 5).repeat(24) + ((table.b == "u") & (table.c == "j"))
    table["n"] = rng.integers(500, 5000, len(table))
    table["y"] = rng.binomial(table.n, 1 / (1 + np.exp(-logits)))
    result, by_trials = (oocsd.mine(table, target="y", out_of="n", no_unit=off) for off in (False, True))
    assert result.dispersion is None and result.subgroups == by_trials.subgroups != []


def test_too_few_rows_have_no_dispersion():
    """Admissions to Berkeley in 1973 (Bickel, Hammel and O'Connell, 1975)."""
    table = pd.DataFrame({"dept": list("AABBCCDDEEFF"), "sex": ["male", "female"] * 6})
    table["admitted"] = [512, 89, 353, 17, 120, 202, 138, 131, 53, 94, 22, 24]
    table["applied"] = [825, 108, 560, 25, 325, 593, 417, 375, 191, 393, 373, 341]
    found = oocsd.mine(table, target="admitted", out_of="applied").subgroups
    assert [one.description for one in found] == ["dept = A", "dept = B"]


@pytest.mark.parametrize("seed", range(3))
def test_whole_rows_on_a_random_side_change_nothing(seed):
    table = noise.campaigns(seed, 0, has_sides=True)
    rate = 0.02 + 0.2 * (table.region == "north") + 0.1 * (table.channel == "mail")
    table["y"] = np.random.default_rng(seed).binomial(table.trials, rate)
    by_rows, by_trials = (
        oocsd.diff(table, target="y", out_of="trials", by="period", no_unit=off) for off in (False, True)
    )
    assert by_trials.subgroups and not by_rows.subgroups
