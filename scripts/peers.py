"""Runs one peer or baseline on one task, in that peer's own environment, and prints JSON.

python scripts/peers.py NAME '{"path": ..., "target": ..., "positive": ..., "depth": 3, "k": 100}'

All peers score by Piatetsky-Shapiro's quality on one positive class, the only one that they share.
"""

import json
import sys
import time
from itertools import combinations

REQUIREMENTS = {
    "subgroups": ["subgroups==0.1.12", "pyarrow"],
    "pysubgroup": ["pysubgroup==0.9.0", "numpy<2", "pyarrow<21"],
    "sd4py": ["sd4py==0.1.7", "setuptools<81", "pyarrow"],
}


def load(task, bins_numbers):
    """No peer takes a missing cell, and only some can bin numbers."""
    import pandas as pd

    frame = pd.read_parquet(task["path"]).drop(columns=task.get("exclude", []))
    if frame[task["target"]].hasnans:
        frame = frame.dropna(subset=task["target"])
    for name in frame:
        if pd.api.types.is_numeric_dtype(frame[name]):
            if not bins_numbers:
                frame[name] = pd.qcut(frame[name], 10, duplicates="drop").astype(str).fillna("missing")
        elif task.get("has_missing"):
            frame[name] = frame[name].fillna("missing")
    return frame


def subgroups(task):
    from subgroups.algorithms import BSD
    from subgroups.quality_measures import PiatetskyShapiro, PiatetskyShapiroOptimisticEstimate2

    frame = load(task, bins_numbers=False)
    # Its max_depth allows one condition more than it says.
    miner = BSD(1, PiatetskyShapiro(), PiatetskyShapiroOptimisticEstimate2(), task["k"], task["depth"] - 1)
    yield
    miner.fit(frame, (task["target"], task["positive"]))
    yield [entry[0] for entry in miner._k_subgroups]


def pysubgroup(task):
    import pysubgroup as ps

    frame = load(task, bins_numbers=True)
    yield
    selectors = ps.create_selectors(frame, nbins=10, intervals_only=False, ignore=[task["target"]])
    target = ps.BinaryTarget(task["target"], task["positive"])
    job = ps.SubgroupDiscoveryTask(frame, target, selectors, ps.StandardQF(1), task["k"], task["depth"])
    yield [entry[0] * len(frame) for entry in ps.DFS(ps.BitSetRepresentation).execute(job).results]


def sd4py(task):
    import sd4py

    frame = load(task, bins_numbers=True)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), object))
    yield
    found = sd4py.discover_subgroups(
        frame,
        task["target"],
        task["positive"],
        nbins=10,
        method="bsd",
        k=task["k"],
        max_selectors=task["depth"],
    )
    yield [subgroup.quality for subgroup in found]


def _columns(connection, task):
    names = connection.sql(f"FROM '{task['path']}'").columns
    return [f'"{name}"' for name in names if name not in (task["target"], *task.get("exclude", []))]


def groupby(task):
    """DuckDB's GROUP BY over every combination of up to `depth` columns."""
    import duckdb

    connection = duckdb.connect()
    columns, is_positive = _columns(connection, task), f"(\"{task['target']}\" = '{task['positive']}')::INT"
    yield
    [(rate,)] = connection.sql(f"SELECT avg({is_positive}) FROM '{task['path']}'").fetchall()
    quality, qualities = f"sum({is_positive}) - count(*) * {rate}::DOUBLE", []
    for chosen in (group for size in range(1, task["depth"] + 1) for group in combinations(columns, size)):
        query = f"SELECT {quality} FROM '{task['path']}' GROUP BY {', '.join(chosen)}"
        qualities += [
            value for (value,) in connection.sql(f"{query} ORDER BY 1 DESC LIMIT {task['k']}").fetchall()
        ]
    yield qualities


def floor(task):
    """DuckDB only streaming the columns as codes, given their values beforehand."""
    import duckdb
    import pyarrow  # noqa: F401

    connection = duckdb.connect()
    values = ", ".join(f"'{value}'" for value in task["values"])
    cells = [
        f"coalesce(enum_code(try_cast({column} AS ENUM({values}))), 255)::UTINYINT"
        for column in [*_columns(connection, task), task["target"]]
    ]
    yield
    for _ in connection.sql(f"SELECT {', '.join(cells)} FROM '{task['path']}'").to_arrow_reader(1 << 18):
        pass
    yield []


if __name__ == "__main__":
    sys.path.pop(0)
    task = json.loads(sys.argv[2])
    steps = globals()[sys.argv[1]](
        task
    )  # each pauses once its data is loaded, so that the search is timed apart
    next(steps)
    started = time.perf_counter()
    qualities = sorted(map(float, next(steps)), reverse=True)[: task["k"]]
    print(json.dumps({"search_seconds": time.perf_counter() - started, "qualities": qualities}))
