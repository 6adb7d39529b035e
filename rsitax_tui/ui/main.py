"""Runs the interface, and says how things stand when it closes."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rsitax_tui.core.crashlog import report_crash
from rsitax_tui.engine.exits import FAILED, INTERRUPTED
from rsitax_tui.ui.app import RsitaxApp

if TYPE_CHECKING:
    from rsitax_tui.engine.jobs import Job
    from rsitax_tui.ui.usage.screen import ReadLogs


def show(
    job: "Job | None" = None,
    runs: Sequence[Path] = (),
    *,
    replay: bool = False,
    logs: "ReadLogs | None" = None,
) -> int:
    """The exit status. Raises InputError if the settings are wrong, or `job` cannot start."""
    app = RsitaxApp(job, runs, replay=replay, logs=logs)
    asyncio.run(_run(app))
    return conclude(app)


async def _run(app: RsitaxApp) -> None:
    # Textual handles no signal, and would leave the terminal raw. Runs go on, as when it is closed.
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, app.exit, None, INTERRUPTED)
    await app.run_async()


def conclude(app: RsitaxApp) -> int:
    from rsitax_tui.ui.quitting import print_exit_summary

    if app.failure:
        raise app.failure
    status = print_exit_summary(app.started, app.opened)
    if app.crash:
        print(report_crash(app.crash), file=sys.stderr)
        return FAILED
    return app.return_code or status
