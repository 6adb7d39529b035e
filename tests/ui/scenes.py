"""Run files with fixed contents and times, for the library and Compare."""

import contextlib
import itertools
from types import SimpleNamespace
from unittest import mock

from rsitax_tui.core.categories import Category
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import runs_folder, settings_path
from tests.support.journals import RunFile

NOON = 1_710_244_800
"""Long past, and the same date in nearly every time zone."""
_clock = itertools.count(NOON)
_written = {}

STATIC, SRN, EVOSKILL = "1001010010100101", "1001110110111101", "1001011110101111"
_STAGES = {"refresh": Category.VERIFY, "proposal": Category.EXPLORE, "write": Category.WRITE}
_TAXES = {"Static": (0, 0, 0), "SRN": (0, 0, 2_100), "EvoSkill": (96_000, 21_000, 6_000)}


@contextlib.contextmanager
def writing(name, method, tasks=16, *, folder=None, chains=None, **options):
    """A second passes with each event."""
    folder = folder or runs_folder()
    folder.mkdir(parents=True, exist_ok=True)
    window = 0 if method == "Static" else 4
    options = {"window": window, "method": method, "learns": "skills", "stages": _STAGES, **options}
    clock = SimpleNamespace(time=lambda: next(_clock), sleep=lambda seconds: None)
    with mock.patch("rsitax_tui.journal.writer.time", clock):
        yield RunFile(folder / f"{name}.rsitax", chains or (tasks,), **options)


def play(file, outcomes):
    """Scores these tasks, with the updates between them."""
    for outcome in outcomes:
        carried = [f"{file.chain}/lesson 1"] if file.state else []
        file.task(outcome == "1", 14_000 + 900 * (file.position % 5), carries=carried)
        if file.plan[file.position - 1]["update_follows"]:
            with file.update():
                lesson = file.artifact(f"lesson {file.updates}")
                for stage, tokens in zip(_STAGES, _TAXES.get(file.method.label, (9_000, 0, 0)), strict=True):
                    if tokens:
                        file.ask(stage, lesson, tokens)
                verdict = "deployed" if file.updates == 1 else "rejected"
                file.propose(lesson, {"SKILL.md": "Check the output."}, verdict)


def saved(name, method, outcomes, status="finished", why=None, **options):
    with writing(name, method, **options) as file:
        play(file, outcomes)
        file.close(status, **why or {})
    return file.path


def trio(prefix="", seed=0):
    """Static, SRN and EvoSkill. Most tests use them, so each file is written once and then copied."""
    paths = []
    for method, outcomes in {"Static": STATIC, "SRN": SRN, "EvoSkill": EVOSKILL}.items():
        paths.append(path := runs_folder() / f"{prefix}{method.lower()}.rsitax")
        if (path.name, seed) in _written:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_written[path.name, seed])
        else:
            _written[path.name, seed] = saved(path.stem, method, outcomes, seed=seed).read_bytes()
    return paths


def write_settings(text):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(text, encoding="utf-8")


def catch_jobs(monkeypatch, outcome=None):
    """The jobs that the interface hands to the engine, which answers with these paths, or this refusal."""
    jobs = []

    async def launch(job, progress):
        jobs.append(job)
        if not isinstance(outcome, list):
            raise InputError(outcome or "No worker was started.")
        return outcome

    monkeypatch.setattr("rsitax_tui.engine.remote.launch", launch)
    return jobs
