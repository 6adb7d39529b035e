"""Ways to paint less. Textual styles every line of a widget again whenever any of it changes."""

from typing import cast

from textual.containers import Horizontal
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget


class Backdrop:
    """Mixed into a screen or container with no border, whose own lines are all alike."""

    def render_lines(self, crop: Region) -> list[Strip]:
        return Widget.render_lines(cast(Widget, self), Region(crop.x, crop.y, crop.width, 1)) * crop.height


class Beside(Backdrop, Horizontal):
    """Panes side by side."""
