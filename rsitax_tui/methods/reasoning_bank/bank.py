"""The keys of earlier tasks, the bundles behind them, and finding the one nearest to a new task."""

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import hypot, isfinite, log
from operator import mul

from rsitax_tui.methods import Artifact, Attempt, Category, Lab, Stage, State
from rsitax_tui.methods.reasoning_bank.bundles import Bundle
from rsitax_tui.methods.toolkit.prompts import Prompts, slug

EMBED_KEY = Stage("embed_key", Category.EXPLORE)
EMBED_QUERY = Stage("embed_query", Category.EXPLORE)
FOLDER = "memories/"

_BM25_K1 = 1.5
_BM25_B = 0.75

_prompts = Prompts(__file__)


@dataclass
class BankEntry:
    artifact: Artifact
    task: str
    vector: Sequence[float]
    words: Counter[str]
    """Its key when there is no embedding model."""
    path: str = ""
    bundle: Bundle | None = None
    unread: Attempt | None = None
    """The trajectory, while its distillation is put off."""
    wasted: list[str] = field(default_factory=list)
    """Receipts of a distillation that gave no bundle."""
    retrieved: bool = False


class Bank:
    def __init__(self) -> None:
        self.entries: list[BankEntry] = []
        self._paths: set[str] = set()
        self._unsaved: dict[str, str] = {}

    async def keyed(self, lab: Lab, name: str, task: str, query: str, embed_tokens: int) -> BankEntry:
        """A new entry, which cannot be retrieved until it is added."""
        artifact = lab.artifact(name)
        if not lab.can_embed:
            lab.depart("There is no embedding model, so ReasoningBank retrieves by BM25.")
            return BankEntry(artifact, task, (), words_of(query))
        vector = await lab.embed(EMBED_KEY, artifact, lab.truncate(query, embed_tokens))
        return BankEntry(artifact, task, unit(vector.values), Counter())

    def add(self, entry: BankEntry) -> None:
        number = len(self.entries) + 1
        while (path := f"{FOLDER}{number:04}-{slug(entry.task)}.md") in self._paths:
            number += 1
        entry.path = entry.path or path
        self._paths.add(entry.path)
        self.entries.append(entry)

    async def adopt(self, state: State, lab: Lab, embed_tokens: int) -> None:
        """Takes in the bundles that a chain starts with."""
        for path in state:
            if path.startswith(FOLDER) and (bundle := Bundle.from_file(path, state[path])).memory_items:
                name = f"given memory {len(self.entries) + 1}"
                entry = await self.keyed(lab, name, bundle.task_id, bundle.query, embed_tokens)
                entry.path, entry.bundle = path, bundle
                self.add(entry)

    async def nearest(self, lab: Lab, name: str, instruction: str, embed_tokens: int) -> BankEntry:
        """The oldest wins a tie."""
        if not lab.can_embed:
            return self._best(bm25(words_of(instruction), [entry.words for entry in self.entries]))
        search = lab.artifact(name)
        text = lab.truncate(_prompts("query", instruction=instruction), embed_tokens)
        query = unit((await lab.embed(EMBED_QUERY, search, text)).values)
        entry = self._best(cosines(query, [entry.vector for entry in self.entries]))
        lab.reassign(search, entry.artifact)
        return entry

    def keep(self, entry: BankEntry, bundle: Bundle) -> None:
        entry.bundle = bundle
        self._unsaved[entry.path] = bundle.as_file()

    def within(self, state: State, lab: Lab) -> State:
        """`state` with the bundles written since it was made."""
        self._unsaved = {path: text for path, text in self._unsaved.items() if state.get(path) != text}
        try:
            return state.with_files(self._unsaved) if self._unsaved else state
        except ValueError as error:
            lab.depart(f"Later memories are retrieved, but cannot be saved in the state: {error}.")
            self._unsaved = {}
            return state

    def _best(self, scores: list[float]) -> BankEntry:
        return self.entries[scores.index(max(scores))]


def unit(vector: Sequence[float]) -> Sequence[float]:
    length = hypot(*vector)
    return array("d", (value / length for value in vector) if length and isfinite(length) else ())


def cosines(query: Sequence[float], keys: Sequence[Sequence[float]]) -> list[float]:
    """All are unit vectors."""
    return [sum(map(mul, query, key)) for key in keys]


def words_of(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text.casefold()))


def bm25(query: Counter[str], documents: Sequence[Counter[str]]) -> list[float]:
    lengths = [document.total() for document in documents]
    mean_length = sum(lengths) / len(documents) or 1
    shared = [sorted(query.keys() & document.keys()) for document in documents]
    holders = Counter(word for words in shared for word in words)
    rarity = {
        word: log(1 + (len(documents) - count + 0.5) / (count + 0.5)) for word, count in holders.items()
    }
    scores = []
    for document, words, length in zip(documents, shared, lengths, strict=True):
        damping = _BM25_K1 * (1 - _BM25_B + _BM25_B * length / mean_length)
        weights = (rarity[word] * document[word] / (document[word] + damping) for word in words)
        scores.append((_BM25_K1 + 1) * sum(weights))
    return scores
