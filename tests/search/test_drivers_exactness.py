"""The list of drivers equals its plain definition, however it is computed."""

import numpy as np
import pytest

import oocsd
from helpers import write
from oocsd.options.query import Query
from oocsd.store.manifest import open_store
from reference_drivers import Classes, Labels, Lister, Ordered, amounts_judge

KINDS = ["binary", "classes", "mean", "low mean", "ratio", "weighted rate", "own quality"]


def table_with_causes(seed, kind):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([120, 400, 900]))
    table = {
        "a": rng.choice(list("pqrst")[: rng.integers(2, 6)], rows).astype(object),
        "b": rng.integers(-2, 12, rows).astype(object),
        "c": rng.choice([0.25, 0.5, 1.5, 2, 7.25, 10, 12.5, 30][: rng.integers(2, 9)], rows).astype(object),
        "d": rng.integers(0, 2, rows).astype(object),
    }
    table["b"][rng.random(rows) < 0.05 * rng.integers(2)] = -99
    causes = [
        (table["a"] == "p") & (table["b"] > rng.integers(0, 9)),
        (table["c"] <= rng.choice([0.25, 1.5, 7.25])) & (table["d"] == 1),
        np.isin(table["a"], ["q", "s"]),
        (table["b"] > 2) & (table["b"] <= rng.integers(3, 7)),
    ]
    pull = sum(rng.choice([0, 0.25, 0.5]) * cause for cause in causes)
    pull = pull - rng.choice([0, 0, 0.6]) * (table["b"] == 11) + 0.15
    for name in "ab":
        table[name][rng.random(rows) < 0.06 * rng.integers(2)] = None
    table = {name: cells.tolist() for name, cells in table.items()}
    if kind == "classes":
        return table | {
            "y": np.where(
                rng.random(rows) < pull, np.where(causes[0], "u", "v"), rng.choice(list("uvw"), rows)
            )
        }
    if kind in ("mean", "low mean", "ratio"):
        y = np.round(rng.lognormal(2 * pull, rng.choice([0.3, 1]), rows), 2) * (
            -1 if kind == "low mean" else 1
        )
        y[0] *= rng.choice([1, 500])
    else:
        y = np.where(rng.random(rows) < 0.1 + pull, "yes", "no")
    w = rng.integers(1, 5, rows) / 2
    return (
        table
        | {"y": y * w if kind == "ratio" else y}
        | ({"w": w} if kind in ("ratio", "weighted rate") else {})
    )


def by_definition(table, kind, forest, question, depth, alpha):
    target, y = forest.schema.target, np.array(table["y"])
    if kind in ("binary", "classes", "own quality"):
        sought = list("uvw") if kind == "classes" else ["yes"]

        def judge_of(left, turn=()):
            return Classes(y, sought, left, turn)
    else:
        goal, _ = target.settle(question, forest.totals)
        d = table.get("w", np.ones(len(y)))
        if kind == "weighted rate":
            judge_of = amounts_judge(target, goal, [y == "yes", d], (y == "yes") * d, d)
        else:
            judge_of = amounts_judge(target, goal, [y, d] if kind == "ratio" else [y], y, d)

    def excess_positives(judge, rows):
        m, n, positives, left = judge.table(rows, 0)
        return m - n * positives / left

    columns = {
        one.name: Labels(table[one.name], question.negate, question.value_sets)
        if one.cuts is None
        else Ordered(one)
        for one in forest.schema.own_columns
        if one.name not in ("y", "w")
    }
    own = excess_positives if kind == "own quality" else None
    return Lister(table, columns, judge_of, alpha, int(question.min_size), own).drivers(question.k, depth)


def as_listed(result):
    def conditions(subgroup):
        return tuple((one.column, one.op, one.value) for one in subgroup.conditions)

    return [(conditions(one), list(map(conditions, one.within))) for one in result.subgroups], result.ending


@pytest.mark.parametrize("seed", range(21))
def test_drivers_equal_their_definition(seed, tmp_path, segment_leaves):
    rng, kind = np.random.default_rng([seed, 1]), KINDS[seed % len(KINDS)]
    table = table_with_causes(seed, kind)
    shape = {"target": "y", "bins": 3} | {"ratio": {"per": "w"}, "weighted rate": {"weight": "w"}}.get(
        kind, {}
    )
    question = {
        "k": int(rng.choice([2, 10, 10])),
        "min_size": int(rng.choice([1, 1, 25])),
        "negate": bool(rng.random() < 0.3),
        "value_sets": bool(rng.random() < 0.4 and kind != "classes"),
        "direction": "low" if kind == "low mean" else None,
        "positive": "yes" if "yes" in table["y"].tolist() else None,
        "quality": "ps" if kind == "own quality" else None,
    }
    search = {"depth": int(rng.choice([1, 2, 3, 3])), "alpha": float(rng.choice([0.05, 0.3]))}
    store = oocsd.build(write(tmp_path / "table.parquet", table), tmp_path / "store", **shape)
    forest = open_store(tmp_path / "store").forest
    expected = by_definition(table, kind, forest, Query(**question), **search)
    assert as_listed(oocsd.mine(store, **question, **search)) == expected

    segment_leaves(int(rng.choice([64, 200])))
    order = rng.permutation(len(table["y"]))
    shuffled = write(
        tmp_path / "shuffled.parquet",
        {name: [table[name][row] for row in order] for name in sorted(table)[::-1]},
    )
    means = {
        "threads": int(rng.integers(1, 4)),
        "counter": str(rng.choice(["bitmap", "fptree"])),
        "estimate": str(rng.choice(["auto", "none"])),
        "batch_size": int(rng.choice([7, 1000])),
    }
    assert as_listed(oocsd.mine(shuffled, **shape, **question, **search, **means)) == expected


def test_the_tables_above_reach_every_part_of_the_definition(tmp_path):
    results = [
        oocsd.mine(
            write(tmp_path / "t.parquet", table_with_causes(seed, "binary")),
            target="y",
            positive="yes",
            bins=3,
            value_sets=True,
        )
        for seed in range(12)
    ]
    found = [one for result in results for one in result.subgroups]
    assert {condition.op for one in found for condition in one.conditions} >= {"=", "<=", ">", "in"}
    assert any(one.within for one in found)
    assert {1, 2} <= {len(result.subgroups) for result in results}
    assert {"chance", "level"} <= {result.ending for result in results}
