import argparse
import inspect

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.backbones import tokens
from rsitax_tui.backbones.tokens import count_messages, count_text, litellm_folder, truncate

TEXTS = st.text() | st.text(" \n\tab'sA1é世🙂/.", max_size=80)


@pytest.fixture(scope="module")
def reference():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(litellm_folder() / "litellm_core_utils" / "tokenizers"))
        patch.setattr("tiktoken.load.read_file", lambda url: pytest.fail("the vocabulary is not bundled"))
        return tiktoken.get_encoding("o200k_base")


@given(TEXTS)
def test_counts_are_tiktokens(reference, text):
    assert count_text(text) == len(reference.encode_ordinary(text))


def test_slicing_a_long_text_barely_changes_its_count(reference):
    source = inspect.getsource(argparse)
    assert count_text(source) == pytest.approx(len(reference.encode_ordinary(source)), rel=0.002)


def test_special_tokens_and_lone_surrogates_are_text():
    assert count_text("<|endoftext|>") == 7
    assert count_text("\ud800") == count_text("\ufffd")


def test_a_million_spaces_are_counted():
    assert 7000 < count_text(" " * 1_000_000) < 9000


@given(TEXTS, st.integers(-1, 30))
def test_truncating_keeps_a_start_within_the_limit(text, limit):
    cut = truncate(text, limit)
    assert text.startswith(cut)
    assert count_text(cut) <= max(limit, 0)
    assert (cut == text) == (count_text(text) <= max(limit, 0))


def test_truncating_uses_its_allowance():
    assert count_text(truncate("word " * 10_000, 2048)) == 2048


def test_a_growing_history_is_encoded_once(monkeypatch):
    history = [{"role": "user", "content": f"old message {number}"} for number in range(50)]
    before = count_messages(history)
    encoded = []
    monkeypatch.setattr(tokens, "_encoded_slices", lambda text: encoded.append(text) or [[1, 2]])
    assert count_messages([*history, {"role": "user", "content": "the only new one"}]) == before + 6
    assert encoded == ["the only new one"]


def test_calls_reasoning_and_tools_count_but_ids_do_not():
    def message(call_id):
        call = {"id": call_id, "function": {"name": "run", "arguments": "go now"}}
        return {"role": "assistant", "content": None, "reasoning_content": "think", "tool_calls": [call]}

    assert count_messages([message("a")]) == count_messages([message("a much longer id")]) == 4 + 1 + 1 + 2
    assert count_messages([], [{"name": "run"}]) == count_text('[{"name": "run"}]')


def test_an_image_counts_as_a_picture_and_not_as_its_bytes():
    parts = [{"type": "text", "text": "see"}, {"type": "image_url", "image_url": {"url": "A" * 10**6}}]
    assert count_messages([{"role": "user", "content": parts}]) == 4 + 1 + 1000
