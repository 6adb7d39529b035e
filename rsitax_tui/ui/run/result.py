"""What a finished run ends on: its verdict, its learning curve, its last change, and what to open next."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from textual.content import Content

from rsitax_tui.core.figures import counted, dollars, duration, percent
from rsitax_tui.ledger.pairing import first_to_look_at, paired_tasks
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.chart_model import Chart
from rsitax_tui.reports.charts import learning_charts
from rsitax_tui.reports.rows import unused_tax
from rsitax_tui.reports.verdicts import VerdictText
from rsitax_tui.reports.wording import cost, tokens
from rsitax_tui.ui.labels import nothing_learned
from rsitax_tui.ui.run.baselines import Baselines
from rsitax_tui.ui.run.diffs import StateReader
from rsitax_tui.ui.run.panes import BLANK, ToKey, ToVersion, field, note, pair, rule
from rsitax_tui.ui.widgets.chart import draw_chart
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import GOOD, MUTED, joined, label
from rsitax_tui.ui.widgets.verdict import answer, verdict_lines

_CHART_LINES = range(5, 14)
_ROOMY_LINES = 24


def result_title(run: Run) -> Content:
    unused = unused_tax(run)
    return joined(["Finished", f"{unused} of tax unused" if unused and unused != percent(0) else None])


def result_page(
    run: Run, baselines: Baselines, states: StateReader | None, key_for: Callable[[str], str], height: int
) -> list[Row]:
    """Fills `height` lines, and the figures follow. Without `states` another pane has the last change."""
    verdict, baseline = baselines.verdict(run), baselines.current
    gap = [BLANK] if height >= _ROOMY_LINES else []
    above = [*_verdict(run, verdict, looking=baselines.alike is None), *gap]
    below = [
        *([*gap, *_last_change(run, states)] if states else ()),
        *gap,
        *_next(run, baseline, verdict, key_for, roomy=bool(gap)),
    ]
    groups = {verdict.baseline: [baseline]} if verdict and baseline else {}
    groups[verdict.method if verdict else run.label] = [run]
    curve = []
    if charts := learning_charts(groups):
        title = rule(joined([(charts[0].title, "bold"), (charts[0].key, MUTED)]))
        draw = partial(_curve, charts[0], [*groups][-1], [*above, title, *below], height)
        curve = [title, Row(draw)]
    return [*above, *curve, *below, BLANK, *_figures(run)]


def _verdict(run: Run, verdict: VerdictText | None, *, looking: bool) -> Iterator[Row]:
    # The cursor rests on the first row, so that the pane opens at its top.
    if verdict:
        yield pair(answer(verdict), label(verdict.title, MUTED), "verdict", ToKey("tax"))
        yield from map(Row, verdict_lines(verdict))
        return
    if run.is_plain:
        first, rest = nothing_learned(run), "The verdict on a method is given against it."
    elif looking:
        first, rest = "Looking for a baseline…", ""
    else:
        first, rest = "No verdict", "It needs a Static run of this stream and backbone."
    yield Row(label(first, "bold"), "verdict")
    yield note(rest)


def _curve(chart: Chart, chosen: str, around: Sequence[Row], height: int, width: int) -> list[Content]:
    room = height - sum(len(row.lines(width)) for row in around)
    return draw_chart(chart, width, min(max(room, _CHART_LINES[0]), _CHART_LINES[-1]), chosen=chosen)


def _last_change(run: Run, states: StateReader) -> Iterator[Row]:
    version = run.versions[-1]
    if version.base is None:
        if run.updates:
            yield note(label(nothing_learned(run)))
        return
    difference, link = states.difference(version.base.state, version.state, 0), ToVersion(version.number)
    where = f"update {version.update}" if version.update else "the fork"
    title = joined(
        [("Last change of state", "bold"), (f"{where}, v{version.number}", MUTED), difference.counts]
    )
    yield Row(rule(title).draw, link, link)
    # A skill and a memory open with front matter, and the longest line says the most.
    if line := max(difference.texts, key=lambda line: len(difference.texts[line]), default=None):
        yield pair(label(f"+ {difference.texts[line].strip()}", GOOD), "", line, line)


def _next(
    run: Run, baseline: Run | None, verdict: VerdictText | None, key_for: Callable[[str], str], *, roomy: bool
) -> Iterator[Row]:
    pairs = paired_tasks(run, baseline)[0] if baseline else []
    offers = {"tasks": "Every task, turn by turn"}
    if verdict and pairs:
        ours, theirs = first_to_look_at(pairs)
        winner = verdict.method if ours.solved else verdict.baseline
        why = f"Why only {winner} solved" if ours.solved != theirs.solved else "How each of them did"
        offers = {"diff": f"{why} task {ours.position}, side by side"}
    if len(run.versions) > 1:
        offers["state"] = "What it learned, and where each line came from" if roomy else "What it learned"
    if run.spend.tax.tokens:
        offers["tax"] = "What the tax bought"
    offers["compare"] = "Other runs"
    lines = {
        name: Content.assemble((key_for(name), "bold $primary"), "  ", label(text))
        for name, text in offers.items()
    }
    yield rule(("Open next", "bold"))
    for name in list(lines)[: None if roomy else 1]:
        yield pair(lines.pop(name), "", name, ToKey(name))
    if lines:
        yield pair(joined(lines.values(), "     "), "")


def _figures(run: Run) -> Iterator[Row]:
    spend = run.spend
    yield field("Tokens", joined([tokens(spend), counted(spend.total.calls, "call"), _cost(run)]))
    yield field("Time", duration(run.elapsed_s()))
    if run.updates:
        done = f"{sum(update.changed for update in run.updates)} of {len(run.updates)} changed the state"
        reruns = sum(len(task.reruns.steps) for task in run.tasks)
        yield field("Updates", joined([done, counted(reruns, "re-run") if reruns else None]))
    if run.fork:
        yield field("Inherited", label(f"{tokens(run.inherited)}, paid by run {run.fork.parent}"))
    yield from (field(notice.kind.title(), label(notice.text, MUTED)) for notice in run.notices)


def _cost(run: Run) -> str:
    if run.usd is None:
        return "" if run.simulated else dollars(None)
    return cost(run.spend.total)
