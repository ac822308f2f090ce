"""Costs are metered as documented, steer the choice of estimate, and are what `compare` reports."""

import json

import numpy as np
import pytest

import oocsd
from helpers import answer
from oocsd.counting.items import batch_of
from oocsd.counting.meter import Meter, Reads
from oocsd.qualities.gini import Gini
from oocsd.search import estimator as estimating
from oocsd.search.estimator import Estimator
from tables import write_table

QUESTION = {"target": "y", "k": 100, "keep": "all", "depth": 3}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    return oocsd.build(
        write_table("classes", 600, folder / "table.parquet"), folder / "store", target="y"
    ).source


def test_a_node_is_charged_its_counting_and_its_share_of_a_pass():
    meter = Meter()
    meter.charge_batch(batch_of(np.zeros((100, 2), int)))
    meter.charge_pass(3.0, Reads(bytes_scanned=4_000_000, bytes_read=4_000_000, seconds=4.0), threads=2)
    assert (meter.node_charge(1), meter.node_charge(50)) == pytest.approx((0.01 + 2, 0.01 + 2 / 50))
    meter.declared_io_cost = 10
    assert (meter.node_charge(1), meter.io_seconds) == pytest.approx((0.01 + 40, 2))


def test_the_estimator_follows_injected_costs(monkeypatch):
    seconds_and_survivors = {"1": (1e-6, 0.5), "2": (3e-6, 0.4), "4": (1e-5, 0.3), "tight": (1e-3, 0.2)}

    def injected(self, name, sample, limits):
        seconds, survivors = seconds_and_survivors[name]
        return (
            100 * seconds if sample.size else 0,
            np.where(np.arange(100) < 100 * survivors, limits.threshold, 0),
        )

    monkeypatch.setattr(Estimator, "_time", injected)
    monkeypatch.setattr(estimating, "_TRIAL_SHARE", np.inf)
    meter, history = Meter(passes=1, count_seconds=1e-6, bytes_scanned=1_000_000), []
    estimator = Estimator("auto", Gini(np.arange(1, 9)), meter, np.zeros(1, np.uint8), history)
    for meter.declared_io_cost in (0, 3e-5, 1e-3, 1, 0):
        estimator.bound(np.ones((8, 5), np.int64), 0.5, 1, meter.node_charge(1))
    assert [choice.estimate for choice in history] == ["1", "2", "4", "tight", "1"]
    assert history[0].step_budget < history[3].step_budget


def test_io_cost_steers_the_choice_from_the_command_line(store, cli, monkeypatch):
    def slow_but_sharp(self, name, sample, limits):
        """The tight bound takes a second and prunes half. The others are free and prune nothing."""
        is_pruned = (np.arange(100) < 50) & (name == "tight")
        return 100.0 * (name == "tight"), np.where(is_pruned, np.nan, np.inf)

    monkeypatch.setattr(Estimator, "_time", slow_but_sharp)
    command = [
        "mine",
        store,
        "--keep",
        "diverse",
        "--depth",
        2,
        "--batch-size",
        1,
        "--explain",
        "--format",
        "json",
    ]
    usual, slow = cli(*command), cli(*command, "--io-cost", 1000)
    searches = [json.loads(outcome.out)["search"] for outcome in (usual, slow)]
    assert [{choice["estimate"] for choice in one["choices"]} for one in searches] == [{"4"}, {"tight"}]
    assert searches[1]["node_charge"] > 1 > searches[1]["io_seconds"]
    assert all(words in slow.err for words in ("declared I/O", "best buy", "Depth 1:"))


def test_the_batch_size_sets_the_passes(store):
    single, usual = (
        oocsd.mine(store, **QUESTION, estimate="none", batch_size=size, details=False).search
        for size in (1, None)
    )
    assert single.nodes == usual.nodes
    assert single.expanded == single.passes > 20 * usual.passes
    assert single.bytes_read * usual.passes == usual.bytes_read * single.passes


def test_the_counter_is_bitmaps_unless_the_other_is_asked_for(store):
    usual, trees = (oocsd.mine(store, **QUESTION | {"depth": 2}, counter=name) for name in ("auto", "fptree"))
    assert (usual.search.counter, trees.search.counter, answer(usual)) == ("bitmap", "fptree", answer(trees))


def test_corners_refuses_a_class_count_that_would_never_end(store):
    with pytest.raises(oocsd.UsageError, match="--estimate tight"):
        oocsd.mine(store, estimate="corners", keep="diverse")


def test_compare_times_every_setting_and_checks_the_answers(customers, cli, tmp_path):
    settings = [
        "--estimate",
        "none",
        "--estimate",
        "tight",
        "--depth",
        2,
        "--counter",
        "bitmap",
        "--counter",
        "fptree",
    ]
    code, out, _ = cli(
        "compare",
        customers,
        "--target",
        "contract",
        *settings,
        "--format",
        "json",
        "--plot",
        tmp_path / "times.svg",
    )
    result = json.loads(out)
    assert (code, result["same_answer"], len(result["runs"])) == (0, True, 12)
    assert {
        (run["storage"], run.get("cache"), run["search"]["bytes_read"] > 0) for run in result["runs"]
    } == {
        ("memory", None, False),
        ("persistent", "cold", True),
        ("persistent", "warm", True),
    }
    assert result["build_seconds"] > 0
    assert "<svg" in (tmp_path / "times.svg").read_text()


def test_compare_marks_a_run_past_its_limit_and_goes_on(store):
    result = oocsd.compare(store, estimate="none", depth=[12, 1], keep="all", time_limit=0.3)
    assert [run.timed_out for run in result.runs] == [True] * 3 + [False] * 3
    assert "timed out" in str(result)
