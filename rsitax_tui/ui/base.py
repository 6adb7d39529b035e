"""What every screen can ask of the application. `app.py` adds the screens, so no screen imports it."""

import codecs
import locale
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVarTuple, cast

from textual.binding import Binding
from textual.dom import DOMNode
from textual.events import Key
from textual.filter import LineFilter, Monochrome, NoColor
from textual.keys import key_to_character
from textual.notifications import SeverityLevel

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import settings_path
from rsitax_tui.core.secrets import redact
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.text import printable
from rsitax_tui.ui.keys import key_label, keymap
from rsitax_tui.ui.symbols import AsciiOnly, SolidBars
from rsitax_tui.ui.textual_private import CrashKeepingApp
from rsitax_tui.ui.themes import install_themes

if TYPE_CHECKING:
    from rsitax_tui.ledger.run import Run
    from rsitax_tui.ui.player import Replay

Arguments = TypeVarTuple("Arguments")

WIDE = 100
"""From this many columns on, panes stand side by side."""
TALL = 32
"""From this many lines on, a screen shows all of its parts."""


class BaseApp(CrashKeepingApp):
    """Raises InputError for a settings file that is wrong."""

    def __init__(self) -> None:
        self._own_filters: list[LineFilter] = []
        super().__init__()
        settings = load_settings()
        self.keys = keymap(settings.keys, settings_path())
        self.ascii = settings.ascii or _lacks_unicode()
        self.marked: list[Path] = []
        """The runs that Compare shows."""
        self.baseline: Path | None = None
        """The run that the user chose to measure others against."""
        self.started: list[Path] = []
        self.opened: list[Path] = []
        self.last_run: Path | None = None
        """The run that was on screen since the library last was. The library's cursor goes to it."""
        self.failure: InputError | None = None
        """Why the app could not do what it was opened for."""
        self.view = ""
        self.shows_paper = False
        """Compare shows the paper's results, whatever is marked."""
        self.race: Replay | None = None
        """The replay of the marked runs, which Compare shares with the lane that is opened from it."""
        self.replay_wanted = False
        """Compare starts that replay as soon as it has read the runs."""
        self.animation_level = "none"
        self.no_color = bool(os.environ.get("NO_COLOR"))
        self._own_filters = [NoColor()] if self.no_color else []
        if self.ascii:
            self._own_filters.append(AsciiOnly())
        self._own_filters = self._own_filters or [SolidBars()]
        self._theme_problems = install_themes(self, (settings.theme or "").strip().lower())

    def on_mount(self) -> None:
        # Textual applies a keymap anew at every key press.
        if self.keys != keymap({}, ""):
            self.set_keymap({name: ",".join(keys) for name, keys in self.keys.items()})
        for problem in self._theme_problems:
            self.notify(problem, title="A theme was skipped", severity="warning", timeout=15)

    def show_view(self, view: str) -> None:
        """`new`, `runs`, `compare`, or a tab of the run last opened."""
        raise NotImplementedError

    def open_run(
        self, path: Path, tab: str = "live", *, position: int | None = None, artifact: str | None = None
    ) -> None:
        """`position` puts the playhead on that task, and `artifact` puts State on that change."""
        raise NotImplementedError

    def open_pair(
        self, run: "Run", baseline: "Run", among: Sequence["Run"], position: int | None = None
    ) -> None:
        """A task of `run` beside the baseline's, over the present screen. `among` holds both runs."""
        raise NotImplementedError

    def close_run(self, path: Path) -> None:
        """Drops the screen that shows this run, so that the next one reads it afresh."""
        raise NotImplementedError

    def open_runs(self, paths: Sequence[Path], *, replay: bool = False) -> None:
        """One run opens live. Several are compared, or with `replay` played again as a race."""
        self.opened = list(dict.fromkeys([*self.opened, *paths]))
        if len(paths) == 1:
            self.open_run(paths[0])
        else:
            self.marked, self.race, self.replay_wanted = list(paths), None, replay
            self.show_view("compare")

    def show_paper(self) -> None:
        self.show_view("compare")
        self.shows_paper = True

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Textual answers NO_COLOR with greys, which are colours still."""
        return [
            *(kept for kept in super().get_line_filters() if not isinstance(kept, Monochrome)),
            *self._own_filters,
        ]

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
        """As if the user had. A binding knows Textual's name for a character, such as `slash`."""
        (binding,) = Binding.make_bindings([(key, "")])
        self.post_message(Key(binding.key, key_to_character(binding.key)))

    action_press = press


def app_of(node: DOMNode) -> BaseApp:
    return cast(BaseApp, node.app)


def in_background(
    owner: DOMNode, work: Callable[[*Arguments], Awaitable[None]], *arguments: *Arguments, replacing: str = ""
) -> None:
    """It ends with its owner. With `replacing`, it cancels the owner's earlier work of that name.

    It takes no coroutine: a worker that is cancelled before it starts would leave that unawaited.
    """
    call: Callable[[], Any] = partial(work, *arguments)
    owner.run_worker(call, group=replacing or "default", exclusive=bool(replacing))


def _lacks_unicode() -> bool:
    """The Linux console speaks UTF-8, but its fonts have few of the glyphs."""
    return os.environ.get("TERM") == "linux" or codecs.lookup(locale.getencoding()).name != "utf-8"
