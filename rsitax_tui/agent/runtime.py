"""The program around a harness, in its child process: it turns calls into lines of JSON to the host.

Standard library only. It shares its process with the harness, so the host trusts nothing that it sends.
"""

import io
import json
import os
import sys
from typing import Any

Json = dict[str, Any]

HARNESS_FILE = "harness.py"
READY = b"ready\n"
MAX_PRINTED_CHARACTERS = 1_000_000
_MAX_DETAIL_CHARACTERS = 2000


class Pipe:
    def __init__(self) -> None:
        """Takes the standard streams for itself, so that nothing a harness prints or reads disturbs it."""
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)

    def ask(self, line: bytes) -> Any:
        self._output.write(line)
        self._output.flush()
        return json.loads(self._input.readline() or os._exit(1))


class Discarded(io.TextIOBase):
    printed = 0

    def write(self, text: str) -> int:
        self.printed += len(text)
        if self.printed > MAX_PRINTED_CHARACTERS:
            raise RuntimeError(f"the harness printed more than {MAX_PRINTED_CHARACTERS:,} characters")
        return len(text)


def line_of(op: str, **fields: object) -> bytes:
    text = json.dumps({"op": op, **fields}, ensure_ascii=False, allow_nan=False)
    return text.encode(errors="replace") + b"\n"


def copied(value: Any) -> Any:
    """Strings are shared, which makes comparing the copy with its original almost free."""
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items()}
    return [copied(item) for item in value] if isinstance(value, list) else value


class EngineClient:
    """The `Engine` that the seed harness describes."""

    def __init__(self, pipe: Pipe, max_line_bytes: int) -> None:
        self._pipe = pipe
        self._max_line_bytes = max_line_bytes
        # The messages of the last answered turn, which the host holds too.
        self._held: list[Json] = []

    def complete(
        self,
        messages: list[Json],
        tools: list[Json] | None = None,
        purpose: str = "agent",
        *,
        stop: list[str] | None = None,
        max_tokens: int | None = None,
    ) -> Any:
        keep = self._shared(messages)
        options = {"tools": tools or [], "purpose": purpose, "stop": stop or [], "max_tokens": max_tokens}
        line = line_of("complete", keep=keep, add=messages[keep:], **options)
        reply = self._pipe.ask(line if len(line) <= self._max_line_bytes else line_of("too_long"))
        if reply.pop("held"):
            self._held[keep:] = copied(messages[keep:])
        return reply

    def send(self, keystrokes: str, duration: float = 1.0) -> Any:
        return self._pipe.ask(line_of("send", keystrokes=keystrokes, duration=duration))

    def screen(self) -> Any:
        return self._pipe.ask(line_of("screen"))

    def read_image(self, path: str, instruction: str) -> Any:
        return self._pipe.ask(line_of("image", path=path, instruction=instruction))

    def count_tokens(self, messages: list[Json]) -> Any:
        keep = self._shared(messages)
        line = line_of("count", keep=keep, add=messages[keep:])
        return self._pipe.ask(line) if len(line) <= self._max_line_bytes else len(line) // 4

    def _shared(self, messages: list[Json]) -> int:
        pairs = enumerate(zip(self._held, messages, strict=False))
        return next((index for index, (old, new) in pairs if old != new), min(len(self._held), len(messages)))


def run(pipe: Pipe, order: Json) -> object:
    module = sys.modules["harness"] = type(sys)("harness")
    exec(compile(order["source"].removeprefix("\ufeff"), HARNESS_FILE, "exec"), vars(module))
    if not hasattr(module, "AgentHarness"):
        raise NameError("the file defines no AgentHarness")
    start = module.AgentHarness(EngineClient(pipe, order["max_line_bytes"]), order["task"]).run
    return None if order["only_construct"] else start()


def described(error: BaseException, source: str) -> str:
    """The error and the harness's own lines that led to it, in the same words on every machine."""
    import traceback

    lines = source.split("\n")
    steps = traceback.walk_tb(error.__traceback__)
    numbers = [number for frame, number in steps if frame.f_code.co_filename == HARNESS_FILE]
    places = [f"{HARNESS_FILE}:{n}: {''.join(lines[n - 1 : n]).strip()}" for n in reversed(numbers[-4:])]
    return "\n".join([f"{type(error).__name__}: {error}"[: _MAX_DETAIL_CHARACTERS // 2], *places])


def main() -> None:
    pipe = Pipe()
    order = pipe.ask(READY)
    sys.stdout = sys.stderr = Discarded()
    try:
        reason = run(pipe, order)
        how, detail = ("gave_up", reason) if reason and isinstance(reason, str) else ("completed", "")
    except BaseException as error:
        how, detail = "crashed", described(error, order["source"])
    pipe.ask(line_of("end", how=how, detail=detail[:_MAX_DETAIL_CHARACTERS]))


if __name__ == "__main__":
    main()
