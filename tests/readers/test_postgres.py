"""PostgreSQL as a source, on a real server of the tests' own."""

import _thread
import os
import pickle
import sys
import threading
import time
import traceback

import pyarrow.parquet as pq
import pytest

import oocsd
from formats import visits
from helpers import answer
from postgres_server import PASSWORD, USER, programs, running_server

pytestmark = pytest.mark.skipif(not programs(), reason="PostgreSQL is not installed")


@pytest.fixture(scope="module")
def server():
    with pytest.MonkeyPatch.context() as patch, running_server() as server:
        for name in [name for name in os.environ if name.startswith("PG")]:  # they could lead elsewhere
            patch.delenv(name)
        patch.setenv("PGPASSFILE", os.devnull + "/none")
        with server.cursor() as cursor:
            cursor.adbc_ingest("visits", visits())
        server.run(
            "CREATE TYPE mood AS ENUM ('sad', 'glad', '1', '2')",
            "CREATE DOMAIN price AS numeric(8, 2)",
            "CREATE SEQUENCE counter",
            "CREATE SCHEMA old",
            'CREATE VIEW old."My ""Visits""" AS SELECT * FROM visits LIMIT 100',
        )
        yield server


def of_two(first, second):
    """A query whose column x is the first where y is true."""
    return f"SELECT CASE WHEN n % 2 = 0 THEN {first} ELSE {second} END x, n % 2 = 0 y FROM generate_series(1, 40) n"


def rules(source, **options):
    found = oocsd.mine(source, target="y", positive=True, keep="all", depth=1, no_time_parts=True, **options)
    return [one for one in found.subgroups if one.rate == 1 and one.size == 20], found.notes


@pytest.mark.parametrize("options", [{"table": "Visits"}, {"sql": "SELECT * FROM visits -- all of them"}])
def test_a_server_gives_the_answers_of_parquet(server, options, tmp_path):
    pq.write_table(visits(), path := tmp_path / "visits.parquet")
    expected, address = oocsd.mine(path, target="y"), server.address()
    assert len(expected.subgroups) > 1
    assert answer(oocsd.mine(address, target="y", **options)) == answer(expected)
    assert answer(oocsd.apply(expected, address, **options)) == answer(oocsd.apply(expected, path))
    store = oocsd.build(address, tmp_path / "store", target="y", **options)
    assert answer(oocsd.mine(store)) == answer(expected)
    assert oocsd.append(store, address, **options).rows == 2400
    assert oocsd.append(store, address, sql="SELECT * FROM visits LIMIT 9", fresh=True).rows == 2409


@pytest.mark.parametrize(
    ("first", "second", "description"),
    [
        ("19.99::numeric(8, 2)", "20::numeric(8, 2)", "x <= 19.99"),
        ("1.234::numeric", "1000.5", "x <= 1.234"),
        ("'NaN'::price", "2::price", "x is missing"),
        ("9007199254740992::numeric(20)", "9007199254740993::numeric(20)", "x <= 9007199254740992"),
        ("1500::numeric(60, 30)", "2000::numeric(60, 30)", "x <= 1500"),
        ("1.5::money", "2::money", "x <= 1.5"),
        ("'glad'::mood", "'sad'", "x = glad"),
        ("'1'::mood", "'2'", "x = 1"),
        ("md5('a')::uuid", "md5('b')::uuid", "x = 0cc175b9-c0f1-b6a8-31c3-99e269772661"),
        ("'10.0.0.0/8'::cidr", "'11.0.0.0/8'", "x = 10.0.0.0/8"),
        ("'ab'::char(4)", "'cd'::char(4)", "x = ab"),
        ("'infinity'::date", "'2024-01-01'", "x is missing"),
        ("'-infinity'::timestamptz", "'2024-01-01'", "x is missing"),
        ("'-2 hours'::interval", "'1 day'", "x <= -02:00:00"),
        ("""'{"a": {"b": 1.5}}'::jsonb""", """'{"a": {"b": 2}}'""", "x.a.b <= 1.5"),
        ("""'{"a": "one", "b": {}}'::json""", """'{"a": 2, "c": null}'""", "x.a = one"),
        ("""'"yes"'::jsonb""", "'null'", "x = yes"),
    ],
)
def test_types_keep_their_meaning(server, first, second, description):
    found, _ = rules(server.address(), sql=of_two(first, second))
    assert description in [one.description for one in found]


@pytest.mark.parametrize(
    ("first", "second", "member"),
    [
        ("ARRAY['sad', 'glad']::mood[]", "'{sad}'", "'glad'"),
        ("ARRAY[1.5]", "'{}'", "1.5"),
        ("ARRAY[[1, 2], [3, NULL]]", "'{1}'", "3"),
        ("""'["a", "b"]'::jsonb""", "'[]'", "'b'"),
    ],
)
def test_arrays_are_lists(server, first, second, member):
    query = f"SELECT *, 1 + y::int z FROM ({of_two(first, second)}) two"
    found = oocsd.mine(server.address(), sql=query, target=f"list_contains(x, {member})", positive=True)
    assert found.subgroups[0].size == 20 and found.subgroups[0].rate == 1


@pytest.mark.parametrize(
    "cell",
    [
        "'a'::bytea",
        """'{"a": 1, "A": 2}'::json""",
        "(SELECT json_object_agg(k, k) FROM generate_series(1, 600) k)",
    ],
)
def test_a_column_that_gives_no_conditions_is_skipped_with_a_note(server, cell):
    found, notes = rules(server.address(), sql=f"SELECT *, {cell} odd FROM ({of_two(1, 2)}) two")
    assert found and "odd" in " ".join(notes)


def test_tables_are_listed_and_found_in_any_schema(server):
    with pytest.raises(oocsd.UsageError, match=r"visits.*old.My.*--table"):
        oocsd.mine(server.address(), target="y")
    for table, rows in {"public.visits": 2400, 'old.My "Visits"': 100}.items():
        assert oocsd.mine(server.address(), target="y", table=table, depth=1).rows == rows


def test_a_join_may_repeat_a_name_or_take_in_a_file(server, save):
    assert rules(server.address(), sql=f"SELECT *, 3 x FROM ({of_two(1, 2)}) two;")[0]
    sources = [server.address(), save("plan,fee\npro,9\nteam,20\n", "fees.csv")]
    found = oocsd.mine(sources, sql="SELECT fee, y FROM visits JOIN fees USING (plan)", target="y")
    assert found.subgroups[0].description == "fee = 9"


def test_text_is_converted_from_the_encoding_of_the_database(server):
    server.run("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    [found], _ = rules(server.address("latin"), sql=of_two("'K' || chr(246) || 'ln'", "'Bonn'"))
    assert found.description == "x = Köln"


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT nextval('counter') y", "read-only"),
        ("DELETE FROM visits RETURNING *", "syntax error"),
        ("SELECT 1 y; DELETE FROM visits", "syntax error"),
        ("SELECT nothing FROM visits", 'column "nothing" does not exist'),
        ("SELECT 1 / (n - 300000) y FROM generate_series(1, 300000) n", "division by zero"),
        ("SELECT * FROM visits WHERE false", "empty"),
    ],
)
def test_a_query_that_writes_or_fails_gets_one_line(server, query, cause, cli):
    code, out, err = cli("mine", server.address(), "--sql", query, "--target", "y")
    assert code and not out and len(err.splitlines()) == 1 and cause in err and len(err) < 150
    assert server.run("SELECT count(*), (SELECT is_called FROM counter) FROM visits") == [(2400, False)]


def test_credentials_are_found_as_psql_finds_them(server, monkeypatch, save):
    def rows(address):
        return oocsd.mine(address, sql=of_two(1, 2), target="y").rows

    with pytest.raises(oocsd.DataError, match="no password supplied"):
        rows(server.address(login=f"{USER}@"))
    with monkeypatch.context() as patch:
        patch.setenv("PGUSER", USER)
        patch.setenv("PGPASSWORD", PASSWORD)
        assert rows(server.address(login="")) == 40
    save(f"127.0.0.1:{server.port}:*:{USER}:{PASSWORD}\n", "pgpass").chmod(0o600)
    services = save(f"[shop]\nuser={USER}\npassfile={save('', 'any').with_name('pgpass')}\n", "services")
    monkeypatch.setenv("PGSERVICEFILE", str(services))
    assert rows(server.address(login="").replace("postgresql", "postgresql+psycopg") + "?service=shop") == 40


def test_no_store_result_or_message_holds_the_password(server, tmp_path, cli):
    said = []
    for address in (server.address(), server.address(login="") + f"?user={USER}&password={PASSWORD}"):
        source = (address, "--table", "visits", "--target", "y")
        said += [cli("mine", *source, "-o", tmp_path / name) for name in ("result.json", "result.html")]
        said += [cli("build", *source, "-o", tmp_path / "store", "--force"), cli("info", tmp_path / "store")]
        result = oocsd.mine(address, table="visits", target="y")
        assert PASSWORD not in repr(result) and PASSWORD.encode() not in pickle.dumps(result)
    assert not any(one.code for one in said) and PASSWORD not in str(said)
    assert not any(PASSWORD.encode() in one.read_bytes() for one in tmp_path.rglob("*") if one.is_file())


@pytest.mark.parametrize(
    ("login", "options", "cause"),
    [
        (f"{USER}:wrong-secret@", "", "password authentication failed"),
        (f"{USER}:secret%zz@", "", "not as psql takes them"),
        ("", "?password=top&secret", "not as psql takes them"),
    ],
)
def test_a_refused_login_does_not_quote_the_password(server, login, options, cause):
    with pytest.raises(oocsd.DataError, match=cause) as caught:
        oocsd.mine(server.address(login=login) + options, table="visits", target="y")
    assert "secret" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("password", ["top@secret", "top/secret", "12/secret", "12#secret", "12?a=b/secret"])
def test_a_password_that_could_be_misread_is_refused_before_connecting(server, password, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)  # so that nothing could connect
    with pytest.raises(oocsd.UsageError, match="as %40") as caught:
        oocsd.mine(server.address(login=f"{USER}:{password}@"), table="visits", target="y")
    assert "secret" not in str(caught.value)
    with pytest.raises(oocsd.UsageError, match=r"\[postgres\]"):
        oocsd.mine(server.address(), table="visits", target="y")


@pytest.mark.parametrize("rows_first", [1, 200_000])
def test_ctrl_c_stops_the_query_on_the_server(server, rows_first):
    asleep = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"

    def interrupt():
        for _ in range(200):
            if server.run(asleep) == [(1,)]:
                return _thread.interrupt_main()
            time.sleep(0.05)

    wait = f"CASE WHEN n = {rows_first} THEN pg_sleep(30)::text END"
    threading.Thread(target=interrupt).start()
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        oocsd.mine(
            server.address(), sql=f"SELECT n y, {wait} x FROM generate_series(1, 200000) n", target="y"
        )
    assert time.monotonic() - started < 15 and server.run(asleep) == [(0,)]
