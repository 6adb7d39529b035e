"""A Python program behind pipes, of which only a bounded amount is ever held."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress

MAX_LINE_BYTES = 32 << 20
_STDERR_TAIL_BYTES = 8000

MEMORY_MB = 1024
CPU_SECONDS = 600

# The program comes first on standard input, so that no file has to be shared with it.
_RUN = """
import os, sys
os.environ.clear()


def read(size):
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or os._exit(1)
    return data
code = compile(read(int(read(10))), "program.py", "exec")
sys.modules["loader"] = sys.modules["__main__"]
sys.modules["__main__"] = program = type(sys)("__main__")
exec(code, vars(program))
"""
_LIMIT = f"""
import resource
for name, limit in dict(AS={MEMORY_MB << 20}, CPU={CPU_SECONDS}, FSIZE=0, CORE=0, NOFILE=64).items():
    kind = getattr(resource, "RLIMIT_" + name)
    hard = resource.getrlimit(kind)[1]
    resource.setrlimit(kind, (limit if hard < 0 else min(limit, hard),) * 2)
"""
_FOLLOW_PARENT = """
import _thread, os, sys, time
def follow(parent):
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, 9)
_thread.start_new_thread(follow, (int(sys.argv.pop()),))
"""
_OPTIONS = ["-I", "-S", "-B", "-X", "utf8", "-c"]
JAILED_ARGUMENTS = [*_OPTIONS, _LIMIT + _RUN]
UNJAILED_ARGUMENTS = [*_OPTIONS, _FOLLOW_PARENT + _RUN]


class JailedProcess:
    def __init__(self, stdin: asyncio.StreamWriter, stdout: asyncio.StreamReader) -> None:
        self._stdin = stdin
        self.stdout = stdout
        self._stderr = b""

    def load(self, source: str) -> None:
        program = source.encode(errors="replace")
        self.write(b"%010d%b" % (len(program), program))

    def write(self, data: bytes) -> None:
        """Writing to a program that has ended does nothing; `readline` tells of its end."""
        if not self._stdin.is_closing():
            self._stdin.write(data)

    async def drain(self) -> None:
        with suppress(OSError):
            await self._stdin.drain()

    async def readline(self) -> bytes:
        """A line with its end, or nothing once the program has ended. ValueError past MAX_LINE_BYTES."""
        try:
            return await self.stdout.readline()
        except ValueError:
            raise ValueError(f"The program wrote a line of more than {MAX_LINE_BYTES >> 20} MiB.") from None

    def stderr_tail(self) -> str:
        """The end of its standard error, which is whole once `wait` has returned."""
        return self._stderr.decode(errors="replace")

    def _keep_stderr(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-_STDERR_TAIL_BYTES:]

    async def wait(self) -> int:
        """Its exit code. Raises Outage if the jail itself failed."""
        raise NotImplementedError

    def kill(self) -> None:
        """Ends it and all that it started. Safe at any time; follow it with `wait`."""
        raise NotImplementedError


class ChildProcess(JailedProcess):
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        super().__init__(process.stdin, process.stdout)
        self._process = process
        self._watching = asyncio.create_task(self._watch(process.stderr))

    @classmethod
    async def start(cls, command: Sequence[str], source: str, pass_fds: Sequence[int] = ()) -> "ChildProcess":
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd="/",
            env={},
            start_new_session=True,
            pass_fds=pass_fds,
            limit=MAX_LINE_BYTES,
        )
        child = cls(process)
        child.load(source)
        return child

    async def wait(self) -> int:
        await asyncio.shield(self._watching)
        return await self._process.wait()

    def kill(self) -> None:
        if self._process.returncode is None or not self._watching.done():
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        # asyncio reports no exit while a pipe that it has stopped reading is open.
        for descriptor in (0, 1):
            self._process._transport.get_pipe_transport(descriptor).close()  # type: ignore[attr-defined]

    async def _watch(self, stderr: asyncio.StreamReader) -> None:
        while data := await stderr.read(1 << 20):
            self._keep_stderr(data)
