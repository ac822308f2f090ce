"""Each figure in the default answer is what its words say."""

import re

import numpy as np
import pandas as pd
import pytest

import oocsd
from helpers import months, sales


@pytest.fixture(scope="module")
def churn(customers):
    return oocsd.mine(customers, target="churned", value="monthly_charge", rows_are="people", title="<Who>")


def test_a_line_has_all_rows_that_match_and_the_shares_add_up(churn, customers):
    table, text = pd.read_parquet(customers), churn.to_text()
    lines, covered, churned = text.splitlines(), np.zeros(len(table), bool), table.churned == "yes"
    for rank, one in enumerate(churn.subgroups, 1):
        rows = one.mask(customers)
        [place] = [place for place, line in enumerate(lines) if one.description in line]
        assert lines[place].split()[-4:] == [
            f"{rows.sum():,}",
            f"{churned[rows].mean():.1%}",
            f"{churned[rows & ~covered].sum() / churned.sum():.1%}",
            f"{table.monthly_charge[rows & churned].sum():,.0f}",
        ]
        assert (f"({(rows & covered).sum()} of them are already in finding 1" in lines[place + 1]) == (
            rank > 1
        )
        covered |= rows
    assert len(churn.subgroups) == 3
    assert re.search(
        rf"all other people +{(~covered).sum():,} .* {churned[~covered].sum() / churned.sum():.1%}", text
    )


def test_the_tables_of_a_finding_are_about_all_rows_too(churn):
    last = churn.subgroups[-1]
    [profile] = last.profiles
    assert sum(band.size for band in profile.bands if band.is_inside) == last.size > last.new.size


def test_stakes_are_in_the_csv(churn):
    table = churn.to_pandas()
    assert list(zip(table.stake_total, table.stake_positives)) == [
        (one.stake.total, one.stake.positives) for one in churn.subgroups
    ]


def test_the_report_goes_from_the_answer_to_the_method(churn):
    page = churn.to_html()
    assert "<h1>&lt;Who&gt;</h1>" in page
    assert re.findall("<h2>(.*?)</h2>", page) == [
        "What matters most",
        "Where the rate is high",
        "Each finding in detail",
        "Notes",
        "Method and SQL",
    ]


def test_the_word_for_rows_is_saved_and_used_throughout(churn, customers):
    moved = oocsd.diff(months(0, 1000), target="plan", by="month", rows_are="people")
    for result in (churn, moved, oocsd.apply(churn, customers)):
        assert result.to_dict()["rows_are"] == "people"
        assert "people" in str(result) and not re.search(r"\brows?\b", str(result))


def test_a_word_for_rows_that_is_a_heading_hides_no_column(customers):
    result = oocsd.mine(customers, target="churned", rows_are="rate", k=1)
    assert f"{result.subgroups[0].size:,}  {result.subgroups[0].rate:.1%}" in str(result)


def test_the_levels_of_a_shape_go_by_the_weights():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.integers(1, 11, 3000)})
    table["w"], table["y"] = table.x**3, random.random(3000) < 0.1 + 0.6 * (table.x > 5)
    low, high = (np.average(part.y, weights=part.w) for _, part in table.groupby(table.x > 5))
    text = str(oocsd.mine(table, target="y", positive=True, weight="w"))
    assert f"steps up from {low:.1%} (1 to 5) to {high:.1%} (6 to 10)" in text
    assert "of all rows with y, by weight" in text
    moved = oocsd.diff(months(0, 1000), target="plan", positive="pro", by="month", weight="w")
    assert str(moved).startswith("The weighted rate of plan = pro went from")


def test_it_says_why_there_are_no_factors():
    table = pd.DataFrame(sales(0))
    assert "choose one class with --positive" in str(oocsd.mine(table, target="region"))
    assert "No single column clearly matters for w." in str(oocsd.mine(table, target="w"))
    assert "matter" not in str(oocsd.mine(table, target="plan", no_factors=True))


def test_a_stand_in_is_named():
    table = pd.DataFrame(sales(0))[["region", "plan"]]
    text = str(oocsd.mine(table.assign(zone=table.region + " zone"), target="plan"))
    assert "zone is left out, because it says much the same as region." in text


def test_a_pipe_gets_100_columns(cli, customers):
    out = cli("mine", customers, "--target", "churned", "--value", "monthly_charge", "--holdout", 0.3).out
    assert 90 < max(map(len, out.splitlines())) <= 100
