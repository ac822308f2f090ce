"""A CSV that is parsed where it lies gives just what the careful reading of its text gives."""

import numpy as np
import pytest

from oocsd.errors import DataError
from oocsd.options.groups import Cluster, Reading, Resources, Shape
from oocsd.readers.database import Engine
from oocsd.readers.dataset import open_dataset
from oocsd.readers.formats import delimited
from oocsd.readers.sources import find_sources
from oocsd.runtime import open_runtime

HEADER = "whole,price,float,day,at,label"
USUAL = ["7", "3.10", "0.25", "2024-01-31", "2024-01-31 10:00:00", "a"]
ALL = set(HEADER.split(",")[:-1])

# One cell in the middle of the file: its column, its text, and the columns that are still parsed at once.
CELLS = [
    (0, "", ALL),
    (0, "1.7", ALL),
    (0, "007", ALL - {"whole"}),
    (0, "0x1F", ALL - {"whole"}),
    (0, " 7", set()),
    (0, "9" * 25, set()),
    (1, "3.9", ALL - {"price"}),
    (1, '"3,9"', set()),
    (2, "NA", ALL - {"float"}),
    (2, "1e-05", ALL),
    (3, "2023-02-30", set()),
    (4, "2024-01-31T10:00:00.5", ALL),
    (4, "2024-01-31 10:00:00+01", ALL - {"at"}),
    (5, '"b, ""c"""', ALL),
    (5, '"b\nc"', set()),
    (5, "b\rc", set()),
    (5, "b\x01", ALL),
    (5, "\u00e9 ", ALL),
    (5, "e\u0301", set()),
    (5, "b\u00a0c", set()),
    (5, "b,c", set()),
]


def text_with(line, end="\n"):
    numbers = np.random.default_rng(0).random(500)
    rows = [
        f"{n},{n / 10:.2f},{x},2024-02-{1 + n % 28:02},{USUAL[4]},v{n % 3}" for n, x in enumerate(numbers)
    ]
    return end.join([HEADER, *rows[:250], line, *rows[250:]]) + end


def read(paths, **shape):
    """The columns that were parsed at once, and all that came of the reading."""
    with open_runtime(Resources(), Cluster(), ()) as runtime:
        try:
            with open_dataset(find_sources(paths), Reading(), Shape(**shape), Engine.within(runtime)) as data:
                table, stored = data.table, data.database.types(f"FROM {data.table.scan}")
                types = {name: (one.type, one.spelling.parser) for name, one in table.fields.items()}
                cells = data.database.run(f"FROM {table.select(table.fields)}")
                return {name for name in stored if stored[name] != "VARCHAR"}, (types, cells, data.notes)
        except DataError as error:
            return set(), str(error)


@pytest.fixture
def parsed(monkeypatch):
    def compare(paths, **shape):
        columns, found = read(paths, **shape)
        monkeypatch.setattr(delimited, "stage_clean", lambda *_: None)
        assert read(paths, **shape) == (set(), found)
        return columns

    return compare


@pytest.mark.parametrize(("place", "cell", "columns"), CELLS)
def test_one_odd_cell_is_read_as_the_careful_reading_has_it(place, cell, columns, save, parsed):
    assert parsed(save(text_with(",".join([*USUAL[:place], cell, *USUAL[place + 1 :]])))) == columns


@pytest.mark.parametrize(("line", "columns"), [("", ALL), (",,,,,", set()), (HEADER, set())])
def test_a_line_without_data_is_passed_over_alike(line, columns, save, parsed):
    assert parsed(save(text_with(line, end="\r\n"))) == columns


def test_a_column_of_labels_keeps_its_text(save, parsed):
    assert parsed(save(text_with("")), categorical=["Price"]) == ALL - {"price"}


@pytest.mark.parametrize(
    ("line", "columns"), [(",".join(USUAL), ALL), (",".join(["007", *USUAL[1:]]), set())]
)
def test_several_files_are_parsed_only_if_all_are_alike(line, columns, save, parsed):
    assert parsed([save(text_with(""), "a.csv"), save(text_with(line), "b.csv")]) == columns
