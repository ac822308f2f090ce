"""What a store holds, and the timings of `compare`."""

from oocsd.report.parts import Cells, Grid, Part
from oocsd.report.wording.common import Wording
from oocsd.results.stores import ColumnInfo, StoreInfo, Timings
from oocsd.text import byte_size, counted, duration, listing

_CUTS_SHOWN = 20  # so that `info` fits a screen, as below; the JSON has them all
_SOURCES_SHOWN = 10


class StorePage(Wording[StoreInfo]):
    def text(self, width: int | None) -> list[Part]:
        info = self.result
        columns: list[Cells] = [
            {"column": one.name, "type": one.kind, "values or cut points": _values(one)}
            for one in info.columns
        ]
        sources: list[Cells] = [
            {
                "source": one["path"] + (f" ({one['table']})" if one.get("table") else ""),
                "size": byte_size(one["bytes"]),
                "since": "gone" if one["gone"] else "changed" if one["changed"] else "",
            }
            for one in info.sources[:_SOURCES_SHOWN]
        ]
        leaves = counted(info.leaves, "leaf", "leaves")
        unshown, cells = len(info.sources) - _SOURCES_SHOWN, max(1, info.stored_rows * len(info.columns))
        return [
            f"{self.summary()}, format {info.format}",
            self.population() if info.target else "",
            *self._questions(),
            f"Its trees have {counted(info.segments, 'segment')}, {leaves} and {info.nodes:,} nodes.",
            f"A node stands for {info.compression:,.1f} cells, and a cell takes {info.bytes / cells:.3g} bytes.",
            Grid(columns, ["column", "type", "values or cut points"]),
            Grid(sources, ["source"]),
            f"And {counted(unshown, 'more source')}; --format json lists all." if unshown > 0 else "",
        ]

    def summary(self) -> str:
        info = self.result
        rows, columns = counted(info.stored_rows, "row"), counted(len(info.columns), "column")
        return f"{info.source}: {rows}, {columns}, {byte_size(info.bytes)}"

    def _questions(self) -> list[str]:
        info = self.result
        if not info.is_open:
            return [
                "This older store can only explain that target, with or without --where. For others, rebuild it."
            ]
        targets = f"{listing(info.targets, 30)}, or " if info.targets else ""
        measures = (
            f"can use {listing(info.measures, 30)}" if info.measures else "need a rebuild with --measure"
        )
        return [
            f"--target can be {targets}any test that --where can make.",
            "--where can test labels, and compare numbers and dates with the cut points below.",
            f"Means, --weight, --count, --out-of and --per {measures}.",
        ]


def _values(column: ColumnInfo) -> str:
    if column.cuts is None:
        return counted(column.values or 0, "tag" if column.kind == "tags" else "value")
    each = list(map(str, column.cuts))
    cuts = ", ".join(each if len(each) <= _CUTS_SHOWN else [*each[:3], "...", *each[-3:]]) or "none"
    return f"{cuts}; and {len(column.all_cuts) - len(column.cuts):,} finer ones" if column.all_cuts else cuts


class TimingsPage(Wording[Timings]):
    def text(self, width: int | None) -> list[Part]:
        timings = self.result
        rows: list[Cells] = [
            {
                "depth": str(run.depth),
                "counter": run.counter,
                "estimate": run.estimate,
                "storage": f"{run.cache} store" if run.cache else "memory",
                "nodes": f"{run.search.nodes:,}",
                "read": byte_size(run.search.bytes_read),
                "reading": duration(run.search.io_seconds),
                "counting": duration(run.search.count_seconds),
                "estimates": duration(run.search.estimate_seconds),
                "total": "timed out" if run.timed_out else duration(run.search.seconds),
            }
            for run in timings.runs
        ]
        built = (
            "" if timings.build_seconds is None else f", and took {duration(timings.build_seconds)} to build"
        )
        finished = sum(not run.timed_out for run in timings.runs)
        agreed = f"All {counted(finished, 'finished run')} gave the same answer at each depth."
        return [
            self.population(),
            f"Subgroups are ranked by {timings.quality}. The trees take {byte_size(timings.store_bytes)}{built}.",
            Grid(rows, ["counter", "estimate", "storage"]),
            agreed if timings.same_answer else "THE RUNS GAVE DIFFERENT ANSWERS. That is a fault in oocsd.",
        ]
