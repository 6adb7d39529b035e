"""What the launcher's chosen runs would cost. It reads files, so it is worked out in a thread."""

import asyncio
from collections.abc import Callable

from textual.widget import Widget

from rsitax_tui.core.errors import InputError
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.setup.plan import plan, workload_of
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.ledger.estimate import estimate_cost, read_runs
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.estimate import cost_line
from rsitax_tui.ui.base import in_background
from rsitax_tui.ui.budget import paid_backbones


class ExpectedCost:
    def __init__(self, owner: Widget, redraw: Callable[[], None]) -> None:
        self._owner, self._redraw = owner, redraw
        self._saved: list[Run] | None = None
        self._known: tuple[Job | None, str] = (None, "")
        self._working = False

    def of(self, wanted: Job) -> str:
        """Empty until it is known for this job, and then it calls for a redraw."""
        job, text = self._known
        if (job != wanted or self._saved is None) and not self._working:
            self._working = True
            in_background(self._owner, self._work_out, wanted)
        return text if job == wanted else ""

    def forget_saved_runs(self) -> None:
        """There may be new ones by the time that the launcher is shown again."""
        self._saved = None

    async def _work_out(self, job: Job) -> None:
        self._known = job, await asyncio.to_thread(self._text, job)
        self._working = False
        self._redraw()

    def _text(self, job: Job) -> str:
        saved = self._saved = read_runs(saved_runs()) if self._saved is None else self._saved
        try:
            estimates = [estimate_cost(workload_of(entry), saved) for entry in plan(job)]
            return cost_line(estimates, paid=bool(paid_backbones([each.workload.spec for each in estimates])))
        except InputError:
            # Starting the run says what is wrong.
            return ""
