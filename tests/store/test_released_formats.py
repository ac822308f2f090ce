"""Stores and results that release 0.2 wrote. Those of release 0.1 are opened in test_store.py."""

import json
import shutil

import pandas as pd
import pytest

import oocsd
from helpers import ROOT

FIXTURES = ROOT / "tests/fixtures"
STORE = FIXTURES / "format-2.store"
NEW_ROWS = pd.DataFrame(
    {
        "city": ["Oslo", "oslo", "oslo", "Bern"],
        "amount": ["$10.50", "$1,200.00", "$7.00", "$99.00"],
        "day": pd.to_datetime(["2024-03-01"] * 4),
        "arm": list("ABAB"),
        "wait": [5, 6, 7, 8],
        "y": ["yes", "no", "no", "yes"],
    }
)


def saved(name):
    return json.loads((FIXTURES / f"format-2-{name}.json").read_text())


def figures(result, *keys):
    return [[one[key] for key in ("description", "sql", *keys)] for one in result["subgroups"]]


def test_a_store_gives_the_answers_that_it_gave():
    assert (oocsd.verify(STORE).format, oocsd.verify(STORE).rows) == (2, 574)
    assert figures(oocsd.mine(STORE).to_dict(), "size", "rate") == figures(saved("drivers"), "size", "rate")
    numbers = oocsd.mine(STORE, target="wait", keep="diverse", k=3).to_dict()
    assert figures(numbers, "size", "mean") == figures(saved("numbers"), "size", "mean")
    assert figures(oocsd.diff(STORE, by="arm").to_dict(), "change") == figures(saved("diff"), "change")


@pytest.mark.parametrize(("name", "key"), [("drivers", "rate"), ("numbers", "mean"), ("diff", "change")])
def test_a_result_is_applied_with_its_own_figures(name, key):
    applied = oocsd.apply(FIXTURES / f"format-2-{name}.json", STORE).to_dict()
    assert figures(applied, key) == figures(saved(name), key)


def test_a_plan_reaches_the_rows_that_it_reached():
    [plan] = oocsd.apply(FIXTURES / "format-2-bump.json", STORE).subgroups
    assert plan.size == saved("bump")["curve"][0]["train"]["size"]


def test_spellings_that_were_kept_apart_stay_apart(tmp_path):
    oslo = oocsd.apply(FIXTURES / "format-2-drivers.json", NEW_ROWS).subgroups[0]
    assert (oslo.description, oslo.size) == ("city = Oslo", 1)
    store = oocsd.append(shutil.copytree(STORE, tmp_path / "store"), NEW_ROWS)
    assert (store.format, oocsd.verify(store).rows) == (3, 578)
    assert oocsd.mine(store).subgroups[0].size == saved("drivers")["subgroups"][0]["size"] + 1


@pytest.mark.parametrize("cell", ["${}.50", "{}%"])
@pytest.mark.parametrize(
    "passed_on", [{}, {"unit": "unknown", "delimiter": "unknown"}], ids=["format 1", "format 2"]
)
def test_a_column_from_release_0_1_takes_any_unit(cell, passed_on, save):
    result = json.loads((FIXTURES / "format-1-classes.json").read_text())
    result |= {
        "format": 1 + bool(passed_on),
        "where": None,
        "columns": {"fee": {"kind": "float", **passed_on}},
        "subgroups": [result["subgroups"][0] | {"conditions": [{"column": "fee", "op": ">", "value": 5}]}],
    }
    rows = save("fee\n" + "".join(cell.format(number) + "\n" for number in (1, 7, 9)))
    assert oocsd.apply(save(json.dumps(result), "result.json"), rows).subgroups[0].size == 2
