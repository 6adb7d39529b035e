"""Our one use of a private name of Textual. Check it when raising Textual's upper bound.

`App._handle_exception` is the only place where Textual hands over an unhandled error.
"""

from rich.console import Console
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
