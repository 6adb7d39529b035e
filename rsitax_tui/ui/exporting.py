"""The export dialog: what to write, and where. Nothing is ever overwritten."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

from textual.content import Content

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import typed_path
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.exports import (
    export_atif,
    export_figures,
    export_files,
    export_state,
    export_text,
    find_state,
    require_empty,
)
from rsitax_tui.reports.latex import latex_table
from rsitax_tui.reports.render import SUFFIXES, render, report_on, written
from rsitax_tui.reports.tables import Table
from rsitax_tui.reports.verdicts import VerdictText
from rsitax_tui.ui.base import BaseApp, in_background
from rsitax_tui.ui.dialogs import ChoiceDialog, Field, FormDialog, show_problem
from rsitax_tui.ui.screenshot import uncovered_picture
from rsitax_tui.ui.widgets.text import MUTED, cell

_REPORTS = {
    "html": ("HTML", "one page with plots and state diffs"),
    "figures": ("Figures", "charts for a paper, as PDF and SVG"),
    "table": ("Table", "one table for a paper, as LaTeX"),
    "markdown": ("Markdown", "the report, for an issue or a notebook"),
    "csv": ("CSV", "raw numbers, a row for each run"),
    "latex": ("LaTeX", "the report, with all its tables"),
    "json": ("JSON", "every number, for scripts"),
    "svg": ("SVG", "this screen as a picture"),
}
_OF_ONE_RUN = {
    "files": ("Files", "the state as instructions and skills, to commit"),
    "atif": ("ATIF", "a folder with a trajectory for each rollout"),
    "state": ("State", "a folder that `run --state` starts from"),
}
_FOLDERS = ("figures", *_OF_ONE_RUN)
_FOR_PEOPLE = ("html", "markdown", "latex")
_Write = Callable[[str, VerdictText | None], Path]
"""Takes the screen's picture and its verdict."""
_Judge = Callable[[], Awaitable[VerdictText | None]]


@dataclass(frozen=True)
class _Export:
    kind: str
    paths: Sequence[Path]
    baseline: Path | None
    judge: _Judge | None
    table: Table | None = None

    @property
    def usual_name(self) -> str:
        stem = self.paths[0].stem if len(self.paths) == 1 else "comparison"
        if self.table:
            stem, suffix = f"{stem}-{self.table.name}", SUFFIXES["latex"]
        else:
            suffix = f"-{self.kind}" if self.kind in _FOLDERS else SUFFIXES.get(self.kind, f".{self.kind}")
        names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
        return next(name for name in names if not os.path.lexists(name))

    def accept(self, values: dict[str, str]) -> _Write:
        if not values["to"]:
            raise InputError("Type a name, or press escape.")
        target = typed_path(values["to"]).absolute()
        if self.kind in ("figures", "atif", "state"):
            require_empty(target)
        elif self.kind != "files" and os.path.lexists(target):
            raise InputError(f"{target} exists, and nothing is overwritten. Choose another name.")
        return partial(self._write, target, values.get("version") or None)

    def tables(self) -> Sequence[Table]:
        runs, baseline = self._open()
        return report_on(runs, None, baseline).tables

    def _open(self) -> tuple[list[Run], Run | None]:
        """The runs, and the chosen baseline if it is one of them."""
        runs = [open_run(path) for path in self.paths]
        return runs, next((run for run in runs if run.path == self.baseline), None)

    def _write(self, target: Path, version: str | None, picture: str, verdict: VerdictText | None) -> Path:
        runs, baseline = self._open()
        if self.table:
            export_text(latex_table(self.table, label=f"tab:{self.table.name}") + "\n", target)
        elif self.kind == "figures":
            export_figures(runs, target)
        elif self.kind == "atif":
            export_atif(runs[0], target)
        elif self.kind == "state":
            export_state(runs[0], find_state(runs[0], version)[1], target)
        elif self.kind == "files":
            export_files(runs[0], find_state(runs[0], version)[1], target)
        elif self.kind == "svg":
            export_text(picture, target)
        elif verdict:
            report = replace(report_on(runs, None), verdicts=[verdict])
            export_text(written(report, runs, self.kind), target)
        else:
            export_text(render(runs, self.kind, baseline=baseline), target)
        return target


def ask_to_export(app: BaseApp, paths: Sequence[Path], judge: _Judge | None = None) -> None:
    """`judge` gives the verdict of a run's own view, which a report on that run alone would lack."""
    kinds = _REPORTS | (_OF_ONE_RUN if len(paths) == 1 else {})

    def chosen(kind: str) -> None:
        export = _Export(kind, list(paths), app.baseline, judge if kind in _FOR_PEOPLE else None)
        if kind == "table":
            in_background(app, _ask_which_table, app, export)
        else:
            _ask_where(app, kinds[kind][0], export)

    options = {
        kind: cell((name, "bold"), 10) + Content.styled(what, MUTED) for kind, (name, what) in kinds.items()
    }
    _choose(app, f"Export {counted(len(paths), 'run')}", options, chosen)


def _choose(
    app: BaseApp, title: str, options: Mapping[str, str | Content], then: Callable[[str], None]
) -> None:
    def answered(key: str | None) -> None:
        if key:
            then(key)

    app.push_screen(ChoiceDialog(title, "", options), answered)


async def _ask_which_table(app: BaseApp, export: _Export) -> None:
    app.notify("Reading the runs…", timeout=1)
    try:
        tables = await asyncio.to_thread(export.tables)
    except InputError as error:
        show_problem(app, "Nothing was exported", str(error))
        return

    def chosen(number: str) -> None:
        table = tables[int(number)]
        _ask_where(app, table.title, replace(export, table=table))

    _choose(app, "Which table?", {str(number): table.title for number, table in enumerate(tables)}, chosen)


def _ask_where(app: BaseApp, name: str, export: _Export) -> None:
    def accepted(write: _Write | None) -> None:
        if write:
            in_background(app, _write_and_report, app, write, export.judge)

    place = "folder" if export.kind in _FOLDERS else "file"
    fields = [Field("to", place, export.usual_name, f"From {Path.cwd()}")]
    if export.kind in ("state", "files"):
        fields.append(Field("version", "version", "", "Such as v3, or a candidate's name.", "the newest"))
    app.push_screen(FormDialog(f"Export {name}", fields, export.accept), accepted)


async def _write_and_report(app: BaseApp, write: _Write, judge: _Judge | None) -> None:
    picture = await uncovered_picture(app)
    verdict = await judge() if judge else None
    # Figures take some seconds.
    app.notify("Exporting…", timeout=600)
    try:
        target = await asyncio.to_thread(write, picture, verdict)
    except InputError as error:
        show_problem(app, "Nothing was exported", str(error))
        return
    finally:
        app.clear_notifications()
    app.notify(f"Saved {target}")
