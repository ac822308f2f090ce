"""On public tables, every way to search gives the true best subgroups."""

from itertools import combinations, cycle

import pytest

import oocsd
from helpers import DATA, answer, assert_sql_selects_sizes, needs_data, rows_selected, top100_tasks

pytestmark = needs_data

EVERYDAY = {
    "mushroom": {"target": "class"},
    "adult": {"target": "income", "positive": ">50K"},
    "bank_full": {"target": "y", "positive": "yes"},
    "credit_g": {"target": "class", "positive": "bad"},
    "flights": {"target": "arr_delay"},
}


@pytest.mark.parametrize(
    "task", top100_tasks(), ids=lambda task: f"{task['data']}-{task['quality']}-{task['depth']}"
)
def test_true_top_100_from_file_and_store_with_every_estimate_and_counter(task, tmp_path):
    path = DATA / task["data"]
    question = {name: task[name] for name in ("target", "positive", "quality", "depth", "k", "exclude")} | {
        "keep": "all"
    }
    result = oocsd.mine(path, **question)
    assert [one.quality for one in result.subgroups] == pytest.approx(task["qualities"], rel=1e-10)
    assert_sql_selects_sizes(path, result.subgroups)
    store = oocsd.build(path, tmp_path / "store", target=task["target"])
    estimates = ["auto", "1", "2", "3", "4", "corners", "tight"]
    estimates += ["classic"] * (task["quality"] == "ps") + ["none"] * (task["depth"] <= 3)
    # Estimates and counters take turns, which over all tasks gives each estimate both counters.
    turn = top100_tasks().index(task)
    for estimate, counter in zip(
        estimates[turn % 2 :: 2], cycle(["bitmap", "fptree"][:: (-1) ** (turn // 2)])
    ):
        again = oocsd.mine(store, **question, estimate=estimate, counter=counter, details=False)
        assert answer(again) == answer(result)


@pytest.mark.parametrize("name", EVERYDAY)
def test_default_findings_are_distinct_and_their_sql_is_exact(name):
    path = DATA / f"{name}.parquet"
    result = oocsd.mine(path, keep="diverse", **EVERYDAY[name])
    assert len(result.subgroups) == 10
    assert_sql_selects_sizes(path, result.subgroups)
    for (row, first), (column, second) in combinations(enumerate(result.subgroups), 2):
        shared = rows_selected(path, f"{first.sql} AND {second.sql}")
        assert result.overlaps[row][column] == shared / (first.size + second.size - shared) <= 0.5


def test_value_sets_find_the_six_odours():
    [best] = oocsd.mine(DATA / "mushroom.parquet", target="class", value_sets=True, depth=1, k=1).subgroups
    assert (best.conditions[0].column, len(best.conditions[0].value), round(best.quality)) == (
        "odor",
        6,
        1966,
    )


def test_a_column_of_mostly_zeros_gets_useful_cuts(tmp_path):
    store = oocsd.build(DATA / "adult.parquet", tmp_path / "store", target="income")
    [cuts] = [column.cuts for column in store.columns if column.name == "capital-gain"]
    assert cuts[0] == 0
    assert len(cuts) == 9


def test_files_as_published():
    folder, question = DATA / "as-published", {"k": 100, "keep": "all", "depth": 2}

    def qualities(path, **options):
        return [one.quality for one in oocsd.mine(path, **question, **options).subgroups]

    assert qualities(folder / "soybean.arff", target="class") == qualities(
        DATA / "soybean.parquet", target="class"
    )
    headerless = qualities(folder / "agaricus-lepiota.data", no_header=True, target="column1", positive="p")
    assert headerless == qualities(DATA / "mushroom.parquet", target="class")
    assert oocsd.mine(folder / "bank.csv", target="y").totals == {"no": 4000, "yes": 521}


def test_soybean_nodes_fall_as_the_estimate_tightens():
    question = {"target": "class", "quality": "gini", "depth": 4, "k": 100, "keep": "all", "details": False}
    estimates = ("none", "1", "2", "4", "tight", "corners")
    none, one, two, four, tight, corners = (
        oocsd.mine(DATA / "soybean.parquet", **question, estimate=estimate).search.nodes
        for estimate in estimates
    )
    assert none > one >= two >= four >= tight
    assert corners == pytest.approx(tight, rel=0.05)
