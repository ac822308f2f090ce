"""oocsd beside its peers and two baselines, on the same files in one run.

    python scripts/benchmark.py FOLDER [peers] [ratios] [stores] [small] [cpu]

FOLDER keeps the generated tables and each peer's environment. The output is Markdown.
"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import duckdb

import oocsd
import peers as peer_script
from measure import DATA, OOCSD, build, compare, heading, measure, mine, row, run_sections
from tables import table_in

TOP_100 = ["-k", 100, "--keep", "all"]
MOST_MB = 16_000
# Haswell has AVX2 and no vector popcount. numpy picks its own code, so it is held back too.
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+bmi,+bmi2,+fma,+popcnt",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


@dataclass
class Workload:
    name: str
    path: Path
    target: str = "y"
    positive: str = "yes"
    depth: int = 3
    exclude: tuple = ()
    has_missing: bool = False
    same_conditions: bool = True  # false where each tool bins numbers its own way
    cap: float = 15
    harder_than: str | None = None  # a peer that is capped on that workload is not tried on this one


def workloads(folder):
    yield Workload("`wide` 1M, depth 3", table_in(folder, "wide", 10**6), cap=30)
    yield Workload(
        "`wide` 10M, depth 3", table_in(folder, "wide", 10**7), cap=400, harder_than="`wide` 1M, depth 3"
    )
    yield Workload("Mushroom, depth 4", DATA / "mushroom.parquet", "class", "poisonous", 4, has_missing=True)
    yield Workload("Splice, depth 4", DATA / "splice.parquet", "Class", "EI", 4, exclude=("Instance_name",))
    yield Workload("Soybean, depth 4", DATA / "soybean.parquet", "class", "brown-spot", 4, has_missing=True)
    everyday = {"has_missing": True, "same_conditions": False}
    yield Workload("Adult, `--keep diverse`", DATA / "adult.parquet", "income", ">50K", **everyday)


def python_of(name, folder):
    if name not in peer_script.REQUIREMENTS:
        return sys.executable
    environment = folder / "peers" / name
    if not environment.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run(
            [environment / "bin/pip", "install", "-q", *peer_script.REQUIREMENTS[name]], check=True
        )
    return environment / "bin/python"


def run_peer(name, folder, task, **settings):
    return measure(
        [python_of(name, folder), peer_script.__file__, name, json.dumps(task, default=str)], **settings
    )


def agreement(name, theirs, ours):
    """`subgroups` drops dominated subgroups, so only its best can be compared."""
    pairs = list(zip(theirs, ours))[: 1 if name == "subgroups" else None]
    return "" if pairs and all(math.isclose(a, b, rel_tol=1e-6) for a, b in pairs) else ", **differs**"


def peers(folder):
    names = ["subgroups", "pysubgroup", *["sd4py"] * bool(shutil.which("java")), "groupby"]
    heading("Workload", "oocsd", *names, "Fastest peer / oocsd")
    capped = set()
    for load in workloads(folder):
        options = ["--target", load.target, "--positive", load.positive, "--depth", load.depth]
        options += [f"--exclude={name}" for name in load.exclude] + (
            TOP_100 if load.same_conditions else ["--keep", "diverse"]
        )
        ours = mine(load.path, *options, repeat=3)
        qualities = [one["quality"] for one in ours.output["subgroups"]]
        cells, times = [], []
        for name in names:
            if (name, load.harder_than) in capped or (name == "groupby" and not load.same_conditions):
                capped.add((name, load.name))
                cells.append("not run")
                continue
            theirs = run_peer(
                name,
                folder,
                vars(load) | {"k": len(qualities)},
                seconds=min(load.cap, 15) if name == "groupby" else load.cap,
                most_mb=MOST_MB,
            )
            if theirs.failure:
                capped.add((name, load.name))
                cells.append(theirs.failure)
                times += [(theirs.seconds, "over ")] * (
                    theirs.failure.startswith("over") and name != "groupby"
                )
            else:
                agrees = (
                    agreement(name, theirs.output["qualities"], qualities) if load.same_conditions else ""
                )
                cells.append(f"{theirs} ({theirs.output['search_seconds']:.2g} s){agrees}")
                times += [(theirs.seconds, "")] * (name != "groupby")
                if (
                    load.name.startswith("`wide`") and theirs.seconds > 40
                ):  # ten times the rows would pass any cap
                    capped.add((name, load.name))
        seconds, prefix = min(times, default=(0, ""))
        ratio = f"{prefix}{seconds / ours.seconds:.1f}" if times else ""
        row(load.name, f"{ours} ({ours.search['seconds']:.2g} s)", *cells, ratio)
        if load.name == "`wide` 10M, depth 3":
            build(load.path, folder / "wide.store")
            stored = mine(folder / "wide.store", *TOP_100, repeat=3)
            ratio = f"{prefix}{seconds / stored.seconds:.0f}"
            row(
                "The same, from a store",
                f"{stored} ({stored.search['seconds']:.2g} s)",
                *[""] * len(names),
                ratio,
            )


def ratios(folder):
    heading("Ratio", "Times", "Result")
    store, values = folder / "wide.store", ["v0", "v1", "v2", "v3", "v4", "no", "yes"]

    path = table_in(folder, "wide", 10**7)
    floors = [
        run_peer("floor", folder, {"path": path, "target": "y", "values": values, "k": 1}) for _ in range(3)
    ]
    floor = sorted(run.output["search_seconds"] for run in floors)[1]
    compare("`build` / the floor", build(path, store, repeat=3).seconds, floor)
    compare(
        "`mine` from Parquet / the floor",
        mine(path, "--target", "y", *TOP_100, repeat=3).seconds,
        floor,
    )

    def search_seconds(source=store, **options):
        return sorted(oocsd.mine(source, details=False, **options).search.seconds for _ in range(7))[3]

    top_100 = {"k": 100, "keep": "all"}
    for name, question in (("top 100", top_100), ("`--exact`", {"exact": True})):
        one, two = (search_seconds(threads=threads, **question) for threads in (1, 2))
        row(f"Search per million rows from a store, {name}", "", f"{two / 10:.3f} s")
        compare(f"One thread / two, {name}", one, two)
    runs = oocsd.compare(store, estimate="auto", depth=3, repeat=7, **top_100).runs
    compare("Search from a warm store / from RAM, top 100", runs[2].search.seconds, runs[0].search.seconds)


def stores(folder):
    heading("`wide` 10M from a store", "Top 100", "Defaults")
    path, own, open_to_all = table_in(folder, "wide", 10**7), folder / "wide.store", folder / "open.store"
    build(path, own)
    oocsd.build(path, open_to_all, force=True)
    questions = {
        "The target that it was built with": [own],
        "The same, built without a target": [open_to_all, "--target", "y"],
        "Inside `c03 = 'v1'`": [own, "--where", "c03 = 'v1'"],
    }
    for name, question in questions.items():
        row(name, *(mine(*question, *keep, repeat=5) for keep in (TOP_100, [])))

    heading("100 days of 50,000 rows", "Bytes a cell", "Read for one day", "One day", "All days")
    days = "SELECT *, DATE '2024-01-01' + (row_number() OVER () - 1)::INT // 50000 AS day"
    duckdb.sql(f"{days} FROM '{table_in(folder, 'wide', 5 * 10**6)}'").to_table("days")
    for name, order in (("In order", "day"), ("Shuffled", "hash(rowid)")):
        duckdb.sql(f"FROM days ORDER BY {order}").to_parquet(str(folder / "days.parquet"))
        store = oocsd.build(folder / "days.parquet", own, target="y", force=True)
        day = mine(own, "--where", "day = '2024-02-10'", repeat=3)
        share = day.search["bytes_read"] / store.bytes
        row(name, f"{store.bytes / store.rows / 21:.2f}", f"{share:.1%}", day, mine(own, repeat=3))

    counters = ("bitmap", "fptree", "auto")
    heading("Search on `narrow` 10M, top 100", *(f"`{counter}`" for counter in counters))
    build(table_in(folder, "narrow", 10**7), own)
    for depth in (3, 5, 7):
        runs = (mine(own, *TOP_100, "--depth", depth, "--counter", one, repeat=3).search for one in counters)
        row(f"Depth {depth}", *(f"{1000 * run['seconds']:.0f} ms, {run['counter']}" for run in runs))


def small(folder):
    heading("Run", "Whole process", "Search")
    mushroom = [DATA / "mushroom.parquet", "--target", "class", "--depth", 5, *TOP_100]
    row("`--help`", measure([*OOCSD, "--help"], repeat=7), "")
    build(table_in(folder, "narrow", 10**8), folder / "narrow.store")
    with tempfile.TemporaryDirectory() as cache:
        runs = {
            "Mushroom, depth 5, top 100": mine(*mushroom, repeat=7),
            "The same on the first run, which compiles": mine(*mushroom, env={"NUMBA_CACHE_DIR": cache}),
            "`narrow` 100M from its store": mine(folder / "narrow.store", repeat=5),
            "`census` 2.5M, gini, top 100": mine(
                table_in(folder, "census", 2_500_000), "--target", "y", *TOP_100
            ),
            "Soybean, gini, depth 6, top 100": mine(
                DATA / "soybean.parquet", "--target", "class", "--depth", 6, *TOP_100
            ),
            "Splice, gini, depth 6, top 100": mine(
                DATA / "splice.parquet", "--target", "Class", "--depth", 6, *TOP_100
            ),
        }
    for name, run in runs.items():
        row(name, run, f"{run.search['seconds']:.2g} s")


def cpu(folder):
    heading("`wide` 10M, depth 3", "With AVX-512", "AVX2 only")
    path, store = table_in(folder, "wide", 10**7), folder / "wide.store"
    row(
        "`build`", *(f"{build(path, store, repeat=3, env=env).seconds:.3g} s" for env in ({}, WITHOUT_AVX512))
    )
    for name, question in (
        ("Search, top 100", TOP_100),
        ("Search, `--exact`", ["--exact"]),
        ("Search, defaults", []),
    ):
        row(
            name,
            *(
                f"{mine(store, *question, repeat=3, env=env).search['seconds']:.3g} s"
                for env in ({}, WITHOUT_AVX512)
            ),
        )


if __name__ == "__main__":
    run_sections(__doc__, peers, ratios, stores, small, cpu)
