"""The command line keeps its formats, loads little, and answers a mistake with one clear line."""

import csv
import json
import re
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import oocsd
from helpers import write
from oocsd.runtime.memory import parse_size


def test_the_json_keeps_its_contract(cli, customers):
    code, out, err = cli("mine", customers, "--keep", "diverse", "--target", "churned", "--format", "json")
    result = json.loads(out)
    assert (code, result["rows"], result["target"], result["quality"]) == (0, 6000, "churned", "ps")
    assert set(result["totals"]) == {"yes", "no"}
    best = result["subgroups"][0]
    assert {"description", "sql", "conditions", "quality", "size", "counts", "p_value", "significant"} <= set(
        best
    )
    assert {"column": "contract", "op": "=", "value": "monthly"} in best["conditions"]
    charges = {
        "exact",
        "estimate",
        "counter",
        "nodes",
        "passes",
        "bytes_read",
        "seconds",
        "count_seconds",
        "estimate_seconds",
    }
    assert charges <= set(result["search"])
    assert err.splitlines() == [f"note: {note}" for note in result["notes"]]
    assert "the rarer of the two" in err
    numeric = json.loads(
        cli("mine", customers, "--keep", "diverse", "--target", "age", "--format", "json").out
    )["subgroups"][0]
    assert "mean" in numeric and "counts" not in numeric


def test_every_format_holds_the_same_subgroups(cli, customers, tmp_path):
    result = oocsd.mine(customers, target="churned", output=tmp_path / "result.parquet", keep="diverse")
    sizes = [one.size for one in result.subgroups]
    rows = csv.DictReader(
        cli("mine", customers, "--keep", "diverse", "--target", "churned", "--format", "csv").out.splitlines()
    )
    assert [int(row["size"]) for row in rows] == result.to_pandas()["size"].tolist() == sizes
    assert pq.read_table(tmp_path / "result.parquet") == result.to_arrow()
    table = cli("mine", customers, "--keep", "diverse", "--target", "churned").out
    assert all(one.description in table for one in result.subgroups)
    assert result._repr_html_().count("<tr>") == 11


@pytest.mark.parametrize("target", ["churned", "contract", "age"])
@pytest.mark.parametrize("keep", ["drivers", "diverse"])
def test_a_narrow_terminal_cuts_off_no_figure(target, keep, customers):
    result = oocsd.mine(customers, target=target, keep=keep, holdout=0.3)
    text = result.to_text(width=80)
    assert max(map(len, text.splitlines())) <= 80
    assert "…" not in text and all(f"{one.size:,}" in text for one in result.subgroups)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (
            "mine tabel.parquet --target y",
            1,
            "no such file or folder: tabel.parquet; did you mean 'table.parquet'",
        ),
        ("mine table.parquet", 2, "--target"),
        ("mine table.parquet --target colr", 2, "did you mean 'colour'"),
        ("mine table.parquet --target y --exclude colr", 2, "did you mean 'colour'"),
        ("mine table.parquet --target y --positive yess", 2, "did you mean 'yes'"),
        ("mine table.parquet --target same", 1, "only one class"),
        ("mine table.parquet --target colour --quality ps", 2, "--positive"),
        ("mine table.parquet --target colour --value-sets", 2, "binary or numeric"),
        ("mine table.parquet --target y --quality mean", 2, "numeric target"),
        ("mine table.parquet --target y --quality gini --estimate classic", 2, "ps only"),
        ("mine table.parquet --target y --quality gini --size-exponent 0.5", 2, "ps and mean"),
        ("mine table.parquet --target y --keep all --max-overlap 0.1", 2, "--keep diverse"),
        ("mine table.parquet --target y --where false", 1, "no row passes"),
        ("mine table.parquet --target y --delimiter ;", 2, "for CSV files"),
        ("mine table.parquet --target y --direction low", 2, "--positive"),
        ("mine table.parquet --target y --min-size 500", 2, "--min-size 500 exceeds the 3 rows"),
        ("mine table.parquet --target y -k 0", 2, "-k must be"),
        ("mine table.parquet --target y -k 5000", 2, "limited to 1,000"),
        ("mine table.parquet --target y --depth 99", 2, "from 1 to 12"),
        ("mine table.parquet --target y --holdout nan", 2, "--holdout must be"),
        ("mine table.parquet --target y --min-size lots", 2, "--min-size"),
        ("mine table.parquet --target y --memory lots", 2, "such as 512MB"),
        ("mine table.parquet --target y --estimate best", 2, "--estimate cannot be"),
        ("mine table.parquet --target y --nonsense", 2, "No such option"),
        ("mine table.parquet --target y -o table.parquet", 2, "it is a source"),
        ("mine . --target y -o ./table.parquet", 2, "it is a source"),
        ("mine table.parquet --target y -o out.xlsx", 2, "must end in"),
        ("mine table.parquet --target y -o nowhere/out.json", 2, "no folder"),
        ("mine empty.parquet --target y", 1, "the table is empty"),
        ("mine broken.parquet --target y", 1, "cannot read broken.parquet"),
        ("mine folder --target y", 1, "not an oocsd store"),
        ("info folder", 1, "not an oocsd store"),
        ("verify nothing", 1, "no such store"),
        ("append folder table.parquet", 1, "not an oocsd store"),
        ("apply table.parquet table.parquet", 1, "not a result"),
        ("apply nothing.json table.parquet", 1, "No such file"),
        ("example table.parquet", 2, "--force"),
    ],
)
def test_a_mistake_gets_one_clear_line_and_harms_nothing(arguments, code, words, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pq.read_table(
        write(tmp_path / "table.parquet", {"colour": list("rgb"), "same": [1] * 3, "y": ["yes", "no", "no"]})
    )
    write(tmp_path / "empty.parquet", table[:0])
    (tmp_path / "broken.parquet").write_bytes(b"PAR1 and no more")
    (tmp_path / "folder").mkdir()
    outcome = cli(*arguments.split())
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (code, "", 1)
    assert words in outcome.err
    assert (pq.read_table("table.parquet"), len(list(tmp_path.rglob("*")))) == (table, 4)


def test_python_names_a_misspelt_option(customers):
    with pytest.raises(oocsd.UsageError, match="did you mean 'depth'"):
        oocsd.mine(customers, target="churned", dept=2)


def test_tables_past_the_limits_are_refused(tmp_path):
    (tmp_path / "wide.csv").write_text((",".join(f"c{n}" for n in range(5001)) + "\n") * 2)
    with pytest.raises(oocsd.DataError, match="limit is 5,000"):
        oocsd.mine(tmp_path / "wide.csv", target="c0")
    with pytest.raises(oocsd.DataError, match="limit of 1,000"):
        oocsd.mine(
            write(tmp_path / "t.parquet", {"a": [1] * 1001, "y": list(map(str, range(1001)))}), target="y"
        )


def test_too_small_a_budget_is_refused_with_one_that_works(customers):
    command = [sys.executable, "-m", "oocsd", "mine", customers, "--target", "churned", "--memory"]
    refusal = subprocess.run([*command, "50MB"], capture_output=True, text=True)
    assert refusal.returncode == 2
    assert (
        subprocess.run(
            [*command, re.search(r"--memory (\w+)", refusal.stderr)[1]], capture_output=True
        ).returncode
        == 0
    )


def test_sizes_of_memory_take_decimal_and_binary_units():
    assert [parse_size(text) for text in ("512MB", "1.5 g", "2GiB", "100")] == [512e6, 1.5e9, 2**31, 100]


def test_help_and_stores_load_no_needless_library(customers, tmp_path):
    def loaded(*arguments):
        code = "import sys, oocsd.cli; oocsd.cli.run(sys.argv[1:]); print(*sys.modules)"
        modules = subprocess.run(
            [sys.executable, "-c", code, *arguments], capture_output=True, text=True
        ).stdout.split()
        return {"numpy", "numba", "duckdb", "pandas"} & set(modules)

    assert loaded("--help") == set()
    assert loaded("build", customers, "--target", "churned", "-o", tmp_path / "store") == {"numpy", "duckdb"}
    assert loaded("mine", tmp_path / "store") == {"numpy", "numba"}


def test_advice_names_the_real_cause(customers, tmp_path):
    assert "lower --min-size" in str(oocsd.mine(customers, target="churned", min_size="100%"))
    assert "--io-cost changes nothing" in " ".join(oocsd.mine(customers, target="churned", io_cost=5).notes)
    (tmp_path / "photo").write_bytes(b"\x89PNG" + bytes(range(256)) * 9)
    with pytest.raises(oocsd.DataError, match="binary file"):
        oocsd.mine(tmp_path / "photo", target="y")


def test_a_second_value_does_not_silently_replace_the_first(cli, customers):
    code, _, err = cli(
        "mine", customers, "--target", "churned", "--where", "age > 30", "--where", "tenure > 3"
    )
    assert (code, err) == (2, "error: --where takes one value, but is given 2 times\n")
