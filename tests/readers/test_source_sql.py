"""A subgroup's SQL runs on the user's own text file, as DuckDB reads that by itself."""

import json

import duckdb
import pytest

import oocsd

CELLS = {
    "numbers": lambda n: f"{n}.5",
    "whole numbers": str,
    "thousands": lambda n: f"${n * 100:,}.50",
    "decimal commas": lambda n: f"{n},25",
    "units": lambda n: f"{n} kg",
    "debts": lambda n: f"({n})",
    "iso dates": lambda n: f"2024-01-{1 + n % 30:02}",
    "day first": lambda n: f"{1 + n % 30}/01/2024",
    "spelled dates": lambda n: f"Jan {1 + n % 30}, 2024",
    "months": lambda n: f"{2000 + n}-03",
    "times": lambda n: f"{n % 24:02}:30:00",
    "durations": lambda n: f"{n}h 30m",
    "labels": lambda n: "ab"[n % 2],
    "padded labels": lambda n: (" a", "a ", "b")[n % 3],
    "yes and no": lambda n: ("yes", "no")[n % 2],
}


@pytest.mark.parametrize("blanks", [[""], [" ", "NA"]])
@pytest.mark.parametrize("kind", CELLS)
def test_sql_selects_the_same_rows_from_a_csv(kind, blanks, save):
    cells = [blanks[n % len(blanks)] if n % 7 == 3 else CELLS[kind](n % 60) for n in range(240)]
    path = save(
        "x;y\n" + "".join(f"{cell};{' ' if n == 5 else n % 60 / 2}\n" for n, cell in enumerate(cells))
    )
    found = oocsd.mine(path, target="y", keep="all", k=30, depth=1).subgroups
    for options in ("", ", all_varchar=true"):
        tests = ", ".join(f"count(*) FILTER ({one.sql})" for one in found)
        sizes = duckdb.sql(
            f"SELECT {tests} FROM read_csv('{path}', delim=';', header=true{options})"
        ).fetchall()[0]
        assert list(sizes) == [one.size for one in found]
    assert len(found) > 2


def test_sql_covers_filters_missing_codes_stores_and_json(save, tmp_path):
    rows = [
        {"x": -999 if n % 5 == 0 else n, "z": "n/a" if n % 9 == 0 else str(n % 4), "y": n % 50 > 30}
        for n in range(200)
    ]
    csv = save("x,z,y\n" + "".join("{x},{z},{y}\n".format(**row) for row in rows))
    for path in (csv, save("\n".join(map(json.dumps, rows)), "table.jsonl")):
        store = oocsd.build(path, tmp_path / "store", target="y", where="z > 0", missing="-999", force=True)
        for one in oocsd.mine(store, keep="all", k=20).subgroups:
            assert duckdb.sql(f"SELECT count(*) FROM '{path}' WHERE {one.sql}").fetchall() == [(one.size,)]


@pytest.mark.parametrize("kind", CELLS)
def test_two_files_give_the_findings_and_the_sql_of_one(kind, save):
    lines = [f"{CELLS[kind](n % 60)};{n % 60 / 2}\n" for n in range(240)]
    parts = {"whole.csv": lines, "first.csv": lines[:100], "second.csv": lines[100:]}
    whole, *both = (save("x;y\n" + "".join(part), name) for name, part in parts.items())
    one, two = (oocsd.mine(source, target="y", keep="all", depth=1).subgroups for source in (whole, both))
    assert one and one == two
