"""Runs a harness in a child process, and serves what it asks for within limits that it cannot lift."""

import asyncio
import base64
import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Literal, Protocol

from rsitax_tui.agent import wire
from rsitax_tui.agent.wire import Misbehaved
from rsitax_tui.core.chat import ContextOverflow, Message, Tool, text_of, tool_calls_of
from rsitax_tui.core.errors import Outage
from rsitax_tui.core.text import printable
from rsitax_tui.sandboxes.jail import Jail
from rsitax_tui.sandboxes.program import JailedProcess
from rsitax_tui.sandboxes.protocol import TerminalOutput

MAX_START_SECONDS = 60.0
MAX_DURATION_S = 60.0
# Between two model calls. Waiting for the terminal is not the harness's own time.
MAX_OWN_SECONDS = 30.0
MAX_REQUESTS = 1000
# One request may be several times what fits the context, and a rollout may send that much in each turn.
LINE_BYTES_PER_TOKEN, FEWEST_LINE_BYTES = 12, 1 << 20
_SPARE_LINES = 4

MAX_IMAGE_BYTES = 5_000_000

_SIGNATURES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"RIFF....WEBP"}


@dataclass(frozen=True)
class Assignment:
    instruction: str
    """The task, with the chain's history and the method's guidance already appended."""
    system: str
    """A system message for every agent call; may be empty."""
    screen: str
    native_tools: bool
    context_tokens: int
    output_tokens: int
    max_turns: int


@dataclass(frozen=True)
class Answer:
    message: Message
    finish_reason: str
    total_tokens: int


@dataclass(frozen=True)
class HarnessEnd:
    how: Literal["completed", "gave_up", "crashed"]
    detail: str = ""


class ToolsUnsupported(Exception):
    """The model turned out to have no function calling; ask again in the text protocol."""


class Services(Protocol):
    """The engine's side of a rollout.

    ContextOverflow and ToolsUnsupported are passed on to the harness. Any other exception,
    cancellation too, kills the harness and reaches the caller of the host unchanged.
    """

    async def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        purpose: str,
        *,
        stop: Sequence[str] = (),
        max_tokens: int | None = None,
    ) -> Answer:
        """`purpose` is `agent` for a turn. A message sent before must be the same object again."""

    async def send(self, keystrokes: str, duration_s: float) -> TerminalOutput: ...

    async def screen(self) -> str: ...

    async def read_file(self, path: str, max_bytes: int) -> bytes | None: ...

    async def count_tokens(self, messages: Sequence[Message]) -> int: ...


_SAMPLE = Assignment("Say hello.", "", "$ ", True, 262_144, 65_536, 100)


def seed_source(*, compact: bool = False) -> str:
    return _source_of("compact.py" if compact else "kira.py")


async def check_harness(source: str, jail: Jail) -> str | None:
    """Imports and constructs a harness; returns what went wrong, if anything."""
    end = await run_harness(source, _SAMPLE, None, jail)
    return end.detail if end.how == "crashed" else None


@cache
def _source_of(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


async def run_harness(
    source: str, assignment: Assignment, services: Services | None, jail: Jail
) -> HarnessEnd:
    """Runs a harness to its end in `jail`. Without `services` it is only constructed."""
    process = await jail.spawn(_source_of("runtime.py"))
    try:
        await _until_ready(process)
        return await _Host(process, assignment, services).serve(source)
    except Misbehaved as error:
        return HarnessEnd("crashed", printable(str(error)))
    finally:
        process.kill()
        await process.wait()


async def _until_ready(process: JailedProcess) -> None:
    """The harness's code is sent only after this, so a jail that fails to start is never its crash."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(MAX_START_SECONDS):
            if await process.readline():
                return
    raise Outage(f"The harness's process did not start. {process.stderr_tail()[-500:]}".strip())


def _now() -> float:
    """By the event loop's clock, which stands still while the run is suspended."""
    return asyncio.get_running_loop().time()


class _Host:
    def __init__(self, process: JailedProcess, assignment: Assignment, services: Services | None) -> None:
        self._process = process
        self._assignment = assignment
        self._services = services
        self._held: list[Message] = []
        self._max_line_bytes = max(LINE_BYTES_PER_TOKEN * assignment.context_tokens, FEWEST_LINE_BYTES)
        self._bytes_left = self._max_line_bytes * (assignment.max_turns + _SPARE_LINES)
        self._renew_allowance()

    def _renew_allowance(self) -> None:
        self._seconds_left, self._requests_left = MAX_OWN_SECONDS, MAX_REQUESTS

    async def serve(self, source: str) -> HarnessEnd:
        reply: object = {
            "source": source,
            "task": asdict(self._assignment),
            "max_line_bytes": self._max_line_bytes,
            "only_construct": self._services is None,
        }
        while not isinstance(asked := wire.parse_line(await self._exchange(reply)), wire.End):
            if self._services is None:
                return HarnessEnd("completed")  # Its constructor already wants a task to work on.
            reply = await self._answer(asked, self._services)
        return HarnessEnd(asked.how, printable(asked.detail))

    async def _exchange(self, reply: object) -> bytes:
        began = _now()
        self._process.write(json.dumps(reply).encode() + b"\n")
        try:
            async with asyncio.timeout(self._seconds_left):
                # Lines that are already waiting would otherwise be served without letting anything else run.
                await asyncio.sleep(0)
                await self._process.drain()
                line = await self._process.readline()
        except TimeoutError:
            raise Misbehaved(
                f"The harness ran for {MAX_OWN_SECONDS:g} s without calling the model."
            ) from None
        except ValueError as error:
            raise Misbehaved(str(error)) from None
        self._seconds_left -= _now() - began
        self._requests_left -= 1
        self._bytes_left -= len(line)
        if not line:
            raise Misbehaved(
                f"The harness's process ended early. {self._process.stderr_tail()[-500:]}".strip()
            )
        if len(line) > self._max_line_bytes or self._bytes_left < 0:
            raise Misbehaved("The harness sent far more text than the model could read.")
        if self._requests_left < 0:
            raise Misbehaved(f"The harness made {MAX_REQUESTS:,} requests without calling the model.")
        return line

    async def _answer(self, asked: wire.Asked, services: Services) -> object:
        match asked:
            case wire.Complete():
                return await self._complete(asked, services)
            case wire.TooLong():
                return _unanswered("context_overflow")
            case wire.Count():
                began = _now()
                count = await services.count_tokens(self._messages(asked))
                self._seconds_left -= _now() - began
                return count
            case wire.Send():
                output = await services.send(asked.keystrokes, min(asked.duration, MAX_DURATION_S))
                return {"text": output.text, "idle": output.idle, "restarted": output.restarted}
            case wire.Screen():
                return await services.screen()
            case wire.ReadImage():
                return await _describe_image(services, asked.path, asked.instruction)

    async def _complete(self, asked: wire.Complete, services: Services) -> object:
        messages = self._messages(asked)
        if not messages:
            raise Misbehaved("The harness called the model with no messages.")
        self._renew_allowance()
        try:
            answer = await services.complete(
                messages, asked.tools, asked.purpose, stop=asked.stop, max_tokens=asked.max_tokens
            )
        except ContextOverflow:
            return _unanswered("context_overflow")
        except ToolsUnsupported:
            return _unanswered("tools_unsupported")
        if held := asked.purpose == "agent":
            self._held = messages
        return _answered(answer, held=held)

    def _messages(self, asked: wire.WithMessages) -> list[Message]:
        if asked.keep > len(self._held):
            raise Misbehaved("The harness referred to messages that it never sent.")
        return self._held[: asked.keep] + asked.add


def _answered(answer: Answer, *, held: bool) -> object:
    return {**vars(answer), "message": _regular(answer.message), "held": held}


def _regular(message: Message) -> Message:
    """With every field that a harness reads, whatever the provider left out."""
    regular = {**message, "role": "assistant", "content": text_of(message) or None}
    if calls := tool_calls_of(message):
        given = (call for call in message["tool_calls"] if isinstance(call, dict))
        regular["tool_calls"] = [
            whole
            | {"id": call.id or f"call_{number}", "type": "function"}
            | {"function": {"name": call.name, "arguments": call.raw_arguments}}
            for number, (whole, call) in enumerate(zip(given, calls, strict=True))
        ]
    else:
        regular.pop("tool_calls", None)
    return regular


def _unanswered(reason: str) -> object:
    return _answered(Answer({}, reason, 0), held=False)


async def _describe_image(services: Services, path: str, instruction: str) -> str:
    """The description, or an error that the agent can act on."""
    try:
        data = await services.read_file(path, MAX_IMAGE_BYTES) if path.isprintable() else None
    except ValueError:
        return f"Error: the file is larger than {MAX_IMAGE_BYTES:,} bytes. Make a smaller copy."
    if data is None:
        return "Error: there is no such file. Give its absolute path."
    kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)
    if kind is None:
        return "Error: the file is not a PNG, JPEG, GIF or WEBP image. Convert it first."
    url = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    content = [{"type": "text", "text": instruction}, {"type": "image_url", "image_url": {"url": url}}]
    try:
        answer = await services.complete([{"role": "user", "content": content}], (), "image")
    except ContextOverflow:
        return "Error: the image does not fit the model's context. Make a smaller copy."
    return text_of(answer.message) or "Error: the model could not read the image. Examine it with a program."
