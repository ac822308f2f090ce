"""Applying a saved result to other data."""

import csv
import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oocsd
from helpers import answer, assert_sql_selects_sizes, write
from tables import noise_table


@pytest.mark.parametrize(
    "question",
    [
        {"target": "churned", "negate": True, "value_sets": True},
        {"target": "contract"},
        {"target": "tenure", "direction": "low"},
        {"target": "tenure > 30", "where": "age < 60"},
    ],
)
def test_apply_on_the_same_rows_repeats_the_figures(question, customers, tmp_path):
    result = oocsd.mine(customers, **question, output=tmp_path / "result.json")
    store = oocsd.build(customers, tmp_path / "store", target=question["target"], where=question.get("where"))
    as_csv = oocsd.example(tmp_path / "customers.csv", rows=6000)
    for source in (customers, as_csv, store):
        again = oocsd.apply(tmp_path / "result.json", source)
        assert answer(again) == answer(result)
        assert [(one.level, one.earlier.level) for one in again.subgroups] == [
            (one.level, one.level) for one in result.subgroups
        ]


def test_apply_writes_every_row_with_memberships_even_without_a_target(customers, tmp_path):
    result = oocsd.mine(customers, target="churned", where="age > 30", k=3, keep="diverse")
    new = pq.read_table(oocsd.example(tmp_path / "all.parquet", rows=500, seed=1)).drop_columns("churned")
    applied = oocsd.apply(result, write(tmp_path / "new.parquet", new), output=tmp_path / "flagged.parquet")
    flagged = pq.read_table(tmp_path / "flagged.parquet")
    assert flagged.select(new.column_names).to_pydict() == new.to_pydict()
    assert [sum(flagged[f"subgroup_{n}"].to_pylist()) for n in (1, 2, 3)] == [
        one.size for one in applied.subgroups
    ]
    assert_sql_selects_sizes(tmp_path / "new.parquet", applied.subgroups)
    assert "only sizes" in applied.notes[-1]
    assert "3 saved rules" in applied.to_html()


def test_no_csv_cell_is_a_formula(tmp_path):
    table = pa.table(
        {"=name": ["=1+1", "@x", "-2+3", "+cmd"] * 3, "n": [-1.5, 2, 3] * 4, "y": ["=a", "b", "b", "b"] * 3}
    )
    result = oocsd.mine(table, target="y", output=tmp_path / "result.csv", keep="diverse")
    oocsd.apply(result, table, output=tmp_path / "rows.csv")
    cells = {
        cell
        for name in ("result.csv", "rows.csv")
        for row in csv.reader((tmp_path / name).read_text().splitlines())
        for cell in row
    }
    assert {cell for cell in cells if cell[:1] in set("=@+-")} == {"-1.5"}
    assert {"'=1+1", "'=name", "'=name = =1+1"} <= cells


def test_a_saved_result_cannot_smuggle_in_sql(customers, tmp_path):
    saved = oocsd.mine(customers, target="churned", k=1).to_dict()
    path = tmp_path / "result.json"
    path.write_text(json.dumps(saved | {"where": f"EXISTS (FROM '{customers}')"}))
    with pytest.raises(oocsd.UsageError, match="subquery"):
        oocsd.apply(path, customers)
    saved["subgroups"][0]["conditions"][0]["op"] = "IS NULL OR 1 <"
    path.write_text(json.dumps(saved))
    with pytest.raises(oocsd.DataError, match="not a result"):
        oocsd.apply(path, customers)


@pytest.mark.parametrize("classes", ["pppqr", "qqqqp"])
def test_a_reversed_effect_is_not_confirmed(classes):
    outcomes = list(classes) * 40 + list({"pppqr": "pqqrr", "qqqqp": "qpppp"}[classes]) * 40
    before, after = (
        pa.table({"a": [first] * 200 + [second] * 200, "y": outcomes}) for first, second in ("uv", "vu")
    )
    result = oocsd.mine(before, target="y", quality="gini", keep="diverse")
    assert [one.significant for one in oocsd.apply(result, before).subgroups] == [True, True]
    assert [one.significant for one in oocsd.apply(result, after).subgroups] == [False, False]


def test_apply_reads_text_as_the_earlier_data_was_read(tmp_path):
    (tmp_path / "old.tsv").write_text("x\tday\ty\n" + "1,5\t13/01/2024\tq\n1.000,5\t14/01/2024\tp\n" * 5)
    (tmp_path / "new.tsv").write_text(
        "x\tday\tsent\ty\n2.000\t01/02/2024\t03/04/2024\tp\n1\t02/01/2024\t\tq\n1\ttbd\t\tq\n"
    )
    result = oocsd.mine(tmp_path / "old.tsv", target="y", positive="p", keep="improving")
    assert [(one.description, one.size) for one in oocsd.apply(result, tmp_path / "new.tsv").subgroups] == [
        ("day > 2024-01-13", 1),
        ("x > 1.5", 1),
    ]


def test_apply_refuses_a_column_of_another_type(tmp_path):
    result = oocsd.mine(pa.table({"a": list("1212"), "y": list("pqpq")}), target="y", keep="diverse")
    numbers = pa.table({"a": [1, 2], "y": list("pq")})
    for source in (numbers, oocsd.build(numbers, tmp_path / "store", target="y", categorical="a")):
        with pytest.raises(oocsd.OocsdError, match=r"column 'a' .*text"):
            oocsd.apply(result, source)


def test_rows_that_the_search_saw_are_no_fresh_test(tmp_path):
    table = noise_table(0, "binary", rows=3000)
    path = write(tmp_path / "table.parquet", table)
    result = oocsd.mine(path, target="y", output=tmp_path / "result.json", keep="diverse")
    table.to_pandas()[::-1].to_csv(tmp_path / "reversed.csv", index=False)
    more = pa.concat_tables([table, noise_table(1, "binary", rows=300)])
    store = oocsd.build(path, tmp_path / "store", target="y")
    for source in (path, tmp_path / "reversed.csv", table[:2000], more, store, table.to_pandas().round(2)):
        again = oocsd.apply(tmp_path / "result.json", source)
        assert (again.fresh, again.hypotheses) == (False, result.hypotheses)
        assert not any(one.significant for one in again.subgroups)
    assert not oocsd.apply(oocsd.apply(result, noise_table(1, "binary")), path).fresh
    assert any(one.significant for one in oocsd.apply(result, path, fresh=True).subgroups)


def test_other_rows_are_a_fresh_test(customers, tmp_path):
    result = oocsd.mine(customers, target="churned", k=3)
    applied = oocsd.apply(result, oocsd.example(tmp_path / "next.csv", rows=2000, seed=1))
    assert (applied.fresh, applied.hypotheses, "Holm" in str(applied)) == (True, 3, True)


@pytest.mark.parametrize("target", ["churned", "age", "contract"])
def test_a_result_from_unlabelled_data_can_be_applied_again(target, customers, tmp_path):
    result = oocsd.mine(customers, target=target, k=3, keep="diverse")
    oocsd.apply(result, pq.read_table(customers).drop_columns(target)).save(tmp_path / "sizes.json")
    again = oocsd.apply(tmp_path / "sizes.json", customers)
    assert answer(again) == answer(result)
    assert [one.earlier.level for one in again.subgroups] == [one.level for one in result.subgroups]


def test_where_replaces_the_saved_filter(save):
    def month(number):
        return save(
            "day,x,y\n" + "".join(f"2024-0{number}-1{n},{n % 2},{n % 2}\n" for n in range(8)), f"{number}.csv"
        )

    result = oocsd.mine(month(1), target="y", where="day < '2024-02-01'", k=1, keep="diverse")
    with pytest.raises(oocsd.DataError, match="--where replaces it"):
        oocsd.apply(result, month(2))
    applied = oocsd.apply(result, month(2), where="day >= '2024-02-12'")
    assert (applied.rows, applied.where, applied.subgroups[0].size) == (6, "day >= '2024-02-12'", 3)


def test_rules_on_partitions_hold_when_the_files_are_read_in_parts(tmp_path, segment_leaves):
    for month in range(1, 7):
        write(
            tmp_path / f"data/month={month}/part.parquet",
            {"x": range(month * 4), "y": [month > 4] * month * 4},
        )
    segment_leaves(4)
    result = oocsd.mine(tmp_path / "data", target="y", keep="all")
    assert answer(oocsd.apply(result, tmp_path / "data")) == answer(result)


def test_labels_that_are_numbers_or_dates_match_in_another_type():
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)] * 2
    table = pa.table({"n": [1.0, 2.5] * 2, "day": days, "y": [1, 0] * 2})
    result = oocsd.mine(table, target="y", categorical=["n", "day"], keep="all", depth=1, negate=True)
    other = pa.table({"n": [1, 1, 2, None], "day": pa.array(days).cast(pa.timestamp("s")), "y": [1, 0] * 2})
    sizes = {one.description: one.size for one in oocsd.apply(result, other).subgroups}
    assert [sizes[name] for name in ("n = 1.0", "n = 2.5", "n != 2.5", "day = 2024-01-02")] == [2, 0, 3, 2]
