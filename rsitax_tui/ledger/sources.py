"""The call that wrote a line, and the tasks that it was learned from, found in the update's prompts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import text_of, tool_calls_of
from rsitax_tui.journal.events import CallEnded, CallStarted, TerminalUsed
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.origin import Writing
from rsitax_tui.ledger.parts import Artifact, Task, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step

_SHORTEST_QUOTE = 12
_FEWEST_WORDS = 3
_RECOGNISABLE_CHARACTERS = 40


@dataclass(frozen=True)
class Source:
    task: Task
    step: Step
    """Its scored rollout, or the re-run that the update made in order to read it."""
    quoted: bool
    """The update's prompts hold words that only this task has, or there was no other task to read."""
    echo: str
    """The longest stretch of the line that the rollout holds too, if that is much of the line."""


def sources_of(journal: Journal, run: Run, writing: Writing, line: str) -> list[Source]:
    """The tasks that the prompts quote. If they quote none, all that the method was allowed to read."""
    steps = {task: step for task in _support(run, writing) if (step := _read_as(task, writing))}
    own, seen = {}, {}
    for task, step in steps.items():
        said, got = _rollout(journal, step)
        own[task] = f"{journal.text(task.instruction)}\n{said}"
        seen[task] = f"{own[task]}\n{got}"
    # The old state is in the prompts too, and may hold a command that one of the tasks happened to run.
    known = "\n".join(journal.state(writing.parents[0]).values()) if len(steps) > 1 else ""

    def is_quoted(task: Task, prompts: str) -> bool:
        others = [known, *(text for other, text in seen.items() if other is not task)]
        phrases = (
            phrase for phrase in map(str.strip, own[task].split("\n")) if len(phrase) >= _SHORTEST_QUOTE
        )
        return any(phrase in prompts and not any(phrase in text for text in others) for phrase in phrases)

    quoted = list(steps) if len(steps) == 1 else []
    # An update may write each line from another task, so the calls nearest to the line speak first.
    for calls in () if quoted else _nearest_first(writing, writer_of(journal, writing, line)):
        prompts = _prompts(journal, calls)
        if quoted := [task for task in steps if is_quoted(task, prompts)]:
            break
    return [Source(task, steps[task], bool(quoted), _echo(line, seen[task])) for task in quoted or steps]


def writer_of(journal: Journal, writing: Writing, line: str) -> Step | None:
    """The first call whose reply holds the line's end, or else the last that wrote anything down."""
    asked = [step for step in _asked(writing.artifact or writing.update) if step.place == writing.place]
    writers = [step for step in asked if step.category is Category.WRITE] or asked
    ending = line[-_RECOGNISABLE_CHARACTERS:]
    step = next(
        (step for step in writers if ending in _replies(journal, step)), writers[-1] if writers else None
    )
    return step and (step.part_of or step)


def _asked(owner: Artifact | Update | None) -> list[Step]:
    return [step for step in owner.spend.steps if step.started.kind == "ask"] if owner else []


def _replies(journal: Journal, step: Step) -> str:
    events = (entry.event for entry in journal.details(step.id))
    stored = journal.texts(event.reply for event in events if isinstance(event, CallEnded) and event.reply)
    replies = [json.loads(text) for text in stored.values()]
    calls = (call for reply in replies for call in tool_calls_of(reply))
    arguments = (str(value) for call in calls for value in (call.arguments or {}).values())
    return "\n".join([*map(text_of, replies), *arguments])


def _nearest_first(writing: Writing, writer: Step | None) -> list[tuple[Step, ...]]:
    """The writer's conversation, every call for the same candidate, and every call of the update."""
    own = _asked(writing.artifact or writing.update)
    thread = writer.started.thread if writer else None
    talk = [step for step in own if step is writer or (thread and step.started.thread == thread)]
    return list(dict.fromkeys(map(tuple, (talk, own, _asked(writing.update)))))


def _support(run: Run, writing: Writing) -> list[Task]:
    decided = [d.update for d in writing.artifact.decisions if d.update] if writing.artifact else []
    update = writing.update or (run.update(decided[0]) if decided else None)
    if update is None:
        return []
    ours = (task for task in run.tasks[: update.after] if task.chain == update.chain)
    earlier = [task for task in ours if task.outcome and not task.outcome.withheld]
    # A memory is made from the one task that it follows.
    support = (
        1
        if run.method.learns in ("memories", "memory")
        else run.method.parameters.get("support", run.spec.window)
    )
    return earlier[-int(support) :]


def _read_as(task: Task, writing: Writing) -> Step | None:
    explored = (step for step in reversed(task.reruns.steps) if step.category is Category.EXPLORE)
    return next((step for step in explored if step.place == writing.place and step.outcome), task.step)


def _rollout(journal: Journal, step: Step) -> tuple[str, str]:
    """What the agent ran, and all that came back."""
    events = [entry.event for entry in journal.details(step.id)]
    commands = [event for event in events if isinstance(event, TerminalUsed)]
    log = [step.outcome.verifier_log] if step.outcome and step.outcome.verifier_log else []
    typed, shown = [each.keystrokes for each in commands], [*(each.output for each in commands), *log]
    texts = journal.texts([*typed, *shown])
    return "\n".join(texts[text] for text in typed), "\n".join(texts[text] for text in shown)


def _prompts(journal: Journal, asked: Sequence[Step]) -> str:
    events = (entry.event for step in asked for entry in journal.details(step.id))
    added = [text for event in events if isinstance(event, CallStarted) for text in event.add]
    return "\n".join(text_of(json.loads(message)) for message in journal.texts(added).values())


def _echo(line: str, text: str) -> str:
    words, text = line.lower().split(), text.lower()
    longest: list[str] = []
    start = 0
    for stop in range(1, len(words) + 1):
        while start < stop and " ".join(words[start:stop]) not in text:
            start += 1
        longest = max(longest, words[start:stop], key=len)
    return " ".join(longest) if len(longest) >= max(_FEWEST_WORDS, len(words) // 3) else ""
