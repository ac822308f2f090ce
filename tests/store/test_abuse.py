"""A seeded slice of scripts/abuse.py, whose functions assert that nothing is wrong or lost."""

import random

import pytest

import abuse


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return abuse.Bench(tmp_path_factory.mktemp("abuse"))


def test_kills_leave_the_old_store_or_the_new(bench):
    assert abuse.kills(bench, 5, random.Random(0)).total() == 5


@pytest.mark.parametrize("command", ["build", "build --force", "append", "remove", "append to format 1"])
def test_a_write_that_finds_no_room_loses_nothing(command, bench):
    assert abuse.full_disk(bench, command, 20_000)[1] == ("none yet" if command == "build" else "old")


def test_damage_is_reported(bench):
    outcomes = abuse.damages(bench, 40, random.Random(0))
    assert outcomes["truncation", "refused as damaged"] and outcomes["flip", "refused as damaged"]
