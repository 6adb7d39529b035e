"""One turn of a transcript: what the model was given, thought, said and ran, and what came back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from textual.content import Content

from rsitax_tui.core.chat import ToolCall, Usage, text_of
from rsitax_tui.core.figures import counted, short_count
from rsitax_tui.core.shell_tools import command_of
from rsitax_tui.core.text import printable
from rsitax_tui.journal.transcript import Command, Turn
from rsitax_tui.reports.wording import about
from rsitax_tui.ui.widgets.text import BAD, FAINT, GOOD, MUTED, WARNING, cell, coloured, plain, spread

LEAD_WIDTH = 11
_TOKENS_WIDTH = 7
_FOLDED_LINES = {"": 3, "run": 3, "say": 4, "task": 4, "log": 4}
_FOLDED_PROSE_LINES = 2
# More than a folded line can show, however wide the terminal.
_FOLDED_CHARACTERS = 1000
_FENCED = re.compile(r"```\w*\n([^`]*)(?:```|\Z)")
# Codex puts this before a command's output, where it would fill a folded row. A failure's status stays.
_CODEX_HEADING = re.compile(
    r"\AChunk ID: .*\nWall time: .*\n(?:Process exited with code 0\n|(Process .*\n))"
    r"(?:Original .*\n)?Output:\n"
)


@dataclass(frozen=True)
class Passage:
    verb: str
    """Empty for a terminal's output."""
    text: str
    style: str = ""


def passages_of(turn: Turn, *, with_prompt: bool) -> list[Passage]:
    """`with_prompt` adds the messages that were new in this call. A rollout's only repeat its output."""
    passages = []
    if with_prompt:
        for message in turn.prompt:
            if message.get("role") != "assistant":
                verb = "got" if message.get("role") == "tool" else "given"
                passages.append(Passage(verb, text_of(message), MUTED))
    else:
        passages.append(Passage("aside", turn.aside, "italic"))
    passages += _said(turn)
    if turn.unended:
        passages.append(Passage("lost", "No reply came.", WARNING))
    elif turn.ended and turn.ended.error:
        passages.append(Passage("error", turn.ended.error, BAD))
    elif turn.ended and turn.ended.finish_reason == "length":
        passages.append(Passage("cut", "The reply reached the output limit.", WARNING))
    for command in turn.typed:
        passages += [Passage("run", command.text, "bold"), Passage("", _without_echo(command))]
    return [passage for passage in passages if passage.text.strip() or not passage.verb]


def _without_echo(command: Command) -> str:
    """The terminal repeats what was typed and ends in its prompt. The exact request still has both."""
    lines, echoed = command.output.split("\n"), 0
    for line, typed in zip(lines, command.text.splitlines(), strict=False):
        if printable(line.rstrip("\r")).removeprefix("> " if echoed else "").split() != typed.split():
            break
        echoed += 1
    at_prompt = printable(lines[-1]).endswith(("$ ", "# "))
    return "\n".join(lines[echoed : len(lines) - at_prompt])


def _said(turn: Turn) -> Iterator[Passage]:
    """The reply, and the results of its tool calls. A fenced command that was typed follows under `run`."""
    if isinstance(turn.reply.get("embedding"), list):
        yield Passage("embed", counted(len(turn.reply["embedding"]), "dimension"))
    yield Passage("think", turn.reasoning, "italic")
    typed = {command.text.strip() for command in turn.typed}
    yield Passage("say", _FENCED.sub(lambda fence: "" if fence[1].strip() in typed else fence[0], turn.said))
    for call in turn.tool_calls:
        command = command_of(call) if turn.outside else None
        yield from [Passage("run", command, "bold")] if command else _called(call)
        yield from map(_result, turn.results_of(call.id))
    yield from map(_result, turn.results_of(None))


def _result(output: str) -> Passage:
    return Passage("", _CODEX_HEADING.sub(r"\1", output))


def _called(call: ToolCall) -> Iterator[Passage]:
    if call.arguments is None:
        yield Passage("call", f"{call.name}, with arguments that are not JSON: {call.raw_arguments}", WARNING)
    elif call.name == "execute_commands":
        yield Passage("think", str(call.arguments.get("analysis") or ""))
        yield Passage("plan", str(call.arguments.get("plan") or ""))
    elif call.name == "task_complete":
        yield Passage("done", "Says that the task is complete.", GOOD)
    else:
        arguments = (f"{name}: {value}" for name, value in call.arguments.items())
        yield Passage("call", f"{call.name}  " + "\n".join(arguments), "bold")


def as_text(passages: list[Passage]) -> str:
    return "\n".join(printable(f"{p.verb}: {p.text}" if p.verb else p.text).rstrip() for p in passages)


def tokens_of(usage: Usage) -> str:
    return about(short_count(usage.total), usage.estimated)


def lead(number: str, verb: str) -> Content:
    return cell(Content.assemble((f"{number:>3} ", "bold"), (verb, MUTED)), LEAD_WIDTH)


def draw_passages(
    number: str, passages: list[Passage], usage: Usage | None, width: int, *, whole: bool
) -> list[Content]:
    room = max(width - LEAD_WIDTH - (_TOKENS_WIDTH if usage else 0), 8)
    lines: list[Content] = []
    for passage in passages or [Passage("say", "(an empty reply)", MUTED)]:
        for index, line in enumerate(lines_of(passage, room, whole=whole)):
            lines.append(lead("" if lines else number, "" if index else passage.verb) + line)
    if usage:
        lines[0] = spread(lines[0], (tokens_of(usage), MUTED), width)
        if whole:
            lines.append(lead("", "tokens") + Content.styled(_usage_in_words(usage), MUTED))
    return lines


def lines_of(passage: Passage, width: int, *, whole: bool) -> list[Content]:
    text = passage.text.strip("\r\n").rstrip()
    if not text:
        return [Content.styled("(no output)", FAINT)]
    if whole:
        return _styled(passage, text).wrap(width)
    limit = _FOLDED_LINES.get(passage.verb, _FOLDED_PROSE_LINES)
    if passage.verb in ("", "run", "log"):
        return _some_lines(passage, text.split("\n"), limit, width)
    words = " ".join(text[: 2 * width * (limit + 1)].split())
    lines = _styled(passage, words).wrap(width)
    if len(lines) > limit:
        lines[limit - 1] = (lines[limit - 1].rstrip() + " …").truncate(width, ellipsis=True)
    return lines[:limit]


def _some_lines(passage: Passage, lines: list[str], limit: int, width: int) -> list[Content]:
    """The first few; of a verifier's log the last few, where it says what failed."""
    hidden = len(lines) - limit if len(lines) > limit + 1 else 0
    is_log = passage.verb == "log"
    kept = lines[hidden:] if is_log else lines[: len(lines) - hidden]
    shown = _styled(passage, "\n".join(line[:_FOLDED_CHARACTERS] for line in kept)).split(allow_blank=True)
    wrapped = [part for line in shown for part in line.wrap(width) or [line]]
    # A short message is worth reading whole, and an error often has its point at its end.
    fits = not hidden and len(wrapped) <= limit
    shown = wrapped if fits else [line.truncate(width, ellipsis=True) for line in shown]
    if hidden:
        more = Content.styled(f"… {counted(hidden, 'earlier line' if is_log else 'more line')}", FAINT)
        shown.insert(0 if is_log else len(shown), more)
    return shown


def _styled(passage: Passage, text: str) -> Content:
    if passage.verb in ("", "log"):
        return coloured(text).stylize_before(MUTED)
    return plain(text, passage.style)


def _usage_in_words(usage: Usage) -> str:
    cached = f" ({usage.cached:,} cached)" if usage.cached else ""
    reasoning = f" ({usage.reasoning:,} reasoning)" if usage.reasoning else ""
    estimated = ", estimated" if usage.estimated else ""
    return f"{usage.input:,} in{cached} + {usage.output:,} out{reasoning}{estimated}"
