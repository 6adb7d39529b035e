"""What the launcher's chosen runs would cost. It reads files, so it is worked out in a thread."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.widget import Widget

from rsitax_tui.core.errors import InputError
from rsitax_tui.ui.base import in_background

if TYPE_CHECKING:
    from rsitax_tui.engine.jobs import Job
    from rsitax_tui.ledger.expectation import Precedent


class ExpectedCost:
    def __init__(self, owner: Widget, redraw: Callable[[], None]) -> None:
        self._owner, self._redraw = owner, redraw
        self._precedents: list[Precedent] | None = None
        self._known: tuple[Job | None, str] = (None, "")
        self._working = False

    def of(self, wanted: "Job") -> str:
        """Empty until it is known for this job, and then it calls for a redraw."""
        job, text = self._known
        if (job != wanted or self._precedents is None) and not self._working:
            self._working = True
            in_background(self._owner, self._work_out, wanted)
        return text if job == wanted else ""

    def forget_saved_runs(self) -> None:
        """There may be new ones by the time that the launcher is shown again."""
        self._precedents = None

    async def _work_out(self, job: "Job") -> None:
        self._known = job, await asyncio.to_thread(self._text, job)
        self._working = False
        self._redraw()

    def _text(self, job: "Job") -> str:
        from rsitax_tui.engine.setup.planned import planned_runs, precedents
        from rsitax_tui.reports.expected import cost_line

        saved = self._precedents = precedents() if self._precedents is None else self._precedents
        # Starting the run says what is wrong.
        with contextlib.suppress(InputError):
            return cost_line(planned_runs(job), saved, job.parallel)
        return ""
