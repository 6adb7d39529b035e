"""Every use of a private name of Textual. Check these when raising its upper bound.

- `App._handle_exception` is the only place where Textual hands over an unhandled error.
- `App._context`, `App._background_screens` and `Screen._compositor` give the cells of the screen.
  The public `export_screenshot` gives only an SVG that loads its font from the network.
"""

from typing import Any

from rich.console import Console
from rich.segment import Segment
from textual.app import App
from textual.worker import WorkerFailed


class CrashKeepingApp(App[None], inherit_bindings=False):
    """Keeps an unhandled error in `crash`. Textual would print local variables, which can hold keys."""

    def __init__(self) -> None:
        super().__init__()
        self.crash: BaseException | None = None
        self.error_console = Console(quiet=True)

    def _handle_exception(self, error: Exception) -> None:
        self.crash = self.crash or (error.error if isinstance(error, WorkerFailed) else error)
        super()._handle_exception(error)


def screen_lines(app: App[Any]) -> list[list[Segment]]:
    """What the terminal shows now, dialogs and toasts included."""
    with app._context():
        frame = app.screen._compositor.render_update(full=True, screen_stack=app._background_screens)
        assert frame is not None
        return list(
            Segment.split_lines(segment for segment in app.console.render(frame) if not segment.control)
        )
