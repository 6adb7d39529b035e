"""Fills the page's templates."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rsitax_tui.core.figures import counted, percent, short_count
from rsitax_tui.core.text import printable
from rsitax_tui.ledger.comparison import compare
from rsitax_tui.ledger.pairing import Pairing, pairings
from rsitax_tui.ledger.parts import Task, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.ledger.use import split_by_use
from rsitax_tui.reports.page import charts, plots
from rsitax_tui.reports.page.changes import state_changes
from rsitax_tui.reports.tables import FEW_RUNS, Report, marked, signed, usd_text

_GLYPHS = {"solved": "✓", "failed": "✗", "error": "!", "changed": "◆", "unchanged": "◇", "skipped": "–"}


def as_html(runs: Sequence[Run], report: Report) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_made_printable,
    )
    content = _of_one(runs[0]) if len(runs) == 1 else _of_several(runs)
    simulated = any(run.simulated for run in runs)
    return templates.get_template("page.html").render(
        report=report, simulated=simulated, frame=plots, **content
    )


def _made_printable(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _of_one(run: Run) -> dict[str, Any]:
    return {
        "tiles": _tiles(run),
        "strips": [("", _strip(run.timeline))],
        "wide_bars": [bars for bars in (charts.work_and_tax(run), charts.bought(run)) if bars.rows],
        "plots": list(charts.run_plots(run)),
        "bars": [bars for bars in (charts.by_update(run), charts.unused_artifacts(run)) if bars.rows],
        "histories": [("", changes)] if (changes := state_changes(run)) else [],
    }


def _of_several(runs: Sequence[Run]) -> dict[str, Any]:
    few = compare(runs).lanes if len(runs) <= FEW_RUNS else []
    labels = {lane.run: lane.label for lane in few if lane.run}
    return {
        "tiles": [
            _pair_tile(f"{labels[run]} against {labels[baseline]}", pairing)
            for run, baseline, pairing in (pairings(runs) if few else ())
        ],
        "strips": [(label, _strip(run.tasks)) for run, label in labels.items()],
        "wide_bars": [charts.tax_rates(few)] if few else [],
        "plots": list(charts.comparison_plots(runs)),
        "bars": [],
        "histories": [(label, changes) for run, label in labels.items() if (changes := state_changes(run))],
    }


def _pair_tile(name: str, pairing: Pairing) -> tuple[str, str, str]:
    gain = signed(counted(abs(pairing.extra_solved), "task"), pairing.extra_solved)
    premium = marked(signed(short_count(abs(pairing.net_premium)), pairing.net_premium), pairing.estimated)
    return name, gain, f"for {premium} tokens. {pairing.summary}"


def _tiles(run: Run) -> list[tuple[str, str, str]]:
    score, split = whole_score(run), split_by_use(run)
    low, high = score.interval or (0, 1)
    partial = "" if run.status == "finished" else f"; {run.status} at {run.done} of {len(run.tasks)}"

    def tokens(count: int) -> str:
        return marked(short_count(count), score.estimated)

    waiting = f", {tokens(split.pending.tokens)} not used yet" if split.pending.tokens else ""
    return [
        (
            "Solved",
            f"{run.solved}/{run.done}",
            f"{percent(run.accuracy)}, 95% interval {percent(low)} to {percent(high)}{partial}",
        ),
        (
            "Tax rate",
            marked(percent(run.tax_rate), score.estimated),
            f"{tokens(score.tax_tokens)} of tax on {tokens(score.task_tokens)} of work",
        ),
        (
            "Tax unused",
            marked(percent(split.unused_share), score.estimated),
            f"{tokens(split.unused.tokens)} reached no later task{waiting}",
        ),
        (
            "Total tokens",
            tokens(score.total),
            f"{counted(run.spend.total.calls, 'call')}, {usd_text(run.usd, score.estimated)}",
        ),
    ]


def _strip(timeline: Sequence[Task | Update]) -> list[list[tuple[str, str, str]]]:
    """For each chain, each task's and update's status, glyph and description."""
    return [
        [(stop.status, _GLYPHS.get(stop.status, "·"), _described(stop)) for stop in stops]
        for _, stops in groupby(timeline, key=lambda stop: stop.chain)
    ]


def _described(stop: Task | Update) -> str:
    name = f"{stop.position} {stop.name}" if isinstance(stop, Task) else f"update {stop.number}"
    return f"{name}: {stop.status}, {marked(short_count(stop.spend.tokens), stop.spend.estimated)} tokens"
