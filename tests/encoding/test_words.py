"""Words among numbers or dates are values of their own, in every command and in a finding's SQL."""

import itertools
import json

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import oocsd
from helpers import answer, best

WORDS = ["At-Large", ">1000", "trace"]
VALUES = {
    "whole": lambda n: str(n),
    "money": lambda n: f"${n * 25.25:,.2f}",
    "date": lambda n: f"{pd.Timestamp('2024-01-01') + pd.Timedelta(days=n):%d/%m/%Y}",
    "duration": lambda n: f"{n}h 30m",
}


def table(seed=0, kind="whole", rows=1500, risky="At-Large"):
    """`x` has values, three words, rare words and missing cells. `n` is its number, where it has one."""
    rng = np.random.default_rng(seed)
    n, role = (
        rng.integers(0, 100, rows),
        rng.choice([*WORDS, "rare", "", "n/a", "value"], rows, p=[0.05] * 6 + [0.7]),
    )
    cells = {"value": list(map(VALUES[kind], n.tolist())), "rare": [f"secret{row}" for row in range(rows)]}
    frame = pd.DataFrame({"x": [cells[one][row] if one in cells else one for row, one in enumerate(role)]})
    frame["g"], frame["arm"] = rng.choice(list("pq"), rows), rng.choice(list("AB"), rows)
    frame["y"] = (rng.random(rows) < 0.05 + 0.8 * ((role == risky) | ((role == "value") & (n > 80)))).astype(
        int
    )
    return frame, np.where(role == "value", n, np.nan), role


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def sizes_by_sql(paths, subgroups):
    rows = f"read_csv({list(map(str, paths))}, all_varchar = true)"
    return [duckdb.sql(f"SELECT count(*) FROM {rows} WHERE {one.sql}").fetchall()[0][0] for one in subgroups]


def sizes(subgroups):
    return [one.size for one in subgroups]


@pytest.mark.parametrize(
    ("risky", "description"),
    [("At-Large", "x = At-Large"), (">1000", 'x = ">1000"'), ("rare", "x is other text")],
)
def test_a_word_is_a_finding_beside_a_threshold(risky, description, tmp_path):
    frame, n, role = table(risky=risky)
    for source in (saved(frame, tmp_path / "t.csv"), frame):
        result = oocsd.mine(source, target="y")
        assert [(one.description, one.size) for one in result.subgroups] == [
            ("x > 80", (n > 80).sum()),
            (description, (role == risky).sum()),
        ]
        assert [one.mine(keep="all").rows for one in result.subgroups] == sizes(result.subgroups)
        assert all("secret" not in text for text in (result.to_json(), result.to_html(), result.to_csv()))
    assert "other text" in result.to_html() and result.search.exact


@pytest.mark.parametrize(("seed", "counter"), [(0, "bitmap"), (1, "fptree"), (2, "cubes")])
def test_the_best_subgroups_are_those_of_brute_force(seed, counter, tmp_path, force_cubes):
    frame, n, role = table(seed, rows=600, risky=["trace", "rare", ""][seed])
    path = saved(frame, tmp_path / "t.csv")
    [cuts] = [
        one.cuts for one in oocsd.build(path, tmp_path / "store", target="y").columns if one.name == "x"
    ]
    on_x = [
        *(n <= cut for cut in cuts),
        *(n > cut for cut in cuts),
        *(role == one for one in (*WORDS, "rare")),
    ]
    on_x.append(np.isin(role, ["", "n/a"]))
    others = [[(frame[name] == value).to_numpy() for value in set(frame[name])] for name in ("g", "arm")]
    pairs = [a & b for own in itertools.combinations([on_x, *others], 2) for a, b in itertools.product(*own)]
    ranges = [(n > low) & (n <= high) for low, high in itertools.combinations(cuts, 2)]
    masks = [*on_x, *others[0], *others[1], *pairs, *ranges]
    qualities = sorted((frame.y[mask].sum() - mask.sum() * frame.y.mean() for mask in masks), reverse=True)
    if counter == "cubes":
        force_cubes()
    options = {
        "keep": "all",
        "depth": 2,
        "k": 30,
        "positive": 1,
        "counter": counter.replace("cubes", "bitmap"),
    }
    for result in (oocsd.mine(path, target="y", **options), oocsd.mine(tmp_path / "store", **options)):
        assert [one.quality for one in result.subgroups] == pytest.approx(qualities[:30])


@pytest.mark.parametrize("kind", VALUES)
def test_every_way_to_count_a_rule_agrees(kind, tmp_path):
    frame, *_ = table(1, kind, rows=500)
    path, question = saved(frame, tmp_path / "t.csv"), {"keep": "all", "depth": 1, "k": 200}
    store = oocsd.build(path, tmp_path / "store", target="y", no_time_parts=True)
    for positive in (0, 1):
        result = oocsd.mine(path, target="y", positive=positive, no_time_parts=True, **question)
        assert answer(oocsd.mine(store, positive=positive, **question)) == answer(result)
        result.save(rules := tmp_path / "rules.json")
        applied = oocsd.apply(rules, path, output=tmp_path / "rows.parquet")
        counts = [sizes(one.subgroups) for one in (applied, oocsd.apply(rules, store))]
        counts += [sizes_by_sql([path], one.subgroups) for one in (result, applied)]
        assert [*counts, result.masks(frame).sum(axis=0).tolist()] == [sizes(result.subgroups)] * 5
    assert set(pq.read_table(tmp_path / "rows.parquet")["x"].to_pylist()) >= set(WORDS)


@pytest.mark.parametrize("risky", ["At-Large", "rare", ""])
def test_a_plan_counts_its_boxes_as_their_sql_does(risky, tmp_path):
    frame, n, role = table(risky=risky)
    path = saved(frame, tmp_path / "t.csv")
    plan = oocsd.bump(path, target="y", pureness=0.4, restarts=3, generations=3, halvings=2)
    [point] = plan.curve
    assert sizes_by_sql([path], point.boxes) == sizes(point.boxes)
    assert (
        oocsd.apply(plan, path).subgroups[0].size
        == point.train.size
        >= (n > 85).sum() + (role == risky).sum()
    )
    assert "secret" not in plan.to_json()


def test_a_word_can_be_what_moved():
    before, after = (table(seed, rows=4000, risky=risky)[0] for seed, risky in enumerate(["none", "trace"]))
    assert [one.description for one in oocsd.diff(before, after, target="y").subgroups] == ["x = trace"]


@pytest.mark.parametrize(
    ("where", "test"),
    [
        ("x = 'trace'", lambda n, role: role == "trace"),
        ("x != 'trace'", lambda n, role: ~np.isin(role, ["trace", "", "n/a"])),
        ("x IN ('>1000', 'trace')", lambda n, role: np.isin(role, [">1000", "trace"])),
        ("x IS NULL", lambda n, role: np.isin(role, ["", "n/a"])),
        ("x > 50", lambda n, role: n > 50),
        ("x != 7", lambda n, role: (n != 7) & ~np.isin(role, ["", "n/a"])),
        ("TRY_CAST(x AS DOUBLE) > 50", lambda n, role: n > 50),
        ("try_cast(x as double) IS NULL", lambda n, role: np.isnan(n)),
    ],
)
def test_a_filter_tests_words_and_numbers_apart(where, test, tmp_path):
    frame, n, role = table()
    path = saved(frame, tmp_path / "t.csv")
    for source in (path, oocsd.build(path, tmp_path / "store", target="y")):
        result = oocsd.mine(source, target="y", where=where, keep="all")
        assert result.rows == test(n, role).sum()
        assert sizes_by_sql([path], result.subgroups) == sizes(result.subgroups)


@pytest.mark.parametrize("options", [{"target": "y", "where": "x + 0 > 50"}, {"target": "x > 50"}])
def test_a_threshold_in_a_filter_or_target_must_say_what_becomes_of_words(options):
    frame, n, _ = table()
    with pytest.raises(oocsd.DataError, match=r'write TRY_CAST\("x" AS DOUBLE\)'):
        oocsd.mine(frame, **options)
    advised = {name: text.replace("x", 'TRY_CAST("x" AS DOUBLE)') for name, text in options.items()}
    assert oocsd.mine(frame, **advised).rows == ((n > 50) if "where" in options else (n >= 0)).sum()


@pytest.mark.parametrize("kind", ["whole", "date"])
def test_appended_words_get_codes_and_removed_ones_lose_them(kind, tmp_path):
    frames = [table(seed, kind, risky="trace")[0] for seed in range(3)]
    frames[0] = frames[0][frames[0].x.str.match(r"\d|$")]
    frames[1] = frames[1][frames[1].x != "trace"]
    paths = [saved(frame, tmp_path / f"{number}.csv") for number, frame in enumerate(frames)]
    store = oocsd.build(paths[0], tmp_path / "store", target="y")
    for path in paths[1:]:
        oocsd.append(store, path)
    assert "x = trace" in [one.description for one in oocsd.mine(store).subgroups]
    for positive in (0, 1):
        found = oocsd.mine(store, keep="all", depth=1, k=99, positive=positive).subgroups
        assert sizes_by_sql(paths, found) == sizes(found)
    assert b"secret" not in (tmp_path / "store/manifest.oocsd").read_bytes()
    assert "trace" not in str(
        oocsd.mine(oocsd.remove(store, paths[2]), keep="all", depth=1, k=99, positive=0)
    )


def test_rules_hold_on_data_with_other_words_or_none(tmp_path):
    frame, n, role = table(risky="")
    plain = pd.DataFrame({"x": n, "g": frame.g, "arm": frame.arm, "y": frame.y})
    plain.loc[np.isnan(n), "y"] = 1
    found = oocsd.mine(plain, target="y")
    assert [one.description for one in found.subgroups] == ["x is missing", "x > 80"]
    expected = [np.isin(role, ["", "n/a"]).sum(), (n > 80).sum()]
    assert sizes(oocsd.apply(found, frame).subgroups) == found.masks(frame).sum(axis=0).tolist() == expected
    assert sizes(oocsd.apply(oocsd.mine(table()[0], target="y"), plain).subgroups) == [(n > 80).sum(), 0]


def test_a_query_passes_words_on(tmp_path):
    path = saved(table()[0], tmp_path / "t.csv")
    assert answer(oocsd.mine(path, target="y", sql="SELECT x, y FROM t")) == answer(
        oocsd.mine(path, target="y")
    )


def test_codes_among_numbers_stop_no_run_and_a_column_of_mostly_words_is_labels(column):
    assert column([*range(700_000, 700_098), "C700098", "C700099"])[0] == "integer"
    assert column([*range(70), *(f"PC {n}" for n in range(30))])[0] == "integer"
    assert column(["1989, June", "2006, March"] * 20 + ["1999"])[:2] == (
        "text",
        ["1989, June", "1999", "2006, March"],
    )
    assert column([*range(1, 9), "At-Large"] * 12)[:2] == ("integer", [1, 2, 3, 4, 5, 6, 7])
    assert column([1, 2, "3+"] * 12)[:2] == ("text", ["1", "2", "3+"])


@pytest.mark.parametrize("word", ["0x1F", "1_0", "€31"])
def test_no_word_passes_for_a_number(word, save):
    rows = "".join(f"${n},0\n" for n in range(40)) + f"{word},1\n" * 12
    assert best(save("x,y\n" + rows)) == (f'x = "{word}"', 12)


def test_a_saved_condition_says_what_it_tests():
    result = oocsd.mine(table()[0], target="y")
    assert [one["conditions"] for one in json.loads(result.to_json())["subgroups"]] == [
        [{"column": "x", "op": ">", "value": 80, "on": "values"}],
        [{"column": "x", "op": "=", "value": "At-Large", "on": "text"}],
    ]


def test_a_word_needs_five_rows_to_be_named(save):
    cells = [*map(str, range(100)), *["statewide"] * 5, *["ask Ann"] * 4]
    path = save("x,y\n" + "".join(f"{cell},{int(not cell.isdigit())}\n" for cell in cells))
    found = {one.description: one.size for one in oocsd.mine(path, target="y", keep="all", depth=1).subgroups}
    assert (found["x = statewide"], found["x is other text"]) == (5, 4)
    assert not any("Ann" in description for description in found)
