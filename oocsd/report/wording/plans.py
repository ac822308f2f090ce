"""The sentences on a bump's plans."""

from oocsd.report.wording.common import Wording
from oocsd.results.plans import Choice, Curve, CurvePoint
from oocsd.text import counted, percent


class PlansWording(Wording[Curve]):
    def __init__(self, result: Curve) -> None:
        super().__init__(result)
        self.points, self.all_positives = result.curve, (result.totals or {})[result.positive or ""]
        self.positive = self.target_is(result.positive)
        self.featured = self._featured()

    def _featured(self) -> int | None:
        """The place of the plan that the answer is about. Without prices, the one furthest ahead of chance."""
        if self.result.choice:
            return self.result.choice.plan
        if len(self.points) == 1:
            return 0 if self.points[0].boxes else None
        leads = {
            place: one.expected.capture - self.share(one)
            for place, one in enumerate(self.points)
            if one.usable
        }
        return max(leads, key=leads.__getitem__, default=None)

    def share(self, point: CurvePoint) -> float:
        return point.expected.size / self.result.rows

    def answer(self) -> list[str]:
        """The advice comes first."""
        choice, points = self.result.choice, self.points
        if self.featured is None:
            if choice:
                return self._without_plan(choice)
            if len(points) == 1:
                return [points[0].verdict]
            return [f"Use none of these {len(points)} plans: not one kept its promise on unseen data."]
        point = points[self.featured]
        if not point.usable:
            return [
                point.verdict,
                self._contact(point, "It would contact", "and could expect"),
                self._reach(point),
            ]
        return [self._contact(point), self._profit(choice) if choice else self._reach(point), point.verdict]

    def _contact(self, point: CurvePoint, contact: str = "Contact", expect: str = "and expect") -> str:
        reach = point.expected
        return (
            f"{contact} {self.size(reach.size)} ({percent(self.share(point))} of all), {expect} "
            f"{reach.positives:,} of them ({percent(reach.pureness)}) to{self.have('', self.result.positive)}."
        )

    def _reach(self, point: CurvePoint) -> str:
        at_random = round(self.share(point) * self.all_positives)
        return (
            f"That is {percent(point.expected.capture)} of all {counted(self.all_positives, 'positive')}; "
            f"as many contacts at random would reach {at_random:,}."
        )

    def _profit(self, choice: Choice) -> str:
        return (
            f"Expect a profit of {self.money(choice.profit)}, against {self._outcome(choice.profit_of_everyone)} "
            "from contacting everyone and 0 from no one."
        )

    def _without_plan(self, choice: Choice) -> list[str]:
        everyone = self._outcome(choice.profit_of_everyone)
        if choice.contact == "everyone":
            return [
                f"Contact all {self.size(self.result.rows)}: no plan that leaves some out can be trusted to earn more.",
                f"Expect {everyone} from contacting everyone, against 0 from no one.",
            ]
        others = f"Contacting everyone would bring {everyone}, and contacting no one 0."
        if self.points[0].pureness and not any(one.usable for one in self.points):
            advice = (
                "No plan can be trusted to keep the pureness asked for. Lower --pureness, or leave it out."
            )
            return [advice, self.points[0].verdict, others]
        is_barred = choice.profit_of_everyone > 0 or self.points[0].pureness
        sound = [
            min(one.expected.pureness or 0, one.holdout.pureness or 0) for one in self.points if one.usable
        ]
        if sound:
            best = f"the best plan that holds up on unseen data has about {percent(max(sound))}"
        else:
            best = "no plan holds up on unseen data"
        return [
            "No plan pays within the --pureness or --budget asked for."
            if is_barred
            else "No plan pays: contact no one.",
            others,
            f"To pay, over {percent(choice.cost / choice.gain)} of contacts must be positives; {best}.",
        ]

    def _outcome(self, profit: float) -> str:
        return f"a {'loss' if profit < 0 else 'profit'} of {self.money(abs(profit))}"

    def money(self, amount: float) -> str:
        """Cents matter only where all the positives together are worth little."""
        is_small = self.result.choice and self.result.choice.gain * self.all_positives < 1000
        return f"{amount:z,.{2 if is_small else 0}f}"

    def terms(self) -> list[str]:
        result, choice = self.result, self.result.choice
        where = f" where {result.where}" if result.where else ""
        terms = [
            f"{self.have('Positives', result.positive)}: {self.all_positives:,} of the {self.size(result.rows)}{where} "
            f"({percent(self.all_positives / result.rows)})."
        ]
        if choice:
            terms.append(
                f"Each positive reached earns {choice.gain:,.10g}, and each contact costs {choice.cost:,.10g}."
            )
        return terms

    def why_featured(self) -> str:
        if self.featured is None or len(self.points) == 1:
            return ""
        if self.result.choice:
            return f"Plan {self.featured + 1} is chosen: of the plans that hold up on unseen data, it earns most."
        return (
            f"Plan {self.featured + 1} is chosen, as it is furthest ahead of chance. "
            "To choose by profit, give --gain and --cost."
        )
