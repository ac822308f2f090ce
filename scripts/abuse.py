"""Kills writers at random moments, damages stores at random places, and fills the disk.

    python scripts/abuse.py --kills 200 --damages 200

It fails on any wrong answer, lost store, crash or leftover file, and prints what happened instead.
"""

import argparse
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from io import BytesIO, StringIO, TextIOWrapper
from pathlib import Path

import oocsd
from oocsd.cli import run
from tables import write_table

OOCSD = [sys.executable, "-m", "oocsd"]
FORMAT_1 = Path(__file__).parent.parent / "tests" / "fixtures" / "format-1-classes.store"


def answer(source, **options):
    result = oocsd.mine(source, depth=2, k=20, keep="all", details=False, **options)
    return [(one.description, one.counts) for one in result.subgroups]


class Bench:
    """Commands that each lead from an old store to a new one."""

    def __init__(self, folder, rows=270_000):
        self.folder, self.store = folder, folder / "store"
        files = [write_table("wide", rows, folder / f"{seed}.parquet", seed) for seed in range(3)]
        # Small files share segments, which their removal must write again.
        small = [write_table("wide", rows // 3, folder / f"{seed}.parquet", seed) for seed in range(3, 11)]
        customers = oocsd.example(folder / "customers.parquet", rows=rows)
        first, whole, upgraded = (
            folder / "first",
            folder / "whole",
            shutil.copytree(FORMAT_1, folder / "upgraded"),
        )
        oocsd.build(files[0], first, target="y")
        oocsd.build(small, whole, target="y")
        oocsd.append(upgraded, customers)
        build, of_all = (
            [*OOCSD, "build", *files, "--target", "y", "-o", self.store],
            answer(files, target="y"),
        )
        plans = {
            "build": (None, build, of_all),
            "build --force": (first, [*build, "--force"], of_all),
            "append": (first, [*OOCSD, "append", self.store, *files], of_all),
            "remove": (whole, [*OOCSD, "remove", self.store, *small[1::2]], answer(small[::2], target="y")),
            "append to format 1": (FORMAT_1, [*OOCSD, "append", self.store, customers], answer(upgraded)),
        }
        self.originals, self.commands, self.new = (dict(zip(plans, part)) for part in zip(*plans.values()))
        self.old = {name: store and answer(store) for name, store in self.originals.items()}

    def reset(self, name):
        shutil.rmtree(self.store, ignore_errors=True)
        if self.originals[name]:
            shutil.copytree(self.originals[name], self.store)

    def state(self, name):
        try:
            found = answer(self.store)
        except oocsd.OocsdError as error:
            assert name == "build", f"{name} lost a finished store: {error}"
            assert any(words in str(error) for words in ("unfinished", "no such", "not an oocsd store")), (
                error
            )
            return "none yet"
        assert found in (self.old[name], self.new[name]), f"{name} left a wrong answer"
        return "old" if found == self.old[name] else "new"

    def finish(self, name, state):
        """The same command again must end in the whole new store, with nothing else in its folder."""
        with redirect_stdout(TextIOWrapper(BytesIO())), redirect_stderr(said := StringIO()):
            code = run(list(map(str, self.commands[name][len(OOCSD) :])))
        assert code == 0 or (name in ("build", "remove") and state == "new"), said.getvalue()
        assert answer(self.store) == self.new[name]
        on_disk = sum(path.stat().st_size for path in self.store.rglob("*"))
        assert oocsd.verify(self.store).bytes == on_disk, sorted(path.name for path in self.store.iterdir())
        return "resumed" if "Resumed" in said.getvalue() else "rerun"


def kills(bench, count, rng):
    seconds, outcomes = {}, Counter()
    for name, command in bench.commands.items():
        bench.reset(name)
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds[name] = time.perf_counter() - started
    for turn in range(count):
        name = list(bench.commands)[turn % len(bench.commands)]
        bench.reset(name)
        with subprocess.Popen(
            bench.commands[name], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as writer:
            time.sleep(seconds[name] * rng.uniform(0.25, 1.05))  # the first quarter is imports
            writer.send_signal(rng.choice([signal.SIGKILL] * 3 + [signal.SIGINT]))
        state = bench.state(name)
        outcomes[name, state, bench.finish(name, state)] += 1
    return outcomes


def full_disk(bench, name, room):
    """No file may grow past `room` bytes, so writes fail as they do for lack of space."""
    bench.reset(name)
    failed = subprocess.run(
        bench.commands[name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1), failed.stderr
    state = bench.state(name)
    return name, state, bench.finish(name, state)


def damages(bench, count, rng):
    outcomes = Counter()
    for _ in range(count):
        bench.reset(name := rng.choice(["append", "remove", "remove", "append to format 1"]))
        path = rng.choice([bench.store / "manifest.oocsd", *sorted(bench.store.glob("*.mdb")) * 4])
        data = bytearray(path.read_bytes())
        # Half of the flips go where LMDB keeps its own structure, which is a tiny part of the file.
        kind = rng.choice(["truncation", "flip", "flip in LMDB's pages"])
        if kind == "truncation":
            del data[rng.randrange(len(data)) :]
        else:
            near_page_start = 4096 * rng.randrange(4) + rng.choice(
                [rng.randrange(160), 4095 - rng.randrange(80)]
            )
            data[rng.randrange(len(data)) if kind == "flip" else near_page_start % len(data)] ^= (
                1 << rng.randrange(8)
            )
        path.write_bytes(data)
        try:
            oocsd.verify(bench.store)
            raise AssertionError(f"verify missed a {kind} in {path.name}")
        except oocsd.StoreError as error:
            assert "damaged" in str(error), error
        try:
            assert (
                answer(bench.store, counter=rng.choice(["bitmap", "bitmap", "fptree"])) == bench.old[name]
            ), "a wrong answer"
            outcomes[kind, "right answer from the bytes that were read"] += 1
        except oocsd.StoreError as error:
            assert "damaged" in str(error), error
            outcomes[kind, "refused as damaged"] += 1
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--damages", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        outcomes = damages(bench, arguments.damages, rng) + kills(bench, arguments.kills, rng)
        outcomes += Counter(("full disk", *full_disk(bench, name, 20_000)) for name in bench.commands)
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:4}  {', '.join(outcome)}")
