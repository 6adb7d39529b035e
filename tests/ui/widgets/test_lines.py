"""Meters, the strip and outside text."""

from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.ui.symbols import GLYPHS
from rsitax_tui.ui.widgets.meter import line_at, rate_bar
from rsitax_tui.ui.widgets.strip import strip_of
from rsitax_tui.ui.widgets.text import coloured, spread
from tests.support.journals import write_scored


@given(st.lists(st.integers(0, 10**7), min_size=4, max_size=4), st.integers(1, 10**6), st.integers(20, 200))
def test_the_line_stands_still_and_a_bar_is_as_wide_as_its_value(taxes, work, width):
    amounts, rate = dict(zip(TAX_CATEGORIES, taxes, strict=True)), sum(taxes) / work
    bar = rate_bar(amounts, rate, width).plain
    assert len(bar) == width and bar.index("│") == line_at(width)
    eighths = sum(8 if cell in GLYPHS.values() else " ▏▎▍▌▋▊▉".find(cell) for cell in bar if cell not in "│▶")
    assert abs(eighths - 8 * min(rate, 4) * line_at(width)) <= 1
    assert bool(eighths) == bool(rate)
    assert not any(GLYPHS[category] in bar for category, amount in amounts.items() if not amount)
    assert bool(bar.partition("│")[2].strip()) == (rate > 1)
    assert ("▶" in bar) == (rate > 4)


def test_a_bar_is_in_proportion_and_in_order():
    bar = rate_bar({Category.VERIFY: 120, Category.EXPLORE: 20, Category.WRITE: 10}, 1.5, 42)
    assert bar.plain.rstrip() == "▚▚▚▚▚▚▚▚▚▚│▚▚░░≡"


def test_a_small_tax_of_several_kinds_is_narrower_than_a_large_one():
    amounts = dict.fromkeys(TAX_CATEGORIES, 1)
    assert [rate_bar(amounts, rate, 22).plain[:5] for rate in (0.05, 0.41)] == ["▎    ", "▚░   "]


def test_the_strip_parts_windows_and_chains(tmp_path):
    run = write_scored(tmp_path / "run.rsitax", "1001101", tax=10, chains=(6, 5))
    assert strip_of(run, 80).line.plain == "✓✗✗✓◆ ✓✗ │ ✓···  ·"


def test_a_long_strip_is_cut_around_the_playhead(tmp_path):
    run = write_scored(tmp_path / "run.rsitax", "1" * 30 + "0" + "1" * 30)
    marks = strip_of(run, 20, playhead=62)
    text = marks.line.plain
    assert (len(text), text[0], text[-1]) == (20, "‹", "›")
    assert marks.items[text.index("✗")] is run.task(31)


def test_output_keeps_its_colours_and_loses_its_controls():
    content = coloured("\x1b[31mred\x1b[0m\r\n\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\ [/x] \x9b")
    assert content.plain == "red\nlink [/x] \ufffd"
    assert content.spans[0].style.foreground and not any(span.style.link for span in content.spans)


@given(st.text(st.sampled_from("a 語é[/]")), st.integers(6, 40))
def test_a_spread_line_has_its_width_and_its_end(left, width):
    line = spread(left, "412k", width)
    assert line.cell_length == width and line.plain.endswith("412k")
