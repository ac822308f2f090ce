"""The one way from sources to a typed table, for every command that reads data."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from oocsd.columns.types import CLOCK_KINDS, NUMBER_KINDS
from oocsd.errors import DataError, OocsdError, UnknownName, UsageError
from oocsd.notes import about
from oocsd.options.groups import TARGET_OPTIONS, Reading, Shape
from oocsd.options.spec import flag
from oocsd.readers.database import BATCH_ROWS, Database, Engine, explained
from oocsd.readers.doubts import Doubt, in_one_message
from oocsd.readers.formats.reader import Source, Staged
from oocsd.readers.formats.registry import READERS
from oocsd.readers.roles import Earlier, roles_of
from oocsd.readers.sources import Sources
from oocsd.readers.syntax.descriptions import RuleReader
from oocsd.readers.syntax.expressions import Expression, resolve, resolve_filter
from oocsd.readers.table import Table, Typing, kind_of
from oocsd.readers.tags import with_tags
from oocsd.readers.text.cells import CELL, Cells
from oocsd.readers.text.inference import type_text
from oocsd.readers.text.retyping import conformed, with_label_rules, with_missing_words, without_padding
from oocsd.readers.time_parts import with_earlier_parts, with_time_parts
from oocsd.readers.union.copies import check_passed_over, without_copies
from oocsd.readers.union.files import unite
from oocsd.readers.union.partitions import partition_field
from oocsd.readers.view import NO_TARGET, View, with_settled_classes
from oocsd.runtime.progress import progress
from oocsd.targets.probe import check_companion
from oocsd.text import counted, folded

_MOST_FILE_NOTES = 10  # a thousand files with a title each would bury the findings


@dataclass(frozen=True)
class Dataset:
    database: Database
    table: Table
    sources: tuple[Source, ...]  # one for each of the table's files
    shape: Shape
    earlier: Earlier
    notes: tuple[str, ...]

    def filter(self) -> Expression | None:
        if (where := self.shape.where) is None:
            return None
        test = resolve_filter(self.database, self.table, where)
        if not (test.is_column or self.earlier.types or self.earlier.is_all_used):
            RuleReader(self.database, self.table, where, "--where").require_labels()
        return test

    def view(self, predictions: Mapping[str, str] | None = None) -> View:
        """The rows that pass the shape's filter and have its target."""
        if self.shape.target is None:
            raise UsageError("name the column to explain with --target")
        target = self._resolve("target", self.shape.target)
        if kind_of(target.type) is None:
            raise DataError(
                f"the target {target.name!r} is of type {target.type[:40]}, which cannot be a target"
            )
        view = self._view(target, self.shape.target_options)
        outputs = (self._resolve(role.split()[0], text) for role, text in (predictions or {}).items())
        view = replace(view, predictions=tuple(outputs))
        if folded(target.name) in map(folded, self.shape.categorical):
            return view
        return with_settled_classes(self.database, view, self.earlier.classes, self.earlier.blanks)

    def view_for_store(self, measures: Sequence[str]) -> View:
        """A store needs no target, and keeps the numbers that are named."""
        if self.shape.target is None and self.shape.target_options:
            option = flag(min(self.shape.target_options))
            raise UsageError(f"{option} needs a --target; --measure keeps a column for later")
        view = self._view(NO_TARGET, {}) if self.shape.target is None else self.view()
        return self.with_measures(view, measures, "measure")

    def with_measures(self, view: View, measures: Sequence[str], option: str) -> View:
        kept = {one.name: one for one in (self._resolve(option, name) for name in measures)}
        for one in kept.values():
            if one.kind not in (*NUMBER_KINDS, *CLOCK_KINDS, "boolean"):
                advice = "; --numeric reads text as numbers" if one.kind == "text" else ""
                raise UsageError(f"{flag(option)} {one.name!r} must hold numbers, but is {one.kind}{advice}")
        return replace(view, measures=tuple(kept.values()))

    def view_without_target(self) -> View:
        """The rows that pass the filter. They still stand for several each, if the table says how many."""
        counts = (
            text for name, text in self.shape.target_options.items() if TARGET_OPTIONS[name].counts_rows
        )
        count = next(filter(self.has, counts), None)
        return self._view(NO_TARGET, {"count": count} if count else {})

    @property
    def amounts(self) -> list[str]:
        """The columns of numbers or durations that the user has not left out or called labels."""
        roles = roles_of(
            {name: one.origin for name, one in self.table.spellings.items()}, self.shape, self.earlier, ()
        )
        return [
            name
            for name, one in self.table.fields.items()
            if one.kind in (*NUMBER_KINDS, "duration") and roles[name].is_used
            if not (roles[name].is_categorical or one.is_row_label or one.spelling.time_part or one.text_sql)
        ]

    def has(self, expression: str | None) -> bool:
        """Whether the table has the columns for it."""
        try:
            return bool(expression and self._resolve("target", expression))
        except UnknownName:
            return False

    def refusal(self, doubts: Sequence[Doubt]) -> OocsdError:
        """One error for these, and for any about the target or the filter."""
        doubts, unfiltered = list(doubts), replace(self, shape=replace(self.shape, where=None))
        for step in (self.filter, unfiltered.view):
            try:
                step()
            except Doubt as doubt:
                doubts.append(doubt)
            except UnknownName as error:
                return UsageError(f"{error}. Besides, {in_one_message(doubts)}")
            except OocsdError:  # it may go once the doubts are settled
                pass
        return DataError(in_one_message(doubts))

    def _resolve(self, option: str, text: str) -> Expression:
        return resolve(self.database, self.table, text, flag(option))

    def _view(self, target: Expression, target_options: Mapping[str, str]) -> View:
        """There is at most one of those."""
        option = next(iter(target_options), None)
        companion = self._resolve(option, target_options[option]) if option else None
        view = View(self.table, target, self.filter(), option=option, companion=companion)
        self.database.make_room(self.table.page_bytes(view.inputs), "for this source's row groups")
        if companion and option:
            query = f"SELECT {companion.amount_sql} {view.rows(with_empty=True)}"
            amounts = (one for [one] in self.database.stream(query, BATCH_ROWS))
            is_whole_table = not self.earlier.types or self.earlier.is_all_used
            with explained(f"cannot read {flag(option)} {companion.name!r}"):
                check_companion(option, companion.name, companion.kind, amounts, is_whole_table)
        return view


@contextmanager
def open_dataset(
    sources: Sources,
    reading: Reading,
    shape: Shape,
    engine: Engine,
    earlier: Earlier | None = None,
    measures: Sequence[str] = (),
) -> Iterator[Dataset]:
    """Stage each file, put the files together, and settle each column's type.

    The table stays readable after the connection has closed, as long as the engine's scratch folder lasts.
    """
    with engine.connect() as database:
        dataset = read_dataset(database, sources, reading, shape, earlier, measures)
        try:
            yield dataset
        except Doubt as doubt:
            raise dataset.refusal([doubt]) from None


def read_dataset(
    database: Database,
    sources: Sources,
    reading: Reading,
    shape: Shape,
    earlier: Earlier | None = None,
    measures: Sequence[str] = (),
) -> Dataset:
    earlier, first = earlier or Earlier(), sources.files[0]
    table, files, notes, doubts = _read_files(database, sources, reading, shape, earlier)
    stored = set(map(folded, table.fields))  # a column in the files goes before a partition of the same name
    partitions = [name for name in first.partition if folded(name) not in stored]
    origins = {name: field.spelling.origin for name, field in table.fields.items()}
    roles = roles_of(origins | dict.fromkeys(partitions), shape, earlier, measures)
    used = [field.page_bytes for name, field in table.fields.items() if roles[name].is_used]
    database.make_room(max(used, default=0), "for this source's row groups")
    typing = _typing_of(files)
    fields = {name: with_missing_words(table.fields[name], roles[name], reading, typing) for name in origins}
    for name in partitions:
        values = {value for file in table.files if (value := file.partition[name.casefold()]) is not None}
        fields[name] = partition_field(name, values, first.partition_types.get(name), roles[name])
    table, more_notes, more_doubts = type_text(database, table.with_fields(fields), reading, roles, typing)
    for name, role in roles.items():
        field = conformed(Cells(database, table, name), role.earlier, reading, typing)
        fields[name] = with_label_rules(field, role)
    table = with_tags(database, table.with_fields(fields), roles, shape.tags)
    if earlier.types or earlier.is_all_used:
        table = with_earlier_parts(table, earlier.types)
    elif not shape.no_time_parts:
        table = with_time_parts(database, table, roles, shape.timezone)
    dataset = Dataset(database, table, files, shape, earlier, (*notes, *more_notes))
    if doubts := doubts + more_doubts:
        raise dataset.refusal(doubts)
    return dataset


def _read_files(
    database: Database, sources: Sources, reading: Reading, shape: Shape, earlier: Earlier
) -> tuple[Table, tuple[Source, ...], list[str], list[Doubt]]:
    """The table as its files have it, the source of each file that counts, the notes and the doubts."""
    _check_options(sources.files, reading)
    # A pipe is no file.
    are_files = all(isinstance(one.path, Path) and one.path.is_file() for one in sources.files)
    labels = set(map(folded, (*shape.categorical, *shape.tags))) if are_files and not earlier.types else None
    staged = _staged(database, sources.files, reading, shape.target, labels)
    notes, doubts = list[str](), list[Doubt]()
    for source, copy in zip(sources.files, staged):
        notes += (about(source.path.name, note) for note in copy.notes)
        doubts += (Doubt(f"{source.path.name}: {one.cause}", one.advice) for one in copy.doubts)
    if len(notes) > _MOST_FILE_NOTES:
        notes[_MOST_FILE_NOTES:] = [f"And {len(notes) - _MOST_FILE_NOTES:,} more such notes on other files."]
    table = unite(database, sources.files, staged)
    columns = [name for name, field in table.fields.items() if not field.spelling.path]
    check_passed_over(sources.passed_over, sources.files, columns)
    kept = without_copies(sources.files, table.files, "each" if sources.logged else reading.copies)
    if copies := len(staged) - len(kept):
        notes.append(f"Passed over {counted(copies, 'file')} with the same content as another.")
    table, files = replace(table, files=tuple(kept)), tuple(sources.files[file.number] for file in kept)
    table = without_padding(database, table) if _typing_of(files) == "text" else table
    return _with_row_labels(database, table, staged[0].unnamed), files, sources.notes + notes, doubts


def _staged(
    database: Database, files: Sequence[Source], reading: Reading, target: str | None, labels: set[str] | None
) -> list[Staged]:
    """Text is parsed as it is copied only if that goes alike in all files."""
    staged = list[Staged]()
    with progress("Reading", len(files)) as advance:
        for source in files:
            staged.append(source.stage(database, reading, target, labels))
            if staged[-1].parsed != staged[0].parsed:
                break
            labels = labels if staged[0].parsed else None
            advance(1)
        else:
            return staged
    return _staged(database, files, reading, target, None)


def _typing_of(files: Sequence[Source]) -> Typing:
    typings = {source.reader.cells for source in files}
    return typings.pop() if len(typings) == 1 else "typed"


def options_for(sources: Sequence[Source], reading: Reading) -> Reading:
    """`reading` without the options that are for other formats, and without a query, which is never run again."""
    given = replace(reading, sql=None).non_defaults()
    return Reading(**{name: value for name, value in given.items() if _is_for(sources, name)})


def _is_for(sources: Sequence[Source], option: str) -> bool:
    is_for_some = any(option in reader.options for reader in READERS)
    return not is_for_some or any(option in source.reader.options for source in sources)


def _check_options(sources: Sequence[Source], reading: Reading) -> None:
    for name in reading.non_defaults():
        if not _is_for(sources, name):
            formats = ", ".join(reader.name for reader in READERS if name in reader.options)
            raise UsageError(f"{flag(name)} is for {formats} files, and {sources[0].path} is not one")


def _with_row_labels(database: Database, table: Table, unnamed: Sequence[str]) -> Table:
    """Under a blank header, an empty column is none, and a first one of distinct values is an index."""
    fields = dict(table.fields)
    for name in unnamed:
        values = Cells(database, table, name).count(f"DISTINCT hash({CELL})", f"{CELL} IS NOT NULL")
        if not values:
            del fields[name]
        elif name == next(iter(fields)) and values >= max(file.rows for file in table.files):
            fields[name] = replace(fields[name], is_row_label=True)
    return replace(table, fields=fields)
