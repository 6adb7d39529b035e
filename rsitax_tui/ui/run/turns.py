"""One turn of a transcript: what the model was given, thought, said and ran, and what came back."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from textual.content import Content

from rsitax_tui.core.chat import Message, ToolCall, Usage, reasoning_of, text_of, tool_calls_of
from rsitax_tui.core.figures import counted, short_count
from rsitax_tui.core.shell_tools import command_of
from rsitax_tui.core.text import printable
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import Turn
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


def passages_of(journal: Journal, turn: Turn, *, with_prompt: bool) -> list[Passage]:
    """`with_prompt` adds the messages that were new in this call. A rollout's only repeat its output."""
    started, ended = turn.started, turn.ended
    prompt = started.add if started and with_prompt else ()
    reply = [ended.reply] if ended and ended.reply else []
    typed = [text for command in turn.commands for text in (command.keystrokes, command.output)]
    texts = journal.texts([*prompt, *reply, *typed])
    passages = []
    if turn.aside and not with_prompt:
        passages.append(Passage("aside", turn.aside, "italic"))
    for message in (json.loads(texts[text]) for text in prompt):
        if message.get("role") != "assistant":
            verb = "got" if message.get("role") == "tool" else "given"
            passages.append(Passage(verb, text_of(message), MUTED))
    for text in reply:
        ran = {texts[command.keystrokes].strip() for command in turn.commands}
        if started and started.api:
            results = [(use.tool_call, _CODEX_HEADING.sub(r"\1", texts[use.output])) for use in turn.commands]
            passages += _with_results(json.loads(texts[text]), results)
        else:
            passages += _said(json.loads(texts[text]), ran)
    if ended and ended.error:
        passages.append(Passage("error", ended.error, BAD))
    elif started and not ended:
        passages.append(Passage("lost", "No reply came.", WARNING))
    elif ended and ended.finish_reason == "length":
        passages.append(Passage("cut", "The reply reached the output limit.", WARNING))
    for command in (command for command in turn.commands if command.call is None):
        if keystrokes := texts[command.keystrokes]:
            passages.append(Passage("run", keystrokes, "bold"))
        passages.append(Passage("", _without_echo(texts[command.output], keystrokes)))
    return [passage for passage in passages if passage.text.strip() or not passage.verb]


def _without_echo(output: str, keystrokes: str) -> str:
    """The terminal repeats what was typed and ends in its prompt. The exact request still has both."""
    lines, echoed = output.split("\n"), 0
    for line, typed in zip(lines, keystrokes.splitlines(), strict=False):
        if printable(line.rstrip("\r")).removeprefix("> " * bool(echoed)).split() != typed.split():
            break
        echoed += 1
    at_prompt = printable(lines[-1]).endswith(("$ ", "# "))
    return "\n".join(lines[echoed : len(lines) - at_prompt])


def _said(reply: Message, ran: set[str]) -> Iterator[Passage]:
    """A fenced command that was run is left out, since it follows under `run`."""
    if isinstance(reply.get("embedding"), list):
        yield Passage("embed", counted(len(reply["embedding"]), "dimension"))
    yield Passage("think", reasoning_of(reply), "italic")
    yield Passage(
        "say", _FENCED.sub(lambda fence: "" if fence[1].strip() in ran else fence[0], text_of(reply))
    )
    for call in tool_calls_of(reply):
        yield from _called(call)


def _with_results(reply: Message, results: list[tuple[str | None, str]]) -> Iterator[Passage]:
    """An outside agent's reply. Each result is known only once the agent has sent it back."""
    yield Passage("think", reasoning_of(reply), "italic")
    yield Passage("say", text_of(reply))
    for call in tool_calls_of(reply):
        yield from [Passage("run", command, "bold")] if (command := command_of(call)) else _called(call)
        yield from (Passage("", result) for call_id, result in results if call_id == call.id)
    yield from (Passage("", result) for call_id, result in results if call_id is None)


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
    room = max(width - LEAD_WIDTH - _TOKENS_WIDTH * bool(usage), 8)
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
