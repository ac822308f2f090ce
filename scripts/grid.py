"""Every verb on small and large tables, and the ratios that oocsd is held to.

    python scripts/grid.py FOLDER [boosting] [others] [building] [reading] [grid] [factors] [--only PATTERN]

`boosting` and `others` need lightgbm. Those two and `building` take `--only`, as in `--only "x 20 float32|3m"`.
Run them on a quiet machine, as LightGBM takes ten times as long when another process wants a core.
FOLDER keeps the generated tables, and may hold
flights-3m.parquet, and lineitem.parquet and orders.parquet of TPC-H at scale 1.
"""

import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import oocsd
from measure import DATA, OOCSD, Measured, compare, heading, is_chosen, measure, mine, row, run_sections
from tables import FLOAT_RULES, floats_in, table_in


def seconds_of(work, repeat=3):
    times = []
    while len(times) < repeat and sum(times) < 10:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return sorted(times)[len(times) // 2]


def run(*arguments, command=OOCSD, repeat=3, **settings):
    done = measure([*command, *arguments], repeat, **settings)
    assert not done.failure, done.failure
    return done


def boosting(folder):
    """The tables that oocsd's speed is tuned on."""
    _boosting_heading()
    flights = folder / "flights-3m.parquet"
    _against_boosting("flights-3m, class", flights, "delay > 15", "delay")
    _against_boosting("flights-3m, number", flights, "delay")
    for rows, columns in ((10**6, 20), (5 * 10**6, 20), (200_000, 100), (100_000, 300)):
        for bits, (kind, target) in product((32, 64), {"class": "rate", "number": "number"}.items()):
            if is_chosen(name := f"{rows:,} x {columns} float{bits}, {kind}"):
                _against_boosting(
                    name, floats_in(folder, rows, columns, target, bits), "y", rules=FLOAT_RULES
                )
    for kind, target in {"class": "arr_delay > 15", "number": "arr_delay"}.items():
        name = f"flights in a running Python, {kind}"
        _against_boosting(name, DATA / "flights.parquet", target, "arr_delay", is_in_python=True)


def others(folder):
    """The same on tables that it is not tuned on."""
    _boosting_heading()
    for path, target in (
        (folder / "orders.parquet", "o_orderstatus"),
        (folder / "orders.parquet", "o_totalprice"),
        (folder / "lineitem.parquet", "l_extendedprice"),
        (DATA / "flights.parquet", "air_time"),
        (DATA / "bank_full.parquet", "balance"),
        (DATA / "adult.parquet", "hours-per-week"),
    ):
        _against_boosting(f"{path.stem}, {target}", path, target)


def _boosting_heading():
    heading("Table", "LightGBM's fit alone", "oocsd", "Its CPU", "Its search", "Times as fast", "Findings")


def _against_boosting(name, path, target, made_from=None, rules=(), is_in_python=False):
    if not is_chosen(name) or not path.exists():
        return
    theirs = _fit_seconds(path, target if made_from else f'"{target}"', made_from or target)
    if is_in_python:
        output, started = oocsd.mine(path, target=target).to_dict(), time.process_time()
        seconds = seconds_of(partial(oocsd.mine, path, target=target))
        ours = Measured(seconds, output=output, cpu_seconds=(time.process_time() - started) / 3)
    else:
        ours = mine(path, "--target", target, repeat=3)
    found = [{one["column"] for one in own["conditions"]} for own in ours.output["subgroups"]]
    planted = f", with {sum(rule in found for rule in rules)} of {len(rules)} planted" * bool(rules)
    times = (f"{one:.2f} s" for one in (ours.cpu_seconds, ours.search["seconds"]))
    row(name, f"{theirs:.3g} s", ours, *times, f"{theirs / ours.seconds:.1f}", f"{len(found)}{planted}")


def _fit_seconds(path, target, made_from):
    """LightGBM gets times as numbers, and text as categories unless most of it is distinct."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    rows = duckdb.sql(
        f"""SELECT * EXCLUDE ("{made_from}"), {target} AS _y FROM '{path}' WHERE _y IS NOT NULL"""
    )
    x = rows.df()
    y = x.pop("_y")
    for name, kind in x.dtypes.map(lambda type: type.kind).items():
        if kind in "MO":
            cells = x.pop(name).astype("int64" if kind == "M" else "category")
            if kind == "M" or 2 * len(cells.cat.categories) < len(cells):
                x[name] = cells
    model = LGBMRegressor if y.nunique() > 20 else LGBMClassifier
    return seconds_of(lambda: model(verbose=-1).fit(x, y), repeat=1)


def building(folder):
    """Start-up is the time that `build` takes for a hundred rows."""
    heading(
        "Source", "`build`", "Its CPU", "Start-up", "DuckDB's stream", "Beyond start-up, times the stream"
    )
    lineitem, text = folder / "lineitem.parquet", folder / "lineitem.csv"
    if lineitem.exists() and not text.exists():
        duckdb.sql(f"COPY (FROM '{lineitem}' LIMIT 3000000) TO '{text}'")
    sources = {
        "100,000 x 300 float32": (floats_in(folder, 100_000, 300, bits=32), "y"),
        "5,000,000 x 20 float64": (floats_in(folder, 5 * 10**6), "y"),
        "lineitem": (lineitem, "l_returnflag"),
        "3M rows of lineitem as CSV": (text, "l_returnflag"),
        "orders": (folder / "orders.parquet", "o_orderstatus"),
    }

    def built(path, target):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            return run("build", path, "--target", target, "-o", Path(scratch, "store"), "--force")

    start_up = built(floats_in(folder, 100), "y").seconds
    for name, (path, target) in sources.items():
        if is_chosen(name) and path.exists():
            stream, ours = seconds_of(partial(_stream, path)), built(path, target)
            times = (f"{one:.2f} s" for one in (ours.cpu_seconds, start_up, stream))
            row(name, ours, *times, f"{(ours.seconds - start_up) / stream:.1f}")


def _stream(path):
    return sum(map(len, duckdb.connect().sql(f"FROM '{path}'").to_arrow_reader(1 << 18)))


def reading(folder):
    heading("Ratio", "Times", "Result")
    path, saved = floats_in(folder, 1_500_000, target="slope"), folder / "rules.json"
    rules = oocsd.mine(path, target="y", keep="all", k=100, output=saved).subgroups
    counts = ", ".join(f"count_if({one.sql}), count_if({one.sql} AND y = 1)" for one in rules)
    by_sql = seconds_of(lambda: duckdb.sql(f"SELECT {counts} FROM '{path}'").fetchall())
    compare("`apply` / its SQL, 100 rules on 1.5M rows", run("apply", saved, path).seconds, by_sql)

    whole, small = table_in(folder, "wide", 300_000), folder / "small"
    small.mkdir(exist_ok=True)
    table = pq.read_table(whole)
    for number in range(3000):
        pq.write_table(table.slice(100 * number, 100), small / f"{number:04}.parquet")
    compare("3,000 small files / one", *(run("mine", one, "--target", "y").seconds for one in (small, whole)))
    tables = (floats_in(folder, 500, columns) for columns in (4999, 250))
    compare(
        "4,999 columns / 250, depth 1",
        *(run("mine", one, "--target", "y", "--depth", 1).seconds for one in tables),
    )


def _tasks(folder):
    tasks = [
        ("Adult", DATA / "adult.parquet", {"target": "income"}, "age < 37"),
        ("flights, a mean", DATA / "flights.parquet", {"target": "arr_delay"}, "month < 7"),
        ("flights-3m", folder / "flights-3m.parquet", {"target": "delay > 15"}, "date < '2001-04-01'"),
        ("lineitem", folder / "lineitem.parquet", {"target": "l_returnflag = 'R'"}, "l_linenumber < 3"),
        ("`census`", table_in(folder, "census", 10**6), {"target": "y = 'v1'"}, "c00 = 'v0'"),
    ]
    for kind, options in {"slope": {}, "number": {}, "ratio": {"per": "visits"}}.items():
        for rows in (20_000, 200_000, 2 * 10**6):
            tasks.append(
                (
                    f"floats, {kind}",
                    floats_in(folder, rows, target=kind),
                    {"target": "y", **options},
                    "x019 < 0",
                )
            )
    return [task for task in tasks if task[1].exists()]


def factors(folder):
    """Runs with and without take turns, and the fastest of each counts."""
    heading("Table", "Rows", "Time that factors add to `mine`", "In a running Python")
    for name, path, question, _ in _tasks(folder):
        by_command, in_python = {True: [], False: []}, {True: [], False: []}
        while len(in_python[True]) < 5 and sum(by_command[True]) < 4:
            for is_off in (False, True):
                options = question | ({"no_factors": True} if is_off else {})
                by_command[is_off].append(run(*_as_command("mine", [path], options), repeat=1).seconds)
                in_python[is_off].append(seconds_of(partial(oocsd.mine, path, **options), 2))
        added = (f"{min(times[False]) / min(times[True]) - 1:.0%}" for times in (by_command, in_python))
        row(name, f"{pq.read_metadata(path).num_rows:,}", *added)


def grid(folder):
    """The sides of `diff` are a test on the first column, and a store takes in and gives up a tenth of the rows."""
    heading("Table", "Rows", "mine", "diff", "bump", "build", "append", "remove", "apply")
    for name, path, question, side in _tasks(folder):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            calls = _calls(
                path,
                question,
                side,
                Path(scratch),
                has_classes="mean" not in name and not name.endswith(("number", "ratio")),
            )
            by_command = {
                verb: run(*_as_command(verb, *call), repeat=1).seconds for verb, call in calls.items()
            }
            in_python = {
                verb: seconds_of(lambda verb=verb, call=call: getattr(oocsd, verb)(*call[0], **call[1]), 1)
                for verb, call in calls.items()
            }
        cells = (
            f"{by_command[verb]:.2g} / {in_python[verb]:.2g}" if verb in calls else ""
            for verb in ("mine", "diff", "bump", "build", "append", "remove", "apply")
        )
        row(name, f"{pq.read_metadata(path).num_rows:,}", *cells)


def _calls(path, question, side, scratch, has_classes):
    table, store, saved = pq.read_table(path), scratch / "store", scratch / "result.json"
    first, more = scratch / "first.parquet", scratch / "more.parquet"
    pq.write_table(table.slice(len(table) // 10), first)
    pq.write_table(table.slice(0, len(table) // 10), more)
    return {
        "mine": ([path], question | {"output": saved}),
        "diff": ([path], question | {"before": side, "after": f"NOT ({side})"}),
        **({"bump": ([path], question | {"budget": "10%"})} if has_classes else {}),
        "build": ([first], question | {"output": store, "force": True}),
        "append": ([store, more], {"fresh": True}),
        "remove": ([store, more], {}),
        "apply": ([saved, path], {}),
    }


def _as_command(verb, arguments, options):
    return [
        verb,
        *arguments,
        *(
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in options.items()
        ),
    ]


if __name__ == "__main__":
    run_sections(__doc__, boosting, others, building, reading, grid, factors)
