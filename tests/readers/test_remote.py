"""Remote sources are read whole, once and without a leak. The servers are the tests' own, on this machine."""

import socket
import socketserver
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends

import oocsd
from formats import visits
from helpers import answer, best, write
from oocsd.readers.locations import public_address
from oocsd.readers.remote import Remote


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
    address = upload(tmp_path / "t")
    for number in range(1001):  # straight into the server's memory, as so many requests would take seconds
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(
            urlsplit(address).netloc, f"t/a=p/_committed_{number}", b""
        )
    assert best(address) == ("a = q", 3)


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


@pytest.fixture
def website():
    """Serves `pages` by their path and query, and any other query as `pages[None]`."""
    site = SimpleNamespace(pages={}, on_get=lambda: None)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = site.pages.get(self.path, site.pages.get(None))
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or "")))
            self.send_header("ETag", "the same for every page")
            self.end_headers()
            return body or b""

        def do_GET(self):
            site.on_get()
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        site.address = f"http://127.0.0.1:{server.server_port}"
        yield site
        server.shutdown()


def export(month):
    return b"month,n,y\n" + "".join(f"{month},{n},{n % 2}\n" for n in range(10)).encode()


def test_addresses_that_differ_only_in_their_query_are_two_sources(website, tmp_path):
    website.pages = {f"/export.csv?month={month}": export(month) for month in (3, 4)} | {None: export(3)}
    march, april, signed = (
        f"{website.address}/export.csv?{query}" for query in ("month=3", "month=4", "sig=a")
    )
    assert oocsd.mine([march, april, march], target="y").rows == 20
    sides = oocsd.diff(march, april, target="y")
    assert (sides.before.name, sides.before.rows, sides.after.name, sides.after.rows) == (
        "old",
        10,
        "new",
        10,
    )
    store = oocsd.build(march, tmp_path / "store", target="y")
    assert [oocsd.append(store, address).rows for address in (april, signed, april)] == [20] * 3
    assert oocsd.mine(oocsd.remove(store, april), where="month = 3").rows == oocsd.info(store).rows == 10


def test_two_versions_of_an_object_are_two_sources(upload, save):
    import s3fs

    address, system = upload(save("a,y\n")), s3fs.S3FileSystem(skip_instance_cache=True)
    bucket = urlsplit(address).netloc
    system.make_bucket_versioned(bucket)
    versions = [
        system.call_s3("put_object", Bucket=bucket, Key="table.csv", Body=export(month))["VersionId"]
        for month in (3, 4)
    ]
    addresses = [f"{address}?versionId={version}" for version in versions]
    assert oocsd.mine(addresses, target="month").totals == {"3": 10, "4": 10}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_object_that_is_replaced_during_a_read_is_not_blended(suffix, upload, tmp_path, monkeypatch):
    import s3fs

    def saved(seed):
        frame = pd.DataFrame(np.random.default_rng(seed).integers(2, size=(40_000, 2)), columns=["a", "y"])
        frame["noise"] = np.random.default_rng(0).integers(10**14, 10**15, len(frame))
        getattr(frame, f"to_{suffix}")(tmp_path / f"t.{suffix}", index=False, compression=None)
        return tmp_path / f"t.{suffix}"

    address, read, reads = upload(saved(0)), Remote.read, []

    def replacing(remote, start, end):
        if len(reads) == 1:
            s3fs.S3FileSystem(skip_instance_cache=True).pipe(address, saved(1).read_bytes())
        reads.append(start)
        return read(remote, start, end)

    monkeypatch.setattr("oocsd.readers.remote._STREAM_BYTES", 1 << 16)
    monkeypatch.setattr(Remote, "read", replacing)
    with pytest.raises(oocsd.DataError, match="replaced while it was being read"):
        oocsd.mine(address, target="y")


@pytest.mark.parametrize(
    "ending",
    ["?sig=a'secret", '?a="b secret"', "?SECRET", "#token=secret", ";jsessionid=secret", "?to=a@secret"],
)
def test_only_the_scheme_host_and_path_are_shown_or_kept(ending, website, cli, tmp_path):
    address, website.pages[None] = f"{website.address}/t.csv{ending}", export(3)
    outcomes = [
        cli("build", address, "-o", tmp_path / "store", "--target", "y"),
        cli("info", tmp_path / "store"),
        cli("mine", address, "--target", "y", "-o", tmp_path / "r.json"),
        cli("mine", address, "--target", "y", "-o", tmp_path / "r.html"),
    ]
    website.on_get = lambda: website.pages.clear()
    outcomes += [cli("mine", address, "--target", "y") for _ in range(2)]
    assert [bool(one.code) for one in outcomes] == [False] * 4 + [True] * 2
    assert oocsd.info(tmp_path / "store").sources[0]["path"] == f"{website.address}/t.csv"
    saved = b"".join(one.read_bytes() for one in tmp_path.rglob("*") if one.is_file())
    assert b"secret" not in (saved + repr([one[1:] for one in outcomes]).encode()).lower()


@pytest.mark.parametrize("user", ["me:secret", "secret", "me:a/b#secret", "me:a@secret", "me@work:secret"])
def test_a_password_goes_whatever_marks_it_holds(user):
    assert public_address(f"sftp://{user}@host:22/a/t.csv") == "sftp://host:22/a/t.csv"
