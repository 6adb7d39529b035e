"""How a run is named and its status put, the same in every list."""

from textual.content import Content

from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.widgets.text import BAD, MUTED, WARNING

TROUBLES = ("backbone", "sandbox", "disk")


def name_of(run: Run) -> str:
    return one_line(run.method.label) + (f" fork@{run.fork.after}" if run.fork else "")


def status_of(run: Run) -> Content:
    if run.status == "running":
        return Content.styled("● running", "$primary")
    if run.status == "finished":
        return Content.styled("finished", MUTED)
    if run.cause in TROUBLES:
        return Content.styled(f"! {run.cause} error", BAD)
    if run.status == "paused" and run.cause is None:
        return Content.styled("queued", MUTED)
    words = "stopped: budget" if run.cause == "budget" else run.status
    return Content.styled(words, BAD if run.status == "failed" else WARNING)
