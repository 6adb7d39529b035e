import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.core import secrets
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import dollars, duration, percent, short_count
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.state import State
from rsitax_tui.core.text import printable
from rsitax_tui.core.userfiles import validated


def spec(**fields):
    return validated(RunSpec, fields, "test")


@pytest.mark.parametrize(
    ("typed", "tokens"),
    [
        ("2500", 2500),
        ("500k", 500_000),
        ("1.5M", 1_500_000),
        ("1,000,000", 10**6),
        ("1e6", 10**6),
        ("2_000", 2000),
    ],
)
def test_token_counts_are_read_as_people_type_them(typed, tokens):
    assert spec(max_tokens=typed).max_tokens == tokens


@pytest.mark.parametrize("typed", ["5.000", "1,5M", "0", "-3", "lots", "1.0005k"])
def test_an_ambiguous_or_impossible_count_is_refused(typed):
    with pytest.raises(InputError, match="max_tokens"):
        spec(max_tokens=typed)


@pytest.mark.parametrize(("typed", "rate"), [("10%", 0.1), ("0.1", 0.1), ("150 %", 1.5), (0, 0)])
def test_a_rate_is_a_fraction_or_a_percentage(typed, rate):
    assert spec(max_tax=typed).max_tax == pytest.approx(rate)


def test_a_bare_ten_is_not_taken_for_a_thousand_percent():
    with pytest.raises(InputError, match="10%"):
        spec(max_tax="10")


@pytest.mark.parametrize("url", ["localhost:8000", "http://me:secret@host/v1", "http://host/v1?key=1"])
def test_an_endpoint_is_a_url_without_a_key(url):
    with pytest.raises(InputError, match="api_base"):
        spec(api_base=url)


@pytest.mark.parametrize("path", ["", "/etc/passwd", "../up", "a/../b", "a//b", "a\\b", "a\nb", "x" * 256])
def test_a_state_path_cannot_leave_its_folder(path):
    with pytest.raises(ValueError, match="plain relative path"):
        State({path: "text"})


def test_a_states_digest_follows_its_content_and_not_its_order():
    assert State({"a": "1", "b": "2"}).digest == State({"b": "2", "a": "1"}).digest
    assert State({"a": "1"}).digest != State({"a": "2"}).digest


@given(st.text(st.characters(exclude_categories=())))
def test_printable_text_holds_nothing_that_a_terminal_acts_on(text):
    assert not set(printable(text)) & set("\x00\x07\x08\r\x1b\x9b\u202e")
    printable(text).encode()


def test_figures_keep_three_digits():
    assert [short_count(n) for n in (950, 41_234, 999_900, 1_034_000)] == ["950", "41.2k", "1M", "1.03M"]
    assert [percent(n) for n in (1.49, 0.048, 0.0004, 0, None)] == ["149%", "4.8%", "0.04%", "0%", "—"]
    assert [dollars(n) for n in (None, 0.0123, 12.5)] == ["price unknown", "$0.0123", "$12.50"]
    assert [duration(n) for n in (102, 10_902, 183_660)] == ["01:42", "3:01:42", "2d 03:01"]


def test_keys_are_redacted_and_placeholders_are_not(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-CANARY123")
    monkeypatch.setenv("OTHER_API_KEY", "mock")
    secrets.known_secrets.cache_clear()
    assert secrets.redact("mock says sk-CANARY123") == "mock says <redacted>"
