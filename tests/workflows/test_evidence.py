"""Significance, hold-outs and stopping early."""

import json
import math
import signal
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pytest

import oocsd
import power
from helpers import assert_sql_selects_sizes, rows_selected
from oocsd.search import rankings
from tables import noise_table, write_table


@pytest.mark.parametrize("keep", ["diverse", "drivers"])
@pytest.mark.parametrize("question", power.NOISE_QUESTIONS)
def test_pure_noise_is_seldom_significant(question, keep):
    """A slice of scripts/power.py's study. Without the correction, nearly every table raises an alarm."""
    assert power.false_alarms(question, keep, tables=5) <= 1


def test_a_small_planted_subgroup_is_found_and_significant():
    rng = np.random.default_rng(0)
    table = {f"c{n}": rng.choice(list("abcde"), 100_000) for n in range(8)}
    table["flag"] = rng.choice(["on", "off"], 100_000, p=[0.02, 0.98])
    table["y"] = rng.random(100_000) < np.where(table["flag"] == "on", 0.2, 0.1)
    found = oocsd.mine(pa.table(table), target="y").subgroups
    assert [one.description for one in found if one.significant] == ["flag = on"]


def test_noise_is_said_to_be_chance():
    assert "All of these could be chance" in str(
        oocsd.mine(noise_table(0, "binary"), target="y", keep="diverse")
    )


def test_the_correction_covers_the_whole_space():
    table = pa.table({"a": list("pqrs") * 10, "x": [1, 2, 3, 3, 3] * 8, "y": [1, 0, 0, 0] * 10})
    plain, sets = (
        oocsd.mine(table, target="y", depth=2, value_sets=value_sets, keep="diverse")
        for value_sets in (False, True)
    )
    assert plain.hypotheses == 5 + 5 + 5 * 5 + 1  # singles of a and x, their pairs, and one range
    assert sets.hypotheses == 15 + 5 + 15 * 5 + 1
    assert plain.subgroups[0].p_value == pytest.approx(36 / math.comb(40, 10))


@pytest.mark.parametrize("target", ["churned", "monthly_charge"])
def test_a_holdout_is_seeded_and_parts_the_rows(target, customers):
    result = oocsd.mine(customers, target=target, holdout=0.3, seed=1)
    assert result.subgroups == oocsd.mine(customers, target=target, holdout=0.3, seed=1, threads=1).subgroups
    assert result.subgroups != oocsd.mine(customers, target=target, holdout=0.3, seed=2).subgroups
    assert (result.rows + result.holdout_rows, result.holdout_rows) == (6000, pytest.approx(1800, abs=120))
    for one in result.subgroups:
        assert (one.size + one.holdout.size, one.p_value) == (
            rows_selected(customers, one.sql),
            one.holdout.p_value,
        )


def test_a_stores_leaves_are_split(tmp_path):
    table = pa.table({"a": list("pq") * 5000, "y": [1, 0, 0, 0] * 2500, "z": np.arange(10_000) / 7})
    store = oocsd.build(table, tmp_path / "classes", target="y", exclude="z")
    [best] = oocsd.mine(store, holdout=0.3).subgroups
    assert (store.leaves, best.holdout.size, best.holdout.rate) == (
        3,
        pytest.approx(1500, abs=120),
        pytest.approx(0.5, abs=0.04),
    )
    store = oocsd.build(table, tmp_path / "numbers", target="z")
    from_store, from_source = (oocsd.mine(one, target="z", keep="all", holdout=0.3) for one in (store, table))
    assert from_store.subgroups == from_source.subgroups


def test_a_capped_search_for_diversity_says_so(customers, monkeypatch):
    monkeypatch.setattr(rankings, "MOST_IMPROVING", 5)
    result = oocsd.mine(customers, target="churned", keep="diverse")
    assert (result.search.exact, len(result.subgroups) < 10) == (False, True)
    assert "as far as the search looks" in result.notes[-1]


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """A search that would take hours."""
    path = write_table("wide", 20_000, tmp_path_factory.mktemp("wide") / "wide.parquet")
    return path, ["--target", "y", "--depth", "9", "--estimate", "none", "--keep", "all", "--format", "json"]


def test_a_time_limit_gives_whole_counts_and_a_bound(endless):
    result = oocsd.mine(
        endless[0], target="y", depth=9, quality="split", estimate="none", keep="all", time_limit=0.5
    )
    assert (result.search.exact, result.search.stopped) == (False, "time limit")
    assert result.subgroups[0].quality <= result.search.unexplored_bound < math.inf
    assert_sql_selects_sizes(endless[0], result.subgroups)


def test_ctrl_c_prints_the_best_so_far(endless):
    announced = "import oocsd.cli, oocsd.search.top_k as t; f = t.TopK.offer\n"
    announced += (
        "def offer(*a): f(*a); open(2, 'w', closefd=False).write('.')\nt.TopK.offer = offer; oocsd.cli.main()"
    )
    command = [sys.executable, "-c", announced, "mine", endless[0], *endless[1]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while process.stderr.read(2) not in ("..", ""):
            pass
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        try:
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    result = json.loads(out)
    assert (process.returncode, result["search"]["exact"], "Ctrl-C" in err) == (130, False, True)
    assert result["subgroups"][0]["size"] == rows_selected(endless[0], result["subgroups"][0]["sql"])


def test_ctrl_c_is_heard_when_another_thread_takes_the_signal(endless):
    """The kernel may hand it to any thread, and Python then does not wake the main one."""
    script = "import oocsd.cli, signal, threading as t\n"
    script += "import oocsd.search.rankings as s; f = s._best\n"
    script += "def later(): t.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()\n"
    script += "s._best = lambda *a: later() or f(*a); oocsd.cli.main()"
    command = [sys.executable, "-c", script, "mine", endless[0], *endless[1]]
    done = subprocess.run(command, capture_output=True, timeout=60)
    assert (done.returncode, json.loads(done.stdout)["search"]["stopped"]) == (130, "interrupt")
