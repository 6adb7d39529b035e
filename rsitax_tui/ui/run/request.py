"""What one call sent: exactly, or for an outside agent as chat messages."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from rsitax_tui.core.chat import Message, reasoning_of, text_of, tool_calls_of
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.ui.base import app_of
from rsitax_tui.ui.dialogs import Dialog
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.run.panes import BLANK, rule
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.text import MUTED, label, plain


class RequestScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("diff", "switch", "JSON or text"),
        bind("copy", "copy", "copy JSON"),
    ]

    def __init__(self, playback: Playback, call: int, note: str = "") -> None:
        self._note = note
        self._request: dict[str, Any] = {"messages": []}
        self._problem = ""
        try:
            self._request = playback.journal.request(call)
        except InputError as error:
            self._problem = label(str(error)).plain
        super().__init__(f"Request · {counted(len(self._request['messages']), 'message')}", classes="-large")
        self._rows = Rows()
        self._as_json = False

    def compose_body(self) -> ComposeResult:
        self._fill()
        yield self._rows

    def action_switch(self) -> None:
        self._as_json = not self._as_json
        self._fill()

    def action_copy(self) -> None:
        app_of(self).copy(_json(self._request), "the request")

    def _fill(self) -> None:
        rows = _text_rows(_json(self._request)) if self._as_json else self._readable()
        self._rows.show(list(rows), empty=self._problem, restart=True)

    def _readable(self) -> Iterator[Row]:
        if self._note:
            yield from _text_rows(self._note, MUTED)
            yield BLANK
        for number, message in enumerate(self._request["messages"], start=1):
            yield from _message_rows(number, message)
        for name, value in self._request.items():
            if name != "messages":
                yield rule(label(name, "bold $primary"))
                yield from _text_rows(_json(value), MUTED)


def _message_rows(number: int, message: Message) -> Iterator[Row]:
    yield rule(label(f"{number} {message.get('role')}", "bold $primary"))
    yield from _text_rows(reasoning_of(message), "italic")
    yield from _text_rows(text_of(message))
    for call in tool_calls_of(message):
        yield Row(label(call.name, "bold"))
        yield from _text_rows(call.raw_arguments, MUTED)
    yield BLANK


def _text_rows(text: str, style: str = "") -> Iterator[Row]:
    return (Row(partial(_wrapped, line, style)) for line in text.splitlines())


def _wrapped(line: str, style: str, width: int) -> list[Content]:
    return plain(line, style).wrap(width)


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
