"""Every key, by the name under which the settings file can remap it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from textual.binding import Binding
from textual.keys import Keys, format_key

from rsitax_tui.core.errors import InputError, suggestion


class Action(NamedTuple):
    default: str
    meaning: str


GROUPS: dict[str, dict[str, Action]] = {
    "Views": {
        "live": Action("1", "Live: the run as it happens"),
        "tasks": Action("2", "Tasks: every rollout"),
        "state": Action("3", "State: what was learned"),
        "tax": Action("4", "Tax: what it cost and bought"),
        "runs": Action("5", "Runs: the library"),
        "compare": Action("6", "Compare and race"),
        "new": Action("n", "new run"),
    },
    "Move": {
        "down": Action("j,down", "down"),
        "up": Action("k,up", "up"),
        "page_down": Action("pagedown,ctrl+d", "page down"),
        "page_up": Action("pageup,ctrl+u", "page up"),
        "top": Action("g,home", "top"),
        "end": Action("G,end", "end, and follow"),
        "next_pane": Action("tab", "next pane"),
        "previous_pane": Action("shift+tab", "previous pane"),
        "previous_task": Action("h,left", "previous task or choice"),
        "next_task": Action("l,right", "next task or choice"),
        "previous_update": Action("[", "previous update"),
        "next_update": Action("]", "next update"),
        "rollout": Action("o", "next rollout, run, or seeds"),
    },
    "Look": {
        "open": Action("enter", "open, start, trace a line"),
        "back": Action("escape", "back"),
        "filter": Action("/", "filter"),
        "sort": Action("s", "sort"),
        "mark": Action("space", "mark, set the baseline"),
        "zoom": Action("f", "zoom the pane"),
        "diff": Action("d", "side by side, or diff/full"),
        "request": Action("v", "the exact request"),
        "chart": Action("c", "next chart, or page of Tax"),
    },
    "Steer": {
        "pause": Action("p", "pause or play"),
        "step": Action(".", "step"),
        "faster": Action("+,=", "faster"),
        "slower": Action("-", "slower"),
        "stop": Action("x", "stop, after asking"),
        "retry": Action("r", "retry, resume, run again"),
        "replay": Action("R", "replay a saved run or race"),
        "fork": Action("b", "fork after the task shown"),
        "options": Action("O", "a new run's options"),
        "parameters": Action("P", "a method's parameters"),
        "rename": Action("N,f2", "rename a run"),
        "delete": Action("D,delete", "delete a run, after asking"),
    },
    "Share": {
        "copy": Action("y", "copy"),
        "export": Action("e", "export"),
        "screenshot": Action("S", "save a screenshot"),
    },
    "App": {
        "palette": Action(":,ctrl+p", "commands and themes"),
        "help": Action("?", "help"),
        "quit": Action("q,ctrl+c", "quit"),
    },
}
KEYS = {name: key for group in GROUPS.values() for name, key in group.items()}
VIEWS = tuple(name for name in GROUPS["Views"] if name != "new")

_NAMED_KEYS = {key.value for key in Keys}
_SPELLINGS = {"esc": "escape", "return": "enter", "pgup": "pageup", "pgdn": "pagedown", "del": "delete"}
_MODIFIED_LETTER = re.compile(r"(ctrl|alt)\+[a-z0-9]")


def bind(name: str, action: str, description: str, *, show: bool = True) -> Binding:
    """Neighbours with one description share a hint, as in `h/l task`."""
    return Binding(KEYS[name].default, action, description, show=show, id=name)


def keymap(remapped: Mapping[str, str], source: object) -> dict[str, list[str]]:
    """The keys of every action, given the user's choices. One key has one meaning."""
    keys = {name: key.default.split(",") for name, key in KEYS.items()}
    for given, text in remapped.items():
        name = given.lower().replace("-", "_")
        if name not in KEYS:
            raise InputError(f"{source}: unknown action 'keys.{given}'. {suggestion(name, KEYS)}")
        keys[name] = [_key(part, f"{source}: 'keys.{given}'") for part in text.split(",")]
    owners: dict[str, str] = {}
    for name, listed in keys.items():
        for key in listed:
            if (owner := owners.setdefault(key, name)) != name:
                raise InputError(f"{source}: '{key}' would mean both {owner} and {name}. Remap one of them.")
    return keys


def _key(text: str, source: str) -> str:
    text = text.strip()
    if len(text) == 1 and text.isprintable():
        return text
    name = text.lower().replace(" ", "")
    name = _SPELLINGS.get(name, name)
    if name in _NAMED_KEYS or name == "comma" or _MODIFIED_LETTER.fullmatch(name):
        return name
    raise InputError(f"{source}: '{text}' is not a key. Write one such as x, ctrl+x, f2, space or comma.")


def key_label(key: str) -> str:
    return {"enter": "enter", "pagedown": "pgdn", "pageup": "pgup", "delete": "del"}.get(key) or format_key(
        key
    )
