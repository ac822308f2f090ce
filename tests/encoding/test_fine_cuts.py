"""Fine cuts and single values among numbers count what their SQL selects, however the cells were binned."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import oocsd
from helpers import assert_sql_selects_sizes, best, write
from oocsd.columns.conditions import Condition
from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.encoding import bins, codes, survey
from oocsd.options.groups import Cluster, Resources
from oocsd.query.from_store import own_forest
from oocsd.runtime import open_runtime
from oocsd.store.manifest import open_store
from oocsd.targets.lanes import ByClass

RANDOM = np.random.default_rng(0)
DRAWS = RANDOM.normal(size=5000)
COLUMNS = {
    "floats": DRAWS,
    "single precision": pa.array(np.round(DRAWS, 2), pa.float32()),
    "tiny": DRAWS * 1e-200,
    "huge": DRAWS * 1e300,
    "whole": np.round(DRAWS * 30).astype(int),
    "long whole": 2**60 + np.round(DRAWS * 300).astype(int),
    "decimals": [Decimal(f"{draw:.3f}") for draw in DRAWS],
    "mostly zero": np.where(DRAWS < 1, 0, np.round(DRAWS, 3)),
    "infinite": np.where(np.abs(DRAWS) > 2, DRAWS * np.inf, np.round(DRAWS, 1)),
    "dates": [date(2020, 1, 1) + timedelta(int(draw * 30)) for draw in DRAWS],
    "moments": [datetime(2020, 1, 1) + timedelta(draw * 30) for draw in DRAWS],
    "durations": [timedelta(seconds=int(abs(draw) * 3000)) for draw in DRAWS],
}


@pytest.mark.parametrize("name", COLUMNS)
def test_every_cut_and_point_counts_what_its_sql_selects(name, tmp_path):
    path = write(tmp_path / "t.parquet", {"x": COLUMNS[name], "y": DRAWS > 0})
    oocsd.build(path, tmp_path / "store", target="y")
    forest = open_store(tmp_path / "store").forest
    column = forest.schema.columns[0]
    conditions = [Condition("x", "<=", cut, column.kind) for cut in column.all_cuts]
    conditions += [Condition("x", "=", value, column.kind) for _, value in column.points]
    with open_runtime(Resources(), Cluster(), ()) as runtime:
        boxes = [Codebooks([column]).box([one]) for one in conditions]
        [counts] = Counter(own_forest(forest), runtime).count_boxes(boxes, ByClass(np.zeros(2, int))).tolist()
    cell = forest.schema.types["x"].in_source("x")
    tests = ", ".join(f"count(*) FILTER ({one.sql_on(cell)})" for one in conditions)
    assert counts == list(duckdb.sql(f"SELECT {tests} FROM '{path}'").fetchall()[0])
    assert 30 < len(column.all_cuts) <= 600 and set(column.cuts) < set(column.all_cuts)
    assert counts[: len(column.all_cuts)] == sorted(counts[: len(column.all_cuts)])


@pytest.mark.parametrize("keep", ["drivers", "improving"])
@pytest.mark.parametrize(
    ("cells", "value", "words"),
    [
        ([-9, -8, -7] * 6 + list(range(300, 480)), -8, "x = -8"),
        ([9999] * 8 + list(range(200)), 9999, "x = 9999"),
        ([np.inf] * 9 + list(np.arange(200) / 4), np.inf, "x = inf"),
        ([-np.inf] * 9 + [np.inf] * 9 + list(np.arange(200) / 4), -np.inf, "x = -inf"),
        ([0, 0, 0, 1] * 30, 1, "x = 1"),
        ([0.0, 1.0, 1.0, None] * 30, 0, "x = 0"),
    ],
)
def test_codes_infinities_and_flags_are_named(cells, value, words, keep, tmp_path):
    path = write(tmp_path / "t.parquet", {"x": cells, "y": [cell == value for cell in cells]})
    result = oocsd.mine(path, target="y", keep=keep, k=1)
    assert [(one.description, one.size) for one in result.subgroups] == [(words, cells.count(value))]
    assert_sql_selects_sizes(path, result.subgroups)
    assert oocsd.apply(result, path).subgroups[0].size == cells.count(value)
    assert best(oocsd.build(path, tmp_path / "store", target="y"), keep=keep) == (words, cells.count(value))


@pytest.mark.parametrize("spike", [100.0, 0.0, Decimal("19.99")])
def test_a_frequent_value_among_many_others_is_named(spike):
    rng = np.random.default_rng(1)
    x = np.where(rng.random(60_000) < 0.03, float(spike), np.round(rng.uniform(-300, 300, 60_000), 4))
    y = rng.random(len(x)) < 0.1 + 0.4 * (x == float(spike)) + 0.3 * (x > 250)
    table = pa.table({"x": [Decimal(f"{one:.4f}") for one in x] if isinstance(spike, Decimal) else x, "y": y})
    result = oocsd.mine(table, target="y")
    assert sorted(one.description for one in result.subgroups) == [f"x = {float(spike):g}", "x > 250"]
    assert [one.size for one in oocsd.apply(result, table).subgroups] == [
        one.size for one in result.subgroups
    ]


def test_a_value_is_no_longer_named_once_another_joins_its_bin(tmp_path):
    store = oocsd.build(
        pa.table({"x": [0, 0, 1] * 30, "y": [False, False, True] * 30}), tmp_path / "store", target="y"
    )
    oocsd.append(store, pa.table({"x": [0, 1, 1], "y": [False, True, True]}))
    assert best(store, keep="drivers") == ("x = 1", 32)
    oocsd.append(store, pa.table({"x": [2, 0], "y": [True, False]}))
    assert best(store, keep="drivers") == ("x > 0", 33)


def test_dates_are_cut_at_the_end_of_a_month_where_the_data_cannot_tell():
    rng = np.random.default_rng(2)
    days = np.datetime64("2024-01-01") + rng.integers(0, 200, 3000)
    y = rng.random(3000) < np.where(days > np.datetime64("2024-04-01"), 0.3, 0.1)
    assert best(pa.table({"day": days, "y": y}), keep="drivers")[0] == "day > 2024-03-31"


@pytest.mark.parametrize("scale", [1e-7, 0.1, 1e22])
def test_numpy_and_the_kernel_give_the_codes_that_sql_gives(scale, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    cells = np.round(rng.normal(size=6000), 2) * scale
    cells[:40] = np.repeat([np.nan, np.inf, -np.inf, -0.0], 10)
    whole = rng.integers(-500, 500, 6000)
    columns = {"double": cells, "single": cells.astype(np.float32), "whole": whole, "huge": whole + 2**53}
    table = pa.table({name: pa.array(own, mask=whole % 17 == 0) for name, own in columns.items()})
    table = table.append_column(
        "price", pa.array([Decimal(int(one)).scaleb(-3) for one in whole], pa.decimal128(15, 3))
    )
    table = table.append_column("day", pa.array(np.datetime64("2020-01-01") + whole, mask=whole % 13 == 0))
    checksums = []
    for most, least, kept in ((1000, 0, 0), (0, 0, 0), (0, 10**9, 0), (0, 0, 10**9)):
        monkeypatch.setattr(codes, "_MOST_CUTS_IN_SQL", most)
        monkeypatch.setattr(bins, "LEAST_KERNEL_CELLS", least)
        monkeypatch.setattr(survey, "_MOST_KEPT_BYTES", kept)
        oocsd.build(table, tmp_path / "store", force=True)
        segments = open_store(tmp_path / "store").forest.segments
        checksums.append(
            {name: [one.blocks[name].checksum for one in segments] for name in ("levels", "fine")}
        )
    assert checksums[1:] == checksums[:-1]
