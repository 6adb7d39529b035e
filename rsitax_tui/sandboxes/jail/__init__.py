"""Runs a standard-library Python program that a model wrote, away from the network and the user's files."""

import os
from typing import Protocol

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.jail.bubblewrap import BubblewrapJail
from rsitax_tui.sandboxes.jail.process import UNJAILED_ARGUMENTS, ChildProcess, JailedProcess
from rsitax_tui.sandboxes.local.machine import INTERPRETER
from rsitax_tui.sandboxes.threads import in_thread

__all__ = ["UNJAILED", "Jail", "JailedProcess", "open_jail"]


class Jail(Protocol):
    @property
    def name(self) -> str:
        """`bubblewrap`, `docker` or `none`."""

    async def spawn(self, source: str) -> JailedProcess: ...


class _NoJail:
    name = "none"

    async def spawn(self, source: str) -> JailedProcess:
        try:
            return await ChildProcess.start([str(INTERPRETER), *UNJAILED_ARGUMENTS, str(os.getpid())], source)
        except OSError as error:
            raise Outage(f"Could not start the harness's process: {error}") from None


UNJAILED: Jail = _NoJail()
"""A plain child process with an empty environment, for code that is trusted."""


async def open_jail(*, required: bool) -> Jail:
    """The best jail that works here. One that is not `required` pulls no image, and may be UNJAILED."""
    try:
        return await in_thread(BubblewrapJail)
    except InputError as error:
        without_bubblewrap = error
    from rsitax_tui.sandboxes.jail.container import ContainerJail

    try:
        return await ContainerJail.open(may_pull=required)
    except (InputError, Outage) as without_docker:
        if not required:
            return UNJAILED
        raise InputError(
            "This method runs code that the model writes, which needs a jail: bubblewrap or Docker.\n"
            f"- {without_bubblewrap}\n- {without_docker}"
        ) from None
