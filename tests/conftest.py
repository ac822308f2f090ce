from collections import namedtuple

import pytest

import oocsd
from oocsd.cli import run
from oocsd.counting import counter, cubes
from oocsd.tree import growth

pytest.register_assert_rewrite("helpers")

Outcome = namedtuple("Outcome", "code out err")


@pytest.fixture(scope="session")
def customers(tmp_path_factory):
    return oocsd.example(tmp_path_factory.mktemp("example") / "customers.parquet", rows=6000)


@pytest.fixture
def segment_leaves(monkeypatch):
    return lambda leaves: monkeypatch.setattr(growth, "SEGMENT_LEAVES", leaves)


@pytest.fixture
def force_cubes(monkeypatch):
    def always(items, batch, leaves):
        return cubes.make_cubes(items, batch) if batch.paths.shape[1] == 2 else None

    return lambda: monkeypatch.setattr(counter, "cubes_if_cheaper", always)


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
