"""A section that is laid out once is shown in the terminal, the notebook and the report alike."""

import pytest

from oocsd.report import html, terminal
from oocsd.report.charts import Axis
from oocsd.report.parts import Grid, Page, Section, Text, bold

ROWS = [
    {"_band": "up to 2", "_bar": Axis.from_zero([1]).bar(0, 0.5), "rate": bold("50%"), "earlier": ""},
    {"_band": "<b>\x1b"},
]
SECTION = Section("Factors", [Text("First comes ", bold("tenure"), "."), "", Grid(ROWS, ["_band"])])


def test_a_terminal_gets_its_words_without_bars_or_empty_columns():
    lines = "".join(terminal.render([SECTION], None, False)).splitlines()
    words = [line.split() for line in lines if line.strip("─")]
    assert words == [
        ["Factors"],
        ["First", "comes", "tenure."],
        ["rate"],
        ["up", "to", "2", "50%"],
        ["<b>\\x1b"],
    ]


@pytest.mark.parametrize("is_report", [True, False])
def test_html_gets_the_same_words_as_text(is_report):
    page = (
        html.report_page(Page("", [], [SECTION], ""), "", []) if is_report else html.notebook_view([SECTION])
    )
    assert all(words in page for words in ("Factors", "tenure", "up to 2", "50%", "&lt;b&gt;\\x1b"))
    assert "_band" not in page and "earlier" not in page
    assert ("width:50.00%" in page) == is_report
