"""The best programs so far, and how they rank on one support set."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.methods.evoskill.parameters import EvoSkillParameters
from rsitax_tui.methods.toolkit.validation import Validation, leads


@dataclass
class Frontier:
    members: list[Validation]
    """Oldest first."""
    parameters: EvoSkillParameters

    async def run_all(self) -> None:
        async with asyncio.TaskGroup() as group:
            for member in self.members:
                group.create_task(member.run_all())

    async def best(self) -> Validation:
        best, *others = self._in_tie_order(self.members)
        for other in others:
            if await leads(other, best, by=1):
                best = other
        return best

    async def admit(self, child: Validation, parent: Validation) -> bool:
        """A full frontier takes it only if it is strictly better than the lowest, who then leaves."""
        if len(self.members) >= self.parameters.frontier:
            lowest = await self._lowest(parent)
            if not await leads(child, lowest, by=1):
                return False
            self.members.remove(lowest)
        self.members.append(child)
        return True

    async def outranks(self, child: Validation, parent: Validation) -> bool:
        wins_ties = self._in_tie_order([parent, child])[0] is child
        return await leads(child, parent, by=0 if wins_ties else 1)

    async def _lowest(self, best: Validation) -> Validation:
        rest = [member for member in self.members if member is not best] or [best]
        lowest, *others = reversed(self._in_tie_order(rest))
        for other in others:
            if await leads(lowest, other, by=1):
                lowest = other
        return lowest

    def _in_tie_order(self, oldest_first: Sequence[Validation]) -> list[Validation]:
        """The winner of a tie comes first."""
        if self.parameters.tie_break == "name":
            return sorted(oldest_first, key=lambda member: member.version.name, reverse=True)
        return list(reversed(oldest_first))
