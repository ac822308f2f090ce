"""The rounds of `diff` on individual rows. On a long table, a sample proposes and all rows judge."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from oocsd.search.balance import Balance
from oocsd.search.candidates import Candidate, Driver, columns_of, in_rank_order
from oocsd.search.plan import PAIR_WORK
from oocsd.search.problem import Problem
from oocsd.search.rounds import FINALISTS, Round
from oocsd.targets.changes import Sided

_FAINT_STARTS = 2  # single conditions to climb from; a segment that only all rows show has one among the best
_FURTHER_COLUMNS = 3  # tried on all rows, where a condition may earn the place that it lacked in the sample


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
        """A sample's clear winner is only tuned. Without one, all rows are asked for what the sample cannot show."""
        if not (sample := self._sample):
            return super().best(label)
        if (proposed := self._proposed(FINALISTS, label)) and proposed[0].score > 0:
            climbed = sample.tuner.climb(proposed[:1])
            found = self.tuner.counted(one.conditions for one in [*climbed, *proposed[:FINALISTS]])
            further = [name for one in climbed for name in sample.tuner.sharpening(one)[:_FURTHER_COLUMNS]]
            if found and found[0].score > 0:
                return self._winner(
                    [*found, *self.tuner.among(columns_of(found[:1]) + further).climb(found[:1])]
                )
        found = [
            *self._singles()[:_FAINT_STARTS],
            *self.tuner.counted(one.conditions for one in proposed[:FINALISTS]),
        ]
        return self._winner([*found, *self.tuner.climb([*found[:_FAINT_STARTS], *in_rank_order(found)[:1]])])

    def shortlists(self, k: int, label: str) -> Iterator[list[Candidate]]:
        """The cheapest first: a sample's clear proposals, and then the single conditions on all rows."""
        if not self._sample:
            yield self.shortlist(k, label)
            return
        yield self.tuner.counted(one.conditions for one in self._proposed(k, label) if one.score > 0)
        yield self._singles()[:k]

    def _proposed(self, k: int, label: str) -> list[Candidate]:
        assert self._sample
        log = self.problem.log
        log.sample_rows = max(log.sample_rows, self._sample.problem.counter.forest.leaves)
        return self._sample.shortlist(k, label, PAIR_WORK)

    def _singles(self) -> list[Candidate]:
        return in_rank_order(self.tuner.neighbours(self._nothing))
