"""Measuring a round's candidates against the incumbent, and the rule that admits one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from rsitax_tui.methods import Attempt
from rsitax_tui.methods.rrsi.drafting import Candidate
from rsitax_tui.methods.rrsi.edits import MEASURED
from rsitax_tui.methods.rrsi.parameters import RRSIParameters
from rsitax_tui.methods.toolkit.harnesses import (
    CANDIDATE_SMOKE,
    CANDIDATE_VALIDATION,
    new_crash,
    with_crashes,
)
from rsitax_tui.methods.toolkit.validation import (
    STOP_EARLY,
    Validation,
    only_scored,
    receipts_of,
    scored_pairs,
)


@dataclass(frozen=True)
class Measure:
    score: float
    cost_change: float = 0.0
    """In relation to the incumbent's tokens on the same tasks."""

    @classmethod
    def of(cls, attempts: Sequence[Attempt], incumbent: Sequence[Attempt]) -> "Measure":
        """The two lists hold runs of the same tasks, in the same order."""
        after, before = _paired_costs(attempts, incumbent)
        pairs = scored_pairs(attempts, incumbent)
        # Its gain is measured on the tasks that both had scored, and added to the incumbent's whole score.
        shift = _share_solved(only_scored(incumbent)) - _share_solved([old for _, old in pairs])
        return cls(_share_solved([new for new, _ in pairs]) + shift, _change(after, before))


@dataclass(frozen=True)
class AdmissionRule:
    """What a candidate must clear in one round."""

    parameters: RRSIParameters
    incumbent_score: float
    floor: float
    runs: int
    """In a validation."""

    def objection(self, candidate: Measure, novelty: int) -> str | None:
        """None if it is admissible."""
        weights = self.parameters
        gain, cost_change = candidate.score - self.incumbent_score, candidate.cost_change
        if candidate.score < self.floor - weights.delta:
            return "its score is too low"
        if gain > weights.delta:
            affordable = round(cost_change - weights.allowed_rise(gain, self.runs), 9) <= 0
            return None if affordable else "its gain costs too much"
        worth = weights.w_s * gain - weights.w_c * cost_change + weights.w_n * novelty
        return None if worth > 0 else "with no gain, it is not cheap or new enough"

    def __str__(self) -> str:
        """As the proposer is told it."""
        weights, score = self.parameters, self.incumbent_score
        lines = [
            f"- The present harness scores {score:.2f}: the share of its {self.runs} runs that passed.",
            f"- A candidate that scores under {max(self.floor - weights.delta, 0):.3f} is rejected.",
            "- So is one that crashes on a task where the present harness did not.",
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

    def within_reach(
        self, validation: Validation, incumbent: Sequence[Attempt], novelty: int, score_to_beat: float
    ) -> bool:
        """Whether the runs still open could make it the winner, were they to cost nothing."""
        if new_crash(validation.seen, incumbent):
            return False
        if not all(attempt.scored for attempt in (*validation.seen, *incumbent)):
            return True  # The bounds below assume that every task counts.
        open_runs = validation.unseen + sum(map(_lost, validation.seen))
        spent, _ = _paired_costs(validation.seen, incumbent)
        cheapest = _change(spent, sum(attempt.tokens for attempt in incumbent if _has_cost(attempt)))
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


def _has_cost(attempt: Attempt) -> bool:
    return attempt.graded and not attempt.crashed


def _paired_costs(attempts: Sequence[Attempt], incumbent: Sequence[Attempt]) -> tuple[int, int]:
    """The tokens of each side, over the tasks that both of them ran to the end."""
    pairs = [pair for pair in zip(attempts, incumbent, strict=False) if all(map(_has_cost, pair))]
    return sum(new.tokens for new, _ in pairs), sum(old.tokens for _, old in pairs)


def _share_solved(attempts: Sequence[Attempt]) -> float:
    return fmean(attempt.solved for attempt in attempts) if attempts else 0.0


def _change(after: int, before: int) -> float:
    return (after - before) / before if before else 0.0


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
            return self.rule.within_reach(validation, incumbent.attempts, novelty, self._winning_score)

        await evaluate(validation, parameters, can_win, stop_early=parameters.stop_early)
        if crash := new_crash(validation.attempts, incumbent.attempts):
            return candidate.end("crashed", crash)
        new, old = validation.beside(incumbent), incumbent.beside(validation)
        scores = f"Passed {new} against {old} for the incumbent"
        if len(validation.attempts) < len(validation.tasks):
            return candidate.end("REJECTED", f"{scores}, and was stopped when it could no longer win.")
        if too_many_lost(validation, parameters) or new.score is None:
            return candidate.end("eval_invalid", "Too many of its runs got no grade, so it was not judged.")
        if all(attempt.crashed for attempt in validation.attempts):
            return candidate.end("crashed", f"Every run crashed. {validation.attempts[0].ending}")
        measure = Measure.of(validation.attempts, incumbent.attempts)
        objection = self.rule.objection(measure, novelty)
        scores += f", with {measure.cost_change:+.1%} tokens" + (f": {objection}." if objection else ".")
        reason = with_crashes(scores, validation.attempts, incumbent.attempts)
        if objection:
            return candidate.end("REJECTED", reason)
        candidate.end("ACCEPTED", reason)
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
        measure = Measure.of(validation.attempts, self.incumbent.attempts)
        return measure.score - self.rule.incumbent_score, round(measure.cost_change, 4)

    async def _smoke(self, candidate: Candidate) -> str | None:
        lab, version, parameters = self.incumbent.lab, candidate.version, self.rule.parameters
        newest = list(dict.fromkeys(reversed(self.incumbent.tasks)))[: parameters.smoke_tasks]
        attempts = await lab.rerun(CANDIDATE_SMOKE, version.artifact, version.state, newest[::-1])
        return next((f"It crashed in the smoke run. {run.ending}" for run in attempts if run.crashed), None)
