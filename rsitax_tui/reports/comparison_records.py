"""A report on several runs as plain data. Key names here are promised to scripts."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import asdict

from rsitax_tui.ledger.evidence import Payback
from rsitax_tui.ledger.grid import Grid, grids
from rsitax_tui.ledger.identity import repeat_of
from rsitax_tui.ledger.inference import Estimate, Spread
from rsitax_tui.ledger.labels import variant_labels
from rsitax_tui.ledger.pairing import pair
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import Verdict
from rsitax_tui.reports.own_files import part_answer, part_effects, part_of
from rsitax_tui.reports.records import FORMAT, Record, run_record, split_record
from rsitax_tui.reports.verdicts import VerdictText


def report_record(runs: Sequence[Run], *, several: bool) -> Record:
    if not several:
        return run_record(runs[0])
    study = Study(runs)
    across = {key: make(study) for key, make in ACROSS_RUNS.items()}
    return {
        "format": FORMAT,
        "runs": [run_record(run) for run in runs],
        **across,
        "left_out": _left_out(study),
    }


def _labels(study: Study) -> dict[Run, str]:
    return dict(zip(study.runs, variant_labels(study.runs), strict=True))


def _comparisons(study: Study) -> list[Record]:
    """Each seed by itself, as if it had been the whole race."""
    labels, records = _labels(study), []
    races: dict[frozenset[Hashable], Study] = {}
    for run, baseline in study.pairs:
        repeats = frozenset([repeat_of(run), repeat_of(baseline)])
        if repeats not in races:
            races[repeats] = Study([each for each in study.runs if repeat_of(each) in repeats])
        verdict = races[repeats].verdict_on(run, baseline)
        names = {"label": labels[run], "baseline_label": labels[baseline]}
        records.append(_comparison(run, baseline, verdict) | names)
    return records


def _comparison(run: Run, baseline: Run, verdict: Verdict) -> Record:
    pairing = pair(run, baseline)
    return {
        "run": run.id,
        "baseline": baseline.id,
        "method": run.method.name,
        "baseline_method": baseline.method.name,
        "simulated": run.simulated or baseline.simulated,
        "estimated": pairing.estimated,
        "tasks": pairing.score.tasks,
        "after": pairing.since,
        **{quadrant: len(tasks) for quadrant, tasks in (pairing.tasks or {}).items()},
        "extra_solved": pairing.extra_solved,
        "accuracy_gain": pairing.accuracy_gain,
        "net_premium": pairing.net_premium,
        "usd_premium": pairing.usd_premium,
        "token_saving": pairing.token_saving,
        "tokens_per_extra_task": pairing.tokens_per_extra_task,
        **_judgement(verdict),
        "this_run": verdict.this_run and _judgement(verdict.this_run),
        "comparable": not verdict.caveats,
        "caveats": list(pairing.caveats),
    }


def _verdicts(study: Study) -> list[Record]:
    labels = _labels(study)
    return [_verdict(verdict, labels) for verdict in study.verdicts]


def _verdict(verdict: Verdict, labels: Mapping[Run, str]) -> Record:
    run, baseline = verdict.pairs[0]
    text = VerdictText(verdict, labels[run], labels[baseline])
    rival = verdict.rival
    return {
        "method": run.method.name,
        "baseline": baseline.method.name,
        "label": labels[run],
        "baseline_label": labels[baseline],
        "parameters": run.method.parameters,
        "stream": run.stream,
        "backbone": run.backbone,
        "agent": run.agent,
        "simulated": run.simulated,
        "estimated": text.estimated,
        "runs": [each.id for each, _ in verdict.pairs],
        "baseline_runs": [each.id for _, each in verdict.pairs],
        **{
            name: getattr(verdict, name) for name in ("seeds", "chains", "tasks", "solved", "baseline_solved")
        },
        **{
            name: getattr(verdict, name)
            for name in ("distinct_tasks", "wins", "losses", "basis", "arms", "finished")
        },
        **_judgement(verdict),
        **split_record("extra", verdict.extra),
        "this_run": verdict.this_run and _judgement(verdict.this_run),
        "retries": rival and {**asdict(rival), **_estimate("gain", rival.gain)},
        "comparable": not verdict.caveats,
        "caveats": [caveat.text for caveat in text.caveats],
        "summary": " ".join([f"{text.answer}.", text.reasons, *text.warnings, *text.details]),
    }


def _parts(study: Study) -> list[Record]:
    labels = _labels(study)
    return [
        {
            "part": part_of(verdict),
            **part_effects(verdict),
            **_verdict(verdict, labels),
            "summary": part_answer(verdict),
        }
        for verdict in study.part_verdicts
    ]


def _left_out(study: Study) -> list[Record]:
    labels = _labels(study)
    return [{"run": run.id, "label": labels[run], "reason": why} for run, why in study.left_out.items()]


def _judgement(verdict: Verdict) -> Record:
    def payback(found: Payback | None) -> Record | None:
        return {**asdict(found), **_estimate("gain", found.gain)} if found else None

    return {
        **_estimate("gain", verdict.gain),
        "p": verdict.gain.p,
        "finding": verdict.finding,
        "more": verdict.more and asdict(verdict.more),
        **_estimate("saving", verdict.saving),
        **_estimate("usd_saving", verdict.usd_saving),
        "payback": payback(verdict.payback),
        "usd_payback": payback(verdict.usd_payback),
    }


def _estimate(name: str, estimate: Estimate | None) -> Record:
    interval = estimate.interval if estimate and estimate.bounded else None
    return {name: estimate and estimate.value, f"{name}_interval": interval}


def _cells(grid: Grid) -> list[Record]:
    caveats = grid.caveats
    return [
        {
            "method": method,
            "setting": setting,
            "simulated": grid.simulated,
            "estimated": cell.estimated,
            "repeats": len(cell.repeats),
            "accuracy": _spread(cell.spread(lambda score: score.accuracy)),
            "task": _spread(cell.spread(lambda score: score.task_tokens)),
            "tax": _spread(cell.spread(lambda score: score.tax_tokens)),
            "total": _spread(cell.spread(lambda score: score.total)),
            "tax_rate": _spread(cell.spread(lambda score: score.tax_rate)),
            "caveats": caveats,
        }
        for method, row in grid.cells.items()
        for setting, cell in row.items()
    ]


def _means(grid: Grid) -> list[Record]:
    caveats = grid.caveats
    return [
        {
            "method": method,
            "reference": reference,
            "simulated": grid.simulated,
            "estimated": grid.estimated(method) or grid.estimated(reference),
            "settings": means.settings,
            "accuracy_gain": _spread(means.accuracy_gain),
            "token_saving": _spread(means.token_saving),
            "caveats": caveats,
        }
        for method in grid.cells
        for reference in grid.cells
        if method != reference and (means := grid.means(method, reference)).settings
    ]


def _spread(spread: Spread | None) -> Record:
    return {"mean": spread.mean if spread else None, "sd": spread.sd if spread else None}


ACROSS_RUNS: dict[str, Callable[[Study], list[Record]]] = {
    "verdicts": _verdicts,
    "comparisons": _comparisons,
    "parts": _parts,
    "cells": lambda study: [cell for grid in grids(study) for cell in _cells(grid)],
    "means": lambda study: [means for grid in grids(study) for means in _means(grid)],
}
"""The lists that a report on several runs has beside the runs."""
