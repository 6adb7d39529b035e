"""What is said of an update or a candidate, wherever it is shown."""

from collections.abc import Iterator
from functools import partial

from textual.content import Content

from rsitax_tui.journal.events import Decided
from rsitax_tui.ledger.parts import Artifact, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step
from rsitax_tui.reports.wording import readable, tokens
from rsitax_tui.ui.labels import verdict_of
from rsitax_tui.ui.run.conversations import Conversation, conversations_of
from rsitax_tui.ui.run.history import HistoryEntry, changes_in
from rsitax_tui.ui.run.method_tables import table_rows
from rsitax_tui.ui.run.panes import BLANK, ToArtifact, ToStep, ToVersion, heading, note, pair
from rsitax_tui.ui.symbols import WAITING
from rsitax_tui.ui.widgets.meter import breakdown
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.strip import mark
from rsitax_tui.ui.widgets.text import MUTED, cell, hanging, joined, label

_CHANGED = {"changed": "changed the state", "unchanged": "changed nothing", "running": "under way"}


def update_title(run: Run, update: Update) -> Content:
    if update.status == "running" and not run.active:
        return joined([f"Update {update.number}", "unfinished"])
    return joined(
        [f"Update {update.number}", mark(update) + f" {_CHANGED.get(update.status, update.status)}"]
    )


def conversation_row(conversation: Conversation) -> Row:
    return Row(conversation.line, conversation.id, ToStep(conversation.id))


def update_page(run: Run, update: Update) -> list[Row]:
    """What it decided, and every call that it made."""
    rows = [*candidates(run, update), BLANK]
    for table in update.tables.values():
        rows += [*table_rows(table), BLANK]
    if update.spend.steps:
        rows += [heading(f"After task {update.after}", breakdown(update.spend))]
        rows += map(conversation_row, conversations_of(run, update.spend.steps))
    return rows


def candidates(run: Run, update: Update) -> Iterator[Row]:
    if update.skipped:
        yield note(label(update.skipped))
    yield from (note(label(d.reason)) for d in update.decisions if d.artifact is None)
    for change in changes_in(run, update):
        if change.artifact or change.version:
            yield from _candidate(run, change)


def _candidate(run: Run, change: HistoryEntry) -> Iterator[Row]:
    artifact = change.artifact
    verdict = verdict_of(run, artifact) if artifact else Content()
    link = ToVersion(change.version.number) if change.version else artifact and ToArtifact(artifact.id)
    yield pair(
        label(change.name),
        verdict + cell(tokens(change.spend) if change.spend.steps else "", 7, right=True),
        link,
        link,
    )
    if artifact and (reruns := latest_reruns(run, artifact, change.update)):
        yield Row(partial(hanging, "  ", reruns))
    if artifact and (decision := artifact.decision):
        yield Row(partial(hanging, "  ", reason(decision)))


def reason(decision: Decided) -> Content:
    return label(decision.reason, MUTED)


def latest_reruns(run: Run, artifact: Artifact, update: Update | None) -> Content:
    """Its validations in that update, with a mark for each re-run, those still to start among them."""
    threads: dict[str | None, dict[str, Step]] = {}
    for step in artifact.spend.steps:
        if step.started.kind == "rollout" and update and step.started.update == update.number:
            threads.setdefault(step.started.thread, {})[step.started.key] = step
    stages: dict[str, Content] = {}
    for tries in threads.values():
        steps = list(tries.values())
        marks = Content("").join(Conversation(run, [step]).mark for step in steps)
        to_come = (steps[-1].started.thread_size or 0) - len(steps) if any(s.running for s in steps) else 0
        stage = steps[0].started.stage
        stages[stage] = Content.assemble(stages.get(stage, ""), marks, (WAITING * to_come, MUTED))
    return joined((label(readable(stage), MUTED) + " " + marks for stage, marks in stages.items()), "  ")
