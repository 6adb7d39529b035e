"""Runs a model's shell command over copies of some files, with no network and nothing else of the user's."""

import hashlib
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from rsitax_tui.core.errors import DiskFull, InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.choosing import open_here
from rsitax_tui.sandboxes.jail.process import MEMORY_MB
from rsitax_tui.sandboxes.protocol import Sandbox, SandboxSpec

COMMAND_SECONDS = 60
MAX_OUTPUT_BYTES = 200_000
MAX_CHANGED_FILES = 20
MAX_FILE_BYTES = 2 << 20

_SPEC = SandboxSpec(
    workdir="/workspace", memory_mb=MEMORY_MB, network=False, env={"PYTHONDONTWRITEBYTECODE": "1"}
)
# In KiB. It bounds what one runaway command can write to the user's disk.
_LIMIT_FILES = "ulimit -f 102400; "
_DIGESTS = "find . -type f -size -2049k -exec sha256sum {} + | sort -k 2"


class NoShell(Exception):
    """Neither bubblewrap nor Docker starts here. The host is never used instead."""


async def run_in_jail(command: str, files: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """What it printed, and the text files that it made or changed. Every command gets a new sandbox."""
    given = {path: text.encode(errors="replace") for path, text in files.items()}
    async with AsyncExitStack() as stack:
        sandbox = await _start(stack)
        if given:
            await sandbox.upload(given, sandbox.workdir)
        done = await sandbox.run(
            _LIMIT_FILES + command, timeout_s=COMMAND_SECONDS, max_output_bytes=MAX_OUTPUT_BYTES
        )
        endings = {0: "", None: f"[stopped after {COMMAND_SECONDS} seconds]"}
        ending = endings.get(done.exit_code, f"[exit status {done.exit_code}]")
        return f"{done.output.rstrip()}\n{ending}".strip("\n"), await _changed(sandbox, given)


async def _start(stack: AsyncExitStack) -> Sandbox:
    # Docker's client is slow to import, and most runs never come here.
    from rsitax_tui.sandboxes.docker.container import PYTHON_IMAGE

    causes = []
    for choice in ("bubblewrap", "docker"):
        try:
            # `simulated` waives git, which only tasks need.
            provider = await open_here(choice, simulated=True, portable=True)
            stack.push_async_callback(provider.close)
            return await provider.start(replace(_SPEC, image=PYTHON_IMAGE), lambda line: None)
        except DiskFull:
            raise
        except (InputError, Outage) as error:
            causes.append(one_line(str(error)))
    raise NoShell(" ".join(causes))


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
