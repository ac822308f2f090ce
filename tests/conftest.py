import logging
import shutil
import uuid
from collections import namedtuple

import pytest

import oocsd
from oocsd.cli import run
from oocsd.counting.cubes import Cubes
from oocsd.tree import growth

pytest.register_assert_rewrite("helpers")

Outcome = namedtuple("Outcome", "code out err")


@pytest.fixture(scope="session")
def customers(tmp_path_factory):
    return oocsd.example(tmp_path_factory.mktemp("example") / "customers.parquet", rows=6000)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (
        chromium := next(
            filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
        )
    ):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def segment_leaves(monkeypatch):
    return lambda leaves: monkeypatch.setattr(growth, "SEGMENT_LEAVES", leaves)


@pytest.fixture
def force_cubes(monkeypatch):
    """As if counting without them took ages, on columns of any kind."""

    def force():
        monkeypatch.setattr(Cubes, "_usual_seconds", lambda cubes, batch: 1e9)
        monkeypatch.setattr(Cubes, "_suits", lambda cubes, columns: True)

    return force


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return Outcome(code, out, "".join(line for line in err.splitlines(True) if "Compiling" not in line))

    return call


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture
def column(save, tmp_path):
    """How oocsd reads these cells: the column's kind, its cuts or values, and the notes."""

    def read(cells, delimiter=",", **options):
        path = save(
            f"x{delimiter}y\n"
            + "".join(f'"{cell}"{delimiter}{"ab"[n % 2]}\n' for n, cell in enumerate(cells))
        )
        store = oocsd.build(path, tmp_path / "store", target="y", force=True, **options)
        [found] = store.columns
        labels = sorted(
            {one.conditions[0].value for one in oocsd.mine(store, keep="all", k=99).subgroups} - {None},
            key=str,
        )
        return found.kind, labels if found.cuts is None else list(found.cuts), " ".join(store.notes)

    return read


@pytest.fixture(scope="session")
def s3_server():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").disabled = True
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def upload(s3_server, monkeypatch):
    """Copies a file or folder to a bucket of its own, and gives its address. Nothing can reach another host."""
    import s3fs

    settings = {
        "AWS_ENDPOINT_URL": s3_server,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "key-of-the-test",
        "AWS_SECRET_ACCESS_KEY": "secret-of-the-test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    system, bucket = s3fs.S3FileSystem(skip_instance_cache=True), uuid.uuid4().hex
    system.mkdir(bucket)

    def copy(path):
        files = [one for one in (path, *path.rglob("*")) if one.is_file()]
        system.pipe({f"{bucket}/{one.relative_to(path.parent)}": one.read_bytes() for one in files})
        return f"s3://{bucket}/{path.name}"

    return copy
