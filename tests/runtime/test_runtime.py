"""Containers, numba's cache and signals."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

import oocsd
from helpers import ROOT
from oocsd.runtime.container import available_bytes, available_cores
from tables import write_table


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/pod/job",
            {
                "pod/memory.max": "9000",
                "pod/memory.high": "8000",
                "pod/memory.current": "7900",
                "pod/memory.stat": "anon 1\nactive_file 5000\ninactive_file 900\n",
                "pod/job/memory.max": "max",
                "pod/job/cpu.max": "max 100000",
                "pod/cpu.max": "50000 100000",
            },
        ),
        (
            "4:memory:/pod\n3:cpu,cpuacct:/pod",
            {
                "memory/pod/memory.limit_in_bytes": "8000",
                "memory/pod/memory.usage_in_bytes": "7900",
                "memory/pod/memory.stat": "total_active_file 5000\ntotal_inactive_file 900\n",
                "cpu/pod/cpu.cfs_quota_us": "100000\n",
                "cpu/pod/cpu.cfs_period_us": "100000\n",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_a_containers_limits_count_and_its_page_cache_does_not(
    membership, files, save, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    save(membership, "proc/self/cgroup")
    for name, text in files.items():
        save(text, f"sys/fs/cgroup/{name}")
    assert (available_bytes(tmp_path), available_cores(tmp_path)) == (6000, 1)


@pytest.fixture
def kernel_run(tmp_path):
    """Runs a kernel that uses a constant from another file, in a copy of the package."""
    package = shutil.copytree(
        ROOT / "oocsd", tmp_path / "oocsd", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "constant.py").write_text("VALUE = 1")
    (package / "trial.py").write_text(
        "from oocsd.constant import VALUE\nfrom oocsd.kernels.compiling import kernel\n"
        "@kernel\ndef value(): return VALUE\nprint(value(), len(value.stats.cache_hits))"
    )

    def run(**variables):
        environment = {
            name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"
        } | variables
        command = [sys.executable, "-Bc", "import oocsd.trial"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_cached_kernels_follow_the_whole_package_and_survive_damage(kernel_run, tmp_path):
    assert [kernel_run(), kernel_run()] == [["1", "0"], ["1", "1"]]
    (tmp_path / "oocsd/constant.py").write_text("VALUE = 2")
    assert kernel_run() == ["2", "0"]
    for pattern in ("*.nbi", "*.nbc"):
        [file] = tmp_path.rglob(pattern)
        file.write_bytes(b"")
        assert [kernel_run(), kernel_run()] == [["2", "0"], ["2", "1"]]


def test_kernels_run_where_no_folder_can_be_written(kernel_run, tmp_path):
    blocked = tmp_path / "oocsd/__pycache__"
    blocked.touch()
    nowhere = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert [kernel_run(**nowhere), kernel_run(**nowhere)] == [["1", "0"]] * 2


def test_apply_stops_writing_when_it_is_told_to(tmp_path):
    table = write_table("wide", 300_000, tmp_path / "table.parquet")
    oocsd.mine(table, target="y", k=300, keep="all", depth=2, output=tmp_path / "result.json")
    (tmp_path / "out").mkdir()
    command = [
        sys.executable,
        "-m",
        "oocsd",
        "apply",
        tmp_path / "result.json",
        table,
        "-o",
        tmp_path / "out/rows.csv",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any((tmp_path / "out").iterdir()):
            time.sleep(0.005)
        process.send_signal(signal.SIGTERM)
        err = process.communicate()[1]
    assert (process.returncode, err.strip(), list((tmp_path / "out").iterdir())) == (
        130,
        "error: interrupted",
        [],
    )


def test_every_kernel_runs_from_the_cache_in_a_new_process(customers):
    """Such a process has not loaded numba's runtime, so no kernel may need it."""
    calls = (
        f"oocsd.mine(r'{customers}', target='contract', counter='fptree', depth=2)\n"
        f"oocsd.mine(r'{customers}', target='age')\n"
        f"oocsd.bump(r'{customers}', target='churned', pureness=0.5, restarts=2, halvings=2)\n"
    )
    exec(calls)
    check = "import sys; assert 'numba.np.linalg' not in sys.modules"
    subprocess.run([sys.executable, "-c", f"import oocsd\n{calls}{check}"], check=True)
