"""Which parts of a person's files were in the requests that reached the model."""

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


def unsent_parts(run: Run) -> list[str]:
    """The names of those that no request has held so far, and that so had no effect."""
    return [part.name for part in part_reach(run) if not part.sent]
