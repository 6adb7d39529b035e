"""Telling a model that failed a task from a setup in which no reply can be read at all."""

import contextlib
from collections.abc import Iterator

from rsitax_tui.core.chat import Message, reasoning_of, text_of, tool_calls_of
from rsitax_tui.core.text import printable
from rsitax_tui.engine.control import ChangeSignal
from rsitax_tui.engine.history import History

_SHOWN_CHARACTERS = 600


class NoUsableReply(Exception):
    def __init__(self, detail: str, reply: Message) -> None:
        calls = [f"{call.name}({call.raw_arguments})" for call in tool_calls_of(reply)]
        said = "\n".join([text_of(reply), *calls]).strip()
        shown = said or (f"(only reasoning) {reasoning}" if (reasoning := reasoning_of(reply)) else "(empty)")
        super().__init__(
            f"No reply of the model has held a command yet, so nothing was scored. {detail} "
            "Check the server's chat template, tool parser and output limit, then resume. "
            "Or start a new run with --tool-protocol text, or compact for a small model. "
            f"The last reply was:\n{printable(shown)[:_SHOWN_CHARACTERS]}"
        )


class RequestRejected(NoUsableReply):
    """An outside agent ended after the provider or the endpoint had rejected its last turn."""

    def __init__(self, rejection: str) -> None:
        Exception.__init__(self, f"The agent could not go on, so the task was not scored. {rejection}")


class UsableReplies:
    """Whether any rollout of the run has had a reply that the agent could act on."""

    def __init__(self, history: History) -> None:
        outcomes = (step.outcome for step in history.finished_steps.values() if step.outcome)
        self._seen = any(outcome.turns and outcome.ending != "refused" for outcome in outcomes)
        self._under_way = self._waiting = 0
        self._changes = ChangeSignal()

    def saw_one(self) -> None:
        self._seen = True
        self._changes.announce()

    @contextlib.contextmanager
    def rollout(self) -> Iterator[None]:
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1
            self._changes.announce()

    async def any(self) -> bool:
        """Asked within a rollout. It waits for the others, so it does not matter which ends first."""
        self._waiting += 1
        try:
            await self._changes.until(lambda: self._seen or self._waiting >= self._under_way)
        finally:
            self._waiting -= 1
        return self._seen
