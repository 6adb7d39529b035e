"""The reflector, which explains an attempt and tags bullets, and the curator, which adds bullets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rsitax_tui.methods import Artifact, Attempt, Category, Lab, Stage
from rsitax_tui.methods.ace.playbook import OTHERS, Playbook
from rsitax_tui.methods.toolkit.forms import JsonForm
from rsitax_tui.methods.toolkit.prompts import (
    PromptBuilder,
    Prompts,
    Shorten,
    ask_fitted,
    attempt_block,
    outcome_of,
    plain_text,
    why_unusable,
)

REFLECTION = Stage("playbook_reflection", Category.EXPLORE)
CURATION = Stage("playbook_curation", Category.WRITE)

COMPACT_REPLY_TOKENS = 40

_NOTHING = re.compile(r"\W*(none|nothing)\b", re.IGNORECASE)
_LEAD_IN = re.compile(r"^(?:[-*•]\s+|\d+[.)]\s+|\**(?:rule|lesson)\b\**:\**\s*)+", re.IGNORECASE)

_prompts = Prompts(__file__)


class Unusable(Exception):
    """A role's reply cannot be used. The message is a clause that says why."""


@dataclass(frozen=True)
class Reflection:
    text: str
    tags: Mapping[str, str]
    """By bullet id."""


class Tag(JsonForm):
    id: str = ""
    bullet: str = ""
    tag: str = "neutral"


class Tags(JsonForm):
    bullet_tags: list[Tag]


class Operation(JsonForm):
    type: str
    section: str = OTHERS
    content: str = ""


class Operations(JsonForm):
    operations: list[Operation]


async def reflect(lab: Lab, artifact: Artifact, attempt: Attempt, given: Playbook) -> Reflection:
    """`given` is the playbook that the attempt had. Raises Unusable."""
    bullets, trace = given.bullets, attempt.trace

    def draft(cut: Shorten) -> str:
        if lab.compact:
            # Asked for tags as well, a small model copies the form out instead of filling it in.
            return _prompts("reflect_compact", outcome=outcome_of(attempt), trace=cut(trace))
        block = attempt_block(attempt, cut(attempt.task.instruction), cut(trace))
        return _prompts("reflect", playbook=cut("\n".join(map(str, bullets))), attempt=block)

    text = await _ask(lab, REFLECTION, artifact, draft, "reflection")
    if lab.compact:
        if not (lesson := _lesson_in(text)):
            raise Unusable("the reply held no lesson")
        return Reflection(lesson, {})
    form = Tags.found_in(text)
    tags = {
        (each.id or each.bullet).strip("[] ").lower(): each.tag.strip().lower()
        for each in (form.bullet_tags if form else ())
    }
    return Reflection(text, {each.id: tags[each.id.lower()] for each in bullets if each.id.lower() in tags})


async def curate(
    lab: Lab, artifact: Artifact, attempt: Attempt, reflection: str, playbook: Playbook, **told: str
) -> Sequence[Operation]:
    """The bullets to add. `told` holds the `budget` and the `progress`. Raises Unusable."""

    def draft(cut: Shorten) -> str:
        if lab.compact:
            return _prompts(
                "curate_compact", playbook=cut(playbook.plain) or "(empty)", reflection=cut(reflection)
            )
        return _prompts(
            "curate",
            **told,
            sections="; ".join(playbook.sections),
            statistics=playbook.statistics(),
            playbook=cut(playbook.text.strip()),
            instruction=cut(attempt.task.instruction.strip()),
            reflection=cut(reflection),
        )

    text = await _ask(lab, CURATION, artifact, draft, "operations")
    if lab.compact:
        # A small model copies lines out, and every later call would pay for the copies.
        known = {(), *(_words(bullet.text) for bullet in playbook.bullets)}
        lesson = _lesson_in(text)
        return [] if _words(lesson) in known else [Operation(type="ADD", content=lesson)]
    if (form := Operations.found_in(text)) is None:
        raise Unusable("the reply held no operations")
    return [each for each in form.operations if each.type.strip().upper() == "ADD" and each.content.strip()]


async def _ask(lab: Lab, stage: Stage, artifact: Artifact, draft: PromptBuilder, wanted: str) -> str:
    output_tokens = COMPACT_REPLY_TOKENS if lab.compact else None
    reply = await ask_fitted(lab, lab.conversation(stage, artifact), draft, output_tokens=output_tokens)
    if not (text := plain_text(reply, lab)):
        raise Unusable(why_unusable(reply, wanted))
    return text


def _lesson_in(reply: str) -> str:
    """The one line that a small model was asked for, without what it says before and after."""
    unfenced = (line.strip() for line in reply.splitlines() if not line.strip().startswith("```"))
    lines = [said for line in unfenced if _words(said := _LEAD_IN.sub("", line))]
    if not lines or _NOTHING.match(lines[0]):
        return ""
    first = next((number for number, line in enumerate(lines) if line.lower().startswith("to ")), 0)
    # After a colon, the command is on the next line.
    lesson = " ".join(lines[first : first + 1 + lines[first].endswith(":")])
    return "" if lesson.endswith(":") else lesson


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))
