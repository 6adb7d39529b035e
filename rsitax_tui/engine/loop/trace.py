"""A rollout as the text that updates read: what the model was told, thought, said and typed."""

import re
from collections.abc import Iterator, Sequence

from rsitax_tui.core.chat import Message, text_of
from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import printable
from rsitax_tui.journal.events import StepId, TextId
from rsitax_tui.journal.layout import compact_json
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import Command, Turn, read_turns
from rsitax_tui.sandboxes.terminal.transcript import plain_text

_PROMPT = re.compile(r"sandbox:\S*\$ \Z")
# A warning is written out each time that it is given. Past this much in one message, repeats are counted.
_REPEATED_CHARACTERS = 500
_TERMINAL, _INSTRUCTION, _REPEATED = "terminal output", "the instruction", "earlier text"


def read_trace(journal: Journal, step: StepId, ending: str, instruction: str = "") -> str:
    """Failed attempts at a call are left out, so a provider's faults change nothing that a method sees."""
    turns = read_turns(journal, step)
    if any(turn.outside for turn in turns):
        lines = list(_outside_lines(turns))
    else:
        lines = _harness_lines(turns, instruction)
    return printable("\n".join([*lines, f"\n## End\n{ending}"])).strip()


def read_short_trace(journal: Journal, step: StepId, ending: str) -> str:
    """Only the commands and their output, which is all that a small model can make use of."""
    commands = (command for turn in read_turns(journal, step) for command in turn.commands)
    # A terminal repeats the command, which a tool's result does not.
    outputs = (each.output if each.typed else f"{each.text}\n{each.output}" for each in commands)
    shown = (_PROMPT.sub("", printable(output)).strip() for output in outputs)
    # A small model often repeats a command, and would take the repeats for what matters.
    return "\n".join(f"$ {text}" for text in dict.fromkeys(shown) if text) or ending


def _outside_lines(turns: Sequence[Turn]) -> Iterator[str]:
    """Leaves out the agent's own prompt: no method can change it, and every update would pay to read it."""
    shown = [turn for turn in turns if turn.answered and (turn.sub_agent or not turn.aside)]
    # Sub-agents work side by side, so each is told whole, after the agent itself.
    shown.sort(key=lambda turn: turn.sub_agent or 0)
    for number, turn in enumerate(shown, start=1):
        yield f"\n## Step {number}" + (f" ({turn.aside})" if turn.aside else "")
        yield from _said(turn)
        for command in turn.commands:
            yield from ("Result:", plain_text(command.output).rstrip())


def _harness_lines(turns: Sequence[Turn], instruction: str) -> list[str]:
    trace, told = _Trace(instruction), dict(_new_messages(turns))
    for turn in turns:
        if turn.answered:
            trace.add_request(turn, told[turn.call])
            trace.add_reply(turn)
        for command in turn.commands:
            trace.add_command(command)
    return trace.lines


def _new_messages(turns: Sequence[Turn]) -> Iterator[tuple[int, list[Message]]]:
    """For each answered call: its last message, and any other that no answered call has held."""
    sent: set[TextId] = set()
    # A request is stored as its difference from an earlier one, which may be a failed attempt.
    unanswered: dict[int | None, tuple[int, list[tuple[TextId, Message]]]] = {}
    for turn in turns:
        if not (call := turn.started):
            continue
        start, earlier = unanswered.get(call.base, (call.keep, []))
        added = [*earlier[: max(call.keep - start, 0)], *zip(call.add, turn.prompt, strict=True)]
        if turn.answered:
            new = [(text, message) for text, message in added[:-1] if text not in sent] + added[-1:]
            yield turn.call, [message for _, message in new]
            sent.update(text for text, _ in added)
        else:
            unanswered[turn.call] = min(start, call.keep), added


class _Trace:
    """Quotes the harness's messages behind `|`, but only counts those of their lines that it has shown."""

    def __init__(self, instruction: str) -> None:
        self.lines: list[str] = []
        self._steps = 0
        self._tools: list[str] = []
        self._shown = dict.fromkeys(_lines_of(instruction), _INSTRUCTION)
        """What each line so far was a part of."""
        self._open_line = ""

    def add_request(self, turn: Turn, messages: Sequence[Message]) -> None:
        self._steps += 1
        heading = f"\n## Step {self._steps}" + ("" if turn.purpose == "agent" else f" ({turn.purpose})")
        self.lines.append("## Opening" if self._steps == 1 else heading)
        names = [str(tool["function"].get("name")) for tool in turn.tools or ()]
        if turn.purpose == "agent" and names != self._tools:
            self._tools = names
            self.lines.append(f"Tools: {', '.join(names) or 'none'}")
        for message in messages:
            self._add_message(message)
        if self._steps == 1:
            self.lines.append(heading)

    def add_reply(self, turn: Turn) -> None:
        said = list(_said(turn))
        self.lines += said
        for line in _lines_of("\n".join(said)):
            self._shown.setdefault(line, _REPEATED)

    def add_command(self, command: Command) -> None:
        output = plain_text(command.output)
        self.lines += [f"Typed: {command.text.rstrip()}", "Terminal:", output.rstrip()]
        # On the screen, a command follows the prompt that ended the output before it.
        first_line = self._open_line + output.partition("\n")[0]
        self._open_line = output.rpartition("\n")[2] or self._open_line
        self._shown.update(dict.fromkeys(_lines_of(f"{first_line}\n{output}"), _TERMINAL))

    def _add_message(self, message: Message) -> None:
        role, text = message.get("role"), printable(text_of(message)).strip()
        # The model's own replies come back as history, and a tool call needs a result, if only a fixed one.
        is_history = role == "assistant" and self._steps > 1
        if text and not is_history and not (role == "tool" and self._shown.get(text) == _REPEATED):
            self.lines.append("Harness:" if role == "user" else f"Harness ({role} message):")
            self.lines += [f"| {line}".rstrip() for line in self._shortened(text).split("\n")]
            for line in _lines_of(text):
                self._shown.setdefault(line, _REPEATED)

    def _shortened(self, text: str) -> str:
        """Works from the end, since a harness that sends its history again puts what is new last."""
        parts: list[str] = []
        room, left_out = _REPEATED_CHARACTERS, 0
        for source, lines in reversed(self._passages(text)):
            part = "\n".join(lines)
            if source and (source != _REPEATED or len(part) > room):
                part = _count(len(part.strip().split("\n")), source)
            if source and (room := room - len(part) - 1) < 0:
                left_out += len(lines)
                continue
            parts += [_count(left_out, _REPEATED), part] if left_out else [part]
            left_out = 0
        if left_out:
            parts.append(_count(left_out, _REPEATED))
        return "\n".join(reversed(parts))

    def _passages(self, text: str) -> list[tuple[str | None, list[str]]]:
        """Runs of lines, each with what it was shown as, or None if it is new."""
        passages: list[tuple[str | None, list[str]]] = []
        for line in text.split("\n"):
            source = self._shown.get(line.strip())
            if passages and (passages[-1][0] == source or not line.strip()):
                passages[-1][1].append(line)
            else:
                passages.append((source, [line]))
        return passages


def _count(lines: int, of: str) -> str:
    return f"[{counted(lines, 'line')} of {of}]"


def _lines_of(text: str) -> list[str]:
    return [line.strip() for line in printable(text).split("\n")]


def _said(turn: Turn) -> Iterator[str]:
    if reasoning := turn.reasoning.strip():
        yield f"Reasoning:\n{reasoning}\nReply:"
    if text := turn.said.strip():
        yield text
    for call in turn.tool_calls:
        if call.arguments is None:
            yield f"Called {call.name} with unreadable arguments: {call.raw_arguments}"
            continue
        yield f"Called {call.name}"
        for name, value in call.arguments.items():
            # Our own agent's commands follow as they were typed.
            if value and (turn.outside or name != "commands"):
                yield f"{name}: {value if isinstance(value, str) else compact_json(value)}"
