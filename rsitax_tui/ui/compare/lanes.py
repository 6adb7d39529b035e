"""The table of lanes: progress, accuracy, spend, and the tax against the 100% line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from textual.content import Content

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.ledger.comparison import Comparison, Lane
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score
from rsitax_tui.reports.rows import unused_tax
from rsitax_tui.reports.run_columns import IN_LANES, SCORE
from rsitax_tui.ui.compare.comparisons import ComparedLane, shows_verification
from rsitax_tui.ui.compare.seeds import MeanScore, mean_score, seed_to_show
from rsitax_tui.ui.labels import status_of
from rsitax_tui.ui.symbols import SIM, colour, glyph
from rsitax_tui.ui.widgets.meter import line_at, rate_bar
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.strip import strip_of
from rsitax_tui.ui.widgets.text import FAINT, MUTED, cell, joined, label

ORDERS: dict[str, Callable[[Score], float]] = {
    "as given": lambda score: 0,
    "accuracy": lambda score: -(score.accuracy or 0),
    "tokens": lambda score: score.total,
    "tax": lambda score: -(score.tax_rate or 0),
}
_DOING = {
    Category.TASK: "solving",
    Category.VERIFY: "verifying",
    Category.EXPLORE: "exploring",
    Category.WRITE: "writing",
    Category.OTHER: "improving",
}
_STYLES = {"tax_rate": "bold", "verify_share": colour(Category.VERIFY)}
_USUAL_WIDTH = 9
_ROOM_FOR_INTERVALS = 94
_RULE = Content.styled("│", "bold")


@dataclass(frozen=True)
class LaneTable:
    comparisons: Sequence[Comparison]
    order: str
    baseline: str | None
    lines_each: int
    """With two, a lane shows its tasks and what it is doing; with three, there is a gap too."""
    methods: Sequence[Sequence[ComparedLane]] = ()
    """If given, each is one lane, with the mean of its seeds."""

    def rows(self) -> list[Row]:
        if self.methods:
            return self._rows(self.methods)
        rows = []
        for comparison in self.comparisons:
            if len(self.comparisons) > 1:
                rows.append(Row(partial(_heading, comparison)))
            rows += self._rows([[ComparedLane(comparison, lane)] for lane in comparison.lanes])
        return rows

    def _rows(self, lanes: Sequence[Sequence[ComparedLane]]) -> list[Row]:
        ordered = sorted(lanes, key=lambda seeds: ORDERS[self.order](mean_score(seeds)))
        return [Row(partial(self._lane, seeds), seeds[0].key, seed_to_show(seeds)) for seeds in ordered]

    def header(self, width: int) -> Content:
        in_full = "accuracy ± sd" if self.methods else "accuracy (95%)"
        accuracy = in_full if width >= _ROOM_FOR_INTERVALS else "solved"
        titles = {column.key: column.title for column in IN_LANES}
        figures = self._figures(width, Content(), "done", Content(accuracy), titles)
        return figures + "100%".rjust(line_at(width - figures.cell_length) + 3)

    def _lane(self, seeds: Sequence[ComparedLane], width: int) -> list[Content]:
        compared, spent = seed_to_show(seeds), mean_score(seeds)
        lane = compared.lane
        done = sum(seed.lane.run.done if seed.lane.run else seed.lane.whole.tasks for seed in seeds)
        figures = self._figures(
            width,
            self._name(compared, width),
            f"{done}/{lane.planned * len(seeds)}",
            _accuracy(spent, interval=width >= _ROOM_FOR_INTERVALS),
            IN_LANES.texts(spent),
        )
        taxes = {category: spent.tokens[category] for category in TAX_CATEGORIES}
        taxes[Category.OTHER] += spent.unsplit
        room = width - figures.cell_length
        lines = [figures + rate_bar(taxes, spent.tax_rate, room)]
        if lane.run and self.lines_each > 1:
            name = self._name_width(width)
            strip = strip_of(lane.run, width - name - 1, aligned=True)
            doing = _doing(lane.run, name)
            if self.methods:
                seed = Content.styled(f"seed {lane.run.spec.seed} ", MUTED)
                doing = seed if lane.status == "finished" else seed + doing
            left = Content.assemble(cell(doing, name), " ", strip.line)
            # A long stream may run on past the 100% line.
            rule_at = figures.cell_length + line_at(room)
            lines.append(cell(left, rule_at) + _RULE if left.cell_length < rule_at else left)
        if self.lines_each > 2:
            lines.append(_RULE.pad_left(figures.cell_length + line_at(room)))
        return lines

    def _name(self, compared: ComparedLane, width: int) -> Content:
        lane, run = compared.lane, compared.lane.run
        mixed = lane.simulated and not all(other.simulated for c in self.comparisons for other in c.lanes)
        unsaid = run and self.lines_each == 1 and run.status not in ("running", "finished")
        pieces = (
            SIM if mixed else None,
            label(lane.label, "bold"),
            status_of(run) if run and unsaid else None,
            ("base", MUTED) if compared.baseline(self.baseline) is lane else None,
            label(_kind(lane, width >= _ROOM_FOR_INTERVALS), MUTED),
        )
        return joined(pieces, " ")

    def _name_width(self, width: int) -> int:
        lanes = (lane for comparison in self.comparisons for lane in comparison.lanes)
        wide = width >= _ROOM_FOR_INTERVALS
        longest = max(len(lane.label) + max(len(_kind(lane, wide)) + 1, 5) for lane in lanes)
        return min(max(longest, 28 if wide else 16), width // 3)

    def _figures(
        self, width: int, name: Content, done: str, accuracy: Content, texts: Mapping[str, str]
    ) -> Content:
        wide = width >= _ROOM_FOR_INTERVALS
        lanes = [lane for comparison in self.comparisons for lane in comparison.lanes]
        seeds = len(self.comparisons) if self.methods else 1
        most = max(10, *(lane.planned * seeds for lane in lanes))
        widths = {
            "total": 8 if wide else 7,
            "usd": 9 if any(lane.whole.usd for lane in lanes) else 0,
            "tax_rate": 7 if wide else 6,
            "verify_share": 7 if shows_verification(lanes, width) else 0,
        }
        return Content.assemble(
            cell(name, self._name_width(width)),
            cell(done, 2 * len(str(most)) + 2, right=True) if any(lane.run for lane in lanes) else "",
            Content("   ") + cell(accuracy, 14) if wide else cell(accuracy, 7, right=True),
            *(
                cell((text, _STYLES.get(key, "")), widths.get(key, _USUAL_WIDTH), right=True)
                for key, text in texts.items()
            ),
            "  ",
        )


def _kind(lane: Lane, wide: bool) -> str:
    """A few words for someone who does not know the method."""
    if lane.run and lane.run.is_oracle:
        return "(ceiling: told the rules)" if wide else "(ceiling)"
    if not (lane.run and wide) or lane.run.method.own_files:
        return ""
    learns = lane.run.method.learns
    return f"(learns {'a ' * (learns in ('note', 'harness', 'playbook', 'memory'))}{learns})"


def _heading(comparison: Comparison, width: int) -> Content:
    title = label(comparison.title, "bold $primary") + " "
    return title + Content.styled("─" * (width - title.cell_length), FAINT)


def _accuracy(score: Score, *, interval: bool) -> Content:
    accuracy = cell(SCORE["accuracy"].text(score), 4, right=True)
    doubt = SCORE["interval"].text(score)
    if isinstance(score, MeanScore):
        # Seeds repeat the same tasks, so an interval over all their outcomes would be too narrow.
        doubt = f"± {score.spread.sd * 100:.0f}" if score.spread and score.spread.sd is not None else ""
    return Content.assemble(accuracy, " ", (doubt, MUTED)) if interval else accuracy


def _doing(run: Run, width: int) -> Content:
    if run.status == "finished" and (unused := unused_tax(run)) and unused != "0%":
        words = f"{unused} of tax unused"
        return Content.styled(words if len(words) <= width else f"{unused} tax unused", MUTED)
    category = next(
        (category for category in (*TAX_CATEGORIES, Category.TASK) if category in run.spending), None
    )
    if run.status != "running" or category is None:
        return status_of(run)
    return Content.assemble(glyph(category), (f" {_DOING[category]}", colour(category)))
