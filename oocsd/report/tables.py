"""Results as text for a terminal."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from oocsd.report import drivers, wording
from oocsd.results.findings import ColumnInfo, Figures, Findings, StoreInfo, Timings
from oocsd.text import byte_size, counted, duration, listing, number, percent, printable

_CUTS_SHOWN = 20
_SOURCES_SHOWN = 10
_GRID_ROWS = 1000  # a longer list is laid out in blocks, to bound its memory


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[list[str]]
    text_columns: tuple[int, ...]  # aligned left, and allowed to wrap
    has_totals: bool = False  # in the last row

    @property
    def width(self) -> int:
        """Without wrapping."""
        columns = zip(self.headings, *self.rows)
        return sum(2 + max(map(len, "\n".join(cells).split("\n"))) for cells in columns) - 2


Page = list[str | Grid]


def grid(entries: Sequence[Any], columns: dict[str, Callable[[Any], str]], text: Sequence[str] = ()) -> Grid:
    """Columns that would be empty are left out."""
    cells = {heading: [cell(entry) for entry in entries] for heading, cell in columns.items()}
    cells = {heading: column for heading, column in cells.items() if any(column)}
    places = tuple(place for place, heading in enumerate(cells) if heading in text)
    return Grid(list(cells), [list(row) for row in zip(*cells.values())], places)


def render(page: Iterable[str | Grid], width: int | None = None, styled: bool = False) -> Iterator[str]:
    """The text of each part in turn, with no line end after the last. Without a width, nothing wraps."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    out = io.StringIO()
    console = Console(
        file=out,
        width=width or 100_000,
        force_terminal=styled,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
    )
    gap = ""
    for part in page:
        if isinstance(part, str):
            console.print(part)
        elif part.rows:
            table = Table(
                box=box.SIMPLE_HEAD,
                show_edge=False,
                pad_edge=False,
                collapse_padding=True,
                padding=(0, 0, 0, 1),
            )
            for place, heading in enumerate(part.headings):
                is_text = place in part.text_columns
                table.add_column(
                    heading, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold"
                )
            for row in part.rows:
                table.add_row(*row, style="bold" if part.has_totals and row is part.rows[-1] else None)
            console.print("", table, "", sep="\n")
        text = gap + "\n".join(line.rstrip() for line in out.getvalue().split("\n"))
        shown = text.rstrip("\n")
        gap = text[len(shown) :]
        out.seek(0)
        out.truncate()
        yield shown


def _subgroup_grid(findings: Findings, start: int, is_narrow: bool) -> Grid:
    """On a narrow screen, each condition gets a line, and figures are stacked in pairs."""
    is_mix, name = wording.is_mix(findings), findings.level_name
    sizes = f"{wording.size_noun(findings)}s"
    subgroups = findings.subgroups[start : start + _GRID_ROWS]
    ranks = {id(subgroup): str(rank) for rank, subgroup in enumerate(subgroups, start + 1)}
    columns: dict[str, Callable[[Any], str]] = {
        "#": lambda one: ranks[id(one)],
        "subgroup": lambda one: printable(one.description),
    }
    if is_narrow:
        columns["subgroup"] = lambda one: printable(one.description).replace(" and ", "\nand ")
        columns[f"{sizes}\nshare"] = lambda one: f"{one.size:,}\n{percent(one.share)}"
    else:
        columns |= {sizes: lambda one: f"{one.size:,}", "share": lambda one: percent(one.share)}
    columns |= wording.model_columns(findings)
    if is_mix:
        columns["classes (table)"] = lambda one: wording.class_mix(one, findings)
    elif is_narrow:
        columns[f"{name}\n95% interval"] = lambda one: (
            f"{wording.level(one)}\n{wording.interval(one)}".strip()
        )
    else:
        columns |= {name: wording.level, "95% interval": wording.interval}
    columns |= {
        "lift": wording.lift,
        "quality": lambda one: "" if one.quality is None else number(one.quality),
        "capture": lambda one: (
            percent(one.capture) if one.boxes is not None and one.capture is not None else ""
        ),
        f"held-out\n{name}": lambda one: wording.level(one.holdout) if one.holdout else "",
        "earlier\nshare": lambda one: percent(one.earlier.share) if one.earlier else "",
        f"earlier\n{name}": lambda one: wording.level(one.earlier) if one.earlier else "",
        "earlier\ncapture": lambda one: percent(one.earlier.capture or 0) if one.boxes is not None else "",
        "p": wording.p_value,
    }
    return grid(subgroups, columns, text=("subgroup", "classes (table)"))


def _driver_grid(findings: Findings) -> Grid:
    name, is_applied = findings.level_name, findings.search is None

    def new_level(figures: Figures | None) -> str:
        return wording.level(figures.new) if figures and figures.new else ""

    def of_new(cell: Callable[[Figures], str]) -> Callable[[drivers.Line], str]:
        return lambda line: cell(line.new)

    columns: dict[str, Callable[[drivers.Line], str]] = {
        "#": lambda line: "" if line.is_nested else line.mark,
        "finding": lambda line: f"└ {line.words}" if line.is_nested else line.words,
        "class": lambda line: printable(line.new.label or "") if wording.is_mix(findings) else "",
        f"new\n{wording.size_noun(findings)}s": lambda line: f"{line.new.size:,}",
        **{heading: of_new(cell) for heading, cell in wording.model_columns(findings).items()},
        name: lambda line: wording.level(line.new),
        f"rest's\n{name}": lambda line: wording.level(line.rest),
        drivers.part_name(findings): lambda line: drivers.part(line.part, findings),
        "running\ntotal": lambda line: drivers.part(line.so_far, findings),
        f"held-out\n{name}": lambda line: new_level(line.subgroup.holdout),
        f"earlier\n{name}": lambda line: new_level(line.subgroup.earlier),
        "p": lambda line: wording.p_value(line.subgroup) if is_applied and line.new.size else "",
    }
    return grid(drivers.lines(findings), columns, text=("finding", "class"))


def _drivers_page(findings: Findings) -> Page:
    if not findings.subgroups:
        lines = (
            drivers.nothing_found(findings),
            drivers.set_aside(findings),
            drivers.candidate(findings),
            drivers.proof(findings),
        )
        return [wording.population(findings), *filter(None, lines)]
    closing = (
        drivers.reading(findings),
        drivers.set_aside(findings),
        drivers.ending(findings),
        drivers.candidate(findings),
        drivers.proof(findings),
    )
    return [
        wording.population(findings),
        drivers.coverage(findings),
        _driver_grid(findings),
        *filter(None, closing),
    ]


def findings_page(findings: Findings, width: int | None) -> Iterator[str | Grid]:
    if findings.keep == "drivers":
        yield from _drivers_page(findings)
        return
    yield from (wording.population(findings), wording.method(findings))
    for start in range(0, len(findings.subgroups), _GRID_ROWS):
        yield _subgroup_grid(findings, start, is_narrow=width is not None and width < 125)
    yield wording.chance(findings)


def timings_page(timings: Timings, width: int | None) -> Page:
    columns: dict[str, Callable[[Any], str]] = {
        "depth": lambda run: str(run.depth),
        "counter": lambda run: run.counter,
        "estimate": lambda run: run.estimate,
        "storage": lambda run: f"{run.cache} store" if run.cache else "memory",
        "nodes": lambda run: f"{run.search.nodes:,}",
        "read": lambda run: byte_size(run.search.bytes_read),
        "reading": lambda run: duration(run.search.io_seconds),
        "counting": lambda run: duration(run.search.count_seconds),
        "estimates": lambda run: duration(run.search.estimate_seconds),
        "total": lambda run: "timed out" if run.timed_out else duration(run.search.seconds),
    }
    built = "" if timings.build_seconds is None else f", and took {duration(timings.build_seconds)} to build"
    finished = sum(not run.timed_out for run in timings.runs)
    agreed = f"All {counted(finished, 'finished run')} gave the same answer at each depth."
    return [
        wording.population(timings),
        f"The quality is {timings.quality}. The trees take {byte_size(timings.store_bytes)}{built}.",
        grid(timings.runs, columns, text=("counter", "estimate", "storage")),
        agreed if timings.same_answer else "THE RUNS GAVE DIFFERENT ANSWERS. That is a fault in oocsd.",
    ]


def store_summary(info: StoreInfo) -> str:
    rows, columns = counted(info.stored_rows, "row"), counted(len(info.columns), "column")
    return printable(f"{info.source}: {rows}, {columns}, {byte_size(info.bytes)}")


def _cuts_in_words(column: ColumnInfo) -> str:
    each = list(map(str, column.cuts or ()))
    cuts = ", ".join(each if len(each) <= _CUTS_SHOWN else [*each[:3], "...", *each[-3:]]) or "none"
    return f"{cuts}; {len(column.all_cuts):,} with the fine ones" if column.all_cuts else cuts


def _questions(info: StoreInfo) -> list[str]:
    if not info.is_open:
        return ["It answers for this target alone, and takes --where. A rebuild would answer for any."]
    measures = listing(info.measures, 30) if info.measures else "a rebuild with --measure"
    return [
        printable(
            f"--target can be {listing(info.targets, 30)}, or a test as for --where."
            if info.targets
            else "--target can be a test as for --where."
        ),
        "--where can test labels, and compare numbers and dates with their cuts, joined by AND, OR and NOT.",
        printable(
            f"Means, --weight, --count, --out-of and --per {'can use' if info.measures else 'need'} {measures}."
        ),
    ]


def store_page(info: StoreInfo, width: int | None) -> Page:
    columns: dict[str, Callable[[Any], str]] = {
        "column": lambda column: printable(column.name),
        "type": lambda column: column.kind,
        "values or cut points": lambda column: (
            counted(column.values, "value") if column.cuts is None else _cuts_in_words(column)
        ),
    }
    sources: dict[str, Callable[[Any], str]] = {
        "source": lambda source: printable(
            source["path"] + (f" ({source['table']})" if source.get("table") else "")
        ),
        "size": lambda source: byte_size(source["bytes"]),
        "since": lambda source: "gone" if source["gone"] else "changed" if source["changed"] else "",
    }
    unshown, cells = len(info.sources) - _SOURCES_SHOWN, max(1, info.stored_rows * len(info.columns))
    return [
        f"{store_summary(info)}, format {info.format}",
        wording.population(info) if info.target else "",
        *_questions(info),
        f"{counted(info.segments, 'segment')}, {counted(info.leaves, 'leaf', 'leaves')} and {info.nodes:,} tree nodes.",
        f"Compression: {info.compression:,.1f} cells a node, {info.bytes / cells:.3g} bytes a cell.",
        grid(info.columns, columns, text=tuple(columns)),
        grid(info.sources[:_SOURCES_SHOWN], sources, text=("source",)),
        f"And {counted(unshown, 'more source')}; --format json lists all." if unshown > 0 else "",
    ]
