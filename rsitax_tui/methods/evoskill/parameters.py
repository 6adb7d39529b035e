"""What can be set about EvoSkill."""

from typing import Literal

from pydantic import Field

from rsitax_tui.methods.toolkit.roles import RoleParameters


class EvoSkillParameters(RoleParameters):
    frontier: int = Field(default=3, ge=1, description="Most programs kept.")
    extra_rollouts: int = Field(
        default=2, ge=1, description="Oldest support tasks that the parent runs afresh."
    )
    tie_break: Literal["newer", "name"] = Field(
        default="newer", description="Which of two equal programs ranks higher. The original: the later name."
    )
    role_turns: int = Field(default=100, ge=1, description="Turns of the proposer, and of the generator.")
    role_seconds: float = Field(
        default=7_200, gt=0, description="Model time of the proposer, and of the generator."
    )
    stop_early: bool = Field(
        default=False, description="Relief: stop validating a child once its place is known."
    )
    short_refresh: bool = Field(
        default=False, description="Relief: re-run the frontier only as far as ranking it needs."
    )
