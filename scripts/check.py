"""`check` against its own SQL in DuckDB, in CPU seconds and each beyond its time on 1,000 rows.

python scripts/check.py FOLDER
"""

import time
from functools import partial

import duckdb

import oocsd
from measure import heading, is_chosen, row, run_sections

RULE = "contract = monthly and tenure <= 6"
ROWS = (100_000, 10_000_000)
CASES = {
    "a rate": {},
    "a rate, `--no-unit`": {"no_unit": True},
    "a mean, `--no-unit`": {"target": "monthly_charge", "no_unit": True},
    "a rate, `--given payment`": {"given": "payment"},
}


def cpu_seconds(work):
    """The least of three runs, after one that loads the kernels."""
    runs = []
    for _ in range(4):
        started = time.process_time()
        work()
        runs.append(time.process_time() - started)
    return min(runs[1:])


def own_sql(path, options):
    """One scan for the figures of the rule, of the rule without each condition, and of all rows."""
    value = options.get("target", "(churned = 'yes')::INTEGER")
    sums = f"count(*), sum({value})" + f", sum({value} * {value})" * ("target" in options)
    keys = ", ".join(["contract = 'monthly'", "tenure <= 6", *filter(None, [options.get("given")])])
    with duckdb.connect() as connection:
        return connection.sql(f"SELECT {keys}, {sums} FROM '{path}' GROUP BY ALL").fetchall()


def check(folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = {rows: oocsd.example(folder / f"customers-{rows}.parquet", rows=rows) for rows in (1000, *ROWS)}
    stores = {
        rows: oocsd.build(
            path, path.with_suffix(".store"), target="churned", measure="monthly_charge", force=True
        )
        for rows, path in paths.items()
    }
    heading("Question", "Rows", "SQL", "From Parquet", "From a store")
    for name, options in ((name, one) for name, one in CASES.items() if is_chosen(name)):
        ask = partial(oocsd.check, **{"target": "churned", "rule": RULE} | options)
        ways = (partial(own_sql, options=options), paths), (ask, paths), (ask, stores)
        seconds = {rows: [cpu_seconds(partial(way, on[rows])) for way, on in ways] for rows in paths}
        for rows in ROWS:
            sql, *own = (max(0.001, total - start) for total, start in zip(seconds[rows], seconds[1000]))
            row(name, f"{rows:,}", f"{sql:.3f} s", *(f"{one:.3f} s ({one / sql:.1f}x)" for one in own))


if __name__ == "__main__":
    run_sections(__doc__, check)
