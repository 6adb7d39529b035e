"""What changed between two states: prose by word, anything else by line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple, TypeAlias

from rsitax_tui.core.state import HARNESS_FILE, State, as_bytes, is_binary
from rsitax_tui.journal.events import StateRef
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.run import Run

Change: TypeAlias = Literal["same", "added", "removed"]

_PROSE = (".md", ".txt")
_WORD = re.compile(r"\n|[^\S\n]+|\w+(?:[-./']\w+)*|[^\w\s]")
# Matching is quadratic at worst. Past this many pairs a stretch is shown as replaced whole.
_MOST_PAIRS = 9_000_000
# Below this many, a common ending is matched with the rest: alone, it takes a removed line's full stop.
_FEW_PAIRS = 40_000
_LEAST_KEPT_SHARE = 0.4


class Span(NamedTuple):
    change: Change
    text: str
    """Not yet sanitised."""


@dataclass(frozen=True)
class Line:
    change: Change | Literal["edited", "gap"]
    """An `edited` line mixes kept, removed and added words. A `gap` stands for `hidden` unchanged lines."""
    spans: tuple[Span, ...] = ()
    old: int | None = None
    new: int | None = None
    """Line numbers, from 1; None on the side that lacks the line."""
    hidden: int = 0

    @property
    def text(self) -> str:
        """Of an edited line, as it now reads."""
        edited = self.change == "edited"
        return "".join(span.text for span in self.spans if not (edited and span.change == "removed"))


@dataclass(frozen=True)
class FileDiff:
    path: str
    change: Literal["added", "removed", "edited"]
    lines: Sequence[Line]
    added: int
    removed: int
    """Counts of lines."""


def shown_state(journal: Journal, run: Run, state: StateRef) -> State:
    """A harness method's empty state stands for the seed harness."""
    files, seed = journal.state(state), run.started.seed_harness
    if run.method.learns == "harness" and seed is not None and HARNESS_FILE not in files:
        return files.with_files({HARNESS_FILE: journal.text(seed)})
    return files


def diff_stored(
    journal: Journal, run: Run, old: StateRef, new: StateRef, *, context: int | None = 3
) -> list[FileDiff]:
    """Reads only the files that differ. A state with no harness runs the seed, and diffs as that."""
    seed = {} if run.started.seed_harness is None else {HARNESS_FILE: run.started.seed_harness}
    before, after = (seed | journal.message(state.files) for state in (old, new))
    paths = {path for path, _ in before.items() ^ after.items()}
    texts = journal.texts(ids[path] for ids in (before, after) for path in paths & ids.keys())
    old_files, new_files = ({p: texts[ids[p]] for p in paths & ids.keys()} for ids in (before, after))
    return diff_states(old_files, new_files, context=context)


def diff_states(old: Mapping[str, str], new: Mapping[str, str], *, context: int | None = 3) -> list[FileDiff]:
    """The files that differ. With `context` None, no unchanged line is left out."""
    return [
        diff_file(path, old.get(path), new.get(path), context=context)
        for path in sorted({*old, *new})
        if old.get(path) != new.get(path)
    ]


def diff_file(path: str, old: str | None, new: str | None, *, context: int | None = 3) -> FileDiff:
    before, after = _lines(old), _lines(new)
    lines: list[Line] = []
    added = removed = 0
    for same, olds, news in _stretches(before, after):
        if same:
            lines += (
                Line("same", (Span("same", after[n]),), o + 1, n + 1) for o, n in zip(olds, news, strict=True)
            )
            continue
        added, removed = added + len(news), removed + len(olds)
        if path.lower().endswith(_PROSE) and (by_word := _by_word(before, olds, after, news)):
            lines += by_word
        else:
            lines += (Line("removed", (Span("removed", before[o]),), old=o + 1) for o in olds)
            lines += (Line("added", (Span("added", after[n]),), new=n + 1) for n in news)
    return FileDiff(
        path,
        "added" if old is None else "removed" if new is None else "edited",
        lines if context is None else list(_folded(lines, context)),
        added,
        removed,
    )


def _lines(text: str | None) -> list[str]:
    if text and is_binary(text):
        return [f"(not text: {len(as_bytes(text)):,} bytes)"]
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _stretches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[bool, range, range]]:
    """Consecutive stretches of the two, and whether each is the same in both."""
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[-1 - n] != new[-1 - n]), shortest - head)
    if (len(old) - head) * (len(new) - head) < _FEW_PAIRS:
        tail = 0
    olds, news = range(head, len(old) - tail), range(head, len(new) - tail)
    yield True, range(head), range(head)
    if len(olds) * len(news) > _MOST_PAIRS:
        yield False, olds, news
    else:
        matcher = SequenceMatcher(None, old[head : olds.stop], new[head : news.stop])
        for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
            yield tag == "equal", olds[old_start:old_stop], news[new_start:new_stop]
    yield True, range(olds.stop, len(old)), range(news.stop, len(new))


def _by_word(before: list[str], olds: range, after: list[str], news: range) -> list[Line]:
    """Empty for a rewrite, which reads better as whole lines out and in."""
    old = _WORD.findall("\n".join(before[olds.start : olds.stop]))
    new = _WORD.findall("\n".join(after[news.start : news.stop]))
    spans: list[Span] = []
    out = into = ""
    for same, old_words, new_words in _stretches(old, new):
        text = "".join(new[n] for n in new_words)
        # A lone space between two changes would cut a changed phrase into confetti.
        if not same or (text.isspace() and "\n" not in text and out and into):
            out, into = out + "".join(old[n] for n in old_words), into + text
        elif text:
            spans += [Span("removed", out), Span("added", into), Span("same", text)]
            out = into = ""
    spans += [Span("removed", out), Span("added", into)]
    kept = sum(len(span.text.strip()) for span in spans if span.change == "same")
    shorter = min(sum(map(len, old)), sum(map(len, new)))
    return (
        _as_lines(spans, olds.start + 1, news.start + 1)
        if kept and kept >= _LEAST_KEPT_SHARE * shorter
        else []
    )


def _as_lines(spans: list[Span], old: int, new: int) -> list[Line]:
    """`old` and `new` are the numbers of the first line."""
    rows: list[list[Span]] = [[]]
    numbers = [(old, new)]
    for change, text in spans:
        first, *others = text.split("\n")
        rows[-1].append(Span(change, first))
        for other in others:
            old, new = old + (change != "added"), new + (change != "removed")
            rows.append([Span(change, other)])
            numbers.append((old, new))
    lines = []
    for row, (old, new) in zip(rows, numbers, strict=True):
        filled = tuple(span for span in row if span.text) or tuple(row[:1])
        changes = {span.change for span in filled}
        sides = None if changes == {"added"} else old, None if changes == {"removed"} else new
        lines.append(Line(filled[0].change if len(changes) == 1 else "edited", filled, *sides))
    return lines


def _folded(lines: list[Line], context: int) -> Iterator[Line]:
    start = 0
    for stop in [*(n for n, line in enumerate(lines) if line.change != "same"), len(lines)]:
        head, tail = context if start else 0, context if stop < len(lines) else 0
        hidden = stop - start - head - tail
        if hidden > 1:
            yield from (
                *lines[start : start + head],
                Line("gap", hidden=hidden),
                *lines[stop - tail : stop + 1],
            )
        else:
            yield from lines[start : stop + 1]
        start = stop + 1
