"""Folders, patterns, frames and files of different types make one table, with no value changed."""

import math
import os
import shutil

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oocsd
from helpers import DATA, answer, assert_sql_selects_sizes, best, needs_data, write
from oocsd.readers.union import files as union

TABLE = {"a": [1, 2, 3, 4] * 5, "b": list("pqrpq") * 4, "y": list("nynnnnyyyn") * 2}


def mined(source, **options):
    return answer(oocsd.mine(source, **{"target": "y", "keep": "all", "k": 30} | options))


def test_folders_globs_and_lists_with_columns_in_any_order(tmp_path):
    first = write(tmp_path / "parts/one.parquet", {name: cells[:8] for name, cells in TABLE.items()})
    second = write(tmp_path / "parts/deep/two.parquet", {name: TABLE[name][8:] for name in "yba"})
    (tmp_path / "parts/_SUCCESS").touch()
    for source in (tmp_path / "parts", f"{tmp_path}/parts/**/*.parquet", [first, second, first]):
        assert mined(source) == mined(pa.table(TABLE))


def test_files_with_other_columns_or_types_are_refused(tmp_path):
    first = write(tmp_path / "one.parquet", TABLE)
    with pytest.raises(oocsd.DataError, match="lacks 'b' and adds 'c'"):
        mined([first, write(tmp_path / "two.parquet", {"a": [1], "c": [1], "y": ["n"]})])
    with pytest.raises(oocsd.DataError, match="column 'a' is VARCHAR"):
        mined([first, write(tmp_path / "two.parquet", {"a": ["1"], "b": ["p"], "y": ["n"]})])


def test_hive_partitions_count_only_below_the_source(tmp_path):
    pq.write_to_dataset(pa.table(TABLE), tmp_path / "b=9/hive", partition_cols=["a", "b"])
    assert mined(tmp_path / "b=9/hive") == mined(pa.table(TABLE))
    for source in (write(tmp_path / "a=9/table.parquet", TABLE), tmp_path / "a=9"):
        assert mined(source) == mined(pa.table(TABLE))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_name_with_brackets_is_not_a_glob(suffix, tmp_path):
    for name, rows in (("a[1]", 20), ("a1", 10)):
        getattr(pd.DataFrame(TABLE)[:rows], f"to_{suffix}")(tmp_path / f"{name}.{suffix}", index=False)
    assert oocsd.mine(tmp_path / f"a[1].{suffix}", target="y").rows == 20


def test_frames_are_read_and_left_alone():
    frame = pd.DataFrame(TABLE).astype({"b": "category"})
    before = frame.copy()
    relation = duckdb.connect().from_arrow(pa.table(TABLE))
    for source in (frame, pl.DataFrame(TABLE), relation, relation):
        assert mined(source) == mined(pa.table(TABLE))
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(oocsd.UsageError, match="not dict"):
        mined(TABLE)


def test_where_and_a_target_expression_treat_nan_as_missing(tmp_path):
    table = {
        "Delay": [0, 20, math.nan, 30, 5, None, 40, 1],
        "wind": [1, 2, 2, math.nan, 1, 2, 2, 0],
        "x": list("abbbaaba"),
    }
    path = write(tmp_path / "table.parquet", table)
    result = oocsd.mine(
        path, target="delay > 15", where="wind > 0 -- calm days are odd", positive=True, keep="all"
    )
    assert result.totals == {"false": 2, "true": 2}
    assert "Left out 2 rows with a missing target." in result.notes
    assert "Delay" not in {c.column for one in result.subgroups for c in one.conditions}
    assert_sql_selects_sizes(path, result.subgroups)


@pytest.mark.parametrize(
    "where",
    [
        "a >",
        "a > 1; DROP TABLE t",
        "a + 1",
        "b = nowhere",
        "random() < 0.5",
        "a > (SELECT 1)",
        "sum(a) > 1",
        "true) OR (true",
    ],
)
def test_a_filter_must_be_one_repeatable_test_of_a_row(where):
    with pytest.raises(oocsd.UsageError, match="--where"):
        mined(pa.table(TABLE), where=where)


def test_what_a_numeric_target_becomes():
    def quality(values, **options):
        return oocsd.mine(pa.table({"x": range(len(values)), "y": values}), target="y", **options).quality

    assert [quality(values) for values in (range(30), [0.5, 1.5, 2.5], [0, 1, 1], [1, 2, 3])] == [
        "mean",
        "mean",
        "ps",
        "gini",
    ]
    assert quality([1, 2, 3], quality="mean") == quality([1, 2, 3], numeric="y") == "mean"
    assert quality(range(30), positive=7) == quality([0.0, 1.0], positive=1) == "ps"


def test_means_keep_their_precision_beside_a_large_offset_and_an_outlier():
    values = [1e9 + 0.001 * (n % 7) + 0.01 * (n % 2) for n in range(70)]
    result = oocsd.mine(
        pa.table({"x": [n % 2 for n in range(70)] + [2], "y": [*values, 1e9 - 1e6]}),
        target="y",
        quality="mean",
        keep="all",
        k=9,
    )
    odd = next(one for one in result.subgroups if one.description == "0 < x <= 1")
    assert odd.mean == pytest.approx(1e9 + 0.013, abs=1e-6)
    assert odd.interval[1] - odd.mean == pytest.approx(2.0322 * pd.Series(values[1::2]).sem(), rel=0.01)


@needs_data
def test_unusual_parquet_is_read_or_explained(tmp_path):
    for path in sorted((DATA / "parquet-testing").glob("*.parquet")):
        names = duckdb.connect().read_parquet(str(path)).columns
        for name in names:
            try:
                assert oocsd.mine(path, target=name).rows
            except oocsd.DataError as error:
                assert any(repr(one) in str(error) for one in names) or "no column besides" in str(error)


def test_awkward_pandas_columns(tmp_path):
    frame = pd.DataFrame(
        {
            "half": pd.Series([0.5, 1.5] * 2, dtype="float16"),
            "sparse": pd.arrays.SparseArray([0, 1] * 2),
            "month": pd.PeriodIndex(["2024-01", "2024-02"] * 2, freq="M"),
            "binned": pd.cut([1, 9] * 2, [0, 5, 10]),
            "mixed": [1, "one"] * 2,
            "moment": pd.to_datetime([10**18, 10**18 + 1, 10**18, 10**18 + 1], utc=True),
            7: [True, False] * 2,
            "y": ["no", "yes"] * 2,
        }
    ).set_index(pd.Index(["a", "b"] * 2, name="key"))
    assert [one.description for one in oocsd.mine(frame, target="y", keep="improving").subgroups] == [
        "7 = false",
        "binned = " + '"(5, 10]"',
        "half > 0.5",
        "key = b",
        "mixed = one",
        "moment > 2001-09-09 01:46:40+00",
        "month > 2024-01-01",
        "sparse = 1",
    ]


def test_a_mean_near_zero_gives_no_lift_and_a_huge_placeholder_is_refused():
    residuals = oocsd.mine(
        pa.table({"x": [0, 1] * 15, "y": [(-1) ** n * (n + 0.1) / 7 + 0.0714286 for n in range(30)]}),
        target="y",
    )
    assert residuals.subgroups[0].lift is None
    with pytest.raises(oocsd.DataError, match=r"1e\+18.*--where"):
        oocsd.mine(pa.table({"x": range(31), "y": [*range(30), 1e18]}), target="y")


def test_no_output_joins_the_source_folder(tmp_path):
    write(tmp_path / "table.parquet", TABLE)
    with pytest.raises(oocsd.UsageError, match="read as data"):
        mined(tmp_path, output=tmp_path / "result.parquet")


def test_many_small_files_are_read_as_they_would_be_one_by_one(tmp_path, monkeypatch):
    """With partitions, a column that shadows DuckDB's own, a copy, and a file of narrower types."""
    rng = np.random.default_rng(0)
    for number in range(60):
        x = rng.integers(100, size=50).astype(np.int8 if number == 7 else np.int64)
        (folder := tmp_path / "t" / f"shop=s{number % 3}").mkdir(parents=True, exist_ok=True)
        y = rng.random(50) < 0.1 + 0.6 * (number % 3 == 1) * (x > 50)
        write(folder / f"{number:02}.parquet", {"x": x, "file_index": x % 4, "y": y})
    shutil.copy(tmp_path / "t/shop=s0/03.parquet", tmp_path / "t/shop=s0/04.parquet")
    found, merged = [], []
    merge = union._merged
    monkeypatch.setattr(union, "_merged", lambda *given: merged.append(merge(*given)) or merged[-1])
    for least in (50, 1000):
        monkeypatch.setattr(union, "_MANY_FILES", least)
        result = oocsd.mine(tmp_path / "t", target="y", copies="once")
        oocsd.apply(result, tmp_path / "t", copies="once", output=tmp_path / "rows.csv")
        store = oocsd.build(tmp_path / "t", tmp_path / "store", target="y", copies="once", force=True)
        left = oocsd.remove(store, tmp_path / "t/shop=s1/10.parquet")
        found.append(
            (
                result.subgroups,
                result.witnesses,
                (tmp_path / "rows.csv").read_text(),
                oocsd.mine(left).subgroups,
            )
        )
    assert found[0] == found[1] and found[0][0][0].description == "shop = s1 and x > 50"
    assert len(merged) == 3 and all(one.merged for one in merged)


def test_a_file_that_is_rewritten_between_calls_is_read_anew(tmp_path):
    """Both calls use one instance of DuckDB, and the file keeps its name, size and time."""
    for labels in ("ab", "ba"):
        path = write(tmp_path / "t.parquet", {"x": list(labels) * 5, "y": [1, 0] * 5})
        os.utime(path, (0, 0))
        assert best(path, positive=1) == (f"x = {labels[0]}", 5)


def test_a_query_leaves_later_calls_unconfined(tmp_path):
    first, second = (write(tmp_path / f"{name}.parquet", TABLE) for name in "ab")
    assert mined(first, sql="FROM a") == mined(second)
