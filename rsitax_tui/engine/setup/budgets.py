"""Gives each run of a job its budget: the one that was asked for, or on a paid model the default."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rsitax_tui.backbones.catalog import how_to_price, is_free
from rsitax_tui.core.chat import BackboneInfo
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.options import CAPS, cap_of
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.setup.prepared import PreparedRun
from rsitax_tui.engine.setup.shared_budget import SharedBudget


def with_budgets(job: Job, runs: Sequence[PreparedRun], finished: Iterable[Path]) -> list[PreparedRun]:
    """`finished` are the job's other runs. What they spent counts too."""
    if job.max_tokens or job.max_usd:
        paths = {*finished, *(run.path for run in runs)}
        if not job.folder and len(paths) == 1:
            return list(runs)
        budget = _of_the_job(job, runs, paths)
        return [replace(run, budget=budget) for run in runs]
    uncapped = [run for run in runs if not run.spec.has_budget and _paid(run.models.values())]
    default = _default_for(job, uncapped)
    caps = default.model_dump(include=set(CAPS))
    capped = {
        run.path: replace(run, budget=default, spec=run.spec.model_copy(update=caps)) for run in uncapped
    }
    return [capped.get(run.path, run) for run in runs]


def announcement_for(runs: Sequence[PreparedRun]) -> str | None:
    """What to say at the start, if any of the runs has the default budget."""
    said = next(filter(None, (run.budget.announcement for run in runs)), None)
    unpriced = [model.name for run in runs for model in _paid(run.models.values()) if not model.priced]
    if said and unpriced:
        return f"{said} The price of {unpriced[0]} is unknown. {how_to_price(unpriced[0])}"
    return said


def require_prices(spec: RunSpec, models: Iterable[BackboneInfo]) -> None:
    unpriced = [model.name for model in _paid(models) if not model.priced]
    if spec.usd_cap and unpriced:
        raise InputError(
            f"A dollar budget cannot be enforced, because the price of {unpriced[0]} is unknown. "
            f"Use --max-tokens, or start a new run with a price. {how_to_price(unpriced[0])}"
        )


def _of_the_job(job: Job, runs: Sequence[PreparedRun], paths: set[Path]) -> SharedBudget:
    """A resumed race keeps the cap that is not given anew. A sweep's file states its whole budget."""
    caps = {}
    for name in CAPS:
        kept = [] if job.folder else [cap for run in runs if (cap := getattr(run.budget, name))]
        caps[name] = cap_of(getattr(job, name) or min(kept, default=None))
    earlier = {path for run in runs for path in run.budget.runs if path.exists()}
    return SharedBudget(**caps, runs=frozenset(paths | earlier), folder=_folder(job, runs))


def _default_for(job: Job, runs: Sequence[PreparedRun]) -> SharedBudget:
    """In dollars, and in tokens if a model has no price. One whose provider may report its cost gets both."""
    settings = load_settings()
    paid = [model for run in runs for model in _paid(run.models.values())]
    return SharedBudget(
        max_usd=cap_of(settings.default_max_usd) if any(model.priced for model in paid) else None,
        max_tokens=cap_of(settings.default_max_tokens) if any(not model.price for model in paid) else None,
        runs=frozenset(path for run in runs for path in (run.path, *run.budget.runs)),
        folder=_folder(job, runs),
        is_default=True,
    )


def _folder(job: Job, runs: Sequence[PreparedRun]) -> Path | None:
    return job.folder or next((run.budget.folder for run in runs if run.budget.folder), None)


def _paid(models: Iterable[BackboneInfo]) -> list[BackboneInfo]:
    return [model for model in models if not (model.simulated or is_free(model.model, model.price))]
