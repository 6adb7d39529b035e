from textual.app import App
from textual.content import Content

from rsitax_tui.core.errors import InputError
from rsitax_tui.ui.widgets.rows import Row, Rows


class OneList(App):
    def __init__(self, rows, **options):
        super().__init__()
        self.list = Rows(**options)
        self.list.show(rows)

    def compose(self):
        yield self.list

    @property
    def lines(self):
        return [strip.text.strip("▸▐ ") for strip in self.list.render_lines(self.list.size.region)]


def numbered(numbers):
    return [Row(Content(f"row {number}"), number) for number in numbers]


async def test_the_cursor_skips_headings_and_keeps_to_its_key():
    app = OneList([*numbered([1]), Row(Content("heading")), *numbered([2, 3])])
    async with app.run_test(size=(30, 5)) as pilot:
        await pilot.press("j")
        assert app.list.current.key == 2
        app.list.show(numbered([0, 9, 8, 7, 6, 5, 2]))
        assert app.list.current.key == 2 and app.lines[-1] == "row 2"


async def test_a_row_taller_than_the_pane_is_read_to_its_end():
    app = OneList([Row(lambda width: [Content(f"line {n}") for n in range(20)], "tall"), *numbered([1])])
    seen = set()
    async with app.run_test(size=(30, 5)) as pilot:
        while app.list.current.key == "tall":
            seen |= set(app.lines)
            await pilot.press("j")
        assert seen | set(app.lines) >= {f"line {n}" for n in range(20)}


async def test_a_tail_follows_until_the_wheel_turns_back():
    app = OneList(numbered(range(20)), tail=True)
    async with app.run_test(size=(30, 5)):
        app.list.show(numbered(range(30)))
        assert app.lines[-1] == "row 29"
        app.list.on_mouse_scroll_up()
        app.list.show(numbered(range(40)))
        assert app.lines[-1] == "row 26" and not app.list.following


async def test_a_row_that_cannot_be_read_says_so():
    def unreadable(width):
        raise InputError("It is damaged [/x].")

    app = OneList([Row(unreadable)])
    async with app.run_test(size=(30, 5)):
        assert app.lines[0] == "It is damaged [/x]."
