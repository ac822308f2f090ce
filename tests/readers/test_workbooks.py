"""A sheet's cells keep their types, and a workbook's sheet is found by the target."""

import zipfile
from datetime import datetime, timedelta

import pytest

import oocsd
from formats import write_workbook
from helpers import best


def sheet(cells, name="x"):
    """Its last third is positive."""
    return [[name, "y"], *([cell, int(3 * place >= 2 * len(cells))] for place, cell in enumerate(cells))]


@pytest.mark.parametrize(
    ("cells", "description"),
    [
        (["1000"] * 10 + ["2E2"] * 10 + ["1E3"] * 10, "x = 1E3"),
        ([*range(990, 1010), *["1E3"] * 10], 'x = "1E3"'),
        ([1e-7] * 19 + ["n/a"] + [2e-7] * 10, "x > 1e-07"),
        ([1.125] * 19 + ["ask"] + [2.125] * 10, "x > 1.125"),
        (["10.5"] * 20 + ["11.5"] * 10, "x > 10.5"),
        ([datetime(2024, 1, 1)] * 20 + [datetime(2024, 1, 1, 12)] * 10, "x > 2024-01-01"),
        ([timedelta(hours=30)] * 20 + [timedelta(hours=50)] * 10, "x > 1 day 06:00:00"),
    ],
)
def test_cells_are_read_as_they_are_typed(cells, description, tmp_path):
    assert best(write_workbook(tmp_path / "t.xlsx", a=sheet(cells))) == (description, 10)


def test_typed_numbers_owe_nothing_to_the_text_beside_them(tmp_path):
    rows = [["ratio", "text", "y"], *([1.125 + n % 2, f"{n},5", n % 2] for n in range(30))]
    assert best(write_workbook(tmp_path / "t.xlsx", a=rows), positive=1) == ("ratio > 1.125", 15)


def test_sheets_join_though_only_one_has_words(tmp_path):
    plain = write_workbook(tmp_path / "plain.xlsx", a=sheet(list(range(30))))
    wordy = write_workbook(tmp_path / "wordy.xlsx", a=sheet(["ask", *range(1, 30)]))
    assert best([plain, wordy], keep="drivers") == ("x > 19", 20)
    store = oocsd.build(
        write_workbook(tmp_path / "scale.xlsx", a=sheet([1, "5+", 2])), tmp_path / "store", target="y"
    )
    assert best(oocsd.append(store, write_workbook(tmp_path / "more.xlsx", a=sheet([1, 1, 2])))) == (
        "x = 2",
        2,
    )


def test_missing_names_a_typed_number(tmp_path):
    assert best(write_workbook(tmp_path / "t.xlsx", a=sheet([1.5, 2.5, -999])), missing="-999") == (
        "x is missing",
        1,
    )


def test_subtotals_and_repeated_headers_are_no_rows(tmp_path):
    header = ["region", "n", "y"]
    groups = [
        row for name in "ew" for row in (header, [name, 4, 0], [name, 5, 1], [f"{name} Total", 9, 1], [])
    ]
    assert (
        oocsd.mine(write_workbook(tmp_path / "t.xlsx", a=[*groups, ["Total", 18, 2]]), target="y").rows == 4
    )


def test_formulas_without_results_are_named(tmp_path):
    rows = [["x", "twice", "y"], *([n, f"=2*A{n + 2}", n % 2] for n in range(20))]
    path = write_workbook(tmp_path / "t.xlsx", a=rows)
    assert "20 formulas in 'twice' had no saved result" in oocsd.mine(path, target="y").notes[0]
    with pytest.raises(oocsd.DataError, match=r"no saved result.*save it"):
        oocsd.mine(path, target="twice")


def test_the_only_sheet_with_the_targets_column_is_taken(tmp_path):
    legend = [["column", "meaning"], ["x", "a size"], ["y", "the outcome"]]
    path = write_workbook(tmp_path / "t.xlsx", Legend=legend, Data=[["Sales"], [], *sheet(list(range(30)))])
    result = oocsd.mine(path, target="Y")
    assert (result.rows, "Read the sheet 'Data'" in result.notes[0]) == (30, True)
    with pytest.raises(oocsd.UsageError, match="--table"):
        oocsd.mine(write_workbook(path, March=sheet([1, 2, 3]), April=sheet([1, 2, 3])), target="y")


def test_a_workbook_is_refused_by_its_unpacked_size(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", a=sheet([1, 2, 3]))
    with zipfile.ZipFile(path, "a") as book:
        book.writestr("xl/worksheets/sheet2.xml", b"")
        book.filelist[-1].file_size = 4 * 10**9
    with pytest.raises(oocsd.UsageError, match="too little for this workbook"):
        oocsd.mine(path, target="y", memory="3GB")
