"""Where one line of a state came from, which tasks have carried it since, and what that has cost."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache

from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import text_of
from rsitax_tui.core.place import Place
from rsitax_tui.core.state import HARNESS_FILE, State
from rsitax_tui.journal.events import StateRef, TextId
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import turns_of
from rsitax_tui.ledger.carrying import DISTINCT_CHARACTERS
from rsitax_tui.ledger.cost import carrying_of
from rsitax_tui.ledger.parts import Artifact, Task, Update, Version
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step

# A playbook's bullet is still the same line when only its counts have changed.
_COUNTS = re.compile(r"\b(helpful|harmful)=\d+")
_BULLETS_HEAD = re.compile(r"\[\S+\] helpful=\d+ harmful=\d+ :: ")
_DESCRIPTION = "description:"


@dataclass(frozen=True)
class StateLine:
    state: StateRef
    path: str
    number: int
    """From 1."""


@dataclass(frozen=True, eq=False)
class Writing:
    """How a state came about. With neither an update nor an artifact, it was edited in a fork."""

    state: StateRef
    parents: Sequence[StateRef]
    """What it may have been made from, the likeliest first."""
    place: Place
    chain: str | None
    update: Update | None
    artifact: Artifact | None
    version: Version | None

    @property
    def deployed(self) -> bool:
        return bool(self.version or (self.artifact and self.artifact.verdict == "deployed"))

    @property
    def last_call(self) -> Step | None:
        """The last step that wrote something for this change, or else the last that asked a model."""
        owner = self.artifact or self.update
        steps = owner.spend.steps if owner else []
        asked = [step for step in steps if step.started.kind == "ask" and step.place == self.place]
        writers = [step for step in asked if step.category is Category.WRITE] or asked
        return (writers[-1].part_of or writers[-1]) if writers else None


@dataclass(frozen=True)
class Carrier:
    task: Task
    tokens: float = 0
    usd: float = 0


@dataclass(frozen=True)
class Origin:
    line: StateLine
    text: str
    writing: Writing | None
    """None for a line that the run started with."""
    dropped: Version | None
    """The version from which on the line was gone."""
    carriers: list[Carrier]
    sent: bool
    """It was in the briefing of each request. If not, it lay in a file or is part of a harness."""

    @property
    def tokens(self) -> int:
        return round(sum(carrier.tokens for carrier in self.carriers))

    @property
    def usd(self) -> float:
        return sum(carrier.usd for carrier in self.carriers)


def origin_of(journal: Journal, run: Run, line: StateLine, seen_at: Place | None = None) -> Origin:
    """One state can come about more than once. `seen_at` picks the latest time up to that place."""
    file, writings = _File(journal, run, line.path), _writings(run)
    index, first = _written_by(run, file, writings, line, seen_at)
    writing = None if index is None else writings[index]
    later = [
        each
        for each in writings[0 if index is None else index + 1 :]
        if not writing or each.chain == writing.chain
    ]
    if run.method.learns == "memories" and writing and writing.artifact:
        # A memory stays in the bank for good, and goes only to the tasks that retrieve it.
        holders, dropped = dict.fromkeys(writing.artifact.uses, first), None
    else:
        held = _held(file, first, later)
        holders, dropped = dict(_holders(run, writing, held)), _dropped(run, writing, held)
    carriers, sent = _carriers(journal, run, file, holders)
    return Origin(line, file.text(line), writing, dropped, carriers, sent)


class _File:
    """One path through all the states of a run. Each version of it is read once."""

    def __init__(self, journal: Journal, run: Run, path: str) -> None:
        self.path, self._journal = path, journal
        self._unedited = run.started.seed_harness if path == HARNESS_FILE else None
        self._id, self._lines, self._keys = cache(self._id_in), cache(self._read), cache(self._compared_as)

    def _id_in(self, files: TextId) -> TextId | None:
        text: TextId | None = self._journal.message(files).get(self.path, self._unedited)
        return text

    def _read(self, text: TextId | None) -> list[str]:
        return [] if text is None else [line.strip() for line in self._journal.text(text).split("\n")]

    def _compared_as(self, text: TextId | None) -> list[str]:
        return [_COUNTS.sub(r"\1", line) for line in self._lines(text)]

    def keys(self, state: StateRef) -> list[str]:
        return self._keys(self._id(state.files))

    def text(self, line: StateLine) -> str:
        return self._lines(self._id(line.state.files))[line.number - 1]

    def follow(self, line: StateLine, into: StateRef) -> StateLine | None:
        """The same line in another state."""
        ours, theirs, index = self.keys(line.state), self.keys(into), line.number - 1
        if ours is theirs:
            return StateLine(into, self.path, line.number)
        if ours[index] not in theirs:
            return None
        if ours.count(ours[index]) == theirs.count(ours[index]) == 1:
            return StateLine(into, self.path, theirs.index(ours[index]) + 1)
        # Code repeats lines such as `else:`, and only their neighbours tell them apart.
        for start, other, size in SequenceMatcher(None, ours, theirs).get_matching_blocks():
            if start <= index < start + size:
                return StateLine(into, self.path, other + index - start + 1)
        return None


def _writings(run: Run) -> list[Writing]:
    """Every candidate, and every version that was none, in the order of the stream."""
    versions = {(version.chain, version.state.digest): version for version in reversed(run.versions)}
    updates = {update.number: update for update in run.updates}
    writings, proposed = [], set()
    earlier: defaultdict[Place, list[StateRef]] = defaultdict(list)
    for artifact in run.artifacts.values():
        if (proposal := artifact.proposal) and artifact.base:
            update, key = updates.get(proposal.update or 0), (artifact.chain, proposal.state.digest)
            place = update.place if update else _briefed_at(artifact)
            parents = [artifact.base.state, *_tested_in(run, update), *reversed(earlier[place])]
            # An update may build its state up in steps, each of which is a candidate.
            was_kept = any(made.verdict == "kept" for made in artifact.decisions)
            earlier[place] += [proposal.state] * (was_kept or artifact.verdict != "rejected")
            writings.append(
                Writing(proposal.state, parents, place, artifact.chain, update, artifact, versions.get(key))
            )
            proposed.add(key)
    for version in run.versions:
        if version.base and not (version.update and (version.chain, version.state.digest) in proposed):
            update, place = updates.get(version.update or 0), Place.of_update(version.after)
            writings.append(
                Writing(version.state, [version.base.state], place, version.chain, update, None, version)
            )
    return sorted(writings, key=lambda writing: writing.place)


def _briefed_at(artifact: Artifact) -> Place:
    """For what was written outside any update, as a memory is whose writing a relief put off."""
    asked = [step.place for step in artifact.spend.steps if step.started.kind == "ask"]
    return asked[0] if asked else artifact.uses[0].place if artifact.uses else Place.of_task(1)


def _tested_in(run: Run, update: Update | None) -> Iterator[StateRef]:
    """Earlier candidates that it ran again, since a search may build on one that is not deployed."""
    for artifact in dict.fromkeys(map(run.artifact_of, update.spend.steps)) if update else ():
        if update and artifact and artifact.proposal and artifact.proposal.update != update.number:
            yield artifact.proposal.state


def _written_by(
    run: Run, file: _File, writings: list[Writing], line: StateLine, seen_at: Place | None
) -> tuple[int | None, StateLine]:
    """The index of the writing that first had it, and the line as that one had it."""
    by_digest: defaultdict[str, list[int]] = defaultdict(list)
    for index, writing in enumerate(writings):
        by_digest[writing.state.digest].append(index)
    alike = by_digest[line.state.digest]
    seen = [index for index in alike if seen_at is None or writings[index].place <= seen_at] or alike[:1]
    while seen and line.state.digest != run.started.state.digest:
        index = seen[-1]
        inherited = (file.follow(line, parent) for parent in writings[index].parents)
        if not (before := next(filter(None, inherited), None)):
            return index, line
        line, seen = before, [earlier for earlier in by_digest[before.state.digest] if earlier < index]
    return None, line


def _held(file: _File, first: StateLine, later: Sequence[Writing]) -> dict[str, StateLine]:
    """By digest, the states that have the line from `first`. One that learned it anew is not among them."""
    held = {first.state.digest: first}
    for writing in later:
        if writing.version or (writing.artifact and writing.artifact.verdict != "rejected"):
            parents = (held[parent.digest] for parent in writing.parents if parent.digest in held)
            if line := next(filter(None, (file.follow(parent, writing.state) for parent in parents)), None):
                held.setdefault(writing.state.digest, line)
    return held


def _holders(
    run: Run, writing: Writing | None, held: dict[str, StateLine]
) -> Iterator[tuple[Task, StateLine]]:
    for task in run.tasks:
        since = not writing or (task.chain == writing.chain and task.place >= writing.place)
        if since and task.version and task.version.state.digest in held:
            line = held[task.version.state.digest]
            if State({line.path: ""}).for_chain(task.chain):
                yield task, line


def _dropped(run: Run, writing: Writing | None, held: dict[str, StateLine]) -> Version | None:
    if writing is None and run.several_chains:
        return None
    dropped = None
    for version in run.versions[1:]:
        if writing and (version.chain != writing.chain or Place.of_update(version.after) < writing.place):
            continue
        if version.state.digest in held:
            dropped = None
        elif version.base and version.base.state.digest in held:
            dropped = version
    return dropped


def _carriers(
    journal: Journal, run: Run, file: _File, holders: dict[Task, StateLine]
) -> tuple[list[Carrier], bool]:
    """Where some tasks were sent the line, a task whose state only held it did not carry it."""
    if file.path == HARNESS_FILE:
        # The record does not say which of its lines a harness sent.
        return [Carrier(task) for task in holders], False
    steps = {task: task.step for task in holders if task.step}
    if run.started.agent:
        # An outside agent chooses what it sends, and one task's first request stands for all.
        first = next((step for step in steps.values() if step.outcome), None)
        opening = _opening(journal, first) if first else ""
        sizes = {task: _in_briefing(file.text(line), opening) for task, line in holders.items()}
    else:
        stored = journal.texts(filter(None, (step.started.briefing for step in steps.values())))
        briefings = {id: json.loads(text) for id, text in stored.items()}
        sizes = {
            task: _in_briefing(
                file.text(holders[task]), "\n".join(filter(None, (given["system"], given["guidance"])))
            )
            for task, step in steps.items()
            if (given := briefings.get(step.started.briefing or 0))
        }
    if not any(sizes.values()):
        return [Carrier(task) for task in holders], False
    return [Carrier(task, *carrying_of(run, task, size)) for task, size in sizes.items() if size], True


def _in_briefing(line: str, briefing: str) -> int:
    """Characters, with the line's end. Of a skill, the agent is told the description alone."""
    if line.startswith(_DESCRIPTION) and line not in briefing:
        told = line.removeprefix(_DESCRIPTION).strip(" '\"")
        return len(told) * (told not in ("|", ">") and told in briefing)
    if line not in briefing:
        line = _BULLETS_HEAD.sub("", line)  # A small model gets a playbook's bullets bare.
    # A short line may be part of a longer one by luck.
    is_sent = line in briefing and (
        len(line) >= DISTINCT_CHARACTERS or line in map(str.strip, briefing.split("\n"))
    )
    return len(line) + (f"{line}\n" in briefing) if is_sent else 0


def _opening(journal: Journal, step: Step) -> str:
    turns = turns_of(journal, journal.details(step.id))
    calls = (turn.call for turn in turns if turn.started and not turn.aside)
    request = journal.request(call) if (call := next(calls, None)) else {"messages": []}
    return "\n".join([*map(text_of, request["messages"]), json.dumps(request.get("tools"))])
