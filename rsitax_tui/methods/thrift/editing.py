"""One call that adds lines to the note and drops others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from rsitax_tui.core.text import one_line
from rsitax_tui.methods import Conversation, Lab
from rsitax_tui.methods.srn.method import NoteParameters
from rsitax_tui.methods.thrift.allowance import LEAST_OUTPUT_TOKENS, prompt_tokens
from rsitax_tui.methods.thrift.evidence import Finding, words_of
from rsitax_tui.methods.thrift.note import Line, Note
from rsitax_tui.methods.toolkit.prompts import (
    Prompts,
    Shorten,
    ask_fitted,
    attempt_block,
    excerpt,
    input_room,
    plain_text,
    scaled,
    why_unusable,
)

_COMPACT_REPLY_TOKENS = 160
_REPLY_TOKENS_PER_FINDING = 24
_BULLET = re.compile(r"(?:[-*+]|\d+[.)]) +")
_IN_QUOTES = re.compile(r"([\"`])((?:add|drop)\b.*)\1", re.IGNORECASE)
_ADD = re.compile(r"\**add\**:\**\s*(.*)", re.IGNORECASE)
# Without a colon, "Drop 2 tables first" is a line for the note.
_DROP = re.compile(r"\**drop\**(?::|(?=(?:[\W\d]|lines?|and)*(?:$|\()))", re.IGNORECASE)
_NUMBERS = re.compile(r"(?:[\s\d,#*\[\]-]|lines?|and)*", re.IGNORECASE)
_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
_NOTHING = re.compile(r"\W*(?:(?:nothing|none)(?: new| to add)?\W*)?", re.IGNORECASE)
# Up to any remark in brackets.
_RULE = re.compile(r"\bTo \S.*?(?= \(|$)", re.MULTILINE)
_QUOTED = 0.8

_prompts = Prompts(__file__)


@dataclass
class Edit:
    add: list[str] = field(default_factory=list)
    drop: list[Line] = field(default_factory=list)
    problem: str = ""
    """Why the reply could not be used."""


@dataclass(frozen=True)
class EditRequest:
    lab: Lab
    note: Note
    findings: Sequence[Finding]
    parameters: NoteParameters

    def forecast(self) -> int:
        prompt = min(prompt_tokens(self._draft(str), self.lab), input_room(self.lab))
        return prompt + max(_REPLY_TOKENS_PER_FINDING * len(self.findings), LEAST_OUTPUT_TOKENS)

    async def ask(self, conversation: Conversation) -> Edit:
        """Holds only what would change the note."""
        limit = _COMPACT_REPLY_TOKENS if self.lab.compact else None
        reply = await ask_fitted(self.lab, conversation, self._draft, output_tokens=limit)
        if not (text := plain_text(reply, self.lab)):
            return Edit(problem=why_unusable(reply, "text"))
        return self._quoted_rules(text) if self.lab.compact else self._without_repeats(self._read(text))

    def _read(self, reply: str) -> Edit:
        edit = Edit()
        for line in map(one_line, reply.splitlines()):
            bullet = _BULLET.match(line)
            said = line[bullet.end() :] if bullet else line
            said = quoted[2] if (quoted := _IN_QUOTES.fullmatch(said)) else said
            added = _ADD.fullmatch(said)
            if dropped := _DROP.match(said):
                edit.drop += self._numbered_in(said[dropped.end() :])
            elif (added or bullet) and not _NOTHING.fullmatch(text := added[1] if added else said):
                edit.add.append(f"- {text.removeprefix('- ')}")
        return edit

    def _numbered_in(self, text: str) -> list[Line]:
        """By the numbers that it starts with, since a reason may follow them."""
        ranges = _RANGE.findall(_NUMBERS.findall(text)[0])
        lines = enumerate(self.note.lines, 1)
        return [line for n, line in lines if any(int(low) <= n <= int(high or low) for low, high in ranges)]

    def _without_repeats(self, edit: Edit) -> Edit:
        """A line that is dropped and added again just stays."""
        added = {_spelling(text): text for text in edit.add}
        present = {_spelling(line.text) for line in self.note.lines}
        return Edit(
            [text for spelling, text in added.items() if spelling not in present],
            [line for line in edit.drop if _spelling(line.text) not in added],
        )

    def _quoted_rules(self, reply: str) -> Edit:
        """A small model invents rules, and obeys any line that it is given. So code does its weighing."""
        shown = [_spelling(line) for finding in self.findings for line in finding.lines]
        edit, known = Edit(), [line.text for line in self.note.lines]
        for rule in map(one_line, _RULE.findall(reply)):
            quoted = any(_share_in(line, _spelling(rule)) >= _QUOTED for line in shown)
            if quoted and not any(words_of(rule) <= words_of(other) for other in known):
                known.append(rule)
                edit.add.append(f"- {rule}")
                edit.drop += [line for line in self.note.lines if _same_subject(line.text, rule)]
        return edit

    def _draft(self, cut: Shorten) -> str:
        head = scaled(self.parameters.trace_head, self.lab)
        tail = scaled(self.parameters.trace_tail, self.lab)
        if self.lab.compact:
            outputs = (cut(excerpt("\n".join(finding.lines), head, tail)) for finding in self.findings)
            return _prompts("edit_compact", outputs="\n".join(dict.fromkeys(outputs)))
        blocks = (
            attempt_block(
                seen.attempt, cut(seen.attempt.task.instruction), cut(excerpt(seen.trace, head, tail))
            )
            for seen in (finding.observation for finding in self.findings)
        )
        lines = (
            f"{number}. {line.text.removeprefix('- ')}" for number, line in enumerate(self.note.lines, 1)
        )
        return _prompts("edit", note=cut("\n".join(lines)), attempts="\n\n".join(blocks))


def _spelling(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))


def _same_subject(old: str, new: str) -> bool:
    """Rules begin with what they are for, as in "To close a ticket, run"."""
    return _spelling(re.split("[,:]", old)[0]) == _spelling(re.split("[,:]", new)[0])


def _share_in(line: Sequence[str], words: Sequence[str]) -> float:
    """The share of `words` that `line` holds in the same order."""
    return sum(block.size for block in SequenceMatcher(None, line, words).get_matching_blocks()) / len(words)
