"""What a rollout's requests held of its briefing and of the agent's own prompt."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from rsitax_tui.core.agent_files import skill_folders
from rsitax_tui.core.chat import Price, Usage, text_of
from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.journal.events import Carried, CarriedPart, CarriedSkill, StepId, StepStarted
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import StoredBriefing, Turn, briefing_of, read_turns
from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.steps import Step

# It is part of the stored format, and methods name it too.
_SKILLS_FOLDER = "{skills_folder}"
_RECOGNISABLE_CHARACTERS = 80
_DESCRIPTION_START = 40
DISTINCT_CHARACTERS = 20
# An agent with many skills shortens their descriptions, or lists only their names.
_SHORT_ENTRY = re.compile(r"^- ([\w.-]+)$|\(file: .*/([^/\n]+)/SKILL\.md\)$", re.MULTILINE)
_TAG = re.compile(r"</?\w+>")


def measure_carried(
    journal: Journal, step: StepId, started: StepStarted, price: Price | None, taxed: Collection[int] = ()
) -> Carried | None:
    """None if no request of the agent was answered. The `taxed` calls are no part of its work."""
    turns = read_turns(journal, step)
    answered = sorted((t for t in turns if t.answered and t.usage.input), key=lambda turn: turn.ended_seq)
    first = next((turn for turn in answered if not turn.aside), None)
    if first is None or started.briefing is None or started.state is None:
        return None
    briefing = briefing_of(journal, started)
    system, guidance = len(briefing.system), len(briefing.guidance)
    repeats = _repeats(turns, briefing) if guidance else {}

    request = journal.request(first.call)
    tools = json.dumps(request["tools"], ensure_ascii=False) if request.get("tools") else ""
    said = [text_of(message) for message in request["messages"]]
    characters = sum(map(len, said)) + len(tools)
    opening_text = "\n".join([*said, tools.replace("\\n", "\n")])
    parts = tuple(_carried_parts(turns, briefing, opening_text))
    unsent = {part.name for part in parts if part.sent == "none"}
    skills = _carried_skills(turns, briefing, opening_text, unsent)
    # An outside agent chooses what it sends: it may cut a file short, or list a skill by name only.
    found = _lines_in(journal.text(briefing.offered), opening_text) if briefing.offered else []
    by_agent = sum(len(line) + 1 for line in found)
    if briefing.listed and not briefing.skills:
        by_agent += sum(skill.listing_characters for skill in skills)
    longest = max(found, key=len, default="")
    holding = _count_messages(turns, lambda text: longest in text) if found else {}

    copies = usd = seconds = 0.0
    for turn in answered:
        # A call beside the agent's own, such as a sub-agent's, counts only if its request holds the files.
        if turn.call in taxed or (turn.aside and not holding.get(turn.call)):
            continue
        usage, opening = turn.usage, first.usage.input
        again = repeats.get(turn.call, 0) * guidance / max(system + guidance, 1)
        # The briefing lies in the opening of a request, and any repeat of it in the rest.
        for count, start, end in ((1, 0, opening), (again, opening, usage.input)):
            read = _share(usage.cached, start, end)
            written = _share(usage.cached + usage.cache_written, start, end) - read
            copies += count
            usd += count * _usd_per_token(usage, price, read, written)
            # Providers do not say how long a prompt's parts took, so time goes by the tokens not cached.
            seconds += count * (1 - read) * turn.seconds / max(usage.total - usage.cached, 1)

    return Carried(
        opening_tokens=first.usage.input,
        opening_estimated=first.usage.estimated,
        opening_characters=characters,
        briefing_characters=system + guidance + by_agent,
        harness_characters=characters - system - len(briefing.instruction),
        own_harness=HARNESS_FILE in journal.message(started.state.files),
        copies=copies,
        usd_per_token=usd,
        seconds_per_token=seconds,
        skills=skills,
        parts=parts,
        unsent_file=None if found else briefing.file,
    )


def fixed_prompt_tokens(journal: Journal, step: Step) -> int | None:
    """An outside agent's own prompt and tools: all of its first request but the task and what it was given.

    It is an estimate, which splits that request's input by characters. None until the request is answered.
    """
    carried = step.carried or measure_carried(journal, step.id, step.started, None)
    if not carried or not step.started.briefing:
        return None
    briefing = briefing_of(journal, step.started)
    from_files = carried.briefing_characters - len(briefing.system) - len(briefing.guidance)
    share = max(carried.harness_characters - from_files, 0) / max(carried.opening_characters, 1)
    return round(carried.opening_tokens * share)


def fixed_prompt_share(tokens: int, turns: Iterable[Turn]) -> float | None:
    """Of the input of the agent's own turns among these. Sub-agents have other prompts."""
    inputs = [turn.usage.input for turn in turns if turn.ended and not turn.aside]
    return ratio(sum(min(tokens, each) for each in inputs), sum(inputs))


def _lines_in(given: str, request: str) -> list[str]:
    """The lines of `given` that the request holds. A short one may be in a longer line by luck."""
    whole = Counter(line.strip() for line in request.split("\n"))
    lines = Counter(filter(None, (line.strip() for line in given.split("\n"))))
    shortest = 0 if given.strip() in request else DISTINCT_CHARACTERS
    found = []
    # The agent may send only one of several files that say the same.
    for line, copies in lines.items():
        found += [line] * min(copies, request.count(line) if len(line) >= shortest else whole[line])
    return found if any(character.isalnum() for line in found for character in line) else []


def _count_messages(turns: Iterable[Turn], matches: Callable[[str], bool]) -> dict[int, int]:
    """By call, how many messages of the whole request have a text that matches."""
    matching: dict[int | None, list[bool]] = {}
    counts = {}
    for turn in turns:
        if turn.started:
            kept = matching.get(turn.started.base, [])[: turn.started.keep]
            matching[turn.call] = kept + [matches(text_of(message)) for message in turn.prompt]
            counts[turn.call] = sum(matching[turn.call])
    return counts


def _repeats(turns: Sequence[Turn], briefing: StoredBriefing) -> dict[int, int]:
    """By call. An agent may say the instruction and its guidance again, as KIRA does before it finishes."""
    guidance = max(briefing.guidance.split(_SKILLS_FOLDER), key=len).strip()
    start = briefing.instruction.strip()[:_RECOGNISABLE_CHARACTERS]
    counts = _count_messages(turns, lambda text: guidance in text and start in text)
    return {call: max(count - 1, 0) for call, count in counts.items()}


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


def _carried_skills(
    turns: Sequence[Turn], briefing: StoredBriefing, opening: str, unsent: Collection[str]
) -> tuple[CarriedSkill, ...]:
    """Each skill's lines in the first request, whose text is `opening`, and the replies that opened it."""
    # Release 0.1.0 stored only the skills' paths.
    names = (folder.rpartition("/")[2] for folder in skill_folders(briefing.skills))
    listed = briefing.listed or dict.fromkeys(names, "")
    if not listed:
        return ()
    lines, actions = opening.split("\n"), list(_actions(turns))
    return tuple(
        CarriedSkill(
            name=name,
            # The agent may have a skill of its own with this name.
            listing_characters=0 if f"skill {name}" in unsent else _listing_size(lines, name, about),
            opens=sum(_opens(action, name) for action in actions),
        )
        for name, about in listed.items()
    )


def _carried_parts(turns: Sequence[Turn], briefing: StoredBriefing, opening: str) -> Iterator[CarriedPart]:
    """Any request counts, since an agent sends some files only once it works where they apply."""
    if not briefing.parts:
        return
    texts = dict.fromkeys([opening, *(text_of(message) for turn in turns for message in turn.prompt)])
    sent = " ".join(" ".join(texts).split())
    listed = {f"skill {alone or by_path}" for alone, by_path in _SHORT_ENTRY.findall(opening)}
    for name, path, marks in briefing.parts:
        found = [name in listed or mark in sent for mark in marks]
        yield CarriedPart(
            name=name, path=path, sent="whole" if all(found) else "some" if any(found) else "none"
        )


def _listing_size(lines: Sequence[str], name: str, about: str) -> int:
    return sum(len(line) + 1 for line in _listing(lines, name, about))


def _listing(lines: Sequence[str], name: str, about: str) -> Iterator[str]:
    """Agents write an entry as a line of a list, or as a few lines of XML."""
    entry = re.compile(rf"^\s*(?:[-*] +\W*{re.escape(name)}\W*(?::|$| \()|<name>{re.escape(name)}<)")
    inside, start = False, about[:_DESCRIPTION_START]
    for line in lines:
        bare = " ".join(_TAG.sub("", line).split())
        goes_on = inside and bool(line.strip() and about) and (bare in about or bare.startswith(start))
        inside = goes_on or f"/{name}/SKILL.md" in line or bool(entry.match(line))
        if inside:
            yield line


def _actions(turns: Sequence[Turn]) -> Iterator[str]:
    """What the agent did, one text for each step. What it only said that it would do is left out."""
    if typed := [command.text for turn in turns for command in turn.typed]:
        yield from typed
        return
    for turn in turns:
        yield from re.findall(r"```\w*\n(.*?)```", turn.said, re.DOTALL)
        for use in turn.tool_calls:
            named = use.arguments.values() if use.arguments and "skill" in use.name.lower() else ()
            yield " ".join([use.raw_arguments, *(f"/{str(value).lstrip('/')}/SKILL.md" for value in named)])


def _opens(action: str, name: str) -> bool:
    folder = re.escape(name)
    by_path = rf"(?<![\w.-]){folder}/SKILL\.md|skills/{folder}/[\w*]|skills/\*/SKILL\.md"
    return bool(
        re.search(by_path, action) or ("SKILL.md" in action and re.search(rf"skills/{folder}\b(?!-)", action))
    )
