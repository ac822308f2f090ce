"""The contract of a reader: the same answers as from Parquet, and one line for a file that cannot be read."""

import sqlite3
import sys
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import oocsd
from formats import WRITERS, saved, visits, write_duckdb, write_sqlite, write_workbook
from helpers import answer, assert_sql_selects_sizes, best, write

PARQUET = saved(pq.write_table, "t.parquet")
REMOTE = {
    "s3 parquet": PARQUET,
    "s3 csv": WRITERS["csv"],
    "s3 delta": WRITERS["delta"],
    "s3 xlsx": WRITERS["xlsx"],
}


VERBS = ("mine", "build", "apply", "diff", "bump")
# All verbs open a source alike, so the slow ones are tried on one source of each kind.
FOR_ALL_VERBS = ("csv", "sql", "lazy frame", "s3 parquet")


def answers(source, folder, options, verbs=VERBS):
    mined = oocsd.mine(source, target="y", **options)
    found = {
        "mine": answer(mined),
        "build": answer(oocsd.mine(oocsd.build(source, folder / "store", target="y", **options))),
        "apply": answer(oocsd.apply(mined, source, **options)),
    }
    if "diff" in verbs:
        changes = oocsd.diff(source, target="y", by="arm", control="A", depth=1, **options)
        found["diff"] = [(one.description, one.contribution) for one in changes.subgroups]
    if "bump" in verbs:
        effort = {"max_boxes": 2, "restarts": 2, "generations": 2, "halvings": 2, "trials": 2}
        [point] = oocsd.bump(source, target="y", pureness=0.8, **effort, **options).curve
        found["bump"] = [box.description for box in point.boxes]
    return found


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    found = answers(PARQUET(visits(), folder)[0], folder, {})
    assert all(found.values()) and [("hour(at)", "in", (2, 3))] in [rule for rule, *_ in found["mine"]]
    return found


@pytest.mark.parametrize("format", [*WRITERS, *REMOTE])
def test_every_source_gives_the_answers_of_parquet(format, expected, tmp_path, request):
    source, options = (WRITERS | REMOTE)[format](visits(), tmp_path)
    if format in REMOTE:
        source = request.getfixturevalue("upload")(source)
    verbs = VERBS if format in FOR_ALL_VERBS else VERBS[:3]
    assert answers(source, tmp_path, options, verbs) == {verb: expected[verb] for verb in verbs}


@pytest.mark.parametrize("format", ["xlsx", "sqlite", "duckdb", "feather", "arrow stream", "orc"])
@pytest.mark.parametrize("harm", ["empty", "cut", "foreign"])
def test_a_damaged_file_gets_one_line(format, harm, tmp_path, cli):
    path, options = WRITERS[format](visits(200), tmp_path)
    whole = path.read_bytes()
    path.write_bytes({"empty": b"", "cut": whole[: len(whole) // 3], "foreign": bytes(range(256)) * 40}[harm])
    code, out, err = cli("mine", path, "--target", "y", *(["--table", "visits"] if options else []))
    assert code and not out and len(err.splitlines()) == 1 and path.name in err
    assert ("empty" if harm == "empty" else "damaged") in err


def test_a_password_is_named_as_the_cause(tmp_path):
    # An encrypted workbook is a compound file with a stream of this name.
    (tmp_path / "t.xlsx").write_bytes(
        bytes.fromhex("d0cf11e0a1b11ae1") + bytes(2000) + "EncryptedPackage".encode("utf-16-le")
    )
    with duckdb.connect() as connection:
        connection.execute("SET force_mbedtls_unsafe = true")
        connection.execute(
            f"ATTACH '{tmp_path}/t.duckdb' AS t (ENCRYPTION_KEY 'k'); CREATE TABLE t.a AS SELECT 1 y"
        )
    for name in ("t.xlsx", "t.duckdb"):
        with pytest.raises(oocsd.DataError, match="has a password"):
            oocsd.mine(tmp_path / name, target="y")


@pytest.mark.parametrize("format", ["xlsx", "sqlite", "duckdb"])
def test_several_tables_are_listed_and_the_file_is_left_alone(format, tmp_path):
    path, _ = WRITERS[format](visits(100), tmp_path)
    before = path.read_bytes()
    with pytest.raises(oocsd.UsageError, match=r"(?i)(notes|other).*visits.*--table"):
        oocsd.mine(path, target="y > 0")
    with pytest.raises(oocsd.UsageError, match=r"(?i)did you mean 'visits'"):
        oocsd.mine(path, target="y", table="vists")
    assert oocsd.mine(path, target="y", table="visits").rows == 100
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_cells_of_a_sheet_keep_their_meaning(tmp_path):
    rows = [[None, "code", "share", "day", "clock", "on", "y"]] + [
        [None, f"00{n % 2}", 1.125 + n % 2, date(2024, 1, 2 + n % 2), time(9 + n % 2), bool(n % 2), n % 2]
        for n in range(40)
    ]
    path = write_workbook(tmp_path / "t.xlsx", Data=[[], *rows], Empty=[])
    found = oocsd.mine(path, target="y", positive=1, keep="all", depth=1, k=5)
    assert {one.description for one in found.subgroups} == {
        "code = 001",
        "share > 1.125",
        "day > 2024-01-02",
        "clock > 09:00:00",
        "on = true",
    }


def test_a_sqlite_column_is_as_wide_as_its_last_cell_needs(tmp_path, monkeypatch):
    monkeypatch.setattr("oocsd.readers.formats.sqlite._BATCH_CELLS", 20)
    rows = [[None, 1, 1, b"x", 0]] * 30 + [[2**60 + 1, 1.5, "many", 3, 1]] * 10
    path = write_sqlite(tmp_path / "t.sqlite", t=[["late", "real", "mixed", "blob", "y"], *rows])
    found = oocsd.mine(path, target="y", keep="all", depth=1, k=3)
    assert {one.description for one in found.subgroups} == {"late is missing", "real > 1", "mixed = many"}


def test_rows_in_the_log_of_an_open_sqlite_database_are_read(tmp_path):
    path = write_sqlite(tmp_path / "t.sqlite", t=[["a", "y"], ["p", 0]])
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; INSERT INTO t VALUES ('q', 1), ('q', 1), ('p', 0)"
        )
        assert best(path, positive=1) == ("a = q", 2)


def test_a_store_notices_rows_that_are_still_in_the_log(tmp_path):
    path = write_sqlite(tmp_path / "t.sqlite", t=[["a", "y"], ["p", 0], ["q", 1]])
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        store = oocsd.build(path, tmp_path / "store", target="y")
        assert oocsd.append(store, path).rows == 2
        connection.execute("INSERT INTO t VALUES ('r', 1)")
        assert oocsd.info(store).sources[0]["changed"]
        with pytest.raises(oocsd.DataError, match="has changed since; `oocsd remove`"):
            oocsd.append(store, path)
        assert oocsd.append(oocsd.remove(store, path), path).rows == 3


@pytest.mark.parametrize("place", [0, 35])
def test_a_blob_among_text_is_text(place, tmp_path, monkeypatch):
    monkeypatch.setattr("oocsd.readers.formats.sqlite._BATCH_CELLS", 2)
    rows = [["north", b"\x89PNG", 1], ["south", b"\xff", 0]] * 20
    rows[place:place] = [[b"north", None, 1], [b"\xff\x00", None, 0]]
    found = oocsd.mine(write_sqlite(tmp_path / "t.sqlite", t=[["a", "picture", "y"], *rows]), target="y")
    assert found.subgroups[0].size == 21 and "Skipped 'picture'" in found.notes[0]


def test_members_of_structs_are_columns(tmp_path, save):
    users = [
        {"plan": "ab"[n % 2], "home": {"size": n % 5}, "tags": ["x"]} if n % 7 else None for n in range(210)
    ]
    table = pa.table(
        {"user": users, "y": [bool(one and one["plan"] == "b" and one["home"]["size"] > 2) for one in users]}
    )
    parquet, text = write(tmp_path / "t.parquet", table), tmp_path / "t.jsonl"
    pl.from_arrow(table).write_ndjson(text)
    for source in (parquet, text, table):
        assert best(source) == ("user.home.size > 2 and user.plan = b", 36)
        assert best(source, where="user.plan = 'b'") == ("user.home.size > 2", 36)
        assert best(source, sql="SELECT user.home.size + 1 AS n, y FROM source") == ("n > 3", 72)
        assert best(source, columns=["user.plan"]) == ("user.plan = b", 90)
    for source in (parquet, text):
        found = oocsd.mine(source, target="y", keep="all")
        assert_sql_selects_sizes(source, found.subgroups)
        oocsd.apply(found, source, output=tmp_path / "out.parquet")
        assert pq.read_schema(tmp_path / "out.parquet").names[:3] == ["user", "y", "subgroup_1"]


def test_a_part_from_spark_may_lack_a_key(save):
    save('{"y": 0}\n' * 5, "out/part-00000.json")
    path = save('{"a": {"b": "p"}, "y": 1}\n' * 3, "out/part-00001.json")
    assert best(path.parent) == ("a.b = p", 3)


def test_spaces_are_a_delimiter_only_where_they_can_be_told_from_text(save):
    aligned = save("".join(f"{n * 1.5:8.2f} {n % 2:4} {n % 2:2}\n" for n in range(20)), "t.data")
    assert best(aligned, no_header=True, target="column3", positive=1)[1] == 10
    single = save("a y\n" + '"New York" 1\nOslo 0\n' * 4, "t.txt")
    assert best(single, delimiter="spaces", positive=1) == ("a = New York", 4)


class TestQuery:
    def test_it_is_never_run_again(self, tmp_path):
        path = write(tmp_path / "t.parquet", visits(300))
        query = "SELECT age // 5 AS band, y FROM t -- the text of the query"
        store = oocsd.build(path, tmp_path / "store", target="y", sql=query)
        oocsd.mine(path, target="y", sql=query, keep="all").save(tmp_path / "r.json")
        more = write(tmp_path / "more.parquet", visits(200, 1))
        with pytest.raises(oocsd.OocsdError, match="band"):
            oocsd.apply(tmp_path / "r.json", more)
        with pytest.raises(oocsd.OocsdError, match="--sql"):
            oocsd.append(store, more)
        assert oocsd.append(store, more, sql=query.replace("FROM t", "FROM source")).rows == 500
        assert oocsd.append(store, more, sql=query.replace("FROM t", "FROM more")).rows == 500

    @pytest.mark.parametrize(
        ("query", "message"),
        [
            ("DROP TABLE t", "one SELECT"),
            ("SELECT 1; SELECT 2", "one SELECT"),
            ("SELECT * FROM visits", "called 't', 'source'"),
            ("SELECT agee, y FROM t", "agee"),
            ("SELECT plan::INT AS n, y FROM t", "--sql failed"),
            ("SELECT * FROM t WHERE false", "empty"),
        ],
    )
    def test_a_bad_query_is_explained(self, query, message, tmp_path):
        with pytest.raises(oocsd.OocsdError, match=message):
            oocsd.mine(write(tmp_path / "t.parquet", visits(50)), target="y", sql=query)

    def test_it_sees_the_types_of_text_and_names_frames_and_tables(self, tmp_path, save):
        prices = save('plan;price\nfree;0\npro;"1.234,5"\nteam;9,5\n', "prices.csv")
        shop = write_duckdb(tmp_path / "shop.duckdb", visits=visits(), prices=visits(5))
        query = "SELECT price, y FROM shop.visits JOIN list USING (plan)"
        found = best({"shop": shop, "list": prices}, sql=query)
        assert found == ("price > 9.5", visits()["plan"].to_pylist().count("pro"))

    def test_apply_says_when_it_is_left_out(self, tmp_path):
        path, _ = WRITERS["xlsx"](visits(), tmp_path)
        found = oocsd.mine(path, target="y", table="Visits", sql="FROM t WHERE age > 24")
        assert "--sql again" in " ".join(oocsd.apply(found, visits()).notes)

    def test_its_sources_are_not_overwritten(self, tmp_path):
        path = write(tmp_path / "t.parquet", visits(50))
        with pytest.raises(oocsd.UsageError):
            oocsd.mine(path, target="y", sql="FROM t").save(path)

    def test_it_is_run_on_each_side(self, tmp_path):
        old, new = (
            write(tmp_path / f"{name}.parquet", visits(rows)) for name, rows in (("old", 300), ("new", 500))
        )
        found = oocsd.diff(old, new, target="z", sql="SELECT plan, 2 * y + 1 AS z FROM source")
        assert (found.before.rows, found.after.rows) == (300, 500)


class TestDelta:
    def test_append_follows_added_files_and_refuses_when_some_went(self, tmp_path):
        lake, table = tmp_path / "lake", visits(600)
        write_deltalake(lake, table[:400], partition_by=["plan"])
        store = oocsd.build(lake, tmp_path / "store", target="y")
        write_deltalake(lake, table[400:], partition_by=["plan"], mode="append")
        assert oocsd.append(store, lake).rows == 600
        assert best(store, columns=["plan"]) == best(table, columns=["plan"])
        DeltaTable(lake).delete("plan = 'pro'")
        with pytest.raises(oocsd.DataError, match="oocsd remove"):
            oocsd.append(store, lake)
        assert oocsd.info(store).rows == 600
        assert oocsd.mine(lake, target="y").rows == 600 - table["plan"].to_pylist().count("pro")

    def test_added_columns_and_odd_partitions(self, tmp_path):
        keys = ["a/b c%=", "NULL"]
        write_deltalake(tmp_path, pa.table({"key": keys * 3, "y": [0] * 6}), partition_by=["key"])
        later = pa.table({"key": keys[:1] * 4, "new": ["p"] * 4, "y": [1] * 4})
        write_deltalake(tmp_path, later, mode="append", schema_mode="merge", partition_by=["key"])
        assert best(tmp_path) == ("new = p", 4)
        assert best(tmp_path, exclude=["new"]) == ("key = a/b c%=", 7)
        assert best(tmp_path, exclude=["new"], positive=0) == ("key = NULL", 3)

    @pytest.mark.parametrize(
        ("keys", "description"),
        [
            (["001", "1", "01"], "key = 01"),
            ([2, 9, 10], "key > 9"),
            ([datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (1, 2, 3)], "key > 2024-01-01 02:00:00+00"),
            ([datetime(2024, 1, 1, hour) for hour in (1, 2, 3)], "key > 2024-01-01 02:00:00"),
            ([Decimal("0.50"), Decimal("2.25"), Decimal("10.00")], "key > 2.25"),
        ],
    )
    def test_partitions_have_the_types_that_the_log_gives(self, keys, description, tmp_path):
        write_deltalake(tmp_path, pa.table({"key": keys * 4, "y": [0, 0, 1] * 4}), partition_by=["key"])
        assert best(tmp_path) == (description, 4)

    def test_a_store_says_when_the_table_has_deleted_rows(self, tmp_path):
        write_deltalake(tmp_path / "lake", visits(90), partition_by=["arm"])
        store = oocsd.build(tmp_path / "lake", tmp_path / "store", target="y")
        assert "Delta" not in " ".join(oocsd.mine(store).notes)
        DeltaTable(tmp_path / "lake").delete("arm = 'A'")
        assert "1 file that its Delta table has deleted" in " ".join(oocsd.mine(store).notes)
        oocsd.append(oocsd.remove(store, tmp_path / "lake"), tmp_path / "lake")
        assert oocsd.mine(store).rows == visits(90)["arm"].to_pylist().count("B")

    def test_features_are_refused_by_name(self, tmp_path):
        write_deltalake(
            tmp_path, visits(9).drop(["at"]), configuration={"delta.enableDeletionVectors": "true"}
        )
        with pytest.raises(oocsd.DataError, match="deletionVectors"):
            oocsd.mine(tmp_path, target="y")

    def test_a_damaged_log_and_a_missing_library(self, tmp_path, monkeypatch):
        write_deltalake(tmp_path, visits(9))
        next(tmp_path.glob("_delta_log/*.json")).write_text('{"add": ')
        with pytest.raises(oocsd.DataError, match="cannot read the log"):
            oocsd.mine(tmp_path, target="y")
        monkeypatch.setitem(sys.modules, "deltalake", None)
        with pytest.raises(oocsd.OocsdError, match=r"pip install '.*\[delta\]'"):
            oocsd.mine(tmp_path, target="y")


def test_a_lazy_frame_that_fails_gets_one_line():
    with pytest.raises(oocsd.DataError, match=r"^[^\n]*the LazyFrame failed[^\n]*$"):
        oocsd.mine(pl.LazyFrame({"y": ["a"]}).select(pl.col("y").cast(int)), target="y")


def test_one_table_in_two_formats_is_not_counted_twice(tmp_path):
    for save in (PARQUET, WRITERS["feather"], WRITERS["orc"]):
        save(visits(50), tmp_path)
    assert oocsd.mine(tmp_path, target="y").rows == 50
    with pytest.raises(oocsd.DataError, match="one table in two formats"):
        oocsd.mine(tmp_path / "*", target="y")


def test_a_cell_that_is_merged_down_stands_in_each_row(tmp_path):
    frame = visits(200).to_pandas().sort_values("region").assign(y=lambda rows: rows.region == "south")
    frame.set_index(["region", "age"]).to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1)
    assert best(tmp_path / "t.xlsx", positive="true") == ("region = south", frame.y.sum())


def test_a_decimal_comma_is_for_the_text_of_a_sheet(tmp_path):
    path = write_workbook(
        tmp_path / "t.xlsx", a=[["x", "y"], *[[1.5, 0], ["2,5", 1], [3.5, 1], [0.125, 0]] * 9]
    )
    assert best(path, decimal="comma", positive=1) == ("x > 1.5", 18)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("name", ["town", "the home town", "x y"])
def test_aligned_cells_may_hold_spaces_or_nothing(name, index, save):
    frame = pd.DataFrame(
        {"n": [1.5, None, 2, 1.5] * 9, name: ["A b", "Rom", "Rom", "A b"] * 9, "y": [1, 0, 0, 1] * 9}
    )
    path = save(frame.to_string(index=index, na_rep=""), "t.txt")
    assert best(path, positive=1, exclude=["n"]) == (f"{name} = A b", 18)


def test_near_twins_and_days_as_numbers_are_pointed_out():
    table = {
        "a": ["up", "up."] * 20,
        "b": ["up", "\uff55p"] * 20,
        "due_date": range(45_000, 45_040),
        "y": [0, 1] * 20,
    }
    notes = " ".join(oocsd.mine(pd.DataFrame(table), target="y").notes)
    assert notes.count("are kept apart") == 2 and "'due_date' is read as numbers" in notes


def test_a_lazy_frame_has_the_types_of_an_eager_one(tmp_path):
    codes = pl.Series([str(n % 30) for n in range(120)], dtype=pl.Categorical)
    frame = pl.DataFrame(
        {"code": codes, "clock": [time(n // 5) for n in range(120)], "y": [0] * 90 + [1] * 30}
    )
    for source in (frame, frame.lazy()):
        store = oocsd.build(source, tmp_path / "store", target="y", force=True)
        assert [one.kind for one in store.columns] == ["text", "time"]
        assert best(source, keep="drivers") == best(store, keep="drivers") == ("clock > 17:00:00", 30)
    frame.write_parquet(tmp_path / "t.parquet")
    assert_sql_selects_sizes(tmp_path / "t.parquet", oocsd.mine(tmp_path / "t.parquet", target="y").subgroups)


@pytest.mark.parametrize(
    "stream",
    [
        lambda table: table.to_reader(500),
        lambda table: iter(table.to_batches(500)),
        lambda table: iter(
            [table[:0], table[:9], table[9:].set_column(1, "age", table["age"][9:].cast("int8"))]
        ),
    ],
    ids=["reader", "batches", "tables"],
)
def test_an_arrow_stream_gives_the_answer_of_parquet(stream, expected):
    assert answer(oocsd.mine(stream(visits()), target="y")) == expected["mine"]


def test_a_stream_that_breaks_off_is_an_error():
    def batches():
        yield from visits().to_batches(500)
        raise ConnectionError("the warehouse hung up")

    with pytest.raises(oocsd.DataError, match="the warehouse hung up"):
        oocsd.mine(batches(), target="y")


def test_durations_may_be_negative():
    frame = pd.DataFrame({"late": pd.to_timedelta([-2, 3, -1, 4] * 10, unit="h"), "y": [1, 0] * 20})
    for options in ({}, {"sql": "FROM source"}):
        [found] = oocsd.mine(frame, target="y", positive=1, **options).subgroups
        assert duckdb.from_df(frame).filter(found.sql).sum("y").fetchall() == [(found.size,)] == [(20,)]
