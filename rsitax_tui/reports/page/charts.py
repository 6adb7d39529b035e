"""Which plots and bars a page shows, from the ledger's figures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import counted, percent, short_count
from rsitax_tui.ledger.comparison import Lane, compare, fields_of
from rsitax_tui.ledger.curves import Point, curve
from rsitax_tui.ledger.formulas import frontier
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.ledger.study import Study, studies
from rsitax_tui.ledger.use import FATE_LABELS, dearest_unused, split_by_fate
from rsitax_tui.reports.page.plots import Dot, Plot, across, across_by_factors, upward
from rsitax_tui.reports.tables import marked

_MOST_CURVES = 8
_MOST_BARS = 12


@dataclass(frozen=True)
class Bar:
    label: str
    parts: Mapping[str, float]
    """Widths, as fractions of the full track, by the name of their colour."""
    figure: str
    more: str = ""


@dataclass(frozen=True)
class Bars:
    title: str
    rows: Sequence[Bar]
    line: float | None = None
    """Where a tax of 100% stands."""
    legend: Sequence[Category] = ()


def _widths(tokens: Mapping[Category, int], scale: float) -> dict[str, float]:
    return {category.value: count / scale for category, count in tokens.items() if count}


def _tax_by_category(spend: Tally) -> dict[Category, int]:
    return {category: spend.by_category[category].tokens for category in TAX_CATEGORIES}


def work_and_tax(run: Run) -> Bars:
    work, tax = run.spend.task, run.spend.tax
    scale = max(work.tokens * 1.15, tax.tokens, 1)
    by_category = _tax_by_category(run.spend)
    rate = marked(percent(run.tax_rate), run.spend.estimated)
    rows = [
        Bar("work", {"task": work.tokens / scale}, marked(short_count(work.tokens), work.estimated), "100%"),
        Bar("tax", _widths(by_category, scale), marked(short_count(tax.tokens), tax.estimated), rate),
    ]
    legend = [Category.TASK, *(category for category, tokens in by_category.items() if tokens)]
    return Bars("Work against tax", rows, work.tokens / scale or None, legend)


def by_update(run: Run) -> Bars:
    paid = [update for update in run.updates if update.spend.tokens]
    shown = sorted(paid, key=lambda update: -update.spend.tokens)[:_MOST_BARS]
    rows = [
        Bar(
            f"after task {update.after}",
            _widths(_tax_by_category(update.spend), shown[0].spend.tokens),
            marked(short_count(update.spend.tokens), update.spend.estimated),
            f"v{update.version.number}" if update.changed and update.version else "",
        )
        for update in sorted(shown, key=lambda update: update.number)
    ]
    return Bars("Tax by update" if len(shown) == len(paid) else f"The {len(shown)} dearest updates", rows)


def bought(run: Run) -> Bars:
    tax = run.spend.all_tax
    rows = [
        Bar(
            FATE_LABELS[fate],
            _widths(_tax_by_category(spend), tax.tokens),
            marked(short_count(spend.tokens), spend.estimated),
            marked(percent(spend.share_of(tax)), tax.estimated),
        )
        for fate, spend in split_by_fate(run).items()
        if spend.tokens
    ]
    return Bars("What the tax bought", rows)


def unused_artifacts(run: Run) -> Bars:
    dearest = dearest_unused(run)[:_MOST_BARS]
    rows = [
        Bar(
            artifact.name,
            _widths(_tax_by_category(spend), dearest[0][1].tokens),
            marked(short_count(spend.tokens), spend.estimated),
            "rejected" * (artifact.verdict == "rejected"),
        )
        for artifact, spend in dearest
    ]
    return Bars("Dearest spend that no later task used", rows)


def tax_rates(lanes: Sequence[Lane]) -> Bars:
    scale = max(1.15, *(lane.whole.tax_rate or 0 for lane in lanes))
    rows = []
    for lane in lanes:
        score = lane.whole
        tax = {category: score.tokens[category] for category in TAX_CATEGORIES}
        parts = _widths(tax, score.task_tokens * scale) if score.task_tokens else {}
        rate, total = (
            marked(text, score.estimated) for text in (percent(score.tax_rate), short_count(score.total))
        )
        rows.append(Bar(lane.label, parts, rate, total))
    legend = [category for category in TAX_CATEGORIES if any(category in row.parts for row in rows)]
    return Bars("Tax rate and total tokens", rows, 1 / scale, legend)


def run_plots(run: Run) -> Iterator[Plot]:
    points = curve(run)
    if len(points) < 2:
        return
    last, note = points[-1], "Some of the tokens are estimated." * run.spend.estimated
    tasks = across("task", last.position, short_count, room=30)
    highest = max(last.task_tokens, last.tax_tokens)
    totals = Plot("Tokens over the stream", tasks, upward(0, highest, short_count, 1), note)
    totals.draw([(0, 0), *((point.position, point.task_tokens) for point in points)], "task")
    totals.label(last.position, last.task_tokens, "work")
    if last.tax_tokens:
        totals.draw([(0, 0), *((point.position, point.tax_tokens) for point in points)], "ink")
        totals.label(last.position, last.tax_tokens, "tax")
    yield totals
    rates = [(point.position, point.tax_rate) for point in points if point.tax_rate is not None]
    if last.tax_tokens and rates:
        plot = Plot("Tax rate over the stream", tasks, upward(0, max(r for _, r in rates), percent), note)
        if plot.y.values[-1] >= 1:
            plot.draw([(0, 1), (last.position, 1)], "rule")
        plot.draw(rates, "ink")
        yield plot


def comparison_plots(runs: Sequence[Run]) -> Iterator[Plot]:
    fields = [field for field in fields_of(runs) if len(field) > 1]
    if len(fields) > 1:
        yield from (plot for study in studies(runs) for plot in _study_plots(study))
        return
    for field in fields:
        comparison = compare(field)
        lanes = [lane for lane in comparison.lanes if lane.score.tasks and lane.score.total]
        if lanes and comparison.shared_tasks:
            marks = [
                _Mark(
                    lane.label,
                    lane.score.accuracy or 0,
                    lane.score.total,
                    lane.score.interval,
                    lane.score.estimated > 0,
                )
                for lane in lanes
            ]
            note = f"On the same {counted(comparison.shared_tasks, 'task')}, with 95% intervals."
            yield _scatter("Accuracy against tokens", marks, note)
        curves = {
            lane.label: points for lane in lanes[:_MOST_CURVES] if lane.run and (points := curve(lane.run))
        }
        if curves and len(lanes) <= _MOST_CURVES:
            yield _curves("Tasks solved", curves, lambda point: point.solved)
            yield _curves("Total tokens", curves, lambda point: point.total)
            yield _curves("Tax rate", curves, lambda point: point.tax_rate or 0, percent, least_step=0)


@dataclass(frozen=True)
class _Mark:
    label: str
    accuracy: float
    tokens: float
    whisker: tuple[float, float] | None
    estimated: bool


def _study_plots(study: Study) -> Iterator[Plot]:
    for setting in study.settings:
        marks = []
        for method, row in study.cells.items():
            cell = row.get(setting)
            accuracy = cell.spread(lambda score: score.accuracy) if cell else None
            if cell and accuracy and (tokens := cell.mean(lambda repeat: repeat.score.total)):
                whisker = (accuracy.mean - accuracy.sd, accuracy.mean + accuracy.sd) if accuracy.sd else None
                marks.append(_Mark(method, accuracy.mean, tokens, whisker, cell.estimated))
        if marks:
            yield _scatter(
                f"Accuracy on {setting.removesuffix(' · simulated')}",
                marks,
                "Means over seeds, ± their standard deviation.",
            )


def _scatter(title: str, marks: Sequence[_Mark], note: str) -> Plot:
    heights = [min(max(end, 0), 1) for mark in marks for end in mark.whisker or (mark.accuracy,)]
    tokens = [mark.tokens for mark in marks]
    x = across_by_factors("total tokens (log scale)", min(tokens), max(tokens), short_count)
    plot = Plot(title, x, upward(min(*heights, 0.9), max(heights), percent, least_step=0.05))
    plot.note = f"{note} Filled dots are on the frontier."
    best = frontier([(mark.accuracy, mark.tokens) for mark in marks])
    plot.draw(sorted((tokens, accuracy) for accuracy, tokens in best), "rule")
    for mark in marks:
        low, high = (plot.y.place(min(max(end, 0), 1)) for end in mark.whisker or (0, 0))
        tip = f"{mark.label}: {percent(mark.accuracy)} for {marked(short_count(mark.tokens), mark.estimated)}"
        place = x.place(mark.tokens), plot.y.place(mark.accuracy)
        plot.dots.append(Dot(*place, mark.whisker and (low, high), (mark.accuracy, mark.tokens) in best, tip))
    for mark in marks:
        plot.label(mark.tokens, mark.accuracy, "~" * mark.estimated + mark.label)
    return plot


def _curves(
    title: str,
    curves: Mapping[str, Sequence[Point]],
    figure: Callable[[Point], float],
    write: Callable[[float], str] = short_count,
    least_step: float = 1,
) -> Plot:
    ends = {label: points[-1] for label, points in curves.items()}
    x = across("task", max(end.position for end in ends.values()), short_count, room=100)
    highest = max(figure(point) for points in curves.values() for point in points)
    plot = Plot(f"{title} over the stream", x, upward(0, highest, write, least_step))
    for number, points in enumerate(curves.values()):
        plot.draw([(0, 0), *((point.position, figure(point)) for point in points)], f"ink dash-{number % 4}")
    for label, end in sorted(ends.items(), key=lambda item: -figure(item[1])):
        plot.label(end.position, figure(end), label, right_only=True)
    return plot
