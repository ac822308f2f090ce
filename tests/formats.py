"""One table, and a way to save it in each format. A writer returns the source, and the options that read it."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import duckdb
import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet as pq
from deltalake import write_deltalake


def visits(rows=2400, seed=0):
    """Failures come with old customers on the pro plan, at night, and in the south under arm B."""
    rng = np.random.default_rng(seed)
    plan = rng.choice(np.array(["free", "pro", "team", None]), rows)
    age, region, arm = (
        rng.integers(20, 30, rows),
        rng.choice(["north", "south"], rows),
        rng.choice(["A", "B"], rows),
    )
    at = [datetime(2024, 3, 1) + timedelta(seconds=int(n)) for n in rng.integers(0, 30 * 86400, rows)]
    risky = ((plan == "pro") & (age > 25)) | np.isin([one.hour for one in at], [2, 3])
    chance = np.where(risky, 0.9, np.where((region == "south") & (arm == "B"), 0.4, 0.05))
    return pa.table(
        {
            "plan": pa.array(plan.tolist()),
            "age": age,
            "spend": rng.integers(1000, 9000, rows) / 1000,
            "at": at,
            "arm": arm,
            "region": region,
            "y": (rng.random(rows) < chance).astype(int),
        }
    )


def saved(write, name, **options):
    def save(table, folder):
        write(table, str(folder / name))
        return folder / name, options

    return save


def rows_of(table):
    return [table.column_names, *(list(row.values()) for row in table.to_pylist())]


def write_workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def write_sqlite(path, **tables):
    with closing(sqlite3.connect(path)) as connection, connection:
        for name, (header, *rows) in tables.items():
            connection.execute(f"CREATE TABLE {name} ({', '.join(header)})")
            cells = ([str(cell) if isinstance(cell, datetime) else cell for cell in row] for row in rows)
            connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(header))})", cells)
    return path


def write_duckdb(path, **tables):
    with duckdb.connect(path) as connection:
        for name, table in tables.items():
            connection.from_arrow(table).create(name)
    return path


def _workbook(table, folder):
    total = ["Total", None, sum(table["spend"].to_pylist()), None, None, None, sum(table["y"].to_pylist())]
    rows = [["Visits in March"], [], *rows_of(table), total]
    return write_workbook(folder / "t.xlsx", Notes=[["Made up"]], Visits=rows), {"table": "visits"}


def _sqlite(table, folder):
    return write_sqlite(folder / "t.db", other=[["a"], [1]], visits=rows_of(table)), {"table": "visits"}


def _duckdb(table, folder):
    return write_duckdb(folder / "t.db", other=table[:5], visits=table), {"table": "visits"}


def _joined(table, folder):
    numbered = table.append_column("n", [np.arange(len(table))])
    pq.write_table(numbered.select(["n", "plan", "age"]), folder / "people.parquet")
    write_sqlite(folder / "shop.sqlite", events=rows_of(numbered.drop(["plan", "age"])))
    query = "SELECT * EXCLUDE (n) FROM people JOIN events USING (n) ORDER BY n"
    return [folder / "people.parquet", folder / "shop.sqlite"], {"sql": query}


def _stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 500)


def _spark_json(table, folder):
    """Spark leaves out nulls, and writes an empty part for a task without rows."""
    (folder / "out").mkdir()
    (folder / "out" / "_SUCCESS").touch()
    for place, part in enumerate([table[:1000], table[:0], table[1000:]]):
        rows = ({key: cell for key, cell in row.items() if cell is not None} for row in part.to_pylist())
        text = "".join(json.dumps(row, default=datetime.isoformat) + "\n" for row in rows)
        (folder / "out" / f"part-0000{place}-c000.json").write_text(text)
    return folder / "out", {}


def _aligned(table, path):
    with open(path, "w") as file:
        for row in rows_of(table):
            cells = ("NA" if cell is None else str(cell).replace(" ", "T") for cell in row)
            file.write("".join(f"{cell:>22}" for cell in cells) + "\n")


def _delta(table, path):
    write_deltalake(path, table[:77])
    write_deltalake(path, table[:1000], mode="overwrite")
    write_deltalake(path, table[1000:], mode="append")


def _lazy(table, folder):
    pq.write_table(table, folder / "t.parquet")
    return pl.scan_parquet(folder / "t.parquet").filter(pl.col("age") > 0), {}


def _dataset(table, folder):
    pyarrow.dataset.write_dataset(
        table, folder / "parts", format="ipc", max_rows_per_file=1000, max_rows_per_group=500
    )
    return pyarrow.dataset.dataset(folder / "parts", format="ipc"), {}


WRITERS = {
    "csv": saved(pyarrow.csv.write_csv, "t.csv"),
    "xlsx": _workbook,
    "sqlite": _sqlite,
    "duckdb": _duckdb,
    "sql": _joined,
    "feather": saved(
        lambda table, path: pyarrow.feather.write_feather(table, path, chunksize=500), "t.feather"
    ),
    "arrow stream": saved(_stream, "t.arrows"),
    "orc": saved(pyarrow.orc.write_table, "t.orc"),
    "spark json": _spark_json,
    "aligned": saved(_aligned, "t.data", missing=["NA"]),
    "delta": saved(_delta, "lake"),
    "lazy frame": _lazy,
    "arrow dataset": _dataset,
}
