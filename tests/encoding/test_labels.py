"""Spellings of a label are one label, and ordered labels keep their order."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pytest

import oocsd
from helpers import answer, assert_sql_selects_sizes, best, write
from oocsd.columns.labels import among_sql, key_sql, label_key

OSLO = ["Oslo"] * 3 + ["oslo", "OSLO", " Oslo "]


def cities(spellings=OSLO, others=("Bern", "Lima")):
    labels = [*spellings, *others, *others] * 20
    return {
        "city": labels,
        "g": list("pq") * (len(labels) // 2),
        "y": [int(one in spellings) for one in labels],
    }


def test_spellings_are_one_finding_with_a_note(tmp_path):
    path = write(tmp_path / "t.parquet", cities())
    pd.DataFrame(cities()).to_csv(text := tmp_path / "t.csv", index=False)
    for source in (path, text, oocsd.build(path, tmp_path / "store", target="y")):
        result = oocsd.mine(source, target="y", positive=1)
        [found] = result.subgroups
        assert (found.description, found.size, found.mask(pa.table(cities())).sum()) == (
            "city = Oslo",
            120,
            120,
        )
        assert_sql_selects_sizes(text if source == text else path, [found])
        assert "are read as one" in result.to_html() and "OSLO" not in result.to_html() + result.to_json()
    assert "'OSLO' as 'Oslo'" in oocsd.mine(path, target="y").notes[0]
    everything = oocsd.mine(path, target="y", keep="all", negate=True, value_sets=True, positive=0, k=30)
    assert_sql_selects_sizes(path, everything.subgroups)


def test_categorical_keeps_every_spelling(tmp_path):
    assert best(pa.table(cities()), categorical="city", positive=1) == ("city = Oslo", 60)
    with pytest.raises(oocsd.UsageError, match="rebuild"):
        oocsd.mine(oocsd.build(pa.table(cities()), tmp_path / "store", target="y"), categorical="city")


@pytest.mark.parametrize(
    ("spellings", "others", "size"),
    [
        (["Aa", "Aa "], ["aa", "AA"], 40),
        (["Yes", "Yes", "yes", "YES"], ["No", "no"], 80),
        (["Y", "y"], ["N"], 40),
    ],
)
def test_short_codes_keep_their_case_but_yes_and_no_do_not(spellings, others, size, tmp_path):
    path = write(tmp_path / "t.parquet", cities(spellings, others))
    assert best(path, positive=1) == (f"city = {spellings[0]}", size)
    assert_sql_selects_sizes(path, oocsd.mine(path, target="y", positive=1).subgroups)


def test_rare_spellings_count_in_a_column_of_many_values(tmp_path):
    labels = ["Oslo"] * 50 + ["OSLO", "oslo"] + [f"town {n}" for n in range(40)] * 5
    path = write(tmp_path / "t.parquet", {"city": labels, "y": [1] * 52 + [0] * 200})
    assert best(path, max_values=5) == ("city = Oslo", 52)


@pytest.mark.parametrize(
    ("where", "rows"), [("city = 'Oslo'", 120), ("city IN ('oslo', 'Bern')", 160), ("city != 'OSLO'", 80)]
)
def test_a_filter_takes_every_spelling(where, rows, tmp_path):
    path = write(tmp_path / "t.parquet", cities() | {"y": [0, 0, 1, 0] * 50})
    store = oocsd.build(path, tmp_path / "store", target="y")
    for source in (path, store):
        result = oocsd.mine(source, target="y", where=where, keep="all")
        assert result.rows == rows
        assert_sql_selects_sizes(path, result.subgroups)
    with pytest.raises(oocsd.UsageError, match="spellings of 'Oslo'"):
        oocsd.mine(store, where="city LIKE 'Os%'")


def test_the_sides_of_a_comparison_take_every_spelling():
    found = oocsd.diff(pa.table(cities(others=["Bern"]) | {"y": [0, 0, 1, 1] * 40}), target="g", by="city")
    assert (found.before.rows, found.after.rows) == (40, 120)


def test_new_data_may_spell_a_label_in_another_way(tmp_path):
    clean, loud = (write(tmp_path / f"t/{name}.parquet", cities([name] * 2)) for name in ("Oslo", "OSLO"))
    result = oocsd.mine(clean, target="y")
    assert result.subgroups[0].sql == "\"city\" = 'Oslo'"
    applied = oocsd.apply(result, loud)
    assert applied.subgroups[0].size == result.masks(loud).sum() == 40
    assert_sql_selects_sizes(loud, applied.subgroups)
    store = oocsd.append(oocsd.build(clean, tmp_path / "store", target="y"), loud)
    assert best(store) == ("city = Oslo", 80)
    assert_sql_selects_sizes(tmp_path / "t/*.parquet", oocsd.mine(store).subgroups)


def test_python_and_duckdb_agree_on_which_spellings_are_one():
    labels = [
        "Oslo",
        "\u00a0OSLO\u2003",
        "\tOslo",
        "İZMIR",
        "izmir",
        "ΟΔΟΣ",
        "οδοσ",
        "Straße",
        "STRASSE",
        "Aa",
        "aa",
        "N",
        "n",
    ]
    rows = duckdb.from_arrow(pa.table({"cell": labels}))
    assert [key for (key,) in rows.project(key_sql("cell")).fetchall()] == list(map(label_key, labels))
    for label in labels:
        alike = [(one,) for one in labels if label_key(one) == label_key(label)]
        assert rows.filter(among_sql("cell", [label])).fetchall() == alike


SIZES = ["tiny", "small", "medium", "big", "huge", "vast"]


def bands(is_risky=lambda place: place >= 3):
    rng = np.random.default_rng(0)
    places = rng.integers(len(SIZES), size=3000)
    y = rng.random(len(places)) < 0.1 + 0.3 * is_risky(places)
    return pd.DataFrame({"band": pd.Categorical.from_codes(places, SIZES, ordered=True), "y": y})


@pytest.mark.parametrize(
    ("is_risky", "description"),
    [
        (lambda n: n >= 3, "band >= big"),
        (lambda n: n <= 1, "band <= small"),
        (lambda n: abs(n - 2) < 2, "band in {small, medium, big}"),
    ],
)
def test_ordered_labels_get_thresholds(is_risky, description, tmp_path):
    frame = bands(is_risky)
    frame.to_parquet(path := tmp_path / "t.parquet")
    pyarrow.feather.write_feather(frame, tmp_path / "t.feather")
    enums = pl.DataFrame({"band": pl.Series(list(frame.band), dtype=pl.Enum(SIZES)), "y": frame.y.to_numpy()})
    store, size = oocsd.build(path, tmp_path / "store", target="y"), is_risky(frame.band.cat.codes).sum()
    for source in (frame, path, tmp_path / "t.feather", enums, enums.lazy(), store):
        result = oocsd.mine(source, target="y")
        assert [(one.description, one.size) for one in result.subgroups] == [(description, size)]
    assert_sql_selects_sizes(path, result.subgroups)
    result.save(rules := tmp_path / "rules.json")
    plain = frame.astype({"band": str})
    assert [oocsd.apply(rules, one).subgroups[0].size for one in (plain, store)] == [size] * 2
    assert result.subgroups[0].mine().rows == result.masks(plain).sum() == size
    assert answer(oocsd.mine(oocsd.append(store, plain, fresh=True)))[0][0] == answer(result)[0][0]


def test_bins_and_ordered_numbers_keep_their_order():
    age = np.arange(3000) % 60
    assert best(pd.DataFrame({"age": pd.cut(age, range(-1, 60, 10)), "y": age > 39})) == (
        'age >= "(39, 49]"',
        1000,
    )
    assert best(pd.DataFrame({"stars": pd.Categorical(age // 12, ordered=True), "y": age >= 36})) == (
        "stars > 2",
        1200,
    )


@pytest.mark.parametrize(
    ("where", "places"), [("band >= 'big'", [3, 4, 5]), ("band BETWEEN 'small' AND 'big'", [1, 2, 3])]
)
def test_a_threshold_in_a_filter_follows_the_order(where, places, tmp_path):
    frame = bands()
    rows = frame.band.cat.codes.isin(places).sum()
    for source in (frame, oocsd.build(frame, tmp_path / "store", target="y")):
        assert oocsd.mine(source, target="y", where=where).rows == rows
    store = oocsd.build(frame, tmp_path / "filtered", target="y", where=where)
    assert oocsd.append(store, frame.astype({"band": str})[::-1], fresh=True).rows == 2 * rows
