"""A dialog that stays open while slow work goes on, shows how far it is, and can cancel it."""

import asyncio
from collections import deque
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.widgets import Static

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.secrets import redact
from rsitax_tui.ui.base import in_background
from rsitax_tui.ui.dialogs import Dialog
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.widgets.text import MUTED, label

Result = TypeVar("Result")

_PAST_LINES = 3
_REDRAW_S = 0.1


class ProgressDialog(Dialog[Result | InputError], Generic[Result]):
    """Answers with the result of `work`, with why it failed, or with None if it was cancelled.

    Any thread may call `announce` and `progress`.
    """

    BINDINGS: ClassVar[list[BindingType]] = [bind("back", "cancel", "cancel")]

    def __init__(self, title: str, first_line: str, text: str = "") -> None:
        super().__init__(title, text)
        self._past: deque[str] = deque(maxlen=_PAST_LINES)
        self._now, self._lines = first_line, Static(id="progress")
        self._working: asyncio.Task[Result] | None = None
        self.cancelled = False

    async def work(self) -> Result:
        raise NotImplementedError

    def announce(self, line: str) -> None:
        """Adds a line that stays."""
        self._past.append(line)

    def progress(self, line: str) -> None:
        """Replaces the last line."""
        self._now = line

    def next_step(self, line: str) -> None:
        """Adds a line below the last."""
        self.announce(self._now)
        self.progress(line)

    def compose_body(self) -> ComposeResult:
        yield self._lines

    def on_mount(self) -> None:
        self._draw()
        self.set_interval(_REDRAW_S, self._draw)
        in_background(self, self._carry_out)

    def on_click(self, click: events.Click) -> None:
        """A stray click must not cancel a long download."""
        click.prevent_default()

    def _draw(self) -> None:
        lines = [label(redact(line), MUTED).pad_left(2) for line in tuple(self._past)]
        now = Content.styled("▸ ", "$primary") + label("Stopping" if self.cancelled else redact(self._now))
        self._lines.update(Content("\n").join([*lines, now]), layout=False)

    async def _carry_out(self) -> None:
        self._working = asyncio.create_task(self.work())
        try:
            self.answer(await self._working)
        except (InputError, Outage) as error:
            self.answer(InputError(str(error)))
        except asyncio.CancelledError:
            if not self.cancelled:
                raise
            self.answer(None)

    def action_cancel(self) -> None:
        """The dialog stays until the work has cleared up, unless it is cancelled once more."""
        if self._working and not self.cancelled:
            self._working.cancel()
        else:
            self.answer(None)
        self.cancelled = True
