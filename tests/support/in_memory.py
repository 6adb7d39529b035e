"""Rollouts that start no process, for tests whose subject is neither the sandbox nor the agent's process.

A sandbox answers from memory whatever a real one, with the same files and the same history, has answered
before. Only at the first new question does it start a real one, and bring that up to date. Our own agent
runs on a thread. An edited harness, an outside agent and a role's shell still get real processes.

Mark a test `real_sandbox` if its commands depend on the time or on files outside, or if it breaks a sandbox.
"""

import asyncio
import json
import queue
import threading
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from rsitax_tui.agent import runtime
from rsitax_tui.sandboxes.local.provider import LocalProvider
from rsitax_tui.sandboxes.protocol import Completed, TerminalOutput

_start_real = LocalProvider.start
_beginnings = {}
"""By the kind of sandbox, its settings and its files."""


def use_memory(monkeypatch):
    monkeypatch.setattr(LocalProvider, "start", _start)
    monkeypatch.setattr("rsitax_tui.engine.loop.context.UNJAILED", _OnThreads())
    monkeypatch.setattr(runtime, "compile", _compile_once, raising=False)


def is_in_use():
    return LocalProvider.start is _start


async def _start(provider, spec, progress):
    def start_real():
        return _start_real(provider, spec, progress)

    if spec.mounts or not spec.portable_files:
        return await start_real()
    settings = repr(replace(spec, build_context=None, portable_files=None))
    key = (provider.name, settings, _content(spec.portable_files))
    real = None if key in _beginnings else await start_real()
    return _RememberingSandbox(_beginnings.setdefault(key, _Moment(real)), start_real, real)


def _content(source):
    """What some bytes, a file or a folder hold, wherever they lie."""
    if not isinstance(source, Path):
        return source
    if source.is_dir():
        return tuple((path.name, _content(path)) for path in sorted(source.iterdir()))
    return (source.read_bytes(), source.stat().st_mode) if source.exists() else None


class _Moment:
    """The answer to a sandbox's latest question, and the moments that have followed it, by their question."""

    def __init__(self, answer, screen=""):
        self.answer, self.screen, self.following = answer, screen, {}


class _RememberingSandbox:
    """A Sandbox, and also its one Terminal."""

    def __init__(self, beginning, start_real, real):
        first = beginning.answer
        self.workdir, self.locate, self.image_digest = first.workdir, first.locate, first.image_digest
        self._moment, self._start_real, self._real = beginning, start_real, real
        self._terminal = None
        self._skipped = []

    async def open_terminal(self, user=None):
        async def open_real():
            self._terminal = await self._real.open_terminal(user)

        await self._ask(("terminal", user), open_real)
        return self

    async def send(self, keystrokes, duration_s):
        question = ("send", keystrokes, duration_s)
        return await self._ask(question, lambda: self._terminal.send(keystrokes, duration_s))

    def screen(self):
        return self._terminal.screen() if self._terminal else self._moment.screen

    async def run(self, command, **options):
        return await self._ask(("run", command, repr(options)), lambda: self._real.run(command, **options))

    async def upload(self, files, folder, **options):
        contents = tuple((name, _content(source)) for name, source in files.items())
        question = ("upload", contents, folder, repr(options))
        await self._ask(question, lambda: self._real.upload(files, folder, **options))

    async def download(self, path, max_bytes):
        return await self._ask(("download", path, max_bytes), lambda: self._real.download(path, max_bytes))

    async def check_disk(self, **options):
        await self._ask(("disk", repr(options)), lambda: self._real.check_disk(**options))

    @asynccontextmanager
    async def listening(self, serve, progress):
        await self._catch_up()
        self._moment = _Moment(None)
        async with self._real.listening(serve, progress) as port:
            yield port

    async def close(self):
        if self._real:
            await self._real.close()

    async def _ask(self, question, ask_real):
        before = self._moment
        if not self._real and question in before.following:
            self._skipped.append(ask_real)
            self._moment = before.following[question]
            await asyncio.sleep(0)
            return self._moment.answer
        await self._catch_up()
        # No other sandbox can reach this moment, so nothing is kept that follows an error or a timeout.
        self._moment = _Moment(None)
        answer = await ask_real()
        if _has_ended(answer):
            self._moment = before.following.setdefault(question, _Moment(answer, self.screen()))
        return answer

    async def _catch_up(self):
        self._real = self._real or await self._start_real()
        while self._skipped:
            await self._skipped.pop(0)()


def _has_ended(answer):
    if isinstance(answer, TerminalOutput):
        return answer.idle and not answer.restarted
    return not isinstance(answer, Completed) or answer.exit_code is not None


_compile_once = cache(compile)


class _OnThreads:
    """A Jail that confines nothing."""

    name = "none"

    async def spawn(self, source):
        return _HarnessThread()


class _HarnessThread:
    """A JailedProcess to the host, and a Pipe to the harness."""

    def __init__(self):
        self._loop = asyncio.get_running_loop()
        self._to_host, self._to_harness = asyncio.Queue(), queue.SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def write(self, data):
        self._to_harness.put(data)

    async def drain(self):
        pass

    async def readline(self):
        return await self._to_host.get()

    def stderr_tail(self):
        return ""

    def kill(self):
        self._to_harness.put(None)

    async def wait(self):
        return 0

    def ask(self, line):
        self._loop.call_soon_threadsafe(self._to_host.put_nowait, line)
        if (reply := self._to_harness.get()) is None:
            raise SystemExit
        return json.loads(reply)

    def _work(self):
        with suppress(SystemExit):
            order = self.ask(runtime.READY)
            try:
                reason = runtime.run(self, order)
                how, detail = ("gave_up", reason) if reason else ("completed", "")
            except Exception as error:
                how, detail = "crashed", runtime.described(error, order["source"])
            self.ask(runtime.line_of("end", how=how, detail=detail))
