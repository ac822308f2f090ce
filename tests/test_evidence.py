"""Significance, hold-outs, stopping early, and applying a result to new data."""

import csv
import json
import math
import signal
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oocsd
from helpers import answer, assert_sql_selects_sizes, rows_selected, write
from oocsd.search import selection
from tables import write_table


def noise(seed, kind, rows=300):
    rng = np.random.default_rng(seed)
    table = {f"c{n}": rng.choice(list("abcdefgh")[: 2 + 2 * n], rows) for n in range(4)} | {
        "x": rng.random(rows)
    }
    targets = {
        "binary": rng.random(rows) < 0.15,
        "classes": rng.choice(list("pppqqrs"), rows),
        "skewed": rng.lognormal(0, 2, rows),
    }
    return pa.table(table | {"y": targets[kind]})


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("binary", {}),
        ("classes", {}),
        ("skewed", {}),
        ("binary", {"value_sets": True}),
        ("skewed", {"value_sets": True, "size_exponent": 0.5}),
        ("binary", {"holdout": 0.3}),
    ],
)
def test_pure_noise_is_seldom_significant(kind, options):
    results = (oocsd.mine(noise(seed, kind), target="y", details=False, **options) for seed in range(100))
    assert sum(any(one.significant for one in result.subgroups) for result in results) <= 9


def test_a_small_planted_subgroup_is_found_and_significant():
    rng = np.random.default_rng(0)
    table = {f"c{n}": rng.choice(list("abcde"), 100_000) for n in range(8)}
    table["flag"] = rng.choice(["on", "off"], 100_000, p=[0.02, 0.98])
    table["y"] = rng.random(100_000) < np.where(table["flag"] == "on", 0.2, 0.1)
    found = oocsd.mine(pa.table(table), target="y").subgroups
    assert [one.description for one in found if one.significant] == ["flag = on"]


def test_noise_is_said_to_be_chance():
    assert "All of these could be chance" in str(oocsd.mine(noise(0, "binary"), target="y"))


def test_the_correction_covers_the_whole_space():
    table = pa.table({"a": list("pqrs") * 10, "x": [1, 2, 3, 3, 3] * 8, "y": [1, 0, 0, 0] * 10})
    plain, sets = (
        oocsd.mine(table, target="y", depth=2, value_sets=value_sets) for value_sets in (False, True)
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


def test_a_stores_leaves_are_split_or_it_says_why_not(tmp_path):
    table = pa.table({"a": list("pq") * 5000, "y": [1, 0, 0, 0] * 2500, "z": np.arange(10_000) / 7})
    store = oocsd.build(table, tmp_path / "classes", target="y", exclude="z")
    [best] = oocsd.mine(store, holdout=0.3).subgroups
    assert (store.leaves, best.holdout.size, best.holdout.rate) == (
        3,
        pytest.approx(1500, abs=120),
        pytest.approx(0.5, abs=0.04),
    )
    with pytest.raises(oocsd.UsageError, match="mine the source"):
        oocsd.mine(oocsd.build(table, tmp_path / "numbers", target="z"), holdout=0.3)


def test_a_capped_search_for_diversity_says_so(customers, monkeypatch):
    monkeypatch.setattr(selection, "MOST_IMPROVING", 5)
    result = oocsd.mine(customers, target="churned")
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
    script = (
        "import oocsd.cli, signal, threading as t; from oocsd.search import selection as s; f = s._widen\n"
    )
    script += "def later(): t.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()\n"
    script += "s._widen = lambda *a: later() or f(*a); oocsd.cli.main()"
    command = [sys.executable, "-c", script, "mine", endless[0], *endless[1]]
    done = subprocess.run(command, capture_output=True, timeout=60)
    assert (done.returncode, json.loads(done.stdout)["search"]["stopped"]) == (130, "interrupt")


@pytest.mark.parametrize(
    "question",
    [
        {"target": "churned", "negate": True, "value_sets": True},
        {"target": "contract"},
        {"target": "tenure", "direction": "low"},
        {"target": "tenure > 30", "where": "age < 60"},
    ],
)
def test_apply_on_the_same_rows_repeats_the_figures(question, customers, tmp_path):
    result = oocsd.mine(customers, **question, output=tmp_path / "result.json")
    store = oocsd.build(customers, tmp_path / "store", target=question["target"], where=question.get("where"))
    as_csv = oocsd.example(tmp_path / "customers.csv", rows=6000)
    for source in (customers, as_csv, store):
        again = oocsd.apply(tmp_path / "result.json", source)
        assert answer(again) == answer(result)
        assert [(one.level, one.earlier.level) for one in again.subgroups] == [
            (one.level, one.level) for one in result.subgroups
        ]


def test_apply_writes_every_row_with_memberships_even_without_a_target(customers, tmp_path):
    result = oocsd.mine(customers, target="churned", where="age > 30", k=3)
    new = pq.read_table(oocsd.example(tmp_path / "all.parquet", rows=500, seed=1)).drop_columns("churned")
    applied = oocsd.apply(result, write(tmp_path / "new.parquet", new), output=tmp_path / "flagged.parquet")
    flagged = pq.read_table(tmp_path / "flagged.parquet")
    assert flagged.select(new.column_names).to_pydict() == new.to_pydict()
    assert [sum(flagged[f"subgroup_{n}"].to_pylist()) for n in (1, 2, 3)] == [
        one.size for one in applied.subgroups
    ]
    assert_sql_selects_sizes(tmp_path / "new.parquet", applied.subgroups)
    assert "only sizes" in applied.notes[-1]
    assert "subgroup" in applied.to_html()


def test_no_csv_cell_is_a_formula(tmp_path):
    table = pa.table(
        {"=name": ["=1+1", "@x", "-2+3", "+cmd"] * 3, "n": [-1.5, 2, 3] * 4, "y": ["=a", "b", "b", "b"] * 3}
    )
    result = oocsd.mine(table, target="y", output=tmp_path / "result.csv")
    oocsd.apply(result, table, output=tmp_path / "rows.csv")
    cells = {
        cell
        for name in ("result.csv", "rows.csv")
        for row in csv.reader((tmp_path / name).read_text().splitlines())
        for cell in row
    }
    assert {cell for cell in cells if cell[:1] in set("=@+-")} == {"-1.5"}
    assert {"'=1+1", "'=name", "'=name = =1+1"} <= cells


def test_a_saved_result_cannot_smuggle_in_sql(customers, tmp_path):
    saved = oocsd.mine(customers, target="churned", k=1).to_dict()
    path = tmp_path / "result.json"
    path.write_text(json.dumps(saved | {"where": f"EXISTS (FROM '{customers}')"}))
    with pytest.raises(oocsd.UsageError, match="subquery"):
        oocsd.apply(path, customers)
    saved["subgroups"][0]["conditions"][0]["op"] = "IS NULL OR 1 <"
    path.write_text(json.dumps(saved))
    with pytest.raises(oocsd.DataError, match="not a result"):
        oocsd.apply(path, customers)


@pytest.mark.parametrize("classes", ["pppqr", "qqqqp"])
def test_a_reversed_effect_is_not_confirmed(classes):
    outcomes = list(classes) * 40 + list({"pppqr": "pqqrr", "qqqqp": "qpppp"}[classes]) * 40
    before, after = (
        pa.table({"a": [first] * 200 + [second] * 200, "y": outcomes}) for first, second in ("uv", "vu")
    )
    result = oocsd.mine(before, target="y", quality="gini")
    assert [one.significant for one in oocsd.apply(result, before).subgroups] == [True, True]
    assert [one.significant for one in oocsd.apply(result, after).subgroups] == [False, False]


def test_apply_reads_text_as_the_earlier_data_was_read(tmp_path):
    (tmp_path / "old.tsv").write_text("x\tday\ty\n" + "1,5\t13/01/2024\tq\n1.000,5\t14/01/2024\tp\n" * 5)
    (tmp_path / "new.tsv").write_text(
        "x\tday\tsent\ty\n2.000\t01/02/2024\t03/04/2024\tp\n1\t02/01/2024\t\tq\n1\ttbd\t\tq\n"
    )
    result = oocsd.mine(tmp_path / "old.tsv", target="y", positive="p", keep="improving")
    assert [(one.description, one.size) for one in oocsd.apply(result, tmp_path / "new.tsv").subgroups] == [
        ("day > 2024-01-13", 1),
        ("x > 1.5", 1),
    ]


def test_apply_refuses_a_column_of_another_type(tmp_path):
    result = oocsd.mine(pa.table({"a": list("1212"), "y": list("pqpq")}), target="y")
    numbers = pa.table({"a": [1, 2], "y": list("pq")})
    for source in (numbers, oocsd.build(numbers, tmp_path / "store", target="y", categorical="a")):
        with pytest.raises(oocsd.OocsdError, match=r"column 'a' .*text"):
            oocsd.apply(result, source)
