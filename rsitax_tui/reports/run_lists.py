"""The lists in a run's report, such as its tasks and stages: the columns of each, and its table."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import percent
from rsitax_tui.journal.events import Outcome
from rsitax_tui.ledger.curves import Block, learning_curve
from rsitax_tui.ledger.diagnostics import (
    Finding,
    diagnostics,
    proposal_free,
    what_ifs,
    what_ifs_and_their_sum,
)
from rsitax_tui.ledger.parts import Artifact, Stage, Task, Update
from rsitax_tui.ledger.reach import part_reach
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.ledger.skills import skill_uses
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.ledger.use import artifact_use, split_by_use
from rsitax_tui.reports.columns import Column, Columns, Record, attributes
from rsitax_tui.reports.own_files import SKILL
from rsitax_tui.reports.rows import TaxRow, tax_by_finding, tax_by_stage, update_reason, update_result
from rsitax_tui.reports.tables import Table
from rsitax_tui.reports.wording import about, cost, exact_tokens, readable, share, share_of_tax

_BY_USE = ("used", "pending", "unused")


def _if_any(spend: Tally) -> str:
    return exact_tokens(spend) if spend.tokens else ""


_TOKENS: Column[Any] = Column(
    "tokens", "tokens>", lambda row: row.spend.tokens, lambda row: exact_tokens(row.spend)
)
_ESTIMATED: Column[Any] = Column("estimated", value=lambda row: row.spend.total.estimated)
_SPEND = Columns[TaxRow[Any]](
    _TOKENS,
    Column("share", "of tax>", format=lambda row: row.share),
    Column("used", "used>", format=lambda row: _if_any(row.use.used)),
    Column("unused", "unused>", lambda row: row.use.unused.tokens, lambda row: _if_any(row.use.unused)),
    Column(
        "pending", "not used yet>", lambda row: row.use.pending.tokens, lambda row: _if_any(row.use.pending)
    ),
    _ESTIMATED,
)


def _outcome(task: Task) -> Outcome:
    assert task.outcome, "only tasks that have ended are listed"
    return task.outcome


def _ending(task: Task) -> str:
    outcome = _outcome(task)
    return outcome.error or outcome.ending.replace("_", " ").replace("completed", "")


def _changed(key: str, count: str) -> Column[Task]:
    return Column(key, value=lambda task: getattr(_outcome(task).changes, count, None))


TASK = Columns[Task](
    Column("position", "#>", lambda task: task.position),
    *attributes("chain"),
    Column("name", "task", lambda task: task.name),
    Column("scored", value=lambda task: not task.aborted),
    Column(
        "solved",
        "outcome",
        lambda task: task.solved,
        lambda task: "not scored" if task.aborted else task.status,
    ),
    Column("turns", "turns>", lambda task: _outcome(task).turns),
    _TOKENS,
    Column("error", value=lambda task: _outcome(task).error),
    _ESTIMATED,
    Column("ending", "ending", lambda task: _outcome(task).ending, _ending),
    Column(
        "version",
        "state",
        lambda task: task.version and task.version.number,
        lambda task: f"v{task.version.number}" if task.version else "",
    ),
    Column("usd", value=lambda task: task.spend.usd),
    Column(
        "checks",
        "failed checks",
        lambda task: {name: result.passed for name, result in _outcome(task).checks.items()},
        lambda task: " ".join(name for name, each in _outcome(task).checks.items() if each.passed is False),
    ),
    _changed("files_changed", "files"),
    _changed("lines_added", "added"),
    _changed("lines_removed", "removed"),
)


def _ended_tasks(run: Run) -> list[Task]:
    return [task for task in run.tasks if task.outcome]


def tasks_table(run: Run) -> Table:
    shown = TASK.choose(
        "position", "chain", "name", "solved", "turns", "tokens", "version", "checks", "ending"
    )
    shown = shown.hiding(chain=not run.several_chains, version=len(run.versions) == 1)
    return shown.table("Tasks", _ended_tasks(run), simulated=run.simulated, long=True)


UPDATE = Columns[Update](
    Column("number", "#>", format=lambda update: str(update.number)),
    Column("after", "after task>", lambda update: update.after),
    Column("changed", "result", lambda update: update.changed, update_result),
    _TOKENS,
    Column("state", value=lambda update: update.ended and update.ended.state.digest),
    _ESTIMATED,
    *attributes("chain"),
    Column("version", value=lambda update: update.version and update.version.number),
    *attributes("skipped"),
    Column("usd", value=lambda update: update.spend.usd if update.spend.tokens else None),
    Column("reason", "why", lambda update: update_reason(update) or None),
)


def updates_table(run: Run) -> Table:
    begun = [update for update in run.updates if update.status != "waiting"]
    shown = UPDATE.choose("number", "after", "tokens", "changed", "reason")
    return shown.table("Updates", begun, simulated=run.simulated, long=True)


STAGE = Columns[TaxRow[Stage]](
    Column("stage", "stage", lambda row: row.name, lambda row: readable(row.name)),
    Column(
        "category",
        "category",
        lambda row: row.subject.category.value,
        lambda row: row.subject.category.capitalize(),
    ),
    *_SPEND,
)


def stages_table(run: Run) -> Table:
    shown = STAGE.choose("stage", "category", "tokens", "share", *_BY_USE)
    return shown.table(
        "Stages", [row for row in tax_by_stage(run) if row.spend.tokens], simulated=run.simulated
    )


_CategoryRow = TaxRow[tuple[Category, ...]]
"""One category, or a sum of several. The tries that were cut short have none."""


def _of_work(row: _CategoryRow) -> str:
    spend = row.run.spend
    estimated = row.spend.estimated or spend.task.estimated
    return about(percent(spend.rate_of(*row.subject)), estimated) if row.subject else ""


CATEGORY = Columns[_CategoryRow](
    Column("category", "category", lambda row: row.subject[0].value, lambda row: row.name),
    *_SPEND,
    *(column.of(lambda row: row.spend.total) for column in attributes("input", "output")),
    Column(
        "cached",
        "cached>",
        lambda row: row.spend.total.cached,
        lambda row: f"{row.spend.total.cached:,}" if row.spend.total.cached else "",
    ),
    *(column.of(lambda row: row.spend.total) for column in attributes("reasoning", "calls")),
    Column(
        "usd",
        "dollars>",
        lambda row: row.spend.usd if row.run.priced else None,
        lambda row: cost(row.spend.total),
    ),
    Column("of_task", "of work>", format=_of_work),
    Column(
        "share_of_tax",
        "of tax>",
        lambda row: whole_score(row.run).share_of_tax(*row.subject),
        lambda row: share_of_tax(whole_score(row.run), *row.subject) if len(row.subject) == 1 else "",
    ),
)


def _categories(run: Run) -> list[_CategoryRow]:
    tax = run.spend.all_tax
    return [TaxRow(run, (each,), each.label.capitalize(), run.spend.only(each), tax) for each in Category]


def tokens_table(run: Run) -> Table:
    tax, rows = run.spend.all_tax, _categories(run)
    rows.append(TaxRow(run, tuple(TAX_CATEGORIES), "Tax", tax, tax))
    rows.append(TaxRow(run, tuple(Category), "Total", run.spend, tax))
    if run.spend.abandoned.tokens:
        rows.append(TaxRow(run, (), "of which cut short", run.spend.abandoned, tax))
    rows = [row for row in rows if row.spend.tokens]
    shown = CATEGORY.choose("category", "tokens", "of_task", "share_of_tax", *_BY_USE, "cached", "usd")
    return shown.hiding(usd=not run.priced).table("Tokens", rows, " ".join(_token_notes(run)), run.simulated)


def _token_notes(run: Run) -> Iterator[str]:
    tax, unused, fruitless = run.spend.all_tax, split_by_use(run).unused, proposal_free(run)
    if tax.tokens:
        yield f"{share(unused, tax)} of the tax is unused."
    if fruitless.tokens:
        yield f"{share(fruitless, tax)} of the tax went to searches that proposed nothing."
        yield "Such a search counts as used if the state that it re-tested stayed in use."
    if tax.tokens:
        yield "Used means given to a later task, not that it helped."
    if run.spend.abandoned.tokens:
        yield "Tries that were cut short are on the bill, but the rates leave them out."


ARTIFACT = Columns[TaxRow[Artifact]](
    Column("id", value=lambda row: row.subject.id),
    Column("chain", value=lambda row: row.subject.chain),
    *attributes("name"),
    Column("use", value=lambda row: artifact_use(row.run, row.subject)),
    *_SPEND,
    Column("used_by", value=lambda row: [task.position for task in row.subject.uses]),
    Column("verdict", value=lambda row: None if row.subject.verdict == "none" else row.subject.verdict),
    Column("reason", value=lambda row: row.subject.decision.reason if row.subject.decision else None),
)


def _artifacts(run: Run) -> list[TaxRow[Artifact]]:
    tax = run.spend.all_tax
    return [TaxRow(run, each, each.name, each.spend, tax) for each in run.artifacts.values()]


FINDING = Columns[TaxRow[Finding]](
    Column("rule", "relief", lambda row: row.subject.rule, lambda row: row.name),
    _TOKENS,
    Column(
        "pending",
        "undecided>",
        lambda row: row.subject.pending.tokens,
        lambda row: _if_any(row.subject.pending),
    ),
    _ESTIMATED,
    Column("cases", "cases>", lambda row: row.subject.cases, lambda row: f"{row.subject.cases:,}"),
    Column("share_of_tax", "of tax>", lambda row: row.subject.share_of_tax, lambda row: row.share),
    Column("rate_without", "tax rate then>", format=lambda row: row.remark),
)


def reliefs_table(run: Run) -> Table:
    rows = [row for row in tax_by_finding(run, what_ifs_and_their_sum(run)) if row.subject.cases]
    shown = FINDING.choose("rule", "cases", "tokens", "share_of_tax", "pending", "rate_without")
    shown = shown.headed(tokens="saves>")
    return shown.table("What --relief would have saved", rows, simulated=run.simulated)


BLOCK = Columns[Block](
    *attributes("first", "last", "tasks", "solved", "accuracy", "tokens", "tokens_per_task", "estimated")
)

LISTS: dict[str, Callable[[Run], list[Record]]] = {
    "tasks": lambda run: TASK.records(_ended_tasks(run)),
    "updates": lambda run: UPDATE.records(update for update in run.updates if update.ended),
    "learning_curve": lambda run: BLOCK.records(block for block in learning_curve([run]) if block.tasks),
    "stages": lambda run: STAGE.records(tax_by_stage(run)),
    "categories": lambda run: CATEGORY.records(_categories(run)),
    "artifacts": lambda run: ARTIFACT.records(_artifacts(run)),
    "skills": lambda run: SKILL.records(skill_uses(run)),
    "reach": lambda run: [asdict(part) for part in part_reach(run)],
    "diagnostics": lambda run: FINDING.records(tax_by_finding(run, diagnostics(run))),
    "what_ifs": lambda run: FINDING.records(tax_by_finding(run, what_ifs(run))),
}
"""By their keys in a run's JSON."""
