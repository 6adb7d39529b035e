"""What other releases did in a run, and how this release recognises it.

A task or update that another release finished stands as it was recorded. Today's method is run over it only
to rebuild what it remembers. It may now decide otherwise there, and so name its artifacts otherwise from
then on. Re-runs and harnesses are therefore known by their content too.
"""

from collections import Counter, defaultdict

from rsitax_tui.core.place import Place
from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.engine.history import FinishedStep, History, scored_key
from rsitax_tui.journal.events import (
    ArtifactNamed,
    ArtifactProposed,
    Decided,
    Event,
    StepStarted,
    UpdateEnded,
)


class EarlierWork:
    def __init__(self, history: History) -> None:
        self._journal = history.journal
        events = history.of_other_releases()
        self._said = Counter(_subject(event, place) for place, event in events)
        self._settled = {place for place, event in events if isinstance(event, UpdateEnded)}
        self._reruns: dict[tuple[object, ...], list[FinishedStep]] = defaultdict(list)
        for key, step in history.finished_steps.items():
            if step.id > history.release_since:
                continue
            if key == scored_key(step.place.position):
                self._settled.add(step.place)
            elif step.started.kind == "rollout":
                self._reruns[_content(step.started, step.place)].append(step)
        self._harnesses = self._deployed_harnesses([event for _, event in events])

    def settled(self, place: Place) -> bool:
        """Whether another release finished this task or update, so that nothing more is spent there."""
        return place in self._settled

    def said(self, event: Event, place: Place) -> bool:
        """Whether another release said the same thing, perhaps in other words. Each answers once."""
        subject = _subject(event, place)
        if not self._said[subject]:
            return False
        self._said[subject] -= 1
        return True

    def claim(self, step: FinishedStep) -> None:
        """Takes note of a step that was found by its key. It then stands in for no other re-run."""
        steps = self._reruns.get(_content(step.started, step.place), [])
        if step in steps:
            steps.remove(step)

    def same_rerun(self, started: StepStarted, place: Place) -> FinishedStep | None:
        """A re-run of this task under this state that was filed under another artifact. Each answers once."""
        steps = self._reruns.get(_content(started, place), [])
        step = next((step for step in steps if step.started.artifact != started.artifact), None)
        if step:
            self.claim(step)
        return step

    def artifact_of(self, chain: str, harness: str | None) -> str | None:
        """The artifact under which another release deployed this harness."""
        return self._harnesses.get((chain, harness)) if harness else None

    def _deployed_harnesses(self, events: list[Event]) -> dict[tuple[str, str | None], str]:
        chains = {event.artifact: event.chain for event in events if isinstance(event, ArtifactNamed)}
        states = {event.artifact: event.state for event in events if isinstance(event, ArtifactProposed)}
        harnesses: dict[tuple[str, str | None], str] = {}
        for event in events:
            if isinstance(event, Decided) and event.verdict == "deployed" and event.artifact in states:
                source = self._journal.state(states[event.artifact]).get(HARNESS_FILE)
                # A later note's state holds the same harness, but did not make it.
                harnesses.setdefault((chains[event.artifact], source), event.artifact)
        return harnesses


def _subject(event: Event, place: Place) -> tuple[object, ...]:
    return place, type(event), getattr(event, "artifact", None)


def _content(started: StepStarted, place: Place) -> tuple[object, ...]:
    return place, started.stage, started.position, started.state and started.state.digest
