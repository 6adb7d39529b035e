"""What is read as one transcript: a rollout, or the calls of one conversation in an update."""

from collections.abc import Iterable
from dataclasses import dataclass

from textual.content import Content

from rsitax_tui.core.figures import counted
from rsitax_tui.journal.events import StepId
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step, Tally
from rsitax_tui.ui.look import GLYPHS, colour, glyph
from rsitax_tui.ui.run.words import in_words
from rsitax_tui.ui.widgets.meter import tokens
from rsitax_tui.ui.widgets.strip import MARKS
from rsitax_tui.ui.widgets.text import MUTED, Piece, joined, label, spread

_MARKS = {**MARKS, "answered": (" ", "")}


@dataclass(frozen=True)
class Episode:
    run: Run
    steps: list[Step]

    @property
    def first(self) -> Step:
        return self.steps[0]

    @property
    def id(self) -> StepId:
        return self.first.id

    @property
    def is_rollout(self) -> bool:
        return self.first.started.kind == "rollout"

    @property
    def spend(self) -> Tally:
        return Tally(self.steps)

    @property
    def status(self) -> str:
        last = self.steps[-1]
        if outcome := last.outcome:
            return "solved" if outcome.solved else "error" if outcome.error else "failed"
        return "running" if last.running else "interrupted" if last.abandoned else "answered"

    @property
    def mark(self) -> Content:
        return Content.styled(*_MARKS[self.status])

    @property
    def stage(self) -> str:
        return in_words(self.first.started.stage)

    @property
    def subject(self) -> str:
        """A rollout's task, or a conversation's stage."""
        position = self.first.started.position
        return f"{position} {self.run.task(position).name}" if self.is_rollout and position else self.stage

    @property
    def artifact(self) -> str:
        """What it was run for, which its spend may since have been moved away from."""
        named = self.run.artifacts.get(self.first.started.artifact or "")
        return named.name if named else ""

    @property
    def length(self) -> str:
        return counted(self.first.turns, "turn") if self.is_rollout else counted(len(self.steps), "call")

    def banner(self) -> Content:
        """Says who is paying, and for what."""
        started, category = self.first.started, self.first.category
        name = Content.styled(f"{GLYPHS[category]} {category.upper()}", f"bold {colour(category)}")
        if self.first.scored:
            what: list[Piece] = [label(self.subject, "bold $foreground")]
        elif self.is_rollout:
            what = [
                label(f"task {started.position} again, with {self.artifact}", "$foreground"),
                label(self.stage),
            ]
        else:
            where = f"update {started.update}" if started.update else f"before task {started.position}"
            what = [label(f"{self.stage} for {self.artifact}", "$foreground"), where]
        return name + "  " + joined([*what, "inherited" * self.first.inherited])

    def line(self, width: int, *, purpose: bool = True) -> Content:
        """Its row in a list."""
        about = joined([label(self.stage) if self.is_rollout else None, label(self.artifact)])
        aside = Content("  ") + about.stylize_before(MUTED) if purpose and not self.first.scored else ""
        left = Content.assemble(glyph(self.first.category), " ", self.mark, " ", label(self.subject), aside)
        return spread(left, (tokens(self.spend), MUTED), width)


def episodes_of(run: Run, steps: Iterable[Step]) -> list[Episode]:
    episodes: dict[str | StepId, Episode] = {}
    for step in steps:
        episodes.setdefault(_conversation(step) or step.id, Episode(run, [])).steps.append(step)
    return list(episodes.values())


def episode_of(run: Run, step: Step) -> Episode:
    if thread := _conversation(step):
        return Episode(run, [other for other in run.spend.steps if other.started.thread == thread])
    return Episode(run, [step])


def _conversation(step: Step) -> str | None:
    return None if step.started.kind == "rollout" else step.started.thread
