"""The question that comes before a run from elsewhere is resumed, forked or repeated."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from rsitax_tui.core.secrets import redact
from rsitax_tui.engine.jobs import Fork, Job, Resume, Start
from rsitax_tui.ui.dialogs import ChoiceDialog
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.widgets.text import plain


class TrustDialog(ChoiceDialog):
    """Its list scrolls, since the run's file decides how long it is, and all of it must be readable."""

    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        replace(bind("page_down", "read_on(1)", "scroll"), priority=True),
        replace(bind("page_up", "read_on(-1)", "scroll"), priority=True),
    ]

    def __init__(self, question: str) -> None:
        super().__init__("A run from elsewhere", "", {"no": "Cancel", "yes": "Trust it"})
        self._question = question

    def compose_body(self) -> ComposeResult:
        with VerticalScroll(id="reach", can_focus=False):
            yield Static(plain(redact(self._question)))
        yield from super().compose_body()

    def action_read_on(self, pages: int) -> None:
        reach = self.query_one("#reach", VerticalScroll)
        reach.scroll_relative(y=pages * (reach.size.height - 1), animate=False)


def trust_question(job: Job, copied_from: Path | None) -> str | None:
    """None if the job needs no trust. It reads files, and raises InputError."""
    from rsitax_tui.engine.history import History
    from rsitax_tui.engine.setup.trust import is_own, needs_trust, reach_of
    from rsitax_tui.journal.reader import Journal

    lines: list[str] = []
    for order in job.runs:
        path = copied_from if isinstance(order, Start) else _unless_trusted(order)
        if path is None:
            continue
        history = History(Journal(path))
        is_over = isinstance(order, Resume) and history.finished and not order.redo_errors
        # A new run reads its state from the path, where anything may lie.
        reads_state = isinstance(order, Start) and order.spec.state and not is_own(history)
        if reads_state or (needs_trust(history) and not is_over):
            lines += reach_of(history, order.model_dump())
    return (
        "\n".join(["You did not start this here. It would run with:", *dict.fromkeys(lines)])
        if lines
        else None
    )


def trusting(job: Job) -> Job:
    orders = (
        order if isinstance(order, Start) else order.model_copy(update={"trust": True}) for order in job.runs
    )
    return job.model_copy(update={"runs": tuple(orders)})


def _unless_trusted(order: Resume | Fork) -> Path | None:
    if order.trust:
        return None
    return order.path if isinstance(order, Resume) else order.parent
