"""The application: which screen is shown, and the keys that work on every screen.

The views and everything behind them are imported when first shown, so that the first frame comes quickly.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.binding import BindingType
from textual.screen import Screen

from rsitax_tui.core.errors import InputError
from rsitax_tui.ui.base import TALL, WIDE, BaseApp, in_background
from rsitax_tui.ui.dialogs import show_problem
from rsitax_tui.ui.help import Help
from rsitax_tui.ui.keys import VIEWS, bind
from rsitax_tui.ui.palette import Commands, Palette
from rsitax_tui.ui.screenshot import save_picture

if TYPE_CHECKING:
    from rsitax_tui.engine.jobs import Job
    from rsitax_tui.ledger.run import Run
    from rsitax_tui.ui.run.screen import RunScreen
    from rsitax_tui.ui.usage.screen import ReadLogs

_WIDTHS = [(0, "-narrow"), (WIDE, "-wide")]
_HEIGHTS = [(0, "-tiny"), (20, "-short"), (TALL, "-tall")]


class RsitaxApp(BaseApp):
    """Opens on `job`, `runs` or `logs`, or else on the launcher. With `replay`, the runs start as a race."""

    ENABLE_COMMAND_PALETTE = False
    TITLE = "rsitax-tui"
    # Loading a screen's own sheet parses all the others again, which the first frame must not wait for.
    CSS_PATH = ["app.tcss", "launcher/screen.tcss"]  # noqa: RUF012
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

    def __init__(
        self,
        job: "Job | None" = None,
        runs: Sequence[Path] = (),
        *,
        replay: bool = False,
        logs: "ReadLogs | None" = None,
    ) -> None:
        super().__init__()
        self.run_screen: RunScreen | None = None
        self._last_list = "runs"
        self._first = job, list(runs), replay
        self._logs = logs

    def on_mount(self) -> None:
        job, runs, replay = self._first
        if job:
            from rsitax_tui.ui.starting import start

            start(self, job, from_command=True)
        elif runs:
            self.open_runs(runs, replay=replay)
        else:
            self.show_view("usage" if self._logs else "new")

    def show_view(self, view: str) -> None:
        if view == "tax" and self.view in ("new", "usage"):
            view = "usage"
        if view in ("new", "usage", "runs", "compare"):
            if not self.is_screen_installed(view):
                try:
                    self.install_screen(_screen_for(view, self._logs), view)
                except InputError as error:
                    # The launcher reads the settings again, and they may have been edited since.
                    self.give_up(error)
                    return
            self._show(self.get_screen(view))
            self.view, self.shows_paper = view, False
            self._last_list = view if view in ("runs", "compare") else self._last_list
        elif self.run_screen and self.screen is self.run_screen:
            self.run_screen.show_tab(view)
        elif path := getattr(self.screen, "run_at_cursor", None) or (
            self.run_screen and self.run_screen.path
        ):
            self.open_run(path, view)
        else:
            self.show_view("runs")

    def open_run(
        self, path: Path, tab: str = "live", *, position: int | None = None, artifact: str | None = None
    ) -> None:
        from rsitax_tui.ui.run.screen import RunScreen

        last = screen = self.run_screen
        if screen is None or screen.path != path.resolve() or position is not None or artifact:
            try:
                screen = self.run_screen = RunScreen(path, tab, position=position, artifact=artifact)
            except InputError as error:
                if self.view:
                    show_problem(self, "The run cannot be opened", str(error))
                else:
                    self.give_up(error)
                return
            self.install_screen(screen, f"run-{id(screen)}")
        screen.playback.join_race(self.race if self._last_list == "compare" else None)
        self.view, self.opened = "run", list(dict.fromkeys([*self.opened, screen.path]))
        self.last_run = screen.path
        self._show(screen)
        if screen is last:
            screen.show_tab(tab)
        else:
            self._discard(last)

    def open_pair(
        self, run: "Run", baseline: "Run", among: Sequence["Run"], position: int | None = None
    ) -> None:
        from rsitax_tui.ledger.pairing import paired_tasks
        from rsitax_tui.ui.pair.screen import SideBySide

        if paired_tasks(run, baseline, aborted=True)[0]:
            self.push_screen(SideBySide(run, baseline, among, position))
        else:
            self.notify("No task has ended in both runs.", severity="warning")

    def close_run(self, path: Path) -> None:
        if self.run_screen and self.run_screen.path == path:
            last, self.run_screen = self.run_screen, None
            if last in self.screen_stack:
                self.show_view("runs")
            self._discard(last)

    def _show(self, screen: Screen[Any]) -> None:
        if not screen.is_mounted:
            # Textual gives a screen its size classes only after it has styled and laid it out without them.
            for points, size in zip((_WIDTHS, _HEIGHTS), self.size, strict=True):
                screen.add_class(max(point for point in points if point[0] <= size)[1])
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

    def action_view(self, view: str) -> None:
        self.show_view(view)

    async def action_back(self) -> None:
        """From a run to the list that led there, and from anywhere else to the library."""
        run = self.run_screen if self.screen is self.run_screen else None
        compared = run and run.path in map(Path.resolve, self.marked)
        self.show_view(self._last_list if compared else "runs")

    def action_help(self) -> None:
        self.push_screen(Help())

    def action_command_palette(self) -> None:
        self.push_screen(Palette([Commands]))

    def action_save_picture(self) -> None:
        in_background(self, save_picture, self)

    async def action_quit(self) -> None:
        from rsitax_tui.ui.quitting import ask_to_quit

        ask_to_quit(self)


def _screen_for(view: str, logs: "ReadLogs | None") -> Screen[None]:
    if view == "new":
        from rsitax_tui.ui.launcher.screen import Launcher

        return Launcher()
    if view == "usage":
        from rsitax_tui.ui.usage.screen import Usage

        return Usage(logs)
    if view == "runs":
        from rsitax_tui.ui.library.screen import Library

        return Library()
    from rsitax_tui.ui.compare.screen import Compare

    return Compare()
