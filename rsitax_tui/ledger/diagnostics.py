"""Diagnostics and what-ifs: sums of the spend that a method itself flagged as unable to matter."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from rsitax_tui.core.categories import TAX_CATEGORIES
from rsitax_tui.journal.events import RuleInfo, StepId
from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step, Tally
from rsitax_tui.ledger.use import artifact_use


@dataclass(frozen=True)
class Finding:
    """Findings overlap, so they do not add up to the tax or to each other."""

    rule: str
    label: str
    spend: Tally
    pending: Tally
    """Will count too, unless its artifact is used before the chain ends."""
    cases: int
    share_of_tax: float | None
    tax_rate_without: float | None


def diagnostics(run: Run) -> list[Finding]:
    return _findings(run, "diagnostic")


def what_ifs(run: Run) -> list[Finding]:
    """What each relief would have saved, in the updates as they happened."""
    return _findings(run, "relief")


def all_reliefs(run: Run) -> Finding | None:
    """What they would have saved together, with a step that two of them flag counted once."""
    rules = {rule.name for rule in _rules(run, "relief")}
    return _finding(run, rules, "relief", "All reliefs together") if rules else None


def what_ifs_and_their_sum(run: Run) -> list[Finding]:
    each = what_ifs(run)
    return [*each, together] if len(each) > 1 and (together := all_reliefs(run)) else each


def proposal_free(run: Run) -> Tally:
    """The spend of searches that proposed nothing."""
    return _finding(run, {"proposal_free_search"}, "", "").spend


def _rules(run: Run, kind: Literal["diagnostic", "relief"]) -> list[RuleInfo]:
    return [rule for rule in run.method.rules if rule.kind == kind]


def _findings(run: Run, kind: Literal["diagnostic", "relief"]) -> list[Finding]:
    return [_finding(run, {rule.name}, rule.name, rule.label) for rule in _rules(run, kind)]


@lru_cache(1)
def _by_receipt(run: Run, revision: int) -> dict[str, list[Step]]:
    """One screen asks several times, so the answer is kept until the run's `revision` changes."""
    steps: dict[str, list[Step]] = {receipt: [] for flag in run.flags for receipt in flag.receipts}
    for step in run.spend.steps if steps else ():
        if not step.scored:
            started = step.started
            if started.key in steps:
                steps[started.key].append(step)
            if started.thread and started.thread in steps:
                steps[started.thread].append(step)
    return steps


def _finding(run: Run, rules: set[str], name: str, label: str) -> Finding:
    steps = _by_receipt(run, run.revision)
    settled: set[StepId] = set()
    pending: set[StepId] = set()
    cases = 0
    for flag in run.flags:
        if flag.rule not in rules:
            continue
        use = artifact_use(run, run.artifact(flag.unless_used)) if flag.unless_used else "unused"
        flagged = {step.id for receipt in flag.receipts for step in steps[receipt]}
        if use == "pending":
            pending |= flagged
        elif use == "unused" and flagged:
            settled |= flagged
            cases += 1
    spend, waiting = (Tally(run.steps[step] for step in sorted(ids)) for ids in (settled, pending - settled))
    tax = run.spend.tax.tokens
    rate_without = run.spend.rate_of(*TAX_CATEGORIES, without=spend)
    return Finding(name, label, spend, waiting, cases, ratio(spend.tokens, tax), rate_without)
