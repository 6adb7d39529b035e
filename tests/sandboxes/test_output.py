"""The pure parts between a program's bytes and the model's text."""

import re
import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.core.text import printable
from rsitax_tui.sandboxes.machine import Paths
from rsitax_tui.sandboxes.output import CappedOutput, Markers
from rsitax_tui.sandboxes.terminal.session import keys_for
from rsitax_tui.sandboxes.terminal.transcript import COLUMNS, TerminalTranscript, clean, uncoloured

PIECES = ["\x1b", "\x1b[", "\x1b]0;", "\x1b[31m", "\x1b[0m", "\x1b[K", "\x1b[9999C", "\x1b[2;5H", "\x1b(B"]
PIECES += [*"\r\n\t\x07\x08\x00\x9b;m3€ ", "word"]
noise = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)
raw_noise = st.lists(noise.map(str.encode) | st.binary(max_size=4), max_size=4).map(b"".join)
cuts = st.lists(st.integers(0, 150), max_size=8)


def split(data, places):
    return [data[start:end] for start, end in pairwise([0, *sorted(places), None])]


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("one\r\ntwo\r\n", "one\ntwo\n"),
        ("10%\r55%\r100%\n", "100%\n"),
        ("a long line\r\x1b[Kshort", "short"),
        ("long\rX", "Xong"),
        ("typo\x08\x08\x08ime", "time"),
        ("\x1b]0;title\x07\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("\x1b[?1049h\x1b[1;1Hrow one\x1b[2;3Hrow two", "row one\n  row two"),
        ("[/oops] \x9b2J", "[/oops] \ufffd2J"),
    ],
)
def test_lines_read_as_a_terminal_would_show_them(raw, shown):
    assert uncoloured(clean(raw)) == shown


@given(noise)
def test_only_colours_are_left_for_a_terminal_to_act_on(raw):
    text = uncoloured(clean(raw))
    assert text == printable(text)
    assert len(text) <= len(raw) * COLUMNS


@given(st.text().map(printable))
def test_plain_text_passes_unchanged(text):
    assert clean(text) == text


@given(raw_noise, cuts, st.integers(1, 60))
def test_a_cap_does_not_depend_on_how_bytes_arrive(data, places, limit):
    whole, in_parts = (CappedOutput(limit, {b"word": b"w"}) for _ in range(2))
    whole.add(data)
    for part in split(data, places):
        in_parts.add(part)
    assert whole.text() == in_parts.text()


@given(st.binary(max_size=200), st.integers(1, 200))
def test_a_cap_accounts_for_every_byte(data, limit):
    output = CappedOutput(limit, {})
    output.add(data.hex().encode())
    head, omitted, tail = re.fullmatch(r"(\w*)(?:\n\[\.\.\. (\d+) bytes.*\n(\w*))?", output.text()).groups("")
    assert len(head) + int(omitted or 0) + len(tail) == 2 * len(data)
    assert data.hex().startswith(head)
    assert data.hex().endswith(tail)


@given(st.lists(st.sampled_from([b"/tmp/XYZ", b"ab", b"\n"]), max_size=60).map(b"".join), st.integers(20, 90))
def test_no_part_of_a_masked_name_survives_a_cut(data, limit):
    output = CappedOutput(limit, {b"/tmp/XYZ": b"/box"})
    output.add(data)
    assert not set("XYZ") & set(output.text())


@given(st.lists(raw_noise | st.sampled_from(["idle", "exit 3"]), max_size=6), cuts)
def test_markers_are_found_wherever_reads_end(parts, places):
    markers = Markers()
    parts = [*parts, "ended"]
    sent = b"".join(f"\x1b]{markers.nonce};{p}\x07".encode() if isinstance(p, str) else p for p in parts)
    heard = [part for data in split(sent, places) for part in markers.split(data)]

    def flat(sequence):
        return [item for part in sequence for item in ([part] if isinstance(part, str) else part)]

    assert flat(heard) == flat(parts)


@given(st.lists(st.sampled_from(["€", "😀", "a", "\n", "\x1b[1;31m", "\x1b]0;t\x07"]), max_size=30), cuts)
def test_a_turn_may_end_inside_a_character_or_a_sequence(pieces, places):
    transcript, text = TerminalTranscript({}), ""
    for data in split("".join(pieces).encode(), places):
        transcript.printed(data)
        text += transcript.take(lines_matched=True)[0]
    assert text == "".join(piece for piece in pieces if len(piece) == 1)


def test_a_flood_takes_flat_memory():
    transcript, block = TerminalTranscript({}), b"flood\n" * 40_000
    tracemalloc.start()
    for _ in range(1000):
        transcript.printed(block)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


@pytest.mark.parametrize(
    ("keystrokes", "sent"),
    [
        *[(name, "\x03") for name in ("C-c", "C-c\n", "^C", "ctrl+c", "Ctrl-C")],
        ("Escape", "\x1b"),
        ("M-x", "\x1bx"),
        *[(text, text) for text in ("^a\n", "echo C-c\n", "Enter\n", "")],
    ],
)
def test_key_names_are_keys_and_all_else_is_text(keystrokes, sent):
    assert keys_for(keystrokes) == sent


def test_only_the_shown_root_is_translated():
    typed = "cd /sandbox/app; ls '/sandbox' ./sandbox /x/sandbox /sandboxes $D/sandbox"
    assert Paths("/app", "/t").real(typed) == "cd /t/app; ls '/t' ./sandbox /x/sandbox /sandboxes $D/sandbox"
