"""Small budgets either do, or are refused with one that does. scripts/scale.py measures the peaks."""

import re
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest

import oocsd
from oocsd.readers.database import Database


def run(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "oocsd", *map(str, arguments)], capture_output=True, text=True
    )


def test_a_large_row_group_is_mined_and_written_out_in_the_least_budget(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400_000, 20))).add_prefix("x")
    frame.assign(y=frame["x0"] > 1).to_parquet(tmp_path / "floats.parquet")
    budget, rules = ["--memory", "400MB"], tmp_path / "rules.json"
    mined = run("mine", tmp_path / "floats.parquet", "--target", "y", "--depth", 1, "-o", rules, *budget)
    applied = run("apply", rules, tmp_path / "floats.parquet", "-o", tmp_path / "rows.csv", *budget)
    assert (mined.returncode, applied.returncode) == (0, 0), mined.stderr + applied.stderr


def test_a_column_of_hashes_is_skipped_in_the_least_budget(tmp_path):
    rows = "SELECT md5(n::VARCHAR) AS token, n % 7 AS x, n % 7 = 0 AS y FROM range(2000000) AS numbers(n)"
    duckdb.sql(rows).to_parquet(str(tmp_path / "md5.parquet"))
    done = run("mine", tmp_path / "md5.parquet", "--target", "y", "--memory", "400MB")
    assert (done.returncode, "'token' as an identifier" in done.stderr) == (0, True)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_long_cells_are_refused_with_a_budget_that_works(suffix, tmp_path):
    frame = duckdb.sql(
        "SELECT repeat(md5(n::VARCHAR), 625) AS essay, n % 3 AS x, n % 2 AS y FROM range(6000) t(n)"
    ).df()
    getattr(frame, f"to_{suffix}")(tmp_path / f"essays.{suffix}", index=False)
    command = ["mine", tmp_path / f"essays.{suffix}", "--target", "y", "--memory"]
    named = re.search(r"too little .* use --memory (\d+)MB", run(*command, "400MB").stderr)[1]
    assert int(named) < 1000
    assert run(*command, f"{named}MB").returncode == 0


def test_a_list_that_would_not_fit_is_refused_before_reading(tmp_path):
    (tmp_path / "broken.parquet").write_bytes(b"PAR1")
    many = ["-k", 100_000, "--keep", "all", "--holdout", 0.5, "--memory", "400MB"]
    assert (
        "to hold 100,000 subgroups; use --memory"
        in run("mine", tmp_path / "broken.parquet", "--target", "y", *many).stderr
    )


def test_a_long_list_is_whole_in_every_format(customers):
    result = oocsd.mine(customers, target="churned", k=2100, keep="all")
    assert result.to_arrow()["rank"].to_pylist() == list(range(1, 2101))
    assert len(result.to_csv().splitlines()) - 1 == len(result.to_dict()["subgroups"]) == 2100
    assert re.findall(r"^ *(\d+)  ", str(result), re.MULTILINE) == list(map(str, range(1, 2101)))
    assert "the first 1,000 subgroups" in result.to_html()


def test_labels_that_are_counted_in_parts_give_the_same_columns(customers, monkeypatch):
    question, run_query = {"target": "churned", "max_values": 2, "keep": "all"}, Database.run
    refused, counted_in_parts = [], []

    def short_of_memory(database, sql):
        if "AND true GROUP BY" in sql:
            refused.append(sql)
            raise database.engine.budget.outgrown("to read this source")
        if refused and "hash(" in sql and "ORDER BY 2 DESC" in sql:
            counted_in_parts.append(sql)
        return run_query(database, sql)

    expected = oocsd.mine(customers, **question).subgroups
    monkeypatch.setattr(Database, "run", short_of_memory)
    assert oocsd.mine(customers, **question).subgroups == expected
    assert len(counted_in_parts) > len(refused) > 0


def test_no_verb_loads_numba_before_its_budget_is_made():
    """A library that is loaded gets no allowance, and numba's is mostly for compiling."""
    verbs = ", ".join(
        f"oocsd.workflows.{verb}" for verb in ("mine", "diff", "bump", "apply", "compare", "build", "remove")
    )
    script = f"import sys, oocsd.report.results, {verbs}; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
