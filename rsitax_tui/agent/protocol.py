"""What passes between the engine and the host of a harness."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from rsitax_tui.core.chat import Message, Tool
from rsitax_tui.sandboxes.protocol import TerminalOutput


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
