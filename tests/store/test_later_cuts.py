"""Whatever appends and removals do to a column's cuts, each cut and point still counts what its SQL selects."""

from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import oocsd
from helpers import write
from oocsd.columns.conditions import Condition
from oocsd.counting.codebook import Codebook
from oocsd.store.manifest import open_store

DAY = np.datetime64("1969-12-20")
TYPES = {
    "whole": lambda x: np.round(x * 100).astype(int),
    "single precision": lambda x: np.round(x, 2).astype(np.float32),
    "decimals": lambda x: pa.array([Decimal(f"{one:.2f}") for one in x], pa.decimal128(9, 2)),
    "dates": lambda x: DAY + np.round(x).astype(int),
    "moments": lambda x: DAY + (x * 86400).astype("m8[s]").astype("m8[us]"),
    "nanoseconds": lambda x: DAY + 20_000 + (x * 86400e9).astype("m8[ns]"),
    "durations": lambda x: (x * 3e4).astype("m8[s]"),
}


def assert_counts_as_sql(store, folder):
    forest = open_store(store).forest
    parts = [one.load().leaves(with_fine=True, as_stored=True) for one in forest.segments]
    for place, column in enumerate(forest.schema.own_columns):
        codes = np.hstack([one.fine_codes(place, column.fine_bits).repeat(one.stats[0]) for one in parts])
        conditions = [Condition(column.name, "<=", cut, column.kind) for cut in column.all_cuts]
        conditions += [Condition(column.name, "=", value, column.kind) for value in column.point_values]
        spans = [Codebook(place, column).span([one]) for one in conditions]
        below = np.searchsorted(np.sort(codes), column.fine_edges)
        cell = forest.schema.types[column.name].in_source(column.name)
        tests = ", ".join(f"({one.sql_on(cell)})" for one in conditions)
        query = f"SELECT [{tests}]::BOOLEAN[] FROM '{folder}/*.parquet'"
        counts = np.sum([holds for (holds,) in duckdb.sql(query).fetchall()], axis=0).tolist()
        assert [below[high] - below[low] for low, high in spans] == counts, column.name


@pytest.mark.parametrize("seed", range(2))
def test_cuts_stay_exact_and_few_as_values_drift(seed, tmp_path):
    rng, store, files, centre = np.random.default_rng(seed), tmp_path / "store", [], 0.0
    for turn in range(7):
        centre += rng.choice([-9, -1, 0, 0.3, 1, 9])
        x = centre + rng.choice([0, 0.2, 3]) * rng.random(rng.choice([4, 60]))
        files.append(write(tmp_path / f"t/{turn}.parquet", {name: make(x) for name, make in TYPES.items()}))
        if turn:
            oocsd.append(store, files[-1], fresh=True, copies="each")
        else:
            oocsd.build(files[0], store, bins=2, no_time_parts=True, no_unit=True)
        if turn == 4:
            oocsd.remove(store, gone := files.pop(rng.choice([0, -1])))
            gone.unlink()
    assert_counts_as_sql(store, tmp_path / "t")
    assert max(len(column.cuts) for column in oocsd.info(store).columns) <= 12


@pytest.mark.parametrize("step", [1000, -1000])
def test_a_number_that_keeps_moving_keeps_exact_counts_and_few_cuts(step, tmp_path):
    days = [day * step + np.arange(1000) // (1 + 99 * (day % 3 == 2)) for day in range(12)]
    first, *later = (
        write(tmp_path / f"t/{day}.parquet", {"n": n, "y": n % 3 == 0}) for day, n in enumerate(days)
    )
    store = oocsd.build(first, tmp_path / "store", target="y", bins=3)
    for path in later:
        store = oocsd.append(store, path)
    [column] = store.columns
    assert len(column.cuts) < 24
    assert_counts_as_sql(tmp_path / "store", tmp_path / "t")
    for cut in column.all_cuts[::250]:
        assert oocsd.mine(store, target=f"n > {cut}", k=1).totals["true"] == (np.hstack(days) > cut).sum()
