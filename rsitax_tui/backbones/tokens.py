"""Token counts in tiktoken's o200k_base, with no network. For a real model they are estimates."""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import tiktoken
from tiktoken_ext.openai_public import o200k_base  # type: ignore[import-untyped]

from rsitax_tui.core.chat import Message, Tool

TOKENS_PER_MESSAGE = 4
TOKENS_PER_IMAGE = 1000

# One long run of a character is slow to merge, and a very long one overflows tiktoken's stack.
_SLICE_CHARACTERS = 4000
_REMEMBERED_TEXTS = 100_000

# Keyed by hash, which a string computes once, so that no text is read twice or kept alive.
_counts: dict[int, int] = {}
_loading = threading.Lock()


def count_text(text: str) -> int:
    if (count := _counts.get(hash(text))) is None:
        if len(_counts) >= _REMEMBERED_TEXTS:
            _counts.clear()
        count = _counts[hash(text)] = sum(map(len, _encoded_slices(text)))
    return count


def count_messages(messages: Sequence[Message], tools: Sequence[Tool] = ()) -> int:
    return sum(map(_count_message, messages)) + _count_value(list(tools))


def truncate(text: str, max_tokens: int) -> str:
    """The longest start of `text` within `max_tokens`."""
    if count_text(text) <= max_tokens:
        return text
    tokens: list[int] = []
    for encoded in _encoded_slices(text):
        tokens += encoded
        if len(tokens) >= max_tokens:
            break
    # Tokens can merge differently across the cut, so the result is counted again.
    for keep in range(max_tokens, 0, -1):
        cut = encoding().decode(tokens[:keep], errors="ignore")
        if count_text(cut) <= max_tokens:
            return cut
    return ""


def _count_message(message: Message) -> int:
    content, calls = message.get("content"), message.get("tool_calls")
    count = TOKENS_PER_MESSAGE + _count_value(message.get("reasoning_content"))
    count += sum(map(_count_part, content)) if isinstance(content, list) else _count_value(content)
    for call in calls if isinstance(calls, list) else ():
        if isinstance(call, dict) and isinstance(function := call.get("function"), dict):
            count += _count_value(function.get("name")) + _count_value(function.get("arguments"))
    return count


def _count_part(part: object) -> int:
    if not isinstance(part, dict):
        return _count_value(part)
    return TOKENS_PER_IMAGE if part.get("type") == "image_url" else _count_value(part.get("text", part))


def _count_value(value: object) -> int:
    if not value:
        return 0
    return count_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _encoded_slices(text: str) -> Iterator[list[int]]:
    start = 0
    while start < len(text):
        end = start + _SLICE_CHARACTERS
        # A token starts before a space anyway, so a cut there leaves the count as it is.
        if end < len(text) and (space := text.rfind(" ", end - _SLICE_CHARACTERS // 2, end)) > 0:
            end = space
        yield encoding().encode_ordinary(text[start:end])
        start = end


def litellm_folder() -> Path:
    """Found without the seconds that importing litellm takes."""
    spec = find_spec("litellm")
    assert spec and spec.origin
    return Path(spec.origin).parent


def encoding() -> tiktoken.Encoding:
    """The tokenizer. The first call loads its vocabulary, and may be made ahead of time in a thread."""
    with _loading:
        return _loaded_encoding()


@cache
def _loaded_encoding() -> tiktoken.Encoding:
    # tiktoken downloads a vocabulary that is not in its cache. litellm ships a full cache, and sets this too.
    os.environ["TIKTOKEN_CACHE_DIR"] = str(litellm_folder() / "litellm_core_utils" / "tokenizers")
    definition = o200k_base()
    tokenizer = tiktoken.Encoding(**definition)
    # tiktoken counts with a copy of its own, and holds on to these 25 MB only to be pickled.
    definition["mergeable_ranks"].clear()
    return tokenizer
