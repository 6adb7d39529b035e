"""What commands print: results on standard output, and lines for the person on standard error."""

import contextlib
import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rsitax_tui.core.figures import UNDEFINED
from rsitax_tui.core.secrets import redact
from rsitax_tui.core.text import one_line, printable
from rsitax_tui.engine.exits import FAILED, FINISHED


def say(text: str) -> None:
    # A closed terminal must not keep a run from ending in good order.
    with contextlib.suppress(OSError):
        print(printable(redact(text)), file=sys.stderr, flush=True)


def print_text(text: str) -> None:
    print(printable(redact(text)), flush=True)


def print_json(content: dict[str, object]) -> int:
    print(json.dumps({"format": 1, **content}, indent=2))
    return FINISHED


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, *([UNDEFINED if cell is None else one_line(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print_text("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


@dataclass(frozen=True)
class Check:
    subject: str
    works: bool | None
    """None if it could not be tested."""
    finding: str
    """What is there, or else the fix."""
    essential: bool = False
    """Without it no run can finish."""


def print_checks(found: Iterable[Check]) -> int:
    """Prints each as it is found, and returns the exit status."""
    status = FINISHED
    for check in found:
        verdict = "ok" if check.works else "?" if check.works is None else "FAIL" if check.essential else "no"
        print(f"{verdict:<5}{one_line(check.subject):<22} {one_line(redact(check.finding))}", flush=True)
        if verdict == "FAIL":
            status = FAILED
    return status
