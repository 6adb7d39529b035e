"""Why a run's figures, or a difference between runs, may not mean what they seem to."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rsitax_tui.core.figures import counted, percent
from rsitax_tui.core.options import flag_of
from rsitax_tui.core.text import first_few, one_line
from rsitax_tui.ledger.identity import model_settings, option_values
from rsitax_tui.ledger.reach import PartReach, part_reach
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import keyed_tasks

_NOUNS = {
    "stream": "streams",
    "backbone": "backbones",
    "agent": "agents",
    "seed": "seeds",
    "max_turns": "turn limits",
    "sandbox": "sandboxes",
    "tool_protocol": "tool protocols",
}
# Runs store a warning as its text, so these words are part of the stored format.
_VOIDING_WARNINGS = (
    "truncated the prompt",
    "Part-way through the run there were changes",
    "its bill differs from the ledger",
    "The ledger lacks that charge",
)
_MOST_NAMED = 4
# A fault in this share of the tasks or tokens is as large as the gains and savings that people look for.
_SERIOUS_SHARE = 0.05


@dataclass(frozen=True)
class Caveat:
    text: str
    serious: bool = False
    """It could overturn a verdict."""


SIMULATED = Caveat(
    "SIMULATED: a scripted backbone stood in for the model, so this is no evidence about any method.",
    serious=True,
)


def run_caveats(run: Run) -> Iterator[Caveat]:
    """What a reader of this one run's figures should know."""
    if run.simulated:
        yield SIMULATED
    yield from (Caveat(warning, serious=_voids(warning)) for warning in _warnings(run))
    if left_out := run.done - run.scored:
        text = (
            f"The agent was denied an answer in {left_out} of {counted(run.done, 'task')}, "
            "which accuracy and verdicts leave out."
        )
        yield Caveat(text, left_out >= _SERIOUS_SHARE * run.done)
    errors = [
        task.outcome for task in run.tasks if task.outcome and task.status == "error" and not task.aborted
    ]
    if errors:
        verifier = all(outcome.reward is None and outcome.ending != "crashed" for outcome in errors)
        what = "The verifier gave no grade for" if verifier else "An error ended"
        text = f"{what} {len(errors)} of {counted(run.done, 'task')}, counted as unsolved."
        yield Caveat(text, len(errors) >= _SERIOUS_SHARE * run.done)
    if estimated := run.spend.total.estimated:
        share = estimated / run.spend.tokens
        text = f"{percent(share)} of the tokens are estimated, since no provider reported them."
        # Lost replies and abandoned tries are estimated too, but they are in no comparison.
        lost = sum(step.spend.estimated if step.abandoned else step.lost_tokens for step in run.spend.steps)
        yield Caveat(text, estimated - lost >= _SERIOUS_SHARE * run.spend.tokens)
    if abandoned := run.spend.abandoned.tokens:
        share = abandoned / run.spend.tokens
        yield Caveat(f"{percent(share)} of the tokens went to tries that a stop or an outage cut short.")
    if not run.active and run.status != "finished":
        yield Caveat(f"The run ended early, after {run.done} of {counted(len(run.tasks), 'task')}.")
    yield from _own_agent_caveats(run)
    yield from _reach_caveats(run)
    if run.method.experimental:
        yield Caveat(f"{run.method.label} is experimental: too few real runs have tested it.")


def _own_agent_caveats(run: Run) -> Iterator[Caveat]:
    steps = [task.step for task in run.tasks if task.step] if run.started.agent else []
    if unsent := [step.carried.unsent_file for step in steps if step.carried and step.carried.unsent_file]:
        text = (
            f"In {len(unsent)} of {counted(run.done, 'task')} the agent never sent {unsent[0]} to its model. "
            "Check the key 'instructions' in its description."
        )
        yield Caveat(text, serious=True)
    memories = [step.outcome.memory for step in steps if step.outcome and step.outcome.memory]
    if calls := sum(len(memory.calls) + len(memory.mixed_calls) for memory in memories):
        mixed = sum(len(memory.mixed_calls) for memory in memories)
        shared = f", {mixed:,} of which also worked on the task and count by their share" if mixed else ""
        yield Caveat(
            "The total is exact, but its split into work and tax is an estimate. The tax is "
            f"{counted(calls, 'call')} whose replies wrote to the memory folder{shared}."
        )


def _reach_caveats(run: Run) -> Iterator[Caveat]:
    # A copy that lacks parts would only repeat what is said of the whole.
    parts = [] if run.spec.without else part_reach(run)
    if unsent := [part for part in parts if not part.sent]:
        text = f"No request held these parts of the files, so they had no effect: {_named_parts(unsent)}."
        yield Caveat(text, serious=len(unsent) == len(parts))
    if cut := [part for part in parts if part.sent and not part.whole]:
        yield Caveat(f"The agent sent its model only some of the text of {_named_parts(cut)}.")


def _named_parts(parts: Sequence[PartReach]) -> str:
    names = [
        f"{part.name} of {part.path}" if part.name.startswith("section") else part.name for part in parts
    ]
    return first_few(names, _MOST_NAMED)


def pooled_caveats(labelled: Sequence[tuple[str, Run]]) -> list[Caveat]:
    """Those of several runs, the serious ones first. One that not all of them have names its runs."""
    holders: dict[Caveat, list[str]] = {}
    for label, run in labelled:
        for caveat in run_caveats(run):
            holders.setdefault(caveat, []).append(label)
    found = [
        caveat if len(labels) == len(labelled) else Caveat(f"{_named(labels)}: {caveat.text}", caveat.serious)
        for caveat, labels in holders.items()
    ]
    # In a large sweep each run has its own share of estimated tokens, say, and a few stand for them all.
    alike: Counter[str] = Counter()
    for caveat in sorted(found, key=lambda caveat: not caveat.serious):
        alike[kind := re.sub(r"[\d.,<]+", "", caveat.text.rpartition(": ")[2])] += 1
        if alike[kind] > _MOST_NAMED:
            found.remove(caveat)
    releases = [run.started.versions.get("rsitax-tui", "unknown") for _, run in labelled]
    if len(set(releases)) > 1:
        found.append(Caveat(f"Different releases of rsitax-tui made these runs: {_named(releases)}."))
    return sorted(found, key=lambda caveat: not caveat.serious)


def caveats(runs: Sequence[Run]) -> list[str]:
    """Why these runs are not comparable: their differences, and harm that only some of them came to."""
    voiding = {run: [text for text in _warnings(run) if _voids(text)] for run in runs}
    shared = set.intersection(*map(set, voiding.values()))
    harm = [f"{run.label}: {text}" for run in runs for text in voiding[run] if text not in shared]
    return [one_line(text) for text in dict.fromkeys([*differences(runs), *harm])]


def differences(runs: Sequence[Run]) -> list[str]:
    """What differs between these runs beside their methods."""
    found = []
    if len({run.simulated for run in runs}) > 1:
        found.append("Simulated and real runs are mixed.")
    options = [option_values(run, "setting") | {"seed": run.spec.seed} for run in runs]
    one_backbone = len({run.backbone for run in runs}) == 1
    for name in options[0]:
        values = ["none" if each[name] is None else str(each[name]) for each in options]
        if len(set(values)) > 1 and (one_backbone or name != "tool_protocol"):
            found.append(f"The {_NOUNS.get(name, f'values of {flag_of(name)}')} differ: {_named(values)}.")
    if one_backbone and len(set(map(model_settings, runs))) > 1:
        found.append("The backbone's sampling settings or limits differ.")
    if len({run.stream for run in runs}) == 1:
        found += _task_caveats(runs)
    return found


def _voids(warning: str) -> bool:
    """The agent did not get its whole task, the experiment changed as it ran, or a cost is missing."""
    return any(words in warning for words in _VOIDING_WARNINGS)


def _warnings(run: Run) -> list[str]:
    return [notice.text for notice in run.notices if notice.kind == "warning"]


def _named(values: Sequence[str]) -> str:
    return first_few(list(dict.fromkeys(values)), _MOST_NAMED, count_rest=False)


def _task_caveats(runs: Sequence[Run]) -> list[str]:
    """A run that only stops earlier than another is fine: they are compared on the tasks of both."""
    orders = sorted((list(keyed_tasks(run)) for run in runs), key=len)
    longest = orders[-1]
    if all(order == longest[: len(order)] for order in orders):
        return []
    if all(set(order) <= set(longest) for order in orders):
        return ["The tasks come in different orders."]
    return ["The tasks differ, so only those that are the same in every run are compared."]
