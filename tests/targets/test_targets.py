"""One contract for every kind of target, and what is particular to each."""

import json
import random

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import oocsd
import reference
from helpers import ALL_QUESTIONS as QUESTIONS
from helpers import answer, assert_same, random_table, sales, write
from oocsd.runtime import Runtime
from oocsd.store import building
from oocsd.store.manifest import open_store
from oocsd.targets import TARGETS
from oocsd.targets.cells import CellTarget
from oocsd.targets.models.model_target import ModelTarget
from oocsd.targets.tails import TailTarget
from power import noise_alarms

# For each of QUESTIONS, a subgroup's size and level in SQL.
TRUTHS = {
    "classes": "count(*), avg((plan = 'pro')::INT)",
    "counted classes": "sum(visits), sum(visits * (plan = 'pro')::INT) / sum(visits)",
    "successes": "sum(visits), sum(orders) / sum(visits)",
    "mean": "count(*), avg(revenue)",
    "counted mean": "sum(visits), sum(visits * revenue) / sum(visits)",
    "ratio": "count(*), sum(revenue) / sum(orders)",
    "weighted mean": "count(*), sum(w * revenue) / sum(w)",
    "weighted rate": "count(*), sum(w * (plan = 'pro')::INT) / sum(w)",
    "events": "count(*), sum((plan = 'pro')::INT) / sum(w)",
    "event count": "count(*), sum((plan = 'pro')::INT) / sum(w)",
    "tail": f"count(*), avg((revenue > {np.sort(sales(0)['revenue'])[1599]})::INT)",
}
ASKED = {"columns": ["region", "device", "age"], "k": 4}


def for_asking(question):
    """What a store is told when it is mined."""
    return {name: question[name] for name in ("positive", "quantile") if name in question}


def for_building(question):
    return {name: question[name] for name in question.keys() - for_asking(question)} | {
        "columns": ASKED["columns"]
    }


def figures(result):
    return [(one.description, one.size, pytest.approx(one.level, rel=1e-12)) for one in result.subgroups]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("sales") / "sales.parquet", sales(0))


def test_the_contract_covers_every_kind(path, tmp_path):
    kinds = set()
    for question in QUESTIONS.values():
        oocsd.build(path, tmp_path / "store", **for_building(question), force=True)
        kinds.add(type(open_store(tmp_path / "store").forest.schema.target))
    assert kinds == {
        kind for kind in TARGETS.values() if not issubclass(kind, ModelTarget | CellTarget | TailTarget)
    }  # no store is built for those


@pytest.mark.parametrize("kind", QUESTIONS)
class TestContract:
    def test_figures_are_those_of_the_sql(self, kind, path):
        result = oocsd.mine(path, **QUESTIONS[kind], **ASKED)
        best = result.subgroups[0]
        assert (best.description, best.significant) == ("device = phone and region = north", True)
        for one in result.subgroups:
            [(size, level)] = duckdb.sql(f"SELECT {TRUTHS[kind]} FROM '{path}' WHERE {one.sql}").fetchall()
            assert (one.size, one.level) == (size, pytest.approx(level, rel=1e-12))
        [(rows, overall)] = duckdb.sql(f"SELECT {TRUTHS[kind]} FROM '{path}'").fetchall()
        assert (result.rows, best.baseline) == (rows, pytest.approx(overall, rel=1e-12))
        assert all(column in str(result).splitlines()[0] for column in (result.target_options or {}).values())
        assert best.interval[0] < best.level < best.interval[1]
        assert all(best.description in text for text in (str(result), result.to_html(), result.to_csv()))

    @pytest.mark.parametrize("exponent", [1, 0.4])
    def test_pruning_storage_and_counters_change_nothing(
        self, kind, exponent, path, segment_leaves, monkeypatch
    ):
        question = QUESTIONS[kind] | ASKED | {"size_exponent": exponent, "keep": "all", "value_sets": True}
        pruned, whole = (oocsd.mine(path, **question, estimate=estimate) for estimate in ("tight", "none"))
        assert pruned.subgroups == whole.subgroups
        assert pruned.search.nodes < whole.search.nodes or exponent < 1
        segment_leaves(300)
        monkeypatch.setattr(building, "PART_ROWS", 700)
        monkeypatch.setattr(Runtime, "room_for_trees", 0)
        backwards = pa.table(sales(0)).take(np.arange(2000)[::-1])
        assert oocsd.mine(backwards, **question, counter="fptree").subgroups == whole.subgroups

    def test_a_store_takes_appends_and_answers_alike(self, kind, path, tmp_path):
        table = pa.table(sales(0))
        store = oocsd.build(table[:900], tmp_path / "store", **for_building(QUESTIONS[kind]))
        oocsd.append(store, table[900:])
        result = oocsd.mine(path, **QUESTIONS[kind], **ASKED)
        assert figures(oocsd.mine(store, k=4, **for_asking(QUESTIONS[kind]))) == figures(result)
        assert figures(oocsd.apply(result, store)) == figures(result)
        assert oocsd.verify(store).rows == result.rows

    def test_a_holdout_parts_the_rows(self, kind, path, tmp_path):
        question, whole = QUESTIONS[kind], oocsd.mine(path, **QUESTIONS[kind], **ASKED)
        results = [oocsd.mine(path, **question, **ASKED, holdout=0.4)]
        if kind != "mean":  # whose store has merged rows with different values
            store = oocsd.build(path, tmp_path / "store", **for_building(question))
            results.append(oocsd.mine(store, **for_asking(question), holdout=0.4))
        for result in results:
            best = result.subgroups[0]
            assert (result.rows + result.holdout_rows, best.size + best.holdout.size) == (
                whole.rows,
                whole.subgroups[0].size,
            )
            assert best.holdout.level == pytest.approx(best.level, rel=0.3) and best.holdout.significant

    def test_apply_repeats_the_figures_and_takes_new_and_unlabelled_data(self, kind, path, tmp_path):
        result = oocsd.mine(path, **QUESTIONS[kind], **ASKED, output=tmp_path / "result.json")
        again = oocsd.apply(tmp_path / "result.json", path)
        assert (figures(again), again.fresh) == (figures(result), False)
        assert oocsd.apply(result, pa.table(sales(1))).subgroups[0].significant
        unlabelled = oocsd.apply(
            result, pa.table(sales(0)).drop_columns("plan" if "plan" in result.target else result.target)
        )
        assert [one.size for one in unlabelled.subgroups] == [one.size for one in result.subgroups]
        assert figures(oocsd.apply(unlabelled, path)) == figures(result)


def expanded(table, counts):
    return {
        name: [cell for cell, count in zip(cells, counts) for _ in range(count)]
        for name, cells in table.items()
    }


def comparable(result):
    return (
        result.rows,
        result.hypotheses,
        result.notes,
        [
            (one.description, one.quality, one.p_value, one.counts, one.interval, one.level)
            for one in result.subgroups
        ],
    )


def grouped_table(seed, classes):
    rng, table = random.Random(seed), random_table(seed, classes, rows=60)
    table |= {
        "many": [round(rng.lognormvariate(0, 1), 3) for _ in range(60)],
        "name": [f"n{n}" for n in range(60)],
    }
    return table, [1, 2, 1] + [rng.choice([0, 1, 1, 2, 7, 40]) for _ in range(57)], rng


@pytest.mark.parametrize("seed", range(9))
def test_counts_give_what_their_rows_would(seed, tmp_path):
    table, counts, rng = grouped_table(seed, [0, 2, 4][seed % 3])
    shape = {"target": "y", "max_values": rng.choice([3, 1000]), "bins": 4}
    question = shape | {"keep": rng.choice(["all", "diverse"]), "min_size": rng.choice([1, "10%"])}
    grouped, rows = pa.table(table | {"n": counts}), pa.table(expanded(table, counts))
    assert comparable(oocsd.mine(grouped, count="n", **question)) == comparable(oocsd.mine(rows, **question))
    stores = (
        oocsd.build(grouped, tmp_path / "a", count="n", **shape),
        oocsd.build(rows, tmp_path / "b", **shape),
    )
    assert [one.cuts for one in stores[0].columns] == [one.cuts for one in stores[1].columns]


@pytest.mark.parametrize("seed", range(6))
def test_trials_give_what_their_rows_would(seed):
    table, trials, rng = grouped_table(seed, 2)
    successes = [rng.randint(0, count) for count in trials]
    outcomes = [place < wins for wins, count in zip(successes, trials) for place in range(count)]
    question = {
        "target": "y",
        "bins": 4,
        "quality": rng.choice(["ps", "chi2"]),
        "positive": rng.choice([True, False]),
    }
    grouped = oocsd.mine(
        pa.table(table | {"y": successes, "n": trials}), out_of="n", no_unit=True, **question
    )
    assert comparable(grouped) == comparable(
        oocsd.mine(pa.table(expanded(table, trials) | {"y": outcomes}), no_unit=True, **question)
    )


@pytest.mark.parametrize("seed", range(24))
def test_weights_and_ratios_equal_brute_force(seed, force_cubes):
    rng, option = random.Random(seed), ["per", "weight", "weight"][seed % 3]
    table = random_table(seed, classes=[0, 0, rng.choice([2, 7])][seed % 3])
    table["d"] = [1.0] + [rng.choice([0, 0.25, 1, 1, 3, 80.5]) for _ in table["y"][1:]]
    question = {
        "target": "y",
        option: "d",
        "k": rng.choice([1, 12]),
        "keep": rng.choice(["all", "improving", "diverse"]),
    }
    question |= {"size_exponent": rng.choice([1, 0.5, 0]), "negate": rng.random() < 0.3}
    question |= (
        {"quality": "ps", "positive": "c1"}
        if seed % 3 == 2
        else {"quality": "mean", "direction": rng.choice(["high", "low"])}
    )
    if seed % 2:
        force_cubes()
    assert_same(answer(oocsd.mine(pa.table(table), **question)), reference.mine(table, **question))


def test_equal_weights_are_no_weights_and_their_scale_changes_no_verdict():
    table = sales(0, rows=400)
    for target in ("plan", "revenue"):
        plain, equal, weighted, scaled = (
            oocsd.mine(pa.table(table), target=target, weight=weight, **ASKED).subgroups
            for weight in (None, "7.0 + 0 * w", "w", "w / 1000")
        )
        assert [one.description for one in equal] == [one.description for one in plain]
        assert [one.significant for one in equal] == [one.significant for one in plain]
        assert [(one.description, pytest.approx(one.p_value, rel=0.2)) for one in scaled] == [
            (one.description, one.p_value) for one in weighted
        ]


@pytest.mark.parametrize("kind", ["weighted rate", "weighted mean", "ratio"])
def test_noise_is_seldom_significant_even_where_weights_follow_the_columns(kind):
    """A slice of the study in scripts/power.py."""
    assert noise_alarms(kind, tables=6) <= 1


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        ({"n": [2, -1, 2]}, {"count": "n"}, "--count 'n' is negative in 1 of"),
        ({"n": [2, None, 2]}, {"out_of": "n"}, "--out-of 'n' is missing in 1 of"),
        ({"n": [2, 1.5, 2]}, {"count": "n"}, "not a whole number .* --weight"),
        ({"n": [2, 10**11, 2]}, {"count": "n"}, "more rows than the limit"),
        ({"n": list("abc")}, {"per": "n"}, "must hold numbers"),
        ({"n": [0.5, -2, np.nan]}, {"weight": "n"}, "missing"),
        ({"n": [0, 0, 0]}, {"per": "n"}, "is 0 in every row"),
        ({"y": [0, 3, 1]}, {"out_of": "n"}, "more successes than 'n' has trials"),
        ({"y": [0, 0.5, 1]}, {"out_of": "n"}, "whole number of successes"),
        ({"y": [0, None, 1]}, {"out_of": "n"}, "write 0 for none"),
        ({"y": list("abc")}, {"per": "n"}, "name the event with --positive"),
        ({"y": list("abc")}, {"weight": "n"}, "--positive"),
        ({}, {"weight": "n", "quality": "chi2"}, "ps and mean"),
        ({}, {"out_of": "n", "quality": "mean"}, "use --per"),
        ({"y": [0, 1, 2]}, {"weight": "n"}, "--numeric or --quality mean"),
        ({}, {"count": "n", "per": "n"}, "only one of --count, --per"),
    ],
)
def test_a_bad_count_or_weight_gets_one_clear_error(cells, options, cause):
    with pytest.raises(oocsd.OocsdError, match=cause):
        oocsd.mine(
            pa.table({"x": list("pqq"), "y": [0, 1, 1], "n": [2, 2, 2]} | cells), target="y", **options
        )


def test_a_store_is_not_built_on_a_ratio_without_a_denominator(tmp_path):
    with pytest.raises(oocsd.DataError, match="is 0 in every row"):
        oocsd.build(
            pa.table({"x": list("pq"), "y": [1, 2], "n": [0, 0]}), tmp_path / "store", target="y", per="n"
        )
    assert list(tmp_path.iterdir()) == []


def test_a_quotient_points_to_per(path):
    assert "--per" in " ".join(oocsd.mine(path, target="orders / visits", **ASKED).notes)
    assert "--per" not in " ".join(oocsd.mine(path, target="revenue / 100", **ASKED).notes)


def test_bump_takes_counts_and_trials(path, cli):
    hunt = ["--columns", "region", "--columns", "device", "--restarts", 2, "--format", "json"]
    for kind, options in (
        ("successes", ["--target", "orders", "--out-of", "visits", "--pureness", 0.3]),
        (
            "counted classes",
            ["--target", "plan", "--positive", "pro", "--count", "visits", "--pureness", 0.55],
        ),
    ):
        [point] = json.loads(cli("bump", path, *options, *hunt).out)["curve"]
        [(size, level)] = duckdb.sql(f"SELECT {TRUTHS[kind]} FROM '{path}' WHERE {point['sql']}").fetchall()
        assert (point["train"]["size"], point["train"]["pureness"]) == (size, pytest.approx(level))
    assert "without --weight" in cli("bump", path, "--target", "plan", "--weight", "w").err


def test_columns_is_the_opposite_of_exclude(path, tmp_path):
    store = oocsd.build(path, tmp_path / "store", target="plan")
    for source in (path, store):
        result = oocsd.mine(source, target="plan", columns=["AGE", "device"], keep="all")
        assert {one.column for subgroup in result.subgroups for one in subgroup.conditions} == {
            "age",
            "device",
        }
    with pytest.raises(oocsd.UsageError, match="did you mean 'age'"):
        oocsd.mine(store, columns="agee")


def test_a_mean_of_nothing_is_shown_as_zero():
    random = np.random.default_rng(1)
    table = {"bought": 1 * (random.random(5000) < 0.03), "age": random.integers(80, size=5000)}
    table["spend"] = table["bought"] * random.uniform(30, 500, 5000).round(2)
    report = oocsd.mine(pa.table(table), target="spend", details=True).to_html()
    assert "By bought" in report and "e-16" not in report
