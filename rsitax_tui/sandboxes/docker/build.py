"""Builds an image from a folder."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from docker.utils.build import exclude_paths

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.archive import ArchiveEntry, folder_entries, write_tar
from rsitax_tui.sandboxes.output import failure
from rsitax_tui.sandboxes.protocol import Progress
from rsitax_tui.sandboxes.threads import in_thread

_LINES_SHOWN = 12
_LINE_WIDTH = 300
_CHUNK_BYTES = 1 << 20


async def build(
    context: Path, options: list[str], scratch: Path, timeout_s: float, progress: Progress
) -> None:
    """Uses the `docker` command, because the SDK has no BuildKit, which heredocs in a Dockerfile need."""
    dockerfile = context / "Dockerfile"
    if "--file" not in options and not dockerfile.is_file():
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

    try:
        # It is piped in, since a confined Docker, such as Snap's, cannot read our folders.
        with tempfile.TemporaryFile(dir=scratch) as archive:
            await in_thread(lambda: write_tar(_not_ignored(context, options), archive))
            archive.seek(0)
            async with asyncio.timeout(timeout_s):
                if await _run([program, "build", "--force-rm", *options, "-"], archive, note) == 0:
                    return
        problem = "failed"
    except TimeoutError:
        problem = f"took more than its `build_timeout_sec` of {timeout_s:g} s"
    except OSError as error:
        raise failure(f"Could not build {dockerfile}: {error}") from None
    message = "\n  ".join([f"Building {dockerfile} {problem}. It ended with:", *tail])
    raise failure(message, InputError)


def _not_ignored(context: Path, options: list[str]) -> Iterator[ArchiveEntry]:
    """Docker applies .dockerignore only to a folder."""
    dockerfile = os.path.normpath(
        options[options.index("--file") + 1] if "--file" in options else "Dockerfile"
    )
    lists = [
        path for path in (context / f"{dockerfile}.dockerignore", context / ".dockerignore") if path.is_file()
    ]
    if not lists:
        return folder_entries(context)
    lines = map(str.strip, lists[0].read_text(errors="replace").splitlines())
    patterns = [line for line in lines if line and not line.startswith("#")]
    kept = exclude_paths(str(context), patterns, dockerfile)
    return (entry for entry in folder_entries(context) if entry.name in kept)


async def _feed(archive: IO[bytes], pipe: asyncio.StreamWriter) -> None:
    # A build that fails early stops reading, and says why.
    with suppress(ConnectionError), closing(pipe):
        while chunk := archive.read(_CHUNK_BYTES):
            pipe.write(chunk)
            await pipe.drain()


async def _run(command: list[str], archive: IO[bytes], note: Progress) -> int:
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        env={**os.environ, "BUILDKIT_PROGRESS": "plain"},
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    feeding = asyncio.create_task(_feed(archive, process.stdin))
    try:
        rest = b""
        while data := await process.stdout.read(1 << 16):
            *lines, rest = (rest[:_LINE_WIDTH] + data).replace(b"\r", b"\n").split(b"\n")
            for line in lines[-2 * _LINES_SHOWN :]:
                if text := one_line(line[:_LINE_WIDTH].decode(errors="replace")):
                    note(text)
        return await process.wait()
    finally:
        feeding.cancel()
        if process.returncode is None:
            # The engine stops a build whose client is gone.
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.communicate()
