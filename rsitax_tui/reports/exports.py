"""Writes exports to disk: a report, figures, a run's trajectories, or one of its states."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.state import as_bytes, is_program
from rsitax_tui.journal.events import StateRef
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step
from rsitax_tui.reports.agent_files import AgentFiles, agent_files
from rsitax_tui.reports.atif import trajectory
from rsitax_tui.reports.diffs import shown_state
from rsitax_tui.reports.render import as_json

_LONGEST_NAME_PART = 60


def export_text(text: str, path: Path) -> None:
    with _as_input_error(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)


def export_figures(runs: Sequence[Run], folder: Path) -> list[str]:
    """Replaces earlier figures in the folder, as a paper's build wants. Returns the files' names."""
    # Importing matplotlib takes a second.
    from rsitax_tui.reports.figures import figure_files

    if not (files := figure_files(runs)):
        raise InputError("These runs give no figure yet. Compare at least two, or let more tasks end.")
    with _as_input_error(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, picture in files.items():
            (folder / name).write_bytes(picture)
    return list(files)


def export_atif(run: Run, folder: Path) -> int:
    """One file for each try at a rollout, scored or re-run. Returns how many."""
    journal = Journal(run.path)
    rollouts = [step for step in run.steps.values() if step.started.kind == "rollout"]
    write_files(
        folder, ((_file_name(run, step), as_json(trajectory(journal, run, step))) for step in rollouts)
    )
    return len(rollouts)


def export_state(run: Run, state: StateRef, folder: Path) -> int:
    """As `run --state` reads it. Returns how many files it holds."""
    files = shown_state(Journal(run.path), run, state)
    _refuse_gits_own(files)
    write_files(folder, files.items())
    return len(files)


def export_files(run: Run, state: StateRef, folder: Path) -> AgentFiles:
    """The folder may be the repository itself, as long as none of the files is there yet."""
    exported = agent_files(run, state)
    _refuse_gits_own(exported.files)
    with _as_input_error(folder):
        if taken := [name for name in exported.files if os.path.lexists(folder / name)]:
            raise InputError(
                f"{folder / taken[0]} exists, and nothing is overwritten. Name a new folder, then merge."
            )
    _write(folder, exported.files.items())
    return exported


def find_state(run: Run, name: str | None) -> tuple[str, StateRef]:
    """A version such as `v3`, or a candidate's name; by default the newest version."""
    states = {f"v{version.number}": version.state for version in run.versions}
    if name is None:
        return states.popitem()
    wanted = name.strip().lower()
    if (number := re.fullmatch(r"v?0*([0-9]{1,9})", wanted)) and f"v{number[1]}" in states:
        return f"v{number[1]}", states[f"v{number[1]}"]
    proposed = [(artifact, artifact.proposal) for artifact in run.artifacts.values() if artifact.proposal]
    matches = [pair for pair in proposed if pair[0].id.lower() == wanted]
    matches = matches or [pair for pair in proposed if pair[0].name.lower() == wanted]
    if len(matches) > 1:
        raise InputError(f"'{name}' fits several candidates: {', '.join(a.id for a, _ in matches[:8])}.")
    if not matches:
        names = [artifact.name for artifact, _ in proposed[-8:]]
        hint = "" if number else suggestion(wanted, names)
        raise InputError(
            f"This run has no state '{name}'. Its versions are v0 to v{len(states) - 1}. {hint}".rstrip()
        )
    return matches[0][0].name, matches[0][1].state


def require_empty(folder: Path) -> None:
    with _as_input_error(folder):
        if folder.exists() and (
            not folder.is_dir() or any(not p.name.startswith(".") for p in folder.iterdir())
        ):
            raise InputError(f"{folder} is not an empty folder, and nothing is overwritten. Name a new one.")


def _refuse_gits_own(names: Iterable[str]) -> None:
    """A model or a stranger may have named the files, and git runs what its hooks and settings say."""
    for name in names:
        if ".git" in name.lower().split("/"):
            raise InputError(f"This state holds {name}, which git would take for its own. It is not written.")


def _file_name(run: Run, step: Step) -> str:
    task = run.task(step.started.position or 1)
    parts = [f"{task.position:0{len(str(len(run.tasks)))}}", _slug(task.name)]
    if step.abandoned or not step.scored:
        parts += ["interrupted" if step.scored else _slug(step.started.stage), str(step.id)]
    return "-".join(filter(None, parts)) + ".json"


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", name)[:_LONGEST_NAME_PART].strip("-")


def write_files(folder: Path, files: Iterable[tuple[str, str]]) -> None:
    require_empty(folder)
    _write(folder, files)


def _write(folder: Path, files: Iterable[tuple[str, str]]) -> None:
    with _as_input_error(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                file.write(content := as_bytes(text))
            if is_program(name, content):
                (folder / name).chmod(0o755)


@contextlib.contextmanager
def _as_input_error(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or folder} cannot be written: {error.strerror}.") from None
