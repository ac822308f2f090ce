"""What the default answer says, on tables whose causes are known."""

import json
import pickle
from collections import Counter

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import causes
import oocsd
from helpers import QUESTIONS, assert_sql_selects_sizes, sales, write
from tables import noise_table

CAUSES = [
    "contract = monthly and tenure <= 6",
    "internet = fiber and support_calls > 1",
    "payment = invoice and monthly_charge > 80",
]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return oocsd.example(tmp_path_factory.mktemp("example") / "customers.parquet")


def descriptions(result):
    return [one.description for one in result.subgroups]


def columns(seed, rows):
    rng = np.random.default_rng(seed)
    labels = {f"c{n}": rng.choice(list("abcde"), rows) for n in range(4)}
    return rng, pd.DataFrame(labels | {f"x{n}": np.round(rng.uniform(0, 100, rows), 1) for n in range(3)})


def nested_causes():
    rng, table = columns(3, 20_000)
    inner = (table.c0 == "a") & (table.c1 == "b")
    return table.assign(
        y=rng.random(len(table)) < 0.05 + 0.4 * (table.c0 == "a") + 0.25 * inner + 0.2 * (table.x0 > 90)
    )


def test_the_example_gives_its_three_causes_and_nothing_else(example, cli):
    result = oocsd.mine(example, target="churned")
    assert (descriptions(result), result.ending, result.search.exact) == (CAUSES, "chance", True)
    assert [one.within for one in result.subgroups] == [[], [], []]
    out = cli("mine", example, "--target", "churned").out
    assert "76.6%" in out and "nothing else stands out" in out
    assert "quality" not in out and " ps" not in out


@pytest.mark.parametrize("kind", QUESTIONS)
def test_new_rows_and_the_rest_equal_sql_and_add_up(kind, tmp_path):
    table = sales(1, 6000)
    is_old = table["age"] > 25
    table |= {
        "revenue": table["revenue"] * (1 + is_old * (0.3 if "per" in QUESTIONS[kind] else 1)),
        "plan": np.where(is_old & (table["w"] > 1.4), "pro", table["plan"]),
    }
    table["orders"] = np.minimum(
        table["visits"], table["orders"] + 2 * is_old * ("per" not in QUESTIONS[kind])
    )
    path, question = write(tmp_path / "sales.parquet", table), QUESTIONS[kind]
    result = oocsd.mine(path, **question, columns=["region", "device", "age"])
    value = "(plan = 'pro')::INT" if question["target"] == "plan" else question["target"]
    size = question.get("count") or question.get("out_of") or "1"
    times, per = (
        question.get("count") or question.get("weight") or "1",
        question.get("per") or question.get("weight") or size,
    )
    earlier = "false"
    for one in result.subgroups:
        for figures, test in (
            (one, one.sql),
            (one.new, f"{one.sql} AND NOT ({earlier})"),
            (one.rest, f"NOT ({earlier} OR {one.sql})"),
        ):
            [expected] = duckdb.sql(
                f"SELECT sum({size}), sum({value} * {times}) / sum({per}) FROM '{path}' WHERE {test}"
            ).fetchall()
            assert (figures.size, figures.level) == pytest.approx(expected)
        earlier += f" OR {one.sql}"
    assert set(descriptions(result)[:2]) == {"device = phone and region = north", "age > 25"}
    assert sum(one.new.capture for one in result.subgroups) + one.rest.capture == pytest.approx(1)


def test_a_small_pocket_is_found_among_large_noisy_groups():
    rng, table = columns(0, 50_000)
    pocket = (table.c0 == "a") & (table.c1 == "b") & (table.c2 == "c") & (table.index < 14_500)
    table.loc[~pocket & (table.c0 == "a") & (table.c1 == "b") & (table.c2 == "c"), "c2"] = "d"
    result = oocsd.mine(table.assign(y=rng.random(len(table)) < np.where(pocket, 0.6, 0.2)), target="y")
    assert descriptions(result) == ["c0 = a and c1 = b and c2 = c"]
    assert 100 < result.subgroups[0].size < 130


def test_a_pocket_at_the_far_end_of_a_column_is_found():
    rng, table = columns(1, 100_000)
    result = oocsd.mine(
        table.assign(y=rng.random(len(table)) < np.where(table.x1 > 99.8, 0.5, 0.2)), target="y"
    )
    assert descriptions(result) == ["x1 > 99.8"]


@pytest.mark.parametrize("options", [{}, {"size_exponent": 0.5}])
def test_outliers_hide_no_real_finding_and_make_none(options):
    rng, table = columns(2, 20_000)
    y = rng.normal(size=len(table))
    y[:3] = 120
    assert descriptions(oocsd.mine(table.assign(y=y), target="y", **options)) == []
    y += 0.6 * ((table.c0 == "a") & (table.x0 > 50))
    assert descriptions(oocsd.mine(table.assign(y=y), target="y", **options)) == ["c0 = a and x0 > 50"]


def test_rows_left_are_tested_by_their_own_spread(tmp_path):
    """The first cause dwarfs the second. Few rows differ in their labels, so they are folded together for counting."""
    rng, table = columns(4, 30_000)
    table.loc[(rare := table.index < 100), "c0"] = "f"
    table = table.assign(y=rng.normal(size=len(table)) + 1000 * rare + 14 * (table.c1 == "b"))
    store = oocsd.build(table, tmp_path / "store", target="y", columns=["c0", "c1", "c2"])
    result = oocsd.mine(store, depth=2)
    assert descriptions(result) == ["c0 = f", "c1 = b"]
    assert [one.description for one in result.subgroups[0].within] == []
    assert descriptions(oocsd.mine(store, holdout=0.5)) == descriptions(result)


@pytest.mark.parametrize("kind", ["binary", "classes", "skewed"])
def test_noise_seldom_gives_a_finding(kind):
    results = [oocsd.mine(noise_table(seed, kind, 1000), target="y", details=False) for seed in range(8)]
    assert sum(bool(result.subgroups) for result in results) <= 1
    quiet = next(result for result in results if not result.subgroups)
    assert (quiet.candidate.significant, quiet.ending) == (False, "chance")
    assert "Nothing stands out" in quiet.to_text()
    assert f"could be chance: {quiet.candidate.description}" in quiet.to_text()


def test_nested_findings_have_all_their_conditions_and_repeat_no_other_cause(tmp_path):
    path = write(tmp_path / "t.parquet", nested_causes())
    result = oocsd.mine(path, target="y", positive=True)
    first, second = result.subgroups
    assert descriptions(result) == ["c0 = a", "x0 > 90"]
    assert ([one.description for one in first.within], second.within) == (["c0 = a and c1 = b"], [])
    [inner] = first.within
    assert inner.new.size + inner.rest.size == first.size
    assert_sql_selects_sizes(path, [first, inner, second])
    assert "└ and c1 = b" in result.to_text()
    rows = result.to_arrow().select(["rank", "within", "new_size"]).to_pylist()
    assert [tuple(row.values()) for row in rows] == [
        (1, None, first.size),
        (1, 1, inner.size),
        (2, None, second.new.size),
    ]


def test_a_narrower_threshold_replaces_its_parents_in_words():
    x = np.arange(3000) % 30
    result = oocsd.mine(
        pa.table({"x": x, "y": 10 * (x > 14) + 3 * (x > 24) + np.arange(3000) % 7 / 7}), target="y"
    )
    [inner] = result.subgroups[0].within
    assert (inner.description, [one.value for one in inner.conditions]) == ("x > 24", [14, 24])


def test_members_of_a_set_earn_their_place():
    rng = np.random.default_rng(5)
    shop = rng.choice(300, 40_000, p=(weights := 1 / np.arange(3, 303)) / weights.sum())
    y = rng.random(len(shop)) < np.where(np.isin(shop, [2, 7, 20]), 0.4, 0.1)
    result = oocsd.mine(pa.table({"shop": [f"s{one}" for one in shop], "y": y}), target="y", value_sets=True)
    assert descriptions(result) == ["shop in {s2, s20, s7}"]


def test_each_class_of_several_can_have_its_finding():
    rng, table = columns(6, 6000)
    y = np.where(
        table.c0 == "a",
        "red",
        np.where(table.x0 <= 10, "blue", rng.choice(["red", "blue", "grey", "grey"], len(table))),
    )
    found = oocsd.mine(table.assign(y=y), target="y").subgroups
    assert [(one.description, one.new.label, one.new.rate) for one in found] == [
        ("c0 = a", "red", 1),
        ("x0 <= 10", "blue", 1),
    ]


def test_the_list_says_why_it_ended(example):
    rng, table = columns(7, 200_000)
    noisy = rng.normal(size=len(table))
    cases = {
        "k": oocsd.mine(example, target="churned", k=2),
        "small": oocsd.mine(
            table.assign(y=noisy + 5 * (table.c0 == "a") + 4 * (table.x0 > 99.9)), target="y", depth=1
        ),
        "level": oocsd.mine(
            table.assign(y=5 * (table.c0 == "a") - np.exp(table.x0 / 20) / 20),
            target="y",
            depth=1,
            columns=["c0", "x0"],
        ),
        "alike": oocsd.mine(table.assign(y=table.c0 == "a"), target="y"),
        "stopped": oocsd.mine(table.assign(y=noisy), target="y", depth=6, time_limit=0.2, exact=True),
    }
    assert {name: result.ending for name, result in cases.items()} == {name: name for name in cases}
    assert [len(result.subgroups) for result in cases.values()] == [2, 1, 1, 1, 0]
    assert len({result.to_text().splitlines()[-1] for result in cases.values()}) == len(cases)
    stopped = cases["stopped"].search
    assert (stopped.exact, stopped.stopped, stopped.method) == (
        False,
        "time limit",
        "branch and bound, stopped early",
    )


def test_a_finding_that_fails_on_held_out_rows_ends_the_list():
    rng, table = columns(8, 4000)
    chance = 0.1 + 0.8 * (table.c0 == "a") + 0.5 * (table.x0 > 98)
    result = oocsd.mine(table.assign(y=rng.random(len(table)) < chance), target="y", holdout=0.015)
    assert (descriptions(result), result.ending, result.candidate.description) == (
        ["c0 = a"],
        "holdout",
        "x0 > 98",
    )
    [first] = result.subgroups
    assert first.holdout.new.size + first.holdout.rest.size == result.holdout_rows
    assert first.p_value == first.holdout.p_value < 0.05 < result.candidate.p_value


def test_a_column_that_all_but_determines_the_target_may_be_a_leak(example):
    rng, table = columns(9, 3000)
    table = table.assign(y=table.x0 + 5 * rng.normal(size=len(table))).rename(columns={"x0": "paid so far"})
    result = oocsd.mine(table, target="y")
    assert result.leaks == ["paid so far"] and "--exclude 'paid so far'" in " ".join(result.notes)
    assert oocsd.mine(example, target="churned").leaks is None


def test_details_show_what_each_condition_adds_and_the_strongest_columns(example):
    result = oocsd.mine(example, target="churned")
    frame = pd.read_parquet(example).assign(churned=lambda frame: frame.churned == "yes")
    second = result.subgroups[1]
    assert [one.size for one in second.without] == [
        (frame.support_calls > 1).sum(),
        (frame.internet == "fiber").sum(),
    ]
    [profile] = second.profiles
    expected = frame[frame.internet == "fiber"].groupby("support_calls").churned.mean()
    assert [band.level for band in profile.bands] == pytest.approx(expected.tolist())
    assert [band.text for band in profile.bands if band.is_inside] == ["2", "3", "4"]
    assert [one.column for one in result.strongest_columns][:2] == ["tenure", "contract"]
    assert {one.column for one in result.strongest_columns}.isdisjoint({"age", "region"})
    rates = {band.text: band.level for band in result.strongest_columns[1].bands}
    assert rates == pytest.approx(frame.groupby("contract").churned.mean().to_dict())


def test_apply_scores_the_list_in_order(tmp_path):
    table = nested_causes()
    mined = oocsd.mine(table, target="y", positive=True, output=tmp_path / "saved.json")
    store = oocsd.build(table, tmp_path / "store", target="y")

    def figures(result, *names):
        listed = (one for parent in result.subgroups for one in (parent, *parent.within))
        return [
            (one.description, one.size, one.new.size, one.rest.size, *(getattr(one, name) for name in names))
            for one in listed
        ]

    for source in (table, store):
        again = oocsd.apply(tmp_path / "saved.json", source)
        assert figures(again, "rate") == figures(mined, "rate")
        assert again.subgroups[1].p_value == pytest.approx(mined.subgroups[1].p_value, abs=0)
    unlabelled = oocsd.apply(mined, table.drop(columns="y"), output=tmp_path / "flags.parquet")
    assert figures(unlabelled) == figures(mined)
    assert list(pd.read_parquet(tmp_path / "flags.parquet"))[-2:] == ["subgroup_1", "subgroup_2"]
    assert figures(oocsd.apply(unlabelled, table), "rate") == figures(mined, "rate")
    assert "x0 &gt; 90" in unlabelled.to_html() and "x0 > 90" in unlabelled.to_text()
    shuffled = oocsd.apply(mined, table.assign(y=table.y.to_numpy()[::-1]), fresh=True)
    assert [one.significant for one in shuffled.subgroups] == [False, False]
    assert "could be chance" in shuffled.to_text()


def test_a_finding_gives_its_mask_and_can_be_mined_further():
    table = nested_causes()
    table.loc[::50, "x0"] = np.nan
    result = oocsd.mine(table, target="y", where="c2 <> 'a'", depth=1)
    first, second = result.subgroups
    assert second.mask(table).tolist() == ((table.x0 > 90) & (table.c2 != "a")).tolist()
    inside = first.mine(k=1)
    assert (inside.rows, descriptions(inside)) == (first.size, ["c1 = b"])
    assert inside.subgroups[0].mask(table).sum() == inside.subgroups[0].size
    pickled = pickle.dumps(result)
    assert len(pickled) < 50_000 and pickle.loads(pickled).subgroups[0].mask(table).sum() == first.size


def test_max_overlap_alone_means_diverse_and_compare_keeps_its_top_k(example, cli):
    assert oocsd.mine(example, target="churned", max_overlap=0.3, k=2).keep == "diverse"
    assert cli("mine", example, "--target", "churned", "--keep", "drivers", "--max-overlap", "0.3").code == 2
    assert cli("compare", example, "--target", "churned", "--keep", "drivers").code == 2
    saved = json.loads(cli("mine", example, "--target", "churned", "--format", "json").out)
    assert {"size", "rate"} <= saved["subgroups"][1]["new"].keys() & saved["subgroups"][1]["rest"].keys()
    assert (saved["keep"], saved["subgroups"][0]["within"]) == ("drivers", [])


@pytest.mark.parametrize("is_numeric", [False, True])
def test_a_slice_of_the_study_of_causes(is_numeric):
    total = sum((causes.tally(seed, is_numeric) for seed in range(2)), Counter())
    assert total["found"] == total["causes"] and total["right"] >= total["findings"] - 1


@pytest.mark.parametrize("is_numeric", [False, True])
def test_a_low_pocket_makes_no_ordinary_value_a_finding_and_hides_no_real_one(is_numeric):
    rng, table = columns(10, 40_000)
    table["shop"] = rng.choice(list("pqrstuvwxy"), len(table))

    def mined(level):
        y = 10 * level + rng.normal(size=len(table)) if is_numeric else rng.random(len(table)) < level
        return oocsd.mine(table.assign(y=y), target="y")

    level = np.where(table.shop == "p", 0.01, 0.3)
    result = mined(level)
    assert (descriptions(result), [one.description for one in result.set_aside]) == ([], ["shop = p"])
    assert "unusually low where shop = p" in result.to_text() and "unusually low" in result.to_html()
    assert descriptions(mined(level + 0.1 * ((table.c0 == "a") & (table.c1 == "a")))) == ["c0 = a and c1 = a"]


@pytest.mark.parametrize("question", [{}, {"weight": "x2"}])
def test_one_giant_value_hides_no_cause(question):
    rng, table = columns(11, 20_000)
    y = rng.normal(size=len(table)) + 3 * (table.c0 == "a").to_numpy()
    y[np.argmax(table.c0 == "b")] = 1e5
    result = oocsd.mine(table.assign(y=y), target="y", **question)
    assert descriptions(result) == ["c0 = a"] and "extreme values" in " ".join(result.notes)
    assert result.subgroups[0].rest.size == (table.c0 != "a").sum()


def test_a_mask_trims_cells_as_the_source_was_trimmed(save):
    path = save("x,y\n" + " a ,1\nb,0\nb,0\n" * 20)
    assert oocsd.mine(path, target="y").subgroups[0].mask(pd.read_csv(path)).sum() == 20


def smooth(seed, rows=8000):
    """A steady rise along x0, and a small pocket that is high throughout."""
    rng, table = columns(seed, rows)
    pocket = (table.c0 == "a") & (table.c1 == "b")
    return rng, table[["c0", "c1", "x0"]], np.where(pocket, 0.8, 0.05 + 0.7 * (table.x0 / 100) ** 2)


@pytest.mark.parametrize(
    "kind", ["rate", "low mean", "ratio", "low successes", "own quality", "units", "errors"]
)
def test_a_smooth_effect_is_one_finding_and_all_lie_beyond_their_level(kind):
    rng, table, chance = smooth(12)
    y, trials, sign = (
        rng.random(len(table)) < chance,
        rng.integers(1, 4, len(table)),
        -1 if "low" in kind else 1,
    )
    cells, question = {
        "rate": ({"y": y}, {"positive": True}),
        "low mean": ({"y": rng.normal(-chance, 0.3)}, {"direction": "low"}),
        "ratio": ({"y": rng.binomial(trials, chance), "n": trials}, {"per": "n"}),
        "low successes": (
            {"y": rng.binomial(trials, 1 - chance), "n": trials},
            {"out_of": "n", "direction": "low"},
        ),
        "own quality": ({"y": y}, {"positive": True, "size_exponent": 0.5}),
        "units": ({"y": y, "n": table.index // 4}, {"positive": True, "unit": "n"}),
        "errors": ({"y": y, "n": y & False}, {"prediction": "n"}),
    }[kind]
    result = oocsd.mine(table.assign(**cells), target="y", no_factors=True, **question)
    assert [{one.column for one in found.conditions} for found in result.subgroups] == [{"x0"}, {"c0", "c1"}]
    for one in result.subgroups:
        pairs = [(one, one.baseline), *((inner, one.level) for inner in one.within)]
        assert all(sign * (shown.level - level) > 0.05 for own, level in pairs for shown in (own, own.new))
    assert result.ending in ("level", "small")


def test_a_winner_that_only_widens_an_earlier_finding_hides_no_later_one():
    rng, table = columns(13, 20_000)
    chance = (
        0.05
        + 0.12 * (table.c0 == "a")
        + 0.8 * ((table.c0 == "a") & (table.c1 == "a"))
        + 0.15 * (table.x0 > 98)
    )
    result = oocsd.mine(table.assign(y=rng.random(len(table)) < chance), target="y")
    assert descriptions(result) == ["c0 = a and c1 = a", "x0 > 98"]


def test_a_winner_whose_other_rows_are_low_is_no_finding():
    """Its rows in the first finding have hardly any of its class."""
    rng, table = columns(14, 10_000)
    table["shop"] = np.where(rng.random(len(table)) < np.where(table.c0 == "a", 0.6, 0.03), "p", "q")
    blue = rng.random(len(table)) < np.where(table.shop == "p", 0.7, 0.2)
    y = np.where(table.c0 == "a", "red", np.where(blue, "blue", "grey"))
    result = oocsd.mine(table.assign(y=y), target="y", depth=1)
    assert descriptions(result)[0] == "c0 = a" and "shop = p" not in descriptions(result)


@pytest.mark.parametrize("options", [{}, {"holdout": 0.3}])
@pytest.mark.parametrize("together, nested", [(0.5, []), (0.95, ["c0 = a and c1 = a"])])
def test_k_only_cuts_the_list_and_a_later_cause_is_nested_only_if_it_does_more_there(
    together, nested, options
):
    rng, table = columns(15, 20_000)
    first, second = table.c0 == "a", table.c1 == "a"
    chance = np.where(first & second, together, 0.1 + 0.25 * first + 0.15 * second)
    table["y"] = rng.random(len(table)) < np.where(table.x0 > 98, np.maximum(chance, 0.5), chance)
    short, long = (oocsd.mine(table, target="y", depth=2, k=k, no_factors=True, **options) for k in (1, 12))
    assert short.subgroups == long.subgroups[:1] and descriptions(long) == ["c0 = a", "c1 = a", "x0 > 98"]
    assert [one.description for one in short.subgroups[0].within] == nested


def test_a_rare_class_is_not_hidden_by_a_common_one():
    rng, table = columns(16, 100_000)
    table = table[["c0", "c1", "c2"]].assign(
        channel=rng.choice(["api", "web", "shop"], len(table), p=[0.05, 0.5, 0.45])
    )
    late = rng.random(len(table)) < 0.03 + 0.6 * (table.c0 == "a") + 0.3 * (table.c1 == "a") + 0.3 * (
        table.c2 == "a"
    )
    y = np.where(late, "late", "paid").astype(object)
    y[np.flatnonzero(table.channel == "api")[:120]] = "fraud"
    found = oocsd.mine(table.assign(y=y), target="y", k=3).subgroups
    assert [(one.description, one.counts["fraud"]) for one in found if one.label == "fraud"] == [
        ("channel = api", 120)
    ]


def test_a_faint_effect_within_units_is_found_behind_their_luck():
    """By rows, conditions on the customers' own columns have far more evidence."""
    rng = np.random.default_rng(0)
    customer = np.arange(200).repeat(60)
    table = {f"u{n}": rng.normal(size=200).round(2)[customer] for n in range(5)}
    table |= {"customer_id": customer, "page": rng.choice(list("abcdef"), len(customer))}
    table["y"] = (
        rng.normal(size=200)[customer] + rng.normal(size=len(customer)) + 0.25 * (table["page"] == "c")
    )
    assert descriptions(oocsd.mine(pa.table(table), target="y", unit="customer_id")) == ["page = c"]


def test_a_set_of_many_values_is_found_between_the_sizes_that_are_tried():
    rng = np.random.default_rng(0)
    shop = rng.integers(200, size=40_000)
    table = pa.table(
        {"shop": [f"s{one}" for one in shop], "y": rng.random(40_000) < np.where(shop < 43, 0.7, 0.1)}
    )
    result = oocsd.mine(table, target="y", value_sets=True, no_unit=True)
    assert set(result.subgroups[0].conditions[0].values) == {f"s{one}" for one in range(43)}
    assert oocsd.mine(table, target="y", value_sets=True, keep="all", depth=1).search.nodes < 200 + 60
