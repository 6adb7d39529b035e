"""The pane that the recorded race ends on: its one sentence, with the paper's figures beside each clause."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from textual.content import Content

from rsitax_tui.core.folders import is_recording
from rsitax_tui.ledger.exhibits import Exhibit, first_note, harness_edit
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.story import Clause, story_of
from rsitax_tui.ui.base import app_of
from rsitax_tui.ui.widgets.rows import Row, Rows, row_width
from rsitax_tui.ui.widgets.text import MUTED, cell, joined, label

_GAP = "  "
_PAPER_WIDTH, _WIDEST_TEXT = 19, 80


class StoryPane(Rows):
    def __init__(self) -> None:
        super().__init__(id="story", classes="pane")
        self.can_focus = self.display = False
        self.exhibits: dict[str, Exhibit | None] = {}
        """By the name of the key that opens each."""
        self._runs: Sequence[Run] = ()

    def tell(self, runs: Sequence[Run]) -> None:
        """It has rows only for recordings. Those never change, so their story is worked out once."""
        runs = runs if all(is_recording(run.path) for run in runs) else ()
        if runs == self._runs:
            return
        self._runs, clauses = runs, story_of(runs) if runs else []
        rows = [
            Row(partial(_lines, _text(clause, runs), clause.paper if number else ["Same, in the paper:"]))
            for number, clause in enumerate(clauses)
        ]
        self.show(rows, restart=True)
        self.exhibits = (
            {"next_update": harness_edit(runs), "previous_update": first_note(runs)} if rows else {}
        )
        if rows:
            model = f"{'' if runs[0].simulated else 'a real model, '}{runs[0].backbone}"
            self.border_title = joined(["What they paid and gained", label(model, f"not bold {MUTED}")])
            offers = (self._offer(key, exhibit) for key, exhibit in self.exhibits.items() if exhibit)
            self.border_subtitle = joined(offers, "   ")

    def _offer(self, key: str, exhibit: Exhibit) -> Content:
        what = "first note"
        if exhibit.run.method.learns == "harness":
            what = f"{'accepted' if exhibit.accepted else 'rejected'} harness diff"
        name = Content.styled(app_of(self).key_for(key), "bold $primary")
        return name + " " + label(f"{exhibit.run.label}'s {what}", "$foreground")

    def height_at(self, width: int) -> int:
        """With its border, in a screen of this width."""
        return sum(len(row.lines(row_width(width))) for row in self.rows) + 2


def _text(clause: Clause, runs: Sequence[Run]) -> Content:
    """The methods' names stand out, so that the eye finds where each clause begins."""
    names = "|".join(re.escape(run.label) for run in runs)
    return label(clause.text + clause.end).highlight_regex(f"(?:{names})(?!')", style="bold $primary")


def _lines(text: Content, paper: Sequence[str], width: int) -> list[Content]:
    room = min(_PAPER_WIDTH, width // 3)
    left = min(width - room - len(_GAP), _WIDEST_TEXT)
    return [
        cell(ours, left) + _GAP + label(theirs, MUTED)
        for ours, theirs in zip_longest(text.wrap(max(left, 1)), paper, fillvalue="")
    ]
