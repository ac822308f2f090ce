"""What oocsd prints, it reads back: in `--rule` and in `--where`, on a source and on a store."""

import datetime as dt
import decimal
import json
from dataclasses import asdict

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import oocsd
from helpers import assert_sql_selects_sizes, write
from oocsd.columns.conditions import Condition, describe, in_full
from oocsd.counting.codebook import Codebook
from oocsd.store.manifest import open_store
from oocsd.tree.schema import FIRST_VALUE, MISSING

NAMES = [
    *(
        "a",
        "a-b",
        "b",
        "Monthly Charges ($)",
        "x and z",
        "not sure",
        "size <= 5",
        "2nd",
        "select",
        'say "hi"',
    ),
    *("it's", "é", "is missing", "(n)", "line\nbreak", "missing", "in", "every row", " padded "),
]
LABELS = [
    *(
        "Month-to-month",
        "Bank transfer (automatic)",
        "a",
        "b",
        "R and D",
        "x OR a = b",
        "OR",
        "rock and",
        "'q'",
    ),
    *(
        '5" nail',
        "it's",
        "a, b",
        "{}",
        "",
        ">50K",
        "<=50K",
        "007",
        "7",
        "1-2",
        "NULL",
        "true",
        "smile :)",
        "(0",
    ),
    *(
        "tab\there",
        "C:\\new",
        "lower(a)",
        "-- no",
        "a;b",
        "missing",
        "cafe\u0301",
        "2024-01-01",
        "= 1",
        "a < b",
    ),
]
ROWS = 600


def awkward_table(seed):
    rng = np.random.default_rng(seed)

    def some(values, type=None):
        return pa.array(
            [values[n] for n in rng.integers(len(values), size=ROWS)], type, mask=rng.random(ROWS) < 0.1
        )

    start = dt.datetime(2022, 1, 1)
    moments = [start + dt.timedelta(minutes=int(one)) for one in rng.integers(10**6 + 10**5, size=400)]
    sizes = ["S", "M or L", "XL", "<XS"]
    kinds = [
        *(some(list(part)) for part in np.array_split(rng.permutation(LABELS), 3)),
        some(range(-20, 90)),
        some([*rng.normal(0, 1e-4, 50), float("nan"), float("inf")], pa.float32()),
        some([0.1, 1e-05, 2.5, 1e22]),
        some([round(decimal.Decimal(10**8 * n) / 7, 12) for n in range(9)]),
        some([True, False]),
        some([[], ["new_cart"], ["a or b", "new_cart"], ["it's", "a, b"]]),
        some(moments, pa.timestamp("us", "UTC" if seed % 2 else None)),
        some([one.date() for one in moments[:40]]),
        some([one.time() for one in moments]),
        some([one - start for one in moments]),
        pa.array(pd.Categorical(rng.choice(sizes, ROWS), sizes, ordered=True)),
    ]
    return dict(zip(map(str, rng.permutation(NAMES)), kinds)) | {"y": rng.random(ROWS) < 0.4}


def offered(column, rng):
    """Some of each kind of condition that a search or a bump can put on it."""
    book = Codebook(0, column)
    found = [(book.missing,), (book.condition("is not missing"),), *((one,) for one in book.words.values())]
    if column.split:
        return found
    if column.tag_of:
        return [(book.condition("=", value),) for value in (True, False)]
    if column.cuts is None:
        found += [(book.condition("=", value),) for value in list(book.codes)[:12]]
        found += [(one,) for one in book.stretches(True)] if column.order else []
        found += [(one,) for one in book.arcs([(5, 3), (6, 2), (2, 4)])] if column.cycle else []
    for _ in range(3):
        codes = range(FIRST_VALUE, column.codes)
        if column.cuts is None:
            chosen = set(rng.choice(codes, rng.integers(1, min(len(codes), 9)), replace=False).tolist())
        else:
            low, high = np.sort(rng.choice(len(column.all_cuts) + 2, 2, replace=False)).tolist()
            found.append(book.between(low, high, is_tuned=True))
            chosen = set(codes[(first := rng.integers(len(codes))) : first + 2])
        if not column.has_words:
            found.append(
                tuple(
                    book.conditions(chosen | {MISSING} if rng.random() < 0.5 else chosen, {MISSING, *codes})
                )
            )
    return [one for one in found if one and one[0].op != "is other text"]


def assert_round_trips(source, store, seed):
    rng, schema = np.random.default_rng(seed), open_store(store).forest.schema
    by_column = [offered(schema.columns[place], rng) for place in schema.predictors]
    rules = [one for own in by_column for one in own]
    for _ in range(20):
        columns = (by_column[n] for n in rng.choice(len(by_column), min(3, len(by_column)), replace=False))
        rules.append(tuple(one for own in columns for one in own[rng.integers(len(own))]))
    # The sizes to match are counted from the conditions themselves, as `apply` does.
    saved = oocsd.mine(store, keep="all", k=1, depth=1).to_dict()
    saved["subgroups"] = [saved["subgroups"][0] | {"conditions": [c.to_dict() for c in one]} for one in rules]
    saved["columns"] = {name: asdict(type) for name, type in schema.types.items()}
    (path := store.with_suffix(".json")).write_text(json.dumps(saved))
    sizes = [one.size for one in oocsd.apply(path, store).subgroups]
    texts = list(map(describe, rules))
    checked = oocsd.check(source, target="y", rule=texts, no_unit=True)
    assert dict(zip(texts, (one.size for one in checked.subgroups))) == dict(zip(texts, sizes))
    assert checked.masks(source).sum(axis=0).tolist() == sizes
    some = rng.choice(np.flatnonzero(np.array(sizes) > 30), 12, replace=False)
    on_store = oocsd.check(store, rule=[texts[n] for n in some], no_unit=True)
    assert [one.size for one in on_store.subgroups] == [sizes[n] for n in some]
    for n, origin in zip(some, [source, store] * 2):
        assert (
            oocsd.check(origin, target="y", rule="every row", where=texts[n], no_unit=True).rows == sizes[n]
        )
    return checked


@pytest.mark.parametrize("seed", range(2))
def test_every_description_selects_its_own_rows(seed, tmp_path):
    source = write(tmp_path / "table.parquet", awkward_table(seed))
    oocsd.build(source, tmp_path / "store", target="y")
    checked = assert_round_trips(source, tmp_path / "store", seed)
    assert_sql_selects_sizes(source, [one for one in checked.subgroups[::5] if one.description.isascii()])


def test_so_do_those_on_words_among_numbers_and_on_labels_in_several_spellings(tmp_path):
    rng = np.random.default_rng(0)
    table = {
        "dose": rng.choice([*map(str, range(60)), *[">1000", "trace", "not done", ""] * 3], ROWS),
        "city": rng.choice(["Oslo", "oslo", "OSLO", "New York", "Bergen", ""], ROWS),
        "y": rng.choice(["p", "q"], ROWS),
    }
    pd.DataFrame(table).to_csv(source := tmp_path / "table.csv", index=False)
    oocsd.build(source, tmp_path / "store", target="y")
    texts = [one.description for one in assert_round_trips(source, tmp_path / "store", 0).subgroups]
    assert {'dose = ">1000"', "dose is not missing or text"} < set(texts)
    rules = ["dose > 99 or missing", "dose > 99 or missing or text", "dose > 99 or dose IS NULL -- blank"]
    blanks, others = (table["dose"] == "").sum(), (~np.char.isdigit(table["dose"])).sum()
    assert [one.size for one in oocsd.check(source, target="y", rule=rules).subgroups] == [
        blanks,
        others,
        blanks,
    ]


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    rng = np.random.default_rng(0)
    table = {name: rng.choice(["Oslo", "Rome", "New York"], 200) for name in ("home", "work")}
    table |= {"age": rng.integers(18, 80, 200), "Paid Total": rng.random(200), "y": rng.random(200) < 0.5}
    table["day"] = np.datetime64("2024-03-01") + rng.integers(10, size=200)
    return write(tmp_path_factory.mktemp("people") / "people.parquet", table)


def test_sql_may_stand_for_any_condition(people):
    rules = {
        "home = work": "home = work",
        "HOME = new york AND age BETWEEN 30 AND 50": "home = 'New York' and age between 30 and 50",
        "not (home = Oslo or 30 <= age < 40) and paid total>=.5": (
            """home != 'Oslo' and (age < 30 or age > 39) and "Paid Total" >= 0.5"""
        ),
        "home = CASE WHEN age > 40 AND work = home THEN work END": "age > 40 and work = home",
        "(age + 1) * 2 > 99 and work IN ('Rome', 'a and b') -- and age < 0": "age > 48 and work = 'Rome'",
        "home = Oslo or work = Oslo and day < 2024-03-05": "home = 'Oslo' or work = 'Oslo' and day(day) < 5",
        "(home) = work and age > 0": "home = work",
        "home = 'Paris'": "false",
    }
    found = oocsd.check(people, target="y", rule=list(rules))
    assert_sql_selects_sizes(people, found.subgroups)
    frame = duckdb.read_parquet(str(people))
    sizes = [len(frame.filter(sql)) for sql in rules.values()]
    assert [one.size for one in found.subgroups] == sizes == found.masks(people).sum(axis=0).tolist()
    assert [len(one.conditions) for one in found.subgroups] == [1, 2, 2, 1, 2, 1, 2, 1]


def test_a_filter_in_words_refuses_a_mistyped_label_but_not_later_data_without_it(people, tmp_path):
    for source in (people, oocsd.build(people, tmp_path / "all")):
        with pytest.raises(oocsd.UsageError, match="did you mean 'Oslo'"):
            oocsd.mine(source, target="y", where="home != Olso")
    store = oocsd.build(people, tmp_path / "some", target="y", where="home != New York")
    later = pd.read_parquet(people).query("home == 'Rome'").assign(age=99)
    assert oocsd.append(store, later).rows == store.rows + len(later)
    assert oocsd.check(store, rule="age > 90").subgroups[0].mine(depth=1).rows == len(later)


def test_a_findings_rule_spells_out_what_its_description_cuts_short(tmp_path):
    labels = tuple(f"v{n}" for n in range(20))
    table = pd.DataFrame(
        {"a": [*labels, "other"] * 10, "x": ["low", "rare", *map(str, range(103))] * 2, "y": [0, 1] * 105}
    )
    box = (Condition("a", "in", labels), Condition("x", "is other text", ("low",), is_mixed=True))
    assert "20 values in all" in describe(box)
    assert oocsd.check(table, target="y", rule=in_full([box])).subgroups[0].size == 2


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("age > 3 and Paid Totl > 1", "no column 'Paid Totl'; did you mean 'Paid Total'?"),
        ("home = Olso", "'home' has no value 'Olso'; did you mean 'Oslo'"),
        ("home = Oslo and", "at its end: a condition is missing"),
        ("home = Oslo and age > old", "at 'old': 'age' needs a number"),
        ("age > 60 & home = Oslo", "at '& home = Oslo': expected 'and' or 'or'"),
        ("age = 60-70", "a range is written as in"),
        ("age in 60-70 and home = Oslo", "a range is written as in"),
        ("└ and age > 60", "put that finding's rule in place of the └"),
        ("age 30", "at '30': after 'age', expected =, !="),
        ("age => 30", "at '=> 30': write >= or <="),
        ("age >", "at its end: a value is missing"),
        ("age > 3 and (home = Oslo", "at '(home = Oslo': this bracket is never closed"),
        ("age > 3)", "at ')': this bracket was never opened"),
        ("home in {Oslo, Rome", "at 'Rome': expected a value, and then a comma or }"),
        ("home in {Oslo, ... 20 values in all}", "this list was cut short"),
        ("home > Oslo", "'home' holds labels, which have no order"),
        ("day > 2024-13-01", "at '2024-13-01': there is no such date"),
        ("day > 3/5/2024", "'day' needs a date such as 2024-03-05"),
        ("age", "must be true or false"),
        ("age > (SELECT 1)", "may use only the row's own columns"),
    ],
)
def test_a_bad_rule_gets_one_line_that_points_at_the_fault(cli, people, rule, fault):
    outcome = cli("check", people, "--target", "y", "--rule", rule)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert fault in outcome.err
