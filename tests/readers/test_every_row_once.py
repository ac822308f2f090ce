"""No row is counted twice or lost, however the files lie."""

import gzip
import shutil

import duckdb
import pyarrow.parquet as pq
import pytest

import oocsd
from helpers import assert_sql_selects_sizes, best, write


def part(start, rows=10):
    numbers = range(start, start + rows)
    return {"n": [n * 1.5 for n in numbers], "y": [int(n % 3 == 0) for n in numbers]}


def rows_in(source, **options):
    return oocsd.mine(source, **{"target": "y"} | options).rows


@pytest.mark.parametrize(
    ("format", "log"),
    [
        ("Delta", "_delta_log/00000.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Iceberg", "metadata/v1.metadata.json"),
    ],
)
def test_tables_with_a_log_are_refused_by_name(format, log, save, tmp_path):
    files = [write(tmp_path / f"lake/table/data/{n}.parquet", part(n)) for n in (0, 10)]
    save("{}", f"lake/table/{log}")
    for source in ("lake", "lake/table", "lake/table/data", "lake/**/*.parquet"):
        with pytest.raises(oocsd.DataError, match=f"{format} table"):
            rows_in(f"{tmp_path}/{source}")
    with pytest.raises(oocsd.DataError, match=f"{format} table"):
        rows_in(files)


def test_patterns_pass_over_a_writers_bookkeeping_as_folders_do(tmp_path):
    write(tmp_path / "spark/part-0.parquet", part(0))
    write(tmp_path / "spark/_temporary/0/part-1.parquet", part(10))
    (tmp_path / "spark/_SUCCESS").touch()
    patterns = [f"{tmp_path}/spark{end}" for end in ("", "/*", "/**", "/**/*.parquet", "/**/*")]
    expanded_by_shell = sorted((tmp_path / "spark").iterdir())
    assert [rows_in(source) for source in (*patterns, expanded_by_shell)] == [10] * 6


def test_a_copy_of_a_file_needs_a_choice(save, tmp_path):
    shutil.copy(write(tmp_path / "typed/a.parquet", part(0)), tmp_path / "typed/a (1).parquet")
    text = save("n,y\n" + "1,0\n2,1\n" * 5, "text/a.csv")
    (tmp_path / "text/b.csv.gz").write_bytes(gzip.compress(text.read_bytes()))
    for folder in (tmp_path / "typed", tmp_path / "text"):
        with pytest.raises(oocsd.DataError, match=r"same rows as .*--copies once"):
            rows_in(folder)
        assert [rows_in(folder, copies=choice) for choice in ("once", "each")] == [10, 20]


def test_rows_in_text_beside_parquet_are_not_passed_over(save, tmp_path):
    write(tmp_path / "data/2023.parquet", {"amount": [1, 2], "y": [0, 1]})
    save("file,rows\n2023,2\n", "data/listing.csv")
    assert rows_in(tmp_path / "data") == 2
    save("amount,y\n3,1\n", "data/2024.csv")
    with pytest.raises(oocsd.DataError, match=r"2024\.csv has the table's columns"):
        rows_in(tmp_path / "data")


@pytest.mark.parametrize("folder", ["day=1", "."])
def test_append_refuses_files_that_replace_others(folder, tmp_path):
    old = write(tmp_path / "events" / folder / "old.parquet", part(0, 300))
    store = oocsd.build(tmp_path / "events", tmp_path / "store", target="y")
    old.unlink()
    write(old.with_name("compacted.parquet"), part(0, 305))
    with pytest.raises(oocsd.DataError, match=r"old\.parquet .* twice.*--fresh"):
        oocsd.append(store, tmp_path / "events")
    assert oocsd.info(store).rows == 300
    assert oocsd.append(store, tmp_path / "events", fresh=True).rows == 605


def test_a_source_that_is_simply_gone_gets_a_note_with_its_partition(tmp_path):
    old = write(tmp_path / "events/day=1/part-0.parquet", part(0))
    store = oocsd.build(tmp_path / "events", tmp_path / "store", target="y")
    old.unlink()
    write(tmp_path / "events/day=2/part-0.parquet", part(10))
    appended = oocsd.append(store, tmp_path / "events")
    assert (appended.rows, [source["gone"] for source in appended.sources]) == (20, [True, False])
    for notes in (appended.notes, oocsd.mine(store).notes):
        assert any("day=1/part-0.parquet" in note for note in notes)


BRANDS = "brand,litres,y\n" + "".join(
    f"{name},{20 + n},{n % 2}\n" for n, name in enumerate(["Shell", "BP", "Esso"] * 4)
)


def test_a_last_row_named_total_is_data_unless_it_sums_up(save):
    assert rows_in(save(BRANDS + "Total,27,1\n")) == 13
    assert rows_in(save(BRANDS + "Total,306,6\n")) == 12
    with pytest.raises(oocsd.DataError, match="--skip-footer 0"):
        rows_in(save(BRANDS + "Total,290,1\n"))
    assert [rows_in(save(BRANDS + "Total,290,1\n"), skip_footer=lines) for lines in (0, 1)] == [13, 12]


@pytest.mark.parametrize("line", [",", "", " ", "note,y", '""""'])
def test_a_quoted_cell_keeps_each_of_its_lines(line, save):
    result = oocsd.mine(save("note,y\n" + f'"a\n{line}\nb",1\nc,0\n' * 3), target="y", k=1, keep="diverse")
    assert (result.rows, result.subgroups[0].conditions[0].value) == (6, f"a\n{line}\nb".replace('""', '"'))


def test_a_second_header_line_needs_a_choice(save):
    path = save("weight,height,y\nkg,cm,\n" + "".join(f"{60 + n},{170 + n},{n % 2}\n" for n in range(12)))
    with pytest.raises(oocsd.DataError, match=r"second header.*--header-rows 2"):
        rows_in(path)
    assert rows_in(path, header_rows=2) == 12


@pytest.mark.parametrize(
    "command",
    [
        "apply result.json csvs -o csvs/flag.parquet",
        "apply result.json csvs -o csvs/more/flag.csv",
        "mine csvs/*.csv --target y -o csvs/res.csv",
        "mine csvs/** --target y -o csvs/more/res.json",
        "bump csvs --target y -o csvs/res.parquet",
    ],
)
def test_no_output_lands_in_its_own_source(command, save, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oocsd.mine(save(BRANDS, "csvs/a.csv"), target="y", output="result.json", keep="diverse")
    (tmp_path / "csvs/more").mkdir()
    outcome = cli(*command.split())
    assert (outcome.code, "read as data" in outcome.err) == (2, True)
    assert [path.name for path in sorted((tmp_path / "csvs").rglob("*"))] == ["a.csv", "more"]


def test_an_output_beside_a_source_that_would_not_take_it_is_written(save, tmp_path):
    save(BRANDS, "csvs/a.csv")
    result = oocsd.mine(tmp_path / "csvs", target="y", output=tmp_path / "csvs/result.json")
    with pytest.raises(oocsd.UsageError, match="read as data"):
        result.save(tmp_path / "csvs/result.csv")
    assert rows_in(tmp_path / "csvs") == 12


@pytest.mark.parametrize(
    "name",
    ["file_index", "FILE_ROW_NUMBER", "filename", "rowid", "files", "cell", "n", "witness", "subgroup_1"],
)
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_no_column_name_collides_with_an_inner_one(name, suffix, tmp_path):
    for region, index in (("east", 1), ("west", 0)):
        (tmp_path / f"data/region={region}").mkdir(parents=True)
        rows = (
            f"SELECT {index} + 2 * (k % 2) AS {name}, (k < {2 + 6 * index})::INT AS y FROM range(8) AS t(k)"
        )
        duckdb.sql(f"COPY ({rows}) TO '{tmp_path}/data/region={region}/part.{suffix}'")
    result = oocsd.mine(tmp_path / "data", target="y", positive=1, k=1, where=f"{name} >= 0", keep="diverse")
    assert (result.subgroups[0].description, result.subgroups[0].rate) == ("region = east", 1)
    oocsd.apply(result, tmp_path / "data", output=tmp_path / "rows.parquet")
    rows = pq.read_table(tmp_path / "rows.parquet")
    assert rows[name].to_pylist() == [1, 3] * 4 + [0, 2] * 4
    assert rows.columns[-1].to_pylist() == [True] * 8 + [False] * 8


@pytest.mark.parametrize(
    ("values", "description"),
    [
        (["01", "02", "11", "12"], "key > 2"),
        (["0.5", "1", "1.5", "10"], "key > 1"),
        (["2023-11", "2023-12", "2024-01", "2024-02"], "key > 2023-12-01"),
        (["2024-01-30", "2024-01-31", "2024-02-01", "2024-02-02"], "key > 2024-01-31"),
    ],
)
def test_partitions_keep_their_order(values, description, tmp_path):
    for place, value in enumerate(values):
        write(tmp_path / f"data/key={value}/part.parquet", {"a": ["p"] * 3, "y": [int(place > 1)] * 3})
    assert best(tmp_path / "data") == (description, 6)
    found = oocsd.mine(tmp_path / "data", target="y", keep="all").subgroups
    assert_sql_selects_sizes(f"{tmp_path}/data/*/*.parquet", found)


def test_a_padded_partition_joins_unpadded_ones(tmp_path):
    for month in (10, 11, 12):
        write(tmp_path / f"data/month={month}/part.parquet", {"a": ["p"] * 3, "y": [int(month == 10)] * 3})
    store = oocsd.build(tmp_path / "data", tmp_path / "store", target="y")
    write(tmp_path / "data/month=01/part.parquet", {"a": ["p"] * 2, "y": [1, 1]})
    oocsd.append(store, tmp_path / "data")
    assert best(store) == ("month <= 10", 5)


@pytest.mark.parametrize("footer", ["All,306,6\n", "Total,306,6\nAverage,25.5,0.5\n"])
def test_other_sums_under_the_table_are_no_rows(footer, save):
    assert rows_in(save(BRANDS + footer)) == 12


def test_subtotals_are_no_rows_and_a_total_on_top_needs_a_choice(save):
    groups = "".join(f"{name},1,0\n{name},2,1\n{name} Total,3,1\n" for name in ("east", "west"))
    assert rows_in(save(f"region,n,y\n{groups}Grand Total,6,2\n")) == 4
    on_top = save(BRANDS.replace("\n", "\nTotal,306,6\n", 1))
    with pytest.raises(oocsd.DataError, match="--header-rows 2"):
        rows_in(on_top)
    assert (rows_in(on_top, header_rows=2), rows_in(save(BRANDS.replace("\n", "\nTotal,31,1\n", 1)))) == (
        12,
        13,
    )


def test_append_refuses_an_export_that_holds_the_stored_rows_again(tmp_path):
    store = oocsd.build(write(tmp_path / "march.parquet", part(0, 400)), tmp_path / "store", target="y")
    with pytest.raises(oocsd.DataError, match=r"twice.*--fresh"):
        oocsd.append(store, write(tmp_path / "april.parquet", part(0, 450)))
    assert oocsd.append(store, write(tmp_path / "april.parquet", part(400, 50))).rows == 450


def test_a_last_row_that_may_be_the_mean_needs_a_choice(save):
    with pytest.raises(oocsd.DataError, match="--skip-footer 0"):
        rows_in(save(BRANDS + "Average,25.50,0.5\n"))
