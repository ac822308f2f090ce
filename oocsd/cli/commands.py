"""One command for each call of the API."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING, Any

import click

from oocsd import api, explorer
from oocsd.cli.declared import force, options_of, output, output_format, plot, question, sources
from oocsd.errors import DataError
from oocsd.options import calls
from oocsd.options.groups import EXAMPLES
from oocsd.text import printable

if TYPE_CHECKING:
    from oocsd.report.results import Presentable, Store

INTERRUPTED = 130  # as shells report Ctrl-C
FOUND = 3  # 1 and 2 are errors
_PAGE_WIDTH = 100


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="oocsd")
def cli() -> None:
    """Find what matters for a table's target and where it is unusual, however large the table.

    \b
    oocsd example customers.parquet
    oocsd mine customers.parquet --target churned
    """


@cli.command()
@click.argument("file")
@options_of(calls.ExampleCall)
@force
def example(file: str, **options: Any) -> None:
    """Write a made-up table to try things on.

    \b
    oocsd example customers.parquet --rows 1000000
    oocsd example visits.parquet --kind visits
    """
    api.example(file, **options)
    rows_are, target = EXAMPLES[options["kind"]]
    wrote = f"Wrote {options['rows']:,} made-up {rows_are} to {printable(file)}."
    click.echo(f"{wrote} The target is '{target}'.", err=True)


@cli.command()
@question(calls.MineCall)
@click.option("--explain", is_flag=True, help="Say what the search cost, and why it chose its estimate.")
def mine(source: tuple[str, ...], output_format: str, explain: bool, **options: Any) -> int:
    """Find which columns matter for a target, and where it is highest.

    \b
    oocsd mine customers.parquet --target churned --positive yes
    oocsd mine flights.csv --target "arr_delay > 15" -o report.html
    oocsd mine customers.store --target plan --where "region = 'north'"
    oocsd mine scored.csv --target label --prediction score --metric fpr
    """
    result = api.mine(source, details=str(options["output"]).lower().endswith(".html"), **options)
    _show(result, output_format)
    assert result.search
    if explain:
        click.echo("\n".join(["", *result.search.explanation]), err=True)
    return INTERRUPTED if result.search.stopped == "interrupt" else 0


@cli.command()
@question(calls.CheckCall)
def check(source: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Test your own rules, alone or with other columns held fixed.

    \b
    oocsd check customers.parquet --target churned --rule "contract = monthly and age > 60"
    oocsd check customers.parquet --target churned --rule "age > 60" --given contract
    """
    _show(api.check(source, **options), output_format)


@cli.command()
@question(calls.DiffCall)
@click.option("--fail-on-finding", is_flag=True, help=f"Exit with {FOUND} if there is a finding.")
def diff(source: tuple[str, ...], output_format: str, fail_on_finding: bool, **options: Any) -> int:
    """Find why or when a metric moved, who responds to a treatment, or how rows drifted.

    \b
    oocsd diff march.csv april.csv --target churned -o why.html
    oocsd diff orders.store --target revenue --total --before "month = 3" --after "month = 4"
    oocsd diff trial.parquet --target converted --by arm --control A --holdout 0.5
    oocsd diff sales.csv --target revenue --expected plan
    oocsd diff yesterday.parquet today.parquet
    oocsd diff events.store --target bought --over day --last 3 --fail-on-finding
    """
    result = api.diff(source, **options)
    _show(result, output_format)
    each = list(result.arms.values()) if hasattr(result, "arms") else [result]
    if any((search := getattr(one, "search", None)) and search.stopped == "interrupt" for one in each):
        return INTERRUPTED
    return FOUND if fail_on_finding and any(one.subgroups for one in each) else 0


@cli.command()
@sources
@output("The store's folder.", metavar="STORE", required=True)
@force
@options_of(calls.BuildCall)
def build(source: tuple[str, ...], **options: Any) -> None:
    """Read a table once into a store, to mine it many times.

    \b
    oocsd build events/ --target failed -o events.store --memory 1GB
    oocsd build orders.parquet --measure revenue -o orders.store
    """
    _show_store(api.build(source, **options), "Built")


@cli.command()
@click.argument("store")
@sources
@options_of(calls.AppendCall)
def append(store: str, source: tuple[str, ...], **options: Any) -> None:
    """Add new files to a store. Those that it already has are passed over.

    \b
    oocsd append events.store events/
    """
    _show_store(api.append(store, source, **options), "Now in")


@cli.command()
@click.argument("store")
@sources
@options_of(calls.RemoveCall)
def remove(store: str, source: tuple[str, ...], **options: Any) -> None:
    """Take files or partitions out of a store, even if they are gone from disk.

    \b
    oocsd remove events.store events/day=2024-01-31
    oocsd remove events.store "events/2023-*.parquet"
    """
    _show_store(api.remove(store, source, **options), "Now in")


@cli.command()
@click.argument("store")
@output_format
def info(store: str, output_format: str) -> None:
    """Show what a store holds, and what can be asked of it.

    \b
    oocsd info events.store
    """
    _show(api.info(store), output_format)


@cli.command()
@click.argument("store")
def verify(store: str) -> None:
    """Check every byte of a store.

    \b
    oocsd verify events.store
    """
    _show_store(api.verify(store), "No damage in")


@cli.command()
@question(calls.CompareCall, "Also save the timings, as .json, .csv or .parquet.")
@plot
def compare(source: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Time the search in memory and from a store, by estimate.

    \b
    oocsd compare soybean.arff --target class --depth 3 --depth 4 --plot times.png
    """
    result = api.compare(source, **options)
    _show(result, output_format)
    if not result.same_answer:
        raise DataError("the runs gave different answers")


@cli.command()
@question(calls.BumpCall)
@plot
def bump(source: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Choose whom to contact, in a few rules: for a pureness, a budget or the most profit.

    \b
    oocsd bump customers.parquet --target churned --positive yes --pureness 0.5
    oocsd bump customers.parquet --target churned --gain 120 --cost 30
    """
    _show(api.bump(source, **options), output_format)


@cli.command()
@click.argument("result", metavar="RESULT.json")
@question(calls.ApplyCall, "Write the rows with a column for each rule, as .parquet, .csv, .tsv or .jsonl.")
def apply(result: str, source: tuple[str, ...], output_format: str, **options: Any) -> None:
    """Score saved findings or boxes on other data.

    \b
    oocsd apply result.json next-month.parquet -o flagged.parquet
    """
    _show(api.apply(result, source, **options), output_format)


@cli.command()
@sources
@options_of(calls.ExploreCall)
def explore(source: tuple[str, ...], **options: Any) -> None:
    """Ask one question after another, in a page of your browser.

    \b
    oocsd explore customers.parquet --target churned
    oocsd explore events.store --port 8000 --no-browser
    """
    explorer.explore(source, **options)


def _show(result: "Presentable", output_format: str) -> None:
    from oocsd.results.drift import Drift
    from oocsd.results.findings import Arms, Changes
    from oocsd.results.history import History

    is_terminal = sys.stdout.isatty()
    # A pipe gets one line for each entry of a list, but the default answer is for reading, as in a log or a mail.
    is_read = getattr(result, "keep", None) == "drivers" or isinstance(
        result, Changes | Arms | Drift | History
    )
    width = _PAGE_WIDTH if is_read or getattr(result, "is_written", None) else None
    width = shutil.get_terminal_size().columns if is_terminal else width
    pieces = result.pieces(output_format, width, styled=is_terminal)
    sys.stdout.buffer.writelines(piece.encode(errors="backslashreplace") for piece in pieces)
    click.echo(b"", nl=output_format != "csv")
    _show_notes(result)


def _show_store(store: "Store", verb: str) -> None:
    from oocsd.report.pages.stores import StorePage

    click.echo(printable(f"{verb} {StorePage(store).summary()}.").encode(errors="backslashreplace"))
    _show_notes(store)


def _show_notes(result: "Presentable") -> None:
    for note in result.notes:
        line = f"note: {printable(note)}"
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns
            line = textwrap.fill(line, width, subsequent_indent=" " * 6, break_on_hyphens=False)
        click.echo(line, err=True)
