"""`diff --over`: when a metric changed, and where."""

import json
import re
import shlex
from itertools import combinations

import duckdb
import numpy as np
import pandas as pd
import pytest

import oocsd
from helpers import ROOT
from history import DAYS, QUESTIONS, alarms, is_about, is_cause, kpis, over
from oocsd.history import leaves
from oocsd.history.levels import Levels
from oocsd.history.windows import WindowFit
from oocsd.tree.segment import Segment

START = pd.Timestamp("2024-03-01")
BOUGHT = {"target": "bought", "over": "at", "exclude": ["revenue"]}
REVENUE = {"target": "revenue", "over": "at", "exclude": ["bought"]}


def visits(change=lambda rows: 1, rows=60_000, days=40.0, seed=0):
    """Busy by day, and likelier to buy at night and at weekends. `change` scales each one's chance."""
    random = np.random.default_rng(seed)
    day = np.sort(random.uniform(0, days, 2 * rows))
    day = day[random.random(len(day)) < 0.5 + 0.3 * np.sin(2 * np.pi * day)]
    table = pd.DataFrame({"day": day, "at": START + pd.to_timedelta(day.round(6), "D").round("s")})
    table["country"] = random.choice(["US", "DE", "FR", "BR"], len(day), p=[0.4, 0.3, 0.2, 0.1])
    table["os"], table["age"] = (
        random.choice(["android", "ios", "web"], len(day)),
        random.integers(18, 80, len(day)),
    )
    usual = 0.3 * (1 + 0.3 * np.cos(2 * np.pi * day)) * np.where(table["at"].dt.day_of_week > 4, 1.3, 1)
    table["bought"] = random.random(len(day)) < usual * change(table)
    table["revenue"] = (table.bought * random.lognormal(3, 0.8, len(day))).round(2)
    return table


def told(result):
    return [(one.description, one.kind, one.since, one.until) for one in result.subgroups]


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_drop_is_found_with_its_date_and_only_then(question):
    table, cause, since = kpis(3, 0.2)
    [found] = over(table, QUESTIONS[question]).subgroups
    assert is_cause(found, cause, since)
    assert found.until is None
    assert found.value / found.expected == pytest.approx(0.8, abs=0.04)
    assert over(kpis(3)[0], QUESTIONS[question]).subgroups == []
    assert over(kpis(3, memory=0.8)[0], QUESTIONS[question]).subgroups == []


def test_each_morning_raises_a_drop_once():
    table, cause, since = kpis(5, 0.2)
    [(day, found)] = alarms(
        table, QUESTIONS["A rate"], pd.date_range(since - pd.Timedelta(days=2), periods=8)
    )
    assert is_about(found, cause)
    assert 0 <= (day - since).days < 3


@pytest.mark.parametrize(("seed", "days_later"), [(0, 7), (3, 7), (8, 8)])
def test_a_drop_from_before_the_last_periods_does_not_come_back_in_another_segment(seed, days_later):
    table, _, since = kpis(seed, 0.2)
    so_far = table[table.day <= (since + pd.Timedelta(days=days_later)).date()]
    assert over(so_far, QUESTIONS["A total"], last=7).subgroups == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda t: 1, []),
        (lambda t: np.where(t.day >= 25, 0.7, 1), [("every row", "level", "2024-03-26", None)]),
        (
            lambda t: np.where((t.day >= 25) & (t.country != "BR"), 0.6, 1),
            [("every row", "level", "2024-03-26", None)],
        ),
        (
            lambda t: np.where(t.day.between(10, 13) & (t.os == "ios"), 0.4, 1),
            [("os = ios", "level", "2024-03-11", "2024-03-13")],
        ),
        (
            lambda t: np.where(t.os == "web", 0.5 ** np.digitize(t.day, [14, 28]), 1),
            [("os = web", "level", "2024-03-15", None), ("os = web", "level", "2024-03-29", None)],
        ),
        (lambda t: np.where(t.os == "web", 1 - 0.7 * (t.day / 40) ** 2, 1), []),
    ],
    ids=["none", "everything", "all but one", "passing", "two steps", "a bend"],
)
def test_kinds_of_change(change, expected):
    assert sorted(told(oocsd.diff(visits(change, 200_000), **BOUGHT))) == expected


@pytest.mark.parametrize("question", [BOUGHT, REVENUE | {"total": True}])
def test_rows_that_stop_or_start(question):
    table = visits()
    stopped = table[(table.day < 30) | (table.country != "DE") | (table.os != "ios")]
    assert told(oocsd.diff(stopped, **question)) == [
        ("country = DE and os = ios", "stopped", "2024-03-31", None)
    ]
    started = table[(table.day >= 20) | (table.country != "BR")]
    assert told(oocsd.diff(started, **question)) == [("country = BR", "started", "2024-03-21", None)]


def test_rows_that_lose_their_label_have_not_stopped():
    table = visits()
    table.loc[(table.day >= 30) & (table.os == "web"), "country"] = None
    first, *others = oocsd.diff(table, **BOUGHT).subgroups
    assert (first.description, first.kind) == ("country is missing", "started")
    assert all("country" in one.description for one in others)


@pytest.mark.parametrize("days", [39.3, 39.7, 39.98])
def test_an_incomplete_last_day_is_no_drop(days):
    result = oocsd.diff(visits(rows=200_000, days=days), **BOUGHT, total=True)
    assert result.subgroups == []
    assert any("may be incomplete" in note for note in result.notes)


def test_a_day_that_ends_at_closing_time_is_complete():
    result = oocsd.diff(visits().query("day % 1 < 0.7"), **BOUGHT, total=True)
    assert not any("may be incomplete" in note for note in result.notes)


def test_a_drop_that_looked_incomplete_is_raised_the_next_morning():
    table = visits(rows=200_000).query("day < 38 or age < 50")
    assert oocsd.diff(table.query("day < 39"), **BOUGHT, total=True, last=1, columns=["os"]).subgroups == []
    result = oocsd.diff(table, **BOUGHT, total=True, last=1, columns=["os"])
    assert told(result) == [("every row", "level", "2024-04-08", None)]


@pytest.mark.parametrize("question", [BOUGHT, REVENUE, REVENUE | {"total": True}])
def test_sparse_rows_give_nothing(question):
    result = oocsd.diff(visits(lambda t: 0.3, rows=3000, days=700), **question)
    assert (result.period, result.subgroups) == ("week", [])


def test_hours_allow_for_the_time_of_day():
    table = visits(lambda t: np.where((t.day >= 7.5) & (t.country == "US"), 0.4, 1), 200_000, days=9)
    result = oocsd.diff(table, **BOUGHT)
    assert (result.period, told(result)) == ("hour", [("country = US", "level", "2024-03-08T12:00:00", None)])
    assert "since 12:00 on 8 March 2024" in result.to_text()


@pytest.mark.parametrize(
    ("times", "period", "step", "since"),
    [
        (pd.date_range(START, periods=40, freq="5min"), "minute", 5, "2024-03-01T02:30:00"),
        (pd.date_range(START, periods=40, freq="B"), "day", 1, "2024-04-12"),
        (pd.date_range(START, periods=40, freq="W-WED"), "week", 1, "2024-09-30"),
        (pd.date_range(START, periods=40, freq="MS").strftime("%Y-%m"), "month", 1, "2026-09-01"),
        (range(1980, 2020), None, 1, "2010"),
    ],
)
def test_a_lone_series_in_any_unit(times, period, step, since):
    values = np.random.default_rng(0).normal(100, 2, 40) - 30 * (np.arange(40) >= 30)
    result = oocsd.diff(pd.DataFrame({"at": times, "y": values}), target="y", over="at")
    assert (result.period, result.step, told(result)) == (period, step, [("every row", "level", since, None)])


def test_days_begin_in_the_given_zone_and_odd_rows_are_noted():
    table = visits(lambda t: np.where(t.day >= 25 - 9 / 24, 0.5, 1)).drop(columns="day")
    table.loc[:6, "at"] = None
    table = table[
        table["at"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").dt.strftime("%m-%d") != "03-10"
    ]
    result = oocsd.diff(table, **BOUGHT, timezone="Asia/Tokyo")
    assert told(result) == [
        ("every row", "stopped", "2024-03-10", "2024-03-10"),
        ("every row", "level", "2024-03-26", None),
    ]
    assert {
        "Left out 7 rows in which 'at' is missing.",
        "There are no rows at all for 1 day, most recently after 2024-03-09.",
    } <= set(result.notes)


@pytest.mark.parametrize(
    ("question", "level"),
    [
        ({"target": "bought"}, "avg(bought::INT)"),
        ({"target": "revenue"}, "avg(revenue)"),
        ({"target": "revenue", "per": "age"}, "sum(revenue) / sum(age)"),
        ({"target": "revenue", "weight": "age"}, "sum(revenue * age) / sum(age)"),
        ({"target": "revenue", "total": True}, "sum(revenue)"),
        ({"target": "revenue - 5"}, "avg(revenue - 5)"),
    ],
)
def test_series_equal_sql_from_a_source_a_store_or_a_stream(
    question, level, tmp_path, segment_leaves, monkeypatch
):
    segment_leaves(20_000)
    table = visits(lambda t: np.where((t.day >= 25) & (t.os == "ios"), 0.4, 1)).drop(columns="day")
    question = question | {"over": "at", "columns": ["country", "os"]}
    result = oocsd.diff(table, **question)
    [found] = result.subgroups
    by_day = duckdb.sql(
        f'SELECT {level} FROM "table" WHERE {found.sql} GROUP BY "at"::DATE ORDER BY "at"::DATE'
    )
    assert found.series == pytest.approx([one for (one,) in by_day.fetchall()], rel=1e-6)
    assert found.size == (found.mask(table) & (table["at"] >= found.since)).sum()

    store = oocsd.build(table, tmp_path / "store", measure=["age", "revenue", "revenue - 5"])
    monkeypatch.setattr(leaves, "_BYTES_PER_LANE", 10**12)
    [again] = oocsd.diff(store, **question).subgroups
    assert (again.sql, again.since) == (found.sql, found.since)
    assert again.expected_series == pytest.approx(found.expected_series, rel=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_the_window_is_that_of_least_squares(seed):
    random = np.random.default_rng(seed)
    periods = int(random.integers(15, 40))
    ticks, variances = np.arange(periods), random.uniform(0.5, 2, (1, periods))
    start, end = sorted(random.choice(np.arange(3, periods + 1), 2, replace=False))
    end = periods if 2 * (end - start) > periods else end
    values = random.normal(0, variances**0.5) + 0.2 * ticks + 9 * ((ticks >= start) & (ticks < end))
    course, ones = np.array([ticks**0, ticks, ticks % 3 == 0], float), np.ones_like(values)

    def plain(window):
        terms = np.vstack([course, (ticks >= window[0]) & (ticks < window[1])]) / variances**0.5
        effects, [squares] = np.linalg.lstsq(terms.T, (values / variances**0.5)[0])[:2]
        return squares, effects[-1], window

    windows = (
        one
        for one in combinations(range(1, periods + 1), 2)
        if one[1] == periods or 2 * (one[1] - one[0]) <= periods
    )
    squares, effect, window = min(map(plain, windows))
    fit = WindowFit(Levels(values, values, ones, ones, variances, variances, 0 * ones), variances, course, 0)
    assert (fit.start[0], fit.end[0]) == window
    assert (fit.effect[0], fit.noise[0]) == pytest.approx((effect, squares / (periods - 4)))


def test_last_passes_over_old_changes_and_reads_only_recent_days(tmp_path, monkeypatch):
    table, cause, since = kpis(0, 0.2, days=pd.date_range("2023-01-01", periods=400))
    for part, rows in table.groupby(np.arange(len(table)) * 5 // len(table)):
        rows.to_parquet(tmp_path / f"{part}.parquet", index=False)
    first, *others = sorted(tmp_path.glob("*.parquet"))
    store = oocsd.build(first, tmp_path / "store", **QUESTIONS["A rate"])
    for file in others:
        oocsd.append(store, file)
    read, load = set(), Segment.load
    monkeypatch.setattr(
        Segment, "load", lambda self, *a, **k: read.add(str(self.zones)) or load(self, *a, **k)
    )
    recent = oocsd.diff(store, over="day", last=3)
    assert (len(recent.periods), recent.subgroups) == (123, [])
    days_read, _ = len(read), read.clear()
    assert is_cause(oocsd.diff(store, over="day").subgroups[0], cause, since)
    assert days_read < 0.5 * len(read)


def test_the_manual_goes_from_a_daily_append_to_the_exit_code(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs/guides/when-it-changed.md").read_text()
    example, whole, build, append, watch = (
        shlex.split(line, comments=True) for line in re.findall(r"^oocsd (.*visits.*)", manual, re.M)
    )
    cli(*example)
    table, since = pd.read_parquet("visits.parquet"), pd.Timestamp("2024-04-25")
    days = [day.date() for day in pd.date_range(since - pd.Timedelta(days=1), periods=5)]
    table[table.day < days[0]].to_parquet("visits.parquet", index=False)
    codes = [cli(*build).code]
    for day in days:
        table[table.day == day].to_parquet(f"visits-{day}.parquet", index=False)
        codes += [cli(*append).code, cli(*watch).code]
    assert sorted(codes) == [0] * 10 + [3]
    assert codes.index(3) in (4, 6, 8)  # on one of the drop's first three mornings
    assert "No new change that began in the last 7 days stands out. Passed over 1" in cli(*watch).out
    assert json.loads((tmp_path / "seen.json").read_text())["known"][0]["since"] == str(since.date())

    table.to_parquet("visits.parquet", index=False)
    assert "2 changes stand out" in cli(*whole, "-o", "changes.html").out
    assert (tmp_path / "changes.html").read_text().count("<polyline") == 7


def test_bad_questions_get_one_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kpis(3, 0.2)[0].to_parquet("kpis.parquet")
    ask = ["diff", "kpis.parquet", "--target", "basket"]
    assert cli(*ask, "--over", "day", "-o", "basket.json").code == 0
    for arguments, words in {
        (*ask, "--over", "plan"): "'plan' is text",
        (*ask, "--last", "3"): "--last needs --over",
        (*ask, "--over", "day", "--holdout", "0.5"): "takes no --holdout",
        (*ask, "--over", "day", "--where", f"day < '{DAYS[3].date()}'"): "'day' has 3 days",
        (*ask, "--over", "day", "--known", "typo.json"): "typo.json",
        (*ask, "--over", "day", "--known", "kpis.parquet"): "is not a result of `oocsd diff --over`",
        (*ask[:3], "revenue", "--over", "day", "--known", "basket.json"): "about another metric",
        ("apply", "basket.json", "kpis.parquet"): "cannot be applied",
    }.items():
        outcome = cli(*arguments)
        assert outcome.code in (1, 2)
        assert words in outcome.err
        assert outcome.err.count("\n") == 1


def test_a_few_stray_rows_make_no_period():
    result = oocsd.diff(visits(days=40.002), **BOUGHT)
    assert result.periods[-1] == "2024-04-09"
    assert any(note.startswith("Left out the last day") for note in result.notes)


def daily(seed=0, days=120):
    """One series with a weekly rhythm, which falls by a fifth on day 90."""
    ticks, noise = np.arange(days), np.random.default_rng(seed).normal(0, 2, days)
    values = (100 + 30 * (ticks % 7 > 4) + noise) * np.where(ticks >= 90, 0.8, 1)
    return pd.DataFrame({"at": pd.date_range(START, periods=days), "y": values})


@pytest.mark.parametrize(
    "as_number",
    [
        lambda at: at.dt.strftime("%Y%m%d").astype(int),
        lambda at: at.dt.strftime("%Y%m%d").astype(float),
        lambda at: at.astype("M8[s]").astype(int),
        lambda at: at.astype("M8[ms]").astype(int),
    ],
)
def test_dates_may_be_written_as_numbers(as_number):
    table = daily()
    result = oocsd.diff(table.assign(at=as_number(table["at"])), target="y", over="at")
    assert told(result) == [("every row", "level", "2024-05-30", None)]


def test_a_mistyped_date_is_not_the_last_period():
    table = visits(lambda t: np.where((t.day >= 37) & (t.os == "ios"), 0.5, 1)).drop(columns="day")
    table.loc[:2, "at"] = pd.to_datetime(["1970-01-01", "2042-03-01", "2042-03-02"])
    result = oocsd.diff(table, **BOUGHT, last=5)
    assert told(result) == [("os = ios", "level", "2024-04-07", None)]
    assert "Left out 3 rows in which 'at' is far from all the others." in result.notes


def test_an_older_drop_hides_no_recent_one():
    def drops(t):
        older, recent = (
            (t.day >= 20) & (t.country == "US"),
            (t.day >= 36) & (t.country == "DE") & (t.os == "ios"),
        )
        return np.where(older, 0.3, 1) * np.where(recent, 0.45, 1)

    result = oocsd.diff(visits(drops, seed=3).drop(columns="day"), **BOUGHT, last=5)
    assert told(result) == [("country = DE and os = ios", "level", "2024-04-06", None)]


def test_days_without_any_rows_are_a_finding_unless_they_are_usual():
    table = visits()
    result = oocsd.diff(table[~table.day.between(20, 22)], **BOUGHT)
    assert told(result) == [("every row", "stopped", "2024-03-21", "2024-03-22")]
    assert oocsd.diff(table[table["at"].dt.day_of_week < 5], **BOUGHT).subgroups == []


def test_without_a_target_it_follows_the_number_of_rows():
    table = visits()[["at", "day", "country", "os"]]
    table = table[(table.day < 30) | (table.os != "ios") | (table.index % 2 == 0)].drop(columns="day")
    result = oocsd.diff(table, over="at")
    assert told(result) == [("os = ios", "level", "2024-03-31", None)]
    assert result.to_text().startswith("The number of rows")


def test_one_huge_amount_is_no_change_of_a_mean():
    table = visits(rows=8000)
    table.loc[table.query("day > 20 and country == 'BR'").index[0], "revenue"] = 1e6
    assert oocsd.diff(table, **REVENUE).subgroups == []


def test_a_season_is_no_change_and_a_step_in_it_is():
    table = daily(days=400).assign(y=np.random.default_rng(1).normal(0, 2, 400))
    table["y"] += 50 - 10 * np.cos(2 * np.pi * table.index / 400)
    assert oocsd.diff(table, target="y", over="at").subgroups == []
    table.loc[300:, "y"] -= 15
    assert told(oocsd.diff(table, target="y", over="at")) == [("every row", "level", "2024-12-26", None)]


def test_a_segment_is_not_held_to_swings_that_it_does_not_share():
    random, table = np.random.default_rng(0), daily()
    calm = table.assign(city="calm", y=random.normal(100, 1, 120) - 10 * (table.index >= 90))
    wild = table.assign(city="wild", y=100 * random.lognormal(0, 0.4, 120))
    result = oocsd.diff(pd.concat([calm, wild], ignore_index=True), target="y", over="at")
    assert told(result) == [("city = calm", "level", "2024-05-30", None)]
