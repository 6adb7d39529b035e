"""The state pane of the Live tab: what the method has now, and what it is trying."""

from collections.abc import Iterator
from functools import partial

from textual.content import Content

from rsitax_tui.core.figures import counted
from rsitax_tui.ledger.parts import Artifact, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.methods.ace.playbook import PLAYBOOK_FILE, Playbook
from rsitax_tui.reports.wording import tokens
from rsitax_tui.ui.labels import nothing_learned, uses_of, verdict_of
from rsitax_tui.ui.run.diffs import StateReader
from rsitax_tui.ui.run.history import HistoryEntry, changes_in
from rsitax_tui.ui.run.method_tables import table_rows
from rsitax_tui.ui.run.panes import BLANK, ToArtifact, ToVersion, heading, note, pair
from rsitax_tui.ui.run.summaries import candidates, latest_reruns, update_title
from rsitax_tui.ui.widgets.meter import gauge
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import MUTED, WARNING, joined, label

_SKILL_FILE = "/SKILL.md"
_NEARLY_FULL = 0.9


class StateSummary:
    def __init__(self, run: Run, states: StateReader) -> None:
        self._run, self._states = run, states
        # A chain's end resets the state, but what it had learned is what there is to see.
        begun = [task for task in run.tasks if task.version]
        self._chain = begun[-1].chain if begun else run.tasks[0].chain
        learned = [version for version in run.versions if version.chain == self._chain]
        self.version = learned[-1] if learned else run.versions[0]
        updates = [u for u in run.updates if u.chain == self._chain and u.status != "waiting"]
        if run.status == "finished":
            updates = [update for update in updates if update.changed] or updates
        self._update: Update | None = updates[-1] if updates else None

    @property
    def title(self) -> Content:
        learns = self._run.method.learns
        if learns == "nothing":
            return Content("State")
        holds = label(learns)
        if learns == "memories":
            holds = Content(counted(len(self._memories()), "memory", "memories"))
        elif learns == "playbook":
            playbook = Playbook(self._states.files(self.version.state).get(PLAYBOOK_FILE, ""))
            holds = Content(counted(len(playbook.bullets), "bullet")) if playbook.bullets else holds
        elif learns == "skills":
            holds = Content(counted(len(self._skills()), "skill"))
        return joined([f"State v{self.version.number}", holds])

    @property
    def summary(self) -> Content:
        """Stands in for the pane where there is no room for it."""
        run, change = self._run, self._newest()
        if self._update is None:
            return joined([self.title, label(nothing_learned(run), MUTED)])
        if change and change.artifact and not self._update.ended:
            verdict = verdict_of(run, change.artifact) + " " + label(change.name)
            return joined([self.title, verdict, latest_reruns(run, change.artifact, change.update)])
        size = self._size()
        return joined(
            [self.title, size and f"{size[0]:,}/{size[1]:,} tokens", update_title(run, self._update)]
        )

    def rows(self) -> list[Row]:
        run, learns = self._run, self._run.method.learns
        tables = [list(table_rows(table)) for table in run.tables.get(self._chain, {}).values()]
        size = self._size()
        gauges = [Row(partial(_gauge, *size))] if size else []
        if learns == "skills":
            sections = [list(self._skill_rows()), *tables, self._update_rows(), self._diff()]
        else:
            held = list(self._memory_rows()) if learns == "memories" else self._diff()
            sections = [gauges, self._update_rows(), held, *tables]
        return [row for section in sections if section for row in (BLANK, *section)][1:]

    def _update_rows(self) -> list[Row]:
        update = self._update
        if update is None:
            return [note(label(nothing_learned(self._run)))]
        cost = (tokens(update.spend), MUTED) if update.spend.steps else ""
        title = update_title(self._run, update)
        if self._run.status == "finished" and update.changed:
            title = Content.assemble("Last change of state", (f" · update {update.number}", MUTED))
        return [heading(title, cost), *candidates(self._run, update)]

    def _newest(self) -> HistoryEntry | None:
        """The candidate under test, or else what the latest update made."""
        changes = changes_in(self._run, self._update) if self._update else []
        if self._run.status == "finished":
            changes = [change for change in changes if change.version] or changes
        return next(
            (change for change in reversed(changes) if change.state), changes[-1] if changes else None
        )

    def _diff(self) -> list[Row]:
        change, is_note = self._newest(), self._run.method.learns in ("note", "playbook")
        if change is None or change.state is None or (self._update and self._update.ended and is_note):
            change = HistoryEntry(version=self.version)
        if change.state is None or change.base is None:
            given = self._run.spec.state is not None
            return self._states.whole(self.version.state).rows if given else []
        difference = self._states.difference(change.base.state, change.state, 1 if is_note else 2)
        title = note(label(f"v{change.base.number} → {change.short_name}"))
        return [title, *difference.rows] if difference.rows else []

    def _size(self) -> tuple[int, int] | None:
        for update in reversed(self._run.updates):
            for decision in reversed(update.decisions) if update.chain == self._chain else ():
                size, limit = decision.facts.get("tokens"), decision.facts.get("limit")
                if isinstance(size, int) and isinstance(limit, int) and limit > 0:
                    return size, limit
        limit = self._run.method.parameters.get("note_tokens")
        return (0, limit) if isinstance(limit, int) and not self._states.files(self.version.state) else None

    def _memories(self) -> list[Artifact]:
        ours = (artifact for artifact in self._run.artifacts.values() if artifact.chain == self._chain)
        return [a for a in ours if a.uses or a.verdict in ("deployed", "kept")]

    def _memory_rows(self) -> Iterator[Row]:
        for memory in reversed(self._memories()):
            about = label(memory.proposal.summary if memory.proposal else "", MUTED)
            name, link = label(memory.name) + "  " + about, ToArtifact(memory.id)
            yield pair(name, uses_of(self._run, memory), memory.id, link)

    def _skills(self) -> list[str]:
        return [path for path in self._states.files(self.version.state) if path.endswith(_SKILL_FILE)]

    def _skill_rows(self) -> Iterator[Row]:
        files, link = self._states.files(self.version.state), ToVersion(self.version.number)
        if skills := self._skills():
            yield heading("Skills", (f"given to {counted(len(self.version.tasks), 'task')}", MUTED))
        for path in skills:
            described = (line for line in files[path].splitlines() if line.startswith("description:"))
            about = label(next(described, "").removeprefix("description:").strip(" '\""), MUTED)
            yield pair(label(path.removesuffix(_SKILL_FILE)) + "  " + about, "", path, link)


def _gauge(size: int, limit: int, width: int) -> Content:
    figure = f" {size:,}/{limit:,} tokens"
    style = WARNING if size >= _NEARLY_FULL * limit else "$primary"
    return gauge(size / limit, max(width - len(figure), 4), style) + figure
