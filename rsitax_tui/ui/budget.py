"""A run's options as fields of a form, and the forms that ask for a budget before a start or a resume."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rsitax_tui.backbones.catalog import BackboneSummary, describe_backbone
from rsitax_tui.core.chat import Price
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted, dollars, short_count
from rsitax_tui.core.options import CAPS, NO_CAP, OPTIONS, DollarCap, Option, TokenCap, cap_of
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.userfiles import validated
from rsitax_tui.engine.jobs import Job, Resume, Start
from rsitax_tui.reports.wording import tokens
from rsitax_tui.ui.api_keys import Recipient
from rsitax_tui.ui.dialogs import YES_NO, Field, FormDialog

if TYPE_CHECKING:
    from rsitax_tui.ledger.run import Run


def spelled(name: str) -> str:
    return name.replace("_", " ")


def option_field(name: str, value: str = "", option: Option | None = None) -> Field:
    """A form's field for an option of `run`, as `core/options.py` declares it."""
    option = option or OPTIONS[name]
    return Field(name, spelled(name), value, option.help, option.unset, option.choices)


def price_text(price: Price | None) -> str:
    return f"${price.input:g} in, ${price.output:g} out per million tokens" if price else "price not listed"


def budget_form(
    job: Job, *, trust_given: bool, cost: str = "", unchosen: bool = False
) -> FormDialog[Job] | None:
    """None if nothing needs confirming. A model that is `unchosen` gets no default budget."""
    specs = [order.spec for order in job.runs if isinstance(order, Start)]
    paid = paid_backbones(specs)
    given = job.max_tokens or job.max_usd or all(spec.has_budget for spec in specs)
    if not paid or (given and trust_given):
        return None

    def accept(values: dict[str, str]) -> Job:
        limits = {name: value for name, value in values.items() if value}
        if unchosen and not limits:
            raise InputError("Type a budget, or press escape.")
        return _with_limits(job, validated(RunSpec, limits, "Budget", spelled))

    models = "\n".join(f"{backbone.name} is a paid model: {price_text(backbone.price)}." for backbone in paid)
    who = "The run stops at its" if len(job.runs) == 1 else f"The {len(job.runs)} runs stop at one shared"
    expected = f"Expect {cost}.\n" if cost else ""
    text = f"{models}\n{expected}{who} budget, and can be resumed with a higher one."
    fields = limit_fields(job.max_tokens or specs[0].max_tokens, job.max_usd or specs[0].max_usd)
    unset = "The model was filled in for you, so type a budget." if unchosen else _default_budget()
    return FormDialog("Confirm a budget", fields, accept, f"{text}\n{unset}")


def _default_budget() -> str:
    settings = load_settings()
    usd, count = cap_of(settings.default_max_usd), cap_of(settings.default_max_tokens)
    priced = dollars(usd) if usd else "unlimited"
    unpriced = f"{short_count(count)} tokens" if count else "unlimited"
    return f"Left empty, it is {priced}, or {unpriced} where a price is unknown."


def paid_backbones(specs: Sequence[RunSpec]) -> list[BackboneSummary]:
    settings, paid = load_settings(), {}
    for spec in specs:
        for name in filter(None, (spec.backbone, spec.update_backbone)):
            backbone = describe_backbone(name, settings, spec.api_base)
            if backbone.paid:
                paid[backbone.name] = backbone
    return list(paid.values())


def _with_limits(job: Job, chosen: RunSpec) -> Job:
    limits = {"max_tokens": chosen.max_tokens, "max_usd": chosen.max_usd}
    orders = tuple(
        order.model_copy(update={"spec": order.spec.model_copy(update=limits)})
        if isinstance(order, Start)
        else order
        for order in job.runs
    )
    return job.model_copy(update={"runs": orders, **limits})


def limit_fields(tokens: TokenCap | None, usd: DollarCap | None) -> list[Field]:
    typed = {
        "max_tokens": f"{tokens:,}" if isinstance(tokens, int) else tokens,
        "max_usd": f"{usd:.10g}" if isinstance(usd, int | float) else usd,
    }
    return [replace(option_field(name, value or ""), placeholder="") for name, value in typed.items()]


def changed_values(values: dict[str, str], spec: RunSpec) -> dict[str, str]:
    """A form's values, without the empty ones and the caps that are as `spec` has them. Raises InputError."""
    kept = {field.name: field.value for field in limit_fields(spec.max_tokens, spec.max_usd)}
    for name in CAPS:
        if kept[name] and not values[name]:
            raise InputError(f"Give {spelled(name)}, or type '{NO_CAP}' to go on without that cap.")
    return {name: value for name, value in values.items() if value and value != kept.get(name)}


def resume_form(run: "Run", race: Sequence[Path] = ()) -> FormDialog[Job]:
    """After a budget stop it offers twice the budget. `race` is the run's, if more of it is unfinished."""
    spec, more = run.spec, 2 if run.cause == "budget" else 1
    raised = limit_fields(
        more * spec.token_cap if spec.token_cap else spec.max_tokens,
        more * spec.usd_cap if spec.usd_cap else spec.max_usd,
    )
    fields = [
        *raised,
        option_field("parallel", str(spec.parallel)),
        Field(
            "allow_changes",
            "allow changes",
            help="Go on although tasks, the method or the model's settings have changed since.",
            choices=YES_NO,
        ),
    ]
    recipient = Recipient.of(spec.backbone, spec.api_base)
    if not run.simulated:
        fields.insert(0 if recipient.needs_key else len(fields), recipient.field())
    if race:
        explanation = "Resume every unfinished run of the race, under one budget."
        fields.append(Field("whole_race", "whole race", "yes", explanation, choices=YES_NO))

    def accept(values: dict[str, str]) -> Job:
        from rsitax_tui.engine.setup.races import resumed_race

        if "key" in values:
            recipient.require(values.pop("key"))
        whole_race = values.pop("whole_race", "no") == "yes"
        order = validated(Resume, {"path": run.path, **changed_values(values, spec)}, "Resume", spelled)
        return resumed_race(race, order) if whole_race else Job(runs=(order,))

    spent = f"{tokens(run.own)} tokens"
    if run.usd is not None:
        spent += f" ({dollars(run.own.usd)})"
    progress = f"{run.done} of {counted(len(run.tasks), 'task')} done for {spent}."
    text = "\n".join(filter(None, [run.reason, f"{progress} No finished step is paid for again."]))
    return FormDialog(f"Resume {run.method.label}", fields, accept, text)
