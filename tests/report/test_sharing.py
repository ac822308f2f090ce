"""Results and stores are passed on: they reveal no rows, run nothing, and mean the same everywhere."""

import datetime
import json

import duckdb
import pyarrow as pa
import pytest

import oocsd
from helpers import count_rows, write
from oocsd.readers.syntax.pure_functions import LEAST_ARGUMENTS, PURE_FUNCTIONS
from oocsd_storage import Folder

TABLE = {"a": list("pq") * 3, "d": [datetime.date(2024, 1, n) for n in range(1, 7)], "y": [0, 1] * 3}


@pytest.mark.parametrize(
    "where",
    [
        "error(json_serialize_plan('select nope from read_csv(''{secret}'')')::varchar)::boolean",
        "length(json_serialize_plan('copy (select 1) to ''{folder}/made'' (per_thread_output)')) > 0",
        "list_transform([1], x -> write_log('a')) IS NULL",
        "current_setting('temp_directory') > ''",
        "getvariable('a') IS NULL",
    ],
)
def test_a_colleagues_file_cannot_reach_beyond_the_row(where, save, cli, tmp_path):
    where = where.format(secret=save("hunter2,b\n1,2\n", "secret.csv"), folder=tmp_path)
    table = write(tmp_path / "table.parquet", TABLE)
    store = oocsd.build(write(tmp_path / "old.parquet", pa.table(TABLE)[:4]), tmp_path / "store", target="y")
    saved, manifest = oocsd.mine(store, keep="diverse").to_dict(), Folder(tmp_path / "store").manifest
    stored, outcomes = manifest.read(), []
    for key in ("where", "target"):
        outcomes.append(
            cli("apply", save(json.dumps(saved | {key: f"a = 'p' OR {where}"}), "result.json"), table)
        )
    manifest.write(stored | {"options": stored["options"] | {"where": where}})
    outcomes.append(cli("append", store.source, table))
    assert [(one.code, "row" in one.err, "hunter2" in one.out + one.err) for one in outcomes] == [
        (2, True, False)
    ] * 3
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "moment",
    ["current_date()", "current_date", "today()", "transaction_timestamp()", "DATE '2024-01-01' + age(d)"],
)
def test_a_filter_may_not_look_at_the_clock(moment):
    with pytest.raises(oocsd.UsageError, match="--where"):
        oocsd.mine(pa.table(TABLE), target="y", where=f"d < {moment}")


def test_duckdb_holds_every_allowed_function_to_be_repeatable():
    # Forms that take a time zone are marked too, and oocsd pins those to UTC.
    unsteady = """
        SELECT function_name FROM duckdb_functions()
        WHERE (has_side_effects OR stability <> 'CONSISTENT')
            AND NOT regexp_matches(parameter_types::VARCHAR, 'ZONE|TZ')
    """
    names = {name for (name,) in duckdb.sql(unsteady).fetchall()}
    assert {"random", "now"} <= names
    assert names & PURE_FUNCTIONS <= set(LEAST_ARGUMENTS)  # the forms without arguments enough are refused


@pytest.mark.parametrize(
    "where",
    [
        "a IN ('p', 'q') AND a LIKE '_' AND a NOT ILIKE 'z%' AND a SIMILAR TO '[pq]'",
        "d BETWEEN '2024-01-01' AND DATE '2024-01-01' + INTERVAL 9 DAY",
        "extract(year FROM d) = 2024 AND age(d, DATE '2020-01-01') > INTERVAL '1 year'",
        "CASE WHEN a = 'p' THEN 1 ELSE 2.5::DECIMAL(4, 1) END > 0 AND coalesce(a, '') IS DISTINCT FROM 'z'",
        "upper(a) IN ['P', 'Q'] AND a[1] <> '' AND trim(a) = substring(a FROM 1 FOR 1)",
    ],
)
def test_everyday_sql_is_allowed(where):
    assert oocsd.mine(pa.table(TABLE), target="y", where=where).rows == 6


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("true", 48),
        ("t >= '2024-01-02'", 24),
        ("t >= DATE '2024-01-02' AND t < TIMESTAMP '2024-01-02 06:00:00'", 6),
        ("t >= '2024-01-02 00:00:00+02'", 26),
        ("t >= TIMESTAMPTZ '2024-01-02'", 24),
        ("hour(t) < 5", 10),
        ("t::DATE = '2024-01-01'", 24),
        ("date_trunc('day', t) = '2024-01-02' AND strftime(t, '%H') < '10'", 10),
        ("hour(t AT TIME ZONE 'Asia/Tokyo') < 12 AND t < '2024-01-01 12:00'", 3),
    ],
)
def test_saved_sql_selects_the_same_rows_in_every_time_zone(where, rows, tmp_path):
    moments = pa.array([1_704_067_200 + 3600 * n for n in range(48)], pa.timestamp("s", "UTC"))
    path = write(tmp_path / "table.parquet", {"t": moments, "y": [n % 2 for n in range(48)]})
    result = oocsd.mine(path, target="y", where=where, keep="all")
    assert result.rows == rows
    for zone in ("UTC", "America/Los_Angeles", "Asia/Kolkata"):
        with duckdb.connect() as connection:
            connection.execute(f"SET TimeZone = '{zone}'")
            assert [count_rows(connection, path, one.sql) for one in result.subgroups] == [
                one.size for one in result.subgroups
            ]


def test_files_for_sharing_hold_no_cell_or_path_that_the_terminal_shows(save, cli, tmp_path):
    rows = "".join(f"{n},{'ab'[n % 2]},{n % 2}\n" for n in range(60))
    odd = "secretword,secretcase,0\n1,SECRETCASE,0\n"
    save(f"secrettitle\n\nx,label,y\n{rows}{odd}\nsecretfooter\n", "private/data/table.csv")
    save("", "private/data/secretname.txt")
    folder, store = tmp_path / "private/data", tmp_path / "store"
    shown = cli("mine", folder, "--target", "y", "-k", 1, "--numeric", "x").err
    assert all(f"secret{part}" in shown for part in ("title", "footer", "word", "case", "name"))
    mined = oocsd.mine(folder, target="y", k=1, numeric="x")
    oocsd.build(folder, store, target="y", numeric="x")
    results = [
        mined,
        oocsd.apply(mined, folder),
        oocsd.bump(folder, target="y", numeric="x", pureness=1, restarts=2, depth=1),
    ]
    (folder / "table.csv").unlink()
    for result in (*results, oocsd.mine(store, k=1)):
        for text in (result.to_json(), result.to_html(), result.to_csv(), result._repr_html_()):
            assert "secret" not in text.lower() and "private" not in text and str(tmp_path) not in text
        assert "Skipped lines above the table" in result.to_html()
    assert b"secrettitle" not in (store / "manifest.oocsd").read_bytes()
