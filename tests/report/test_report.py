"""In a real browser, the HTML report fits a phone, sorts, shows values as text, and loads nothing."""

from functools import partial

import pyarrow as pa
import pytest

import oocsd
from helpers import months

SCRIPT = "</script><script>document.title='run'</script>"


def opened(browser, result, tmp_path, width=1200):
    page, trouble = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on(
        "request",
        lambda request: trouble.append(request.url) if not request.url.startswith("file:") else None,
    )
    page.on("pageerror", lambda error: trouble.append(error))
    result.save(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert trouble == []
    return page


def test_the_table_sorts_by_number_and_by_text(browser, customers, tmp_path):
    result = oocsd.mine(customers, target="churned", keep="diverse")
    page = opened(browser, result, tmp_path)

    def after_click(heading):
        page.get_by_role("button", name=heading).click()
        return [
            result.subgroups[int(rank) - 1] for rank in page.locator(".findings td.rank").all_inner_texts()
        ]

    sizes = sorted(one.size for one in result.subgroups)
    assert [one.size for one in after_click("Rows")] == sizes[::-1]
    assert [one.size for one in after_click("Rows")] == sizes
    initials = [one.description[:3] for one in after_click("Subgroup")]
    assert initials == sorted(initials)
    assert after_click("#") == result.subgroups
    assert page.locator(".sql code").first.inner_text() == result.subgroups[0].sql


@pytest.mark.parametrize("classes", [2, 3])
def test_markup_in_values_stays_text(classes, browser, tmp_path):
    table = pa.table(
        {
            "<b>x</b>": [SCRIPT, "b", "c"] * 40,
            '"><img src=x>': [SCRIPT, "no", "<i>"[: classes * 3 - 6] or "no"] * 40,
        }
    )
    for miner in (oocsd.mine, partial(oocsd.mine, keep="diverse"), oocsd.bump):
        positive = SCRIPT if miner is oocsd.bump else None
        page = opened(browser, miner(table, target='"><img src=x>', positive=positive), tmp_path)
        assert (page.locator("script").count(), page.locator("img").count(), page.title() != "run") == (
            1,
            0,
            True,
        )
        assert f"<b>x</b> = {SCRIPT}" in page.inner_text("main")


@pytest.mark.parametrize(
    "question", [{"target": "churned"}, {"target": "payment"}, {"target": "age", "holdout": 0.3}]
)
@pytest.mark.parametrize("keep", ["drivers", "diverse"])
def test_nothing_spills_off_a_phone(question, keep, browser, customers, tmp_path):
    page = opened(browser, oocsd.mine(customers, keep=keep, **question), tmp_path, width=375)
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_the_findings_and_the_rest_fill_each_bar_and_sql_comes_last(browser, customers, tmp_path):
    result = oocsd.mine(customers, target="churned")
    page = opened(browser, result, tmp_path)
    for bar, share in zip(page.locator(".stacked").all(), ("share", "capture"), strict=True):
        widths = [
            part.bounding_box()["width"] / bar.bounding_box()["width"] for part in bar.locator("span").all()
        ]
        parts = [*(one.new for one in result.subgroups), result.subgroups[-1].rest]
        assert widths == pytest.approx([getattr(part, share) for part in parts], abs=0.002)
    assert result.subgroups[0].description in page.inner_text(".summary")
    assert page.locator("h2").all_inner_texts()[-1] == "Method and SQL"
    assert page.locator(".sql code").all_inner_texts() == [one.sql for one in result.subgroups]


def test_a_comparison_fits_a_phone_and_its_steps_join(browser, tmp_path):
    result = oocsd.diff(months(0), target="revenue", by="month", columns=["region", "device"])
    page = opened(browser, result, tmp_path, width=375)
    ends, starts = (
        [one.bounding_box()["x"] for one in page.locator(f".fall .{way}").all()] for way in ("down", "up")
    )
    assert len(ends) == len(result.subgroups) + 2 and ends == pytest.approx(starts, abs=0.5)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
