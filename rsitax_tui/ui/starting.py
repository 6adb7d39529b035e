"""From a job to its live runs: the questions of trust, key and budget, the progress, and what went wrong."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rsitax_tui.core.errors import InputError
from rsitax_tui.engine import remote
from rsitax_tui.engine.exits import INTERRUPTED
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.journal.library import find_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.api_keys import key_form
from rsitax_tui.ui.base import BaseApp, in_background
from rsitax_tui.ui.budget import budget_form, resume_form
from rsitax_tui.ui.dialogs import ChoiceDialog, show_problem
from rsitax_tui.ui.progress import ProgressDialog
from rsitax_tui.ui.trust import TrustDialog, trust_question, trusting


class Starting(ProgressDialog[list[Path]]):
    def __init__(self, job: Job) -> None:
        title = "Starting" if len(job.runs) == 1 else f"Starting {len(job.runs)} runs"
        super().__init__(title, "Starting the worker")
        self._job = job

    async def work(self) -> list[Path]:
        return await remote.launch(self._job, self.next_step)


def start(
    app: BaseApp,
    job: Job,
    *,
    from_command: bool = False,
    cost: str = "",
    copied_from: Path | None = None,
    unchosen: bool = False,
) -> None:
    """Asks whatever the job needs to have asked, and then launches it.

    A job from the command line has no screen to go back to, and a budget given there is confirmed.
    `copied_from` is the run whose options a new run repeats. `unchosen` says that its model was only
    remembered, so that Enter alone must not pay for it.
    """

    def ended(outcome: list[Path] | InputError | None) -> None:
        if isinstance(outcome, list):
            in_race = app.view == "compare" and set(outcome) < set(app.marked)
            app.started += outcome
            for path in outcome:
                app.close_run(path)
            # A lane that is resumed stays in its race.
            if not in_race:
                app.open_runs(outcome)
        elif from_command and outcome:
            app.give_up(outcome)
        elif from_command:
            app.exit(return_code=INTERRUPTED)
        elif outcome:
            show_problem(app, "The run cannot start", f"{outcome}\n\nNothing was spent.")

    def later(step: Callable[[Any], None]) -> Callable[[Any], None]:
        def schedule(outcome: object) -> None:
            app.call_later(step, outcome)

        return schedule

    def launch(confirmed: Job | None) -> None:
        if confirmed:
            app.push_screen(Starting(confirmed), later(ended))
        else:
            ended(None)

    def ask_for_key_and_budget(trusted: Job | None) -> None:
        if not trusted:
            ended(None)
            return
        try:
            key = key_form(trusted, own_servers=not from_command)
            budget = budget_form(trusted, trust_given=from_command, cost=cost, unchosen=unchosen)
        except InputError as error:
            ended(error)
            return
        if key:
            app.push_screen(key, later(lambda given: ask_for_key_and_budget(trusted if given else None)))
        elif budget:
            app.push_screen(budget, later(launch))
        else:
            launch(trusted)

    async def ask_for_trust() -> None:
        try:
            question = await asyncio.to_thread(trust_question, job, copied_from)
        except InputError as error:
            ended(error)
            return
        if question:
            app.push_screen(
                TrustDialog(question),
                later(lambda answer: ask_for_key_and_budget(trusting(job) if answer == "yes" else None)),
            )
        else:
            ask_for_key_and_budget(job)

    if copied_from or not all(isinstance(order, Start) for order in job.runs):
        in_background(app, ask_for_trust)
    else:
        ask_for_key_and_budget(job)


async def ask_to_resume(app: BaseApp, path: Path) -> None:
    if run := await _read(app, path):
        race = await asyncio.to_thread(_race_of, run)
        app.push_screen(resume_form(run, race), partial(_start_like, app, run))


def _race_of(run: Run) -> list[Path]:
    """The runs that share its name, if another of them can be resumed too."""
    with contextlib.suppress(InputError):
        race = [open_run(path) for path in find_runs([run.name] if run.name else [])]
        stopped = {other.path for other in race if not other.active and other.status != "finished"}
        if stopped > {run.path}:
            return [other.path for other in race]
    return []


async def ask_to_repeat(app: BaseApp, path: Path) -> None:
    if not (run := await _read(app, path)):
        return

    def answered(seed: str | None) -> None:
        if seed:
            again = Start(spec=run.spec.model_copy(update={"seed": int(seed)}))
            _start_like(app, run, Job(runs=(again,)), copied_from=path)

    same = run.spec.seed
    seeds = {f"{same}": f"With the same seed, {same}", f"{same + 1}": f"With the next seed, {same + 1}"}
    text = f"A new run of {run.stream} on {run.backbone}, from the first task. This one is kept."
    app.push_screen(ChoiceDialog(f"Run {run.method.label} again", text, seeds), answered)


async def _read(app: BaseApp, path: Path) -> Run | None:
    try:
        return await asyncio.to_thread(open_run, path)
    except InputError as error:
        show_problem(app, "The run cannot be read", str(error))
        return None


def _start_like(app: BaseApp, run: Run, job: Job | None, copied_from: Path | None = None) -> None:
    if job:
        paced = job.model_copy(update={"speed": 1, "accelerate": run.simulated})
        app.call_later(start, app, paced, copied_from=copied_from)
