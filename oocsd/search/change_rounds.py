"""The rounds of `diff` on individual rows. On a long table, a sample proposes and all rows judge."""

from collections.abc import Callable
from dataclasses import replace

from oocsd.search.balance import Balance
from oocsd.search.candidates import Candidate, Driver, in_rank_order
from oocsd.search.plan import PAIR_WORK
from oocsd.search.problem import Problem
from oocsd.search.rounds import FINALISTS, Round
from oocsd.targets.changes import Sided

_FAINT_STARTS = 2  # single conditions to climb from; a segment that only all rows show has one among the best


class ChangeRound(Round):
    def __init__(
        self,
        problem: Problem,
        balance: Balance,
        objective: Callable[[Balance], Sided],
        depth: int | None = None,
    ) -> None:
        counter = balance.counter.charging(problem.counter.meter)
        posed = problem.on(counter, objective(balance), depth or problem.query.depth)
        super().__init__(replace(posed, inflation=balance.inflation))
        sample = balance.sample
        self._sample = (
            ChangeRound(problem, sample, objective, depth) if sample and sample.has_both_sides else None
        )

    def best(self, label: str) -> Driver | None:
        if not self._sample:
            return super().best(label)
        found = self.shortlist(FINALISTS, label, is_thorough=False)
        return self._winner([*found, *self.tuner.climb(found[:1])])

    def shortlist(
        self, k: int, label: str, pair_work: float = 0, is_thorough: bool = True
    ) -> list[Candidate]:
        """All rows are asked for their own proposals, unless the sample has a clear one and that will do."""
        if not (sample := self._sample):
            return super().shortlist(k, label, pair_work)
        log, proposed = self.problem.log, sample.shortlist(k, label, PAIR_WORK)
        log.sample_rows = max(log.sample_rows, sample.problem.counter.forest.leaves)
        clear = [one for one in proposed if one.score > 0]
        found = self.tuner.counted(one.conditions for one in clear or proposed[:FINALISTS])
        if clear and not is_thorough:
            return found
        singles = in_rank_order(self.tuner.neighbours(self._nothing))
        return in_rank_order(
            [*found, *singles[:k], *([] if is_thorough else self.tuner.climb(singles[:_FAINT_STARTS]))]
        )
