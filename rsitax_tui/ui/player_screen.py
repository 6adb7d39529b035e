"""What the run screen and Compare share: the actions that steer their player."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path

from textual.screen import Screen

from rsitax_tui.core.errors import InputError
from rsitax_tui.engine.remote import Command
from rsitax_tui.ui.base import app_of, in_background
from rsitax_tui.ui.dialogs import confirm
from rsitax_tui.ui.player import LivePlayer, NoAnswer, Player


class PlayerScreen(Screen[None]):
    watched: Path | None = None
    """The run that is on screen alone."""

    @property
    def player(self) -> Player:
        raise NotImplementedError

    def redraw(self) -> None:
        raise NotImplementedError

    def show_read_error(self, error: InputError) -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """A file may be deleted or damaged while it is open. What is on screen then stays."""
        try:
            yield
        except InputError as error:
            self.show_read_error(error)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "send":
            return parameters[0] in self.player.offered
        return action not in ("speed", "stop", "retry", "replay") or action in self.player.offered

    def action_send(self, command: Command) -> None:
        self.steer(partial(self.player.send, command, self.watched))

    def action_speed(self, factor: float) -> None:
        self.steer(partial(self.player.change_speed, factor))

    def action_stop(self) -> None:
        count = len(self.player.live) if isinstance(self.player, LivePlayer) else 0
        title, subject = ("Stop the run?", "the run") if count == 1 else (f"Stop {count} runs?", "each run")
        text = f"What is done is kept, and {subject} can be resumed. Rollouts under way would start again."
        confirm(app_of(self), title, text, "Stop", partial(self.action_send, "stop"))

    def steer(self, act: Callable[[], Awaitable[object]]) -> None:
        """Acts in the background, since a worker may be slow to answer."""

        async def steered() -> None:
            with self.reading():
                try:
                    await act()
                except NoAnswer:
                    self.notify("No worker answers.", severity="warning")
            self.redraw()

        in_background(self, steered)
