"""Which calls of a rollout wrote the agent's own memory. No provider says, so it is read from the replies."""

import re
from collections.abc import Collection, Mapping

from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.core.shell_tools import command_of
from rsitax_tui.journal.events import KeptMemory, Spend, StateRef, StepId
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import read_turns
from rsitax_tui.ledger.pricing import spend_of

MEMORY_STAGE = "memory_write"

_WRITING_TOOL = re.compile(r"write|edit|patch|create|replace|insert|delete", re.IGNORECASE)
_PATCHED_FILE = r"\*\*\* (?:Add|Update|Delete) File: "
_WRITING_COMMAND = (
    r"(?:>|\b(?:(?:tee|mkdir|touch|rm|mv) |sed +-i|cp +(?:-\w+ +)*[^-\s]\S* )[^\n;|&<]*?)\s*[\"']?"
)
_CODE_THAT_WRITES = re.compile(r"(?<![\d&])>(?! */dev/null)|\b(?:tee|rm|mv|sed +-i)\b|\.write(?:_text)?\(")
# One command of a script, with its quoted texts and here-document.
_ONE_COMMAND = re.compile(
    r"""(?:<<-?\s*['"]?(\w+).*?\n\s*\1\b|'[^']*'|"(?:\\.|[^"\\])*"|\\.|>&|[^;&\n])+""", re.DOTALL
)
_INCIDENTAL = re.compile(r"\s*(?:$|#|\w+=\S*\s*$|(?:cd|mkdir|set|echo|true|then|else|fi|done)\b)")


def memory_key(rollout_key: str) -> str:
    """Of the step that stands for a rollout's memory writes, and of its first artifact."""
    return f"{rollout_key}/memory"


def kept_memory(
    journal: Journal, step: StepId, state: StateRef, path: str, price: Price | None
) -> KeptMemory:
    """`path` is how the memory folder's path ends, since an agent may write its start in many ways.

    A call that only writes memory is a turn that the task did not need, so all of it is tax. One that also
    works on the task was needed anyway, and only the memory's share of its output is.
    """
    whole, mixed, spend = [], [], Spend()
    for turn in read_turns(journal, step):
        naming = [use for use in turn.tool_calls if path in use.raw_arguments]
        writing = [use for use in naming if writes_to(path, use.name, use.arguments or use.raw_arguments)]
        if not writing:
            continue
        commands = filter(None, map(command_of, naming))
        if naming == turn.tool_calls and not any(also_works(command, [path]) for command in commands):
            whole.append(turn.call)
            spend += spend_of(turn.usage, price)
        else:
            said = len(turn.said) + sum(len(use.raw_arguments) for use in turn.tool_calls)
            mixed.append(turn.call)
            spend += output_share(turn.usage, sum(len(use.raw_arguments) for use in writing) / said, price)
    return KeptMemory(state=state, calls=tuple(whole), mixed_calls=tuple(mixed), spend=spend)


def writes_to(path: str, tool: str, arguments: Mapping[str, object] | str) -> bool:
    """Whether a call of `tool` changes a file or folder whose path ends in `path`, or anything within it.

    `arguments` is a text where they are not a JSON object, as with a patch.
    """
    folder = rf"(?<![\w.-])(?:[\w~${{}}./-]{{0,300}}/)?{re.escape(path)}(?![\w.-])"
    values = [arguments] if isinstance(arguments, str) else arguments.values()
    texts = [" ".join(map(str, value)) if isinstance(value, list) else str(value) for value in values]
    if any(re.search(_PATCHED_FILE + folder, text) for text in texts):
        return True
    if _WRITING_TOOL.search(tool):
        # Only its path counts: a file of the task may well mention the memory.
        return "view" not in texts and any(re.fullmatch(rf"{folder}[^\n]*", text) for text in texts)
    return any(
        re.search(_WRITING_COMMAND + folder, text)
        or (re.search(rf"(?:\bcd +|=|\()[\"']?{folder}", text) and _CODE_THAT_WRITES.search(text))
        for text in texts
    )


def also_works(script: str, paths: Collection[str]) -> bool:
    """Whether a shell script runs anything that has nothing to do with these paths, such as the tests."""
    commands = (found[0] for found in _ONE_COMMAND.finditer(script))
    related = [*paths, *(f"${name}" for name in re.findall(r"\b(\w+)=", script)), "${"]
    return not all(_INCIDENTAL.match(each) or any(word in each for word in related) for each in commands)


def output_share(usage: Usage, share: float, price: Price | None) -> Spend:
    output = round((usage.output - usage.reasoning) * share)
    with_it = spend_of(usage, price)
    rest = usage.model_copy(update={"output": usage.output - output})
    if usage.usd is not None:
        rest = rest.model_copy(update={"usd": usage.usd * rest.total / max(usage.total, 1)})
    return with_it - spend_of(rest, price)
