"""The application: which view is shown, and what every view can ask for.

Screens and everything behind them are imported when first shown, so that the first frame comes quickly.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App
from textual.binding import BindingType
from textual.filter import LineFilter, Monochrome, NoColor
from textual.keys import key_to_character
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.worker import WorkerFailed

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.secrets import redact
from rsitax_tui.core.text import printable
from rsitax_tui.ui.chrome import VIEWS
from rsitax_tui.ui.keys import bind, key_label
from rsitax_tui.ui.look import AsciiOnly
from rsitax_tui.ui.preferences import load_preferences
from rsitax_tui.ui.themes import install_themes

if TYPE_CHECKING:
    from rsitax_tui.engine.jobs import Job
    from rsitax_tui.ui.run.screen import RunScreen
_WIDTHS = [(0, "-narrow"), (100, "-wide")]
_HEIGHTS = [(0, "-tiny"), (20, "-short"), (32, "-tall")]


class RsitaxApp(App[None], inherit_bindings=False):
    """Opens on `job`, on `runs`, or else on the launcher."""

    ENABLE_COMMAND_PALETTE = False
    TITLE = "rsitax-tui"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = _WIDTHS
    VERTICAL_BREAKPOINTS = _HEIGHTS
    BINDINGS: ClassVar[list[BindingType]] = [
        *(bind(view, f"view('{view}')", view, show=False) for view in (*VIEWS, "new")),
        bind("back", "back", "back", show=False),
        bind("next_pane", "focus_next", "next pane", show=False),
        bind("previous_pane", "focus_previous", "previous pane", show=False),
        bind("screenshot", "save_picture", "screenshot", show=False),
        bind("palette", "command_palette", "commands", show=False),
        bind("quit", "quit", "quit", show=False),
        bind("help", "help", "help"),
    ]

    def __init__(self, job: "Job | None" = None, runs: Sequence[Path] = ()) -> None:
        self._finish: list[LineFilter] = []
        super().__init__()
        preferences = load_preferences()
        self.keys, self.ascii = preferences.keys, preferences.ascii
        self.marked: list[Path] = []
        """The runs that Compare shows."""
        self.baseline: Path | None = None
        """The run that the user chose to measure others against."""
        self.started: list[Path] = []
        self.opened: list[Path] = []
        self.failure: InputError | None = None
        """Why the app could not do what it was opened for."""
        self.view = ""
        self.shows_paper = False
        """Compare shows the paper's results, whatever is marked."""
        self.crash: BaseException | None = None
        self.run_screen: RunScreen | None = None
        self._last_list = "runs"
        self._first = job, list(runs)
        self.animation_level = "none"
        self.no_color = bool(os.environ.get("NO_COLOR"))
        self._finish = [*([NoColor()] * self.no_color), *([AsciiOnly()] * preferences.ascii)]
        self._theme_problems = install_themes(self, preferences.theme)

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Textual answers NO_COLOR with greys, which are colours still."""
        return [
            *(kept for kept in super().get_line_filters() if not isinstance(kept, Monochrome)),
            *self._finish,
        ]

    def on_mount(self) -> None:
        self.set_keymap({name: ",".join(keys) for name, keys in self.keys.items()})
        job, runs = self._first
        if job:
            from rsitax_tui.ui.starting import start

            start(self, job, from_command=True)
        elif runs:
            self.open_runs(runs)
        else:
            self.show_view("new")
        for problem in self._theme_problems:
            self.notify(problem, title="A theme was skipped", severity="warning", timeout=15)

    def show_view(self, view: str) -> None:
        """`new`, `runs`, `compare`, or a tab of the run last opened."""
        if view in ("new", "runs", "compare"):
            if not self.is_screen_installed(view):
                self.install_screen(_screen_for(view), view)
            self._show(self.get_screen(view))
            self.view, self.shows_paper = view, False
            self._last_list = view if view != "new" else self._last_list
        elif self.run_screen and self.screen is self.run_screen:
            self.run_screen.show_tab(view)
        elif path := getattr(self.screen, "run_at_cursor", None) or (
            self.run_screen and self.run_screen.path
        ):
            self.open_run(path, view)
        else:
            self.show_view("runs")

    def open_run(self, path: Path, tab: str = "live", *, position: int | None = None) -> None:
        from rsitax_tui.ui.run.screen import RunScreen

        last = screen = self.run_screen
        if screen is None or screen.path != path.resolve() or position is not None:
            try:
                screen = self.run_screen = RunScreen(path, tab, position=position)
            except InputError as error:
                if self.view:
                    self.show_problem("The run cannot be opened", str(error))
                else:
                    self.give_up(error)
                return
            self.install_screen(screen, f"run-{id(screen)}")
        self.view, self.opened = "run", list(dict.fromkeys([*self.opened, screen.path]))
        self._show(screen)
        if screen is last:
            screen.show_tab(tab)
        else:
            self._discard(last)

    def open_runs(self, paths: Sequence[Path]) -> None:
        """One run opens live; several are compared."""
        self.opened = list(dict.fromkeys([*self.opened, *paths]))
        if len(paths) == 1:
            self.open_run(paths[0])
        else:
            self.marked = list(paths)
            self.show_view("compare")

    def show_paper(self) -> None:
        self.show_view("compare")
        self.shows_paper = True

    def close_run(self, path: Path) -> None:
        """Drops the screen that shows this run, so that the next one reads it afresh."""
        if self.run_screen and self.run_screen.path == path:
            last, self.run_screen = self.run_screen, None
            if last in self.screen_stack:
                self.show_view("runs")
            self._discard(last)

    def _show(self, screen: Screen[Any]) -> None:
        while len(self.screen_stack) > 2:
            self.pop_screen()
        if len(self.screen_stack) == 1:
            self.push_screen(screen)
        elif screen is not self.screen:
            self.switch_screen(screen)

    def _discard(self, screen: "RunScreen | None") -> None:
        if screen:
            self.uninstall_screen(screen)
            screen.remove()

    def start_job(self, job: "Job") -> None:
        """Shows the start's progress, and then its runs or why it failed."""
        from rsitax_tui.ui.starting import start

        start(self, job)

    def resume_run(self, path: Path) -> None:
        """Asks for new limits first."""
        from rsitax_tui.ui.starting import ask_to_resume

        self.run_worker(ask_to_resume(self, path))

    def export(self, paths: Sequence[Path]) -> None:
        from rsitax_tui.ui.exporting import ask_to_export

        ask_to_export(self, paths)

    def confirm(
        self, title: str, text: str, verb: str, then: Callable[[], object], *, risky: bool = False
    ) -> None:
        """The cursor starts on Cancel if it is `risky`."""
        from rsitax_tui.ui.dialogs import Choose

        def answered(answer: str | None) -> None:
            if answer == "yes":
                self.call_later(then)

        options = {"no": "Cancel", "yes": verb} if risky else {"yes": verb, "no": "Cancel"}
        self.push_screen(Choose(title, text, options), answered)

    def show_problem(self, title: str, text: str) -> None:
        from rsitax_tui.ui.dialogs import Dialog

        self.push_screen(Dialog[None](title, text, classes="-problem"))

    def give_up(self, error: InputError) -> None:
        self.failure = error
        self.exit()

    def copy(self, text: str, what: str = "") -> None:
        self.copy_to_clipboard(printable(text))
        self.notify(f"Copied {what or counted(len(text), 'character')}.", timeout=2)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Never markup, whatever is asked: messages quote paths, tasks and providers."""
        super().notify(
            redact(printable(message)), title=title, severity=severity, timeout=timeout, markup=False
        )

    def key_for(self, name: str) -> str:
        """How to write an action's key in a sentence."""
        return key_label(self.keys[name][0])

    def press(self, key: str) -> None:
        from textual.events import Key
        from textual.keys import _character_to_key

        name = _character_to_key(key) if len(key) == 1 else key
        self.post_message(Key(name, key_to_character(name)))

    def action_view(self, view: str) -> None:
        self.show_view(view)

    async def action_back(self) -> None:
        """From a run to the list that led there, and from anywhere else to the library."""
        self.show_view(self._last_list if self.screen is self.run_screen else "runs")

    def action_help(self) -> None:
        from rsitax_tui.ui.help import Help

        self.push_screen(Help())

    def action_command_palette(self) -> None:
        from rsitax_tui.ui.palette import open_palette

        open_palette(self)

    def action_save_picture(self) -> None:
        from rsitax_tui.ui.picture import save_picture

        self.run_worker(save_picture(self))

    async def action_quit(self) -> None:
        from rsitax_tui.ui.leaving import ask_to_quit

        ask_to_quit(self)

    def _handle_exception(self, error: Exception) -> None:
        """Textual's own report prints local variables, which can hold keys. `main` reports this instead."""
        cause = error.error if isinstance(error, WorkerFailed) else error
        self.crash = self.crash or cause
        super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        self._exit_renderables.clear()

    def _fatal_error(self) -> None:
        self._close_messages_no_wait()


def _screen_for(view: str) -> Screen[None]:
    if view == "new":
        from rsitax_tui.ui.launcher.screen import Launcher

        return Launcher()
    if view == "runs":
        from rsitax_tui.ui.library.screen import Library

        return Library()
    from rsitax_tui.ui.compare.screen import Compare

    return Compare()
