"""Ways to paint less. Textual styles every line of a widget again whenever any of it changes."""

from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from typing import cast

from textual.cache import LRUCache
from textual.containers import Horizontal
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

_LINES_KEPT = 150


class PaintedLines:
    """A widget's finished lines, side borders included, by what each shows."""

    def __init__(self) -> None:
        self._strips: LRUCache[Hashable, Strip] = LRUCache(_LINES_KEPT)
        self._colours: object = None

    def lines(
        self, widget: Widget, crop: Region, keys: Sequence[Hashable], paint: Callable[[Region], list[Strip]]
    ) -> list[Strip]:
        """There is a key for each line of the content. `paint` is asked for those that are not kept."""
        if self._colours is not widget.app.theme_variables:
            self._colours = widget.app.theme_variables
            self._strips.clear()
        styles, top = widget.styles, widget.gutter.top
        look = (crop.column_span, widget.size.width, widget.visual_style, styles.border_left, styles.padding)
        wanted = {y: (look, keys[y - top]) for y in crop.line_range if 0 <= y - top < len(keys)}
        kept = {y: strip for y, key in wanted.items() if (strip := self._strips.get(key)) is not None}
        for is_kept, group in groupby(crop.line_range, kept.copy().__contains__):
            if not is_kept:
                ys = list(group)
                for y, strip in zip(ys, paint(Region(crop.x, ys[0], crop.width, len(ys))), strict=True):
                    kept[y] = strip
                    if y in wanted:
                        self._strips[wanted[y]] = strip
        return [kept[y] for y in crop.line_range]


class Backdrop:
    """Mixed into a screen or container with no border, whose own lines are all alike."""

    def render_lines(self, crop: Region) -> list[Strip]:
        return Widget.render_lines(cast(Widget, self), Region(crop.x, crop.y, crop.width, 1)) * crop.height


class Beside(Backdrop, Horizontal):
    """Panes side by side."""
