"""Effects are in points, are about columns known beforehand, and allow for every arm."""

import json

import numpy as np
import pytest

import noise
import oocsd


def test_a_later_column_is_a_shift_of_mix_and_in_no_effect():
    table = noise.trial(0, 0.1, rows=40_000)
    result = oocsd.diff(table, target="y", by="arm")
    assert [(one.description, one.kind) for one in result.subgroups] == [
        ("region = north", "rate"),
        ("clicked = true", "mix"),
    ]
    rates = table.groupby([table.region == "north", "arm"]).y.mean().unstack()
    assert [result.others.change, result.subgroups[0].change] == pytest.approx(
        list(rates.new - rates.control)
    )
    assert result.shifted == ["clicked"]
    for page in (" ".join(result.to_text().split()), result.to_html()):
        assert "clicked differs between the arms" in page and "known before the treatment" in page


def test_a_column_is_not_shifted_for_standing_beside_a_later_one():
    table, rng = noise.trial(0, 0, rows=40_000), np.random.default_rng(1)
    is_north = table.region == "north"
    table["clicked"] = rng.random(len(table)) < 0.1 + (table.arm == "new") * np.where(is_north, 0.2, 0.02)
    table["y"] = rng.random(len(table)) < 0.1 + 0.5 * (table.clicked & is_north)
    result = oocsd.diff(table, target="y", by="arm")
    assert result.shifted == ["clicked"]
    assert [(one.description, one.kind) for one in result.subgroups] == [("region = north", "rate")]


def test_a_later_column_of_an_aggregated_table_is_in_no_effect_either():
    table = noise.trial(0, 0, rows=400_000).assign(age=lambda rows: rows.age // 20)
    cells = (
        table.groupby(["arm", "region", "channel", "age", "clicked"]).y.agg(y="sum", n="size").reset_index()
    )
    result = oocsd.diff(cells, target="y", out_of="n", by="arm")
    assert (result.shifted, [one.kind for one in result.subgroups]) == (["clicked"], ["mix"])


def test_the_effect_is_in_points_unless_asked_otherwise():
    table, rng = noise.trial(0, 0, rows=60_000).drop(columns="clicked"), np.random.default_rng(0)
    level = np.where(table.region == "north", 0.4, 0.1) * np.where(table.arm == "new", 1.5, 1)
    table["y"] = rng.random(len(table)) < level
    assert [one.description for one in oocsd.diff(table, target="y", by="arm").subgroups] == [
        "region = north"
    ]
    text = oocsd.diff(table, target="y", by="arm", scale="ratio").to_text()
    assert "Every group responded alike, in proportion to the rate" in text
    table["y"] = rng.random(len(table)) < 0.1 + 0.1 * (table.arm == "new")
    assert "Every group responded alike, in points" in oocsd.diff(table, target="y", by="arm").to_text()
    with pytest.raises(oocsd.UsageError, match="--scale odds needs a rate"):
        oocsd.diff(table, target="budget", by="arm", scale="odds")


def test_each_arm_is_compared_with_the_control(cli, tmp_path):
    table = noise.arms(0, 0.15)
    table.to_parquet(path := tmp_path / "trial.parquet")
    result = oocsd.diff(path, target="y", by="arm")
    assert {arm: len(one.subgroups) for arm, one in result.arms.items()} == {
        "call": 0,
        "coupon": 0,
        "email": 1,
    }
    [alone] = oocsd.diff(table, target="y", by="arm", where="arm IN ('control', 'email')").subgroups
    [among] = result.arms["email"].subgroups
    assert (among.change, among.p_value) == pytest.approx((alone.change, 3 * alone.p_value), rel=0.05, abs=0)
    assert oocsd.apply(result.arms["email"], noise.arms(1, 0.15)).subgroups[0].significant
    stored = oocsd.diff(oocsd.build(path, tmp_path / "store"), target="y", by="arm")
    assert [one.change for one in stored.arms.values()] == [one.change for one in result.arms.values()]
    assert list(result.to_pandas().arm) == ["call", "coupon", "email", "email"]
    text = cli("diff", path, "--target", "y", "--by", "arm", "-o", tmp_path / "who.json").out
    assert "3 arms against arm = control" in text and "region = north" in result.to_html()
    assert json.loads((tmp_path / "who.json").read_text())["arms"]["email"].keys() >= {
        "format",
        "before",
        "subgroups",
    }
    with pytest.raises(oocsd.UsageError, match="has several arms"):
        oocsd.apply(tmp_path / "who.json", path)


def test_of_lettered_arms_the_first_is_the_control():
    table = noise.arms(0, 0, rows=400).replace({"control": "A", "coupon": "B", "email": "C", "call": "D"})
    assert list(oocsd.diff(table, target="y", by="arm").arms) == ["B", "C", "D"]
    assert list(oocsd.diff(table, target="y", by="arm", control="C").arms) == ["A", "B", "D"]
