"""The report on several runs."""

from collections.abc import Sequence

from rsitax_tui.core.figures import counted
from rsitax_tui.ledger.caveats import caveats
from rsitax_tui.ledger.comparison import Comparison, Lane, compare
from rsitax_tui.ledger.grid import grids
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.charts import lane_groups
from rsitax_tui.reports.columns import Column, Columns
from rsitax_tui.reports.cost_tables import extra_spend_table, monthly_scores, monthly_table
from rsitax_tui.reports.grid_tables import grid_tables
from rsitax_tui.reports.own_files import parts_table, skills_table
from rsitax_tui.reports.run_columns import IN_COMPARISON, progress
from rsitax_tui.reports.run_tables import departures_table, learning_tables, report_notes
from rsitax_tui.reports.tables import FEW_RUNS, Report, Table
from rsitax_tui.reports.verdict_columns import verdict_table
from rsitax_tui.reports.verdicts import left_out_notes, verdict_texts
from rsitax_tui.reports.work_table import work_table

_FRONTIER_NOTE = "On the frontier: no other method solved as many of the same tasks for fewer tokens."


def comparison_report(
    runs: Sequence[Run], tasks_per_month: int | None, baseline: Run | None = None
) -> Report:
    study, comparison = Study(runs, baseline), compare(runs)
    verdicts = verdict_texts(study)
    long, simulated = len(runs) > FEW_RUNS, comparison.simulated
    tables = [
        _runs(comparison, long),
        monthly_table(monthly_scores(verdicts), tasks_per_month, simulated),
        verdict_table(verdicts),
        parts_table(study),
        work_table(study),
        extra_spend_table(verdicts),
        skills_table([run for run in runs if run.method.own_files], named=True),
        *(learning_tables(lane_groups(comparison.lanes)) if comparison.shared_tasks else ()),
        *(table for grid in grids(study) for table in grid_tables(grid)),
        departures_table(runs),
    ]
    notes = report_notes(runs) + left_out_notes(study)
    notes += (f"Not comparable: {caveat}" for pair in study.pairs for caveat in caveats(pair))
    if unfinished := sum(run.status != "finished" for run in runs):
        notes.append(f"Unfinished, and so left out of the tables by method: {counted(unfinished, 'run')}.")
    names = {run.name for run in runs}
    name = (len(names) == 1 and names.pop()) or counted(len(runs), "run")
    return Report(f"{name} · {comparison.title}", tables, notes, verdicts)


def _runs(comparison: Comparison, long: bool) -> Table:
    lanes = comparison.lanes
    untaxed = not any(lane.whole.tax_tokens for lane in lanes)
    shown = Columns[Lane](
        Column("label", "run", lambda lane: lane.label),
        Column("simulated", format=lambda lane: "simulated" if lane.simulated else ""),
        Column(
            "status",
            "status",
            format=lambda lane: progress(lane.run) if lane.run and lane.status != "finished" else "",
        ),
        *IN_COMPARISON.of(lambda lane: lane.whole),
        Column("frontier", "frontier", format=lambda lane: "yes" if lane.on_frontier else ""),
    ).hiding(
        simulated=all(lane.simulated for lane in lanes),
        usd=not any(lane.whole.usd for lane in lanes),
        task=untaxed,
        tax=untaxed,
        tax_rate=untaxed,
    )
    note = _FRONTIER_NOTE if any(lane.on_frontier for lane in lanes) else ""
    return shown.table("Runs", lanes, note, comparison.simulated, long)
