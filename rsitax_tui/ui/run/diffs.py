"""States and their differences as rows: notes by word, code by line and with syntax colours."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from textual.content import Content
from textual.highlight import HighlightTheme, highlight

from rsitax_tui.core.figures import counted
from rsitax_tui.core.state import State
from rsitax_tui.journal.events import StateRef
from rsitax_tui.reports.diffs import FileDiff, Line, diff_file, diff_states, shown_state
from rsitax_tui.ui.run.panes import BLANK, pair
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import BAD, FAINT, GOOD, MUTED, WARNING, hanging, joined, label, plain

_SIGNS = {"added": ("+ ", GOOD), "removed": ("− ", BAD), "edited": ("~ ", WARNING), "same": ("  ", "")}
_TINTS = {"added": "on $success 12%", "removed": "on $error 12%"}
_WORDS = {"added": f"bold {GOOD} on $success 15%", "removed": f"strike {BAD} on $error 12%", "same": ""}
_KEPT = 16


_SYNTAX = {
    ("Comment",): f"italic {MUTED}",
    ("Keyword",): "$primary",
    ("Operator", "Word"): "$primary",
    ("Literal", "String"): WARNING,
    ("Literal", "String", "Doc"): f"italic {MUTED}",
    ("Literal", "Number"): WARNING,
    ("Name", "Function"): "bold",
    ("Name", "Class"): "bold",
    ("Name", "Builtin"): "italic",
}


class _Syntax(HighlightTheme):
    STYLES = _SYNTAX


@dataclass(frozen=True)
class Difference:
    rows: list[Row]
    files: list[FileDiff]

    @property
    def counts(self) -> Content:
        return _counts(*self.files) if self.files else Content()

    @property
    def text(self) -> str:
        """Words that went are in [-…-] and words that came in {+…+}, as in `git diff --word-diff`."""
        return "\n".join(line for file in self.files for line in (file.path, *map(_as_text, file.lines)))


class States:
    """The states of one run, and the last few differences between them."""

    def __init__(self, playback: Playback) -> None:
        self.files: Callable[[StateRef], State] = lru_cache(_KEPT)(
            partial(shown_state, playback.journal, playback.latest)
        )
        self.difference: Callable[[StateRef, StateRef, int | None], Difference] = lru_cache(_KEPT)(
            self._between
        )
        self.whole: Callable[[StateRef], Difference] = lru_cache(_KEPT)(self._whole)

    def _between(self, before: StateRef, after: StateRef, context: int | None) -> Difference:
        old, new = self.files(before), self.files(after)
        return _drawn(diff_states(old, new, context=context), old, new)

    def _whole(self, state: StateRef) -> Difference:
        files = self.files(state)
        return _drawn(
            [diff_file(path, text, text, context=None) for path, text in files.items()], files, files
        )


def _drawn(diffs: list[FileDiff], old: Mapping[str, str], new: Mapping[str, str]) -> Difference:
    rows = [row for diff in diffs for row in (BLANK, *_file_rows(diff, old, new))]
    return Difference(rows[1:], diffs)


def _file_rows(diff: FileDiff, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Row]:
    what = {"added": "new", "removed": "removed"}.get(diff.change, "")
    yield pair(joined([label(diff.path, "bold"), (what, MUTED)]), _counts(diff))
    before, after = (cache(partial(_highlighted, side.get(diff.path, ""))) for side in (old, new))
    for line in diff.lines:
        if line.change == "gap":
            yield Row(Content.styled(f"  … {counted(line.hidden, 'unchanged line')}", FAINT))
        elif diff.path.endswith(".py"):
            yield Row(partial(_code, line, after if line.new else before))
        else:
            yield Row(partial(_prose, line))


def _counts(*diffs: FileDiff) -> Content:
    added, removed = sum(diff.added for diff in diffs), sum(diff.removed for diff in diffs)
    return Content.assemble((f"+{added}", GOOD), " ", (f"−{removed}", BAD)) if added or removed else Content()


def _highlighted(source: str) -> Callable[[int, str], Content]:
    lines = highlight(plain(source).plain, language="python", theme=_Syntax).split(allow_blank=True)
    # The lexer drops blank lines at the start.
    skipped = len(source) - len(source.lstrip("\n"))

    def line(number: int, text: str) -> Content:
        index, safe = number - 1 - skipped, plain(text)
        return lines[index] if 0 <= index < len(lines) and lines[index].plain == safe.plain else safe

    return line


def _code(line: Line, source: Callable[[], Callable[[int, str], Content]], width: int) -> list[Content]:
    number = line.new or line.old or 0
    lead = Content.assemble((f"{number:>4} ", FAINT), _SIGNS[line.change])
    first, *rest = source()(number, line.text).fold(max(width - len(lead), 8))
    lines = [lead + first, *(piece.pad_left(len(lead)) for piece in rest)]
    return [each.truncate(width, pad=True).stylize_before(_TINTS.get(line.change, "")) for each in lines]


def _prose(line: Line, width: int) -> list[Content]:
    sign = _SIGNS[line.change]
    if line.change == "edited":
        return hanging(
            sign, Content("").join(plain(text, _WORDS[change]) for change, text in line.spans), width
        )
    lines = hanging(sign, plain(line.text, sign[1]), width)
    return [each.truncate(width, pad=True).stylize_before(_TINTS.get(line.change, "")) for each in lines]


def _as_text(line: Line) -> str:
    if line.change == "edited":
        forms = {"same": "{}", "added": "{{+{}+}}", "removed": "[-{}-]"}
        return "~" + "".join(forms[change].format(text) for change, text in line.spans)
    return {"added": "+", "removed": "-", "same": " ", "gap": "@@"}[line.change] + line.text
