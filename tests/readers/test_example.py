"""The made-up tables. tests/test_docs.py checks that the guides find their planted causes."""

import hashlib

import pyarrow.parquet as pq
import pytest

import oocsd
from oocsd.options.groups import EXAMPLES


@pytest.mark.parametrize("kind", EXAMPLES)
def test_each_kind_names_its_target_and_goes_by_its_seed(kind, cli, tmp_path):
    rows_are, target = EXAMPLES[kind]
    said = cli("example", tmp_path / "first.parquet", "--kind", kind, "--rows", 500).err
    assert f"500 made-up {rows_are}" in said
    assert f"'{target}'" in said

    table = pq.read_table(tmp_path / "first.parquet")
    assert table.num_rows == 500
    assert set(table[target].to_pylist()) == {"yes", "no"}
    assert [name for name in table.column_names if name.startswith("_") or name == "row"] == []
    for seed in (0, 1):
        again = oocsd.example(tmp_path / f"{seed}.parquet", kind=kind, rows=500, seed=seed)
        assert pq.read_table(again).equals(table) == (seed == 0)


def test_the_default_table_stays_as_the_manual_shows_it(tmp_path):
    text = oocsd.example(tmp_path / "customers.csv", rows=1000).read_bytes()
    assert hashlib.sha256(text).hexdigest().startswith("0a3e1702a3a43c56")


def test_an_unknown_kind_is_refused_with_the_choices(tmp_path):
    with pytest.raises(oocsd.UsageError, match="customers, visits"):
        oocsd.example(tmp_path / "table.csv", kind="flights")
