"""Numbers that are coded as they are first read get the codes that a second reading, or SQL, would give."""

import numpy as np
import pyarrow as pa
import pytest

import oocsd
from helpers import write
from oocsd.encoding import ordered, survey
from oocsd.encoding.bins import Binner, binner_for
from oocsd.options.groups import Cluster, Resources
from oocsd.readers.database import Database, Engine
from oocsd.readers.table import Field
from oocsd.runtime import open_runtime
from oocsd.store import building
from oocsd.store.manifest import open_store
from oocsd.tree.schema import Column


@pytest.fixture
def files(tmp_path):
    rng, paths = np.random.default_rng(0), []
    for number, rows in enumerate((700, 1, 1500)):
        x, gaps = rng.normal(size=(3, rows)), rng.random((2, rows)) < 0.1
        table = {
            "double": pa.array(x[0], mask=gaps[0]),
            "label": rng.choice(list("abc"), rows),
            "single": x[1].astype(np.float32),
            "at": np.datetime64("2024-01-01", "us") + rng.integers(0, 10**13, rows),
            "y": x[0] + x[2] > 1,
            "some": pa.array(x[1] + x[2], mask=gaps[1]),
        }
        paths.append(write(tmp_path / f"{number}.parquet", table))
    return paths


@pytest.mark.parametrize(
    "options", [{"target": "y"}, {"target": "y", "where": "label <> 'b'"}, {"target": "some"}]
)
def test_one_reading_gives_what_two_give(options, files, tmp_path, segment_leaves, monkeypatch):
    segment_leaves(256)
    monkeypatch.setattr(ordered, "SKETCH_ROWS", 300)
    monkeypatch.setattr(building, "PART_ROWS", 1000)
    stream, outcomes, readings = Database.stream, [], []
    monkeypatch.setattr(
        Database, "stream", lambda own, sql, *more: readings.append(sql) or stream(own, sql, *more)
    )
    for kept in (0, 10**9):
        monkeypatch.setattr(survey, "_MOST_KEPT_BYTES", kept)
        oocsd.build(files, tmp_path / "store", force=True, **options)
        segments = open_store(tmp_path / "store").forest.segments
        readings.clear()
        found = oocsd.mine(files, keep="all", depth=1, **options).subgroups
        outcomes.append(([block.checksum for one in segments for block in one.blocks.values()], found))
        assert (sum('"single"' in one for one in readings) == 1) == bool(kept)
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("seed", range(12))
def test_the_kernel_finds_each_cell_its_bin_however_the_cuts_crowd(seed):
    rng = np.random.default_rng(seed)
    clusters = rng.choice([-1e300, -1e9, 0, 1e-300, 1, 1e15], 1 + seed % 3)
    sizes = (0, 1, 2, 300)[seed % 4]
    cuts = np.unique(
        rng.choice(clusters, sizes) * (1 + 1e-9 * rng.normal(size=sizes)) + seed % 2 * rng.random(sizes)
    )
    edges = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.7e308, -1.7e308]
    cells = np.concatenate([cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), edges])
    codes = Binner("", cuts, np.arange(2, len(cuts) + 3, dtype=np.uint16)).fine_codes(cells, by_kernel=True)
    assert codes.tolist() == [0 if np.isnan(one) else 2 + (one > cuts).sum() for one in cells]


@pytest.mark.parametrize("type", ["FLOAT", "DOUBLE"])
def test_cuts_are_rounded_as_duckdb_rounds_their_literals(type):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=900) * 10.0 ** rng.integers(-6, 12, 900)
    cuts = sorted({float(f"{one:.{1 + n % 17}g}") for n, one in enumerate(numbers)} | {2**24 + 1})
    with open_runtime(Resources(), Cluster(), ()) as runtime, Engine.within(runtime).connect() as database:
        binner = binner_for(database, Column("x", "float", cuts=tuple(cuts)), Field(type, "x"))
        [compared] = database.run(
            "SELECT " + ", ".join(f"coalesce(NULL::{type}, {one!r})::DOUBLE" for one in cuts)
        )
    assert binner.cuts.tolist() == list(compared)


def test_many_phrases_that_hardly_repeat_are_free_text():
    def notes(phrases, **options):
        table = pa.table({"remark": phrases, "x": np.arange(3000) % 7, "y": np.arange(3000) % 7 == 1})
        return " ".join(oocsd.mine(table, target="y", keep="all", depth=1, **options).notes)

    phrases = [f"a late order {n % 2000}" for n in range(3000)]
    assert "Skipped 'remark' as free text" in notes(phrases)
    assert "Skipped" not in notes(phrases, max_values=2000)
    assert "Skipped" not in notes([one.replace(" ", "-") for one in phrases])
    assert "Skipped" not in notes(["as usual"] * 50 + phrases[50:])


def test_the_threads_connections_have_the_first_ones_settings():
    def settings(database, _):
        return database.run(
            "SELECT name, value FROM duckdb_settings() WHERE NOT regexp_matches(name, 'threads|write')"
        )

    with (
        open_runtime(Resources(threads=2), Cluster(), ()) as runtime,
        Engine.within(runtime).connect() as database,
    ):
        assert database.each(settings, [0, 1]) == [settings(database, 0)] * 2
