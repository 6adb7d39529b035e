from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual.color import Color

from docs.drawing import screen_lines
from rsitax_tui.core.categories import Category
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import bundled_folder, settings_folder
from rsitax_tui.ui.symbols import GLYPHS, in_ascii
from rsitax_tui.ui.themes import read_theme
from tests.support.screens import SMALL, SNAPSHOTS, using
from tests.ui.scenes import STATIC, saved, trio, write_settings

SHIPPED = sorted(bundled_folder("themes").glob("*.toml"))
TEXTS = ("text", "text-muted", "text-primary", "text-success", "text-warning", "text-error")


def contrast(one, other):
    """WCAG's ratio."""

    def luminance(colour):
        linear = (
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
            for c in Color.parse(colour).normalized
        )
        return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    darker, lighter = sorted(map(luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def own_theme(name, content):
    path = settings_folder() / "themes" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_every_colour_can_be_read(path):
    theme = read_theme(path.stem, path)
    least = 7 if path.stem in ("projector", "contrast") else 4.5
    for name, ground in product(TEXTS, (theme.background, theme.surface)):
        assert contrast(theme.variables[name], ground) >= least, name
    for category in Category:
        assert contrast(theme.variables[category], theme.background) >= 4.5, category


@pytest.mark.parametrize("picked", [SHIPPED[-1:], pytest.param(SHIPPED, marks=pytest.mark.slow)])
async def test_each_theme_applies_and_the_last_one_picked_is_kept(picked):
    async with using(SMALL, runs=trio()) as user:
        assert (
            set(user.app.available_themes)
            == {path.stem for path in SHIPPED}
            >= {"dark", "light", "projector"}
        )
        for path in picked:
            await user.press(":")
            await user.type(f"theme: {path.stem}")
            await user.press("enter")
            ground = read_theme(path.stem, path).background.lower()
            await user.until(lambda g=ground: screen_lines(user.app)[-1][-1].style.bgcolor.triplet.hex == g)
    async with using(SMALL) as user:
        assert user.app.theme == SHIPPED[-1].stem


async def test_a_users_theme_is_filled_in_and_a_broken_one_is_skipped():
    own_theme("Paper.TOML", b'\xef\xbb\xbfBackground = " White "\r\n\r\nprimary = "#A0A"\r\n')
    own_theme("dark.toml", b'primary = "[/oops]"')
    write_settings('theme = "PAPER"')
    async with using() as user:
        await user.sees("A theme was skipped", "[/oops]")
        theme = user.app.current_theme
        assert (theme.name, theme.dark, theme.primary, theme.foreground) == (
            "paper",
            False,
            "#AA00AA",
            "#20232A",
        )
        assert "dark" in user.app.available_themes


async def test_a_themes_name_stays_text_in_the_palette():
    own_theme("[b]mine[@click=app.quit].toml", b'primary = "#A0A"')
    async with using(SMALL, runs=trio()) as user:
        await user.press(":")
        await user.type("[b]mi")
        await user.sees("Theme: [b]mine[@click=app.quit]")
        await user.press("enter")
        await user.until(lambda: user.app.theme == "[b]mine[@click=app.quit]")


async def test_an_unknown_theme_is_named():
    write_settings('theme = "projecter"')
    async with using() as user:
        await user.sees("Did you mean 'projector'")
        assert user.app.theme == "dark"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'backgound = "#000"', "Did you mean 'background'"),
        (b'verify = "#F00"', "unknown key 'verify'"),
        (b"primary = 7", "not a colour"),
        (b'primary = "#12345"', "not a colour"),
        (b'primary = "transparent"', "not a solid colour"),
        (b"primary = #123456", "line 1"),
        (b'error = "red"\nError = "blue"', "given twice"),
    ],
)
def test_a_wrong_theme_file_is_named_with_the_cause(content, message):
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        read_theme("mine", own_theme("mine.toml", content))


async def test_no_color_leaves_no_colour_and_a_heavy_border_carries_the_focus(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with using(SMALL, runs=trio()) as user:
        await user.sees("┏━ Runs", "╭─ Accuracy")
        styles = [segment.style for line in screen_lines(user.app) for segment in line if segment.style]
        assert all(not c or c.is_default for style in styles for c in (style.color, style.bgcolor))


@pytest.mark.parametrize(("no_color", "bar", "key"), [("", "▇▇▇│▇", "▇ write"), ("1", "▚▚▚│▚░", "≡ write")])
async def test_bars_are_solid_in_colour_and_other_text_keeps_its_signs(
    solid_bars, monkeypatch, no_color, bar, key
):
    monkeypatch.setenv("NO_COLOR", no_color)
    costly = saved("costly", "EvoSkill", STATIC, stream="a≡░b")
    async with using(SMALL, runs=[saved("static", "Static", STATIC, stream="a≡░b"), costly]) as user:
        await user.sees(bar, key, "a≡░b")


async def test_ascii_mode_sends_only_ascii():
    write_settings("ascii = true")
    async with using(SMALL, runs=trio()) as user:
        await user.sees("EvoSkill")
        await user.matches("shell/ascii")
        for key in ("c", "5", "n", "O", "escape", "?"):
            await user.press(key)
            assert user.text.isascii()


def test_every_glyph_that_a_view_shows_has_a_stand_in():
    shown = set("".join(path.read_text(encoding="utf-8") for path in SNAPSHOTS.rglob("*.txt")))
    assert not {glyph for glyph in shown - {"?", "\ufffd"} if in_ascii(glyph) == "?"}
    assert in_ascii("".join(GLYPHS.values())) == "TVEWO"
    assert in_ascii("│") not in in_ascii("▏▎▍▌▋▊▉"), "a bar's end must not pass for the 100% line"


@given(st.text(st.characters(exclude_categories=["C"])))
def test_ascii_keeps_the_width(text):
    assert in_ascii(text).isascii()
    assert len(in_ascii(text)) == cell_len(text)
