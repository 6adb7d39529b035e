"""Measuring a round's candidates against the incumbent, and the rule that admits one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.methods import Attempt
from rsitax_tui.methods.rrsi.drafting import Candidate
from rsitax_tui.methods.rrsi.edits import MEASURED
from rsitax_tui.methods.rrsi.parameters import RRSIParameters
from rsitax_tui.methods.toolkit.harnesses import CANDIDATE_SMOKE, CANDIDATE_VALIDATION
from rsitax_tui.methods.toolkit.validation import STOP_EARLY, Validation, receipts_of


@dataclass(frozen=True)
class Measure:
    score: float
    cost: float | None
    """Mean tokens of a run."""

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> "Measure":
        costs = _costs(attempts)
        return cls(fmean(attempt.solved for attempt in attempts), fmean(costs) if costs else None)


@dataclass(frozen=True)
class AdmissionRule:
    """What a candidate must clear in one round."""

    parameters: RRSIParameters
    incumbent: Measure
    floor: float
    runs: int
    """In a validation."""

    def changes(self, candidate: Measure) -> tuple[float, float]:
        """Of the score, and of the cost in relation to the incumbent's."""
        before, after = self.incumbent.cost, candidate.cost
        cost_change = (after - before) / before if before and after is not None else 0.0
        return candidate.score - self.incumbent.score, cost_change

    def objection(self, candidate: Measure, novelty: int) -> str | None:
        """None if it is admissible."""
        weights = self.parameters
        gain, cost_change = self.changes(candidate)
        if candidate.score < self.floor - weights.delta:
            return "its score is too low"
        if gain > weights.delta:
            affordable = round(cost_change - weights.allowed_rise(gain, self.runs), 9) <= 0
            return None if affordable else "its gain costs too much"
        worth = weights.w_s * gain - weights.w_c * cost_change + weights.w_n * novelty
        return None if worth > 0 else "with no gain, it is not cheap or new enough"

    def __str__(self) -> str:
        """As the proposer is told it."""
        weights, score = self.parameters, self.incumbent.score
        lines = [
            f"- The present harness scores {score:.2f}: the share of its {self.runs} runs that passed.",
            f"- A candidate that scores under {max(self.floor - weights.delta, 0):.3f} is rejected.",
        ]
        if 1 - score > weights.delta:
            rise = weights.allowed_rise(1 / self.runs, self.runs) - weights.beta0
            lines.append(
                f"- One that gains more than {weights.delta:g} may use {weights.beta0:.0%} more tokens, "
                f"and a further {rise:.0%} for each added pass."
            )
        lines.append(
            f"- Without such a gain, {weights.w_s:g} * gain - {weights.w_c:g} * relative change in tokens + "
            f"{weights.w_n:g} * structural components that are new to the harness must be above 0."
        )
        return "\n".join(lines)

    def within_reach(self, validation: Validation, novelty: int, score_to_beat: float) -> bool:
        """Whether the runs still open could make it the winner, were they to cost nothing."""
        open_runs = validation.unseen + sum(map(_lost, validation.seen))
        costs = _costs(validation.seen)
        cheapest = sum(costs) / max(len(costs) + open_runs, 1)
        scores = [(validation.least + passes) / len(validation.tasks) for passes in range(open_runs + 1)]
        return any(
            score > score_to_beat and self.objection(Measure(score, cheapest), novelty) is None
            for score in scores
        )


async def evaluate(
    validation: Validation,
    parameters: RRSIParameters,
    can_matter: Callable[[], bool] = lambda: True,
    *,
    stop_early: bool = False,
) -> None:
    """Makes its runs, and once more those without a grade if they are too many."""
    if not stop_early:
        await validation.run_all()
    # Any one run's cost can settle the matter, so they are looked at singly.
    while validation.unseen and can_matter():
        await validation.look(1)
    validation.flag_unseen(STOP_EARLY)
    needed = can_matter()
    if too_many_lost(validation, parameters) and (needed or not stop_early):
        places = [place for place, attempt in enumerate(validation.attempts) if _lost(attempt)]
        again = await validation.again(places)
        if not needed:
            validation.lab.flag(STOP_EARLY, receipts_of(again))


def too_many_lost(validation: Validation, parameters: RRSIParameters) -> bool:
    return sum(map(_lost, validation.attempts)) / len(validation.tasks) > parameters.invalid_missing_frac


def _lost(attempt: Attempt) -> bool:
    return not attempt.graded and not attempt.crashed


def _costs(attempts: Sequence[Attempt]) -> list[int]:
    return [attempt.tokens for attempt in attempts if attempt.graded and not attempt.crashed]


@dataclass
class Selection:
    incumbent: Validation
    rule: AdmissionRule
    winner: Candidate | None = None
    _winning_score: float = -1

    async def enter(self, candidate: Candidate, novelty: int) -> None:
        """Gives it its outcome. A later candidate may still beat it."""
        if problem := await self._smoke(candidate):
            return candidate.end("smoke_fail", problem)
        parameters, incumbent = self.rule.parameters, self.incumbent
        validation = Validation(incumbent.lab, CANDIDATE_VALIDATION, candidate.version, incumbent.tasks)
        candidate.validation = validation

        def can_win() -> bool:
            return self.rule.within_reach(validation, novelty, self._winning_score)

        await evaluate(validation, parameters, can_win, stop_early=parameters.stop_early)
        scores = f"Passed {validation} against {incumbent} for the incumbent"
        if validation.score is None:
            return candidate.end("REJECTED", f"{scores}, and was stopped when it could no longer win.")
        if too_many_lost(validation, parameters):
            return candidate.end("eval_invalid", "Too many of its runs got no grade, so it was not judged.")
        if all(attempt.crashed for attempt in validation.attempts):
            return candidate.end("eval_invalid", f"Every run crashed. {validation.attempts[0].ending}")
        measure = Measure.of(validation.attempts)
        scores += f", with {self.rule.changes(measure)[1]:+.1%} tokens"
        if objection := self.rule.objection(measure, novelty):
            return candidate.end("REJECTED", f"{scores}: {objection}.")
        candidate.end("ACCEPTED", f"{scores}.")
        loser: Candidate | None = candidate
        if measure.score > self._winning_score:
            loser, self.winner, self._winning_score = self.winner, candidate, measure.score
        if loser and self.winner:
            loser.end("LOST", f"{loser.reason} It was admissible, but lost to {self.winner.version.name}.")
        return None

    def changes(self, candidate: Candidate) -> tuple[float | None, float | None]:
        """Of its score and its cost, if it was measured in full."""
        validation = candidate.validation
        if candidate.outcome not in MEASURED or validation is None or validation.score is None:
            return None, None
        gain, cost_change = self.rule.changes(Measure.of(validation.attempts))
        return gain, round(cost_change, 4)

    async def _smoke(self, candidate: Candidate) -> str | None:
        lab, version, parameters = self.incumbent.lab, candidate.version, self.rule.parameters
        if problem := await lab.check_harness(version.state[HARNESS_FILE]):
            return f"It failed the import check. {problem}"
        newest = list(dict.fromkeys(reversed(self.incumbent.tasks)))[: parameters.smoke_tasks]
        attempts = await lab.rerun(CANDIDATE_SMOKE, version.artifact, version.state, newest[::-1])
        return next((f"It crashed in the smoke run. {run.ending}" for run in attempts if run.crashed), None)
