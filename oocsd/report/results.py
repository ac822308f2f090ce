"""What the Python calls return: findings that can show, convert and save themselves."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from oocsd.notes import shareable
from oocsd.report import changes, plans, records, tables
from oocsd.results.findings import Changes, Curve, Findings, Population, StoreInfo, Timings
from oocsd.runtime.files import Inputs, check_output, whole_file

if TYPE_CHECKING:
    import pandas
    import pyarrow


@dataclass(frozen=True, kw_only=True, repr=False)
class Presentable(Population):
    suffixes: ClassVar[tuple[str, ...]] = (".json", ".csv", ".parquet")

    @classmethod
    def of(cls, plain: Population, inputs: Inputs | None = None) -> Self:
        return cls(**vars(plain), _inputs=inputs or Inputs())

    _inputs: Inputs = field(default=Inputs(), compare=False)  # `save` must not overwrite these

    def to_dict(self) -> dict[str, Any]:
        return records.document(self)

    def to_json(self) -> str:
        return "".join(self.pieces("json"))

    def to_csv(self) -> str:
        return "".join(self.pieces("csv"))

    def to_arrow(self) -> "pyarrow.Table":
        import pyarrow

        return pyarrow.Table.from_batches(self._batches())

    def to_pandas(self) -> "pandas.DataFrame":
        return self.to_arrow().to_pandas()

    def to_text(self, width: int | None = None, styled: bool = False) -> str:
        return "".join(self.pieces("table", width, styled))

    def pieces(self, format: str, width: int | None = None, styled: bool = False) -> Iterator[str]:
        """The text of a `--format`, a little at a time."""
        if format == "table":
            return tables.render(self._page(width), width, styled)
        return records.json_pieces(self) if format == "json" else records.csv_pieces(self._rows())

    def to_html(self) -> str:
        from oocsd.report.html import report_page

        return report_page(self)

    def save(self, path: str | os.PathLike) -> None:
        """Write the file whole or not at all, in the format that its name ends in."""
        path = Path(path).expanduser()
        check_output(path, self.suffixes, self._inputs)
        with whole_file(path) as draft:
            self._write(draft)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from oocsd.report.html import notebook_view

        return notebook_view([*self._page(None), *shareable(self.notes)])

    def _write(self, draft: Path) -> None:
        if draft.suffix == ".parquet":
            import pyarrow.parquet

            batches = self._batches()
            first = next(batches)
            with pyarrow.parquet.ParquetWriter(draft, first.schema) as writer:
                for batch in chain([first], batches):
                    writer.write_batch(batch)
        else:
            with open(draft, "w", encoding="utf-8", newline="") as file:
                file.writelines(
                    [self.to_html()] if draft.suffix == ".html" else self.pieces(draft.suffix[1:])
                )

    def _batches(self) -> Iterator["pyarrow.RecordBatch"]:
        """In two passes, as a column may be blank throughout one batch and show its type in another."""
        import pyarrow

        schemas = [pyarrow.record_batch(columns).schema for columns in records.column_batches(self._rows())]
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
        return (
            pyarrow.record_batch(columns, schema=schema) for columns in records.column_batches(self._rows())
        )

    def _rows(self) -> Iterable[records.Row]:
        raise NotImplementedError

    def _page(self, width: int | None) -> Iterable[str | tables.Grid]:
        raise NotImplementedError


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
    """From `mine` and `apply`."""

    suffixes = (*Presentable.suffixes, ".html")
    _rows = records.subgroup_rows
    _page = tables.findings_page


@dataclass(frozen=True, kw_only=True, repr=False)
class DiffResult(Presentable, Changes):
    """From `diff`, and from `apply` of its result to two sides."""

    suffixes = Result.suffixes
    _rows = records.change_rows
    _page = changes.page


@dataclass(frozen=True, kw_only=True, repr=False)
class BumpResult(Plottable, Curve):
    suffixes = Result.suffixes
    _rows = records.curve_rows
    _page = plans.page


@dataclass(frozen=True, kw_only=True, repr=False)
class CompareResult(Plottable, Timings):
    _rows = records.run_rows
    _page = tables.timings_page


@dataclass(frozen=True, kw_only=True, repr=False)
class Store(Presentable, StoreInfo):
    """From `build`, `append`, `info` and `verify`. It can be passed on as a source."""

    _rows = records.column_rows
    _page = tables.store_page

    def __fspath__(self) -> str:
        return self.source
