"""The report on several runs."""

from collections.abc import Iterator, Sequence

from rsitax_tui.core.figures import UNDEFINED, counted, percent, short_count
from rsitax_tui.ledger.comparison import Comparison, compare
from rsitax_tui.ledger.pairing import VERDICT_LABELS, BreakEven, Pairing, p_text, pairings
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import studies
from rsitax_tui.reports.run_tables import run_notes
from rsitax_tui.reports.study_tables import study_tables
from rsitax_tui.reports.tables import FEW_RUNS, Report, Table, accuracy_text, marked, signed, usd_text


def comparison_report(runs: Sequence[Run]) -> Report:
    comparison = compare(runs)
    labels = {lane.run: lane.label for lane in comparison.lanes}
    paired = [(labels[run], labels[base], pairing) for run, base, pairing in pairings(runs)]
    long, simulated = len(runs) > FEW_RUNS, comparison.simulated
    tables = [
        _runs(comparison, long),
        _gains(paired, simulated, long),
        _costs(paired, simulated, long),
        *(table for study in studies(runs) for table in study_tables(study)),
    ]
    return Report(f"{counted(len(runs), 'run')} · {comparison.title}", tables, list(_notes(runs, paired)))


def _notes(runs: Sequence[Run], paired: Sequence[tuple[str, str, Pairing]]) -> Iterator[str]:
    for run in runs:
        yield from run_notes(run)
    for _, _, pairing in paired:
        yield from (f"Not comparable: {caveat}" for caveat in pairing.caveats)
    if unfinished := sum(run.status != "finished" for run in runs):
        yield f"Unfinished, and so left out of the tables by method: {counted(unfinished, 'run')}."


def _runs(comparison: Comparison, long: bool) -> Table:
    mixed = comparison.simulated and not all(lane.simulated for lane in comparison.lanes)
    priced = any(lane.whole.usd is not None for lane in comparison.lanes)
    rows = []
    for lane in comparison.lanes:
        score = lane.whole
        rows.append(
            [
                lane.label,
                "simulated" if mixed and lane.simulated else "",
                "" if lane.status == "finished" else f"{lane.status} at {score.tasks}/{lane.planned}",
                f"{score.solved}/{score.tasks}",
                accuracy_text(score),
                *(
                    marked(short_count(n), score.estimated)
                    for n in (score.task_tokens, score.tax_tokens, score.total)
                ),
                marked(percent(score.tax_rate), score.estimated),
                usd_text(score.usd, score.estimated) if priced else "",
                "yes" if lane.on_frontier else "",
            ]
        )
    header = ("run", "", "status", "solved>", "accuracy (95%)>", "task>", "tax>", "total>", "rate>")
    note = "On the frontier: no other run solved as many of the same tasks for fewer tokens."
    note *= any(lane.on_frontier for lane in comparison.lanes)
    return Table("Runs", (*header, "dollars>", "frontier"), rows, note, comparison.simulated, long)


def _gains(paired: Sequence[tuple[str, str, Pairing]], simulated: bool, long: bool) -> Table:
    rows = [
        [
            label,
            baseline,
            f"{pairing.score.tasks}" + (f" after {pairing.since}" if pairing.since else ""),
            str(len(pairing.tasks["only_run"])),
            str(len(pairing.tasks["only_baseline"])),
            _p(pairing.p_by_task),
            _p(pairing.p_by_chain),
            VERDICT_LABELS[pairing.verdict],
        ]
        for label, baseline, pairing in paired
        if pairing.tasks
    ]
    header = ("run", "against", "tasks>", "won>", "lost>", "p by task>", "p by chain>", "verdict")
    note = "Won and lost count the tasks that only one of the two solved. The tests are exact and two-sided."
    return Table("Paired accuracy", header, rows, note, simulated, long)


def _p(p: float | None) -> str:
    return "" if p is None else p_text(p).removeprefix("p ").removeprefix("= ")


def _costs(paired: Sequence[tuple[str, str, Pairing]], simulated: bool, long: bool) -> Table:
    def amount(tokens: float | None, pairing: Pairing) -> str:
        return (
            UNDEFINED
            if tokens is None
            else marked(signed(short_count(abs(tokens)), tokens), pairing.estimated)
        )

    rows = [
        [
            label,
            baseline,
            signed(str(abs(pairing.extra_solved)), pairing.extra_solved),
            amount(pairing.net_premium, pairing),
            ""
            if (usd := pairing.usd_premium) is None
            else marked(signed(usd_text(abs(usd)), usd), pairing.estimated),
            amount(pairing.tokens_per_extra_task, pairing),
            _break_even(pairing.break_even),
        ]
        for label, baseline, pairing in paired
        if pairing.score.tasks
    ]
    header = ("run", "against", "solved>", "net premium>", "dollars>", "per extra task>", "tax paid back")
    note = "Payback takes the measured accuracies at face value, even where they differ only by noise."
    return Table("Paired cost", header, rows, note, simulated, long)


def _break_even(break_even: BreakEven) -> str:
    if break_even.tasks is not None:
        return f"after {counted(break_even.tasks, 'task')}"
    return {"never": "never", "no_tax": "no tax"}.get(break_even.outcome, UNDEFINED)
