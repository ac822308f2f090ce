"""Checks that --memory holds, on long tables and on awkward ones, and that samples show a rare pocket.

python scripts/scale.py FOLDER long --rows 10000000 100000000 --memory 512MB
python scripts/scale.py FOLDER awkward --memory 512MB
python scripts/scale.py FOLDER heavy --memory 400MB
python scripts/scale.py FOLDER pocket --tables 10
"""

import argparse
import re
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import oocsd
from measure import OOCSD, build, heading, measure, mine, row
from tables import PLANTED, as_text, table_in


def long(folder, arguments):
    heading("Rows", "Store", "Build", "Top 100", "Search", "Passes", "Read", "Build and mine, per row")
    budget = ["--memory", arguments.memory]
    for rows in arguments.rows:
        store = folder / "long.store"
        built = build(table_in(folder, "wide", rows), store, *budget)
        mined = mine(store, "-k", 100, "--keep", "all", *budget)
        assert mined.output["subgroups"][0]["description"] == PLANTED
        size, search = oocsd.info(store).bytes, mined.search
        row(
            f"{rows:,}",
            f"{size / 1e9:.3g} GB, {size / rows / 20:.2f} B a cell",
            built,
            mined,
            f"{search['seconds']:.3g} s",
            search["passes"],
            f"{search['bytes_read'] / size:.2f} stores",
            f"{(built.seconds + mined.seconds) / rows * 1e9:.0f} ns",
        )
        shutil.rmtree(store)


def pocket_table(seed, rows, is_numeric=False, cut=974):
    """2% positive, one group of four at 2.2%, and a rare pocket at 90%. Returns it with the pocket's rows."""
    random = np.random.default_rng(seed)
    x, group = (
        random.integers(1000, size=(6, rows), dtype=np.int16),
        random.integers(4, size=rows, dtype=np.int8),
    )
    inside = (x[:3] > cut).all(axis=0)
    y = (
        random.random(rows, np.float32)
        < np.float32([0.022, 0.02, 0.02, 0.02, 0.9])[np.where(inside, 4, group)]
    )
    y = y * random.gamma(4, 5, rows) if is_numeric else y
    return pa.table(dict(zip("abcdef", x)) | {"group": as_text(group), "y": y}), int(inside.sum())


def has_pocket(result, size):
    """The cuts may leave out a few of its rows, and so may an earlier finding."""
    return any(
        sorted(condition.column for condition in one.conditions) == ["a", "b", "c"]
        and 0.8 < one.size / size < 1.25
        for one in result.subgroups
    )


def pocket(folder, arguments):
    heading("Target, on 20,000,000 rows", "Found from the table", "Found from its store")
    for is_numeric in (False, True):
        found = np.zeros(2, int)
        for seed in range(arguments.tables):
            table, size = pocket_table(seed, 20_000_000, is_numeric)
            store = oocsd.build(table, folder / "pocket.store", target="y", force=True)
            found += [has_pocket(oocsd.mine(one, target="y", details=False), size) for one in (table, store)]
        row(
            "An amount, mostly 0" if is_numeric else "A rate",
            *(f"{one} of {arguments.tables}" for one in found),
        )
        shutil.rmtree(folder / "pocket.store")


def many_columns(path):
    random = np.random.default_rng(0)
    codes = random.integers(4, size=(2000, 200_000), dtype=np.uint8)
    columns = {
        f"c{place:04}": as_text(column) if place % 2 else column + random.random(len(column), np.float32)
        for place, column in enumerate(codes)
    }
    target = random.random(codes.shape[1]) < 0.05 + 0.5 * (codes[1] == 1)
    pq.write_table(
        pa.table(columns | {"y": as_text(target)}), path, row_group_size=100_000, store_schema=False
    )


def awkward(folder, arguments):
    wide, strings, text, columns = (
        table_in(folder, "wide", 10**7),
        folder / "strings.parquet",
        folder / "wide.csv",
        folder / "columns.parquet",
    )
    if not columns.exists():
        rows = "SELECT 'user-' || hash(n % 10000000) AS name, 'v' || n % 7 AS kind, n % 7 = 0 OR hash(n) % 9 = 0 AS y"
        duckdb.sql(
            f"COPY ({rows} FROM range(30000000) AS numbers(n)) TO '{strings}'; COPY (FROM '{wide}') TO '{text}'"
        )
        many_columns(columns)
    numbers = folder / "numbers.parquet"
    if not numbers.exists():
        xs = ", ".join(f"hash(n || '/{place}') % 1000 AS x{place}" for place in range(20))
        rows = f"SELECT {xs}, hash(n) % 1000 + 200 * (x0 > 700 AND x1 > 500)::INT AS y"
        duckdb.sql(f"COPY ({rows} FROM range(5000000) AS numbers(n)) TO '{numbers}'")
    large = table_in(folder, "wide", 10**8)
    cases = {
        "`wide`, 100M rows, from Parquet with default options": ["mine", large],
        "`wide`, 100M rows, `bump --pureness 0.5`": ["bump", large, "--pureness", 0.5],
        "`wide`, 100M rows, `diff`": ["diff", large, "--by", "c00 in ('v0', 'v1')"],
        "2,000 columns, 200,000 rows": ["mine", columns],
        "100 classes, 5M rows": ["mine", table_in(folder, "classes", 5 * 10**6)],
        "A numeric target and 20 numeric columns, 5M rows": ["mine", numbers],
        "10M distinct strings in 30M rows": ["mine", strings],
        f"A CSV of {text.stat().st_size / 1e6:.0f} MB": ["mine", text],
        "Depth 5 with `--estimate none`, 53M nodes": [
            "mine",
            table_in(folder, "wide", 20_000),
            "--depth",
            5,
            "--estimate",
            "none",
            "--keep",
            "all",
        ],
        "`wide`, 10M rows, `--holdout 0.3`": ["mine", wide, "--holdout", 0.3],
        "`wide`, 1M rows, `--counter fptree`, depth 2": [
            "mine",
            table_in(folder, "wide", 10**6),
            "--counter",
            "fptree",
            "--depth",
            2,
        ],
    }
    heading("Case", f"Peak under `--memory {arguments.memory}`")
    for name, command in cases.items():
        if arguments.only in name:
            run = measure([*OOCSD, *command, "--target", "y", "--memory", arguments.memory])
            row(name, run.peak)


def write_heavy_files(folder):
    """Files whose row groups or cells are large, as their writers make them by default."""
    random = np.random.default_rng(0)
    floats = pd.DataFrame(random.normal(size=(4_000_000, 20))).add_prefix("x")
    floats["y"] = floats["x0"] + random.normal(size=len(floats)) > 1
    floats[:1_000_000].to_parquet(folder / "floats.parquet")
    floats.to_parquet(folder / "group.parquet", row_group_size=len(floats))
    duckdb.sql(f"COPY (FROM floats) TO '{folder}/page.parquet' (ROW_GROUP_SIZE {len(floats)})")
    rest = "n % 7 AS kind, n % 7 = 0 OR hash(n) % 9 = 0 AS y FROM range({}) AS numbers(n)"
    essays = duckdb.sql("SELECT repeat(md5(n::VARCHAR), 625) AS essay, " + rest.format(50_000))
    essays.df().to_parquet(folder / "essays.parquet")
    essays.to_csv(str(folder / "essays.csv"))
    for name in ("mixed", "more"):
        mixed = pd.DataFrame(random.normal(size=(3_000_000, 11))).add_prefix("x")
        for n in range(5):
            codes = random.integers(0, 8, len(mixed))
            mixed[f"c{n}"] = codes if n < 3 else np.array(list("abcdefgh"))[codes]
        mixed.assign(y=mixed["x0"] + random.normal(size=len(mixed)) > 1).to_parquet(
            folder / f"{name}.parquet"
        )
    duckdb.sql("SELECT md5(n::VARCHAR) AS token, " + rest.format(10**7)).to_parquet(
        str(folder / "md5.parquet")
    )


def heavy(folder, arguments):
    if not (folder / "md5.parquet").exists():
        write_heavy_files(folder)
    rules, small = folder / "rules.json", table_in(folder, "wide", 20_000)
    oocsd.mine(folder / "floats.parquet", target="y", depth=2, keep="diverse", output=rules)
    files = {
        "1M x 20 floats from pandas": "floats.parquet",
        "4M x 20 floats in one row group, from pandas": "group.parquet",
        "The 4M floats from DuckDB": "page.parquet",
        "50,000 texts of 20 KB, from pandas": "essays.parquet",
        "The same as CSV": "essays.csv",
        "10M md5 ids": "md5.parquet",
    }
    cases = {name: ["mine", folder / file, "--target", "y", "--depth", 2] for name, file in files.items()}
    cases["The 4M floats, with one of them as the target"] = [
        "mine",
        folder / "group.parquet",
        "--target",
        "x0",
        "--depth",
        2,
    ]
    store = folder / "mixed.store"
    cases["`build` of 3M x 16, with 11 floats"] = [
        "build",
        folder / "mixed.parquet",
        "--target",
        "y",
        "-o",
        store,
        "--force",
    ]
    cases["`append` of another 3M x 16"] = ["append", store, folder / "more.parquet"]
    for suffix in ("csv", "parquet"):
        cases[f"`apply -o x.{suffix}` on the 1M floats"] = [
            "apply",
            rules,
            folder / "floats.parquet",
            "-o",
            folder / f"x.{suffix}",
        ]
    for shown in (
        ["--format", "json"],
        ["--format", "table"],
        ["--format", "csv", "-o", "x.parquet"],
        ["--format", "csv", "-o", "x.html"],
    ):
        where = [folder / part if part.startswith("x.") else part for part in shown]
        cases[f"`-k 100000 --keep all {' '.join(shown)}`"] = [
            "mine",
            small,
            "--target",
            "y",
            "-k",
            100_000,
            "--keep",
            "all",
            *where,
        ]
    heading("Case", f"Under `--memory {arguments.memory}`", "Under the budget that a refusal names")
    for name, command in cases.items():
        if arguments.only in name:
            run = measure([*OOCSD, *command, "--memory", arguments.memory])
            if named := re.search(r"--memory (\w+)", run.failure or ""):
                again = measure([*OOCSD, *command, "--memory", named[1]])
                row(name, "Refused", f"{named[1]}: {again.peak}")
            else:
                row(name, run.peak, "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the generated tables, which are kept")
    parser.add_argument("check", choices=["long", "awkward", "heavy", "pocket"])
    parser.add_argument("--tables", type=int, default=10)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**7, 10**8])
    parser.add_argument("--memory", default="1GB")
    parser.add_argument("--only", default="", help="run only the cases with this in their name")
    arguments = parser.parse_args()
    globals()[arguments.check](arguments.folder, arguments)
