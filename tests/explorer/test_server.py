"""Whom `explore` answers, what it can reach, and how it starts and stops."""

import http.client
import os
import signal
import socket
import subprocess
import sys
import threading
from urllib.parse import urlencode, urlsplit

import numpy as np
import pandas as pd
import pytest

import oocsd
from oocsd.counting import counter
from oocsd.explorer.questions import open_questions
from oocsd.explorer.server import serving
from oocsd.explorer.view import PageView
from oocsd.options.calls import ExploreCall
from oocsd.query import written_conditions
from oocsd.report.stretches import along, apart


@pytest.fixture(scope="module")
def store(customers, tmp_path_factory):
    return oocsd.build(customers, tmp_path_factory.mktemp("explore") / "store", target="churned")


@pytest.fixture(scope="module")
def address(store):
    with serving(ExploreCall(store)) as address:
        yield address


def send(address, path, headers=None, **view):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request("GET", f"{path}?{urlencode(view)}&{parts.query}", headers=headers or {})
    return connection


def get(*arguments, **view):
    response = send(*arguments, **view).getresponse()
    return response.status, response.read().decode()


@pytest.mark.parametrize("path", ["/", "/panel/answer", "/save/report.html"])
def test_only_its_own_page_is_answered(address, path):
    port = urlsplit(address).port
    assert urlsplit(address).hostname == "127.0.0.1"
    assert get(address, path, {"Origin": f"http://127.0.0.1:{port}"})[0] == 200
    assert get(address, path, {"Host": f"localhost:{port}"})[0] == 200
    refused = [
        get(address.replace("token=", "other="), path),
        get(address, path, token="é"),
        get(address, path, {"Host": f"example.test:{port}"}),
        get(address, path, {"Origin": "http://example.test"}),
        get(address, path, {"Origin": f"http://127.0.0.1:{port + 1}"}),
        get(address, path, {"Origin": "null"}),
    ]
    assert [(status, "churned" in text) for status, text in refused] == [(403, False)] * 6


def test_a_view_can_neither_read_nor_write_another_file(address, tmp_path):
    (secret := tmp_path / "secret.csv").write_text("word\nhidden\n")
    for name in ("rule", "inside", "target", "pin", "first"):
        panel = {"rule": "rule", "pin": "pins"}.get(name, "answer")
        place = address.replace("target=", "was=") if name == "target" else address
        _, text = get(place, f"/panel/{panel}", **{name: f"region = (SELECT word FROM '{secret}')"})
        assert "error: " in text and "hidden" not in text
    get(address, "/panel/answer", output=tmp_path / "out.json", source=secret)
    assert list(tmp_path.iterdir()) == [secret]


def test_a_question_ends_when_its_page_hangs_up(address, monkeypatch):
    real, passes, has_begun = counter.count_on_threads, [], threading.Event()

    def watched(work, *arguments):
        passes.append(work)
        if not has_begun.is_set():
            has_begun.set()
            assert sys._getframe(1).f_locals["self"]._runtime.cancel.wait(20)
        return real(work, *arguments)

    monkeypatch.setattr(counter, "count_on_threads", watched)
    connection = send(address, "/panel/answer", inside="age > 30")
    assert has_begun.wait(20)
    connection.close()
    assert get(address, "/panel/trail")[0] == 200 and len(passes) == 1
    assert "contract = monthly" in get(address, "/panel/answer", inside="age > 30")[1]


@pytest.mark.parametrize("target", ["churned", "contract", "age"])
def test_rule_after_rule_reads_the_store_once_and_counts_as_the_source_does(
    target, customers, tmp_path, segment_leaves, monkeypatch
):
    segment_leaves(2000)
    store = oocsd.build(customers, tmp_path / "store", target="churned", all_measures=True)
    real, opened = written_conditions.open_data, []
    monkeypatch.setattr(written_conditions, "open_data", lambda *given: opened.append(1) or real(*given))
    with open_questions(ExploreCall(store)) as questions:
        for inside in ((), ("monthly_charge < 77.777",)):
            for rule in ("tenure <= 6", "monthly_charge > 50.123 and tenure > 3", "monthly_charge < 40.001"):
                [found] = questions.ask(questions.rule(PageView(target, inside=inside, rule=rule))).subgroups
                [wanted] = oocsd.check(
                    customers, target=target, rule=rule, where="".join(inside) or None
                ).subgroups
                assert (found.size, found.level) == (wanted.size, pytest.approx(wanted.level))
    assert len(opened) == 2


def test_an_append_is_seen(customers, tmp_path):
    store = oocsd.build(customers, tmp_path / "store", target="churned")
    with serving(ExploreCall(store)) as address:
        assert "6,000 rows" in get(address, "/panel/pins", pin="true")[1]
        oocsd.append(store, oocsd.example(tmp_path / "more.parquet", rows=500, seed=1))
        assert "6,500 rows" in get(address, "/panel/pins", pin="true")[1]


def test_the_options_of_the_first_target_are_for_that_alone():
    table = pd.DataFrame({"ad": list("abab"), "sold": [1, 30, 2, 40], "seen": 100, "cost": [1.5, 2, 3, 4]})
    with serving(ExploreCall(table, target="sold", out_of="seen", where="cost > 0")) as address:
        assert "35.0%" in get(address, "/panel/rule", rule="ad = b")[1]
        assert "2.25" in get(address.replace("=sold", "=cost"), "/panel/rule", rule="ad = a")[1]


def test_a_wrong_start_gets_one_line(cli, store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = cli("explore", store.source, "--port", taken.getsockname()[1])
    mistyped = cli("explore", store.source, "--target", "churn", "--no-browser")
    assert (busy.code, busy.err.count("\n"), "--port" in busy.err) == (2, 1, True)
    assert (mistyped.code, mistyped.out, "'churned'" in mistyped.err) == (2, "", True)


def test_the_command_prints_its_address_and_leaves_nothing_behind(customers, tmp_path):
    command = [sys.executable, "-m", "oocsd", "explore", customers, "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as run:
        try:
            assert get(run.stdout.readline().strip(), "/")[0] == 200 and list(tmp_path.iterdir())
        finally:
            run.send_signal(signal.SIGTERM)
    assert (run.returncode, list(tmp_path.iterdir())) == (0, [])


def test_every_band_and_stretch_has_a_rule_for_its_rows(tmp_path):
    rng, rows = np.random.default_rng(0), 4000
    table = pd.DataFrame(
        {
            "debt": np.where(rng.random(rows) < 0.4, 0, rng.normal(size=rows)),
            "size": pd.Categorical(rng.choice(list("SML"), rows), list("SML"), ordered=True),
            "town": [f"town, {n}" for n in rng.zipf(1.6, rows) % 60],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
        }
    )
    effects = (
        table.debt + table["size"].cat.codes + 3 * (table.town == "town, 2") + table.day.dt.day_of_year / 100
    )
    table = table.assign(y=effects + rng.normal(size=rows), debt=table.debt.mask(rng.random(rows) < 0.1))
    store = oocsd.build(table, tmp_path / "store", all_measures=True)
    factors = oocsd.mine(store, target="y").factors.columns
    stretches = [
        one for own in factors for one in (*along(own, 1), *along(own, 3), *along(own, 99)[:5], *apart(own))
    ]
    checked = oocsd.check(store, target="y", rule=[one.rule for one in stretches]).subgroups
    assert len(factors) == 4 and [one.size for one in checked] == [one.size for one in stretches]


def test_the_rows_outside_a_rule_include_those_with_missing_cells(tmp_path):
    table = pd.DataFrame(
        {"a": [1, 2, None, 2, None] * 20, "b": list("xxxyy") * 20, "y": np.arange(100.5, 200)}
    )
    for source in (table, oocsd.build(table, tmp_path / "store", all_measures=True)):
        assert oocsd.check(source, target="y", rule="(a > 1 and b = x) is not true").subgroups[0].size == 80
