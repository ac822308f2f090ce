"""What the Python calls return: findings that can show, convert and save themselves."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from oocsd.notes import shareable
from oocsd.report import records
from oocsd.report.pages.arms import ArmsPage
from oocsd.report.pages.changes import ChangesPage
from oocsd.report.pages.checks import ChecksPage
from oocsd.report.pages.drift import DriftPage
from oocsd.report.pages.drivers import DriversPage
from oocsd.report.pages.history import HistoryPage
from oocsd.report.pages.plans import PlansPage
from oocsd.report.pages.stores import StorePage, TimingsPage
from oocsd.report.pages.subgroups import SubgroupsPage
from oocsd.report.wording.common import Wording
from oocsd.results.drift import Drift
from oocsd.results.findings import Arms, Changes, Findings, Population
from oocsd.results.history import History
from oocsd.results.plans import Curve
from oocsd.results.stores import StoreInfo, Timings
from oocsd.runtime.files import Inputs, check_output, whole_file

if TYPE_CHECKING:
    import pandas
    import pyarrow


@dataclass(frozen=True, kw_only=True, repr=False)
class Presentable(Population):
    suffixes: ClassVar[tuple[str, ...]] = (".json", ".csv", ".parquet", ".html")

    _layout: ClassVar[type[Wording]]
    _inputs: Inputs = field(default=Inputs(), compare=False)  # `save` must not overwrite these

    @classmethod
    def of(cls, plain: Population, inputs: Inputs | None = None) -> Self:
        return cls(**vars(plain), _inputs=inputs or Inputs())

    def to_dict(self) -> dict[str, Any]:
        return records.document(self)

    def to_json(self) -> str:
        return "".join(self.pieces("json"))

    def to_csv(self) -> str:
        return "".join(self.pieces("csv"))

    def to_arrow(self) -> "pyarrow.Table":
        return records.arrow_batches(self._rows).read_all()

    def to_pandas(self) -> "pandas.DataFrame":
        return self.to_arrow().to_pandas()

    def to_text(self, width: int | None = None, styled: bool = False) -> str:
        return "".join(self.pieces("table", width, styled))

    def pieces(self, format: str, width: int | None = None, styled: bool = False) -> Iterator[str]:
        """The text of a `--format`, a little at a time."""
        if format == "table":
            from oocsd.report.terminal import render

            return render(self._page().text(width), width, styled)
        return records.json_pieces(self) if format == "json" else records.csv_pieces(self._rows())

    def to_html(self) -> str:
        from oocsd.report.html import report_page

        page = self._page().report()
        return report_page(replace(page, title=self.title or page.title), self.source, shareable(self.notes))

    def save(self, path: str | os.PathLike) -> None:
        """Write the file whole or not at all, in the format that its name ends in."""
        path = Path(path).expanduser()
        check_output(path, self.suffixes, self._inputs)
        with whole_file(path) as draft:
            if draft.suffix == ".parquet":
                return records.write_parquet(self._rows, draft)
            with open(draft, "w", encoding="utf-8", newline="") as file:
                file.writelines(
                    [self.to_html()] if draft.suffix == ".html" else self.pieces(draft.suffix[1:])
                )

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from oocsd.report.html import notebook_view

        return notebook_view([*self._page().text(None), *shareable(self.notes)])

    def _rows(self) -> Iterable[records.Row]:
        raise NotImplementedError

    def _page(self) -> Wording:
        return self._layout(self)


class Plottable(Presentable):
    def plot(self, path: str | os.PathLike) -> None:
        """Draw to a .png or .svg file. This needs the extra `plot`."""
        from oocsd.report.plots import check_plot, draw

        path = Path(path).expanduser()
        check_plot(path, self._inputs)
        with whole_file(path) as draft:
            draw(self, draft)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Presentable, Findings):
    """From `mine`, `check` and `apply`."""

    _rows = records.subgroup_rows

    def _page(self) -> Wording:
        if self.is_written and not self.subgroups[0].earlier:
            return ChecksPage(self)
        return DriversPage(self) if self.keep == "drivers" else SubgroupsPage(self)


@dataclass(frozen=True, kw_only=True, repr=False)
class DiffResult(Presentable, Changes):
    """From `diff`, and from `apply` of its result to two sides."""

    _rows = records.change_rows
    _layout = ChangesPage


@dataclass(frozen=True, kw_only=True, repr=False)
class ArmsResult(Presentable, Arms):
    """From `diff` with more than two arms. Each of its `arms` is a `DiffResult`."""

    _rows = records.arm_rows
    _layout = ArmsPage


@dataclass(frozen=True, kw_only=True, repr=False)
class DriftResult(Presentable, Drift):
    """From `diff` without a target."""

    _rows = records.shift_rows
    _layout = DriftPage


@dataclass(frozen=True, kw_only=True, repr=False)
class HistoryResult(Presentable, History):
    """From `diff` with `over`."""

    _rows = records.episode_rows
    _layout = HistoryPage


@dataclass(frozen=True, kw_only=True, repr=False)
class BumpResult(Plottable, Curve):
    _rows = records.curve_rows
    _layout = PlansPage


@dataclass(frozen=True, kw_only=True, repr=False)
class CompareResult(Plottable, Timings):
    suffixes = (".json", ".csv", ".parquet")
    _rows = records.run_rows
    _layout = TimingsPage


@dataclass(frozen=True, kw_only=True, repr=False)
class Store(Presentable, StoreInfo):
    """From `build`, `append`, `info` and `verify`. It can be passed on as a source."""

    suffixes = CompareResult.suffixes
    _rows = records.column_rows
    _layout = StorePage

    def __fspath__(self) -> str:
        return self.source
