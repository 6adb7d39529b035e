"""Runs what a model wrote away from the network and the user's files: a harness, or a shell command.

A command gets an ordinary sandbox with a confined specification. A harness gets less than any sandbox
has: no shell and nothing to write to, so it is not built on `Machine`, which needs both.
"""

import hashlib
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from typing import Protocol

from rsitax_tui.core.errors import DiskFull, InputError
from rsitax_tui.core.spec import SandboxChoice
from rsitax_tui.sandboxes.choosing import NoIsolation, first_that_isolates, open_here
from rsitax_tui.sandboxes.local.jail import BubblewrapJail, NoJail
from rsitax_tui.sandboxes.program import MEMORY_MB, JailedProcess
from rsitax_tui.sandboxes.protocol import PYTHON_IMAGE, Sandbox, SandboxSpec
from rsitax_tui.sandboxes.threads import in_thread

COMMAND_SECONDS = 60
MAX_OUTPUT_BYTES = 200_000
MAX_CHANGED_FILES = 20
MAX_FILE_BYTES = 2 << 20

_CONFINED = SandboxSpec(
    image=PYTHON_IMAGE,
    workdir="/workspace",
    memory_mb=MEMORY_MB,
    network=False,
    env={"PYTHONDONTWRITEBYTECODE": "1"},
)
# In KiB. It bounds what one runaway command can write to the user's disk.
_LIMIT_FILES = "ulimit -f 102400; "
_DIGESTS = "find . -type f -size -2049k -exec sha256sum {} + | sort -k 2"


class Jail(Protocol):
    @property
    def name(self) -> str:
        """`bubblewrap`, `docker` or `none`."""

    async def spawn(self, source: str) -> JailedProcess:
        """Starts a Python program that uses only the standard library."""


UNJAILED: Jail = NoJail()


async def open_jail(*, required: bool) -> Jail:
    """The best jail for a harness here. One that is not `required` pulls no image, and may be UNJAILED."""

    async def open_kind(kind: SandboxChoice) -> Jail:
        if kind == "bubblewrap":
            return await in_thread(BubblewrapJail)
        # Docker's client is slow to import, and most runs never come here.
        from rsitax_tui.sandboxes.docker.jail import ContainerJail

        return await ContainerJail.open(may_pull=required)

    try:
        return await first_that_isolates(open_kind)
    except (NoIsolation, DiskFull) as causes:
        if not required:
            return UNJAILED
        raise InputError(
            "This method runs code that the model writes, which needs a jail: bubblewrap or Docker.\n"
            f"{causes}"
        ) from None


async def run_in_jail(command: str, files: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Runs bash in a new sandbox that holds copies of `files`. Raises NoIsolation if none starts.

    Returns what it printed, and the text files that it made or changed.
    """
    given = {path: text.encode(errors="replace") for path, text in files.items()}
    async with AsyncExitStack() as stack:
        sandbox = await first_that_isolates(lambda kind: _start(kind, stack))
        if given:
            await sandbox.upload(given, sandbox.workdir)
        done = await sandbox.run(
            _LIMIT_FILES + command, timeout_s=COMMAND_SECONDS, max_output_bytes=MAX_OUTPUT_BYTES
        )
        endings = {0: "", None: f"[stopped after {COMMAND_SECONDS} seconds]"}
        ending = endings.get(done.exit_code, f"[exit status {done.exit_code}]")
        return f"{done.output.rstrip()}\n{ending}".strip("\n"), await _changed(sandbox, given)


async def _start(kind: SandboxChoice, stack: AsyncExitStack) -> Sandbox:
    # `simulated` waives git, which only tasks need.
    provider = await open_here(kind, simulated=True, portable=True)
    stack.push_async_callback(provider.close)
    return await provider.start(_CONFINED, lambda line: None)


async def _changed(sandbox: Sandbox, given: Mapping[str, bytes]) -> dict[str, str]:
    unchanged = {f"{hashlib.sha256(data).hexdigest()}  ./{path}" for path, data in given.items()}
    listing = await sandbox.run(_DIGESTS, timeout_s=COMMAND_SECONDS)
    paths = [line.partition("  ./")[2] for line in listing.output.splitlines() if line not in unchanged]
    changed = {}
    for path in list(filter(None, paths))[:MAX_CHANGED_FILES]:
        with suppress(ValueError):
            if (data := await sandbox.download(f"{sandbox.workdir}/{path}", MAX_FILE_BYTES)) is not None:
                changed[path] = data.decode()
    return changed
