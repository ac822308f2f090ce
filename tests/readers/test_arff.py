"""ARFF, as Weka's manual defines it."""

import pytest

import oocsd
from helpers import best


@pytest.fixture
def arff(save):
    def write(type, rows):
        return save(
            f"@RELATION r\n@attribute\tx\t{type} % a remark\n@attribute y {{no, yes}}\n@data\n{rows}",
            "t.arff",
        )

    return write


@pytest.mark.parametrize(
    ("type", "rows", "description"),
    [
        ("real", "00100,no\n00200,yes\n?,no\n", "x > 100"),
        ("NUMERIC", "1\tno % first\n% between\n2 yes%second\n", "x > 1"),
        ("{1, 2}", "1,no\n2,yes\n", "x = 2"),
        ("string", "'2024-01-01',no\n'2024-01-02',yes\n", "x = 2024-01-02"),
        ("string", "a,no\n'5% it\\'s',yes\n", "x = 5% it's"),
        ("string", "?,no\n'?',yes\n", "x = ?"),
        ('date "MM/dd/yyyy"', "01/02/2024,no\n02/01/2024,yes\n", "x > 2024-01-02"),
        ("date 'yyyyMMdd'", "20240102,no\n20240201,yes\n", "x > 2024-01-02"),
        ("date", "2024-01-02T10:00:00,no\n2024-01-02T11:00:00,yes\n", "x > 2024-01-02 10:00:00"),
        ("numeric", "{}\n{0 3, 1 yes}\n{0 -1}\n", "x > 0"),
        ("{low, high}", "{0 high}\n{1 yes}\n", "x = low"),
    ],
)
def test_declared_types_comments_tabs_and_sparse_rows(type, rows, description, arff):
    assert best(arff(type, rows)) == (description, 1)


@pytest.mark.parametrize(
    ("type", "rows", "cause"),
    [
        ("numeric", "1,no\nmany,yes\n", "line 6 has 'many'"),
        ("numeric", "1,no,{5}\n", "instance weight"),
        ("numeric", "1,no,3\n", "3 values for 2 attributes"),
        ("relational", "", "type 'relational'"),
    ],
)
def test_what_cannot_be_read_is_named(type, rows, cause, arff):
    with pytest.raises(oocsd.DataError, match=cause):
        oocsd.mine(arff(type, rows), target="y")
