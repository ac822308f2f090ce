"""Each action of `explore` in a real browser, with the page's figures held to DuckDB's."""

import json
import re
import shlex
from contextlib import ExitStack

import duckdb
import pyarrow as pa
import pytest
from playwright.sync_api import expect

import oocsd
from oocsd.explorer.server import serving
from oocsd.options.calls import ExploreCall

FIRST = "contract = monthly and tenure <= 6"
FIRST_SQL = "contract = 'monthly' AND tenure <= 6"
SCRIPT = "</script><img src=x onerror=\"document.title='run'\">"


@pytest.fixture(scope="module")
def address(customers):
    with serving(ExploreCall(customers, target="churned")) as address:
        yield address


@pytest.fixture
def visit(browser):
    """Opens an address. The page must have no errors, and ask nothing of any other place."""
    trouble = []

    def visit(address, **options):
        context = stack.enter_context(
            browser.new_context(**{"viewport": {"width": 1400, "height": 900}} | options)
        )
        page, origin = context.new_page(), address.partition("/?")[0]
        page.on("request", lambda one: origin in one.url or trouble.append(one.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(address)
        return settled(page)

    with ExitStack() as stack:
        yield visit
    assert trouble == []


@pytest.fixture
def page(visit, address):
    return visit(address)


@pytest.fixture
def truth(customers):
    def count(where, value="(churned = 'yes')::INTEGER"):
        """The rows and their rate or mean, as the page writes them."""
        [(rows, level)] = duckdb.sql(
            f"SELECT count(*), avg({value}) FROM '{customers}' WHERE {where}"
        ).fetchall()
        return f"{rows:,}", f"{level:.1%}" if "churned" in value else pytest.approx(level, rel=1e-3)

    return count


def settled(page):
    page.wait_for_function("() => !document.querySelector('[aria-busy=true]')", timeout=120_000)
    return page


def press(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name, exact=True).first.click()
    return settled(page)


def type_rule(page, rule):
    page.fill("#typed", rule)
    page.press("#typed", "Enter")
    return settled(page)


def population(page):
    """The rows of the answer, and their rate."""
    return re.search(r"([\d,]+) rows.*?; ([\d.]+%)", page.inner_text("#answer .summary p")).groups()


def figures(page):
    _, rows, _, level = page.locator("#rule tbody tr").first.locator("td").all_inner_texts()
    return rows, level


def findings(page):
    return page.locator("#findings .plain").all_inner_texts()


def test_it_opens_on_the_factors_and_findings(page, truth):
    assert population(page) == truth("true") and findings(page)[0] == FIRST
    assert tuple(page.locator("#findings tbody tr").first.locator("td").all_inner_texts()[2:4]) == truth(
        FIRST_SQL
    )
    assert page.locator(".factors h3").first.inner_text().startswith("tenure explains")


def test_a_click_goes_inside_and_the_trail_back_and_reload_keep_the_place(page, truth):
    assert population(press(page, "monthly", ".factors")) == truth("contract = 'monthly'")
    assert population(press(page, "tenure <= 6", "#findings")) == truth(FIRST_SQL)
    page.reload()
    assert population(settled(page)) == truth(FIRST_SQL)
    assert population(press(page, "contract = monthly", "nav")) == truth("contract = 'monthly'")
    assert population(press(page, "All rows", "nav")) == truth("true")
    page.go_back()
    expect(page.locator("nav b")).to_have_text("contract = monthly")
    assert population(settled(page)) == truth("contract = 'monthly'")


def test_a_dot_or_a_stretch_of_a_curve_can_be_gone_into(page, truth):
    dot = page.locator(".factors circle").nth(2)
    rows = re.search(r": ([\d,]+) rows", dot.text_content())[1]
    dot.click()
    assert population(settled(page))[0] == rows
    low, high = press(page, "All rows").locator(".steps button").nth(1).inner_text().split(" to ")
    assert population(press(page, f"{low} to {high}")) == truth(f"tenure BETWEEN {low} AND {high}")


def test_the_target_and_direction_can_be_picked(page, truth):
    page.select_option("#aiming", label="no")
    assert population(settled(page)) == truth("true", "(churned = 'no')::INTEGER")
    page.select_option("#target", "monthly_charge")
    settled(page).select_option("#aiming", label="low values")
    assert "low" in settled(page).inner_text("h1")
    rows, level = figures(type_rule(page, "monthly_charge > 0 and age > 60"))
    assert (rows, float(level)) == truth("monthly_charge > 0 AND age > 60", "monthly_charge")


def test_a_rules_figures_follow_each_change_and_it_is_marked_as_tuned(page, truth):
    assert figures(press(page, "Edit")) == truth(FIRST_SQL)
    for _ in range(3):
        page.get_by_role("slider").press("ArrowRight")
    assert figures(settled(page)) == truth("contract = 'monthly' AND tenure <= 9")
    assert page.input_value("#typed") == "contract = monthly and tenure <= 9"
    assert "not corrected for that tuning" in page.inner_text("#rule")
    assert figures(press(page, "Drop")) == truth("tenure <= 9")
    assert figures(type_rule(page, "monthly_charge >= 61.237")) == truth("monthly_charge >= 61.237")
    assert population(press(page, "Go inside")) == truth("monthly_charge >= 61.237")
    assert figures(type_rule(page, "region = north or region = west")) == truth(
        "monthly_charge >= 61.237 AND region IN ('north', 'west')"
    )


def test_a_column_is_left_out_and_brought_back(page):
    assert not any("tenure" in one for one in findings(press(page, "Leave out", ".factors")))
    page.select_option("#column", "contract")
    assert "contract" not in " ".join(findings(press(page, "Leave out", "header")))
    with page.expect_download() as download:
        press(page, "Save report")
    assert re.search("Left out .*tenure.*contract.*, by choice", download.value.path().read_text())
    assert findings(press(press(page, "Bring back tenure"), "Bring back contract"))[0] == FIRST


@pytest.mark.parametrize("kind", ["why the target differs", "how the rows differ"])
def test_pinned_rules_are_compared_without_their_shared_rows(page, truth, kind):
    press(type_rule(press(page, "Pin"), "age > 30"), "Pin", "#rule")
    assert "{} rows, of which {}".format(*truth("age > 30")) in page.inner_text("#pins")
    page.select_option("#compare", label=kind)
    summary = press(page, "Compare").inner_text(".summary")
    for side in (FIRST_SQL, f"age > 30 AND NOT ({FIRST_SQL})"):
        assert f"{truth(side)[0]} rows" in summary and ("rows differ" in kind or truth(side)[1] in summary)
    assert page.inner_text("h1") == "Pin 1 against the rest of pin 2"
    page.select_option("#second", label="all other rows")
    assert f"{truth(f'NOT ({FIRST_SQL})')[0]} rows" in press(page, "Compare").inner_text(".summary")
    assert press(page, "Unpin").locator("#pins li").count() == 1


def test_the_report_and_the_pinned_rules_are_saved(page, address, customers, truth):
    def saved(name):
        with page.expect_download() as download:
            press(page, name)
        return download.value.path()

    press(type_rule(press(page, FIRST), "age > 60"), "Pin", "#rule")
    report = saved("Save report").read_text()
    assert f"{truth(FIRST_SQL)[0]} rows" in report and re.search("token=([^&]*)", address)[1] not in report
    assert "data-action" not in report and "scratch" not in report
    rows, path = truth(f"{FIRST_SQL} AND age > 60")[0], saved("Save as JSON")
    assert "not corrected" in json.loads(path.read_text())["notes"][0]
    assert f"{oocsd.apply(path, customers).subgroups[0].size:,}" == rows
    assert f"age > 60,{rows}," in saved("Save as CSV").read_text()


def test_the_copied_command_gives_the_view(visit, address, cli, tmp_path, monkeypatch):
    page = visit(address, permissions=["clipboard-read", "clipboard-write"])
    press(press(page, "monthly", ".factors"), "Leave out", ".factors")
    expect(press(page, "Copy command", "#command").locator("#command button")).to_have_text("Copied")
    monkeypatch.chdir(tmp_path)
    build, mine = (
        shlex.split(one)[1:] for one in page.evaluate("navigator.clipboard.readText()").splitlines()
    )
    assert cli(*build).code == 0
    result = json.loads(cli(*mine, "--format", "json").out)
    assert f"{result['rows']:,}" == population(page)[0]
    assert (
        [one["description"] for one in result["subgroups"]]
        == [one for one in findings(page) if "└" not in one]
        != []
    )


def test_an_error_is_in_the_command_lines_words_and_can_be_undone(page, cli, customers):
    said = cli("check", customers, "--target", "churned", "--rule", "tenure <").err.strip()
    assert type_rule(page, "tenure <").get_by_role("alert").inner_text() == said
    page.goto(f"{page.url}&exclude=tenur")
    assert "did you mean 'tenure'?" in settled(page).inner_text("#answer")
    assert findings(press(page, "Bring back tenur"))[0] == FIRST


def test_only_the_newest_question_is_shown(page, truth):
    for name in ("age", "tenure", "churned"):
        page.select_option("#target", name)
    assert population(settled(page)) == truth("true")


def test_it_works_by_keyboard_on_a_phone_in_the_dark(visit, address, truth):
    page = visit(address, viewport={"width": 380, "height": 700}, color_scheme="dark")
    for name in (FIRST, "Edit"):
        while page.evaluate("document.activeElement.textContent") != name:
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert figures(settled(page)) == truth(FIRST_SQL)
    assert press(page, "Pin").evaluate("document.documentElement.scrollWidth") <= 380
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 31)"


def test_users_text_stays_text_and_a_target_can_wait(visit):
    table = pa.table({SCRIPT: [SCRIPT, "b"] * 200, f"y{SCRIPT}": [SCRIPT, "no"] * 180 + ["no"] * 40})
    with serving(ExploreCall(table)) as address:
        page = visit(address)
        assert page.inner_text("h1") == "Pick a target"
        page.select_option("#target", f"y{SCRIPT}")
        assert figures(press(settled(page), "Edit")) == ("200", "90.0%")
        assert SCRIPT in press(press(page, "Pin"), "Go inside").inner_text("h1")
        assert page.locator("img").count() == 0 and page.title() != "run"
