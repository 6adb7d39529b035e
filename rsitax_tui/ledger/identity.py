"""What tells one experiment from another: the values of a run's options, by their roles."""

import json
from collections.abc import Callable, Hashable, Sequence
from pathlib import PurePath

from rsitax_tui.core.method_names import BUILT_IN
from rsitax_tui.core.options import OPTIONS, Role
from rsitax_tui.journal.upgrade import identifying_parameters
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import keyed_tasks

_MODEL_SETTINGS = {"model", "context_tokens", "output_tokens", "sampling"}


def _method(run: Run) -> Hashable:
    """A built-in method's code changes with every release, and it is still the same method."""
    name = run.method.name
    return name if name in BUILT_IN else (name.rpartition(":")[2], run.method.digest)


def _updater(run: Run) -> str | None:
    updater = run.started.models.get("update")
    return updater.name if updater and updater.name != run.backbone else None


_RESOLVED: dict[str, Callable[[Run], Hashable]] = {
    "stream": lambda run: run.stream,
    "backbone": lambda run: run.backbone,
    "agent": lambda run: run.agent_build,
    "sandbox": lambda run: run.started.sandbox,
    "tool_protocol": lambda run: run.protocol,
    "allow_env": lambda run: " ".join(sorted(set(run.spec.allow_env))) or None,
    "method": _method,
    "parameters": lambda run: json.dumps(identifying_parameters(run.method), sort_keys=True),
    "state": lambda run: (PurePath(run.spec.state or "").name, run.started.state.digest),
    "update_backbone": _updater,
    # These only choose the tasks, which are compared themselves.
    **dict.fromkeys(("limit", "chain", "skip_unsupported"), lambda _: None),
}
"""What an option came to, where one thing can be typed in several ways or one text can mean several."""


def option_values(run: Run, role: Role) -> dict[str, Hashable]:
    return {
        name: _RESOLVED[name](run) if name in _RESOLVED else getattr(run.spec, name)
        for name, option in OPTIONS.items()
        if option.role == role
    }


def model_settings(run: Run) -> str:
    return json.dumps(run.started.models["agent"].model_dump(include=_MODEL_SETTINGS), sort_keys=True)


def conditions_of(run: Run) -> Hashable:
    """All that compared runs must share. One of them may still stop after fewer tasks."""
    return *option_values(run, "setting").values(), model_settings(run), run.simulated


def setting_of(run: Run) -> Hashable:
    """All that pooled runs must share."""
    return conditions_of(run), frozenset(keyed_tasks(run))


def repeat_of(run: Run) -> Hashable:
    return tuple(option_values(run, "repeat").values())


def variants_of(runs: Sequence[Run]) -> list[Hashable]:
    """Each run's method, with every option that is a part of it."""
    # A support that only follows the setting, as in the paper's grid, makes no variant of a method.
    settings = {(run.method.name, run.stream, run.backbone) for run in runs}
    supports = {
        (run.method.name, run.stream, run.backbone, str(run.method.parameters.get("support"))) for run in runs
    }
    variants: list[Hashable] = []
    for run in runs:
        values = option_values(run, "variant")
        if len(supports) == len(settings):
            parameters = identifying_parameters(run.method) | {"support": None}
            values["parameters"] = json.dumps(parameters, sort_keys=True)
        variants.append((*values.values(), _ancestry(run)))
    return variants


def _ancestry(run: Run) -> Hashable:
    """What a fork began as, where it parted ways, and the edited state that it went on with."""
    if not run.fork:
        return None
    first = run.started.spec
    began_as = first.model_dump_json(include={name for name in OPTIONS if OPTIONS[name].role == "variant"})
    return began_as, tuple(run.fork_places.values()), run.fork.state and run.fork.state.digest
