"""The exit statuses that scripts rely on."""

from collections.abc import Iterable
from typing import Protocol

FINISHED, FAILED, BAD_INPUT, OUT_OF_BUDGET, INTERRUPTED = 0, 1, 2, 3, 130
FOUND_WORSE = 4
"""Of `report --fail-on`."""


class Ended(Protocol):
    @property
    def status(self) -> str: ...

    @property
    def cause(self) -> str | None: ...


def exit_status(runs: Iterable[Ended]) -> int:
    """The gravest among `runs`. One that was left running counts as no fault."""
    statuses = set(map(_status_of, runs))
    return next((status for status in (FAILED, INTERRUPTED, OUT_OF_BUDGET) if status in statuses), FINISHED)


def _status_of(run: Ended) -> int:
    if run.status == "stopped" and run.cause == "budget":
        return OUT_OF_BUDGET
    return {"failed": FAILED, "stopped": INTERRUPTED, "interrupted": INTERRUPTED}.get(run.status, FINISHED)
