"""The rows that a task is about: those that pass `--where` and have a target."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from oocsd.columns.types import barred_by, unless_among
from oocsd.options.groups import MAX_CLASSES, TARGET_OPTIONS
from oocsd.readers.class_spellings import settle_spellings
from oocsd.readers.database import Database, explained
from oocsd.readers.syntax.expressions import Expression
from oocsd.readers.table import Table
from oocsd.sql import conjunction, quoted
from oocsd.tree.schema import Column

NO_TARGET = Expression("", "true", "true", "BOOLEAN", ())


@dataclass(frozen=True)
class Helper:
    """A column that is worked out from others. Rows for which it is NULL are spread evenly over its labels."""

    column: Column
    sql: str  # for the place of a row's label
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class View:
    table: Table
    target: Expression
    where: Expression | None
    respelled: Mapping[str, str | None] = field(default_factory=dict)  # labels of the target; None if missing
    labels: frozenset[str] | None = None  # those that are left, if they have been looked through
    option: str | None = None  # one of TARGET_OPTIONS
    companion: Expression | None = None  # what that option names
    measures: tuple[Expression, ...] = ()  # the numbers that a store keeps
    predictions: tuple[Expression, ...] = ()  # a model's, and perhaps those of its baseline
    helpers: tuple[Helper, ...] = ()

    @property
    def is_grouped(self) -> bool:
        return self.option is not None and TARGET_OPTIONS[self.option].counts_rows

    @property
    def companion_sql(self) -> str:
        return f"{self.companion.sql}::{'BIGINT' if self.is_grouped else 'DOUBLE'}" if self.companion else ""

    @property
    def size_sql(self) -> str:
        """The aggregate for how many rows some rows stand for."""
        return f"sum({self.companion_sql})" if self.is_grouped else "count(*)"

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that the target, the filter and the measures are made from."""
        others = (name for one in (self.where, *self.measures) if one for name in one.columns)
        return tuple(dict.fromkeys((*self.target_inputs, *others)))

    @property
    def target_inputs(self) -> tuple[str, ...]:
        return tuple(
            name for one in (self.target, self.companion, *self.predictions) if one for name in one.columns
        )

    @property
    def barred(self) -> tuple[str, ...]:
        return barred_by(self.target_inputs, self.table.spellings)

    @property
    def coding_inputs(self) -> tuple[str, ...]:
        """With those of the helpers."""
        return (*self.inputs, *(name for one in self.helpers for name in one.inputs))

    def of_all_rows(self) -> "View":
        """Those that pass the filter, with a target or without."""
        return View(self.table, NO_TARGET, self.where)

    def of_other_rows(self) -> "View":
        """Those that pass the filter, but have no target or stand for no row."""
        has_target = conjunction(
            [self.target.presence().sql, f"{self.companion_sql} > 0" if self.is_grouped else ""]
        )
        sql = conjunction([self.where.sql if self.where else "", f"({has_target}) IS NOT TRUE"])
        return View(self.table, NO_TARGET, Expression("", sql, sql, "BOOLEAN", self.inputs))

    def rows(
        self,
        names: Iterable[str] = (),
        with_target: bool = True,
        one_in: int = 1,
        with_empty: bool = False,
        with_nan: Iterable[str] = (),
    ) -> str:
        """A FROM clause with its filter. Empty rows are those that stand for none.

        The caller reads NaN as missing in the columns `with_nan`, which spares DuckDB that work.
        """
        tests = conjunction(test.sql for test in self._tests(with_target))
        if self.companion and self.is_grouped and not with_empty:
            tests += f" AND {self.companion.sql} > 0"
        raw = set(with_nan) - set(self.inputs)
        if with_target and self.target.is_column and not self.where:  # the test of its presence drops NaN
            raw.add(self.target.name)
        return f"FROM {self.table.select((*names, *self.inputs), one_in, raw)} WHERE {tests}"

    def reading_target(self) -> AbstractContextManager[None]:
        """Says what was being read, should a query of the target fail."""
        return explained(
            f"cannot read the target {self.target.name!r}" + (" under --where" if self.where else "")
        )

    def scope(self, with_target: bool) -> str:
        """The same filter for the user's own files."""
        return " AND ".join(test.source_sql for test in self._tests(with_target) if test.source_sql)

    def _tests(self, with_target: bool) -> list[Expression]:
        tests = [self.where, self.target.presence() if with_target else None]
        return [test for test in tests if test]


def with_settled_classes(
    database: Database, view: View, classes: Iterable[str], blanks: Iterable[str]
) -> View:
    """The view with one spelling for each class. `classes` and `blanks` are those of the earlier data."""
    target = view.target
    if target.type != "VARCHAR":
        return view
    with view.reading_target():
        query = f"SELECT {target.sql}, {view.size_sql} {view.rows()} GROUP BY 1 LIMIT {2 * MAX_CLASSES}"
        rows = dict(database.run(query))
    changes = dict.fromkeys(blanks) | settle_spellings(target.name, rows, tuple(classes))
    if len(rows) == 2 * MAX_CLASSES:
        return view
    view = replace(
        view, labels=frozenset(new for label in rows if (new := changes.get(label, label)) is not None)
    )
    if not changes:
        return view
    cases = " ".join(
        f"WHEN {quoted(old)} THEN {quoted(new) if new else 'NULL'}" for old, new in changes.items()
    )
    settled = replace(
        target,
        sql=f"CASE {target.sql} {cases} ELSE {target.sql} END",
        source_sql=unless_among(target.source_sql, tuple(old for old, new in changes.items() if new is None)),
    )
    return replace(view, target=settled, respelled=changes)
