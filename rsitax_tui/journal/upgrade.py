"""Adapts what earlier releases stored, so that the rest of the code need know only today's methods.

A run file is never rewritten, and reports show it as it was recorded. The engine reads its events through
`upgraded` before a run goes on.
"""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeVar

from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.text import bare_name
from rsitax_tui.journal.events import Event, MethodInfo, RunForked, RunStarted

_Value = TypeVar("_Value")

# The parameters that a method no longer takes, each with the default that it had.
_RETIRED_PARAMETERS: dict[str, dict[str, float]] = {
    "thrift": {
        "min_remaining": 8,
        "triage_characters": 8_000,
        "proposer_seconds": 2_400,
        "proposer_turns": 100,
        "unusable_replies": 3,
        "tool_output": 60_000,
    }
}

# The SHA-256 of each agent that an earlier release stored in its runs. Add to it, and never remove one.
_RELEASED_HARNESSES = {
    "5df66193f20537ba64da4551890905aa473ac5f81b83b6ad7f5bd02f3477eb48",  # KIRA in 0.1.0
    "16ce9711c53750563ee3a0abb636c3b184812907cdff5a1aa1f460f9e5912232",  # KIRA in 0.2.0 and 0.3.0
    "ac2425fd5eaaa50639456461eddd9fdfc25a29ed6049f0adff0070956f14c23f",  # The compact agent in 0.2.0
    "8eb0ccfc689609b22c642dcbc91faac715c69b652aad947efa52e3d937811257",  # The compact agent in 0.3.0
}

# In 0.2.0 these methods gave a small model the roles of a capable one.
_WITHOUT_COMPACT_ROLES = {"bb1c020849027412": ("evoskill", "meta-harness", "rrsi")}


def upgraded(event: Event) -> Event:
    """The event as this release would have written it."""
    if not isinstance(event, RunStarted | RunForked):
        return event
    parameters = current_parameters(event.method.name, event.method.parameters)
    method = event.method.model_copy(update={"parameters": parameters})
    return event.model_copy(update={"spec": upgraded_spec(event.spec), "method": method})


def upgraded_spec(spec: RunSpec) -> RunSpec:
    """The options of a stored run, as this release takes them."""
    return spec.model_copy(update={"parameters": current_parameters(spec.method, spec.parameters)})


def is_retired(method: str, parameter: str) -> bool:
    """Whether the method once took this parameter, in any spelling that `--set` accepts."""
    return bare_name(parameter) in map(bare_name, _RETIRED_PARAMETERS.get(method, ()))


def current_parameters(method: str, parameters: Mapping[str, _Value]) -> dict[str, _Value]:
    """Those that the method still takes."""
    return {name: value for name, value in parameters.items() if not is_retired(method, name)}


def identifying_parameters(method: MethodInfo) -> dict[str, Any]:
    """Those that tell a run from others. A retired one counts only if it was changed from its default."""
    defaults = _RETIRED_PARAMETERS.get(method.name, {})
    return {
        name: value
        for name, value in method.parameters.items()
        if name not in defaults or value != defaults[name]
    }


def had_harness_trial(method: str) -> bool:
    """Whether a stored run of it may hold an edited harness, although the method now edits none."""
    return method == "thrift"


def is_released_harness(source: str) -> bool:
    """Whether an earlier release shipped this agent, so that its runs resume where there is no jail."""
    return hashlib.sha256(source.encode(errors="replace")).hexdigest() in _RELEASED_HARNESSES


def began_without_compact_roles(release: str | None, method: str) -> bool:
    """Such a run keeps its roles. Its stored replies answer no others, so it would have to pay again."""
    return method in _WITHOUT_COMPACT_ROLES.get(release or "", ())
