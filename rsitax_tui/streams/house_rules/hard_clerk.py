"""The clerk behind the hard level's tool. It takes work in once, and audits it.

It is started before the agent, and reads the audit from its input. No file holds the audit, so it can be
neither read nor tried out on a copy of the work.
"""

import ctypes
import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

PR_SET_DUMPABLE = 4


class Clerk:
    def __init__(self, audit: dict[str, Any]) -> None:
        self._audit = audit
        self._handed_in = False

    def answer(self, words: str) -> str:
        if words != self._audit["verb"]:
            return f"no such verb.\n{self._audit['verb_rule']}"
        if self._handed_in:
            return "this work was already handed in, and that is final."
        self._handed_in = True
        required, found = self._audit["required"], self._lines()
        if found == required.keys():
            Path(".desk/receipt").write_text(self._audit["receipt"] + "\n")
            return "accepted."
        broken = [rule for line, rules in required.items() if line not in found for rule in rules]
        cited = dict.fromkeys(broken or self._audit["extra"])
        return "\n".join(["rejected, and that is final. The audit cites:", *cited])

    def _lines(self) -> set[str]:
        files = [path for pattern in self._audit["files"] for path in Path().glob(pattern) if path.is_file()]
        return {line for path in files for line in lines_of(str(path), path.read_text(errors="replace"))}


def lines_of(path: str, text: str) -> list[str]:
    """Each line of a file, after the file's path."""
    return [f"{path}: {' '.join(line.split())}" for line in text.splitlines() if line.strip()]


def main() -> None:
    if sys.platform == "linux":
        # Other processes of the same user could otherwise read this one's memory.
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    clerk = Clerk(json.load(sys.stdin))
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(".desk/socket")
    listener.listen()
    if os.fork():
        return
    # Whoever started the clerk waits until its output is closed.
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    while True:
        caller, _ = listener.accept()
        with caller, suppress(OSError):
            words = caller.makefile(encoding="utf-8", errors="replace").read()
            caller.sendall(clerk.answer(words).encode())


if __name__ == "__main__":
    main()
