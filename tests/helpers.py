import json
import os
import random
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oocsd

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("OOCSD_DATA", ROOT.parent / "shared" / "data"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="set OOCSD_DATA to a folder of the public datasets")


def top100_tasks():
    return json.loads((DATA / "top100.json").read_text()) if DATA.is_dir() else []


def random_table(seed, classes=2, numbers=True, rows=None):
    """A small table with skew, ties, missing cells and some signal. No classes means a numeric target."""
    rng = random.Random(seed)
    rows = rows or rng.choice([12, 40, 150, 400])
    table = {}
    for name in rng.sample("abcdefg", rng.randint(2, 4)):
        kinds = [["p", "q", "r", "s", "t"], [True, False]] + [[1, 2, 5, 40], [-0.5, 0.25, 3.0]] * numbers
        values = rng.choice(kinds)[: rng.randint(1, 5)]
        hole = float("nan") if isinstance(values[0], float) else None
        values += [hole] * (rng.random() < 0.4)
        table[name] = [values[0], *rng.choices(values, [rng.random() + 0.1 for _ in values], k=rows - 1)]
    lead = [str(cell) for cell in table[min(table)]]
    pull = {label: rng.randrange(classes or 30) for label in sorted(set(lead))}
    draws = [pull[label] if rng.random() < 0.4 else rng.randrange(classes or 30) for label in lead]
    draws[:3] = [0, 1, (classes or 30) - 1]
    table["y"] = [f"c{draw}" if classes else draw**2 / 4 - 20 for draw in draws]
    table["y"][-1] = None if rng.random() < 0.3 else table["y"][-1]
    return table


def write(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), path)
    return path


def answer(result):
    return [
        ([(c.column, c.op, c.value) for c in one.conditions], one.quality, one.size)
        for one in result.subgroups
    ]


def assert_same(found, expected):
    assert [(conditions, size) for conditions, _, size in found] == [(c, size) for c, _, size in expected]
    assert [quality for _, quality, _ in found] == pytest.approx(
        [q for _, q, _ in expected], rel=1e-10, abs=1e-12
    )


def rows_selected(path, predicate):
    with duckdb.connect() as connection:
        return count_rows(connection, path, predicate)


def count_rows(connection, path, predicate):
    return connection.execute(f"SELECT count(*) FROM '{path}' WHERE {predicate}").fetchall()[0][0]


def assert_sql_selects_sizes(path, subgroups):
    with duckdb.connect() as connection:
        assert [count_rows(connection, path, one.sql) for one in subgroups] == [one.size for one in subgroups]
    assert subgroups


def best(source, **options):
    """The description and size of the leading subgroup."""
    [found] = oocsd.mine(source, **{"target": "y", "keep": "improving", "k": 1} | options).subgroups
    return found.description, found.size


# Each way to state a target, on `sales`.
QUESTIONS = {
    "classes": {"target": "plan", "positive": "pro"},
    "counted classes": {"target": "plan", "positive": "pro", "count": "visits"},
    "successes": {"target": "orders", "out_of": "visits"},
    "mean": {"target": "revenue"},
    "counted mean": {"target": "revenue", "count": "visits"},
    "ratio": {"target": "revenue", "per": "orders"},
    "weighted mean": {"target": "revenue", "weight": "w"},
    "weighted rate": {"target": "plan", "positive": "pro", "weight": "w"},
}
# With those whose figures are no sums of the table's own columns.
ALL_QUESTIONS = QUESTIONS | {
    "tail": {"target": "revenue", "quantile": 0.8},
    "events": {"target": "plan = 'pro'", "per": "w"},
    "event count": {"target": "(plan = 'pro')::INT", "per": "w"},
}


def sales(seed, rows=2000):
    """Everything is higher for phones in the north."""
    rng = np.random.default_rng(seed)
    table = {
        "region": rng.choice(["north", "south", "west"], rows),
        "device": rng.choice(["phone", "desk"], rows),
        "age": rng.integers(20, 28, rows),
        "visits": rng.integers(10, 30, rows),
        "w": rng.uniform(0.5, 2, rows),
    }
    is_high = (table["region"] == "north") & (table["device"] == "phone")
    table["orders"] = rng.binomial(table["visits"], 0.2 + 0.2 * is_high)
    table["revenue"] = np.round(table["orders"] * rng.normal(20 + 10 * is_high, 2), 2)
    return table | {"plan": np.where(rng.random(rows) < 0.2 + 0.5 * is_high, "pro", "free")}


def months(seed, rows=4000):
    """In the second month the west doubles its share, and phones in the north lose their lead."""
    first, second = pd.DataFrame(sales(seed, rows)), pd.DataFrame(sales(seed + 100, rows))
    second["device"] = np.random.default_rng(seed).permutation(second.device)
    outcomes, is_north = ["visits", "orders", "revenue", "plan"], second.region == "north"
    usual = first[first.region == "south"].sample(is_north.sum(), replace=True, random_state=seed)
    second.loc[is_north, outcomes] = usual[outcomes].to_numpy()
    both = pd.concat(
        [first.assign(month=1), second.assign(month=2), second[second.region == "west"].assign(month=2)]
    )
    both.loc[both.region == "west", ["orders", "revenue", "plan"]] = [1, 9.5, "free"]
    return both.reset_index(drop=True).astype({"visits": int, "orders": int, "revenue": float})


def scored(seed, rows=12_000):
    """`good` is the true chance. `score` is the same, but for phones in the north, where it is high and at random."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"region": rng.choice(["north", "south", "west"], rows), "age": rng.integers(20, 30, rows)}
    )
    table["device"], table["good"] = rng.choice(["phone", "desk"], rows), rng.beta(0.4, 0.5, rows).round(3)
    is_bad = (table.region == "north") & (table.device == "phone")
    table["y"] = (rng.random(rows) < table.good) * 1
    table["score"] = np.where(is_bad, rng.beta(1.5, 1, rows).round(3), table.good)
    table["price"] = rng.lognormal(3, 0.5, rows)
    return table.assign(
        quote=table.price + rng.normal(5 * is_bad, 2 + 4 * is_bad), old=table.price + rng.normal(0, 3, rows)
    )
