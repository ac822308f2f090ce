"""`--quantile`. The contract of targets is in test_targets.py."""

import json

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import oocsd
import reference
from helpers import answer, assert_same, random_table
from oocsd.stats import sketch


def requests(seed, rows=6000):
    """A fifth of the searches from phones are slow, and so are half of the largest requests."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"path": rng.choice(["cart", "home", "search"], rows), "kb": rng.integers(1, 21, rows)}
    )
    table["device"], table["n"] = rng.choice(["phone", "desk"], rows), rng.integers(0, 4, rows)
    chance = 0.2 * ((table.path == "search") & (table.device == "phone")) + 0.5 * (table.kb == 20)
    return table.assign(ms=rng.lognormal(4, 0.4, rows) * np.where(rng.random(rows) < chance, 6, 1))


def in_duckdb(table, share, test="true", cell="ms"):
    return duckdb.sql(f'SELECT quantile_disc({cell}, {share}) FROM "table" WHERE {test}').fetchall()[0][0]


@pytest.fixture
def few_buckets(monkeypatch):
    """As on a long table, whose quantiles take several readings."""
    monkeypatch.setattr(sketch, "MOST_BUCKETS", 32)


@pytest.mark.parametrize("seed", range(30))
def test_the_exact_quantile_is_duckdbs(seed, few_buckets):
    rng = np.random.default_rng(seed)
    values = [rng.normal(0, 1e9, 100), rng.integers(-3, 40, 100) * 1.0, 1 + rng.random(100) * 1e-14][seed % 3]
    rows, share = rng.integers(1, 2 + seed % 2 * 5, 100), rng.choice([0.001, 0.07, 0.5, 0.55, 0.95, 0.999])
    batches = list(zip(np.split(values, [1, 1, 30]), np.split(rows, [1, 1, 30])))
    found = sketch.exact_quantile(lambda: batches, share, sketch.sketch_values(batches))
    assert found == in_duckdb(pd.DataFrame({"ms": values.repeat(rows)}), share)


@pytest.mark.parametrize("seed", range(12))
def test_the_search_equals_brute_force_on_the_rows_beyond_the_quantile(seed):
    table, share = random_table(seed, classes=0), [0.3, 0.5, 0.8, 0.99][seed % 4]
    cut, values = in_duckdb(pa.table(table), share, cell="y"), [one for one in table["y"] if one is not None]
    beyond = {one for one in values if (one < cut if share < 0.5 else one > cut)} or {cut}
    classes = table | {"y": [None if one is None else str(one in beyond) for one in table["y"]]}
    question = {"target": "y", "k": 6, "keep": ["all", "improving", "diverse"][seed % 3], "quality": "ps"}
    result = oocsd.mine(pa.table(table), quantile=share, **question)
    assert_same(answer(result), reference.mine(classes, positive="True", **question))
    assert [result.value, *(one.value for one in result.subgroups)] == [
        in_duckdb(pa.table(table), share, test, "y")
        for test in ("true", *(one.sql for one in result.subgroups))
    ]


@pytest.mark.parametrize("count", [None, "n"])
def test_each_value_is_the_quantile_of_its_rows(count, tmp_path, few_buckets, segment_leaves):
    segment_leaves(1000)
    table = requests(0)
    table.loc[:9, "ms"] = [np.nan, np.inf] * 5
    each = (table.loc[table.index.repeat(table.n)] if count else table).query("ms < 1e9")
    store = oocsd.build(table, tmp_path / "store", measure=["n", "ms"])
    question = {"target": "ms", "quantile": 0.95, "count": count, "where": "path != 'home'", "no_unit": True}
    mined = oocsd.mine(table, **question)
    for result in (
        mined,
        oocsd.mine(store, **question),
        oocsd.apply(mined, table),
        oocsd.apply(mined, store),
    ):
        found = [one for parent in result.subgroups for one in (parent, *parent.within)]
        assert {"kb > 19", "device = phone and path = search"} <= {one.description for one in found}
        assert [one.value for one in found] == [in_duckdb(each, 0.95, one.sql) for one in found]
        others = f"{result.where} AND NOT ({' OR '.join(one.sql for one in result.subgroups)})"
        assert result.subgroups[-1].rest.value == in_duckdb(each, 0.95, others)
        assert result.value == in_duckdb(each, 0.95, result.where)


def test_held_out_rows_have_their_own_quantile():
    table = requests(1).assign(user=np.arange(6000) // 3)
    for unit in (None, "user"):
        best = oocsd.mine(table, target="ms", quantile=0.9, holdout=0.5, unit=unit).subgroups[0]
        lower, higher = sorted([best.value, best.holdout.value])
        assert lower <= in_duckdb(table, 0.9, best.sql) <= higher and lower < higher


def test_a_low_tail_is_kept_by_apply_and_new_data_is_fresh(tmp_path):
    table, new = (
        requests(seed).assign(ms=lambda rows: -rows.ms, n=np.random.default_rng(seed).random(6000))
        for seed in (2, 3)
    )
    result = oocsd.mine(table, target="ms", quantile=0.05, output=tmp_path / "result.json")
    assert (result.tail, result.subgroups[0].value < result.value) == ("<", True)
    assert "Where the p5 of ms is low" in result.to_html()
    assert oocsd.mine(table, target="ms", quantile=0.05, direction="high", k=1).tail == ">"
    other = oocsd.mine(table, target="ms", quantile=0.5, direction="low")
    again = oocsd.apply(oocsd.apply(other, new.drop(columns="ms")), new)
    assert (again.tail, again.value, again.subgroups[0].significant) == ("<", in_duckdb(new, 0.5), True)
    assert oocsd.apply(tmp_path / "result.json", new).fresh


def test_diff_gives_each_sides_quantile(tmp_path):
    after = requests(5)
    after.loc[(after.path == "cart") & (after.index % 4 == 0), "ms"] *= 9
    after = after.drop(columns="kb")
    both = pd.concat([requests(4).drop(columns="kb").assign(month=1), after.assign(month=2)])
    store = oocsd.build(both, tmp_path / "store", measure="ms")
    question = {"target": "ms", "quantile": 0.95, "by": "month"}
    first = oocsd.diff(both, **question)
    for result in (first, oocsd.diff(store, **question), oocsd.apply(first, both)):
        [one] = result.subgroups
        assert (one.description, result.value) == ("path = cart", in_duckdb(both, 0.95))
        for move, test in ((result, "true"), (one, one.sql), (result.rest, f"NOT ({one.sql})")):
            assert [move.before.at_quantile, move.after.at_quantile] == [
                in_duckdb(both, 0.95, f"{test} AND month = {month}") for month in (1, 2)
            ]
    assert all("The p95 of ms went from" in text for text in (str(first), first.to_html()))


def test_the_quantile_is_printed_and_saved(cli, tmp_path):
    requests(6).assign(ms=lambda rows: pd.to_timedelta(rows.ms.round(), "s")).to_parquet(
        path := tmp_path / "t.parquet"
    )
    command = ("mine", path, "--target", "ms", "--quantile", 0.999)
    assert "the p99.9 of ms is 0:" in cli(*command).out
    saved = json.loads(cli(*command[:-1], 0.95, "--format", "json").out)
    assert (saved["quantile"], saved["unit"], saved["subgroups"][0]["value"] > saved["value"]) == (
        0.95,
        "seconds",
        True,
    )
    assert ",value," in cli(*command[:-1], 0.95, "--format", "csv").out


def test_the_tail_is_named_and_a_quantile_that_ties_is_not_called_high():
    table = requests(7)
    text = " ".join(str(oocsd.mine(table, target="ms", quantile=0.9)).split())
    assert all(words in text for words in ("Where the p90 of ms is high", "(the tail)", "tail rate"))
    mostly_zero = oocsd.mine(table.assign(ms=table.ms * (table.ms > 600)), target="ms", quantile=0.7)
    assert mostly_zero.subgroups[0].value == mostly_zero.value == 0
    assert "Where ms > 0 is unusually common" in str(mostly_zero)


def test_several_arms_each_show_their_quantile():
    table = requests(8)[["path", "n", "ms"]]
    lines = str(oocsd.diff(table, target="ms", quantile=0.95, by="path", control="home")).splitlines()
    own = next(line for line in lines if line.startswith("path = search "))
    assert f"""{in_duckdb(table, 0.95, "path = 'search'"):.4g}""" in own.split()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"quantile": 95}, "above 0 and below 1"),
        ({"target": "path"}, "--quantile needs a numeric target"),
        ({"target": "ms * 0"}, "0 in every row, so it has no tail"),
        ({"per": "kb"}, "takes no --per"),
        ({"prediction": "kb"}, "takes no --prediction"),
        ({"positive": "3"}, "use --direction"),
        ({"quality": "mean"}, "qualities of classes"),
    ],
)
def test_what_has_no_quantile_gets_one_clear_error(options, cause):
    with pytest.raises(oocsd.OocsdError, match=cause):
        oocsd.mine(requests(0, 50), **{"target": "ms", "quantile": 0.9} | options)
