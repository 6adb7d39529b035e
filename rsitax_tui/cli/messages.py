"""Lines for the person at the terminal, which scripts reading standard output never see."""

import contextlib
import sys

from rsitax_tui.core.secrets import redact
from rsitax_tui.core.text import printable


def say(text: str) -> None:
    # A closed terminal must not keep a run from ending in good order.
    with contextlib.suppress(OSError):
        print(printable(redact(text)), file=sys.stderr, flush=True)
