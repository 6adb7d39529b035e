"""For each skill: what listing it cost, and how often the agent then opened it."""

from dataclasses import dataclass, field

from rsitax_tui.ledger.cost import carried_by
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run


@dataclass
class SkillUse:
    name: str
    given: list[Task] = field(default_factory=list)
    listed: int = 0
    """In how many of those tasks the agent told its model of the skill."""
    opened: list[Task] = field(default_factory=list)
    opens: int = 0
    """Calls that opened it, or another of its files."""
    listing_tokens: float = 0
    """Over every request that held the list. An estimate, by its share of a request's characters."""
    listing_usd: float | None = 0


def skill_uses(run: Run) -> list[SkillUse]:
    """Over the scored tasks that have ended, by name."""
    uses: dict[str, SkillUse] = {}
    for task in () if run.is_plain else run.tasks:
        if not (task.step and (carried := carried_by(run, task.step))):
            continue
        for skill in carried.skills:
            use = uses.setdefault(skill.name, SkillUse(skill.name))
            tokens = skill.listing_characters * carried.opening_tokens / max(carried.opening_characters, 1)
            use.given.append(task)
            use.listed += bool(skill.listing_characters)
            if skill.opens:
                use.opened.append(task)
            use.opens += skill.opens
            use.listing_tokens += tokens * carried.copies
            usd = (use.listing_usd or 0) + tokens * carried.usd_per_token
            use.listing_usd = usd if run.priced else None
    return [uses[name] for name in sorted(uses)]
