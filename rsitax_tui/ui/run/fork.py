"""ForkDialogs at the playhead: other settings, a hand-edited state, or frozen updates."""

from dataclasses import replace
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted, percent
from rsitax_tui.core.folders import data_folder
from rsitax_tui.core.place import Place
from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.core.text import as_typed, printable
from rsitax_tui.core.userfiles import validated
from rsitax_tui.engine.jobs import Fork, Job
from rsitax_tui.journal.library import new_run_id
from rsitax_tui.journal.upgrade import current_parameters
from rsitax_tui.methods.registry import BUILT_IN, describe_method, find_method, parse_parameters
from rsitax_tui.reports.diffs import shown_state
from rsitax_tui.reports.exports import write_files
from rsitax_tui.ui.base import BaseApp
from rsitax_tui.ui.budget import changed_values, limit_fields, option_field, spelled
from rsitax_tui.ui.dialogs import YES_NO, Dialog, Field, FormDialog, show_problem
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.starting import start

_AS_IT_WAS = "as it was"
_EDIT = "edit "
_PARAMETER = "set "


class Editor(Dialog[str]):
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", "start the fork")]

    def __init__(self, name: str, text: str) -> None:
        super().__init__(f"Edit {name}", classes="-large")
        is_code = name.endswith(".py")
        self._area = TextArea(printable(text), soft_wrap=not is_code, show_line_numbers=True, compact=True)
        self._area.cursor_blink = False

    def compose_body(self) -> ComposeResult:
        yield self._area

    def action_save(self) -> None:
        self.answer(self._area.text)

    def on_click(self, click: events.Click) -> None:
        """A stray click must not throw an edit away."""
        click.prevent_default()


class ForkDialogs:
    def __init__(self, app: BaseApp, playback: Playback, place: Place | None) -> None:
        self._app, self._journal = app, playback.journal
        self._run = run = playback.latest
        scored = next((index for index, task in enumerate(run.tasks) if not task.outcome), len(run.tasks))
        wanted = playback.whole.done if place is None else place.position
        self._after = min(wanted, scored, len(run.tasks) - 1)
        self._version = run.tasks[self._after].version or run.version
        # A run file may come from anyone, so a method that it names by path is never imported here.
        self._method = find_method(run.method.name).cls if run.method.name in BUILT_IN else None
        state = shown_state(self._journal, run, self._version.state)
        self._files = dict(state.for_chain(run.tasks[self._after].chain))
        parameters = current_parameters(run.method.name, run.method.parameters)
        self._parameters = {name: as_typed(value) for name, value in parameters.items()}

    def ask(self) -> None:
        shared = f"Shares the first {counted(self._after, 'task')} and state v{self._version.number}"
        text = f"{shared}, at no cost. To fork elsewhere, choose a task first."
        form = FormDialog(f"Fork after task {self._after}", self._fields(), self._accept, text)
        self._app.push_screen(form, self._answered)

    def _answered(self, answer: tuple[Fork, str | None] | None) -> None:
        if answer:
            self._app.call_later(self._edit, *answer)

    def _fields(self) -> list[Field]:
        spec = self._run.spec
        fields = [
            Field("edit", "state", "", "Edit one file here before the fork starts.", choices=self._edits()),
            Field("state", "state folder", "", "Or take a state that you exported and edited.", "none"),
            option_field("freeze", YES_NO[spec.freeze]),
            option_field("relief", YES_NO[spec.relief]),
            replace(option_field("max_tax"), placeholder=_cap(spec.max_tax)),
            *limit_fields(spec.max_tokens, spec.max_usd),
        ]
        described = describe_method("", self._method).parameters if self._method else ()
        helps = {parameter.name: parameter.description for parameter in described}
        return fields + [
            Field(_PARAMETER + name, name, "", helps.get(name, ""), value)
            for name, value in self._parameters.items()
        ]

    def _edits(self) -> list[str]:
        named = [name for name in self._method.state_files if "*" not in name] if self._method else []
        return [_AS_IT_WAS, *(_EDIT + name for name in dict.fromkeys([*self._files, *named]))]

    def _accept(self, values: dict[str, str]) -> tuple[Fork, str | None]:
        edit = values.pop("edit")
        given = changed_values(values, self._run.spec)
        parameters = {
            name.removeprefix(_PARAMETER): given.pop(name)
            for name in list(given)
            if name.startswith(_PARAMETER)
        }
        if edit != _AS_IT_WAS and "state" in given:
            raise InputError("Edit a file here or give a state folder, not both.")
        if self._method:
            parse_parameters(self._method, self._parameters | parameters, relief=False)
        order = {"parent": self._run.path, "after": self._after, "parameters": parameters, **given}
        file = None if edit == _AS_IT_WAS else edit.removeprefix(_EDIT)
        return validated(Fork, order, "Fork", spelled), file

    def _edit(self, order: Fork, name: str | None) -> None:
        if name is None:
            self._start(order)
            return
        seed = self._run.started.seed_harness
        text = self._files.get(name, self._journal.text(seed) if name == HARNESS_FILE and seed else "")

        def edited(text: str | None) -> None:
            if text is not None:
                self._app.call_later(self._start_with, order, name, text)

        self._app.push_screen(Editor(name, text), edited)

    def _start_with(self, order: Fork, name: str, text: str) -> None:
        """The folder stays, so that an edit outlives a fork that cannot start."""
        folder = data_folder() / "edits" / new_run_id()
        try:
            write_files(folder, (self._files | {name: text}).items())
        except InputError as error:
            show_problem(self._app, "The edit cannot be saved", str(error))
            return
        self._app.notify(f"The edited state is kept in {folder}")
        self._start(order.model_copy(update={"state": str(folder)}))

    def _start(self, order: Fork) -> None:
        simulated = self._run.simulated
        start(self._app, Job(runs=(order,), speed=1 if simulated else None, accelerate=simulated))


def _cap(rate: float | None) -> str:
    return "no limit" if rate is None else percent(rate)
