"""The report on one run."""

from collections.abc import Callable, Mapping, Sequence

from rsitax_tui.core.figures import counted, dollars, duration, percent, short_count
from rsitax_tui.ledger.caveats import pooled_caveats
from rsitax_tui.ledger.curves import learning_curve, rule_changes
from rsitax_tui.ledger.forecast import Range, forecast
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.cost_tables import monthly_table, whole_cost_table
from rsitax_tui.reports.own_files import skills_table
from rsitax_tui.reports.run_columns import SCORE
from rsitax_tui.reports.run_lists import (
    reliefs_table,
    stages_table,
    tasks_table,
    tokens_table,
    updates_table,
)
from rsitax_tui.reports.tables import Report, Table
from rsitax_tui.reports.wording import about, exact_tokens, tax_rate
from rsitax_tui.reports.work_table import work_table

# A curve with more points than this reads better as a chart.
_MOST_BLOCKS = 10


def run_report(run: Run, tasks_per_month: int | None) -> Report:
    tables = [
        _result(run),
        monthly_table([(run.label, whole_score(run))], tasks_per_month, run.simulated),
        work_table(Study([run])),
        whole_cost_table(run),
        skills_table([run]),
        tokens_table(run),
        stages_table(run),
        reliefs_table(run),
        _forecast(run),
        *learning_tables({run.label: [run]}),
        tasks_table(run),
        updates_table(run),
        departures_table([run]),
    ]
    solver = "" if run.simulated else run.solver
    title = " · ".join(filter(None, [run.name, run.label, run.stream, solver, f"seed {run.spec.seed}"]))
    return Report(title, tables, report_notes([run]))


def report_notes(runs: Sequence[Run]) -> list[str]:
    return [caveat.text for caveat in pooled_caveats(list(zip(run_labels(runs), runs, strict=True)))]


def departures_table(runs: Sequence[Run]) -> Table:
    """Who tests their own files or agent follows no paper, and is told only how its requests were changed."""
    follows_paper = any(run.updates and not (run.spec.freeze or run.started.agent) for run in runs)
    methods: dict[str, list[str]] = {}
    for run in runs:
        notices = run.notices if follows_paper else run.notices_of_calls
        for text in {notice.text: None for notice in notices if notice.kind == "departure"}:
            methods.setdefault(text, []).append(run.label)
    rows = [
        (text, ", ".join(dict.fromkeys(labels)) if len(labels) < len(runs) else "")
        for text, labels in methods.items()
    ]
    title = "Departures from the paper" if follows_paper else "Changes to the requests"
    return Table(title, ("how", "only in"), rows, long=True)


def learning_tables(groups: Mapping[str, Sequence[Run]]) -> list[Table]:
    """The learning curve of runs on one stream, if any learns. Each row pools the runs of one label."""
    runs = [run for group in groups.values() for run in group]
    curves = {label: learning_curve(group, beside=runs) for label, group in groups.items()}
    blocks = next(iter(curves.values()))
    learns = any(run.updates or len(run.versions) > 1 for run in runs)
    if not (2 <= len(blocks) <= _MOST_BLOCKS and learns and any(run.done for run in runs)):
        return []
    solved = [
        [label, *(f"{b.solved}/{b.tasks}" if b.tasks else "" for b in curve)]
        for label, curve in curves.items()
    ]
    header = ("tasks of each chain" if runs[0].several_chains else "tasks", *(f"{b.name}>" for b in blocks))
    note = " ".join(f"The rules change at task {number}." for number in rule_changes(runs))
    simulated = any(run.simulated for run in runs)
    return [Table("Solved along the stream", header, solved, note, simulated)]


def _result(run: Run) -> Table:
    total, errors = run.spend.total, sum(task.status == "error" and not task.aborted for task in run.tasks)
    partial = (
        "" if run.status == "finished" else f", partial: {run.done} of {counted(len(run.tasks), 'task')}"
    )
    score = SCORE.texts(whole_score(run))
    usd_rate = about(percent(run.usd_tax_rate), total.estimated)
    in_dollars = f" of tokens, {usd_rate} of dollars" if run.usd_tax_rate else ""
    ungraded = f"; {errors} without a grade" if errors else ""
    ungraded += f"; {run.done - run.scored} more not scored" if run.done > run.scored else ""
    rows = [
        ("run", f"{run.id} · {run.status}{partial} · {duration(run.elapsed_s())}"),
        ("because", run.reason),
        ("solved", f"{score['solved']} · {score['likely']}{ungraded}"),
        ("tax rate", tax_rate(run) + in_dollars),
        ("tokens", f"{exact_tokens(run.spend)} in {counted(total.calls, 'call')}"),
        ("estimated", f"{total.estimated:,} of them" if total.estimated else ""),
        (
            "inherited",
            run.fork and f"{run.inherited.tokens:,} from {run.fork.parent}, to task {run.fork.after}",
        ),
        ("dollars", _dollars(run)),
    ]
    return Table("Result", (), [(name, text) for name, text in rows if text], simulated=run.simulated)


def _dollars(run: Run) -> str:
    total = run.spend.total
    if run.usd is None and total.usd:
        return f"{about(dollars(total.usd), total.estimated)}, and {total.unpriced:,} tokens of unknown price"
    return about(dollars(run.usd), total.estimated)


def _forecast(run: Run) -> Table:
    rows, note = [], ""
    if outlook := forecast(run):
        figures: list[tuple[str, Range | None, Callable[[float], str]]] = [
            ("tokens", outlook.tokens, short_count),
            ("tax", outlook.tax, short_count),
            ("tax rate", outlook.tax_rate, percent),
            ("dollars", outlook.usd, dollars),
            ("time left", outlook.seconds_left, duration),
        ]
        rows = [[name, *map(write, (it.low, it.likely, it.high))] for name, it, write in figures if it]
        note = (
            'Read these as "at least": no whole update has been measured yet.' if outlook.open_ended else ""
        )
    return Table("Forecast for the whole stream", ("", "low>", "likely>", "high>"), rows, note, run.simulated)
