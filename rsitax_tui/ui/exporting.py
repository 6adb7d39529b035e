"""The export dialog: what to write, and where. Nothing is ever overwritten."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from textual.content import Content

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import typed_path
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.exports import export_atif, export_files, export_state, find_state, require_empty
from rsitax_tui.reports.render import SUFFIXES, render
from rsitax_tui.ui.base import BaseApp, in_background
from rsitax_tui.ui.dialogs import ChoiceDialog, Field, FormDialog, show_problem
from rsitax_tui.ui.screenshot import uncovered_picture
from rsitax_tui.ui.widgets.text import MUTED, cell

_REPORTS = {
    "html": ("HTML", "one page with plots and state diffs"),
    "markdown": ("Markdown", "tables for an issue or a notebook"),
    "csv": ("CSV", "raw numbers, a row for each run"),
    "latex": ("LaTeX", "tables for a paper"),
    "json": ("JSON", "every figure, for scripts"),
    "svg": ("SVG", "this screen as a picture"),
}
_FOLDERS = {
    "files": ("Files", "the state as instructions and skills, to commit"),
    "atif": ("ATIF", "a folder with a trajectory for each rollout"),
    "state": ("State", "a folder that `run --state` starts from"),
}
_Write = Callable[[str], Path]
"""Takes the screen's picture."""


@dataclass(frozen=True)
class _Export:
    kind: str
    runs: Sequence[Path]

    @property
    def usual_name(self) -> str:
        stem = self.runs[0].stem if len(self.runs) == 1 else "comparison"
        suffix = f"-{self.kind}" if self.kind in _FOLDERS else SUFFIXES.get(self.kind, f".{self.kind}")
        names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
        return next(name for name in names if not os.path.lexists(name))

    def accept(self, values: dict[str, str]) -> _Write:
        if not values["to"]:
            raise InputError("Type a name, or press escape.")
        target = typed_path(values["to"]).absolute()
        if self.kind in ("atif", "state"):
            require_empty(target)
        elif self.kind != "files" and os.path.lexists(target):
            raise InputError(f"{target} exists, and nothing is overwritten. Choose another name.")
        return partial(self._write, target, values.get("version") or None)

    def _write(self, target: Path, version: str | None, picture: str) -> Path:
        runs = [open_run(path) for path in self.runs]
        if self.kind == "atif":
            export_atif(runs[0], target)
        elif self.kind == "state":
            export_state(runs[0], find_state(runs[0], version)[1], target)
        elif self.kind == "files":
            export_files(runs[0], find_state(runs[0], version)[1], target)
        else:
            text = picture if self.kind == "svg" else render(runs, self.kind)
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("x", encoding="utf-8") as file:
                    file.write(text)
            except OSError as error:
                raise InputError(f"{target} cannot be written: {error.strerror}.") from None
        return target


def ask_to_export(app: BaseApp, paths: Sequence[Path]) -> None:
    kinds = _REPORTS | (_FOLDERS if len(paths) == 1 else {})

    def chosen(kind: str | None) -> None:
        if kind:
            export = _Export(kind, list(paths))
            fields = [
                Field("to", "folder" if kind in _FOLDERS else "file", export.usual_name, f"From {Path.cwd()}")
            ]
            if kind in ("state", "files"):
                fields.append(
                    Field("version", "version", "", "Such as v3, or a candidate's name.", "the newest")
                )
            app.push_screen(FormDialog(f"Export {kinds[kind][0]}", fields, export.accept), accepted)

    def accepted(write: _Write | None) -> None:
        if write:
            in_background(app, _write_and_report, app, write)

    options = {
        kind: cell((name, "bold"), 10) + Content.styled(what, MUTED) for kind, (name, what) in kinds.items()
    }
    app.push_screen(ChoiceDialog(f"Export {counted(len(paths), 'run')}", "", options), chosen)


async def _write_and_report(app: BaseApp, write: _Write) -> None:
    try:
        app.notify(f"Saved {await asyncio.to_thread(write, await uncovered_picture(app))}")
    except InputError as error:
        show_problem(app, "Nothing was exported", str(error))
