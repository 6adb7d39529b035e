"""A conversation as rows that fold, and the pane in which they are read."""

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from math import ceil

from textual.content import Content

from rsitax_tui.core.chat import Usage
from rsitax_tui.core.figures import counted, duration, percent, short_count
from rsitax_tui.journal.events import CallStarted, CheckResult, Entry, Outcome, Progressed, StepId, Waited
from rsitax_tui.journal.transcript import Turn, briefing_of, turns_of
from rsitax_tui.ledger.carrying import fixed_prompt_share, fixed_prompt_tokens
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.steps import Step, Tally
from rsitax_tui.reports.wording import cost, readable, tokens
from rsitax_tui.ui.run.conversations import Conversation, conversations_of
from rsitax_tui.ui.run.panes import BLANK, Link, Pane, ToArtifact, ToVersion, heading
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.run.request import RequestScreen
from rsitax_tui.ui.run.summaries import conversation_row
from rsitax_tui.ui.run.turns import Passage, as_text, draw_passages, lead, passages_of
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.text import MUTED, WARNING, hanging, joined, label, spread


@dataclass(frozen=True)
class Fold:
    """The value of a row that Enter opens and closes."""

    passages: Callable[[], list[Passage]]
    call: int | None = None


class TranscriptRows:
    """Reads each detail once, and a turn's texts only when it is drawn. `phrase` opens what holds it."""

    def __init__(self, playback: Playback, phrase: str = "") -> None:
        self._playback, self._journal = playback, playback.journal
        self._phrase = phrase
        self._details: dict[StepId, list[Entry]] = {}
        self._complete: set[StepId] = set()
        self._fixed: dict[StepId, int | None] = {}
        self._notes: dict[int, tuple[int, Turn]] = {}
        self._toggled: set[Hashable] = set()
        self._rows: dict[Hashable, Row] = {}

    def toggle(self, key: Hashable) -> None:
        self._toggled ^= {key}

    def holds_phrase(self, fold: Fold) -> bool:
        return bool(self._phrase) and self._phrase in as_text(fold.passages()).lower()

    def folded(self, verb: str, text: Callable[[], str], style: str = "") -> Row:
        return self._row(verb, None, "", Fold(lambda: [Passage(verb, text(), style)]), None)

    def briefing(self, step: Step) -> Iterator[Row]:
        """What the method added to the task."""
        briefing = briefing_of(self._journal, step.started)
        for verb, text in (("system", briefing.system), ("given", briefing.guidance)):
            if text:
                yield self.folded(verb, partial(str, text), MUTED)
        if briefing.offered:
            yield self.folded("files", partial(self._journal.text, briefing.offered), MUTED)

    def turns(self, conversation: Conversation) -> Iterator[Row]:
        numbers = count(1)
        for step in conversation.steps:
            turns = step.shown_turns(turns_of(self._journal, self._details_of(step.part_of or step)))
            yield from self._fixed_prompt(step, turns)
            for turn in turns:
                if not (turn.unended and step.running):
                    numbered = turn.answered and (turn.purpose == "agent") is conversation.is_rollout
                    number = str(next(numbers)) if numbered else ""
                    yield self._turn(turn, number, with_prompt=not conversation.is_rollout)

    def ending(self, conversation: Conversation) -> Iterator[Row]:
        step = conversation.steps[-1]
        if step.running:
            yield self._activity(step)
        elif step.outcome:
            verdict = joined([conversation.mark + f" {conversation.status}", *_remarks(step.outcome)])
            yield Row(partial(hanging, lead("", "graded"), verdict))
            if log := step.outcome.verifier_log:
                yield self.folded("log", partial(self._journal.text, log))
            for name, check in step.outcome.checks.items():
                yield self._row(("check", name), None, "", Fold(partial(self._check, name, check)), None)
        elif step.abandoned:
            text = "Interrupted. What it spent stays on the ledger."
            yield Row(partial(hanging, lead("", "ended"), (text, WARNING)))

    def _check(self, name: str, check: CheckResult) -> list[Passage]:
        result = {True: "passed", False: "failed", None: "does not count"}[check.passed]
        heading = Passage("check", f"{name} {result}", WARNING if check.passed is False else "")
        log = self._journal.text(check.log)
        return [heading, Passage("log", log)] if log.strip() else [heading]

    def request_note(self, call: int) -> str:
        if call not in self._notes:
            return ""
        fixed, turn = self._notes[call]
        share = fixed_prompt_share(fixed, [turn])
        return f"{_fixed_tokens(fixed)} · {percent(share)} of this request" if share else ""

    def _fixed_prompt(self, step: Step, turns: list[Turn]) -> Iterator[Row]:
        if not step.turns or not any(turn.outside for turn in turns):
            return
        if step.id not in self._fixed:
            self._fixed[step.id] = fixed_prompt_tokens(self._journal, step)
        if (fixed := self._fixed[step.id]) and (share := fixed_prompt_share(fixed, turns)):
            self._notes |= {turn.call: (fixed, turn) for turn in turns}
            text = f"{_fixed_tokens(fixed)} · {percent(share)} of its input"
            yield Row(partial(hanging, lead("", "fixed"), (text, MUTED)))

    def _details_of(self, step: Step) -> list[Entry]:
        details = self._details.setdefault(step.id, [])
        if step.id not in self._complete:
            details += self._journal.details(
                step.id, details[-1].seq if details else 0, self._playback.whole.seq
            )
            if step.ended_seq:
                self._complete.add(step.id)
        return details

    def _turn(self, turn: Turn, number: str, *, with_prompt: bool) -> Row:
        passages = partial(passages_of, turn, with_prompt=with_prompt)
        fold = Fold(passages, turn.call if turn.started else None)
        usage = turn.ended.usage if turn.ended else None
        return self._row(turn.call, (len(turn.uses), bool(usage)), number, fold, usage)

    def _row(self, key: Hashable, stage: Hashable, number: str, fold: Fold, usage: Usage | None) -> Row:
        """A row keeps its drawn lines for as long as its `stage` and its fold stay the same."""
        toggled = key in self._toggled
        if (key, stage, toggled) not in self._rows:
            read_once = Fold(cache(fold.passages), fold.call)

            def draw(width: int) -> list[Content]:
                found = self.holds_phrase(read_once)
                lines = draw_passages(number, read_once.passages(), usage, width, whole=toggled != found)
                if not found:
                    return lines
                pattern = re.compile(re.escape(self._phrase), re.IGNORECASE)
                return [line.highlight_regex(pattern, style=f"reverse {WARNING}") for line in lines]

            self._rows[key, stage, toggled] = Row(draw, key, read_once)
        return self._rows[key, stage, toggled]

    def _activity(self, step: Step) -> Row:
        words, style, since = activity_of(step, self._playback.now)
        if self._playback.whole.status == "paused":
            words, style, since = "paused", WARNING, ""
        line = lead("", "…") + label(words, style)
        return Row(lambda width: spread(line, (since, MUTED), width))


def _fixed_tokens(fixed: int) -> str:
    return f"~{short_count(fixed)} tokens of its own prompt and tools"


def activity_of(step: Step, now: float) -> tuple[str, str, str]:
    """What a running step is doing, its style, and for how long."""
    at, event = step.activity[1:] if step.activity else (step.started_at, None)
    seconds = max(now - at, 0)
    since = "" if seconds < 1 else f"{seconds:.0f}s" if seconds < 60 else duration(seconds)
    match event:
        case Waited():
            left = ceil(max(event.seconds - seconds, 0))
            return f"{event.reason}, retry {event.attempt}/{event.attempts} in {left}s", WARNING, ""
        case CallStarted():
            return "waiting for backbone", MUTED, since
        case Progressed():
            return event.text, MUTED, since
        case None if step.started.kind == "rollout":
            return "starting the sandbox", MUTED, since
    return "working", MUTED, since


def _remarks(outcome: Outcome) -> Iterator[Content]:
    if outcome.reward not in (None, 0, 1):
        yield Content(f"reward {outcome.reward:g}")
    if outcome.ending != "completed":
        yield label(outcome.detail or readable(outcome.ending), WARNING)
    if outcome.error and outcome.error != outcome.detail:
        yield label(outcome.error, WARNING)


class TranscriptPane(Pane):
    """`redraw` is called when a row has been opened or closed."""

    def __init__(self, playback: Playback, redraw: Callable[[], None], *, id: str) -> None:
        super().__init__(id)
        self.transcript = TranscriptRows(playback)
        self._playback, self._redraw_tab = playback, redraw
        self._subject: Hashable = None

    def turn_to(self, subject: Hashable, phrase: str = "") -> bool:
        """True if that is not what it was showing."""
        changed = (subject, phrase) != self._subject
        if changed:
            self._subject, self.transcript = (subject, phrase), TranscriptRows(self._playback, phrase)
        return changed

    @property
    def _fold(self) -> Fold | None:
        return self.current.value if self.current and isinstance(self.current.value, Fold) else None

    @property
    def call(self) -> int | None:
        """The call under the cursor, or else the first."""
        folds = (
            row.value for row in [*filter(None, [self.current]), *self.rows] if isinstance(row.value, Fold)
        )
        return next((fold.call for fold in folds if fold.call), None)

    def to_copy(self) -> tuple[str, str]:
        if fold := self._fold:
            return as_text(fold.passages()), "the turn" if fold.call else "the text"
        return self.all_to_copy()

    def all_to_copy(self) -> tuple[str, str]:
        folds = [row.value for row in self.rows if isinstance(row.value, Fold)]
        text = "\n\n".join(as_text(fold.passages()) for fold in folds)
        return (text, "the transcript") if folds else super().to_copy()

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        if isinstance(chosen.row.value, Fold):
            self.transcript.toggle(chosen.row.key)
            self._redraw_tab()
            self.select(chosen.row.key)

    def show_request(self) -> None:
        if call := self.call:
            self.app.push_screen(RequestScreen(self._playback, call, self.transcript.request_note(call)))


_MOST_CARRIED = 4


def title_of(conversation: Conversation) -> Content:
    status = conversation.mark + f" {conversation.status}" if conversation.status != "answered" else None
    return joined([label(conversation.subject), status])


def totals_of(conversation: Conversation) -> Content:
    spend, ended = conversation.spend, conversation.steps[-1].ended_at
    return joined(
        [
            conversation.length,
            f"{tokens(spend)} tokens",
            cost(spend.total) if conversation.run.usd is not None else None,
            duration(ended - conversation.first.started_at) if ended else None,
            "inherited" if conversation.first.inherited else None,
        ]
    )


def conversation_page(
    playback: Playback, transcript: TranscriptRows, conversation: Conversation
) -> list[Row]:
    run, step = conversation.run, conversation.first
    task = run.task(step.started.position) if conversation.is_rollout and step.started.position else None
    rows = []
    if task:
        rows.append(transcript.folded("task", partial(playback.journal.text, task.instruction)))
    rows += [*_given(conversation, task), *transcript.briefing(step), BLANK]
    rows += [*transcript.turns(conversation), *transcript.ending(conversation)]
    if task and step.scored:
        others = Tally(other for other in task.spend.steps if other is not step)
        sections = {
            "Other tries": others,
            "Tax paid to brief it": task.briefing,
            "Re-run as tax": task.reruns,
        }
        for title, spend in sections.items():
            if spend.steps:
                rows += [BLANK, heading(title, (tokens(spend), "bold"))]
                rows += map(conversation_row, conversations_of(run, spend.steps))
    return rows


def _given(conversation: Conversation, task: Task | None) -> Iterator[Row]:
    run, started = conversation.run, conversation.first.started
    if not conversation.first.scored:
        if artifact := run.artifact_of(conversation.first):
            yield _link("for", label(artifact.name), ToArtifact(artifact.id))
    elif task and task.version and run.method.learns != "nothing":
        names = [label(run.artifacts[id].name) for id in started.carries if id in run.artifacts]
        more = counted(len(names) - _MOST_CARRIED, "other") if len(names) > _MOST_CARRIED else None
        carried = joined([*names[:_MOST_CARRIED], more], ", ") or Content.styled("nothing learned", MUTED)
        yield _link("state", joined([f"v{task.version.number}", carried]), ToVersion(task.version.number))


def _link(verb: str, text: Content, link: Link) -> Row:
    return Row(partial(hanging, lead("", verb), text.stylize_before("$primary")), link, link)
