"""The tables behind a decision: the extra spend, the whole cost, and what a month would cost."""

from collections.abc import Iterable, Sequence

from rsitax_tui.core.figures import UNDEFINED, dollars, percent, short_count
from rsitax_tui.ledger.cost import split_of
from rsitax_tui.ledger.pairing import pair
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, summed
from rsitax_tui.reports.tables import Table
from rsitax_tui.reports.verdicts import COST_NOTE, VerdictText, cost_rows
from rsitax_tui.reports.wording import about


def extra_spend_table(texts: Sequence[VerdictText]) -> Table:
    rows = []
    for text in (text for text in texts if text.verdict.tasks):
        costs = text.costs
        for number, unit in enumerate(("tokens", "dollars")):
            if all(figures := [getattr(row, unit) for row in costs]):
                rows.append(["" if number else text.title, unit, *figures])
    header = ("", "", "tax>", "carrying>", "rest of the work>", "total>")
    return Table("Extra spend", header, rows, COST_NOTE, any(text.simulated for text in texts))


def whole_cost_table(run: Run) -> Table:
    costs = cost_rows(split_of(run), run.spend.estimated, difference=False)
    rows = [[row.name, row.tokens, row.dollars] for row in costs if row.tokens != "0" and not run.is_plain]
    return Table("Whole cost", ("part", "tokens>", "dollars>"), rows, COST_NOTE, run.simulated)


def monthly_scores(texts: Sequence[VerdictText]) -> Iterable[tuple[str, Score]]:
    """Each baseline and method, on the tasks of their verdict."""
    for text in texts:
        pairings = [pair(run, baseline) for run, baseline in text.verdict.pairs]
        setting = f" · {text.setting}" if text.setting else ""
        yield text.baseline + setting, summed([pairing.baseline for pairing in pairings])
        yield text.method + setting, summed([pairing.score for pairing in pairings])


def monthly_table(scores: Iterable[tuple[str, Score]], tasks_per_month: int | None, simulated: bool) -> Table:
    """Empty unless the user has said how large a month is."""
    if not tasks_per_month:
        return Table("What it costs", (), [])

    def amount(score: Score, share: float | None) -> str:
        if share is None:
            return UNDEFINED
        text = (
            f"{short_count(score.total * share)} tokens" if score.usd is None else dollars(score.usd * share)
        )
        return about(text, score.estimated)

    rows = [
        (
            label,
            f"{score.solved}/{score.tasks}",
            percent(score.accuracy),
            amount(score, 1 / score.solved if score.solved else None),
            amount(score, tasks_per_month / score.tasks),
            f"{tasks_per_month * score.solved / score.tasks:,.0f}",
        )
        for label, score in scores
        if score.tasks
    ]
    month = f"a month of {tasks_per_month:,} tasks>"
    header = ("run", "solved>", "accuracy>", "per solved task>", month, "of them solved>")
    note = "Everything is counted, and the month goes on as these tasks went, with updates at the same pace."
    return Table("What it costs", header, list(dict.fromkeys(rows)), note, simulated)
