"""The compact agent: one command a turn, for models too small for KIRA.

A harness is one standard-library file that defines `AgentHarness(engine, task)` with a `run()` method.
It has no network, files or subprocesses: everything goes through `engine`, which meters every token and
ends the run at its turn or time limit. An exception, or 30 s of computing in a row, is a crash.
"""

import re
from typing import Any, Protocol

Json = dict[str, Any]


class Engine(Protocol):
    def complete(self, messages: list[Json], tools: list[Json], *, stop: list[str], max_tokens: int) -> Json:
        """Gives `message` and `finish_reason`. The reply ends before the first of `stop`."""

    def send(self, keystrokes: str, duration: float) -> Json:
        """Types, and waits for the prompt or `duration` seconds. Gives `text`, `idle` and `restarted`."""


COMMAND_SECONDS = 30.0
REPLY_TOKENS = 200
OUTPUT_CHARACTERS = 1500
MAX_WASTED_TURNS = 2
# A small model that may write past its first block invents that block's output.
END_OF_BLOCK = "\n```\n"

SYSTEM = """You do tasks in a Linux shell. Reply with one command in a bash block and nothing else, like this:
```bash
ls
```
You will see its output. When the output says what to do, do that."""
OPENING = "Task: {instruction}\nYour first command:"
# DONE is offered only after a command has run. Offered at the start, it is all that a small model says.
NEXT = "Output:\n{output}\n\nIf the task is done, reply only DONE. If not, your next bash block:"
NO_COMMAND = "Reply with one command in a bash block:"
NO_NEXT_COMMAND = "That held no command. If the task is done, reply only DONE. If not, your next bash block:"
TOO_LONG = "That was too long, so it did not run. Reply with one short command in a bash block:"

BLOCK = re.compile(
    r"^ *```(?:bash|sh|shell|console)? *(?:\d+ *)?\n(.*?)(?:^ *```|\Z)", re.DOTALL | re.MULTILINE
)
PROMPT = re.compile(r"sandbox:\S*\$ \Z")
# Alone on a line, a lowercase `done` ends a loop, and a `DONE` may end a here-document.
DONE_LINE = re.compile(r"(DONE|Done|TASK_COMPLETE)[.!]?")
DONE_ENDS_DOCUMENT = re.compile(r"<<-?\s*['\"]?DONE")
DONE = re.compile(r"\b(DONE|TASK_COMPLETE)\b|\A\W*(?i:done)\W*\Z")


def command_in(text: str) -> str:
    """The first block, without the comments and the DONE that a small model writes around its command."""
    if not (block := BLOCK.search(text.replace("\r\n", "\n"))):
        return ""
    lines = block[1].strip().split("\n")
    while lines and is_remark(lines[0]):
        del lines[0]
    while lines and is_remark(lines[-1]) and not DONE_ENDS_DOCUMENT.search(block[1]):
        del lines[-1]
    command = "\n".join(lines).strip().removeprefix("$ ")
    return "" if DONE.fullmatch(command) else command


def is_remark(line: str) -> bool:
    line = line.strip()
    return not line or line.startswith("#") or bool(DONE_LINE.fullmatch(line))


def says_done(text: str) -> bool:
    block = BLOCK.search(text)
    return bool(DONE.search(text) or (block and DONE.search(block[1])))


def shortened(text: str) -> str:
    half = OUTPUT_CHARACTERS // 2
    return text if len(text) <= OUTPUT_CHARACTERS else f"{text[:half]}\n[...]\n{text[-half:]}"


def said(role: str, text: str) -> Json:
    return {"role": role, "content": text}


class AgentHarness:
    def __init__(self, engine: Engine, task: Json) -> None:
        """`task` has the instruction, and as `system` whatever the agent has learned or was given."""
        self.engine = engine
        # What is the same for every task comes first, because a local server reuses a prompt's start.
        self.opening = [
            said("system", f"{SYSTEM}\n\n{task['system']}".strip()),
            said("user", OPENING.format(instruction=task["instruction"].strip())),
        ]
        self.history: list[Json] = []

    def run(self) -> str | None:
        """Returns None when the task is complete, or else the reason for giving up."""
        seen: list[tuple[str, str]] = []
        wasted = 0
        while wasted < MAX_WASTED_TURNS:
            if (reply := self.ask()) is None:
                return "The task does not fit the model's context."
            text = reply["message"]["content"] or ""
            command = command_in(text)
            # A new command still runs, since DONE counts only once its output has been seen.
            if seen and says_done(text) and command in ("", seen[-1][0]):
                return None
            if command and reply["finish_reason"] != "length":
                output = self.type_command(command)
                wasted = wasted + 1 if (command, output) in seen else 0
                seen.append((command, output))
                self.remember(f"```bash\n{command}\n```", NEXT.format(output=output))
            else:
                wasted += 1
                no_command = NO_NEXT_COMMAND if seen else NO_COMMAND
                self.remember(shortened(text) or "(no reply)", TOO_LONG if command else no_command)
        return f"{MAX_WASTED_TURNS} turns in a row held no command, or only repeated an earlier one."

    def ask(self) -> Json | None:
        """Forgets the older half of the turns until the request fits."""
        while True:
            messages = self.opening + self.history
            reply = self.engine.complete(messages, [], stop=[END_OF_BLOCK], max_tokens=REPLY_TOKENS)
            if reply["finish_reason"] != "context_overflow":
                return reply
            if not self.history:
                return None
            del self.history[: 2 * (len(self.history) // 4 + 1)]

    def remember(self, reply: str, answer: str) -> None:
        self.history += [said("assistant", reply), said("user", answer)]

    def type_command(self, command: str) -> str:
        result = self.engine.send(command + "\n", COMMAND_SECONDS)
        # The first line repeats the command.
        output = PROMPT.sub("", result["text"].partition("\n")[2]).strip()
        if not result["idle"]:
            self.engine.send("C-c", COMMAND_SECONDS)
            output += "\n[The command did not finish, so it was stopped.]"
        return shortened(output.strip()) or "(none)"
