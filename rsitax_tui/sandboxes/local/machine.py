"""A local sandbox as the engine sees it: a temporary folder and a supervisor process."""

import asyncio
import io
import marshal
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rsitax_tui.core.errors import Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.archive import FILE_TIME, ArchiveEntry, folder_entries, write_folder
from rsitax_tui.sandboxes.local.supervisor import LISTEN
from rsitax_tui.sandboxes.machine import GIT_EMAIL, GIT_NAME, READ_BYTES, Channel, Paths
from rsitax_tui.sandboxes.owner import kill_labelled, remove_tree
from rsitax_tui.sandboxes.protocol import LOG_FOLDERS, Progress, ProtocolFactory
from rsitax_tui.sandboxes.threads import in_thread

INTERPRETER = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
"""This Python, outside any virtual environment."""
SUPERVISOR = Path(__file__).with_name("supervisor.py")

_ANSWER_TIMEOUT_S = 60
_EXIT_TIMEOUT_S = 10

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
TOOLS = "/opt/bin"
"""Holds `python3`, so that tasks get a recent one whatever the machine has."""

_HOME = "/home/agent"


@dataclass(frozen=True)
class LaunchPlan:
    """How to start a supervisor, and what the processes that it starts are given."""

    command: list[str]
    paths: Paths
    bash: str
    env: dict[str, str]
    limits: dict[int, int] = field(default_factory=dict)


class _PipeChannel(Channel):
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.WriteTransport, source: asyncio.ReadTransport
    ) -> None:
        super().__init__(reader, writer)
        self._source = source

    def close(self) -> None:
        super().close()
        self._source.close()


class LocalMachine:
    image_digest = None

    def __init__(self, folder: Path, plan: LaunchPlan) -> None:
        self.paths = plan.paths
        self.how_to_free_space = f"Free some space in {folder.parent.parent}, or set TMPDIR to a larger disk."
        self._folder = folder
        self._plan = plan
        self._asking = threading.Lock()
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(_ANSWER_TIMEOUT_S)
        with theirs:
            # In a session of its own, so that a signal to the engine's group leaves it to clean up.
            self._process = subprocess.Popen(
                plan.command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd="/",
                env={},
                start_new_session=True,
            )

    def account(self, user: str | None) -> str:
        return ""

    async def connect(self, script: str, *, account: str, tty: bool, env: Mapping[str, str]) -> Channel:
        plan = self._plan
        workdir = self.paths.real(self.paths.locate(self.paths.workdir))
        request = ([plan.bash, "--norc", "-c", script], {**plan.env, **env}, workdir, tty, plan.limits)
        source, sink = await in_thread(lambda: self._ask(marshal.dumps(request), 2))
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader(READ_BYTES)
        reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), source)
        writing, _ = await loop.connect_write_pipe(asyncio.Protocol, sink)
        return _PipeChannel(reader, writing, reading)

    @asynccontextmanager
    async def listening(self, serve: ProtocolFactory, progress: Progress) -> AsyncIterator[int]:
        (file,) = await in_thread(lambda: self._ask(LISTEN, 1))
        with file:
            listener = socket.socket(fileno=os.dup(file.fileno()))
        server = await asyncio.get_running_loop().create_server(serve, sock=listener)
        try:
            yield listener.getsockname()[1]
        finally:
            server.close()

    async def check(self) -> None:
        await in_thread(lambda: self._ask(b"", 0))

    async def unpack(self, entries: list[ArchiveEntry], folder: str) -> bool:
        # From outside, a link that the agent made could lead anywhere.
        return False

    async def close(self) -> None:
        await in_thread(self._end)

    def _ask(self, request: bytes, descriptors: int) -> list[io.FileIO]:
        """An empty request only asks whether the supervisor is there."""
        with self._asking:
            try:
                self._socket.sendall(len(request).to_bytes(4) + request)
                answer, ends, _, _ = socket.recv_fds(self._socket, 1, 2)
                files = [io.FileIO(end, mode) for end, mode in zip(ends, "rw", strict=False)]
                for end in ends:
                    os.set_inheritable(end, False)
                if answer and len(files) == descriptors:
                    self._socket.sendall(b".")
                    return files
            except OSError:
                pass
            self._socket.close()
            raise Outage(f"The sandbox has stopped. {self._last_output()}".strip())

    def _last_output(self) -> str:
        errors = self._process.stderr
        if errors is None or errors.closed:
            return ""
        os.set_blocking(errors.fileno(), False)
        return one_line((errors.read(2000) or b"").decode(errors="replace"))

    def _end(self) -> None:
        with self._asking:
            self._socket.close()
            try:
                self._process.wait(_EXIT_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                self._process.kill()
            if self._process.wait():
                kill_labelled(self._folder)
            if self._process.stderr:
                self._process.stderr.close()
        remove_tree(self._folder)


def system_program(name: str) -> str | None:
    return shutil.which(name, path=SYSTEM_PATH)


def lay_out(root: Path, workdir: str, files: Path | None) -> None:
    for folder in (workdir, TOOLS, _HOME, "/tmp", *LOG_FOLDERS):
        (root / folder.lstrip("/")).mkdir(parents=True, exist_ok=True)
    for name in ("python", "python3"):
        (root / TOOLS.lstrip("/") / name).symlink_to(INTERPRETER)
    (root / _HOME.lstrip("/") / ".gitconfig").write_text(f"[user]\nname = {GIT_NAME}\nemail = {GIT_EMAIL}\n")
    if files and files.is_dir():
        write_folder(folder_entries(files), root / workdir.lstrip("/"))
    for path in (root, root / workdir.lstrip("/")):
        os.utime(path, (FILE_TIME, FILE_TIME))


def environment(root: str, search_path: str) -> dict[str, str]:
    return {
        "PATH": search_path,
        "HOME": root + _HOME,
        "TMPDIR": f"{root}/tmp",
        "USER": "agent",
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "TZ": "UTC",
        # What else happens to be set up on this machine must not change a rollout.
        "PAGER": "cat",
        "GIT_CONFIG_NOSYSTEM": "1",
    }
