"""The table of how large each arm's changes were, and how often they passed the user's checks."""

from rsitax_tui.ledger.labels import setting_labels, variant_labels
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.work import passed_check, typical_changes
from rsitax_tui.reports.tables import FEW_RUNS, Table

_CHECKS_NOTE = "A check counts only in tasks where it passes before the agent begins."
_CHANGES_NOTE = "Files and lines are the medians of a task."


def work_table(study: Study) -> Table:
    arms, firsts = study.arms, [arm[0] for arm in study.arms]
    names = list(dict.fromkeys(name for run in study.runs for name in run.spec.checks))
    settings = setting_labels(firsts)
    rows, notes = [], [_CHECKS_NOTE] if names else []
    for arm, label, setting in zip(arms, variant_labels(firsts), settings, strict=True):
        tasks = [task for run in arm for task in run.tasks]
        size = ["", "", ""]
        if typical := typical_changes(tasks):
            size = [f"{count:,}" for count in (typical.files, typical.added, typical.removed)]
            notes.append(_CHANGES_NOTE)
        figures = [*(_passes(tasks, name) for name in names), *size]
        if any(figures):
            rows.append([label, setting if len(set(settings)) > 1 else "", *figures])
    header = ["method", "setting", *(f"{name}>" for name in names), "files>", "lines added>", "removed>"]
    simulated = any(run.simulated for run in study.runs)
    return Table(
        "The agent's work", header, rows, " ".join(dict.fromkeys(notes)), simulated, len(rows) > FEW_RUNS
    )


def _passes(tasks: list[Task], name: str) -> str:
    results = [passed_check(task, name) for task in tasks if task.outcome and name in task.outcome.checks]
    return f"{results.count(True)}/{len(results) - results.count(None)}" if results else ""
