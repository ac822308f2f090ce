"""A store answers as its sources would, through appends, refusals, interruptions and other readers."""

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import oocsd
import reference
from helpers import ROOT, answer, assert_same, random_table, write
from oocsd.store import building
from oocsd.store.manifest import open_store
from oocsd_storage import Folder

TABLE = {"a": list("pqrp") * 5, "n": list(range(20)), "y": list("nynnnnyyyn") * 2}
FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture
def store(tmp_path):
    oocsd.build(write(tmp_path / "table.parquet", TABLE), tmp_path / "store", target="y")
    return tmp_path / "store"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_store_answers_any_question_after_its_source_is_gone(store, tmp_path):
    (tmp_path / "table.parquet").unlink()
    moved = store.rename(tmp_path / "moved")
    for question in ({"positive": "n"}, {"quality": "chi2", "depth": 2}, {"exclude": "N", "k": 2}):
        assert answer(oocsd.mine(moved, **question)) == answer(
            oocsd.mine(pa.table(TABLE), target="y", **question)
        )


@pytest.mark.parametrize(
    "option",
    [
        {"categorical": "n"},
        {"max_values": 2},
        {"encoding": "cp1252"},
        {"quality": "mean"},
    ],
)
def test_options_that_need_a_rebuild_are_refused(option, store):
    with pytest.raises(oocsd.UsageError, match="build"):
        oocsd.mine(store, **option)


def test_build_replaces_only_a_store_only_by_force_and_only_when_whole(store, tmp_path):
    before, other = contents(store), pa.table({"b": [1, 2], "y": [0, 1]})
    with pytest.raises(oocsd.UsageError, match="--force"):
        oocsd.build(other, store, target="y")
    with pytest.raises(oocsd.UsageError, match="no column 'z'"):
        oocsd.build(other, store, target="z", force=True)
    assert contents(store) == before
    for precious in (tmp_path, tmp_path / "table.parquet"):
        with pytest.raises(oocsd.UsageError, match="not an oocsd store"):
            oocsd.build(other, precious, target="y", force=True)
    (store / "notes.txt").write_text("mine")
    assert oocsd.build(other, store, target="y", force=True).rows == 2
    assert (len(list(store.glob("*.mdb"))), (store / "notes.txt").read_text()) == (1, "mine")


def test_a_failed_build_leaves_nothing(tmp_path):
    with pytest.raises(oocsd.DataError):
        oocsd.build(pa.table({"a": [1], "y": [1]}), tmp_path / "store", target="y")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("seed", range(6))
def test_appends_equal_one_build(seed, tmp_path):
    table = random_table(seed, classes=[0, 2, 5][seed % 3], numbers=False, rows=150)
    edges = [0, *sorted(random.Random(seed).sample(range(4, 148), 2)), 150]
    files = [
        write(tmp_path / f"data/{a}.parquet", pa.table(table)[a:b]) for a, b in itertools.pairwise(edges)
    ]
    quality = ["mean", "chi2", "gini"][seed % 3]
    oocsd.build(files[0], tmp_path / "store", target="y", numeric=["y"] * (quality == "mean"))
    oocsd.append(tmp_path / "store", files[1])
    assert "2 files already in the store" in oocsd.append(tmp_path / "store", tmp_path / "data").notes[0]
    found = answer(oocsd.mine(tmp_path / "store", quality=quality, keep="all", k=30))
    assert_same(found, reference.mine(table, "y", quality, keep="all", k=30))


def test_append_admits_new_values_and_classes_and_keeps_cuts(store, tmp_path):
    store = oocsd.build(pa.table(TABLE), store, target="y", bins=4, force=True)
    cuts = store.columns[1].cuts
    info = oocsd.append(
        store, pa.table({"Y": ["a"] * 9, "N": [99.5] * 9, "A": [f"new{n % 2}" for n in range(9)]})
    )
    assert (info.totals, info.columns[0].values, info.columns[1].cuts) == ({"a": 9, "n": 12, "y": 8}, 5, cuts)
    assert oocsd.mine(store, positive="a", exclude="n").subgroups[0].description == "a = new0"


def test_append_reads_text_in_the_stores_types(tmp_path):
    (tmp_path / "one.csv").write_text("code;n;y\nA1;1;p\n7;2;q\n")
    (tmp_path / "two.csv").write_text("code;n;y\n7;NA;q\n")
    oocsd.build(tmp_path / "one.csv", tmp_path / "store", target="y")
    oocsd.append(tmp_path / "store", tmp_path / "two.csv")
    [best] = oocsd.mine(tmp_path / "store", positive="q", k=1, keep="diverse").subgroups
    assert (best.description, best.size) == ("code = 7", 2)


def test_append_never_counts_a_file_twice(store, tmp_path):
    assert oocsd.append(store, shutil.copy(tmp_path / "table.parquet", tmp_path / "copy.parquet")).rows == 20
    assert [oocsd.append(store, pa.table(TABLE)[:3]).rows for _ in range(2)] == [23, 23]
    write(tmp_path / "table.parquet", {name: cells * 2 for name, cells in TABLE.items()})
    with pytest.raises(oocsd.DataError, match="has changed"):
        oocsd.append(store, tmp_path / "table.parquet")
    assert any("has changed" in note for note in oocsd.mine(store).notes)
    assert [source["changed"] for source in oocsd.info(store).sources] == [True, False]


@pytest.mark.parametrize(
    ("table", "difference"),
    [
        ({"a": ["p"], "m": [1], "y": ["n"]}, "lacks 'n' and adds 'm'"),
        ({"a": ["p"], "n": ["one"], "y": ["n"]}, "'n' held numbers, but 1 cell of 1 is not: 'one'"),
        ({"a": ["p"], "n": [True], "y": ["n"]}, "'n' is integer in the store, but BOOLEAN"),
        ({"a": ["p"], "n": [1], "y": [1]}, "'y' is text in the store"),
    ],
)
def test_append_refuses_another_schema(table, difference, store):
    before = contents(store)
    with pytest.raises(oocsd.DataError, match=difference):
        oocsd.append(store, pa.table(table))
    assert contents(store) == before


def test_append_refuses_values_that_would_overflow_the_sums(tmp_path):
    store = oocsd.build(pa.table({"a": [1, 2, 3], "y": [0.5, 1.5, 2.5]}), tmp_path / "store", target="y")
    assert oocsd.append(store, pa.table({"a": [1], "y": [995.5]})).mean == 250
    with pytest.raises(oocsd.DataError, match="build it again"):
        oocsd.append(store, pa.table({"a": [1], "y": [1e15]}))
    assert oocsd.verify(store).rows == 4


def test_an_interrupted_build_goes_on_from_its_last_finished_part(tmp_path, segment_leaves, monkeypatch):
    segment_leaves(10)
    monkeypatch.setattr(building, "PART_ROWS", 15)
    for number in range(3):
        write(tmp_path / f"data/{number}.parquet", TABLE | {"n": range(number, number + 20)})
    grow, calls = building.ForestBuilder.grow, itertools.count(1)

    def interrupted(*arguments):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return grow(*arguments)

    monkeypatch.setattr(building.ForestBuilder, "grow", interrupted)
    with pytest.raises(KeyboardInterrupt):
        oocsd.build(tmp_path / "data", tmp_path / "store", target="y")
    with pytest.raises(oocsd.StoreError, match="unfinished"):
        oocsd.mine(tmp_path / "store")
    store = oocsd.build(tmp_path / "data", tmp_path / "store", target="y")
    assert (store.notes[-1], next(calls)) == ("Resumed an interrupted run, with 35 rows already stored.", 8)
    assert answer(oocsd.mine(store)) == answer(oocsd.mine(tmp_path / "data", target="y"))


def test_a_newer_format_is_refused_by_name(store):
    manifest = Folder(store).manifest
    manifest.write(manifest.read() | {"format": 99})
    with pytest.raises(oocsd.StoreError, match="format 99"):
        oocsd.info(store)


@pytest.mark.parametrize("name", ["classes", "numbers"])
def test_format_1_stores_and_results_still_open(name):
    store, saved = FIXTURES / f"format-1-{name}.store", FIXTURES / f"format-1-{name}.json"
    expected = [
        (one["description"], one["size"], one["quality"])
        for one in json.loads(saved.read_text())["subgroups"]
    ]
    assert oocsd.verify(store).rows == 120
    for result in (
        oocsd.mine(store, keep="diverse"),
        oocsd.mine(store, counter="fptree", keep="diverse"),
        oocsd.apply(saved, store),
    ):
        assert [(one.description, one.size, one.quality) for one in result.subgroups] == expected


def test_readers_need_no_lock_and_a_second_writer_is_told(store):
    expected = answer(oocsd.mine(store))
    with Folder(store).writing():
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(lambda _: answer(oocsd.mine(store)), range(8))) == [expected] * 8
        command = [sys.executable, "-m", "oocsd"]
        assert subprocess.run([*command, "mine", store], capture_output=True).returncode == 0
        writer = subprocess.run(
            [*command, "append", store, store.parent / "table.parquet"], capture_output=True, text=True
        )
    assert (writer.returncode, "another process is writing" in writer.stderr) == (1, True)


def test_a_reader_keeps_its_view_during_an_append(store, monkeypatch):
    from oocsd.workflows import mine

    expected = answer(oocsd.mine(store, keep="all"))
    monkeypatch.setattr(mine, "load_kernels", lambda *_, **__: oocsd.append(store, pa.table(TABLE)[:7]))
    assert (answer(oocsd.mine(store, keep="all")), oocsd.info(store).rows) == (expected, 27)


def test_mining_writes_nothing_to_the_store(store):
    before = contents(store), store.stat().st_mtime_ns
    store.chmod(0o555)
    assert oocsd.mine(store, holdout=0.3).rows < oocsd.verify(store).rows
    store.chmod(0o755)
    assert (contents(store), store.stat().st_mtime_ns) == before


def test_temporary_files_go_and_so_do_those_of_a_killed_run(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    killed = "import os, oocsd.runtime.files as f; c = f.scratch_folder(); c.__enter__(); os._exit(9)"
    subprocess.run([sys.executable, "-c", killed], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert len(list(tmp_path.iterdir())) == 1
    oocsd.compare(pa.table(TABLE), target="y", depth=1)
    assert list(tmp_path.iterdir()) == []


def appended_and_at_once(tmp_path, first, second, **options):
    """The results of a store that is built on one text and gets the other, and of mining both."""
    for name, text in (("1.csv", first), ("2.csv", second)):
        (tmp_path / name).write_text(text)
    oocsd.build(tmp_path / "1.csv", tmp_path / "store", target="y", **options)
    oocsd.append(tmp_path / "store", tmp_path / "2.csv")
    return oocsd.mine(tmp_path / "store", positive="p", keep="diverse"), oocsd.mine(
        f"{tmp_path}/*.csv", target="y", positive="p", keep="diverse", **options
    )


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("x,y\n1,p\n1,q\n1,q\n", "x,y\n2,p\n3,p\n", {}),
        ("x,y\n,p\n,q\n,q\n", "x,y\n2,q\n30,p\n30,p\n", {}),
        ("x\ty\n1,5\tq\n1.000,5\tp\n", "x\ty\n2.000\tp\n", {}),
        ("x,y\n13/01/2024,q\n01/02/2024,p\n", "x,y\n01/02/2024,p\n", {}),
        ("g,x,y\n007,a,p\n007,b,q\n", "g,x,y\n7,a,q\n", {"where": "g = '007'", "exclude": "g"}),
        ("x,y\n1,p\n2,q\n", "x,y\n1.0,p\n,q\n", {}),
    ],
    ids=["constant", "blank", "decimal mark", "date order", "filter's type", "whole floats"],
)
def test_appended_text_is_read_as_one_build_would_read_it(first, second, options, tmp_path):
    appended, at_once = appended_and_at_once(tmp_path, first, second, **options)
    assert (appended.totals, appended.subgroups[0].counts) == (at_once.totals, at_once.subgroups[0].counts)
    assert appended.subgroups[0].description == at_once.subgroups[0].description


def test_other_programs_spellings_of_true_and_of_whole_numbers_are_the_same_class(tmp_path):
    texts = {"a": "x,y\nTrue,1\nFalse,0\n", "b": "x,y\nTRUE,1.0\nfalse,0.0\ntrue,\n"}
    for name, text in texts.items():
        (tmp_path / f"{name}.csv").write_text(text)
    result = oocsd.mine(oocsd.build(tmp_path / "a.csv", tmp_path / "store", target="y"), keep="diverse")
    for source in (tmp_path / "b.csv", pa.table({"x": [True, False], "y": [1, 0]})):
        assert answer(oocsd.apply(result, source)) == answer(result)
        store = oocsd.append(tmp_path / "store", source)
    assert (store.totals, store.columns[0].values) == ({"0": 3, "1": 3}, 2)


def test_hive_partitions_can_be_appended_one_by_one(tmp_path):
    first = write(tmp_path / "events/month=09/part.parquet", TABLE)
    store = oocsd.build(tmp_path / "events", tmp_path / "store", target="y")
    write(tmp_path / "events/Month=10/part.parquet", TABLE)
    first.touch()
    assert [
        oocsd.append(store, source).rows
        for source in (tmp_path / "events/Month=10", first, tmp_path / "events")
    ] == [40] * 3
    assert oocsd.mine(store).notes == oocsd.mine(tmp_path / "events", target="y").notes


def test_a_target_expression_in_another_case_is_another_target(tmp_path):
    store = oocsd.build(pa.table(TABLE), tmp_path / "store", target="a = 'p'")
    with pytest.raises(oocsd.DataError, match="only one class, 'false'"):
        oocsd.mine(store, target="a = 'P'")


def test_format_1_results_read_new_data_as_that_release_did(save, tmp_path):
    saved = json.loads((FIXTURES / "format-1-classes.json").read_text())
    conditions = [
        {"column": "born", "op": ">", "value": "2030-01-01"},
        {"column": "wait", "op": ">", "value": 5},
    ]
    for condition, kind, source in zip(
        conditions,
        ("date", "integer"),
        (
            save("born\n25/03/55\n25/03/75\n"),
            write(tmp_path / "t.parquet", {"wait": pa.array([1, 9], pa.duration("us"))}),
        ),
    ):
        rule = saved["subgroups"][0] | {"conditions": [condition]}
        changed = saved | {
            "subgroups": [rule],
            "columns": {condition["column"]: {"kind": kind}},
            "where": None,
        }
        assert oocsd.apply(save(json.dumps(changed), "result.json"), source).subgroups[0].size == 1


@pytest.mark.parametrize("name", ["classes", "numbers"])
def test_a_format_1_store_takes_appends(name, tmp_path):
    store = oocsd.info(shutil.copytree(FIXTURES / f"format-1-{name}.store", tmp_path / "store"))
    schema = open_store(tmp_path / "store").forest.schema
    row = {one.name: [one.cuts[0] if one.cuts else one.value(2)] for one in schema.columns}
    row |= {name: [None] for name in schema.left_out} | {
        store.target: [next(iter(store.totals or [store.mean]))]
    }
    assert (store.format, oocsd.append(store, pa.table(row)).format, oocsd.verify(store).rows) == (1, 3, 121)
