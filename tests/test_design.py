"""What the code promises to those who read it."""

import inspect
import re
import subprocess
import sys
from collections import Counter

import grimp

import oocsd
from helpers import ROOT


def test_calls_show_their_options_to_help():
    parameters = inspect.signature(oocsd.mine).parameters
    assert list(parameters)[:4] == ["source", "output", "details", "target"]
    assert (parameters["depth"].annotation, parameters["depth"].default) == (int, 3)
    assert "out_of: The target counts successes" in oocsd.mine.__doc__


def test_calls_show_their_options_to_a_type_checker(tmp_path):
    (tmp_path / "use.py").write_text(
        "import oocsd\n"
        "oocsd.mine('a.csv', target='y', positive=1, min_size=5, exclude=['a'], per='n').subgroups\n"
        "oocsd.build(source='a.csv', output='store', target='y', force=True).rows\n"
        "oocsd.mine('a.csv', dept=2)\n"
        "oocsd.bump('a.csv', depth='deep')\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"]
    complaints = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in complaints.splitlines() if ": error:" in line] == ["4", "5"]


def test_no_two_files_import_each_other():
    graph = grimp.build_graph("oocsd", cache_dir=None)
    imports = {
        (one, other) for one in graph.modules for other in graph.find_modules_directly_imported_by(one)
    }
    assert len(imports) > 500
    assert {pair for pair in imports if pair[::-1] in imports} == set()


def test_no_public_class_name_is_defined_twice():
    files = [*(ROOT / "oocsd").rglob("*.py"), *(ROOT / "storage").rglob("*.py")]
    names = Counter(
        name for file in files for name in re.findall(r"^class ([A-Z]\w*)", file.read_text(), re.M)
    )
    assert len(names) > 200
    assert [name for name, count in names.items() if count > 1] == []


def test_the_architecture_names_every_package_and_only_real_files():
    text, package = (ROOT / "docs" / "architecture.md").read_text(), ROOT / "oocsd"
    assert [
        one.parent.name for one in package.glob("*/__init__.py") if f"`{one.parent.name}/`" not in text
    ] == []
    paths = re.findall(r"`([\w/]+/\w+\.py)`", text)
    assert len(paths) > 10
    assert [one for one in paths if not (package / one).exists() and not (ROOT / one).exists()] == []
