import json

import numpy as np
import pyarrow as pa
import pytest

import oocsd
from helpers import DATA, assert_sql_selects_sizes, needs_data, rows_selected, write
from oocsd.boxes.gumbel import ceiling, fit_gumbel, return_level

QUICK = {"restarts": 3, "generations": 3, "halvings": 2}


@pytest.mark.parametrize(
    ("maxima", "expected"),
    [
        ("48 45 48 39 56 44 32 41 56 70 40 49 42 52 38 53 47 55 34 45", (42.63, 7.384, 88.5)),
        (
            "207 230 251 258 255 238 170 229 204 292 247 218 281 237 230 206 195 208 193 147",
            (207.3, 35.11, 425.5),
        ),
    ],
)
def test_the_papers_gumbel_fits(maxima, expected):
    location, scale = fit_gumbel(list(map(int, maxima.split())))
    assert (location, scale, return_level(location, scale, 500)) == pytest.approx(expected, rel=3e-4)


def test_the_ceiling_stays_between_the_best_seen_and_everything():
    assert (ceiling([7] * 20, 500, 7, 10).capture, ceiling([7] * 20, 500, 8, 10).capture) == (0.7, 0.8)
    assert ceiling([10, 50, 90], 500, 90, 100).capture == 1
    assert ceiling([10] * 10 + [90] * 10, 500, 90, 1000).fit == "poor"


def noisy_columns(rng, rows):
    return {f"n{n}": rng.random(rows) if n % 2 else rng.choice(list("abc"), rows) for n in range(12)}


def test_it_finds_both_boxes_of_an_xor_that_the_greedy_tree_misses():
    rng = np.random.default_rng(0)
    a, b = rng.choice(["0", "1"], (2, 6000))
    table = noisy_columns(rng, 6000) | {"a": a, "b": b, "y": rng.random(6000) < np.where(a != b, 0.85, 0.03)}
    [point] = oocsd.bump(pa.table(table), target="y", positive=True, pureness=0.8, per_box=True).curve
    assert point.usable and point.holdout.capture > 0.9 > 0.5 > point.greedy_holdout.capture
    assert {"a = 0 and b = 1", "a = 1 and b = 0"} == {box.description for box in point.boxes[:2]}


def test_on_noise_it_says_not_to_use_the_rules():
    rng = np.random.default_rng(1)
    result = oocsd.bump(
        pa.table(noisy_columns(rng, 2000) | {"y": rng.random(2000) < 0.2}), target="y", pureness=[0.3, 0.5]
    )
    for point in result.curve:
        assert point.holdout.pureness == pytest.approx(0.2, abs=0.04)
        assert not point.usable
    assert str(result).count("Do not use these rules") == 2


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Missing cells in every type, and a column with more values than a tree can tell apart."""
    rng = np.random.default_rng(2)
    x, shop, holes = (
        rng.normal(size=5000),
        (400 * rng.random(5000) ** 3).astype(int),
        rng.random((3, 5000)) < 0.15,
    )
    table = {
        "x": np.where(holes[0], np.nan, x),
        "shop": pa.array([f"s{n}" for n in shop], mask=holes[1]),
        "member": pa.array(rng.random(5000) < 0.5, mask=holes[2]),
        "y": np.where(
            rng.random(5000) < 0.05 + 0.4 * (holes[0] | (x > 1)) + 0.4 * ((shop > 200) | holes[2]),
            "yes",
            rng.choice(["no", "maybe"], 5000),
        ),
    }
    return write(tmp_path_factory.mktemp("bump") / "table.parquet", table)


@pytest.mark.parametrize(
    "options", [{}, {"per_box": True}, {"sample": 1000, "max_values": 300}, {"where": "x < 2"}]
)
def test_boxes_are_counted_on_all_rows_and_the_curves_keep_their_order(options, awkward):
    result = oocsd.bump(awkward, target="y", positive="yes", **QUICK, **options)
    for point in filter(lambda point: point.reachable, result.curve):
        assert_sql_selects_sizes(awkward, point.boxes)
        assert rows_selected(awkward, point.sql) == point.train.size == sum(box.size for box in point.boxes)
        assert rows_selected(awkward, f"{point.sql} AND y = 'yes'") == point.train.positives
        assert point.greedy.capture <= point.train.capture <= point.ceiling.capture <= 1
        judged = point.boxes if options.get("per_box") else [point.train]
        assert min(one.pureness for one in judged) >= point.pureness
    captures = [point.train.capture for point in result.curve]
    assert captures == sorted(captures, reverse=True) and captures[0] > 0.5
    assert any("sample" in note for note in result.notes) == ("sample" in options)


def test_the_seed_decides_the_result_and_threads_do_not(awkward):
    one, two, other = (
        oocsd.bump(
            awkward, target="y", positive="yes", pureness=0.5, **QUICK, threads=threads, seed=seed
        ).curve
        for threads, seed in ((1, 0), (3, 0), (3, 1))
    )
    assert one == two != other


def test_a_pureness_out_of_reach_is_said_to_be_so():
    result = oocsd.bump(
        pa.table({"a": [0, 1] * 200, "y": [0, 0, 0, 1] * 100}), target="y", pureness=0.9, **QUICK
    )
    assert (result.curve[0].reachable, result.curve[0].boxes, result.curve[0].sql) == (False, [], "(false)")
    assert "cannot be reached" in str(result) and "cannot be reached" in result.to_html()


def test_a_store_can_be_hunted_and_the_result_applied_and_drawn(awkward, tmp_path, cli):
    store = oocsd.build(awkward, tmp_path / "store", target="y")
    quick = [f"--{name}={value}" for name, value in QUICK.items()]
    files = ["-o", tmp_path / "bump.json", "--plot", tmp_path / "bump.png"]
    assert (
        cli(
            "bump", store.source, "--positive", "yes", "--pureness", 0.4, "--pureness", 0.6, *quick, *files
        ).code
        == 0
    )
    trained = [point["train"] for point in json.loads((tmp_path / "bump.json").read_text())["curve"]]
    for source in (awkward, store):
        applied = oocsd.apply(tmp_path / "bump.json", source)
        assert [(one.size, one.capture) for one in applied.subgroups] == [
            (one["size"], one["capture"]) for one in trained
        ]
    assert "boxes for pureness 40.0%" in str(applied)
    assert (tmp_path / "bump.png").read_bytes().startswith(b"\x89PNG")


@needs_data
@pytest.mark.parametrize(
    ("name", "target", "pureness", "least"), [("bank_full", "y", 0.5, 0.65), ("adult", "income", 0.75, 0.56)]
)
def test_capture_on_unseen_rows_of_public_data(name, target, pureness, least):
    [point] = oocsd.bump(DATA / f"{name}.parquet", target=target, pureness=pureness).curve
    assert point.holdout.capture >= least
    assert point.holdout.pureness == pytest.approx(pureness, abs=0.02)
