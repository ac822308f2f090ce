"""Workers change no answer, even if they die. The cluster is a real one, of two processes on 127.0.0.1."""

import os
import signal

import numpy as np
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import oocsd
from helpers import ALL_QUESTIONS, QUESTIONS, months, sales, scored
from history import kpis
from noise import cube
from oocsd.runtime import dask
from oocsd.search import plan
from oocsd.store import building
from tables import write_table
from tags import service_log

QUESTION = {"k": 3, "depth": 2}
SMALL = {"columns": ["region", "device"], "k": 2, "depth": 2}  # each pass is a round trip to the workers


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "processes": True, "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table("wide", 8000, tmp_path_factory.mktemp("wide") / "wide.parquet")


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(building, "PART_ROWS", 1500)


def kill_one_worker_in(client, task, marker):
    class Killer(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "memory" and task in str(key):
                try:
                    marker.touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(Killer(), name="killer")


@pytest.mark.parametrize(
    "question",
    [{"target": "churned", "holdout": 0.3}, {"target": "age"}, {"target": "contract", "counter": "fptree"}],
)
def test_workers_give_one_machines_result(question, client, customers):
    here = oocsd.mine(customers, **question, **QUESTION)
    assert oocsd.mine(customers, **question, **QUESTION, client=client).subgroups == here.subgroups


def test_workers_sum_cubes_as_one_machine_sums_nodes(client, customers, force_cubes):
    here = oocsd.mine(customers, target="age", bins=6)
    force_cubes()
    assert oocsd.mine(customers, target="age", bins=6, client=client).subgroups == here.subgroups


def test_workers_check_rules(client, customers):
    asked = {
        "target": "age",
        "rule": "tenure < 12 and (contract = monthly or region = north)",
        "given": "region",
    }
    assert (
        oocsd.check(customers, **asked, client=client).subgroups == oocsd.check(customers, **asked).subgroups
    )


def test_a_scheduler_address_works_from_the_command_line(client, table, tmp_path, cli):
    address = ["--scheduler", client.scheduler.address]
    assert cli("build", table, "--target", "y", "-o", tmp_path / "store", *address).code == 0
    assert oocsd.verify(tmp_path / "store").segments == 6
    assert cli("mine", tmp_path / "store", *address).out == cli("mine", table, "--target", "y").out


def test_killed_workers_do_not_change_the_answer(client, table, tmp_path):
    expected = oocsd.mine(table, target="y", **QUESTION).subgroups
    kill_one_worker_in(client, "build", tmp_path / "killed in build")
    store = oocsd.build(table, tmp_path / "store", target="y", client=client)
    kill_one_worker_in(client, "count", tmp_path / "killed in search")
    assert oocsd.mine(store, **QUESTION, client=client).subgroups == expected
    assert len(list(tmp_path.glob("killed*"))) == 2
    assert len(list((tmp_path / "store").glob("*.mdb"))) == store.segments


def test_a_cluster_without_workers_says_so_and_a_closed_one_is_one_error(customers, monkeypatch, caplog):
    monkeypatch.setattr(dask, "_PATIENCE_SECONDS", 0.3)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **settings) as cluster, Client(cluster, set_as_default=False) as client:
        with pytest.raises(oocsd.DataError, match="no workers"):
            oocsd.mine(customers, target="churned", client=client)
        assert "Waiting for one" in caplog.text
        cluster.close()
        with pytest.raises(oocsd.DataError, match="cluster is closed"):
            oocsd.mine(customers, target="churned", client=client)
    with pytest.raises(oocsd.DataError, match="cluster is closed"):
        oocsd.mine(customers, target="churned", client=client)


@pytest.mark.parametrize("kind", ALL_QUESTIONS)
def test_workers_take_every_kind_of_target(kind, client):
    table, question = pa.table(sales(0)), ALL_QUESTIONS[kind] | SMALL | {"k": 1}
    there, here = oocsd.mine(table, **question, client=client), oocsd.mine(table, **question)
    assert (there.subgroups, there.factors) == (here.subgroups, here.factors) and here.factors.columns


@pytest.mark.parametrize(
    "question",
    [{"target": "churned"}, {"target": "monthly_charge", "where": "tenure > 6"}, {"target": "contract"}],
)
def test_workers_build_a_store_for_any_question(question, client, customers, tmp_path):
    here = oocsd.build(customers, tmp_path / "here", measure="monthly_charge")
    there = oocsd.build(customers, tmp_path / "there", measure="monthly_charge", client=client)
    expected = oocsd.mine(here, **question, k=1, depth=2).to_dict()
    found = oocsd.mine(there, **question, k=1, depth=2, client=client).to_dict()
    for key in ("rows", "subgroups", "factors", "strongest_columns"):
        assert found.get(key) == expected.get(key)


@pytest.mark.parametrize("sides", [{"by": "period", "total": True}, {"expected": "plan"}])
def test_workers_compare_cells_as_one_machine_does(sides, client):
    table = cube(0, 0.2)
    here, there = (oocsd.diff(table, target="y", **sides, client=one).subgroups for one in (None, client))
    assert [one.description for one in there] == [one.description for one in here] != []
    assert there[0].p_value == pytest.approx(here[0].p_value, rel=1e-3, abs=0)


@pytest.mark.parametrize("kind", ["classes", "weighted mean"])
def test_workers_compare_as_one_machine_does(kind, client):
    question = QUESTIONS[kind] | SMALL | {"by": "month", "holdout": 0.3}
    here = oocsd.diff(months(0), **question)
    assert oocsd.diff(months(0), **question, client=client).subgroups == here.subgroups != []


@pytest.mark.parametrize("metric", ["auc", "calibration"])
def test_workers_judge_a_model_by_unit(metric, client):
    table = scored(0, 6000).assign(user=np.arange(6000) // 4)
    question = SMALL | {"target": "y", "prediction": "score", "metric": metric, "unit": "user", "k": 1}
    here = oocsd.mine(table, **question)
    assert oocsd.mine(table, **question, client=client).subgroups == here.subgroups != []


def test_workers_draw_the_sample_that_one_machine_draws(client, customers, monkeypatch):
    for name, value in {"PROOF_WORK": 0, "FIRST_SAMPLE": 1000, "LAST_SAMPLE": 2500}.items():
        monkeypatch.setattr(plan, name, value)
    here, there = (oocsd.mine(customers, target="churned", **options) for options in ({}, {"client": client}))
    assert here.subgroups == there.subgroups and here.search.sample_rows == there.search.sample_rows > 0


def test_workers_code_tags_as_one_machine_does(client):
    log, question = (
        service_log(0, 4000),
        {"target": "latency_ms", "tags": ["message"], "keep": "all", "k": 5, "depth": 1},
    )
    here = oocsd.mine(log, **question).subgroups
    assert oocsd.mine(log, **question, client=client).subgroups == here
    assert "message contains timeout" in [one.description for one in here]


def test_a_change_over_time_is_the_same(client):
    table, question = kpis(3, 0.2)[0], {"target": "basket", "over": "day"}
    [found], [alone] = (oocsd.diff(table, **question, client=one).subgroups for one in (client, None))
    assert (found.sql, found.since, found.series) == (alone.sql, alone.since, pytest.approx(alone.series))
