"""Lists, and text that --tags splits."""

import json
import random
from itertools import combinations

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import oocsd
from helpers import answer, assert_sql_selects_sizes, write
from oocsd.columns.conditions import describe
from oocsd.encoding import scans
from reference import scorer
from tags import service_log

NAMES = ["api", "it's", "new cart", "Retry", "été", "b_2", "7"]
CAUSES = {"endpoint = /pay and version = v2", "flags contains new_cart", "message contains timeout"}
EVERY = {"target": "y", "positive": "yes", "keep": "all", "k": 10_000, "depth": 3}
# Each from a row's tags to its cell.
FORMS = {
    "list": lambda rng, tags: [*tags, *tags[:1], *rng.choice([[], [None], [""]])],
    "separators": lambda rng, tags: (
        rng.choice([",", " ; ", "|", ", "]).join([*tags, *map(str.upper, tags[:1] * (rng.random() < 0.1))])
        + ","
    ),
    "json": lambda rng, tags: json.dumps(tags, ensure_ascii=False),
}


def tagged(seed, names=NAMES, rows=300):
    """`y` is mostly yes in the rows that have the first two names."""
    rng = random.Random(seed)
    flags = [
        [name for name in names if rng.random() < 0.4] if rng.random() < 0.9 else None for _ in range(rows)
    ]
    chances = [0.9 if set(names[:2]) <= set(own or ()) else 0.15 for own in flags]
    y = ["yes" if rng.random() < chance else "no" for chance in chances]
    return {"flags": flags, "zone": rng.choices("pq", k=rows), "n": [rng.randrange(50) for _ in y], "y": y}


def in_form(table, form, seed=0):
    rng = random.Random(seed)
    return table | {"flags": [None if own is None else FORMS[form](rng, own) for own in table["flags"]]}


def descriptions(result):
    return [one.description for one in result.subgroups]


def by_conditions(result):
    return {
        frozenset(conditions): (size, pytest.approx(quality)) for conditions, quality, size in answer(result)
    }


def brute_force(table, score, negate=False, depth=3):
    """The size and quality of every description that some row meets."""
    flags, everyone = table["flags"], set(range(len(table["y"])))
    groups = [{("zone", "=", zone): {n for n in everyone if table["zone"][n] == zone} for zone in "pq"}]
    if negate:
        groups[0] |= {("zone", "!=", zone): everyone - rows for (_, _, zone), rows in groups[0].items()}
    groups.append({("flags", "is missing", None): {n for n in everyone if flags[n] is None}})
    for tag in {tag for own in flags for tag in own or ()}:
        rows = {n for n in everyone if tag in (flags[n] or ())}
        tests = [("contains", rows), ("does not contain", everyone - rows)][: 1 + negate]
        groups.append({("flags", op, tag): own for op, own in tests})
    conditions, found = [(n, *pair) for n, group in enumerate(groups) for pair in group.items()], {}
    for chosen in (one for length in range(1, depth + 1) for one in combinations(conditions, length)):
        owners, names, members = zip(*chosen)
        if len(set(owners)) == len(owners) and (rows := set.intersection(*members)):
            found[frozenset(names)] = len(rows), score(rows)
    return found


@pytest.mark.parametrize("seed", range(9))
def test_itemsets_equal_brute_force(seed, tmp_path, segment_leaves, monkeypatch):
    segment_leaves(64)
    if seed % 2:  # each column is then read in a scan of its own
        monkeypatch.setattr(scans, "_MOST_SCAN_BYTES", 1)
    table, form, negate = tagged(seed), list(FORMS)[seed % 3], seed > 4
    path = write(tmp_path / "t.parquet", in_form(table, form, seed))
    if seed % 4 == 3:
        question, score = (
            {"target": "n", "positive": None, "quality": "mean", "size_exponent": 1},
            scorer(table["n"], "mean"),
        )
    else:
        question, score = {"quality": "ps"}, scorer(table["y"], "ps", "yes")
    options = {
        "tags": ["flags"],
        "columns": ["flags", "zone"],
        "negate": negate,
        "counter": ["bitmap", "fptree"][seed // 2 % 2],
    }
    found, expected = (
        oocsd.mine(path, **EVERY | question | options | {"k": 60}),
        brute_force(table, score, negate),
    )
    assert by_conditions(found) == {one: expected[one] for one in by_conditions(found)}
    best = sorted((quality for _, quality in expected.values()), reverse=True)
    assert [one.quality for one in found.subgroups] == pytest.approx(best[: len(found.subgroups)])
    assert len(found.subgroups) >= min(60, sum(one > 1e-9 for one in best))
    assert_sql_selects_sizes(path, found.subgroups[:15])


def test_sums_over_many_tags_both_rare_and_common_equal_brute_force(segment_leaves):
    segment_leaves(1024)
    rng, table = random.Random(0), tagged(0, rows=1500)
    table["flags"] = [[f"t{n}" for n in range(40) if rng.random() < 0.9 / (1 + n)] for _ in table["y"]]
    table["n"] = [n + 20 * ("t0" in own) + 40 * ("t30" in own) for n, own in zip(table["n"], table["flags"])]
    question = {"target": "n", "columns": ["flags", "zone"], "depth": 2}
    found = oocsd.mine(pa.table(table), **question, keep="all", k=200, size_exponent=1, estimate="none")
    expected = brute_force(table, lambda rows: np.mean([table["n"][one] for one in rows]), depth=2)
    assert [(one.size, pytest.approx(one.mean)) for one in found.subgroups] == [
        expected[frozenset(conditions)] for conditions, _, _ in answer(found)
    ]
    factors = oocsd.mine(pa.table(table), **question).factors.columns
    assert {one.column: (one.bands[1].size, pytest.approx(one.bands[1].level)) for one in factors} == {
        f"flags contains {tag}": expected[frozenset([("flags", "contains", tag)])] for tag in ("t0", "t30")
    }


@pytest.mark.parametrize("seed", range(2))
def test_one_command_names_the_three_causes_in_a_service_log(seed):
    found = oocsd.mine(service_log(seed), target="latency_ms", tags=["message"])
    assert sorted(descriptions(found)) == sorted(CAUSES)
    assert not any(one.within for one in found.subgroups)
    # The flag alone seldom takes a request past the p95, so there it is named within the other two.
    tail = oocsd.mine(service_log(seed), target="latency_ms", tags=["message"], quantile=0.95).subgroups
    named = [describe(own.conditions[len(one.conditions) :]) for one in tail for own in one.within or ()]
    assert {*named, *(one.description for one in tail)} == CAUSES


def test_a_log_as_text_gives_factors_held_out_tests_and_sql(cli, tmp_path):
    log, path = service_log(0, 6000), tmp_path / "log.csv"
    flags = pa.array([str(own) if own else None for own in log["flags"].to_pylist()])
    pyarrow.csv.write_csv(log.drop_columns("flags").append_column("flags", flags), path)
    notes = cli("mine", path, "--target", "latency_ms").err
    assert "single tags in 'flags', split it with --tags flags" in notes
    assert "single words in 'message', split it with --tags message" in notes
    found = oocsd.mine(
        path, target="latency_ms", tags=["flags", "message"], holdout=0.3, output=tmp_path / "r.html"
    )
    assert set(descriptions(found)) == CAUSES
    assert all(one.holdout.significant for one in found.subgroups)
    assert "'message' is split into words." in found.notes
    assert {one.column for one in found.factors.columns} == {
        "endpoint",
        "version",
        "flags contains new_cart",
        "message contains timeout",
    }
    assert "higher for rows with it" in (tmp_path / "r.html").read_text()
    whole = oocsd.mine(
        path, target="latency_ms", tags=["flags", "message"], exclude=["message contains timeout"]
    )
    assert set(descriptions(whole)) == CAUSES - {"message contains timeout"}
    assert_sql_selects_sizes(
        path, [*whole.subgroups, *(band for one in whole.factors.columns for band in one.bands)]
    )


@pytest.mark.parametrize(
    "cells",
    [
        ["Austin, TX", "Dallas, TX", "Reno, NV", "Elko, NV"],
        ["a", "b", "c"],
        ["on time", "a bit late", "very late"],
    ],
)
def test_plain_labels_get_no_suggestion(cells):
    table = pa.table({"x": cells * 20, "y": [True, False] * (10 * len(cells))})
    assert "--tags" not in " ".join(oocsd.mine(table, target="y").notes)


@pytest.mark.parametrize(
    "cells", [[",a,b,x,y,z,", ",a,x,y,z,", ",a,y,"], ["['a' 'b']", "['b' 'c']", "['a']"]]
)
def test_sorted_tags_and_numpys_lists_get_a_suggestion(cells):
    table = pa.table({"x": cells * 20, "y": [True, False] * (10 * len(cells))})
    assert "split it with --tags x" in " ".join(oocsd.mine(table, target="y").notes)


def test_only_the_most_frequent_tags_and_no_rare_words_are_kept():
    ids = [[number for number in range(1, 6) if row % number == 0] for row in range(60)]
    table = pa.table({"ids": ids, "weights": [[0.5]] * 60, "y": ["yes" if 5 in own else "no" for own in ids]})
    found = oocsd.mine(table, **EVERY, max_values=4, negate=True)
    assert {one.value for subgroup in found.subgroups for one in subgroup.conditions} <= {*"1234"}
    assert not found.search.exact
    assert "Skipped 'weights' as nested or binary." in found.notes
    assert descriptions(oocsd.mine(table, **EVERY))[0] == "ids contains 5"
    texts = (
        ["ask for Alice, alice or ALICE"] * 4
        + ["call Bob at the desk"] * 5
        + ["ask for the call at desk"] * 40
    )
    found = oocsd.mine(pa.table({"text": texts, "y": ["yes"] * 9 + ["no"] * 40}), **EVERY, tags=["text"])
    assert "text contains bob" in descriptions(found)
    assert "alice" not in found.to_json().lower()


@pytest.mark.parametrize("form", ["list", "separators"])
def test_a_store_follows_its_files_as_tags_come_and_go(form, tmp_path, segment_leaves):
    segment_leaves(128)
    parts = [tagged(0, NAMES[:3]), tagged(1, NAMES[2:5]), tagged(2, NAMES[4:])]
    parts[1]["y"][:200] = [None] * 200
    paths = [write(tmp_path / f"{n}.parquet", in_form(part, form)) for n, part in enumerate(parts)]
    store, question = (
        tmp_path / "store",
        EVERY | {"depth": 2, "tags": ["flags"], "exclude": ["n"], "negate": True},
    )

    def assert_same_as(files, **more):
        stored, plain = (oocsd.mine(one, **question | more) for one in (store, files))
        assert (answer(stored), stored.hypotheses) == (answer(plain), plain.hypotheses)
        assert [one.sql for one in stored.subgroups] == [one.sql for one in plain.subgroups]

    oocsd.build(paths[:2], store, target="y", tags=["flags"], unit="n")
    question |= {"no_unit": True}
    assert_same_as(paths[:2])
    oocsd.append(store, paths[2])
    assert_same_as(paths)
    for test in (
        "list_contains(flags, 'Retry')",
        "NOT list_contains(flags, 'api')",
        "flags IS NULL OR zone = 'p'",
        "NOT list_has(flags, 'nowhere')",
    ):
        assert_same_as(paths, where=test)
    assert_same_as(paths, target="list_contains(flags, '7')", positive="true", exclude=["n", "y"], depth=1)
    oocsd.remove(store, paths[0])
    assert_same_as(paths[1:], exclude=["n", "flags contains 7"])
    oocsd.append(store, extra := write(tmp_path / "extra.parquet", in_form(tagged(3, ["fresh", "7"]), form)))
    assert_same_as([*paths[1:], extra])
    assert {one.name: one.values for one in oocsd.verify(store).columns}["flags"] == 6
    with pytest.raises(oocsd.UsageError, match="keeps only the tags of 'flags'"):
        oocsd.mine(store, where="len(flags) > 1")


def test_json_lists_may_be_members_and_may_all_be_empty_in_a_file(save, tmp_path):
    def lines(name, *lists):
        return save(
            "".join(
                json.dumps({"user": {"roles": own}, "y": "admin" in (own or ())}) + "\n" for own in lists
            ),
            name,
        )

    oocsd.build(lines("a.jsonl", *[["admin", "dev"], ["dev"], ["ops"]] * 20), tmp_path / "store", target="y")
    oocsd.append(tmp_path / "store", lines("b.jsonl", [], []))
    oocsd.append(tmp_path / "store", lines("c.jsonl", None))
    found = oocsd.mine(tmp_path / "store", columns=["user"])
    assert (found.rows, descriptions(found)) == (63, ["user.roles contains admin"])


def test_a_store_says_when_it_has_dropped_a_tag(tmp_path):
    table = pa.table({"flags": [["a"], ["a", "b"], ["a"]] * 9, "y": ["yes", "no", "no"] * 9})
    oocsd.build(table, tmp_path / "store", target="y", max_values=1)
    with pytest.raises(oocsd.UsageError, match="'b' is not among them"):
        oocsd.mine(tmp_path / "store", where="list_contains(flags, 'b')")
    with pytest.raises(oocsd.UsageError, match="cannot tell which rows have flags contains b"):
        oocsd.apply(oocsd.mine(table, **EVERY | {"positive": "no"}), tmp_path / "store")
    with pytest.raises(oocsd.DataError, match="'flags' is a list in the store"):
        oocsd.append(tmp_path / "store", pa.table({"flags": ["a,b"], "y": ["no"]}))


@pytest.mark.parametrize("form", FORMS)
def test_saved_rules_apply_to_new_data_in_any_form(form, tmp_path):
    saved, new = tmp_path / "rules.json", tagged(1, NAMES[1:])
    found = oocsd.mine(
        pa.table(in_form(tagged(0), "separators")),
        **EVERY | {"k": 40},
        tags=["flags"],
        exclude=["n"],
        negate=True,
        output=saved,
    )
    path, truth = (
        write(tmp_path / "new.parquet", in_form(new, form)),
        brute_force(new | {"flags": [*new["flags"], ["api"]]}, len, negate=True),
    )
    sizes = [truth.get(frozenset(conditions), (0,))[0] for conditions, _, _ in answer(found)]
    oocsd.build(path, tmp_path / "store", target="y", tags=["flags"])
    for source in (path, tmp_path / "store"):
        applied = oocsd.apply(saved, source)
        assert [one.size for one in applied.subgroups] == sizes
        assert_sql_selects_sizes(path, applied.subgroups)
        largest = max(applied.subgroups, key=lambda one: one.size * ("contains" in one.rule))
        assert largest.check().subgroups[0].size == largest.size
    assert found.masks(path).sum(axis=0).tolist() == sizes
    oocsd.apply(saved, path, output=tmp_path / "rows.parquet")
    [(last, cells)] = duckdb.sql(
        f"SELECT count_if(subgroup_40), list(flags) FROM '{tmp_path}/rows.parquet'"
    ).fetchall()
    assert (last, cells) == (sizes[-1], in_form(new, form)["flags"])
    assert 0 in sizes and max(sizes) > 0


@pytest.mark.parametrize("form", ["list", "separators"])
def test_printed_conditions_read_back_in_rules_and_filters(form, tmp_path):
    names = [
        "Retry",
        "this and that",
        "a (b",
        "x\ty",
        "it's",
        "7",
        "été",
        *['a,"b"', "retry"] * (form == "list"),
    ]
    path, asked = (
        write(tmp_path / "t.parquet", in_form(tagged(0, names), form)),
        {"target": "y", "tags": ["flags"]},
    )
    oocsd.build(path, tmp_path / "store", **asked)
    singles = oocsd.mine(
        path, **asked, columns=["flags"], keep="all", quality="chi2", depth=1, k=99, negate=True
    )
    found = [*singles.subgroups, *oocsd.mine(path, **asked, keep="all", k=2).subgroups]
    assert len(found) == 2 * len(names) + 3
    for source in (path, tmp_path / "store"):
        checked = oocsd.check(source, **asked, rule=[one.description for one in found])
        assert [one.size for one in checked.subgroups] == [one.size for one in found]
        assert_sql_selects_sizes(path, checked.subgroups)
        assert checked.masks(path).sum(axis=0).tolist() == [one.size for one in found]
        for one in (found[1], found[-1]):
            assert oocsd.mine(source, **asked, where=one.description, depth=1).rows == one.size
        with pytest.raises(oocsd.UsageError, match="'flags' has no value 'retri'; did you mean"):
            oocsd.check(source, **asked, rule="zone = p and flags contains retri")


def test_diff_and_bump_name_tags(tmp_path):
    new = tagged(1, rows=3000)
    old = tagged(2, rows=3000) | {"y": np.random.default_rng(0).choice(["yes", "no"], 3000, p=[0.15, 0.85])}
    path = write(tmp_path / "new.parquet", new)
    changes = oocsd.diff(write(tmp_path / "old.parquet", old), path, target="y", positive="yes")
    assert descriptions(changes) == ["flags contains api and flags contains it's"]
    hunt = oocsd.bump(path, target="y", positive="yes", pureness=[0.8])
    assert hunt.curve[0].boxes[0].description == "flags contains api and flags contains it's"
    assert "commonest values" not in " ".join(hunt.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tags": ["flag"]}, "no column 'flag'"),
        ({"tags": ["n"]}, "--tags splits text, but 'n' is BIGINT"),
        ({"tags": ["zone"], "categorical": ["zone"]}, "cannot be both --tags and"),
        ({"exclude": ["flags contains apu"]}, "no tag 'flags contains apu'"),
    ],
)
def test_bad_options_get_one_error(options, message):
    with pytest.raises(oocsd.UsageError, match=message):
        oocsd.mine(pa.table(tagged(0)), target="y", **options)
