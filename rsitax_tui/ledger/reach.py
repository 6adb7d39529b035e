"""Which parts of a person's files were in the requests that reached the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.ledger.run import Run


@dataclass
class PartReach:
    name: str
    path: str
    given: int = 0
    """How many ended tasks had it."""
    sent: int = 0
    """In how many of those a request held any of it. Of a skill, its entry in the agent's list is enough."""
    whole: int = 0
    """In how many the requests held its start, its middle and its end."""


def part_reach(run: Run) -> list[PartReach]:
    """Empty for a run from before this was recorded."""
    parts: dict[tuple[str, str], PartReach] = {}
    for task in run.tasks:
        for part in task.step.carried.parts if task.step and task.step.carried else ():
            reach = parts.setdefault((part.name, part.path), PartReach(part.name, part.path))
            reach.given += 1
            reach.sent += part.sent != "none"
            reach.whole += part.sent == "whole"
    return list(parts.values())


def unsent_parts(halves: Sequence[Run]) -> list[str]:
    """Of the parts that the runs of an ablation share out, those that no request has held so far."""
    reach = [part for run in halves for part in part_reach(run)]
    unsent = {part.name for part in reach} - {part.name for part in reach if part.sent}
    names = halves[0].method.dealt_parts
    # Parts of one name are numbered anew in each half, so the requests do not tell them apart.
    repeated = tuple(name for name in names if f"{name} (2)" in names)
    return [name for name in names if name in unsent and not name.startswith(repeated)]
