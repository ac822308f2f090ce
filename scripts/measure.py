"""Running a command under GNU time, and printing Markdown tables."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

OOCSD = [str(Path(sys.executable).with_name("oocsd"))]
DATA = Path(os.environ.get("OOCSD_DATA", Path(__file__).parent.parent.parent / "shared" / "data"))

_chosen = []


@dataclass
class Measured:
    seconds: float
    peak_mb: float = 0
    output: dict | None = None
    failure: str | None = None
    cpu_seconds: float = 0

    @property
    def search(self):
        return self.output["search"]

    @property
    def peak(self):
        return self.failure or f"{self.peak_mb:,.0f} MB"

    def __str__(self):
        return self.failure or f"{self.seconds:.3g} s" + f", {self.peak}" * bool(self.peak_mb)


def measure(command, repeat=1, seconds=None, most_mb=None, env=None):
    """The median of some runs, as a whole process. A run past either cap is killed."""
    runs = []
    while len(runs) < repeat and not (runs and (runs[-1].failure or runs[-1].seconds > 20)):
        runs.append(_once([str(part) for part in command], seconds, most_mb, env))
    return runs[-1] if runs[-1].failure else sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def mine(*arguments, **settings):
    run = measure([*OOCSD, "mine", *arguments, "--format", "json"], **settings)
    assert not run.failure, run.failure
    return run


def build(source, store, *arguments, target="y", **settings):
    run = measure(
        [*OOCSD, "build", source, "--target", target, "-o", store, "--force", *arguments], **settings
    )
    assert not run.failure, run.failure
    return run


def _once(command, seconds, most_mb, env):
    with tempfile.TemporaryDirectory() as folder:
        peak, out, err = (Path(folder, name) for name in ("peak", "out", "err"))
        timed = ["/usr/bin/time", "-f", "%e %M %U %S", "-o", peak, *command]
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                timed, stdout=stdout, stderr=stderr, env=os.environ | (env or {}), start_new_session=True
            )
        started = time.perf_counter()
        while True:
            try:
                process.wait(1)
                break
            except subprocess.TimeoutExpired:
                is_slow = seconds and time.perf_counter() - started > seconds
                if is_slow or (most_mb and _resident_mb(process.pid) > most_mb):
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
                    failure = f"over {seconds:g} s" if is_slow else f"over {most_mb / 1000:g} GB"
                    return Measured(time.perf_counter() - started, failure=failure)
        elapsed, kilobytes, *cpu = map(float, peak.read_text().split()[-4:])
        if process.returncode:
            return Measured(elapsed, failure="failed: " + err.read_text().strip().rpartition("\n")[2][:200])
        text = out.read_text()
        return Measured(
            elapsed,
            kilobytes * 1024 / 1e6,
            json.loads(text[text.index("{") :]) if '{"' in text or "{\n" in text else None,
            cpu_seconds=sum(cpu),
        )


def _resident_mb(pid):
    try:
        return sum(child.memory_info().rss for child in psutil.Process(pid).children(recursive=True)) / 1e6
    except psutil.NoSuchProcess:
        return 0


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def is_chosen(name):
    return all(re.search(pattern, name) for pattern in _chosen)


def run_sections(description, *sections):
    """The main program of a script whose sections each take the FOLDER of its generated tables."""
    named = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", default=list(named))
    parser.add_argument("--only", default="", help="a pattern for the names of the rows to measure")
    arguments = parser.parse_args()
    _chosen[:] = [arguments.only]
    for name in arguments.sections:
        named[name](arguments.folder.absolute())


def compare(name, first, second):
    row(name, f"{first:.3g} s / {second:.3g} s", f"{first / second:.2f}")
