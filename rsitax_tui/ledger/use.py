"""What the tax bought: which of it went to something that a later task was given."""

from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Literal, TypeAlias, get_args

from rsitax_tui.core.place import START, Place
from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.parts import Artifact
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Tally

Use: TypeAlias = Literal["used", "pending", "unused"]
Payoff: TypeAlias = Literal["used", "pending", "never_used", "rejected", "no_result"]
"""A Use, with the reason why the spend was not used."""

USE_LABELS: dict[Use, str] = {"used": "used", "pending": "not used yet", "unused": "unused"}
PAYOFF_LABELS: dict[Payoff, str] = {
    "used": "kept, used later",
    "pending": "not used yet",
    "never_used": "kept, not used later",
    "rejected": "rejected",
    "no_result": "led to nothing",
}


@dataclass(frozen=True)
class Split:
    """Tax by use. The three parts add up to the whole."""

    used: Tally
    pending: Tally
    unused: Tally

    @property
    def unused_share(self) -> float | None:
        unused = self.unused.tokens
        return ratio(unused, self.used.tokens + self.pending.tokens + unused)


def may_yet_be_used(run: Run, artifact: Artifact) -> bool:
    return run.status != "finished" and artifact.chain not in run.ended_chains


def _last_use(artifact: Artifact) -> Place:
    """Use must come after the spend, so re-validating a harness that is then replaced is unused."""
    return artifact.uses[-1].place if artifact.uses else START


def _idle(run: Run, artifact: Artifact) -> Use:
    """What an artifact's spend after its last use counts as."""
    return "pending" if may_yet_be_used(run, artifact) else "unused"


def artifact_use(run: Run, artifact: Artifact) -> Use:
    """Whether any task was given it, whenever its parts were paid for."""
    return "used" if artifact.uses else _idle(run, artifact)


def split_by_use(run: Run, spend: Tally | None = None) -> Split:
    """Of the whole tax, or of one stage's, update's or artifact's `spend`."""
    parts: dict[Use, Tally] = {use: Tally() for use in USE_LABELS}
    # Neighbouring steps mostly pay for one artifact, which is then looked at once.
    for _, group in groupby((spend or run.spend).steps, attrgetter("scored", "started.artifact")):
        steps = list(group)
        if artifact := run.artifact_of(steps[0]):
            last_use = _last_use(artifact)
            parts["used"].steps += [step for step in steps if step.place <= last_use]
            parts[_idle(run, artifact)].steps += [step for step in steps if step.place > last_use]
    return Split(parts["used"], parts["pending"], parts["unused"])


def payoff_of(run: Run, artifact: Artifact) -> Payoff:
    return _payoff(artifact, artifact_use(run, artifact))


def _payoff(artifact: Artifact, use: Use) -> Payoff:
    if use == "used":
        return "used"
    verdict = artifact.verdict
    if verdict == "rejected":
        return "rejected"
    if use == "pending":
        return "pending"
    return "never_used" if artifact.proposal or artifact.uses or verdict != "none" else "no_result"


def split_by_payoff(run: Run) -> dict[Payoff, Tally]:
    """The whole tax, with the reason why a part was not used. A rejection shows before its chain ends."""
    parts: dict[Payoff, Tally] = {payoff: Tally() for payoff in get_args(Payoff)}
    for artifact in run.artifacts.values():
        last_use, idle = _last_use(artifact), _payoff(artifact, _idle(run, artifact))
        for step in artifact.spend.steps:
            parts["used" if step.place <= last_use else idle].steps.append(step)
    return parts


def most_expensive_unused(run: Run) -> list[tuple[Artifact, Tally]]:
    """Each artifact with its spend that no later task has used so far, the largest first."""
    idle = []
    for artifact in run.artifacts.values():
        last_use = _last_use(artifact)
        spend = Tally([step for step in artifact.spend.steps if step.place > last_use])
        if tokens := spend.tokens:
            idle.append((tokens, artifact, spend))
    return [(artifact, spend) for _, artifact, spend in sorted(idle, key=lambda each: -each[0])]
