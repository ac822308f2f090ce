"""Corrections for the number of hypotheses."""

import math
from collections.abc import Sequence

import numpy as np


def bonferroni(log_p: float, hypotheses: int) -> float:
    return math.exp(min(0.0, log_p + math.log(hypotheses)))


def corrected(log_p_values: Sequence[float], hypotheses: Sequence[int], is_fresh: bool) -> list[float]:
    """On fresh rows, only these were tested. On rows that a search saw, each was the best of its `hypotheses`."""
    return _holm(log_p_values) if is_fresh else list(map(bonferroni, log_p_values, hypotheses))


def _holm(log_p_values: Sequence[float]) -> list[float]:
    order = np.argsort(log_p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.exp(log_p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
