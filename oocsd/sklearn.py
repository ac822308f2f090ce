"""Subgroup discovery as a scikit-learn transformer. This needs the extra `sklearn`."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from oocsd import api
from oocsd.columns.conditions import describe
from oocsd.readers.formats.frames import arrow_stream

try:
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "oocsd.sklearn needs scikit-learn: in a clone of oocsd, run pip install '.[sklearn]'"
    ) from error


class SubgroupFinder(TransformerMixin, BaseEstimator):
    """Finds what drives `y`, and gives a column for each finding that is 1 in the rows that match it.

    The parameters are those of `oocsd.mine`, and `options` takes any of them and overrides the rest. After `fit`,
    `result_` is the whole result, `subgroups_` its findings and `descriptions_` their words. An array's columns
    are called x0, x1, ...
    """

    def __init__(
        self,
        *,
        k: int = 10,
        depth: int = 3,
        keep: str = "drivers",
        positive: Any = None,
        direction: str | None = None,
        min_size: int | float | str = 1,
        alpha: float = 0.05,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.k, self.depth, self.keep, self.positive = k, depth, keep, positive
        self.direction, self.min_size, self.alpha, self.options = direction, min_size, alpha, options

    def fit(self, X: Any, y: Any) -> Self:
        table = self._as_table(X, reset=True)
        if y is None:
            raise ValueError("SubgroupFinder requires y to be passed, but the target y is None")
        check_consistent_length(table, y)
        if len(table) < 2:
            raise ValueError(f"SubgroupFinder needs at least 2 rows, and got n_samples = {len(table)}")
        target = str(getattr(y, "name", None) or "y")
        while target.casefold() in map(str.casefold, table.column_names):
            target += "_"
        options = self.get_params(deep=False)
        options |= options.pop("options") or {}
        self.result_ = api.mine(
            table.append_column(target, _as_arrow(column_or_1d(y))), target=target, **options
        )
        self.subgroups_ = self.result_.subgroups
        self.descriptions_ = [one.description for one in self.subgroups_]
        if not self.subgroups_:
            warnings.warn(
                "SubgroupFinder found nothing, so it gives no columns; keep='diverse' gives some",
                stacklevel=2,
            )
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = self._as_table(X, reset=False)
        return self.result_.masks(table).astype(np.int8)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The findings in words, with the `input_features` for an array's columns if they are given."""
        check_is_fitted(self)
        own = self._names()
        given = own if input_features is None else list(map(str, input_features))
        if len(given) != len(own):
            raise ValueError(f"input_features should have length equal to the number of features, {len(own)}")
        if hasattr(self, "feature_names_in_") and given != own:
            raise ValueError("input_features is not equal to feature_names_in_")
        names = dict(zip(own, given))
        renamed = (
            [replace(one, column=names[one.column]) for one in found.conditions] for found in self.subgroups_
        )
        return np.array(list(map(describe, renamed)), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{place}" for place in range(self.n_features_in_)]))

    def _as_table(self, X: Any, reset: bool) -> pa.Table:
        """A frame keeps the types of its columns."""
        if isinstance(X, pa.Table) or hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = arrow_stream(X).read_all()  # a named index comes first, and is no feature
            return table.select(range(table.num_columns)[-self.n_features_in_ :]).rename_columns(
                self._names()
            )
        cells = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        return pa.table(list(map(_as_arrow, cells.T)), self._names())


def _as_arrow(cells: np.ndarray) -> pa.Array:
    return pa.array(cells, from_pandas=True)
