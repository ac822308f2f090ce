"""One store answers each target and filter as its source does, however it came to hold its rows."""

import shutil
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import oocsd
from helpers import ROOT, answer, assert_sql_selects_sizes, rows_selected, write
from oocsd.runtime import Runtime

QUESTIONS = [
    {"target": "plan"},
    {"target": "region", "positive": "north"},
    {"target": "region"},
    {"target": "flag"},
    {"target": "region = 'south' OR flag = 1"},
    {"target": "stars > 2"},
    {"target": "stars", "positive": 1},
    {"target": "revenue"},
    {"target": "revenue", "direction": "low", "count": "visits"},
    {"target": "plan", "count": "visits"},
    {"target": "orders", "out_of": "visits"},
    {"target": "revenue", "per": "visits"},
    {"target": "plan", "weight": "visits"},
    {"target": "revenue", "weight": "visits"},
]
FILTERS = [
    None,
    "device <> 'tv'",
    "region IN ('north', 'south') OR device IS NULL",
    "NOT (device = 'phone' AND region LIKE 'w%')",
    "upper(device) NOT IN ('DESK')",
]
MEASURES = ["revenue", "orders", "visits"]
LABELS = ["region", "device", "plan"]


def shop(rng, rows):
    table = {
        "region": rng.choice(["north", "south", "west"], rows, p=rng.dirichlet([9, 9, 9])),
        "device": rng.choice(np.array(["phone", "desk", "tv", None]), rows, p=[0.45, 0.35, 0.15, 0.05]),
        "flag": rng.integers(0, 2, rows),
        "stars": rng.integers(1, 6, rows),
        "visits": rng.integers(0, 6, rows),
    }
    pull = 0.4 * ((table["region"] == "north") & (table["device"] == "phone")) + 0.2 * table["flag"]
    table["plan"] = np.where(
        rng.random(rows) < 0.05, None, np.where(rng.random(rows) < 0.1 + pull, "pro", "free")
    )
    table["orders"] = rng.binomial(table["visits"], 0.1 + pull)
    table["revenue"] = np.where(rng.random(rows) < 0.05, np.nan, np.round(rng.gamma(2, 10 + 20 * pull), 2))
    return table


def figures(result):
    listed = [one for parent in result.subgroups for one in (parent, *(parent.within or ()))]
    numbers = [
        number for one in listed for number in (one.level, one.p_value, one.quality) if number is not None
    ]
    exact = [(one.description, one.size, one.counts, one.new and one.new.size) for one in listed]
    return (result.rows, result.totals, result.positive, result.hypotheses, exact), pytest.approx(
        numbers, rel=1e-6
    )


def assert_same_answer(first, second):
    (exact, numbers), (other_exact, other_numbers) = figures(first), figures(second)
    assert exact == other_exact
    assert numbers.expected == other_numbers


@pytest.mark.parametrize("seed", range(2 * len(QUESTIONS)))
def test_a_store_gives_the_sources_answer(seed, tmp_path, segment_leaves):
    rng = np.random.default_rng(seed)
    segment_leaves(int(rng.choice([150, 1 << 18])))
    path, question = write(tmp_path / "shop.parquet", shop(rng, 900)), QUESTIONS[seed % len(QUESTIONS)]
    built_for = [{}, question, *QUESTIONS][rng.choice([0, 1, rng.integers(2, 16)])]
    built_for = {name: value for name, value in built_for.items() if name not in ("positive", "direction")}
    store = oocsd.build(path, tmp_path / "store", measure=MEASURES, **built_for)
    asked = question | {
        "where": FILTERS[rng.integers(len(FILTERS))],
        "exclude": ["revenue", "orders"],  # their cuts would differ under a filter
        "keep": str(rng.choice(["drivers", "drivers", "all"])),
        "negate": bool(rng.integers(2)),
        "depth": 2,
    }
    means = {"counter": str(rng.choice(["bitmap", "fptree"])), "threads": int(rng.integers(1, 3))}
    found = oocsd.mine(store, **asked, **means)
    assert_same_answer(found, oocsd.mine(path, **asked))
    if found.subgroups and not {"count", "out_of"} & question.keys():
        assert_sql_selects_sizes(path, found.subgroups)
    if found.subgroups:
        assert [one.size for one in oocsd.apply(found, store).subgroups] == [
            one.size for one in found.subgroups
        ]
    held_out = oocsd.mine(store, **asked, holdout=0.3)
    assert held_out.rows + held_out.holdout_rows == found.rows


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_appends_and_removals_equals_one_build(seed, tmp_path, segment_leaves):
    rng = np.random.default_rng(seed)
    segment_leaves(int(rng.choice([200, 1 << 18])))
    files = []
    for number in range(6):
        table = shop(rng, int(rng.choice([30, 300])))
        table["device"] = np.where(table["device"] == "tv", f"tv{number}", table["device"])
        table["plan"] = np.where(rng.random(len(table["plan"])) < 0.2 * (number == 2), "trial", table["plan"])
        table["stars"] = table["stars"].clip(1, 2 + number)
        files.append(write(tmp_path / "data" / f"{number}.parquet", table))
    shape = [{"target": "plan"}, {}, {"target": "revenue"}, {"target": "plan", "count": "visits"}][seed % 4]
    shape |= {
        "exclude": [name for name in MEASURES if name not in shape.values()],
        "measure": ["revenue"] * (seed % 8 > 3),
    }
    inside = set(rng.choice(6, 3, replace=False).tolist())
    store = oocsd.build([files[n] for n in inside], tmp_path / "store", **shape)
    for _ in range(5):
        others = sorted(set(range(6)) - inside)
        if others and (len(inside) < 2 or rng.random() < 0.5):
            chosen = rng.choice(others, rng.integers(1, len(others) + 1), replace=False)
            store = oocsd.append(store, [files[n] for n in chosen])
        else:
            chosen = rng.choice(sorted(inside), rng.integers(1, len(inside)), replace=False)
            store = oocsd.remove(store, [files[n] for n in chosen])
        inside ^= set(chosen.tolist())
    at_once = oocsd.build([files[n] for n in inside], tmp_path / "at once", **shape)
    assert (store.rows, store.stored_rows, store.totals) == (
        at_once.rows,
        at_once.stored_rows,
        at_once.totals,
    ) or "trial" in store.totals
    assert oocsd.verify(store).bytes == sum(path.stat().st_size for path in (tmp_path / "store").iterdir())
    for question in (
        {"target": "region"},
        {"target": "stars"},
        {"target": "flag", "where": "plan = 'free'"},
        {} if "target" in shape else QUESTIONS[0],
    ):
        asked = question | {"columns": LABELS, "keep": "all", "k": 30, "negate": True}
        one, other = oocsd.mine(store, **asked), oocsd.mine(at_once, **asked)
        if one.mean is None:
            assert_same_answer(one, other)
        assert figures(one)[0] == figures(other)[0]
        assert [note for note in one.notes if "missing target" in note] == [
            note for note in other.notes if "missing target" in note
        ]


RANDOM = np.random.default_rng(0)
DRAWS = RANDOM.integers(0, 100, 3000)
CELLS = {
    "whole": DRAWS,
    "real": np.where(DRAWS == 7, np.nan, RANDOM.uniform(0, 100, 3000)),
    "single": pa.array(RANDOM.uniform(0, 100, 3000), pa.float32()),
    "price": [Decimal(int(cents)) / 100 for cents in RANDOM.integers(0, 10_000, 3000)],
    "day": [date(2024, 1, 1) + timedelta(int(n)) if n % 17 else None for n in DRAWS],
    "at": [
        datetime(2024, 1, 1) + timedelta(int(n), 3600 * int(n % 4 * hour))
        for n, hour in zip(DRAWS, RANDOM.integers(0, 8, 3000))
    ],
    "wait": [timedelta(minutes=int(n)) for n in DRAWS],
    "tag": [f"t{n}" for n in DRAWS**2 // 300],
    "ok": DRAWS % 3 == 0,
    "y": RANDOM.random(3000) < 0.5,
}
CELLS |= {
    "nanos": pa.array(CELLS["at"], pa.timestamp("ns")),
    "zoned": pa.array(CELLS["at"], pa.timestamp("us", "UTC")),
}


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    path = write(folder / "table.parquet", CELLS)
    return path, oocsd.build(path, folder / "store", target="y", max_values=20)


@pytest.mark.parametrize(
    "where",
    [
        "whole >= 30 AND whole < 61.5",
        "whole IN (3, 4, 50) OR 90 < whole",
        "whole NOT BETWEEN 10 AND 80 AND whole % 2 = 0",
        "real > 50 OR real IS NULL",
        "NOT (real <= 20) AND real >= 0 AND real < 1000",
        "single <= 40 AND price > 25",
        "day = '2024-02-03'",
        "day >= DATE '2024-03-01' AND dayofweek(day) IN (0, 6)",
        "day < TIMESTAMP '2024-01-20 12:00' OR day IS NULL",
        *(
            test.format(f'"{name}"')
            for name in ("at", "nanos", "zoned")
            for test in (
                "{0} >= '2024-02-01' AND {0} < '2024-02-03'",
                "{0}::DATE = '2024-01-08'",
                "strftime({0}, '%Y-%m') = '2024-02'",
                "date_trunc('month', {0}) = '2024-02-01'",
                "month({0}) = 3 AND dayname({0}) <> 'Monday'",
            )
        ),
        "wait <= INTERVAL 30 MINUTE",
        "tag IN ('t0', 't1') OR tag IS NULL",
        "tag <> 't0' AND ok",
        "NOT ok AND true",
    ],
)
def test_a_filter_selects_the_rows_that_it_selects_in_the_source(where, typed):
    path, store = typed
    result = oocsd.mine(store, where=where, keep="all", k=3, depth=1, details=False)
    assert result.rows == oocsd.mine(path, target="y", where=where, columns="whole", keep="all", depth=1).rows
    assert_sql_selects_sizes(path, result.subgroups)


MEASURED = pa.table(
    CELLS
    | {
        "whole": RANDOM.integers(-5000, 5000, 3000),
        "wait": [timedelta(seconds=n) for n in RANDOM.uniform(0, 999, 3000)],
    }
)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """Of several files, so that leaves have origins too."""
    folder = tmp_path_factory.mktemp("measured")
    for start in (0, 1000, 2000):
        write(folder / "rows" / f"{start}.parquet", MEASURED[start : start + 1000])
    measures = ["whole", "real", "single", "price", "wait", "real - whole"]
    return folder / "rows", oocsd.build(folder / "rows", folder / "store", measure=measures, exclude="price")


def random_comparison(rng):
    """With values that some row has, as those are where roundings show."""
    name = str(rng.choice(["whole", "real", "single", "price", "wait", "real - whole"]))
    cells = MEASURED.to_pandas().eval(name).dropna()
    low, high = (
        f"INTERVAL '{one.total_seconds():.6f} seconds'" if name == "wait" else str(one)
        for one in sorted(cells.sample(2, random_state=rng))
    )
    tests = [f"{name} {op} {low}" for op in ("<", "<=", ">", ">=")]
    tests += [f"{name} BETWEEN {low} AND {high}", f"{name} NOT IN ({low}, {high}) AND {high} >= {name}"]
    return rng.choice(
        [*tests, f"NOT ({name} > {high} OR {name} = {low})", f"{name} < {high} OR {name} IS NULL"]
    )


@pytest.mark.parametrize("seed", range(10))
def test_any_threshold_on_a_measure_is_exact(seed, measured, monkeypatch):
    rng, (path, store) = np.random.default_rng(seed), measured
    if seed % 2:
        monkeypatch.setattr(Runtime, "room_for_trees", 0)
    where, target = f"ok OR {random_comparison(rng)}", random_comparison(rng)
    asked = {"where": where, "target": target, "positive": True, "columns": "tag", "keep": "all", "depth": 1}
    found, expected = (
        oocsd.mine(store, **asked, counter=["bitmap", "fptree"][seed % 3 == 0]),
        oocsd.mine(path, **asked),
    )
    assert (found.totals, answer(found)) == (expected.totals, answer(expected))


def test_thresholds_on_a_measure_make_sides_and_outlast_a_holdout(measured):
    path, store = measured
    for sides in ({"before": "real < 50.001", "after": "real >= 50.001"}, {"by": "real >= 50.001"}):
        asked = {"target": "single > 20.001", "where": "price < 90.015", "holdout": 0.3, **sides}
        found, expected = (oocsd.diff(one, **asked) for one in (store, path))
        assert (found.before, found.after) == (expected.before, expected.after)
    result = oocsd.mine(
        store, target="real - whole > 0.123", where="single > 1.2345", holdout=0.3, keep="all", k=1
    )
    assert oocsd.apply(result, store).totals == oocsd.apply(result, path).totals
    with pytest.raises(oocsd.UsageError, match="in bins"):
        oocsd.mine(store, target="real * 2 > 50")


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"where": "real > 50.001"}, r"such as 50 or 50\.\d"),
        ({"where": "real >= 50"}, "use <= or > with a cut, such as .* or 50,"),
        ({"where": "price = 25.01"}, "in one bin.* --measure 'price'"),
        ({"where": "real NOT BETWEEN 50.001 AND 50.002"}, "in one bin"),
        ({"where": "\"at\" > '2024-02-01 03:10'"}, "in one bin"),
        ({"where": 'minute("at") = 3'}, "in bins"),
        ({"where": "\"at\"::TIME > '03:00'"}, "in bins"),
        ({"where": "strftime(\"at\", '%d %H') = '03 03'"}, "in bins"),
        ({"where": "real * 2 > 50"}, "in bins"),
        ({"where": "real > whole"}, "with each other"),
        ({"where": "tag LIKE 't1%'"}, "most frequent values"),
        ({"where": "tag = 't99'"}, "most frequent values"),
        ({"where": "colour = 'red'"}, "no column 'colour'"),
        ({"target": "real > 50.001"}, "in one bin"),
        ({"target": "real"}, "--measure 'real'"),
        ({"target": "whole"}, "--measure 'whole'"),
        ({"target": "whole + 1"}, "true or false"),
        ({"target": "tag"}, "cannot tell all values"),
        ({"weight": "real"}, "--measure"),
    ],
)
def test_what_the_codes_cannot_tell_is_refused(asked, words, typed):
    with pytest.raises(oocsd.UsageError, match=words):
        oocsd.mine(typed[1], **asked)


def events(day, rows=600, kind="date"):
    rng = np.random.default_rng(day)
    moments = (
        np.datetime64("2024-01-01", "us") + np.timedelta64(day, "D") + rng.integers(0, 86_400 * 10**6, rows)
    )
    table = {"at": moments.astype("datetime64[D]") if kind == "date" else moments}
    table |= {name: rng.choice(list("abcde"), rows) for name in ("p", "q", "r", "s")}
    return table | {"failed": rng.random(rows) < (0.48 if day in (36, 37) else 0.05)}


@pytest.mark.parametrize("kind", ["date", "timestamp"])
@pytest.mark.parametrize("order", ["forwards", "backwards", "one by one"])
def test_appended_days_get_cuts_of_their_own(order, kind, tmp_path):
    files = [
        write(tmp_path / "events" / f"{day:02}.parquet", events(day, 300, kind)) for day in range(30 + 15)
    ]
    steps = {
        "forwards": [files[:30], files[30:]],
        "backwards": [files[40:], files[:20], files[20:40]],
        "one by one": [files[:33], *files[33:]],
    }[order]
    store = oocsd.build(
        steps[0], tmp_path / "store", target="failed", bins=10 if order != "one by one" else 2
    )
    for step in steps[1:]:
        store = oocsd.append(store, step)
    result = oocsd.mine(store)
    words = "2024-02-05 < at <= 2024-02-07" if kind == "date" else "2024-02-06 <= at < 2024-02-08"
    assert [(one.description, one.size) for one in result.subgroups] == [(words, 600)]
    assert result.search.exact and not store.notes
    everything = oocsd.mine(store, keep="all", k=99, depth=1, columns="at").subgroups
    assert_sql_selects_sizes(f"{tmp_path}/events/*.parquet", [*result.subgroups, *everything])
    for day in (0, 25, 44):
        assert (
            oocsd.mine(store, where=f"\"at\"::DATE = '{date(2024, 1, 1) + timedelta(day)}'", depth=1).rows
            == 300
        )


def test_hours_that_are_appended_get_cuts_too(tmp_path):
    def hour(number):
        moments = pd.date_range(f"2024-01-01 {number}:00", periods=360, freq="10s")
        return pd.DataFrame({"at": moments, "y": np.arange(360) % (2 if number == 9 else 20) == 0})

    store = oocsd.build(pd.concat(map(hour, range(6))), tmp_path / "store", target="y")
    for number in range(6, 12):
        oocsd.append(store, hour(number))
    assert [one.size for one in oocsd.mine(store).subgroups] == [360]


def test_a_rolling_window_keeps_its_cuts_few_and_its_days_exact(tmp_path):
    def file(day):
        return write(
            tmp_path / "events" / f"day={date(2024, 1, 1) + timedelta(day)}" / "part-0.parquet",
            events(day, 50),
        )

    for day in range(3):
        file(day)
    store = oocsd.build(tmp_path / "events", tmp_path / "store", target="failed", bins=2)
    for day in range(3, 25):
        shutil.rmtree(oldest := file(day - 3).parent)
        oocsd.remove(store, oldest if day % 2 else oldest.name)
        store = oocsd.append(store, file(day).parent)
    assert (store.rows, len(store.sources)) == (150, 3)
    assert all(len(column.all_cuts or column.cuts or ()) <= 14 for column in store.columns)
    assert oocsd.mine(store, where="day = '2024-01-24' AND \"at\" = '2024-01-24'", depth=1).rows == 50


@pytest.mark.parametrize("layout", ["files", "one sorted file", "one shuffled file"])
@pytest.mark.parametrize("target", ["failed", "p"])
def test_a_filter_on_one_day_reads_little_of_the_store(layout, target, tmp_path):
    days = [pa.table(events(day, 1000)) for day in range(100)]
    order = np.random.default_rng(0).permutation(100_000) if "shuffled" in layout else np.arange(100_000)
    for number, table in enumerate(days if layout == "files" else [pa.concat_tables(days).take(order)]):
        write(tmp_path / "events" / f"{number:02}.parquet", table)
    store = oocsd.build(tmp_path / "events", tmp_path / "store", target="failed")
    result = oocsd.mine(store, target=target, where="\"at\" = '2024-02-10'")
    assert result.rows == 1000 and 0 < result.search.bytes_read <= 0.05 * store.bytes


def test_a_rewritten_partition_is_replaced_and_leaves_no_trace(tmp_path):
    rng = np.random.default_rng(0)
    tables = {
        part: {"x": rng.random(400), "v": rng.random(400) + part, "y": rng.random(400) < 0.3}
        for part in range(3)
    }
    files = {
        part: write(tmp_path / "t" / f"part={part}" / "a.parquet", table) for part, table in tables.items()
    }
    store = oocsd.build(tmp_path / "t", tmp_path / "store", target="y", measure="v")
    write(files[1], {name: cells[:399] for name, cells in tables[1].items()})
    with pytest.raises(oocsd.DataError, match="oocsd remove"):
        oocsd.append(store, tmp_path / "t")
    with pytest.raises(oocsd.UsageError, match="nothing was removed"):
        oocsd.remove(store, ["part=1", "part=7"])
    with pytest.raises(oocsd.UsageError, match="could be any of"):
        oocsd.remove(store, "a.parquet")
    assert oocsd.remove(store, "part=1").notes[0].startswith("Removed 400 rows of 1 source")
    stored = b"".join(path.read_bytes() for path in (tmp_path / "store").glob("*.mdb"))
    assert [tables[part]["v"][0].tobytes() in stored for part in range(3)] == [True, False, True]
    assert oocsd.append(store, tmp_path / "t").rows == 1199
    empty = oocsd.remove(store, tmp_path / "t" / "*")
    assert (empty.rows, empty.sources, "0 rows" in empty.to_text()) == (0, [], True)
    with pytest.raises(oocsd.DataError, match="no rows"):
        oocsd.mine(store)
    assert oocsd.mine(oocsd.append(store, tmp_path / "t"), target="v").rows == 1199


def test_a_reader_that_a_removal_overtakes_is_told_to_run_again(tmp_path, monkeypatch):
    from oocsd.workflows import mine

    files = [write(tmp_path / f"{n}.parquet", shop(np.random.default_rng(n), 40_000)) for n in range(2)]
    store = oocsd.build(files, tmp_path / "store", target="plan")
    monkeypatch.setattr(mine, "load_kernels", lambda *_, **__: oocsd.remove(store, files[0]))
    with pytest.raises(oocsd.StoreError, match="run this again"):
        oocsd.mine(store, counter="fptree")


def test_a_stores_own_filter_joins_the_questions(tmp_path):
    path = write(tmp_path / "shop.parquet", shop(np.random.default_rng(1), 3000))
    store = oocsd.build(path, tmp_path / "store", target="plan", where="revenue / 3 > 1")
    result = oocsd.mine(store, where="flag = 1")
    assert result.rows == rows_selected(
        path, "revenue > 3 AND NOT isnan(try(revenue)) AND flag = 1 AND plan IS NOT NULL"
    )
    assert (
        [one.size for one in oocsd.apply(result, path).subgroups]
        == [one.size for one in oocsd.apply(result, store).subgroups]
        == [one.size for one in result.subgroups]
    )
    assert result.subgroups[0].mine().rows == result.subgroups[0].size


def test_spellings_of_a_class_are_joined_as_in_the_source(tmp_path):
    table = pa.table({"x": list("aab") * 100, "y": ["Yes", "yes", "no", "yes", "NA", "No"] * 50})
    found = oocsd.mine(oocsd.build(table, tmp_path / "store"), target="y")
    assert_same_answer(found, oocsd.mine(table, target="y"))
    assert duckdb.sql(
        f'SELECT count(*) FROM (SELECT * FROM "table") WHERE {found.subgroups[0].sql}'
    ).fetchall() == [(found.subgroups[0].size,)]


def test_info_says_what_can_be_asked(tmp_path, cli):
    path = write(tmp_path / "shop.parquet", shop(np.random.default_rng(1), 300))
    assert cli("build", path, "-o", tmp_path / "store", "--measure", "revenue").code == 0
    store = oocsd.info(tmp_path / "store")
    assert (store.measures, set(store.targets)) == (["revenue"], {*LABELS, *MEASURES, "flag", "stars"})
    assert "--target can be 'revenue'" in cli("info", store.source).out
    assert "this store can take 'revenue'" in cli("mine", store.source).err


@pytest.mark.parametrize("kind", ["classes", "numbers"])
def test_a_store_of_format_1_takes_filters_and_says_when_to_rebuild(kind, tmp_path):
    store = shutil.copytree(ROOT / "tests" / "fixtures" / f"format-1-{kind}.store", tmp_path / "store")
    before = {path.name: path.read_bytes() for path in store.iterdir()}
    [monthly] = [
        one
        for one in oocsd.mine(store, keep="all", depth=1, k=999).subgroups
        if one.description == "contract = monthly"
    ]
    for counter in ("bitmap", "fptree"):
        inside = oocsd.mine(store, where="contract = 'monthly'", counter=counter)
        assert inside.rows == monthly.size
    assert "rebuild" in oocsd.info(store).to_text()
    for refused in (lambda: oocsd.mine(store, target="contract"), lambda: oocsd.remove(store, "a.csv")):
        with pytest.raises(oocsd.UsageError, match="rebuild"):
            refused()
    assert {path.name: path.read_bytes() for path in store.glob("[ms]*")} == before


def test_a_grown_copy_of_one_stored_file_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    table = pa.table({"x": rng.random(3100), "y": rng.random(3100) < 0.3})
    for part in range(6):
        write(tmp_path / "t" / f"{part}.parquet", table.slice(500 * part, 500))
    store = oocsd.build(tmp_path / "t", tmp_path / "store", target="y")
    with pytest.raises(oocsd.DataError, match="count them twice"):
        oocsd.append(store, write(tmp_path / "grown.parquet", table.slice(2500)))
    assert oocsd.append(store, write(tmp_path / "added.parquet", table.slice(3000))).rows == 3100


@pytest.mark.parametrize("name", ["month=0[12]", "year=2024/month=0[12]/*", "t/*/month=0[12]"])
def test_a_pattern_removes_partitions(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for month in (1, 2, 3):
        write(tmp_path / f"t/year=2024/month=0{month}/a.parquet", {"x": [month, 0], "y": [True, False]})
    store = oocsd.remove(oocsd.build("t", "store", target="y"), name)
    assert store.rows == 2 and "'year=2024/month=01/a.parquet'" in store.notes[0]
