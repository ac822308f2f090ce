"""How long the page of `explore` waits for its server, and what many questions do to the server's memory.

python scripts/explore.py FOLDER [waits] [memory]
"""

import html
import re
import statistics
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

import psutil

import oocsd
from measure import OOCSD, heading, is_chosen, row, run_sections
from tables import floats_in, table_in

ROWS = 10_000_000
ON_FLOATS = "x001 > {:.3f} and x002 <= -0.2"
STORES = {
    "20 labels, a rate": (lambda folder: table_in(folder, "wide", ROWS), None),
    "20 floats, a rate": (lambda folder: floats_in(folder, ROWS, bits=32), ON_FLOATS),
    "20 floats, a mean": (lambda folder: floats_in(folder, ROWS, target="number", bits=32), ON_FLOATS),
}


@contextmanager
def explored(folder, name):
    """Yields a function that asks for a panel, and the server's process."""
    source = STORES[name][0](folder)
    if not (store := source.with_suffix(".explored")).exists():
        oocsd.build(source, store, target="y", all_measures=True)
    with subprocess.Popen(
        [*OOCSD, "explore", store, "--no-browser"], stdout=subprocess.PIPE, text=True
    ) as run:
        address = urlsplit(run.stdout.readline().strip())

        def ask(panel, **view):
            started = time.perf_counter()
            with urlopen(
                f"http://{address.netloc}/panel/{panel}?{address.query}&{urlencode(view)}"
            ) as response:
                text = response.read().decode()
            assert 'role="alert"' not in text, text
            return time.perf_counter() - started, text

        try:
            yield ask, psutil.Process(run.pid)
        finally:
            run.terminate()


def typed_rule(name, number):
    on_labels = f"c{number % 20:02} = v{number // 20 % 5} and c{(number + 1) % 20:02} != v{number // 100}"
    return (STORES[name][1] or on_labels).format(0.013 * number - 0.7)


def findings_in(answer):
    return [html.unescape(one) for one in re.findall(r'data-action="edit" value="([^"]*)"', answer)]


def spread(seconds):
    return f"{statistics.median(seconds):.2f} s (at most {max(seconds):.2f})" if seconds else ""


def waits(folder):
    heading("10M rows", "The first answer", "A threshold is moved", "A rule is typed", "Inside a finding")
    for name in filter(is_chosen, STORES):
        with explored(folder, name) as (ask, _):
            first, answer = ask("answer")
            found = findings_in(answer)
            slider = re.search(r"data-texts='\[(.*?)\]'", ask("rule", rule=found[0])[1])
            texts = slider[1].encode().decode("unicode_escape").replace('"', "").split(", ") if slider else []
            kept = found[0].partition(" and ")[2] or "true"
            moved = [ask("rule", rule=f"{one} and {kept}")[0] for one in texts[1 :: len(texts) // 20 + 1]]
            typed = [ask("rule", rule=typed_rule(name, number))[0] for number in range(20)]
            inside = [ask("answer", inside=one)[0] for one in found]
        row(name, f"{first:.2f} s", spread(moved), spread(typed), spread(inside))


def memory(folder):
    """Every fifth question is a search, and no two are the same."""
    marks = (25, 50, 100, 150, 200)
    heading("10M rows", *(f"After {one}" for one in marks))
    for name in filter(is_chosen, STORES):
        with explored(folder, name) as (ask, server):
            sizes = []
            for number in range(1, marks[-1] + 1):
                rule = typed_rule(name, number)
                ask("rule", rule=rule) if number % 5 else ask("answer", inside=rule)
                sizes += [f"{server.memory_info().rss / 1e6:.0f} MB"] * (number in marks)
        row(name, *sizes)


if __name__ == "__main__":
    run_sections(__doc__, waits, memory)
