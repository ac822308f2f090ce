"""A timestamp offers its hour, weekday and month, which mean the same in findings, filters and SQL."""

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

import oocsd
from helpers import answer, assert_sql_selects_sizes, count_rows, write

DAY = 86_400


def events(is_risky, rows=40_000, days=70, zone=None, seed=0):
    """`is_risky` is given pandas' view of the times."""
    rng = np.random.default_rng(seed)
    at = pa.array(1_709_251_200 + rng.integers(0, days * DAY, rows), pa.timestamp("s", zone))
    risky = np.asarray(is_risky(at.to_pandas().dt))
    table = {
        "at": at,
        "host": rng.choice(list("abcd"), rows),
        "y": rng.random(rows) < np.where(risky, 0.13, 0.03),
    }
    return pa.table(table), int(risky.sum())


def found(source, **options):
    return [(one.description, one.size) for one in oocsd.mine(source, target="y", **options).subgroups]


CYCLES = {
    "hour(at) in 02:00-03:59": (lambda at: at.hour.isin([2, 3]), 70),
    "hour(at) in 22:00-00:59": (lambda at: at.hour.isin([22, 23, 0]), 70),
    "weekday(at) = Sunday": (lambda at: at.day_of_week == 6, 70),
    "weekday(at) in Friday-Monday": (lambda at: at.day_of_week.isin([4, 5, 6, 0]), 70),
    "month(at) in November-January": (lambda at: at.month.isin([11, 12, 1]), 1100),
}


@pytest.mark.parametrize("description", CYCLES)
def test_a_cycle_is_one_exact_finding(description, tmp_path):
    is_risky, days = CYCLES[description]
    table, size = events(is_risky, days=days)
    path = write(tmp_path / "t.parquet", table)
    assert found(path) == found(oocsd.build(path, tmp_path / "store")) == [(description, size)]


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("asked", [None, "america/new_york"])
def test_hours_are_in_the_zone_that_is_asked_for(zone, asked, tmp_path):
    def is_risky(at):
        moments = at.tz_convert("UTC") if zone else at.tz_localize("UTC")
        return moments.dt.tz_convert("America/New_York" if asked else "UTC").dt.hour == 5

    table, size = events(is_risky, 10_000, zone=zone)
    path, text = write(tmp_path / "t.parquet", table), tmp_path / "t.csv"
    pyarrow.csv.write_csv(table, text)
    for source in (path, text):
        result = oocsd.mine(source, target="y", timezone=asked)
        [one] = result.subgroups
        assert (one.description, one.size) == ("hour(at) = 5", size)
        assert ("America/New_York" if asked else "UTC" if zone else "as the times are written") in " ".join(
            result.notes
        )
        with duckdb.connect() as connection:
            connection.execute("SET TimeZone = 'Asia/Kolkata'")
            assert count_rows(connection, source, one.sql) == size
        result.save(tmp_path / "r.json")
        assert answer(oocsd.apply(tmp_path / "r.json", source)) == answer(result)


@pytest.mark.parametrize(
    ("days", "type", "parts"),
    [
        (2, pa.timestamp("s"), []),
        (10, pa.timestamp("s"), ["hour"]),
        (400, pa.timestamp("s"), ["hour", "weekday"]),
        (730, pa.timestamp("s"), ["hour", "weekday", "month"]),
        (730, pa.date32(), ["weekday", "month"]),
    ],
)
def test_a_part_needs_several_turns(days, type, parts, tmp_path):
    table, _ = events(lambda at: at.hour == 0, rows=5000, days=days)
    path = write(tmp_path / "t.parquet", table.set_column(0, "at", table["at"].cast(type)))
    store = oocsd.build(path, tmp_path / "store", target="y")
    assert [one.name for one in store.columns if "(" in one.name] == [f"{part}(at)" for part in parts]
    assert_sql_selects_sizes(path, oocsd.mine(store, keep="all", k=40).subgroups)


def test_they_can_be_left_out(tmp_path):
    table, _ = events(lambda at: at.day_of_week == 6)
    store = oocsd.build(table, tmp_path / "store")
    for options in ({"no_time_parts": True}, {"exclude": ["at"]}, {"exclude": ["weekday(at)"]}):
        for source in (table, store):
            assert "weekday" not in str(found(source, **options))
    assert "weekday" in str(found(table, columns=["weekday(at)"]))
    with pytest.raises(oocsd.UsageError, match="Europe/Oslo"):
        found(table, timezone="Europe/Olso")


def test_a_store_keeps_its_parts_for_short_appends_and_filters(tmp_path):
    def is_risky(at):
        return at.hour.isin([2, 3])

    (first, size), (second, more) = events(is_risky), events(is_risky, 500, days=1, seed=1)
    store = oocsd.append(oocsd.build(first, tmp_path / "store"), second)
    assert found(store) == [("hour(at) in 02:00-03:59", size + more)]
    inside = oocsd.mine(store, target="y", where='hour("at") BETWEEN 2 AND 3')
    assert inside.rows == size + more
    assert oocsd.apply(oocsd.mine(store, target="y"), second, fresh=True).subgroups[0].size == more


def test_a_bump_takes_a_stretch_of_hours(tmp_path):
    table, size = events(lambda at: at.hour.isin([9, 10, 11]))
    path = write(tmp_path / "t.parquet", table)
    [point] = oocsd.bump(path, target="y", pureness=0.12, depth=2, restarts=2, halvings=2, trials=2).curve
    assert [(box.description, count_rows(duckdb, path, box.sql)) for box in point.boxes] == [
        ("hour(at) in 09:00-11:59", size)
    ]


def test_a_filter_means_what_a_finding_means(tmp_path):
    table, size = events(lambda at: at.tz_convert("Asia/Tokyo").dt.day_of_week == 6, zone="UTC")
    store = oocsd.build(table, tmp_path / "store", timezone="Asia/Tokyo")
    for where in ("weekday(\"at\") = 'Sunday'", "dayname(\"at\") IN ('Sunday')"):
        inside = oocsd.mine(table, target="y", where=where, timezone="Asia/Tokyo", keep="all")
        assert inside.rows == oocsd.mine(store, target="y", where=where).rows == size
        assert oocsd.apply(inside, table).rows == size
    with pytest.raises(oocsd.UsageError, match="write timezone"):
        oocsd.mine(table, target="y", where='day("at") = 3', timezone="Asia/Tokyo")
    result = oocsd.mine(store, target="y")
    assert result.subgroups[0].mine().rows == result.subgroups[0].mask(table).sum() == size


def test_rules_are_not_applied_by_another_clock(tmp_path):
    table, _ = events(lambda at: at.hour == 3, zone="UTC")
    in_oslo, naive = oocsd.mine(table, target="y", timezone="Europe/Oslo"), events(lambda at: at.hour == 3)[0]
    with pytest.raises(oocsd.UsageError, match="was in Europe/Oslo, but here it is in UTC"):
        oocsd.apply(in_oslo, oocsd.build(table, tmp_path / "store"))
    with pytest.raises(oocsd.UsageError, match="was as the times are written, but here it is in UTC"):
        oocsd.apply(oocsd.mine(naive, target="y"), table)


def test_dates_that_are_kept_as_midnights_have_no_zone():
    table, size = events(lambda at: at.day_of_week == 6)
    frame = table.to_pandas().assign(at=lambda rows: rows["at"].dt.normalize())
    assert found(frame, timezone="America/New_York") == [("weekday(at) = Sunday", size)]


def test_a_store_that_was_built_under_a_filter_by_hour_takes_more_rows(tmp_path):
    (first, size), (second, more) = (events(lambda at: at.hour < 4, 5000, seed=seed) for seed in (0, 1))
    store = oocsd.build(first, tmp_path / "store", target="y", where='hour("at") < 4')
    assert oocsd.append(store, second).rows == size + more


def test_parts_of_times_keep_all_their_values_under_max_values():
    at = pd.date_range("2024-01-01", periods=24 * 40, freq="h")
    result = oocsd.mine(pd.DataFrame({"at": at, "y": at.hour >= 21}), target="y", max_values=10)
    assert (result.subgroups[0].description, result.search.exact) == ("hour(at) in 21:00-23:59", True)
