"""One run as plain data. Key names here are promised to scripts."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, TypeAlias

from rsitax_tui.core.categories import Category
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import turns_of
from rsitax_tui.ledger.caveats import run_caveats
from rsitax_tui.ledger.cost import Extra, Split, split_of
from rsitax_tui.ledger.curves import Block, learning_curve
from rsitax_tui.ledger.diagnostics import Finding, all_reliefs, diagnostics, what_ifs
from rsitax_tui.ledger.forecast import forecast
from rsitax_tui.ledger.inference import wilson_interval
from rsitax_tui.ledger.parts import Artifact, Task, Update
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.ledger.steps import Tally, usd_of
from rsitax_tui.ledger.use import artifact_use, split_by_use
from rsitax_tui.reports.own_files import skill_records
from rsitax_tui.reports.rows import update_reason

FORMAT = 1
_USAGE = ("input", "output", "cached", "cache_written", "reasoning", "estimated")

Record: TypeAlias = dict[str, Any]


def listing_record(run: Run) -> Record:
    return {
        "id": run.id,
        "path": str(run.path),
        "status": run.status,
        "started": timestamp(run.started_at),
        "stream": run.stream,
        "backbone": run.backbone,
        "agent": run.agent,
        "method": run.method.name,
        "simulated": run.simulated,
        "seed": run.spec.seed,
        "planned": len(run.tasks),
        "scored": run.scored,
        "solved": run.solved,
        "accuracy": run.accuracy,
        "tax_rate": run.tax_rate,
        "usd": run.usd,
        "tokens": _tokens(run),
        "abandoned_tokens": run.spend.abandoned.tokens,
        "name": run.name,
        "verify_share": whole_score(run).share_of_tax(Category.VERIFY),
    }


def run_record(run: Run) -> Record:
    outlook, together = forecast(run), all_reliefs(run)
    return {
        "format": FORMAT,
        **listing_record(run),
        "calls": run.spend.total.calls,
        "accuracy_interval": wilson_interval(run.solved, run.scored),
        "unused_share": split_by_use(run).unused_share,
        "seconds": round(run.elapsed_s(), 3),
        "reason": run.reason or None,
        "fork": run.fork and {"parent": run.fork.parent, "after": run.fork.after},
        "tasks": [_task(task) for task in run.tasks if task.outcome],
        "updates": [_update(update) for update in run.updates if update.ended],
        "usd_tax_rate": run.usd_tax_rate,
        **split_record("whole", split_of(run)),
        "oracle": run.is_oracle,
        "rules_change_at": [task.position for task in run.tasks if task.rules_change],
        "learning_curve": [_block(block) for block in learning_curve([run]) if block.tasks],
        "stages": [
            {"stage": stage.name, "category": stage.category.value, **_by_use(run, stage.spend)}
            for stage in run.stages.values()
        ],
        "categories": [_category(run, category) for category in Category],
        "artifacts": [_artifact(run, artifact) for artifact in run.artifacts.values()],
        "skills": skill_records(run),
        "taken": list(run.method.taken),
        "diagnostics": [_finding(finding) for finding in diagnostics(run)],
        "what_ifs": [_finding(finding) for finding in what_ifs(run)],
        "relief_saves": together.spend.tokens if together else 0,
        "forecast": outlook and asdict(outlook),
        "warnings": [notice.text for notice in run.notices if notice.kind == "warning"],
        "options": run.spec.model_dump(mode="json"),
        "models": {slot: model.model_dump(mode="json") for slot, model in run.started.models.items()},
        **provenance_record(run),
    }


def provenance_record(run: Run) -> Record:
    """What a reader needs in order to cite the run, beside its seed."""
    return {
        "parameters": run.method.parameters,
        "sandbox": run.started.sandbox,
        "versions": run.started.versions,
        "departures": [notice.text for notice in run.notices if notice.kind == "departure"],
        "caveats": [caveat.text for caveat in run_caveats(run)],
    }


def call_records(run: Run) -> Iterator[Record]:
    """One for each attempt at a model call. Their tokens add up to the run's total."""
    journal = Journal(run.path)
    for step in run.steps.values():
        started, artifact = step.started, run.artifact_of(step)
        for turn in turns_of(journal, journal.details((step.part_of or step).id, until=run.seq)):
            call, ended = turn.started, turn.ended
            if call is None or (ended is None and step.running) or not step.pays_for(turn.call):
                continue
            usage = turn.usage
            model = run.started.models.get(call.model, run.started.models["agent"])
            yield {
                "started": timestamp(turn.at),
                "step": step.id,
                "chain": started.chain,
                "position": started.position,
                "update": started.update,
                "stage": started.stage,
                "category": started.category.value,
                "artifact": artifact.id if artifact else None,
                "purpose": call.purpose,
                "model": usage.model or model.name,
                "tokens": usage.total,
                **{name: getattr(usage, name) for name in _USAGE},
                "usd": usd_of(spend_of(usage, model.price)),
                "abandoned": step.abandoned,
                "error": ended.error if ended else "The run ended before the reply came.",
            }


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")


def _tokens(run: Run) -> Record:
    split, total = split_by_use(run), run.spend.total
    return {
        **{category.value: spend.tokens for category, spend in run.spend.by_category.items()},
        "tax": run.spend.tax.tokens,
        "total": total.tokens,
        "unused": split.unused.tokens,
        "pending": split.pending.tokens,
        "estimated": total.estimated,
        "inherited": run.inherited.tokens,
    }


def _by_use(run: Run, spend: Tally) -> Record:
    split = split_by_use(run, spend)
    return {
        "tokens": spend.tokens,
        "unused": split.unused.tokens,
        "pending": split.pending.tokens,
        "estimated": spend.total.estimated,
    }


def _category(run: Run, category: Category) -> Record:
    spend = run.spend.by_category[category]
    return {
        "category": category.value,
        **_by_use(run, run.spend.only(category)),
        **{name: getattr(spend, name) for name in ("input", "output", "cached", "reasoning", "calls")},
        "usd": usd_of(spend) if run.priced else None,
        "share_of_tax": whole_score(run).share_of_tax(category),
    }


def _task(task: Task) -> Record:
    assert task.outcome and task.version
    return {
        "position": task.position,
        "chain": task.chain,
        "name": task.name,
        "scored": not task.aborted,
        "solved": task.solved,
        "turns": task.outcome.turns,
        "tokens": task.spend.tokens,
        "error": task.outcome.error,
        "estimated": task.spend.total.estimated,
        "ending": task.outcome.ending,
        "version": task.version.number,
        "usd": task.spend.usd,
    }


def _block(block: Block) -> Record:
    names = ("first", "last", "tasks", "solved", "accuracy", "tokens", "tokens_per_task", "estimated")
    return {name: getattr(block, name) for name in names}


def _update(update: Update) -> Record:
    assert update.ended and update.version
    return {
        "after": update.after,
        "changed": update.changed,
        "tokens": update.spend.tokens,
        "state": update.ended.state.digest,
        "estimated": update.spend.total.estimated,
        "chain": update.chain,
        "version": update.version.number,
        "skipped": update.skipped,
        "usd": update.spend.usd if update.spend.tokens else None,
        "reason": update_reason(update) or None,
    }


def _artifact(run: Run, artifact: Artifact) -> Record:
    decision = artifact.decision
    return {
        "id": artifact.id,
        "chain": artifact.chain,
        "name": artifact.name,
        "use": artifact_use(run, artifact),
        **_by_use(run, artifact.spend),
        "used_by": [task.position for task in artifact.uses],
        "verdict": None if artifact.verdict == "none" else artifact.verdict,
        "reason": decision.reason if decision else None,
    }


def _finding(finding: Finding) -> Record:
    return {
        "rule": finding.rule,
        "tokens": finding.spend.tokens,
        "pending": finding.pending.tokens,
        "estimated": finding.spend.total.estimated,
        "cases": finding.cases,
        "share_of_tax": finding.share_of_tax,
    }


def split_record(prefix: str, extra: Extra) -> Record:
    def parts(split: Split, digits: int | None) -> Record:
        return {part: round(getattr(split, part), digits) for part in ("tax", "carry", "work", "total")}

    return {
        f"{prefix}_tokens": parts(extra.tokens, None),
        f"{prefix}_usd": extra.usd and parts(extra.usd, 10),
        f"{prefix}_seconds": parts(extra.seconds, 3),
    }
