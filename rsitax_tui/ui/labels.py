"""How a run and its parts are named on screen, the same in every view."""

from collections.abc import Mapping

from textual.content import Content

from rsitax_tui.core.figures import UNDEFINED, percent
from rsitax_tui.core.text import one_line
from rsitax_tui.journal.events import Fact
from rsitax_tui.journal.library import is_made_up
from rsitax_tui.ledger.parts import Artifact, Task, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.use import may_yet_be_used
from rsitax_tui.reports.wording import readable
from rsitax_tui.ui.player import Replay
from rsitax_tui.ui.symbols import badge
from rsitax_tui.ui.widgets.text import BAD, GOOD, MUTED, WARNING, joined, label

ERROR_CAUSES = ("backbone", "sandbox", "disk")


def name_of(run: Run) -> str:
    method = one_line(run.label) + (f" fork@{run.fork.after}" if run.fork else "")
    if not run.name:
        return method
    # A narrow column shows only the start.
    return f"{method} · {run.name}" if is_made_up(run.name) else f"{one_line(run.name)} · {method}"


def status_of(run: Run) -> Content:
    if run.status == "running":
        return Content.styled("● running", "$primary")
    if run.status == "finished":
        return Content.styled("finished", MUTED)
    if run.cause in ERROR_CAUSES:
        return Content.styled(f"! {run.cause} error", BAD)
    if run.status == "paused" and run.cause is None:
        return Content.styled("queued", MUTED)
    words = "stopped: budget" if run.cause == "budget" else run.status
    return Content.styled(words, BAD if run.status == "failed" else WARNING)


_VERDICT_STYLES = {"deployed": GOOD, "kept": "", "rejected": BAD}
_FRACTIONS = ("rate", "share", "cap")


def task_or_update_name(item: Task | Update) -> str:
    return f"task {item.position}" if isinstance(item, Task) else f"update {item.number}"


def times(speed: float | None) -> str:
    return "full speed" if speed is None else f"{speed:g}×"


def replay_badge(replay: Replay) -> Content:
    return badge("REPLAY PAUSED" if replay.paused else f"REPLAY {times(replay.speed)}", "$primary")


def fact(name: str, value: Fact) -> str:
    if value is None:
        return UNDEFINED
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if name.rpartition("_")[2] in _FRACTIONS:
        return percent(value)
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.3g}"


def facts_line(facts: Mapping[str, Fact]) -> Content:
    return joined(
        label(readable(name), MUTED) + " " + label(fact(name, value)) for name, value in facts.items()
    )


def verdict_of(run: Run, artifact: Artifact) -> Content:
    if any(step.running for step in artifact.spend.steps[-run.spec.parallel * 2 :]):
        return Content.styled("testing" if artifact.proposal else "drafting", WARNING)
    if artifact.verdict == "none":
        if artifact.is_starting_point:
            return Content.styled("starting point", MUTED)
        return Content.styled("proposed" if artifact.proposal else "", MUTED)
    return Content.styled(artifact.verdict, _VERDICT_STYLES[artifact.verdict])


def uses_of(run: Run, artifact: Artifact) -> Content:
    retrieved = run.method.learns == "memories"
    if artifact.uses:
        return Content(f"{'retrieved' if retrieved else 'used'} {len(artifact.uses)}×")
    word = "retrieved" if retrieved else "used"
    if may_yet_be_used(run, artifact):
        return Content.styled(f"not {word} yet", MUTED)
    return Content.styled(f"never {word}", WARNING)


def nothing_learned(run: Run) -> str:
    if run.method.own_files:
        return "Every task is given these files, and nothing changes them."
    if run.method.learns == "nothing":
        return f"{run.method.label} learns nothing. This is the baseline."
    if run.spec.freeze:
        return "Updates are frozen, so the state stays as it was given."
    if not run.updates:
        return "The stream is too short for an update."
    waiting = next((update for update in run.updates if not update.ended), None)
    if waiting is None:
        return "No update changed the state."
    if waiting.status == "running":
        return "Nothing learned yet."
    return f"{'First' if waiting is run.updates[0] else 'Next'} update after task {waiting.after}."
