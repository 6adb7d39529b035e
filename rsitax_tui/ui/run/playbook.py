"""A playbook's lines, drawn as a table of bullets with their counts."""

from collections.abc import Mapping
from dataclasses import replace

from textual.content import Content

from rsitax_tui.methods.ace.playbook import Bullet, Playbook
from rsitax_tui.reports.diffs import FileDiff, Line
from rsitax_tui.ui.widgets.text import BAD, FAINT, GOOD, MUTED, Piece, cell, hanging, plain

COLUMNS = Content.styled("  helpful harmful", MUTED)
_COUNT_WIDTH = 7


def without_empty_sections(diff: FileDiff, text: str) -> FileDiff:
    """Nor blank lines. `text` is the newer side."""
    empty = {"", *Playbook(text).empty_headings}
    return replace(
        diff, lines=[line for line in diff.lines if line.change == "gap" or line.text.strip() not in empty]
    )


def bullet_in(line: Line, before: Mapping[str, Bullet]) -> Bullet | None:
    """None too where a person has changed its words, which only the usual diff can show."""
    bullet = next(iter(Playbook(line.text).bullets), None)
    if bullet and line.change == "edited":
        old = before.get(bullet.id)
        return bullet if old and old.text.partition("\n")[0] == bullet.text else None
    return bullet


def bullet_lines(bullet: Bullet, before: Mapping[str, Bullet], sign: Piece, width: int) -> list[Content]:
    old = before.get(bullet.id, bullet)
    counts = _count(bullet.helpful, old.helpful, GOOD), " ", _count(bullet.harmful, old.harmful, BAD)
    body = plain(bullet.text) + plain(f"  {bullet.id}", FAINT)
    return hanging(Content.assemble(sign, *counts, "  "), body, width)


def _count(now: int, before: int, style: str) -> Content:
    was = Content.styled(f"{before}→" if before != now else "", MUTED)
    return cell(was + Content.styled(str(now), style if now else FAINT), _COUNT_WIDTH, right=True)
