"""The parts of a run's tax, as rows for a table, for the bars of the HTML page and for the screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from rsitax_tui.core.figures import percent
from rsitax_tui.journal.events import Decided
from rsitax_tui.ledger.diagnostics import Finding
from rsitax_tui.ledger.parts import Artifact, Stage, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.ledger.use import (
    PAYOFF_LABELS,
    Payoff,
    Split,
    most_expensive_unused,
    payoff_of,
    split_by_payoff,
    split_by_use,
)
from rsitax_tui.reports.wording import about, share, tokens

Subject = TypeVar("Subject")


@dataclass(frozen=True)
class TaxRow(Generic[Subject]):
    """A part of a run's tax."""

    run: Run
    subject: Subject
    name: str
    spend: Tally
    whole: Tally
    remark: str = ""

    @cached_property
    def use(self) -> Split:
        return split_by_use(self.run, self.spend)

    @property
    def tokens(self) -> str:
        return tokens(self.spend)

    @property
    def share(self) -> str:
        return share(self.spend, self.whole)


def tax_by_update(run: Run) -> list[TaxRow[Update | None]]:
    """With a last row, which has no update, for what was paid while tasks were briefed."""
    tax = run.spend.all_tax
    rows: list[TaxRow[Update | None]] = [
        TaxRow(run, update, f"update {update.number}", update.spend, tax, update_result(update))
        for update in run.updates
        if update.status != "waiting"
    ]
    if briefings := [step for task in run.tasks for step in task.briefing.steps]:
        rows.append(TaxRow(run, None, "briefings", Tally(briefings), tax))
    return rows


def update_result(update: Update) -> str:
    return f"v{update.version.number}" if update.changed and update.version else update.status


def update_reason(update: Update) -> str:
    def weight(decision: Decided) -> tuple[bool, bool]:
        return decision.verdict == "deployed" and update.changed, decision.verdict != "none"

    decisive = max(reversed(update.decisions), key=weight, default=None)
    return update.skipped or (decisive.reason if decisive else "")


def tax_by_stage(run: Run) -> list[TaxRow[Stage]]:
    tax = run.spend.all_tax
    return [TaxRow(run, stage, stage.name, stage.spend, tax) for stage in run.stages.values()]


def tax_by_payoff(run: Run) -> list[TaxRow[Payoff]]:
    """What the tax bought. The row for what was used stays even when nothing was."""
    tax = run.spend.all_tax
    parts = split_by_payoff(run).items() if tax.tokens else ()
    return [
        TaxRow(run, payoff, PAYOFF_LABELS[payoff], spend, tax)
        for payoff, spend in parts
        if spend.tokens or payoff == "used"
    ]


def unused_tax(run: Run) -> str | None:
    """The share of the tax that no later task was given, such as "36%". None without a tax."""
    tax = run.spend.all_tax
    return share(split_by_use(run).unused, tax) if tax.tokens else None


def unused_artifacts(run: Run, most: int) -> list[TaxRow[Artifact]]:
    tax, rows = run.spend.all_tax, []
    for artifact, spend in most_expensive_unused(run)[:most]:
        payoff = payoff_of(run, artifact)
        why = "after its last use" if payoff == "used" else PAYOFF_LABELS[payoff]
        rows.append(TaxRow(run, artifact, artifact.name, spend, tax, why))
    return rows


def tax_by_finding(run: Run, findings: Sequence[Finding]) -> list[TaxRow[Finding]]:
    """Each row's remark is the tax rate that the run would have had without that spend."""
    tax, estimated = run.spend.all_tax, run.spend.estimated
    return [
        TaxRow(
            run,
            finding,
            finding.label,
            finding.spend,
            tax,
            about(percent(finding.tax_rate_without), estimated),
        )
        for finding in findings
    ]


def most_expensive_first(rows: Sequence[TaxRow[Subject]]) -> list[TaxRow[Subject]]:
    return sorted(rows, key=lambda row: -row.spend.tokens)
