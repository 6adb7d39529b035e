"""How often a rollout sent its briefing to the model, read from the requests themselves."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from rsitax_tui.core.agent_files import skill_folders
from rsitax_tui.core.chat import Price, Usage, text_of
from rsitax_tui.journal.events import CallEnded, CallStarted, Carried, StepId, StepStarted, TextId
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.skill_traces import trace_skills

# These two are part of the stored format, and methods name them too.
_SKILLS_FOLDER = "{skills_folder}"
_HARNESS_FILE = "harness.py"
_RECOGNISABLE_CHARACTERS = 80
DISTINCT_CHARACTERS = 20


def measure_carried(
    journal: Journal, step: StepId, started: StepStarted, price: Price | None, taxed: Collection[int] = ()
) -> Carried | None:
    """None if no request of the agent was answered. The `taxed` calls are no part of its work."""
    details = journal.details(step)
    times = {seq: at for seq, at, _ in details}
    calls = {seq: event for seq, _, event in details if isinstance(event, CallStarted)}
    answered = [
        (event, max(at - times[event.call], 0))
        for _, at, event in details
        if isinstance(event, CallEnded) and event.usage.input and event.reply is not None
    ]
    first = next((ended for ended, _ in answered if calls[ended.call].purpose == "agent"), None)
    if first is None or started.briefing is None or started.state is None:
        return None
    stored = journal.texts([started.briefing, started.state.files])
    briefing = json.loads(stored[started.briefing])
    system, guidance = len(briefing["system"]), len(briefing["guidance"])
    repeats = _repeats(journal, calls, briefing) if guidance else {}

    request = journal.request(first.call)
    tools = json.dumps(request["tools"], ensure_ascii=False) if request.get("tools") else ""
    said = [text_of(message) for message in request["messages"]]
    characters = sum(map(len, said)) + len(tools)
    opening_text = "\n".join([*said, tools.replace("\\n", "\n")])
    skills = trace_skills(journal, details, _listed(briefing), opening_text)
    # An outside agent chooses what it sends: it may cut a file short, or list a skill by name only.
    found = _lines_in(journal.text(briefing["offered"]), opening_text) if "offered" in briefing else []
    by_agent = sum(len(line) + 1 for line in found)
    if briefing.get("listed") and not briefing["skills"]:
        by_agent += sum(skill.listing_characters for skill in skills)
    holders = _holders(journal, calls, max(found, key=len)) if found else set()

    copies = usd = seconds = 0.0
    for ended, duration in answered:
        if ended.call in taxed or not (calls[ended.call].purpose == "agent" or ended.call in holders):
            continue
        usage, opening = ended.usage, first.usage.input
        again = repeats.get(ended.call, 0) * guidance / max(system + guidance, 1)
        # The briefing lies in the opening of a request, and any repeat of it in the rest.
        for count, start, end in ((1, 0, opening), (again, opening, usage.input)):
            read = _share(usage.cached, start, end)
            written = _share(usage.cached + usage.cache_written, start, end) - read
            copies += count
            usd += count * _usd_per_token(usage, price, read, written)
            # Providers do not say how long a prompt's parts took, so time goes by the tokens not cached.
            seconds += count * (1 - read) * duration / max(usage.total - usage.cached, 1)

    return Carried(
        opening_tokens=first.usage.input,
        opening_estimated=first.usage.estimated,
        opening_characters=characters,
        briefing_characters=system + guidance + by_agent,
        harness_characters=characters - system - len(briefing["instruction"]),
        own_harness=_HARNESS_FILE in json.loads(stored[started.state.files]),
        copies=copies,
        usd_per_token=usd,
        seconds_per_token=seconds,
        skills=skills,
        unsent_file=None if found else briefing.get("file"),
    )


def _listed(briefing: Mapping[str, Any]) -> dict[str, str]:
    """Release 0.1.0 stored only the skills' paths."""
    names = (folder.rpartition("/")[2] for folder in skill_folders(briefing.get("skills", ())))
    return dict(briefing.get("listed") or dict.fromkeys(names, ""))


def _lines_in(given: str, request: str) -> list[str]:
    """The lines of `given` that the request holds. A short one may be in a longer line by luck."""
    whole = {line.strip() for line in request.split("\n")}
    lines = filter(None, (line.strip() for line in given.split("\n")))
    shortest = 0 if given.strip() in request else DISTINCT_CHARACTERS
    found = [line for line in lines if line in whole or (len(line) >= shortest and line in request)]
    return found if any(character.isalnum() for line in found for character in line) else []


def _holders(journal: Journal, calls: Mapping[int, CallStarted], line: str) -> set[int]:
    """The calls beside the agent's own, such as a sub-agent's, whose requests hold this line."""
    messages = {seq: texts for seq, texts in _messages(calls).items() if calls[seq].purpose != "agent"}
    texts = journal.texts(text for each in messages.values() for text in each)
    holding = {text for text, message in texts.items() if line in text_of(json.loads(message))}
    return {seq for seq, each in messages.items() if holding.intersection(each)}


def _messages(calls: Mapping[int, CallStarted]) -> dict[int, Sequence[TextId]]:
    messages: dict[int, Sequence[TextId]] = {}
    for seq, call in calls.items():
        messages[seq] = [*messages.get(call.base or 0, ())[: call.keep], *call.add]
    return messages


def _repeats(
    journal: Journal, calls: Mapping[int, CallStarted], briefing: Mapping[str, str]
) -> dict[int, int]:
    """By call. An agent may say the instruction and its guidance again, as KIRA does before it finishes."""
    holders = _holding_guidance(journal, (text for call in calls.values() for text in call.add), briefing)
    return {seq: max(sum(text in holders for text in each) - 1, 0) for seq, each in _messages(calls).items()}


def _holding_guidance(
    journal: Journal, messages: Iterable[TextId], briefing: Mapping[str, str]
) -> set[TextId]:
    guidance = max(briefing["guidance"].split(_SKILLS_FOLDER), key=len).strip()
    start = briefing["instruction"].strip()[:_RECOGNISABLE_CHARACTERS]
    texts = {text: text_of(json.loads(message)) for text, message in journal.texts(messages).items()}
    return {text for text, said in texts.items() if guidance in said and start in said}


def _share(cached: int, start: int, end: int) -> float:
    """Of the tokens from `start` to `end`, since a cache holds the start of a request."""
    return min(max(cached - start, 0) / max(end - start, 1), 1)


def _usd_per_token(usage: Usage, price: Price | None, read: float, written: float) -> float:
    """At this call's own rates, for input of which these shares were read from and written to the cache."""
    charged = spend_of(usage, price).usd
    listed = spend_of(usage.model_copy(update={"usd": None}), price).usd
    if not listed:
        return charged / usage.total
    shares = {"cached": round(read * usage.input), "cache_written": round(written * usage.input)}
    alike = spend_of(usage.model_copy(update={"usd": None, "output": 0, **shares}), price).usd
    return alike / usage.input * charged / listed
