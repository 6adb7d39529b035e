"""What the tax bought: which of it went to something that a later task was given."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.parts import Artifact
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step, Tally

Use: TypeAlias = Literal["used", "pending", "unused"]
Fate: TypeAlias = Literal["used", "pending", "never_used", "rejected", "no_proposal", "no_result"]

USE_LABELS: dict[Use, str] = {"used": "used", "pending": "not used yet", "unused": "unused"}
FATE_LABELS: dict[Fate, str] = {
    "used": "kept, used later",
    "pending": "not used yet",
    "never_used": "kept, not used later",
    "rejected": "rejected",
    "no_proposal": "proposed nothing",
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


def use_of(run: Run, step: Step) -> Use:
    """Use must come after the spend, so re-validating a harness that is then replaced is unused."""
    artifact = run.artifact_of(step)
    return _use(run, artifact, step) if artifact else "used"


def _use(run: Run, artifact: Artifact, step: Step) -> Use:
    if artifact.uses and artifact.uses[-1].place >= step.place:
        return "used"
    return "pending" if may_yet_be_used(run, artifact) else "unused"


def artifact_use(run: Run, artifact: Artifact) -> Use:
    """Whether any task was given it, whenever its parts were paid for."""
    return "used" if artifact.uses else "pending" if may_yet_be_used(run, artifact) else "unused"


def split_by_use(run: Run, spend: Tally | None = None) -> Split:
    """Of the whole tax, or of one stage's, update's or artifact's `spend`."""
    parts: dict[Use, Tally] = {use: Tally() for use in USE_LABELS}
    for step in (spend or run.spend).steps:
        if not step.scored:
            parts[use_of(run, step)].steps.append(step)
    return Split(parts["used"], parts["pending"], parts["unused"])


def fate_of(run: Run, artifact: Artifact) -> Fate:
    return _fate(artifact, artifact_use(run, artifact))


def _fate(artifact: Artifact, use: Use) -> Fate:
    if use == "used":
        return "used"
    verdict = artifact.verdict
    if verdict == "rejected":
        return "rejected"
    if use == "pending":
        return "pending"
    return "never_used" if artifact.proposal or artifact.uses or verdict != "none" else "no_result"


def split_by_fate(run: Run, proposal_free: Tally) -> dict[Fate, Tally]:
    """The whole tax, with the reason why a part was not used. A rejection shows before its chain ends.

    A search that proposed nothing is charged to the state that was already there. That state may well be
    used later, but the search bought none of it.
    """
    parts: dict[Fate, Tally] = {fate: Tally() for fate in get_args(Fate)}
    fruitless = set(proposal_free.steps)
    for artifact in run.artifacts.values():
        for step in artifact.spend.steps:
            fate = "no_proposal" if step in fruitless else _fate(artifact, _use(run, artifact, step))
            parts[fate].steps.append(step)
    return parts


def most_expensive_unused(run: Run) -> list[tuple[Artifact, Tally]]:
    """Each artifact with its spend that no later task has used so far, the largest first."""
    idle = [
        (artifact, Tally(step for step in artifact.spend.steps if _use(run, artifact, step) != "used"))
        for artifact in run.artifacts.values()
    ]
    return sorted((pair for pair in idle if pair[1].tokens), key=lambda pair: -pair[1].tokens)
