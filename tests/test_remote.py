"""Sources on moto's S3 server, on this machine."""

import socket
import socketserver
import sys
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import fsspec
import numpy as np
import pyarrow as pa
import pytest
from deltalake import write_deltalake

import oocsd
from formats import visits
from helpers import answer, best, write


@contextmanager
def relay(server, drops=lambda sent: False):
    """Passes requests on, and cuts a connection whenever `drops` says so. Yields its address and the bytes sent."""
    sent = [0]

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", urlsplit(server).port)) as other, suppress(OSError):
                threading.Thread(target=self.forward, args=[other], daemon=True).start()
                while (part := other.recv(1 << 14)) and not drops(sent[0]):
                    sent[0] += len(part)
                    self.request.sendall(part)
                self.request.shutdown(socket.SHUT_RDWR)

        def forward(self, other):
            with suppress(OSError):
                while part := self.request.recv(1 << 14):
                    other.sendall(part)
                other.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_address[1]}", sent
        listener.shutdown()


@pytest.fixture
def bulky(tmp_path):
    """Most of this file is a column of noise."""
    table = visits(20_000).append_column(
        "noise", [pa.array([np.random.default_rng(n).bytes(200) for n in range(20_000)])]
    )
    return write(tmp_path / "t.parquet", table)


def test_a_listing_goes_on_past_a_thousand_keys(tmp_path, upload):
    write(tmp_path / "t" / "a=p" / "0.parquet", {"y": [0] * 5})
    write(tmp_path / "t" / "a=q" / "0.parquet", {"y": [1] * 3})
    for number in range(1001):
        (tmp_path / "t" / "a=p" / f"_committed_{number}").touch()
    assert best(upload(tmp_path / "t")) == ("a = q", 3)


def test_patterns_appends_and_sides(tmp_path, upload):
    write(tmp_path / "t" / "1.parquet", visits(300))
    address = upload(tmp_path / "t")
    store = oocsd.build(f"{address}/*.parquet", tmp_path / "store", target="y")
    write(tmp_path / "t" / "2.parquet", visits(200, 1))
    assert oocsd.append(store, upload(tmp_path / "t")).rows == 500
    found = oocsd.diff(f"{address}/1.parquet", f"{address}/2.parquet", target="y")
    assert (found.before.rows, found.after.rows) == (300, 200)
    assert oocsd.remove(store, f"{address}/1.parquet").rows == 200


def test_only_the_columns_in_use_are_fetched(bulky, upload, s3_server, monkeypatch):
    address = upload(bulky)
    with relay(s3_server) as (endpoint, sent):
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        assert answer(oocsd.mine(address, target="y")) == answer(oocsd.mine(bulky, target="y"))
    assert 0 < sent[0] < bulky.stat().st_size / 2


def test_a_connection_that_drops_is_tried_again_and_then_given_up(
    bulky, upload, s3_server, monkeypatch, tmp_path, cli
):
    address, drops = upload(bulky), [100_000, 300_000]
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with relay(s3_server, lambda sent: drops and sent > drops[0] and drops.pop(0)) as (endpoint, _):
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        assert answer(oocsd.mine(address, target="y")) == answer(oocsd.mine(bulky, target="y"))
    assert not drops
    with relay(s3_server, lambda sent: sent > 300_000) as (endpoint, _):
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        code, out, err = cli("build", address, "-o", tmp_path / "store", "--target", "y")
    assert code and not out and len(err.splitlines()) == 1 and address in err and "oocsd://" not in err
    assert list(tmp_path.iterdir()) == [bulky]


def test_credentials_reach_no_store_result_or_message(tmp_path, upload, cli, monkeypatch):
    path = write(tmp_path / "in" / "t.parquet", visits(300))

    class Guarded(type(fsspec.filesystem("file"))):
        _strip_protocol = classmethod(
            lambda cls, address: "/" + address.split("?")[0].split("@host/")[-1].lstrip("/")
        )

    fsspec.register_implementation("guarded", Guarded, clobber=True)
    for number, address in enumerate([upload(path), f"guarded://me:secret-word@host{path}?sig=secret-sign"]):
        out = tmp_path / f"out{number}"
        out.mkdir()
        outcomes = [
            cli("build", address, "-o", out / "store", "--target", "y"),
            cli("info", out / "store"),
            cli("mine", address, "--target", "y", "-o", out / "r.json"),
            cli("mine", address, "--target", "y", "-o", out / "r.html"),
            cli("mine", address.replace("t.parquet", "u.parquet"), "--target", "y"),
            cli("mine", address, "--target", "y", "--table", "a"),
        ]
        assert [bool(one.code) for one in outcomes] == [False] * 4 + [True] * 2
        saved = b"".join(one.read_bytes() for one in out.rglob("*") if one.is_file())
        assert b"secret-" not in saved + repr(outcomes).encode() and b"t.parquet" in saved


def test_a_query_reaches_no_address_but_those_of_its_sources(tmp_path, upload, s3_server, monkeypatch):
    path = write(tmp_path / "t.parquet", visits(50))
    address = upload(path)
    with relay(s3_server) as (endpoint, sent):
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        for other in (address, address.replace("s3:/", endpoint)):
            with pytest.raises(oocsd.UsageError):
                oocsd.mine(path, target="y", sql=f"FROM '{other}'")
    assert sent == [0]


def test_a_missing_library_gives_the_line_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(oocsd.OocsdError, match=r"pip install '.*\[s3\]'"):
        oocsd.mine("s3://bucket/t.parquet", target="y")


@pytest.mark.parametrize("part", ["/arm=A", "/arm=*", "/*/*.parquet", "*"])
def test_a_part_of_a_delta_table_is_refused(part, tmp_path, upload):
    write_deltalake(tmp_path / "lake", visits(20), partition_by=["arm"])
    with pytest.raises(oocsd.DataError, match="/lake holds a Delta table"):
        oocsd.mine(upload(tmp_path / "lake") + part, target="y")


def test_a_delta_table_is_seen_among_other_folders(tmp_path, upload):
    write_deltalake(tmp_path / "all" / "b", visits(20))
    for name in "ac":
        write(tmp_path / "all" / name / "t.parquet", visits(20, ord(name)))
    address = upload(tmp_path / "all")
    assert oocsd.mine(f"{address}/*/t.parquet", target="y").rows == 40
    with pytest.raises(oocsd.DataError, match="/all/b holds a Delta table"):
        oocsd.mine(address, target="y")


def test_a_remote_iceberg_table_is_refused(tmp_path, upload, save):
    write(tmp_path / "t" / "data" / "0.parquet", visits(20))
    save("{}", "t/metadata/v1.metadata.json")
    with pytest.raises(oocsd.DataError, match="an Iceberg table"):
        oocsd.mine(upload(tmp_path / "t") + "/data", target="y")


def test_outputs_stay_local(customers):
    with pytest.raises(oocsd.UsageError, match="this machine's disks"):
        oocsd.build(customers, "s3://bucket/store")
