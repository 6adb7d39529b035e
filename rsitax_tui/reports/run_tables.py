"""The report on one run."""

from collections.abc import Callable, Iterator, Sequence

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import counted, dollars, duration, percent, short_count
from rsitax_tui.journal.events import Decided
from rsitax_tui.ledger.flags import Finding, all_reliefs, diagnostics, what_ifs
from rsitax_tui.ledger.forecast import Range, forecast
from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.parts import Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.ledger.use import USE_LABELS, artifact_use, split_by_use
from rsitax_tui.reports.tables import (
    SIMULATED_NOTE,
    Report,
    Table,
    accuracy_text,
    marked,
    tokens_text,
    usd_text,
)

_USE_COLUMNS = ("used>", "not used yet>", "unused>")


def run_report(run: Run) -> Report:
    makers = (_result, _tokens, _stages, _diagnostics, _what_ifs, _forecast, _tasks, _updates, _artifacts)
    return Report(run_title(run), [make(run) for make in makers], list(run_notes(run)))


def run_title(run: Run) -> str:
    return f"{run.method.label} · {run.stream} · {run.backbone} · seed {run.spec.seed}"


def run_notes(run: Run) -> Iterator[str]:
    if run.simulated:
        yield SIMULATED_NOTE
    if run.method.experimental:
        yield f"{run.method.label} is experimental: no real model has shown its benefit yet."
    for notice in run.notices:
        yield f"{'Warning' if notice.kind == 'warning' else 'Departs from the paper'}: {notice.text}"


def _result(run: Run) -> Table:
    total, errors = run.spend.total, sum(task.status == "error" for task in run.tasks)
    partial = (
        "" if run.status == "finished" else f", partial: {run.done} of {counted(len(run.tasks), 'task')}"
    )
    ungraded = f"; {errors} without a grade" if errors else ""
    rows = [
        ("run", f"{run.id} · {run.status}{partial} · {duration(run.elapsed_s())}"),
        ("because", run.reason),
        ("solved", f"{run.solved}/{run.done} · {accuracy_text(whole_score(run))}{ungraded}"),
        ("tax rate", marked(percent(run.tax_rate), total.estimated)),
        ("tokens", f"{tokens_text(run.spend)} in {counted(total.calls, 'call')}"),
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
        return f"{usd_text(total.usd, total.estimated)}, and {total.unpriced:,} tokens of unknown price"
    return usd_text(run.usd, total.estimated)


def _by_use(run: Run, spend: Tally) -> list[str]:
    split = split_by_use(run, spend)
    return [tokens_text(part) if part.tokens else "" for part in (split.used, split.pending, split.unused)]


def _tokens(run: Run) -> Table:
    work = run.spend.only(Category.TASK)

    def row(name: str, spend: Tally) -> list[str]:
        rate = marked(percent(spend.share_of(work)), spend.estimated or work.estimated)
        usd = usd_text(spend.usd, spend.estimated) if run.priced else ""
        cached = f"{spend.total.cached:,}" if spend.total.cached else ""
        return [name, tokens_text(spend), rate, *_by_use(run, spend), cached, usd]

    rows = [
        row("Task", work),
        *(row(category.capitalize(), run.spend.only(category)) for category in TAX_CATEGORIES),
        row("Tax", run.spend.all_tax),
        row("Total", run.spend),
    ]
    share = split_by_use(run).unused_share
    note = f"{percent(share)} of the tax is unused. Used means given to a later task, not that it helped."
    header = ("category", "tokens>", "of task>", *_USE_COLUMNS, "cached>", "dollars>")
    return Table("Tokens", header, rows, "" if share is None else note, run.simulated)


def _stages(run: Run) -> Table:
    tax = run.spend.tax
    rows = [
        [
            stage.name,
            stage.category.capitalize(),
            tokens_text(stage.spend),
            marked(percent(ratio(stage.spend.tokens, tax.tokens)), tax.estimated),
            *_by_use(run, stage.spend),
        ]
        for stage in run.stages.values()
    ]
    header = ("stage", "category", "tokens>", "of tax>", *_USE_COLUMNS)
    return Table("Stages", header, rows, simulated=run.simulated)


def _finding_rows(run: Run, findings: Sequence[Finding]) -> list[list[str]]:
    return [
        [
            finding.label,
            f"{finding.cases:,}",
            tokens_text(finding.spend),
            marked(percent(finding.share_of_tax), run.spend.tax.estimated),
            tokens_text(finding.pending) if finding.pending.tokens else "",
        ]
        for finding in findings
    ]


def _diagnostics(run: Run) -> Table:
    header = ("diagnostic", "cases>", "tokens>", "of tax>", "undecided>")
    return Table("Diagnostics", header, _finding_rows(run, diagnostics(run)), simulated=run.simulated)


def _what_ifs(run: Run) -> Table:
    findings = what_ifs(run)
    if len(findings) > 1 and (together := all_reliefs(run)):
        findings.append(together)
    rows = [
        [*row, marked(percent(finding.tax_rate_without), run.spend.estimated)]
        for row, finding in zip(_finding_rows(run, findings), findings, strict=True)
    ]
    header = ("relief", "cases>", "saves>", "of tax>", "undecided>", "tax rate then>")
    return Table("What --relief would have saved", header, rows, simulated=run.simulated)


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
        note = 'Read these as "at least": no whole update has been measured yet.' * outlook.open_ended
    return Table("Forecast for the whole stream", ("", "low>", "likely>", "high>"), rows, note, run.simulated)


def _tasks(run: Run) -> Table:
    several_chains = run.tasks[0].chain != run.tasks[-1].chain
    rows = [
        [
            str(task.position),
            task.chain if several_chains else "",
            task.name,
            task.status,
            str(task.outcome.turns),
            tokens_text(task.spend),
            f"v{task.version.number}" if task.version and len(run.versions) > 1 else "",
            task.outcome.error or task.outcome.ending.replace("_", " ").replace("completed", ""),
        ]
        for task in run.tasks
        if task.outcome
    ]
    header = ("#>", "chain", "task", "outcome", "turns>", "tokens>", "state", "ending")
    return Table("Tasks", header, rows, simulated=run.simulated, long=True)


def _updates(run: Run) -> Table:
    rows = [
        [
            str(update.number),
            str(update.after),
            tokens_text(update.spend),
            f"v{update.version.number}" if update.changed and update.version else update.status,
            update_reason(update),
        ]
        for update in run.updates
        if update.status != "waiting"
    ]
    header = ("#>", "after task>", "tokens>", "result", "why")
    return Table("Updates", header, rows, simulated=run.simulated, long=True)


def update_reason(update: Update) -> str:
    def weight(decision: Decided) -> tuple[bool, bool]:
        return decision.verdict == "deployed" and update.changed, decision.verdict != "none"

    decisive = max(reversed(update.decisions), key=weight, default=None)
    return update.skipped or (decisive.reason if decisive else "")


def _artifacts(run: Run) -> Table:
    several_chains = run.tasks[0].chain != run.tasks[-1].chain
    rows = [
        [
            artifact.chain if several_chains else "",
            artifact.name,
            artifact.verdict.replace("none", ""),
            USE_LABELS[artifact_use(run, artifact)],
            str(len(artifact.uses) or ""),
            tokens_text(artifact.spend),
            *_by_use(run, artifact.spend),
        ]
        for artifact in run.artifacts.values()
        if artifact.spend.tokens or artifact.proposal
    ]
    header = ("chain", "artifact", "verdict", "use", "tasks>", "tokens>", *_USE_COLUMNS)
    return Table("Artifacts", header, rows, simulated=run.simulated, long=True)
