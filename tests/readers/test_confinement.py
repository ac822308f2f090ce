"""SQL, logs and stores from elsewhere reach only the sources that the user has named."""

import json

import duckdb
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import oocsd
from formats import visits, write_duckdb
from helpers import write
from oocsd_storage import Folder


def database_with_view(path, query):
    write_duckdb(path, rows=visits(40))
    with duckdb.connect(path) as connection:
        connection.execute(f"CREATE VIEW v AS {query}")
    return path


def test_a_view_reads_its_own_database_and_no_other_file(tmp_path, save):
    secret = save("word,y\nhunter2,0\nhunter2,1\n", "secret.csv")
    own = database_with_view(tmp_path / "own.duckdb", "FROM rows WHERE age >= 0")
    assert oocsd.mine(own, target="y", table="v").rows == 40
    prying = database_with_view(tmp_path / "prying.duckdb", f"FROM '{secret}'")
    for options in ({"table": "v"}, {"sql": "FROM v"}):
        with pytest.raises(oocsd.DataError, match="reaches outside the database"):
            oocsd.mine(prying, target="y", **options)


def test_a_view_writes_no_file(tmp_path):
    log = tmp_path / "log.csv"
    path = database_with_view(
        tmp_path / "t.duckdb", f"SELECT 1 AS y FROM enable_logging(storage = 'file', storage_path = '{log}')"
    )
    log.unlink(missing_ok=True)
    with pytest.raises(oocsd.DataError, match="reaches outside the database"):
        oocsd.mine(path, target="y", table="v")
    assert not log.exists()


@pytest.mark.parametrize("query", ["FROM 'other.csv'", "FROM read_text('other.csv')", "FROM glob('*')"])
def test_a_query_reads_only_the_sources_and_so_overwrites_no_other(query, save, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other, named = save("a,y\np,0\nq,1\n", "other.csv"), save("a,y\np,0\nq,1\nq,1\n", "named.csv")
    outcome = cli("mine", named, "--target", "y", "--sql", query, "-o", "other.csv")
    assert (outcome.code, "only the sources that you name" in outcome.err) == (2, True)
    assert other.read_text() == "a,y\np,0\nq,1\n"
    assert oocsd.mine(named, target="y", sql="FROM 'named.csv'").rows == 3


@pytest.mark.parametrize("path", ["../outside.parquet", "{folder}/outside.parquet", "link.parquet"])
def test_a_delta_log_cannot_list_a_file_outside_its_folder(path, tmp_path):
    write_deltalake(tmp_path / "lake", visits(20))
    outside = write(tmp_path / "outside.parquet", pq.read_table(next(tmp_path.glob("lake/*.parquet"))))
    (tmp_path / "lake/link.parquet").symlink_to(outside)
    [log] = tmp_path.glob("lake/_delta_log/*.json")
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    next(one for one in actions if "add" in one)["add"]["path"] = path.format(folder=tmp_path)
    log.write_text("\n".join(map(json.dumps, actions)))
    with pytest.raises(oocsd.DataError, match="no file in its folder"):
        oocsd.mine(tmp_path / "lake", target="y")


@pytest.mark.parametrize(
    "name", ["draft.oocsd", "journal.oocsd", "manifest.oocsd", "scratch.oocsd", "lock.oocsd"]
)
def test_build_writes_through_no_link_in_a_store(name, tmp_path, save, cli):
    table, precious = write(tmp_path / "t.parquet", visits(40)), save("precious", "precious.txt")
    oocsd.build(table, tmp_path / "store", target="y")
    (tmp_path / "store/manifest.oocsd").write_text("damaged")
    (tmp_path / "store" / name).unlink(missing_ok=True)
    (tmp_path / "store" / name).symlink_to(precious)
    cli("build", table, "-o", tmp_path / "store", "--target", "y", "--force")
    assert precious.read_text() == "precious"


PLANTED = [
    "true; COPY (SELECT 1) TO 'made.csv'",
    "true) OR (true",
    "true -- ",
    "(SELECT count(*) FROM read_text('secret.txt')) > 0",
]


@pytest.mark.parametrize("sql", PLANTED)
@pytest.mark.parametrize("key", ["scope", "where_sql", "presence_sql", "parser"])
def test_a_store_brings_no_sql_of_its_own_into_findings(key, sql, tmp_path):
    store = oocsd.build(visits(200), tmp_path / "store", target="y", where="age > 20")
    manifest = Folder(tmp_path / "store").manifest
    saved = manifest.read()
    (saved["schema"]["types"]["age"] if key == "parser" else saved["schema"])[key] = sql
    manifest.write(saved)
    with pytest.raises(oocsd.StoreError, match="SQL that oocsd did not write"):
        oocsd.mine(store)
