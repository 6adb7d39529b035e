"""Every key, by the name under which the settings file can remap it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from textual.binding import Binding
from textual.keys import Keys, format_key

from rsitax_tui.core.errors import InputError, suggestion


class Key(NamedTuple):
    default: str
    meaning: str


GROUPS: dict[str, dict[str, Key]] = {
    "Views": {
        "live": Key("1", "Live: the run as it happens"),
        "tasks": Key("2", "Tasks: every rollout"),
        "state": Key("3", "State: what was learned"),
        "tax": Key("4", "Tax: what it cost and bought"),
        "runs": Key("5", "Runs: the library"),
        "compare": Key("6", "Compare and race"),
        "new": Key("n", "new run"),
    },
    "Move": {
        "down": Key("j,down", "down"),
        "up": Key("k,up", "up"),
        "page_down": Key("pagedown,ctrl+d", "page down"),
        "page_up": Key("pageup,ctrl+u", "page up"),
        "top": Key("g,home", "top"),
        "end": Key("G,end", "end, and follow"),
        "next_pane": Key("tab", "next pane"),
        "previous_pane": Key("shift+tab", "previous pane"),
        "previous_task": Key("h,left", "previous task or choice"),
        "next_task": Key("l,right", "next task or choice"),
        "previous_update": Key("[", "previous update"),
        "next_update": Key("]", "next update"),
        "rollout": Key("o", "next parallel rollout"),
    },
    "Look": {
        "open": Key("enter", "open, start"),
        "back": Key("escape", "back"),
        "filter": Key("/", "filter"),
        "sort": Key("s", "sort"),
        "mark": Key("space", "mark, set the baseline"),
        "zoom": Key("f", "zoom the pane"),
        "diff": Key("d", "diff or full text"),
        "request": Key("v", "the exact request"),
        "chart": Key("c", "next chart"),
    },
    "Steer": {
        "pause": Key("p", "pause or play"),
        "step": Key(".", "step"),
        "faster": Key("+,=", "faster"),
        "slower": Key("-", "slower"),
        "stop": Key("x", "stop, after asking"),
        "retry": Key("r", "retry, resume, run again"),
        "replay": Key("R", "replay a saved run"),
        "fork": Key("b", "fork at the playhead"),
        "options": Key("O", "a new run's options"),
        "parameters": Key("P", "a method's parameters"),
        "delete": Key("D,delete", "delete a run, after asking"),
    },
    "Share": {
        "copy": Key("y", "copy"),
        "export": Key("e", "export"),
        "screenshot": Key("S", "save a screenshot"),
    },
    "App": {
        "palette": Key(":,ctrl+p", "commands and themes"),
        "help": Key("?", "help"),
        "quit": Key("q,ctrl+c", "quit"),
    },
}
KEYS = {name: key for group in GROUPS.values() for name, key in group.items()}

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
