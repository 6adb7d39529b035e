"""A run's options as fields of a form, and the forms that ask for a budget before a start or a resume."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rsitax_tui.backbones.catalog import BackboneSummary, describe_backbone
from rsitax_tui.core.chat import Price
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted, dollars
from rsitax_tui.core.options import OPTIONS, Option
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.userfiles import validated
from rsitax_tui.engine.jobs import Job, Resume, Start
from rsitax_tui.reports.wording import tokens
from rsitax_tui.ui.dialogs import YES_NO, Field, FormDialog

if TYPE_CHECKING:
    from rsitax_tui.ledger.run import Run

_USUAL_BUDGET = 5_000_000
_NO_LIMIT = "none"


def spelled(name: str) -> str:
    return name.replace("_", " ")


def option_field(name: str, value: str = "", option: Option | None = None) -> Field:
    """A form's field for an option of `run`, as `core/options.py` declares it."""
    option = option or OPTIONS[name]
    return Field(name, spelled(name), value, option.help, option.unset, option.choices)


def price_text(price: Price | None) -> str:
    return f"${price.input:g} in, ${price.output:g} out per million tokens" if price else "price not listed"


def budget_form(job: Job, *, trust_given: bool, cost: str = "") -> FormDialog[Job] | None:
    """None if nothing needs confirming. Raises InputError for a key that is missing."""
    specs = [order.spec for order in job.runs if isinstance(order, Start)]
    paid = _paid_backbones(specs)
    given = job.max_tokens or job.max_usd or all(spec.max_tokens or spec.max_usd for spec in specs)
    if not paid or (given and trust_given):
        return None
    usd = job.max_usd or specs[0].max_usd
    tokens = job.max_tokens or specs[0].max_tokens or (None if usd else _USUAL_BUDGET)

    def accept(values: dict[str, str]) -> Job:
        if not any(values.values()):
            raise InputError(f"Give a budget, or type '{_NO_LIMIT}' to run without one.")
        limits = {name: value for name, value in values.items() if value.lower() not in ("", _NO_LIMIT)}
        return _with_limits(job, validated(RunSpec, limits, "Budget", spelled))

    models = "\n".join(f"{backbone.name} is a paid model: {price_text(backbone.price)}." for backbone in paid)
    who = "The run stops at its" if len(job.runs) == 1 else f"The {len(job.runs)} runs stop at one shared"
    expected = f"Expect {cost}.\n" if cost else ""
    text = f"{models}\n{expected}{who} budget, and can be resumed with a higher one."
    return FormDialog("Confirm a budget", limit_fields(tokens, usd), accept, text)


def _paid_backbones(specs: Sequence[RunSpec]) -> list[BackboneSummary]:
    settings, paid = load_settings(), {}
    for spec in specs:
        for name in filter(None, (spec.backbone, spec.update_backbone)):
            backbone = describe_backbone(name, settings, spec.api_base)
            if not backbone.ready:
                raise InputError(f"{backbone.name} needs a key: {backbone.needs}, and start again.")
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


def limit_fields(tokens: int | None, usd: float | None) -> list[Field]:
    return [
        option_field("max_tokens", f"{tokens:,}" if tokens else ""),
        option_field("max_usd", f"{usd:.10g}" if usd else ""),
    ]


def resume_form(run: "Run") -> FormDialog[Resume]:
    """After a budget stop it offers twice the budget."""
    spec, more = run.spec, 2 if run.cause == "budget" else 1
    fields = [
        *limit_fields(spec.max_tokens and more * spec.max_tokens, spec.max_usd and more * spec.max_usd),
        option_field("parallel", str(spec.parallel)),
        Field(
            "allow_changes",
            "allow changes",
            help="Go on although tasks, the method or the model's settings have changed since.",
            choices=YES_NO,
        ),
    ]

    def accept(values: dict[str, str]) -> Resume:
        for name in ("max_tokens", "max_usd"):
            if getattr(spec, name) and not values[name]:
                raise InputError(f"A budget cannot be taken away. Raise {spelled(name)} instead.")
        given = {name: value for name, value in values.items() if value}
        return validated(Resume, {"path": run.path, **given}, "Resume", spelled)

    spent = f"{tokens(run.own)} tokens"
    if run.usd is not None:
        spent += f" ({dollars(run.own.usd)})"
    progress = f"{run.done} of {counted(len(run.tasks), 'task')} done for {spent}."
    text = "\n".join(filter(None, [run.reason, f"{progress} No finished step is paid for again."]))
    return FormDialog(f"Resume {run.method.label}", fields, accept, text)
