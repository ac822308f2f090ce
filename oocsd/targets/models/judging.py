"""What a model's predictions mean, which metric judges them, and what each row adds to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

import numpy as np

from oocsd.columns.types import CLOCK_KINDS, NUMBER_KINDS
from oocsd.errors import DataError, UsageError
from oocsd.options.groups import MAX_CLASSES, MAX_RATIO_CELL
from oocsd.targets.classes import as_number, conventional_positive, find_class
from oocsd.targets.models.class_scores import classes_of_scores, label_in_names
from oocsd.targets.probe import Predictions, Probe
from oocsd.text import counted, folded, listing

OF_LABELS = ("error", "fpr", "fnr", "precision", "recall")
HIGHER_IS_BETTER = ("precision", "recall", "auc")

_OF_NUMBERS = ("mae", "mse", "calibration")
_OF_NO_SINGLE_ROW = ("precision", "calibration", "auc")  # so two models have no difference in each
_USUAL_THRESHOLD = 0.5  # a probability from here up is likelier than not
_EPSILON = np.finfo(float).eps  # a probability of 0 would make the log loss endless


@dataclass(frozen=True)
class Output:
    """One model's predictions, as they have been found to be."""

    columns: tuple[Predictions, ...]  # one, or the scores of each class
    low: float
    high: float
    is_whole: bool
    means: tuple[float, ...]  # for each of the target's classes
    variance: float  # within those
    names_classes: bool = False  # its cells are labels, or its highest score is taken for one
    scored: tuple[str, ...] = ()  # the class of each of several columns

    @property
    def column(self) -> Predictions:
        return self.columns[0]

    def scores_of(self, label: str) -> int:
        """The place of that class's column."""
        return self.scored.index(label if label in self.scored else label_in_names(label))

    @property
    def is_probability(self) -> bool:
        return self.column.kind != "text" and self.low >= 0 and self.high <= 1


@dataclass(frozen=True)
class Judge:
    """It takes the cells that `by_model` gives."""

    metric: str
    classes: tuple[str, ...]  # none where amounts are predicted
    positive: str | None
    threshold: float | None  # None if no score is turned into a label
    outputs: tuple[Output, ...]  # the model's, and perhaps its baseline's
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> list[Predictions]:
        return [column for output in self.outputs for column in output.columns]

    def by_model(self, cells: Sequence[np.ndarray]) -> list[np.ndarray]:
        """From those of `Probe.cells`: the truth, and one array for each model, of `[class, row]` if it has several."""
        found, rest = [cells[0]], iter(cells[1:])
        for one in self.outputs:
            own = list(islice(rest, len(one.columns)))
            found.append(np.array(list(map(_numbers, own, one.columns))) if one.scored else own[0])
        return found

    def observed(self, truth: np.ndarray) -> np.ndarray:
        """The amount, or 1 for the positive class."""
        if not self.classes:
            return truth
        return (truth == (self.classes.index(self.positive) if self.positive in self.classes else -1)).astype(
            float
        )

    def numbers(self, cells: np.ndarray, output: int = 0) -> np.ndarray:
        """Scores or amounts. A label is a score of 0 or 1."""
        own = self.outputs[output]
        if own.names_classes:
            return self.observed(self._named_classes(cells, own))
        return cells[own.scores_of(str(self.positive))] if own.scored else _numbers(cells, own.column)

    def terms(self, truth: np.ndarray, cells: np.ndarray, *, output: int = 0) -> np.ndarray:
        """What the metric is the mean of. It is NaN in the rows that do not count."""
        own = self.outputs[output]
        if self.metric == "error" and own.names_classes:
            return (self._named_classes(cells, own) != truth).astype(float)
        if self.metric == "logloss" and self.positive is None:
            places = np.array(list(map(own.scores_of, self.classes))).take(truth)
            return -np.log(cells[places, np.arange(len(truth))].clip(_EPSILON, 1 - _EPSILON))
        observed, predicted = self.observed(truth), self.numbers(cells, output)
        if self.metric in ("mae", "mse"):
            return np.abs(predicted - observed) ** (1 + (self.metric == "mse"))
        if self.metric == "logloss":
            return -np.log(np.where(observed, predicted, 1 - predicted).clip(_EPSILON, 1 - _EPSILON))
        is_positive = observed > 0
        is_flagged = predicted > 0 if own.names_classes else predicted >= self.threshold
        counts = {"error": np.ones(len(truth), bool), "fpr": ~is_positive, "precision": is_flagged}.get(
            self.metric, is_positive
        )
        return np.where(counts, (is_flagged == is_positive) == (self.metric in HIGHER_IS_BETTER), np.nan)

    def _named_classes(self, cells: np.ndarray, output: Output) -> np.ndarray:
        """Their places, or -1 for one that the target does not have. Of equal scores, the first class wins."""
        if output.scored:
            own = np.array([self.classes.index(one) if one in self.classes else -1 for one in output.scored])
            order = np.argsort(own % (len(self.classes) + 1))
            return own[order].take(cells[order].argmax(axis=0))
        places = {_meaning(label): place for place, label in enumerate(self.classes)}
        values, rows = np.unique(cells, return_inverse=True)
        labels = output.column.labels
        meanings = [_meaning(labels[int(one)]) if labels else one for one in values.tolist()]
        return np.array([places.get(one, -1) for one in meanings], int)[rows]


def read_model(probe: Probe) -> Judge:
    model = probe.query
    _check_kinds(probe.predictions)
    classes, outputs, reading = (
        _read_class_scores(probe) if model.prediction[1:] or model.baseline[1:] else (*_read_cells(probe), ())
    )
    threshold = _USUAL_THRESHOLD if model.threshold is None else model.threshold
    metric = model.metric or _usual_metric(classes, outputs, model.threshold)
    if not classes and metric not in _OF_NUMBERS:
        raise UsageError(
            f"--metric {metric} is for classes, and {probe.name!r} holds amounts; use mae or mse"
        )
    for output in outputs if classes else ():
        _check_suits(metric, output, has_threshold=model.threshold is not None)
    uses_threshold = metric in OF_LABELS and not all(one.names_classes for one in outputs)
    if model.threshold is not None and not uses_threshold:
        raise UsageError(f"--threshold turns scores into labels, which --metric {metric} does not need here")
    is_of_all_classes = metric == "logloss" and model.positive is None and all(one.scored for one in outputs)
    needs_positive = classes and not is_of_all_classes and (metric != "error" or uses_threshold)
    positive, notes = _positive(probe, classes, outputs[0]) if needs_positive else (None, ())
    if uses_threshold and not outputs[0].names_classes and not outputs[0].low < threshold <= outputs[0].high:
        notes += (
            f"All scores lie on one side of {threshold:g}, so every row gets the same label. --threshold moves it.",
        )
    if model.baseline and metric in _OF_NO_SINGLE_ROW:
        raise UsageError(
            f"--baseline compares two models row by row, which --metric {metric} does not; "
            "use error, fpr, fnr, recall, logloss, mae or mse"
        )
    return Judge(
        metric, classes, positive, threshold if uses_threshold else None, outputs, (*reading, *notes)
    )


def _check_kinds(columns: Sequence[Predictions]) -> None:
    for column in columns:
        if len(column.labels) > MAX_CLASSES or column.kind not in (
            "text",
            "boolean",
            *NUMBER_KINDS,
            *CLOCK_KINDS,
        ):
            raise DataError(
                f"{column.name!r} holds neither numbers nor up to {MAX_CLASSES:,} classes, so it is no prediction"
            )


def _read_class_scores(probe: Probe) -> tuple[tuple[str, ...], tuple[Output, ...], tuple[str, ...]]:
    """As `_read_cells`, where a model has a column for each class, and with notes."""
    if probe.holds_amounts and len(probe.sketch.counts) > len(probe.predictions):
        raise UsageError(
            f"{probe.name!r} holds amounts, which have one --prediction; a second model is a --baseline"
        )
    model, classes, outputs, notes = probe.query, probe.classes(), list[Output](), list[str]()
    rows = sum(np.bincount(truth, minlength=len(classes)) for truth, *_ in probe.cells(classes))
    for _, own in groupby(_looked_through(probe, classes), lambda one: one.column.role.split()[0]):
        first, *others = parts = list(own)
        if not others:
            outputs.append(replace(first, names_classes=_names_classes(first, probe.name, classes)))
            continue
        columns, means, variances = zip(*((one.column, one.means, one.variance) for one in parts))
        scored, more = classes_of_scores(
            columns, classes, np.array(means), np.array(variances), np.asarray(rows)
        )
        notes += more
        outputs.append(
            replace(
                first,
                columns=columns,
                low=min(one.low for one in parts),
                high=max(one.high for one in parts),
                names_classes=model.threshold is None and model.metric in (None, *OF_LABELS),
                scored=scored,
            )
        )
    return classes, tuple(outputs), tuple(notes)


def _read_cells(probe: Probe) -> tuple[tuple[str, ...], tuple[Output, ...]]:
    """The target's classes, unless it holds amounts, and what the predictions are."""
    model, columns = probe.query, probe.predictions
    has_numbers = probe.kind in NUMBER_KINDS + CLOCK_KINDS and all(one.kind != "text" for one in columns)
    is_left_open = has_numbers and probe.query.amounts is None and probe.query.positive is None
    could_be_amounts = is_left_open and model.metric in (None, *_OF_NUMBERS) and len(probe.sketch.counts) > 2
    if could_be_amounts:
        is_amounts = probe.holds_amounts or model.metric is not None
    else:  # a metric of classes takes any number of whole numbers
        is_amounts = probe.holds_amounts and not (is_left_open and probe.kind == "integer")
    if not is_amounts:
        outputs = _looked_through(probe, classes := probe.classes())
        if is_left_open and model.metric in ("mae", "mse"):  # of classes, these judge only probabilities
            is_amounts = not all(one.is_probability for one in outputs) or bool(
                (probe.sketch.highs % 1).any()
            )
        else:
            # 3.7 stars is no class.
            is_amounts = could_be_amounts and not all(one.is_whole for one in outputs)
        if not is_amounts:
            return classes, tuple(
                replace(one, names_classes=_names_classes(one, probe.name, classes)) for one in outputs
            )
    if not has_numbers:
        raise DataError(
            f"{probe.name!r} holds amounts, so its predictions must be numbers; --numeric reads text so"
        )
    return (), _looked_through(probe, ())


def _looked_through(probe: Probe, classes: tuple[str, ...]) -> tuple[Output, ...]:
    columns, size = probe.predictions, max(1, len(classes))
    lows, highs, is_whole = [np.inf] * len(columns), [-np.inf] * len(columns), [True] * len(columns)
    sums, rows, faults = np.zeros((len(columns), size)), np.zeros(size), np.zeros(len(columns), int)
    squares = np.zeros(len(columns))
    for truth, *predicted in probe.cells(classes):
        codes = truth.astype(int) if classes else np.zeros(len(truth), int)
        rows += np.bincount(codes, minlength=size)
        if not classes and (np.abs(truth) > MAX_RATIO_CELL).any():
            raise DataError(f"the target {probe.name!r} has values past the limit of {MAX_RATIO_CELL:g}")
        for place, (cells, column) in enumerate(zip(predicted, columns)):
            is_sound = (
                (cells >= 0) & (cells < len(column.labels))
                if column.labels
                else np.abs(cells) <= MAX_RATIO_CELL
            )
            faults[place] += (
                np.count_nonzero(~is_sound) if column.labels or column.kind != "text" else len(cells)
            )
            if not faults[place] and column.kind != "text":
                numbers = _numbers(cells, column)
                lows[place], highs[place] = (
                    numbers.min(initial=lows[place]),
                    numbers.max(initial=highs[place]),
                )
                is_whole[place] &= bool((numbers == np.floor(numbers)).all())
                sums[place] += np.bincount(codes, numbers, size)
                squares[place] += numbers @ numbers
    for column, count in zip(columns, faults.tolist()):
        if count:
            raise DataError(
                f"the prediction {column.name!r} is missing or endless in {counted(count, 'row')}; "
                "mend them, or leave them out with --where"
            )
    means = sums / np.maximum(rows, 1)
    variances = np.maximum(squares - (sums * means).sum(axis=1), 0) / max(1, rows.sum() - size)
    return tuple(
        Output((column,), float(low), float(high), whole, tuple(own), variance)
        for column, low, high, whole, own, variance in zip(
            columns, lows, highs, is_whole, means.tolist(), variances.tolist()
        )
    )


def _names_classes(output: Output, target: str, classes: Sequence[str]) -> bool:
    meanings, column = set(map(_meaning, classes)), output.column
    if column.kind != "text":
        is_numbered = not any(isinstance(one, str) for one in meanings)
        return is_numbered and output.is_whole and (len(classes) > 2 or {output.low, output.high} <= meanings)
    if not meanings & set(map(_meaning, column.labels)):
        raise DataError(
            f"{column.name!r} predicts {listing(column.labels, 3)}, but the classes of {target!r} are "
            f"{listing(classes, 3)}; for scores that were read as text, give --numeric"
        )
    return True


def _usual_metric(classes: Sequence[str], outputs: Sequence[Output], threshold: float | None) -> str:
    scores = [one for one in outputs if not one.names_classes]
    if not classes:
        return "mae"
    if threshold is not None or not scores:
        return "error"
    if not all(one.is_probability for one in scores):
        return "auc" if len(outputs) == 1 else "error"
    # If every row got the same label, the errors would just be the rows of the other class.
    return (
        "error"
        if len(scores) < len(outputs) or scores[0].low < _USUAL_THRESHOLD <= scores[0].high
        else "logloss"
    )


def _check_suits(metric: str, output: Output, has_threshold: bool) -> None:
    name, span = output.column.name, f"runs from {output.low:.4g} to {output.high:.4g}"
    if output.column.kind == "text" and metric not in OF_LABELS:
        raise UsageError(
            f"--metric {metric} needs scores, and {name!r} holds labels; use {', '.join(OF_LABELS)}"
        )
    if output.names_classes or output.is_probability or metric == "auc":
        return
    if metric not in OF_LABELS:
        raise UsageError(f"--metric {metric} needs probabilities, and {name!r} {span}; auc takes any scores")
    if not has_threshold:
        raise UsageError(
            f"{name!r} {span}, so say with --threshold from which score on a row is predicted positive"
        )


def _positive(probe: Probe, classes: tuple[str, ...], output: Output) -> tuple[str, tuple[str, ...]]:
    """With a note if it is a guess. Data that a result is applied to may lack the class."""
    if (wanted := probe.query.positive) is not None:
        if output.scored:
            return find_class(wanted, output.scored), ()
        return wanted if len(classes) == 1 and wanted not in classes else find_class(wanted, classes), ()
    if usual := conventional_positive(classes):
        return usual, ()
    if len(classes) != 2 or output.names_classes or output.scored:
        advice = (
            "" if output.names_classes or output.scored else ". Or repeat --prediction for the scores of each"
        )
        raise UsageError(f"name the positive class with --positive; there are {listing(classes, 12)}{advice}")
    label = classes[int(np.argmax(output.means))]
    return label, (
        f"The scores are taken to be for {label!r}, whose rows have the higher ones. --positive changes that.",
    )


def _numbers(cells: np.ndarray, column: Predictions) -> np.ndarray:
    return np.array(list(map(as_number, column.labels)), float)[cells] if column.labels else cells


def _meaning(label: str) -> float | str:
    """The same for 1, 1.0, true and Yes."""
    return folded(label) if (number := as_number(label)) is None else number
