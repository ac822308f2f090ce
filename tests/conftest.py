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
