"""Carries out a job: under the interface, or in the foreground."""

import sys

from rsitax_tui.engine.jobs import Job


def carry_out(job: Job, *, headless: bool, pace: float | None = 1) -> int:
    """`pace` is the speed of the simulated backbone for someone who watches."""
    if headless or not sys.stdout.isatty():
        from rsitax_tui.cli.headless import run_in_foreground

        return run_in_foreground(job.model_copy(update={"speed": None}))
    from rsitax_tui.ui.main import show

    return show(job.model_copy(update={"speed": pace}))
