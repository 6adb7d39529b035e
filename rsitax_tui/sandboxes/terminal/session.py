"""One shell on a PTY for a whole rollout. A turn ends when the shell says that it is at its prompt."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Literal

from rsitax_tui.core.errors import Outage
from rsitax_tui.sandboxes.machine import Channel, Machine
from rsitax_tui.sandboxes.output import Markers, mentions_full_disk
from rsitax_tui.sandboxes.protocol import TerminalOutput
from rsitax_tui.sandboxes.terminal import shell
from rsitax_tui.sandboxes.terminal.transcript import TerminalTranscript

_START_TIMEOUT_S = 60
# Only after a program has read typed lines: how long a prompt must stand before it counts.
_DOUBT_S = 0.05
# A tty drops what passes its buffer (1,024 bytes on macOS) unless the shell is reading just then.
_BATCH_BYTES = 1000
_BATCH_WAIT_S = 1.0
# Between turns a flood is read slowly, so that it does not take the engine's core.
_BACKGROUND_PAUSE_S = 0.005
_NO_SHELL = b"\n[No shell could be started in the sandbox.]\n"

_State = Literal["starting", "running", "prompt", "doubtful prompt", "continuation", "dead"]

# Key names as tmux spells them, and what a terminal sends for each.
_NAMED_KEYS = {
    "Enter": "\n",
    "Escape": "\x1b",
    "Tab": "\t",
    "BTab": "\x1b[Z",
    "Space": " ",
    "BSpace": "\x7f",
    "Up": "\x1bOA",
    "Down": "\x1bOB",
    "Right": "\x1bOC",
    "Left": "\x1bOD",
    "Home": "\x1bOH",
    "End": "\x1bOF",
    **dict.fromkeys(["IC", "Insert"], "\x1b[2~"),
    **dict.fromkeys(["DC", "Delete"], "\x1b[3~"),
    **dict.fromkeys(["PPage", "PageUp", "PgUp"], "\x1b[5~"),
    **dict.fromkeys(["NPage", "PageDown", "PgDn"], "\x1b[6~"),
    **{f"F{number}": f"\x1bO{letter}" for number, letter in enumerate("PQRS", 1)},
    **{f"F{number}": f"\x1b[{code}~" for number, code in enumerate([15, 17, 18, 19, 20, 21, 23, 24], 5)},
}
# Models often end a control key with a line feed out of habit.
_CONTROL = re.compile(r"(?:C-|\^|ctrl[-+])([a-z@\[\\\]^_])\n?", re.IGNORECASE | re.ASCII)
_META = re.compile(r"M-([!-~])")


class ShellTerminal:
    def __init__(
        self, machine: Machine, account: str, confirm_full_disk: Callable[[], Awaitable[None]]
    ) -> None:
        """`confirm_full_disk` is called when output speaks of a full disk, and raises DiskFull if it is."""
        self._confirm_full_disk = confirm_full_disk
        self._machine = machine
        self._account = account
        self._markers = Markers()
        self._transcript = TerminalTranscript(
            {**machine.paths.masks, self._markers.nonce.encode(): b"0" * 16}
        )
        self._connection: tuple[Channel, asyncio.Task[None]] | None = None
        self._state: _State = "dead"
        self._unanswered = 0
        """Typed lines that no prompt has followed yet."""
        self._half_line = False
        self._changed = asyncio.Event()
        self._turn = asyncio.Lock()
        self._closed = False

    async def open(self) -> None:
        async with self._turn:
            if not await self._start():
                raise Outage(
                    "The sandbox is up, but bash does not reach its prompt. Check its start-up files."
                )
            self._transcript.take(lines_matched=True)

    async def send(self, keystrokes: str, duration_s: float) -> TerminalOutput:
        async with self._turn:
            restarted = await self._restart_if_dead()
            if self._state != "dead":
                deadline = asyncio.get_running_loop().time() + duration_s
                await self._type(keys_for(keystrokes), deadline)
                await self._await_prompt(deadline)
            lines_matched = self._state != "doubtful prompt"
            self._trust_prompt()
            if not (restarted and self._state == "dead"):
                restarted |= await self._restart_if_dead()
            text, styled = self._transcript.take(lines_matched=lines_matched)
            if mentions_full_disk(text):
                await self._confirm_full_disk()
            return TerminalOutput(text, styled, idle=self._state == "prompt", restarted=restarted)

    def screen(self) -> str:
        return self._transcript.screen()

    def close(self) -> None:
        self._closed = True
        self._disconnect()

    async def _type(self, keys: str, deadline: float) -> None:
        self._trust_prompt()
        at_prompt = self._state in ("prompt", "continuation")
        if keys == "\x03" and self._state == "prompt" and not self._half_line:
            # Nothing runs, and bash can miss an interrupt that comes right after its prompt.
            self._transcript.typed("^C\n", at_prompt=True)
            keys = "\n"
        else:
            self._transcript.typed(keys, at_prompt=at_prompt)
        data = self._machine.paths.real(keys).encode(errors="replace")
        if b"\x03" in data:
            # The tty throws away all that was typed before an interrupt.
            self._unanswered = 1 + _lines(data.rpartition(b"\x03")[2])
        else:
            self._unanswered += _lines(data)
        self._half_line = not data.endswith((b"\n", b"\r", b"\x03")) if data else self._half_line
        unsent, paced = _lines(data), at_prompt
        for index, batch in enumerate(_batches(data)):
            if index and paced:
                paced = await self._shell_catches_up(unsent, deadline)
            if not self._connection:
                return
            if re.search(b"[\n\r\x03\x04]", batch):
                self._state = "running"
            self._connection[0].write(batch)
            unsent -= _lines(batch)

    async def _shell_catches_up(self, unsent: int, deadline: float) -> bool:
        patience = min(deadline, asyncio.get_running_loop().time() + _BATCH_WAIT_S)
        return await self._until(lambda: self._unanswered <= unsent, patience)

    async def _await_prompt(self, deadline: float) -> None:
        while (
            await self._until(lambda: self._state != "running", deadline) and self._state == "doubtful prompt"
        ):
            patience = min(deadline, asyncio.get_running_loop().time() + _DOUBT_S)
            if not await self._until(lambda: self._state != "doubtful prompt", patience):
                return

    def _trust_prompt(self) -> None:
        if self._state == "doubtful prompt":
            self._state, self._unanswered = "prompt", 0

    async def _until(self, reached: Callable[[], bool], deadline: float) -> bool:
        """False if the deadline came first. A shell's death ends every wait."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                while not (reached() or self._state == "dead"):
                    self._changed.clear()
                    await self._changed.wait()
        return reached()

    async def _restart_if_dead(self) -> bool:
        if self._state != "dead":
            return False
        if not await self._start():
            self._transcript.printed(_NO_SHELL)
        return True

    async def _start(self) -> bool:
        if self._closed:
            raise Outage("The sandbox was closed.")
        env = shell.environment(self._markers, login=self._machine.image_digest is not None)
        channel = await self._machine.connect(shell.LAUNCH, account=self._account, tty=True, env=env)
        self._state, self._unanswered, self._half_line = "starting", 0, False
        self._connection = channel, asyncio.create_task(self._listen(channel))
        deadline = asyncio.get_running_loop().time() + _START_TIMEOUT_S
        if not await self._until(lambda: self._state == "prompt", deadline):
            self._disconnect()
        # Also after a good start: the old shell may have died with an engine that has since come back.
        await self._machine.check()
        return self._connection is not None

    async def _listen(self, channel: Channel) -> None:
        while data := await channel.read():
            for part in self._markers.split(data):
                if part == "ended":
                    return self._disconnect()
                if isinstance(part, str):
                    self._hear(part)
                elif self._state != "starting":
                    self._transcript.printed(part)
            floods_unasked = len(data) > 4096 and not self._turn.locked()
            await asyncio.sleep(_BACKGROUND_PAUSE_S if floods_unasked else 0)
        return self._disconnect()

    def _hear(self, word: str) -> None:
        self._state = "running"
        if word in ("idle", "busy", "more"):
            self._transcript.prompted(continuation=word == "more")
            self._unanswered = max(0, self._unanswered - 1)
            if self._unanswered:
                self._state = "doubtful prompt" if word == "idle" else "running"
            elif word == "more":
                self._state = "continuation"
            elif word == "idle" or self._half_line:
                self._state = "prompt"
        self._changed.set()

    def _disconnect(self) -> None:
        if self._connection:
            channel, listener = self._connection
            channel.close()
            listener.cancel()
        self._connection, self._state = None, "dead"
        self._changed.set()


def _lines(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r")


def _batches(data: bytes) -> Iterator[bytes]:
    """Whole lines; one that is longer than a batch goes alone."""
    batch = b""
    for line in data.splitlines(keepends=True):
        if batch and len(batch) + len(line) > _BATCH_BYTES:
            yield batch
            batch = b""
        batch += line
    if batch:
        yield batch


def keys_for(keystrokes: str) -> str:
    """The key that `keystrokes` names as a whole, or else the text itself."""
    # With a line feed, "^a" is more likely a pattern typed into a program.
    if (control := _CONTROL.fullmatch(keystrokes)) and not re.fullmatch(r"\^[^CDZ]\n", keystrokes):
        return chr(ord(control[1].upper()) & 0x1F)
    if meta := _META.fullmatch(keystrokes):
        return "\x1b" + meta[1]
    return _NAMED_KEYS.get(keystrokes, keystrokes)
