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
from pathlib import Path

import oocsd
from tables import write_table

OOCSD = [sys.executable, "-m", "oocsd"]


def answer(source, **options):
    result = oocsd.mine(source, depth=2, k=20, keep="all", details=False, **options)
    return [(one.description, one.counts) for one in result.subgroups]


class Bench:
    """An old store of one file, and three commands that each lead to a new store of three."""

    def __init__(self, folder, rows=270_000):
        self.folder, self.store, self.original = folder, folder / "store", folder / "original"
        files = [write_table("wide", rows, folder / f"{seed}.parquet", seed) for seed in range(3)]
        oocsd.build(files[0], self.original, target="y")
        self.old, self.new = answer(self.original), answer(files, target="y")
        build = [*OOCSD, "build", *files, "--target", "y", "-o", self.store]
        self.commands = {
            "build": build,
            "build --force": [*build, "--force"],
            "append": [*OOCSD, "append", self.store, *files],
        }

    def reset(self, name):
        shutil.rmtree(self.store, ignore_errors=True)
        if name != "build":
            shutil.copytree(self.original, self.store)

    def state(self, name):
        try:
            found = answer(self.store)
        except oocsd.OocsdError as error:
            assert name == "build", f"{name} lost a finished store: {error}"
            assert any(words in str(error) for words in ("unfinished", "no such", "not an oocsd store")), (
                error
            )
            return "none yet"
        assert found in (self.old, self.new), f"{name} left a wrong answer"
        return "old" if found == self.old else "new"

    def finish(self, name, state):
        """The same command again must end in the whole new store, with nothing else in its folder."""
        rerun = subprocess.run(self.commands[name], capture_output=True, text=True)
        assert rerun.returncode == 0 or (name, state) == ("build", "new"), rerun.stderr
        assert answer(self.store) == self.new
        on_disk = sum(path.stat().st_size for path in self.store.rglob("*"))
        assert oocsd.verify(self.store).bytes == on_disk, sorted(path.name for path in self.store.iterdir())
        return "resumed" if "Resumed" in rerun.stderr else "rerun"


def kills(bench, count, rng):
    seconds, outcomes = {}, Counter()
    for name, command in bench.commands.items():
        bench.reset(name)
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds[name] = time.perf_counter() - started
    for turn in range(count):
        name = list(bench.commands)[turn % 3]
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
        bench.reset("append")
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
            assert answer(bench.store, counter=rng.choice(["bitmap", "bitmap", "fptree"])) == bench.old, (
                "a wrong answer"
            )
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
        outcomes += Counter(("full disk", *full_disk(bench, name, 1_000_000)) for name in bench.commands)
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:4}  {', '.join(outcome)}")
