"""Questions and forms that open over a screen. Escape answers None."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.reactive import reactive
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.secrets import redact
from rsitax_tui.core.text import one_line, printable
from rsitax_tui.ui.base import BaseApp
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.widgets.bars import KeyHints
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.text import BAD, MUTED, label, plain

Answer = TypeVar("Answer")
YES_NO = ("no", "yes")


class Dialog(ModalScreen[Answer | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("back", "cancel", "close"),
        Binding("ctrl+c", "cancel", show=False),
    ]

    def __init__(self, title: str, text: str = "", *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._title, self._text = title, text

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as box:
            box.border_title = label(self._title)
            if self._text:
                yield Static(plain(redact(self._text)), id="dialog-text")
            yield from self.compose_body()
            yield KeyHints()

    def compose_body(self) -> ComposeResult:
        yield from ()

    def action_cancel(self) -> None:
        self.answer(None)

    def answer(self, answer: Answer | None) -> None:
        # Keys typed ahead can arrive after the dialog has closed.
        if self.is_active:
            self.dismiss(answer)

    def on_click(self, click: events.Click) -> None:
        if click.widget is self:
            self.action_cancel()


class ChoiceDialog(Dialog[str]):
    """Answers with a key of `options`, whose values are what the user reads."""

    BINDINGS: ClassVar[list[BindingType]] = [bind("open", "choose", "choose")]

    def __init__(self, title: str, text: str, options: Mapping[str, str | Content]) -> None:
        super().__init__(title, text)
        self._options = options

    def compose_body(self) -> ComposeResult:
        rows = Rows()
        rows.styles.height = len(self._options)
        rows.show([Row(_one_line(text), key) for key, text in self._options.items()])
        yield rows

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        self.answer(str(chosen.row.key))


def confirm(
    app: BaseApp, title: str, text: str, verb: str, then: Callable[[], object], *, risky: bool = False
) -> None:
    """The cursor starts on Cancel if it is `risky`."""

    def answered(answer: str | None) -> None:
        if answer == "yes":
            app.call_later(then)

    options = {"no": "Cancel", "yes": verb} if risky else {"yes": verb, "no": "Cancel"}
    app.push_screen(ChoiceDialog(title, text, options), answered)


def show_problem(app: BaseApp, title: str, text: str) -> None:
    app.push_screen(Dialog[None](title, text, classes="-problem"))


def _one_line(text: str | Content) -> Callable[[int], Content]:
    return lambda width: label(text) if isinstance(text, str) else text


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: str = ""
    help: str = ""
    placeholder: str = ""
    choices: Sequence[str] = ()
    secret: bool = False
    """What is typed is shown as dots."""


class Picker(Widget, can_focus=True):
    """One of a few values, on one line."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("mark", "turn(1)", "change"),
        bind("previous_task", "turn(-1)", "change", show=False),
        bind("next_task", "turn(1)", "change", show=False),
    ]
    value = reactive("")

    def __init__(self, choices: Sequence[str], value: str, *, name: str) -> None:
        super().__init__(name=name)
        self._choices = list(choices)
        self.value = value if value in choices else choices[0]

    def render(self) -> Content:
        every = Content("  ").join(
            label(f"● {choice}", "bold") if choice == self.value else label(f"○ {choice}", MUTED)
            for choice in self._choices
        )
        if every.cell_length <= self.size.width:
            return every
        return Content.assemble(("◂ ", MUTED), label(self.value, "bold"), (" ▸", MUTED))

    def action_turn(self, step: int) -> None:
        self.value = self._choices[(self._choices.index(self.value) + step) % len(self._choices)]

    def on_click(self) -> None:
        self.action_turn(1)


class FormDialog(Dialog[Answer]):
    """Answers with what `accept` makes of the values. If that raises InputError, it says so and stays."""

    AUTO_FOCUS = "Input, Picker"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "accept"),
        Binding("down", "app.focus_next", "field"),
        Binding("up", "app.focus_previous", "field"),
    ]

    def __init__(
        self, title: str, fields: Sequence[Field], accept: Callable[[dict[str, str]], Answer], text: str = ""
    ) -> None:
        super().__init__(title, text)
        self._fields = {field.name: field for field in fields}
        self._accept = accept

    def compose_body(self) -> ComposeResult:
        with _Fields(id="fields"), Horizontal():
            yield Static(id="field-labels")
            yield Vertical(*map(_box_for, self._fields.values()))
        yield Static(id="field-help")

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if focused := self._fields.get(event.widget.name or ""):
            labels = (
                label(f"▸ {field.label}", "bold $primary")
                if field is focused
                else label(field.label).pad_left(2)
                for field in self._fields.values()
            )
            self.query_one("#field-labels", Static).update(Content("\n").join(labels))
            self.query_one("#field-help", Static).update(plain(focused.help, MUTED))

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        boxes = [*self.query(Input), *self.query(Picker)]
        values = {str(box.name): box.value.strip() for box in boxes if isinstance(box, Input | Picker)}
        try:
            self.answer(self._accept(values))
        except InputError as error:
            self.query_one("#field-help", Static).update(plain(redact(str(error)), BAD))


class _Fields(VerticalScroll, can_focus=False, inherit_bindings=False):
    """Scrolls to the focused field, and leaves the arrow keys to the form."""


def _box_for(field: Field) -> Widget:
    if field.choices:
        return Picker(field.choices, field.value, name=field.name)
    box = text_box(field.placeholder, field.value, name=field.name)
    box.password = field.secret
    return box


def text_box(placeholder: str, value: str = "", *, name: str | None = None) -> Input:
    box = Input(printable(value), one_line(placeholder), name=name, compact=True)
    box.cursor_blink = False
    return box
