"""The simulated role that reads the evidence, and then fills whatever form it is asked to submit."""

import re
from collections.abc import Mapping
from typing import Any

from rsitax_tui.backbones.simulated.roles import RoleRequest, SimulatedCall, SimulatedReply, read
from rsitax_tui.backbones.simulated.scripts import lessons_of

_TRACE = re.compile(r"<trace>.*?</trace>", re.DOTALL)
_NAMED_FILE = re.compile(r"`([\w/-]+\.md)`")
_MAX_DIGESTS = 8


def report(asked: RoleRequest) -> SimulatedReply:
    """Reports the mistakes that it finds. Luck has its say later, in the role that writes the state."""
    if not asked.replies and (looking := _look_at_evidence(asked)).calls:
        return looking
    found = findings(asked, "\n".join([*_TRACE.findall(asked.prompt), asked.results]))
    return submit(asked, found, label="avoidable mistakes")


def findings(asked: RoleRequest, evidence: str) -> str:
    """Each mistake that the evidence shows, and the lessons that would have prevented them."""
    mistakes = asked.scripts.mistakes(evidence)
    sentences = [*(each.evidence for each in mistakes), *(each.advice for each in lessons_of(mistakes))]
    return " ".join(sentences) or "I see no mistake in these runs."


def submit(asked: RoleRequest, text: str, *before: SimulatedCall, **known: Any) -> SimulatedReply:
    """Says `text`, makes the calls `before`, and submits the form that the request describes."""
    form = _filled(asked.tools.get("submit", {}), text, known)
    return SimulatedReply(text, (*before, SimulatedCall("submit", form)))


def _filled(schema: Mapping[str, Any], text: str, known: Mapping[str, Any]) -> dict[str, Any]:
    """A form with the `known` answers, and `text` in the first required field that is left."""
    form: dict[str, Any] = {}
    for name, field in schema.get("properties", {}).items():
        if name in known:
            form[name] = known[name]
        elif name not in schema.get("required", ()):
            continue
        elif "enum" in field:
            form[name] = field["enum"][0]
        elif field.get("type") == "array":
            items = field.get("items", {})
            form[name] = [_filled(items, text, known)] if text and "properties" in items else []
            text = ""
        else:
            form[name] = text or "I have nothing to add."
            text = ""
    return form


def _look_at_evidence(asked: RoleRequest) -> SimulatedReply:
    """Asks for the runs that the prompt lists, or else for the files that it names."""
    failed, passed = asked.listed("failed"), asked.listed("passed")[:1]
    if "request_digests" not in asked.tools:
        return read("First, the evidence.", *(failed or passed or _NAMED_FILE.findall(asked.prompt)))
    requests = [
        *({"task": task, "lens": "failure"} for task in failed),
        *({"task": task, "lens": "success"} for task in passed),
    ]
    call = SimulatedCall("request_digests", {"requests": requests[:_MAX_DIGESTS]})
    return SimulatedReply("The failures first, and one success to compare them with.", (call,))
