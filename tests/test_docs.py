"""The manual's examples run, and its links and options are real."""

import re
import shlex
from pathlib import Path

import pytest

from helpers import ROOT
from oocsd.cli.commands import cli as commands

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


def test_the_tutorial_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in examples("tutorial.md", "sh").splitlines():
        outcome = cli(*shlex.split(line)[1:])
        assert outcome.code == 0, (line, outcome.err)
        assert ("Nothing stands out" in outcome.out) == ("--target age" in line)
    assert "subgroup_3" in Path("flagged.csv").read_text().partition("\n")[0]
    assert "contract = monthly" in Path("report.html").read_text()


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(examples("python.md", "python"), names)
    assert (len(names["scored"].subgroups), names["scored"].fresh) == (3, True)


def test_the_recipes_give_the_answers_that_they_and_the_readme_promise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(examples("recipes.md", "python"), names)
    found = [[one.description for one in names[name].subgroups] for name in ("why", "who", "where")]
    assert found == [["region = north", "device = phone"], ["age <= 30"], ["region = west and age > 60"]]
    assert names["why"].to_text(100).partition("\n\nFindings overlap")[0] in (ROOT / "README.md").read_text()


def test_the_examples_of_check_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcomes = [cli(*shlex.split(line)[1:]) for line in examples("check.md", "sh").splitlines()[:2]]
    assert outcomes[1].out.partition("\n\nA ? marks")[0] in examples("check.md", "text")
    Path("customers.parquet").unlink()
    names = {}
    exec(examples("check.md", "python"), names)
    assert names["wider"].subgroups[0].description == "contract = monthly and tenure < 12"


def test_the_recipe_for_censored_data_finds_its_cause():
    names = {}
    exec(examples("tails.md", "python"), names)
    assert [one.description for one in names["soonest"].subgroups] == ["channel = ads and plan = basic"]


def test_the_pipeline_example_runs():
    names = {}
    exec(examples("models.md", "python"), names)
    assert names["model"].score(names["X"], names["y"]) > 0.9


@pytest.mark.parametrize("name", commands.commands)
def test_every_command_and_option_is_documented(name):
    reference = (ROOT / "docs/commands.md").read_text()
    flags = {
        flag for option in commands.commands[name].params for flag in option.opts if flag.startswith("-")
    }
    assert {flag for flag in flags if not re.search(rf"`{flag}[ `]", reference)} == set()
    assert f"`oocsd {name} " in reference


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
