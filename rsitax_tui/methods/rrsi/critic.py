"""The review of a diff before any task is spent on it."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field

from rsitax_tui.methods import Artifact, Category, Lab, Stage
from rsitax_tui.methods.rrsi.edits import DeclaredEdit, HarnessDiff
from rsitax_tui.methods.rrsi.parameters import RRSIParameters
from rsitax_tui.methods.toolkit.forms import JsonForm
from rsitax_tui.methods.toolkit.prompts import Prompts, Shorten, ask_fitted, clipped, plain_text, why_unusable

CRITIC = Stage("critic", Category.VERIFY)

_FORBIDDEN = {
    "a credential": (
        r"\b(?:sk-[\w-]{16}|AKIA[0-9A-Z]{16}|AIza[\w-]{30}|gh[pousr]_\w{30})"
        r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
        r"|(?i:api_?key|secret|password)[\"']?\s{0,4}[:=]\s{0,4}[\"'][^\s\"']{8,200}[\"']"
    ),
    "a verifier's or a solution's path": (
        r"(?<![\w.])/(?:tests|solution)\b|logs/verifier|\btests/test\.sh|\bsolve\.sh|\breward\.(?:txt|json)"
    ),
}

_prompts = Prompts(__file__)


class Review(JsonForm):
    verdict: Literal["accept", "reject"]
    reasons: list[str] = Field(default=[])
    risk_notes: list[str] = Field(default=[])


def screened_out(change: HarnessDiff, task_names: Iterable[str]) -> list[str]:
    """The objections that need no model."""
    if not change.diff:
        return ["The diff is empty."]
    added = "\n".join(change.lines("+"))
    objections = [f"The diff holds {what}." for what, sign in _FORBIDDEN.items() if re.search(sign, added)]
    for name in task_names:
        sign = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
        # A task may be named by a plain word that the harness has always used.
        if name in added and sign.search(added) and not sign.search(change.before):
            objections.append(f"The diff names the task {name}.")
    return objections


async def review(
    lab: Lab,
    parameters: RRSIParameters,
    artifact: Artifact,
    change: HarnessDiff,
    edits: Sequence[DeclaredEdit],
) -> Review:
    diff = clipped("\n".join(change.diff), parameters.critic_diff)

    def draft(cut: Shorten) -> str:
        return _prompts("critic", diff=cut(diff), edits=cut(declarations(edits)))

    conversation = lab.conversation(CRITIC, artifact)
    reply = None
    for _ in range(parameters.critic_tries):
        reply = await ask_fitted(lab, conversation, draft)
        if verdict := Review.found_in(plain_text(reply, lab)):
            return verdict
    reason = f"The critic gave no verdict: {why_unusable(reply, 'JSON that could be read')}."
    return Review(verdict="reject", reasons=[reason])


def declarations(edits: Sequence[DeclaredEdit]) -> str:
    return json.dumps([edit.model_dump() for edit in edits], indent=1, ensure_ascii=False)
