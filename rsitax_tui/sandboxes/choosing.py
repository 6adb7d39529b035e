"""Chooses Docker, bubblewrap or the host on this machine, which may be a node of a Ray cluster."""

import resource
from contextlib import suppress

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import SandboxChoice
from rsitax_tui.sandboxes.local.bubblewrap import Bubblewrap
from rsitax_tui.sandboxes.local.provider import Host, LocalProvider
from rsitax_tui.sandboxes.owner import remove_orphans
from rsitax_tui.sandboxes.sandbox import MachineProvider
from rsitax_tui.sandboxes.threads import in_thread

_OPEN_FILES = 8192


async def open_here(choice: SandboxChoice, *, simulated: bool, portable: bool) -> MachineProvider:
    _allow_many_open_files()
    return await in_thread(lambda: _first_that_works(choice, simulated=simulated, portable=portable))


def _allow_many_open_files() -> None:
    """A rollout holds about ten, and macOS starts a process with room for 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _first_that_works(choice: SandboxChoice, *, simulated: bool, portable: bool) -> MachineProvider:
    remove_orphans()
    if choice != "auto":
        return _open(choice, simulated=simulated)
    if not portable:
        try:
            return _open("docker", simulated=simulated)
        except InputError as error:
            raise InputError(f"Some of these tasks need their own image, and so Docker. {error}") from None
    refusals = []
    for name in ("bubblewrap", "docker") if simulated else ("docker", "bubblewrap"):
        try:
            return _open(name, simulated=simulated)
        except InputError as error:
            refusals.append(f"- {error}")
    last_resort = "Or pass --sandbox host, which runs every command of the tasks as you, unisolated."
    raise InputError("\n".join(["No sandbox works on this machine.", *refusals, last_resort]))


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
