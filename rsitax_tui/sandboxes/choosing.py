"""Chooses Docker, bubblewrap or the host on this machine, which may be a node of a Ray cluster."""

import resource
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from rsitax_tui.core.errors import DiskFull, InputError, Outage
from rsitax_tui.core.spec import SandboxChoice
from rsitax_tui.sandboxes.local.bubblewrap import Bubblewrap
from rsitax_tui.sandboxes.local.provider import Host, LocalProvider
from rsitax_tui.sandboxes.owner import remove_orphans
from rsitax_tui.sandboxes.sandbox import MachineProvider
from rsitax_tui.sandboxes.threads import in_thread

T = TypeVar("T")

_OPEN_FILES = 10_240
_QUICKEST_FIRST: Sequence[SandboxChoice] = ("bubblewrap", "docker")


class NoIsolation(Exception):
    """Neither bubblewrap nor Docker works here. The message has a line on each."""

    def __init__(self, causes: list[str]) -> None:
        super().__init__("\n".join(f"- {cause}" for cause in causes))
        self.causes = causes


async def first_that_isolates(
    open_kind: Callable[[SandboxChoice], Awaitable[T]], *, prefer_docker: bool = False
) -> T:
    """Opens something in bubblewrap or else in Docker, and never on the host. Raises NoIsolation."""
    causes = []
    for kind in reversed(_QUICKEST_FIRST) if prefer_docker else _QUICKEST_FIRST:
        try:
            return await open_kind(kind)
        except DiskFull:
            raise
        except (InputError, Outage) as error:
            causes.append(str(error))
    raise NoIsolation(causes)


async def open_here(choice: SandboxChoice, *, simulated: bool, portable: bool) -> MachineProvider:
    """The chosen kind of sandbox, or the best for `auto`. Also removes what dead runs left behind."""

    async def open_kind(kind: SandboxChoice) -> MachineProvider:
        return await in_thread(lambda: _open(kind, simulated=simulated))

    allow_many_open_files()
    await in_thread(remove_orphans)
    if choice != "auto":
        return await open_kind(choice)
    if not portable:
        try:
            return await open_kind("docker")
        except InputError as error:
            raise InputError(f"Some of these tasks need their own image, and so Docker. {error}") from None
    try:
        return await first_that_isolates(open_kind, prefer_docker=not simulated)
    except NoIsolation as causes:
        raise InputError(
            f"No sandbox works on this machine.\n{causes}\n"
            "Or pass --sandbox host, which runs every command of the tasks as you, unisolated."
        ) from None


def allow_many_open_files() -> None:
    """Lifts the limit on open files. A rollout holds about ten, and macOS starts with room for 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _open(name: str, *, simulated: bool) -> MachineProvider:
    if name == "docker":
        from rsitax_tui.sandboxes.docker.provider import DockerProvider

        return DockerProvider()
    kind = Bubblewrap() if name == "bubblewrap" else Host()
    # A real model would be scored on tasks that it could not solve; a demo is better run than refused.
    if not (kind.has_git or simulated):
        raise InputError(
            f"The {name} sandbox needs git, and finds none. Install it with your package manager."
        )
    return LocalProvider(kind)
