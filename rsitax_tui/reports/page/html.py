"""Fills the page's templates."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rsitax_tui.core.figures import UNDEFINED, counted, dollars
from rsitax_tui.core.text import printable
from rsitax_tui.ledger.caveats import SIMULATED
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.parts import Task, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.ledger.use import split_by_use
from rsitax_tui.reports.charts import report_charts
from rsitax_tui.reports.page import bars
from rsitax_tui.reports.page.changes import state_changes, tested_text
from rsitax_tui.reports.page.svg import Svg
from rsitax_tui.reports.rows import unused_tax
from rsitax_tui.reports.run_columns import SCORE, progress
from rsitax_tui.reports.tables import FEW_RUNS, Report
from rsitax_tui.reports.verdicts import VerdictText
from rsitax_tui.reports.wording import about, tokens

_COST_TABLES = ("what-it-costs", "extra-spend", "whole-cost")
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
    page = _of_one(runs[0]) if len(runs) == 1 else _of_several(runs)
    tested = {text.method: text.runs[0] for text in report.verdicts if len(runs) > 1}
    tested = tested or {runs[0].label: runs[0]}
    return templates.get_template("page.html").render(
        report=report,
        all_simulated=all(run.simulated for run in runs),
        simulated=[note for note in report.notes if note.endswith(SIMULATED.text)],
        notes=[note for note in report.notes if not note.endswith(SIMULATED.text)],
        **_lead_and_others(report.verdicts),
        alone=len(runs) == 1,
        costs=[table for table in report.tables if table.name in _COST_TABLES],
        tables=[table for table in report.tables if table.name not in _COST_TABLES],
        tested=[text for label, run in tested.items() if (text := tested_text(label, run))],
        plots=[Svg(chart) for chart in report_charts(runs)],
        **page,
    )


def _lead_and_others(verdicts: Sequence[VerdictText]) -> dict[str, Any]:
    """The page opens with the method that gained most accuracy, and says that it was picked for that."""
    methods = [text for text in verdicts if text.tested and not text.runs[0].is_oracle]
    lead = max(
        methods or verdicts[:1],
        key=lambda text: (text.seen.gain.value, -text.verdict.extra.tokens.total),
        default=None,
    )
    return {
        "lead": lead,
        "rank": f"the best result in accuracy of {len(methods)} comparisons" if len(methods) > 1 else "",
        "others": [text for text in verdicts if text is not lead],
    }


def _made_printable(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _of_one(run: Run) -> dict[str, Any]:
    return {
        "tiles": _tiles(run),
        "strips": [("", _strip(run.timeline))],
        "tax_charts": [bars.work_and_tax(run)],
        "bars": [chart for chart in bars.tax_parts(run) if chart.rows],
        "histories": [("", changes)] if (changes := state_changes(run)) else [],
    }


def _of_several(runs: Sequence[Run]) -> dict[str, Any]:
    labels = dict(zip(runs, run_labels(runs), strict=True)) if len(runs) <= FEW_RUNS else {}
    return {
        "tiles": [],
        "strips": [(label, _strip(run.tasks)) for run, label in labels.items()],
        "tax_charts": bars.tax_rates(runs),
        "bars": [],
        "histories": [(label, changes) for run, label in labels.items() if (changes := state_changes(run))],
    }


def _tiles(run: Run) -> list[tuple[str, str, str]]:
    score, split = SCORE.texts(whole_score(run)), split_by_use(run)
    partial = "" if run.status == "finished" else f"; {progress(run)}"
    waiting = f", {tokens(split.pending)} not used yet" if split.pending.tokens else ""
    usd = about(dollars(run.usd), run.spend.estimated)
    return [
        ("Solved", score["solved"], score["likely"] + partial),
        ("Tax rate", score["tax_rate"], f"{score['tax']} of tax on {score['task']} of work"),
        ("Unused tax", unused_tax(run) or UNDEFINED, f"of the tax is unused{waiting}"),
        ("Total tokens", score["total"], f"{counted(run.spend.total.calls, 'call')}, {usd}"),
    ]


def _strip(timeline: Sequence[Task | Update]) -> list[list[tuple[str, str, str]]]:
    """For each chain, each task's and update's status, glyph and description."""
    return [
        [(stop.status, _GLYPHS.get(stop.status, "·"), _described(stop)) for stop in stops]
        for _, stops in groupby(timeline, key=lambda stop: stop.chain)
    ]


def _described(stop: Task | Update) -> str:
    name = f"{stop.position} {stop.name}" if isinstance(stop, Task) else f"update {stop.number}"
    return f"{name}: {stop.status}, {tokens(stop.spend)} tokens"
