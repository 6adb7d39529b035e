"""The report on one run."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import counted, dollars, duration, percent, short_count
from rsitax_tui.ledger.caveats import pooled_caveats
from rsitax_tui.ledger.curves import learning_curve, rule_changes
from rsitax_tui.ledger.diagnostics import Finding, diagnostics, proposal_free, what_ifs_and_their_sum
from rsitax_tui.ledger.forecast import Range, forecast
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.ledger.use import USE_LABELS, artifact_use, split_by_use
from rsitax_tui.reports.own_files import skills_table
from rsitax_tui.reports.rows import (
    ScoreRow,
    TaxRow,
    tax_by_finding,
    tax_by_stage,
    tax_by_update,
    update_reason,
)
from rsitax_tui.reports.tables import Report, Table
from rsitax_tui.reports.verdict_tables import monthly_table, whole_cost_table
from rsitax_tui.reports.wording import about, cost, exact_tokens, share, share_of_tax, tax_rate

# A curve with more points than this reads better as a chart.
_MOST_BLOCKS = 10
_USE_COLUMNS = ("used>", "not used yet>", "unused>")


def run_report(run: Run, tasks_per_month: int) -> Report:
    tables = [
        _result(run),
        monthly_table([(run.label, whole_score(run))], tasks_per_month, run.simulated),
        whole_cost_table(run),
        skills_table([run]),
        *(make(run) for make in (_tokens, _stages, _diagnostics, _what_ifs, _forecast)),
        *learning_tables({run.label: [run]}),
        *(make(run) for make in (_tasks, _updates, _artifacts)),
    ]
    title = " · ".join(filter(None, [run.name, run.label, run.stream, run.solver, f"seed {run.spec.seed}"]))
    return Report(title, tables, report_notes([run]))


def report_notes(runs: Sequence[Run]) -> list[str]:
    notes = [caveat.text for caveat in pooled_caveats(list(zip(run_labels(runs), runs, strict=True)))]
    methods: dict[str, list[str]] = {}
    for run in runs:
        for text in {notice.text: None for notice in run.notices if notice.kind == "departure"}:
            methods.setdefault(text, []).append(run.label)
    for text, labels in methods.items():
        whose = f" ({', '.join(dict.fromkeys(labels))})" * (len(labels) < len(runs))
        notes.append(f"Departs from the paper{whose}: {text}")
    return notes


def learning_tables(groups: Mapping[str, Sequence[Run]]) -> list[Table]:
    """The learning curves of runs on one stream. Each row pools the runs of one label."""
    runs = [run for group in groups.values() for run in group]
    curves = {label: learning_curve(group, beside=runs) for label, group in groups.items()}
    blocks = next(iter(curves.values()))
    if not 2 <= len(blocks) <= _MOST_BLOCKS:
        return []
    solved = [
        [label, *(f"{b.solved}/{b.tasks}" * bool(b.tasks) for b in curve)] for label, curve in curves.items()
    ]
    tokens = [
        [label, *(about(short_count(b.tokens_per_task or 0), b.estimated) * bool(b.tasks) for b in curve)]
        for label, curve in curves.items()
    ]
    header = ("tasks of each chain" if runs[0].several_chains else "tasks", *(f"{b.name}>" for b in blocks))
    note = " ".join(f"The rules change at task {number}." for number in rule_changes(runs))
    simulated = any(run.simulated for run in runs)
    return [
        Table("Solved along the stream", header, solved, note, simulated),
        Table("Tokens per task, before tax", header, tokens, note, simulated),
    ] * any(run.done for run in runs)


def _result(run: Run) -> Table:
    total, errors = run.spend.total, sum(task.status == "error" and not task.aborted for task in run.tasks)
    partial = (
        "" if run.status == "finished" else f", partial: {run.done} of {counted(len(run.tasks), 'task')}"
    )
    score = ScoreRow.of(whole_score(run))
    usd_rate = about(percent(run.usd_tax_rate), total.estimated)
    in_dollars = f" of tokens, {usd_rate} of dollars" * bool(run.usd_tax_rate)
    ungraded = f"; {errors} without a grade" if errors else ""
    ungraded += f"; {run.done - run.scored} more not scored" if run.done > run.scored else ""
    rows = [
        ("run", f"{run.id} · {run.status}{partial} · {duration(run.elapsed_s())}"),
        ("because", run.reason),
        ("solved", f"{score.solved} · {score.accuracy} {score.interval}{ungraded}"),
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


def _by_use(run: Run, spend: Tally) -> list[str]:
    split = split_by_use(run, spend)
    return [exact_tokens(part) if part.tokens else "" for part in (split.used, split.pending, split.unused)]


def _tokens(run: Run) -> Table:
    work, score = run.spend.only(Category.TASK), whole_score(run)

    def row(name: str, spend: Tally, *categories: Category) -> list[str]:
        usd = cost(spend.total) if run.priced else ""
        cached = f"{spend.total.cached:,}" if spend.total.cached else ""
        rate = about(percent(run.spend.rate_of(*categories)), spend.estimated or work.estimated)
        shares = rate if categories else "", share_of_tax(score, *categories) if len(categories) == 1 else ""
        return [name, exact_tokens(spend), *shares, *_by_use(run, spend), cached, usd]

    rows = [
        row("Task", work, Category.TASK),
        *(row(category.capitalize(), run.spend.only(category), category) for category in TAX_CATEGORIES),
        row("Tax", run.spend.all_tax, *TAX_CATEGORIES),
        row("Total", run.spend, *Category),
        *([row("of which cut short", abandoned)] if (abandoned := run.spend.abandoned).tokens else []),
    ]
    header = ("category", "tokens>", "of task>", "of tax>", *_USE_COLUMNS, "cached>", "dollars>")
    return Table("Tokens", header, rows, " ".join(_token_notes(run)), run.simulated)


def _token_notes(run: Run) -> Iterator[str]:
    tax, unused, fruitless = run.spend.all_tax, split_by_use(run).unused, proposal_free(run)
    if unused.tokens or (tax.tokens and not fruitless.tokens):
        yield f"{share(unused, tax)} of the tax is unused."
    if fruitless.tokens:
        yield f"{share(fruitless, tax)} of the tax went to searches that proposed nothing."
        yield "Such a search counts as used if the state that it re-tested stayed in use."
    if tax.tokens:
        yield "Used means given to a later task, not that it helped."
    if run.spend.abandoned.tokens:
        yield "Tries that were cut short are on the bill, but the rates leave them out."


def _stages(run: Run) -> Table:
    rows = [
        [
            row.name,
            row.subject.category.capitalize(),
            exact_tokens(row.spend),
            row.share,
            *_by_use(run, row.spend),
        ]
        for row in tax_by_stage(run)
    ]
    header = ("stage", "category", "tokens>", "of tax>", *_USE_COLUMNS)
    return Table("Stages", header, rows, simulated=run.simulated)


def _finding(row: TaxRow[Finding]) -> list[str]:
    pending = exact_tokens(row.subject.pending) if row.subject.pending.tokens else ""
    return [row.name, f"{row.subject.cases:,}", exact_tokens(row.spend), row.share, pending]


def _diagnostics(run: Run) -> Table:
    rows = [_finding(row) for row in tax_by_finding(run, diagnostics(run))]
    header = ("diagnostic", "cases>", "tokens>", "of tax>", "undecided>")
    return Table("Diagnostics", header, rows, simulated=run.simulated)


def _what_ifs(run: Run) -> Table:
    rows = [[*_finding(row), row.remark] for row in tax_by_finding(run, what_ifs_and_their_sum(run))]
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
    rows = [
        [
            str(task.position),
            task.chain if run.several_chains else "",
            task.name,
            "not scored" if task.aborted else task.status,
            str(task.outcome.turns),
            exact_tokens(task.spend),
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
        [str(update.number), str(update.after), exact_tokens(row.spend), row.remark, update_reason(update)]
        for row in tax_by_update(run)
        if (update := row.subject)
    ]
    header = ("#>", "after task>", "tokens>", "result", "why")
    return Table("Updates", header, rows, simulated=run.simulated, long=True)


def _artifacts(run: Run) -> Table:
    rows = [
        [
            artifact.chain if run.several_chains else "",
            artifact.name,
            artifact.verdict.replace("none", ""),
            USE_LABELS[artifact_use(run, artifact)],
            str(len(artifact.uses) or ""),
            exact_tokens(artifact.spend),
            *_by_use(run, artifact.spend),
        ]
        for artifact in run.artifacts.values()
        if artifact.spend.tokens or artifact.proposal
    ]
    header = ("chain", "artifact", "verdict", "use", "tasks>", "tokens>", *_USE_COLUMNS)
    return Table("Artifacts", header, rows, simulated=run.simulated, long=True)
