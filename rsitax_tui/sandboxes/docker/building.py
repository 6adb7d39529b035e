"""Builds a Dockerfile with the `docker` command, since the SDK has no BuildKit, which heredocs need."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections import deque
from contextlib import suppress
from pathlib import Path

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.archive import folder_entries, write_folder
from rsitax_tui.sandboxes.owner import remove_tree
from rsitax_tui.sandboxes.protocol import Progress
from rsitax_tui.sandboxes.threads import in_thread

_LINES_SHOWN = 12
_LINE_WIDTH = 300


async def build(context: Path, tag: str, scratch: Path, timeout_s: float, progress: Progress) -> None:
    dockerfile = context / "Dockerfile"
    if not dockerfile.is_file():
        raise InputError(
            f"{dockerfile} is missing. Add it, or name an image with `docker_image` in task.toml."
        )
    if not (program := shutil.which("docker")):
        raise InputError(
            f"Building {dockerfile} needs the `docker` command, which is not on PATH. Install it."
        )
    progress("building the image")
    tail: deque[str] = deque(maxlen=_LINES_SHOWN)

    def note(line: str) -> None:
        tail.append(line)
        progress(f"building: {line}")

    copy = scratch / "none"
    try:
        # A copy has the same dates and modes everywhere, and no stray files.
        copy = Path(tempfile.mkdtemp(dir=scratch))
        await in_thread(lambda: write_folder(folder_entries(context), copy))
        async with asyncio.timeout(timeout_s):
            if await _run([program, "build", "--force-rm", "--tag", tag, str(copy)], note) == 0:
                return
        problem = "failed"
    except TimeoutError:
        problem = f"took more than its `build_timeout_sec` of {timeout_s:g} s"
    except OSError as error:
        raise Outage(f"Could not build {dockerfile}: {error}") from None
    finally:
        await in_thread(lambda: remove_tree(copy))
    raise InputError("\n  ".join([f"Building {dockerfile} {problem}. It ended with:", *tail]))


async def _run(command: list[str], note: Progress) -> int:
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        env={**os.environ, "BUILDKIT_PROGRESS": "plain"},
        start_new_session=True,
    )
    assert process.stdout
    try:
        rest = b""
        while data := await process.stdout.read(1 << 16):
            *lines, rest = (rest[:_LINE_WIDTH] + data).replace(b"\r", b"\n").split(b"\n")
            for line in lines[-2 * _LINES_SHOWN :]:
                if text := one_line(line[:_LINE_WIDTH].decode(errors="replace")):
                    note(text)
        return await process.wait()
    finally:
        if process.returncode is None:
            # The engine stops a build whose client is gone.
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.communicate()
