"""Counts that may be asked for again. A search, its climbs and the tests of its findings ask for much the same."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

from oocsd.runtime.memory import MB
from oocsd.targets.lanes import ByClass, Measure

Question = TypeVar("Question", bound=Hashable)

_MOST_BYTES = 24 * MB  # the histograms of a round's climbs on a few hundred columns
_BYTES_PER_ENTRY = 500


class Memo:
    """For the forests of one counter. When it is full, it starts afresh."""

    def __init__(self) -> None:
        self._answers, self._bytes = dict[tuple, tuple[dict[Hashable, np.ndarray], Measure]](), 0

    def answers(
        self,
        forest: Hashable,
        measure: Measure,
        questions: Sequence[Question],
        count: Callable[[list[Question]], Sequence[np.ndarray]],
    ) -> list[np.ndarray]:
        """`count` gets those that are new. No answer may be changed."""
        if self._bytes > _MOST_BYTES:
            self._answers, self._bytes = {}, 0
        # The measure is held, so that its id stays its own.
        key = forest, measure.lane_of_class.tobytes() if isinstance(measure, ByClass) else id(measure)
        known, _ = self._answers.setdefault(key, ({}, measure))
        if new := [one for one in dict.fromkeys(questions) if one not in known]:
            for question, answer in zip(new, count(new)):
                known[question], answer.flags.writeable = answer, False
                self._bytes += answer.nbytes + _BYTES_PER_ENTRY
        return [known[one] for one in questions]
