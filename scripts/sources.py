"""Mines one long table from each kind of source within a budget, and 2 GB of Parquet from moto's S3 server.

python scripts/sources.py FOLDER [--only WORD]
"""

import argparse
import logging
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import psutil
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet as pq
import s3fs
from deltalake import write_deltalake
from moto.server import ThreadedMotoServer

from measure import OOCSD, heading, measure, row

ROWS, BUDGET, PLANTED = 20_000_000, "512MB", "plan = pro and age > 60"
IN_PYTHON = (
    "import sys, oocsd, {}; print(oocsd.mine({}, target='y', depth=2, memory='" + BUDGET + "').to_json())"
)


def visits(rows, seed=0, floats=1):
    rng = np.random.default_rng(seed)
    plan, age = rng.integers(4, size=rows), rng.integers(18, 80, rows)
    table = {
        "plan": pa.array(["free", "pro", "team", "trial"]).take(plan),
        "region": pa.array(["north", "south", "east", "west", "centre"]).take(rng.integers(5, size=rows)),
        "age": age,
        "shop": rng.integers(30, size=rows),
        "y": (rng.random(rows) < 0.05 + 0.3 * ((plan == 1) & (age > 60))) * 1,
    }
    return pa.table(table | {f"x{number}": rng.normal(size=rows) for number in range(floats)})


def as_rows(table):
    return (one for batch in table.to_batches(100_000) for one in zip(*batch.to_pydict().values()))


def write_sqlite(table, path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE visits ({', '.join(table.column_names)})")
        connection.executemany(
            f"INSERT INTO visits VALUES ({', '.join('?' * table.num_columns)})", as_rows(table)
        )


def write_duckdb(table, path):
    with duckdb.connect(path) as connection:
        connection.from_arrow(table).create("visits")


def write_workbook(table, path):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for one in (table.column_names, *as_rows(table[:200_000])):
        sheet.append(one)
    book.save(path)


WRITERS = {
    "Parquet": ("visits.parquet", pq.write_table),
    "Delta": ("lake", lambda table, path: write_deltalake(path, table)),
    "Feather": ("visits.feather", pyarrow.feather.write_feather),
    "ORC": ("visits.orc", pyarrow.orc.write_table),
    "DuckDB": ("visits.duckdb", write_duckdb),
    "SQLite": ("visits.sqlite", write_sqlite),
    "A workbook, of 200,000 rows": ("visits.xlsx", write_workbook),
}


def mining(*source):
    return [*OOCSD, "mine", *source, "--target", "y", "--depth", 2, "--memory", BUDGET, "--format", "json"]


def report(name, command):
    run = measure(command)
    assert run.failure or run.output["subgroups"][0]["description"] == PLANTED
    row(name, run)


def local(folder, only):
    parquet, commands = folder / "visits.parquet", {}
    for name, (file, write) in WRITERS.items():
        if not (folder / file).exists():
            write(visits(ROWS), str(folder / file))
        commands[name] = mining(folder / file)
    (folder / "shops.csv").write_text("shop,town\n" + "".join(f"{shop},t{shop % 7}\n" for shop in range(30)))
    commands["`--sql`, joining the Parquet to a CSV"] = mining(
        parquet, folder / "shops.csv", "--sql", "FROM visits JOIN shops USING (shop)"
    )
    for name, (module, call) in {
        "A polars LazyFrame": ("polars", "polars.scan_parquet"),
        "A pyarrow Dataset": ("pyarrow.dataset", "pyarrow.dataset.dataset"),
    }.items():
        commands[name] = [sys.executable, "-c", IN_PYTHON.format(module, f"{call}(sys.argv[1])"), parquet]
    for name, command in commands.items():
        if only in name:
            report(name, command)


def remote(folder):
    """In many files, since moto reads a whole object to serve any range of it."""
    logging.getLogger("werkzeug").disabled = True
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    os.environ |= {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": "any",
        "AWS_SECRET_ACCESS_KEY": "any",
    }
    system, parts = s3fs.S3FileSystem(), folder / "parts"
    system.mkdir("bucket")
    parts.mkdir(exist_ok=True)
    for number in range(80):
        if not (path := parts / f"{number}.parquet").exists():
            pq.write_table(visits(ROWS // 80, number, floats=11), path)
        system.pipe(f"bucket/{path.name}", path.read_bytes())
    size = f"{system.du('bucket') / 1e9:.1f} GB of Parquet with 10 more floats, in 80 files"
    report(size, mining(parts))
    sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    report("The same on S3", mining("s3://bucket"))
    sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - sent
    print(f"\nIt fetched {sent / 1e9:.1f} GB.")
    server.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the generated tables, which are kept")
    parser.add_argument("--only", default="", help="run only the cases with this in their name")
    arguments = parser.parse_args()
    heading("Source", f"Under `--memory {BUDGET}`")
    local(arguments.folder, arguments.only)
    if arguments.only in "S3":
        remote(arguments.folder)
