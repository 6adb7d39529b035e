"""How often a rollout sent its briefing to the model, read from the requests themselves."""

import json
from collections.abc import Iterable, Mapping, Sequence

from rsitax_tui.core.chat import Price, Usage, text_of
from rsitax_tui.journal.events import CallEnded, CallStarted, Carried, StepId, StepStarted, TextId
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.pricing import spend_of

# These two are part of the stored format, and methods name them too.
_SKILLS_FOLDER = "{skills_folder}"
_HARNESS_FILE = "harness.py"
_RECOGNISABLE_CHARACTERS = 80


def measure_carried(
    journal: Journal, step: StepId, started: StepStarted, price: Price | None
) -> Carried | None:
    """None if no request of the agent was answered."""
    details = journal.details(step)
    times = {seq: at for seq, at, _ in details}
    calls = {seq: event for seq, _, event in details if isinstance(event, CallStarted)}
    billed = [
        (event, max(at - times[event.call], 0))
        for _, at, event in details
        if isinstance(event, CallEnded) and event.usage.input and calls[event.call].purpose == "agent"
    ]
    first = next((ended for ended, _ in billed if ended.reply is not None), None)
    if first is None or started.briefing is None or started.state is None:
        return None
    stored = journal.texts([started.briefing, started.state.files])
    briefing = json.loads(stored[started.briefing])
    system, guidance = len(briefing["system"]), len(briefing["guidance"])
    repeats = _repeats(journal, calls, briefing) if guidance else {}

    copies = usd = seconds = 0.0
    for ended, duration in billed:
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

    request = journal.request(first.call)
    tools = json.dumps(request["tools"], ensure_ascii=False) if request.get("tools") else ""
    characters = sum(len(text_of(message)) for message in request["messages"]) + len(tools)
    return Carried(
        opening_tokens=first.usage.input,
        opening_estimated=first.usage.estimated,
        opening_characters=characters,
        briefing_characters=system + guidance,
        harness_characters=characters - system - len(briefing["instruction"]),
        own_harness=_HARNESS_FILE in json.loads(stored[started.state.files]),
        copies=copies,
        usd_per_token=usd,
        seconds_per_token=seconds,
    )


def _repeats(
    journal: Journal, calls: Mapping[int, CallStarted], briefing: Mapping[str, str]
) -> dict[int, int]:
    """By call. An agent may say the instruction and its guidance again, as KIRA does before it finishes."""
    holders = _holding_guidance(journal, (text for call in calls.values() for text in call.add), briefing)
    messages: dict[int | None, Sequence[TextId]] = {}
    for seq, call in calls.items():
        messages[seq] = [*messages.get(call.base, ())[: call.keep], *call.add]
    return {seq: max(sum(text in holders for text in messages[seq]) - 1, 0) for seq in calls}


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
