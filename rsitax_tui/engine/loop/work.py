"""What an agent did in its working directory: how large the change is, and a copy of it for checks."""

import re
from functools import cache
from pathlib import Path

from rsitax_tui.core.text import one_line
from rsitax_tui.journal.events import Changes
from rsitax_tui.sandboxes.protocol import Completed, Sandbox, SandboxDamaged

MAX_WORK_BYTES = 512 * 1024 * 1024

_STORE, _ARCHIVE = "/logs/.work", "work.tar"
_TIMEOUT_S = 300


async def mark_start(sandbox: Sandbox) -> bool:
    """Notes what the working directory holds before the agent begins. False if it is no git checkout."""
    return (await _call(sandbox, "mark")).exit_code == 0


async def measure_changes(sandbox: Sandbox) -> Changes | None:
    """Since `mark_start`, committed or not. None if the agent has left git unable to tell."""
    done = await _call(sandbox, "measure")
    if done.exit_code != 0:
        return None
    counts = {word: int(count) for count, word in re.findall(r"(\d+) (file|insertion|deletion)", done.output)}
    return Changes(
        files=counts.get("file", 0), added=counts.get("insertion", 0), removed=counts.get("deletion", 0)
    )


async def pack_work(sandbox: Sandbox) -> bytes:
    """The working directory, but for the folders that git ignores. Raises SandboxDamaged."""
    store = sandbox.locate(_STORE)
    done = await _call(sandbox, "pack")
    try:
        packed = await sandbox.download(f"{store}/{_ARCHIVE}", MAX_WORK_BYTES)
    except ValueError:
        raise SandboxDamaged(f"It is larger than the limit of {MAX_WORK_BYTES:,} bytes.") from None
    finally:
        await sandbox.run(f"rm -rf {store}", timeout_s=_TIMEOUT_S, user="root")
    if done.exit_code != 0 or packed is None:
        raise SandboxDamaged(one_line(done.output))
    return packed


async def unpack_work(sandbox: Sandbox, packed: bytes) -> None:
    """Puts it in the place of a fresh sandbox's own files. Raises SandboxDamaged."""
    await sandbox.upload({_ARCHIVE: packed}, sandbox.locate(_STORE))
    done = await _call(sandbox, "unpack")
    if done.exit_code != 0:
        raise SandboxDamaged(one_line(done.output))


async def _call(sandbox: Sandbox, function: str) -> Completed:
    env = {"STORE": sandbox.locate(_STORE)}
    return await sandbox.run(
        f"{_script()}\n{function}", timeout_s=_TIMEOUT_S, user="root", env=env, max_output_bytes=1000
    )


@cache
def _script() -> str:
    return Path(__file__).with_name("work.sh").read_text(encoding="utf-8")
