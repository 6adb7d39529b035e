"""The text that a run tested, each change to it, and each candidate that was paid for and not deployed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rsitax_tui.core.figures import counted
from rsitax_tui.journal.events import StateRef
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.parts import Version
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.diffs import FileDiff, diff_stored, shown_state
from rsitax_tui.reports.rows import update_reason
from rsitax_tui.reports.wording import tokens

MOST_LINES_PER_CHANGE = 600
_MOST_CHARACTERS = 20_000


@dataclass(frozen=True)
class TestedText:
    title: str
    facts: str
    files: Mapping[str, str]
    characters_left_out: int


def tested_text(label: str, run: Run) -> TestedText | None:
    """The last state that a task was given."""
    given = [version for version in run.versions if version.tasks]
    if not given or not (state := shown_state(Journal(run.path), run, given[-1].state)):
        return None
    files, room = {}, _MOST_CHARACTERS
    for path, text in state.items():
        if room > 0:
            files[path] = text[:room]
        room -= len(text)
    facts = f"given to {counted(len(given[-1].tasks), 'task')} with seed {run.spec.seed}"
    if len(given) > 1:
        facts = f"v{given[-1].number}, the last version in use, {facts}"
    return TestedText(label, facts, files, max(-room, 0))


@dataclass(frozen=True)
class StateChange:
    after: int
    title: str
    verdict: str
    facts: str
    reason: str
    files: Sequence[FileDiff]
    lines_left_out: int


def state_changes(run: Run) -> list[StateChange]:
    journal = Journal(run.path)
    changes = [*_deployed(journal, run), *_passed_over(journal, run)]
    return sorted(changes, key=lambda change: change.after)


def _deployed(journal: Journal, run: Run) -> Iterator[StateChange]:
    for version in run.versions:
        if version.base is None:
            continue
        update = run.update(version.update) if version.update else None
        cost = f"{tokens(update.spend)} tokens" if update else "edited by hand in a fork"
        facts = f"after task {version.after} · {cost} · given to {counted(len(version.tasks), 'task')}"
        title, reason = f"v{version.base.number} → v{version.number}", update_reason(update) if update else ""
        yield StateChange(
            version.after, title, "deployed", facts, reason, *_diff(journal, run, version.base, version.state)
        )


def _passed_over(journal: Journal, run: Run) -> Iterator[StateChange]:
    for artifact in run.artifacts.values():
        proposal, decision = artifact.proposal, artifact.decision
        if not (proposal and proposal.update and artifact.base):
            continue
        update = run.update(proposal.update)
        if artifact.verdict == "deployed" or proposal.state == (update.version or artifact.base).state:
            continue
        verdict = artifact.verdict.replace("none", "undecided")
        facts, reason = (
            f"after task {update.after} · {tokens(artifact.spend)} tokens",
            decision.reason if decision else "",
        )
        yield StateChange(
            update.after,
            artifact.name,
            verdict,
            facts,
            reason,
            *_diff(journal, run, artifact.base, proposal.state),
        )


def _diff(journal: Journal, run: Run, base: Version, state: StateRef) -> tuple[list[FileDiff], int]:
    files, room = [], MOST_LINES_PER_CHANGE
    for file in diff_stored(journal, run, base.state, state):
        if room > 0:
            files.append(replace(file, lines=file.lines[:room]))
        room -= len(file.lines)
    return files, max(-room, 0)
