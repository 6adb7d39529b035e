"""States and their differences as rows: notes by word, code by line, and playbooks by bullet."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

from textual.content import Content
from textual.highlight import HighlightTheme, highlight

from rsitax_tui.core.figures import counted
from rsitax_tui.journal.events import StateRef
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.origin import StateLine
from rsitax_tui.ledger.run import Run
from rsitax_tui.methods.ace.playbook import PLAYBOOK_FILE, Bullet, Playbook
from rsitax_tui.reports.diffs import FileDiff, Line, diff_file, diff_stored, shown_state
from rsitax_tui.ui.run.panes import BLANK, pair
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import (
    BAD,
    FAINT,
    GOOD,
    MUTED,
    WARNING,
    Piece,
    cell,
    hanging,
    joined,
    label,
    plain,
)

_SIGNS = {"added": ("+ ", GOOD), "removed": ("− ", BAD), "edited": ("~ ", WARNING), "same": ("  ", "")}
_TINTS = {"added": "on $success 12%", "removed": "on $error 12%"}
_WORDS = {
    "added": f"bold underline {GOOD} on $success 15%",
    "removed": f"strike {BAD} on $error 12%",
    "same": "",
}
_BULLET_COLUMNS = Content.styled("  helpful harmful", MUTED)
_COUNT_WIDTH = 7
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
class DrawnDiff:
    rows: list[Row]
    """Those of a line with text have its StateLine as their key and value."""
    files: list[FileDiff]
    first_change: StateLine | None = None
    texts: dict[StateLine, str] = field(default_factory=dict)
    """The lines that it adds or edits. For a state shown whole, all its lines."""

    @property
    def counts(self) -> Content:
        return _counts(*self.files) if self.files else Content()

    @property
    def text(self) -> str:
        """Words that went are in [-…-] and words that came in {+…+}, as in `git diff --word-diff`."""
        return "\n".join(line for file in self.files for line in (file.path, *map(_as_text, file.lines)))


class StateReader:
    """The states of one run, and the last few differences between them."""

    def __init__(self, journal: Journal, run: Run) -> None:
        self._journal, self._run = journal, run
        self.files = lru_cache(_KEPT)(partial(shown_state, self._journal, self._run))
        self.difference = lru_cache(_KEPT)(self._between)
        self.whole = lru_cache(_KEPT)(self._whole)
        self._syntax = lru_cache(_KEPT)(self._highlighted)

    def is_seed(self, state: StateRef) -> bool:
        """It holds nothing, so the agent runs as it comes."""
        return not self._journal.message(state.files)

    def _between(self, old: StateRef, new: StateRef, context: int | None) -> DrawnDiff:
        return self._drawn(diff_stored(self._journal, self._run, old, new, context=context), old, new)

    def _whole(self, state: StateRef) -> DrawnDiff:
        files = self.files(state).items()
        return self._drawn([diff_file(path, text, text, context=None) for path, text in files], state, state)

    def _drawn(self, diffs: list[FileDiff], old: StateRef, new: StateRef) -> DrawnDiff:
        shown = [
            _without_empty_sections(diff, self.files(new).get(diff.path, ""))
            if self._is_playbook(diff)
            else diff
            for diff in diffs
        ]
        rows = [row for diff in shown for row in (BLANK, *self._file_rows(diff, old, new))]
        lines = ((_link(diff, line, old, new), line) for diff in shown for line in diff.lines)
        changed = {link: line for link, line in lines if link and (line.change != "same" or old == new)}
        texts = {link: self._wording(line) for link, line in changed.items() if line.change != "removed"}
        return DrawnDiff(rows[1:], diffs, next(iter(changed), None), texts)

    def _file_rows(self, diff: FileDiff, old: StateRef, new: StateRef) -> Iterator[Row]:
        what = {"added": "new", "removed": "removed"}.get(diff.change, "")
        yield pair(joined([label(diff.path, "bold"), (what, MUTED)]), _counts(diff))
        if playbook := self._is_playbook(diff):
            before = {each.id: each for each in Playbook(self.files(old).get(diff.path, "")).bullets}
            yield Row(_BULLET_COLUMNS)
        for line in diff.lines:
            link = _link(diff, line, old, new)
            if line.change == "gap":
                yield _gap(line)
            elif playbook and (bullet := _bullet_in(line, before)):
                yield Row(partial(_bullet_lines, bullet, before, _SIGNS[line.change]), link, link)
            elif diff.path.endswith(".py"):
                yield Row(partial(self._code, new if line.new else old, diff.path, line), link, link)
            else:
                yield Row(partial(_prose, line), link, link)

    def _wording(self, line: Line) -> str:
        """A playbook's bullet without its id and counts."""
        bullets = Playbook(line.text).bullets if self._run.method.learns == "playbook" else ()
        return next((f"- {bullet.text}" for bullet in bullets), line.text)

    def _is_playbook(self, diff: FileDiff) -> bool:
        return self._run.method.learns == "playbook" and diff.path == PLAYBOOK_FILE

    def _highlighted(self, state: StateRef, path: str) -> list[Content]:
        """The whole file is read, since a line's colours depend on whether a string is open."""
        source = plain(self.files(state).get(path, "")).plain
        lines = highlight(source, language="python", theme=_Syntax).split(allow_blank=True)
        dropped = len(source) - len(source.lstrip("\n"))
        return [*[Content()] * dropped, *lines]

    def _code(self, state: StateRef, path: str, line: Line, width: int) -> list[Content]:
        number, text = line.new or line.old or 0, plain(line.text)
        coloured = self._syntax(state, path)[number - 1 : number]
        text = coloured[0] if coloured and coloured[0].plain == text.plain else text
        lead = Content.assemble((f"{number:>4} ", FAINT), _SIGNS[line.change])
        return _tinted(hanging(lead, text, width), line, width)


def plain_rows(diff: FileDiff) -> Iterator[Row]:
    """A change that belongs to no run, so that its lines lead nowhere."""
    yield pair(label(diff.path, "bold"), _counts(diff))
    for line in diff.lines:
        yield _gap(line) if line.change == "gap" else Row(partial(_prose, line))


def _gap(line: Line) -> Row:
    return Row(Content.styled(f"  … {counted(line.hidden, 'unchanged line')}", FAINT))


def _link(diff: FileDiff, line: Line, old: StateRef, new: StateRef) -> StateLine | None:
    if not line.text.strip():
        return None
    return StateLine(new, diff.path, line.new) if line.new else StateLine(old, diff.path, line.old or 1)


def _counts(*diffs: FileDiff) -> Content:
    added, removed = sum(diff.added for diff in diffs), sum(diff.removed for diff in diffs)
    return Content.assemble((f"+{added}", GOOD), " ", (f"−{removed}", BAD)) if added or removed else Content()


def _tinted(lines: list[Content], line: Line, width: int) -> list[Content]:
    return [each.truncate(width, pad=True).stylize_before(_TINTS.get(line.change, "")) for each in lines]


def _prose(line: Line, width: int) -> list[Content]:
    sign = _SIGNS[line.change]
    if line.change == "edited":
        pieces: list[Content] = []
        for before, (change, text) in zip([None, *line.spans], line.spans, strict=False):
            replaces = before and before.change == "removed" and change == "added"
            pieces += [Content(" " if replaces else ""), plain(text, _WORDS[change])]
        return hanging(sign, Content("").join(pieces), width)
    return _tinted(hanging(sign, plain(line.text, sign[1]), width), line, width)


def _as_text(line: Line) -> str:
    if line.change == "edited":
        forms = {"same": "{}", "added": "{{+{}+}}", "removed": "[-{}-]"}
        return "~" + "".join(forms[change].format(text) for change, text in line.spans)
    return {"added": "+", "removed": "-", "same": " ", "gap": "@@"}[line.change] + line.text


def _without_empty_sections(diff: FileDiff, text: str) -> FileDiff:
    """Nor blank lines. `text` is the newer side."""
    empty = {"", *Playbook(text).empty_headings}
    return replace(
        diff, lines=[line for line in diff.lines if line.change == "gap" or line.text.strip() not in empty]
    )


def _bullet_in(line: Line, before: Mapping[str, Bullet]) -> Bullet | None:
    """None too where a person has changed its words, which only the usual diff can show."""
    bullet = next(iter(Playbook(line.text).bullets), None)
    if bullet and line.change == "edited":
        old = before.get(bullet.id)
        return bullet if old and old.text.partition("\n")[0] == bullet.text else None
    return bullet


def _bullet_lines(bullet: Bullet, before: Mapping[str, Bullet], sign: Piece, width: int) -> list[Content]:
    old = before.get(bullet.id, bullet)
    counts = (
        _votes(bullet.helpful, old.helpful, GOOD),
        " ",
        _votes(bullet.harmful, old.harmful, BAD),
    )
    body = plain(bullet.text) + plain(f"  {bullet.id}", FAINT)
    return hanging(Content.assemble(sign, *counts, "  "), body, width)


def _votes(now: int, before: int, style: str) -> Content:
    was = Content.styled(f"{before}→" if before != now else "", MUTED)
    return cell(was + Content.styled(str(now), style if now else FAINT), _COUNT_WIDTH, right=True)
