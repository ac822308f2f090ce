"""Each cell is read as its writer meant it, or refused with the flag that settles it."""

import datetime
import unicodedata
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import oocsd
from helpers import assert_sql_selects_sizes, best, write


def csv_of(cells, targets):
    return "x,y\n" + "".join(f'"{x}",{y}\n' for x, y in zip(cells, targets))


def rising(cells):
    """A table whose last third is positive."""
    return csv_of(cells, [int(3 * place >= 2 * len(cells)) for place in range(len(cells))])


@pytest.mark.parametrize("order", [1, -1])
def test_each_file_has_its_own_decimal_mark(order, save, tmp_path):
    commas = save("x,y\n1.5,0\n2.5,1\n", "commas.csv")
    unclear = save("x;y\n1,205;0\n3,105;1\n", "unclear.csv")
    with pytest.raises(oocsd.DataError, match="--decimal"):
        oocsd.mine([commas, unclear][::order], target="y")
    assert best([commas, unclear][::order], decimal="comma") == ("x > 1.5", 2)
    assert best([commas, save("x;y\n1,205;0\n3,1;1\n", "clear.csv")][::order]) == ("x > 1.5", 2)
    store = oocsd.build(commas, tmp_path / "store", target="y")
    with pytest.raises(oocsd.DataError, match="--decimal"):
        oocsd.append(store, unclear)


def test_each_file_has_its_own_date_order(save):
    british = save("x,y\n13/01/2024,0\n01/03/2024,1\n", "british.csv")
    american = save("x,y\n01/14/2024,0\n02/20/2024,1\n", "american.csv")
    assert best([british, american]) == ("x > 2024-01-14", 2)


@pytest.mark.parametrize("cell", [">1000", "<5", "\u226450", "100+", "10 kg", "0x1F", "<LOD", "trace"])
def test_a_cell_that_says_something_of_an_amount_is_never_dropped_unasked(cell, save):
    path = save(csv_of([*range(100), cell], [0, 1] * 51))
    with pytest.raises(oocsd.DataError, match="--missing") as refusal:
        oocsd.mine(path, target="x")
    assert repr(cell) in str(refusal.value)
    found = oocsd.mine(path, target="y", positive=0, keep="all", depth=1, k=99).subgroups
    assert ("x is text", 1) in [(one.description, one.size) for one in found]
    assert oocsd.mine(path, target="x", missing=cell).mean == 49.5


def test_append_does_not_store_unread_cells_as_missing(save, tmp_path):
    store = oocsd.build(save(rising(range(30))), tmp_path / "store", target="y")
    with pytest.raises(oocsd.DataError, match=r"100 cells of 101 .* kg"):
        oocsd.append(store, save(rising([5, *(f"{n} kg" for n in range(100))]), "new.csv"))
    assert oocsd.info(store).rows == 30


def test_a_unit_on_every_number_is_dropped(save):
    assert best(save(rising([f"{n} kg" for n in range(1, 31)])), bins=15) == ("x > 20", 10)


@pytest.mark.parametrize(
    "others",
    [["yes", "YES", "No"], ["Y", " yes", "n"], ["true", "1", "0"], ["yes", "yes", "no", "NA", "n/a", "?"]],
)
def test_a_class_has_one_spelling_and_no_value_is_no_class(others, save, tmp_path):
    targets = ["Yes"] * 3 + ["no"] * 7 + others
    cells = list("ab" * 8)[: len(targets)]
    typed = write(tmp_path / "table.parquet", {"x": cells, "y": targets})
    for source in (save(csv_of(cells, targets)), typed):
        result = oocsd.mine(source, target="y", keep="all")
        assert result.totals == {"Yes": 5, "no": 8}
    assert_sql_selects_sizes(typed, result.subgroups)


def test_new_data_takes_the_earlier_spelling_of_a_class(save, tmp_path):
    store = oocsd.build(save(csv_of("aab", ["Yes", "Yes", "No"])), tmp_path / "store", target="y")
    new = save(csv_of("abbb", ["yes", "NO", "no", "NA"]), "new.csv")
    assert oocsd.apply(oocsd.mine(store, keep="diverse"), new).totals == {"No": 2, "Yes": 1}
    assert oocsd.append(store, new).totals == {"No": 3, "Yes": 3}


@pytest.mark.parametrize("classes", [["EU", "NA", "APAC"], ["A", "a", "B"]])
def test_classes_that_may_be_codes_need_a_choice(classes, save):
    path = save(csv_of("pqr", classes))
    with pytest.raises(oocsd.DataError, match="--categorical"):
        oocsd.mine(path, target="y")
    assert set(oocsd.mine(path, target="y", categorical="y").totals) == set(classes)


def test_versions_stay_apart(column):
    assert column(["3.1", "3.10", "3.9", "3.2"] * 3)[:2] == ("text", ["3.1", "3.10", "3.2", "3.9"])
    assert column(["3.8", "3.9", "3.10", "3.11"] * 3)[0] == "text"
    assert column(["3.10", "3.25", "3.5"] * 3)[0] == "float"


def test_long_numbers_stay_apart(column):
    assert column([10**20 + 1, 10**20 + 2] * 2)[1] == [10**20 + 1]
    assert column(["0.100000000000000001", "0.100000000000000002"] * 2)[1] == ["0.100000000000000001"]


def test_percentages_beside_bare_numbers_need_a_choice(column, save):
    cells = ["5%", "0.1", "20%", "0.3"]
    with pytest.raises(oocsd.DataError, match="--percent fraction"):
        column(cells)
    assert column(cells, percent="fraction")[1] == [0.05, 0.1, 0.2]
    assert column(cells, percent="points")[1] == [0.1, 0.3, 5]
    result = oocsd.mine(save(rising(["5%", "7%", "20%"])), target="y", k=1, keep="diverse")
    fractions = pa.table({"x": [0.07, 0.08], "y": [0, 1]})
    with pytest.raises(oocsd.DataError, match="--percent fraction"):
        oocsd.apply(result, fractions)
    assert oocsd.apply(result, fractions, percent="fraction").subgroups[0].size == 1


def test_text_that_prints_alike_is_one_label(save, tmp_path):
    cells = ["Zürich", unicodedata.normalize("NFD", "Zürich"), "Bern", "Basel"] * 2
    typed = write(tmp_path / "table.parquet", {"x": cells, "y": [1, 1, 0, 0] * 2})
    assert best(typed) == best(save(csv_of(cells, [1, 1, 0, 0] * 2))) == ("x = Zürich", 4)
    result = oocsd.mine(typed, target="y", keep="all")
    assert_sql_selects_sizes(typed, result.subgroups)
    assert oocsd.apply(result, typed).subgroups[0].size == 4


def test_two_digit_years_stay_out_of_the_future(column):
    assert column([f"25/03/{year}" for year in (55, 62, 70, 85)])[1] == [
        "1955-03-25",
        "1962-03-25",
        "1970-03-25",
    ]
    unclear = ["25/03/20", "25/03/60"]
    with pytest.raises(oocsd.DataError, match="--short-years"):
        column(unclear)
    assert [column(unclear, short_years=way)[1] for way in ("past", "near")] == [
        ["1960-03-25"],
        ["2020-03-25"],
    ]


@pytest.mark.parametrize(
    ("early", "late", "kind", "cut"),
    [
        ("2023-09", "2023-10", "date", "2023-09-01"),
        ("2023/9", "2023/10", "date", "2023-09-01"),
        ("09/2023", "01/2024", "date", "2023-09-01"),
        ("Sep 2023", "April 2024", "date", "2023-09-01"),
        ("Sep-23", "Apr-24", "date", "2023-09-01"),
        ("2023M09", "2023M10", "date", "2023-09-01"),
        ("2023-Q4", "Q1 2024", "date", "2023-10-01"),
        ("9:30", "16:00", "time", "09:30:00"),
        ("9:30:15 AM", "1 pm", "time", "09:30:15"),
        ("9:30:00", "100:00:00", "duration", "09:30:00"),
        ("0 days 09:30:00", "2 days 00:00:00", "duration", "09:30:00"),
        ("9:30:00", "1 day, 2:00:00", "duration", "09:30:00"),
        ("PT9H30M", "P1DT2H", "duration", "09:30:00"),
        ("9h 30m", "11h", "duration", "09:30:00"),
        ("45 min", "2 hours", "duration", "00:45:00"),
        ("1:05.0", "10:00.5", "duration", "00:01:05"),
    ],
)
def test_months_times_and_durations_are_ordered(early, late, kind, cut, column):
    assert column([early, late] * 2)[:2] == (kind, [cut])


@pytest.mark.parametrize(
    "labels", [["2012-13", "2013-14"], ["3:75", "4:80"], ["5m", "7m"], ["2008-09", "2009-10"]]
)
def test_lookalikes_of_times_stay_labels(labels, column):
    assert column(labels * 2)[:2] == ("text", labels)


def test_durations_in_typed_data_are_durations(tmp_path):
    waits, path = [datetime.timedelta(minutes=10 * n) for n in range(1, 13)], tmp_path / "table.parquet"
    frame = pd.DataFrame({"wait": waits, "y": [0] * 8 + [1] * 4})
    frame.to_parquet(path)
    assert best(frame) == best(path) == ("wait > 01:20:00", 4)
    assert_sql_selects_sizes(path, oocsd.mine(path, target="y", keep="diverse").subgroups)
    result = oocsd.mine(path, target="wait", keep="diverse")
    assert (result.mean, result.unit, result.subgroups[0].mean) == (3900, "seconds", 6300)
    assert "1:05:00" in str(result) and "1:45:00" in str(result) and "1:45:00" in result.to_html()


def test_frames_keep_categories_and_find_numbers_in_text(tmp_path):
    numbers = [n / 2 for n in range(29)]
    frame = pd.DataFrame(
        {
            "zone": pd.Categorical([1, 2, 3] * 10),
            "text": [*map(str, numbers), " "],
            "objects": pd.Series([*numbers, ""], dtype=object),
            "codes": ["1", "2", "3"] * 10,
            "y": [0, 1, 0] * 10,
        }
    )
    store = oocsd.build(frame, tmp_path / "store", target="y")
    assert [one.name for one in store.columns if one.cuts] == ["text", "objects"]
    frame[["zone", "y"]].to_parquet(tmp_path / "zones.parquet")
    assert best(tmp_path / "zones.parquet") == ("zone = 2", 10)


@pytest.mark.parametrize("name", ["order_id", "OrderID", "id", "l_orderkey", "Unnamed: 0", "ticket_no"])
def test_keys_and_row_labels_are_not_mined(name, tmp_path):
    frame = pd.DataFrame({name: range(300), "shop": ["a", "b", "c"] * 100, "y": [0] * 200 + [1] * 100})
    frame.set_axis(np.arange(300) ** 2).to_parquet(tmp_path / "table.parquet")
    store = oocsd.build(tmp_path / "table.parquet", tmp_path / "store", target="y")
    assert [one.name for one in store.columns] == ["shop"]
    assert best(frame, numeric=name)[0].startswith(f"{name} > ")


def test_a_key_that_repeats_is_a_label_and_a_week_number_is_a_number():
    assert best(pa.table({"store_id": [1, 2, 3] * 4, "y": [0, 1, 0] * 4})) == ("store_id = 2", 4)
    assert best(pa.table({"week_no": [*range(12)] * 8, "y": ([0] * 8 + [1] * 4) * 8})) == ("week_no > 7", 32)
    for name in ("week_number", "uv_index"):
        assert best(pa.table({name: range(12), "y": [0] * 8 + [1] * 4})) == (f"{name} > 7", 4)


@pytest.mark.parametrize("order", [1, -1])
def test_single_and_double_precision_count_as_duckdb_counts_them(order, tmp_path):
    values = np.arange(400) % 10 / 10
    files = [
        write(tmp_path / f"data/{place}.parquet", {"x": values.astype(type), "y": values > 0.35})
        for place, type in enumerate([np.float32, np.float64][::order])
    ]
    store = oocsd.build(files[0], tmp_path / "store", target="y")
    oocsd.append(store, files[1])
    result = oocsd.mine(store, keep="all", k=40)
    sizes = [one.size for one in result.subgroups]
    assert [one.size for one in oocsd.apply(result, tmp_path / "data").subgroups] == sizes
    united = f"read_parquet('{tmp_path}/data/*', union_by_name=true)"
    assert [duckdb.sql(f"FROM {united} WHERE {one.sql}").shape[0] for one in result.subgroups] == sizes


def test_integers_beside_single_precision_stay_apart(tmp_path):
    write(tmp_path / "a.parquet", {"x": pa.array([0.5], pa.float32()), "y": [0]})
    write(tmp_path / "b.parquet", {"x": [2**24, 2**24 + 1], "y": [0, 1]})
    assert best(tmp_path) == (f"x > {2**24}", 1)
    write(tmp_path / "b.parquet", {"x": [2**60, 2**60 + 1], "y": [0, 1]})
    with pytest.raises(oocsd.DataError, match="floats cannot tell"):
        best(tmp_path)


@pytest.mark.parametrize("values", [3, 300])
def test_decimals_that_differ_in_the_last_digit_stay_apart(values, tmp_path):
    cells = pa.array([Decimal(f"5.{n:018}") for n in range(values)], pa.decimal128(38, 18))
    path = write(tmp_path / "table.parquet", {"x": cells, "y": [3 * n >= 2 * values for n in range(values)]})
    found = oocsd.mine(path, target="y", bins=3, keep="all").subgroups
    assert found[0].rate == 1 and found[0].size >= 0.98 * values / 3
    assert_sql_selects_sizes(path, found)


def test_append_does_not_read_later_versions_as_numbers(save, tmp_path):
    store = oocsd.build(save(rising(["3.1", "3.2", "3.9"])), tmp_path / "store", target="y")
    with pytest.raises(oocsd.DataError, match=r"versions.*--categorical"):
        oocsd.append(store, save(rising(["3.9", "3.10", "3.11"]), "new.csv"))


def test_two_units_in_one_column_are_labels_and_no_target(column, save):
    cells = [f"{n}.5 {'kg' if n % 2 else 'lb'}" for n in range(30)] * 2
    kind, _, notes = column(cells)
    assert (kind, "'kg', 'lb'" in notes) == ("text", True)
    with pytest.raises(oocsd.DataError, match="'kg', 'lb'"):
        oocsd.mine(save(rising(cells)), target="x")


def test_two_parts_of_a_duration_need_a_choice(column, save):
    for cells in (["45:10", "52:30"], ["5:10", "1:02:10"]):
        with pytest.raises(oocsd.DataError, match="--clock m:ss"):
            column(cells)
    assert column(["45:10", "1:02:10"], clock="m:ss")[1] == ["00:45:10"]
    assert column(["45:10", "1:02:10"], clock="h:mm")[1] == ["01:02:10"]
    result = oocsd.mine(
        save(rising(["45:10", "50:00", "75:00"])), target="y", clock="m:ss", k=1, keep="diverse"
    )
    assert oocsd.apply(result, save(rising(["49:00", "51:00", "0:52:00"]), "new.csv")).subgroups[0].size == 2


def test_dates_that_may_have_the_year_first_or_span_a_century_need_a_choice(column):
    year_first = [f"21-03-{day:02}" for day in range(1, 20)]
    with pytest.raises(oocsd.DataError, match="--date-order ymd"):
        column(year_first)
    assert column(year_first, date_order="ymd")[1][0] == "2021-03-01"
    with pytest.raises(oocsd.DataError, match="years in full"):
        column([f"3/25/{year % 100:02}" for year in range(1920, 2005)])


def test_classes_keep_their_names_and_lose_a_full_stop(save):
    assert oocsd.mine(save(csv_of("ab", ["2024-01", "2024-02"])), target="y").totals == {
        "2024-01": 1,
        "2024-02": 1,
    }
    assert oocsd.mine(save(csv_of("aabb", [">50K", ">50K.", ">50K", "<=50K"])), target="y").totals == {
        ">50K": 3,
        "<=50K": 1,
    }
    assert oocsd.mine(save(csv_of("aab", ["yes", "unknown", "no"])), target="y").rows == 2


def test_a_column_that_is_named_as_versions_needs_no_other_sign(save):
    assert best(save(rising(["1.2", "1.11", "1.10"]).replace("x,", "version,"))) == ("version = 1.10", 1)


def test_many_numbers_that_are_written_in_two_ways_are_no_target(save):
    with pytest.raises(oocsd.DataError, match=r"both '3\.1' and '3\.10'"):
        oocsd.mine(save(rising(["3.1", "3.10", *(f"{n}.5" for n in range(30))])), target="x")


def test_days_of_a_month_are_not_taken_for_years(column):
    assert column([f"Jan-{day}" for day in range(10, 26)] * 2)[0] == "text"


def test_floats_with_leading_zeros_stay_floats(column):
    assert column(["0.00012345678901234567", "0.5"] * 2)[0] == "float"


def test_a_decimal_comma_is_not_for_a_comma_separated_file_among_others(save):
    files = [save("x,y\n1.205,0\n", "commas.csv"), save("x;y\n3,105;1\n", "semicolons.csv")]
    assert best(files, decimal="comma", positive=1) == ("x > 1.205", 1)
