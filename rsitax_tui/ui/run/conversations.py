"""A conversation is what is read as one transcript: a rollout, or a thread of calls in an update.

The filter of the Tasks tab picks conversations by their kind and by their text.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from textual.content import Content

from rsitax_tui.core.categories import TAX_CATEGORIES
from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import printable
from rsitax_tui.journal.events import StepId
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import briefing_of, read_turns
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step, Tally
from rsitax_tui.reports.wording import readable, tokens
from rsitax_tui.ui.run.turns import passages_of
from rsitax_tui.ui.symbols import GLYPHS, colour, glyph
from rsitax_tui.ui.widgets.strip import MARKS
from rsitax_tui.ui.widgets.text import MUTED, Piece, joined, label, spread

_MARKS = {**MARKS, "answered": (" ", "")}


@dataclass(frozen=True)
class Conversation:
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
            # A crash in a re-run can decide a candidate's fate, so it must not pass for a plain failure.
            is_error = outcome.error or (outcome.ending == "crashed" and not last.scored)
            return "solved" if outcome.solved else "error" if is_error else "failed"
        return "running" if last.running else "interrupted" if last.abandoned else "answered"

    @property
    def mark(self) -> Content:
        return Content.styled(*_MARKS[self.status])

    @property
    def stage(self) -> str:
        return readable(self.first.started.stage)

    @property
    def subject(self) -> str:
        """A rollout's task, or a conversation's stage."""
        position = self.first.started.position
        return f"{position} {self.run.task(position).name}" if self.is_rollout and position else self.stage

    @property
    def artifact(self) -> str:
        """What it was run for, which its spend may since have been moved away from."""
        named = self.run.artifacts.get(self.first.started.artifact or "")
        if self.first.part_of:
            named = self.run.artifact_of(self.first)
        return named.name if named else ""

    @property
    def length(self) -> str:
        calls = self.first.spend.calls if self.first.part_of else len(self.steps)
        return counted(self.first.turns, "turn") if self.is_rollout else counted(calls, "call")

    def banner(self) -> Content:
        """Says who is paying, and for what."""
        started, category = self.first.started, self.first.category
        name = Content.styled(f"{GLYPHS[category]} {category.label.upper()}", f"bold {colour(category)}")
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
        return name + "  " + joined([*what, "inherited" if self.first.inherited else None])

    def line(self, width: int) -> Content:
        """Its row in a list."""
        about = joined([label(self.stage) if self.is_rollout else None, label(self.artifact)])
        aside = "" if self.first.scored else Content("  ") + about.stylize_before(MUTED)
        left = Content.assemble(glyph(self.first.category), " ", self.mark, " ", label(self.subject), aside)
        return spread(left, (tokens(self.spend), MUTED), width)


def conversations_of(run: Run, steps: Iterable[Step]) -> list[Conversation]:
    conversations: dict[str | StepId, Conversation] = {}
    for step in steps:
        conversations.setdefault(_thread(step) or step.id, Conversation(run, [])).steps.append(step)
    return list(conversations.values())


def conversation_of(run: Run, step: Step) -> Conversation:
    if thread := _thread(step):
        return Conversation(run, [other for other in run.spend.steps if other.started.thread == thread])
    return Conversation(run, [step])


def _thread(step: Step) -> str | None:
    return None if step.started.kind == "rollout" else step.started.thread


KINDS = (
    *("solved", "failed", "error", "running", "interrupted"),
    *("scored", "rerun", "call", "inherited", "estimated"),
    *TAX_CATEGORIES,
)
_SPELLINGS = {"re-run": "rerun", "re-runs": "rerun", "reruns": "rerun", "calls": "call", "errors": "error"}


@dataclass(frozen=True)
class Query:
    kinds: frozenset[str] = frozenset()
    phrase: str = ""

    @classmethod
    def parse(cls, text: str) -> "Query":
        """What is in quotes is never taken for a kind."""
        before, _, quoted = text.lower().partition('"')
        quoted, _, after = quoted.partition('"')
        words = {word: _SPELLINGS.get(word, word) for word in f"{before} {after}".split()}
        others = [word for word in f"{before} {after}".split() if words[word] not in KINDS]
        return cls(frozenset(words.values()) & frozenset(KINDS), " ".join([*others, quoted]).strip())

    def __bool__(self) -> bool:
        return bool(self.kinds or self.phrase)

    def is_of_kind(self, conversation: Conversation) -> bool:
        step = conversation.first
        kinds = {
            conversation.status,
            step.category,
            "scored" if step.scored else "rerun" if conversation.is_rollout else "call",
            "inherited" if step.inherited else None,
            "estimated" if conversation.spend.estimated else None,
        }
        return self.kinds <= kinds

    def names(self, conversation: Conversation) -> bool:
        return self.phrase in f"{conversation.subject} {conversation.stage} {conversation.artifact}".lower()


def mentions(journal: Journal, conversation: Conversation, phrase: str) -> bool:
    """Whether anything that its transcript shows holds `phrase`, which is in lower case."""
    return any(phrase in printable(text).lower() for text in _texts_of(journal, conversation))


def _texts_of(journal: Journal, conversation: Conversation) -> Iterator[str]:
    briefing, outcome = briefing_of(journal, conversation.first.started), conversation.first.outcome
    yield from (briefing.instruction, briefing.system, briefing.guidance)
    yield from map(journal.text, filter(None, [briefing.offered, outcome.verifier_log if outcome else None]))
    for step in conversation.steps:
        for turn in step.shown_turns(read_turns(journal, (step.part_of or step).id)):
            yield from (
                passage.text for passage in passages_of(turn, with_prompt=not conversation.is_rollout)
            )
