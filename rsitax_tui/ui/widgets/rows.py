"""One list for everything: it draws only the rows in view, so rows may be many, tall and slow to make."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar, TypeAlias

from textual import events
from textual.binding import BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from rsitax_tui.core.errors import InputError
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.widgets.text import BAD, MUTED, label

Draw: TypeAlias = Content | Callable[[int], Content | Sequence[Content]]
"""Content is wrapped to the width. A function is given the width, and its lines are cut to it."""
RowLine: TypeAlias = tuple[int, int]
"""A row's index, and a line within that row."""

GUTTER = 2
_WHEEL_LINES = 3


def row_width(pane_width: int) -> int:
    """What is left for a row within the border and the gutters."""
    return max(pane_width - 2 - 2 * GUTTER, 1)


@dataclass(eq=False)
class Row:
    """The cursor stops only on rows with a `key`, and keeps to its key when the rows are replaced."""

    draw: Draw
    key: Hashable = None
    value: Any = None
    _drawn: tuple[int, Sequence[Content]] | None = field(default=None, init=False, repr=False)

    def lines(self, width: int) -> Sequence[Content]:
        if self._drawn is None or self._drawn[0] != width:
            try:
                drawn = self.draw.wrap(width) if isinstance(self.draw, Content) else self.draw(width)
            except InputError as error:
                # Rows read their texts when first drawn, which is when damage to a file shows.
                drawn = label(str(error), BAD).wrap(width)
            self._drawn = width, [drawn] if isinstance(drawn, Content) else drawn or [Content()]
        return self._drawn[1]


class Rows(Widget, can_focus=True):
    """With `tail`, it shows its end until the user scrolls away. Class `-quiet` hides an unfocused cursor."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    DEFAULT_CSS = """
    Rows { height: 1fr; }
    Rows > .rows--cursor { background: $foreground 7%; }
    Rows:focus > .rows--cursor { background: $primary 25%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("down", "move(1)", "move", show=False),
        bind("up", "move(-1)", "move", show=False),
        bind("page_down", "page(1)", "page down", show=False),
        bind("page_up", "page(-1)", "page up", show=False),
        bind("top", "top", "top", show=False),
        bind("end", "end", "end", show=False),
        bind("open", "choose", "open", show=False),
    ]

    @dataclass
    class RowMessage(Message):
        rows: "Rows"
        row: Row

        @property
        def control(self) -> "Rows":
            return self.rows

    class Highlighted(RowMessage):
        """The user moved the cursor."""

    class Chosen(RowMessage):
        """Enter, or a click on the row under the cursor."""

    @dataclass
    class Ended(Message):
        """The user asked for the end."""

        rows: "Rows"

    class FollowingChanged(Message):
        pass

    def __init__(self, *, tail: bool = False, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.rows: Sequence[Row] = ()
        self.following = self.tail = tail
        self._header: Row | None = None
        self._empty = Row(Content())
        self._cursor: int | None = None
        self._top: RowLine = (0, 0)
        self._reveal_cursor = False
        self._lines_after = 0
        self._frame: list[RowLine] | None = None
        self._framed_at = Size()
        self._rows_in_view = range(0)
        self._in_view: list[tuple[Content, bool, bool]] = []

    @property
    def current(self) -> Row | None:
        return None if self._cursor is None else self.rows[self._cursor]

    def show(
        self, rows: Sequence[Row], *, header: Draw | None = None, empty: str = "", restart: bool = False
    ) -> None:
        """`header` does not scroll. `restart` forgets the cursor and the scrolling."""
        key, index = (None, 0) if restart or not self.current else (self.current.key, self._cursor or 0)
        self.rows, self._empty = rows, Row(Content.styled(empty, MUTED))
        self._header = None if header is None else Row(header)
        if restart:
            self._top, self.following = (0, 0), self.tail
        self._cursor = self._index_of(key)
        if self._cursor is None:
            self._cursor = self._nearest(min(index, len(rows) - 1), 1)
        self._reveal_cursor |= key is not None and self._cursor != index
        self._redraw()

    def select(self, key: Hashable, *, after: int = 0) -> bool:
        """Moves the cursor without a message. False if no row has this key.

        So many lines `after` the row come into view with it.
        """
        index = self._index_of(key)
        if index is not None:
            self._cursor, self._reveal_cursor, self._lines_after = index, True, after
            self._follow(False)
            self._redraw()
        return index is not None

    def action_move(self, step: int) -> None:
        frame = self._places()
        self._follow(False)
        target = None if self._cursor is None else self._selectable(self._cursor + step, step)
        # What lies between two stops is scrolled through, so that a tall row can be read to its end.
        edge = self._shifted(frame[-1 if step > 0 else 0], step * _WHEEL_LINES) if frame else (0, 0)
        if target is not None and (target <= edge[0] if step > 0 else (target, 0) >= edge):
            self._highlight(target)
        else:
            self._scroll(step)

    def action_page(self, step: int) -> None:
        before = self._places()[:1]
        self._scroll(step * max(self._height - 1, 1))
        if self._places()[:1] == before:
            self._highlight(self._nearest(len(self.rows) - 1 if step > 0 else 0, -step))

    def action_top(self) -> None:
        self._top = (0, 0)
        self._follow(False)
        self._highlight(self._nearest(0, 1), reveal=False)

    def action_end(self) -> None:
        self._top = (len(self.rows), 0)
        self._highlight(self._nearest(len(self.rows) - 1, -1), reveal=False)
        self._follow(self.tail)
        self.post_message(self.Ended(self))

    def action_choose(self) -> None:
        if self.current:
            self.post_message(self.Chosen(self, self.current))

    def on_click(self, event: events.Click) -> None:
        offset, frame = event.get_content_offset(self), self._places()
        y = offset.y - len(self._header_lines) if offset else -1
        if not offset or not 0 <= y < len(frame):
            return
        if offset.x == self.size.width - 1 and self._thumb():
            self._put_on_top((y * len(self.rows) // max(self._height - 1, 1), 0))
        elif frame[y][0] == self._cursor:
            self.action_choose()
        elif self.rows[frame[y][0]].key is not None:
            self._follow(False)
            self._highlight(frame[y][0], reveal=False)

    def on_mouse_scroll_down(self) -> None:
        self._scroll(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self._scroll(-_WHEEL_LINES)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._in_view = self._lines_in_view()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        line, at_cursor, thumb = self._in_view[y]
        width, style = self._width, self.get_visual_style("rows--cursor") if at_cursor else self.visual_style
        whole = Content.assemble(
            ("▸".ljust(GUTTER), "$primary" if self.has_focus else MUTED) if at_cursor else " " * GUTTER,
            line.truncate(width, ellipsis=True, pad=True),
            (" ▐", "$foreground 25%") if thumb else "  ",
        )
        return Strip(whole.render_segments(style)).adjust_cell_length(width + 2 * GUTTER, style.rich_style)

    def _lines_in_view(self) -> list[tuple[Content, bool, bool]]:
        """Each with whether it has the cursor, and whether the scroll bar passes it."""
        frame, width, thumb = self._places(), self._width, self._thumb()
        cursor = (self._cursor, 0) if self._shows_cursor else None
        body = [self.rows[index].lines(width)[within] for index, within in frame] or self._empty.lines(width)
        lines = [(line.stylize_before(MUTED), False, False) for line in self._header_lines]
        lines += [(line, frame[y : y + 1] == [cursor], y in thumb) for y, line in enumerate(body)]
        height = self.size.height
        return lines[:height] + [(Content(), False, False)] * (height - len(lines))

    @property
    def _width(self) -> int:
        return max(self.size.width - 2 * GUTTER, 1)

    @property
    def _height(self) -> int:
        return max(self.size.height - len(self._header_lines), 1)

    @property
    def _header_lines(self) -> Sequence[Content]:
        return self._header.lines(self._width) if self._header else ()

    @property
    def _shows_cursor(self) -> bool:
        return not self.following and (self.has_focus or not self.has_class("-quiet"))

    def _redraw(self) -> None:
        self._frame = None
        self.refresh()

    def _index_of(self, key: Hashable) -> int | None:
        return None if key is None else next((i for i, row in enumerate(self.rows) if row.key == key), None)

    def _selectable(self, start: int, step: int) -> int | None:
        indexes = range(start, len(self.rows) if step > 0 else -1, step) if start >= 0 else ()
        return next((index for index in indexes if self.rows[index].key is not None), None)

    def _nearest(self, start: int, step: int) -> int | None:
        found = self._selectable(start, step)
        return self._selectable(start, -step) if found is None else found

    def _highlight(self, index: int | None, *, reveal: bool = True) -> None:
        if index is not None and index != self._cursor:
            self._cursor, self._reveal_cursor = index, reveal
            self.post_message(self.Highlighted(self, self.rows[index]))
        self._redraw()

    def _follow(self, following: bool) -> None:
        if following != self.following:
            self.following = following
            self.post_message(self.FollowingChanged())

    def _scroll(self, lines: int) -> None:
        if frame := self._places():
            self._put_on_top(self._shifted(frame[0], lines), backward=lines < 0)

    def _put_on_top(self, top: RowLine, *, backward: bool = True) -> None:
        if backward:
            self._follow(False)
        self._top = top
        self._redraw()
        stops = [index for index, _ in self._places() if self.rows[index].key is not None]
        if stops and self._cursor is not None and self._cursor not in stops:
            self._highlight(stops[0 if self._cursor < stops[0] else -1], reveal=False)

    def _row_height(self, index: int) -> int:
        return len(self.rows[index].lines(self._width))

    def _shifted(self, place: RowLine, lines: int) -> RowLine:
        index, line, width = place[0], place[1] + lines, self._width
        while line < 0 and index > 0:
            index -= 1
            line += len(self.rows[index].lines(width))
        while line >= (height := len(self.rows[index].lines(width))) and index < len(self.rows) - 1:
            line -= height
            index += 1
        return index, max(min(line, height - 1), 0)

    def _from(self, top: RowLine) -> list[RowLine]:
        places = (
            (index, line)
            for index in range(top[0], len(self.rows))
            for line in range(top[1] if index == top[0] else 0, self._row_height(index))
        )
        return list(islice(places, self._height))

    def _places(self) -> list[RowLine]:
        """What each line in view shows."""
        if not self.rows or not self.size.width:
            return []
        # A widget can be painted at its new size before it hears of the change.
        if self._frame is None or self._framed_at != self.size:
            # A cursor that was in view stays in view when the widget shrinks.
            shrank = self.size.height < self._framed_at.height
            self._reveal_cursor |= shrank and self._cursor in self._rows_in_view[1:]
            self._framed_at = self.size
            last = len(self.rows) - 1
            at_end = self.following or self._top[0] > last
            top = (last, self._row_height(last) - 1) if at_end else self._shifted(self._top, 0)
            if self.following:
                self._cursor = self._nearest(last, -1)
            elif self._reveal_cursor and self._cursor is not None:
                tall = min(self._row_height(self._cursor) + self._lines_after, self._height)
                lowest = self._shifted(self._shifted((self._cursor, 0), tall - 1), 1 - self._height)
                top = min(max(top, lowest), (self._cursor, 0))
            places = self._from(top)
            if len(places) < self._height:
                places = self._from(self._shifted(places[-1], 1 - self._height))
            self._top, self._frame, self._reveal_cursor, self._lines_after = places[0], places, False, 0
            self._rows_in_view = range(places[0][0], places[-1][0] + 1)
        return self._frame

    def _thumb(self) -> range:
        """The lines of the scroll bar, by rows, since the heights of rows out of view are unknown."""
        frame = self._places()
        if not frame or (frame[0] == (0, 0) and self._shifted(frame[-1], 1) == frame[-1]):
            return range(0)
        start, end = (
            (index + (line + extra) / self._row_height(index)) / len(self.rows) * self._height
            for (index, line), extra in ((frame[0], 0), (frame[-1], 1))
        )
        return range(int(start), max(round(end), int(start) + 1))
