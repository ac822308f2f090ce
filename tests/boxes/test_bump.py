"""A plan finds what was planted, keeps its pureness or budget, and says when it cannot be trusted."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oocsd
from helpers import DATA, assert_sql_selects_sizes, needs_data, rows_selected, write
from oocsd.boxes.gumbel import ceiling, fit_gumbel, return_level
from oocsd.boxes.sample import NEGATIVE, Rows
from oocsd.boxes.verdicts import judged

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
    assert ceiling([10] * 8 + [90] * 12, 500, 90, 1000).capture == 0.09


@pytest.mark.parametrize("scale", [0.4, 1, 3, 30])
def test_rounded_gumbel_maxima_are_seldom_called_poor(scale):
    samples = np.random.default_rng(5).gumbel(100, scale, (100, 20)).round().astype(int).tolist()
    assert sum(ceiling(maxima, 500, 0, 10_000).fit == "poor" for maxima in samples) <= 10


def noisy_columns(rng, rows):
    return {f"n{n}": rng.random(rows) if n % 2 else rng.choice(list("abc"), rows) for n in range(12)}


def test_it_finds_both_boxes_of_an_xor_that_the_greedy_tree_misses():
    rng = np.random.default_rng(0)
    a, b = rng.choice(["0", "1"], (2, 6000))
    table = noisy_columns(rng, 6000) | {"a": a, "b": b, "y": rng.random(6000) < np.where(a != b, 0.85, 0.03)}
    [point] = oocsd.bump(pa.table(table), target="y", positive=True, pureness=0.8, per_box=True).curve
    assert point.usable and point.holdout.capture > 0.9 > 0.5 > point.greedy_holdout.capture
    assert {"a = 0 and b = 1", "a = 1 and b = 0"} == {box.description for box in point.boxes[:2]}


@pytest.mark.parametrize("seed", range(2))
def test_on_noise_it_says_not_to_use_the_rules(seed):
    rng = np.random.default_rng(seed)
    result = oocsd.bump(
        pa.table(noisy_columns(rng, 2000) | {"y": rng.random(2000) < 0.2}), target="y", pureness=[0.3, 0.5]
    )
    for point in result.curve:
        assert not point.usable
        assert ("Do not use this plan" if point.boxes else "No group was found") in point.verdict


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
    "options",
    [
        {},
        {"per_box": True},
        {"sample": 1000, "max_values": 300},
        {"where": "x < 2"},
        {"max_boxes": 2},
        {"sample": 1000, "per_box": True},
    ],
)
def test_boxes_are_counted_on_all_rows_and_the_curves_keep_their_order(options, awkward):
    levels = [0.4, 0.5, 0.6] if options else []  # without any, the usual range
    result = oocsd.bump(awkward, target="y", positive="yes", pureness=levels, **QUICK, **options)
    for point in filter(lambda point: point.reachable, result.curve):
        assert_sql_selects_sizes(awkward, point.boxes)
        assert rows_selected(awkward, point.sql) == point.train.size == point.expected.size
        for place, box in enumerate(point.boxes):
            earlier = " OR ".join(["false", *(f"({one.sql})" for one in point.boxes[:place])])
            assert rows_selected(awkward, f"({box.sql}) AND ({earlier}) IS NOT true") == box.new.size > 0
        assert (
            sum(box.new.positives for box in point.boxes) == point.train.positives >= point.expected.positives
        )
        assert len(point.boxes) <= options.get("max_boxes", 6)
        assert sum(len(box.conditions) for box in point.boxes) <= 3 * options.get("max_boxes", 6)
        assert rows_selected(awkward, f"{point.sql} AND y = 'yes'") == point.train.positives
        assert point.train.capture <= point.ceiling.capture <= 1
        judged = [
            point.train,
            *(one for box in point.boxes for one in (box, box.new) if "per_box" in options),
        ]
        assert min(one.pureness for one in judged) >= point.pureness
    captures = [point.train.capture for point in result.curve]
    assert captures == sorted(captures, reverse=True) and captures[0] > 0.9 * result.curve[0].greedy.capture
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
    assert all(
        "No group was found in which 90.0% are positives" in text for text in (str(result), result.to_html())
    )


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
    assert "the plan for a pureness of 40.0%" in str(applied)
    assert (tmp_path / "bump.png").read_bytes().startswith(b"\x89PNG")


def planted(seed, rows):
    """Two boxes that overlap, and a slope that leaves every pureness a threshold to choose."""
    rng = np.random.default_rng(seed)
    table = noisy_columns(rng, rows) | {
        "age": rng.integers(0, 100, rows),
        "plan": rng.choice(list("pqrs"), rows),
    }
    rate = np.maximum(0.8 * (table["age"] / 100) ** 3, 0.7 * ((table["plan"] == "p") & (table["n1"] > 0.5)))
    return pa.table(table | {"y": rng.random(rows) < rate})


def test_the_boxes_are_those_that_were_planted_and_no_more():
    [point] = oocsd.bump(planted(0, 20_000), target="y", pureness=0.6, max_boxes=2, **QUICK).curve
    assert sorted([one.column for one in box.conditions] for box in point.boxes) == [["age"], ["n1", "plan"]]
    assert sum(box.size for box in point.boxes) > point.train.size


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_rare_class_is_found_far_out_in_a_tail(is_stored, tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 100_000))
    table = pa.table({"a": a, "b": b, "y": rng.random(100_000) < np.where(a > 0.998, 0.6, 0.0003)})
    source = oocsd.build(table, tmp_path / "store", target="y") if is_stored else table
    [point] = oocsd.bump(source, target="y", pureness=0.5, **QUICK).curve
    assert point.train.pureness >= 0.5 and point.boxes[0].description.startswith(("a > 0.99", "0.99"))


def test_a_rare_class_keeps_its_pureness_where_the_sample_is_a_small_part():
    def drawn(seed):
        rng = np.random.default_rng(seed)
        a, b, noise = rng.normal(size=(3, 1_000_000))
        y = rng.random(1_000_000) < 1 / (1 + np.exp(8 - 1.5 * a - 1.2 * b))
        return pa.table({"a": a, "b": b, "noise": noise, "y": y})

    result = oocsd.bump(drawn(0), target="y", pureness=0.1, sample=15_000, **QUICK)
    [point], [fresh] = result.curve, oocsd.apply(result, drawn(1)).subgroups
    assert point.usable and result.sample_rows == pytest.approx(15_000, rel=0.1) and fresh.capture > 0.13
    assert fresh.rate == pytest.approx(0.1, abs=0.015) == point.holdout.pureness


def test_a_negative_that_counts_for_many_falls_whole_in_one_half():
    weights = np.arange(1, 101)
    rows = Rows(np.arange(100)[None], NEGATIVE * weights, weights, *[np.empty(0)] * 3, 1.0)
    first, second = rows.halves(np.random.default_rng(0))
    assert sorted([*first.tallies, *second.tallies]) == rows.tallies.tolist() and 30 < len(first.tallies) < 70


def test_apply_repeats_a_verdict_against_the_plan():
    table = planted(0, 3000)
    notes = oocsd.apply(oocsd.bump(table, target="y", pureness=[0.5, 1], **QUICK), table).notes
    assert [note[:21] for note in notes if "bump said" in note] == ["On rule 2, bump said:"]


def test_the_pureness_holds_on_unseen_rows_of_small_tables():
    fresh, found = planted(99, 40_000), []
    for seed in range(10):
        result = oocsd.bump(planted(seed, 1500), target="y", pureness=0.6, restarts=10, generations=5)
        found.append([result.curve[0].train.pureness, oocsd.apply(result, fresh).subgroups[0].rate])
    trained, unseen = np.mean(found, axis=0)
    assert unseen == pytest.approx(0.6, abs=0.02) and trained > 0.61


@pytest.fixture(scope="module")
def half_pure():
    return oocsd.bump(planted(0, 5000), target="y", pureness=0.5, **QUICK).curve[0]


@pytest.mark.parametrize(("test", "positives", "verdict"), [
    (0.51, 1000, "meets"), (0.485, 1000, "is within chance of"), (0.485, 100_000, "misses"), (0.428, 100, "misses"),
])  # fmt: skip
def test_the_verdict_says_when_the_pureness_is_missed(test, positives, verdict, half_pure):
    holdout, train = replace(half_pure.holdout, pureness=test), replace(half_pure.train, positives=positives)
    point = judged(replace(half_pure, holdout=holdout, train=train), 0.2)
    assert f"The plan {verdict} the 50.0%" in point.verdict and point.usable == (verdict != "misses")
    assert point.usable or point.expected.pureness == pytest.approx(test, abs=0.001)


@pytest.mark.parametrize("options", [{}, {"sample": 4000}])
@pytest.mark.parametrize(("budget", "rows"), [("10%", 2000), (0.25, 5000), (600, 600), ("100%", 20_000)])
def test_a_budget_is_kept_and_well_spent(budget, rows, options):
    table = planted(1, 20_000)
    [point] = oocsd.bump(table, target="y", budget=budget, **QUICK, **options).curve
    assert (point.budget, point.pureness, point.usable) == (rows, None, True)
    by_age = table.sort_by([("age", "descending")])["y"].to_numpy()[:rows].sum()
    assert point.train.size <= rows and point.train.positives >= 0.93 * by_age


@pytest.mark.parametrize(("options", "message"), [
    ({"budget": "lots"}, "--budget must be a number of rows"), ({"budget": "0%"}, "more than 0"),
    ({"budget": 10, "pureness": 0.5}, "takes the place"), ({"max_boxes": 0}, "--max-boxes must be"),
    ({"gain": 5}, "give both --gain"), ({"cost": 5}, "give both --gain"), ({"gain": 5, "cost": 5}, "a lower --cost"),
    ({"gain": 5, "cost": 0}, "--cost must be a number above 0"), ({"gain": 5, "cost": 1, "per_box": True}, "needs a"),
])  # fmt: skip
def test_a_bad_plan_is_refused(options, message, awkward):
    with pytest.raises(oocsd.UsageError, match=message):
        oocsd.bump(awkward, target="y", positive="yes", **options)


def test_the_answer_comes_first_then_the_curve_the_rules_and_the_method():
    result = oocsd.bump(planted(0, 5000), target="y", budget=500, rows_are="guests", title="Spring", **QUICK)
    reach, page = result.curve[0].expected, result.to_html()
    plan = (
        f"Contact {reach.size} guests ({reach.size / 5000:.1%} of all), and expect {reach.positives} of them"
    )
    assert str(result).startswith(plan) and "Gumbel" not in str(result)
    places = list(map(page.index, ["<h1>Spring", plan, "share of guests contacted", "Total in", "Gumbel"]))
    assert places == sorted(places)


def test_a_leak_is_pointed_out():
    table = planted(0, 3000)
    leaky = table.append_column("refund", table["y"].cast(pa.int8()))
    honest, result = (oocsd.bump(one, target="y", pureness=0.5, **QUICK) for one in (table, leaky))
    assert honest.leaks is None and result.to_dict()["leaks"] == ["refund"]
    assert "--exclude refund" in result.notes[0] and "callout warn" in result.to_html().partition("<body>")[2]


@pytest.mark.parametrize("where", [None, "n3 < 0.7"])
def test_apply_counts_a_row_once_and_says_which_box_took_it(where, tmp_path):
    table = planted(0, 8000)
    result = oocsd.bump(table, target="y", pureness=[0.5, 1], where=where, **QUICK)
    point = result.curve[0]
    applied = oocsd.apply(result, table, output=tmp_path / "rows.parquet")
    assert applied.subgroups[0].size == point.train.size < sum(box.size for box in point.boxes)
    assert oocsd.apply(applied, table.drop("y")).subgroups[0].size == point.train.size
    rows = pq.read_table(tmp_path / "rows.parquet")
    numbers = rows["subgroup_1_box"].fill_null(0).to_numpy()
    assert np.bincount(numbers)[1:].tolist() == [box.new.size for box in point.boxes]
    assert (rows["subgroup_1"].to_numpy() == (numbers > 0)).all()
    assert rows["subgroup_2_box"].null_count == len(rows) - result.curve[1].train.size


@needs_data
@pytest.mark.parametrize(
    ("name", "target", "pureness", "least"), [("bank_full", "y", 0.5, 0.69), ("adult", "income", 0.75, 0.58)]
)
def test_capture_on_unseen_rows_of_public_data(name, target, pureness, least):
    [point] = oocsd.bump(DATA / f"{name}.parquet", target=target, pureness=pureness).curve
    assert point.holdout.capture >= least and point.usable
    assert point.holdout.pureness == pytest.approx(pureness, abs=0.01)
