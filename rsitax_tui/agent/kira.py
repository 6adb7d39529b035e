"""KIRA: an agent that solves one task by typing into one terminal.

A harness is one standard-library file that defines `AgentHarness(engine, task)` with a `run()` method.
It has no network, files or subprocesses: everything goes through `engine`, which meters every token and
ends the run at its turn or time limit. An exception, or 30 s of computing in a row, is a crash.
"""

import json
import re
from typing import Any, Protocol

Json = dict[str, Any]


class Engine(Protocol):
    def complete(self, messages: list[Json], tools: list[Json], purpose: str = "agent") -> Json:
        """Asks the model, in text messages. The purpose `agent` counts as a turn; any other word does not.

        Gives `message`, `total_tokens` and `finish_reason`. With the reason `context_overflow`,
        `tools_unsupported` or `refused`, the message is empty.
        """

    def send(self, keystrokes: str, duration: float) -> Json:
        """Types, and waits for the prompt or `duration` seconds. Gives `text`, `idle` and `restarted`."""

    def screen(self) -> str: ...

    def read_image(self, path: str, instruction: str) -> str:
        """The model's account of an image file in the sandbox, or what went wrong."""

    def count_tokens(self, messages: list[Json]) -> int: ...


DEFAULT_DURATION_S, FENCED_DURATION_S, MAX_DURATION_S = 1.0, 10.0, 60.0
MAX_COMMANDS_PER_TURN = 100
MAX_UNUSABLE_REPLIES = 3
# These hold from FULL_INPUT_TOKENS of room upwards, and shrink with a smaller context.
FULL_INPUT_TOKENS, SUMMARY_MARGIN_TOKENS, ROOM_FOR_SUMMARY_TOKENS = 196_608, 8000, 4000
OUTPUT_BYTES, FEWEST_OUTPUT_BYTES = 30_000, 2000

OPENING = """You are solving a task in a Linux terminal, which starts in the task's working folder. Work in \
batches of shell commands, and read what each batch prints before you plan the next. Nobody can answer \
questions or act for you. You cannot see or hear media, so examine it with programs or the image tool. \
Before you finish, check that you have changed only the files that the task needs, and remove your scratch \
files.
{protocol}
Task:
{instruction}

Terminal:
{screen}"""
TEXT_PROTOCOL = """
Act by writing fenced blocks, which run in order:
```bash
ls -la
```
A block may take 10 seconds; open it with ```bash 60 to allow up to 60. Use four backticks around a block \
that itself holds three. A ```keys block presses one key per line, such as C-c. An ```image block holds an \
image's path and, below it, a question. When the task is done, write TASK_COMPLETE on a line of its own.
"""
CONFIRM = """Task:
{instruction}

Terminal:
{output}

Before this is graded, check:
- Is every requirement of the task met?
- Would the solution still hold with other numbers, sizes, file contents or settings?
- Have you tried it as a tester would, as a QA engineer would, and as the person who asked would?
If anything is left, go on working. If not, {finish} again: grading then starts, and your work is final."""
NO_NEWLINE = "\n[Keystrokes had no final newline, so Enter was not pressed. Type one to run the line.]"
STILL_RUNNING = """
[Not back at the prompt: the command is still running, or waiting for input. Type nothing to wait for it, \
or C-c to stop it.]"""
BE_BRIEF = "\n\nYour last reply hit the output limit, so none of it ran. Reply again, much more briefly."
SUMMARISE = """Your context is nearly full, and a colleague will take over. Write them a full summary: what \
you did, what you found out, what gave you trouble, and where the task stands now. Call no tool."""
ASK = """You are taking over this task from a colleague.

Task:
{instruction}

Their summary:
{summary}

Terminal:
{screen}

Ask at least five questions about whatever you need and the summary leaves out. You can ask only once."""
ANSWER = "Your colleague has these questions. Answer each in detail, and call no tool.\n\n{questions}"
RESUME = "The answers:\n{answers}\n\nNow carry on with the task by yourself.\n\n{prompt}"


def schema(properties: Json, optional: str = "") -> Json:
    return {"type": "object", "properties": properties, "required": [p for p in properties if p != optional]}


def tool(name: str, description: str, **properties: Json) -> Json:
    function = {"name": name, "description": description, "parameters": schema(properties)}
    return {"type": "function", "function": function}


def string(description: str) -> Json:
    return {"type": "string", "description": description}


COMMAND = {
    "keystrokes": string("Typed as given, so end a command with a newline. C-c and C-d are control keys."),
    "duration": {
        "type": "number",
        "description": "Most seconds to wait: 1 by default, up to 60. The wait ends when the command does.",
    },
}
TOOLS = [
    tool(
        "execute_commands",
        "Types into the terminal. A command that outlasts its duration keeps running; to wait, type nothing.",
        analysis=string("What the terminal shows, what is done and what is left."),
        plan=string("What these commands are for, and what you expect of them."),
        commands={"type": "array", "items": schema(COMMAND, optional="duration")},
    ),
    tool("task_complete", "Says that the task is done."),
    tool(
        "image_read",
        "Describes a PNG, JPEG, GIF or WEBP file. No commands run in the same turn.",
        file_path=string("The image's absolute path."),
        image_read_instruction=string("What you want to know about it."),
    ),
]


class Actions:
    """What one reply asks for."""

    def __init__(self) -> None:
        self.commands: list[tuple[str, float]] = []
        self.image: tuple[str, str] | None = None
        self.complete = False
        self.warnings: list[str] = []


def parse_tool_calls(message: Json) -> Actions:
    actions = Actions()
    for call in message.get("tool_calls") or []:
        name, arguments = call["function"]["name"], decoded(call["function"]["arguments"])
        # Providers reject a history that holds an odd name or broken JSON.
        call["function"]["name"] = re.sub(r"[^a-zA-Z0-9_-]", "_", name or "_")[:64]
        if not isinstance(arguments, dict):
            actions.warnings.append(f"The arguments of {name} were not a JSON object, so it was skipped.")
            call["function"]["arguments"] = "{}"
        elif name == "execute_commands":
            add_commands(actions, arguments.get("commands"))
        elif name == "task_complete":
            actions.complete = True
        elif name != "image_read":
            actions.warnings.append(f"There is no tool named {name}.")
        elif arguments.get("file_path") and arguments.get("image_read_instruction"):
            actions.image = str(arguments["file_path"]), str(arguments["image_read_instruction"])
        else:
            actions.warnings.append("image_read needs both file_path and image_read_instruction.")
    if not message.get("tool_calls"):
        actions.warnings.append("Your reply called no tool. Call execute_commands, or else task_complete.")
    return actions


def add_commands(actions: Actions, commands: Any) -> None:
    if isinstance(commands, str) and isinstance(unpacked := decoded(commands), list | dict):
        commands = unpacked
    for command in (commands or [""]) if isinstance(commands, list) else [commands]:
        if isinstance(command, str):
            actions.commands.append((command and command.removesuffix("\n") + "\n", DEFAULT_DURATION_S))
        elif isinstance(command, dict) and isinstance(command.get("keystrokes"), str):
            actions.commands.append((command["keystrokes"], seconds(command.get("duration"))))
        else:
            actions.warnings.append("Each of `commands` needs `keystrokes` as a string. One was skipped.")


def parse_text(text: str) -> Actions:
    actions = Actions()
    fence = indent = info = ""
    lines: list[str] = []
    for line in text.replace("\r\n", "\n").split("\n"):
        if fence and line.strip().startswith(fence) and not line.strip().strip("`"):
            add_block(actions, info.lower().split() or [""], lines)
            fence = ""
        elif fence:
            lines.append(line.removeprefix(indent))
        elif opening := re.fullmatch(r"( *)(`{3,})([^`]*)", line):
            (indent, fence, info), lines = opening.groups(), []
        elif line.strip(" \t*`.") == "TASK_COMPLETE":
            actions.complete = True
    if fence:
        actions.warnings.append("Your last block was never closed, so it did not run.")
    elif not (actions.commands or actions.image or actions.complete):
        actions.warnings.append("Your reply had no ```bash block and no TASK_COMPLETE line.")
    return actions


def add_block(actions: Actions, info: list[str], lines: list[str]) -> None:
    body = "\n".join(lines).strip("\n")
    if body.strip() == "TASK_COMPLETE":
        actions.complete = True
    elif info[0] in ("bash", "sh", "shell"):
        actions.commands.append((body and body + "\n", seconds(info[-1], FENCED_DURATION_S)))
    elif info[0] == "keys":
        actions.commands += [(key.strip(), DEFAULT_DURATION_S) for key in lines if key.strip()]
    elif info[0] == "image" and body:
        path, _, question = body.partition("\n")
        actions.image = path.strip(), question or "Describe this image."


def decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def seconds(given: Any, default: float = DEFAULT_DURATION_S) -> float:
    try:
        return min(float(given), MAX_DURATION_S) if float(given) >= 0 else default
    except (TypeError, ValueError, OverflowError):
        return default


def capped(text: str, limit: int) -> str:
    data, half = text.encode(errors="replace"), limit // 2
    if len(data) <= limit:
        return text
    notice = f"\n[... {len(data) - 2 * half} bytes left out ...]\n"
    return data[:half].decode(errors="ignore") + notice + data[-half:].decode(errors="ignore")


def left_unentered(commands: list[tuple[str, float]], results: list[Json]) -> bool:
    """Whether a typed line was left standing, with no key such as Enter to follow it."""
    typed = [keystrokes for keystrokes, _ in commands]
    for keystrokes, following, result in zip(typed, [*typed[1:], ""], results, strict=False):
        line = keystrokes.rpartition("\n")[2]
        if line and result["text"].endswith(line) and not re.fullmatch(r"\r?\n|Enter|C-.", following):
            return True
    return False


def said(role: str, text: str) -> Json:
    return {"role": role, "content": text}


class AgentHarness:
    def __init__(self, engine: Engine, task: Json) -> None:
        """`task` has instruction, system, screen, native_tools, context_tokens, output_tokens, max_turns."""
        self.engine, self.task = engine, task
        self.native_tools: bool = task["native_tools"]
        self.input_limit: int = task["context_tokens"] - task["output_tokens"]
        self.turns = 0
        self.start_over(task["screen"])

    def start_over(self, screen: str) -> None:
        protocol = "" if self.native_tools else TEXT_PROTOCOL
        self.prompt = OPENING.format(protocol=protocol, instruction=self.task["instruction"], screen=screen)
        self.history = [said("system", self.task["system"])] if self.task["system"] else []
        self.opening = [*self.history, said("user", self.prompt)]
        self.history_tokens = 0

    def run(self) -> str | None:
        """Returns None when the task is complete, or else the reason for giving up."""
        confirming, unusable, cut_off = False, 0, False
        while unusable < MAX_UNUSABLE_REPLIES:
            reply = self.ask()
            if reply is None:
                return "The task does not fit the model's context."
            if reply["finish_reason"] == "length":
                if cut_off:
                    return "Two replies in a row hit the output limit."
                self.prompt, cut_off = self.prompt + BE_BRIEF, True
                continue
            message, cut_off = reply["message"], False
            actions = parse_tool_calls(message) if self.native_tools else parse_text(message["content"] or "")
            self.remember(message, reply["total_tokens"])
            self.prompt = self.act(actions)
            if actions.complete and confirming:
                return None
            if actions.complete:
                finish = "call task_complete" if self.native_tools else "write TASK_COMPLETE"
                self.prompt = CONFIRM.format(**self.task, output=self.prompt, finish=finish)
            if actions.commands or actions.image or actions.complete:
                confirming, unusable = actions.complete, 0
            else:  # Nothing has changed, so a checklist that was given still stands.
                unusable += 1
        return f"{MAX_UNUSABLE_REPLIES} replies in a row held nothing to act on."

    def ask(self) -> Json | None:
        """One turn's reply to `self.prompt`, or None if nothing makes the request fit."""
        tokens = self.history_tokens + self.engine.count_tokens([said("user", self.prompt)])
        nearly_full = tokens > self.input_limit - self.scaled(SUMMARY_MARGIN_TOKENS)
        if nearly_full and self.history_tokens and self.turns < self.task["max_turns"]:
            self.summarise()
        for _ in range(4):
            messages = [*self.history, said("user", self.prompt)]
            reply = self.engine.complete(messages, TOOLS if self.native_tools else [])
            if reply["finish_reason"] == "tools_unsupported":
                self.native_tools = False
                self.start_over(self.engine.screen())
            elif reply["finish_reason"] == "context_overflow":
                # The context is smaller than we were told, or the model counts more tokens than we do.
                self.input_limit = min(self.input_limit, self.engine.count_tokens(messages) * 4 // 5)
                self.summarise()
            else:
                self.turns += 1
                return reply
        return None

    def remember(self, message: Json, total_tokens: int) -> None:
        calls = message.get("tool_calls") if self.native_tools else None
        if not calls:  # Providers reject an empty message, and a tool call that has no result.
            message = {**message, "content": message["content"] or "(no reply)"}
            message.pop("tool_calls", None)
        results = [{**said("tool", "Received."), "tool_call_id": call["id"]} for call in calls or []]
        self.history += [said("user", self.prompt), message, *results]
        self.history_tokens = total_tokens

    def act(self, actions: Actions) -> str:
        if len(actions.commands) > MAX_COMMANDS_PER_TURN:
            actions.warnings.append(f"Only the first {MAX_COMMANDS_PER_TURN} commands ran.")
        if actions.image and actions.commands:
            actions.warnings.append("Your commands did not run, because the same reply read an image.")
        output = ""
        if actions.image:
            output = f"Image {actions.image[0]}:\n{self.engine.read_image(*actions.image)}"
        elif actions.commands or actions.complete or not actions.warnings:
            output = self.type_commands(actions.commands[:MAX_COMMANDS_PER_TURN])
        warnings = "".join(f"Warning: {warning}\n\n" for warning in dict.fromkeys(actions.warnings))
        return capped(warnings + output, max(self.scaled(OUTPUT_BYTES), FEWEST_OUTPUT_BYTES))

    def type_commands(self, commands: list[tuple[str, float]]) -> str:
        results = [self.engine.send(keystrokes, duration) for keystrokes, duration in commands]
        output = "".join(result["text"] for result in results)
        output = f"New output:\n{output}" if output.strip() else f"The screen:\n{self.engine.screen()}"
        if any(result["restarted"] for result in results):
            output += "\n[The shell exited. This is a new one: its folder, variables and jobs were lost.]"
        if left_unentered(commands, results):
            output += NO_NEWLINE
        if results and not results[-1]["idle"]:
            output += STILL_RUNNING
        return output

    def summarise(self) -> None:
        """Replaces the history with a handover in three calls; if that fails, starts over."""
        room = self.input_limit - min(ROOM_FOR_SUMMARY_TOKENS, self.input_limit // 4)
        history, screen = self.history, capped(self.engine.screen(), self.input_limit // 4)
        starts = [index for index, message in enumerate(history) if message["role"] == "user"]
        while len(starts) > 1 and self.engine.count_tokens(history) > room:
            history = history[: starts.pop()]
        history = [*history, said("user", SUMMARISE)]
        if self.history_tokens and (summary := self.side_reply(history))["content"]:
            request = ASK.format(**self.task | {"screen": screen}, summary=summary["content"])
            questions = self.aside([said("user", request)])
            history += [summary, said("user", ANSWER.format(questions=questions))]
            if answers := questions and self.side_reply(history)["content"]:
                # Some chat templates refuse two user messages in a row.
                opening = said("user", f"{self.opening[-1]['content']}\n\n{request}")
                self.history = [*self.opening[:-1], opening, said("assistant", questions)]
                self.prompt, self.history_tokens = RESUME.format(answers=answers, prompt=self.prompt), 0
                return
        self.start_over(screen[-1000:])

    def aside(self, messages: list[Json]) -> str:
        """Asks the model something outside the turns."""
        return str(self.side_reply(messages, with_tools=False)["content"])

    def side_reply(self, messages: list[Json], *, with_tools: bool = True) -> Json:
        """A reply in text, which is no turn. Its `content` is empty if the call failed.

        The tools are offered as in a turn, because a provider's cache and the model's signed reasoning
        hold only while a request begins as the earlier ones did.
        """
        tools = TOOLS if with_tools and self.native_tools else []
        message: Json = self.engine.complete(messages, tools, "summary")["message"]
        if message.pop("tool_calls", None) and tools:
            return self.side_reply(messages, with_tools=False)
        return {**message, "content": (message["content"] or "").strip()}

    def scaled(self, amount: int) -> int:
        return amount * min(self.input_limit, FULL_INPUT_TOKENS) // FULL_INPUT_TOKENS
