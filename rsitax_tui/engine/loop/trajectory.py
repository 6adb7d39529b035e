"""Rebuilds an outside agent's conversations from its requests, which are all that can be seen of it."""

from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import replace

from rsitax_tui.backbones.protocol import Request
from rsitax_tui.core.chat import Message, text_of, tool_calls_of
from rsitax_tui.core.shell_tools import action_of
from rsitax_tui.engine.gateway.calls import Answered
from rsitax_tui.engine.gateway.request_log import RequestLog
from rsitax_tui.engine.recorder import StepRecorder
from rsitax_tui.journal.events import SIDE_CALL, SUB_AGENT, StepId, TerminalUsed

# Those of Codex, Claude Code and OpenCode.
_SUB_AGENT_HEADERS = ("x-openai-subagent", "x-claude-code-agent-id", "x-parent-session-id")
_SIDE_CONVERSATIONS_KEPT = 32


class Trajectory:
    def __init__(self, recorder: StepRecorder, step: StepId) -> None:
        self._recorder, self._step = recorder, step
        self._main_log = RequestLog(recorder.writer)
        self._other_logs: deque[RequestLog] = deque(maxlen=_SIDE_CONVERSATIONS_KEPT)
        self._first: Request | None = None
        self._replies: dict[Hashable, Message] = {}
        self._awaiting_results: dict[Hashable, Answered] = {}

    def understood(self, request: Request) -> Request:
        """With its purpose, its choice of model, and the reasoning that the agent's API had no place for."""
        messages = [self._restored(m) if m["role"] == "assistant" else m for m in request.messages]
        role = self._purpose_of(request)
        return replace(request, messages=messages, role=role, named_model=self._model_chosen_in(request))

    def log_for(self, request: Request) -> RequestLog:
        """Each conversation has its own, so that those which run side by side are stored once each."""
        if request.role == "agent":
            return self._main_log
        if not (log := next((log for log in self._other_logs if log.is_continued_by(request)), None)):
            self._other_logs.append(log := RequestLog(self._recorder.writer))
        return log

    def add_reply(self, answered: Answered) -> None:
        key = _key_of(answered.message)
        # Some servers use the same ids again, and then nothing tells which reasoning belongs where.
        self._replies[key] = {} if key in self._replies else answered.message
        if answered.purpose != SIDE_CALL:
            self._awaiting_results[key] = answered

    def add_results(self, messages: Sequence[Message]) -> None:
        """Records what follows the request's last reply, under the call that brought that reply."""
        last = max((n for n, message in enumerate(messages) if message["role"] == "assistant"), default=None)
        if last is None or not (answered := self._awaiting_results.pop(_key_of(messages[last]), None)):
            return
        calls = {call.id: call for call in tool_calls_of(messages[last])}
        put_text = self._recorder.writer.put_text
        for message in messages[last + 1 :]:
            call = calls.get(message.get("tool_call_id", ""))
            # An agent that uses no tools answers in plain messages.
            if call or not calls:
                used = TerminalUsed(
                    step=self._step,
                    keystrokes=put_text(action_of(call) if call else ""),
                    output=put_text(text_of(message)),
                    call=answered.call,
                    tool_call=call and call.id,
                )
                self._recorder.append(used)

    def _purpose_of(self, request: Request) -> str:
        assert request.original
        if any(name in request.original.headers for name in _SUB_AGENT_HEADERS):
            return SUB_AGENT
        if self._first is None:
            self._first = request if request.tools else None
            return "agent"
        if not request.tools:
            return SIDE_CALL
        # The agent itself may load more tools or reword its prompt, but seldom both at once.
        is_other = request.messages[0] != self._first.messages[0] and request.tools != self._first.tools
        return SUB_AGENT if is_other and not self._main_log.is_continued_by(request, skip=1) else "agent"

    def _model_chosen_in(self, request: Request) -> str | None:
        """Whatever name the first turn gives stands for the backbone, and any other is a choice."""
        if not (self._first and self._first.original and request.original):
            return None
        name = request.original.body.get("model")
        return name if isinstance(name, str) and name != self._first.original.body.get("model") else None

    def _restored(self, message: Message) -> Message:
        """Providers want their reasoning and its signatures back, on the message and on its calls."""
        if not (reply := self._replies.get(_key_of(message))):
            return message
        restored = reply | {"content": message["content"]}
        if calls := message.get("tool_calls"):
            restored["tool_calls"] = [
                own | call for own, call in zip(reply["tool_calls"], calls, strict=True)
            ]
        return restored


def _key_of(reply: Message) -> Hashable:
    """What stays the same when an agent sends a reply back as history."""
    calls = reply.get("tool_calls")
    return tuple(call["id"] for call in calls) if calls else text_of(reply).strip()
