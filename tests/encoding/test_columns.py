"""Each column is cut, labelled or skipped as the manual says, and its conditions select what they count."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest

import oocsd
from helpers import assert_sql_selects_sizes, write
from oocsd.stats.sketch import MOST_BUCKETS, sketch_values

STEPS = range(1, 21)
NOON = datetime.datetime(2024, 5, 1, 12)


def cuts_of(values, tmp_path, **options):
    table = pa.table({"x": values, "y": np.arange(len(values)) % 2})
    return list(oocsd.build(table, tmp_path / "store", target="y", force=True, **options).columns[0].cuts)


@pytest.mark.parametrize(
    ("values", "threshold"),
    [
        (list(STEPS), "14"),
        ([1_700_000_000 + n for n in STEPS], "1700000014"),
        ([1_700_000_000.0 + n for n in STEPS], "1700000014"),
        ([2**62 + n for n in STEPS], str(2**62 + 14)),
        (pa.array([2**64 - 30 + n for n in STEPS], pa.uint64()), str(2**64 - 16)),
        ([n * 0.1 for n in STEPS], "1.41"),  # 14 * 0.1 is a little over 1.4
        (pa.array([n / 10 for n in STEPS], pa.float32()), "1.4"),
        ([n * 1e-30 for n in [*range(1, 14), 13.5, *range(15, 21)]], "1.35e-29"),
        ([decimal.Decimal(n) / 100 for n in STEPS], "0.14"),
        ([datetime.date(2024, 1, n) for n in STEPS], "2024-01-14"),
        ([NOON + datetime.timedelta(seconds=n) for n in STEPS], "2024-05-01 12:00:14"),
        (
            pa.array([NOON + datetime.timedelta(seconds=n) for n in STEPS], pa.timestamp("ms", "UTC")),
            "2024-05-01 12:00:14+00",
        ),
        (
            pa.array([1_700_000_000 * 10**9 + n for n in STEPS], pa.timestamp("ns")),
            "2023-11-14 22:13:20.000000014",
        ),
        ([datetime.time(9, n) for n in STEPS], "09:14:00"),
    ],
    ids=range(14),
)
def test_every_ordered_type_is_split_exactly(values, threshold, tmp_path):
    path = write(tmp_path / "table.parquet", {"x": values, "y": [n >= 15 for n in STEPS]})
    found = oocsd.mine(path, target="y", keep="all", k=50).subgroups
    assert (found[0].description, found[0].size, found[0].rate) == (f"x > {threshold}", 6, 1)
    assert_sql_selects_sizes(path, found)


def test_a_range_prints_as_one():
    table = pa.table({"x": list(STEPS), "y": [5 < n <= 9 for n in STEPS]})
    [best] = oocsd.mine(table, target="y", k=1, keep="diverse").subgroups
    assert (best.description, len(best.conditions)) == ("5 < x <= 9", 2)


def test_cuts_are_short_even_and_free_of_row_order(tmp_path):
    values = np.random.default_rng(0).lognormal(3, 1, 300_000)
    cuts = cuts_of(values, tmp_path)
    assert cuts == cuts_of(np.sort(values), tmp_path, threads=1)
    assert max(len(str(cut)) for cut in cuts) <= 4
    assert [(values <= cut).mean() for cut in cuts] == pytest.approx(np.arange(1, 10) / 10, abs=0.003)


def test_a_dominant_value_gets_one_bin(tmp_path):
    values = np.concatenate([np.zeros(19_000, int), np.arange(1, 1001)])
    cuts = cuts_of(values, tmp_path)
    assert cuts[0] == 0
    assert np.diff(cuts).tolist() == pytest.approx([111] * 8, abs=1)


def test_infinities_are_ordinary_extremes(tmp_path):
    path = write(tmp_path / "table.parquet", {"x": [-np.inf, 1, 2, np.inf, np.nan], "y": list("aabba")})
    found = oocsd.mine(path, target="y", keep="all").subgroups
    assert (found[0].description, found[0].size) == ("x > 1", 2)
    assert_sql_selects_sizes(path, found)


def test_a_sketch_is_bounded_and_the_same_however_it_is_fed():
    values = np.random.default_rng(1).normal(size=100_000)
    whole, pieces = sketch_values([[values]]), sketch_values(zip(np.array_split(np.sort(values)[::-1], 37)))
    assert MOST_BUCKETS / 4 < len(whole.counts) <= MOST_BUCKETS
    assert all(np.array_equal(a, b) for a, b in zip(vars(whole).values(), vars(pieces).values()))


def test_a_store_can_be_mined_with_fewer_bins(tmp_path):
    table = pa.table({"x": range(1, 101), "y": [n > 30 for n in range(1, 101)]})
    store = oocsd.build(table, tmp_path / "store", target="y")
    assert {one.conditions[0].value for one in oocsd.mine(store, bins=5, depth=1, keep="all").subgroups} == {
        20,
        40,
        60,
        80,
    }
    with pytest.raises(oocsd.UsageError, match="--bins is fixed"):
        oocsd.mine(store, bins=20)


def test_types_can_be_overridden_and_parquet_strings_are_never_retyped(tmp_path):
    path = write(
        tmp_path / "table.parquet", {"n": [1, 2, 3] * 4, "s": ["1", "2", "2"] * 4, "y": list("abb") * 4}
    )
    assert [one.cuts for one in oocsd.build(path, tmp_path / "plain", target="y").columns] == [(1, 2), None]
    store = oocsd.build(path, tmp_path / "other", target="y", categorical="n", numeric="s")
    assert [one.cuts for one in store.columns] == [None, (1,)]
    assert_sql_selects_sizes(path, oocsd.mine(path, target="y", categorical="n", exclude="s").subgroups)


def test_identifiers_free_text_and_nested_columns_are_skipped_with_a_note(tmp_path):
    rows = range(200)
    table = {
        "id": [f"u{n}" for n in rows],
        "remark": [f"{n * 2 // 3} words " * 12 for n in rows],
        "tags": [[n] for n in rows],
        "blob": [b"x" for _ in rows],
        "serial": list(rows),
        "y": [n % 2 for n in rows],
    }
    store = oocsd.build(pa.table(table), tmp_path / "store", target="y")
    assert [one.name for one in store.columns] == ["serial"]
    assert all(repr(name) in " ".join(store.notes) for name in ("id", "remark", "tags", "blob"))


@pytest.mark.parametrize("quality", ["ps", "mean"])
def test_dropped_values_cost_exactness_only_where_they_could_place(quality):
    shops = ["big"] * 60 + ["mid"] * 40 + ["small"] * 10 + ["tiny"] * 5
    goal = {"quality": quality, "max_values": 2, "k": 1} | ({"positive": 1} if quality == "ps" else {})
    safe = oocsd.mine(
        pa.table({"shop": shops, "y": [int(shop != "big") for shop in shops]}),
        target="y",
        keep="diverse",
        **goal,
    )
    assert (safe.search.exact, safe.notes) == (True, [])
    rare = pa.table(
        {"shop": shops, "y": [int(shop == "small" or 70 <= n < 80) for n, shop in enumerate(shops)]}
    )
    unsafe = oocsd.mine(rare, target="y", keep="diverse", **goal)
    assert not unsafe.search.exact
    assert "'shop'" in unsafe.notes[0] and "--max-values" in unsafe.notes[0]
    whole = oocsd.mine(rare, target="y", keep="diverse", **goal | {"max_values": 4})
    assert whole.search.exact
    assert unsafe.subgroups[0].quality < whole.subgroups[0].quality <= unsafe.search.unexplored_bound


def test_negation_covers_dropped_values_but_not_missing_cells(tmp_path):
    path = write(tmp_path / "table.parquet", {"x": [*"aaaabbc", None], "y": [0, 0, 0, 0, 1, 1, 1, 1]})
    [best] = oocsd.mine(path, target="y", negate=True, max_values=1, k=1, keep="diverse").subgroups
    assert (best.description, best.size) == ("x != a", 3)


def test_any_name_or_value_is_safe(tmp_path, cli):
    names = ['a"b', "it's", "select", "x y", "名前", "a.b", "file_row_number", "n", "label"]
    values = [
        "'); DROP TABLE t; --",
        "[red]x[/red]",
        "\x1b[31m",
        "a\0b",
        "",
        "line\nbreak",
        "\\",
        "%_",
        "\u202eabc",
    ]
    table = {name: [values[(row + place) % 9] for row in range(90)] for place, name in enumerate(names)}
    path = write(tmp_path / "it's.parquet", table | {"from": [values[row % 9 // 3] for row in range(90)]})
    result = oocsd.mine(path, target="from", keep="all", depth=1, k=81)
    assert {(c.column, c.value) for one in result.subgroups for c in one.conditions} == {
        (n, v) for n in names for v in values
    }
    assert_sql_selects_sizes(str(path).replace("'", "''"), result.subgroups)
    printed = cli("mine", path, "--target", "from", "--keep", "all", "--depth", 1, "-k", 81).out
    assert "[red]x[/red]" in printed and "\\x1b[31m" in printed
    assert not set(printed) & {"\x1b", "\0", "\u202e"}


def test_small_floats_as_labels_have_exact_sql(tmp_path):
    path = write(
        tmp_path / "table.parquet", {"x": pa.array([1e-5, 2e-5, 0.1] * 2, pa.float32()), "y": list("abb") * 2}
    )
    assert_sql_selects_sizes(path, oocsd.mine(path, target="y", categorical="x", keep="all").subgroups)
