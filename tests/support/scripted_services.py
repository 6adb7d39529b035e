"""The engine's side of a rollout, with a scripted model and a terminal that echoes."""

import json

from rsitax_tui.agent.host import Answer, Assignment, run_harness, seed_source
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.core.chat import ContextOverflow
from rsitax_tui.sandboxes.jail import UNJAILED
from rsitax_tui.sandboxes.protocol import TerminalOutput

TASK = {
    "instruction": "Sort {the} file.",
    "system": "",
    "screen": "$ ",
    "native_tools": True,
    "context_tokens": 262_144,
    "output_tokens": 65_536,
    "max_turns": 100,
}


class OutOfReplies(Exception):
    pass


def calling(name, arguments="{}", **fields):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": text}}
    return {"role": "assistant", "content": None, "tool_calls": [call], **fields}


def typing(*keystrokes, **fields):
    return calling("execute_commands", {"commands": [{"keystrokes": keys} for keys in keystrokes]}, **fields)


def saying(text):
    return {"role": "assistant", "content": text}


DONE = [calling("task_complete")] * 2


class ScriptedServices:
    """A reply to a turn is a message, an Answer or an exception."""

    def __init__(self, replies=(), *, aside="Some words.", window=None, files=None, terminal=None):
        self.replies, self.window, self.files = list(replies), window, files or {}
        self.aside = aside if callable(aside) else lambda tools: saying(aside)
        self.terminal = terminal or (lambda keys: TerminalOutput(f"ran {keys}", "", idle=True))
        self.calls, self.typed = [], []

    @property
    def turns(self):
        return [messages for purpose, messages, _ in self.calls if purpose == "agent"]

    @property
    def prompts(self):
        return [messages[-1]["content"] for messages in self.turns]

    @property
    def purposes(self):
        return [purpose for purpose, _, _ in self.calls]

    async def run(self, source=None, jail=UNJAILED, **task):
        return await run_harness(source or seed_source(), Assignment(**TASK | task), self, jail)

    async def complete(self, messages, tools, purpose, **limits):
        self.calls.append((purpose, messages, tools))
        if self.window and count_messages(messages, tools) > self.window:
            raise ContextOverflow
        if purpose == "agent" and not self.replies:
            raise OutOfReplies
        reply = self.replies.pop(0) if purpose == "agent" else self.aside(tools)
        if isinstance(reply, Exception):
            raise reply
        return (
            reply
            if isinstance(reply, Answer)
            else Answer(reply, "stop", count_messages([*messages, reply], tools))
        )

    async def send(self, keystrokes, duration_s):
        self.typed.append((keystrokes, duration_s))
        return self.terminal(keystrokes)

    async def screen(self):
        return "the screen"

    async def read_file(self, path, max_bytes):
        if len(self.files.get(path, b"")) > max_bytes:
            raise ValueError
        return self.files.get(path)

    async def count_tokens(self, messages):
        return count_messages(messages)
