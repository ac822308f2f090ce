"""Which rows a file has: what is proved is settled, and one message names all that is not."""

import json
import re

import pytest

import oocsd
from helpers import best

ROWS = [
    f"{'north' if n % 4 == 0 else 'south'},{20 + n % 50},{n * 1.25},{'yes' if n % 4 == 0 else 'no'}"
    for n in range(80)
]
HEADER = "region,age,spend,left"


def lines(*parts):
    return "\n".join(parts) + "\n"


def rows_in(path, **options):
    return oocsd.mine(path, **{"target": "left"} | options).rows


def test_one_message_names_every_doubt_and_its_advice_works(save):
    rows = [
        f"1.{n:03};01/02/{20 + 40 * (n % 2)};{40 + n}:10;{n}{'%' * (n % 2)};{n};{'Aa'[n % 2]}"
        for n in range(1, 11)
    ]
    path = save(lines("size;day;lap;share;n;left", "kg;date;time;part;count;class", *rows))
    with pytest.raises(oocsd.DataError) as refusal:
        rows_in(path)
    for cause in (
        "line 2",
        "'size'",
        "'day' has the day",
        "year 60",
        "'lap'",
        "'share'",
        "one class of 'left'",
    ):
        assert cause in str(refusal.value)
    advice = dict(re.findall(r"give --([a-z-]+) '?([\w:]+)", str(refusal.value)))
    options = {
        name.replace("-", "_"): int(value) if value.isdigit() else value for name, value in advice.items()
    }
    assert rows_in(path, **options) == 10


def test_a_header_may_lack_the_cell_above_row_names_or_a_last_separator(save):
    named = save(lines(HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))))
    assert best(named, target="left") == ("region = north", 20)
    assert best(save(lines(HEADER, *(f"{row}," for row in ROWS))), target="left") == ("region = north", 20)
    with pytest.raises(oocsd.DataError, match="line 2 has more fields"):
        rows_in(save(lines(HEADER, *(f"x,{row}" for row in ROWS))))


def test_a_json_array_on_one_line_may_be_of_any_length(save):
    records = [
        {"region": "north" if n % 4 else "south", "note": "a" * 40, "left": n % 4 == 0} for n in range(20_000)
    ]
    assert rows_in(save(json.dumps(records), "t.json")) == 20_000


@pytest.mark.parametrize(("bad", "encoding"), [(b"\x8d", "latin-1"), (b"\x80", "cp1252")])
def test_the_advice_on_a_stray_byte_works(bad, encoding, tmp_path):
    (path := tmp_path / "t.csv").write_bytes(lines(HEADER, *ROWS).encode() + b"n" + bad + b"rth,1,2,no\n")
    with pytest.raises(oocsd.DataError, match=f"line 82; .* --encoding {encoding}$"):
        rows_in(path)
    assert rows_in(path, encoding=encoding) == 81


@pytest.mark.parametrize(
    "second", ["Response,Response,Response", "Response,Response,Turkey", "Where,Whether,Food"]
)
def test_a_surveys_second_header_is_named(second, save):
    answers = [
        f"{row.split(',')[0]},{row.split(',')[3]},{'Turkey' * (n % 3 == 0)}" for n, row in enumerate(ROWS)
    ]
    path = save(lines("region,left,food", second, *answers))
    with pytest.raises(oocsd.DataError, match=r"line 2, .*--header-rows 2"):
        rows_in(path)
    assert rows_in(path, header_rows=2) == 80


def test_a_first_row_of_data_is_not_taken_for_the_header(save):
    for rows, target in ((ROWS, "yes"), ([f"{n % 7 + 3},{n * 1.5},{n % 2}" for n in range(1, 40)], "1")):
        with pytest.raises(oocsd.DataError, match=r"line 1, .*--no-header"):
            rows_in(save(lines(*rows)), target=target)
    assert rows_in(save(lines(*ROWS)), target="column4", no_header=True) == 80
    assert rows_in(save(lines("0,1,2", *(f"{n % 3},{n % 5},{n % 2}" for n in range(30)))), target="2") == 30


@pytest.mark.parametrize("arrange", [list, sorted])
def test_a_brand_whose_name_ends_in_total_is_data(arrange, save):
    brands = arrange(["Brightly", "Brightly Total", "Peak", "Brightly Total", "Brightly", "Peak"] * 20)
    rows = [f"{brand},{'' if 'Total' in brand else 'mint'},1,{int('Total' in brand)}" for brand in brands]
    assert best(save(lines("brand,flavour,n,y", *rows)), exclude="flavour") == ("brand = Brightly Total", 40)


@pytest.mark.parametrize(
    ("subtotal", "rows"),
    [("{} Total,x,30.3,7", 4), ("{} Total,,15,3", 4), ("{} Total,x,12.5,3", 6)],
    ids=["sums", "a blank", "neither"],
)
def test_a_subtotal_needs_its_sums_or_a_blank_cell(subtotal, rows, save):
    groups = [f"{name},a,10.1,3\n{name},b,20.15,4\n{subtotal.format(name)}" for name in ("east", "west")]
    assert rows_in(save(lines("region,shop,sales,left", *groups))) == rows


def test_subtotals_within_subtotals_are_no_rows(save):
    towns = "{0},{1},2,1\n{0},{1},5,0\n,{1} Total,7,1"
    groups = [
        f"{towns.format(name, name + '1')}\n{towns.format(name, name + '2')}\n{name} Total,,14,2"
        for name in "ew"
    ]
    assert rows_in(save(lines("region,town,n,left", *groups, "Grand Total,,28,4"))) == 8


@pytest.mark.parametrize("footer", ["Grand Total,30,7.5,1", "\nTotal,30,7.5,1"])
def test_no_last_row_is_dropped_for_its_label_alone(footer, save):
    path = save(lines(HEADER, *(row.replace("yes", "1").replace(",no", ",0") for row in ROWS), footer))
    with pytest.raises(oocsd.DataError, match="--skip-footer 0"):
        rows_in(path)
    assert [rows_in(path, skip_footer=count) for count in (0, 1)] == [81, 80]
    assert rows_in(save(lines(HEADER, *ROWS, "Total,30,7.5,"), "blank.csv"), target="age") == 80
