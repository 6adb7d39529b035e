"""What one agent had from its method when it began a task."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from textual.content import Content

from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.journal.events import StateRef
from rsitax_tui.journal.transcript import briefing_of
from rsitax_tui.ledger.origin import StateLine
from rsitax_tui.ui.pair.turns import WORD, Side
from rsitax_tui.ui.run.diffs import StateReader
from rsitax_tui.ui.run.panes import note
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import WARNING, hanging, plain


@dataclass(frozen=True)
class Learned:
    """The contents of one side's pane."""

    title: str
    rows: list[Row]
    start: StateLine | None = None
    """The line to open on."""
    cued: bool = False
    """That line shares words with the command with which the agent parted from the other."""
    empty: bool = False


def learned_by(side: Side, states: StateReader, cues: Collection[str]) -> Learned:
    run, step, version = side.run, side.task.step, side.task.version
    if step is None or version is None:
        return _nothing(side)
    stored = briefing_of(side.journal, step.started)
    briefing = f"{stored.system}\n{stored.guidance}".strip()
    if run.method.learns == "memories":
        carried = [run.artifacts[id] for id in step.started.carries if id in run.artifacts]
        names = [artifact.name for artifact in carried]
        proposals = [
            (each.base.state, each.proposal.state) for each in carried if each.base and each.proposal
        ]
        lines = {
            line: text
            for old, new in proposals
            for line, text in states.difference(old, new, None).texts.items()
            if text.strip() in briefing
        }
        rows = [_row(text, line) for line, text in lines.items()]
    else:
        names = [f"{run.method.learns} v{version.number}"] if version.number else []
        rows, lines = _state(states, run.versions[0].state, version.state)
    if not rows:
        rows = [Row(plain(line), at) for at, line in enumerate(briefing.splitlines()) if line.strip()]
    if not rows:
        return _nothing(side)
    shared = {line: set(WORD.findall(text)).intersection(cues) for line, text in lines.items()}
    start = max(shared, key=lambda line: len(shared[line]), default=None)
    if start and shared[start]:
        rows = [
            Row(partial(_marked, row, shared[start]), start, start) if row.key == start else row
            for row in rows
        ]
    return Learned(
        f"{side.name} had {', '.join(names) or 'this'}", rows, start, bool(start and shared[start])
    )


def _state(states: StateReader, start: StateRef, state: StateRef) -> tuple[list[Row], dict[StateLine, str]]:
    """A harness is long, and only its edits are of interest."""
    edited = HARNESS_FILE in states.files(state) and state.digest != start.digest
    if not edited and states.is_seed(state):
        return [], {}
    drawn = states.difference(start, state, 1) if edited else states.whole(state)
    if edited or len(drawn.files) > 1:
        return drawn.rows, drawn.texts
    return [_row(text, line) for line, text in drawn.texts.items()], drawn.texts


def _row(text: str, line: StateLine) -> Row:
    """An item of a list hangs from its dash, which keeps the items apart in a narrow pane."""
    dash = text[:2] if text.startswith(("- ", "* ")) else ""
    return Row(partial(hanging, dash, plain(text.removeprefix(dash))), line, line)


def _nothing(side: Side) -> Learned:
    learns, version = side.run.method.learns, side.task.version
    if learns == "nothing":
        reason = "It never learns, so it has only the task."
    elif learns == "memories" and version and version.number:
        reason = "No memory was retrieved for this task."
    else:
        reason = "It had learned nothing by this task."
    return Learned(f"{side.name} had nothing", [note(reason)], empty=True)


def _marked(row: Row, words: Collection[str], width: int) -> list[Content]:
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, words))})\b")
    return [line.highlight_regex(pattern, style=f"bold underline {WARNING}") for line in row.lines(width)]
