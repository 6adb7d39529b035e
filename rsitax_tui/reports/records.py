"""Reports as plain data. Key names here are promised to scripts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import turns_of
from rsitax_tui.ledger.caveats import run_caveats
from rsitax_tui.ledger.cost import split_of
from rsitax_tui.ledger.diagnostics import all_reliefs
from rsitax_tui.ledger.forecast import forecast
from rsitax_tui.ledger.grid import grids
from rsitax_tui.ledger.inference import wilson_interval
from rsitax_tui.ledger.labels import variant_labels
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import usd_of
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.use import split_by_use
from rsitax_tui.reports.columns import Record
from rsitax_tui.reports.grid_tables import CELL, cell_rows, mean_records
from rsitax_tui.reports.own_files import PART
from rsitax_tui.reports.run_columns import RUN, timestamp
from rsitax_tui.reports.run_lists import LISTS
from rsitax_tui.reports.verdict_columns import PAIR, VERDICT, by_variant, pair_rows, split_columns

FORMAT = 1
_USAGE = ("input", "output", "cached", "cache_written", "reasoning", "estimated")

ACROSS_RUNS: dict[str, Callable[[Study], list[Record]]] = {
    "verdicts": lambda study: VERDICT.records(by_variant(study, study.verdicts)),
    "comparisons": lambda study: PAIR.records(pair_rows(study)),
    "parts": lambda study: PART.records(by_variant(study, study.part_verdicts)),
    "cells": lambda study: CELL.records(row for grid in grids(study) for row in cell_rows(grid)),
    "means": lambda study: [means for grid in grids(study) for means in mean_records(grid)],
}
"""The lists that a report on several runs has beside the runs."""


def comparison_record(runs: Sequence[Run], baseline: Run | None = None) -> Record:
    study, labels = Study(runs, baseline), dict(zip(runs, variant_labels(runs), strict=True))
    return {
        "format": FORMAT,
        "runs": [run_record(run, study.baseline_of(run)) for run in runs],
        **{key: records(study) for key, records in ACROSS_RUNS.items()},
        "left_out": [
            {"run": run.id, "label": labels[run], "reason": why} for run, why in study.left_out.items()
        ],
    }


def run_record(run: Run, baseline: Run | None = None) -> Record:
    outlook, together = forecast(run), all_reliefs(run)
    return {
        "format": FORMAT,
        **RUN.record(run),
        "calls": run.spend.total.calls,
        "accuracy_interval": wilson_interval(run.solved, run.scored),
        "unused_share": split_by_use(run).unused_share,
        "seconds": round(run.elapsed_s(), 3),
        "reason": run.reason or None,
        "fork": run.fork and {"parent": run.fork.parent, "after": run.fork.after},
        **_lists(run, "tasks", "updates"),
        "usd_tax_rate": run.usd_tax_rate,
        **split_columns("whole").record(split_of(run, baseline)),
        "oracle": run.is_oracle,
        "rules_change_at": [task.position for task in run.tasks if task.rules_change],
        **_lists(run, "learning_curve", "stages", "categories", "artifacts", "skills"),
        "taken": list(run.method.taken),
        **_lists(run, "reach", "diagnostics", "what_ifs"),
        "relief_saves": together.spend.tokens if together else 0,
        "forecast": outlook and asdict(outlook),
        "warnings": [notice.text for notice in run.notices if notice.kind == "warning"],
        "options": run.spec.model_dump(mode="json"),
        "models": {slot: model.model_dump(mode="json") for slot, model in run.started.models.items()},
        **provenance_record(run),
    }


def _lists(run: Run, *keys: str) -> Record:
    return {key: LISTS[key](run) for key in keys}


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
