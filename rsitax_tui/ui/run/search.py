"""The filter of the Tasks tab: words that name a kind of episode, and a phrase to look for."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rsitax_tui.core.categories import TAX_CATEGORIES
from rsitax_tui.journal.events import CallEnded, CallStarted, TerminalUsed, TextId
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ui.run.episodes import Episode

KINDS = (
    *("solved", "failed", "error", "running", "interrupted"),
    *("scored", "rerun", "call", "inherited", "estimated"),
    *TAX_CATEGORIES,
)
_SPELLINGS = {"re-run": "rerun", "re-runs": "rerun", "reruns": "rerun", "calls": "call", "errors": "error"}


@dataclass(frozen=True)
class Query:
    kinds: frozenset[str] = frozenset()
    phrase: str = ""

    @classmethod
    def parse(cls, text: str) -> "Query":
        """What is in quotes is never taken for a kind."""
        before, _, quoted = text.lower().partition('"')
        quoted, _, after = quoted.partition('"')
        words = {word: _SPELLINGS.get(word, word) for word in f"{before} {after}".split()}
        others = [word for word in f"{before} {after}".split() if words[word] not in KINDS]
        return cls(frozenset(words.values()) & frozenset(KINDS), " ".join([*others, quoted]).strip())

    def __bool__(self) -> bool:
        return bool(self.kinds or self.phrase)

    def is_of_kind(self, episode: Episode) -> bool:
        step = episode.first
        kinds = {
            episode.status,
            step.category,
            "scored" if step.scored else "rerun" if episode.is_rollout else "call",
            "inherited" * step.inherited,
            "estimated" * any(each.spend.estimated for each in episode.steps),
        }
        return self.kinds <= kinds

    def names(self, episode: Episode) -> bool:
        return self.phrase in f"{episode.subject} {episode.stage} {episode.artifact}".lower()


def mentions(journal: Journal, episode: Episode, phrase: str) -> bool:
    """Whether anything that its transcript shows holds `phrase`, which is in lower case."""
    # Messages are stored as JSON, and a tool's arguments are JSON within that.
    once = json.dumps(phrase, ensure_ascii=False)[1:-1]
    forms = {phrase, once, json.dumps(once, ensure_ascii=False)[1:-1]}
    texts: Iterable[str] = journal.texts(_texts_of(journal, episode)).values()
    return any(form in text for text in map(str.lower, texts) for form in forms)


def _texts_of(journal: Journal, episode: Episode) -> Iterator[TextId]:
    started, outcome = episode.first.started, episode.first.outcome
    yield from filter(None, [started.briefing, outcome.verifier_log if outcome else None])
    for step in episode.steps:
        for _, _, event in journal.details(step.id):
            if isinstance(event, TerminalUsed):
                yield from (event.keystrokes, event.output)
            elif isinstance(event, CallEnded) and event.reply:
                yield event.reply
            elif isinstance(event, CallStarted) and not episode.is_rollout:
                yield from event.add
