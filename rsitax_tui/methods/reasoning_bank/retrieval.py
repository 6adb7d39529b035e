"""Scoring earlier tasks against a new one."""

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from math import hypot, isfinite, log
from operator import mul

_BM25_K1 = 1.5
_BM25_B = 0.75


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
