"""A CSV as people save it gives the clean one's result, or a message that names the cause."""

import csv
import datetime
import gzip
import io
import json

import pytest

import oocsd
from helpers import answer

NAMES = ["city", "amount", "day", "code", "bought"]
ROWS = [
    [
        ["Köln", "Oslo, NO", "Lima"][n % 3],
        (n * 7 % 24) * 250.25 - 1000,
        datetime.date(2024, 1 + n % 2, 10 + n % 7),
        f"00{n % 4}",
        "yes" if n * 7 % 24 > 15 or n % 7 == 0 else "no",
    ]
    for n in range(60)
]
QUESTION = {"target": "bought", "positive": "yes", "k": 300, "keep": "all", "depth": 2, "bins": 20}


def render(delimiter=",", number=str, date=str, names=NAMES, **dialect):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, lineterminator="\n", **dialect)
    writer.writerows(
        [names] * bool(names)
        + [[city, number(amount), date(day), *rest] for city, amount, day, *rest in ROWS]
    )
    return out.getvalue()


def continental(amount):
    return f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))


def dated(form):
    return render(date=lambda day: day.strftime(form))


CLEAN = render()
HEADER, *LINES = CLEAN.splitlines()
FORMS = {
    "semicolons": render(";"),
    "tabs": render("\t"),
    "pipes": render("|"),
    "all quoted": render(quoting=csv.QUOTE_ALL),
    "decimal commas": render(";", lambda amount: str(amount).replace(".", ",")),
    "quoted decimal commas": render(",", lambda amount: str(amount).replace(".", ",")),
    "thousands commas": render(number="{:,.2f}".format),
    "thousands points": render(";", continental),
    "thousands spaces": render(number=lambda amount: f"{amount:,.2f}".replace(",", "\u00a0")),
    "currency": render(number=lambda amount: f"${amount:,.2f}" if amount >= 0 else f"(${-amount:,.2f})"),
    "minus signs": render(number=lambda amount: str(amount).replace("-", "\u2212")),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9),
    "no last line end": CLEAN.rstrip(),
    "byte order mark": "\ufeff" + CLEAN,
    "hard spaces": CLEAN.replace(" ", "\u00a0", 3),
    "spaces": render(";").replace(";", " ; "),
    "spaces before quotes": render("\t", quoting=csv.QUOTE_ALL).replace("\t", ", "),
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales report,,,,\n,,,,\n" + CLEAN,
    "title with a comma": "Sales, first quarter\nExported,2024-03-01\n" + CLEAN,
    "groups above the header": "Where,What,When,,\n" + CLEAN,
    "sep line": "sep=;\n" + render(";"),
    "empty rows": "\n".join([HEADER, "", *LINES[:5], ",,,,", "   ", *LINES[5:], "", ""]),
    "header again": "\n".join([HEADER, *LINES[:5], HEADER, *LINES[5:]]),
    "totals row": CLEAN + "Total,112672.5,,,\n",
    "short totals row": CLEAN + "\nTOTAL,112672.5\n",
    "footer": CLEAN + "Source: the sales system\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "dotted dates": dated("%d.%m.%Y"),
    "year first": dated("%Y/%m/%d"),
    "month names": dated("%B %d, %Y"),
    "short month names": dated("%d-%b-%y"),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    (path := tmp_path_factory.mktemp("clean") / "clean.csv").write_text(CLEAN, encoding="utf-8")
    return answer(oocsd.mine(path, **QUESTION))


def test_the_clean_file_is_read_in_its_types(clean):
    conditions = {condition for found, _, _ in clean for condition in found}
    assert {
        ("amount", ">", 2753.75),
        ("day", "<=", "2024-01-10"),
        ("code", "=", "003"),
        ("city", "=", "Köln"),
    } <= conditions


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(form, save, clean):
    assert answer(oocsd.mine(save(FORMS[form]), **QUESTION)) == clean


@pytest.mark.parametrize(
    ("form", "shown"),
    [
        ("title", "Sales report"),
        ("totals row", "Total"),
        ("footer", "Source"),
        ("empty rows", "2 rows"),
        ("header again", "1 row"),
    ],
)
def test_no_row_is_dropped_silently(form, shown, save):
    assert shown in " ".join(oocsd.mine(save(FORMS[form]), **QUESTION).notes)


def test_a_last_row_whose_label_is_total_stays(save):
    assert oocsd.mine(save("loss,y\n" + "total,1\npartial,0\ntotal,0\n" * 3), target="y").rows == 9


def test_other_formats_give_the_same_result(save, clean, tmp_path):
    (tmp_path / "table.tsv.gz").write_bytes(gzip.compress(render("\t").encode()))
    lines = save(
        "".join(json.dumps(dict(zip(NAMES, row)), default=str) + "\n" for row in ROWS), "table.jsonl"
    )
    declared = (
        "@attribute city string\n@attribute amount numeric\n@attribute day date\n@attribute code {000}\n"
    )
    arff = save(
        f"% sales\n@relation s\n{declared}@ATTRIBUTE 'bought' {{yes,no}}\n@data\n"
        + render(names=None, quotechar="'"),
        "t.arff",
    )
    for path in (tmp_path / "table.tsv.gz", lines, arff):
        assert answer(oocsd.mine(path, **QUESTION)) == clean


def test_names_in_options_match_in_any_case(save):
    result = oocsd.mine(
        save(CLEAN), target="BOUGHT", positive="Yes", exclude=["Amount", "CITY"], categorical="DAY"
    )
    assert {(c.column, c.op) for one in result.subgroups for c in one.conditions} <= {
        ("day", "="),
        ("code", "="),
    }
    assert result.positive == "yes"


def test_a_file_without_a_header_needs_the_flag(save, clean):
    path = save(render(names=None))
    with pytest.raises(oocsd.UsageError, match="--no-header"):
        oocsd.mine(path, **QUESTION)
    result = oocsd.mine(path, **QUESTION | {"target": "column5"}, no_header=True)
    assert [one.quality for one in result.subgroups] == [quality for _, quality, _ in clean]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_other_encodings_need_the_flag(encoding, save, clean):
    path = save(CLEAN, encoding=encoding)
    with pytest.raises(oocsd.DataError, match="--encoding"):
        oocsd.mine(path, **QUESTION)
    assert answer(oocsd.mine(path, **QUESTION, encoding=encoding)) == clean


def test_late_values_decide_the_type(column):
    assert column([1, 2] * 15_000 + ["1.7"])[:2] == ("float", [1, 1.7])
    assert column([1, 2] * 15_000 + ["007"])[:2] == ("text", ["007", "1", "2"])


@pytest.mark.parametrize(
    "labels", [["no", "yes"], ["f", "t"], ["F"], ["1.2.10", "1.2.11"], ["0x1F", "0x20"], ["NA", "ZA"]]
)
def test_labels_stay_as_typed(labels, column):
    assert column(labels * 4)[:2] == ("text", labels)


@pytest.mark.parametrize("word", ["NA", "?", "n/a", "", " "])
def test_words_for_missing_leave_a_column_numeric(word, column):
    assert column([1, 2, word, 3]) == ("integer", [1, 2], "")


def test_stray_words_and_letter_case_get_a_note(column):
    kind, cuts, notes = column([1, 2] * 10 + ["pending", "ask"], numeric="x")
    assert (kind, cuts) == ("integer", [1])
    assert "'pending'" in notes and "'ask'" in notes
    assert "'5more'" in column([2, 3, 4, "5more"] * 3)[2]
    assert "'Red', 'red'" in column(["red", "Red", "blue"] * 3)[2]


def test_ambiguous_dates_and_numbers_name_the_flag(column):
    dates = ["01/02/2020", "03/04/2020"]
    with pytest.raises(oocsd.DataError, match=r"01/02/2020.*--date-order"):
        column(dates)
    assert column(dates, date_order="dmy")[1] == ["2020-02-01"]
    assert column(dates, date_order="mdy")[1] == ["2020-01-02"]
    with pytest.raises(oocsd.DataError, match=r"1\.234.*--decimal"):
        column(["1.234", "2.345"], ";")
    assert column(["1.234", "2.345"], ";", decimal="comma")[1] == [1234]
    assert column(["1.234", "2.345"])[1] == [1.234]
    assert column(["1,5", "2,5"])[1] == [1.5]


def test_times_and_offsets(column):
    assert column(["2024-01-01T12:00:00+02:00", "2024-01-01 11:00:00Z"])[:2] == (
        "timestamptz",
        ["2024-01-01 10:00:00+00"],
    )
    assert column(["1/13/2024 1:05 PM", "1/14/2024 9:00 AM"])[:2] == ("timestamp", ["2024-01-13 13:05:00"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,y\n1,p\n2,q\n" + "3,p,x\n" * 9, "line 4 has more fields"),
        ("Title\n\na,b,y\n1,2,p\n3,q\n4,5,q\n", "line 5 has fewer fields"),
        ('a,y\n1,p\n"2,q\n3,p\n', "quote"),
        ("", "empty"),
        ("a,y\n", "empty"),
        ("a,y\n" + "x" * 1_000_001 + ",p\n", "limit of 1,000,000"),
    ],
    ids=range(6),
)
def test_broken_files_name_the_cause(text, cause, save):
    with pytest.raises(oocsd.DataError, match=cause):
        oocsd.mine(save(text), target="y")


def test_headers_may_be_years_or_repeat_a_name(save, tmp_path):
    years = oocsd.mine(save("2020,2021\n1,5\n2,6\n"), target="2021", keep="diverse")
    assert (years.rows, years.subgroups[0].description) == (2, "2020 > 1")
    store = oocsd.build(save("a,a,A,y\n1,2,3,p\n4,5,6,q\n"), tmp_path / "store", target="y")
    assert [one.name for one in store.columns] == ["a", "a (column 2)", "A (column 3)"]
    assert "duplicate names" in store.notes[0]


def test_a_row_of_totals_without_a_label_is_known_by_its_sum(save, clean):
    result = oocsd.mine(save(CLEAN + f",{sum(row[1] for row in ROWS)},,,\n"), target="amount")
    assert (result.rows, "Skipped as totals" in result.notes[0]) == (60, True)
    assert oocsd.mine(save(CLEAN + ",5,,,\n"), target="amount").rows == 61


def test_an_index_under_a_blank_header_is_not_mined(save, clean):
    result = oocsd.mine(
        save(f",{HEADER}\n" + "".join(f"{n},{line}\n" for n, line in enumerate(LINES))), **QUESTION
    )
    assert (answer(result), "row labels" in result.notes[0]) == (clean, True)


def test_a_column_of_true_and_false_is_a_filter_and_na_is_no_class(save):
    result = oocsd.mine(
        save("vip,x,y\nTrue,a,yes\nTRUE,b,no\nTrue,b,NA\nFalse,a,no\n"),
        target="y",
        where="vip",
        exclude="vip",
    )
    assert (result.rows, result.totals) == (2, {"no": 1, "yes": 1})


def test_a_long_file_is_trimmed_whether_its_padding_comes_early_or_late(tmp_path):
    lines = [
        f"{' a' if n % 4 else 'b'},{'c ' if n > 3000 else 'c' if n % 2 else 'd'},{int(n % 4 and n > 3000)}"
        for n in range(4000)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["early,late,y", *lines]))
    [best] = oocsd.mine(tmp_path / "t.csv", target="y", keep="all", k=1).subgroups
    assert (best.description, best.size) == ("early = a and late = c", 2250)
