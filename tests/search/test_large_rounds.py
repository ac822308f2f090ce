"""Rounds that are too large to prove: samples, the beam, and what the result says of them."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import causes
import oocsd
from helpers import assert_sql_selects_sizes, write
from oocsd.runtime import progress
from oocsd.search import forecast, plan
from oocsd.store.manifest import open_store
from oocsd.tree.header import thinned
from oocsd.tree.leaves import Leaves, in_tree_order
from oocsd.tree.planes import decode_planes, planes_of
from oocsd.tree.segment import Segment


@pytest.fixture
def as_if_long(monkeypatch):
    for name, value in {"PROOF_WORK": 0, "FIRST_SAMPLE": 2000, "LAST_SAMPLE": 10_000}.items():
        monkeypatch.setattr(plan, name, value)


def labels(seed, rows=40_000):
    rng = np.random.default_rng(seed)
    codes = rng.integers(4, size=(10, rows))
    rate = (
        0.1
        + 0.5 * (codes[:3] == 1).all(axis=0)
        + 0.25 * (codes[4:6] == 2).all(axis=0)
        + 0.06 * (codes[7] == 0)
    )
    return {f"c{n}": np.array(list("abcd"))[own] for n, own in enumerate(codes)} | {
        "y": rng.random(rows) < rate
    }


def floats(seed, rows=30_000, columns=12):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, rows))
    rate = 0.1 + 0.4 * ((x[0] > 0.5) & (x[1] <= 0)) + 0.5 * (x[2] > 2)
    return {f"x{n}": own for n, own in enumerate(x)}, rate, rng


def findings(result):
    return [(one.description, one.size, one.new.size, one.p_value) for one in result.subgroups]


@pytest.mark.parametrize("seed", range(2))
def test_samples_give_the_proved_list(seed, as_if_long, segment_leaves):
    segment_leaves([10_000, 100_000][seed % 2])
    table = pa.table(labels(seed))
    sampled, proved = (oocsd.mine(table, target="y", exact=exact) for exact in (False, True))
    assert findings(sampled) == findings(proved) and len(proved.subgroups) == 3
    assert (proved.search.exact, proved.search.sample_rows) == (True, None)
    search = sampled.search
    assert (search.exact, search.method) == (False, "beam search on a sample")
    assert f"samples of up to {search.sample_rows:,} rows" in str(sampled) and "--exact" in sampled.to_html()


def test_a_sample_of_merged_leaves_stands_for_their_rows():
    rows = Leaves(np.array([[0] * 3, [2, 3, 4]], np.uint8), np.array([[1, 1003, 65_536]]))
    header = Segment.of(in_tree_order(rows)).load().header(with_fine=True, with_stats=True)
    found = np.zeros((400, 5))
    for seed, own in enumerate(found):
        part = thinned(header, np.array([2]), np.random.default_rng(seed))
        for _, power, word, length in part["runs"]:
            np.add.at(own, decode_planes(planes_of(part, 0))[64 * word :][:length], 1 << power)
    assert found.mean(axis=0)[2:] == pytest.approx([1, 1003, 65_536], abs=0.3)
    assert found.var(axis=0)[2:] == pytest.approx([3, 3 + 4, 0], rel=0.3)


@pytest.mark.parametrize("kind", ["rate", "mean", "ratio", "weighted", "model"])
def test_a_beam_on_samples_finds_the_rules_and_counts_all_rows(kind, as_if_long, tmp_path):
    table, rate, rng = floats(0)
    table |= {
        "y": (rng.random(len(rate)) < rate)
        * (1 if kind in ("rate", "model") else rng.uniform(1, 2, len(rate)))
    }
    table |= {"w": np.zeros(len(rate), int) if kind == "model" else rng.integers(1, 3, len(rate))}
    options = {"ratio": {"per": "w"}, "weighted": {"weight": "w"}, "model": {"prediction": "w"}}
    path = write(tmp_path / "t.parquet", table)
    result = oocsd.mine(path, target="y", **options.get(kind, {}))
    assert [{one.column for one in found.conditions} for found in result.subgroups] == [{"x0", "x1"}, {"x2"}]
    assert_sql_selects_sizes(path, result.subgroups)
    assert (result.search.exact, result.search.method) == (False, "beam search on a sample")


def test_a_wide_table_gets_a_beam_that_sees_a_pair_without_single_effects():
    table, _, rng = floats(1, rows=8000, columns=150)
    table["y"] = rng.random(8000) < np.where((table["x70"] > 0) != (table["x140"] > 0), 0.3, 0.1)
    result = oocsd.mine(pa.table(table), target="y")
    assert [{one.column for one in found.conditions} for found in result.subgroups] == [{"x70", "x140"}] * 2
    assert (result.search.exact, result.search.method) == (False, "beam search") and "A beam" in str(result)


def test_a_pocket_at_the_other_extreme_is_set_aside_as_in_a_proof(as_if_long):
    rng = np.random.default_rng(0)
    table = labels(0) | {"shop": rng.choice(list("pqrstuvwxy"), 40_000)}
    table["y"] = rng.normal(size=40_000) - 3 * (table["shop"] == "p")
    result = oocsd.mine(pa.table(table), target="y")
    assert (result.subgroups, [one.description for one in result.set_aside]) == ([], ["shop = p"])


def test_a_small_finding_of_a_long_table_is_searched_inside_on_all_of_its_rows(as_if_long):
    """Equal rows are merged here, so the forest is held with its headers."""
    table = labels(1, 200_000)
    inside = (table["c0"] == "a") & (table["c1"] == "a")
    rate = np.where(inside, 0.5 + 0.07 * (table["c2"] == "b"), 0.1)
    table = {name: table[name] for name in list(table)[:8]} | {
        "y": np.random.default_rng(0).random(200_000) < rate
    }
    default, proved = (oocsd.mine(pa.table(table), target="y", exact=exact) for exact in (False, True))
    assert default.subgroups == proved.subgroups and proved.subgroups[0].within and default.search.sample_rows


def test_an_empty_list_has_looked_at_all_rows(as_if_long):
    table = labels(0, 200_000) | {"pocket": np.arange(200_000) < 12}
    table["y"] = table["pocket"] | (np.random.default_rng(1).random(200_000) < 0.02)
    assert [one.description for one in oocsd.mine(pa.table(table), target="y").subgroups] == ["pocket = true"]


def test_the_seed_decides_a_sample_and_the_machine_does_not(as_if_long, segment_leaves, tmp_path):
    segment_leaves(9000)
    store = oocsd.build(pa.table(labels(0)), tmp_path / "store", target="y")
    runs = [
        oocsd.mine(store, **options)
        for options in ({"threads": 1}, {"threads": 3, "memory": "8GB"}, {"seed": 1})
    ]
    one, same, other = ((run.search.sample_rows, run.search.nodes) for run in runs)
    assert one == same != other and findings(runs[0]) == findings(runs[1])
    assert not any("--seed" in note for note in runs[2].notes)


def test_long_work_says_how_long_and_writes_a_line_now_and_then(monkeypatch, caplog):
    clock = iter([0, 1, 3, 16, 17, 40])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    with caplog.at_level(logging.INFO, "oocsd"), progress.progress("Searching", 100, "Try less.") as advance:
        for amount in (0.5, 0.5, 7, 1, 31):
            advance(amount)
    assert caplog.messages == [
        "This may take about 5 minutes. Try less.",
        "Searching: 8% done, about 3 minutes left",
        "Searching: 40% done, about 60 seconds left",
    ]


def test_the_forecast_of_an_exact_search_is_near_its_true_size(monkeypatch):
    monkeypatch.setattr(forecast, "_FIRST_WORK", 1e6)
    expected, revise = [], forecast.Forecast.revise
    monkeypatch.setattr(
        forecast.Forecast, "revise", lambda own, *rest: revise(own, *rest) or expected.append(own._expected)
    )
    table, rate, rng = floats(2, rows=5000, columns=20)
    result = oocsd.mine(pa.table(table | {"y": rng.random(5000) < rate}), target="y", keep="all")
    assert all(0.6 < one / result.search.nodes < 1.7 for one in expected if one) and any(expected)


def test_a_few_huge_amounts_that_a_sample_hardly_shows_still_come_first(as_if_long):
    rng, table = np.random.default_rng(3), labels(3, 100_000)
    table["shop"] = rng.integers(40, size=100_000).astype(str)
    pocket = (table["shop"] == "7") & (table["c0"] == "a") & (table["c1"] == "b")
    table["y"] = rng.lognormal(0, 1, 100_000) * np.where(pocket, 200, 1)
    for seed in range(2):
        first = oocsd.mine(pa.table(table), target="y", categorical=["shop"], seed=seed).subgroups[0]
        assert first.size == pocket.sum()


def test_segments_do_not_depend_on_where_duckdb_ends_its_batches(tmp_path, segment_leaves, monkeypatch):
    """With threads, it ends them at large row groups. Columns that are coded in groups must still line up."""
    segment_leaves(50_000)
    x = np.random.default_rng(0).random((3, 600_000))
    pq.write_table(
        pa.table({"a": x[0], "b": x[1], "y": x[0] + x[2] > 1}), tmp_path / "t.parquet", row_group_size=140_000
    )
    stored = []
    for threads, scan_bytes, kept in ((1, 10**9, 10**9), (2, 10**9, 0), (2, 1, 0)):
        monkeypatch.setattr("oocsd.encoding.survey._MOST_KEPT_BYTES", kept)
        monkeypatch.setattr("oocsd.encoding.scans._MOST_SCAN_BYTES", scan_bytes)
        oocsd.build(tmp_path / "t.parquet", tmp_path / "store", target="y", threads=threads, force=True)
        stored.append(
            [one.blocks["levels"].checksum for one in open_store(tmp_path / "store").forest.segments]
        )
    assert stored[0] == stored[1] == stored[2] and len(stored[0]) == 12


def test_a_condition_too_faint_for_a_sample_is_added_on_all_rows(monkeypatch):
    for name, value in {"PROOF_WORK": 0, "FIRST_SAMPLE": 5000, "LAST_SAMPLE": 10_000}.items():
        monkeypatch.setattr(plan, name, value)
    assert causes.tally(95, is_numeric=False) == {"causes": 1, "found": 1, "findings": 1, "right": 1}
