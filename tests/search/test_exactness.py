"""The exact search gives the brute-force answer, by whatever means it counts and prunes."""

import random

import numpy as np
import pyarrow as pa
import pytest

import oocsd
import reference
from helpers import answer, assert_same, assert_sql_selects_sizes, random_table, rows_selected, write
from oocsd.counting import bitmap, passes
from oocsd.counting.cube_passes import CubePass
from oocsd.encoding import scans
from oocsd.runtime import Runtime
from oocsd.search import branch_and_bound, overlaps, rankings


def random_question(seed):
    rng = random.Random(seed)
    quality = ["ps", "split", "gini", "chi2", "mean"][seed % 5]
    classes = 0 if quality == "mean" else rng.choice([2, 2, 3, 7])
    question = {
        "target": "y",
        "quality": quality,
        "k": rng.choice([1, 4, 25]),
        "depth": rng.randint(1, 4),
        "keep": rng.choice(["all", "improving", "diverse"]),
        "min_size": rng.choice([1, 1, 5]),
        "negate": rng.random() < 0.3,
    }
    if quality == "ps" or classes == 2:
        question["positive"] = rng.choice(["c0", "c1"])
    if quality in ("ps", "mean"):
        question["size_exponent"] = rng.choice([1, 1, 0.5, 0.2, 0])
    if quality == "mean":
        question["direction"] = rng.choice(["high", "low"])
    if question["keep"] == "diverse":
        question["max_overlap"] = rng.choice([0, 0.2, 0.5, 0.9])
    question["value_sets"] = (quality == "mean" or "positive" in question) and rng.random() < 0.4
    return random_table(seed, classes), question


def estimates_for(quality):
    if quality == "mean":
        return ["auto", "none", "tight"]
    return ["auto", "none", "1", "2", "3", "corners", "tight"] + ["classic"] * (quality == "ps")


@pytest.mark.parametrize("seed", range(70))
def test_mining_equals_brute_force(seed, tmp_path):
    table, question = random_question(seed)
    path = write(tmp_path / "table.parquet", table)
    result = oocsd.mine(path, **question)
    assert_same(answer(result), reference.mine(table, **question))
    assert result.search.exact
    if result.subgroups:
        assert_sql_selects_sizes(path, result.subgroups)


@pytest.mark.parametrize("seed", range(200, 215))
def test_estimate_counter_and_batch_size_never_change_the_answer(seed, tmp_path, segment_leaves):
    table, question = random_question(seed)
    expected = reference.mine(table, **question)
    segment_leaves([8, 64, 1000][seed % 3])
    numeric = ["y"] * (question["quality"] == "mean")
    store = oocsd.build(pa.table(table), tmp_path / "store", target="y", numeric=numeric)
    for place, estimate in enumerate(estimates_for(question["quality"])):
        for counter in ("bitmap", "fptree"):
            batch_size = [None, 2, 7][(seed + place) % 3]
            result = oocsd.mine(
                store, **question, estimate=estimate, counter=counter, batch_size=batch_size, details=False
            )
            assert_same(answer(result), expected)


@pytest.mark.parametrize("seed", range(300, 315))
def test_order_threads_and_storage_never_change_the_result(seed, segment_leaves, monkeypatch):
    table, question = random_question(seed)
    expected = oocsd.mine(pa.table(table), **question, threads=1).subgroups
    rng = random.Random(seed)
    order = rng.sample(range(len(table["y"])), len(table["y"]))
    shuffled = {name: [table[name][row] for row in order] for name in rng.sample(list(table), len(table))}
    segment_leaves(rng.choice([4, 30, 1000]))
    monkeypatch.setattr(scans, "LEAST_PAGE_BYTES", rng.choice([1, 10**15]))
    monkeypatch.setattr(passes, "_LEAST_JOB_WORK", 1)
    monkeypatch.setattr(bitmap, "_TURNS", rng.choice([1, 3]))
    monkeypatch.setattr(Runtime, "room_for_trees", rng.choice([0, 1500]))
    assert oocsd.mine(pa.table(shuffled), **question, threads=3).subgroups == expected


@pytest.mark.parametrize("seed", range(400, 460, 5))
def test_counting_the_positives_first_never_changes_the_answer(seed, monkeypatch):
    table, question = random_question(seed)
    monkeypatch.setattr(branch_and_bound.BranchAndBound, "_should_screen", lambda *_: True)
    assert_same(answer(oocsd.mine(pa.table(table), **question)), reference.mine(table, **question))


@pytest.mark.parametrize("seed", range(500, 515))
def test_widening_finds_the_same_diverse_subgroups(seed, monkeypatch):
    table, question = random_question(seed)
    question |= {"keep": "diverse", "k": 6, "depth": 3, "max_overlap": 0.3}
    monkeypatch.setattr(rankings, "_FIRST_POOL", dict.fromkeys(rankings._FIRST_POOL, 1))
    monkeypatch.setattr(rankings, "_WIDENING", 2)
    monkeypatch.setattr(overlaps, "_WINDOW", 3)
    assert_same(answer(oocsd.mine(pa.table(table), **question)), reference.mine(table, **question))


@pytest.mark.parametrize("seed", range(604, 674, 2))
def test_counting_by_cubes_never_changes_the_answer(seed, segment_leaves, force_cubes, monkeypatch):
    table, question = random_question(seed)
    segment_leaves([8, 64, 1000][seed % 3])
    force_cubes()
    monkeypatch.setattr(passes, "_LEAST_JOB_WORK", 1)
    found = oocsd.mine(pa.table(table), **question, threads=3)
    assert_same(answer(found), reference.mine(table, **question))


@pytest.mark.parametrize(("target", "depth"), [("y", 3), ("y > 0.7", 2), ("y > 0.7", 3), ("y > 0.7", 5)])
def test_cubes_with_spare_columns_agree_with_conditional_trees(target, depth, force_cubes, monkeypatch):
    """One column is too long for an axis, so each batch is counted in both ways."""
    rng, plans = random.Random(2), []
    table = {name: [rng.random() if rng.random() < 0.9 else None for _ in range(30_000)] for name in "abcdey"}
    table["shop"] = [f"s{int(300 * rng.random() ** 2)}" for _ in range(30_000)]
    prepare = CubePass.prepare
    monkeypatch.setattr(CubePass, "prepare", lambda plan, *rest: plans.append(plan) or prepare(plan, *rest))
    force_cubes()
    question = {"target": target, "keep": "all", "depth": depth, "bins": 3, "k": 30}
    found = oocsd.mine(pa.table(table), **question).subgroups
    assert max((plan.shapes.lengths > 1).sum(axis=1).max() for plan in plans) == min(4, depth + 1)
    assert found == oocsd.mine(pa.table(table), **question, counter="fptree").subgroups


@pytest.mark.parametrize("quality", ["ps", "gini", "mean"])
def test_long_tables_of_many_values_equal_brute_force(quality, monkeypatch):
    """Several tiles, heavy leaves, two-byte codes and both ways of counting."""
    monkeypatch.setattr(bitmap, "_MOST_TILE_WORDS", 8)
    rng = random.Random(1)
    rows = 12_000
    table = {
        "many": [f"v{int(300 * rng.random() ** 2):03}" for _ in range(rows)],
        "few": rng.choices("abc", k=rows),
        "steps": rng.choices(range(4), k=rows),
    }
    table |= {f"noise{n}": rng.choices("abcdefgh", k=rows) for n in range(2)}
    table["y"] = [
        rng.randrange(50) if quality == "mean" else rng.choice("ppq" + "r" * (cell == "a"))
        for cell in table["few"]
    ]
    question = {"target": "y", "quality": quality, "depth": 2, "k": 30, "keep": "all"} | (
        {"positive": "q"} if quality == "ps" else {}
    )
    expected = reference.mine(table, **question)
    for counter in ("bitmap", "fptree"):
        assert_same(answer(oocsd.mine(pa.table(table), **question, counter=counter)), expected)


@pytest.mark.parametrize("target", ["amount", "is_high"])
def test_sizes_and_overlaps_hold_for_full_tiles_and_heavy_leaves(target, tmp_path):
    """Nearly every leaf of a tile is in `rare = 0`, which must not overflow a count's 16 bits."""
    rng, rows = np.random.default_rng(0), 200_000
    table = {name: rng.integers(10, size=rows) for name in "abcdef"} | {"rare": 1 * (rng.random(rows) < 0.01)}
    amount = rng.integers(60, size=rows) + 3 * (table["a"] > 4) - 50 * table["rare"]
    table[target] = amount if target == "amount" else amount > 5
    path = write(tmp_path / "long.parquet", table)
    question = {
        "target": target,
        "k": 4,
        "max_overlap": 0.95,
        "positive": None if target == "amount" else "true",
    }
    result = oocsd.mine(path, **question, depth=2)
    assert result.subgroups == oocsd.mine(path, **question, depth=2, counter="fptree").subgroups
    assert_sql_selects_sizes(path, result.subgroups)
    first, *others = result.subgroups
    for other, overlap in zip(others, result.overlaps[0][1:], strict=True):
        both, either = (rows_selected(path, f"({first.sql}) {op} ({other.sql})") for op in ("AND", "OR"))
        assert overlap == both / either
