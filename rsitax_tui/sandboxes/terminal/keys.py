"""Key names, as tmux spells them, and what a terminal sends for them."""

import re

_NAMED = {
    "Enter": "\n",
    "Escape": "\x1b",
    "Tab": "\t",
    "BTab": "\x1b[Z",
    "Space": " ",
    "BSpace": "\x7f",
    "Up": "\x1bOA",
    "Down": "\x1bOB",
    "Right": "\x1bOC",
    "Left": "\x1bOD",
    "Home": "\x1bOH",
    "End": "\x1bOF",
    **dict.fromkeys(["IC", "Insert"], "\x1b[2~"),
    **dict.fromkeys(["DC", "Delete"], "\x1b[3~"),
    **dict.fromkeys(["PPage", "PageUp", "PgUp"], "\x1b[5~"),
    **dict.fromkeys(["NPage", "PageDown", "PgDn"], "\x1b[6~"),
    **{f"F{number}": f"\x1bO{letter}" for number, letter in enumerate("PQRS", 1)},
    **{f"F{number}": f"\x1b[{code}~" for number, code in enumerate([15, 17, 18, 19, 20, 21, 23, 24], 5)},
}
# Models often end a control key with a line feed out of habit.
_CONTROL = re.compile(r"(?:C-|\^|ctrl[-+])([a-z@\[\\\]^_])\n?", re.IGNORECASE | re.ASCII)
_META = re.compile(r"M-([!-~])")


def keys_for(keystrokes: str) -> str:
    """The key that `keystrokes` names as a whole, or else the text itself."""
    # With a line feed, "^a" is more likely a pattern typed into a program.
    if (control := _CONTROL.fullmatch(keystrokes)) and not re.fullmatch(r"\^[^CDZ]\n", keystrokes):
        return chr(ord(control[1].upper()) & 0x1F)
    if meta := _META.fullmatch(keystrokes):
        return "\x1b" + meta[1]
    return _NAMED.get(keystrokes, keystrokes)
