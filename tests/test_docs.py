"""The manual's examples print what it shows, and its links and options are real.

A `text` block right after an `sh` or `python` block is what that block prints last. A line of `…` stands for
any lines. Each page starts in an empty folder.
"""

import re
import shlex
import subprocess
import sys
from urllib.request import urlopen

import pytest

from helpers import ROOT
from oocsd.cli.commands import cli as commands

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
PAGES_THAT_RUN = [ROOT / "README.md", *sorted(DOCS.glob("guides/*.md")), DOCS / "reference/python.md"]
SETTING_UP = ("pip install ", "scripts/test")  # what .ci/run does before these tests
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)


def page_name(page):
    return str(page.relative_to(ROOT).with_suffix(""))


def serves_a_page(words):
    with subprocess.Popen(
        [sys.executable, "-m", *words, "--no-browser"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline()
            with urlopen(address) as response:
                assert "oocsd" in response.read().decode()
        finally:
            server.terminate()
    return re.sub(r":\d+/\?token=[\w-]+", ":PORT/?token=TOKEN", address)


def run_commands(cli, block):
    printed = ""
    for line in block.replace("\\\n", "").splitlines():
        if not (words := shlex.split(line, comments=True)) or line.startswith(SETTING_UP):
            continue
        assert words[0] == "oocsd"
        if words[1] == "explore":
            printed = serves_a_page(words)
        else:
            outcome = cli(*words[1:])
            exit_code = re.search(r"# exits with (\d)", line)
            assert outcome.code == (int(exit_code[1]) if exit_code else 0), (line, outcome.err)
            printed = outcome.out + outcome.err
    return printed


@pytest.mark.parametrize("page", PAGES_THAT_RUN, ids=page_name)
def test_examples_print_what_is_shown(page, cli, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, blocks = {}, BLOCK.findall(page.read_text())
    assert any(shown for _, _, shown in blocks)
    for language, block, shown in blocks:
        if language == "sh":
            printed = run_commands(cli, block)
        else:
            exec(block, names)
            printed = capsys.readouterr().out
        for lines in re.split(r"^…\n", shown, flags=re.MULTILINE):
            assert lines.strip("\n") in printed, block


@pytest.mark.parametrize("name", commands.commands)
def test_every_command_and_option_is_documented(name):
    reference = (DOCS / "reference/commands.md").read_text()
    flags = {
        flag for option in commands.commands[name].params for flag in option.opts if flag.startswith("-")
    }
    assert {flag for flag in flags if not re.search(rf"`{flag}[ `]", reference)} == set()
    assert f"`oocsd {name} " in reference


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.rglob("*.md") if f"({page.relative_to(ROOT)})" not in readme] == []
