"""An aggregated table's cells are compared with themselves, or with their forecast."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import noise
import oocsd
from oocsd.search.beam import Beam
from oocsd.stats.cell_noise import CellMoves, fit_noise

TOTAL = {"target": "y", "by": "period", "total": True}


def found(result):
    return [one.description for one in result.subgroups]


def grid(seed, **sizes):
    """With a size for each cell, from a few to thousands."""
    labels = {name: [f"{name}{one}" for one in range(size)] for name, size in sizes.items()}
    table = pd.MultiIndex.from_product(labels.values(), names=labels).to_frame(index=False)
    return table.assign(plan=(rng := np.random.default_rng(seed)).lognormal(5, 1.2, len(table))), rng


@pytest.mark.parametrize("case", noise.CASES)
def test_a_slice_of_the_study(case):
    assert not noise.has_alarm(case, 2) and noise.is_found(case, 2)


def test_all_ways_to_give_a_cube_agree(tmp_path):
    table = noise.cube(0, 0.2).rename(columns={"plan": "cost"})
    table["cost"] *= np.random.default_rng(0).lognormal(0, 0.1, len(table))
    sums, old = table[table.region == "north"].groupby("period").y.sum(), table.period == "before"
    store, rows = oocsd.build(table, tmp_path / "store", measure="y"), table.drop(columns="period")
    by_day = rows.assign(date=(rows.date - rows.date.min()).dt.days)
    for sources, sides in [
        ([table], {"by": "period"}),
        ([store], {"by": "period"}),
        ([rows[old], rows[~old]], {}),
        ([rows], {"before": "date < '2024-05-01'", "after": "date >= '2024-05-01'"}),
        ([by_day], {"by": "date >= 30"}),
    ]:
        result = oocsd.diff(*sources, target="y", total=True, **sides)
        [one] = result.subgroups
        assert (one.description, sorted(result.paired_by)) == ("region = north", ["product", "region"])
        assert (one.before.rows, one.before.value, one.after.value) == pytest.approx(
            (150, sums["before"], sums["after"])
        )
        assert one.contribution + result.rest.contribution == pytest.approx(result.change)
        assert one.interval[0] < one.change < one.interval[1] < 0
    assert found(oocsd.diff(table, **TOTAL, no_unit=True)) == []


def test_a_few_cells_are_judged_by_their_days():
    table = noise.cube(1, 0.1, products=1).drop(columns=["plan", "product"])
    assert found(oocsd.diff(table, **TOTAL)) == ["region = north"]
    assert found(oocsd.diff(noise.cube(1, 0, products=1).drop(columns=["plan", "product"]), **TOTAL)) == []


@pytest.mark.parametrize("rows", [40, 200, 1000, 20_000])
def test_individual_rows_are_not_paired(rows):
    table = noise.orders(0, 0, rows)[1:]
    table["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        table.index % 20 + 20 * (table.period == "after"), "D"
    )
    assert [oocsd.diff(one, **TOTAL).paired_by for one in (table, table.drop(columns="date"))] == [None, None]


def rates(seed, shift, change):
    table, rng = grid(seed, a=5, b=6, c=3)
    level, sides = rng.uniform(0.05, 0.4, len(table)) + 0.3 * (table.c == "c0"), []
    for is_after in (0, 1):
        trials = rng.poisson(40 * table.plan * (1 + is_after * shift * (table.c == "c0")))
        own = change(level, table) if is_after else level
        sides.append(table.assign(n=trials, y=rng.binomial(trials, own * rng.normal(1, 0.02, len(table)))))
    return [one.drop(columns="plan") for one in sides]


@pytest.mark.parametrize(
    ("shift", "change", "expected"),
    [
        (0, lambda level, _: level + 0.05, []),
        (0, lambda level, _: level * 1.3, []),
        (1, lambda level, _: level, [("c = c0", "mix")]),
        (
            0,
            lambda level, cells: level + 0.1 * ((cells.a == "a1") & (cells.b == "b2")),
            [("a = a1 and b = b2", "rate")],
        ),
    ],
)
def test_rates_are_paired_too(shift, change, expected):
    result = oocsd.diff(*rates(0, shift, change), target="y", out_of="n")
    assert ([(one.description, one.kind) for one in result.subgroups], len(result.paired_by)) == (expected, 3)


def test_a_paired_result_is_applied_and_held_out_by_cells(tmp_path):
    table, later = (noise.cube(seed, 0.2, products=20).drop(columns="plan") for seed in (0, 1))
    result = oocsd.diff(table, **TOTAL, holdout=0.5)
    assert found(result) == ["region = north"] and result.subgroups[0].holdout.after.rows % 30 == 0
    for source in (later, oocsd.build(later, tmp_path / "store", measure="y")):
        again = oocsd.apply(result, source, fresh=True)
        assert (again.subgroups[0].significant, again.paired_by) == (True, result.paired_by)
    assert not oocsd.apply(result, noise.cube(1, 0, products=20), fresh=True).subgroups[0].significant


def with_causes(seed):
    table, rng = grid(seed, a=6, b=5, c=4, d=3)
    cell = (table.a == "a0") & (table.b == "b1") & (table.c == "c2") & (table.d == "d0")
    return table.assign(
        y=table.plan * rng.normal(1.1, 0.03, len(table)) * np.select([table.a == "a3", cell], [0.7, 2], 1)
    )


def test_a_forecast_finds_a_segment_and_a_single_cell(cli, tmp_path):
    table = with_causes(0)
    table.to_csv(path := tmp_path / "sales.csv", index=False)
    result = oocsd.diff(path, target="y", expected="plan", output=tmp_path / "why.json")
    assert sorted(found(result)) == ["a = a0 and b = b1 and c = c2 and d = d0", "a = a3"]
    for one in result.subgroups:
        rows = table[one.mask(table)]
        assert (one.before.value, one.after.value, one.after.rows) == pytest.approx(
            (rows.plan.sum(), rows.y.sum(), len(rows))
        )
    assert sum(one.contribution for one in [*result.subgroups, result.rest]) == pytest.approx(
        (table.y - table.plan).sum()
    )
    store = oocsd.build(table, tmp_path / "store", measure=["y", "plan"])
    assert found(oocsd.diff(store, target="y", expected="plan")) == found(result)
    assert (
        max(len(one.conditions) for one in oocsd.diff(table, target="y", expected="plan", depth=3).subgroups)
        <= 3
    )
    assert all(one.significant for one in oocsd.apply(tmp_path / "why.json", with_causes(1)).subgroups)
    assert [
        one.size for one in oocsd.apply(result, table.drop(columns=["y", "plan"])).subgroups if one.size > 1
    ] == [60]
    text = cli("diff", path, "--target", "y", "--expected", "plan", "-o", tmp_path / "why.html").out
    assert "expected → actual" in text and max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize("seed", range(3))
def test_small_counts_beside_their_true_means_give_no_finding(seed):
    table, rng = grid(seed, a=8, b=10, c=10)
    table["plan"] *= np.where(table.a < "a4", 0.001, 0.01)
    assert found(oocsd.diff(table.assign(y=rng.poisson(table.plan)), target="y", expected="plan")) == []


def test_an_exact_forecast_and_negative_amounts():
    table, _ = grid(0, a=6, b=5)
    table["plan"] -= 150
    assert found(oocsd.diff(table.assign(y=table.plan), target="y", expected="plan")) == []
    assert found(
        oocsd.diff(table.assign(y=table.plan - 40 * (table.b == "b2")), target="y", expected="plan")
    ) == ["b = b2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expected": "plan", "by": "a"}, "name the sides either"),
        ({"expected": "plan", "per": "plan"}, "give only one of"),
        ({"expected": "plan", "scale": "ratio"}, "--scale is for rates and means"),
        ({"expected": "a"}, "--expected 'a' must hold numbers"),
        ({"expected": "plann"}, "did you mean 'plan'"),
        ({"expected": "if(a = 'a0', NULL, plan)"}, "is missing in 60 of the rows"),
        ({"expected": "plan", "target": "a"}, "needs a numeric target"),
    ],
)
def test_a_bad_forecast_gets_one_clear_error(options, message):
    with pytest.raises(oocsd.OocsdError, match=message):
        oocsd.diff(with_causes(0), **{"target": "y"} | options)


@pytest.mark.parametrize("seed", range(4))
def test_the_counted_evidence_is_that_of_the_cells(seed, monkeypatch, segment_leaves):
    table, rng = grid(seed, a=3, b=4, c=5)
    table["y"] = (
        table.plan * rng.normal(1, 0.05, len(table)) * (1 + 0.2 * (table.a == "a1") * (table.b != f"b{seed}"))
    )
    runs, run = [], Beam.run
    monkeypatch.setattr(Beam, "run", lambda beam, *more: runs.append((beam, run(beam, *more))) or runs[-1][1])
    segment_leaves(25)
    oocsd.diff(table, target="y", expected="plan")
    (beam, layers), ones = runs[0], np.ones(len(table))
    scores = beam._objective.measure.leaf_values(np.array([ones, table.y, table.plan]).view(np.int64))
    u, w = scores["u"], scores["w"]
    for length, layer in enumerate(layers, 1):
        best = 0
        for names in combinations("abc", length):
            for labels in product(*(table[name].unique() for name in names)):
                inside = (table[list(names)] == list(labels)).all(axis=1).to_numpy()
                levels, weights = zip(
                    *((w[rows] @ u[rows] / (own := w[rows] @ w[rows]), own) for rows in (inside, ~inside))
                )
                best = max(best, (levels[0] - levels[1]) ** 2 / sum(1 / np.array(weights)))
        seen = beam._objective.score(layer.counts).max(initial=0)
        assert seen == pytest.approx(best) if length == 1 else seen <= best * (1 + 1e-9)


@pytest.mark.parametrize(("additive", "relative"), [(30, 0), (0, 0.1), (10, 0.02)])
def test_the_noise_of_each_size_is_recovered(additive, relative):
    rng = np.random.default_rng(0)
    size = rng.lognormal(6, 1.5, 4000)
    deviation = additive + relative * size
    change = 0.1 * size + deviation * rng.normal(size=len(size))
    fitted = fit_noise(cells := CellMoves(change, size, 1 + 0 * size, size, 1e-9 + 0 * size), ["ratio"])
    assert fitted.pace == pytest.approx(0.1, abs=0.01)
    assert np.quantile(np.sqrt(fitted.variances(cells)) / deviation, [0.05, 0.95]) == pytest.approx(
        [1, 1], abs=0.2
    )


def test_a_bad_day_that_a_segment_shares_is_noise():
    for seed, fall in product(range(3), (0, 0.3)):
        table, rng = noise.cube(seed, fall).drop(columns="plan"), np.random.default_rng(seed)
        table["y"] *= rng.normal(1, 0.1, 240)[table.groupby(["region", "date"]).ngroup()]
        result = oocsd.diff(table, **TOTAL)
        assert found(result) == ["region = north"] * bool(fall)
        days = table.groupby(["period", "date"]).y.sum().groupby("period")
        assert np.ptp(result.interval) >= 2 * 1.96 * np.sqrt((30 * days.var()).sum())


@pytest.mark.parametrize("change", ["flag", "columns", "no days"])
def test_a_cube_that_is_not_quite_whole_is_still_paired(change):
    table, rng = noise.cube(0, 0.2).drop(columns="plan"), np.random.default_rng(0)
    tables = {
        "flag": table.assign(promo=rng.random(len(table)) < 0.3),
        "columns": table.drop(columns="product"),
        "no days": table.drop(columns="date"),
    }
    result = oocsd.diff(tables[change], **TOTAL)
    assert found(result) == ["region = north"] and "promo" not in result.paired_by


@pytest.mark.parametrize(("stores", "key"), [(30, int), (900, int), (1500, str)])
def test_stores_are_paired_whatever_their_keys(stores, key):
    table, rng = grid(0, store=stores)
    table["store"], table["region"] = (
        [key(1000 + one) for one in table.index],
        rng.choice(noise.REGIONS, stores),
    )
    old, new = (
        table.assign(y=table.plan * rng.normal(1, 0.03, stores)).drop(columns="plan") for _ in range(2)
    )
    new.loc[new.region == "west", "y"] *= 0.8
    assert found(oocsd.diff(old, new, target="y", total=True)) == ["region = west"]


def test_a_forecast_says_what_it_cannot_tell():
    table, rng = grid(0, a=6, b=10)
    table["y"] = table.plan * rng.normal(1, 0.03, len(table))
    assert "too few to tell" in oocsd.diff(table[:4], target="y", expected="plan").to_text()
    table["area"], table["variance"] = rng.normal(size=len(table)), table.y - table.plan
    assert oocsd.diff(table, target="y", expected="plan").leaks == ["variance"]


def test_one_huge_day_in_a_cube_is_named():
    table = noise.cube(0, 0.2).drop(columns="plan")
    table.loc[table.index[-1], "y"] = 1e6
    result = oocsd.diff(table, **TOTAL)
    assert (found(result), [one.contribution for one in result.huge_rows]) == (
        ["region = north"],
        [pytest.approx(1e6)],
    )
    assert (result.after.value, result.rest.after.rows) == (
        pytest.approx(table.y[table.period == "after"].sum()),
        450,
    )
