"""Testing a round's candidates, one after another, against the incumbent."""

from dataclasses import dataclass

from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.methods.rrsi.drafting import Candidate
from rsitax_tui.methods.rrsi.history import MEASURED
from rsitax_tui.methods.rrsi.selection import Bar, Measure, evaluate, too_many_lost
from rsitax_tui.methods.toolkit.harnesses import CANDIDATE_SMOKE, CANDIDATE_VALIDATION
from rsitax_tui.methods.toolkit.validation import Validation


@dataclass
class Contest:
    incumbent: Validation
    bar: Bar
    winner: Candidate | None = None
    _winning_score: float = -1

    async def enter(self, candidate: Candidate, novelty: int) -> None:
        """Gives it its outcome. A later candidate may still beat it."""
        if problem := await self._smoke(candidate):
            return candidate.end("smoke_fail", problem)
        parameters, incumbent = self.bar.parameters, self.incumbent
        validation = Validation(incumbent.lab, CANDIDATE_VALIDATION, candidate.version, incumbent.tasks)
        candidate.validation = validation

        def can_win() -> bool:
            return self.bar.within_reach(validation, novelty, self._winning_score)

        await evaluate(validation, parameters, can_win, stop_early=parameters.stop_early)
        scores = f"Passed {validation} against {incumbent} for the incumbent"
        if validation.score is None:
            return candidate.end("REJECTED", f"{scores}, and was stopped when it could no longer win.")
        if too_many_lost(validation, parameters):
            return candidate.end("eval_invalid", "Too many of its runs got no grade, so it was not judged.")
        if all(attempt.crashed for attempt in validation.attempts):
            return candidate.end("eval_invalid", f"Every run crashed. {validation.attempts[0].ending}")
        measure = Measure.of(validation.attempts)
        scores += f", with {self.bar.changes(measure)[1]:+.1%} tokens"
        if objection := self.bar.objection(measure, novelty):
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
        gain, cost_change = self.bar.changes(Measure.of(validation.attempts))
        return gain, round(cost_change, 4)

    async def _smoke(self, candidate: Candidate) -> str | None:
        lab, version, parameters = self.incumbent.lab, candidate.version, self.bar.parameters
        if problem := await lab.check_harness(version.state[HARNESS_FILE]):
            return f"It failed the import check. {problem}"
        newest = list(dict.fromkeys(reversed(self.incumbent.tasks)))[: parameters.smoke_tasks]
        attempts = await lab.rerun(CANDIDATE_SMOKE, version.artifact, version.state, newest[::-1])
        return next((f"It crashed in the smoke run. {run.ending}" for run in attempts if run.crashed), None)
