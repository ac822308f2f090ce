"""`diff` finds the change that was put in, however the sides are named, and its figures add up."""

import json
import math
from itertools import combinations, product
from statistics import NormalDist

import duckdb
import numpy as np
import pandas as pd
import pytest

import changes
import noise
import oocsd
from helpers import DATA, QUESTIONS, months, needs_data, write
from oocsd.search import plan
from oocsd.search.beam import Beam
from oocsd.targets.changes import RateChange

# Each target's rows, numerator and denominator.
SUMS = {
    "classes": ("count(*)", "count_if(plan = 'pro')", "count(*)"),
    "counted classes": ("sum(visits)", "sum(visits * (plan = 'pro')::INT)", "sum(visits)"),
    "successes": ("sum(visits)", "sum(orders)", "sum(visits)"),
    "mean": ("count(*)", "sum(revenue)", "count(*)"),
    "counted mean": ("sum(visits)", "sum(revenue * visits)", "sum(visits)"),
    "ratio": ("count(*)", "sum(revenue)", "sum(orders)"),
    "weighted mean": ("count(*)", "sum(revenue * w)", "sum(w)"),
    "weighted rate": ("count(*)", "sum(w * (plan = 'pro')::INT)", "sum(w)"),
}
PLAIN = {"columns": ["region", "device", "age"]}
MONTHS = {"before": "month = 1", "after": "month = 2"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("months"), months(0)
    table.to_parquet(folder / "both.parquet")
    for month, part in table.groupby("month"):
        part.drop(columns="month").to_csv(folder / f"{month}.csv", index=False)
    oocsd.build(folder / "both.parquet", folder / "store", measure=["visits", "orders", "revenue", "w"])
    return folder


def figures(result):
    return [
        (one.description, one.kind, one.before.rows, one.after.rows, round(one.contribution, 9))
        for one in result.subgroups
    ]


def shop(seed=0, rows=20_000):
    rng = np.random.default_rng(seed)
    table = {"region": rng.choice(list("nsew"), rows), "device": rng.choice(["phone", "desk"], rows)}
    return pd.DataFrame(table | {"arm": rng.choice(["A", "B"], rows), "luck": rng.random(rows)})


def with_rate(table, rate):
    return table.assign(y=table.luck < rate).drop(columns="luck")


@pytest.mark.parametrize("total", [False, True])
@pytest.mark.parametrize("kind", QUESTIONS)
def test_figures_are_duckdbs_and_add_up(kind, total, folder):
    path, question = folder / "both.parquet", QUESTIONS[kind] | PLAIN | MONTHS | {"total": total}
    if total and kind == "ratio":
        with pytest.raises(oocsd.UsageError, match="--total compares sums"):
            oocsd.diff(path, **question)
        return
    result = oocsd.diff(path, **question)

    def sums(test):
        query = f"SELECT {', '.join(SUMS[kind])} FROM '{path}' WHERE {test} AND month = "
        return np.array([duckdb.sql(f"{query}{month}").fetchall()[0] for month in (1, 2)], float).T

    (_, all_y, all_d), left = sums("true"), "true"
    moves = [(result, "true")]
    for one in result.subgroups:
        moves.append((one, f"{left} AND {one.sql}"))
        left += f" AND NOT coalesce({one.sql}, false)"
    for move, test in [*moves, (result.rest, left)]:
        rows, y, d = sums(test)
        assert [move.before.rows, move.after.rows] == rows.tolist()
        assert [move.before.value, move.after.value] == pytest.approx(
            y if total else y / d, rel=1e-11, abs=1e-12
        )
        assert move.interval is None or move.interval[0] <= move.change <= move.interval[1]
        if move is not result:
            shares, usual = (d, 0) if total else (d / all_d, np.mean(all_y / all_d))
            parts = shares.mean() * np.diff(y / d)[0], np.diff(shares)[0] * (np.mean(y / d) - usual)
            assert (move.rate_part, move.mix_part) == pytest.approx(parts, rel=1e-9, abs=1e-9)
            assert move.contribution == pytest.approx(sum(parts), rel=1e-9, abs=1e-9)
    assert abs(math.fsum(one.contribution for one in [*result.subgroups, result.rest]) - result.change) < 1e-9
    assert result.subgroups
    assert figures(oocsd.diff(folder / "store", **question)) == figures(result)


@pytest.mark.parametrize("kind", ["classes", "mean", "weighted mean"])
def test_all_ways_to_name_the_sides_agree(kind, folder, segment_leaves):
    question = QUESTIONS[kind] | PLAIN
    found = figures(oocsd.diff(folder / "both.parquet", **MONTHS, **question))
    assert {one[:2] for one in found} == {
        ("region = west", "mix"),
        ("device = phone and region = north", "rate"),
    }
    frames = [pd.read_csv(folder / f"{month}.csv") for month in (1, 2)]
    segment_leaves(700)
    for sources, sides in [
        ([folder / "1.csv", folder / "2.csv"], {}),
        (frames, {}),
        ([folder / "both.parquet"], {"by": "month"}),
        ([folder / "both.parquet"], {"by": "month > 1", "threads": 1}),
        ([folder / "store"], {"by": "month", "control": 1}),
        ([folder / "store"], {"by": "month > 1"}),
    ]:
        result = oocsd.diff(*sources, **sides, **question)
        assert (figures(result), result.is_experiment) == (found, False)


def reference_z_squared(table, inside):
    """Of a difference of changes, straight from the rows."""
    y, is_after = table.y.to_numpy(), table.arm.to_numpy() == "B"
    pairs = [[y[rows & (is_after == side)] for side in (0, 1)] for rows in (inside, ~inside)]
    if not all(len(sample) for pair in pairs for sample in pair):
        return 0.0
    own, rest = (after.mean() - before.mean() for before, after in pairs)
    pace, residuals, variance = y[is_after].mean() - y[~is_after].mean(), y - y.mean(), 0.0
    for before, after in pairs:
        welch = before.var() / len(before) + after.var() / len(after)
        pooled = (
            before.var() / len(after)
            + after.var() / len(before)
            + (own - rest) ** 2 / (len(before) + len(after))
        )
        jump = 2 * (residuals**2).sum() / np.abs(residuals).sum()
        variance += max(
            welch,
            pooled,
            ((own - rest) / min(len(before), len(after))) ** 2,
            min(abs(own - rest), abs(pace)) * jump / (2 * min(len(before), len(after))),
        )
    return (own - rest) ** 2 / variance


@pytest.mark.parametrize("seed", range(12))
def test_a_full_beam_finds_the_best_by_brute_force(seed, monkeypatch, segment_leaves):
    rng, rows, sizes = np.random.default_rng(seed), 600, {"a": 2, "b": 3, "c": 4}
    table = pd.DataFrame({name: rng.choice(list("pqrs")[:size], rows) for name, size in sizes.items()})
    table["arm"] = rng.choice(["A", "B"], rows, p=[0.6, 0.4])
    inside = np.all([table[name] == "p" for name in list(sizes)[: 1 + seed % 3]], axis=0)
    table["y"] = rng.normal(size=rows) + (table.arm == "B") * (0.3 + seed % 4 * 2 * inside)
    runs, run = [], Beam.run

    def spy(beam, k, label):
        runs.append((beam, run(beam, k, label)))
        return runs[-1][1]

    monkeypatch.setattr(Beam, "run", spy)
    segment_leaves(250)
    assert oocsd.diff(table, target="y", by="arm").search.exact
    scores = []
    for length in (1, 2, 3):
        critical = (
            NormalDist().inv_cdf(0.05 / (2 * 3 * max(math.comb(3, n) for n in range(1, length + 1)))) ** 2
        )
        for names in combinations(sizes, length):
            for labels in product(*("pqrs"[: sizes[name]] for name in names)):
                matches = np.all([table[name] == label for name, label in zip(names, labels)], axis=0)
                penalties = sum(2 * math.log(sizes[name] + 1) for name in names)
                margin = reference_z_squared(table, matches) - critical - penalties
                scores.append(min(margin, 30 + (margin - 30) * 0.8**length))
    layers = next(layers for beam, layers in runs if isinstance(beam._objective, RateChange))
    assert max(one.scores.max(initial=-np.inf) for one in layers) == pytest.approx(max(scores), abs=1e-3)


@pytest.mark.parametrize(
    ("change", "is_numeric"),
    [
        ("uniform", False),
        ("proportional", True),
        ("rate", False),
        ("mix", True),
        ("both", False),
        ("both", True),
    ],
)
def test_a_slice_of_the_study(change, is_numeric):
    assert changes.verdict(3, is_numeric, change)


def test_a_uniform_change_is_said_to_be_one():
    table = shop()
    table = with_rate(table, 0.1 + 0.4 * (table.device == "phone") + 0.08 * (table.arm == "B"))
    periods = oocsd.diff(table, target="y", before="arm = 'A'", after="arm = 'B'")
    assert (periods.subgroups, periods.rest.contribution) == ([], periods.change)
    assert "Everything moved alike" in periods.to_text()
    assert not any(word in periods.to_html().partition("<body>")[2] for word in ("treatment", "effect"))
    assert "Every group responded alike" in oocsd.diff(table, target="y", by="arm").to_text()


def test_an_experiment_finds_who_responds_and_checks_it_on_held_out_rows():
    table = shop(rows=40_000)
    responds = (table.region == "n") & (table.arm == "B")
    table = with_rate(table, 0.1 + 0.4 * (table.device == "phone") + 0.2 * responds)
    result = oocsd.diff(table, target="y", by="arm", control="A", holdout=0.5)
    [one] = result.subgroups
    assert (one.description, one.kind, result.is_experiment) == ("region = n", "rate", True)
    assert one.holdout.interval[0] < 0.2 < one.holdout.interval[1]
    assert one.before.rows + one.after.rows == (table.region == "n").sum()
    assert 0.45 < one.holdout.after.rows / one.after.rows < 0.55
    assert all(word in result.to_text() for word in ("under control", "under treatment", "held-out"))
    assert oocsd.diff(table, target="y", by="arm", control="B").change == -result.change


def test_a_condition_that_only_leaves_out_noisy_rows_is_dropped():
    table = shop(rows=60_000)
    noise = np.random.default_rng(1).normal(size=len(table)) * np.where(table.device == "phone", 4, 1)
    table["y"] = noise + 0.5 * ((table.region == "n") & (table.arm == "B"))
    assert [one.description for one in oocsd.diff(table, target="y", by="arm").subgroups] == ["region = n"]


@pytest.mark.parametrize("side", ["A", "B"])
def test_a_value_of_one_side_is_a_finding(side, tmp_path):
    table = shop()
    table.loc[(table.arm == side) & (table.index % 10 == 0), "device"] = "watch"
    result = oocsd.diff(with_rate(table, 0.2 + 0.5 * (table.device == "watch")), target="y", by="arm")
    [saved] = result.to_dict()["subgroups"]
    assert (saved["description"], saved["kind"], saved["change"], saved["rate_part"]) == (
        "device = watch",
        "mix",
        None,
        0,
    )
    assert saved["before" if side == "B" else "after"] == {"rows": 0, "value": None}
    assert saved["contribution"] == pytest.approx(result.change, abs=0.02)
    assert "It occurs only under" in result.to_html()
    assert figures(oocsd.apply(result, with_rate(table, 0.5)))[0][:2] == ("device = watch", "mix")


def test_columns_that_mirror_the_sides_are_no_findings():
    table = shop()
    days = np.random.default_rng(0).integers(30, size=len(table)) + 31 * (table.arm == "B")
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")
    table["release"], table["tag"] = table.arm.map({"A": "v1", "B": "v2"}), table.arm.map({"B": "new"})
    result = oocsd.diff(with_rate(table, 0.2 + 0.1 * (table.arm == "B")), target="y", by="arm")
    assert (result.subgroups, result.mirrors) == ([], ["day", "release", "tag"])


def test_a_month_that_half_tells_the_sides_apart_is_in_no_finding(tmp_path):
    visits = oocsd.example(tmp_path / "visits.parquet", kind="visits")
    result = oocsd.diff(visits, target="bought", before="day < '2024-04-15'", after="day >= '2024-04-15'")
    assert (result.subgroups, result.mirrors) == ([], ["month"])
    assert "`--over day` can tell when and where" in result.to_text(None)


def test_a_total_tells_volume_from_level():
    table = shop(rows=30_000).assign(y=lambda rows: 10 + 20 * rows.luck).drop(columns="luck")
    is_after = table.arm == "B"
    table.loc[is_after & (table.region == "n"), "y"] *= 1.5
    table = pd.concat([table, table[is_after & (table.region == "s")]])
    result = oocsd.diff(table, target="y", before="arm = 'A'", after="arm = 'B'", total=True)
    assert {(one.description, one.kind) for one in result.subgroups} == {
        ("region = s", "mix"),
        ("region = n", "rate"),
    }
    assert all(
        one.contribution == pytest.approx(one.change) and abs(one.expected) < 0.2 * one.change
        for one in result.subgroups
    )


def test_few_whole_numbers_have_a_mean_and_flags_a_rate_of_ones():
    table = shop(rows=500)
    assert oocsd.diff(
        table.assign(y=(table.luck * 5).astype(int)), target="y", by="arm"
    ).mean == pytest.approx(2, abs=0.2)
    assert oocsd.diff(table.assign(y=(table.luck < 0.8) * 1), target="y", by="arm").positive == "1"


@pytest.mark.parametrize("source", ["both.parquet", "store"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"before": "month = 1", "after": "month >= 1"}, "the sides overlap: .* both hold for 4,000 rows"),
        ({"before": "month = 1", "after": "month = 3"}, "one side is empty: 'month = 3' has no rows"),
        ({"before": "month = 0", "after": "month = 3"}, "one side is empty: 'month = 0' has no rows"),
        ({"before": "month", "after": "month = 2"}, "--before must be true or false"),
        ({"before": "month = 1"}, "--before and --after go together"),
        ({"by": "region"}, "--by needs two values, and 'region' has 'north', 'south', 'west'"),
        ({"by": "month", "where": "month = 1"}, "--by needs two values, and 'month' has '1'"),
        ({"by": "month", "control": 7}, "no value '7'"),
        ({"by": "mnth"}, "did you mean 'month'"),
        ({}, "name the two sides"),
    ],
)
def test_bad_sides_get_one_clear_error(options, message, source, folder):
    with pytest.raises(oocsd.OocsdError, match=message):
        oocsd.diff(folder / source, target="plan", **options)


def test_sources_must_not_overlap(folder):
    with pytest.raises(oocsd.UsageError, match="the sides overlap: 1 file would be in both"):
        oocsd.diff(folder / "1.csv", folder / "*.csv", target="plan")
    with pytest.raises(oocsd.UsageError, match="a store must hold both sides"):
        oocsd.diff(folder / "store", folder / "store", target="plan")


@pytest.mark.parametrize("kind", ["classes", "ratio"])
def test_apply_takes_a_diff(kind, folder, tmp_path):
    result = oocsd.diff(
        folder / "both.parquet", **QUESTIONS[kind], **MONTHS, **PLAIN, output=tmp_path / "why.json"
    )
    for source in ("both.parquet", "store"):
        again = oocsd.apply(tmp_path / "why.json", folder / source)
        assert (figures(again), again.fresh) == (figures(result), False)
    later = months(1).assign(month=lambda rows: rows.month + 4)
    scored = oocsd.apply(result, later, before="month = 5", after="month = 6", fresh=True)
    assert all(one.significant for one in scored.subgroups)
    assert [one.earlier.change for one in scored.subgroups] == [one.change for one in result.subgroups]
    backwards = oocsd.apply(result, later, before="month = 6", after="month = 5", fresh=True)
    assert not any(one.significant for one in backwards.subgroups)
    one_side = oocsd.apply(result, later, output=tmp_path / "rows.parquet")
    flags = pd.read_parquet(tmp_path / "rows.parquet").filter(like="subgroup_").to_numpy()
    assert (flags == result.masks(later)).all()
    assert [(one.size, one.p_value) for one in one_side.subgroups] == [
        (size, None) for size in flags.sum(axis=0)
    ]
    assert "does not have both sides" in one_side.notes[-1]


def test_the_command_compares_two_files(cli, folder, tmp_path):
    files, saved = [folder / "1.csv", folder / "2.csv"], tmp_path / "why.json"
    outcome = cli(
        "diff", *files, "--target", "plan", "--exclude", "orders", "--exclude", "revenue", "-o", saved
    )
    assert "(1.csv; 4,000 rows)" in outcome.out
    document = json.loads(saved.read_text())
    assert {"rows", "value"} <= document["before"].keys() and "contribution" in document["rest"]
    keys = (
        "description sql conditions kind before after change interval contribution rate_part mix_part p_value"
    )
    assert set(keys.split()) <= document["subgroups"][0].keys()
    applied = cli("apply", saved, *files, "--format", "csv").out.splitlines()
    assert len(applied) == 2 + len(document["subgroups"]) and "all other rows" in applied[-1]


def test_the_report_keeps_text_as_text(tmp_path):
    table = shop().replace({"n": "<script>x</script>", "A": "<i>A"})
    table = with_rate(table, 0.2 + 0.3 * (table.region.str.contains("script") & (table.arm == "B")))
    page = oocsd.diff(write(tmp_path / "t.parquet", table), target="y", by="arm").to_html()
    assert "region = &lt;script&gt;x" in page and "<script>x" not in page and "<i>A" not in page


@needs_data
def test_june_against_september():
    result = oocsd.diff(
        DATA / "flights.parquet", target="arr_delay > 15", before="month = 6", after="month = 9"
    )
    assert (result.before.rows, result.after.rows, round(result.change, 3)) == (27075, 27010, -0.176)
    first = result.subgroups[0]
    assert (first.conditions[0].column, first.kind, result.mirrors) == ("dep_delay", "mix", ["time_hour"])


@pytest.mark.parametrize("start", [0, 0.0002])
def test_a_rate_that_starts_from_nothing_has_a_cause(start):
    table = shop()
    table = with_rate(table, start + 0.2 * ((table.region == "n") & (table.arm == "B")))
    assert [one.description for one in oocsd.diff(table, target="y", by="arm").subgroups] == ["region = n"]


@pytest.mark.parametrize("share", [0.3, 0.5])
def test_of_two_new_releases_the_bad_one_is_found(share):
    table = shop()
    is_third = np.random.default_rng(1).random(len(table)) < share
    table["release"] = np.where(table.arm == "A", "v1", np.where(is_third, "v3", "v2"))
    result = oocsd.diff(with_rate(table, 0.2 + 0.3 * (table.release == "v3")), target="y", by="arm")
    assert [one.description for one in result.subgroups] == ["release = v3"]


@pytest.mark.parametrize(
    ("column", "values", "is_experiment"),
    [
        ("month", ["March", "April"], False),
        ("label", ["Dec 2023 run", "Jan 2024 run"], False),
        ("week", ["W9", "W10"], False),
        ("stage", ["before", "after"], False),
        ("sex", ["female", "male"], False),
        ("cell", ["placebo", "drug"], True),
        ("testGroup", [0, 1], True),
    ],
)
def test_the_names_tell_the_first_side_and_an_experiment(column, values, is_experiment):
    table = with_rate(shop(rows=200), 0.5)
    table[column] = table.pop("arm").map(dict(zip("AB", values)))
    result = oocsd.diff(table, target="y", by=column)
    assert (result.before.name, result.is_experiment) == (f"{column} = {values[0]}", is_experiment)


def test_two_prices_have_a_total():
    table = shop(rows=500).assign(y=lambda rows: np.where(rows.luck < 0.5, 10.0, 50.0))
    assert oocsd.diff(table, target="y", by="arm", total=True).after.value == table.y[table.arm == "B"].sum()


@pytest.mark.parametrize("total", [False, True])
def test_one_outlier_makes_no_finding_and_hides_none(total):
    table = shop().assign(y=lambda rows: 100 * rows.luck, shelf=np.arange(20_000) % 9).drop(columns="luck")
    table.loc[table.index[table.arm == "A"][:2000], "region"] = "old"
    table.loc[table.index[table.arm == "B"][0], ["region", "y"]] = ["old", 1e6]
    result = oocsd.diff(table, target="y", by="arm", total=total)
    assert [one.description for one in result.subgroups] == ["region = old"] * total
    assert [(one.side, one.value) for one in result.huge_rows] == [("after", pytest.approx(1e6))]


def test_stray_rows_do_not_decide_the_split():
    table = shop()
    table.loc[[*table.index[table.arm == "B"][:3000], table.index[table.arm == "A"][0]], "device"] = "watch"
    table = with_rate(table, 0.2 + 0.5 * (table.device == "watch"))
    [one] = oocsd.diff(table, target="y", by="arm").subgroups
    assert (one.before.rows, one.rate_part, one.mix_part) == (1, 0, one.contribution)


def test_the_target_cannot_define_the_sides():
    with pytest.raises(oocsd.UsageError, match="differ by definition"):
        oocsd.diff(with_rate(shop(rows=200), 0.5), target="y", by="y")


@pytest.mark.parametrize("width", [80, 100, 200])
def test_the_table_fits_the_screen(width, folder):
    text = oocsd.diff(folder / "both.parquet", target="plan", **MONTHS, **PLAIN).to_text(width)
    assert max(map(len, text.splitlines())) <= width
    assert "region = west" in text and "…" not in text


@pytest.mark.parametrize("total", [False, True])
def test_huge_rows_are_named_and_the_rest_is_explained(total):
    table = noise.orders(0, 0.25)
    table.loc[0, "y"] *= 100
    table.loc[1, ["y", "period"]] = [-table.y[0] / 3, "before"]
    result = oocsd.diff(table, target="y", by="period", total=total)
    [one], usual = result.subgroups, table[2:]
    assert sorted(own.value for own in result.huge_rows) == pytest.approx(sorted(table.y[:2]))
    assert f"region = {table.region[0]}" in max(result.huge_rows, key=lambda own: own.value).description
    north = usual[usual.region == "north"].groupby("period").y.agg("sum" if total else "mean")
    assert (one.description, one.change) == (
        "region = north",
        pytest.approx(north["after"] - north["before"]),
    )
    assert one.contribution + result.rest.contribution == pytest.approx(result.change)
    huge = sum(own.contribution for own in result.huge_rows)
    assert result.others.contribution + huge == pytest.approx(result.rest.contribution)
    assert result.to_pandas().contribution.tolist()[1:] == pytest.approx(
        [*(own.contribution for own in result.huge_rows), result.others.contribution]
    )
    assert "by itself" in result.to_text() and "by itself" in result.to_html()


def daily(seed, weekend_rows, days):
    """Weekends have more rows, and a higher rate."""
    rng, dates = np.random.default_rng(seed), pd.date_range(*days)
    dates = dates.repeat(rng.poisson(np.where(dates.day_of_week > 4, weekend_rows, 600)))
    table = pd.DataFrame({"date": dates, "region": rng.choice(list("nsew"), len(dates))})
    return table.assign(y=rng.random(len(dates)) < np.where(dates.day_of_week > 4, 0.6, 0.1))


@pytest.mark.parametrize("total", [False, True])
def test_the_calendar_is_no_finding_but_busier_weekends_are(total):
    may, june = ("2024-05-01", "2024-05-31"), ("2024-06-01", "2024-06-30")  # 8 days of weekend, and 10
    calendar, busier = (
        oocsd.diff(daily(0, 900, may), daily(1, rows, june), target="y", total=total) for rows in (900, 1800)
    )
    assert calendar.subgroups == []
    assert [one.description for one in busier.subgroups] == ["weekday(date) in {Saturday, Sunday}"]


def test_a_shift_of_mix_is_listed_only_with_what_matters():
    table, rng = shop(rows=60_000).rename(columns={"arm": "month"}), np.random.default_rng(1)
    is_after = table.month == "B"
    table["device"] = np.where(rng.random(len(table)) < 0.3 + 0.3 * is_after, "phone", "desk")
    table["z"], table["app"] = (
        rng.normal(size=len(table)) - is_after,
        rng.random(len(table)) < 0.2 + 0.1 * is_after,
    )
    table = with_rate(table, 0.1 + 0.4 * (table.device == "phone") + 0.05 * table.app)
    assert [one.description for one in oocsd.diff(table, target="y", by="month").subgroups] == [
        "device = phone"
    ]


def test_a_line_shows_all_of_its_rows_and_the_change_leads():
    table = shop(rows=80_000).rename(columns={"arm": "month"})
    is_after, is_phone, is_north = table.month == "B", table.device == "phone", table.region == "n"
    table = with_rate(
        table, 0.5 + is_after * (0.1 + 0.12 * (table.region == "s") - 0.3 * (is_north & is_phone))
    )
    result = oocsd.diff(table, target="y", by="month")
    assert [one.description for one in result.subgroups] == ["region = s", "device = phone and region = n"]
    assert "rose</h1>" in result.to_html()


def test_findings_that_overlap_are_printed_with_all_of_their_rows():
    table = shop(rows=80_000).rename(columns={"arm": "month"})
    is_after, is_phone = table.month == "B", table.device == "phone"
    table = with_rate(table, 0.2 + is_after * (0.4 * (table.region == "n") + 0.1 * is_phone))
    result = oocsd.diff(table, target="y", by="month")
    second, rows = result.subgroups[1], table[is_phone].month.value_counts()
    assert (second.description, second.matching.after.rows) == ("device = phone", rows["B"])
    assert second.covered == (is_phone & (table.region == "n")).sum()
    assert f"{rows['A']:,} → {rows['B']:,}" in result.to_text()


def test_a_set_loses_the_values_that_earlier_findings_took():
    def month(seed, *days):
        dates = pd.date_range(*days)
        rows = 300 * (1 + seed * np.select([dates.day_of_week > 4, dates.day_of_week == 4], [3, 1], 0))
        dates, rng = dates.repeat(rows), np.random.default_rng(seed)
        return pd.DataFrame(
            {"date": dates, "y": rng.random(len(dates)) < np.where(dates.day_of_week > 3, 0.6, 0.1)}
        )

    found = oocsd.diff(
        month(0, "2024-04-01", "2024-04-28"), month(1, "2024-04-29", "2024-05-26"), target="y"
    ).subgroups
    assert found and not any(one.covered for one in found)


@pytest.mark.parametrize("is_numeric", [False, True])
@pytest.mark.parametrize("change", ["rate", "both"])
def test_a_long_table_gives_the_same_through_a_sample(change, is_numeric, monkeypatch):
    table, _ = changes.two_periods(3, is_numeric, change)
    whole = oocsd.diff(table, target="y", by="period")
    monkeypatch.setattr(plan, "FIRST_SAMPLE", 20_000)
    sampled = oocsd.diff(table, target="y", by="period")
    assert (whole.search.sample_rows, sampled.search.sample_rows) == (None, pytest.approx(25_000, rel=0.5))
    assert figures(sampled) == figures(whole)
