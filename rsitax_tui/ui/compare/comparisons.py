"""What Compare shows (one comparison, or one for each setting of a sweep), and its headings and warnings."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from textual.content import Content

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import is_recording
from rsitax_tui.ledger.comparison import Comparison, Lane, title_of
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score
from rsitax_tui.reports.story import paper_headline
from rsitax_tui.ui.labels import ERROR_CAUSES, replay_badge
from rsitax_tui.ui.player import Replay
from rsitax_tui.ui.symbols import CHANGED, UNCHANGED, badge, glyph
from rsitax_tui.ui.widgets.text import BAD, MUTED, WARNING, joined, label, spread

_ROOM_FOR_SHARES = 70


@dataclass(frozen=True)
class ComparedLane:
    """A lane in its comparison."""

    comparison: Comparison
    lane: Lane

    @property
    def key(self) -> object:
        return self.lane.run.path if self.lane.run else (self.comparison.title, self.lane.label)

    @property
    def rivals(self) -> Sequence[Lane]:
        """The lanes that share a frontier with this one, itself included."""
        lanes, study = self.comparison.lanes, self.comparison.study
        groups = study.groups if study else []
        group = next((group for group in groups if self.lane.run in group), None)
        return [lane for lane in lanes if group is None or lane.run in group]

    def baseline(self, chosen: str | None) -> Lane:
        """The lane with the label that the user chose; or else a fork's parent, or the plainest method."""
        lanes, study, run = self.comparison.lanes, self.comparison.study, self.lane.run
        usual = study.baseline_of(run) if study and run else None
        fitting = [lane for lane in lanes if lane.label == chosen]
        fitting += [lane for lane in lanes if usual and lane.run is usual and usual is not run]
        return fitting[0] if fitting else lanes[self.comparison.baseline]


def lane_to_start_on(comparison: Comparison) -> ComparedLane:
    """The costly method comes last, and is the one worth a look. An oracle is only a yardstick.

    In a recording it is the first method that keeps a note, which a newcomer can read at a glance.
    """

    def interest(lane: Lane) -> int:
        run = lane.run
        if run and is_recording(run.path) and run.method.learns == "note":
            return 2
        return 0 if run and run.is_oracle else 1

    noted = [lane for lane in comparison.lanes if interest(lane) == 2]
    return ComparedLane(comparison, noted[0] if noted else max(reversed(comparison.lanes), key=interest))


def racing(comparison: Comparison) -> bool:
    return any(lane.run and lane.run.active for lane in comparison.lanes)


def is_one_method(comparison: Comparison) -> bool:
    """Whether its lanes differ in nothing but their seeds."""
    seeds = {lane.run.spec.seed for lane in comparison.lanes if lane.run}
    arms = comparison.study.arms if comparison.study else []
    return len(arms) == 1 and len(seeds) == len(comparison.lanes)


def shown_score(comparison: Comparison, lane: Lane) -> Score:
    """In a race all of a lane's figures are its own so far, so that they agree with its strip of tasks."""
    return lane.whole if racing(comparison) else lane.score


def table_title(comparisons: Sequence[Comparison], order: str, *, pooled_seeds: bool) -> Content:
    if comparisons[0].citation:
        name = "The paper's results"
    elif pooled_seeds:
        name = f"Mean of {len(comparisons)} seeds"
    elif len(comparisons) > 1:
        name = counted(sum(len(comparison.lanes) for comparison in comparisons), "run")
    else:
        name = "Race" if racing(comparisons[0]) else "Runs"
    title = Content(name if order == "as given" else f"{name}, by {order}")
    aside = "tax = tokens spent on improving / tokens spent on work"
    if pooled := next((lane for lane in comparisons[0].lanes if lane.score.pooled), None):
        share = pooled.score.share_of_tax(Category.VERIFY)
        aside = f"* {pooled.label}'s {share:.1%} is over all four settings"
    return title + Content.styled(f" · {aside}", f"not bold {MUTED}")


def shows_verification(lanes: Iterable[Lane], width: int) -> bool:
    """It goes by the methods, so that no column comes into a race halfway."""
    verifies = any(not lane.run or Category.VERIFY in lane.run.method.stages.values() for lane in lanes)
    return verifies and width >= _ROOM_FOR_SHARES


def legend(lanes: Sequence[Lane], width: int, *, with_tasks: bool) -> Content:
    names = {category: category.value for category in TAX_CATEGORIES}
    if shows_verification(lanes, width):
        names[Category.VERIFY] += " (% of tax)"
    if any(lane.score.unsplit for lane in lanes):
        names[TAX_CATEGORIES[-1]] = "not itemised"
    bars = joined((glyph(category) + f" {name}" for category, name in names.items()), "  ")
    updates = f"{CHANGED} learned something  {UNCHANGED} no change   " if with_tasks else ""
    return Content(f"{updates}tax: ") + bars


def heading(
    comparison: Comparison, runs: Sequence[Run], race: Replay | None, width: int, *, pooled_seeds: bool
) -> Content:
    if comparison.citation:
        return spread(label(comparison.title, "bold"), badge("PUBLISHED, NOT RUN HERE", "$primary"), width)
    title = label(title_of(runs) if pooled_seeds else comparison.title, "bold")
    if all(is_recording(run.path) for run in runs) and not comparison.caveats:
        # A newcomer has no use for the seed, and the notice below names the model.
        title = label(f"{counted(len(runs[0].tasks), 'task')} of {runs[0].stream}", "bold")
    if race:
        moment = (f"{int(race.progress)} of {counted(race.tasks, 'task')}", MUTED)
        return spread(title, joined([moment, replay_badge(race)], " "), width)
    statuses = Counter("queued" if run.status == "paused" and not run.cause else run.status for run in runs)
    progress = ", ".join(f"{count} {status}" for status, count in statuses.items())
    if len(statuses) == 1:
        progress = next(iter(statuses))
    shared = comparison.shared_tasks
    if shared is None:
        basis = "no task in common"
    elif racing(comparison):
        basis = "each run so far"
    elif any(shared != lane.planned for lane in comparison.lanes):
        begun = sum(bool(lane.score.tasks) for lane in comparison.lanes)
        some = f"{begun} of {len(comparison.lanes)} " if begun < len(comparison.lanes) else ""
        basis = f"{some}scored on {counted(shared, 'shared task')}" if begun else "no task has ended"
    else:
        basis = "" if comparison.caveats else "same tasks, same order"
    state = badge("PAUSED") if progress == "paused" else Content(progress)
    return spread(title, joined([(basis, MUTED), state]), width)


def can_retry(run: Run) -> bool:
    if run.active:
        return run.cause in ERROR_CAUSES
    return run.status != "finished" and not is_recording(run.path)


def notice_for(
    compared: ComparedLane,
    problems: Sequence[str],
    key_for: Callable[[str], str],
    *,
    asked: bool,
    replaying: bool,
    told: bool,
) -> Content:
    """`asked` says that the user asked for the paper, and does not see it for want of marked runs.

    `told` says that the story is on screen, which names the model and offers its own keys.
    """
    comparison, run = compared.comparison, compared.lane.run
    lines = [label(problem, BAD) for problem in problems[:1]]
    if comparison.citation:
        if not asked:
            lines.append(Content(f"Mark two runs in {key_for('runs')} Runs to compare your own."))
        lines.append(label(paper_headline(), "bold") + " " + label(comparison.citation, MUTED))
    if run and is_recording(run.path) and not (run.simulated or told):
        recorded = label(f"A real model, recorded: {run.backbone}.")
        learned = Content.assemble("Press ", (key_for("state"), "bold $primary"), " for what it learned.")
        lines.append(recorded + " " + learned)
    if run and not replaying and can_retry(run):
        action = Content.styled(f"{key_for('retry')} {'retries' if run.active else 'resumes'} ", "bold")
        lines.append(action + label(f"{compared.lane.label}: {run.reason or run.status}", WARNING))
    if is_one_method(comparison):
        lines.append(Content("These are seeds of one method. A verdict needs another, such as Static."))
    elif comparison.caveats:
        lines.append(
            Content.assemble(badge("NOT COMPARABLE"), " ", label(" ".join(comparison.caveats), WARNING))
        )
    return Content("\n").join(lines)
